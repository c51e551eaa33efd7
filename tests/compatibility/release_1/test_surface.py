"""The Python package and the command line, as the first release offers them."""

import json
import pickle
import subprocess
import sys
from datetime import datetime

import dask.array as da
import distributed
import numpy as np
import pytest
import torch
import xarray as xr

import tstore
from tstore.dask import blocks_for, from_tensor, open_partitioned, write_partitioned
from tstore.torch import Dataset, load_state_dict, save_state_dict
from tstore.xarray import Backend, write_dataset

TABLE = [[0, 1, 2], [3, 4, 5]]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tstore.open("s", "x") as opened:
        opened.create("x", data=np.array(TABLE, "int32"))
        yield opened


def test_errors():
    errors = [tstore.BusyError, tstore.ConflictError, tstore.CorruptError, tstore.ExistsError, tstore.ExpiredError]
    errors += [tstore.IoError, tstore.NotFoundError, tstore.ReadOnlyError, tstore.UnsupportedError]
    assert all(issubclass(error, tstore.Error) for error in errors)
    assert issubclass(tstore.NotFoundError, KeyError)
    assert issubclass(tstore.NoSpaceError, tstore.IoError) and issubclass(tstore.IoError, OSError)
    assert tstore.__version__.count(".") == 2


def test_opening(store, tmp_path):
    again = tstore.open(path="s", mode="r+", sync=True, threads=1, cache_bytes=0, busy_timeout=1, salvage=False)
    assert isinstance(again, tstore.Store) and again.path == tmp_path / "s"
    assert pickle.loads(pickle.dumps(again["x"]))[...].tolist() == TABLE
    again.close()
    with pytest.raises(tstore.ReadOnlyError):
        del tstore.open("s", "r")["x"]
    assert len(tstore.open("other", "a")) == 0


def test_creating_and_describing(store):
    y = store.create(
        name="a/y",
        shape=(2, 3),
        dtype="int16",
        data=1,
        storage="chunked",
        chunks=(1, 3),
        codec="gzip",
        fill_value=-1,
        dims=["row", "column"],
        attrs={"unit": "m"},
        persistent=False,
        constant=False,
        overwrite=False,
        exist_ok=True,
    )
    assert isinstance(y, tstore.Tensor) and isinstance(y.attrs, tstore.Attributes)
    assert (y.name, y.shape, y.dtype, y.ndim, y.size, y.nbytes, len(y)) == ("a/y", (2, 3), np.int16, 2, 6, 12, 2)
    assert (y.storage, y.chunks, y.codec, y.fill_value, y.dims) == ("chunked", (1, 3), "gzip", -1, ("row", "column"))
    assert (y.generation, store.generation, y.constant, y.persistent) == (2, 2, False, False)
    y.persistent = True
    y.attrs.update({"scale": [2]})
    del y.attrs["unit"]
    store.attrs["scale"] = y.attrs["scale"]
    assert dict(store.attrs.items()) == dict(y.attrs) == {"scale": [2]}
    y.attrs.clear()
    assert not y.attrs and store.keys(prefix="a/") == ["a/y"]
    store.rename(old="a/y", new="y")
    del store["x"]
    assert list(store) == ["y"] and "y" in store


def test_copying(store):
    options = {"storage": "chunked", "chunks": "rows", "codec": "noop", "persistent": True, "constant": True}
    y = store.copy(source="x", name="y", dtype=bool, cast=True, overwrite=True, **options)
    assert store.copy(y, "z", chunks="blocks")[0].tolist() == [False, True, True]


def test_reading_and_writing(store):
    x = store["x"]
    assert [row.tolist() for row in x] == np.asarray(x).tolist() == TABLE
    assert x[[1, 0], [0, 2]].tolist() == [3, 2] and x.oindex[[1, 0], [0, 2]].tolist() == [[3, 5], [0, 2]]
    x[0, ::2] = 7
    x.oindex[[1], [0]] = 8
    x.write(key=(1, 1), value=9.5, cast=True)
    assert x.append(data=[[1, 1, 1.5]], cast=True) == 2
    x.resize(shape=(4, 3))
    assert x.read(key=..., dtype="uint8").tolist() == [[7, 1, 7], [8, 9, 5], [1, 1, 1], [0, 0, 0]]
    assert x.read(0, out=np.empty(3)).tolist() == [7, 1, 7]
    with pytest.raises(ValueError, match="int32"):
        x[0] = 0.5
    with pytest.raises(IndexError):
        x[4]


