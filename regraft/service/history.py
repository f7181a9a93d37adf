"""What the step is told of a model's stream, gathered with work that does not grow with it."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from regraft.adaptation.past import (
    MOST_GUARDING_DOMAINS,
    MOST_POOLED_DOMAINS,
    Past,
    Turn,
    is_small,
)
from regraft.adaptation.state import Version
from regraft.adaptation.teaching import Arrival, LabelledDomain, labelled_memory
from regraft.diagnostics.scores import can_score
from regraft.errors import LostBlobError
from regraft.graphs.graph import Graph
from regraft.memory.labelled import MOST_LABELLED_DOMAINS, LabelledMemory
from regraft.models.ensemble import UNTAUGHT
from regraft.schemas import PageRequest
from regraft.service.labels import Answers, stored_labels
from regraft.service.library import Library
from regraft.service.stores.records import Claim, DomainRecord
from regraft.service.stores.state import ModelState

_SEARCHED_DOMAINS = 200

log = logging.getLogger(__name__)


class History:
    """Of a claimed domain. That is itself among the done ones only in a rerun."""

    def __init__(self, state: ModelState, library: Library, claim: Claim) -> None:
        self._state, self._library, self._claim = state, library, claim
        self._own = claim.domain
        self._done = [d for d in state.recent_domains(_SEARCHED_DOMAINS) if d.is_done]

    def past(self, version: Version) -> Past:
        """``version`` is the claim's current one."""
        name, labelled = self._own.view.name, self._labelled(version)
        return Past(name, self._turn(), self._guarding(), list(self._small()), labelled)

    def _turn(self) -> Turn:
        if not self._own.is_done:
            return "first"
        is_latest = all(domain.ticket <= self._own.ticket for domain in self._done)
        return "rerun of the latest" if is_latest else "rerun of an earlier one"

    def _guarding(self) -> dict[str, Graph]:
        """The latest few with random labels to be scored by, with those."""
        found: dict[str, Graph] = {}
        for domain in self._done:
            if domain.labels_revision and domain.graph_blob:
                labels = stored_labels(self._state, domain.view).random
                if can_score(self._state.model.view.metric, labels):
                    found[domain.view.name] = replace(
                        self._library.graph(domain.graph_blob), y=labels
                    )
            if len(found) == MOST_GUARDING_DOMAINS:
                break
        return found

    def _small(self) -> Iterator[Graph]:
        if not _is_small(self._own):  # it is pooled with none
            return
        earlier = self._done
        if self._own.is_done:
            page = PageRequest(limit=_SEARCHED_DOMAINS, after=self._own.view.name, order="desc")
            earlier = [domain for domain in self._state.domains.page(page) if domain.is_done]
        for domain in earlier[:MOST_POOLED_DOMAINS]:
            if domain.graph_blob and _is_small(domain):
                with suppress(LostBlobError):
                    yield self._library.graph(domain.graph_blob)

    def _labelled(self, version: Version) -> LabelledMemory | None:
        current = self._claim.current
        if self._own.view.method != "auto":
            return None
        if not self._claim.model.view.learn_from_labels:
            return ()
        found: dict[str, LabelledDomain | None] = {}
        teaching = 0
        for domain in self._candidates():
            name, labels = domain.view.name, stored_labels(self._state, domain.view)
            teaches = labels.given.any() and (domain.graph_blob or name in current.labelled_blobs)
            found[name] = (
                LabelledDomain(labels, partial(self._arrival, domain)) if teaches else None
            )
            if (teaching := teaching + bool(teaches)) == MOST_LABELLED_DOMAINS:
                break
        # A sample whose labels were not found stops counting, unless it came in a bundle.
        gone = [n for n in current.labelled_blobs if current.has_learnt_from(n) and n not in found]
        if not (told := dict.fromkeys(gone) | dict(reversed(found.items()))):
            return None
        return labelled_memory(self._library.source(current), version, told, self._library.device)

    def _candidates(self) -> list[DomainRecord]:
        """Done domains that have had labels, latest first. Those learnt from may be of any age."""
        by_name = {domain.view.name: domain for domain in self._done}
        for name in {*self._claim.current.labelled_blobs, self._own.view.name} - by_name.keys():
            if domain := self._state.domains.find(name):
                by_name[name] = domain
        labelled = (d for d in by_name.values() if d.is_done and d.labels_revision)
        return sorted(labelled, key=lambda domain: domain.ticket, reverse=True)

    def _arrival(self, domain: DomainRecord) -> Arrival | None:
        if not (domain.graph_blob and domain.answers_blob):
            return None
        try:
            answers = Answers.from_bytes(self._library.storage.get(domain.answers_blob))
            graph = self._library.graph(domain.graph_blob)
        except LostBlobError as fault:
            log.warning("the labels of %r are not learnt from: %s", domain.view.name, fault)
            return None
        # Learners that knew these labels already must not be scored by them.
        heard = len(UNTAUGHT) if domain.was_learnt else None
        return Arrival(graph, answers.log_p_before, answers.opinions[:heard])


def _is_small(domain: DomainRecord) -> bool:
    return is_small(domain.view.graphs or domain.view.nodes)
