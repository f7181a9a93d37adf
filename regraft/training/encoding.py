"""Weights and records of arrays, as safetensors. A nested field is named by its dotted path."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any, TypeVar, get_type_hints

import numpy as np
import safetensors.numpy
import torch

from regraft.adaptation.state import Version
from regraft.corrections.profiles import Correction, Profile
from regraft.memory.labelled import LabelledMemory
from regraft.memory.pool import Pool
from regraft.models.architecture import Architecture
from regraft.models.ensemble import Ensemble
from regraft.models.learners import restored_learners

Record = TypeVar("Record")

_CORRECTIONS = "corrections."
_PROFILES = "profiles."
_ENSEMBLE = "ensemble."
_WEIGHTS = f"{_ENSEMBLE}weights"
_LEARNERS = f"{_ENSEMBLE}learners."
# Far more than the most corrections need. safetensors itself would parse 100 MB.
_LONGEST_HEADER = 2**18


def encode_record(record: object) -> bytes:
    """Fields that are declared as neither arrays, floats nor records are left out."""
    return _save(_flatten(record, ""))


def decode_record(kind: type[Record], data: bytes, **left_out: object) -> Record:
    return _build(kind, _load(data), "", left_out)


def encode_version(version: Version) -> bytes:
    """Its weights, profiles and ensemble. Its two memories are stored apart."""
    arrays = {name: value.numpy() for name, value in version.weights.items()}
    for at, correction in enumerate(version.corrections):
        arrays |= _flatten(correction, f"{_CORRECTIONS}{at}.")
    for at, profile in enumerate(version.profiles):
        arrays |= _flatten(profile, prefix := f"{_PROFILES}{at}.")
        arrays[f"{prefix}name"] = np.frombuffer(profile.name.encode(), dtype=np.uint8)
        arrays[f"{prefix}nodes"] = np.array(profile.nodes, dtype=np.int64)
        if profile.units is not None:
            arrays[f"{prefix}units"] = profile.units
        if profile.correction:
            arrays |= _flatten(profile.correction, f"{prefix}correction.")
    if ensemble := version.ensemble:
        arrays[_WEIGHTS] = ensemble.weights
        arrays |= {_LEARNERS + k: v.numpy() for k, v in ensemble.learners.state_dict().items()}
    return _save(arrays)


def decode_version(
    data: bytes, architecture: Architecture, memory: Pool = (), labelled: LabelledMemory = ()
) -> Version:
    arrays = _load(data)
    others = (_CORRECTIONS, _PROFILES, _ENSEMBLE)
    return Version(
        {
            name: torch.tensor(array)
            for name, array in arrays.items()
            if not name.startswith(others)
        },
        memory,
        tuple(_build(Correction, arrays, at, {}) for at in _numbered(arrays, _CORRECTIONS)),
        tuple(_profile(arrays, at) for at in _numbered(arrays, _PROFILES)),
        _ensemble(arrays, architecture) if _holds(arrays, _ENSEMBLE) else None,
        labelled,
    )


def _numbered(arrays: Mapping[str, np.ndarray], prefix: str) -> list[str]:
    numbers = {name.split(".")[1] for name in arrays if name.startswith(prefix)}
    return [f"{prefix}{at}." for at in range(len(numbers))]


def _holds(arrays: Mapping[str, np.ndarray], prefix: str) -> bool:
    return any(name.startswith(prefix) for name in arrays)


def _profile(arrays: Mapping[str, np.ndarray], prefix: str) -> Profile:
    inner = f"{prefix}correction."
    given = {
        "name": _array(arrays, f"{prefix}name").tobytes().decode(),
        "units": arrays.get(f"{prefix}units"),
        "nodes": _array(arrays, f"{prefix}nodes").item(),
        "correction": _build(Correction, arrays, inner, {}) if _holds(arrays, inner) else None,
    }
    return _build(Profile, arrays, prefix, given)


def _ensemble(arrays: Mapping[str, np.ndarray], architecture: Architecture) -> Ensemble:
    state = {
        name.removeprefix(_LEARNERS): torch.tensor(array)
        for name, array in arrays.items()
        if name.startswith(_LEARNERS)
    }
    return Ensemble(restored_learners(architecture, state), _array(arrays, _WEIGHTS))


def _array(arrays: Mapping[str, np.ndarray], path: str) -> np.ndarray:
    if path not in arrays:
        raise ValueError(f"the array {path} is missing")
    return arrays[path]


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
        if (array := _array(arrays, path)).ndim and field is float:
            raise ValueError(f"{path}: expected one number")
        return float(array) if field is float else array

    return kind(**{name: value(name, field) for name, field in get_type_hints(kind).items()})
