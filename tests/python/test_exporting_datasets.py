"""Exports of datasets that other tools accept."""

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr

import tstore
from tstore.xarray import write_dataset

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

GRID = xr.Dataset(
    {
        "air": (("time", "lat", "cell"), np.arange(5 * 7 * 3, dtype="f4").reshape(5, 7, 3), {"gain": np.float32(0.5)}),
        "count": (("lat",), np.arange(7)),
    },
    {"time": np.arange(5), "lat": np.arange(7.0), "label": ("cell", ["a", "é", "c"])},
    {"title": "grid"},
)


def opened(path):
    return (
        xr.open_zarr(path, consolidated=False).load()
        if path.suffix == ".zarr"
        else xr.load_dataset(path, engine="netcdf4")
    )


@pytest.mark.parametrize("name", ["a.nc", "a.zarr", "a.h5"])
def test_a_group_is_cut_by_the_names_of_its_axes(store, tmp_path, name):
    write_dataset(GRID, store, prefix="run/")
    store.create("other", data=1)
    store.attrs["private"] = 1
    isel = {"time": slice(1, 3), "lat": [6, 0]}
    tstore.export_file(store, tmp_path / name, prefix="run/", isel=isel)
    found = opened(tmp_path / name)
    for variable in found.variables.values() if name == "a.h5" else ():
        del variable.attrs["DIMENSION_LABELS"]  # They are for h5py, and libnetcdf shows them as an attribute.
    xr.testing.assert_identical(found, GRID.isel(isel))


def test_a_slice_of_different_axes_is_refused(store, tmp_path):
    write_dataset(GRID, store)
    with pytest.raises(ValueError, match="--isel"):
        tstore.export_file(store, tmp_path / "a.nc", slice=np.s_[:2])
    with pytest.raises(tstore.NotFoundError, match="'day'"):
        tstore.export_file(store, tmp_path / "a.nc", isel={"day": 0})


def test_hdf5_has_scales_that_h5py_follows(store, tmp_path):
    write_dataset(GRID, store)
    tstore.export_file(store, tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5") as file:
        assert h5py.h5ds.is_attached(file["air"].id, file["lat"].id, 1)
    assert len(tstore.import_file(store, tmp_path / "a.h5", prefix="back/", strict=True)) == len(GRID.variables)


@pytest.mark.parametrize("codec", ["zstd:9", "gzip", "blosc", "none"])
@pytest.mark.parametrize("options", [{"zarr_format": 2}, {}, {"shards": (4, 6, 3)}], ids=str)
def test_zarr_of_each_layout(store, tmp_path, codec, options):
    write_dataset(GRID, store)
    tstore.export_file(store, tmp_path / "a.zarr", chunks=(2, 2, 3), codec=codec, **options)
    xr.testing.assert_identical(opened(tmp_path / "a.zarr"), GRID)
    air = zarr.open_array(tmp_path / "a.zarr/air")
    assert (air.chunks, air.shards, air.metadata.zarr_format) == (
        (2, 2, 3),
        options.get("shards"),
        options.get("zarr_format", 3),
    )
    assert len(air.compressors) == (codec != "none")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.zarr", {"chunks": (2, 2, 3), "shards": (3, 2, 3)}, "whole number"),
        ("a.zarr", {"zarr_format": 2, "shards": (5, 7, 3)}, "no shards"),
        ("a.zarr", {"chunks": (2, 2)}, "fit none"),
        ("a.zarr", {"codec": "zstd:99"}, "levels"),
        ("a.nc", {"codec": "zstd"}, "gzip"),
        ("a.h5", {"chunks": "keep"}, "not for hdf5"),
    ],
)
def test_a_layout_that_cannot_be_had(store, tmp_path, name, options, cause):
    write_dataset(GRID, store)
    with pytest.raises(ValueError, match=cause):
        tstore.export_file(store, tmp_path / name, **options)


