"""Importing a series of files into one dataset."""

import cftime
import netCDF4
import numpy as np
import pytest
import xarray as xr

import tstore


def write_day(path, day, *, dims=("time", "y", "x"), y=(10, 20), fill=-1, **attrs):
    with netCDF4.Dataset(path, "w") as file:
        for name, size in {"time": None, "y": 2, "x": 2}.items():
            file.createDimension(name, size)
        file.createVariable("time", "i4", "time")[:] = [day]
        file.createVariable("y", "f4", "y")[:] = y
        rain = file.createVariable("rain", "i2", dims, fill_value=fill)
        rain[:] = np.full((1, 2, 2), day)
        rain.setncatts({"units": "mm", "scale_factor": 2} | attrs)
    return path


def test_an_append_grows_only_what_lies_along_its_dimension(store, tmp_path):
    days = [write_day(tmp_path / "1.nc", 1), write_day(tmp_path / "2.nc", 2, scale_factor=2.0, add_offset=0.0)]
    tstore.import_file(store, days, append=True)
    tstore.import_file(store, write_day(tmp_path / "3.nc", 3, calendar="gregorian"), append=True)
    assert {name: store[name].shape for name in store} == {"rain": (3, 2, 2), "time": (3,), "y": (2,)}
    assert store["y"][...].tolist() == [10, 20]
    assert store["rain"][:, 1, 1].tolist() == store["time"][...].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"units": "inch"}, "'units'"),
        ({"scale_factor": 1e6}, "value 2000000, which the store's int16 cannot hold"),
        ({"add_offset": -6}, "value -2, which the store's int16 cannot hold"),
        ({"calendar": "noleap"}, "'calendar'"),
        ({"dims": ("time", "x", "x")}, "dimensions"),
        ({"y": (10, 30)}, "'y' differs"),
    ],
    ids=str,
)
def test_an_append_that_would_change_what_numbers_mean_is_refused(store, tmp_path, change, cause):
    first, second = write_day(tmp_path / "1.nc", 1), write_day(tmp_path / "2.nc", 2, **change)
    with pytest.raises(ValueError, match=cause):
        tstore.import_file(store, [first, second], append=True)
    tstore.import_file(store, first)
    with pytest.raises(ValueError, match=cause):
        tstore.import_file(store, second, append=True)
    assert store["time"][...].tolist() == [1]


def test_an_empty_tensor_takes_on_the_packing_of_what_is_appended(store, tmp_path):
    store.create("rain", (0, 2, 2), "i2")
    tstore.import_file(store, write_day(tmp_path / "1.nc", 1), append=True)
    assert dict(store["rain"].attrs) == {"units": "mm", "scale_factor": 2, "_FillValue": -1}


def saved(path, dataset, **options):
    dataset.to_netcdf(path, **options)
    return path


def one_day(day, dims=("time", "y", "x")):
    times = np.datetime64(f"2031-03-{day:02}", "ns") + np.array([0, 12], "m8[h]")
    dataset = xr.Dataset(
        {
            "air": (("time", "y", "x"), day * 100 + np.arange(12.0).reshape(2, 2, 3)),
            "note": (("time", "y"), np.array([["a", "b"], ["c", str(day)]], object)),
            "edges": (("time", "side"), times[:, None] + np.array([0, 12], "m8[h]")),
            "crs": 4326,
        },
        {"time": ("time", times, {"bounds": "edges"}), "y": [10.0, 20.0]},
    )
    dataset["time"].encoding["units"] = f"hours since 2031-03-{day:02}"
    return dataset.transpose(*dims, ...)


@pytest.mark.parametrize("first", [("time", "y", "x"), ("y", "x", "time")])
@pytest.mark.parametrize("options", [{"append": True}, {"append_dim": "time"}], ids=str)
def test_days_with_their_own_epochs_and_orders_of_axes(store, tmp_path, first, options):
    days = [one_day(1, first), one_day(2, ("x", "y", "time")), one_day(3)]
    files = [saved(tmp_path / f"{number}.nc", day) for number, day in enumerate(days)]
    before = store.generation
    tstore.import_file(store, files[:2], **options)
    assert store.generation == before + 1
    tstore.import_file(store, files[2], **options)
    xr.testing.assert_equal(xr.open_dataset(store, engine="tstore"), xr.concat(days, "time", data_vars="minimal"))


def test_packing_and_marks_are_converted(store, tmp_path):
    def packed(name, values, **packing):
        return saved(
            tmp_path / name, xr.Dataset({"air": ("step", values)}), encoding={"air": {"dtype": "i2", **packing}}
        )

    first = packed("1.nc", [280.0], scale_factor=0.5, add_offset=280, _FillValue=-999)
    second = packed("2.nc", [300.5, np.nan], scale_factor=0.25, add_offset=300, _FillValue=77)
    tstore.import_file(store, [first, second], append=True)
    assert store["air"][:].tolist() == [0, 41, -999]


def times_file(path, counts, units, calendar):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        time = file.createVariable("time", "i8", "time")
        time[:] = counts
        time.setncatts({"units": units, "calendar": calendar})
    return path


@pytest.mark.parametrize("calendar", ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"])
@pytest.mark.parametrize(
    "units", ["days since 1500-3-1", "hours since 2032-02-28T06:30:00Z", "minutes since 2031-1-1 0:0:0 -06:00"]
)
def test_times_are_converted_as_cftime_does(store, tmp_path, calendar, units):
    stored = "seconds since 1900-01-01"
    files = [
        times_file(tmp_path / "1.nc", [0], stored, calendar),
        times_file(tmp_path / "2.nc", [-3, 400], units, calendar),
    ]
    tstore.import_file(store, files, append=True)
    assert store["time"][1:].tolist() == cftime.date2num(cftime.num2date([-3, 400], units, calendar), stored).tolist()


@pytest.mark.parametrize(
    ("units", "cause"), [("hours since 2031-03-02", "cannot hold"), ("months since 2031-01-01", "'units'")]
)
def test_a_time_is_never_rounded(store, tmp_path, units, cause):
    tstore.import_file(store, times_file(tmp_path / "1.nc", [0], "days since 2031-03-01", "standard"))
    with pytest.raises(ValueError, match=cause):
        tstore.import_file(store, times_file(tmp_path / "2.nc", [12], units, "standard"), append=True)
    assert store["time"].shape == (1,)


def test_variables_along_the_dimension_stay_in_step(store, tmp_path):
    tstore.import_file(store, saved(tmp_path / "1.nc", one_day(1)), only="air")
    assert store.keys() == ["air", "edges", "time", "y"]
    second = saved(tmp_path / "2.nc", one_day(2))
    with pytest.raises(ValueError, match="'note'"):
        tstore.import_file(store, second, append=True)
    with pytest.raises(ValueError, match="length 2 in 'air', and 4"):
        tstore.import_file(store, second, append=True, only="time")
    with pytest.raises(tstore.NotFoundError, match="'day'"):
        tstore.import_file(store, second, append_dim="day")


def test_an_unclear_dimension_is_asked_for(store, tmp_path):
    file = saved(tmp_path / "1.nc", xr.Dataset({"a": ("trial", [1]), "b": ("station", [2])}))
    with pytest.raises(ValueError, match="--append-dim"):
        tstore.import_file(store, file, append=True)
    tstore.import_file(store, [file, file], append_dim="trial")
    assert (store["a"].shape, store["b"].shape) == ((2,), (1,))
