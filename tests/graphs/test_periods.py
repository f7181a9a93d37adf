"""One graph with times is cut into periods, and none of them knows of a later one."""

import numpy as np
import pandas as pd
import pytest

from regraft.errors import InvalidGraphError, InvalidInputError
from regraft.graphs.formats.objects import as_graph, as_periods, read_sources
from regraft.graphs.inputs import learn_inputs
from regraft.graphs.streams import Window
from regraft.graphs.vocabulary import Vocabulary

FILMS = pd.DataFrame(
    [
        ("d", 2002, "Lee", 4, "DE", "R"),
        ("a", 2000, "Lee", 1, "US", "R"),
        ("b", 2001, "Lee", 2, "US", "PG"),
        ("b", 2001, "Lee", 9, "US", "PG"),
        ("c", 2001, "Ng", 3, "UK", None),
        ("e", 2003, "Ng", 5, "US", "G"),
        ("f", None, "Ng", 6, "US", "R"),
    ],
    columns=["id", "year", "boss", "v", "land", "rated"],
)
LAYOUT = {"label": "rated=R", "time": "year", "link": "boss", "repeats": "first", "by": "year"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(given, **layout):
    read = read_sources([given], layout)
    first = read.graphs[0]
    classes = first.class_names or ("0", "1")
    inputs = learn_inputs(read.graphs)
    return read, Vocabulary(classes, first.feature_names, first.categories, inputs, read.layout)


def later(given, model, **window):
    return dict(as_periods(given, labels=True, vocabulary=model, window=Window(**window)))


def described(graph):
    """The classified nodes with their labels, and the edges."""
    labels = [None] * graph.num_items if graph.y is None else graph.of_items(graph.y).tolist()
    return dict(zip(graph.ids.tolist(), labels, strict=True)), graph.node_names[
        graph.edge_index.T
    ].tolist()


def test_a_period_has_its_own_nodes_and_their_earlier_neighbours_without_labels():
    read, model = fitted(FILMS, **LAYOUT, until=2001)
    assert (read.periods, read.layout.until, read.positive) == (["2000", "2001"], "2001", "R")
    assert list(map(described, read.graphs)) == [({"a": 1}, []), ({"b": 0, "c": -1}, [["a", "b"]])]
    assert model.feature_names == ("v", "land=UK", "land=US")
    assert "1 nodes that have no time are left out, such as 'f'" in read.graphs[0].warnings
    periods = later(FILMS, model)
    assert {name: described(graph) for name, graph in periods.items()} == {
        "2002": ({"d": 1}, [["a", "d"], ["b", "d"]]),
        "2003": ({"e": 0}, [["c", "e"]]),
    }
    assert periods["2002"].y.tolist() == [1, -1, -1] and periods["2002"].edge_time is None


def test_the_source_is_never_among_the_later_periods():
    _, model = fitted(FILMS, **LAYOUT, until=2001)
    assert list(later(FILMS, model, after="1990")) == ["2002", "2003"]
    assert (list(later(FILMS, model, after="2002")), list(later(FILMS, model, until="2002"))) == (
        ["2003"],
        ["2002"],
    )
    with pytest.raises(InvalidGraphError, match="fitted on all up to 2001"):
        as_graph(FILMS[FILMS["year"] < 2002], labels=True, vocabulary=model)
    with pytest.raises(
        InvalidGraphError, match=r"spans the periods 2002 to 2003; .*regraft\.periods"
    ):
        as_graph(FILMS, labels=True, vocabulary=model)
    latest = as_graph(FILMS, labels=False, vocabulary=model)
    assert latest.ids.tolist() == ["e"] and "only the last is read" in latest.warnings[-1]


def test_the_source_ends_with_its_data_and_by_default_at_the_middle():
    assert fitted(FILMS, **LAYOUT, until=2050)[0].layout.until == "2003"
    read, _ = fitted(FILMS, **LAYOUT)
    assert read.layout.until == "2001" and "--until sets that" in str(read.graphs[0].warnings)


def payments(rng, count=400):
    return pd.DataFrame(
        {
            "source": rng.integers(30, size=count),
            "target": rng.integers(30, size=count),
            "score": rng.normal(1, 1, count),
            "how": rng.choice(["card", "cash"], count),
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(count) * 9, "h"),
        }
    )


def contents(graph):
    return graph.digest(), graph.feature_names, graph.edge_feature_names, graph.y.tolist()


