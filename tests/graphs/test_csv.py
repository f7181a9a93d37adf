import pytest

from regraft.errors import InvalidGraphError
from regraft.graphs.formats.objects import as_graph, as_graphs
from regraft.graphs.vocabulary import Vocabulary

NODES = "id,amount,land,label\na,1234.5,DE,ok\nb,-2,FR,fraud\né,0.25,DE,\n"
EDGES = "source,target,weight\na,b,0.5\né,a,2\n"
MODEL = Vocabulary(("fraud", "ok"), ("amount", "land=DE", "land=FR"), {"land": ("DE", "FR")})


@pytest.fixture
def save(tmp_path):
    def write(nodes=NODES, edges="source,target\n", name="g"):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        for stem, text in (("nodes", nodes), ("edges", edges)):
            (folder / f"{stem}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder

    return write


def column(cells, name="v", separator=","):
    rows = [(f"n{at}", "1", f'"{cell}"') for at, cell in enumerate(cells)]
    return "\n".join(map(separator.join, [("id", "one", name), *rows]))


def german(text):
    return text.replace(",", ";").replace(".", ",").replace("1234", "1.234")


SAVINGS = {
    "clean": str,
    "german": german,
    "sep line": lambda text: "sep=;\r\n" + german(text),
    "tabs": lambda text: text.replace(",", "\t"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "header case": lambda text: text[:20].upper().replace(",", " , ") + text[20:],
    "thousands": lambda text: text.replace("1234.5", '"1,234.50"'),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,,,\n  \n"),
    "empty columns": lambda text: "," + text.replace("\n", ",,\n,"),
    "commas after rows": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "title": lambda text: '"Accounts, by id\nMarch",,\n\n' + text,
    "padded values": lambda text: text.replace("-2,FR,", " -2 , FR , ").replace("a,b", "a, b"),
    "other case": lambda text: text.replace("ok", "OK").replace("FR", "fr"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_as_a_spreadsheet_saves_it_gives_the_clean_result(save, saving):
    graph = as_graph(save(*map(SAVINGS[saving], (NODES, EDGES))), labels=True, vocabulary=MODEL)
    assert graph.x.tolist() == [[1234.5, 1, 0], [-2, 0, 1], [0.25, 1, 0]]
    assert (graph.ids.tolist(), graph.y.tolist()) == (["a", "b", "é"], [1, 0, -1])
    assert (graph.edge_index.tolist(), graph.edge_weight.tolist()) == ([[0, 2], [1, 0]], [0.5, 2])
    assert (graph.feature_names, graph.warnings) == (MODEL.feature_names, ())


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1.125", "2"], ",", [1.125, 2]),
        (["1,125", "0,5"], ",", [1.125, 0.5]),
        (["1,125", "0.5"], ";", [1125, 0.5]),
        (["1.125", "0,5"], ";", [1125, 0.5]),
        (["1.125", "1.000.000"], "\t", [1125, 1e6]),
        (["1\u202f125,5", "−2,5E+01"], ";", [1125.5, -25]),
        (["1'125.5", "12,34,567"], ",", [1125.5, 1234567]),
        (["TRUE", "false"], ",", [1, 0]),
    ],
)
def test_numbers_are_read_by_the_marks_that_the_file_shows(save, cells, separator, values):
    assert as_graph(save(column(cells, "v", separator)), labels=False).x[:, 1].tolist() == values


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (column(["7", "1,234"]), "row 3, column 'v': '1,234' may have decimals or thousands"),
        (column(["1.234"], separator=";"), "row 2, column 'v': '1.234' may have decimals"),
        (column(["0.5", "0,5", "1.5"]), "row 3, column 'v': '0,5' does not fit the other"),
        (column(["1", "1", "l"]), "row 4, column 'v': 'l' is not a number"),
        (column(["1", "2", *["unknown"] * 9]), "row 4, column 'v': 'unknown' is not a number"),
        (column(["1e39"]), "row 2, column 'v': '1e39' is infinite, or too large"),
        (column(["$5", "$5", "$6"]), "row 2, column 'v': '$5' is not a number"),
        (column(["5 kg", "5 kg"]), "row 2, column 'v': '5 kg' is not a number"),
        (column(["5%", "5%"]), "row 2, column 'v': '5%' is not a number"),
        (column(["ok", "OK"], "label"), "row 3, column 'label': 'OK' is written 'ok' elsewhere"),
        (column(["1", "2"], "train_mask"), "row 3, column 'train_mask': '2' is not true or false"),
        ("Title\n\nid,v\na,1\n\n \nb,2\na,3", "row 8, column 'id': 'a' is also the id of row 4"),
        ("id,v\na,1\n,2", "row 3, column 'id': the empty cell is not an id"),
        ("id,v,v\na,1,2", "the column 'v' appears more than once"),
        ("id,v,ID\na,1,2", "the columns 'id', 'ID' mean the same"),
        ("id,v,\na,1,\nb,2,3", "row 3, column 3: '3' is in a column that has no name"),
        ("id,v\na,1\nb,2,5", "row 3: it has 3 cells, against 2 in the header"),
        ("id,v,label\na,1,x\nb,2", "row 3: it has 2 cells, against 3 in the header"),
        ("id,v,label\na,1,x\nb,2,345,", "row 3: it has 4 cells, against 3 in row 2"),
        ('id,v,label\na,1,"x\nb,2,y\n', "row 2: a cell in quotes does not end with a quote"),
        ("id,v\na,1\né,2".encode("cp1252"), "line 3: the text is not UTF-8"),
        (",v\na,1", "it needs a header with id"),
        ("", "it is empty"),
        ("id,v\n", "it has no node"),
        ("id,label\na,1", "it has no feature"),
    ],
)
def test_what_is_doubtful_in_the_nodes_is_refused_by_place(save, nodes, message):
    with pytest.raises(InvalidGraphError) as refusal:
        as_graphs([folder := save(nodes)])
    assert str(refusal.value).startswith(f"{folder}: nodes.csv") and message in str(refusal.value)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("source,target\na,b\n\nb,A", "row 4, column 'target': 'A' is not the id of a node"),
        (
            "source,target,weight\na,b,-1",
            "row 2, column 'weight': '-1' is refused: a weight cannot",
        ),
        ("source,target,weight\na,b,1\na,é,", "row 3, column 'weight': the empty cell"),
        ("source,target,weights\na,b,2", "did you mean weight"),
        ('source,target,note\na,b,"5 inch\nb,é,\n', "row 2: a cell in quotes"),
        ("from,to\nb,é", "header with source and target, .* but it starts 'from,to'.*--source"),
    ],
)
def test_what_is_doubtful_in_the_edges_is_refused_by_place(save, edges, message):
    with pytest.raises(InvalidGraphError, match=f"edges.csv.*{message}"):
        as_graph(save(NODES, edges), labels=False)


