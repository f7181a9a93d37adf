"""The ``.regraft`` file: a zip of JSON, safetensors and ``.npz`` members. It holds no code."""

import io
import json
import zipfile
from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from pydantic import Field, ValidationError
from safetensors import SafetensorError

from regraft.adaptation.state import Sample, Source, Version
from regraft.diagnostics.calibration import Calibration, Stored, Summary
from regraft.diagnostics.class_mix.clusters import Clusters
from regraft.diagnostics.class_mix.feature_means import FeatureMeans
from regraft.errors import InvalidBundleError, InvalidGraphError, describe_faults, quoted
from regraft.graphs.archives import ZIP_FAULTS, open_zip
from regraft.graphs.formats import from_npz, to_npz
from regraft.memory.pool import MOST_MEMORIES
from regraft.memory.sketch import Sketch
from regraft.models.architecture import Architecture
from regraft.models.backbones.base import Weights
from regraft.models.scaling import FeatureScaling
from regraft.training.bundle_checks import check_parts

FORMAT = 1

_MANIFEST = "manifest.json"
_SCALING = "scaling.safetensors"
_CLUSTERS = "clusters.safetensors"
_FEATURE_MEANS = "feature_means.safetensors"
_FITTED = "fitted.safetensors"
_ADAPTED = "adapted.safetensors"
_SAMPLE = "sample.npz"
_MEMORY = "memory/{}.npz"


class _Manifest(Stored):
    format: int
    architecture: Architecture
    calibration: Summary
    memory_kind: str
    memories: int = Field(ge=1, le=MOST_MEMORIES)
    adapted: bool
    has_sample: bool


@dataclass(frozen=True, eq=False)
class Bundle:
    source: Source
    version: Version

    def to_bytes(self) -> bytes:
        """The same bundle always gives the same bytes."""
        source, memory = self.source, self.version.memory
        fitted, current = map(encode_weights, (source.fitted_weights, self.version.weights))
        manifest = _Manifest(
            format=FORMAT,
            architecture=source.architecture,
            calibration=source.calibration.summary,
            memory_kind=source.memory_kind,
            memories=len(memory),
            adapted=current != fitted,
            has_sample=source.sample is not None,
        )
        members = {
            _MANIFEST: manifest.model_dump_json(indent=1).encode(),
            _SCALING: _encode_arrays(source.scaling),
            _CLUSTERS: _encode_arrays(source.calibration.clusters),
            _FEATURE_MEANS: _encode_arrays(source.calibration.feature_means),
            _FITTED: fitted,
            **({_ADAPTED: current} if manifest.adapted else {}),
            **({_SAMPLE: to_npz(source.sample.graph)} if source.sample else {}),
            **{_MEMORY.format(at): sketch.to_bytes() for at, sketch in enumerate(memory)},
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            source, version = _read(open_zip(data))
            check_parts(source, version)
        except ValidationError as fault:
            raise _damaged(describe_faults(fault.errors())) from None
        except (*ZIP_FAULTS, KeyError, TypeError, SafetensorError, InvalidGraphError) as fault:
            raise _damaged(str(fault)) from None
        return cls(source, version)


def encode_weights(weights: Weights) -> bytes:
    return safetensors.torch.save({name: value.contiguous() for name, value in weights.items()})


def decode_weights(data: bytes) -> dict[str, torch.Tensor]:
    return safetensors.torch.load(data)


def _encode_arrays(record: object) -> bytes:
    # safetensors would store a transposed array in memory order, and say nothing.
    return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in vars(record).items()})


def _read(archive: zipfile.ZipFile) -> tuple[Source, Version]:
    document = json.loads(archive.read(_MANIFEST))
    if document["format"] != FORMAT:
        raise InvalidBundleError(
            f"the bundle has format {quoted(document['format'])}, and this release reads format "
            f"{FORMAT}; upgrade regraft"
        )

    def arrays(member: str) -> dict[str, np.ndarray]:
        return safetensors.numpy.load(archive.read(member))

    manifest = _Manifest.model_validate(document)
    fitted = decode_weights(archive.read(_FITTED))
    source = Source(
        architecture=manifest.architecture,
        scaling=FeatureScaling(**arrays(_SCALING)),
        fitted_weights=fitted,
        calibration=Calibration(
            manifest.calibration,
            Clusters(**arrays(_CLUSTERS)),
            FeatureMeans(**arrays(_FEATURE_MEANS)),
        ),
        sample=Sample(from_npz(archive.read(_SAMPLE))) if manifest.has_sample else None,
        memory_kind=manifest.memory_kind,
    )
    weights = decode_weights(archive.read(_ADAPTED)) if manifest.adapted else fitted
    memory = (archive.read(_MEMORY.format(at)) for at in range(manifest.memories))
    return source, Version(weights, tuple(map(Sketch.from_bytes, memory)))


def _damaged(cause: str) -> InvalidBundleError:
    return InvalidBundleError(f"the bundle is damaged, or is not a .regraft file: {cause[:300]}")
