import pytest

from benchmarks.operations import soak
from benchmarks.operations.forking import Forked


@pytest.mark.system
def test_a_stream_under_a_tight_retention_is_done_and_leaves_no_stray_blob(tmp_path, store):
    retention = {"graphs": 4, "versions": 2, "domains": 5, "events": 10}
    findings = soak.run(tmp_path, store, domains=20, retention=retention, launch=Forked)
    # The other targets compare times and sizes, which so short a run does not settle.
    assert findings.violations[soak.ALL_DONE] == findings.violations[soak.ALL_AGREE] == []
