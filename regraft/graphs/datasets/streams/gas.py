"""Readings of an ageing array of chemical sensors, by batch. Which of six gases is it?"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from regraft.graphs.datasets.files import checked_file, finite, parsing
from regraft.graphs.datasets.streams.neighbours import NO_EDGES, joined_to_nearest
from regraft.graphs.datasets.streams.stream import Stream
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph, disjoint_union

BASE_URL = (
    "https://raw.githubusercontent.com/Dalageo/ml-gas-sensor-drift/"
    "3e0623e5ebd82e4b0745f2a497d5f04310b16062/"
    "Gas%20Sensor%20Array%20Drift%20at%20Different%20Concentrations%20-%20Dataset/"
)
_SOURCE = (1, 2)
_PERIODS = (3, 4, 5, 6, 8, 9)
_FEATURES = 128
_GASES = ("1", "2", "3", "4", "5", "6")
_NEIGHBOURS = 5


def build(folder: Path | None) -> Iterator[Graph]:
    batches = [
        _read(checked_file(folder, "gas", f"batch{number}.dat", BASE_URL))
        for number in (*_SOURCE, *_PERIODS)
    ]
    # Responses have either sign and span many magnitudes. The first batch sets the scale for all.
    scale = StandardScaler().fit(np.arcsinh(batches[0][0]))
    graphs = [
        joined_to_nearest(
            Graph(x=compact(x), edge_index=NO_EDGES, y=y),
            scale.transform(np.arcsinh(x)),
            _NEIGHBOURS,
        )
        for x, y in batches
    ]
    yield disjoint_union(graphs[: len(_SOURCE)])
    yield from graphs[len(_SOURCE) :]


def _read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A line is ``gas;concentration 1:value 2:value ...``."""
    gases, rows = [], []
    with parsing(path):
        for number, line in enumerate(path.read_text("utf-8").rstrip().split("\n"), 1):
            head, _, rest = line.partition(" ")
            gas, cells = head.partition(";")[0], rest.split()
            if len(cells) != _FEATURES:
                raise ValueError(f"line {number} has {len(cells)} values, not {_FEATURES}")
            if gas not in _GASES:
                raise ValueError(f"line {number} does not start with a gas from 1 to 6")
            gases.append(_GASES.index(gas))
            rows.append([cell.removeprefix(f"{at}:") for at, cell in enumerate(cells, 1)])
        x = finite(pd.DataFrame(rows, columns=range(1, _FEATURES + 1)), "line")
    return x, np.array(gases, dtype=np.int64)


STREAM = Stream(
    "gas",
    tuple(map(str, _PERIODS)),
    build,
    credit='Vergara et al., "Chemical gas sensor drift compensation using classifier ensembles" '
    '(2012); Rodriguez-Lujan et al., "On the calibration of sensor arrays for pattern recognition '
    'using the minimal number of experiments" (2014).',
    terms="Research use only, and no commercial use. Cite both papers.",
)
