"""Late labels as callers have them, with the ids that they belong to."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from regraft.errors import InvalidInputError
from regraft.layout import Layout
from regraft.schemas import Classified

LabelsLike: TypeAlias = str | os.PathLike[str] | Iterable[Any]


class _Described(Protocol):
    @property
    def classes(self) -> Sequence[str]: ...
    @property
    def task(self) -> Classified: ...
    @property
    def layout(self) -> Layout | None: ...


class GivenLabels(NamedTuple):
    values: list[Any]
    ids: list[Any] | None  # None for every node or graph, in order
    warnings: tuple[str, ...] = ()


def given_labels(
    given: LabelsLike, ids: Iterable[Any] | None, describe: Callable[[], _Described]
) -> GivenLabels:
    is_table = isinstance(given, str | os.PathLike) or hasattr(given, "columns")
    if ids is not None and (is_table or isinstance(given, Mapping)):
        raise InvalidInputError("ids: leave it out, since a dict or a table has its own")
    if is_table:
        from regraft.graphs.tables.late_labels import read_late_labels

        model = describe()
        return GivenLabels(*read_late_labels(given, model.classes, model.task, model.layout))
    if isinstance(given, Mapping):
        ids, given = given.keys(), given.values()
    elif ids is None and hasattr(given, "iloc"):
        ids = _ids_in_index(given)
    values = _listed("labels", given)
    return GivenLabels(values, None if ids is None else list(map(_as_id, _listed("ids", ids))))


def _ids_in_index(series: Any) -> Any:
    """Row numbers, which outlast sorting and filtering, would pass for ids of other nodes."""
    if series.index.dtype.kind in "iu" and series.index.name is None:
        raise InvalidInputError(
            "labels: a Series is read by id, but its index has no name and may only number its "
            "rows; pass ids=, or set_index first, or give .to_numpy() for every node in order"
        )
    return series.index


def _as_id(node: Any) -> Any:
    """As when a graph is read: a tuple or any other object is known by its text."""
    return node if node is None or isinstance(node, int | str | float) else str(node)


def _listed(field: str, values: Any) -> list[Any]:
    if getattr(values, "shape", ())[1:] == (1,) and hasattr(values, "reshape"):
        values = values.reshape(-1)
    is_flat = getattr(values, "ndim", 1) == 1 and not isinstance(values, str | bytes | set)
    if not (is_flat and isinstance(values, Iterable)):
        raise InvalidInputError(f"{field}: expected a list or one column, with an entry per node")
    return list(map(_plain, values.tolist() if hasattr(values, "tolist") else values))


def _plain(value: Any) -> Any:
    """Python's own scalars for those of NumPy, torch and pandas, and None for what is missing."""
    if hasattr(value, "item") and math.prod(getattr(value, "shape", ())) == 1:
        value = value.item()
    is_missing = math.isnan(value) if isinstance(value, float) else type(value).__name__ == "NAType"
    return None if is_missing else value
