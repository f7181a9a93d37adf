"""Shifts of a labelled graph's features."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import sparse

from regraft.graphs.features import compact
from regraft.graphs.graph import Graph


def zero_columns(graph: Graph, rng: Generator, share: float) -> Graph:
    return replace(graph, x=compact(graph.x * (rng.random(graph.num_features) >= share)))


def drop_entries(graph: Graph, rng: Generator, share: float) -> Graph:
    x = sparse.csr_array(graph.x, copy=True)
    x.data *= rng.random(x.nnz) >= share
    return replace(graph, x=compact(x))


def add_entries(graph: Graph, rng: Generator, share: float) -> Graph:
    """Give each node a copy of part of a random other node's features."""
    strays = drop_entries(
        replace(graph, x=graph.x[rng.permutation(graph.num_nodes)]), rng, 1 - share
    )
    return replace(graph, x=compact(graph.x + strays.x))


def translate(graph: Graph, rng: Generator, deviations: float) -> Graph:
    step = deviations * graph.x.std(axis=0) * rng.normal(size=graph.num_features)
    return replace(graph, x=compact(graph.x + step))


def pull(graph: Graph, rng: Generator, amount: float) -> Graph:
    """Move all nodes towards one class's mean. In the means alone, that class seems to grow."""
    assert graph.y is not None
    members = graph.x[graph.y == rng.integers(graph.y.max() + 1)]
    return replace(
        graph, x=compact(graph.x + amount * (members.mean(axis=0) - graph.x.mean(axis=0)))
    )


def move_classes(graph: Graph, rng: Generator, deviations: float) -> Graph:
    """Translate each class in a direction of its own."""
    assert graph.y is not None
    steps = (
        deviations * graph.x.std(axis=0) * rng.normal(size=(graph.y.max() + 1, graph.num_features))
    )
    return replace(graph, x=compact(graph.x + steps[graph.y]))


def add_noise(graph: Graph, rng: Generator, deviations: float) -> Graph:
    noise = deviations * graph.x.std(axis=0) * rng.normal(size=graph.x.shape)
    return replace(graph, x=compact(graph.x + noise))


def rescale_columns(graph: Graph, rng: Generator, log_spread: float) -> Graph:
    factors = np.exp(log_spread * rng.normal(size=graph.num_features))
    return replace(graph, x=compact(graph.x * factors))


def change_units(graph: Graph, rng: Generator, share: float) -> Graph:
    """Some columns are now given as Fahrenheit is for Celsius."""
    changed = rng.random(graph.num_features) < share
    converted = 1.8 * graph.x + 2 * graph.x.std(axis=0)
    return replace(graph, x=compact(np.where(changed, converted, graph.x)))


def saturate(graph: Graph, _rng: Generator) -> Graph:
    """Every column is cut off at its upper third, as by a sensor at the end of its range."""
    return replace(graph, x=compact(np.minimum(graph.x, np.quantile(graph.x, 2 / 3, axis=0))))


def swap_columns(graph: Graph, rng: Generator, share: float) -> Graph:
    order = np.arange(graph.num_features)
    moved = rng.random(graph.num_features) < share
    order[moved] = rng.permutation(order[moved])
    return replace(graph, x=compact(graph.x[:, order]))


def misjoin_columns(graph: Graph, rng: Generator, share: float) -> Graph:
    """Some columns come from other nodes, as after a join on the wrong key."""
    others = graph.x[rng.permutation(graph.num_nodes)]
    misjoined = rng.random(graph.num_features) < share
    return replace(graph, x=compact(np.where(misjoined, others, graph.x)))


def blank_nodes(graph: Graph, rng: Generator, share: float) -> Graph:
    return replace(graph, x=compact(graph.x * (rng.random((graph.num_nodes, 1)) >= share)))


def take_logarithms(graph: Graph, _rng: Generator) -> Graph:
    return replace(graph, x=compact(np.sign(graph.x) * np.log1p(np.abs(graph.x))))


def round_off(graph: Graph, _rng: Generator, deviations: float) -> Graph:
    step = np.maximum(deviations * graph.x.std(axis=0), 1e-9)
    return replace(graph, x=compact(np.floor(graph.x / step) * step))


def add_outliers(graph: Graph, rng: Generator, share: float) -> Graph:
    spikes = 20 * graph.x.std(axis=0) * (rng.random(graph.x.shape) < share)
    return replace(graph, x=compact(graph.x + spikes))


def mark_missing(graph: Graph, rng: Generator, share: float) -> Graph:
    """Half of the columns lose that share of their entries, which are written as -1."""
    lost = (rng.random(graph.x.shape) < share) & (rng.random(graph.num_features) < 0.5)
    return replace(graph, x=compact(np.where(lost, -1, graph.x)))


def mirror_columns(graph: Graph, rng: Generator, share: float) -> Graph:
    mirrored = rng.random(graph.num_features) < share
    x = np.where(mirrored, 2 * graph.x.mean(axis=0) - graph.x, graph.x)
    return replace(graph, x=compact(x))


def leak_columns(graph: Graph, rng: Generator, amount: float) -> Graph:
    """Each column picks up some of another."""
    others = graph.x[:, rng.permutation(graph.num_features)]
    return replace(graph, x=compact(graph.x + amount * others))


def amplify(graph: Graph, _rng: Generator, factor: float) -> Graph:
    return replace(graph, x=compact(factor * graph.x))


def translate_some(graph: Graph, rng: Generator, share: float, deviations: float) -> Graph:
    moved = rng.random((graph.num_nodes, 1)) < share
    x = np.where(moved, translate(graph, rng, deviations).x, graph.x)
    return replace(graph, x=compact(x))
