"""One line of the benchmark's table."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Row:
    work: str
    values: Sequence[float]  # one for each round
    unit: str = "×"
    least: float | None = None
    most: float | None = None
    beside: str = ""

    @property
    def is_met(self) -> bool:
        value = median(self.values)
        return (self.least is None or value >= self.least) and (
            self.most is None or value <= self.most
        )

    def __str__(self) -> str:
        figure = f"{median(self.values):.3g} {self.unit}"
        if len(self.values) > 1:
            figure += f" ({min(self.values):.3g} to {max(self.values):.3g})"
        limits = [f"{s} {n:g}" for s, n in (("≥", self.least), ("≤", self.most)) if n is not None]
        verdict = ("met" if self.is_met else "MISSED") if limits else ""
        notes = "; ".join(filter(None, [*(f"target {limit}" for limit in limits), self.beside]))
        return f"{verdict:6} {self.work}: {figure}" + (f" [{notes}]" if notes else "")


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Round by round, since the two were measured side by side."""
    return [one / other for one, other in zip(above, below, strict=True)]
