import os

import pytest
from hypothesis import HealthCheck, settings

import tstore

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=10_000 if os.environ.get("TSTORE_LONG_TESTS") else 400,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def store(tmp_path):
    with tstore.open(tmp_path / "data.tstore", "x", sync=False) as opened:
        yield opened


@pytest.fixture(params=["chunked", "mapped"])
def storage(request):
    return request.param
