"""write_dataset with append_dim or region."""

from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tstore
from tstore.xarray import write_dataset

PACKED = {"dtype": "int16", "scale_factor": 0.5, "add_offset": 280.0, "_FillValue": -99}


def days(first, count):
    numbers = np.arange(first, first + count)
    return xr.Dataset(
        {
            "air": (("time", "y", "x"), 280.0 + numbers[:, None, None] + np.arange(6).reshape(2, 3), {"units": "K"}),
            "note": ("time", [f"day {number}" for number in numbers]),
            "late": (("x", "time"), np.tile(numbers % 2 == 0, (3, 1))),
            "depth": ("x", [1.0, np.nan, 3]),
        },
        {"time": np.datetime64("2031-03-01", "ns") + numbers.astype("m8[D]"), "y": ["n", "s"], "level": 2},
    )


def reopened(store, **options):
    return xr.open_dataset(store.path, engine="tstore", **options)


@pytest.mark.parametrize("lazy", [False, True])
def test_appends_match_axes_by_name_and_use_the_stored_encoding(store, lazy):
    for first in (0, 2, 4):
        part = days(first, 2).transpose("x", "time", "y") if first else days(first, 2)
        part["air"].encoding = {**PACKED, "add_offset": 0.0}
        part["time"].encoding = {"units": f"hours since 2031-03-0{first + 1}"}
        encoding = {"air": {**PACKED, "chunks": (3, 2, 2)}}
        write_dataset(part.chunk(time=1) if lazy else part, store, group="g", append_dim="time", encoding=encoding)
    assert store.generation == 3
    assert (store["g/air"][:, 0, 0].tolist(), store["g/time"][-1]) == ([0, 2, 4, 6, 8, 10], 120)
    xr.testing.assert_identical(reopened(store, group="g"), days(0, 6))


def test_a_mapped_variable_grows(store):
    for first in (0, 2):
        write_dataset(days(first, 2).drop_vars("late"), store, append_dim="time", storage="mapped")
    xr.testing.assert_identical(reopened(store), days(0, 4).drop_vars("late"))


def test_values_that_are_still_encoded_are_converted(store):
    def raw(origin, offset):
        time = ("time", [0], {"units": f"days since {origin}", "bounds": "edges"})
        air = ("time", np.int16([0]), {"add_offset": offset})
        return xr.Dataset({"air": air, "edges": (("time", "side"), [[0, 1]])}, {"time": time})

    write_dataset(raw("2031-03-01", 280.0), store, append_dim="time")
    write_dataset(raw("2031-03-02", 300.0), store, append_dim="time")
    assert [store[name][1].tolist() for name in ("time", "edges", "air")] == [1, [1, 2], 20]


@pytest.mark.parametrize("starts_empty", [False, True])
def test_times_of_any_day_follow_a_first_one_at_midnight(store, starts_empty):
    if starts_empty:
        write_dataset(xr.Dataset({"at": ("n", np.array([], "M8[ns]"))}), store)
    times = pd.to_datetime(["2031-03-01 00:00:00", "2031-03-01 06:00:01", None])
    for time in times:
        write_dataset(xr.Dataset({"at": ("n", np.array([time.to_datetime64()], "M8[ns]"))}), store, append_dim="n")
    np.testing.assert_array_equal(reopened(store)["at"], times)


def test_a_calendar_is_kept_and_another_is_refused(store):
    def dates(start, calendar):
        return xr.Dataset(coords={"time": xr.date_range(start, periods=2, calendar=calendar, use_cftime=True)})

    for start in ("2031-02-27", "2031-02-29"):
        write_dataset(dates(start, "360_day"), store, append_dim="time")
    assert reopened(store)["time"].dt.day.values.tolist() == [27, 28, 29, 30]
    for other in (dates("2031-03-01", "noleap"), days(0, 1)[["time"]].drop_vars("level")):
        with pytest.raises(ValueError, match="cannot hold dates of the calendar"):
            write_dataset(other, store, append_dim="time")