@pytest.mark.parametrize(
    ("nodes", "edges", "warning"),
    [
        (NODES, "source,target,time\na,b,5", "'time' is left out: dates or times"),
        (NODES, "a,b\nb,é", "it has no header, so its columns are called 'source', 'target'"),
        (column(["1", "N/A", "N/A"]), "source,target", "'N/A' is read as a missing value in 'v'"),
        (column(["2024-01-31"] * 3), "source,target", "'v' is left out: dates or times"),
        (column(["31-Jan"] * 3), "source,target", "'v' is left out: dates or times"),
        (column(["31.01.2024"] * 3), "source,target", "'v' is left out: dates or times"),
        (column(list("abcdef")), "source,target", "'v' is left out: text with too many"),
        (column(["a", "word " * 30]), "source,target", "'v' is left out: free text"),
        (column(["", " "]), "source,target", "'v' is left out: empty"),
        (NODES, "a,é\nsource,target\na,b", "all above the header in row 2 is ignored"),
        (",id,v\n0,a,1", "source,target", "its first column has no name"),
        ("id,v\na,1\nTotal,1", "source,target", "row 3: 'Total' is read as a node"),
        (column(["-1", "0", "1"], "label"), "source,target", "-1 is read as no label"),
        (column(["EU", "NA"], "label"), "source,target", "'NA' is read as a class"),
    ],
)
def test_what_is_left_out_is_warned_of(save, nodes, edges, warning):
    [found] = as_graph(save(nodes, edges), labels=True).warnings
    assert warning in found


def test_ids_that_look_alike_stay_apart_and_as_written(save):
    ids = ["7", "007", "7.0", "7e0", " 7", "NA", "null"]
    nodes = "id,v\n" + "\n".join(f"{node},1" for node in ids)
    graph = as_graph(save(nodes, "source,target\n7.0, 7\nNA,007"), labels=False)
    assert (graph.ids.tolist(), graph.edge_index.tolist()) == (ids, [[2, 5], [4, 1]])


def test_numbers_as_labels_are_names_in_order_of_value(save):
    graph = as_graph(save(column(["10", "2.0", "", "NA", "2"], "Label")), labels=True)
    assert (graph.class_names, graph.y.tolist()) == (("2", "10"), [1, 0, -1, -1, 0])