@pytest.mark.parametrize("version", [2, 3])
def test_an_ome_image_keeps_its_tiles_and_metadata(store, tmp_path, version):
    scales = {"multiscales": [{"axes": [{"name": name} for name in "cyx"], "datasets": [{"path": "0"}]}]}
    attrs = scales if version == 2 else {"ome": scales}
    pixels = np.arange(2 * 40 * 50, dtype="u2").reshape(2, 40, 50)
    zarr.create_group(tmp_path / "in.zarr", zarr_format=version, attributes=attrs).create_array(
        "0", data=pixels, chunks=(1, 16, 16)
    )
    tstore.import_file(store, tmp_path / "in.zarr", prefix="img1/")
    assert store["img1/0"].chunks == (1, 16, 16)
    tstore.export_file(store, tmp_path / "out.zarr", prefix="img1/")
    group = zarr.open_group(tmp_path / "out.zarr")
    assert (dict(group.attrs), group.metadata.zarr_format, group["0"].chunks) == (attrs, version, (1, 16, 16))
    assert (tmp_path / "out.zarr/0" / ("1/2/3" if version == 2 else "c/1/2/3")).is_file()
    np.testing.assert_array_equal(group["0"][...], pixels)


@pytest.mark.parametrize("name", ["a.nc", "a.zarr", "a.h5"])
@pytest.mark.parametrize(
    "isel", [{"time": 1, "cell": [2, 0]}, {"time": [3, 3, 0], "cell": -1}, {"time": 0, "lat": 6, "cell": 1}], ids=str
)
def test_an_integer_leaves_a_scalar_coordinate_and_the_order_of_axes(store, tmp_path, name, isel):
    grid = GRID.assign(words=GRID["air"].astype(str)).assign_coords(unused=[7, 8])
    write_dataset(grid, store)
    tstore.export_file(store, tmp_path / name, isel=isel | {"unused": 1})
    found = opened(tmp_path / name)
    for variable in found.variables.values():
        variable.attrs.pop("DIMENSION_LABELS", None)
    xr.testing.assert_identical(found, grid.isel(isel | {"unused": 1}))


def test_an_integer_and_a_list_cut_a_sparse_tensor(store, tmp_path):
    sparse = store.create("a", (3, 40, 50), "i2", chunks=(1, 4, 5), dims=("t", "y", "x"))
    sparse[1, 38, 7] = 9
    tstore.export_file(store, tmp_path / "a.zarr", isel={"t": 1, "x": [49, 7, 20]})
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "a.zarr/a"), sparse[1][:, [49, 7, 20]], strict=True)


def test_a_prefix_that_lacks_its_slash(store, tmp_path):
    write_dataset(GRID, store, group="g")
    with pytest.raises(ValueError, match="use --prefix g/"):
        tstore.export_file(store, tmp_path / "a.nc", prefix="g")


LABELLED = xr.Dataset(
    {
        "air": ("time", [0.1, 0.2]),
        "edges": (("time", "side"), [[1.9e9 + 1, 1.9e9 + 2], [1.9e9 + 2, 1.9e9 + 3]]),
        "seen": ("time", [np.nan, 1e20], {"units": "days since 2031-01-01", "missing_value": 1e20}),
        "code": ("time", np.int8([1, -1]), {"_Unsigned": "true"}),
    },
    {"time": ("time", [1_900_000_001, 1_900_000_002], {"units": "seconds since 1970-01-01", "bounds": "edges"})},
).assign_coords(lat=[0.1], level=[850, 500])


@pytest.mark.parametrize("name", ["time", "edges", "lat", "code"])
def test_a_label_named_alone_is_changed_only_with_cast(store, tmp_path, name):
    write_dataset(LABELLED, store)
    with pytest.raises(ValueError, match=f"'{name}'.*--cast"):
        tstore.export_file(store, tmp_path / "a.npy", [name], dtype="f4")
    tstore.export_file(store, tmp_path / "a.npy", [name], dtype="f4", cast=True)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), LABELLED[name].values.astype("f4"), strict=True)


