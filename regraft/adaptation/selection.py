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
    candidates: list[CandidateReport] = field(default_factory=list)
    trained: dict[str, Weights] = field(default_factory=dict)

    @property
    def weights(self) -> Weights | None:
        """None keeps the current version."""
        return next((self.trained[c.name] for c in self.candidates if c.served), None)


def choose_checked(gate: Gate, trained: dict[str, Weights]) -> Choice:
    """Prefer the average of those that pass, provided that it passes too."""
    reports = {name: gate.judge(name, weights) for name, weights in trained.items()}
    passed = [name for name, report in reports.items() if report.passed]
    if len(passed) > 1:
        trained = trained | {_AVERAGE: mean_weights([trained[name] for name in passed])}
        reports[_AVERAGE] = gate.judge(_AVERAGE, trained[_AVERAGE])
    best = max(
        reports.values(), key=lambda r: (r.passed, r.name == _AVERAGE, r.estimated_least_gain)
    )
    best.served = bool(best.passed)
    subject = "The candidate" if best.passed else "No candidate passed the gate: the best,"
    name = repr(best.name) if best.passed else f"{best.name!r},"
    return Choice(f"{subject} {name} {best.reason}.", list(reports.values()), trained)


def choose_unchecked(trained: dict[str, Weights]) -> Choice:
    if len(trained) > 1:
        trained = trained | {_AVERAGE: mean_weights(list(trained.values()))}
    candidates = [CandidateReport(name=name, reason="not checked") for name in trained]
    candidates[-1].served = True
    reason = f"The gate is off, so the candidate {candidates[-1].name!r} is served unchecked."
    return Choice(reason, candidates, trained)
