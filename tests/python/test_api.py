"""Stores, tensors, transactions and snapshots, as a Python user sees them."""

import concurrent.futures
import errno
import gc
import os
import pickle
import subprocess
import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tstore

DTYPES = [
    *["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"],
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e5m2,
]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_keeps_its_values(store, storage, dtype):
    data = np.array([[0, 1, 2], [3, 4, 6]]).astype(dtype)
    tensor = store.create("x", data=data, storage=storage, fill_value=1)
    np.testing.assert_array_equal(tensor[...], data, strict=True)
    assert type(tensor[1, 1]) is type(tensor.fill_value) is data.dtype.type
    np.testing.assert_array_equal(tensor.read(dtype="c16"), data.astype("c16"), strict=True)


def test_a_tensor_describes_itself(store):
    tensor = store.create("a/x", (4, 3), "int16", chunks=(2, 3), dims=["y", "x"], attrs={"unit": "K"}, fill_value=-1)
    assert (tensor.name, tensor.shape, tensor.ndim, tensor.size, tensor.nbytes, len(tensor)) == (
        "a/x",
        (4, 3),
        2,
        12,
        24,
        4,
    )
    assert (tensor.chunks, tensor.storage, tensor.codec, tensor.dims) == ((2, 3), "chunked", "zstd", ("y", "x"))
    assert (tensor.generation, tensor.persistent, tensor.constant) == (1, True, False)
    assert repr(tensor) == "<tstore.Tensor 'a/x' shape=(4, 3) dtype=int16 chunks=(2, 3) codec='zstd'>"
    assert [row.tolist() for row in tensor] == np.asarray(tensor).tolist() == [[-1] * 3] * 4
    assert (list(store), len(store), store.keys("b"), "a/x" in store, 3 in store) == (["a/x"], 1, [], True, False)
    del store["a/x"]
    assert "deleted" in repr(tensor)


def test_errors_have_their_classes_and_plain_messages(store, tmp_path):
    store.create("x", data=[1])
    with pytest.raises(KeyError, match=r"^there is no tensor 'y'") as missing:
        store["y"]
    assert isinstance(missing.value, tstore.NotFoundError)
    with pytest.raises(OSError, match=r"^cannot create 'big'") as full:
        store.create("big", 2**55, "u1", storage="mapped")
    assert isinstance(full.value, tstore.NoSpaceError)
    copy = pickle.loads(pickle.dumps(full.value))
    assert (copy.errno, str(copy)) == (errno.ENOSPC, str(full.value))
    for error, call in [
        (tstore.ExistsError, lambda: store.create("x", data=[1])),
        (tstore.ExistsError, lambda: tstore.open(store.path, "x")),
        (tstore.NotFoundError, lambda: tstore.open(tmp_path / "absent")),
        (tstore.ReadOnlyError, lambda: tstore.open(store.path)["x"].write(0, 1)),
        (tstore.ReadOnlyError, lambda: store.snapshot().attrs.update(a=1)),
        (tstore.UnsupportedError, lambda: store["x"].view()),
        (ValueError, lambda: tstore.open(store.path, "w")),
        (ValueError, lambda: tstore.open(store.path, "a", sync=True)),
        (ValueError, lambda: store.create("y", (2**40, 2**40), "u1")),
        (ValueError, lambda: store.create("y", 2**70, "u1")),
        (ValueError, lambda: store.create("y", 3, "u1", storage="disk")),
        (ValueError, lambda: store.create("\ud800", 3, "u1")),
        (ValueError, lambda: store["x"].read(out=np.empty(2))),
        (TypeError, lambda: store.create("y", 1.5, "u1")),
        (TypeError, lambda: store.create("y", data=[object()])),
        (TypeError, lambda: store.create("y", 3, "longdouble")),
        (TypeError, lambda: store[0]),
    ]:
        with pytest.raises(error):
            call()
    assert store.keys() == ["x"]


def test_attributes_are_json_values(store):
    attrs = store.create("x", data=1).attrs
    attrs.update(a=np.float32(0.5), b={"é": [np.int64(2**62), None]}, c=np.bool_(True), d=np.arange(2))
    assert store.generation == 2
    del attrs["d"]
    assert attrs == {"a": 0.5, "b": {"é": [2**62, None]}, "c": True}
    with pytest.raises(ValueError, match="'n'"):
        attrs["n"] = np.ma.masked_array([1], [True])
    with pytest.raises(TypeError):
        attrs["o"] = object()
    with pytest.raises(KeyError):
        del attrs["absent"]


