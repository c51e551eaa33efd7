"""Zarr that zarr-python, TensorStore and xarray wrote, and our exports as they read them."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numcodecs
import numpy as np
import pytest
import tensorstore
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import tstore

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

CORPUS = Path(os.environ.get("TSTORE_TEST_DATA", Path(__file__).parents[3] / "shared")) / "corpus"
NUMPY_TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.zarr"


def sample(dtype="i4", shape=(7, 10, 5)):
    numbers = np.random.default_rng(0).integers(0, 100, shape)
    kind = np.dtype(dtype).kind
    return np.asarray(numbers % 2 if kind == "b" else numbers * (1 + 2j) if kind == "c" else numbers).astype(dtype)


def check_import(store, path, expected):
    tstore.import_file(store, path, name="x", overwrite=True, strict=True)
    np.testing.assert_array_equal(store["x"][...], expected.astype(expected.dtype.newbyteorder("=")), strict=True)


def in_tensorstore(path, **metadata):
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}
    if metadata:
        spec |= {"metadata": metadata, "create": True, "context": {"file_io_sync": False}}
    return tensorstore.open(spec).result()


def named(name, **configuration):
    return {"name": name, "configuration": configuration}


@pytest.mark.skipif(not CORPUS.exists(), reason="no corpus")
def test_the_corpus_imports_with_its_hashes(store, storage):
    entries = [entry for entry in json.loads((CORPUS / "manifest.json").read_text()) if entry["format"] == "zarr"]
    assert entries
    for entry in entries:
        source = CORPUS / entry["path"]
        if not entry["arrays"]:
            (name,) = tstore.import_file(store, source, storage=storage)
            assert store[name][...].tolist() == zarr.open_array(source)[...].tolist()
            continue
        found = {}
        for name in tstore.import_file(store, source, storage=storage, overwrite=True, strict=True):
            array = store[name][...]
            found["" if name == source.stem else name] = {
                "dtype": array.dtype.name,
                "shape": list(array.shape),
                "sha256": hashlib.sha256(array.tobytes()).hexdigest(),
            }
        assert found == entry["arrays"], source


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
def test_every_type_imports_in_both_versions_orders_and_byte_orders(store, path, dtype):
    big_endian = {"serializer": named("bytes", endian="big"), "filters": [named("transpose", order=[1, 2, 0])]}
    for order, options in [
        ("<", {}),
        ("<", big_endian),
        ("<", {"zarr_format": 2}),
        (">", {"zarr_format": 2, "order": "F"}),
    ]:
        data = sample(order + dtype)
        zarr.create_array(path, data=data, chunks=(4, 6, 5), overwrite=True, **options)
        check_import(store, path, data)


V2_COMPRESSORS = [
    None,
    numcodecs.Zstd(),
    numcodecs.GZip(),
    numcodecs.Zlib(),
    numcodecs.LZ4(),
    numcodecs.LZMA(),
    numcodecs.BZ2(),
] + [
    numcodecs.Blosc(name, shuffle=number % 3) for number, name in enumerate(["lz4", "lz4hc", "blosclz", "zstd", "zlib"])
]
V2_FILTERS = [
    numcodecs.Delta("<i4"),
    numcodecs.Shuffle(4),
    numcodecs.CRC32(),
    numcodecs.Fletcher32(),
    numcodecs.AsType("<i2", "<i4"),
    numcodecs.Adler32(location="end"),
]


@pytest.mark.parametrize(
    "options", [{"compressors": codec} for codec in V2_COMPRESSORS] + [{"filters": [f]} for f in V2_FILTERS], ids=str
)
@pytest.mark.parametrize("order", "CF")
def test_version_2_codecs(store, path, options, order):
    zarr.create_array(path, data=sample(), chunks=(5, 8, 4), zarr_format=2, order=order, **options)
    check_import(store, path, sample())


@pytest.mark.parametrize(
    "options",
    [
        {"compressors": [named("gzip", level=1), {"name": "crc32c"}]},
        {"compressors": [zarr.codecs.BloscCodec(shuffle="bitshuffle")], "shards": (4, 8, 4)},
        {"compressors": [named("numcodecs.zlib")], "filters": [named("numcodecs.delta", dtype="<i4")]},
        {"chunk_key_encoding": named("v2", separator="."), "shards": (8, 12, 8)},
    ],
    ids=str,
)
def test_version_3_codecs(store, path, options):
    zarr.create_array(path, data=sample(), chunks=(2, 4, 4), **options)
    check_import(store, path, sample())


@pytest.mark.parametrize(
    ("dtype", "codec"),
    [
        ("f8", numcodecs.FixedScaleOffset(3, 10, "f8", "i2")),
        ("f4", numcodecs.FixedScaleOffset(0.1, 7, "f4", "i2")),
        ("f8", numcodecs.Quantize(1, "f8", "f4")),
        ("?", numcodecs.PackBits()),
    ],
    ids=str,
)
def test_a_filter_that_changes_the_type_gives_what_zarr_reads(store, path, dtype, codec):
    data = sample(dtype) if dtype == "?" else sample(dtype) / 7
    check_import(store, path, zarr.create_array(path, data=data, chunks=(5, 7, 3), zarr_format=2, filters=[codec])[...])


def test_a_codec_that_we_lack_is_named(store, path):
    group = zarr.create_group(path, zarr_format=2)
    group.create_array("plain", data=sample())
    group.create_array("odd", data=sample(), filters=[numcodecs.Base64()])
    with pytest.raises(tstore.UnsupportedError, match=r"'odd'.*'base64'"):
        tstore.import_file(store, path)
    with pytest.warns(UserWarning, match=r"'odd'.*'base64'"):
        assert tstore.import_file(store, path, partial=True) == ["plain"]


@st.composite
def layouts(draw):
    """An array's shape, its outermost chunks, and codecs with transpositions at every level of sharding."""
    rank = draw(st.integers(1, 3))
    factors = st.lists(st.integers(1, 3), min_size=rank, max_size=rank)
    extents = np.array(draw(factors))
    little, big = named("bytes", endian="little"), named("bytes", endian="big")
    codecs = [draw(st.sampled_from([little, big]))]
    codecs += draw(st.lists(st.sampled_from(["zstd", "gzip", "blosc", "crc32c"]), max_size=2))
    for level in range(draw(st.integers(1, 3))):
        if level > 0:
            index = [named("transpose", order=draw(st.permutations(range(rank + 1))))]
            index += [draw(st.sampled_from([little, big])), "crc32c"]
            location = draw(st.sampled_from(["start", "end"]))
            options = {"codecs": codecs, "index_codecs": index, "index_location": location}
            codecs = [named("sharding_indexed", chunk_shape=extents.tolist(), **options)]
            extents = extents * draw(factors)
        order = draw(st.permutations(range(rank)))
        codecs = [named("transpose", order=order), *codecs]
        extents = extents[np.argsort(order)]
    return draw(st.lists(st.integers(1, 12), min_size=rank, max_size=rank)), extents.tolist(), codecs


