import io
import json
import zipfile

import numpy as np
import pytest
import safetensors.numpy
import torch

from regraft.adaptation.state import Version
from regraft.errors import InvalidBundleError
from regraft.graphs.formats import to_npz
from regraft.training.bundle import Bundle, decode_weights, encode_weights
from tests.support import npz, predicted, same_weights, steady


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(bundle, name, change):
    parts, buffer = members(bundle.to_bytes()), io.BytesIO()
    parts[name] = change(parts[name])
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


def bias(value):
    return "fitted.safetensors", lambda d: encode_weights(decode_weights(d) | {"last.bias": value})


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


def test_a_bundle_is_weights_and_settings_with_no_code(bundle):
    assert sorted(members(bundle.to_bytes())) == [
        "clusters.safetensors",
        "feature_means.safetensors",
        "fitted.safetensors",
        "manifest.json",
        "memory/0.npz",
        "sample.npz",
        "scaling.safetensors",
    ]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (manifest(format=2), "has format 2, and this release reads format 1"),
        (manifest(memory_kind="other"), "kind of memory"),
        (manifest("architecture", backbone="os.system"), "backbone 'os.system' is unknown"),
        (manifest("architecture", features=17), "wrong shape"),
        (manifest("calibration", class_shares=[1.0]), "class shares"),
        (manifest("calibration", skill=float("nan")), "calibration.skill"),
        (("manifest.json", lambda _: b"[]"), "damaged"),
        (bias(torch.tensor([0, torch.nan, 0])), "last.bias are not finite"),
        (bias(torch.zeros(3, dtype=torch.int32)), "wrong shape or type"),
        (("fitted.safetensors", lambda data: data[:-4]), "damaged"),
        (("scaling.safetensors", lambda _: safetensors.numpy.save({"x": np.ones(1)})), "damaged"),
        (("memory/0.npz", lambda _: None), "memory/0.npz"),
        (("memory/0.npz", lambda _: to_npz(steady(nodes=9))), "log_p"),
        (("sample.npz", lambda _: to_npz(steady(nodes=9))), "lacks its labels or masks"),
        (("sample.npz", lambda _: npz(x=[[1]], edge_index=[])), "features"),
    ],
)
def test_parts_that_do_not_fit_are_refused(bundle, damage, message):
    with pytest.raises(InvalidBundleError, match=message):
        Bundle.from_bytes(rewritten(bundle, *damage))


def test_a_cut_or_corrupt_or_foreign_file_is_refused(bundle):
    data = bundle.to_bytes()
    middle = len(data) // 2
    flipped = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
    for damaged in (b"", data[:middle], flipped, to_npz(steady(nodes=9))):
        with pytest.raises(InvalidBundleError, match="damaged"):
            Bundle.from_bytes(damaged)
