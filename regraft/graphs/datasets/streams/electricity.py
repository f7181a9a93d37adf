"""Half-hourly readings of the electricity market in New South Wales. Did the price rise?"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from regraft.graphs.datasets.files import checked_file, finite, parsing
from regraft.graphs.datasets.streams.stream import Stream
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph

BASE_URL = (
    "https://raw.githubusercontent.com/ogozuacik/concept-drift-datasets-scikit-multiflow/"
    "fcbad97fe3df0e6d31020a6a74e3b456fd3a8377/real-world/"
)
_FEATURES = 6
_DAY = 48
_PERIOD = 28 * _DAY
_LAGS = (1, 2, _DAY)
# The first four periods are the source. The readings after the last whole one are left out.
_PERIODS = range(4, 33)


def build(folder: Path | None) -> Iterator[Graph]:
    x, y = _read(checked_file(folder, "electricity", "elec.csv", BASE_URL))
    for first, end in pairwise((0, *_PERIODS, _PERIODS.stop)):
        rows = slice(first * _PERIOD, end * _PERIOD)
        nodes = np.arange(len(y[rows]))
        edges = np.hstack([np.stack([nodes[:-lag], nodes[lag:]]) for lag in _LAGS])
        yield Graph(x=compact(x[rows]), edge_index=edges, y=y[rows])


def _read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with parsing(path):
        # Copies differ in their columns' names, and some start with the date and the weekday.
        table = pd.read_csv(path, dtype=str).iloc[:, -_FEATURES - 1 :]
        if table.shape[1] <= _FEATURES:
            raise ValueError(f"it has {table.shape[1]} columns, not {_FEATURES} and a class")
        if len(table) < (needed := _PERIODS.stop * _PERIOD):
            raise ValueError(f"it has {len(table):,} readings, and {needed:,} are needed")
        values = finite(table.replace({"DOWN": "0", "UP": "1"}), "reading")
        x, y = values[:, :-1], values[:, -1]
        if len(wrong := np.flatnonzero((y != 0) & (y != 1))):
            raise ValueError(f"reading {wrong[0] + 1} has the class {y[wrong[0]]:g}, not 0 or 1")
    return x, y.astype(np.int64)


STREAM = Stream(
    "electricity",
    tuple(map(str, _PERIODS)),
    build,
    credit='Harries, "Splice-2 Comparative Evaluation: Electricity Pricing" (1999).',
    terms="None known. Check with the publisher before passing the data on.",
)