def test_mapped_tensors(store):
    m = store.create("m", data=[1, 2], storage="mapped")
    m.view(writable=True)[0] = 3
    m.flush()
    m.freeze()
    assert m.view().tolist() == np.from_dlpack(m).tolist() == [3, 2]


def test_transactions_snapshots_and_tags(store):
    with store.snapshot() as before:
        with store.transaction(tag="v1") as transaction:
            transaction["x"][0, 0] = 10
        assert isinstance(transaction, tstore.Transaction) and isinstance(before, tstore.Snapshot)
        assert (before["x"][0, 0], store.snapshot(tag="v1")["x"][0, 0]) == (0, 10)
    assert store.retry(function=lambda again: again["x"].append(TABLE), tag=None) == 2
    assert store.transaction().commit() == 3
    assert store.restore(tag="v1") == 4 and store.tag(name="v2") == 5
    store.untag(name="v1")
    assert store.tags() == {"v2": 5}
    assert store.wait(after=5) == 6 and store.wait(6, timeout=0) is None


def test_reports_and_maintenance(store, tmp_path):
    entry = store.log()[0]
    assert isinstance(entry, tstore.LogEntry) and isinstance(entry.time, datetime) and entry.process > 0
    assert (entry.generation, entry.changes, entry.omitted_changes) == (1, [("create", "x")], 0)
    store.backup(path="backup")
    store.tag("v1")
    store["x"][...] = 1
    store.compact()
    usage = store.usage()
    assert isinstance(usage, tstore.Usage) and min(usage.live_bytes, usage.index_bytes) > 0 <= usage.dead_bytes
    assert usage.held == [tstore.Held(generation=2, tags=["v1"], bytes=usage.held_bytes)]
    for segment in tmp_path.glob("backup/data/*"):
        segment.write_text("cut")
    [damage] = tstore.open("backup").verify()
    assert isinstance(damage, tstore.Damage) and damage.cause
    assert (damage.tensor, damage.region, damage.tag) == ("x", (slice(0, 2), slice(0, 3)), None)


CSV = "title\na;b\n1,5;2\n;\n3;?\nend\n"


def test_import_and_export(store, tmp_path):
    (tmp_path / "table.txt").write_text(CSV)
    stored = {"storage": "chunked", "chunks": "rows", "codec": "gzip", "constant": True, "overwrite": True}
    layout = {"delimiter": ";", "decimal": ",", "header": True, "skip_lines": 1, "skip_footer": 1}
    cells = {"missing": "?", "empty_rows": "skip", "encoding": "latin1", "dtype": "uint8", "cast": True}
    names = tstore.import_file(store=store, path="table.txt", name="t", format="csv", **stored, **layout, **cells)
    assert names == ["t"] and store["t"][...].tolist() == [[1, 2], [3, 0]]
    options = {"slice": np.s_[::-1], "dtype": "uint16", "cast": True, "format": "raw", "force": True}
    assert tstore.export_file(source=store, path="out.bin", names="t", **options) == ["t"]
    raw = {"dtype": "uint16", "shape": 3, "offset": 2, "byte_order": "big", "order": "F"}
    tstore.import_file("s", ["out.bin"], prefix="raw/", append=True, strict=True, **raw)
    assert store["raw/out"][...].tolist() == [0, 256, 512]


def test_pytorch(store):
    assert Dataset(source=store, names="x")[1].tolist() == TABLE[1]
    assert next(iter(torch.utils.data.DataLoader(Dataset(store, ["x"]), batch_size=2)))[0].tolist() == TABLE
    assert save_state_dict(store=store, state_dict={"w": torch.ones(2), "step": 3}, tag="t", prefix="m/") == 2
    assert load_state_dict(source=store, tag="t", prefix="m/", keys=["w"], zero_copy=True)["w"].tolist() == [1, 1]


def test_xarray(store):
    dataset = xr.Dataset({"t": ("x", [1.0, 2.0]), "u": ("x", [3, 4])})
    write_dataset(dataset=dataset, store=store, prefix="w/", overwrite=True, codec="gzip")
    decoding = {"mask_and_scale": True, "decode_times": True, "decode_coords": True, "decode_timedelta": False}
    assert Backend().guess_can_open(filename_or_obj=store)
    opened = xr.open_dataset("s", engine="tstore", prefix="w/", tag=None, drop_variables="u", **decoding)
    assert opened.equals(dataset[["t"]])


