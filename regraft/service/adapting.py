"""One claimed domain, from its blobs through the step to what a worker commits."""

import time
from dataclasses import replace

from regraft.adaptation.step import step
from regraft.diagnostics.probes import add_probe
from regraft.service.blobs import Upload
from regraft.service.history import History
from regraft.service.labels import Answers
from regraft.service.library import Library, add_labelled, add_pool
from regraft.service.stores.records import Claim, Result
from regraft.service.stores.state import ModelState
from regraft.training.encoding import encode_version


def adapt(library: Library, claim: Claim, upload: Upload) -> Result:
    """Changes nothing. The new blobs gather in ``upload``."""
    began, view, current = time.monotonic(), claim.domain.view, claim.current
    state = ModelState(library.storage.store.database.reader, claim.model)
    probe_blobs = state.references.live(current.probe_blobs)
    version, probes = library.version(current), library.pool(probe_blobs)
    past = History(state, library, claim).past(version)
    assert claim.domain.graph_blob is not None
    outcome = step(
        library.source(current),
        version,
        probes,
        replace(library.graph(claim.domain.graph_blob), warnings=tuple(view.warnings)),
        view.settings,
        library.device,
        past,
    )
    stored = dict(zip((*version.memory, *probes), current.memory_blobs + probe_blobs, strict=True))
    seconds = round(time.monotonic() - began, 3)
    view = view.model_copy(update={**dict(outcome.report), "seconds": seconds})
    result = Result(view, answers_blob=None, probe_blobs=probe_blobs, turn=past.turn)
    if past.turn == "first":
        answers = Answers(outcome.log_p_before, outcome.log_p_after, outcome.record)
        result = replace(
            result,
            answers_blob=upload.add(answers.to_bytes()),
            probe_blobs=add_pool(upload, add_probe(probes, outcome.probe), stored),
        )
    if outcome.version is None:
        return result
    samples = dict(zip(version.labelled, current.labelled_blobs.values(), strict=True))
    return replace(
        result,
        weights_blob=upload.add(encode_version(outcome.version)),
        memory_blobs=tuple(add_pool(upload, outcome.version.memory, stored)),
        labelled_blobs=add_labelled(upload, outcome.version.labelled, samples),
    )
