"""Backtests as one HTML file, for a reader who does not know regraft."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from regraft.adaptation.backtest import Backtest, DomainScores
from regraft.errors import InvalidInputError
from regraft.schemas import metric_name

# A smaller change is reported as none.
_NOTABLE = 0.005


@dataclass(frozen=True)
class _Run:
    label: str
    result: Backtest

    @property
    def new(self) -> list[DomainScores]:
        return [domain for domain in self.result.domains if domain.next is not None]

    @property
    def most_forgotten(self) -> DomainScores:
        return min(self.result.domains, key=lambda domain: domain.forgetting or 0)


def html_report(results: Sequence[Backtest], title: str) -> str:
    """``results`` are of one model on the same graphs. The page loads nothing and has no script."""
    if len({(r.metric, *(domain.name for domain in r.domains)) for r in results}) != 1:
        raise InvalidInputError("a report needs backtests of the same graphs, by the same metric")
    labels_differ = len({result.labels_in_words for result in results}) > 1
    runs = [_Run(_label(result, labels_differ), result) for result in results]
    scores = [score or 0 for run in runs for d in run.new for score in (d.frozen, d.next, d.own)]
    lowest = min(math.floor(10 * min(scores)), 9)
    tenths = range(lowest, max(math.ceil(10 * max(scores)), lowest + 1) + 1)
    templates = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {
        "percent": lambda score: "–" if score is None else f"{score:.1%}",
        "points": _points,
        "along_axis": lambda score: f"{(10 * score - lowest) / (len(tenths) - 1):.2%}",
    }
    return templates.get_template("report.html").render(
        title=title,
        runs=runs,
        best=max(runs, key=lambda run: (run.result.next, run.result.own)),
        metric=metric_name(results[0].metric),
        tenths=tenths,
        notable=_NOTABLE,
        made=f"regraft {version('regraft')} on {date.today()}",
    )


def _label(result: Backtest, with_labels: bool) -> str:
    method = result.method + (", unchecked" if result.gate == "off" else "")
    return f"{method}, {result.labels_in_words}" if with_labels else method


def _points(change: float | None) -> str:
    text = "–" if change is None else f"{100 * change:+z.1f}"
    return text.replace("+0.0", "0.0").replace("-", "−")
