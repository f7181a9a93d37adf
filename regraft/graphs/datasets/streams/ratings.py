"""Traders who rate each other on Bitcoin OTC, by quarter. Will one soon get a negative rating?"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from regraft.graphs.datasets.files import checked_file
from regraft.graphs.datasets.streams.stream import Stream
from regraft.graphs.features import compact
from regraft.graphs.graph import NO_LABEL, Graph, disjoint_union

BASE_URL = "https://snap.stanford.edu/data/"
SHA256 = "6424ac981dad3a019f697fc1b9fcd85c19d8d9f039797758e9ffb6fea100c373"
# The quarters before and after these have few traders.
_SOURCE = pd.period_range("2011Q1", "2012Q3", freq="Q")
_PERIODS = pd.period_range("2012Q4", "2014Q4", freq="Q")
_QUARTERS_AHEAD = 2
_CLASSES = ("only_positive", "gets_negative")
_DAY = 86_400


def build(folder: Path | None) -> Iterator[Graph]:
    path = checked_file(folder, "ratings", "soc-sign-bitcoinotc.csv.gz", BASE_URL, SHA256)
    ratings = pd.read_csv(path, names=["gave", "got", "score", "time"])
    ratings["quarter"] = pd.to_datetime(ratings["time"], unit="s").dt.to_period("Q")
    ratings["negative"] = ratings["score"] < 0
    source = [_quarter(ratings, quarter) for quarter in _SOURCE]
    yield replace(disjoint_union(source), class_names=_CLASSES)
    yield from (_quarter(ratings, quarter) for quarter in _PERIODS)


def _quarter(ratings: pd.DataFrame, quarter: pd.Period) -> Graph:
    when = ratings["quarter"]
    now, ever = ratings[when == quarter], ratings[when <= quarter]
    ahead = ratings[when.between(quarter + 1, quarter + _QUARTERS_AHEAD)]
    traders = np.union1d(now["gave"], now["got"])
    features = _features(now, ever, traders)
    # A trader whom nobody goes on to rate has no label.
    gets_negative = ahead.groupby("got")["negative"].any().astype(np.int64)
    return Graph(
        x=compact(features.to_numpy()),
        edge_index=np.searchsorted(traders, now[["gave", "got"]].to_numpy().T),
        feature_names=tuple(features.columns),
        y=gets_negative.reindex(traders, fill_value=NO_LABEL).to_numpy(),
        class_names=_CLASSES,
        # Scores can be negative, so they cannot be weights.
        edge_attr=now[["score"]].to_numpy(np.float32),
        edge_feature_names=("score",),
    )


def _features(now: pd.DataFrame, ever: pd.DataFrame, traders: np.ndarray) -> pd.DataFrame:
    columns = {}
    for span, ratings in (("quarter", now), ("ever", ever)):
        for side in ("got", "gave"):
            groups = ratings.groupby(side)
            columns[f"{span}_{side}_logcount"] = np.log1p(groups.size())
            for figure in ("mean", "min", "max"):
                columns[f"{span}_{side}_{figure}"] = groups["score"].agg(figure)
            columns[f"{span}_{side}_negshare"] = groups["negative"].mean()
    first = ever.melt("time", ["gave", "got"], value_name="trader").groupby("trader")["time"].min()
    columns["logdays_since_first"] = np.log1p((now["time"].max() - first) / _DAY)
    return pd.DataFrame(columns).reindex(traders).fillna(0)


STREAM = Stream(
    "ratings",
    tuple(map(str, _PERIODS)),
    build,
    credit='Kumar, Spezzano, Subrahmanian and Faloutsos, "Edge Weight Prediction in Weighted '
    'Signed Networks" (ICDM 2016), by way of SNAP.',
    terms="None known. Check with the publisher before passing the data on.",
)
