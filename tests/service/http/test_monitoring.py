import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.programs import on_each_store
from tests.support import document, drifted, steady

M = "/v1/models/m"


def scrape(api):
    """Values by name, with the labels' values in the order of their names."""
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {
        (
            sample.name.removeprefix("regraft_"),
            *dict(sorted(sample.labels.items())).values(),
        ): sample.value
        for family in families
        for sample in family.samples
    }


@on_each_store
def test_every_server_reports_what_the_workers_did(api, adapt, serve):
    adapt("a", steady(nodes=300), method="none")
    b = adapt("b", drifted(nodes=300), method="gcal")
    api.put(f"{M}/domains/waiting", json=document(steady(nodes=9)))
    with serve() as other:
        found = scrape(other)
    counts = [found["domains_total", "m", outcome] for outcome in ("kept", "adapted", "failed")]
    assert (counts, found["queue_depth", "m"], found["current_version", "m"]) == ([1, 1, 0], 1, 1)
    assert 0 < found["queue_age_seconds", "m"] < 600 and found["store_up",] == 1
    assert found["w1", "m"] == b["shift"]["w1"]
    assert found["estimated_accuracy", "m"] == b["estimated_accuracy_after"]["value"]
    # These graphs fit in a probe whole, so the bounded figure is the report's.
    forgetting = api.get(f"{M}/forgetting").json()["estimated_average_forgetting"]
    assert found["estimated_forgetting", "m"] == pytest.approx(forgetting, abs=1e-6) != 0


def test_what_is_unknown_is_absent_and_not_zero(api):
    found = scrape(api)
    assert found["queue_depth", "m"] == 0 and ("estimated_accuracy", "m") not in found


def test_made_up_paths_and_methods_make_no_new_series(api):
    def make_up(word):
        api.get(f"/{word}"), api.get(f"/v1/models/{word}/domains/{word}"), api.request(word, M)
        return scrape(api)

    make_up("FIRST")
    before, after = make_up("SECOND"), make_up("THIRD")
    assert before.keys() == after.keys()
    route = ("GET", "/v1/models/{model}/domains/{name}")
    assert after["requests_total", *route, "404"] == after["request_seconds_count", *route] == 3


def test_a_request_id_is_echoed_if_it_is_plain_and_made_otherwise(api):
    assert api.get("/nowhere", headers={"X-Request-ID": "a-1"}).headers["X-Request-ID"] == "a-1"
    made = {api.get(M, headers={"X-Request-ID": '"}, x'}).headers["X-Request-ID"] for _ in range(2)}
    assert len(made) == 2 and all(one.isalnum() for one in made)
