"""The HTML report of `regraft evaluate`."""

import json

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


def result(method, **scores):
    """Each domain's frozen, adapted and final scores."""
    domains = [
        {"name": name, "frozen": frozen, "adapted": adapted, "final": final, "adapted_runs": 1}
        for name, (frozen, adapted, final) in scores.items()
    ]
    return Backtest(
        **{"method": method, "gate": "on", "class_mix": "unknown", "seeds": 1, "metric": "roc_auc"},
        domains=domains,
        frozen_average_performance=0.5,
        average_performance=0.5,
        average_performance_deviation=None,
        average_forgetting=None,
    )


def test_it_gives_the_answer_draws_the_scores_and_keeps_names_as_text(browser):
    source = (0.9, 0.9, 0.88)
    results = [
        result("tent", source=source, a=(0.5, 0.5, 0.5), **{MARKUP: (0.7, 0.6, 0.6)}),
        result("auto", source=source, a=(0.5, 0.8, 0.75), **{MARKUP: (0.7, 0.68, 0.68)}),
    ]
    with browser.new_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.set_content(html_report(results, MARKUP))
        expect(page.locator("h1")).to_have_text(MARKUP)
        # Without the source: (50 + 70) / 2 and (80 + 68) / 2.
        for words in ("Yes.", "ROC-AUC was 60.0%", "74.0% with it adapted (+14.0", "by “auto”"):
            expect(page.locator(".answer")).to_contain_text(words)
        expect(page.locator(".answer")).to_contain_text(f"worst on “{MARKUP}”: −2.0 points")
        expect(page.locator(".answer")).to_contain_text("most of all on “a”: −5.0 points")
        expect(page.locator(".figures tbody tr").nth(3).locator("td")).to_have_text(
            ["auto", "50.0%", "80.0%", "+30.0", "75.0%", "−5.0", "1 of 1"]
        )
        dot = page.locator(".chart tbody tr").nth(1).locator("circle").last.get_attribute("cx")
        assert dot == page.locator(".chart text", has_text="80%").get_attribute("x")
        assert (requests, page.locator("img, script").count()) == ([], 0)


@pytest.mark.parametrize(
    ("frozen", "adapted", "answer"),
    [(1, 1, "next to no difference"), (0, 0, "next to no difference"), (0.7, 0.6, "did harm")],
)
def test_no_gain_is_not_called_one(frozen, adapted, answer):
    assert answer in html_report([result("auto", a=(frozen, adapted, adapted))], "m")


def test_backtests_of_different_graphs_make_no_report():
    for results in ([], [result("auto", a=(1, 1, 1)), result("tent", b=(1, 1, 1))]):
        with pytest.raises(InvalidInputError, match="the same graphs"):
            html_report(results, "m")


def test_evaluate_writes_it_but_not_over_an_input(bundle_file, tmp_path):
    graph, out = tmp_path / "june.npz", tmp_path / "report.html"
    graph.write_bytes(to_npz(drifted(nodes=200)))
    line = ["evaluate", str(bundle_file), str(graph), "--method=none", "--json", "--html"]
    refused = CliRunner().invoke(main, [*line, str(graph)])
    assert refused.exit_code == 2 and "--html: " in refused.output
    [scores] = json.loads(CliRunner().invoke(main, [*line, str(out)]).stdout)
    assert f"{scores['domains'][1]['frozen']:.1%} with the model left" in out.read_text("utf-8")
