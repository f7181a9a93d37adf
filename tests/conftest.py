import os

import pytest
from hypothesis import settings

from regraft.training.fit import FitSettings, fit
from tests.support import steady

# Without credentials, botocore would ask the machine's metadata service for some.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def bundle():
    return fit([steady(seed=-1)], FitSettings())


@pytest.fixture(scope="session")
def private_bundle():
    return fit([steady(seed=-1)], FitSettings(source_sample=False, memory="kcenter"))


@pytest.fixture(scope="session")
def bundle_file(bundle, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundles") / "m.regraft"
    path.write_bytes(bundle.to_bytes())
    return path
