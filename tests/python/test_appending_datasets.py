"""Importing a series of files into one dataset."""

import contextlib
import sys
from subprocess import PIPE, Popen

import cftime
import netCDF4
import numpy as np
import pytest
import xarray as xr

import tstore
from tstore.xarray import write_dataset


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


def raw_file(path, dtype, values, **attrs):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        variable = file.createVariable("v", dtype, "time", fill_value=attrs.pop("_FillValue", None))
        variable[:] = values
        variable.setncatts(attrs)
    return path


@pytest.mark.parametrize(
    ("dtype", "value", "attrs", "expected"),
    [
        ("f8", 1e20, {"_FillValue": 1e20}, np.nan),
        ("i1", -56, {"_Unsigned": "true"}, 200),
        ("f8", 1_700_000_030, {"units": "seconds since 1970-01-01"}, np.datetime64(1_700_000_030, "s")),
    ],
)
def test_another_type_does_not_change_what_a_number_means(store, tmp_path, dtype, value, attrs, expected):
    with netCDF4.Dataset(raw_file(tmp_path / "1.nc", dtype, [value], **attrs), "a") as file:
        file.createVariable("other", "f8", "time")[:] = [1]
    tstore.import_file(store, tmp_path / "1.nc", dtype="f4")
    np.testing.assert_array_equal(xr.load_dataset(store, engine="tstore")["v"].values, [expected])


@pytest.mark.parametrize(
    ("attrs", "mark"),
    [
        ([{"units": "days since 2031-03-01"}, {"units": "days since 2031-03-02"}], np.int64(-(2**63))),
        ([{"scale_factor": 0.1}, {"scale_factor": 0.01}], np.int16(-32767)),
    ],
)
def test_what_is_missing_without_an_attribute_stays_so(store, tmp_path, attrs, mark):
    files = [raw_file(tmp_path / f"{i}.nc", mark.dtype, [0, mark], **own) for i, own in enumerate(attrs)]
    tstore.import_file(store, files, append=True)
    assert store["v"][3] == mark


def test_what_only_looks_alike_is_refused(store, tmp_path):
    units = "seconds since 1970-01-01"
    tstore.import_file(store, raw_file(tmp_path / "1.nc", "f4", [1_700_000_000], units=units))
    with pytest.raises(ValueError, match="cannot hold"):
        tstore.import_file(store, raw_file(tmp_path / "2.nc", "f8", [1_700_000_030], units=units), append=True)
    files = [raw_file(tmp_path / f"{i}.nc", "i2", [1], scale_factor=i, valid_range=[0, 9]) for i in (2, 4)]
    with pytest.raises(ValueError, match="'scale_factor'"):
        tstore.import_file(store, files, append=True, prefix="other/")
    grid = saved(tmp_path / "map.nc", xr.Dataset({"t": (("lat", "lon"), [[1.0]])}, {"lat": [1.5]}))
    with pytest.raises(ValueError, match="--append-dim"):
        tstore.import_file(store, [grid, grid], append=True)


def test_an_inner_group_grows_with_the_dimension_that_it_shares(store, tmp_path):
    with netCDF4.Dataset(raw_file(tmp_path / "1.nc", "i4", [1]), "a") as file:
        file.createGroup("g").createVariable("w", "i4", "time")[:] = [10]
    tstore.import_file(store, tmp_path / "1.nc")
    with pytest.raises(ValueError, match="'g/w'"):
        tstore.import_file(store, raw_file(tmp_path / "2.nc", "i4", [2]), append=True)
    with pytest.raises(ValueError, match="'g/w'"):
        write_dataset(xr.Dataset({"v": ("time", [2])}), store, append_dim="time")


@pytest.mark.parametrize("dtype", ["i4", "f4"])
@pytest.mark.parametrize("lazy", [False, True])
def test_write_dataset_neither_wraps_nor_rounds_a_time(store, dtype, lazy):
    dataset = xr.Dataset({"at": ("n", np.array(["2040-01-01T00:00:30"], "M8[ns]"))})
    encoding = {"at": {"units": "seconds since 1970-01-01", "dtype": dtype}}
    with pytest.raises(ValueError, match="cannot hold"):
        write_dataset(dataset.chunk() if lazy else dataset, store, encoding=encoding)


