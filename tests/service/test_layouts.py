"""A server reads what it is sent by the layout that the model was fitted with."""

import pandas as pd
import pytest

import regraft
from regraft.graphs.validation import graph_from_fields
from regraft.service.inference.resolver import Resolver
from tests.support import steady

M = "/v1/models/m"
GRAPH = steady(nodes=120)
FIELDS = {"x": GRAPH.x[:, :3].tolist(), "feature_names": ["a", "b", "note"], "edges": []}


@pytest.fixture
def api(serve):
    table = pd.DataFrame(FIELDS["x"], columns=FIELDS["feature_names"])
    table = table.assign(order=range(120), outcome=GRAPH.y)
    layout = {"id": "order", "label": "outcome", "ignore": ["note"]}
    with pytest.warns(UserWarning, match="no edges"):
        model = regraft.fit(table, layout=layout)
    with serve() as client:
        client.put(M, content=model.to_bytes()).raise_for_status()
        yield client


def test_late_labels_go_by_the_columns_of_the_source(api, worker):
    api.put(f"{M}/domains/a?method=none", json=FIELDS).raise_for_status()
    worker.work_once()
    body, headers = b"order,outcome\n3,1\n4,0\n", {"content-type": "text/csv"}
    reply = api.put(f"{M}/domains/a/labels", content=body, headers=headers)
    assert reply.json()["measured"]["labels"] == 2


def test_a_batch_leaves_out_the_ignored_columns_too(api, worker):
    predictor = Resolver(worker.artifacts).resolve("m", "current", None)
    graph = graph_from_fields(FIELDS)
    for answer in predictor.predict_together([graph, graph]):
        assert answer.log_p == pytest.approx(predictor.predict(graph).log_p, abs=1e-5)
