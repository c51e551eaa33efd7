"""Long calls tell how far they are, and stop if the listener raises."""

import numpy as np
import pytest

import tstore

CALLS = {
    "verify": lambda store, **keywords: store.verify(**keywords),
    "compact": lambda store, **keywords: store.compact(**keywords),
    "backup": lambda store, **keywords: store.backup("made", **keywords),
    "repair": lambda store, **keywords: tstore.repair(store.path, dry_run=True, **keywords),
    "copy": lambda store, **keywords: store.copy("x", "made", chunks=(8, 64), **keywords),
    "push": lambda store, **keywords: store.push("made", **keywords),
    "pull": lambda store, **keywords: tstore.pull("remote", "made", **keywords),
    "import": lambda store, **keywords: tstore.import_file(store, "x.npy", name="made", **keywords),
    "export": lambda store, **keywords: tstore.export_file(store, "made", format="npy", **keywords),
}


@pytest.fixture(params=CALLS)
def call(request, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).integers(0, 256, (64, 4096), "u1")
    store.create("x", data=noise, chunks=(4, 4096))[:8] = 1
    np.save("x.npy", noise)
    store.push("remote")
    return lambda progress: CALLS[request.param](store, progress=progress)


def test_progress_ends_at_the_total(call):
    told = []
    call(lambda done, total: told.append((done, total)))
    assert told[-1][0] == told[-1][1] > 200_000


def test_raising_cancels(call, store, tmp_path):
    with pytest.raises(ZeroDivisionError):
        call(lambda done, total: 1 / 0)
    with pytest.raises(TypeError, match="progress must be a function"):
        call(True)
    assert (store.keys(), store.verify()) == (["x"], [])
    if (made := tmp_path / "made").exists():  # A push keeps what has arrived for the next, and shows none of it.
        assert {file.name for file in made.iterdir()} <= {"objects", "PROBE", "LOCK"}
