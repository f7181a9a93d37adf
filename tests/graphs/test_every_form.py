"""One graph gives the same ``Graph`` however its owner has it, and the same answers by any way."""

import json
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
import tritonclient.http as triton
from scipy import sparse
from torch_geometric.data import Data
from torch_geometric.transforms import ToSparseTensor

import regraft
from regraft.graphs.conform import conform
from regraft.graphs.formats.objects import as_graph
from regraft.graphs.vocabulary import Vocabulary
from tests.live import ADMIN_KEY, live_server
from tests.support import npz

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

IDS = ["NA", "007", "1e5", "1.0", "12345678901234567890123", 'é, "x"']
X = np.array([[1.5, 1, 0], [-2, 0, 1], [0.25, 1, 0], [4000, 0, 1], [0, 0, 1], [7, 0, 0]])
COUNTRIES = ["DE", "NA", "DE", "NA", "NA", None]
LABELS, Y = ["ok", "fraud", None, "ok", "fraud", "ok"], [1, 0, -1, 1, 0, 1]
EDGES, WEIGHTS = np.array([[0, 1, 3, 5], [3, 0, 4, 1]]), [0.5, 1, 2.25, 3]
MODEL = Vocabulary(("fraud", "ok"), ("age", "land=DE", "land=NA"), {"land": ("DE", "NA")})
PAIRS = np.array(IDS)[EDGES.T].tolist()
NODES = pd.DataFrame({"land": COUNTRIES, "label": LABELS, "id": IDS, "age": X[:, 0]})
LINKS = pd.DataFrame(PAIRS, columns=["source", "target"]).assign(weight=WEIGHTS)
ADJACENCY = sparse.coo_array((WEIGHTS, EDGES), (6, 6))
FIELDS = {"x": X.tolist(), "node_ids": IDS, "edges": PAIRS, "edge_weight": WEIGHTS}
FIELDS |= {"y": [0, 1, -1, 0, 1, 0], "class_names": ["ok", "fraud"]}


def network(kind=nx.DiGraph, vectors=False):
    graph = kind()
    for at, row in enumerate(NODES.to_dict("records")):
        present = {key: value for key, value in row.items() if key != "id" and pd.notna(value)}
        graph.add_node(
            row["id"], **({"x": torch.tensor(X[at]), "y": Y[at]} if vectors else present)
        )
    for (source, target), weight in zip(PAIRS, WEIGHTS, strict=True):
        graph.add_edge(source, target, **({} if weight == 1 else {"weight": weight}))
    return graph


def data(x=None):
    x = torch.tensor(X, requires_grad=True) if x is None else x
    tensors = {"edge_weight": torch.tensor(WEIGHTS), "y": torch.tensor(Y)[:, None]}
    return Data(x=x, edge_index=torch.tensor(EDGES), node_ids=IDS, **tensors)


def folder(path, suffix, nodes=NODES, **options):
    for name, frame in (("nodes", nodes), ("edges", LINKS)):
        getattr(frame, f"to_{suffix}")(path / f"{name}.{suffix}", **options)
    return path


