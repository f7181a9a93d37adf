"""Trying a module on its source, until it is known how it is called and what it reads."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from torch import nn

from regraft.errors import InvalidInputError
from regraft.graphs.graph import Graph
from regraft.models.wrapped.checking import blocks
from regraft.models.wrapped.interface import Interface, as_runs
from regraft.training.wrapping.codes import find_codes
from regraft.training.wrapping.matrices import as_floats, variants
from regraft.training.wrapping.observing import Observation, observe
from regraft.training.wrapping.outputs import Place, with_scores_found
from regraft.training.wrapping.parameters import Parameters

# A module is given these only if they make a difference, since a graph must then bring them.
_IF_THEY_MATTER: tuple[str, ...] = ("edge_attr", "edge_type", "node_type")


def find_interface(
    module: nn.Module,
    source: Graph,
    parameters: Parameters,
    start: Interface,
    classes: int,
    output: Place | None,
) -> Interface:
    """``source`` lists every edge that the module gets, and ``start`` holds its matrices."""
    fields, if_they_matter = parameters.fields, _IF_THEY_MATTER
    unsaid: set[str] = set()
    if start.node_types:  # its dicts say the types, and it may have any parameter and ignore it
        unsaid = {name for name in fields if fields[name] in ("edge_type", "node_type")}
        if_they_matter += ("edge_weight",)
    doubtful = [
        n for n in fields if n in parameters.optional - unsaid and fields[n] in if_they_matter
    ]
    attempts = _attempts(source, parameters, start, doubtful, unsaid)
    seen, withheld = _first_that_answers(module, source, attempts, classes, output)

    def changed(**changes: Any) -> Observation | None:
        try:
            return observe(module, seen.call.interface.model_copy(update=changes), source)
        except InvalidInputError:
            return None

    def is_the_same(other: Observation | None) -> bool:
        return other is not None and bool((other.probabilities == seen.probabilities).all())

    for name in (name for name in doubtful if name not in withheld):
        if is_the_same(other := changed(**parameters.without({*withheld, name}))) and other:
            seen, withheld = other, {*withheld, name}
    # Counts that it makes into floats itself can be corrected like any other number.
    floats = as_floats(seen.call.interface.x)
    if floats != seen.call.interface.x and is_the_same(other := changed(x=floats)) and other:
        seen = other
    interface = _without_unread(seen.call.interface)
    return interface.model_copy(
        update={
            "needs_weights": _needs_weights(module, interface, source),
            "takes_gaps": _reads_gaps(interface, source),
            "codes": as_runs(find_codes(module, seen, source)),
            "last_layers": _last_layers(seen),
        }
    )


def _attempts(
    source: Graph, parameters: Parameters, start: Interface, doubtful: list[str], unsaid: set[str]
) -> Iterator[tuple[Interface, set[str]]]:
    """Each with the parameters that it withholds, the fewest first."""
    for count in range(len(doubtful) + 1):
        for withheld in ({*names, *unsaid} for names in combinations(doubtful, count)):
            interface = _without_unread(start.model_copy(update=parameters.without(withheld)))
            yield from ((variant, withheld) for variant in variants(source, interface))


def _first_that_answers(
    module: nn.Module,
    source: Graph,
    attempts: Iterator[tuple[Interface, set[str]]],
    classes: int,
    output: Place | None,
) -> tuple[Observation, set[str]]:
    """If none does, the fault is that of the first that ran, or else of the very first."""
    of_running = of_answering = None
    for interface, withheld in attempts:
        seen = None
        try:
            seen = observe(module, interface, source)
            return with_scores_found(seen, classes, output), withheld
        except InvalidInputError as fault:
            if seen:
                of_answering = of_answering or fault
            else:
                of_running = of_running or fault
    raise of_answering or of_running or AssertionError("there is always an attempt")


def _without_unread(interface: Interface) -> Interface:
    if "edge_attr" in interface.reads:
        return interface
    return interface.model_copy(update={"edge_attr": (None,) * len(interface.edge_attr)})


def _needs_weights(module: nn.Module, interface: Interface, source: Graph) -> tuple[bool, ...]:
    if interface.node_types or source.edge_weight is None or "edge_weight" not in interface.reads:
        return interface.needs_weights
    try:
        observe(module, interface, replace(source, edge_weight=None))
    except InvalidInputError:
        return (True,)
    return (False,)


def _reads_gaps(interface: Interface, source: Graph) -> bool:
    return any(
        np.isnan(block.cells(getattr(source, field))).any()
        for field in ("x", "edge_attr")
        for block in blocks(source, interface, field)
    )


def _last_layers(seen: Observation) -> tuple[str | None, ...]:
    """Named now, since on a later graph two types, or its nodes and graphs, may be as many."""
    call, types = seen.call, seen.call.interface.node_types
    if types:
        return tuple(
            next(_layers_of(seen, {len(rows)}, set(types) - {name}), None)
            for name, rows in zip(types, call.members, strict=True)
        )
    if call.batch is None:
        return ()
    return (next(_layers_of(seen, {call.answered, len(call.x)}, set()), None),)


def _layers_of(seen: Observation, rows: set[int], other_types: set[str]) -> Iterator[str]:
    """The latest first. PyG names a layer after its type of node, or after its relation."""
    for name, count in reversed(seen.layers):
        parts = (re.sub(r"^.*__|>$", "", part) for part in name.split("."))
        if count in rows and other_types.isdisjoint(parts):
            yield name
