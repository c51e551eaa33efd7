"""Files that NumPy and Python write go in, and what comes out is read by them."""

import json
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import tstore

ARRAYS = {
    "matrix": np.arange(12, dtype=">f4").reshape(3, 4),
    "in/fortran": np.arange(24, dtype="i2").reshape(2, 3, 4).T,
    "scalar": np.array(2.5),
    "none": np.zeros((0, 3), "u1"),
    "é": np.array([True, False]),
    "complex": np.array([1 + 2j], "c8"),
}


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected.astype(expected.dtype.newbyteorder("=")), strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_goes_in_and_out(store, tmp_path, save):
    save(tmp_path / "in.npz", objects=np.array([{}]), **ARRAYS)
    with pytest.warns(UserWarning, match="skipped 'objects'.*never unpickled"):
        assert tstore.import_file(store, tmp_path / "in.npz", partial=True) == list(ARRAYS)
    tstore.export_file(store, tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as exported:
        assert sorted(exported) == sorted(ARRAYS)
        for name, array in ARRAYS.items():
            assert_same(store[name][...], array)
            assert_same(exported[name], array)


def test_npz_keeps_its_checksums_when_chunks_lie_across_its_rows(store, tmp_path):
    data = (np.arange(2 * 17_000_000, dtype="u4") % 251).astype("u1").reshape(2, -1)
    np.savez(tmp_path / "in.npz", x=data)
    tstore.import_file(store, tmp_path / "in.npz", chunks=(2, 500_000), codec="noop")
    tstore.export_file(store, tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as exported:
        assert np.array_equal(exported["x"], data)


def test_npz_is_read_with_zip64_offsets(store, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez_compressed(tmp_path / "in.npz", a=np.arange(3), b=np.arange(4))
    assert b"PK\6\6" in (tmp_path / "in.npz").read_bytes()
    tstore.import_file(store, tmp_path / "in.npz")
    assert store["b"][...].tolist() == [0, 1, 2, 3]


def test_a_sharded_model_goes_in_and_its_metadata_comes_out(store, tmp_path):
    shards = {"a": "one.safetensors", "b": "two.safetensors"}
    for value, (name, shard) in enumerate(shards.items()):
        header = json.dumps(
            {"__metadata__": {"format": "pt"}, name: {"dtype": "U8", "shape": [], "data_offsets": [0, 1]}}
        ).encode()
        (tmp_path / shard).write_bytes(struct.pack("<Q", len(header)) + header + bytes([value]))
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 2}, "weight_map": shards}, indent=2))
    assert tstore.import_file(store, index) == ["a", "b"]
    assert store["b"][...] == 1
    assert dict(store.attrs) == {"format": "pt", "total_size": 2}

    tstore.export_file(store, tmp_path / "all.safetensors")
    exported = (tmp_path / "all.safetensors").read_bytes()
    assert json.loads(exported[8:-2])["__metadata__"] == {"format": "pt", "total_size": "2"}


def test_raw_binary_is_described_by_keywords(store, tmp_path):
    data = np.arange(6, dtype=">i2").reshape(2, 3)
    (tmp_path / "x.dat").write_bytes(b"abc" + data.tobytes("F"))
    tstore.import_file(store, tmp_path / "x.dat", dtype="i2", shape=(2, 3), offset=3, byte_order="big", order="F")
    assert_same(store["x"][...], data)
    tstore.export_file(store, tmp_path / "x.raw")
    assert (tmp_path / "x.raw").read_bytes() == data.astype("<i2").tobytes()


def test_a_raw_files_byte_order_can_come_from_its_dtype(store, tmp_path):
    np.array([1, 256], ">i2").tofile(tmp_path / "x.raw")
    tstore.import_file(store, tmp_path / "x.raw", dtype=">i2", shape=2)
    assert store["x"][...].tolist() == [1, 256]
    with pytest.raises(ValueError, match="big-endian"):
        tstore.import_file(store, tmp_path / "x.raw", name="y", dtype=">i2", shape=2, byte_order="little")


def test_csv_is_described_by_keywords(store, tmp_path):
    (tmp_path / "x.csv").write_bytes("Größen\n2020|2021\n1,5|2\n".encode("latin-1"))
    options = {"delimiter": "|", "decimal": ",", "header": True, "skip_lines": 1, "encoding": "latin1"}
    tstore.import_file(store, tmp_path / "x.csv", **options)
    assert store["x"][...].tolist() == [[1.5, 2]]
    assert store["x"].attrs["columns"] == ["2020", "2021"]


def test_column_names_follow_a_slice_and_guard_an_append(store, tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z\n1,2,3\n")
    (tmp_path / "b.csv").write_text("x,z,y\n4,6,5\n")
    tstore.import_file(store, tmp_path / "a.csv")
    with pytest.raises(ValueError, match="column 2"):
        tstore.import_file(store, tmp_path / "b.csv", name="a", append=True)
    tstore.export_file(store, tmp_path / "c.csv", slice=np.s_[:, [2, 0]])
    assert (tmp_path / "c.csv").read_text().replace('"', "").split() == ["z,x", "3,1"]


@pytest.mark.parametrize(
    "option",
    [{"delimiter": "ab"}, {"decimal": ";"}, {"byte_order": "<"}, {"order": "K"}, {"offset": -1}, {"skip_lines": -1}],
)
def test_a_bad_keyword_is_named(store, tmp_path, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        tstore.import_file(store, tmp_path / "x.csv", **option)


def test_an_export_warns_of_what_the_format_cannot_hold(store, tmp_path):
    store.create("x", data=np.eye(3), attrs={"columns": ["only one"]})
    with pytest.warns(UserWarning, match="left 'columns' out"):
        tstore.export_file(store, tmp_path / "x.csv")


def test_a_dash_is_standard_input_and_output(store):
    store.create("x", data=np.arange(5))
    script = "import sys, tstore; tstore.{}_file(sys.argv[1], '-', {})"
    run = [sys.executable, "-c"]
    piped = subprocess.run([*run, script.format("export", "'x'"), store.path], capture_output=True, check=True)
    subprocess.run([*run, script.format("import", "name='y'"), store.path], input=piped.stdout, check=True)
    assert store["y"][...].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("shape", [-1, (-1, 4), (2, -1, 3)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_raw_files_size_gives_one_extent(store, tmp_path, shape, order):
    path, values = tmp_path / "x.raw", np.arange(24, dtype="i2")
    path.write_bytes(b"abc" + values.tobytes())
    tstore.import_file(store, path, dtype="i2", shape=shape, offset=3, order=order)
    np.testing.assert_array_equal(store["x"][...], values.reshape(shape, order=order), strict=True)
    for wrong, cause in [((-1, 5), "multiple of 10 bytes"), ((-1, -1), "cannot tell"), ((-1, 0), "cannot tell")]:
        with pytest.raises(ValueError, match=cause):
            tstore.import_file(store, path, name="y", dtype="i2", shape=wrong, offset=3)


def test_an_expected_shape_may_leave_extents_open(store, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((5, 2)))
    with pytest.raises(ValueError, match=r"has shape \(5, 2\), not \(-1, 3\)"):
        tstore.import_file(store, tmp_path / "x.npy", shape=(-1, 3))
    assert tstore.import_file(store, tmp_path / "x.npy", shape=(-1, 2)) == ["x"]
