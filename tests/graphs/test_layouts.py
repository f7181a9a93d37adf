"""Tables as they come, and later tables read as the source was."""

import gzip
import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regraft.errors import InvalidGraphError, InvalidInputError
from regraft.graphs.formats.objects import as_graph, read_sources
from regraft.graphs.inputs import learn_inputs
from regraft.graphs.layouts import as_layout, as_toml
from regraft.graphs.tables.late_labels import read_late_labels
from regraft.graphs.vocabulary import Vocabulary
from regraft.layout import USUAL, Layout
from tests.support import npz

NAN = np.nan
NODES = "id,v,label\na,1.5,ok\nb,2,bad\nc,4,ok\n"


@pytest.fixture
def save(tmp_path):
    """Several files make a folder."""
    folders = (tmp_path / str(number) for number in range(100))

    def write(**files):
        folder = next(folders)
        for name, text in files.items():
            (path := folder / (name if "." in name else f"{name}.csv")).parent.mkdir(
                0o777, True, True
            )
            path.write_bytes(
                gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()
            )
        return folder if len(files) > 1 else path

    return write


def source(given, **layout):
    """The graph, and the vocabulary of a model that is fitted on it."""
    read = read_sources([given], layout)
    [graph] = read.graphs
    classes, inputs = graph.class_names or ("0", "1"), learn_inputs([graph])
    return graph, Vocabulary(
        classes, graph.feature_names, graph.categories, inputs, read.layout or USUAL
    )


def pairs(graph):
    return graph.node_names[graph.edge_index.T].tolist()


def test_a_plain_table_needs_no_layout(save):
    assert read_sources([save(nodes=NODES, edges="source,target,km\na,b,3")]).layout is None


def test_named_columns_are_remembered(save):
    folder = save(
        nodes="Key,zip,note,fraud,kind\na,10115,x,no,user\nb,20095,y,yes,user\nc,10115,z,?,shop",
        edges="payer,payee,n,how\na,c,2,card\nb,c,3,cash",
    )
    named = {"id": "key", "label": "fraud", "no_label": "?", "source": "payer", "target": "payee"}
    named |= {"weight": "n", "ignore": "note", "categorical": "zip"}
    first, model = source(folder, **named, node_type="kind", edge_type="how")
    for graph in (first, as_graph(folder, labels=True, vocabulary=model)):
        assert graph.feature_names == ("zip=10115", "zip=20095")
        assert (graph.class_names, graph.y.tolist()) == (("no", "yes"), [0, 1, -1])
        assert (pairs(graph), graph.edge_weight.tolist()) == ([["a", "c"], ["b", "c"]], [2, 3])
        assert (graph.node_type.tolist(), graph.edge_type_names) == ([1, 1, 0], ("card", "cash"))
        assert (graph.edge_attr, graph.warnings) == (None, ())
    late = read_late_labels(folder / "nodes.csv", model.classes, "nodes", model.layout)
    assert late == (["no", "yes", None], ["a", "b", "c"], ())


@pytest.mark.parametrize("flag", ["label", "ignore", "categorical", "time", "weight", "link"])
def test_a_mistyped_name_is_refused(save, flag):
    with pytest.raises(InvalidGraphError, match="no column 'lable'"):
        source(save(nodes=NODES, edges="source,target"), **{flag: "lable"})


def test_a_layout_is_written_and_read_as_toml(tmp_path):
    layout = Layout(label='é="R"', link=["a+b"], structural=True, until=2005)
    (path := tmp_path / "l.toml").write_text(as_toml(layout), encoding="utf-8")
    assert as_layout(path) == layout
    path.write_text("no-label = 2\nuntil = 2024-01-31")
    assert as_layout(path) == Layout(no_label=["2"], until="2024-01-31")
    for text, message in (("lable = 'x'", "lable: Extra inputs"), ("label x", "not TOML")):
        path.write_text(text)
        with pytest.raises(InvalidInputError, match=message):
            as_layout(path)


@pytest.mark.parametrize(
    ("label", "classes", "y"),
    [
        ("age=r", ("not r", "r"), [1, 0, -1, 0]),
        ("age=R|X", ("not R|X", "R|X"), [1, 0, -1, 1]),
        ("genres=Drama", ("not Drama", "Drama"), [1, 0, 1, -1]),
        ("score>=7", ("not score>=7", "score>=7"), [1, 0, -1, 1]),
    ],
)
def test_a_label_may_be_a_condition_whose_column_is_no_feature(save, label, classes, y):
    path = save(
        films="id,v,age,genres,score\na,1,R,War|Drama,7\nb,1,PG,War,2\nc,1,,Drama,NA\nd,1,X,,9"
    )
    graph, model = source(path, label=label)
    assert (graph.class_names, graph.y.tolist()) == (classes, y)
    assert not any(name.startswith(label[:3]) for name in graph.feature_names)
    names = [None if at < 0 else classes[at] for at in y]
    assert read_late_labels(path, classes, "nodes", model.layout)[0] == names
    form = save(form=f"id,label\na,{classes[0]}")
    assert read_late_labels(form, classes, "nodes", model.layout)[0] == [classes[0]]


