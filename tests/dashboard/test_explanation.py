"""A node's explanation in a domain's drawer, in Chromium."""

from dataclasses import replace

import numpy as np
from playwright.sync_api import expect

from benchmarks.richer.generated import payments
from regraft.graphs.formats import to_npz
from regraft.training.fit import FitSettings, fit

expect.set_options(timeout=30_000)

MARKUP = "<b>&amp;"


def test_a_neighbourhood_is_drawn_in_the_users_words_which_stay_text(page, site, api, monkeypatch):
    monkeypatch.setattr("regraft.training.fit.MOST_EPOCHS", 5)
    page.refusals = ["422"]
    graph = replace(
        payments(60, 0),
        node_ids=np.array([f"{MARKUP}{row}" for row in range(75)]),
        edge_feature_names=(f"{MARKUP}amount",),
        node_type_names=(f"{MARKUP}account", "merchant"),
    )
    api.put("p", content=fit([graph], FitSettings(multigraph=True, memory="kcenter")).to_bytes())
    api.put("p/domains/june?method=none", content=to_npz(graph))
    found = api.post("p/domains/june/explain", params={"node": f"{MARKUP}3", "top": 5}).json()

    page.goto(f"{site.url}/#/models/p/domains/june")
    expect(page.get_by_role("dialog")).to_contain_text("Classified60 nodes")
    why = page.get_by_role("region", name="Why this answer")
    why.get_by_role("textbox").fill(f"{MARKUP}3")
    page.keyboard.press("Enter")
    expect(why.get_by_role("status")).to_contain_text(f"{found['probability']:.1%}")
    drawn = [one["node"] for one in found["neighbourhood"]["nodes"]]
    expect(why.locator(".node text")).to_have_text(drawn)
    expect(why.locator(".link")).to_have_count(len(found["neighbourhood"]["links"]))
    places = why.locator(".node").evaluate_all("all => all.map(g => g.getAttribute('transform'))")
    assert len(set(places)) == len(drawn) and "NaN" not in str(places)
    [(name, amount)] = found["edges"][0]["features"].items()
    expect(why.get_by_role("table", name="Edges")).to_contain_text(f"{name}: {amount}")
    expect(page.locator("main b")).to_have_count(0)

    why.get_by_role("textbox").fill("nobody")
    page.keyboard.press("Enter")
    expect(why.get_by_role("alert")).to_contain_text("there is no node 'nobody'")
    page.keyboard.press("Escape")
    expect(page.get_by_text(f"nodes of type {MARKUP}account")).to_be_visible()
    expect(page.get_by_role("list", name="Edge features")).to_contain_text(f"{MARKUP}amount")
