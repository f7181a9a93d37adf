"""Weights and records of arrays, as safetensors. A nested field is named by its dotted path."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any, TypeVar, get_type_hints

import numpy as np
import safetensors.numpy
import torch

from regraft.adaptation.state import Version
from regraft.memory.pool import Pool
from regraft.models.corrections import Correction

Record = TypeVar("Record")

_CORRECTIONS = "corrections."
# Far more than the most corrections need. safetensors itself would parse 100 MB.
_LONGEST_HEADER = 2**18


def encode_record(record: object) -> bytes:
    """Fields that are declared as neither arrays, floats nor records are left out."""
    return _save(_flatten(record, ""))


def decode_record(kind: type[Record], data: bytes, **left_out: object) -> Record:
    return _build(kind, _load(data), "", left_out)


def encode_version(version: Version) -> bytes:
    """Its weights and corrections. Its memory is stored apart."""
    arrays = {name: value.numpy() for name, value in version.weights.items()}
    for at, correction in enumerate(version.corrections):
        arrays |= _flatten(correction, f"{_CORRECTIONS}{at}.")
    return _save(arrays)


def decode_version(data: bytes, memory: Pool) -> Version:
    arrays = _load(data)
    numbers = {name.split(".")[1] for name in arrays if name.startswith(_CORRECTIONS)}
    corrections = [
        _build(Correction, arrays, f"{_CORRECTIONS}{at}.", {}) for at in range(len(numbers))
    ]
    weights = {k: torch.tensor(v) for k, v in arrays.items() if not k.startswith(_CORRECTIONS)}
    return Version(weights, memory, tuple(corrections))


def _load(data: bytes) -> dict[str, np.ndarray]:
    if (length := int.from_bytes(data[:8], "little")) > _LONGEST_HEADER:
        raise ValueError(f"its header takes {length} bytes, and the limit is {_LONGEST_HEADER}")
    return safetensors.numpy.load(data)


def _save(arrays: Mapping[str, np.ndarray]) -> bytes:
    # safetensors would store a transposed array in memory order, and say nothing.
    return safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})


def _flatten(record: object, prefix: str) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name, field in get_type_hints(type(record)).items():
        value = getattr(record, name)
        if is_dataclass(field):
            arrays |= _flatten(value, f"{prefix}{name}.")
        elif field in (np.ndarray, float):
            arrays[prefix + name] = np.asarray(value, dtype=float if field is float else None)
    return arrays


def _build(
    kind: type[Record], arrays: Mapping[str, np.ndarray], prefix: str, given: Mapping[str, object]
) -> Record:
    def value(name: str, field: Any) -> object:
        path = prefix + name
        if field not in (np.ndarray, float):
            return given[name] if name in given else _build(field, arrays, f"{path}.", {})
        if path not in arrays:
            raise ValueError(f"the array {path} is missing")
        if field is float and arrays[path].ndim:
            raise ValueError(f"{path}: expected one number")
        return float(arrays[path]) if field is float else arrays[path]

    return kind(**{name: value(name, field) for name, field in get_type_hints(kind).items()})
