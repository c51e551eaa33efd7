"""What numpy.asarray would unmask or round is stored exactly, or refused."""

import collections

import dask.array as da
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

ODD = 2**60 + 1
MASKED = np.ma.array([1, 0], mask=[False, True])
LAZY = da.ma.masked_equal(da.from_array(MASKED.data, chunks=1), 0)
INCOMPLETE = {
    "masked": MASKED,
    "constant in a list": [1, np.ma.masked],
    "masked scalar in a deque": collections.deque([1, np.ma.array(0, mask=True)]),
    "dask": LAZY,
    "dask in xarray": xr.DataArray(da.from_array(MASKED.data).map_blocks(np.ma.masked_equal, 0, meta=MASKED.data)),
    "arrow": pa.array([1, None]),
    "chunked arrow": pa.chunked_array([[1], [None]], pa.int64()),
    "pandas array": pd.array([1, None], "Int64"),
    "pandas series": pd.Series([1, None], dtype="Int64"),
    "pandas over arrow": pd.Series([1, None], dtype="int64[pyarrow]"),
    "categories": pd.Series([1, None], dtype="category"),
}


@pytest.mark.parametrize("value", INCOMPLETE.values(), ids=INCOMPLETE)
def test_missing_elements_are_refused_everywhere(store, value):
    tensor = store.create("x", data=np.full((2, 2), 5.0))
    for call in (
        lambda: store.create("y", data=value),
        lambda: store.create("y", data=[(value, value)]),
        lambda: tensor.write(0, value),
        lambda: tensor.append([value]),
        lambda: tensor[value],
        lambda: tensor.oindex[0, value],
        lambda: tensor.write([value], 9),
    ):
        with pytest.raises(ValueError, match=r"has no (mask|missing values)"):
            call()
    assert store.generation == 1


def test_masked_fill_values_bounds_outputs_and_attributes_are_refused(store):
    tensor = store.create("x", data=[5, 6])
    for call in (
        lambda: store.create("y", 2, fill_value=np.ma.masked),
        lambda: tensor[np.ma.array(1, mask=True) :],
        lambda: tensor[MASKED > 0],
        lambda: tensor.read(out=MASKED.copy()),
        lambda: tensor.attrs.update(a={"b": [MASKED]}),
        lambda: tensor.attrs.update(a=np.ma.masked),
    ):
        with pytest.raises(ValueError, match="mask"):
            call()
    assert store.generation == 1


def test_a_netcdf_variable_keeps_its_mask(store, tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 2)
        file.createVariable("v", "i4", "x")[:] = MASKED
        with pytest.raises(ValueError, match="no mask"):
            store.create("x", 2)[...] = file["v"]


def test_what_could_have_missing_elements_but_has_none_is_exact(store):
    values = [np.ma.array([ODD, 2]), pa.array([ODD, 2]), pd.Series([ODD, 2], [0.5, 0.25], dtype="Int64")]
    for number, value in enumerate(values):
        np.testing.assert_array_equal(store.create(str(number), data=value)[...], np.array([ODD, 2]), strict=True)


def test_missing_floats_are_nan(store):
    for name, column in {"arrow": pa.array([0.5, None]), "pandas": pd.array([0.5, None], "Float64")}.items():
        np.testing.assert_array_equal(store.create(name, data=column)[...], [0.5, np.nan])


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table, lambda columns: list(zip(*columns.values(), strict=True))])
def test_integers_beside_floats_are_not_rounded_unasked(store, table):
    mixed = table({"id": [ODD, 2], "weight": [3.0, 4.0]})
    assert store.create("exact", data=mixed, dtype="int64")[...].tolist() == [[ODD, 3], [2, 4]]
    assert store.create("asked", data=mixed, dtype="float64")[0, 0] == float(ODD)
    with pytest.raises(ValueError, match=f"cannot hold {ODD}"):
        store.create("unasked", data=mixed)
