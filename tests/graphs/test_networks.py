import json

import networkx as nx
import numpy as np
import pytest

from regraft.errors import InvalidGraphError
from regraft.graphs.conform import conform
from regraft.graphs.formats import from_json
from regraft.graphs.formats.objects import as_graph, as_graphs

NODES = [{"id": "a", "v": 1}, {"id": 7, "v": 2}]
KEY = '<key id="k" for="node" attr.name="v" attr.type="double"><default>5</default></key>'
PAIR = '<node id="b"><data key="k">1.5</data></node>\n<node id="007"/>\n'


def network(*attributes):
    graph = nx.Graph()
    graph.add_nodes_from(enumerate(attributes))
    return graph


def graphml(folder, body, prologue=""):
    (path := folder / "g.graphml").write_text(
        f'{prologue}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{KEY}\n'
        f'<graph edgedefault="undirected">\n{body}</graph></graphml>'
    )
    return as_graph(path, labels=True)


def test_any_node_works_and_an_undirected_edge_goes_both_ways():
    graph = nx.Graph()
    graph.add_nodes_from([(0, 1), np.int64(9), frozenset(), "a"], v=1)
    graph.add_edge("a", (0, 1), weight=2)
    for given in (graph, nx.node_link_data(graph, edges="links")):
        read = conform(as_graph(given, labels=False), 1, None, directed=True)
        assert (read.edge_index.tolist(), read.edge_weight.tolist()) == ([[0, 3], [3, 0]], [2, 2])
    assert as_graph(graph, labels=False).ids.tolist() == ["(0, 1)", 9, "frozenset()", "a"]


def test_y_is_a_label_unless_it_is_a_coordinate():
    place = as_graph(network({"x": 1, "y": 2, "label": "a"}), labels=True)
    assert (place.feature_names, place.x.tolist()) == (("x", "y"), [[1, 2]])
    named = as_graph(network({"v": 1, "y": "b"}, {"v": 2}, {"v": 3, "y": "a"}), labels=True)
    assert (named.feature_names, named.y.tolist()) == (("v",), [1, -1, 0])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (network({"v": 1}, {"v": "one"}), "node 1, column 'v': 'one' is not a number"),
        (network({"x": [1, 2]}, {"x": [3]}), r"node 1, column 'x': \[3\] is not 2 long"),
        (network({"x": [[1, 2]]}), "a flat list of numbers"),
        (nx.path_graph(3), "it has no feature"),
        (nx.Graph(), "it has no node"),
        ({"nodes": NODES}, "has neither"),
        ({"nodes": NODES, "links": [], "edges": []}, "has both"),
        ({"nodes": [*NODES, {"id": "7", "v": 3}], "links": []}, "item 2.* also the id of item 1"),
        ({"nodes": NODES, "links": [{"source": "a", "target": 1}]}, "links, item 0, .* not the id"),
        ({"nodes": NODES, "edges": [["a", 7]]}, "edges: expected a list of objects"),
        ({"nodes": [{"name": "a", "v": 1}], "links": []}, "no column id, only 'name', 'v'"),
    ],
)
def test_a_bad_network_is_refused_by_place(given, message):
    with pytest.raises(InvalidGraphError, match=message):
        as_graph(given, labels=True)


def test_a_node_link_file_may_have_more_objects_than_a_request(tmp_path):
    text = json.dumps({"nodes": [{"id": at, "v": 1} for at in range(4000)], "links": []})
    (tmp_path / "g.json").write_text(text)
    assert as_graph(tmp_path / "g.json", labels=False).ids.tolist() == list(range(4000))
    with pytest.raises(InvalidGraphError, match="send a node-link graph with `regraft send`"):
        from_json(json.dumps({"nodes": NODES, "links": []}).encode())


def test_graphml_fills_in_defaults(tmp_path):
    graph = graphml(tmp_path, PAIR + '<edge id="e0" source="007" target="b"/>')
    assert (graph.ids.tolist(), graph.x.tolist()) == (["b", "007"], [[1.5], [5]])
    assert (graph.edge_index.tolist(), graph.warnings) == ([[0, 1], [1, 0]], ())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (PAIR + '<node id="b"/>', "line 5: the node 'b' appears more than once"),
        (PAIR + '<edge source="b" target="7"/>', "line 5: the edge names '7'"),
        (PAIR + "</graph><graph>", "line 5: a second graph"),
        (PAIR + "<node>", "line 5: the node has no id"),
        (PAIR + "<b>", "not valid GraphML: mismatched tag: line 5"),
        (PAIR.replace("1.5", "1,5"), "not valid GraphML: .*'1,5'"),
    ],
)
def test_bad_graphml_is_refused(tmp_path, body, message):
    with pytest.raises(InvalidGraphError, match=message):
        graphml(tmp_path, body)


