"""Programs that some tests need. Without one, those tests skip under its name."""

import shutil

import pytest


def require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


on_each_store = pytest.mark.parametrize("store_url", ["sqlite", "redis"], indirect=True)
