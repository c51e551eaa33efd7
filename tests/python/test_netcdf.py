"""NetCDF in both directions, against netCDF4 and xarray."""

import subprocess
import sys

import netCDF4
import numpy as np
import pytest
import xarray as xr

import tstore

VERSIONS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC", "NETCDF4"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.nc"


def write_weather(path, version):
    with netCDF4.Dataset(path, "w", format=version) as file:
        file.setncatts({"title": "météo", "version": np.int16(2), "blank": ""})
        for name, size in {"time": None, "station": 3, "letters": 6}.items():
            file.createDimension(name, size)
        file.createVariable("name", "S1", ["station", "letters"])[:] = (
            np.array(["north", "e", ""], "S6").view("S1").reshape(3, 6)
        )
        file.createVariable("crs", "i4")
        level = file.createVariable("level", "i2", ["time", "station"], fill_value=-1)
        level.setncatts({"scale_factor": np.float32(0.1), "valid_range": np.array([0, 900], "i2")})
        level[:] = np.ma.masked_equal([[1.5, 0, 3], [4, 5, 6]], 0)
        file.createVariable("probe", "f4", "time", fill_value=np.nan)[:1] = [9]


@pytest.mark.parametrize("version", VERSIONS)
def test_xarray_finds_the_original_the_import_and_the_export_identical(store, path, tmp_path, version):
    write_weather(path, version)
    tstore.import_file(store, path, strict=True)
    assert store.keys() == ["crs", "level", "name", "probe"]
    tstore.export_file(store, tmp_path / "b.nc")
    original = xr.load_dataset(path)
    for other in (xr.load_dataset(store, engine="tstore"), xr.load_dataset(tmp_path / "b.nc")):
        xr.testing.assert_identical(other, original)
        assert (other["level"].dtype, other["level"].attrs["valid_range"].dtype) == (np.float32, np.int16)
        assert other.encoding["unlimited_dims"] == {"time"}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("lost", [1, 20, 300])
def test_a_file_cut_short_is_damaged(store, path, version, lost):
    write_weather(path, version)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(tstore.CorruptError):
        tstore.import_file(store, path)


def test_groups_and_user_types(store, path, tmp_path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("x", 2)
        file.createVariable("x", "f4", "x")[:] = [1, 2]
        group = file.createGroup("g")
        group.setncattr_string("words", ["a", "bc"])
        group.createVariable("text", str, "x")[:] = np.array(["é", ""], object)
        group.createVariable("rows", file.createVLType("i4", "list"), "x")[0] = np.array([1, 2], "i4")
        group.createVariable("kind", file.createEnumType("u1", "kinds", {"sea": 0, "land": 1}), "x")[:] = [1, 0]
        pair = np.dtype([("a", "i2"), ("b", "f8")])
        group.createVariable("r", file.createCompoundType(pair, "pair"), "x")[:] = np.array([(1, 2), (3, 4)], pair)
    tstore.import_file(store, path.rename(tmp_path / "no-extension"), strict=True)
    expected = {
        "x": [1, 2],
        "g/text": ["é", ""],
        "g/rows": [[1, 2], []],
        "g/kind": [1, 0],
        "g/r/a": [1, 3],
        "g/r/b": [2, 4],
    }
    assert {name: store[name][...].tolist() for name in store} == expected
    assert store["g/kind"].attrs["hdf5.enum"] == {"sea": 0, "land": 1}
    tstore.export_file(store, path)
    with netCDF4.Dataset(path) as file:
        assert (list(file["g"].dimensions), file["g"].words) == ([], ["a", "bc"])
        assert (file["g/text"][0], file["g/rows"][0].tolist(), file["g/r/b"].filters()["zlib"]) == ("é", [1, 2], True)


def test_bools_and_times_go_as_xarray_has_them(store, path):
    days = np.array(["2031-03-01", "NaT"], "M8[s]")
    values = {"ok": np.array([True, False]), "day": days, "lag": days - days[0]}
    for name, data in values.items():
        store.create(name, data=data, dims=["n"])
    tstore.export_file(store, path)
    for name, data in values.items():
        np.testing.assert_array_equal(xr.load_dataset(path)[name].values, data)


def test_what_netcdf_cannot_hold_is_named(store, path):
    store.create("a", data=[1], dims=["n"], attrs={"bad/key": 1, "_FillValue": 0.5})
    with pytest.warns(UserWarning, match="a@(bad/key|_FillValue)"):
        tstore.export_file(store, path)
    store.create("b", data=[1, 2], dims=["n"])
    with pytest.raises(ValueError, match="'b': its dimension 'n' has length 2, but 1 in 'a'"):
        tstore.export_file(store, path, force=True)


def test_a_failed_write_ends_the_process_cleanly(store, path):
    store.create("x", data=np.random.default_rng(0).random(100_000))
    script = """if True:
        import resource, runpy
        resource.setrlimit(resource.RLIMIT_FSIZE, (99_000, 99_000))
        runpy.run_module("tstore", run_name="__main__")
    """
    done = subprocess.run([sys.executable, "-c", script, "export", store.path, path], capture_output=True, check=False)
    assert (done.returncode, done.stderr.count(b"\n"), path.exists()) == (1, 1, False)
