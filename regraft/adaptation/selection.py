"""From a method's candidates to at most one update."""

from dataclasses import dataclass, field

from regraft.adaptation.gate import Gate
from regraft.models.averaging import mean_weights
from regraft.models.backbones.base import Weights
from regraft.schemas import CandidateReport

_AVERAGE = "average"


@dataclass(frozen=True, eq=False)
class Choice:
    reason: str
    weights: Weights | None = None  # none keeps the current version
    candidates: list[CandidateReport] = field(default_factory=list)


def choose_checked(gate: Gate, trained: dict[str, Weights]) -> Choice:
    """Prefer the average of those that pass, provided that it passes too."""
    reports = {name: gate.judge(name, weights) for name, weights in trained.items()}
    passed = [name for name, report in reports.items() if report.passed]
    if len(passed) > 1:
        trained = trained | {_AVERAGE: mean_weights([trained[name] for name in passed])}
        reports[_AVERAGE] = gate.judge(_AVERAGE, trained[_AVERAGE])
    best = max(reports.values(), key=lambda r: (r.passed, r.name == _AVERAGE, r.kappa_gain))
    candidates = list(reports.values())
    if not best.passed:
        reason = f"No candidate passed the gate: the best, '{best.name}', {best.reason}."
        return Choice(reason, None, candidates)
    best.served = True
    return Choice(f"The candidate '{best.name}' {best.reason}.", trained[best.name], candidates)


def choose_unchecked(trained: dict[str, Weights]) -> Choice:
    names = [*trained, _AVERAGE] if len(trained) > 1 else list(trained)
    candidates = [CandidateReport(name=name, reason="not checked") for name in names]
    candidates[-1].served = True
    return Choice(
        f"The gate is off, so the candidate '{names[-1]}' is served unchecked.",
        mean_weights(list(trained.values())),
        candidates,
    )
