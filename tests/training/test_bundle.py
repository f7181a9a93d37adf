import io
import json
import zipfile

import numpy as np
import pytest
import safetensors.numpy

from regraft.adaptation.state import Version
from regraft.corrections.class_shares import LINKAGES, Rescoring
from regraft.corrections.features import Repair
from regraft.corrections.profiles import MOST_CORRECTIONS
from regraft.errors import InvalidBundleError
from regraft.graphs.formats import to_npz
from regraft.models.devices import CPU
from regraft.training.bundle import Bundle
from tests.support import (
    FEATURES,
    NO_BOUNDS,
    correction_of,
    drifted,
    npz,
    predicted,
    same_weights,
    steady,
    with_corrections,
)

ADAPTED, CALIBRATION = "adapted.safetensors", "calibration.safetensors"


@pytest.fixture(scope="module")
def corrected(bundle):
    """A bundle with every kind of member."""
    rng = np.random.default_rng(0)
    correction = correction_of(
        bundle.source,
        drifted(),
        repair=Repair(*rng.uniform(0.5, 1.5, (2, FEATURES)), bounds=NO_BOUNDS / 50),
        edge_trust=0.3,
        rescoring=Rescoring(rng.normal(size=LINKAGES), rng.normal(size=(3, LINKAGES)).T),
    )
    return with_corrections(bundle, correction)


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(bundle, name, change):
    parts, buffer = members(bundle.to_bytes()), io.BytesIO()
    parts[name] = change(parts.get(name))
    with zipfile.ZipFile(buffer, "w") as archive:
        for key, data in parts.items():
            if data is not None:
                archive.writestr(key, data)
    return buffer.getvalue()


def manifest(section=None, **fields):
    def change(data):
        document = json.loads(data)
        (document[section] if section else document).update(fields)
        return json.dumps(document)

    return "manifest.json", change


def array(member, name, change):
    def rewrite(data):
        arrays = safetensors.numpy.load(data)
        if (changed := change(arrays.pop(name))) is not None:
            arrays[name] = np.asarray(changed, order="C")
        return safetensors.numpy.save(arrays)

    return member, rewrite


def bias(value):
    return array("fitted.safetensors", "last.bias", lambda _: value)


def correction(name, change):
    return array(ADAPTED, f"corrections.0.{name}", change)


def test_a_bundle_reopens_whole(bundle):
    again = Bundle.from_bytes(bundle.to_bytes())
    assert again.to_bytes() == bundle.to_bytes()
    clusters = again.source.calibration.clusters, bundle.source.calibration.clusters
    np.testing.assert_array_equal(*(found.whitening for found in clusters))
    np.testing.assert_array_equal(
        predicted(again.source, again.version, steady()),
        predicted(bundle.source, bundle.version, steady()),
    )


def test_an_adapted_bundle_keeps_the_fitted_weights_too(bundle):
    adapted = {name: (2 * value.t()).t() for name, value in bundle.version.weights.items()}
    adapted["last.weight"] = adapted["last.weight"].T.contiguous().T  # transposed in memory
    again = Bundle.from_bytes(
        Bundle(bundle.source, Version(adapted, bundle.version.memory)).to_bytes()
    )
    assert same_weights(again.version.weights, adapted)
    assert same_weights(again.source.fitted_weights, bundle.version.weights)


def test_corrections_reopen_in_order_and_give_identical_answers(corrected):
    # More than ten, which would be out of order if their numbers were sorted as text.
    source = corrected.source
    earlier = [correction_of(source, steady(n, nodes=30), bias=(n, 0, 0)) for n in range(11)]
    saved = with_corrections(corrected, *earlier, *corrected.version.corrections)
    again = Bundle.from_bytes(saved.to_bytes())
    assert again.to_bytes() == saved.to_bytes()
    assert [c.rescoring.offsets[0, 0] for c in again.version.corrections[:11]] == list(range(11))
    answers = [predicted(b.source, b.version, drifted()) for b in (corrected, again)]
    np.testing.assert_array_equal(*answers)
    assert not np.allclose(answers[0], source.fitted(CPU).log_probabilities(drifted()), atol=0.1)


@pytest.mark.parametrize("trust", [1, np.float32(0.5)])
def test_an_edge_trust_of_any_type_of_number_is_saved(bundle, trust):
    saved = with_corrections(bundle, correction_of(bundle.source, drifted(), edge_trust=trust))
    assert Bundle.from_bytes(saved.to_bytes()).version.corrections[0].edge_trust == trust


