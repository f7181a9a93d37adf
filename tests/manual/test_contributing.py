import re
from pathlib import Path

import pytest

from regraft.adaptation.methods import METHODS
from regraft.adaptation.methods.base import Method
from regraft.api.contract import PROMISES, Trial
from tests.support import drifted

PAGE = Path(__file__).parents[2] / "docs" / "contributing.md"


@pytest.mark.parametrize("promise", PROMISES)
def test_the_worked_method_keeps_the_promises(bundle, monkeypatch, promise):
    [source], module = re.findall("```python\n(.*?)```", PAGE.read_text(), re.S), {}
    exec(source, module)
    monkeypatch.setitem(METHODS, "confident", Method(module["candidates"]))
    assert promise(Trial("confident", bundle, drifted(nodes=300)))
