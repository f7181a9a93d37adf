"""PyG's ``to_hetero``, which traces a module and writes Python, made safe inside a server."""

import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from torch import nn
from torch.fx import GraphModule, _symbolic_trace

from regraft.errors import quoted
from regraft.models.wrapped.interface import Interface

Aggregation = Literal["sum", "mean", "max", "min", "mul"]

_one_at_a_time = threading.Lock()


def made_hetero(module: nn.Module, interface: Interface, aggregation: Aggregation) -> nn.Module:
    """Traced in evaluation mode, since a flag that ``forward`` reads is then fixed for good."""
    from torch_geometric.nn import to_hetero

    if isinstance(module, GraphModule):
        return module
    metadata = list(interface.node_types), list(interface.relations)
    with warnings.catch_warnings(action="ignore"):  # its owner saw them when it was first made
        return to_hetero(module.eval(), metadata, aggregation)


def check_names(value: Any) -> None:
    """Tracing puts the names of types between quotes, unescaped, in the code that it writes."""
    if isinstance(value, dict):
        check_names([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for part in value:
            check_names(part)
    elif isinstance(value, str) and re.search(r"[\"'\\\x00-\x1f]", value):
        raise ValueError(
            f"{quoted(value, 100)} holds a quote, a backslash or a control character, which the "
            "names and arguments of a module that takes types may not"
        )


@contextmanager
def tracing_only_this_thread() -> Iterator[None]:
    """Tracing takes over the calls of every module in the process, other requests' included."""
    with _one_at_a_time:
        owner, usual_patcher = threading.get_ident(), _symbolic_trace._Patcher

        class Patcher(usual_patcher):  # type: ignore[misc, valid-type]
            def patch_method(
                self, cls: type, name: str, new: Callable[..., Any], *more: Any, **named: Any
            ) -> None:
                usual = getattr(cls, name)

                def method(*given: Any, **keywords: Any) -> Any:
                    return (new if threading.get_ident() == owner else usual)(*given, **keywords)

                super().patch_method(cls, name, method, *more, **named)

        _symbolic_trace._Patcher = Patcher  # type: ignore[misc]
        try:
            yield
        finally:
            _symbolic_trace._Patcher = usual_patcher  # type: ignore[misc]
