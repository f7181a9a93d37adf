"""The three ways to get a ``Model``."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import nn

from regraft.api.model import Model
from regraft.errors import InvalidBundleError
from regraft.graphs.formats.objects import GraphLike, as_graphs, is_pyg
from regraft.models.devices import resolve_device
from regraft.models.wrapped import allowed
from regraft.schemas import Metric
from regraft.training import fit as training
from regraft.training.bundle import Bundle
from regraft.training.wrapping import wrap as wrapping


def fit(
    *graphs: GraphLike,
    backbone: str | None = None,
    objective: str = "plain",
    directed: bool = False,
    metric: Metric = "accuracy",
    positive: str | None = None,
    memory: str | None = None,
    source_sample: bool = True,
    seed: int = 0,
    device: str = "auto",
) -> Model:
    """Train a model on one or more labelled graphs. The options are those of ``regraft fit``."""
    settings = training.FitSettings(
        backbone=backbone,
        objective=objective,
        directed=directed,
        metric=metric,
        positive=None if positive is None else str(positive),
        memory=memory,
        source_sample=source_sample,
        seed=seed,
    )
    place, sources = resolve_device(str(device)), as_graphs(graphs)
    _warn(warning for source in sources for warning in source.warnings)
    notes: list[str] = []
    bundle = training.fit(sources, settings, place, warn=notes.append)
    _warn(notes)
    return Model(bundle, place)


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
    _warn(notes)
    return Model(bundle, place)


def load(
    bundle: str | os.PathLike[str] | bytes,
    *,
    allow: Iterable[str | Callable[..., nn.Module]] = (),
    device: str = "auto",
) -> Model:
    """Open a bundle, from its path or its bytes.

    Args:
        allow: Your own classes that a wrapped bundle may build, or their import paths. They stay
            allowed in this process.
    """
    place = resolve_device(str(device))
    for builder in [allow] if isinstance(allow, str) or callable(allow) else allow:
        allowed.allow(builder)
    if isinstance(bundle, bytes):
        return Model(Bundle.from_bytes(bundle), place)
    try:
        return Model(Bundle.from_bytes(Path(bundle).read_bytes()), place)
    except InvalidBundleError as fault:
        raise InvalidBundleError(f"{bundle}: {fault}") from None


def _warn(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        warnings.warn(message, stacklevel=3)
