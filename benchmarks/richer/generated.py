"""Graphs whose class shows only through their edges, or through nodes of another type."""

from dataclasses import replace

import numpy as np

from regraft.graphs.graph import NO_LABEL, Graph

CLASSES, FEATURES, DEGREE = 3, 8, 10


def _random(nodes: int, seed: int) -> tuple[Graph, np.ndarray, np.random.Generator]:
    """Neither its features nor its edges say anything of the classes."""
    rng = np.random.default_rng(seed)
    ends = np.unique(np.sort(rng.integers(nodes, size=(2, nodes * DEGREE // 2)), axis=0), axis=1)
    x = rng.standard_normal((nodes, FEATURES), dtype=np.float32)
    y = rng.integers(CLASSES, size=nodes)
    return Graph(x, ends[:, ends[0] != ends[1]], y=y), y, rng


def edge_features(nodes: int, seed: int) -> Graph:
    """An edge's features are its two ends' classes, under noise."""
    graph, y, rng = _random(nodes, seed)
    values = np.eye(CLASSES, 4)[y[graph.edge_index]].sum(axis=0)
    values = (values + rng.standard_normal(values.shape)).astype(np.float32)
    return replace(graph, edge_attr=values, edge_feature_names=("amount", "fee", "hour", "noise"))


def edge_types(nodes: int, seed: int) -> Graph:
    """Most edges have the class of one of their ends as their type."""
    graph, y, rng = _random(nodes, seed)
    count = graph.num_edges
    types = y[graph.edge_index[rng.integers(2, size=count), np.arange(count)]]
    types = np.where(rng.random(count) < 0.2, rng.integers(CLASSES, size=count), types)
    return replace(graph, edge_type=types, edge_type_names=("pays", "calls", "knows"))


def typed_messages(nodes: int, seed: int) -> Graph:
    """Features are faint, and an edge's type says whether its ends share their class."""
    graph, y, rng = _random(nodes, seed)
    is_true = rng.random(graph.num_edges) < 0.9
    types = (np.equal(*y[graph.edge_index]) == is_true).astype(np.int64)
    x = graph.x + 0.8 * np.eye(CLASSES, FEATURES, dtype=np.float32)[y]
    return replace(graph, x=x, edge_type=types)


def related_classes(nodes: int, seed: int) -> Graph:
    """The same, but a type says only what the classes of its ends add up to."""
    graph = typed_messages(nodes, seed)
    return replace(graph, edge_type=np.asarray(graph.y)[graph.edge_index].sum(axis=0) % CLASSES)


def heavy_edges(nodes: int, seed: int) -> Graph:
    """Features are faint, and a large amount says that an edge's ends share their class."""
    graph, rng = typed_messages(nodes, seed), np.random.default_rng([seed, 1])
    amounts = rng.lognormal(2 * np.asarray(graph.edge_type), 0.5).astype(np.float32)
    return replace(graph, edge_type=None, edge_attr=amounts[:, None])


def payments(accounts: int, seed: int, merchants: int | None = None) -> Graph:
    """Accounts that pay merchants, often twice. Fraud shows in whom they pay, and how much."""
    rng, merchants = np.random.default_rng(seed), merchants or accounts // 4
    is_fraud, is_shady = rng.random(accounts) < 0.3, np.arange(merchants) % 3 == 0
    payer = np.repeat(np.arange(accounts), 4)
    goes_shady = rng.random(len(payer)) < np.where(is_fraud, 0.7, 0.2)[payer]
    shady, sound = (rng.choice(np.flatnonzero(side), len(payer)) for side in (is_shady, ~is_shady))
    payee = accounts + np.where(goes_shady, shady, sound)
    payee[1::4] = payee[::4]
    x = np.full((accounts + merchants, 4), np.nan, np.float32)
    x[:accounts, :2] = rng.normal(0.5 * is_fraud[:, None], size=(accounts, 2))
    x[accounts:, 2:] = rng.normal(5 + 2 * is_shady[:, None], size=(merchants, 2))
    return Graph(
        x,
        np.array([payer, payee]),
        feature_names=("age", "balance", "chargebacks", "size"),
        y=np.r_[is_fraud, np.full(merchants, NO_LABEL)],
        edge_attr=rng.lognormal(3 + 0.6 * is_fraud[payer])[:, None].astype(np.float32),
        edge_feature_names=("amount",),
        node_type=np.repeat([0, 1], [accounts, merchants]),
        node_type_names=("account", "merchant"),
    )
