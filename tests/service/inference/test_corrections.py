"""A version's corrections go wherever the version goes."""

import numpy as np

from regraft.adaptation.step import step
from regraft.schemas import Settings
from regraft.training.bundle import Bundle
from tests.support import WORLD, document, steady

M = "/v1/models/m"
A, B = (steady(n, nodes=300, means=WORLD.translated(0.8, towards=n).means) for n in (0, 1))


def answers(api, model=M, **query):
    replies = (api.post(f"{model}/predict", json=document(g), params=query) for g in (A, B))
    return [reply.json()["probabilities"] for reply in replies]


def corrections(api, version):
    bundle = Bundle.from_bytes(api.get(f"{M}/versions/{version}/bundle").content)
    return [profile.correction for profile in bundle.version.profiles]


def test_they_survive_download_upload_restart_and_rollback(api, adapt, bundle, serve):
    adapt("a", A, method="auto")
    first = answers(api)
    direct = step(bundle.source, bundle.version, (), A, Settings(gate="off"))
    np.testing.assert_array_equal(np.float32(first[0]), np.exp(direct.log_p_after))
    adapt("b", B, method="auto")
    second = answers(api)
    assert [len(corrections(api, version)) for version in range(3)] == [0, 1, 2]
    assert answers(api, version=0) != first != second

    api.put("/v1/models/copy", content=api.get(f"{M}/versions/2/bundle").content)
    with serve() as restarted:
        assert answers(restarted) == answers(restarted, "/v1/models/copy") == second
        restarted.post(f"{M}/rollback")
        assert answers(restarted) == first

    api.delete(f"{M}/domains/b")  # or its repeat would be judged together with it
    adapt("b-again", B, method="auto")
    assert len(corrections(api, 3)) == 2 and answers(api) == second


def test_a_method_that_makes_none_keeps_those_of_earlier_domains(api, adapt):
    adapt("a", A, method="auto")
    adapt("b", B, method="tent")
    [before], [after, _] = corrections(api, 1), corrections(api, 2)
    np.testing.assert_array_equal(before.rescoring.offsets, after.rescoring.offsets)
