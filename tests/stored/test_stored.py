"""What any release stored must open, whole, in this one. Fixtures are never rewritten."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import regraft
from regraft.models.backbones import BACKBONES
from regraft.models.composites import COMPOSITES
from regraft.training.bundle import Bundle
from tests.stored.history import TAUGHT, M, live, sample_graph, small_bundle, witness
from tests.stored.models import FOLDER, KINDS
from tests.stored.procedure import STORES, Site
from tests.support import parse, predicted

FIXTURES = sorted((Path(__file__).parent / "fixtures").iterdir())
each_release = pytest.mark.parametrize("release", FIXTURES, ids=lambda path: path.name)


def assert_holds(now, then, where=""):
    """Later releases may add fields, and round differently."""
    if isinstance(then, dict):
        for key in then:
            assert_holds(now[key], then[key], f"{where}.{key}")
    elif isinstance(then, list):
        for at, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{at}]")
    else:
        assert now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then), where


def assert_goes_on(api, worker):
    while worker.work_once():
        worker.tidy()
    *_, running, queued = api.get(f"{M}/domains").json()["items"]
    assert (running["decision"], running["version"], running["attempts"]) == ("proposed", 4, 2)
    assert queued["decision"] == "kept"
    revisited = [domain["name"] for domain in api.get(f"{M}/forgetting").json()["domains"]]
    assert revisited == ["source", "corrected", "trained", "kept", "queued"]
    for version in range(5):
        Bundle.from_bytes(api.get(f"{M}/versions/{version}/bundle").content)


def assert_has_its_labelled_memory(api):
    download = api.get(f"{TAUGHT}/versions/{api.get(TAUGHT).json()['version']}/bundle").content
    assert [sample.name for sample in Bundle.from_bytes(download).version.labelled] == ["labelled"]


@each_release
def test_a_stored_bundle_gives_the_answers_that_it_gave(release):
    bundle = Bundle.from_bytes((release / "adapted.regraft").read_bytes())
    then = json.loads((release / "adapted.json").read_text())
    now = np.exp(predicted(bundle.source, bundle.version, parse(**then["graph"])))
    np.testing.assert_allclose(now, then["probabilities"], atol=1e-4)
    version = bundle.version
    corrections = version.corrections or [p for p in version.profiles[:1] if p.correction]
    assert (len(version.memory), len(corrections)) == (3, 1)
    assert bundle.source.sample.graph.num_nodes == 80


@pytest.mark.parametrize("kind", sorted({*BACKBONES, *COMPOSITES, *KINDS} - {"appnp"}))
def test_each_kind_of_network_answers_as_it_did_and_goes_on(kind):
    model = regraft.load(FOLDER / f"{kind}.regraft", device="cpu")
    then = json.loads((FOLDER / f"{kind}.json").read_text())
    now = model.predict(then["graph"]).probabilities
    np.testing.assert_allclose(now, then["probabilities"], atol=1e-4)
    report = model.adapt(then["graph"], method="gcal", gate="off")
    assert report.decision == "adapted" and report.shift.kinds["features"] is not None


@each_release
@pytest.mark.parametrize("kind", STORES)
def test_a_stored_store_shows_what_it_showed_and_goes_on(release, kind, tmp_path):
    shutil.unpack_archive(release / f"{kind.lower()}.tar.xz", tmp_path / "backup", filter="data")
    then = json.loads((tmp_path / "backup" / "seen.json").read_text())
    site = Site(kind, tmp_path / "site")
    site.restore(tmp_path / "backup")
    with site.running() as (api, worker):
        assert_holds(witness(api, then["graph"]), then["seen"])
        if "taught" in then:
            assert_holds(witness(api, then["graph"], TAUGHT), then["taught"])
            assert_has_its_labelled_memory(api)
        assert_goes_on(api, worker)


@pytest.mark.parametrize("kind", STORES)
def test_a_store_of_format_2_is_closed_to_its_release_and_its_labels_teach(kind, tmp_path):
    release = Path(__file__).parent / "fixtures" / "bundle-1-store-2"
    shutil.unpack_archive(release / f"{kind.lower()}.tar.xz", tmp_path / "backup", filter="data")
    site = Site(kind, tmp_path / "site")
    site.restore(tmp_path / "backup")
    with site.running() as (api, worker):
        assert site.format() == 3
        pins = ("#1", "corrected")
        replies = [
            api.post(f"{M}/predict", json=sample_graph(), params={"domain": d}) for d in pins
        ]
        assert replies[0].json()["domain"] == "#1" and "no names" in replies[1].json()["error"]

        measured = api.post(f"{M}/domains/corrected/rerun").json()["measured"]
        while worker.work_once():
            pass
        again, newest = (api.get(M + path).json() for path in ("/domains/corrected", "/versions"))
        assert again["measured"] == measured and again["experts"][0]["labels"] == 40
        assert newest["items"][-1]["learnt_from"] == ["corrected"]
        [row] = worker.store.database.reader.get("models", ["m"])
        assert json.loads(row)["format"] == 2
        Bundle.from_bytes(api.get(f"{M}/versions/{again['version']}/bundle").content)


@pytest.mark.parametrize("kind", STORES)
def test_a_backup_of_a_running_site_restores_it_as_it_was(kind, tmp_path):
    lost, restored = Site(kind, tmp_path / "lost"), Site(kind, tmp_path / "restored")
    with lost.running() as (api, worker):
        live(api, worker, small_bundle(), small_bundle(seed=1))
        lost.back_up(tmp_path / "backup")
        then = witness(api, sample_graph())
        api.delete(M)
    restored.restore(tmp_path / "backup")
    with restored.running() as (api, worker):
        assert witness(api, sample_graph()) == then
        assert_has_its_labelled_memory(api)
        assert_goes_on(api, worker)
    with restored.running() as (api, _):  # what was restored is durable in its turn
        assert len(api.get(f"{M}/versions").json()["items"]) == 5
