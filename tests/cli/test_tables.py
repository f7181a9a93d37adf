from regraft.cli.tables import steps_table
from regraft.cli.terminal import show
from regraft.schemas import Estimate, KindEvidence, MovedFeature, ShiftReport, StepReport

ESTIMATE = Estimate(value=0.8, low=0.7, high=0.9)


def step_with(kinds, evidence=None):
    shift = ShiftReport(
        **dict.fromkeys(("w1", "w1_current", "w1_baseline", "p_value"), 0.5),
        shifted=True,
        estimated_accuracy=ESTIMATE,
        kinds=kinds,
        kind_evidence=evidence,
        warnings=[],
    )
    return StepReport(
        decision="kept", reason="", shift=shift, candidates=[], estimated_accuracy_after=ESTIMATE
    )


def test_flagged_kinds_are_listed_largest_first_and_a_features_name_stays_text(capsys):
    evidence = KindEvidence(
        features={"all_columns": 0.5},
        structure={"degree": 0.3, "hubs": 0.1, "sparser": 0.9},
        moved_features=[
            MovedFeature(column=4, name="[red]\x1b[2J", score=0.5, mean_change=1),
            MovedFeature(column=0, name=None, score=0.3, mean_change=-1),
        ],
        transforms={},
    )
    steps = {
        "may": step_with({"features": 0.5, "structure": 0.9, "class_mix": 0.2}, evidence),
        "june": step_with({"features": None, "structure": None, "class_mix": 0.4}),
        "july": step_with(None),
    }
    show(steps_table(list(steps.items())))
    assert (
        "Kinds of shift, from 0 to 1:\n"
        "  may: structure 0.90 (sparser, degree); features 0.50 ('[red]\\x1b[2J', column 0)\n"
        "  june: class mix 0.40\n\n"
    ) in capsys.readouterr().out