@pytest.mark.parametrize("name", ["air", "level", "seen"])
def test_a_plain_tensor_or_an_exact_label_named_alone_gets_the_type(store, tmp_path, name):
    write_dataset(LABELLED, store)
    tstore.export_file(store, tmp_path / "a.npy", [name], dtype="f4")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), LABELLED[name].values.astype("f4"), strict=True)


def test_a_type_for_a_whole_dataset_spares_its_labels(store, tmp_path):
    write_dataset(LABELLED, store, prefix="in/")
    tstore.export_file(store, tmp_path / "a.nc", prefix="in/", dtype="f4")
    tstore.import_file(store, tmp_path / "a.nc", prefix="out/", dtype="f2", only=["air"])
    assert store["out/air"].dtype == "f2"
    for name in ("time", "edges"):
        np.testing.assert_array_equal(store[f"out/{name}"][...], LABELLED[name].values, strict=True)


def test_float64_does_not_round_nanoseconds(store, tmp_path):
    store.create("at", data=[1_900_000_000_000_000_001], attrs={"units": "nanoseconds since 1970-01-01"})
    with pytest.raises(ValueError, match="'at' holds times"):
        tstore.export_file(store, tmp_path / "a.nc", dtype="f8")
    tstore.export_file(store, tmp_path / "a.nc")
    with pytest.raises(ValueError, match="'at' holds times"):
        tstore.import_file(store, tmp_path / "a.nc", prefix="back/", dtype="f8")


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_has_nan_attributes_as_numbers(store, tmp_path, version):
    attrs = {"best": np.nan, "range": np.float32([-np.inf, np.inf]), "in": {"a": [np.nan]}, "text": '{"_float":"nan"}'}
    store.create("a", data=[1.0], dims=["x"], attrs=attrs)
    store.attrs.update(attrs)
    tstore.export_file(store, tmp_path / "a.zarr", zarr_format=version)
    tstore.import_file(store, tmp_path / "a.zarr", prefix="back/")
    group, dataset = zarr.open_group(tmp_path / "a.zarr"), opened(tmp_path / "a.zarr")
    for found in (group.attrs, group["a"].attrs, dataset.attrs, dataset["a"].attrs, store["back/a"].attrs):
        assert np.isnan([found["best"], found["in"]["a"][0]]).all()
        assert (list(found["range"]), found["text"]) == ([-np.inf, np.inf], attrs["text"])


@pytest.mark.parametrize("codec", ["zstd", "gzip:9", "blosc", "none"])
def test_shards_of_each_sort_with_edges_and_gaps(store, tmp_path, codec):
    numbers = np.arange(35).reshape(5, 7)
    arrays = {dtype: numbers.astype(dtype) for dtype in ("?", "i1", "f2", "c16", "m8[s]", "M8[ms]", "T")}
    for name, values in arrays.items():
        store.create(name, data=values)
    store.create("gaps", (5, 7), "f4", chunks=(1, 1), fill_value=np.nan)[4, 5] = 1
    tstore.export_file(store, tmp_path / "a.zarr", chunks=(2, 2), shards=(4, 6), codec=codec)
    for name, values in (arrays | {"gaps": store["gaps"][...]}).items():
        found = zarr.open_group(tmp_path / "a.zarr")[name]
        assert found.shards == (4, 6)
        np.testing.assert_array_equal(found[...], values, strict=True)


def test_minus_one_in_chunks_or_shards_is_the_whole_axis(store, tmp_path):
    values = np.arange(35.0).reshape(5, 7)
    assert store.create("x", data=values, chunks=(-1, 4), dims=["a", "b"]).chunks == (5, 4)
    tstore.export_file(store, tmp_path / "x.zarr", chunks=(-1, 2), shards=(5, -1))
    tstore.export_file(store, tmp_path / "x.nc", chunks=(2, -1))
    array = zarr.open(tmp_path / "x.zarr")["x"]
    assert (array.chunks, array.shards, array[...].tolist()) == ((5, 2), (5, 8), values.tolist())
    with netCDF4.Dataset(tmp_path / "x.nc") as file:
        assert file["x"].chunking() == [2, 7]
