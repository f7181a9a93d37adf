"""A small, adapted bundle of each kind of network, stored with what it answered.

A new kind is a line in KINDS. This writes those that have no file yet:

    python -m tests.stored.models
"""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from torch_geometric.nn import GCN

import regraft
from regraft.graphs.motifs import motif_graphs
from tests.graph_sets.data import fields
from tests.nets import as_data, trained
from tests.support import CLASSES, FEATURES, document, drifted, steady

FOLDER = Path(__file__).parent / "bundles"


def _of_nodes(**options):
    source = steady(nodes=80, degree=3)
    model = regraft.fit(document(source) | {"y": source.y}, device="cpu", **options)
    return model, document(drifted(nodes=20, degree=3))


def _of_graphs(**options):
    source, later = (motif_graphs(n, 1 / 3, np.random.default_rng(n))[0] for n in (30, 4))
    return regraft.fit(fields(source, y=source.y), device="cpu", **options), fields(later)


def _wrapped():
    source = as_data(steady(nodes=80, degree=3))
    model = regraft.wrap(trained(lambda: GCN(FEATURES, 8, 2, CLASSES), source), source)
    later = drifted(nodes=20, degree=3)
    return model, document(replace(later, x=as_data(later).x.numpy()))


KINDS = {
    **{name: partial(_of_nodes, backbone=name) for name in ("gcn", "sage", "gat")},
    **{
        name: partial(_of_nodes, objective=name)
        for name in ("graphmetro", "graphmetro-shared", "lore-cia-masked")
    },
    "gin": _of_graphs,
    "vivace": partial(_of_graphs, backbone="gcn", objective="vivace"),
    "wrapped": _wrapped,
}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, make in KINDS.items():
        if not (path := FOLDER / f"{name}.regraft").exists():
            model, graph = make()
            model.adapt(graph, gate="off")
            model.save(path)
            then = {"graph": graph, "probabilities": model.predict(graph).probabilities.tolist()}
            path.with_suffix(".json").write_text(json.dumps(then))
