"""What the stored versions, the ledger and the blobs must agree on. Checks yield violations."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks.operations import workload
from benchmarks.operations.api import Api, graph_request
from benchmarks.operations.cluster import Cluster
from regraft.errors import RegraftError
from regraft.models.devices import CPU
from regraft.schemas import Version
from regraft.service.store.state import ModelState
from regraft.training.bundle import Bundle


def versions_predict(api: Api, model: str) -> Iterator[str]:
    """Each one's download must answer as the server does."""
    graph = workload.domain(0)
    for number in (version.version for version in api.listed(Version, f"{model}/versions")):
        download = api.get(f"{model}/versions/{number}/bundle")
        served = api.post(f"{model}/predict", **graph_request(graph, {"version": number}))
        if refused := [reply.text for reply in (download, served) if not reply.is_success]:
            yield f"{model}: version {number}: {refused[0]}"
            continue
        try:
            bundle = Bundle.from_bytes(download.content)
        except RegraftError as fault:
            yield f"{model}: version {number}: {fault}"
            continue
        classifier = bundle.source.classifier(bundle.version, CPU)
        log_p = classifier.log_probabilities(bundle.source.architecture.conform(graph))
        if not np.allclose(np.exp(log_p), served.json()["probabilities"], atol=1e-4):
            yield f"{model}: version {number} answers otherwise once downloaded"


def ledger_matches_records(cluster: Cluster) -> Iterator[str]:
    for state in cluster.storage.store.read_all():
        rows = state.session.scan(state.references.table, None)
        counted, recounted = Counter({key: int(count) for key, count in rows}), _recount(state)
        for key in counted | recounted:
            if counted[key] != recounted[key]:
                yield f"{key} is counted {counted[key]} times, and named {recounted[key]} times"


def files_match_records(cluster: Cluster) -> Iterator[str]:
    """It collects every upload that is under way, so nothing else may be running."""
    cluster.storage.collect(0, 0)
    named = {key for state in cluster.storage.store.read_all() for key in _recount(state)}
    paths = (path for path in cluster.blobs.glob("*/*") if path.parent.name != "stores")
    files = {str(path.relative_to(cluster.blobs)) for path in paths}
    yield from (f"{key} is missing" for key in named - files)
    yield from (f"{key} was left behind" for key in files - named)


def _recount(state: ModelState) -> Counter[str]:
    domains, versions = list(state.domains), list(state.versions)
    # A probe goes with its domain, even while versions list it.
    probes = {key for version in versions for key in version.probe_blobs}
    gone = probes - {domain.probe_blob for domain in domains}
    return Counter(key for record in (*domains, *versions) for key in record.blobs - gone)
