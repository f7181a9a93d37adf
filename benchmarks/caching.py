"""Results kept on disk for as long as the code that made them is unchanged."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from joblib import Memory

from regraft.files import write_atomically
from regraft.graphs.graph import Graph
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings, fit

Result = TypeVar("Result")

_CACHE = Path(__file__).parent / ".cache"
_FITTING_CODE = tuple(
    f"regraft/{part}/**/*.py"
    for part in (
        "graphs",
        "tasks",
        "models",
        "estimation",
        "corrections",
        "memory",
        "uncertainty",
        "diagnostics",
        "training",
    )
)
_RUNNING_CODE = (
    *_FITTING_CODE,
    "regraft/adaptation/**/*.py",
    "regraft/schemas.py",
    *(f"benchmarks/{name}.py" for name in ("cases", "recipes", "shifts/*", "worlds", "*_runs")),
)


@cache
def _code_digest(patterns: Sequence[str]) -> str:
    files = sorted(path for pattern in patterns for path in _CACHE.parents[1].glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def fitted(graph: Graph, settings: FitSettings) -> Bundle:
    key = hashlib.sha256(f"{graph.digest()} {settings} {_code_digest(_FITTING_CODE)}".encode())
    for labelling in (graph.y, graph.train_mask, graph.val_mask):
        key.update(b"none" if labelling is None else np.ascontiguousarray(labelling).data)
    path = _CACHE / f"{key.hexdigest()[:24]}.regraft"
    if not path.exists():
        _CACHE.mkdir(exist_ok=True)
        write_atomically(path, fit([graph], settings).to_bytes())
    return Bundle.from_bytes(path.read_bytes())


def remembered(
    work: Callable[..., Result], *arguments: Any, code: tuple[str, ...] = _RUNNING_CODE
) -> Result:
    """So that benchmarks which read the same runs make them once. ``code`` is what they rest on."""
    return Memory(_CACHE / _code_digest(code)[:16], verbose=0).cache(work)(*arguments)
