"""What a fault run changes inside a worker: it tells what it is doing, and may lose its fence."""

import json
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from regraft.service.artifacts import Artifacts
from regraft.service.store import work
from regraft.service.store.blobs import Upload
from regraft.service.store.records import Claim, Result
from regraft.service.track_records import TrackRecords
from regraft.service.worker import loop

Phase = Literal["adapting", "storing"]

FENCE = ("lease", "epoch")
_NOTE_BYTES = 512


@dataclass(frozen=True)
class Attempt:
    model: str
    domain: str
    lease: str
    epoch: int
    phase: Phase


def latest_attempt(log: Path) -> Attempt | None:
    """Of the worker that has this log. It may have ended since."""
    with _notes(log).open("a+b") as notes:
        notes.seek(max(0, notes.tell() - _NOTE_BYTES))
        whole = notes.read().split(b"\n")[:-1]
    return Attempt(**json.loads(whole[-1])) if whole else None


def prepare_worker(without: Collection[str], log: Path) -> None:
    """Runs in the worker's process."""
    notes, adapt = os.open(_notes(log), os.O_WRONLY | os.O_APPEND | os.O_CREAT), loop.adapt

    def note(claim: Claim, phase: Phase) -> None:
        names = (claim.model.view.name, claim.domain.view.name)
        attempt = Attempt(*names, claim.lease, claim.model.epoch, phase)
        os.write(notes, f"{json.dumps(vars(attempt))}\n".encode())

    def watched(
        artifacts: Artifacts, records: TrackRecords, claim: Claim, upload: Upload
    ) -> Result:
        note(claim, "adapting")
        result = adapt(artifacts, records, claim, upload)
        note(claim, "storing")
        return result

    loop.adapt = watched
    if "lease" in without:
        work._leased_head = lambda state, claim: state.head()
    if "epoch" in without:
        work._same_epoch = lambda state, claim: True


def _notes(log: Path) -> Path:
    return log.with_suffix(".attempts")
