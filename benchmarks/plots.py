"""The manual's pictures of the benchmarks."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.case_runs import Run
from benchmarks.stream_runs import StreamRun

_GROUPS = {False: ("tuned on", "tab:blue", "o"), True: ("set aside", "tab:orange", "^")}


def gains(runs: list[Run], path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    _scatter(left, runs, [(run.best_gain, run.gain) for run in runs])
    _scatter(right, runs, [(run.best_recipe - run.frozen, run.gain) for run in runs])
    left.set(xlabel="Gain of any candidate or recipe, picked with labels", ylabel="Gain of auto")
    right.set(xlabel="Gain of the best of the three recipes")
    figure.savefig(path, dpi=100)


def estimates(runs: list[Run], path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, when in zip(figure.subplots(1, 2, sharey=True), ("before", "after"), strict=True):
        pairs = [getattr(run, when) for run in runs]
        bars = 100 * np.array([(truth, e.low, e.high) for e, truth in pairs])
        axes.vlines(*bars.T, color="0.88", linewidth=0.6, zorder=0)
        _scatter(axes, runs, [(truth, e.value) for e, truth in pairs])
        axes.set(xlabel=f"Accuracy {when} adapting", ylabel="Estimate, with its 90% interval")
    figure.savefig(path, dpi=100)


def streams(results: dict[str, list[StreamRun]], path: Path) -> None:
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True)
    for axes, (name, runs) in zip(panels, results.items(), strict=True):
        axes.axhline(0, color="0.5", linewidth=0.8)
        for run in runs:
            turns = 1 + np.arange(len(run.gains_at_turns))
            axes.plot(turns, 100 * run.gains_at_turns, marker=".", markersize=3, linewidth=0.7)
        axes.set(title=name, xlabel="Domain")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    panels[0].set(ylabel="Gain over frozen, by seed")
    figure.savefig(path, dpi=100)


def drift(graphs: Mapping[str, Mapping[str, np.ndarray]], path: Path) -> None:
    """Each graph's nodes on the principal components of the first graph's compressed features."""
    rows = [np.arcsinh(graph["x"]) for graph in graphs.values()]
    projection = make_pipeline(StandardScaler(), PCA(2, svd_solver="full")).fit(rows[0])
    figure = Figure(figsize=(9, 2.9), layout="constrained")
    panels = figure.subplots(1, len(graphs), sharex=True, sharey=True)
    for axes, (name, graph), x in zip(panels, graphs.items(), rows, strict=True):
        points = projection.transform(x)
        for label in np.unique(graph["y"]):
            axes.scatter(*points[graph["y"] == label].T, s=4, color=f"C{label}", label=str(label))
        axes.set(title=name, xticks=[], yticks=[])
    dots, classes = panels[0].get_legend_handles_labels()
    figure.legend(dots, classes, title="Class", loc="outside right center", markerscale=3)
    figure.savefig(path, dpi=100)


def next_scores(lines: Mapping[str, Mapping[str, float]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    axes = figure.subplots()
    styles = (("0.5", "s"), ("tab:blue", "o"), ("tab:orange", "^"))
    for (label, scores), (colour, marker) in zip(lines.items(), styles, strict=True):
        axes.plot(list(scores), list(scores.values()), color=colour, marker=marker, label=label)
    axes.set(xlabel="Period", ylabel="Accuracy before it was sent, %", ylim=(0, 100))
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=100)


def _scatter(axes: Axes, runs: list[Run], fractions: list[tuple[float, float]]) -> None:
    for set_aside, (label, colour, marker) in _GROUPS.items():
        chosen = 100 * np.array(fractions)[[run.case.set_aside == set_aside for run in runs]]
        axes.scatter(
            chosen[:, 0], chosen[:, 1], s=12, color=colour, marker=marker, alpha=0.7, label=label
        )
    middle = 100 * float(np.mean(fractions))
    axes.axline((middle, middle), slope=1, color="0.5", linewidth=0.8)
    axes.legend(loc="upper left")
