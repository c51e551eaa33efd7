import contextlib
import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import types

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
from dask.base import tokenize

import tstore
from tstore.dask import blocks_for, from_tensor, open_partitioned, write_partitioned

DATA = np.arange(60 * 50).reshape(60, 50)
HOSTS = ["127.0.0.2", "127.0.0.3"]


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_blocks_of_any_alignment_are_stored_without_a_lock(store, storage, scheduler):
    tensor = store.create(
        "x", DATA.shape, DATA.dtype, storage=storage, chunks=(16, 16) if storage == "chunked" else None
    )
    da.store(da.from_array(DATA, chunks=(7, 9)), tensor, lock=False, scheduler=scheduler)
    np.testing.assert_array_equal(tensor[...], DATA)
    assert da.from_array(tensor, chunks=(11, 13))[::-2].sum().compute() == DATA[::-2].sum()


def test_the_token_follows_the_generation(store):
    tensor = store.create("x", data=DATA)
    before = tokenize(tensor)
    assert tokenize(store["x"]) == before != tokenize(store.create("y", data=DATA))
    tensor[0] = 1
    assert tokenize(tensor) != before


def test_every_token_changes_with_the_elements(store, storage):
    tensor = store.create("x", data=DATA, storage=storage)

    def tokens():
        holder = types.SimpleNamespace(tensor=tensor)  # Dask names it by its pickle.
        return {tokenize(tensor), tokenize(store), tokenize(holder), from_tensor(tensor).name}

    before = tokens()
    tensor[0, 0] = 1
    assert before.isdisjoint(tokens())
    tensor.freeze()
    assert tokens() == tokens()


def test_from_tensor_reads_one_generation(store):
    tensor = store.create("x", data=DATA, chunks=(10, 50))
    da.store(from_tensor(tensor, block_bytes=1)[::-1], tensor, lock=False, scheduler="sync")
    np.testing.assert_array_equal(tensor[...], DATA[::-1])


def test_a_pickled_array_outlasts_its_original_until_the_tensor_changes(store):
    tensor, other = store.create("x", data=DATA), store.create("y", data=0)
    pickled = pickle.dumps(from_tensor(tensor))
    gc.collect()
    for value in range(1, 4):
        other[...] = value
    np.testing.assert_array_equal(pickle.loads(pickled).compute(), DATA)
    gc.collect()
    tensor[0] = 1
    with pytest.raises(tstore.ExpiredError):
        pickle.loads(pickled)


def test_blocks_are_whole_chunks(store):
    tensor = store.create("x", (1000, 1000), "u1", chunks=(30, 30))
    assert blocks_for(tensor, 100_000) == (90, 1000)
    assert blocks_for(tensor, 10_000) == (30, 330)
    assert from_tensor(store.create("y", data=DATA, storage="mapped"), 4000).chunksize == (10, 50)


@pytest.fixture
def cluster(tmp_path):
    """Worker processes, each with its own address and working folder, so that one path means a store on each."""
    with contextlib.ExitStack() as stack:
        # An idle worker would steal some tasks, and so blur where they were placed.
        stack.enter_context(dask.config.set({"distributed.scheduler.work-stealing": False}))
        scheduler = stack.enter_context(distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None))
        client = stack.enter_context(distributed.Client(scheduler))

        def start(host):
            (tmp_path / host).mkdir(exist_ok=True)
            command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address, "--host", host]
            options = ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--dashboard-address", f"{host}:0"]
            worker = stack.enter_context(subprocess.Popen([*command, *options], cwd=tmp_path / host))
            stack.callback(worker.kill)

        for host in HOSTS:
            start(host)
        client.wait_for_workers(len(HOSTS), timeout=60)
        client.start_worker_on = start
        yield client


def test_a_partitioned_array_survives_a_worker_killed_during_the_next_write(cluster, tmp_path):
    manifest = tmp_path / "array.json"
    stores = dict.fromkeys(HOSTS, "part.tstore")
    with distributed.get_task_stream(cluster) as stream:
        write_partitioned(da.from_array(DATA, chunks=(7, 20)), manifest, stores, chunks=(16, 16))
    assert not [task["key"] for task in stream.data if str(task["key"]).startswith("_write-")], "writes were forwarded"
    local = [tstore.open(tmp_path / host / "part.tstore") for host in HOSTS]
    np.testing.assert_array_equal(np.concatenate([store["data"][...] for store in local]), DATA)
    assert [part["host"] for part in json.loads(manifest.read_text())["parts"]] == HOSTS

    array = open_partitioned(manifest)
    with distributed.get_task_stream(cluster) as stream:
        np.testing.assert_array_equal((array * 2).compute(), DATA * 2)
    assert not [task["key"] for task in stream.data if str(task["key"]).startswith("_read-")], "reads were forwarded"
    assert dask.config.get("optimization.fuse.active", None) is None
    assert array.sum().compute(workers=[HOSTS[0]]) == DATA.sum()

    victim = cluster.submit(os.getpid, workers=[HOSTS[1]]).result()

    def kill_at_the_end(block):
        if block.size and block[-1, -1] == -DATA[-1, -1]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
        return block

    doomed = da.from_array(-DATA, chunks=(7, 20)).map_blocks(kill_at_the_end, dtype=DATA.dtype)
    missing = rf"rows 28:60 of 'data'.* on {HOSTS[1]}"
    with pytest.raises(tstore.NotFoundError, match=missing):
        write_partitioned(doomed, manifest, stores)
    with pytest.raises(tstore.NotFoundError, match=missing):
        open_partitioned(manifest)
    with pytest.raises(tstore.NotFoundError, match=missing):
        array.sum().compute()

    cluster.start_worker_on(HOSTS[1])
    cluster.wait_for_workers(2, timeout=60)
    np.testing.assert_array_equal(open_partitioned(manifest).compute(), DATA)
    write_partitioned(array + 1, manifest, stores, storage="mapped")
    np.testing.assert_array_equal(open_partitioned(manifest).compute(), DATA + 1)
    assert [(store.keys(), len(store.tags())) for store in local] == [(["data"], 1)] * 2


def test_a_partitioned_write_never_takes_what_is_not_its_own(cluster, tmp_path):
    array, manifest = da.from_array(DATA, chunks=(30, 20)), tmp_path / "array.json"
    with pytest.raises(ValueError, match="share the store"):
        write_partitioned(array, manifest, dict.fromkeys(HOSTS, tmp_path / "shared.tstore"))

    stores = dict.fromkeys(HOSTS, "part.tstore")
    local = tstore.open(tmp_path / HOSTS[1] / "part.tstore", "x")
    local.create("data", data=7)
    with pytest.raises(tstore.ExistsError, match="overwrite"):
        write_partitioned(array, manifest, stores)
    assert (local["data"][()], manifest.exists()) == (7, False)
    write_partitioned(array, manifest, stores, overwrite=True)
    np.testing.assert_array_equal(open_partitioned(manifest).compute(), DATA)
