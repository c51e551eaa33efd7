"""create(data=...) and write_dataset read their sources once, in bounded memory, and commit once."""

import collections
import time
import tracemalloc

import dask
import dask.array as da
import distributed
import h5py
import numpy as np
import pytest
import xarray as xr

import tstore
from tstore.torch import save_state_dict
from tstore.xarray import write_dataset

DATA = np.arange(48.0 * 6).reshape(48, 6)


@pytest.fixture(params=["threads", "sync", "distributed"])
def scheduler(request):
    if request.param != "distributed":
        with dask.config.set(scheduler=request.param):
            yield
        return
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster, distributed.Client(cluster):
        yield


class Log:
    """The blocks that have been computed, in a file so that any worker can add to it."""

    def __init__(self, path):
        self.path = path
        path.touch()

    def watch(self, array):
        path = self.path

        def note(block, block_id=None):
            with path.open("a") as file:
                file.write(f"{block_id}\n")
            return block

        return array.map_blocks(note, meta=array._meta)

    def counts(self):
        return list(collections.Counter(self.path.read_text().splitlines()).values())


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "log")


def test_a_graph_is_computed_once(store, scheduler, log):
    x = log.watch(da.from_array(DATA, chunks=(6, 6)))
    tensor = store.create("z", data=x - x.mean(0), chunks=(4, 4))
    np.testing.assert_array_equal(tensor[...], DATA - DATA.mean(0))
    assert (log.counts(), store.generation) == ([1] * 8, 1)


def test_a_dataset_is_computed_once_for_all_its_variables(store, storage, scheduler, log):
    def derive(x):
        return xr.Dataset(
            {"x": x, "again": x, "anomaly": x - x.mean("t"), "total": x.sum(), "none": x[:0, 0].rename(t="u")}
        )

    write_dataset(
        derive(xr.DataArray(log.watch(da.from_array(DATA, chunks=(6, 6))), dims=["t", "y"])), store, storage=storage
    )
    assert (log.counts(), store.generation) == ([1] * 8, 1)
    xr.testing.assert_equal(xr.open_dataset(store, engine="tstore"), derive(xr.DataArray(DATA, dims=["t", "y"])))


def test_a_failed_computation_leaves_nothing_and_no_task_waiting(store, scheduler):
    x = da.from_array(DATA, chunks=(2, 6))
    with pytest.raises(ValueError, match="uint8"):
        store.create("z", data=x + 200, dtype="uint8", chunks=(2, 6))
    with pytest.raises(ValueError, match=r"shape \(1, 6\) where it promised \(2, 6\)"):
        store.create("z", data=x.map_blocks(lambda block: block[:1], meta=DATA), chunks=(2, 6))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        store.create("z", data=x[x > 0])
    assert (store.generation, store.create("z", data=x.persist())[...].tolist()) == (0, DATA.tolist())


def test_tasks_do_not_run_far_ahead_of_the_writes(store, scheduler, log, monkeypatch):
    ahead, write = [], tstore.Tensor.__setitem__

    def write_slowly(tensor, key, value):
        time.sleep(0.02)
        ahead.append(len(log.counts()) - len(ahead))
        write(tensor, key, value)

    monkeypatch.setattr(tstore.Tensor, "__setitem__", write_slowly)
    with dask.config.set(num_workers=2):
        store.create("z", data=log.watch(da.ones(48, chunks=1)), chunks=1)
    assert len(ahead) == 48 and max(ahead) <= 12


def test_blocks_that_a_graph_needs_again_wait_on_disk(store, monkeypatch):
    monkeypatch.setattr("tstore._computing._RESIDENT_BYTES", 1 << 20)
    x = da.arange(64 << 17, chunks=1 << 17, dtype="f8").map_blocks(np.negative)
    tracemalloc.start()
    try:
        with dask.config.set(num_workers=2):
            tensor = store.create("z", data=x - x.min(), storage="mapped")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(tensor[...], np.arange(64 << 17)[::-1])
    assert peak < x.nbytes / 3