def test_a_view_shares_memory_and_outlives_its_store(store):
    tensor = store.create("w", data=np.zeros(3), storage="mapped")
    view = tensor.view()
    tensor.view(writable=True)[0] += 1
    np.from_dlpack(tensor)[1] = 2
    (file,) = (store.path / "mapped").iterdir()
    assert np.load(file, mmap_mode="r").tolist() == [1, 2, 0]
    with pytest.raises(ValueError, match="WRITEABLE"):
        view.flags.writeable = True
    tensor.freeze()
    np.from_dlpack(tensor)[2] = 3
    del store["w"], tensor
    store.close()
    gc.collect()
    assert view.tolist() == [1, 2, 0]


def test_a_transaction_commits_at_its_end_or_not_at_all(store):
    x = store.create("x", (0, 2), "int64")
    with store.transaction(tag="v1") as transaction:
        assert transaction["x"].append([[1, 2]]) == 0
        with pytest.raises(ValueError, match="transaction open"):
            x.append([[3, 4]])
    assert store.tags() == {"v1": transaction.generation}
    with pytest.raises(ZeroDivisionError), store.transaction() as transaction:
        transaction["x"][...] = 9
        transaction.create("y", data=1 / 0)
    assert x[...].tolist() == [[1, 2]]


def test_retry_runs_again_after_a_conflict(store, elsewhere):
    store.create("n", data=0)
    rival = tstore.open(store.path, "r+")["n"]

    def increment(transaction):
        old = transaction["n"][()]
        if old == 0:
            elsewhere(rival.write, (), 10)
        transaction["n"][()] = old + 1
        return old

    assert store.retry(increment) == 10
    assert rival[()] == 11


def test_history_and_maintenance(store, tmp_path):
    start = datetime.now(UTC)
    x = store.create("x", data=np.arange(8), chunks=4, codec="noop")
    tagged = store.tag("v1")
    x[:4] = -1
    assert store.wait(tagged) == tagged + 1
    assert store.wait(tagged + 1, timeout=0) is None
    assert store.copy(store.snapshot("v1")["x"], "old", storage="mapped")[...].tolist() == list(range(8))
    assert store.usage().held[0].tags == ["v1"]
    store.restore("v1")
    store.untag("v1")
    store.rename("x", "y")
    store.compact()
    store.backup(tmp_path / "copy")
    assert tstore.open(tmp_path / "copy")["y"][...].tolist() == list(range(8))
    entry = store.log()[-1]
    assert (entry.changes, entry.process, entry.time >= start) == ([("rename", "y")], os.getpid(), True)

    assert store.verify() == []
    for segment in (store.path / "data").iterdir():
        segment.write_bytes(bytes(segment.stat().st_size))
    with pytest.raises(tstore.CorruptError):
        x[...]
    for damage in store.verify():
        store[damage.tensor][damage.region] = 5
    assert x[...].tolist() == [5] * 8


def test_restore_refuses_a_tag_that_lacks_mapped_elements_unless_told_to_skip_them(store):
    chunked, mapped = store.create("c", data=[1]), store.create("m", data=[1], storage="mapped")
    store.tag("whole")
    store.tag("v1", mapped="skip")
    chunked[0] = mapped[0] = 2
    with pytest.raises(tstore.UnsupportedError, match="'m'"):
        store.restore("v1")
    with pytest.raises(ValueError, match="'keep' or 'skip'"):
        store.restore("v1", mapped=True)
    assert chunked[0] == 2
    store.restore("v1", mapped="skip")
    assert (chunked[0], mapped[0]) == (1, 2)
    assert pickle.loads(pickle.dumps(store.snapshot("whole")["m"]))[0] == 1
    store.restore("whole")
    assert mapped[0] == 1


def test_repair_brings_a_deleted_index_back_and_names_what_is_lost(store):
    path = store.path
    store.create("x", data=[1, 2], attrs={"unit": "K"})
    store.create("m", data=[3], storage="mapped")
    store.close()
    (path / "index.mdb").unlink()
    assert tstore.repair(path, dry_run=True) == []
    with pytest.raises(tstore.CorruptError, match="tstore repair"):
        tstore.open(path)
    next(path.glob("mapped/*")).unlink()
    assert [loss.tensor for loss in tstore.repair(path)] == ["m"]
    with tstore.open(path) as repaired:
        assert (repaired["x"][:].tolist(), dict(repaired["x"].attrs)) == ([1, 2], {"unit": "K"})


class Generated:
    """A sliceable array that exists only a block at a time."""

    shape = (40, 1 << 20)
    dtype = np.dtype("u1")

    def __init__(self, last_row=40):
        self.last_row = last_row
        self.largest = 0

    def __getitem__(self, key):
        rows, columns = (np.arange(extent, dtype="u4")[part] for extent, part in zip(self.shape, key, strict=True))
        if rows.size and rows[-1] > self.last_row:
            raise OSError("the source failed")
        self.largest = max(self.largest, rows.size * columns.size)
        return np.broadcast_to(rows.astype("u1")[:, None], (rows.size, columns.size))


