"""A bundle's parts must fit each other, or it would load now and fail in the middle of a stream.

They must also be no larger than fitting and adapting make them, with room to spare, since the
sample and the memories are worked on for every domain, outside any request's limits. Each check
raises ValueError or InvalidGraphError with the cause.
"""

import math
import re
from dataclasses import astuple, replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from regraft.adaptation.state import Sample, Source, Version
from regraft.corrections.class_shares import LINKAGES, Rescoring
from regraft.corrections.graph_sets import as_rows
from regraft.corrections.profiles import MOST_CORRECTIONS
from regraft.corrections.signatures import Signature
from regraft.diagnostics.kinds.classifier import FIRST_MASK, MOST_COLUMNS, SECOND_MASK
from regraft.diagnostics.kinds.effect_sizes import BAND_ENDS
from regraft.diagnostics.kinds.reference import Reference
from regraft.errors import quoted
from regraft.graphs import checks
from regraft.graphs.features import first_gap
from regraft.graphs.formats.archives import ArrayArchive
from regraft.graphs.formats.npz import extent_of
from regraft.graphs.graph import NO_LABEL, NO_TYPE, Graph
from regraft.graphs.transforms import OUTPUTS
from regraft.graphs.validation import MOST_CLASSES
from regraft.memory import MEMORY_KINDS
from regraft.models.architecture import Architecture
from regraft.models.devices import CPU
from regraft.models.encoding.edge_columns import MOST_CHANNELS
from regraft.models.encoding.imputation import MOST_REGRESSED
from regraft.models.ensemble import UNTAUGHT
from regraft.models.learners import TableLearners, is_wide, table_rows
from regraft.models.network import Weights
from regraft.models.scaling import FeatureScaling
from regraft.schemas import NAME, SOURCE

# Both are far beyond anything that fitting or adapting makes, and keep every result finite.
_LARGEST = 1e9
_SHARPEST = 50
_NAMES = ("classes", "feature_names", "edge_feature_names", "derived")
MOST_STORED_NODES = 2**16
MOST_STORED_EDGES = 2**19
# Scaling fills only columns that were over half full in the source, and so about doubles them.
_MOST_FILLING = 8
_FREELY_FILLED = 2**24


def check_parts(source: Source, version: Version) -> None:
    """Raises ValueError or InvalidGraphError with the cause."""
    architecture, scaling = source.architecture, source.scaling
    classes = len(architecture.classes)
    _check_encoder(source)
    for weights in (source.fitted_weights, version.weights):
        _check_weights(architecture, weights)
    features, calibration = architecture.width, source.calibration
    means, summary, landmarks = calibration.feature_means, calibration.summary, source.landmarks
    _check_scaling("scaling", scaling, features, largest=math.inf)  # raw columns have any size
    _check_signature(landmarks.source, features)
    _check_rescoring(calibration.rescoring, classes)
    _check_shape("class shares", (classes,), summary.class_shares, summary.lone_scores.mean)
    for clusters in (calibration.clusters, calibration.lone_clusters):
        _check_shape("clusters", (classes, classes - 1), clusters.whitening, clusters.centres)
    columns = features if architecture.task == "nodes" else _hidden_width(source)
    _check_shape("feature means", (2, columns, classes), means.halves)
    _check_shape("class variances", (columns, classes), means.class_variances)
    _check_shape("feature variances", (columns,), means.variances, means.entries)
    ranges = calibration.ranges
    _check_shape("ranges", (features,), ranges.medians, ranges.deviations)
    _check_shape("ranges", (2, features), ranges.extremes)
    present = int(np.count_nonzero(summary.shares))
    _check_shape("directions", (features, present), landmarks.directions)
    spreads = (means.class_variances, means.variances, means.entries)
    _require(all((values >= 0).all() for values in spreads), "a variance or a count is negative")
    _check_shape("node count", (1,), means.nodes)
    _require(means.nodes[0] >= 1, "the node count is not positive")
    _check_profiles(version, features)
    _check_learning(source, version)
    for correction in (
        *version.corrections,
        *filter(None, (p.correction for p in version.profiles)),
    ):
        _check_scaling("repair", correction.repair, features)
        _check_shape("bounds", (2, features), bounds := correction.repair.bounds)
        _require((bounds[0] <= 0).all() and (bounds[1] >= 0).all(), "bounds do not hold 0")
        _check_signature(correction.signature, features)
        _check_rescoring(correction.rescoring, classes)
        _require(0 <= correction.edge_trust <= 1, "an edge trust is not between 0 and 1")
    _require(math.isclose(sum(summary.class_shares), 1), "the class shares do not add up to 1")
    _require(-1 <= summary.skill <= 1, "the skill is not between -1 and 1")
    _require(source.memory_kind in MEMORY_KINDS, "the kind of memory is unknown")
    for memory in version.memory:
        _check_graph(architecture, memory.graph)
        _require(memory.log_p.shape[1] == classes, "a memory's answers do not fit the classes")
    if source.reference:
        _check_reference(source.reference, features, classes)
    if source.sample:
        _check_sample(architecture, source.sample)
        check_filling(source.sample.graph, scaling)


