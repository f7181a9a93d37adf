"""What every store promises."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import redis

from regraft.errors import BusyError, InvalidInputError, NotFoundError, UnavailableError
from regraft.schemas import (
    Domain,
    Estimate,
    Model,
    ModelSettings,
    PageRequest,
    Rollback,
    Settings,
    ShiftReport,
)
from regraft.service.store import ledger, open_store, publishing, queueing, work
from regraft.service.store.records import (
    Actor,
    DomainRecord,
    ModelRecord,
    Result,
    VersionRecord,
    now,
)
from regraft.service.store.state import ModelState
from tests.programs import on_each_store

pytestmark = on_each_store

EXPIRED = -1
ME = Actor("me")
GUESS = Estimate(value=0.5, low=0, high=1)
SHIFT = ShiftReport(
    w1=0,
    w1_current=0,
    w1_baseline=0,
    shifted=None,
    p_value=1,
    estimated_accuracy=GUESS,
    warnings=[],
)


@pytest.fixture
def connect(store_url):
    """Each call opens the same store anew, as another process would."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(open_store(store_url)))


@pytest.fixture
def store(connect):
    return connect()


def reserved(store, model_id):
    key = f"{model_id}/{time.monotonic_ns()}-{id(store)}"
    store.database.write(lambda session: ledger.reserve(session, [key]))
    return key


def add_model(store, name="m", model_id=None):
    shape = {"classes": [], "features": 1, "feature_names": None, "directed": False}
    view = Model(name=name, version=0, backbone="gcn", metric="accuracy", created_at=now(), **shape)
    model = ModelRecord(id=model_id or name, bundle_hash="", view=view)
    blob = reserved(store, model.id)
    root = VersionRecord(
        version=0, backbone="gcn", bundle_blob=blob, weights_blob=blob, memory_blobs=[]
    )
    return store.add_model(model, root, ME)


def queue(store, model, name, most=100):
    facts = {"method": "auto", "graph_hash": "", "nodes": 1, "edges": 0, "created_at": now()}
    view = Domain(name=name, settings=Settings(), **facts)
    record = DomainRecord(view=view, graph_blob=reserved(store, model.id))
    return store.change(model, queueing.submit, record, most, ME)[1]


def commit(store, claim):
    report = {"decision": "adapted", "shift": SHIFT, "estimated_accuracy_after": GUESS}
    answers, probe, weights = (reserved(store, claim.model.id) for _ in range(3))
    result = Result(claim.domain.view.model_copy(update=report), answers, [probe], weights)
    return store.change(claim.model, work.commit, claim, result)


def status(store, name, model="m"):
    return store.read(model).domain(name).view.status


def test_one_models_domains_run_in_order_and_other_models_run_beside_them(store):
    one, other = add_model(store, "one"), add_model(store, "other")
    for model, name in ((one, "z"), (one, "a"), (other, "b")):
        queue(store, model, name)
    first, second, third = (store.claim(60) for _ in range(3))
    assert (first.domain.view.name, second.domain.view.name, third) == ("z", "b", None)
    assert commit(store, first)
    following = store.claim(60)
    assert (following.domain.view.name, following.current.version) == ("a", 1)


def test_models_take_turns_so_that_a_long_queue_starves_no_other(store):
    busy, quiet = add_model(store, "busy"), add_model(store, "quiet")
    for model, name in ((busy, "a"), (busy, "b"), (busy, "c"), (quiet, "x")):
        queue(store, model, name)
    assert [commit(store, store.claim(60)).name for _ in range(4)] == ["a", "x", "b", "c"]


def test_a_queued_domain_survives_closing_the_store(store, connect):
    queue(store, add_model(store), "a")
    store.close()
    assert connect().claim(60).domain.view.name == "a"


def test_of_workers_that_claim_at_once_one_gets_the_domain(connect):
    stores = [connect() for _ in range(8)]
    queue(stores[0], add_model(stores[0]), "a")
    with ThreadPoolExecutor(8) as pool:
        assert sum(claim is not None for claim in pool.map(lambda s: s.claim(60), stores)) == 1


def test_of_servers_that_take_the_same_domains_at_once_one_queues_each(connect):
    stores = [connect() for _ in range(6)]
    model = add_model(stores[0])
    with ThreadPoolExecutor(6) as pool:
        queued = pool.map(lambda s: sum(queue(s, model, f"d{n}") for n in range(10)), stores)
        assert sum(queued) == stores[0].read("m").queue_length() == 10
    assert [event.view.id for event in stores[0].read("m").events] == list(range(1, 12))


def test_a_domain_delivered_twice_publishes_one_version(store):
    model = add_model(store)
    queue(store, model, "a")
    stale, live = store.claim(EXPIRED), store.claim(60)
    assert not store.change(model, work.renew, stale, 60) and not commit(store, stale)
    store.change(model, work.fail, stale, "too late", 1)
    store.change(model, work.release, stale)
    assert status(store, "a") == "running"
    assert commit(store, live) and not commit(store, live)
    assert [version.version for version in store.read("m").versions] == [0, 1]


