"""From a method's candidates to at most one update."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from regraft.adaptation.state import Version
from regraft.schemas import CandidateReport


@dataclass(frozen=True, eq=False)
class Choice:
    reason: str
    candidates: list[CandidateReport] = field(default_factory=list)
    trained: Mapping[str, Version] = field(default_factory=dict)

    @property
    def version(self) -> Version | None:
        """None keeps the current version."""
        served = (candidate for candidate in self.candidates if candidate.served)
        return next((self.trained[c.name] for c in served if c.name in self.trained), None)


def choose_checked(reports: list[CandidateReport], trained: Mapping[str, Version]) -> Choice:
    """Of those that passed, the one whose gain is highest after its losses elsewhere."""
    best = max(reports, key=lambda report: (report.passed, _net_gain(report)))
    best.served = bool(best.passed)
    subject = "The candidate" if best.passed else "No candidate passed the gate: the best,"
    name = repr(best.name) if best.passed else f"{best.name!r},"
    return Choice(f"{subject} {name} {best.reason}.", reports, trained)


def _net_gain(report: CandidateReport) -> float:
    elsewhere = (report.estimated_past_change, report.estimated_source_change)
    return (report.estimated_gain or 0) + sum(min(change or 0, 0) for change in elsewhere)


def choose_unchecked(trained: Mapping[str, Version]) -> Choice:
    candidates = [CandidateReport(name=name, reason="not checked") for name in trained]
    candidates[-1].served = True
    reason = f"The gate is off, so the candidate {candidates[-1].name!r} is served unchecked."
    return Choice(reason, candidates, trained)
