"""Continual test-time adaptation for graph neural networks.

The public Python names are those in ``__all__``, and those of ``regraft.errors`` and
``regraft.schemas`` that the manual lists. Every other module is internal. Each name is imported on
first use, so that the command line and the client start without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regraft.adaptation.backtest import Backtest
    from regraft.adaptation.methods.custom import Task
    from regraft.adaptation.report import html_report
    from regraft.api.constructors import fit, load
    from regraft.api.contract import check_method
    from regraft.api.model import Model
    from regraft.api.periods import periods
    from regraft.api.wrapping import wrap
    from regraft.clients.http import Client
    from regraft.errors import RegraftError
    from regraft.explanation.embeddings import Embeddings
    from regraft.explanation.schemas import Explanation
    from regraft.graphs.predictions import Predictions
    from regraft.layout import Layout

__all__ = [
    "Backtest",
    "Client",
    "Embeddings",
    "Explanation",
    "Layout",
    "Model",
    "Predictions",
    "RegraftError",
    "Task",
    "check_method",
    "fit",
    "html_report",
    "load",
    "periods",
    "wrap",
]

_HOMES = {
    "Backtest": "adaptation.backtest",
    "Client": "clients.http",
    "Embeddings": "explanation.embeddings",
    "Explanation": "explanation.schemas",
    "Layout": "layout",
    "Model": "api.model",
    "Predictions": "graphs.predictions",
    "RegraftError": "errors",
    "Task": "adaptation.methods.custom",
    "check_method": "api.contract",
    "fit": "api.constructors",
    "html_report": "adaptation.report",
    "load": "api.constructors",
    "periods": "api.periods",
    "wrap": "api.wrapping",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name in ("errors", "schemas"):
            return import_module(f"regraft.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'regraft' has no attribute {name!r}")
        try:
            return getattr(import_module(f"regraft.{_HOMES[name]}"), name)
        except ModuleNotFoundError as fault:
            fault.add_note(f"regraft.{name} needs the whole of regraft, and not its client alone.")
            raise


def __dir__() -> list[str]:
    return __all__