@settings(max_examples=settings().max_examples // 5)
@given(layouts(), st.data())
def test_any_layout_that_tensorstore_wrote_in_part(store, tmp_path_factory, layout, data):
    shape, chunks, codecs = layout
    path = tmp_path_factory.mktemp("zarr")
    grid = named("regular", chunk_shape=chunks)
    array = in_tensorstore(path, shape=shape, data_type="int16", fill_value=-1, chunk_grid=grid, codecs=codecs)
    starts = [data.draw(st.integers(0, extent - 1)) for extent in shape]
    part = tuple(slice(start, data.draw(st.integers(start + 1, end))) for start, end in zip(starts, shape, strict=True))
    expected = np.full(shape, -1, "i2")
    array[part] = expected[part] = sample("i2", shape)[part]
    check_import(store, path, expected)


@pytest.mark.filterwarnings("ignore:Combining a `sharding_indexed`")
def test_shards_that_are_compressed_whole(store, path):
    sharding = zarr.codecs.ShardingCodec(chunk_shape=(2, 5, 5))
    zarr.create_array(path, data=sample(), chunks=(4, 10, 5), serializer=sharding, compressors=named("gzip", level=1))
    check_import(store, path, sample())


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("f4", np.nan), ("f2", -np.inf), ("f8", 0.1), ("u8", 2**64 - 1), ("i8", -(2**63)), ("c8", 1 - 2j), ("?", True)],
)
def test_fill_values_survive_both_ways(store, path, tmp_path, version, dtype, fill):
    zarr.create_array(path, shape=(3,), dtype=dtype, fill_value=fill, zarr_format=version)
    check_import(store, path, np.full(3, fill, dtype))
    tstore.export_file(store, tmp_path / "out.zarr")
    np.testing.assert_array_equal(
        zarr.open_array(tmp_path / "out.zarr/x").fill_value, np.array(fill, dtype), strict=True
    )


@pytest.mark.parametrize("version", [2, 3])
def test_a_dataset_keeps_its_masks_and_times_through_a_store(store, path, tmp_path, version):
    values = np.array([[1.5, np.nan, 0], [2, 3, 4]])
    dims = ("time", "site")
    dataset = xr.Dataset(
        {"plain": (dims, values, {"units": "°C"}), "packed": (dims, values), "marked": (dims, values), "n": 0},
        {"time": np.array(["2020-01-01", "2020-01-03"], "M8[ns]"), "site": [0, 1, 2]},
        {"title": "weather"},
    )
    encoding = {"packed": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99}, "marked": {"_FillValue": -1.0}}
    dataset.to_zarr(path, zarr_format=version, encoding=encoding)
    tstore.import_file(store, path, strict=True)
    xr.testing.assert_identical(xr.open_dataset(store, engine="tstore"), dataset)
    tstore.export_file(store, tmp_path / "out.zarr")
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "out.zarr", consolidated=False), dataset)


