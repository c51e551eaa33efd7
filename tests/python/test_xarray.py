import asyncio

import netCDF4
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
    rain = xr.Variable("lat", [0, 1, 2, np.nan, 4, 5, 6.001], encoding={"_FillValue": -9999.0})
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
        (xr.Dataset({"v": ("x", pd.array([2**60 + 1, None], "Int64"))}), "no missing values"),
        (xr.Dataset({"v": ("x", np.array(["a", 1], object))}), "cannot hold 1"),
        (xr.Dataset({1: 1, "1": 2}), "names are '1'"),
        (xr.Dataset({1: 1}), "1 would come back as text"),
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


def reopened(store, **options):
    return xr.open_dataset(store.path, engine="tstore", **options)


@pytest.mark.parametrize("chunks", [None, 1])
def test_text_and_bytes_are_stored_as_such_with_what_is_missing(store, chunks):
    text = np.array(["près", None, ""], np.dtypes.StringDType(na_object=None))
    dataset = xr.Dataset({"text": ("x", text), "code": ("x", [b"a", b"b", b""]), "one": "only", "byte": b"z"})
    dataset["blob"] = ("y", np.array([b"a\0", None], object))
    write_dataset(dataset.assign(text=dataset["text"].chunk(chunks)) if chunks else dataset, store)
    assert store["text"][...].tolist() == ["près", None, ""]
    opened = reopened(store, chunks=chunks)
    assert opened["text"].values.tolist() == ["près", None, ""]
    assert opened["blob"].values.tolist() == [b"a\0", None]
    assert (opened["code"].dtype, opened["code"].dims) == ("S1", ("x",))
    write_dataset(opened.drop_vars("blob"), store, group="again")
    xr.testing.assert_identical(reopened(store, group="again"), opened.drop_vars("blob").compute())
    assert opened["one"].values.item() == "only"


def test_text_that_was_stored_as_a_byte_matrix_opens(store):
    codes = np.array([list(b"ab\0"), list("é!".encode())], "u1")
    store.create("site", data=codes, dims=["site", "site_bytes"], attrs={"_text": True})
    assert reopened(store)["site"].values.tolist() == ["ab", "é!"]


def test_attributes_keep_their_types_so_packed_values_do(store):
    made = np.datetime64("2031-03-01", "ns")
    packing = {"dtype": "i2", "scale_factor": np.float32(0.1), "_FillValue": -1}
    write_dataset(xr.Dataset({"v": ("x", np.float32([1.5]))}, attrs={"made": made}), store, encoding={"v": packing})
    assert (reopened(store)["v"].dtype, repr(reopened(store).attrs["made"])) == (np.float32, repr(made))


def test_unwritten_floats_are_missing_by_default(store):
    write_dataset(xr.Dataset({"v": ("x", [281.0])}), store)
    store["v"].resize(2)
    np.testing.assert_array_equal(reopened(store)["v"], [281, np.nan])


@pytest.mark.parametrize("options", [{"codec": "int8"}, {"dtype": "int16"}])
def test_lossy_options_need_no_mark_for_missing_values(store, options):
    write_dataset(xr.Dataset({"v": ("x", [0.0, 255.0])}), store, **options)
    np.testing.assert_allclose(reopened(store)["v"], [0, 255], atol=1)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("encoding", [{}, {"time": {"units": "days since 2000-01-01"}}])
def test_bounds_have_the_units_of_their_time(store, lazy, encoding):
    time = pd.date_range("2031-03-01", periods=2).values
    edges = (("time", "side"), time[:, None] + np.array([-12, 12], "m8[h]"))
    dataset = xr.Dataset({"edges": edges}, {"time": ("time", time, {"bounds": "edges"})})
    write_dataset(dataset.chunk() if lazy else dataset, store, encoding=encoding)
    assert store["edges"].attrs["units"] == store["time"].attrs["units"]
    xr.testing.assert_identical(reopened(store), dataset)


def test_encoding_is_by_variable_and_checked(store, dataset):
    write_dataset(dataset, store, encoding={"temperature": {"chunks": (1, 3), "codec": "gzip", "dtype": "f2"}})
    tensor = store["temperature"]
    assert (tensor.chunks, tensor.codec, tensor.dtype, store["height"].dtype) == ((1, 3), "gzip", "f2", "f8")
    with pytest.raises(ValueError, match=r"unexpected encoding \['zlib'\]"):
        write_dataset(dataset, store, group="g", encoding={"n": {"zlib": True}})
    with pytest.raises(KeyError, match="'absent'"):
        write_dataset(dataset, store, group="g", encoding={"absent": {}})


def test_lazy_variables_can_be_read_after_close(store, dataset):
    write_dataset(dataset, store)
    with reopened(store) as opened:
        pass
    store["temperature"][...] = 0
    xr.testing.assert_identical(opened, dataset)


def test_decoding_follows_xarrays_keywords(store, dataset):
    write_dataset(dataset.assign(code=("site", [b"ab", b"c", b""])), store)
    coder = xr.coders.CFDatetimeCoder(use_cftime=True)
    assert reopened(store, decode_times=coder)["time"].values[1].strftime("%F") == "2020-01-02"
    assert reopened(store, decode_times={"time": False})["time"].values[1] == 1
    assert reopened(store, concat_characters=False)["code"].values.tolist() == [[b"a", b"b"], [b"c", b""], [b"", b""]]


