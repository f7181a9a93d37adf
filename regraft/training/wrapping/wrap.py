"""The bundle whose version 0 answers as the module does. That is checked, not assumed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import nn

from regraft.adaptation.state import Sample
from regraft.errors import InvalidBundleError, InvalidInputError
from regraft.graphs import checks
from regraft.graphs.classes import are_numbers, match_classes, numbered
from regraft.graphs.edges import simplify_edges
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.validation import MOST_CLASSES
from regraft.graphs.vocabulary import listed
from regraft.models.architecture import WRAPPED, Architecture
from regraft.models.classifier import Classifier
from regraft.models.devices import CPU, seeded
from regraft.models.scaling import FeatureScaling
from regraft.models.wrapped.allowed import Builder
from regraft.models.wrapped.blueprint import Blueprint
from regraft.models.wrapped.network import with_scaling
from regraft.tasks import task_of
from regraft.training.assembly import SourceSettings, assemble
from regraft.training.bundle import Bundle
from regraft.training.split import check_source, split_source
from regraft.training.wrapping.comparing import OwnAnswers
from regraft.training.wrapping.observing import takes_data, takes_weights
from regraft.training.wrapping.rebuilding import HOW, builder_call

_TELLING_GAIN = 0.1


@dataclass(frozen=True)
class WrapSettings(SourceSettings):
    classes: Sequence[str] | None = None
    build: Builder | None = None
    arguments: Mapping[str, Any] | None = None
    as_listed: bool = False  # the source's edge_index is the very one that the module was given


def wrap(
    module: nn.Module, source: Graph, settings: WrapSettings, device: torch.device = CPU
) -> tuple[Bundle, list[str]]:
    """Returns the bundle, and what its owner should know."""
    if not isinstance(module, nn.Module) or next(module.parameters(), None) is None:
        raise InvalidInputError(
            f"module: expected a torch.nn.Module with weights, not a {type(module).__name__}"
        )
    if not task_of(source).items_are_nodes:
        raise InvalidInputError(
            "source: it labels whole graphs, and only a module that classifies nodes can be "
            "wrapped; use regraft.fit"
        )
    module = getattr(module, "_orig_mod", module)  # what torch.compile was given
    simple, loops = simplify_edges(source, settings.directed), _has_every_loop(source)
    own = OwnAnswers(module, simple, settings.directed, loops)
    own.require_repeatable()
    path, arguments = builder_call(module, source.num_features, settings.build, settings.arguments)
    named = with_module_classes(simple, own.num_classes, settings.classes)
    architecture = Architecture(
        backbone=WRAPPED,
        features=source.num_features,
        classes=named.class_names or (),
        directed=settings.directed,
        feature_names=source.feature_names,
        categories=dict(source.categories),
        module=Blueprint(
            builder=path,
            arguments=arguments,
            output=own.observed.kind,
            takes_data=takes_data(module),
            takes_weights=source.edge_weight is not None
            if takes_data(module)
            else takes_weights(module),
            self_loops=loops,
            node_width=own.observed.node_width,
            edge_width=own.observed.edge_width,
        ),
    )
    marked = held_out_marked(architecture.conform(named))
    rng = np.random.default_rng(settings.seed)
    labelled = Sample(split_source([marked], rng))
    classifier = _rebuilt(module, architecture, labelled, device)
    own.require_of(classifier)
    warnings = [*marked.warnings, *order_warnings(own.labels, labelled.held_out_labels)]
    if settings.as_listed:
        warnings += own.edge_warnings(source)
    with seeded(settings.seed, device):
        return assemble(classifier, labelled, settings, rng), warnings


def lists_an_edge_one_way(graph: Graph) -> bool:
    forth = simplify_edges(graph, directed=True)
    back = simplify_edges(replace(graph, edge_index=graph.edge_index[::-1]), directed=True)
    pairs = ((forth.edge_index, back.edge_index), (forth.edge_weight, back.edge_weight))
    return not all(np.array_equal(one, other) for one, other in pairs)  # type: ignore[arg-type]


def _has_every_loop(graph: Graph) -> bool:
    source, target = graph.edge_index
    return len(np.unique(source[source == target])) == graph.num_nodes


def _rebuilt(
    module: nn.Module, architecture: Architecture, source: Sample, device: torch.device
) -> Classifier:
    scaling = FeatureScaling.learn(source.graph.x)
    state = {k: v.float() if v.is_floating_point() else v for k, v in module.state_dict().items()}
    centre, scale = (torch.tensor(a, dtype=torch.float32) for a in (scaling.centre, scaling.scale))
    try:
        network = architecture.network(with_scaling(state, centre, scale), device)
    except InvalidBundleError as fault:
        raise InvalidInputError(f"module: {fault}; {HOW}") from None
    return Classifier(architecture, scaling, network)


def with_module_classes(graph: Graph, outputs: int, classes: Sequence[str] | None) -> Graph:
    """``graph`` with ``y`` as the module's output columns, and a name for each."""
    check_source(graph)
    if outputs > MOST_CLASSES:
        raise InvalidInputError(f"module: it has {outputs} outputs; the most is {MOST_CLASSES}")
    if classes is None and graph.class_names and not are_numbers(graph.class_names):
        raise InvalidInputError(
            f"classes: the source's labels are names ({listed(graph.class_names)}); "
            "pass classes=[...] in the order of the module's outputs"
        )
    names = numbered(outputs)
    if classes is not None:
        given = checks.unique_names("classes", list(map(str, classes)), outputs, "module output")
        names = tuple(given.tolist())
    if graph.class_names is None:  # then `y` is what the module was trained on, whatever the names
        graph = match_classes(graph, numbered(outputs))
        return replace(graph, class_names=names)
    return match_classes(graph, names)


def order_warnings(answers: np.ndarray, labels: np.ndarray) -> list[str]:
    """Class names in the wrong order pass every other check, and then misname every answer."""
    known, size = labels != NO_LABEL, max(answers.max(), labels.max()) + 1
    shares = np.zeros((size, size))
    np.add.at(shares, (answers[known], labels[known]), 1 / known.sum())
    accuracy, best = shares.trace(), shares[linear_sum_assignment(shares, maximize=True)].sum()
    if best < accuracy + _TELLING_GAIN:
        return []
    return [
        f"the module is right on {accuracy:.0%} of the held-out nodes, and would be on {best:.0%} "
        "with its outputs in another order; check classes=, and that it was trained on this source"
    ]


def held_out_marked(graph: Graph) -> Graph:
    """Only nodes that the module was not trained on can say how accurate it is."""
    if graph.val_mask is not None:
        return graph
    if graph.train_mask is not None:
        rest = (check_source(graph) != NO_LABEL) & ~graph.train_mask
        if rest.any():
            return replace(graph, val_mask=rest)
    warning = (
        "no val_mask or train_mask says which labelled nodes the module was not trained on. If it "
        "was trained on these, estimates of accuracy will be too high and shifts overstated"
    )
    return replace(graph, warnings=(*graph.warnings, warning))