def file(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return str(path)


def graphml(path):
    nx.write_graphml(network(), path / "g.graphml")
    return path / "g.graphml"


FORMS = {
    "json": lambda path: file(path / "g.json", FIELDS),
    "npz": lambda path: file(path / "g.npz", npz(**FIELDS)),
    "csv": lambda path: folder(path, "csv", index=False),
    "csv with row numbers": lambda path: folder(path, "csv"),
    "german csv": lambda path: folder(path, "csv", sep=";", decimal=",", encoding="utf-8-sig"),
    "parquet": lambda path: folder(path, "parquet"),
    "parquet by index": lambda path: folder(path, "parquet", NODES.set_index("id")),
    "links": lambda path: file(path / "g.json", nx.node_link_data(network(), edges="links")),
    "edges": lambda path: file(path / "g.json", nx.node_link_data(network(), edges="edges")),
    "node-link dict": lambda _: nx.node_link_data(network(nx.MultiDiGraph), edges="edges"),
    "graphml": graphml,
    "networkx": lambda _: network(),
    "networkx vectors": lambda _: network(nx.MultiDiGraph, vectors=True),
    "frames": lambda _: (NODES, LINKS),
    "frames by index": lambda _: (
        NODES.set_index("id").rename_axis("account"),
        LINKS.set_index(["target", "source"]),
    ),
    "nullable frames": lambda _: (NODES.convert_dtypes(), LINKS.convert_dtypes()),
    "object frames": lambda _: (NODES.astype(object), LINKS.astype(object)),
    "categorical frames": lambda _: (
        NODES.astype(dict.fromkeys(["id", "land", "label"], "category")),
        LINKS.astype({"source": "category"}),
    ),
    "frame and matrix": lambda _: (NODES, ADJACENCY),
    "dict of frames": lambda _: {"nodes": NODES, "edges": LINKS},
    "dict of lists": lambda _: FIELDS | {"edges": list(map(tuple, PAIRS))},
    "dict of matrices": lambda _: {
        "x": sparse.csc_matrix(X),
        "adjacency": ADJACENCY.toarray(),
        "y": pd.Series(LABELS),
        "node_ids": pd.Index(IDS),
    },
    "dict with edge frame": lambda _: {"x": X, "edges": LINKS, "y": Y, "node_ids": tuple(IDS)},
    "data": lambda _: data(),
    "data in bfloat16": lambda _: data(torch.tensor(X).bfloat16()),
    "data in coo": lambda _: data(torch.tensor(X).to_sparse()),
    "data in csr": lambda _: data(torch.tensor(X).to_sparse_csr()),
    "data with adj_t": lambda _: ToSparseTensor(layout=torch.sparse_csr)(data()),
    "like data": lambda _: SimpleNamespace(**data().to_dict()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_graph(form, tmp_path):
    given = FORMS[form](tmp_path)
    graph = as_graph(given, labels=True, vocabulary=MODEL)
    graph = conform(graph, 3, MODEL.feature_names, directed=True)
    assert graph.x.tolist() == X.tolist()
    assert (graph.edge_index.tolist(), graph.edge_weight.tolist()) == (EDGES.tolist(), WEIGHTS)
    assert (graph.ids.tolist(), graph.y.tolist()) == (IDS, Y)
    assert as_graph(given, labels=False, vocabulary=MODEL).y is None


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    fraud = rng.random(120) < 0.5
    nodes = pd.DataFrame({"age": 3 * rng.normal(fraud), "land": rng.choice(["DE", "NA"], 120)})
    edges = pd.DataFrame(rng.integers(120, size=(200, 2)), columns=["source", "target"])
    source = nodes.assign(label=np.where(fraud, "fraud", "ok")), edges
    return regraft.fit(source, backbone="gcn", directed=True, device="cpu")


def test_one_graph_gets_the_same_answers_in_every_form_and_by_every_way(model, tmp_path):
    arrays = {"x": np.float32(X), "edge_index": EDGES, "edge_weight": np.float32(WEIGHTS)}
    inputs = [
        triton.InferInput(name, a.shape, triton.np_to_triton_dtype(a.dtype)).set_data_from_numpy(a)
        for name, a in arrays.items()
    ]
    with (
        live_server(tmp_path) as (url, _),
        regraft.Client(url, ADMIN_KEY) as client,
        closing(triton.InferenceServerClient(url.removeprefix("http://"))) as stock,
    ):
        client.upload("m", model)
        reply = stock.infer("m", inputs, headers={"Authorization": f"Bearer {ADMIN_KEY}"})
        expected = reply.as_numpy("probabilities")
        assert len(np.unique(expected.round(4), axis=0)) == len(X)  # so that the order shows
        for form, make in FORMS.items():
            (place := tmp_path / form).mkdir()
            for found in (model.predict(given := make(place)), client.predict("m", given)):
                np.testing.assert_allclose(found.probabilities, expected, atol=1e-6, err_msg=form)
                assert found.labels.tolist() == reply.as_numpy("labels").tolist(), form
                assert found.ids.tolist() == IDS, form


def test_several_data_are_one_set_whatever_holds_them():
    pair = [Data(x=torch.ones(n, 1), edge_index=torch.tensor([[0], [1]])) for n in (2, 3)]
    for given in (pair, tuple(pair), torch.utils.data.Subset(pair[::-1], [1, 0])):
        graphs = as_graph(given, labels=False)
        assert graphs.batch.tolist() == [0, 0, 1, 1, 1]
        assert graphs.edge_index.tolist() == [[0, 2], [1, 3]]


def test_arrays_need_no_table_library_and_tables_need_no_torch(tmp_path):
    code = (
        "import sys; from regraft.graphs.formats.objects import as_graph\n"
        "as_graph(([[1], [2]], [[0, 1], [0, 0]]), labels=True)\n"
        "assert not {'pandas', 'pyarrow', 'networkx'} & set(sys.modules)\n"
        "as_graph(sys.argv[1], labels=True); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, folder(tmp_path, "parquet")], check=True)
