"""House sales in Lucas County, Ohio, by quarter. In which of 1993's quartiles is the price?"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from regraft.graphs.datasets.files import checked_file, finite, parsing
from regraft.graphs.datasets.streams.neighbours import NO_EDGES, joined_to_nearest
from regraft.graphs.datasets.streams.stream import Stream
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph

BASE_URL = (
    "https://raw.githubusercontent.com/Nowosad/spData/"
    "eeb5d38f3dfd9a4abd100c5c564a6801e0d0a80c/data/"
)
# The assessed value is left out, as it all but gives the price away.
_SIZES = ["TLA", "beds", "baths", "halfbaths", "frontage", "depth", "garagesqft", "rooms"]
_FEATURES = ["yrbuilt", *_SIZES, "lotsize", "stories", "wall", "garage"]
# Earlier sales are the source. The records stop a few days into the quarter after these.
_PERIODS = pd.period_range("1994Q3", "1998Q3", freq="Q")
_PRICE_YEAR = 1993
_NEIGHBOURS = 8


def build(folder: Path | None) -> Iterator[Graph]:
    path = checked_file(folder, "houses", "house.rda", BASE_URL)
    with parsing(path):
        sales, places = _read(path)
        features = pd.get_dummies(sales[_FEATURES])
        x, prices = finite(features, "sale"), finite(sales[["price"]], "sale").ravel()
        quarters = pd.to_datetime(sales["sdate"].astype(str), format="%y%m%d").dt.to_period("Q")
        early = (quarters.dt.year == _PRICE_YEAR).to_numpy()
        later = {quarter: (quarters == quarter).to_numpy() for quarter in _PERIODS}
        for when, sold in {_PRICE_YEAR: early, **later}.items():
            if not sold.any():
                raise ValueError(f"it has no sale in {when}")
    y = np.digitize(prices, np.quantile(prices[early], [0.25, 0.5, 0.75]))
    names = tuple(map(str, features.columns))
    for sold in ((quarters < _PERIODS[0]).to_numpy(), *later.values()):
        graph = Graph(x=compact(x[sold]), edge_index=NO_EDGES, feature_names=names, y=y[sold])
        yield joined_to_nearest(graph, places[sold], _NEIGHBOURS)


def _read(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    import rdata  # slow to import, and no other dataset needs it

    try:
        with warnings.catch_warnings(action="ignore"):  # about R classes that it leaves as they are
            house = rdata.read_rda(path).get("house")
    except Exception as fault:  # rdata has no error of its own, and damage raises almost any
        raise ValueError(f"it is not readable as R data ({fault})") from None
    if house is None or not (hasattr(house, "data") and hasattr(house, "coords")):
        raise ValueError("it has no object 'house' with sales and their coordinates")
    if missing := {*_FEATURES, "price", "sdate"} - set(house.data):
        raise ValueError(f"its sales have no column {min(missing)}")
    return house.data, finite(pd.DataFrame(np.asarray(house.coords), columns=["x", "y"]), "sale")


STREAM = Stream(
    "houses",
    tuple(map(str, _PERIODS)),
    build,
    credit="The Lucas County auditor's records, from LeSage and Pace's Spatial Econometrics "
    "toolbox, by way of the R package spData.",
    terms="CC0.",
)
