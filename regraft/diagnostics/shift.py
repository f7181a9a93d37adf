"""The shift report: Gconda's Ŵ1, tests for what it cannot see, and the kinds of shift."""

import numpy as np

from regraft.corrections.assessment import Assessment
from regraft.diagnostics import two_sample
from regraft.diagnostics.kinds.reference import Reference
from regraft.diagnostics.kinds.report import name_shift
from regraft.diagnostics.two_sample import Difference
from regraft.estimation.posterior import MOST_NODES
from regraft.graphs.sampling import sampled_rows
from regraft.models.transport import label_distance
from regraft.schemas import ShiftReport

SIGNIFICANCE = 0.01
MOST_EXACT_NODES = 100_000
_UNTESTED = "w1_baseline, shifted and p_value are null"
_SURER = "the model is surer than on new graphs like its source, as on those that it was fitted on"
_BESIDE_W1 = {
    "the features have moved": two_sample.of_features,
    "the number of edges per node has changed": two_sample.of_degrees,
    "linked nodes are far less alike": two_sample.of_homophily,
}


def measure_shift(
    assessment: Assessment, log_p: np.ndarray, reference: Reference | None
) -> ShiftReport:
    """``log_p`` are the answers of the version asked for."""
    graph, fitted_log_p = assessment.graph, assessment.fitted_log_p
    summary = assessment.calibration.summary
    mix, calibration = assessment.posterior.mixes.mean, assessment.calibration
    named = name_shift(graph, mix, assessment.mix_is_given, calibration, reference)
    warnings = [*graph.warnings, *named.warnings]
    rows = np.arange(graph.num_items)
    if graph.num_items > MOST_EXACT_NODES:
        rows = sampled_rows(graph.num_items, MOST_NODES)
        warnings.append(f"w1 was computed on a fixed sample of {len(rows)} {graph.unit}s")
    shares = summary.shares
    w1 = label_distance(fitted_log_p[rows], shares)
    unchanged = np.array_equal(fitted_log_p, log_p)
    baseline = shifted = p_value = None
    if not summary.no_shift:
        warnings.append(f"{_UNTESTED}: fit held out too few {graph.unit}s")
    elif len(rows) < (fewest := summary.no_shift[0].nodes):
        warnings.append(f"{_UNTESTED}: they need {fewest} {graph.unit}s")
    else:
        baseline, _ = two_sample.no_shift_score(summary, len(rows))
        of_w1 = two_sample.of_w1(summary, w1, len(rows))
        others = {finding: test(assessment) for finding, test in _BESIDE_W1.items()}
        findings = [finding for finding, difference in others.items() if _is_shift(difference)]
        p_value = min(_corrected(difference) for difference in (of_w1, *others.values()))
        shifted = _is_shift(of_w1) or bool(findings)
        if findings and not (_is_shift(of_w1) and w1 > baseline):
            warnings.append(f"w1 is blind to this shift: {', and '.join(findings)}")
        elif shifted and not findings and w1 < baseline:
            warnings.append(f"w1 is under its baseline: {_SURER}")
    return ShiftReport(
        w1=w1,
        w1_current=w1 if unchanged else label_distance(log_p[rows], shares),
        w1_baseline=baseline,
        shifted=shifted,
        p_value=p_value,
        estimated_accuracy=assessment.estimator.accuracy(log_p),
        kinds=named.kinds,
        kind_evidence=named.evidence,
        warnings=warnings,
    )


def _corrected(difference: Difference) -> float:
    """Bonferroni's allowance for running several tests."""
    return min(difference.p_value * (1 + len(_BESIDE_W1)), 1)


def _is_shift(difference: Difference) -> bool:
    return difference.large and _corrected(difference) < SIGNIFICANCE
