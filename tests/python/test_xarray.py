import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tstore
from tstore.xarray import write_dataset


@pytest.fixture
def dataset():
    temperature = np.arange(12, dtype="f4").reshape(4, 3)
    temperature[1, 1] = np.nan
    return xr.Dataset(
        {
            "temperature": (("time", "site"), temperature, {"units": "K", "limit": np.inf}),
            "valid": ("time", [True] * 4),
            "n": 3,
        },
        {"time": pd.date_range("2020-01-01", periods=4), "site": ["Genève", "", "b"], "height": ("site", [1.5, 2, 3])},
        {"title": "weather"},
    )


def test_a_dataset_comes_back_identical(store, dataset, storage):
    write_dataset(dataset, store, storage=storage)
    write_dataset(dataset.chunk(time=3), store.path, prefix="lazy/")
    assert store.generation == 2
    assert store["temperature"].dims == ("time", "site")
    with xr.open_dataset(store.path, engine="tstore", prefix="lazy/", chunks={}) as opened:
        xr.testing.assert_identical(opened.compute(), dataset)
    with xr.open_dataset(store.path, drop_variables=store.keys("lazy/")) as opened:
        key = {"time": [3, 0, 3], "site": slice(None, None, -1)}
        xr.testing.assert_equal(opened.isel(key), dataset.isel(key))
        xr.testing.assert_equal(opened.isel(time=-1), dataset.isel(time=-1))


def test_packed_values_are_stored_packed(store):
    dataset = xr.Dataset({"v": ("x", [0.5, np.nan, 2.0])})
    dataset["v"].encoding = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -99}
    write_dataset(dataset, store)
    assert store["v"][...].tolist() == [1, -99, 4]
    xr.testing.assert_equal(xr.open_dataset(store.path, engine="tstore"), dataset)


def test_opening_is_lazy_and_as_of_one_generation(store):
    huge = store.create("huge", (1 << 20, 1 << 20), "f8")
    huge[5, 7] = 1
    opened = xr.open_dataset(store.path, engine="tstore")
    huge[5, 7] = 2
    assert opened["huge"].dims == ("huge_dim_0", "huge_dim_1")
    assert opened["huge"][5, 6:8].values.tolist() == [0, 1]


def test_a_failed_write_leaves_nothing(store, dataset):
    store.create("n", data=0)
    with pytest.raises(tstore.ExistsError):
        write_dataset(dataset, store)
    assert store.keys() == ["n"]


def test_two_generations_keep_apart_in_one_dask_graph(store):
    tensor = store.create("v", data=[1, 2])
    for source in (store, store.path):
        before = xr.open_dataset(source, engine="tstore", chunks={})
        tensor[...] += 10
        assert (xr.open_dataset(source, engine="tstore", chunks={}) - before)["v"].values.tolist() == [10, 10]


def test_dask_blocks_are_whole_chunks(store):
    store.create("v", (1 << 14, 1 << 12), "f8", chunks=(100, 100))
    assert xr.open_dataset(store.path, engine="tstore", chunks={})["v"].data.chunksize == (2000, 4096)


def test_a_write_cannot_leave_a_dimension_with_two_sizes(store):
    write_dataset(xr.Dataset({"a": ("x", [1, 2]), "b": ("x", [3, 4])}), store)
    with pytest.raises(ValueError, match="size 3, but 2 in the tensor 'b'"):
        write_dataset(xr.Dataset({"a": ("x", [1, 2, 3])}), store, overwrite=True)


def test_two_openings_keep_apart_after_a_write_that_commits_nothing(store):
    tensor = store.create("v", data=[1, 2], storage="mapped")
    for opened in (
        lambda: xr.open_dataset(store.path, engine="tstore", chunks={}),
        lambda: xr.open_dataset(store, engine="tstore", chunks={}),
        lambda: xr.open_dataset(store.path, engine="tstore").chunk(),
    ):
        before = opened().persist()
        tensor[...] += 10
        assert type(opened()) is xr.Dataset
        assert (
            (opened() - before)["v"].values.tolist() == (before - opened())["v"].pipe(abs).values.tolist() == [10, 10]
        )