def test_edges_other_columns_are_features_or_left_out_by_name(save):
    edges = "source,target,sum,how,tx_id,day,price\n"
    edges += "a,b,5,card,71,2024-01-01,$4\nb,c,,cash,95,2024-01-02,$5"
    graph, model = source(save(nodes=NODES, edges=edges))
    assert graph.edge_feature_names == ("sum", "how=card", "how=cash")
    assert_array_equal(graph.edge_attr, [[5, 1, 0], [NAN, 0, 1]])
    assert list(model.layout.edge_columns.left_out) == ["tx_id", "day", "price"]
    assert all(f"'{name}' is left out" in str(graph.warnings) for name in ("tx_id", "day", "price"))
    later = save(nodes=NODES, edges="source,target,new,HOW,sum\na,b,1,cash,8")
    graph = as_graph(later, labels=False, vocabulary=model)
    assert graph.edge_attr.tolist() == [[8, 0, 1]] and "'new' is ignored" in graph.warnings[0]
    assert source(save(nodes=NODES, edges=edges), ignore="edge_attr")[0].edge_attr is None


def test_a_model_of_an_earlier_release_reads_tables_as_it_did(save):
    names = ("time", "predict_mask", "node_type=u", "tags=a|b", "n[0]")
    model = Vocabulary(("0", "1"), names, {"node_type": ("u",), "tags": ("a|b",)})
    folder = save(
        nodes="id,time,predict_mask,node_type,tags,n[0]\na,7,0,u,a|b,3",
        edges="source,target,edge_type,sum\na,a,x,$5",
    )
    graph = as_graph(folder, labels=False, vocabulary=model)
    assert (graph.x.tolist(), graph.present().keys()) == (
        [[7, 0, 1, 1, 3]],
        {"node_ids", "feature_names"},
    )
    assert "'edge_type', 'sum' is ignored" in graph.warnings[0]


@pytest.mark.parametrize(
    "cell", ["0.5, 4, -2", "[0.5,4,-2]", "[0.5 4.  -2. ]", "0,5;4;-2", "0.5|4|-2", "0.5,4,-2"]
)
def test_a_list_of_numbers_gives_a_feature_for_each_position(save, cell):
    graph, model = source(save(t=f'id,e\na,"{cell}"\nb,\nc,"{cell}"'))
    assert graph.feature_names == ("e[0]", "e[1]", "e[2]")
    assert_array_equal(graph.x, [[0.5, 4, -2], [NAN] * 3, [0.5, 4, -2]])
    with pytest.raises(InvalidGraphError, match=r"row 2, column 'e': .* not a list of 3 numbers"):
        as_graph(save(t='id,e\na,"1, 2"'), labels=False, vocabulary=model)


@pytest.mark.parametrize("cell", ["(3.25)", "(1,250)"])
def test_an_accountants_minus_is_no_list(save, cell):
    with pytest.raises(InvalidGraphError, match="is not a number"):
        source(save(t=f'id,v\na,"{cell}"\nb,4'))


def test_a_list_of_words_gives_a_feature_for_each_word(save):
    cells = ["b|a", "a", "", "b | b"]
    written = ["['b', 'a']", "['a']", "[]", "['b', 'b']"]
    for column in (cells, written, [["b", "a"], ["a"], None, ["b", "b"]]):
        graph, model = source(pd.DataFrame({"t": column}))
        assert (graph.feature_names, graph.x.tolist()) == (
            ("t=a", "t=b"),
            [[1, 1], [1, 0], [0, 0], [0, 1]],
        )
    graph = as_graph(save(t="id,t\nx,c|b"), labels=False, vocabulary=model)
    assert graph.x.tolist() == [[0, 1]] and "never saw 'c'" in graph.warnings[-1]


@pytest.mark.parametrize(
    "numbers", [np.arange(30), np.random.default_rng(0).permutation(30) + 1, 3 * np.arange(30)]
)
def test_a_running_number_is_left_out_unless_it_is_kept(numbers):
    frame = pd.DataFrame({"row": numbers, "v": np.arange(30) % 7, "sum": np.arange(30)[::-1] ** 2})
    graph, model = source(frame)
    assert (
        graph.feature_names == ("v", "sum") and "'row' is left out: a running" in graph.warnings[-1]
    )
    assert (
        as_graph(frame.assign(row=numbers + 30), labels=False, vocabulary=model).num_features == 2
    )
    assert source(frame, keep="row")[0].feature_names == ("row", "v", "sum")


