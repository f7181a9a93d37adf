import pytest

from tests.programs import require


@pytest.fixture(params=["sqlite", "redis"])
def store(request):
    if request.param == "redis":
        require("redis-server")
    return request.param
