"""What holds for every entry of ``FIELDS``, so that a new field is tested just by existing."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from regraft.clients.http import Client
from regraft.errors import InvalidGraphError
from regraft.graphs.conform import match_columns
from regraft.graphs.edges import simplify_edges
from regraft.graphs.formats import from_json, from_npz, to_npz
from regraft.graphs.formats.objects import as_graph
from regraft.graphs.graph import EDGE_FIELDS, FIELDS, LABEL_FIELDS, disjoint_union
from regraft.graphs.inputs import require_readable
from regraft.graphs.sampling import local_sample
from regraft.graphs.sets import chosen_graphs
from regraft.graphs.transforms import add_edges
from regraft.service.http.graph_schema import GRAPH_SCHEMA
from regraft.service.http.v2.messages import OPTIONAL_INPUTS
from regraft.service.http.v2.reading import read_request
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings, fit
from tests.live import ADMIN_KEY, live_server
from tests.support import CLASSES, FEATURES, npz, parse

NODES, GRAPHS = 60, 6
BATCH = np.arange(NODES) // (NODES // GRAPHS)
EDGES = np.array([(row, row + 1) for row in np.flatnonzero(BATCH[1:] == BATCH[:-1])]).T
X = np.random.default_rng(0).normal(size=(NODES, FEATURES))
X[:, 0] = np.arange(NODES)  # so that a node is known wherever it ends up


def keys(is_set):
    """A graph, or a set, with every field that it can have. Neighbouring entries differ."""
    counts = {"node": NODES, "edge": EDGES.shape[1], "column": FEATURES, "class": CLASSES}
    counts |= {"edge column": 2, "type": CLASSES}
    counts |= {"item": GRAPHS, "graph": GRAPHS} if is_set else {"item": NODES}
    given = {"x": X, "edge_index": EDGES}
    for name, field in FIELDS.items():
        if field.per in counts and (field.in_sets or not is_set):
            at = np.arange(counts[field.per])
            values = {
                "floats": (1 + at) / 64,
                "features": (1 + at) / 64,
                "times": 1.7e9 + at,
                "integers": at % CLASSES,
                "mask": at != 9
                if name == "predict_mask"
                else (at % 2 == 0) != (name == "val_mask"),
                "ids": np.char.add(name, at.astype(str)),
                "names": np.char.add(name, at.astype(str)),
            }[field.holds]
            given[name] = np.column_stack([values, values[::-1]]) if field.matrix else values
    del given["batch"]
    return given | ({"batch": BATCH} if is_set else {})


def as_json(given):
    return json.dumps({key: value.tolist() for key, value in given.items()}).encode()


def whole(is_set):
    return from_npz(npz(**keys(is_set)))


def assert_follows(name, part, graph):
    """Each entry of that field of ``part`` is what the same node, edge or graph had."""
    rows = np.asarray(part.x[:, 0], dtype=int)
    by_graph = rows if part.batch is None else BATCH[rows[np.unique(part.batch, True)[1]]]
    index = {
        "node": rows,
        "edge": np.searchsorted(EDGES[0], rows[part.edge_index].min(axis=0)),
        "item": by_graph,
        "graph": by_graph,
    }.get(FIELDS[name].per, slice(None))
    expected = np.asarray(getattr(graph, name))[index]
    assert len(expected)
    np.testing.assert_array_equal(getattr(part, name), expected)


CASES = [(name, is_set) for is_set in (False, True) for name in FIELDS if name in keys(is_set)]
every_field = pytest.mark.parametrize(("name", "is_set"), CASES)
every_field_but_batch = pytest.mark.parametrize(
    ("name", "is_set"), [case for case in CASES if case[0] != "batch"]
)
READERS = {
    "json": lambda given, labels: from_json(as_json(given), labels),
    "npz": lambda given, labels: from_npz(npz(**given), labels),
    "dict": lambda given, labels: as_graph(given, labels=labels),
}
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@every_field
@every_reader
def test_it_is_read_and_written(read, name, is_set):
    graph = read(given := keys(is_set), labels=True)
    for copy in (graph, from_npz(to_npz(graph))):
        np.testing.assert_array_equal(getattr(copy, name), given[name])
    assert not graph.warnings


@every_field
@every_reader
def test_only_a_label_is_left_out_with_the_labels(read, name, is_set):
    for graph in (read(keys(is_set), labels=False), whole(is_set).without_labels()):
        assert (getattr(graph, name) is None) == FIELDS[name].label


@every_field
@every_reader
def test_a_wrong_length_is_refused_by_name(read, name, is_set):
    values = keys(is_set)[name]
    for wrong in (values[:-1], np.concatenate([values, values[:1]])):
        with pytest.raises(InvalidGraphError, match=name):
            require_readable(read(keys(is_set) | {name: wrong}, labels=True), [name])


@every_field
def test_a_trailing_axis_of_one_is_accepted(name, is_set):
    if (values := keys(is_set)[name]).ndim == 1:
        graph = from_npz(npz(**keys(is_set) | {name: values[:, None]}))
        np.testing.assert_array_equal(getattr(graph, name), values)


@every_field
def test_openapi_gives_its_depth_unless_it_is_a_label(name, is_set):
    schema, depth = GRAPH_SCHEMA["properties"].get(name, {}), 0
    while schema := schema.get("items"):
        depth += 1
    assert depth == (0 if FIELDS[name].label else keys(is_set)[name].ndim)


@pytest.mark.parametrize(("name", "is_set"), [c for c in CASES if c[0] in OPTIONAL_INPUTS])
def test_it_is_an_input_of_the_inference_protocol(name, is_set):
    given = keys(is_set)
    inputs = [
        {"name": key, "datatype": "FP64", "shape": values.shape, "data": values.tolist()}
        for key, values in given.items()
        if key in ("x", "edge_index", *OPTIONAL_INPUTS)
    ]
    graph, _ = read_request(json.dumps({"inputs": inputs}).encode(), None)
    np.testing.assert_array_equal(getattr(graph, name), given[name])


@pytest.mark.parametrize("name", [name for name in FIELDS if FIELDS[name].titles])
def test_it_is_read_from_its_column_in_a_table(name):
    given, field = keys(is_set=False), FIELDS[name]
    nodes, edges = pd.DataFrame(X), pd.DataFrame(EDGES.T, columns=["source", "target"])
    (edges if field.per == "edge" else nodes)[field.titles[0]] = given[name]
    graph = as_graph((nodes, edges), labels=True)
    np.testing.assert_array_equal(getattr(graph, name), given[name])
    assert (graph.num_features, graph.warnings) == (FEATURES, ())


@every_field_but_batch
def test_it_follows_its_rows_into_a_subgraph(name, is_set):
    graph = whole(is_set)
    assert_follows(name, graph.subgraph(np.array([52, 31, 3, 51, 30, 4, 17])), graph)


@every_field_but_batch
def test_it_follows_its_rows_into_a_sample_unless_it_holds_ids(name, is_set):
    graph = whole(is_set)
    samples = [local_sample(graph, 25, 20, np.random.default_rng(0))]
    samples += [chosen_graphs(graph, np.array([4, 0]))] if is_set else []
    for sample in samples:
        if FIELDS[name].holds != "ids" or getattr(sample, name) is not None:
            assert_follows(name, sample, graph)


@pytest.mark.parametrize("name", [name for name in FIELDS if FIELDS[name].per == "column"])
def test_it_follows_its_columns(name):
    graph = whole(is_set=False)
    turned = match_columns(graph, FEATURES, graph.feature_names[::-1])
    np.testing.assert_array_equal(getattr(turned, name), getattr(graph, name)[::-1])


@pytest.mark.parametrize("name", EDGE_FIELDS)
def test_it_follows_its_edges_however_they_are_listed(name):
    graph, count = whole(is_set=False), EDGES.shape[1]
    listed = graph.with_edges(np.r_[0, np.arange(count)[::-1], np.arange(count)])
    ends = listed.edge_index.copy()
    ends[:, 0], ends[:, 1 : 1 + count] = 7, listed.edge_index[::-1, 1 : 1 + count]
    simple = simplify_edges(replace(listed, edge_index=ends), directed=False)
    np.testing.assert_array_equal(getattr(simple, name), getattr(graph, name))
    grown = add_edges(graph, np.random.default_rng(0), directed=False).graph
    assert len(getattr(grown, name)) == grown.num_edges > count


@pytest.mark.parametrize("name", EDGE_FIELDS)
def test_two_values_make_two_edges_unless_they_are_weights(name):
    values = keys(False)[name][:2]
    graph = parse(
        x=[[1], [2]], edges=[[0, 1], [1, 0], [0, 1]], **{name: values[[1, 0, 1]].tolist()}
    )
    every = simplify_edges(graph, directed=False, multigraph=True)
    assert sorted(getattr(every, name).tolist()) == values[[0, 1, 1]].tolist()
    if name == "edge_weight":
        with pytest.raises(InvalidGraphError, match=r"node 0 to node 1 has two.*--multigraph"):
            simplify_edges(graph, directed=False)
    else:
        assert sorted(getattr(simplify_edges(graph, False), name).tolist()) == values.tolist()


@every_field_but_batch
def test_a_union_treats_it_as_declared(name, is_set):
    graph, field = whole(is_set), FIELDS[name]
    values, lacking = getattr(graph, name), replace(graph, **{name: None})
    both, one = (getattr(disjoint_union([graph, other]), name) for other in (graph, lacking))
    if field.union == "joined":
        np.testing.assert_array_equal(both, np.concatenate([values, values]))
        filled = None if field.fill is None else np.r_[values, np.full_like(values, field.fill)]
        np.testing.assert_array_equal(one, filled)
    else:
        assert both is one is (values if field.union == "first" else None)


@every_field
def test_the_digest_changes_with_it_only_if_it_is_hashed(name, is_set):
    graph, field = whole(is_set), FIELDS[name]
    copies = (replace(graph, **{name: other}) for other in (None, getattr(graph, name)[::-1]))
    # A set is known by the ids of its graphs.
    counts = field.hashed and not field.label and (name, is_set) != ("node_ids", True)
    assert len({graph.digest(), *(copy.digest() for copy in copies)}) == (3 if counts else 1)


@pytest.mark.parametrize(
    ("more", "digest"),
    [
        ({}, "963bfbfcd70c89f4"),
        (
            {"edge_weight": [2], "node_ids": ["a", 7, "é"], "feature_names": ["f"]},
            "51fb4c6aa52f52ca",
        ),
        (
            {"edge_weight": [2], "node_ids": [4, 5, 6], "batch": [0, 0, 1], "graph_ids": [9, 8]},
            "6b2c4f5dd2797abd",
        ),
    ],
)
def test_digests_are_those_that_stores_hold(more, digest):
    assert parse(x=[[1], [2], [3]], edge_index=[[0], [1]], **more).digest()[:16] == digest


@pytest.fixture(scope="module")
def fitted():
    return Bundle.from_bytes(fit([whole(is_set=False)], FitSettings()).to_bytes())


@pytest.mark.parametrize("name", [n for n in keys(False) if n in FIELDS])
def test_a_bundles_sample_keeps_it_unless_unions_drop_it(fitted, name):
    sample = fitted.source.sample.graph
    if FIELDS[name].union == "dropped" or FIELDS[name].holds == "times" or name == "feature_names":
        assert getattr(sample, name) is None
    else:
        source = fitted.source.architecture.conform(whole(is_set=False))
        assert_follows(
            name, sample, replace(source, val_mask=source.val_mask & source.predict_mask)
        )


def test_all_but_labels_pass_through_the_client_into_the_store(fitted, tmp_path):
    given = keys(is_set=False)
    with live_server(tmp_path) as (url, _), Client(url, ADMIN_KEY) as client:
        client.upload("m", fitted)
        before = set(tmp_path.glob("blobs/*/*"))
        client.submit("m", "may", given)
        [blob] = set(tmp_path.glob("blobs/*/*")) - before
    stored = from_npz(blob.read_bytes()).present()
    assert stored.keys() == given.keys() - {"x", "edge_index", "time", "edge_time", *LABEL_FIELDS}
    for name, values in stored.items():
        np.testing.assert_array_equal(values, given[name])
