import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, settings

import tstore

# Left unset, netCDF4 points it at plugins for its own libhdf5, on which h5py fails.
os.environ.setdefault("HDF5_PLUGIN_PATH", os.path.dirname(__file__))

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


@pytest.fixture
def elsewhere():
    """Runs a function on another thread, as a second writer must while this one has a transaction open."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *arguments, **keywords: pool.submit(function, *arguments, **keywords).result(60)