def test_labels_and_masks_are_not_read_for_prediction(save):
    nodes = "id,label,v,train_mask\na,ok,1,maybe\nb,OK,2,"
    assert as_graph(save(nodes), labels=False).x.tolist() == [[1], [2]]


def test_sources_learn_their_text_columns_and_classes_together(save):
    other = save("LAND,Id,Amount,label\nCH,a,5,chargeback\nFR,b,6,ok", name="other")
    first, second = as_graphs([save(), other])
    assert first.categories == second.categories == {"land": ("CH", "DE", "FR")}
    assert second.feature_names == ("amount", "land=CH", "land=DE", "land=FR")
    assert second.x.tolist() == [[5, 1, 0, 0], [6, 0, 0, 1]]
    assert first.class_names == second.class_names == ("chargeback", "fraud", "ok")
    assert (first.y.tolist(), second.y.tolist()) == ([2, 1, -1], [0, 2])


def test_spellings_of_one_value_are_one_feature(save):
    graph = as_graph(save(column(["L’Été", "l'e\u0301te\u0301", "L’Été"])), labels=False)
    assert (graph.feature_names, graph.x.tolist()) == (("one", "v=L’Été"), [[1, 1]] * 3)
    assert "count as one value" in graph.warnings[0]


def test_an_id_is_found_however_its_accent_is_encoded(save):
    graph = as_graph(save(NODES, "source,target\ne\u0301,b"), labels=False)
    assert graph.edge_index.tolist() == [[2], [1]]


def test_a_label_is_one_class_however_its_accent_is_encoded(save):
    [graph] = as_graphs([save(column(["é", "e\u0301", "b"], "label"))])
    assert (graph.class_names, graph.y.tolist()) == (("b", "é"), [1, 1, 0])


def test_a_graph_is_one_graph_however_its_id_is_padded(save):
    graphs = as_graph(save(column(["m1", "m2", " m1"], "graph")), labels=False)
    assert (graphs.ids.tolist(), graphs.batch.tolist()) == (["m1", "m2"], [0, 1, 0])


def test_a_typo_among_a_sources_labels_is_told_and_captions_are_refused(save):
    [graph] = as_graphs([save(column(["ok", "fraud"] * 30 + ["ok."], "label"))])
    assert "just one node has the label 'ok.'" in graph.warnings[0]
    with pytest.raises(InvalidGraphError, match="60 classes for 60 nodes"):
        as_graphs([save(column([f"Person {at}" for at in range(60)], "label"))])


def test_a_value_that_the_model_never_saw_has_no_feature(save):
    graph = as_graph(save("id,amount,land\na,1,12\nb,2,\nc,3,FR"), labels=False, vocabulary=MODEL)
    assert graph.x.tolist() == [[1, 0, 0], [2, 0, 0], [3, 0, 1]]
    assert "never saw '12', so 1 of 3 nodes" in graph.warnings[0]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("id,amont,land\na,1,DE", "lacks the model's column 'amount'; it has 'amont' instead"),
        ("id,amount,land,note\na,1,DE,x", "no feature for its column 'note'"),
        ("id,amount,land\na,,DE", "row 2, column 'amount': the empty cell .* --missing allow"),
        ("id,amount,land,Amount\na,1,DE,2", "'amount', 'Amount' mean the same"),
        ("id,amount,land\na,high,DE", "row 2, column 'amount': 'high' is not a number"),
        ("id,amount,land,label\na,1,DE,spam", "the label 'spam' of node 'a' is not one of"),
    ],
)
def test_columns_and_labels_must_be_the_models(save, nodes, message):
    with pytest.raises(InvalidGraphError, match=message):
        as_graph(save(nodes), labels=True, vocabulary=MODEL)


def test_a_folder_holds_one_file_of_each(save):
    (parquet := save() / "Nodes.parquet").write_text("id,v")
    for removed, message in [
        ("nodes.csv", "holds Nodes.parquet and nodes.csv; keep one"),
        ("edges.csv", "Nodes.parquet cannot be read as Parquet"),
        (parquet.name, "neither edges.csv nor edges.parquet"),
    ]:
        with pytest.raises(InvalidGraphError, match=message):
            as_graph(parquet.parent, labels=False)
        (parquet.parent / removed).unlink()
    with pytest.raises(InvalidGraphError, match=r"give the folder that holds nodes\.csv"):
        as_graph(save() / "nodes.csv", labels=False)