@pytest.mark.filterwarnings("ignore:left ", "ignore:variable 'a' has non-conforming")
@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_a_mask_of_nan_does_not_keep_xarray_from_reading_an_export(store, path, tmp_path, dtype):
    xr.Dataset({"a": ("x", [1.0, 2.0])}).to_zarr(path, encoding={"a": {"missing_value": np.nan}})
    tstore.import_file(store, path)
    tstore.export_file(store, tmp_path / "out.zarr", dtype=dtype)
    assert xr.open_zarr(tmp_path / "out.zarr", consolidated=False)["a"].values.tolist() == [1, 2]


def test_all_three_read_an_export(store, path, storage):
    arrays = {f"types/{np.dtype(dtype).name}": sample(dtype) for dtype in NUMPY_TYPES}
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3), "i2"), "é large": sample("f8", (1100, 1001))}
    for name, array in arrays.items():
        store.create(name, data=array, storage=storage, attrs={"note": ["a\n", 1]})
    store.attrs.update({"top": 1, "types/kind": "all"})
    tstore.export_file(store, path)

    group = zarr.open_group(path, mode="r")
    tree = xr.open_datatree(path, engine="zarr", consolidated=False)
    assert (dict(group.attrs), dict(group["types"].attrs)) == ({"top": 1}, {"kind": "all"})
    for name, array in arrays.items():
        assert dict(group[name].attrs) == {"note": ["a\n", 1]}
        for found in [group[name][...], in_tensorstore(path / name).read().result(), tree[name].values]:
            np.testing.assert_array_equal(found, array, strict=True)


def test_a_slice_exports_with_its_dimension_names(store, path):
    store.create("x", data=sample(), dims=["t", "y", "x"])
    tstore.export_file(store, path, slice=np.s_[::-2, 3], dtype="f4")
    array = in_tensorstore(path / "x")
    assert array.domain.labels == ("t", "x")
    np.testing.assert_array_equal(array.read().result(), sample("f4")[::-2, 3], strict=True)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_small_floats_go_to_tensorstore_and_back(store, path, tmp_path, name):
    data = sample("f4").astype(getattr(ml_dtypes, name))
    in_tensorstore(path, shape=data.shape, data_type=name).write(data).result()
    tstore.import_file(store, path)
    tstore.export_file(store, tmp_path / "out.zarr")
    found = in_tensorstore(tmp_path / "out.zarr/x").read().result()
    assert (found.dtype.name, found.tobytes()) == (name, data.tobytes())


def test_many_arrays_shards_and_files_need_few_descriptors(store, path, tmp_path):
    # Each window is one row, and so meets every shard without finishing it.
    rows = zarr.create_array(path, shape=(2, 100 << 18), dtype="u1", chunks=(1, 1 << 18), shards=(2, 1 << 18))
    rows[:, :: 1 << 18] = 1
    for number in range(100):
        np.save(tmp_path / f"{number}.npy", [number + 1])
    script = """if True:
        import glob, resource, sys, tstore
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        tstore.import_file(sys.argv[1], "x.zarr", chunks=(1, 1 << 18))
        tstore.import_file(sys.argv[1], glob.glob("*.npy"))
        for name in ["out.zarr", "out.h5", "out.npz", "out.safetensors"]:
            tstore.export_file(sys.argv[1], name, [str(number) for number in range(100)])
            tstore.import_file(sys.argv[1], name, prefix=name + "/")
    """
    subprocess.run([sys.executable, "-c", script, store.path], cwd=tmp_path, check=True)
    assert store["x"][:, :: 1 << 18].sum() == 200
    assert (len(store), store["out.zarr/99"][0]) == (501, 100)


def test_a_chunk_larger_than_the_memory_allowed_streams_in_and_out(path, tmp_path):
    shape = (300, 1 << 20)
    rows = np.arange(shape[0]).astype("u1")
    zarr.create_array(path, data=np.broadcast_to(rows[:, None], shape), chunks=shape)
    script = """
import resource, sys, tstore
taken = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (taken + (256 << 20),) * 2)
tstore.import_file(sys.argv[1], sys.argv[2])
tstore.export_file(sys.argv[1], sys.argv[3])
"""
    # Each thread's stack counts against the limit in full, though little of it is used.
    two_cores = f"import os; os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[:2]})"
    paths = [tmp_path / "large.tstore", path, tmp_path / "out.zarr"]
    subprocess.run([sys.executable, "-c", two_cores + script, *paths], check=True)
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "out.zarr/x")[:, -1], rows)