@pytest.mark.parametrize("chunks", [None, {}])
def test_groups_open_alone_and_as_a_tree(store, chunks):
    groups = {
        "/": xr.Dataset({"v": ("x", [1, 2])}, attrs={"title": "root", "m/s": 1}),
        "/a": xr.Dataset(attrs={"title": "empty"}),
        "/a/b": xr.Dataset({"v": ("x", [3, 4])}, {"level": 5}),
        "/c": xr.Dataset({"v": ("x", [6, 7])}),
    }
    for path, dataset in groups.items():
        write_dataset(dataset, store, group=path)
    for path, dataset in xr.open_groups(store.path, engine="tstore", chunks=chunks).items():
        xr.testing.assert_identical(dataset, groups[path])
        xr.testing.assert_identical(reopened(store, group=path), groups[path])
    xr.testing.assert_identical(reopened(store), groups["/"])
    tree = xr.open_datatree(store.path, engine="tstore", chunks=chunks)
    xr.testing.assert_identical(tree.compute(), xr.DataTree.from_dict(groups))
    assert list(xr.open_datatree(store.path, engine="tstore", group="a").children) == ["b"]
    with pytest.raises(tstore.NotFoundError, match="no group 'z'"):
        reopened(store, group="z")


def test_two_trees_keep_apart_in_one_dask_graph(store):
    tensor = store.create("g/v", data=[1, 2], storage="mapped")
    before = xr.open_datatree(store.path, engine="tstore", chunks={}).persist()
    tensor[...] += 10
    after = xr.open_datatree(store.path, engine="tstore", chunks={})
    assert (after["g/v"] - before["g/v"]).values.tolist() == [10, 10]


def test_names_with_slashes_open_with_the_root_unless_their_dimensions_clash(store):
    write_dataset(xr.Dataset({"v": ("x", [1, 2, 3])}, attrs={"title": "other"}), store, prefix="other/")
    root = xr.Dataset({"v": ("x", [1, 2]), "m/s": ("x", [3, 4])})
    write_dataset(root, store)
    xr.testing.assert_identical(reopened(store), root)


def test_netcdfs_conventions_open_as_in_its_own_engine_and_are_written_back(store, tmp_path):
    with netCDF4.Dataset(tmp_path / "in.nc", "w") as file:
        file.createDimension("t", None)
        file.createDimension("n", 2)
        file.createVariable("code", "S1", ("t", "n"))[:] = np.array([[b"a", b"b"], [b"c", b""]])
        sky = file.createEnumType("u1", "sky_enum", {"clear": 0, "cloudy": 1})
        file.createVariable("sky", sky, "t", fill_value=False)[:] = [1, 0]
    store.attrs["_unlimited_dims"] = ["t"]
    store.create("code", data=[b"ab", b"c"], dims=["t"], attrs={"_char_dim": "n"})
    store.create("sky", data=np.uint8([1, 0]), dims=["t"], attrs={"hdf5.enum": {"clear": 0, "cloudy": 1}})
    with xr.open_dataset(tmp_path / "in.nc") as original:
        xr.testing.assert_identical(reopened(store), original)
        assert (reopened(store)["code"].dtype, reopened(store).encoding["unlimited_dims"]) == ("S2", {"t"})
        write_dataset(original, store, group="original")
    write_dataset(reopened(store), store, group="copy")
    for group in ("original", "copy"):
        assert store.attrs[f"{group}/_unlimited_dims"] == ["t"]
        assert [dict(store[f"{group}/{name}"].attrs) for name in ("code", "sky")] == [
            dict(store[name].attrs) for name in ("code", "sky")
        ]


def test_unlimited_dimensions_are_recorded_and_checked(store, dataset):
    with pytest.raises(ValueError, match="'z'"):
        write_dataset(dataset, store, unlimited_dims="z")
    write_dataset(dataset, store, unlimited_dims="time")
    assert reopened(store).encoding["unlimited_dims"] == {"time"}


def test_an_unnamed_variable_loads_asynchronously(store):
    dataset = xr.Dataset({None: ("x", [1, 2])})
    write_dataset(dataset, store)
    xr.testing.assert_identical(asyncio.run(reopened(store).load_async()), dataset)


def test_columns_of_pandas_become_text_and_times_in_utc(store):
    times = pd.date_range("2031-03-01", periods=2, tz="Etc/GMT-1")
    table = pd.DataFrame({"word": ["a", None], "kind": pd.Categorical(["u", "v"]), "at": times})
    for _ in range(2):
        write_dataset(table.to_xarray(), store, append_dim="index")
    opened = reopened(store)
    assert (opened["word"].values.tolist(), opened["kind"].values.tolist()) == (["a", None] * 2, ["u", "v"] * 2)
    assert opened["at"][2] == np.datetime64("2031-02-28T23:00")


def test_a_fill_value_marks_no_missing_text_among_characters(store):
    def labels(last, **encoding):
        return xr.Dataset({"v": xr.Variable("x", np.array(["ab", last], object), encoding=encoding)})

    with pytest.raises(NotImplementedError, match="drop the dtype or the _FillValue"):
        write_dataset(labels(None, dtype="S1", _FillValue=b"X"), store)
    write_dataset(labels("c", dtype="S1", _FillValue=b"X"), store, prefix="whole/")
    write_dataset(labels(None, dtype="S1"), store, prefix="gap/")
    assert [store[name][...].tolist() for name in ("whole/v", "gap/v")] == [["ab", "c"], ["ab", None]]
