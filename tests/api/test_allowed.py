"""A bundle names code, and only its owner's word makes that code run."""

import io
import json
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from torch_geometric.nn import GCN

import regraft
from benchmarks.operations.processes import Server
from regraft.errors import InvalidBundleError
from regraft.models.wrapped import allowed
from tests.cli.conftest import regraft as command  # noqa: F401
from tests.nets import SOURCE, Net, as_data, own_answers, trained
from tests.support import drifted

DOMAIN = as_data(drifted())


@pytest.fixture(scope="module")
def module():
    return trained(lambda: Net(12))


@pytest.fixture(scope="module")
def custom(module):
    return regraft.wrap(module, SOURCE, arguments={"hidden": 12}).to_bytes()


@pytest.fixture(scope="module")
def stock():
    return regraft.wrap(GCN(16, 8, 2, 3), SOURCE).to_bytes()


@pytest.fixture(autouse=True)
def nothing_allowed(custom, monkeypatch):
    monkeypatch.setattr(allowed, "_in_this_process", {})
    monkeypatch.setenv(allowed.VARIABLE, "")


def edited(bundle, builder=None, interface=None, **arguments):
    source, out = zipfile.ZipFile(io.BytesIO(bundle)), io.BytesIO()
    manifest = json.loads(source.read("manifest.json"))
    blueprint = manifest["architecture"]["module"]
    blueprint["builder"] = builder or blueprint["builder"]
    blueprint["arguments"] |= arguments
    if interface:
        blueprint["interface"] |= interface
    with zipfile.ZipFile(out, "w") as archive:
        for name in source.namelist():
            archive.writestr(
                name, json.dumps(manifest) if "manifest" in name else source.read(name)
            )
    return out.getvalue()


def test_a_bundle_holds_only_json_and_arrays(custom):
    names = zipfile.ZipFile(io.BytesIO(custom)).namelist()
    assert {name.rpartition(".")[2] for name in names} == {"json", "safetensors", "npz"}


def test_a_class_that_is_not_allowed_is_not_even_imported(custom, tmp_path, monkeypatch):
    (tmp_path / "stranger.py").write_text("class Net: ...")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InvalidBundleError, match=r"'stranger\.Net', which is not allowed"):
        regraft.load(edited(custom, "stranger.Net"), allow=["stranger", "stranger.Ne", Net])
    assert "stranger" not in sys.modules


@pytest.mark.parametrize("allow", [Net, [Net], "tests.nets.Net", ["tests.nets:Net"]])
def test_a_class_is_allowed_as_itself_or_by_its_path(custom, allow):
    assert "tests.nets.Net" in repr(regraft.load(custom, allow=allow))


def test_an_allowed_class_that_is_missing_or_has_changed_is_named(custom):
    with pytest.raises(InvalidBundleError, match=r"gone.Net cannot be imported.*PYTHONPATH"):
        regraft.load(edited(custom, "gone.Net"), allow="gone.Net")
    with pytest.raises(InvalidBundleError, match=r"do not fit what tests\.nets\.Net builds"):
        regraft.load(edited(custom, hidden=13), allow=Net)
    with pytest.raises(InvalidBundleError, match=r"cannot be built from its arguments.*width"):
        regraft.load(edited(custom, width=3), allow=Net)


def test_a_class_from_a_script_warns_on_saving_and_loads_only_as_itself(tmp_path):
    class Local(Net):
        pass

    model = regraft.wrap(trained(lambda: Local(4), epochs=1), SOURCE, arguments={"hidden": 4})
    with pytest.warns(UserWarning, match="no server can import"):
        model.save(tmp_path / "m.regraft")
    allowed._in_this_process.clear()
    with pytest.raises(InvalidBundleError, match="defined in a script"):
        regraft.load(tmp_path / "m.regraft")
    assert regraft.load(tmp_path / "m.regraft", allow=[Local]).to_bytes() == model.to_bytes()


@pytest.mark.parametrize(
    "arguments",
    [
        {"num_layers": 10**9},
        {"hidden_channels": 2**22},
        {"act": "os.system"},
        {"norm": "batch_norm", "norm_kwargs": {"device": "cpu"}},
        {"decomposed_layers": 2},
    ],
)
def test_a_stock_models_arguments_are_bounded(stock, arguments):
    regraft.load(edited(stock))
    with pytest.raises(InvalidBundleError, match=r"torch_geometric.nn.GCN"):
        regraft.load(edited(stock, **arguments))


def test_commands_take_the_flag(custom, command, tmp_path):  # noqa: F811
    (tmp_path / "own.regraft").write_bytes(custom)
    assert "--allow-class" in command("predict own.regraft b.npz", exit_code=2).stderr
    assert command("predict own.regraft b.npz --allow-class tests.nets.Net").stdout[:3] == "id,"


def test_a_server_and_its_worker_serve_and_adapt_an_allowed_class(module, custom, tmp_path):
    variables = {"REGRAFT_DRAIN": "0", "PYTHONPATH": ":".join(sys.path), "REGRAFT_DEVICE": "cpu"}
    server = Server(tmp_path / "log", variables, "--allow-class=tests.nets.Net", with_worker=True)
    with server, regraft.Client(server.url) as client:
        with pytest.raises(InvalidBundleError, match="not allowed"):
            client.upload("other", edited(custom, "tests.nets.as_data"))
        assert client.upload("own", custom).backbone == "wrapped"
        served = client.predict("own", DOMAIN).probabilities
        np.testing.assert_allclose(served, own_answers(module, DOMAIN), atol=2e-5)

        # Nodes of other requests would change what this one is normalised by.
        client.upload("norm", regraft.wrap(norm := GCN(16, 8, 2, 3, norm="layer_norm"), SOURCE))
        small = [as_data(drifted(seed, nodes=30 + seed)) for seed in range(16)]
        with ThreadPoolExecutor(16) as threads:
            answers = list(threads.map(lambda data: client.predict("norm", data), small))
        for data, answer in zip(small, answers, strict=True):
            np.testing.assert_allclose(answer.probabilities, own_answers(norm, data), atol=2e-5)

        client.submit("own", "later", DOMAIN, method="tent", gate="off")
        assert client.wait("own", "later").decision == "adapted"
        (own := Net(12)).load_state_dict(
            regraft.load(client.download("own"), allow=Net).state_dict()
        )
        served = client.predict("own", DOMAIN).probabilities
        np.testing.assert_allclose(served, own_answers(own, DOMAIN), atol=2e-5)
