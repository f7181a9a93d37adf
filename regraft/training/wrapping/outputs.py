"""Finding the class scores in what a module returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from torch import Tensor

from regraft.errors import InvalidInputError, quoted
from regraft.models.wrapped.calling import as_rows
from regraft.models.wrapped.interface import Interface
from regraft.training.wrapping.observing import Observation

Path = tuple[int | str, ...]
Place = int | str | Sequence[int | str]  # as the user names one

NO_LABEL_HINT = "if a value of y means that there is no label, name it as no_label="


class _Candidate(NamedTuple):
    seen: Observation  # whose interface reads these scores
    width: int


def with_scores_found(seen: Observation, classes: int, named: Place | None) -> Observation:
    """The one output that has a row for each item, or else the one that fits the classes."""
    start, returned = _followed(seen.returned, named)
    parts = list(_parts(returned, start, seen.call.interface))
    found = [candidate for path, part in parts if (candidate := _candidate(seen, path, part))]
    shapes = ", ".join(_described(path, part) for path, part in parts[:8]) or "nothing"
    if not found:
        unit = "nodes" if seen.call.batch is None else "graphs"
        raise InvalidInputError(
            f"module: forward must return one row of class scores for each of the "
            f"{seen.call.answered} {unit}, but it returned {shapes}"
        )
    if len(parts) > 1:
        found = [one for one in found if max(one.width, 2) == classes]
        found = [one for one in found if one.width > 1] or found
        # Logits and the probabilities that follow from them are one answer.
        if not found or any(found[0].seen.differing(one.seen.probabilities) for one in found[1:]):
            raise InvalidInputError(
                f"module: forward returns {shapes}, and {'several' if found else 'none'} of those "
                f"could be the scores of {classes} classes; name one as output="
                + f", or {NO_LABEL_HINT}"
                * (not found)
            )
    chosen = found[0].seen
    if not chosen.call.scores(chosen.returned).isfinite().all():
        hint = "; if the source's missing values were filled in for training, fill them here too"
        raise InvalidInputError(
            "module: on the source it returned numbers that are not finite"
            + hint * bool(chosen.call.x.isnan().any())
        )
    return chosen


def _followed(returned: Any, named: Place | None) -> tuple[Path, Any]:
    path: list[int | str] = []
    for key in () if named is None else named if isinstance(named, list | tuple) else [named]:
        known = dict(_entries(returned))
        if isinstance(key, str) and key in getattr(returned, "_fields", ()):
            key = returned._fields.index(key)
        elif isinstance(key, int) and key < 0 and not isinstance(returned, Mapping):
            key += len(known)
        if not isinstance(key, int | str) or key not in known:
            has = f"has {', '.join(map(quoted, known))}" if known else "has no parts"
            raise InvalidInputError(
                f"output: forward returns a {type(returned).__name__}, which {has}, and not "
                f"{quoted(named)}"
            )
        path.append(key)
        returned = known[key]
    return tuple(path), returned


def _entries(returned: Any) -> list[tuple[Any, Any]]:
    if isinstance(returned, Mapping):
        return [(key, part) for key, part in returned.items() if isinstance(key, int | str)]
    return list(enumerate(returned)) if isinstance(returned, list | tuple) else []


def _parts(returned: Any, path: Path, interface: Interface) -> Iterator[tuple[Path, Any]]:
    """A dict by the types of nodes is one part."""
    entries = _entries(returned)
    is_by_type = isinstance(returned, Mapping) and set(returned) <= set(interface.node_types)
    if is_by_type or not entries:
        yield path, returned
    else:
        for key, part in entries:
            yield from _parts(part, (*path, key), interface)


def _candidate(seen: Observation, path: Path, part: Any) -> _Candidate | None:
    call, types = seen.call, seen.call.interface.node_types
    answered, width = call.interface.answered_types, _width(part, call.answered)
    if isinstance(part, Mapping) and types:
        widths = [
            _width(part.get(name), len(rows))
            for name, rows in zip(types, call.members, strict=True)
        ]
        width = widths[answered[0]] if len({widths[at] for at in answered}) == 1 else None
        answered = tuple(at for at, own in enumerate(widths) if own == width)
    elif types and not width:  # the rows of every type, one after another
        answered, width = tuple(range(len(types))), _width(part, len(call.x))
    if not width:
        return None
    interface = call.interface.model_copy(update={"output_at": path, "answered_types": answered})
    return _Candidate(replace(seen, call=replace(call, interface=interface)), width)


def _width(part: Any, rows: int) -> int | None:
    if not (isinstance(part, Tensor) and part.is_floating_point()):
        return None
    try:
        return as_rows(part, rows).shape[1]
    except ValueError:
        return None


def _described(path: Path, part: Any) -> str:
    place = f" at {quoted(path[0] if len(path) == 1 else path)}" if path else ""
    if isinstance(part, Tensor):
        return f"{part.dtype} of the shape {list(part.shape)}{place}"
    if isinstance(part, Mapping) and part:
        shapes = {key: list(getattr(value, "shape", ())) for key, value in part.items()}
        return f"a dict of the shapes {quoted(shapes, 200)}{place}"
    return f"a {type(part).__name__}{place}"
