"""The formats that other Python packages read for us."""

import datetime
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse
import tifffile
import torch

import tstore

TABLE = pa.table(
    {
        "id": pa.array([1, 2, 3], pa.int16()),
        "text": ["é", None, ""],
        "blob": [b"\xff", b"", None],
        "tokens": pa.array([[1, 2], None, []], pa.list_(pa.uint16())),
        "vector": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
        "when": pa.array([datetime.datetime(2031, 3, 1), None, datetime.datetime(1900, 1, 1)], pa.timestamp("ms")),
    }
)


def contents(store):
    return {name: store[name][...].tolist() for name in store}


@pytest.mark.parametrize(
    ("suffix", "write", "read"),
    [
        (".parquet", lambda path: pa.parquet.write_table(TABLE, path, row_group_size=2), pa.parquet.read_table),
        (".arrow", lambda path: pa.feather.write_feather(TABLE, path, chunksize=2), pa.feather.read_table),
    ],
)
def test_a_table_goes_in_and_out(store, tmp_path, suffix, write, read):
    write(tmp_path / f"in{suffix}")
    tstore.import_file(store, tmp_path / f"in{suffix}", strict=True)
    assert contents(store) == TABLE.to_pydict()
    tstore.import_file(store, tmp_path / f"in{suffix}", append=True)
    tstore.export_file(store, tmp_path / f"out{suffix}")
    assert read(tmp_path / f"out{suffix}").to_pydict() == pa.concat_tables([TABLE, TABLE]).to_pydict()


def test_columns_that_are_encoded_nested_or_null(store, tmp_path):
    columns = {"kind": pa.array(["a", "b", "a"]).dictionary_encode(), "n": [1, None, 3], "p": [{"x": 1.5}] * 3}
    pa.parquet.write_table(pa.table(columns | {"huge": [2**53 + 1, None, 0]}), tmp_path / "t.parquet")
    with pytest.raises(tstore.UnsupportedError, match=r"'huge'.*--partial"):
        tstore.import_file(store, tmp_path / "t.parquet")
    assert store.keys() == []
    tstore.import_file(store, tmp_path / "t.parquet", only=list(columns))
    np.testing.assert_equal(contents(store), {"kind": ["a", "b", "a"], "n": [1, np.nan, 3], "p/x": [1.5] * 3})


def test_a_file_cut_short_is_damaged(store, tmp_path):
    pa.parquet.write_table(TABLE, tmp_path / "t.parquet")
    (tmp_path / "t.parquet").write_bytes((tmp_path / "t.parquet").read_bytes()[:-20])
    with pytest.raises(tstore.CorruptError, match=r"t\.parquet"):
        tstore.import_file(store, tmp_path / "t.parquet")


def test_a_missing_extra_is_named_with_its_command(tmp_path):
    pa.parquet.write_table(TABLE, tmp_path / "t.parquet")
    program = "import runpy, sys; sys.modules['pyarrow'] = None; runpy.run_module('tstore', run_name='__main__')"
    command = [sys.executable, "-c", program, "import", tmp_path / "s", tmp_path / "t.parquet"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "pip install 'tstore-mmap[arrow]'" in done.stderr) == (1, True)


def test_a_pytorch_checkpoint(store, tmp_path):
    weight = torch.arange(6.0).reshape(2, 3).T.bfloat16()
    torch.save({"model": {"w": weight}, "extra": [np.arange(2)], "epoch": 3}, tmp_path / "c.pt")
    tstore.import_file(store, tmp_path / "c.pt", strict=True)
    assert contents(store) == {"model/w": weight.tolist(), "extra/0": [0, 1]}
    assert (store["model/w"].dtype.name, store.attrs["epoch"]) == ("bfloat16", 3)


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_is_never_run(store, tmp_path):
    torch.save({"w": torch.ones(1), "other": Toucher(tmp_path / "touched")}, tmp_path / "c.pt")
    with pytest.raises(tstore.UnsupportedError, match="never runs a pickle"):
        tstore.import_file(store, tmp_path / "c.pt", partial=True)
    assert not (tmp_path / "touched").exists()


