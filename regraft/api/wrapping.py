"""A ``Model`` around a module that its owner has trained."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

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
    directed: bool | None = None,
    metric: Metric = "accuracy",
    memory: str | None = None,
    source_sample: bool = True,
    seed: int = 0,
    device: str = "auto",
) -> Model:
    """A model with the answers of a trained ``module(x, edge_index)`` or ``module(data)``.

    Args:
        source: A labelled graph that it was trained on. Its ``val_mask`` marks nodes that it
            was not trained on.
        classes: A name for each of the module's outputs.
        arguments: What its class was called with, as far as it has no attributes of those names.
        build: A function that makes the module from ``arguments``, instead of its class.
        directed: By default, whether the source has an ``edge_index`` with a one-way edge.
    """
    place, [graph] = resolve_device(str(device)), as_graphs([source])
    as_listed = is_pyg(source) or (isinstance(source, Mapping) and "edge_index" in source)
    if directed is None:
        is_digraph = hasattr(source, "is_multigraph") and source.is_directed()  # type: ignore[union-attr]
        directed = (as_listed or is_digraph) and wrapping.lists_an_edge_one_way(graph)
    settings = wrapping.WrapSettings(
        classes=classes,
        arguments=arguments,
        build=build,
        as_listed=as_listed,
        directed=directed,
        metric=metric,
        memory=memory,
        source_sample=source_sample,
        seed=seed,
    )
    bundle, notes = wrapping.wrap(module, graph, settings, place)
    warn_of(notes)
    return Model(bundle, place)
