"""The shift report: Gconda's Ŵ1, tests for what it cannot see, and the kinds of shift."""

import numpy as np

from regraft.diagnostics import departures
from regraft.diagnostics.accuracy import estimate_accuracy
from regraft.diagnostics.beliefs import MOST_NODES, sampled_rows
from regraft.diagnostics.departures import Departure
from regraft.diagnostics.kinds.reference import Reference
from regraft.diagnostics.kinds.report import name_shift
from regraft.diagnostics.reading import Reading
from regraft.models.transport import label_distance
from regraft.schemas import ShiftReport

SIGNIFICANCE = 0.01
MOST_EXACT_NODES = 100_000
_UNTESTED = "w1_baseline, shifted and p_value are null"
_SURER = "the model is surer than on new graphs like its source, as on those that it was fitted on"
_BESIDE_W1 = {
    "the features have moved": departures.of_features,
    "the number of edges per node has changed": departures.of_degrees,
    "linked nodes are far less alike": departures.of_likeness,
}


def measure_shift(reading: Reading, log_p: np.ndarray, reference: Reference | None) -> ShiftReport:
    """``log_p`` are the answers of the version asked for."""
    summary, graph, fitted_log_p = reading.calibration.summary, reading.graph, reading.fitted_log_p
    mix_is_given = reading.known_mix is not None
    named = name_shift(graph, reading.beliefs.mix, mix_is_given, reading.calibration, reference)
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
        baseline, _ = departures.no_shift_score(summary, len(rows))
        of_w1 = departures.of_w1(summary, w1, len(rows))
        others = {finding: test(reading) for finding, test in _BESIDE_W1.items()}
        findings = [finding for finding, departure in others.items() if _is_shift(departure)]
        p_value = min(_corrected(departure) for departure in (of_w1, *others.values()))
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
        estimated_accuracy=estimate_accuracy(reading, log_p),
        kinds=named.kinds,
        kind_evidence=named.evidence,
        warnings=warnings,
    )


def _corrected(departure: Departure) -> float:
    """Bonferroni's allowance for running several tests."""
    return min(departure.p_value * (1 + len(_BESIDE_W1)), 1)


def _is_shift(departure: Departure) -> bool:
    return departure.large and _corrected(departure) < SIGNIFICANCE
