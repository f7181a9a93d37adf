"""A ``Model`` around a module that its owner has trained."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from torch import nn

from regraft.api.constructors import warn_of
from regraft.api.model import Model
from regraft.graphs.formats.objects import GraphLike, as_graphs, is_pyg
from regraft.models.devices import resolve_device
from regraft.schemas import Metric
from regraft.training.wrapping import wrap as wrapping


def wrap(
    module: nn.Module,
    source: GraphLike,
    *,
    classes: Sequence[str] | None = None,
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
        arguments: What its class was called with, as far as it has no attributes of those names.
        build: A function that makes the module from ``arguments``, instead of its class. For a
            module that ``to_hetero`` made, it may be the class that was given to that.
        inputs: The field of a graph that a parameter of ``forward`` takes, where its name does not
            say so, or None to give it nothing.
        output: Where the class scores are in a tuple or dict that it returns.
        directed: By default, whether the source has an ``edge_index`` with a one-way edge.
        multigraph: If false, repeated edges are merged and self-loops are dropped.
    """
    place, [graph] = resolve_device(str(device)), as_graphs([source])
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
        metric=metric,
        memory=memory,
        source_sample=source_sample,
        seed=seed,
    )
    bundle, notes = wrapping.wrap(module, graph, settings, place)
    warn_of(notes)
    return Model(bundle, place)
