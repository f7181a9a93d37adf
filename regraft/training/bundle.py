"""The ``.regraft`` file: a zip of JSON, safetensors and ``.npz`` members. It holds no code."""

import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

from pydantic import Field, StrictInt, ValidationError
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

Part = TypeVar("Part")

_MANIFEST = "manifest.json"
_SCALING = "scaling.safetensors"
_LANDMARKS = "landmarks.safetensors"
_CALIBRATION = "calibration.safetensors"
_FITTED = "fitted.safetensors"
_ADAPTED = "adapted.safetensors"
_SAMPLE = "sample.npz"
_MEMORY = "memory/{}.npz"


class _Manifest(Stored):
    format: StrictInt
    architecture: Architecture
    calibration: Summary
    memory_kind: str
    memories: int = Field(ge=1, le=MOST_MEMORIES)
    adapted: bool
    has_sample: bool

    @property
    def denied_members(self) -> set[str]:
        """Passing over one of these would serve another model than the file holds."""
        declared = {_ADAPTED: self.adapted, _SAMPLE: self.has_sample}
        return {_MEMORY.format(self.memories), *(name for name in declared if not declared[name])}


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
        except (*ZIP_FAULTS, InvalidGraphError) as fault:
            raise _damaged(str(fault)) from None
        return cls(source, version)


def _read(archive: zipfile.ZipFile) -> tuple[Source, Version]:
    def member(name: str, decode: Callable[[bytes], Part]) -> Part:
        if name not in archive.namelist():
            raise _damaged(f"it has no {name}")
        try:
            return decode(archive.read(name))
        except ValidationError as fault:
            raise _damaged(f"{name}: {describe_faults(fault.errors())}") from None
        except (*ZIP_FAULTS, KeyError, TypeError, SafetensorError, InvalidGraphError) as fault:
            raise _damaged(f"{name}: {fault}") from None

    manifest = member(_MANIFEST, _read_manifest)
    if denied := sorted(manifest.denied_members.intersection(archive.namelist())):
        raise _damaged(f"it holds {denied[0]}, and {_MANIFEST} says that it does not")
    memory = tuple(member(_MEMORY.format(at), Sketch.from_bytes) for at in range(manifest.memories))
    read_version = partial(decode_version, memory=memory)
    fitted = member(_FITTED, read_version)
    source = Source(
        architecture=manifest.architecture,
        scaling=member(_SCALING, partial(decode_record, FeatureScaling)),
        landmarks=member(_LANDMARKS, partial(decode_record, Landmarks)),
        fitted_weights=fitted.weights,
        calibration=member(
            _CALIBRATION, partial(decode_record, Calibration, summary=manifest.calibration)
        ),
        sample=Sample(member(_SAMPLE, from_npz)) if manifest.has_sample else None,
        memory_kind=manifest.memory_kind,
    )
    return source, member(_ADAPTED, read_version) if manifest.adapted else fitted


def _read_manifest(data: bytes) -> _Manifest:
    document = json.loads(data)
    number = document.get("format") if isinstance(document, dict) else None
    if isinstance(number, int) and number != FORMAT:
        raise InvalidBundleError(
            f"the bundle has format {quoted(number)}, and this release reads format "
            f"{FORMAT}; upgrade regraft"
        )
    return _Manifest.model_validate(document)


def _damaged(cause: str) -> InvalidBundleError:
    return InvalidBundleError(f"the bundle is damaged, or is not a .regraft file: {cause[:300]}")
