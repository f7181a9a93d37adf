"""A model's hidden vectors on one graph, as the Python API and the client return them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Embeddings:
    """One row per node in the order given, or per graph if the model classifies graphs."""

    version: int
    embeddings: np.ndarray  # [N, width] float32
    ids: np.ndarray  # [N] as given, or else numbers from 0
    domain: str | None = None  # whose correction the graph got
    warnings: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return [f"h_{at}" for at in range(self.embeddings.shape[1])]

    def to_frame(self) -> "pd.DataFrame":
        """Each row's id and vector, as ``regraft embed`` writes them."""
        import pandas as pd

        frame = pd.DataFrame(self.embeddings, columns=self.columns)
        frame.insert(0, "id", self.ids)
        return frame