def test_a_model_folder_in_shards(store, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    shards = {name: f"pytorch_model-{name}.bin" for name in "ab"}
    for name, file in shards.items():
        torch.save({name: torch.ones(2)}, folder / file)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
    (folder / "config.json").write_text('{"hidden_size": 2}')
    tstore.import_file(store, folder)
    assert contents(store) == {"a": [1, 1], "b": [1, 1]}


@pytest.mark.parametrize("compressed", [False, True])
def test_mat_5(store, tmp_path, compressed):
    saved = {"a": np.arange(6).reshape(2, 3), "s": {"name": "é", "ok": [[True]]}, "sp": scipy.sparse.eye(2).tocsc()}
    scipy.io.savemat(tmp_path / "m.mat", saved, do_compression=compressed)
    tstore.import_file(store, tmp_path / "m.mat", strict=True)
    assert contents(store) == {"a": [[0, 1, 2], [3, 4, 5]], "s/name": ["é"], "s/ok": [[True]], "sp": [[1, 0], [0, 1]]}


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (16, 16)}, {"byteorder": ">"}], ids=str)
def test_ome_tiff(store, tmp_path, options):
    stack = np.arange(2 * 5 * 40 * 50, dtype="u2").reshape(2, 5, 40, 50)
    tifffile.imwrite(tmp_path / "cells.ome.tif", stack, metadata={"axes": "CZYX"}, **options)
    (name,) = tstore.import_file(store, tmp_path / "cells.ome.tif")
    np.testing.assert_array_equal(store[name][...], stack, strict=True)
    assert "".join(store[name].dims) == "czyx"


@pytest.mark.parametrize("options", [{"imagej": True}, {"metadata": None}, {}, {"compression": "zlib"}], ids=str)
def test_a_tiff_cut_short_is_damaged(store, tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((10, 32, 32), "u2"), **options)
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[: (tmp_path / "a.tif").stat().st_size // 2])
    with pytest.raises(tstore.CorruptError):
        tstore.import_file(store, tmp_path / "a.tif")


def test_sparks_far_dates_do_not_wrap_around(store, tmp_path):
    table = pa.table({"until": [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1)]})
    pa.parquet.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    tstore.import_file(store, tmp_path / "t.parquet")
    assert contents(store) == table.to_pydict()


def test_what_pandas_keeps_in_metadata(store, tmp_path):
    months = pd.period_range("2031-03", periods=2, freq="M")
    pd.DataFrame({"month": months}, pd.RangeIndex(2000, 2020, 10, name="year")).to_parquet(tmp_path / "t.parquet")
    tstore.import_file(store, tmp_path / "t.parquet")
    assert contents(store) == {"year": [2000, 2010], "month": [datetime.date(2031, 3, 1), datetime.date(2031, 4, 1)]}


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 0, 2), (1, 2, 0)])
def test_arrows_tensors_have_the_shape_and_order_of_its_specification(store, tmp_path, axes):
    stored = np.arange(24).reshape(2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.int64(), stored.shape, permutation=axes)
    tensors = pa.ExtensionArray.from_storage(kind, pa.array([stored.ravel()], kind.storage_type))
    pa.parquet.write_table(pa.table({"x": tensors}), tmp_path / "t.parquet")
    tstore.import_file(store, tmp_path / "t.parquet")
    np.testing.assert_array_equal(store["x"][0], stored.transpose(axes), strict=True)


def test_a_part_whose_column_is_all_null(store, tmp_path):
    for part in (TABLE, pa.table({"text": [None], "when": [None]})):
        pa.parquet.write_table(part, tmp_path / "t.parquet")
        tstore.import_file(store, tmp_path / "t.parquet", only=["text", "when"], append=True)
    assert contents(store) == {name: [*TABLE[name].to_pylist(), None] for name in ("text", "when")}