def test_dask(store):
    assert blocks_for(tensor=store["x"], block_bytes=1 << 20) == (2, 3)
    assert from_tensor(tensor=store["x"], block_bytes=1 << 20).compute().tolist() == TABLE
    local = {"n_workers": 1, "processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**local) as cluster, distributed.Client(cluster):
        array = da.from_array(np.array(TABLE))
        write_partitioned(array=array, manifest="a.json", stores={"127.0.0.1": "part"}, name="a", overwrite=True)
        assert open_partitioned(manifest="a.json").compute().tolist() == TABLE


def run(line, status=0):
    result = subprocess.run([sys.executable, "-m", "tstore", *line.split()], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout) if "--json" in line else result.stdout


def test_commands_that_change_a_store(store):
    run("create new y --shape 2 --dtype int8 --fill-value 3 --dims row --chunks 1 --codec gzip --no-sync")
    run("create s y --shape 2,3 --dtype int8 --storage mapped --constant --overwrite")
    run("tag s v1")
    run("set s x --slice 0,::2 --value 7.5 --cast")
    np.save("row.npy", [6, 7, 8])
    run("set s x --slice 1 --from row.npy --format npy")
    assert store["x"][...].tolist() == [[7, 1, 7], [6, 7, 8]]
    run("cp s x y --at v1 --dtype uint8 --cast --storage chunked --chunks auto --codec noop --constant --overwrite")
    run("mv s y z")
    run("rm s x")
    assert list(store) == ["z"] and store["z"][...].tolist() == TABLE
    run("restore s v1")
    run("tag s v1 --delete")
    run("compact s --salvage")
    run("backup s copy")
    assert list(tstore.open("copy")) == ["x", "y"] and tstore.open("new")["y"][...].tolist() == [3, 3]


def test_commands_that_move_files(store, tmp_path):
    (tmp_path / "table.txt").write_text(CSV)
    layout = "--delimiter ; --decimal , --skip-lines 1 --skip-footer 1 --missing ? --empty-rows skip --encoding latin1"
    stored = "--dtype uint8 --cast --storage chunked --chunks rows --codec gzip --constant --overwrite --strict"
    run(f"import s table.txt --format csv --name t --header {layout} {stored}")
    assert run("export s - t --format csv").split() == ["a,b", "1,2", "3,0"]
    run("export s out.bin t --slice ::-1 --dtype uint16 --cast --format raw --force")
    run("import s out.bin --prefix raw/ --append --dtype uint16 --shape 3 --offset 2 --byte-order big --order F")
    assert store["raw/out"][...].tolist() == [0, 256, 512]
    (tmp_path / "plain.csv").write_text("1,2\n")
    assert run("import s plain.csv --no-header --json").keys() >= {"names", "nbytes", "seconds"}
    assert run("export s x.npy x --json")["names"] == ["x"]


def test_commands_that_report(store, tmp_path):
    store.tag("v1")
    assert run("get s x --at v1 --json") == {"name": "x", "shape": [2, 3], "dtype": "int32", "values": TABLE}
    assert json.loads(run("get s x --slice -1")) == TABLE[-1]
    assert run("tag s --json")[0].items() >= {"name": "v1", "generation": 2}.items()
    assert run("verify s --at v1 --json") == []
    tensor = "name shape dtype storage chunks codec fill_value dims persistent constant generation nbytes stored_bytes"
    summary = "name shape dtype count nan_count inf_count min max"
    (tmp_path / "memory.pb").write_bytes(b"\x09\x0a\x03gpu\x2a\x02\x08\x01")
    fields = {
        "ls s x --at v1": tensor,
        "info s x --at v1": f"{tensor} attrs",
        "info s": "path generation tensors tags sync attrs",
        "stats s x --slice 0 --at v1": f"{summary} mean std mean_abs histogram",
        "plot s x --at v1": f"{summary} columns rows means",
        "plot s x --slice 0": "columns lows highs means",
        "du s --at v1": "live_bytes held_bytes dead_bytes index_bytes total_bytes held live_bytes_at_tag",
        "log s --at v1": "generation time process changes omitted_changes",
        "bins memory.pb --delimited": "allocator_name bin_summary chunk snap_shot stats",
    }
    for command, names in fields.items():
        report = run(f"{command} --json")
        assert set(report[0] if isinstance(report, list) else report) >= set(names.split()), command
    run("plot s x --slice 0 --range 0,9 --output x.png --force")
    assert (tmp_path / "x.png").read_bytes().startswith(b"\x89PNG")
    assert tstore.__version__ in run("--version") and "import" in run("--help") and "--slice" in run("get -h")
    run("get s missing", status=1)
    run("get s", status=2)