def test_write_dataset_leaves_room_for_finer_times(store):
    def part(time, lag, meanings="good bad"):
        flags = ("time", [0], {"flag_meanings": meanings})
        return xr.Dataset(
            {"lag": ("time", np.array([lag], "m8[h]")), "flags": flags}, {"time": np.array([time], "M8[us]")}
        )

    parts = [part("2031-03-01T00:00:00.123456", 24), part("2031-03-01T00:00:01.223457", 6)]
    for dataset in parts:
        write_dataset(dataset, store, append_dim="time")
    xr.testing.assert_equal(xr.load_dataset(store, engine="tstore"), xr.concat(parts, "time"))
    with pytest.raises(ValueError, match="flag_meanings"):
        write_dataset(part("2031-03-02", 1, "bad good"), store, append_dim="time")


def test_write_dataset_keeps_what_is_marked_as_unsigned(store, tmp_path):
    write_dataset(xr.load_dataset(raw_file(tmp_path / "1.nc", "i1", [1, -56], _Unsigned="true")), store)
    assert xr.load_dataset(store, engine="tstore")["v"].values.tolist() == [1, 200]


def test_a_lossy_codec_spares_what_later_writes_compare(store):
    dataset = xr.Dataset({"air": (("time", "x"), [[0.1, 0.2, 7.3]]), "height": ("x", [0.1, 0.2, 7.3])})
    for _ in range(2):
        write_dataset(dataset, store, append_dim="time", codec="int8")
    assert (store["air"].shape, store["height"][:].tolist()) == ((2, 3), [0.1, 0.2, 7.3])


APPEND_BY_COMMAND = """
import sys
from tstore.__main__ import main
store, *files = sys.argv[1:]
input("ready\\n")
for file in files:
    sys.argv[1:] = ["import", store, file, "--append-dim", "time"]
    assert main() == 0
"""
APPEND_BY_XARRAY = """
import sys, xarray
from tstore.xarray import write_dataset
days = [xarray.load_dataset(file) for file in sys.argv[2:]]
input("ready\\n")
for day in days:
    write_dataset(day, sys.argv[1], append_dim="time")
"""


@pytest.mark.parametrize(
    "programs",
    [(APPEND_BY_COMMAND,) * 2, (APPEND_BY_XARRAY,) * 2, (APPEND_BY_COMMAND, APPEND_BY_XARRAY)],
    ids=["commands", "xarray", "both"],
)
def test_two_processes_create_and_grow_a_dataset_while_a_third_reads(tmp_path, programs):
    path, count = tmp_path / "new.tstore", 30
    numbers = np.arange(count)
    whole = xr.Dataset(
        {"rain": (("y", "time"), [numbers, -numbers]), "note": ("time", numbers.astype(str))},
        {"time": np.datetime64("2031-03-01", "ns") + numbers.astype("m8[D]"), "y": [10, 20]},
    )
    files = [tmp_path / f"{day}.nc" for day in numbers]
    for day, file in enumerate(files):
        whole.isel(time=[day]).to_netcdf(file)
    with contextlib.ExitStack() as stack:
        commands = [[sys.executable, "-c", program, path, *files[i::2]] for i, program in enumerate(programs)]
        writers = [stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0)) for command in commands]
        assert [writer.stdout.readline() for writer in writers] == [b"ready\n"] * 2
        for writer in writers:
            writer.stdin.write(b"\n")
        while any(writer.poll() is None for writer in writers):
            with contextlib.suppress(tstore.NotFoundError):
                if (seen := xr.load_dataset(path, engine="tstore")).variables:
                    xr.testing.assert_equal(seen, whole.sel(time=seen["time"].values))
    assert [writer.returncode for writer in writers] == [0, 0]
    xr.testing.assert_equal(xr.load_dataset(path, engine="tstore").sortby("time"), whole)
