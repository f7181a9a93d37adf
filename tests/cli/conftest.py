import pytest
from click.testing import CliRunner

from regraft.cli.main import main
from regraft.graphs.formats import to_npz
from tests.support import drifted, steady


@pytest.fixture
def regraft(tmp_path, monkeypatch, bundle):
    """Runs a command line in a folder that holds m.regraft, a.npz and b.npz."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.regraft").write_bytes(bundle.to_bytes())
    (tmp_path / "a.npz").write_bytes(to_npz(drifted()))
    (tmp_path / "b.npz").write_bytes(to_npz(steady(nodes=200)))

    def run(line, exit_code=0):
        result = CliRunner().invoke(main, line, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return run