@pytest.mark.parametrize(
    ("first", "encoding", "good", "bad"),
    [
        (280.0, PACKED, np.nan, 1e5),
        (280.0, PACKED, 290.5, 230.5),
        (1, {"dtype": "u1"}, 255, 256),
        (1, {}, 2.0, 2.5),
        (1, {}, 2.0, np.nan),
        (1.0, {"dtype": "f4"}, np.inf, 1e300),
        (1.0, {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1}, 200.0, 255.0),
        (np.timedelta64(1, "h"), {"units": "hours"}, np.timedelta64(120, "m"), np.timedelta64(90, "m")),
        (
            np.datetime64("2031"),
            {"units": "days since 1900-01-01", "dtype": "f4"},
            np.datetime64("2032"),
            np.datetime64("2031-01-01T00:01"),
        ),
        (
            np.datetime64("2031"),
            {"units": "days since 1900-01-01"},
            np.datetime64("2032"),
            np.datetime64("2033-01-01T00:00:00.000000001"),
        ),
        ("a", {}, "b", 1),
    ],
)
def test_only_what_the_stored_encoding_can_hold_is_appended(store, first, encoding, good, bad):
    for value in (first, good):
        write_dataset(xr.Dataset({"v": ("x", [value])}), store, append_dim="x", encoding={"v": encoding})
    with pytest.raises(ValueError, match=r"'v'.* cannot hold"):
        write_dataset(xr.Dataset({"v": ("x", [bad])}), store, append_dim="x")
    np.testing.assert_array_equal(reopened(store)["v"], [first, good])


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new.drop_vars("note"), r"\['note'\] lie along 'time' too"),
        (lambda new: new.assign(extra=new["air"]), "'extra' is not stored"),
        (lambda new: new.assign_coords(y=["s", "n"]), "'y' does not lie along 'time', and differs"),
        (lambda new: new.assign(depth=new["depth"].fillna(0)), "'depth' does not lie along"),
        (lambda new: new.isel(x=[0]), "size 3 along 'x', not 1"),
        (lambda new: new.rename(x="z"), "stored with the dimensions"),
        (lambda new: new.assign(air=new["air"].assign_attrs(units="degC")), "stored in 'K', not 'degC'"),
        (lambda new: new.assign_coords(time=[5]), "cannot hold int64"),
        (lambda new: new.isel(time=0), "no dimension 'time'"),
    ],
)
def test_an_append_that_does_not_fit_changes_nothing(store, change, message, lazy):
    write_dataset(days(0, 2), store)
    new = change(days(2, 1))
    with pytest.raises(ValueError, match=message):
        write_dataset(new.chunk() if lazy else new, store, append_dim="time")
    assert store.generation == 1


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("region", ["auto", {"time": "auto"}, {"time": slice(-3, -1)}])
def test_a_region_replaces_only_its_part(store, region, lazy):
    expected = days(0, 5)
    write_dataset(expected, store)
    expected["air"][2:4] += 100
    part = expected.isel(time=slice(2, 4)).drop_vars("note").transpose()
    write_dataset(part.chunk() if lazy else part, store, region=region)
    assert store.generation == 2
    xr.testing.assert_identical(reopened(store), expected)


@pytest.mark.parametrize(
    ("part", "region", "message"),
    [
        (days(0, 2), {"time": slice(4, 6)}, "must be 2 adjacent positions of the stored 5"),
        (days(0, 2), {"time": slice(0, 4, 2)}, "adjacent"),
        (days(0, 2), {"time": 1}, "must be a slice"),
        (days(0, 2), {"z": slice(2)}, "no dimension"),
        (days(4, 2), "auto", "does not have these values side by side"),
        (days(0, 3).isel(time=[0, 2]), "auto", "does not have these values side by side"),
        (days(0, 2).isel(x=[1]), "auto", "'x' has no coordinate"),
    ],
)
def test_a_region_that_does_not_fit_changes_nothing(store, part, region, message):
    write_dataset(days(0, 5), store)
    with pytest.raises(ValueError, match=message):
        write_dataset(part, store, region=region)
    assert store.generation == 1


@pytest.mark.parametrize("width", [3, 1 << 21])
def test_a_graph_is_computed_once_though_another_append_comes_between(store, elsewhere, width):
    def rows(data):
        return xr.Dataset({"a": (("t", "x"), data), "b": (("t", "x"), data + 1)})

    write_dataset(rows(np.zeros((1, width))), store)
    calls = []

    def produce(block):
        calls.append(1)
        elsewhere(lambda: write_dataset(rows(np.ones((1, width))), store, append_dim="t"))
        return block

    lazy = da.full((2, width), 2.0, chunks=-1).map_blocks(produce, meta=np.zeros((0, 0)))
    write_dataset(rows(lazy), store, append_dim="t")
    assert (len(calls), store.keys()) == (1, ["a", "b"])
    assert [store[name][:, -1].tolist() for name in "ab"] == [[0, 1, 2, 2], [1, 2, 3, 3]]


def test_concurrent_appenders_keep_variables_in_step_for_readers(store):
    def append_and_read(number):
        write_dataset(days(number, 1), tstore.open(store.path, "r+"), append_dim="time")
        opened = reopened(store)
        xr.testing.assert_identical(opened, days(0, 12).sel(time=opened["time"].values))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append_and_read, range(12)))
    xr.testing.assert_identical(reopened(store).sortby("time"), days(0, 12))


