"""A ``Model`` around a module that its owner has trained."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from torch import nn

from regraft.api.constructors import warn_of
from regraft.api.model import Model
from regraft.errors import InvalidGraphError, InvalidInputError
from regraft.graphs.formats.objects import GraphLike, is_pyg, read_sources
from regraft.graphs.graph import Graph
from regraft.graphs.layouts import LayoutLike, amended, as_layout, changed
from regraft.layout import USUAL, Layout
from regraft.models.devices import resolve_device
from regraft.schemas import Metric
from regraft.training.wrapping import wrap as wrapping
from regraft.training.wrapping.outputs import NO_LABEL_HINT


def wrap(
    module: nn.Module,
    source: GraphLike,
    *,
    classes: Sequence[str] | None = None,
    no_label: int | str | Sequence[int | str] | None = None,
    layout: LayoutLike | None = None,
    arguments: Mapping[str, Any] | None = None,
    build: Callable[..., nn.Module] | None = None,
    inputs: Mapping[str, str | None] | None = None,
    output: int | str | Sequence[int | str] | None = None,
    directed: bool | None = None,
    multigraph: bool = True,
    missing: Literal["allow"] | None = None,
    metric: Metric = "accuracy",
    memory: str | None = None,
    source_sample: bool = True,
    seed: int = 0,
    device: str = "auto",
) -> Model:
    """A model with the answers of a trained module that classifies nodes or whole graphs.

    Args:
        source: A labelled graph, or a set of them, that it was trained on. Its ``val_mask`` marks
            what it was not trained on.
        classes: A name for each of the module's outputs.
        no_label: The values of ``y`` that mean no label, here and in ``evaluate``.
        layout: How its tables are read, as for ``fit``.
        arguments: What its class was called with, as far as it has no attributes of those names.
        build: A function that makes the module from ``arguments``, instead of its class. For a
            module that ``to_hetero`` made, it may be the class that was given to that.
        inputs: The field of a graph that a parameter of ``forward`` takes, where its name does not
            say so, or None to give it nothing.
        output: Where the class scores are in a tuple or dict that it returns.
        directed: By default, whether the source has an ``edge_index`` with a one-way edge.
        multigraph: If false, repeated edges are merged and self-loops are dropped.
    """
    blanks = changed(USUAL, {"no_label": np.array(no_label).tolist()}).no_label
    place = resolve_device(str(device))
    graph, learnt = _read(source, amended(as_layout(layout), {"no_label": blanks}))
    as_listed = is_pyg(source) or (isinstance(source, Mapping) and "edge_index" in source)
    is_digraph = hasattr(source, "is_multigraph") and source.is_directed()  # type: ignore[union-attr]
    settings = wrapping.WrapSettings(
        classes=classes,
        arguments=arguments,
        build=build,
        inputs=inputs,
        output=output,
        directed=None if directed is None else bool(directed),
        multigraph=multigraph,
        missing=missing,
        given=source,
        as_listed=as_listed,
        has_direction=as_listed or is_digraph,
        layout=learnt,
        metric=metric,
        memory=memory,
        source_sample=source_sample,
        seed=seed,
    )
    bundle, notes = wrapping.wrap(module, graph, settings, place)
    warn_of(notes)
    return Model(bundle, place)


def _read(source: GraphLike, layout: Layout) -> tuple[Graph, Layout | None]:
    """The module was trained on every column of numbers, even one that ``fit`` would leave out."""
    if layout.by:
        raise InvalidInputError("layout: wrap takes one graph, and does not cut it by time")
    try:
        read = read_sources([source], layout)
    except InvalidGraphError as fault:
        if not str(fault).endswith("for no label"):
            raise
        raise InvalidGraphError(f"{fault}; {NO_LABEL_HINT}") from None
    if read.layout and (left_out := read.layout.node_columns.left_out):
        from regraft.graphs.tables.learning import RUNNING  # which needs PyArrow

        if running := tuple(name for name in left_out if left_out[name] == RUNNING):
            read = read_sources([source], amended(layout, {"keep": running}))
    return read.graphs[0], read.layout
