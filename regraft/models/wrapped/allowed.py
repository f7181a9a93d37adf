"""The classes that a bundle may name. Importing one runs its code, so its owner must say so."""

import os
import pkgutil
from collections.abc import Callable

from torch import nn

from regraft.errors import InvalidBundleError, quoted

Builder = Callable[..., nn.Module]

VARIABLE = "REGRAFT_ALLOW_CLASS"

_in_this_process: dict[str, Builder | None] = {}


def allow(builder: Builder | str) -> str:
    """For the rest of this process. Returns the import path."""
    if isinstance(builder, str):
        _in_this_process.setdefault(path := _dotted(builder), None)
    else:
        _in_this_process[path := f"{builder.__module__}.{builder.__qualname__}"] = builder
    return path


def is_importable(path: str) -> bool:
    return not path.startswith("__main__.") and "<" not in path


def find_builder(path: str) -> Builder:
    listed = map(_dotted, os.environ.get(VARIABLE, "").replace(",", " ").split())
    if builder := _in_this_process.get(path):
        return builder
    if not is_importable(path):
        raise InvalidBundleError(
            f"the bundle's module is built by {quoted(path, 200)}, which was defined in a script, "
            "a notebook or a function. Move it to a file that can be imported and wrap it again, "
            "or pass it to regraft.load(allow=[...])"
        )
    if path not in (*_in_this_process, *listed):
        raise InvalidBundleError(
            f"the bundle's module is built by {quoted(path, 200)}, which is not allowed. If you "
            f"trust that code, name it in --allow-class, {VARIABLE} or regraft.load(allow=[...])"
        )
    try:
        return pkgutil.resolve_name(path)
    except Exception as fault:
        raise InvalidBundleError(
            f"{path} cannot be imported ({fault!r:.200}); install it, or add its folder to "
            "PYTHONPATH"
        ) from None


def _dotted(path: str) -> str:
    return path.replace(":", ".")