def test_the_modes_of_to_zarr(store):
    write_dataset(days(0, 1), store, group="other")
    write_dataset(days(0, 2).assign_attrs(old=1), store, group="g", mode="w-")
    with pytest.raises(tstore.ExistsError, match="mode 'a' or 'w'"):
        write_dataset(xr.Dataset({"new": 1}), store, group="g", mode="w-")
    with pytest.raises(ValueError, match=r"Unable to update size for existing dimension.*'time'"):
        write_dataset(days(0, 3), store, group="g", mode="a")
    assert store.generation == 2

    changed = days(0, 2).assign(air=days(0, 2)["air"] + 1, new=1).assign_attrs(old=1)
    write_dataset(changed[["air", "new"]], store, group="g", mode="a")
    xr.testing.assert_identical(reopened(store, group="g"), changed)

    write_dataset(days(0, 1), store, group="g/inner")
    write_dataset(
        reopened(store, group="g", chunks={})[["air"]].isel(time=[1]).drop_attrs(), store, group="g", mode="w"
    )
    assert (store.generation, store.keys("g/inner")) == (5, [])
    xr.testing.assert_identical(reopened(store, group="g"), changed[["air"]].isel(time=[1]).drop_attrs())
    xr.testing.assert_identical(reopened(store, group="other"), days(0, 1))


@pytest.mark.parametrize(
    "options", [{"mode": "x"}, {"mode": "r+"}, {"mode": "w", "append_dim": "time"}, {"mode": "a", "overwrite": True}]
)
def test_a_mode_that_does_not_apply(store, options):
    with pytest.raises(ValueError, match="mode"):
        write_dataset(days(0, 1), store, **options)


def test_mode_a_goes_with_append_dim(store):
    for first in (0, 1):
        write_dataset(days(first, 1), store, mode="a", append_dim="time")
    xr.testing.assert_identical(reopened(store), days(0, 2))


def enum(**codes):
    return {"dtype": np.dtype("i2", metadata={"enum": codes, "enum_name": "sky"})}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("first", "other", "cause"),
    [
        (({}, enum(clear=0, cloudy=1)), ({}, enum(clear=1, cloudy=0)), "hdf5.enum"),
        (({"valid_range": [0, 9]}, {}), ({"valid_range": [1, 9]}, {}), "valid_range"),
        (({}, {}), ({"valid_min": 1}, {}), "valid_min"),
        (({"valid_max": 9}, {"scale_factor": 0.5}), ({"valid_max": 9}, {"scale_factor": 0.1}), "scale_factor"),
    ],
)
def test_labels_and_valid_ranges_must_agree(store, first, other, cause, lazy):
    def append(attrs, encoding):
        values = np.array([0, 1], "f8" if "scale_factor" in encoding else "i2")
        part = xr.Dataset({"v": xr.Variable("t", values, attrs, encoding)})
        write_dataset(part.chunk() if lazy else part, store, append_dim="t")

    append(*first)
    append(*first)
    with pytest.raises(ValueError, match=f"another {cause}"):
        append(*other)
    assert reopened(store)["v"].values.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(("unit", "day"), [("hrs", 24), ("d", 1), ("Min", 1440), ("secs", 86400)])
def test_short_names_of_time_units(store, unit, day):
    write_dataset(xr.Dataset(coords={"time": ("time", [0], {"units": f"{unit} since 2031-03-01"})}), store)
    write_dataset(days(1, 1)[["time"]].drop_vars("level"), store, append_dim="time")
    assert store["time"][...].tolist() == [0, day]
    write_dataset(reopened(store), store, group="copy")
    assert store["copy/time"][...].tolist() == [0, day]


def test_dates_that_xarray_cannot_count(store):
    attrs = {"units": "months since 2031-03-01", "calendar": "360_day"}
    write_dataset(xr.Dataset(coords={"time": ("time", [0], attrs)}), store)
    with pytest.raises(ValueError, match="cannot count"):
        write_dataset(reopened(store), store, append_dim="time")


@pytest.mark.parametrize("options", [{"mode": "a"}, {"overwrite": True}, {"exist_ok": True}])
@pytest.mark.parametrize(
    "labels", [np.array([10, 20]), np.array(["a", "b"]), np.array([1, 2], "M8[D]").astype("M8[ns]")]
)
def test_a_new_variable_never_shares_a_coordinate_that_differs(store, options, labels):
    write_dataset(xr.Dataset({"t": ("x", [1.0, 2.0])}, {"x": labels}), store)
    added = xr.Dataset({"u": ("x", [100.0, 200.0])}, {"x": labels})
    with pytest.raises(ValueError, match="wrong labels"):
        write_dataset(added.isel(x=[1, 0]), store, **options)
    write_dataset(added, store, **options)
    first = xr.open_dataset(store, engine="tstore").sel(x=labels[0])
    assert (first["t"], first["u"]) == (1, 100)


def test_a_coordinate_is_replaced_alone_or_with_all_that_it_labels(store):
    write_dataset(xr.Dataset({"t": ("x", [1.0, 2.0])}, {"x": [10, 20]}), store)
    for replacement in (xr.Dataset(coords={"x": [1, 2]}), xr.Dataset({"t": ("x", [3.0, 4.0])}, {"x": [5, 6]})):
        write_dataset(replacement, store, mode="a")
        assert store["x"][:].tolist() == replacement["x"].values.tolist()