def _check_encoder(source: Source) -> None:
    shape, inputs = source.architecture, source.architecture.inputs
    if (encoder := source.encoder) is None:
        return _require(not (shape.derived or shape.channels), "it has no encoder for its columns")
    gaps, edges, features, width = (
        encoder.imputer,
        encoder.edges,
        shape.features,
        inputs.edge_features,
    )
    for columns in (gaps.regressed, gaps.telling):
        usable = columns.dtype == np.int64 and columns.ndim == 1 and (np.diff(columns) > 0).all()
        _require(
            usable and ((columns >= 0) & (columns < features)).all(), "encoder: no such column"
        )
    regressed, projected, types = (
        len(gaps.regressed),
        min(width, MOST_CHANNELS),
        len(inputs.edge_types),
    )
    for mask, size in (
        (gaps.has, (len(inputs.node_types) + 1, features)),
        (edges.measured, (width,)),
    ):
        _require((mask.dtype, mask.shape) == (bool, size), "encoder: a mask has the wrong shape")
    for array, sizes in (
        (gaps.counts, (2, features)),
        (gaps.centre, (features,)),
        (gaps.spread, (min(regressed, MOST_REGRESSED),)),
        (gaps.precision, (2 * regressed, 2 * regressed)),
        (edges.centre, (width,)),
        (edges.spread, (width,)),
        (edges.counts, (2, width)),
        (edges.projection, (width, projected)),
        (edges.type_shares, (types,)),
        (edges.agreement, (1 + projected + types if edges.agreement.size else 0,)),
    ):
        _check_shape("encoder", sizes, array, largest=math.inf)
    scales = np.r_[gaps.spread, edges.spread, edges.mean_affinity, 1 - edges.chance]
    amounts = np.r_[gaps.counts.ravel(), edges.counts.ravel(), edges.type_shares]
    _require((scales > 0).all() and (amounts >= 0).all(), "encoder: a scale or a count is too low")
    one = replace(_one_node(shape), x=np.ones((1, features), np.float32))
    fits = len(encoder.derived(one)) == len(shape.derived)
    fits &= shape.channels in (0, edges.channel_count(shape.directed))
    return _require(fits, "encoder: its columns are not those of the model")


def _check_profiles(version: Version, features: int) -> None:
    profiles, count = version.profiles, len(version.corrections) + len(version.profiles)
    _require(count <= MOST_CORRECTIONS, "there are too many corrections")
    _require(not (version.corrections and profiles), "it has corrections of two formats")
    _check_names([profile.name for profile in profiles])
    for profile in profiles:
        _check_signature(profile.signature, features)
        if profile.units is not None:
            _check_moments(profile.units, features)
        _require(0 <= profile.restandardised <= 1, "a profile's weight is not between 0 and 1")
        _require(isinstance(profile.nodes, int) and profile.nodes > 0, "a profile has no nodes")


def _check_names(names: list[str]) -> None:
    usable = all(re.fullmatch(f"#?{NAME}", name) and name != SOURCE for name in names)
    _require(usable and len(set(names)) == len(names), "a domain's name is repeated, or is none")


