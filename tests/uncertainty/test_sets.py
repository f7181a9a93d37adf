import numpy as np
import pytest

from regraft.uncertainty import conformal
from regraft.uncertainty.conformal import Conformity, cut_off


def coverage(drift, labels=60):
    rng, domains, covered = np.random.default_rng(0), [], []
    for at in range(16):
        values = rng.normal(-drift * at, size=2000)
        if domains:
            covered.append((values >= cut_off(domains, 0.9)).mean())
        domains.append(Conformity(values[:labels], np.ones(labels)))
    return np.mean(covered[5:])


def test_without_drift_sets_cover_as_asked():
    assert coverage(0) == pytest.approx(0.9, abs=0.025)


def test_misses_make_later_sets_larger(monkeypatch):
    adaptive = coverage(0.1)
    monkeypatch.setattr(conformal, "_STEP", 0)
    assert adaptive > 0.86 > 0.84 > coverage(0.1)


def test_a_coverage_needs_labels_enough():
    domains = [Conformity(np.arange(20.0), np.ones(20))]
    assert cut_off(domains, 0.99) is None and 0 <= cut_off(domains, 0.9) <= 2