@pytest.mark.parametrize(
    ("name", "text", "layout"),
    [
        ("e.csv", "source,target,column3\n7,8,-1\n8,9,2.5", {}),
        ("e.csv.gz", "7,8,-1\n8,9,2.5", {}),
        ("e.txt", "# Directed graph\n# From\tTo\n7\t8\t-1\n8\t9\t2.5\n", {}),
        ("e.edges", "% konect\n7  8 -1\r\n 8 9 2.5 \r\n", {}),
        ("e.csv", "7,8.0,-1\n8,9.0,2.5", {}),
        ("e.csv", "7;8;-1\n8;9;2,5", {}),
        ("e.csv", "-1,8,7\n2.5,9,8", {"columns": ["column3", "target", "source"]}),
        ("e.csv", "src,dst,sum\n7,8,-1\n8,9,2.5", {"columns": ["source", "target", "column3"]}),
        ("e.tsv", "b\ta\tcolumn3\n8\t7\t-1\n9\t8\t2.5", {"source": "a", "target": "b"}),
    ],
)
def test_an_edge_list_needs_no_nodes_and_no_header(save, name, text, layout):
    graph, _ = source(path := save(**{name: text}), structural=True, **layout)
    assert (graph.ids.tolist(), pairs(graph)) == (["7", "8", "9"], [["7", "8"], ["8", "9"]])
    assert (graph.edge_feature_names, graph.edge_attr.tolist()) == (("column3",), [[-1], [2.5]])
    with pytest.raises(InvalidGraphError, match="--structural"):
        source(path, **layout)


def test_a_value_that_looks_like_a_title_makes_no_header(save):
    assert source(save(t="state,v\nWA,1\nID,2\nWA,3"))[0].num_nodes == 3


def test_structural_features_are_those_of_networkx():
    network = nx.karate_club_graph()
    edges = [*network.edges, (1, 0), (5, 5)]
    x = source({"edges": edges}, structural=True)[0].x
    assert_allclose(np.expm1(x[:, 0]), [degree for _, degree in network.degree], 1e-5)
    assert_allclose(x[:, 3], list(nx.clustering(network).values()), 1e-5)
    assert_allclose(np.exp(x[:, 4]) / 34, list(nx.pagerank(network, weight=None).values()), 1e-2)


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        (
            "id:ID(Person)|age:int|zip:string|tags:string[]|:LABEL|x:IGNORE\n1|30|10|a;b|P|q\n2|40|10|a|Q|r",
            ":START_ID(Person)|:END_ID(Person)|:TYPE|since:long\n1|2|KNOWS|5\n2|1|LIKES|6",
        ),
        (
            "~id,age:Int(single),zip:String,tags:String[],~label\n1,30,10,a;b,P\n2,40,10,a,Q",
            "~id,~from,~to,~label,since:Double\ne1,1,2,KNOWS,5\ne2,2,1,LIKES,6",
        ),
    ],
)
def test_the_headers_of_neo4j_and_neptune_are_read(save, nodes, edges):
    graph, _ = source(save(nodes=nodes, edges=edges))
    assert graph.feature_names == ("age", "zip=10", "tags=a", "tags=b")
    assert (graph.x.tolist(), pairs(graph)) == (
        [[30, 1, 1, 1], [40, 1, 1, 0]],
        [["1", "2"], ["2", "1"]],
    )
    assert (graph.node_type_names, graph.edge_type_names) == (("P", "Q"), ("KNOWS", "LIKES"))
    assert (graph.edge_feature_names, graph.edge_attr.tolist()) == (("since",), [[5], [6]])


@pytest.mark.parametrize(
    "names",
    [
        ("shop", "user", "knows", "pays"),
        ("nodes_shop", "user_nodes", "edges_knows", "pays.edges.csv"),
        ("nodes/shop.csv", "nodes/user.csv.gz", "edges/knows.csv", "edges/pays.csv"),
    ],
)
def test_a_folder_may_hold_a_table_for_each_type(save, names):
    texts = ("id,size\ns,9", "id,age,label\na,30,ok\nb,40,bad", "source,target\na,b")
    texts += ("source,target,weight,sum\na,s,2,5\nb,s,3,6",)
    graph, model = source(save(**dict(zip(names, texts, strict=True))))
    assert (graph.ids.tolist(), graph.y.tolist()) == (["s", "a", "b"], [-1, 1, 0])
    assert (graph.node_type_names, graph.edge_type_names) == (("shop", "user"), ("knows", "pays"))
    assert (graph.node_type.tolist(), graph.edge_type.tolist()) == ([0, 1, 1], [0, 1, 1])
    assert_array_equal(graph.x, [[9, NAN], [NAN, 30], [NAN, 40]])
    assert_array_equal([graph.edge_weight, graph.edge_attr[:, 0]], [[1, 2, 3], [NAN, 5, 6]])
    fewer = as_graph(save(user=texts[1], knows=texts[2]), labels=False, vocabulary=model)
    assert_array_equal(fewer.x, [[NAN, 30], [NAN, 40]])