def _check_moments(moments: np.ndarray, features: int) -> None:
    _check_shape("moments", (2, features), moments)
    _require((moments[1] >= 0).all(), "a variance is negative")


def _check_learning(source: Source, version: Version) -> None:
    if (ensemble := version.ensemble) is None:
        return _require(not version.labelled, "it has a labelled memory, and no learners")
    shape, experts = source.architecture, len(ensemble.names)
    _check_shape("experts' weights", (experts,), ensemble.weights)
    _require((ensemble.weights >= 0).all() and ensemble.weights.any(), "no expert has a weight")
    for name, value in ensemble.learners.state_dict().items():
        _check_shape(f"learners' {name}", tuple(value.shape), value.numpy())
    width, fitted = shape.width, source.fitted(CPU)
    if isinstance(ensemble.learners, TableLearners):
        width = table_rows(fitted.tensors(_one_node(shape)), fitted.network).shape[1]
        _require(ensemble.learners.centre.shape[-1] == width, "the learners do not fit the model")
    _check_names([sample.name for sample in version.labelled])
    for sample in version.labelled:
        graph, rows, classes = sample.graph, sample.graph.num_items, len(shape.classes)
        _check_moments(sample.units, shape.width)
        _check_shape("labelled answers", (rows, classes), sample.served)
        heard = experts if len(sample.record) == experts else len(UNTAUGHT)
        _check_shape("labelled record", (heard, rows, classes), sample.record.astype(np.float32))
        if sample.weights is not None:
            _check_shape("labels' weights", (rows,), sample.weights)
            _require((sample.weights >= 0).all(), "a label's weight is negative")
        fits = graph.num_features == width and graph.batch is None and not first_gap(graph.x)
        fits &= (sample.classes.dtype, sample.selected.dtype) == (np.int64, bool)
        fits &= sample.classes.shape == sample.selected.shape == (rows,)
        fits = fits and sample.classes.min() >= NO_LABEL and 0 <= sample.classes.max() < classes
        _require(fits, "a labelled sample does not fit the model")
        if is_wide(shape):
            _check_graph(shape, graph)
    return None


def _one_node(architecture: Architecture) -> Graph:
    batch = np.zeros(1, dtype=np.int64) if architecture.task == "graphs" else None
    x = np.ones((1, architecture.width), dtype=np.float32)
    return Graph(x, np.zeros((2, 0), dtype=np.int64), batch=batch)


def _hidden_width(source: Source) -> int:
    return as_rows(source.fitted(CPU), _one_node(source.architecture)).num_features


def _check_shape(
    name: str, shape: tuple[int, ...], *arrays: ArrayLike, largest: float = _LARGEST
) -> None:
    for array in map(np.asarray, arrays):
        fits = array.shape == shape and array.dtype in (np.float32, np.float64)
        _require(fits, f"{name}: expected floats of the shape {list(shape)}")
        _require((np.abs(array) < largest).all(), f"{name}: a number is too large, or not finite")


def _check_scaling(
    name: str, scaling: FeatureScaling, features: int, largest: float = _LARGEST
) -> None:
    _check_shape(name, (features,), scaling.centre, scaling.scale, largest=largest)
    _require((scaling.scale > 0).all(), f"{name}: a scale is not positive")


def _check_signature(signature: Signature, features: int) -> None:
    _check_shape("signature", (features,), signature.means, signature.squares)
    _check_shape("signature", (2,), signature.edges)


def _check_rescoring(rescoring: Rescoring, classes: int) -> None:
    _check_shape("sharpness", (LINKAGES,), rescoring.sharpness, largest=_SHARPEST)
    _check_shape("class offsets", (LINKAGES, classes), rescoring.offsets)


