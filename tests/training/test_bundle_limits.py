import contextlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from regraft.errors import BusyError, InvalidInputError, TooLargeError
from regraft.graphs.graph import Graph
from regraft.limits import Limits, limited
from regraft.memory import pool
from regraft.models.scaling import FeatureScaling
from regraft.training import assembly, bundle_checks
from regraft.training.bundle import Bundle
from tests.hostile import MIB, budgeted, hostile_bundles, peak_of, peak_of_refusal, unzipped, zipped
from tests.mutations import mutated


@pytest.fixture(scope="module")
def valid(bundle):
    data = bundle.to_bytes()
    Bundle.from_bytes(data)  # so that what is imported on first use is not measured
    return data


def test_hostile_bundles_are_refused_before_memory_is_taken(valid):
    peaks = {k: peak_of_refusal(Bundle.from_bytes, f()) for k, f in hostile_bundles(valid).items()}
    assert [name for name, peak in peaks.items() if peak > 32 * MIB] == []


def test_archives_in_a_bundle_count_towards_one_limit(valid):
    data = hostile_bundles(valid)["archives that fit only one at a time"]()
    with budgeted(), pytest.raises(TooLargeError, match=r"archives in it .*--max-unpacked"):
        Bundle.from_bytes(data)


def test_the_limits_on_domains_do_not_apply_to_a_bundles_graphs(valid):
    with budgeted(nodes=1, edges=1) as claims:
        peak = peak_of(lambda: Bundle.from_bytes(valid))
    assert peak / 2 < sum(claims) < 4 * peak


@pytest.mark.parametrize("error", [BusyError, TooLargeError])
def test_a_refused_claim_is_not_taken_for_damage(valid, error):
    with budgeted() as claims:
        Bundle.from_bytes(valid)
    for allowed in range(len(claims)):
        left = iter(range(allowed))

        def charge(size, left=left):
            if next(left, None) is None:
                raise error("refused")

        with limited(Limits(), charge), pytest.raises(error, match=r"^refused$"):
            Bundle.from_bytes(valid)


def test_what_fitting_and_adapting_store_is_well_within_the_bounds():
    assert 4 * max(assembly.SAMPLE_NODES, pool.MEMORY_NODES) <= bundle_checks.MOST_STORED_NODES
    assert 4 * max(assembly._SAMPLE_EDGES, pool._MOST_EDGES) <= bundle_checks.MOST_STORED_EDGES


def test_an_empty_sample_that_scaling_would_fill_is_refused():
    sample = Graph(sparse.csr_array((4096, 10_000), dtype=np.float32), np.zeros((2, 0), int))
    scaling = FeatureScaling(np.zeros(10_000), np.ones(10_000))
    bundle_checks.check_filling(sample, scaling)
    with pytest.raises(ValueError, match="centres columns"):
        bundle_checks.check_filling(sample, replace(scaling, centre=np.ones(10_000)))


@given(data=st.data())
def test_a_mutated_member_gives_a_bundle_or_our_error(valid, data):
    members = unzipped(valid)
    name = data.draw(st.sampled_from(sorted(members)))
    if name.endswith(".npz"):
        arrays = unzipped(members[name])
        array = data.draw(st.sampled_from(sorted(arrays)))
        changed = zipped(arrays | {array: data.draw(mutated(arrays[array], within=200))})
    else:
        changed = data.draw(mutated(members[name], within=1500))
    with budgeted(), contextlib.suppress(InvalidInputError):
        Bundle.from_bytes(zipped(members | {name: changed}))
