import pytest

from tests.graph_sets.data import DRIFTED, fields

M = "/v1/models/m"


def test_a_sets_shift_report_is_the_one_that_it_gets_as_a_domain(api, worker):
    report = api.post(f"{M}/shift", json=fields(DRIFTED)).raise_for_status().json()
    api.put(f"{M}/domains/a?method=none", json=fields(DRIFTED))
    worker.work_once()
    assert report["shifted"] and report == api.get(f"{M}/domains/a").json()["shift"]


@pytest.mark.parametrize("more", [{}, {"graph_ids": ["only"]}])
def test_one_graph_is_too_few_to_be_tested_for_shift(api, more):
    report = api.post(f"{M}/shift", json={"x": [[1] * 4] * 3, "edges": [[0, 1]], **more}).json()
    assert report["shifted"] is None and "they need 16 graphs" in report["warnings"][-1]
