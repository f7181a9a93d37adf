"""A layout as its user gives it: a ``Layout``, a dict or a TOML file."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from regraft.errors import InvalidInputError, describe_faults, naming
from regraft.layout import USUAL, Layout

LayoutLike: TypeAlias = Layout | Mapping[str, Any] | str | os.PathLike[str]


def as_layout(given: LayoutLike | None) -> Layout:
    if given is None or isinstance(given, Layout):
        return given or USUAL
    if isinstance(given, Mapping):
        return changed(USUAL, given)
    if not isinstance(given, str | os.PathLike):
        raise InvalidInputError("layout: expected a regraft.Layout, a dict or a TOML file's path")
    with naming(os.fspath(given)):
        try:
            return changed(USUAL, tomllib.loads(Path(given).read_text(encoding="utf-8-sig")))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as fault:
            raise InvalidInputError(f"it is not TOML in UTF-8: {fault}") from None


def changed(layout: Layout, changes: Mapping[str, Any]) -> Layout:
    """A key may be spelt as its flag is."""
    fields = {str(key).replace("-", "_"): value for key, value in changes.items()}
    try:
        return Layout.model_validate(dict(layout) | fields)
    except ValidationError as fault:
        raise InvalidInputError(f"layout: {describe_faults(fault.errors())}") from None


def amended(layout: Layout, changes: Mapping[str, Any]) -> Layout:
    """For later graphs: lists grow, other fields are replaced, and None says nothing."""
    given = {key: value for key, value in changes.items() if value not in (None, ())}
    return changed(
        layout,
        {
            key: (*getattr(layout, key), *value) if isinstance(value, tuple) else value
            for key, value in given.items()
        },
    )


def as_toml(layout: Layout) -> str:
    """Its strings, lists and booleans are written as in JSON."""
    fields = layout.model_dump(exclude_defaults=True, exclude={"node_columns", "edge_columns"})
    return "".join(f"{key} = {json.dumps(fields[key], ensure_ascii=False)}\n" for key in fields)