def test_data_may_be_any_sliceable_array(store, storage):
    source = Generated()
    tensor = store.create("x", data=source, storage=storage, constant=True, persistent=False)
    assert tensor[:, -1].tolist() == list(range(40))
    assert source.largest <= 32 << 20
    with pytest.raises(OSError, match="source failed"):
        store.create("y", data=Generated(last_row=35), storage=storage)
    assert store.create("z", data=tensor, dtype="i2")[:, 0].tolist() == list(range(40))
    assert store.keys() == ["x", "z"]


def test_files_go_in_and_out(store, tmp_path):
    data = np.arange(12, dtype=">i4").reshape(3, 4)
    np.save(tmp_path / "a.npy", data.T)
    assert tstore.import_file(store, tmp_path / "a.npy", chunks=(2, 2)) == ["a"]
    tstore.import_file(store.path, [tmp_path / "a.npy"] * 2, name="a", append=True)
    tstore.export_file(store["a"], tmp_path / "b.npy", slice=np.s_[-4:, ::-1], dtype="f4")
    tstore.export_file(store.path, tmp_path / "c.npy", "a", slice="-4:, ::-1")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), data.T[:, ::-1].astype("f4"), strict=True)
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), data.T[:, ::-1])
    with pytest.raises(tstore.ExistsError):
        tstore.export_file(store.snapshot(), tmp_path / "b.npy")


def test_the_command_comes_with_the_package(store):
    store.create("x", data=[1, 2])
    command = Path(sys.executable).with_name("tstore")
    assert subprocess.check_output([command, "get", store.path, "x"], text=True) == "[1, 2]\n"
    assert tstore.__version__ in subprocess.check_output([command, "--version"], text=True)
    assert subprocess.run([command, "get", store.path, "y"], capture_output=True, check=False).returncode == 1


class Watched:
    """A sliceable array that runs a function before each read."""

    def __init__(self, array, before_read):
        self.shape, self.dtype, self._array, self._before_read = array.shape, array.dtype, array, before_read

    def __getitem__(self, key):
        self._before_read()
        return self._array[key]


def test_a_streamed_create_that_loses_a_race_keeps_the_winners_tensor(store, elsewhere):
    def rival():
        elsewhere(store.create, "x", data=[7, 7], exist_ok=True)

    tensor = store.create("x", dtype="int64", data=Watched(np.arange(2), rival), exist_ok=True)
    assert tensor[...].tolist() == [7, 7]


def test_a_tensor_may_be_the_data_of_its_own_replacement(store):
    tensor = store.create("x", data=[1, 2])
    assert store.create("x", data=tensor, dtype="f4", overwrite=True)[...].tolist() == [1, 2]
    assert store.create("m", data=memoryview(b"ab"))[...].tolist() == [97, 98]


def test_unusual_numbers_are_never_changed_silently(store):
    integers, floats = store.create("i", 2, "int64"), store.create("f", 2, "float64")
    odd = 2**53 + 1
    for value in (np.array([odd, 0], np.longdouble), [odd, 0j]):
        integers[...] = value
        assert integers[...].tolist() == [odd, 0]
    floats[...] = [np.array(np.inf), np.array(1.0)]
    assert floats[...].tolist() == [np.inf, 1]
    with pytest.raises(ValueError, match="does not fit"):
        floats[0] = np.longdouble("1e400")
    with pytest.raises(ValueError, match="no mask"):
        floats[...] = np.ma.array([1, 2], mask=[0, 1])
    with pytest.raises(TypeError, match="must be a str"):
        store.attrs["classes"] = [{0: "cat"}]


def test_an_append_waits_for_another_only_until_the_busy_timeout(store):
    store.create("x", data=[1])
    impatient = tstore.open(store.path, "r+", busy_timeout=0.01)["x"]
    with store.transaction() as transaction, concurrent.futures.ThreadPoolExecutor() as pool:
        transaction["x"].append([2])
        with pytest.raises(tstore.BusyError):
            pool.submit(impatient.append, [3]).result(timeout=20)
    assert impatient.append([3]) == 2


def test_a_store_is_used_as_a_dict_is(store):
    store["a/x"], store["b"] = np.arange(3), ["text"]
    store["a/x"] = [0.5]
    with store.transaction() as transaction:
        for catalog in (store, store.snapshot(), transaction):
            assert {name: tensor[0] for name, tensor in catalog.items()} == {"a/x": 0.5, "b": "text"}
            assert [tensor.name for tensor in catalog.values("a/")] == ["a/x"]
            assert (catalog.get("b")[0], catalog.get("c"), catalog.get("c", 7)) == ("text", None, 7)
            with pytest.raises(TypeError, match="name is a str"):
                catalog.get(0)