def test_a_lease_runs_out_unless_it_is_renewed(store):
    model = add_model(store)
    queue(store, model, "a")
    assert store.change(model, work.renew, claim := store.claim(0.05), 60)
    time.sleep(0.1)
    assert store.claim(60) is None
    assert store.change(model, work.renew, claim, 0.05)
    time.sleep(0.1)
    assert store.claim(60).domain.view.attempts == 2


def test_a_commit_loses_to_a_rollback_even_one_that_was_undone(store):
    model = add_model(store)
    for name in "abc":
        queue(store, model, name)
    commit(store, store.claim(60))
    claim = store.claim(60)
    for version in (0, 1):
        store.change(model, publishing.roll_back, Rollback(version=version), ME)
    assert not commit(store, claim)
    again = store.claim(60).domain.view
    assert (again.name, again.attempts) == ("b", 1)


def test_a_commit_never_lands_in_a_new_model_of_the_same_name(store):
    old = add_model(store, model_id="old")
    queue(store, old, "a")
    claim = store.claim(60)
    store.change(old, ModelState.drop)
    queue(store, add_model(store, model_id="new"), "a")
    for stale in (lambda: commit(store, claim), lambda: queue(store, old, "b")):
        with pytest.raises(NotFoundError):
            stale()
    assert (store.read("m").model.view.version, status(store, "a")) == (0, "queued")


@pytest.mark.parametrize("cancelled", "abc")
def test_a_cancelled_domain_leaves_the_queue_from_any_place_in_it(store, cancelled):
    model = add_model(store)
    for name in "abc":
        queue(store, model, name)
    running = store.claim(60)
    store.change(model, queueing.cancel_or_erase, cancelled, ME)
    assert queue(store, model, cancelled)
    ended = [commit(store, running)]
    while claim := store.claim(60):
        ended.append(commit(store, claim))
    assert "".join(d.name for d in ended if d) == "abc".replace(cancelled, "") + cancelled


def test_a_pause_takes_the_running_domain_back_and_holds_the_queue(store):
    model = add_model(store)
    queue(store, model, "a")
    claim = store.claim(60)
    store.change(model, publishing.change_settings, ModelSettings(paused=True), ME)
    assert (commit(store, claim), status(store, "a"), store.claim(60)) == (None, "queued", None)
    store.change(model, publishing.change_settings, ModelSettings(paused=False), ME)
    assert commit(store, store.claim(60)).attempts == 1


def test_a_full_queue_takes_a_repeat_but_nothing_new(store):
    model = add_model(store)
    assert queue(store, model, "a", most=1) and not queue(store, model, "a", most=1)
    with pytest.raises(BusyError):
        queue(store, model, "b", most=1)


def test_labels_that_arrive_during_the_work_outlast_the_commit(store):
    model = add_model(store)
    queue(store, model, "a")
    claim = store.claim(60)
    assert store.change(model, queueing.swap_labels, claim.domain, b"\xff\x00first", ME)
    assert not store.change(model, queueing.swap_labels, claim.domain, b"second", ME)
    commit(store, claim)
    state = store.read("m")
    assert (state.domain("a").labels_revision, state.labels("a")) == (1, b"\xff\x00first")


def test_a_change_that_raises_leaves_nothing(store):
    def half_done(state):
        state.show(paused=True)
        raise InvalidInputError("no")

    with pytest.raises(InvalidInputError):
        store.change(add_model(store), half_done)
    assert not store.read("m").model.view.paused


def test_pages_run_both_ways_and_a_changed_row_keeps_its_place(store):
    model = add_model(store)
    for name in ("c", "10", "a", "9"):
        queue(store, model, name)
    store.claim(60)

    def names(**page):
        return [d.view.name for d in store.read("m").domains.page(PageRequest(**page))]

    assert (names(), names(limit=2, after="c")) == (["c", "10", "a", "9"], ["10", "a"])
    assert (names(order="desc", after="a"), names(after="9")) == (["10", "c"], [])
    with pytest.raises(InvalidInputError, match="after"):
        names(after="b")


def test_a_record_cannot_name_a_blob_that_was_given_up(store):
    model = add_model(store)
    key = reserved(store, model.id)
    assert store.database.write(lambda session: ledger.abandon(session, [key])) == [key]
    late = store.read("m").version().changed(weights_blob=key)
    with pytest.raises(UnavailableError, match="took too long"):
        store.change(model, publishing.add_root, late, "other", ME)


def test_a_record_of_a_newer_format_is_refused_by_name(store):
    newer = add_model(store).changed(format=3)
    store.database.write(lambda s: s.put("models", "m", newer.model_dump_json().encode()))
    with pytest.raises(UnavailableError, match=r"has format 3.*upgrade regraft"):
        store.read("m")


def test_a_newer_store_is_refused_on_opening_and_by_those_who_have_it_open(store, store_url):
    model = add_model(store)
    if store_url.startswith("redis"):
        with redis.Redis.from_url(store_url) as client:
            client.set("regraft:format", 4)
    else:
        with closing(sqlite3.connect(store_url.removeprefix("sqlite:///"))) as connection:
            connection.execute("PRAGMA user_version = 4")
    with pytest.raises(InvalidInputError, match=r"has format 4.*upgrade regraft"):
        open_store(store_url)
    with pytest.raises(UnavailableError, match="upgrade regraft"):
        queue(store, model, "a")
