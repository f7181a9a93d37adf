"""What every store promises."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from regraft.errors import InvalidInputError, NotFoundError
from regraft.schemas import Domain, Model, Settings
from regraft.service.stores import open_storage
from regraft.service.stores.records import DomainRecord, ModelRecord, Result, VersionRecord, now

EXPIRED = -1


@pytest.fixture(params=["sqlite:///{folder}/store.db"])
def connect(request, tmp_path):
    """Each call opens the same store anew, as another process would."""
    with ExitStack() as stack:
        url = request.param.format(folder=tmp_path)
        yield lambda: stack.enter_context(closing(open_storage(url, str(tmp_path / "blobs"))[0]))


def add_model(store, name="m", model_id=None):
    shape = {"classes": [], "features": 1, "feature_names": None, "directed": False}
    view = Model(name=name, version=0, backbone="gcn", metric="accuracy", created_at=now(), **shape)
    root = VersionRecord(version=0, weights_blob="root", memory_blobs=[])
    return store.add_model(ModelRecord(id=model_id or name, bundle_blob="", view=view), root)


def queue(store, model, name):
    facts = {"method": "auto", "graph_hash": "", "nodes": 1, "edges": 0, "created_at": now()}
    view = Domain(name=name, settings=Settings(), **facts)
    store.queue_domain(model, DomainRecord(view=view, graph_blob=""))


def commit(store, claim):
    return store.commit(claim, Result(claim.domain.view, "answers", [], weights_blob="new"))


def test_one_models_domains_run_in_order_and_other_models_run_beside_them(connect):
    store = connect()
    one, other = add_model(store, "one"), add_model(store, "other")
    for model, name in ((one, "z"), (one, "a"), (other, "b")):
        queue(store, model, name)
    first, second, third = (store.claim(60) for _ in range(3))
    assert (first.domain.view.name, second.domain.view.name, third) == ("z", "b", None)
    assert commit(store, first)
    following = store.claim(60)
    assert (following.domain.view.name, following.model.view.version) == ("a", 1)


def test_a_queued_domain_survives_closing_the_store(connect):
    store = connect()
    queue(store, add_model(store), "a")
    store.close()
    assert connect().claim(60).domain.view.name == "a"


def test_of_workers_that_claim_at_once_one_gets_the_domain(connect):
    stores = [connect() for _ in range(8)]
    queue(stores[0], add_model(stores[0]), "a")
    with ThreadPoolExecutor(8) as pool:
        assert sum(claim is not None for claim in pool.map(lambda s: s.claim(60), stores)) == 1


def test_a_domain_delivered_twice_publishes_one_version(connect):
    store = connect()
    model = add_model(store)
    queue(store, model, "a")
    stale, live = store.claim(EXPIRED), store.claim(60)
    assert not store.renew(stale, 60) and not commit(store, stale)
    store.fail(stale, "too late")
    store.release(stale)
    assert store.domain(model, "a").view.status == "running"
    assert commit(store, live) and not commit(store, live)
    assert [version.version for version in store.versions(model)] == [0, 1]


def test_a_commit_never_lands_in_a_new_model_of_the_same_name(connect):
    store = connect()
    old = add_model(store, model_id="old")
    queue(store, old, "a")
    claim = store.claim(60)
    store.remove_model(old)
    new = add_model(store, model_id="new")
    queue(store, new, "a")
    assert not commit(store, claim)
    assert (store.model("m").view.version, store.domain(new, "a").view.status) == (0, "queued")
    with pytest.raises(NotFoundError):
        queue(store, old, "b")


def test_labels_that_arrive_during_the_work_outlast_the_commit(connect):
    store = connect()
    model = add_model(store)
    queue(store, model, "a")
    claim = store.claim(60)
    assert store.swap_labels(model, "a", 0, b"first")
    assert not store.swap_labels(model, "a", 0, b"second")
    commit(store, claim)
    assert (store.domain(model, "a").labels_revision, store.labels(model, "a")) == (1, b"first")


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 2", "has format 2"), ("CREATE TABLE t (c)", "another program's")],
)
def test_a_newer_or_foreign_sqlite_file_is_refused_untouched(tmp_path, statement, message):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(statement)
    before = path.read_bytes()
    with pytest.raises(InvalidInputError, match=message):
        open_storage(f"sqlite:///{path}", None)
    assert path.read_bytes() == before