def test_graphml_expands_no_entity_and_opens_no_other_file(tmp_path):
    (dtd := tmp_path / "other.dtd").write_text('<!ENTITY e "9">')
    for doctype, message in [
        ('[<!ENTITY a "99"><!ENTITY e "&a;&a;">]', "declares an XML entity"),
        (f'[<!ENTITY e SYSTEM "{dtd}">]', "declares an XML entity"),
        (f'SYSTEM "{dtd}"', "undefined entity"),
    ]:
        with pytest.raises(InvalidGraphError, match=message):
            graphml(tmp_path, PAIR.replace("1.5", "&e;"), f"<!DOCTYPE graphml {doctype}>")


def test_an_attribute_that_a_node_lacks_is_missing():
    for attributes, row in (({"v": 1}, [1]), ({"x": [1, 2]}, [1, 2]), ({"feat": [1, 2]}, [1, 2])):
        graph = as_graph(network(attributes, {}), labels=False)
        np.testing.assert_array_equal(graph.x, [row, [np.nan] * len(row)])


@pytest.mark.parametrize("gap", ["", "NA", "NaN"])
def test_a_gap_among_graphmls_numbers_is_missing(tmp_path, gap):
    graph = graphml(tmp_path, PAIR + f'<node id="c"><data key="k">{gap}</data></node>')
    np.testing.assert_array_equal(graph.x, [[1.5], [5], [np.nan]])


def test_nested_graphml_gives_every_node_and_edge(tmp_path):
    inner = '<node id="in"><graph><node id="deep"/></graph></node><edge source="in" target="deep"/>'
    graph = graphml(
        tmp_path,
        f'{PAIR}<node id="group" yfiles.foldertype="group"><graph>{inner}</graph></node>'
        '<edge source="b" target="deep"/>',
    )
    assert graph.ids.tolist() == ["b", "007", "group", "in", "deep"]
    assert graph.ids[graph.edge_index[:, :2].T].tolist() == [["b", "deep"], ["in", "deep"]]
    assert "its groups are read as nodes" in graph.warnings[0]


def test_tinkerpops_xml_has_types_and_edge_features(tmp_path):
    graph = nx.DiGraph()
    graph.add_node("s", labelV="song", plays=3)
    graph.add_node("a", labelV="artist")
    graph.add_edge("s", "a", labelE="sungBy")
    graph.add_edge("a", "s", labelE="wrote", year=1970)
    nx.write_graphml(graph, tmp_path / "dead.xml")
    read = as_graph(tmp_path / "dead.xml", labels=True)
    assert (read.node_type_names, read.node_type.tolist()) == (("artist", "song"), [1, 0])
    assert (read.edge_type_names, read.edge_feature_names) == (("sungBy", "wrote"), ("year",))
    np.testing.assert_array_equal([read.x, read.edge_attr], [[[3], [np.nan]], [[np.nan], [1970]]])


def test_an_undirected_edge_has_its_features_both_ways():
    graph = network({"v": 1}, {"v": 2}, {"v": 3})
    graph.add_edges_from([(0, 1, {"km": 7}), (1, 2, {"km": 9})])
    assert as_graph(graph, labels=False).edge_attr.tolist() == [[7], [9], [7], [9]]


def test_gml_with_captions_and_no_features_is_read_on_request(tmp_path):
    nodes = "".join(f'node [ id {n} label "Book {n}" value "{"cl"[n % 2]}" ] ' for n in range(6))
    (path := tmp_path / "books.gml").write_text(f"graph [ {nodes} edge [ source 0 target 1 ] ]")
    with pytest.raises(InvalidGraphError, match=r"no feature once 'label' .* --structural"):
        as_graphs([path], {"label": "value"})
    [graph] = as_graphs([path], {"label": "value", "structural": True})
    assert (graph.num_features, graph.y.tolist()) == (5, [0, 1] * 3)
