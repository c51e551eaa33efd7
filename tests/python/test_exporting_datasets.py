"""Exports of datasets that other tools accept."""

import h5py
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