def test_one_row_is_appended(store, storage):
    table, column = store.create("table", (0, 2), storage=storage), store.create("column", (0,), storage=storage)
    assert (table.append([1, 2]), table.append([[3, 4]]), column.append(5), column.append([6])) == (0, 1, 0, 1)
    assert (table[...].tolist(), column[...].tolist()) == ([[1, 2], [3, 4]], [5, 6])


def test_a_read_saturates_if_asked(store, storage):
    x, rows = store.create("x", data=[300, -1], storage=storage), store.create("rows", (1, None), data=[[300, -1]])
    for read in (
        partial(x.read, dtype="u1"),
        partial(x.read, out=np.zeros(2, "u1")),
        partial(rows.read, 0, dtype="u1"),
    ):
        with pytest.raises(ValueError, match="ask for a cast"):
            read()
        assert read(cast=True).tolist() == [255, 0]


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((2, 3), "f4", {}),
        ((2, 3), "f4", {"storage": "mapped"}),
        ((2, 3), "f4", {"storage": "mapped", "constant": True}),
        ((2, 3), str, {}),
        ((2, None), "i2", {}),
    ],
)
def test_dims_change_in_a_commit_that_tags_and_remotes_keep(store, tmp_path, shape, dtype, options):
    x = store.create("x", shape, dtype, **options)
    store.tag("bare")
    x.dims = ("time", "y")
    assert (tstore.open(store.path)["x"].dims, store.log()[-1].changes) == (("time", "y"), [("dims", "x")])
    assert store.snapshot("bare")["x"].dims is None
    assert [(entry.name, entry.boxes) for entry in store.diff("bare")] == [("x", [])]
    generation = store.tag("named")
    x.dims = ["time", "y"]
    for wrong, error in [(["time"], ValueError), (["a", "\n"], ValueError), ([1, 2], TypeError)]:
        with pytest.raises(error):
            x.dims = wrong
    assert store.generation == generation
    for tag, dims in [("bare", None), ("named", ("time", "y"))]:
        store.push(tmp_path / "remote", tag)
        tstore.pull(tmp_path / "remote", tmp_path / "pulled", tag)
        assert tstore.open(tmp_path / "pulled")["x"].dims == dims
    x.dims = None
    assert x.dims is None
    store.restore("named")
    assert (x.dims, store.verify()) == (("time", "y"), [])


def test_a_transaction_relies_on_the_dims_that_it_read(store, elsewhere):
    x = store.create("x", (0, 2), dims=["a", "b"])
    x.append([1, 2])
    with pytest.raises(tstore.ConflictError, match="the dims of 'x'"), store.transaction() as transaction:
        transaction.attrs["first"] = transaction["x"].dims[0]
        elsewhere(setattr, x, "dims", ["b", "a"])
    with store.transaction() as transaction:
        transaction["x"].dims = ["c", "d"]
        elsewhere(x.append, [3, 4])
    assert (x.dims, x[...].tolist()) == (("c", "d"), [[1, 2], [3, 4]])


def test_a_result_too_large_for_memory_names_its_size(store):
    x = store.create("x", (2**30, 2**28), "f4")
    for read in (x.read, partial(np.asarray, x), lambda: x[:, ::1]):
        with pytest.raises(MemoryError, match=r"cannot read 'x'.* 1\.0 EiB of float32 in shape"):
            read()
    with pytest.raises(MemoryError, match=r"cannot read 'words'.* memory"):
        store.create("words", (2**55,), str)[...]


@pytest.mark.parametrize("wrong", [5, 1.5, "\ud800", ["a"]])
def test_an_argument_of_the_wrong_type_is_refused_in_our_own_words(store, tmp_path, wrong):
    remote = tmp_path / "remote"
    store.push(remote)
    with store.transaction() as transaction:
        calls = [
            store.tag,
            store.untag,
            store.restore,
            store.keys,
            store.transaction,
            transaction.tag,
            transaction.untag,
        ]
        calls += [
            partial(store.push, remote),
            partial(tstore.pull, remote, tmp_path / "new"),
            partial(tstore.open, remote),
        ]
        calls += [lambda value: store.transaction(message=value), lambda value: store.push(remote, prefix=value)]
        calls += [store.backup, tstore.repair, partial(tstore.pull, remote)] if not isinstance(wrong, str) else []
        calls += [store.wait, store.snapshot] if wrong != 5 else []
        for call in calls:
            with pytest.raises((TypeError, ValueError)) as raised:
                call(wrong)
            assert "incompatible function arguments" not in str(raised.value)