def test_types_that_share_ids_are_told_apart_by_the_edges_file(save):
    nodes = {"shop": "id,v\n1,9", "user": "user_id,v\n1,3\n2,4"}
    graph, _ = source(save(**nodes, user__pays__shop="source,target\n1,1\n2,1"))
    assert pairs(graph) == [["user:1", "shop:1"], ["user:2", "shop:1"]]
    with pytest.raises(InvalidGraphError, match="'1' is an id in two tables of nodes"):
        source(save(**nodes, pays="source,target\n2,1"))


def test_rows_are_linked_by_shared_values(save):
    path = save(
        t="id,v,year,boss,a1,a2\nx,1,2001,Lee,Ann,NA\ny,1,2000,lee,Bo,NA\nz,1,2002,,Cy,Bo|Ann"
    )
    graph, _ = source(path, link=["boss", "a1+a2"], time="year")
    assert pairs(graph) == [["y", "x"], ["x", "z"], ["y", "z"]]
    assert (graph.edge_type.tolist(), graph.edge_type_names) == ([0, 1, 1], ("boss", "a1+a2"))
    assert (graph.feature_names, graph.time, graph.warnings) == (("v",), None, ())
    with pytest.raises(InvalidGraphError, match="would give the label away"):
        source(path, link="boss", label="boss=Lee")


def test_a_common_value_makes_few_links_that_ignore_the_files_order():
    frame = pd.DataFrame({"v": 0.5, "device": "d", "label": np.arange(1000) // 500})
    graph, shuffled = (
        source(f, link="device")[0] for f in (frame, frame.sample(frac=1, random_state=0))
    )
    assert graph.num_edges == 5 * 1000 - 15 and sorted(pairs(graph)) == sorted(pairs(shuffled))
    assert np.equal(*graph.y[graph.edge_index]).mean() < 0.55


def test_repeated_ids_are_refused_until_one_row_is_chosen(save):
    path = save(t="id,v\na,1\nb,2\na,3")
    with pytest.raises(InvalidGraphError, match=r"row 4.*also the id of row 2; --repeats first"):
        source(path)
    assert source(path, repeats="first")[0].x.tolist() == [[1], [2]]
    graph, _ = source(path, repeats="last")
    assert graph.x.tolist() == [[2], [3]] and "1 rows are left out" in graph.warnings[-1]


@pytest.mark.parametrize("form", ["dict", "npz", "json", "node-link", "table"])
@pytest.mark.parametrize("unknown", [2, -100, 9999])
def test_the_value_for_no_label_is_named_in_every_form(tmp_path, save, form, unknown):
    y = [0, unknown, 1]
    given = keys = {"x": [[1], [2], [3]], "edge_index": [[0], [1]], "y": y}
    if form in ("npz", "json"):
        (given := tmp_path / f"g.{form}").write_bytes(
            npz(**keys) if form == "npz" else json.dumps(keys).encode()
        )
    elif form == "node-link":
        given = {"nodes": [{"id": at, "v": 1, "y": one} for at, one in enumerate(y)], "links": []}
    elif form == "table":
        given = save(t=f"id,v,label\na,1,0\nb,1,{unknown}\nc,1,1")
    graph, model = source(given, no_label=unknown)
    assert (
        graph.y.tolist() == as_graph(given, labels=True, vocabulary=model).y.tolist() == [0, -1, 1]
    )
    if unknown == 2:
        with pytest.raises(InvalidGraphError, match="give --no-label '2'"):
            as_graph(given, labels=True, vocabulary=replace(model, layout=USUAL))


def test_a_named_class_that_means_no_label_is_no_class():
    keys = {"x": [[1]] * 3, "edges": [], "y": [0, 1, 2], "class_names": ["unknown", "b", "a"]}
    graph, _ = source(keys, no_label="Unknown")
    assert (graph.class_names, graph.y.tolist()) == (("b", "a"), [-1, 0, 1])


def test_an_array_or_a_named_feature_is_ignored_even_if_it_is_faulty(tmp_path):
    keys = {"x": [[1, 2]] * 2, "feature_names": ["a", "b"], "edge_index": [[0], [1]]}
    (path := tmp_path / "g.npz").write_bytes(npz(**keys, edge_attr=[[1]], edge_weight=[-1]))
    graph, _ = source(path, ignore=["edge_attr", "edge_weight", "a"])
    assert (graph.x.tolist(), graph.present()) == ([[2], [2]], {"feature_names": ("b",)})
