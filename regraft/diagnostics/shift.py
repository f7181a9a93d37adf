"""The shift report: Gconda's Ŵ1, set against what unshifted source data scores."""

import math

import numpy as np

from regraft.diagnostics.accuracy import estimate_accuracy
from regraft.diagnostics.beliefs import sampled_rows
from regraft.diagnostics.calibration import Summary
from regraft.diagnostics.reading import Reading
from regraft.models.transport import label_distance
from regraft.schemas import ShiftReport

SIGNIFICANCE = 0.01
# Without a least effect, a million nodes would make every difference significant.
LEAST_EFFECT = 0.05
MOST_EXACT_NODES = 100_000


def measure_shift(reading: Reading, log_p: np.ndarray) -> ShiftReport:
    """``log_p`` are the answers of the version asked for."""
    summary, graph, fitted_log_p = reading.calibration.summary, reading.graph, reading.fitted_log_p
    warnings = [*graph.warnings, "kinds is null: this release does not tell kinds of shift apart"]
    rows = sampled_rows(graph.num_nodes, MOST_EXACT_NODES)
    if graph.num_nodes > MOST_EXACT_NODES:
        warnings.append(f"w1 was computed on a fixed sample of {MOST_EXACT_NODES} nodes")
    shares = summary.shares
    w1 = label_distance(fitted_log_p[rows], shares)
    unchanged = np.array_equal(fitted_log_p, log_p)
    baseline = shifted = p_value = None
    if not summary.no_shift:
        warnings.append("w1_baseline, shifted and p_value are null: fit held out too few nodes")
    elif len(rows) < (fewest := summary.no_shift[0].nodes):
        warnings.append(f"w1_baseline, shifted and p_value are null: they need {fewest} nodes")
    else:
        baseline, spread = _no_shift_score(summary, len(rows))
        z = (stabilised(w1) - stabilised(baseline)) / max(spread, 1e-9)
        p_value = math.erfc(abs(z) / math.sqrt(2))
        shifted = p_value < SIGNIFICANCE and abs(w1 - baseline) >= LEAST_EFFECT
    return ShiftReport(
        w1=w1,
        w1_current=w1 if unchanged else label_distance(log_p[rows], shares),
        w1_baseline=baseline,
        shifted=shifted,
        p_value=p_value,
        estimated_accuracy=estimate_accuracy(reading, log_p),
        warnings=warnings,
    )


def stabilised(w1: np.ndarray | float) -> np.ndarray:
    """Ŵ1 has a long upper tail on small graphs. On this scale it is close to normal."""
    return np.log(w1 + LEAST_EFFECT)


def _no_shift_score(summary: Summary, nodes: int) -> tuple[float, float]:
    """Ŵ1's median for this many unshifted nodes, and how far a sample may lie from it."""
    scores = summary.no_shift
    log_sizes = np.log([score.nodes for score in scores])
    median = np.interp(math.log(nodes), log_sizes, [score.median for score in scores])
    spread = np.interp(math.log(nodes), log_sizes, [score.spread for score in scores])
    spread *= math.sqrt(min(1, scores[-1].nodes / nodes))
    return float(median), math.hypot(spread, summary.baseline_error)
