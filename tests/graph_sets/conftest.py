import pytest

from regraft.training import set_training
from regraft.training.fit import FitSettings, fit
from tests.cli.conftest import regraft  # noqa: F401
from tests.graph_sets.data import STREAM
from tests.service.conftest import api, serve, storage, store_url, worker  # noqa: F401


@pytest.fixture(scope="package")
def bundle():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(set_training, "MOST_EPOCHS", 12)
        return fit([STREAM["source"]], FitSettings())


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(set_training, "MOST_EPOCHS", 2)
    monkeypatch.setattr(set_training, "_FEWEST_STEPS", 1)