def test_openings_of_one_generation_share_their_tasks(store):
    store.create("v", data=[1, 2])
    one, other = (xr.open_dataset(store.path, engine="tstore", chunks={}) for _ in range(2))
    assert one["v"].data.name == other["v"].data.name


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("values", "encoding"),
    [
        ([1.0, 400.0], {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -99}),
        ([1.0, -0.99], {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -99}),
        ([1.0, np.nan], {"dtype": "int16"}),
        ([1, 300], {"dtype": "uint8"}),
        ([200.0, 256.0], {"dtype": "int8", "_Unsigned": "true", "_FillValue": -1}),
    ],
)
@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
def test_a_value_that_its_encoding_cannot_hold_is_refused(store, values, encoding, lazy):
    dataset = xr.Dataset({"v": xr.Variable("x", values, encoding=encoding)})
    with pytest.raises(ValueError, match=f"'v'.* cannot hold {values[1]}"):
        write_dataset(dataset.chunk() if lazy else dataset, store)
    write_dataset(dataset.isel(x=[0]), store)
    assert xr.open_dataset(store, engine="tstore")["v"].values.tolist() == values[:1]


@pytest.mark.parametrize("options", [{"codec": "int8"}, {"dtype": "float16"}])
def test_lossy_options_spare_coordinates_and_missing_values(store, options):
    lat = np.linspace(-89.9, 89.9, 7)
    rain = xr.Variable("lat", [0, 1, 2, np.nan, 4, 5, 6.001], encoding={"_FillValue": -999.0})
    edges = (("lat", "side"), np.stack([lat - 0.1, lat + 0.1], 1))
    dataset = xr.Dataset({"rain": rain, "edges": edges}, {"lat": ("lat", lat, {"bounds": "edges"}), "level": 1000001})
    write_dataset(dataset, store, **options)
    opened = xr.open_dataset(store, engine="tstore")
    xr.testing.assert_equal(opened.drop_vars("rain"), dataset.drop_vars("rain"))
    np.testing.assert_array_equal(opened["rain"], [0, 1, 2, np.nan, 4, 5, 6])


def test_elements_that_were_never_written_are_missing(store):
    write_dataset(xr.Dataset({"v": xr.Variable("x", [281.0], encoding={"_FillValue": -999.0})}), store)
    store["v"].resize(2)
    np.testing.assert_array_equal(xr.open_dataset(store, engine="tstore")["v"], [281, np.nan])


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (xr.Dataset({"v": ("x", np.array(["a", None], np.dtypes.StringDType(na_object=None)))}), "cannot hold None"),
        (xr.Dataset({"v": ("x", np.array(["a", None], object))}), "cannot hold (None|nan)"),
        (xr.Dataset({"v": ("x", pd.array([2**60 + 1, None], "Int64"))}), "no missing values"),
        (xr.Dataset({1: 1, "1": 2}), "names are '1'"),
        (xr.Dataset(attrs={"made": np.datetime64("2031-03-01", "ns")}), "datetime64"),
        (xr.DataArray([1]), "to_dataset"),
    ],
)
def test_what_would_come_back_changed_is_refused(store, dataset, message):
    with pytest.raises((ValueError, TypeError), match=message):
        write_dataset(dataset, store)
    assert store.generation == 0


def test_a_second_write_keeps_what_the_first_said(store):
    write_dataset(xr.Dataset({"a": ("x", [1])}, {"site": ("y", [7])}, {"title": "first"}), store)
    second = xr.Dataset({"a": ("x", [2]), "b": ("x", [3])}, {"depth": ("z", [8])}, {"title": "second", "new": 1})
    write_dataset(second, store, exist_ok=True)
    expected = xr.Dataset({"a": ("x", [1]), "b": ("x", [3])}, {"site": ("y", [7]), "depth": ("z", [8])})
    xr.testing.assert_identical(xr.open_dataset(store, engine="tstore"), expected.assign_attrs(title="first", new=1))
