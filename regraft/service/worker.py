"""The worker: claim a domain, run the step, commit the outcome."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from regraft.adaptation.step import step
from regraft.diagnostics.probes import add_probe
from regraft.errors import RegraftError, UnavailableError
from regraft.graphs.formats import from_npz
from regraft.service.labels import Answers, labelled_domains
from regraft.service.library import Library
from regraft.service.stores.base import Store
from regraft.service.stores.records import Claim, Result

MOST_ATTEMPTS = 6
_IDLE_SECONDS = 0.1
_RETRY_SECONDS = 2.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worker:
    store: Store
    library: Library
    lease_seconds: float = 10.0

    def run_forever(self) -> None:
        while True:
            try:
                if not self.work_once():
                    time.sleep(_IDLE_SECONDS)
            except UnavailableError as fault:
                log.error("%s", fault)
                time.sleep(_RETRY_SECONDS)

    def work_once(self) -> bool:
        """Take one domain to its end. False if none was waiting."""
        claim = self.store.claim(self.lease_seconds)
        if claim is None:
            return False
        label = f"{claim.model.view.name}/{claim.domain.view.name}"
        try:
            with self._renewing(claim):
                result = self._adapt(claim)
        except Exception as fault:
            expected = isinstance(fault, RegraftError)
            error = str(fault) if expected else f"{type(fault).__name__}: {fault}"
            log.error("%s failed: %s", label, error, exc_info=not expected)
            self.store.fail(claim, error)
            if not expected and self.library.device.type == "cuda":
                raise  # many CUDA errors last as long as the process, so a new one must take over
        except BaseException:  # told to stop
            self.store.release(claim)
            raise
        else:
            if self.store.commit(claim, result):
                log.info("%s %s. %s", label, result.view.decision, result.view.reason)
            else:
                log.info("%s: the model changed meanwhile, so this outcome was dropped", label)
        if not self.store.has_model(claim.model):  # removed meanwhile: take back our blobs
            self.library.blobs.remove_model(claim.model.id)
        return True

    def _adapt(self, claim: Claim) -> Result:
        model, view, library = claim.model, claim.domain.view, self.library
        if view.attempts > MOST_ATTEMPTS:
            raise RegraftError(
                f"a worker died on this domain {MOST_ATTEMPTS} times; it may need more memory"
            )
        began = time.monotonic()
        current = self.store.version(model, model.view.version)
        probes = library.pool(current.probe_blobs)
        graph = from_npz(library.blobs.get(claim.domain.graph_blob))
        outcome = step(
            library.source(model),
            library.version(current),
            probes,
            replace(graph, warnings=tuple(view.warnings)),
            view.settings,
            library.device,
            labelled_domains(self.store, library.blobs, model),
        )
        answers = Answers(outcome.log_p_before, outcome.log_p_after)
        seconds = round(time.monotonic() - began, 3)
        result = Result(
            view=view.model_copy(update={**dict(outcome.report), "seconds": seconds}),
            answers_blob=library.blobs.put(model.id, answers.to_bytes()),
            probe_blobs=library.save_pool(model.id, add_probe(probes, outcome.probe)),
        )
        if outcome.version is None:
            return result
        weights, memory = library.save_version(model.id, outcome.version)
        return replace(result, weights_blob=weights, memory_blobs=tuple(memory))

    @contextmanager
    def _renewing(self, claim: Claim) -> Iterator[None]:
        """Keep the lease for as long as the work takes."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(self.lease_seconds / 5):
                try:
                    self.store.renew(claim, self.lease_seconds)
                except UnavailableError as fault:
                    log.error("%s", fault)

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
