"""The bundle whose version 0 answers as the module does. That is checked, not assumed."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from scipy.optimize import linear_sum_assignment
from torch import nn
from torch.fx import GraphModule

from regraft.adaptation.state import Sample
from regraft.errors import (
    InvalidBundleError,
    InvalidGraphError,
    InvalidInputError,
    check_choice,
    describe_faults,
)
from regraft.graphs import checks
from regraft.graphs.classes import are_numbers, match_classes, numbered
from regraft.graphs.formats.hetero import is_hetero
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.validation import MOST_CLASSES
from regraft.graphs.vocabulary import listed
from regraft.memory.draws import require_generable
from regraft.models.architecture import WRAPPED, Architecture
from regraft.models.classifier import Classifier
from regraft.models.devices import CPU, seeded
from regraft.models.encoding import Encoder
from regraft.models.wrapped.allowed import Builder
from regraft.models.wrapped.blueprint import Blueprint
from regraft.models.wrapped.interface import Interface
from regraft.models.wrapped.network import with_scaling
from regraft.tasks import task_of
from regraft.training.assembly import SourceSettings, assemble
from regraft.training.bundle import Bundle
from regraft.training.split import check_source, split_source
from regraft.training.wrapping import matrices
from regraft.training.wrapping.codes import scaling_for
from regraft.training.wrapping.comparing import OwnAnswers
from regraft.training.wrapping.forms import forms_of
from regraft.training.wrapping.outputs import NO_LABEL_HINT, Place
from regraft.training.wrapping.parameters import Parameters
from regraft.training.wrapping.probing import find_interface
from regraft.training.wrapping.reading import Reading
from regraft.training.wrapping.rebuilding import HOW, aggregation_of, builder_call

_TELLING_GAIN = 0.1


@dataclass(frozen=True)
class WrapSettings(SourceSettings):
    classes: Sequence[str] | None = None
    build: Builder | None = None
    arguments: Mapping[str, Any] | None = None
    inputs: Mapping[str, str | None] | None = None
    output: Place | None = None
    directed: bool | None = None  # type: ignore[assignment]
    multigraph: bool = True
    missing: str | None = None
    given: Any = None  # the object that the source was read from
    as_listed: bool = False  # its edge_index is the very one that the module was given
    has_direction: bool = False  # it would list an undirected edge both ways

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.missing is not None:
            check_choice("missing", self.missing, ["allow"])


def wrap(
    module: nn.Module, source: Graph, settings: WrapSettings, device: torch.device = CPU
) -> tuple[Bundle, list[str]]:
    """Returns the bundle, and what its owner should know."""
    if not isinstance(module, nn.Module) or next(module.parameters(), None) is None:
        raise InvalidInputError(
            f"module: expected a torch.nn.Module with weights, not a {type(module).__name__}"
        )
    module = getattr(module, "_orig_mod", module)  # what torch.compile was given
    interface = _interface(module, source, settings)
    if settings.memory_kind == "generated" or not settings.source_sample:
        require_generable(interface)
    reading = _reading(module, source, interface.reads, bool(interface.node_types), settings)
    own = OwnAnswers(module, interface, reading.spelt_out())
    own.require_repeatable()
    named = with_module_classes(source, own.num_classes, settings.classes)
    try:
        architecture = _architecture(module, named, reading, own, settings)
    except ValidationError as fault:
        raise InvalidInputError(f"module: {describe_faults(fault.errors())}") from None
    marked = held_out_marked(architecture.conform(named))
    rng = np.random.default_rng(settings.seed)
    labelled = Sample(split_source([marked], rng))
    classifier = _rebuilt(module, architecture, labelled, device)
    own.require_of(classifier, marked)
    answers = marked.of_items(own.labels)
    warnings = [*marked.warnings, *order_warnings(answers, labelled.held_out_labels, marked.unit)]
    of_edges = settings.as_listed and own.edge_warnings(reading.matched, not settings.multigraph)
    warnings += of_edges or own.data_warnings(settings.given)
    with seeded(settings.seed, device):
        return assemble(classifier, labelled, settings, rng), warnings


def _interface(module: nn.Module, source: Graph, settings: WrapSettings) -> Interface:
    parameters, y = Parameters.of(module, source, settings.inputs), check_source(source)
    has_types = isinstance(module, GraphModule) and source.node_type is not None
    takes_dicts = is_hetero(settings.given) or parameters.takes_dicts or has_types
    if takes_dicts and source.batch is not None:
        raise InvalidInputError("source: a module of whole graphs cannot take dicts of types")
    if takes_dicts and settings.directed is False:
        raise InvalidInputError("directed: each relation of a module that takes types goes one way")
    reading = _reading(module, source, set(parameters.fields.values()), takes_dicts, settings)
    graph, forms = reading.spelt_out(), forms_of(settings.given)
    if takes_dicts:
        start = matrices.by_type(graph, reading.inputs, forms)
    else:
        start = matrices.untyped(graph, forms)
    classes = len(settings.classes or source.class_names or ()) or int(y.max()) + 1
    return find_interface(module, graph, parameters, start, classes, settings.output)


def _reading(
    module: nn.Module, source: Graph, reads: Set[str], takes_dicts: bool, settings: WrapSettings
) -> Reading:
    is_open = settings.directed is None and (takes_dicts or settings.has_direction)
    return Reading.of(
        *(module, source, reads, takes_dicts),
        directed=None if is_open else bool(settings.directed),
        multigraph=bool(settings.multigraph),
        allow_missing=settings.missing == "allow",
    )


def _architecture(
    module: nn.Module, named: Graph, reading: Reading, own: OwnAnswers, settings: WrapSettings
) -> Architecture:
    seen, features = own.observed, named.num_features
    interface = seen.call.interface
    takes = interface.takes_data, "edge_weight" in interface.reads
    path, arguments = builder_call(module, interface, features, settings.build, settings.arguments)
    return Architecture(
        backbone=WRAPPED,
        task=task_of(named).name,
        features=features,
        classes=named.class_names or (),
        directed=reading.directed,
        feature_names=named.feature_names,
        categories=dict(named.categories),
        inputs=reading.inputs,
        layout=settings.layout,
        module=Blueprint(
            builder=path,
            arguments=arguments,
            output=seen.kind,
            takes_data=takes[0],
            takes_weights=takes[1],
            self_loops=reading.self_loops,
            node_width=seen.node_width,
            edge_width=seen.edge_width,
            interface=None if interface == Interface.plain(*takes) else interface,
            aggregation=aggregation_of(module) if interface.node_types else None,
        ),
    )


def _rebuilt(
    module: nn.Module, architecture: Architecture, source: Sample, device: torch.device
) -> Classifier:
    assert architecture.module
    graph, inputs = source.graph, architecture.inputs
    codes = architecture.module.as_called.code_columns
    if encoder := Encoder.learn(graph, source.training_labels, inputs, architecture.directed):
        architecture = architecture.model_copy(update={"derived": tuple(encoder.derived(graph))})
        graph = encoder.encoded(graph)
    scaling = scaling_for(graph.x, codes)
    if unused := [k for k, v in module.named_parameters() if nn.parameter.is_lazy(v)]:
        raise InvalidInputError(
            f"module: its lazy weights {listed(unused)} are never used, and so have no shape; "
            "remove those layers, or give them their sizes"
        )
    state = {k: v.float() if v.is_floating_point() else v for k, v in module.state_dict().items()}
    centre, scale = (torch.tensor(a, dtype=torch.float32) for a in (scaling.centre, scaling.scale))
    try:
        network = architecture.network(with_scaling(state, centre, scale), device)
    except InvalidBundleError as fault:
        raise InvalidInputError(f"module: {fault}; {HOW}") from None
    return Classifier(architecture, scaling, network, encoder=encoder)


def with_module_classes(graph: Graph, outputs: int, classes: Sequence[str] | None) -> Graph:
    """``graph`` with ``y`` as the module's output columns, and a name for each."""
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
    try:
        if graph.class_names is None:  # `y` is what the module was trained on, whatever the names
            return replace(match_classes(graph, numbered(outputs)), class_names=names)
        return match_classes(graph, names)
    except InvalidGraphError as fault:
        cause = str(fault).partition("; if it means no label")[0]  # its advice is for commands
        raise InvalidGraphError(f"{cause}; {NO_LABEL_HINT}") from None


