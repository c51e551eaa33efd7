"""Handles in other processes and threads, and Ctrl-C."""

import multiprocessing
import operator
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tstore


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_handles_work_in_workers_after_the_parent_used_its_threads(store, method):
    store.create("large", data=np.arange(1 << 20))[...]
    tensor = store.create("x", data=np.arange(1000), chunks=10)
    snapshot = store.snapshot()
    sums = store.create("sums", (0,), "int64")
    tensor[...] = 1

    context = multiprocessing.get_context(method)
    workers = [context.Process(target=sums.append, args=(Lazy(source),)) for source in [snapshot["x"], tensor] * 2]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(60)
    assert sorted(sums[...]) == [1000, 1000, 499500, 499500]


class Lazy:
    """A tensor's sum, computed where it is used."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __array__(self, dtype=None, copy=None):
        return np.array([self.tensor[...].sum()])


def test_a_pickled_snapshot_lasts_while_it_is_open_or_tagged(store):
    tensor = store.create("x", data=[1])
    store.tag("v1")
    with store.snapshot("v1") as snapshot:
        tagged = pickle.dumps(snapshot["x"])
    tensor[0] = 2
    with store.snapshot() as snapshot:
        untagged = pickle.dumps(snapshot)
        tensor[0] = 3
        tensor[0] = 4
        assert pickle.loads(untagged)["x"][0] == 2
    tensor[0] = 5
    assert pickle.loads(tagged)[0] == 1
    with pytest.raises(tstore.ExpiredError):
        pickle.loads(untagged)
    with store.transaction() as transaction, pytest.raises(TypeError):
        pickle.dumps(transaction["x"])


def test_a_pickle_never_opens_another_store_at_the_same_path(store):
    pickled = pickle.dumps(store)
    store.close()
    shutil.rmtree(store.path)
    tstore.open(store.path, "x")
    with pytest.raises(tstore.NotFoundError, match="replaced"):
        pickle.loads(pickled)


def test_other_threads_run_during_a_call(store):
    writer = threading.Timer(0.01, store.create, ["x", 1, "u1"])
    writer.start()
    assert store.wait(0, timeout=30) == 1
    writer.join()


def test_threads_that_write_one_chunk_lose_nothing(store):
    tensor = store.create("x", 200, "int32")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(operator.setitem, [tensor] * 200, range(200), range(200)))
    assert tensor[...].tolist() == list(range(200))


@pytest.fixture
def ctrl_c_soon():
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield lambda: signal.setitimer(signal.ITIMER_REAL, 0.05)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, earlier)


def test_ctrl_c_stops_a_long_call_and_commits_nothing(store, ctrl_c_soon):
    tensor = store.create("x", (1 << 35,), "u1")
    with pytest.raises(KeyboardInterrupt):
        ctrl_c_soon()
        tensor[...] = 1
    assert (store.generation, tensor[0], store.usage().dead_bytes) == (1, 0, 0)
    with pytest.raises(KeyboardInterrupt):
        ctrl_c_soon()
        store.wait(1, timeout=30)


def test_ctrl_c_is_seen_by_the_last_look_before_a_commit(store, ctrl_c_soon):
    """The signal comes early in a call of some milliseconds, which is soon after the call's first look."""
    tensor = store.create("x", 1 << 22, "f8")
    noise = np.random.default_rng(0).random(tensor.shape)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        tensor[...] = noise
    assert store.generation == 1


def test_a_signal_handler_cannot_commit_half_of_a_call(store, ctrl_c_soon):
    store.create("x", (1 << 35,), "u1")
    with pytest.raises(ValueError, match="middle of another call"), store.transaction() as transaction:
        signal.signal(signal.SIGALRM, lambda *_: transaction.commit())
        ctrl_c_soon()
        transaction["x"][...] = 1
    assert store.generation == 1


def test_python_exits_while_a_daemon_thread_is_reading(store):
    store.create("x", data=np.arange(1000))
    script = """
import sys, threading, time, tstore
tensor = tstore.open(sys.argv[1])["x"]
def read():
    while True:
        tensor[...]
threading.Thread(target=read, daemon=True).start()
time.sleep(0.05)
"""
    for _ in range(3):
        subprocess.run([sys.executable, "-c", script, store.path], check=True)


def test_a_pickled_tag_leaves_out_what_the_tag_does(store):
    scratch = store.create("scratch", data=1, persistent=False)
    store.tag("v1")
    assert scratch.name not in pickle.loads(pickle.dumps(store.snapshot("v1")))
