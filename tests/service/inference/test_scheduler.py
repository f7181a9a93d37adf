"""Batching changes no answer, and no request suffers for its neighbours."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from regraft.errors import InvalidGraphError, NotFoundError
from regraft.graphs.features import compact
from regraft.graphs.formats.archives import write_arrays
from regraft.models.backbones import BACKBONES
from regraft.service.http.routes import inference
from regraft.service.inference.resolver import Resolver
from regraft.service.inference.scheduler import Batcher
from tests.support import (
    WORLD,
    correction_of,
    document,
    drifted,
    steady,
    with_corrections,
)

M = "/v1/models/m"
FAR = [{"means": WORLD.translated(1.5, towards=n).means} for n in (0, 1)]


def assorted():
    weighted, thin = steady(4, nodes=30), steady(5, nodes=40)
    return [
        steady(nodes=50),
        *(steady(seed, nodes=200, **far) for seed in (1, 2) for far in FAR),
        steady(nodes=1),
        drifted(nodes=20).without_edges(),
        replace(weighted, edge_weight=np.linspace(0, 3, weighted.num_edges, dtype=np.float32)),
        replace(thin, x=compact(thin.x * (thin.x > 1.5)), warnings=("its own",)),
    ]


def at_once(resolver, graphs):
    async def run():
        with closing(Batcher(resolver)) as batcher:
            jobs = (batcher.predict("m", graph, "current") for graph in graphs)
            return await asyncio.gather(*jobs, return_exceptions=True)

    with ThreadPoolExecutor(1) as loop_thread:
        return loop_thread.submit(asyncio.run, run()).result()


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("directed", [False, True])
def test_each_graph_of_a_batch_gets_its_own_answer_and_correction(
    serve, worker, bundle, backbone, directed
):
    architecture = bundle.source.architecture.model_copy(
        update={"backbone": backbone, "directed": directed}
    )
    torch.manual_seed(0)
    weights = architecture.new_backbone().weights()
    source = replace(bundle.source, architecture=architecture, fitted_weights=weights)
    corrections = [
        correction_of(source, steady(**far), bias, edge_trust=trust)
        for far, bias, trust in zip(FAR, ((9, 0, 0), (0, 9, 0)), (1.0, 0.5), strict=True)
    ]
    model = replace(bundle, source=source, version=replace(bundle.version, weights=weights))
    with serve() as api:
        api.put(M, content=with_corrections(model, *corrections).to_bytes()).raise_for_status()
    predictor, graphs = Mock(wraps=Resolver(worker.artifacts).resolve("m", "current")), assorted()
    together = at_once(Mock(resolve=lambda *_: predictor), graphs)
    assert (predictor.predict_together.call_count, predictor.predict.call_count) == (1, 0)
    for graph, answer in zip(graphs, together, strict=True):
        alone = predictor.predict(graph)
        np.testing.assert_allclose(answer.log_p, alone.log_p, atol=1e-5)
        assert answer.warnings == alone.warnings
    favoured = [np.exp(answer.log_p).mean(axis=0).round().tolist() for answer in together[1:5]]
    assert favoured == [[1, 0, 0], [0, 1, 0]] * 2


def test_a_bad_graph_fails_alone_and_by_its_own_node_numbers(api, worker):
    good = steady(nodes=9)
    clashing = replace(good, edge_index=np.array([[0, 1], [1, 0]]), edge_weight=np.float32([1, 2]))
    graphs = [good, clashing, replace(good, x=good.x[:, :2]), good]
    first, clash, narrow, last = at_once(Resolver(worker.artifacts), graphs)
    assert isinstance(clash, InvalidGraphError) and "node 0 to node 1" in str(clash)
    assert "have 2 features" in str(narrow)
    np.testing.assert_array_equal(first.log_p, last.log_p)


def test_concurrent_requests_get_the_answers_that_they_get_one_by_one(api):
    def answer(seed, **query):
        body = document(steady(seed, nodes=10 + seed)) | {"node_ids": [*range(seed, 10 + 2 * seed)]}
        return api.post(f"{M}/predict", json=body, params=query).json()

    with ThreadPoolExecutor(16) as pool:
        for seed, reply in enumerate(list(pool.map(answer, range(70)))):
            alone = answer(seed, version=0)
            np.testing.assert_allclose(
                reply.pop("probabilities"), alone.pop("probabilities"), atol=1e-6
            )
            assert reply == alone


def test_a_large_graph_in_a_small_body_is_read_once_and_joins_no_batch(api, monkeypatch):
    monkeypatch.setattr(api.app.state.scheduler.batcher, "predict", pytest.fail)
    monkeypatch.setattr(inference, "parse_graph", parse := Mock(wraps=inference.parse_graph))
    nothing = np.zeros(0, dtype=np.int8)
    parts = {"x_data": nothing, "x_indices": nothing, "x_indptr": np.zeros(5001, dtype=np.int8)}
    body = write_arrays(parts | {"x_shape": np.array([5000, 16]), "edge_index": nothing})
    assert len(api.post(f"{M}/predict", content=body).json()["labels"]) == 5000
    assert parse.call_count == 1


def test_a_small_body_whose_ids_are_costly_to_match_stays_off_the_event_loop(api, monkeypatch):
    monkeypatch.setattr(api.app.state.scheduler.batcher, "predict", pytest.fail)
    body = {"x": [[1] * 16] * 2, "node_ids": ["a" * 1024, 1], "edges": [[1, 1]] * 2500}
    assert len(api.post(f"{M}/predict", json=body).json()["labels"]) == 2


def test_light_batches_use_one_core_and_all_else_keeps_its_own():
    resolver, usual = Mock(), torch.get_num_threads()
    resolver.resolve().predict = lambda _: torch.get_num_threads()
    resolver.resolve().is_light.side_effect = [True, False]
    torch.set_num_threads(3)
    try:
        assert [at_once(resolver, [None]) for _ in range(2)] == [[1], [3]]
    finally:
        torch.set_num_threads(usual)


def test_a_batch_of_many_nodes_is_not_light(api, worker):
    predictor = Resolver(worker.artifacts).resolve("m", "current")
    assert predictor.is_light([steady(nodes=50)] * 32)
    assert not predictor.is_light([steady(nodes=500)] * 64)


def test_all_of_a_batch_learn_that_their_model_is_missing(worker):
    outcomes = at_once(Resolver(worker.artifacts), [steady(nodes=5)] * 2)
    assert [type(outcome) for outcome in outcomes] == [NotFoundError] * 2
