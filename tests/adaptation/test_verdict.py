import pytest

from regraft.adaptation.selection import choose_checked
from regraft.adaptation.verdict import Evidence, verdict
from regraft.schemas import CandidateReport

GOOD = {"metric": "accuracy", "nodes": 5000, "gain": 0.05, "cautious_gain": 0.03}


@pytest.mark.parametrize(
    ("changes", "passes", "says"),
    [
        ({}, True, "by +5.0 points, and by +3.0 on a cautious count"),
        ({"gain": 0.01, "cautious_gain": 0}, False, "not enough to act on"),
        ({"cautious_gain": 0.005}, False, "send the domain with class_mix"),
        ({"cautious_gain": 0.005, "mix_is_known": True}, False, "count; label a random sample"),
        ({"rare_class": "fraud", "rare_change": -0.1}, False, "rare class 'fraud' by -10.0"),
        ({"rare_class": "fraud", "rare_change": -0.01}, True, "cautious count"),
        ({"labelled_domain": "may", "labelled_change": -0.02}, False, "late labels of 'may'"),
        ({"past_change": -0.02, "past_domains": 1}, True, "cautious count"),
        ({"past_change": -0.02, "past_domains": 3}, False, "-2.0 on earlier domains"),
        ({"past_change": -0.01, "past_domains": 16}, True, "cautious count"),
        ({"nodes": 200, "source_change": -0.01}, False, "on only 200 nodes"),
    ],
)
def test_a_verdict_and_its_reason(changes, passes, says):
    passed, reason = verdict(Evidence(**GOOD | changes))
    assert passed is passes and says in reason


def test_of_those_that_pass_the_best_after_its_losses_elsewhere_serves():
    reports = [
        CandidateReport(
            name=name, passed=passed, reason="", estimated_gain=gain, estimated_past_change=past
        )
        for name, passed, gain, past in [
            ("failed", False, 0.2, 0),
            ("forgetful", True, 0.06, -0.02),
            ("steady", True, 0.05, 0),
        ]
    ]
    choice = choose_checked(reports, {report.name: report.name for report in reports})
    assert choice.version == "steady" and [r.served for r in reports] == [False, False, True]
