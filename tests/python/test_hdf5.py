"""HDF5 and MAT 7.3 in both directions, against h5py and hdf5plugin."""

import json
import re
import subprocess
import sys
import warnings

import h5py
import hdf5plugin
import ml_dtypes
import numpy as np
import pytest

import tstore

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.h5"


def sample(dtype, shape):
    values = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 100, shape)
    return (values * (1 + 2j) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def assert_same(actual, expected):
    expected = np.asarray(expected)
    np.testing.assert_array_equal(actual, expected.astype(expected.dtype.newbyteorder("=")), strict=True)


def left_out_by(call, *arguments, **keywords):
    """The reason for each name that the call warns of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments, **keywords)
    return {re.search(r"'(.*?)'", str(warning.message))[1]: str(warning.message) for warning in caught}


def assert_reasons(reasons, expected):
    assert reasons.keys() == expected.keys()
    for name, part in expected.items():
        assert part in reasons[name]


@pytest.mark.parametrize("libver", ["earliest", "v110"])
def test_types_shapes_and_byte_orders(store, path, libver):
    with h5py.File(path, "w", libver=(libver, "v110")) as file:
        for code in TYPES:
            for order in "<>":
                data = sample(code, (5, 7)).astype(order + code)
                file[f"{order}{code}/plain"] = data
                file.create_dataset(f"{order}{code}/scalar", data=data[1, 1], dtype=data.dtype)
                file[f"{order}{code}/empty"] = data[:0]
                file.create_dataset(f"{order}{code}/chunked", data=data, chunks=(2, 3))
                file.create_dataset(f"{order}{code}/gzip", data=data, chunks=(2, 3), compression="gzip", shuffle=True)
    names = tstore.import_file(store, path, strict=True)
    assert len(names) == 10 * len(TYPES)
    with h5py.File(path) as file:
        for name in names:
            assert_same(store[name][...], file[name][...])


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"fletcher32": True},
        {"compression": "lzf", "shuffle": True},
        {"compression": "szip"},
        {"scaleoffset": 0, "compression": "gzip"},
        hdf5plugin.Blosc(),
        hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
        hdf5plugin.Zstd(),
    ],
)
def test_filters_on_chunks_that_shrink_grow_or_are_missing(store, path, options):
    with h5py.File(path, "w") as file:
        for dtype in ["u1", "i4"]:
            dataset = file.create_dataset(dtype, (100, 70), dtype, chunks=(21, 33), fillvalue=7, **options)
            dataset[:42] = sample(dtype, (42, 70)) // 30
            dataset[63:] = np.random.default_rng(1).integers(0, np.iinfo(dtype).max, (37, 70))
    tstore.import_file(store, path, strict=True)
    with h5py.File(path) as file:
        for name, dataset in file.items():
            assert_same(store[name][...], dataset[...])
            assert store[name].fill_value == 7


def test_what_cannot_be_imported_is_named(store, path, tmp_path):
    np.arange(4).tofile(tmp_path / "other.bin")
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["x"] = np.arange(4)
    with h5py.File(path, "w") as file:
        file["g/x"] = np.arange(4)
        file["again"] = file["g"]
        file["g/loop"] = file["/"]
        file["soft"] = h5py.SoftLink("/g/x")
        file["external"] = h5py.ExternalLink("other.h5", "/x")
        file.create_dataset("outside", (4,), "i8", external=[(str(tmp_path / "other.bin"), 0, 32)])
        layout = h5py.VirtualLayout((4,), "i8")
        layout[:] = h5py.VirtualSource("missing.h5", "x", (4,))
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("lz4", data=np.zeros(1000), **hdf5plugin.LZ4())
        file.create_dataset("mixed", data=np.arange(1000), scaleoffset=0, compression="lzf")
        file.create_dataset("big_chunks", (2**31,), "u1", chunks=(2**30 + 1,), compression="gzip")
        file["null"] = h5py.Empty("f4")
        file["long"] = np.zeros(2, np.longdouble)
        file["line\nbreak"] = 1
        file["d/" * 200 + "x"] = 1
    with pytest.raises(tstore.UnsupportedError, match=r"'big_chunks' cannot be stored.*--partial"):
        tstore.import_file(store, path)
    assert store.keys() == []
    reasons = left_out_by(tstore.import_file, store, path, partial=True)
    assert store.keys() == ["again/x", "g/x"]
    expected = {
        "g/loop": "group that contains it",
        "again/loop": "group that contains it",
        "soft": "soft link",
        "external": "another file",
        "outside": "other files",
        "virtual": "virtual",
        "lz4": "(number 32004)",
        "mixed": "'lzf' (number 32000) together with",
        "big_chunks": "1 GiB",
        "null": "null dataspace",
        "long": "long double",
        "line\\x0abreak": "control characters",
        "d/" * 200 + "...": "more than 400 bytes",
    }
    assert_reasons(reasons, expected)


def test_attributes_and_enumerations(store, path):
    kept = {"text": "é", "int": -3, "big": 2**64 - 1, "flag": True, "one": [1], "grid": [[1.5, 2], [3, 4]], "none": []}
    with h5py.File(path, "w") as file:
        file.attrs["title"] = np.bytes_("fixed")
        colors = h5py.enum_dtype({"red": -1, "blue": 300}, basetype=">i2")
        x = file.create_dataset("g/x", data=[-1, 300], dtype=colors)
        file["g"].attrs["words"] = ["a", "bc"]
        file.attrs["g/taken"] = 1
        file["g"].attrs["taken"] = 2
        x.attrs.update(kept, half=np.array(0.5, ">f2"), null=h5py.Empty("i4"), NAME="mine")
        x.attrs.update(nan=np.nan, complex=1j, latin=np.bytes_(b"\xe9"), reference=x.ref)
    reasons = left_out_by(tstore.import_file, store, path)
    assert_same(store["g/x"][...], np.array([-1, 300], "i2"))
    more = {"half": 0.5, "null": None, "NAME": "mine", "hdf5.enum": {"red": -1, "blue": 300}}
    typed = {"nan": np.nan, "complex": 1j, "latin": b"\xe9"}
    np.testing.assert_equal(dict(store["g/x"].attrs), kept | more | typed)
    assert store["g/x"].attrs["half"].dtype == np.float16
    assert store["g/x"].attrs["flag"] is True
    assert dict(store.attrs) == {"title": "fixed", "g/words": ["a", "bc"], "g/taken": 1}
    expected = {"reference": "references"}
    assert_reasons(reasons, {f"g/x@{key}": part for key, part in expected.items()} | {"g@taken": "another attribute"})


def test_labels_and_scales_name_axes(store, path):
    with h5py.File(path, "w") as file:
        x = file.create_dataset("x", (2, 3, 4), "f4")
        file["axes/time"] = [1, 2]
        file["axes/time"].make_scale()
        x.dims[0].attach_scale(file["axes/time"])
        x.dims[2].label = "band"
    tstore.import_file(store, path, strict=True)
    assert store["x"].dims == ("time", "", "band")
    assert store["axes/time"].dims == ("time",)
    assert not store["x"].attrs
    assert not store["axes/time"].attrs


def test_matlab_arrays_have_the_shape_that_matlab_shows(store, path, tmp_path):
    cube = sample("f8", (2, 3, 4))
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file.create_dataset("cube", data=cube.T, chunks=(3, 2, 1), compression="gzip")
        file.create_dataset("vast", (10**7, 10**6), "f8", chunks=(20, 30))[9_000_000, 5] = 7
        file["none"] = np.array([0, 3], "u8")
        file["none"].attrs["MATLAB_empty"] = np.uint8(1)
        file["when"] = np.zeros((1, 6), "u4")
        file["when"].attrs["MATLAB_object_decode"] = 3
        for name, kind in {"cube": "double", "vast": "double", "none": "single", "when": "datetime"}.items():
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    assert_reasons(left_out_by(tstore.import_file, store, tmp_path / "a.mat", partial=True), {"when": "MATLAB object"})
    assert (store["vast"].shape, store["vast"][5, 9_000_000]) == ((10**6, 10**7), 7)
    tstore.export_file(store, path, ["cube", "none"])
    tstore.import_file(store, path, prefix="again/")
    for prefix in ["", "again/"]:
        assert_same(store[prefix + "cube"][...], cube)
        assert_same(store[prefix + "none"][...], np.zeros((0, 3), "f4"))


@pytest.mark.parametrize("name", ["x.h5", "x.zarr", "x.safetensors"])
def test_text_comes_back_as_it_left(store, tmp_path, name):
    texts = ["a\0b", "\0", "end\0", "\0 é ", "", " pad ", "1", '"quoted"', "null", "NaN", "\\u0000\r\n\u202e😀"]
    attrs = {f"key {number}": text for number, text in enumerate(texts)}
    if name != "x.safetensors":
        attrs["list"] = [["a\0b", ""], ["é ", "c"]]
    store.create("x", data=1)
    store.attrs.update(attrs)
    tstore.export_file(store, tmp_path / name)
    tstore.import_file(store, tmp_path / name, prefix="again/", strict=True)
    assert {key: store.attrs["again/" + key] for key in attrs} == attrs


@pytest.mark.parametrize("user_block", [512, 2048])
def test_complex_numbers_of_matlab_after_a_user_block(store, tmp_path, user_block):
    data = sample("c16", (2, 3))
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=user_block) as file:
        file.create_dataset("z", data=data.view([("real", "f8"), ("imag", "f8")]), compression="gzip")
        padded = np.zeros(data.shape, {"names": ["real", "imag"], "formats": ["f8", "f8"], "offsets": [16, 0]})
        padded["real"], padded["imag"] = data.real, data.imag
        file["padded"] = padded
    tstore.import_file(store, tmp_path / "a.mat", strict=True)
    assert_same(store["z"][...], data)
    assert_same(store["padded"][...], data)


@pytest.mark.parametrize(
    ("libver", "side", "maxshape"),
    [
        ("earliest", 10**8, None),
        ("v110", 10**8, (None, None)),
        ("v110", 10**4, None),
        ("v110", 10**4, (None, 10**4)),
        ("v110", 10**4, (10**4, None)),
    ],
)
def test_sparse_datasets_with_each_kind_of_index(store, path, libver, side, maxshape):
    places = [(0, 5), (0, 130), (0, side - 1), (130, 0), (250, 3000), (side - 1, 7), (side - 1, side - 1)]
    with h5py.File(path, "w", libver=(libver, "v110")) as file:
        x = file.create_dataset("x", (side, side), "i2", chunks=(128, 128), maxshape=maxshape, fillvalue=-1)
        for place in places:
            x[place] = 9
        file.create_dataset("unwritten", (side, side), "i2", fillvalue=4)
    tstore.import_file(store, path, chunks=(128, 128), strict=True)
    assert [store["x"][place] for place in places] == [9] * len(places)
    assert store["x"][0, 4] == store["x"][5000, 5000] == -1
    assert store["unwritten"][5000, 5000] == 4


def test_a_file_that_is_being_written_is_busy(store, path):
    with h5py.File(path, "w", locking=True) as file:
        file["x"] = 1
        file.flush()
        with pytest.raises(tstore.BusyError, match="open for writing"):
            tstore.import_file(store, path)


def test_h5py_reads_every_exported_type(store, path, storage):
    arrays = {f"é/{code}/{len(shape)}": sample(code, shape) for code in TYPES for shape in [(), (0,), (40, 300)]}
    for name, data in arrays.items():
        chunks = (2, 7) if storage == "chunked" and data.ndim == 2 else None
        store.create(name, data=data, storage=storage, chunks=chunks)
    store.create("bfloat16", data=np.array([1.5, -3e38], ml_dtypes.bfloat16))
    tstore.export_file(store, path)
    with h5py.File(path) as file:
        for name, data in arrays.items():
            assert_same(file[name][...], data)
            assert file[name].id.get_create_plist().get_nfilters() == 0
        assert_same(file["bfloat16"].astype("f4")[...], store["bfloat16"][...].astype("f4"))
    for name in tstore.import_file(store, path, prefix="again/", strict=True):
        assert_same(store[name][...], store[name.removeprefix("again/")][...])


def test_exported_attributes_labels_and_fill_value(store, path):
    native = {"text": "é", "int": -3, "big": 2**64 - 1, "flag": True, "grid": [[1.5, 2], [3, 4]], "words": ["a", ""]}
    native |= {"long": list(range(20_000)), "none": []}
    as_text = {"object": {"a": 1}, "ragged": [[1], 2], "huge": 10**30, "inexact": [2**53 + 1, 0.5]}
    attrs = native | as_text | {"null": None, "DIMENSION_LIST": 1, "zero": "é\0b"}
    x = store.create("g/x", (1000, 1000), "f8", chunks=(50, 50), fill_value=2.5, dims=["y", "x"], attrs=attrs)
    x[3, 999] = 0
    store.attrs.update({"title": "t", "g/note": 1, "other/note": 2})
    assert left_out_by(tstore.export_file, store, path).keys() == {"g/x@DIMENSION_LIST"}
    with h5py.File(path) as file:
        dataset = file["g/x"]
        assert_same(dataset[...], x[...])
        assert dataset.fillvalue == 2.5
        assert dataset.id.get_num_chunks() == 1
        assert [dim.label for dim in dataset.dims] == ["y", "x"]
        assert {key: np.asarray(dataset.attrs[key]).tolist() for key in native} == native
        assert {key: json.loads(dataset.attrs[key]) for key in as_text} == as_text
        assert dataset.attrs["zero"].decode() == "é\0b"
        assert isinstance(dataset.attrs["null"], h5py.Empty)
        assert dict(file.attrs) == {"title": "t", "other/note": 2}
        assert dict(file["g"].attrs) == {"note": 1}


@pytest.mark.parametrize("modules", ["tstore, h5py, hdf5plugin, netCDF4", "netCDF4, hdf5plugin, h5py, tstore"])
def test_other_copies_of_the_library_share_the_process(store, path, modules):
    script = f"""if True:
        import sys, {modules}
        store, path = tstore.open(sys.argv[1], "r+"), sys.argv[2]
        with h5py.File(path, "w") as file:
            file.create_dataset("x", data=range(1000), **hdf5plugin.Blosc())
        with h5py.File(path) as file:
            tstore.import_file(store, path)
            tstore.export_file(store, path + ".h5")
            with netCDF4.Dataset(path + ".h5") as exported:
                print(file["x"][999], store["x"][999], exported["x"][999])
    """
    result = subprocess.run([sys.executable, "-c", script, store.path, path], capture_output=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"999 999 999\n", b"")


def test_a_failed_write_ends_the_process_cleanly(store, path):
    store.create("x", data=np.arange(100_000))
    script = """if True:
        import resource, sys, tstore
        store = tstore.open(sys.argv[1])
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        try:
            tstore.export_file(store, sys.argv[2])
        except tstore.NoSpaceError:
            print("no space")
    """
    result = subprocess.run([sys.executable, "-c", script, store.path, path], capture_output=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"no space\n", b"")
    assert not path.exists()
