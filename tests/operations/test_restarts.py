import pytest

from benchmarks.operations import restarts
from benchmarks.operations.forking import Forked
from tests.programs import require


@pytest.mark.system
def test_restarting_each_process_in_turn_loses_no_domain_and_fails_no_prediction(tmp_path):
    require("redis-server")
    findings = restarts.run(tmp_path, rounds=1, launch=Forked)
    assert {t: found for t, found in findings.missed.items() if t != restarts.SERVED_SOON} == {}
    assert len(findings.rows) == 5
