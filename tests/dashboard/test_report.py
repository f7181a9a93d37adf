"""The HTML report of `regraft evaluate`."""

import json
from statistics import fmean

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from regraft.adaptation.backtest import Backtest
from regraft.adaptation.report import html_report
from regraft.cli.main import main
from regraft.errors import InvalidInputError
from regraft.graphs.formats import to_npz
from tests.support import drifted

MARKUP = "</title><img src=x>{{ 7 * 7 }}&amp;"


def result(method, labels=0, **scores):
    """Each domain's frozen, next, own and final scores."""
    domains = [
        {"name": name, "frozen": frozen, "next": before, "own": own, "final": final}
        | {"adapted": (adapted := frozen if own is None else own), "adapted_runs": 1}
        | {"forgetting": None if final is None else final - adapted}
        for name, (frozen, before, own, final) in scores.items()
    ]
    periods = [domain for domain in domains if domain["next"] is not None]
    gains = [{"name": p["name"], "gain": p["next"] - p["frozen"]} for p in periods]
    return Backtest(
        **{"method": method, "gate": "on", "class_mix": "unknown", "seeds": 1, "metric": "roc_auc"},
        **{key: fmean(period[key] for period in periods) for key in ("frozen", "next", "own")},
        **dict.fromkeys(
            ["frozen_average_performance", "average_performance"], None if labels else 0.5
        ),
        **dict.fromkeys(["next_deviation", "average_performance_deviation", "average_forgetting"]),
        labels=labels,
        delay=0,
        worst_period=min(gains, key=lambda period: period["gain"]),
        domains=domains,
    )


def test_it_gives_the_answer_draws_the_scores_and_keeps_names_as_text(browser):
    source = (0.9, None, None, 0.88)
    results = [
        result("tent", source=source, a=(0.5, 0.5, 0.5, 0.5), **{MARKUP: (0.7, 0.6, 0.6, 0.6)}),
        result("auto", source=source, a=(0.5, 0.6, 0.8, 0.75), **{MARKUP: (0.7, 0.68, 0.7, 0.7)}),
    ]
    with browser.new_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.set_content(html_report(results, MARKUP))
        expect(page.locator("h1")).to_have_text(MARKUP)
        expect(page.locator(".answer li")).to_contain_text(
            ["Frozen 60.0%", "Next 64.0% +4.0 points", "Own 75.0% +15.0 points"]
        )
        for words in ("Yes.", "ROC-AUC on 2 new graphs, given no labels", "by “auto”"):
            expect(page.locator(".answer")).to_contain_text(words)
        expect(page.locator(".answer")).to_contain_text(f"worst on “{MARKUP}”: −2.0 points")
        expect(page.locator(".answer")).to_contain_text("most of all on “a”: −5.0 points")
        expect(page.locator(".figures tbody tr").nth(3).locator("td")).to_have_text(
            ["auto", "50.0%", "60.0%", "+10.0", "80.0%", "+30.0", "75.0%", "−5.0", "1 of 1"]
        )
        row = page.locator(".chart tbody tr").nth(1)
        marks = (
            row.locator("circle").last.get_attribute("cx"),
            row.locator(".own").get_attribute("x"),
        )
        ticks = (page.locator(".chart text", has_text=tick) for tick in ("60%", "80%"))
        assert marks == tuple(tick.get_attribute("x") for tick in ticks)
        assert (requests, page.locator("img, script").count()) == ([], 0)


@pytest.mark.parametrize(
    ("frozen", "before", "own", "answer"),
    [
        (1, 1, 1, "next to no difference"),
        (0, 0, 0, "next to no difference"),
        (0.7, 0.7, 0.6, "did harm"),
        (0.7, 0.6, 0.8, "did harm"),
        (0.7, 0.7, 0.8, "Only on graphs that it had already been sent"),
    ],
)
def test_no_gain_is_not_called_one(frozen, before, own, answer):
    scores = (frozen, before, own, own)
    assert answer in html_report([result("auto", a=scores, b=scores)], "m")


def test_shares_of_labels_are_told_apart_and_a_missing_score_is_no_number():
    without, with_all = result("auto", a=(0.5,) * 4), result("auto", 1, a=(0.5, 0.6, 0.6, None))
    page = html_report([without, with_all], "m")
    assert "by “auto, 100% of labels”" in page and "auto, no labels" in page
    assert "None" not in page


def test_backtests_of_different_graphs_make_no_report():
    for results in ([], [result("auto", a=(1,) * 4), result("tent", b=(1,) * 4)]):
        with pytest.raises(InvalidInputError, match="the same graphs"):
            html_report(results, "m")


def test_evaluate_writes_it_but_not_over_an_input(bundle_file, tmp_path):
    graph, out = tmp_path / "june.npz", tmp_path / "report.html"
    graph.write_bytes(to_npz(drifted(nodes=200)))
    line = ["evaluate", str(bundle_file), str(graph), "--method=none", "--json", "--html"]
    refused = CliRunner().invoke(main, [*line, str(graph)])
    assert refused.exit_code == 2 and "--html: " in refused.output
    [scores] = json.loads(CliRunner().invoke(main, [*line, str(out)]).stdout)
    assert f"Frozen</strong> <b>{scores['domains'][1]['frozen']:.1%}" in out.read_text("utf-8")