def _check_reference(reference: Reference, features: int, classes: int) -> None:
    columns, classifier = reference.columns, reference.classifier
    shapes = [(classes, bands, features) for bands in BAND_ENDS]
    _check_shape("kinds", shapes[columns.means.shape == shapes[1]], columns.means)
    _check_shape("kinds", (features,), columns.variances)
    _check_shape("kinds", (classes,), columns.sizes, columns.noise)
    _check_shape("kinds", (OUTPUTS,), classifier.usual, classifier.variances, classifier.rises)
    _check_shape("kinds", FIRST_MASK.shape, classifier.network.first)
    _check_shape("kinds", SECOND_MASK.shape, classifier.network.second)
    _check_shape("kinds", (), columns.freedom, columns.scale, classifier.nodes, largest=_LARGEST**2)
    _check_shape("kinds", (7,), np.hstack(astuple(reference.links)), largest=_LARGEST**2)
    amounts = (columns.variances, columns.sizes, columns.noise, columns.scale, classifier.variances)
    counts = (columns.sizes.sum(), columns.freedom, classifier.nodes)
    usable = all(np.min(amount) >= 0 for amount in amounts) and min(counts) >= 1
    _require(usable, "kinds: a variance or a count is too low")
    read = classifier.describer.columns
    usable = read.dtype == np.int64 and read.ndim == 1 and 0 < len(read) <= MOST_COLUMNS
    _require(usable and 0 <= read.min() <= read.max() < features, "kinds: a column does not exist")
    _check_shape("kinds", read.shape, classifier.describer.centre)
    _check_shape("kinds", read.shape * 2, classifier.describer.whitening)


def _check_weights(architecture: Architecture, weights: Weights) -> None:
    if architecture.module:  # its lazy layers have no shape until they are loaded
        expected = architecture.network(weights, CPU).state_dict()
    else:
        with torch.device("meta"):
            expected = architecture.new_backbone().state_dict()
    _require(weights.keys() == expected.keys(), "the weights are not those of its backbone")
    for name, value in weights.items():
        fits = value.shape == expected[name].shape and value.dtype == expected[name].dtype
        fits &= value.dtype == torch.float32 or not value.is_floating_point()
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
    inputs, simple = architecture.inputs, architecture.simplified(graph).edge_index
    fits = not (graph.faults or first_gap(graph.x)) and graph.num_items > 0
    if graph.edge_attr is not None and graph.num_edges:
        fits &= graph.edge_attr.shape[1] == inputs.edge_features
    for types, names in (
        (graph.edge_type, inputs.edge_types),
        (graph.node_type, inputs.node_types),
    ):
        fits &= types is None or types.max(initial=NO_TYPE) < len(names)
    _require(fits, "a stored graph's fields do not fit the model")
    _require(f"{graph.unit}s" == architecture.task, "a stored graph does not fit the task")
    _require(
        np.array_equal(simple, graph.edge_index), "a stored graph's edges are not in canonical form"
    )


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def check_lists(section: dict[str, Any]) -> None:
    """Of the manifest, before Pydantic builds an error for each wrong item of a long list."""
    for key, value in section.items():
        if key in ("categories", "edge_categories") and isinstance(value, dict):
            if not all(isinstance(values, list) for values in value.values()):
                raise ValueError("categories: expected a list for each column")
            check_lists({"feature_names": list(chain(value, *value.values()))})
        elif isinstance(value, dict):
            check_lists(value)
        elif isinstance(value, list):
            if key not in _NAMES[1:] and len(value) > MOST_CLASSES:
                raise ValueError(f"the list {quoted(key[:100])} has {len(value)} items")
            if key in _NAMES:
                if not set(map(type, value)) <= {str}:
                    raise ValueError(f"{key}: expected a list of strings")
                checks.names(key, value)


def check_stored_graph(archive: ArrayArchive, features: int | None) -> None:
    """By its headers, before its arrays are read."""
    extent = extent_of(archive)
    if extent.nodes > MOST_STORED_NODES or extent.edges > MOST_STORED_EDGES:
        raise ValueError(
            f"it has {extent.nodes} nodes and {extent.edges} edges, and a bundle's graphs have "
            f"at most {MOST_STORED_NODES} and {MOST_STORED_EDGES}"
        )
    if features not in (None, extent.features):
        raise ValueError(f"nodes have {extent.features} features, but the model takes {features}")


def check_filling(sample: Graph, scaling: FeatureScaling) -> None:
    filled = sample.num_nodes * int(np.count_nonzero(scaling.centre))
    if filled > max(_MOST_FILLING * sample.x.size, _FREELY_FILLED):
        raise ValueError("the scaling centres columns that the source sample leaves empty")