def test_a_bundle_is_weights_and_settings_with_no_code(bundle):
    assert sorted(members(bundle.to_bytes())) == [
        "calibration.safetensors",
        "fitted.safetensors",
        "kinds.safetensors",
        "landmarks.safetensors",
        "manifest.json",
        "memory/0.npz",
        "sample.npz",
        "scaling.safetensors",
    ]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (manifest(format=4), "has format 4, and this release reads formats 1 to 3"),
        (manifest(format="2"), "manifest.json: format: Input should be a valid integer"),
        (manifest(memory_kind="other"), "kind of memory"),
        (manifest("architecture", backbone="os.system"), "backbone 'os.system' is unknown"),
        (manifest("architecture", features=17), "but the model takes 17"),
        (manifest("architecture", classes=["a", "b"]), "wrong shape"),
        (manifest("calibration", class_shares=[1.0]), "class shares"),
        (manifest("calibration", skill=float("nan")), "calibration.skill"),
        (manifest("calibration", skill=-1e300), "skill is not between"),
        (manifest("calibration", metric="recall"), "manifest.json: calibration.metric"),
        (manifest(adapted=False), "holds adapted.safetensors, and manifest.json says"),
        (manifest(has_sample=False), "holds sample.npz, and manifest.json says"),
        (manifest(memories=2), "it has no memory/1.npz"),
        (("memory/1.npz", lambda _: b""), "holds memory/1.npz, and manifest.json says"),
        (("manifest.json", lambda _: b"[]"), "damaged.*manifest.json"),
        (("manifest.json", lambda _: b"{}"), "manifest.json: format: Field required"),
        ((ADAPTED, lambda _: None), "it has no adapted.safetensors"),
        (("landmarks.safetensors", lambda data: data[:-4]), "damaged.*landmarks.safetensors"),
        (array("landmarks.safetensors", "directions", np.transpose), r"directions.*\[16, 3\]"),
        (array(CALIBRATION, "feature_means.variances", np.negative), "a variance"),
        (array(CALIBRATION, "feature_means.nodes", np.zeros_like), "node count"),
        (correction("edge_trust", lambda _: 1.5), "edge trust is not between 0 and 1"),
        (correction("edge_trust", lambda _: [1.0, 0.0]), "edge_trust: expected one number"),
        (correction("repair.scale", np.zeros_like), "repair: a scale is not positive"),
        (correction("repair.bounds", np.abs), "bounds do not hold 0"),
        (correction("rescoring.sharpness", lambda old: old + 800), "sharpness: .* too large"),
        (correction("signature.means", lambda _: None), "corrections.0.signature.means is missing"),
        (bias(np.float32([0, np.nan, 0])), "last.bias are not finite"),
        (bias(np.zeros(3, dtype=np.int32)), "wrong shape or type"),
        (("fitted.safetensors", lambda data: data[:-4]), "damaged"),
        (("scaling.safetensors", lambda _: safetensors.numpy.save({"x": np.ones(1)})), "damaged"),
        (("memory/0.npz", lambda _: None), "memory/0.npz"),
        (("memory/0.npz", lambda _: to_npz(steady(nodes=9))), "log_p"),
        (("sample.npz", lambda _: to_npz(steady(nodes=9))), "lacks its labels or masks"),
        (("sample.npz", lambda _: npz(x=[[1]], edge_index=[])), "features"),
    ],
)
def test_parts_that_do_not_fit_are_refused(corrected, damage, message):
    with pytest.raises(InvalidBundleError, match=message):
        Bundle.from_bytes(rewritten(corrected, *damage))


DAMAGES = {
    "missing": lambda _: None,
    "NaN": lambda old: old * np.nan,
    "infinite": lambda old: np.full_like(old, np.inf),
    "one more axis": lambda old: old[None],
    "truth values": lambda old: np.isnan(old) if old.ndim else None,
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_every_stored_array_is_checked(corrected, damage):
    def is_refused(member, name):
        try:
            Bundle.from_bytes(rewritten(corrected, *array(member, name, DAMAGES[damage])))
        except InvalidBundleError:
            return True
        return False

    stored = {k: v for k, v in members(corrected.to_bytes()).items() if k.endswith(".safetensors")}
    arrays = [
        (member, name) for member in stored for name in safetensors.numpy.load(stored[member])
    ]
    assert len(stored) == 6 and [where for where in arrays if not is_refused(*where)] == []


def test_more_corrections_than_a_version_can_have_are_refused(corrected):
    crowded = with_corrections(corrected, *corrected.version.corrections * (MOST_CORRECTIONS + 1))
    with pytest.raises(InvalidBundleError, match="too many corrections"):
        Bundle.from_bytes(crowded.to_bytes())


def test_a_cut_or_corrupt_or_foreign_file_is_refused(bundle):
    data = bundle.to_bytes()
    middle = len(data) // 2
    flipped = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
    for damaged in (b"", data[:middle], flipped, to_npz(steady(nodes=9))):
        with pytest.raises(InvalidBundleError, match="damaged"):
            Bundle.from_bytes(damaged)
