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
