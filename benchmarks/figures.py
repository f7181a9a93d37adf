"""Figures over seeds, as the benchmarks print them."""

from collections.abc import Sequence
from statistics import fmean, stdev

from regraft.cli.tables import percent, points


def mean_and_spread(by_seed: Sequence[float], signed: bool = False) -> str:
    """Fractions as the mean in points, with the standard deviation over seeds."""
    mean = (points if signed else percent)(fmean(by_seed))
    return f"{mean} ± {percent(stdev(by_seed))}" if len(by_seed) > 1 else mean
