"""The ``.regraft`` file: a zip of JSON, safetensors and ``.npz`` members. It holds no code."""

import io
import json
import zipfile
from dataclasses import dataclass
from typing import Self

from pydantic import Field, ValidationError
from safetensors import SafetensorError

from regraft.adaptation.state import Sample, Source, Version
from regraft.diagnostics.calibration import Calibration, Stored, Summary
from regraft.errors import InvalidBundleError, InvalidGraphError, describe_faults, quoted
from regraft.graphs.archives import ZIP_FAULTS, open_zip
from regraft.graphs.formats import from_npz, to_npz
from regraft.memory.pool import MOST_MEMORIES
from regraft.memory.sketch import Sketch
from regraft.models.architecture import Architecture
from regraft.models.scaling import FeatureScaling
from regraft.models.signatures import Landmarks
from regraft.training.bundle_checks import check_parts
from regraft.training.encoding import decode_record, decode_version, encode_record, encode_version

FORMAT = 1

_MANIFEST = "manifest.json"
_SCALING = "scaling.safetensors"
_LANDMARKS = "landmarks.safetensors"
_CALIBRATION = "calibration.safetensors"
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
        fitted, current = map(encode_version, (Version(source.fitted_weights, ()), self.version))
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
            _SCALING: encode_record(source.scaling),
            _LANDMARKS: encode_record(source.landmarks),
            _CALIBRATION: encode_record(source.calibration),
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


def _read(archive: zipfile.ZipFile) -> tuple[Source, Version]:
    document = json.loads(archive.read(_MANIFEST))
    if document["format"] != FORMAT:
        raise InvalidBundleError(
            f"the bundle has format {quoted(document['format'])}, and this release reads format "
            f"{FORMAT}; upgrade regraft"
        )
    manifest = _Manifest.model_validate(document)
    source = Source(
        architecture=manifest.architecture,
        scaling=decode_record(FeatureScaling, archive.read(_SCALING)),
        landmarks=decode_record(Landmarks, archive.read(_LANDMARKS)),
        fitted_weights=decode_version(archive.read(_FITTED), memory=()).weights,
        calibration=decode_record(
            Calibration, archive.read(_CALIBRATION), summary=manifest.calibration
        ),
        sample=Sample(from_npz(archive.read(_SAMPLE))) if manifest.has_sample else None,
        memory_kind=manifest.memory_kind,
    )
    sketches = (archive.read(_MEMORY.format(at)) for at in range(manifest.memories))
    memory = tuple(map(Sketch.from_bytes, sketches))
    return source, decode_version(archive.read(_ADAPTED if manifest.adapted else _FITTED), memory)


def _damaged(cause: str) -> InvalidBundleError:
    return InvalidBundleError(f"the bundle is damaged, or is not a .regraft file: {cause[:300]}")
