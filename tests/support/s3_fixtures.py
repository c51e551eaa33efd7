"""Fixtures for tests that push to a real S3 server. A module gets them with `pytest_plugins = ["s3_fixtures"]`."""

import contextlib
import os

import numpy as np
import pytest
from s3_bucket import Bucket
from s3_server import PROGRAM, S3Server


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not PROGRAM.exists():
        reason = "SeaweedFS is missing; ./run test installs it if micromamba is there"
        (pytest.fail if os.environ.get("TSTORE_REQUIRE_S3") else pytest.skip)(reason)
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3_server, tmp_path, monkeypatch):
    with contextlib.ExitStack() as stack:
        yield Bucket(s3_server, tmp_path, monkeypatch, stack)


@pytest.fixture
def filled(store):
    """A store whose 'x' has 64 chunks of 16 KiB that do not compress."""
    noise = np.random.default_rng(20).integers(0, 256, (256, 4096), dtype="uint8")
    store.create("x", data=noise, chunks=(4, 4096))
    store.create("meta/labels", data=np.arange(256))
    return store
