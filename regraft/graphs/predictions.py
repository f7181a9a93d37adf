"""A model's answers on one graph, as the Python API and the client return them."""

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row per node in the order given, or per graph if the model classifies graphs."""

    version: int
    classes: tuple[str, ...]
    labels: np.ndarray  # [N] positions in `classes`
    probabilities: np.ndarray  # [N, C]
    ids: np.ndarray  # [N] as given, or else numbers from 0
    warnings: tuple[str, ...] = ()
    edge_mask: np.ndarray | None = None  # [E] for the edges as given, if it was asked for
    domain: str | None = None  # whose correction the graph got
    sets: list[list[int]] | None = None  # positions in `classes`, if a coverage was asked for

    def to_frame(self) -> "pd.DataFrame":
        """Each row's id, class name and probabilities, as ``regraft predict`` writes them."""
        import pandas as pd

        columns = {
            f"p_{name}": p for name, p in zip(self.classes, self.probabilities.T, strict=True)
        }
        names = np.array(self.classes, dtype=object)[self.labels]
        sets = {} if self.sets is None else {"set": self.named_sets()}
        return pd.DataFrame({"id": self.ids, "class": names, **columns, **sets})

    def named_sets(self) -> list[str]:
        return ["|".join(self.classes[at] for at in members) for members in self.sets or ()]


def listed_sets(mask: np.ndarray) -> list[list[int]]:
    """Of an ``[N, C]`` mask."""
    positions = range(mask.shape[1])
    return [list(compress(positions, row)) for row in mask.tolist()]
