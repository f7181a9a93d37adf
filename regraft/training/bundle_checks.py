"""A bundle's parts must fit each other, or it would load now and fail in the middle of a stream."""

import math

import numpy as np
import torch

from regraft.adaptation.state import Sample, Source, Version
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.memory import MEMORY_KINDS
from regraft.models.architecture import Architecture
from regraft.models.backbones.base import Weights


def check_parts(source: Source, version: Version) -> None:
    """Raises ValueError or InvalidGraphError with the cause."""
    architecture, scaling = source.architecture, source.scaling
    classes = len(architecture.classes)
    for weights in (source.fitted_weights, version.weights):
        _check_weights(architecture, weights)
    features, calibration = architecture.features, source.calibration
    clusters, means, summary = calibration.clusters, calibration.feature_means, calibration.summary
    for name, arrays, shape in (
        ("scaling", (scaling.centre, scaling.scale), (features,)),
        ("class shares", (summary.class_shares, summary.class_offsets), (classes,)),
        ("clusters", (clusters.whitening, clusters.centres), (classes, classes - 1)),
        ("feature means", (means.halves,), (2, features, classes)),
        ("feature variances", (means.variances, means.entries), (features,)),
        ("node count", (means.nodes,), (1,)),
    ):
        usable = all(np.shape(array) == shape and np.isfinite(array).all() for array in arrays)
        _require(usable, f"{name}: expected finite numbers of the shape {list(shape)}")
    _require((scaling.scale > 0).all() and means.nodes[0] > 0, "a scale or count is not positive")
    _require(math.isclose(sum(summary.class_shares), 1), "the class shares do not add up to 1")
    _require(source.memory_kind in MEMORY_KINDS, "the kind of memory is unknown")
    for memory in version.memory:
        _check_graph(architecture, memory.graph)
        _require(memory.log_p.shape[1] == classes, "a memory's answers do not fit the classes")
    if source.sample:
        _check_sample(architecture, source.sample)


def _check_weights(architecture: Architecture, weights: Weights) -> None:
    with torch.device("meta"):
        expected = architecture.new_network().state_dict()
    _require(weights.keys() == expected.keys(), "the weights are not those of its backbone")
    for name, value in weights.items():
        fits = value.shape == expected[name].shape and value.dtype == expected[name].dtype
        _require(fits, f"the weights {name} have the wrong shape or type")
        _require(value.isfinite().all(), f"the weights {name} are not finite")


def _check_sample(architecture: Architecture, sample: Sample) -> None:
    graph = sample.graph
    _check_graph(architecture, graph)
    complete = all(part is not None for part in (graph.y, graph.train_mask, graph.val_mask))
    _require(complete, "the source sample lacks its labels or masks")
    for labels in (sample.training_labels, sample.held_out_labels):
        usable = NO_LABEL < labels.max() < len(architecture.classes)
        _require(usable, "the source sample's labels do not fit the classes")


def _check_graph(architecture: Architecture, graph: Graph) -> None:
    simple = np.array_equal(architecture.conform(graph).edge_index, graph.edge_index)
    _require(simple, "a stored graph's edges are not in canonical form")


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