def test_changing_the_future_changes_no_source_and_no_periods_features(rng):
    edges, layout = payments(rng), {"label": "score<0", "by": "month", "structural": True}
    other = payments(rng).assign(how="crypto", source=lambda frame: frame["source"] + 20)
    is_past = edges["date"] < "2024-04-01"
    changed = pd.concat([edges[is_past], other[~is_past]])
    reads = [
        fitted(given, **layout, until="2024Q1")[0] for given in (edges, changed, edges[is_past])
    ]
    assert reads[0].periods == ["2024-01", "2024-02"]  # March's labels would come from April
    assert all(list(map(contents, r.graphs)) == list(map(contents, reads[0].graphs)) for r in reads)
    _, model = fitted(edges, **layout, until="2024-02")
    march, other_march = (later(given, model)["2024-03"] for given in (edges, changed))
    assert march.digest() == other_march.digest() and march.y.tolist() != other_march.y.tolist()
    april = edges[edges["date"].dt.month == 4]
    truth = (april["score"] < 0).groupby(april["target"]).any().astype(int)
    assert march.y.tolist() == truth.reindex(march.ids, fill_value=-1).tolist()


def test_a_label_among_edges_must_be_a_condition_on_the_next_period(rng):
    with pytest.raises(InvalidGraphError, match="'how' is a column of edges"):
        fitted(payments(rng), label="how", by="month", structural=True)


def test_a_node_may_have_a_row_for_each_period():
    nodes = pd.DataFrame(
        {
            "id": list("abab"),
            "date": ["2024-02"] * 2 + ["2024-01"] * 2,
            "v": [3, 4, 1, 2],
            "label": [1, 0, 0, 1],
        }
    )
    nodes.loc[4] = ["c", "2024-02", 5, 0]
    standing = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})
    read, model = fitted((nodes, standing), by="month", until="2024-01")
    assert described(read.graphs[0]) == ({"a": 0, "b": 1}, [["a", "b"]])
    february = later((nodes, standing), model)["2024-02"]
    assert described(february) == ({"a": 1, "b": 0, "c": 0}, [["a", "b"], ["b", "c"]])
    assert february.x.tolist() == [[3], [4], [5]]


def test_an_undated_node_is_held_out_in_every_period_or_in_none(rng):
    nodes = pd.DataFrame({"v": rng.random(30), "label": np.arange(30) % 2})
    read, model = fitted((nodes, payments(rng)), by="month", until="2024-03")
    held, trained = (
        {node for g in read.graphs for node in g.node_ids[getattr(g, mask)].tolist()}
        for mask in ("val_mask", "train_mask")
    )
    assert len(held) == 6 and held.isdisjoint(trained)
    assert (
        "30 nodes have one label for all time"
        in later((nodes, payments(rng)), model)["2024-04"].warnings[-1]
    )


def test_only_the_types_with_labels_are_classified():
    keys = {
        "x": [[1]] * 3,
        "y": [0, 1, -1],
        "node_type": [0, 0, 1],
        "edge_index": [[0, 1, 0], [2, 2, 2]],
    }
    keys["edge_time"] = [1, 1, 2]
    read, model = fitted(keys, by="step", until=1)
    assert (read.graphs[0].ids.tolist(), later(keys, model)["2"].ids.tolist()) == ([0, 1], [0])


@pytest.mark.parametrize(
    ("by", "name"),
    [
        ("day", "2023-01-01"),
        ("week", "2022-W52"),
        ("month", "2023-01"),
        ("quarter", "2023Q1"),
        ("year", "2023"),
    ],
)
def test_a_period_is_named_as_until_takes_it(by, name):
    keys = {"x": [[1]] * 2, "edges": [], "y": [0, 1], "time": [1672617599, 1704153600]}
    read, model = fitted(keys, by=by, until=name)
    assert read.periods == [name] and len(later(keys, model)) == 1


def days(times, **layout):
    frame = pd.DataFrame({"v": 0.5, "label": 1, "time": times})
    return fitted(frame, **{"by": "day", "until": 2100} | layout)[0].periods


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-02", "2024-01-31 23:59:59"],
        ["2024-01-01T23:30:00-02:00", "2024-01-31T00:00:00Z"],
        ["02/01/2024", "31/01/2024"],
        ["1/2/2024 13:05", "1/31/2024 9:00"],
        ["02.01.2024", "31.01.2024"],
        ["2 January 2024", "31 January 2024"],
        ["2024/01/02", "2024/01/31"],
        [20240102, 20240131],
        ["1704153600.5", "1706659200"],
        [1704153600_000, 1706659200_000],
        pd.to_datetime(["2024-01-02", "2024-01-31"]),
    ],
)
def test_dates_are_read_however_they_are_written(times):
    assert days(times) == ["2024-01-02", "2024-01-31"]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "03/02/2024"], "'01/02/2024' may be %d/%m/%Y or %m/%d/%Y"),
        (["2024-01-02", "2024-01-03", "soon"], "index 2, column 'time': 'soon' is not a date"),
        ([2023, 2024], "only the year, and so no day"),
        ([1, 49], "or --by step"),
        ([None, None], "every one is missing"),
    ],
)
def test_doubtful_times_are_refused(times, message):
    with pytest.raises(InvalidGraphError, match=message):
        days(times)


def test_a_format_settles_a_date():
    assert days(["01/02/24"], time_format="%d/%m/%y") == ["2024-02-01"]
    with pytest.raises(InvalidInputError, match="'March' is not a period"):
        days(["2024-01-02"], until="March")
