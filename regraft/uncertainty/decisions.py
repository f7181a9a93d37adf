"""From a model's decision rule to the threshold of one version, for two classes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit

from regraft.schemas import DecisionRule
from regraft.uncertainty.calibration import Scaling
from regraft.uncertainty.outlook import Outlook, log_odds

# A smaller request may be one neighbourhood, of which any share may deserve a flag.
FEWEST_RANKED_ITEMS = 1000
_NEVER = 1e9
_SHARES = expit(np.linspace(-8, 8, 1000))


@dataclass(frozen=True)
class OperatingPoint:
    """Items are flagged, as the second class, where its served log-odds exceed these."""

    log_odds: float = 0.0
    share: float | None = None  # of a large graph, which is then flagged exactly

    @property
    def threshold(self) -> float:
        return float(expit(self.log_odds))

    @property
    def flags_nothing(self) -> bool:
        return self.log_odds == _NEVER

    def on(self, log_p: np.ndarray) -> "OperatingPoint":
        """As it falls on one graph."""
        if self.share is None or len(log_p) < FEWEST_RANKED_ITEMS:
            return OperatingPoint(self.log_odds)
        odds = log_odds(log_p)
        cut = np.quantile(odds, 1 - self.share)
        # Items with equal scores go together, to whichever side keeps nearer to the share.
        cuts = (float(cut), float(np.nextafter(cut, -np.inf)))
        return OperatingPoint(min(cuts, key=lambda c: abs((odds > c).mean() - (self.share or 0))))

    def labels(self, log_p: np.ndarray) -> np.ndarray:
        if log_p.shape[1] != 2:
            return log_p.argmax(axis=1)
        return (log_odds(log_p) > self.on(log_p).log_odds).astype(np.int64)

    def decided(self, log_p: np.ndarray) -> np.ndarray:
        """``[N, 2]`` scores whose largest is the label."""
        return np.eye(2)[self.labels(log_p)]


def operating_point(
    rule: DecisionRule, outlook: Callable[[], Outlook], scaling: Callable[[], Scaling]
) -> OperatingPoint:
    """``scaling`` calibrates the version's answers."""
    if rule.threshold is not None:
        return OperatingPoint(float(logit(rule.threshold)))
    if rule.flag_share is not None:
        return OperatingPoint(float(outlook().log_odds_of_top(rule.flag_share)), rule.flag_share)
    assert rule.precision is not None
    odds = outlook().log_odds_of_top(_SHARES)
    chances = np.exp(scaling().apply(log_expit(np.column_stack([-odds, odds]))))[:, 1]
    precisions = np.cumsum(chances * np.diff(_SHARES, prepend=0)) / _SHARES
    holding = odds[precisions >= rule.precision]
    return OperatingPoint(float(holding[-1]) if len(holding) else _NEVER)
