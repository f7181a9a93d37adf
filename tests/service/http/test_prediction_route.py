"""It reads its own request, and must do so as any other route does."""

import pytest

from tests.support import document, steady

M = "/v1/models/m"


@pytest.mark.parametrize("query", ["version=", "version=a+b", "version=0&version=7", "versoin=0"])
def test_a_prediction_refuses_a_query_as_routes_that_fastapi_reads_do(api, query):
    body = document(steady(nodes=5))
    ours, stock = (api.post(f"{M}/{route}?{query}", json=body) for route in ("predict", "shift"))
    assert ours.is_client_error
    assert (ours.status_code, ours.json()) == (stock.status_code, stock.json())


def test_only_a_post_predicts(api):
    reply = api.put(f"{M}/predict", json=document(steady(nodes=5)))
    assert (reply.status_code, reply.headers["Allow"]) == (405, "POST")
