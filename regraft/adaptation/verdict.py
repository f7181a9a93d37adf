"""From the gate's evidence to a yes or a no, with a reason that says what can be done."""

from dataclasses import dataclass

from regraft.adaptation.caution import typicality
from regraft.diagnostics.scores import mean_of_known
from regraft.errors import quoted
from regraft.schemas import Metric, metric_name

# An update must be worth a new version.
LEAST_GAIN = 0.01
# A pool is tried again with each domain, and its correction must suit members that it never saw.
_LEAST_POOLED_GAIN = 0.05
_MOST_RARE_LOSS = 0.05
# Losses on earlier domains add up, but a long past must not rule every update out.
_OUTVOTING = 3
_WORTH_ASKING = 0.02


@dataclass(frozen=True)
class Evidence:
    """Gains and changes are by the metric, against the current version."""

    metric: Metric
    nodes: int
    gain: float
    cautious_gain: float
    unit: str = "node"
    is_groundless: bool = False
    mix_is_known: bool = False
    needs_coincidence: bool = False
    is_pooled: bool = False
    past_change: float | None = None  # the mean over earlier domains
    past_domains: int = 0
    source_change: float | None = None
    rare_class: str | None = None
    rare_change: float | None = None  # of that class's F1
    labelled_domain: str | None = None  # an earlier one whose labels show a clear loss
    labelled_change: float | None = None


def verdict(evidence: Evidence) -> tuple[bool, str]:
    """The reason continues a sentence whose subject is the candidate."""
    gain, cautious = _points(evidence.gain), _points(evidence.cautious_gain)
    estimate = f"is estimated to change {metric_name(evidence.metric)} by {gain} points"
    if objection := _too_little(evidence) or _harm(evidence):
        return False, f"{estimate}, {objection}"
    return True, f"{estimate}, and by {cautious} on a cautious count"


def _too_little(evidence: Evidence) -> str | None:
    if evidence.is_groundless:
        return (
            "but there is no evidence for that: edges say nothing of a whole graph's class, and "
            "no drift of the features was found to undo; send class_mix if you know it"
        )
    if evidence.needs_coincidence:
        return (
            "but only if a drift has happened to hide a large change of class mix; send class_mix "
            "if you know it"
        )
    if evidence.is_pooled and evidence.gain < _LEAST_POOLED_GAIN:
        return "which is no more than small domains differ among themselves"
    if evidence.cautious_gain > LEAST_GAIN:
        return None
    if evidence.gain < _WORTH_ASKING:
        return "which is not enough to act on; if the estimated accuracy is too low, fit again"
    advice = "label a random sample to see what is lost"
    if not evidence.mix_is_known:
        advice = f"send the domain with class_mix if you know its class shares, or {advice}"
    return f"but by {_points(evidence.cautious_gain)} on a cautious count; {advice}"


def _harm(evidence: Evidence) -> str | None:
    apart = "give such graphs a model of their own, or fit one on both"
    if evidence.labelled_domain is not None:
        return (
            f"but by {_points(evidence.labelled_change)} on the late labels of "
            f"{quoted(evidence.labelled_domain)}; check those labels, or {apart}"
        )
    if (evidence.rare_change or 0) < -_MOST_RARE_LOSS:
        return (
            f"but the F1 of the rare class {quoted(evidence.rare_class)} by "
            f"{_points(evidence.rare_change)}; check whether that class still occurs"
        )
    if evidence.gain + min(evidence.past_domains, _OUTVOTING) * (evidence.past_change or 0) < 0:
        return f"but by {_points(evidence.past_change)} on earlier domains; {apart}"
    # A small domain is only partly typical of what comes next. Earlier graphs stand for the rest.
    weight = typicality(evidence.nodes)
    rest = mean_of_known([evidence.past_change, evidence.source_change]) or 0
    if weight * evidence.cautious_gain + (1 - weight) * rest < 0:
        return (
            f"but on only {evidence.nodes} {evidence.unit}s, and by {_points(rest)} on earlier "
            "graphs; send several small graphs as one domain"
        )
    return None


def _points(change: float | None) -> str:
    return f"{100 * (change or 0):+z.1f}"