def order_warnings(answers: np.ndarray, labels: np.ndarray, unit: str) -> list[str]:
    """Class names in the wrong order pass every other check, and then misname every answer."""
    known, size = labels != NO_LABEL, max(answers.max(), labels.max()) + 1
    shares = np.zeros((size, size))
    np.add.at(shares, (answers[known], labels[known]), 1 / known.sum())
    accuracy, best = shares.trace(), shares[linear_sum_assignment(shares, maximize=True)].sum()
    if best < accuracy + _TELLING_GAIN:
        return []
    return [
        f"the module is right on {accuracy:.0%} of the held-out {unit}s, and would be on "
        f"{best:.0%} with its outputs in another order; check classes=, and that it was trained on "
        "this source"
    ]


def held_out_marked(graph: Graph) -> Graph:
    """Only items that the module was not trained on can say how accurate it is."""
    if graph.val_mask is not None:
        return graph
    if graph.train_mask is not None:
        rest = (check_source(graph) != NO_LABEL) & ~graph.train_mask
        if rest.any():
            return replace(graph, val_mask=rest)
    warning = (
        f"no val_mask or train_mask says which labelled {graph.unit}s the module was not trained "
        "on. If it was trained on these, estimates of accuracy will be too high and shifts "
        "overstated"
    )
    return replace(graph, warnings=(*graph.warnings, warning))