def test_another_commit_meanwhile_computes_nothing_again(store, storage, log, elsewhere):
    def meddle(block):
        elsewhere(store.create, "x", data=1, overwrite=True)
        return block

    x = log.watch(da.from_array(DATA, chunks=(24, 6))).map_blocks(meddle, meta=DATA)
    assert store.create("x", data=x, storage=storage, overwrite=True, persistent=False)[...].tolist() == DATA.tolist()
    write_dataset(xr.Dataset({"y": (("a", "b"), x)}), store, storage=storage)
    assert (store["y"][...].tolist(), store["x"][()], log.counts()) == (DATA.tolist(), 1, [2, 2])


def test_a_conflict_during_the_commit_is_retried(store, elsewhere, monkeypatch):
    commit = tstore.Transaction.commit
    rivals = iter(range(3))

    def commit_late(transaction):
        if next(rivals, None) is not None:
            elsewhere(store.create, "x", data=1, overwrite=True)
        return commit(transaction)

    monkeypatch.setattr(tstore.Transaction, "commit", commit_late)
    assert store.create("x", data=da.from_array(DATA), overwrite=True)[...].tolist() == DATA.tolist()


@pytest.mark.parametrize("fill_value", [0, np.nan])
def test_a_sparse_tensor_costs_what_was_written(store, fill_value):
    source = store.create("x", (1 << 24, 1 << 24), "f4", chunks=(100, 100), fill_value=fill_value)
    source[5, 99:101], source[-1, -1] = 1, 2
    copy = store.create("y", data=source, dtype="f8", chunks=(64, 64), fill_value=fill_value)
    np.testing.assert_array_equal(copy[5, 98:102], [fill_value, 1, 1, fill_value])
    assert copy[-1, -1] == 2


@pytest.mark.parametrize("fill_value", [-1, -0.0, np.nan])
def test_unwritten_elements_keep_their_value_under_another_fill_value(store, storage, fill_value):
    source = store.create("x", 100, "f4", chunks=2, fill_value=fill_value)
    source[7] = 1
    assert store.create("y", data=source, storage=storage)[...].tobytes() == source[...].tobytes()


def test_calls_that_commit_cannot_escape_an_open_transaction(store, tmp_path):
    np.save(tmp_path / "a.npy", DATA)
    with store.transaction():
        for call in (
            lambda: store.create("x", data=da.ones(2)),
            lambda: save_state_dict(store, {"step": 1}),
            lambda: write_dataset(xr.Dataset({"a": 1}), store),
            lambda: tstore.import_file(store, tmp_path / "a.npy"),
        ):
            with pytest.raises(ValueError, match="transaction open"):
                call()
    assert store.generation == 0


@pytest.mark.parametrize("kind", ["list", "ndarray", "tensor", "lazy", "dask", "xarray", "hdf5"])
def test_create_saturates_only_if_asked(store, storage, tmp_path, kind):
    values = np.array([[300, -2, 7]])
    source = store.create("source", data=values)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        data = {
            "list": values.tolist(),
            "ndarray": values,
            "tensor": source,
            "lazy": source.lazy * 1,
            "dask": da.from_array(values, 2),
            "xarray": xr.DataArray(values),
            "hdf5": file.create_dataset("x", data=values),
        }[kind]
        with pytest.raises(ValueError, match="cast"):
            store.create("x", dtype="u1", data=data, storage=storage)
        x = store.create("x", dtype="u1", data=data, storage=storage, fill_value=1000, cast=True)
    assert (x[...].tolist(), x.fill_value) == ([[255, 0, 7]], 255)


def test_ragged_rows_and_datasets_saturate_if_asked(store):
    rows = store.create("rows", (2, None), "u1", data=[[300], [-2, 7]], cast=True)
    assert [row.tolist() for row in rows] == [[255], [0, 7]]
    write_dataset(xr.Dataset({"v": ("x", [300, 7])}), store, group="g", dtype="u1", cast=True)
    assert store["g/v"][...].tolist() == [255, 7]
