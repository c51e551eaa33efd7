"""Other libraries' arrays, from which `numpy.asarray` would drop a mask or round integers without a word.

None of those libraries is imported here: a value can be of their types only if the caller has done that.
"""

import array
import datetime
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

_NUMBERS = frozenset({bool, int, float, complex})
_SCALARS = (np.generic, str, datetime.date, datetime.timedelta, type(None))


def is_instance(value: object, module: str, *names: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in names))


def is_dask_array(value: object) -> bool:
    return is_instance(value, "dask.array", "Array")


def is_column(value: object) -> bool:
    """Whether it is a column in memory, of a kind that may have missing values."""
    return (
        is_instance(value, "pandas", "Series", "Index")
        or is_instance(value, "pandas.api.extensions", "ExtensionArray")
        or is_instance(value, "pyarrow", "Array", "ChunkedArray")
        or is_instance(value, "polars", "Series")
    )


def unlabelled(value: Any) -> Any:
    """A PyTorch tensor's array, the Dask array or column inside an xarray object, or else `value`, loaded or not."""
    if is_instance(value, "torch", "Tensor"):
        from ._torch_arrays import to_numpy  # Needs PyTorch.

        return to_numpy(value)
    if not is_instance(value, "xarray", "DataArray", "Variable"):
        return value
    return value if value.chunks is None and isinstance(value.dtype, np.dtype) else value.data


def columns_of(value: Any) -> list[Any] | None:
    """A table's columns, unless all have one NumPy type. None for anything else."""
    if is_instance(value, "pandas", "DataFrame"):
        types = set(value.dtypes)
        is_uniform = len(types) <= 1 and all(isinstance(dtype, np.dtype) for dtype in types)
        return None if is_uniform else [column for _, column in value.items()]
    if is_instance(value, "pyarrow", "Table", "RecordBatch"):
        return list(value.columns) or None
    return value.get_columns() or None if is_instance(value, "polars", "DataFrame") else None


def complete(value: Any) -> Any:
    """`value` as a scalar, an ndarray, or nested lists of those. Raises ValueError if an element is missing."""
    if type(value) in _NUMBERS or type(value) is np.ndarray or isinstance(value, _SCALARS):
        return value
    if isinstance(value, list | tuple):
        return value if _NUMBERS.issuperset(map(type, value)) else [complete(item) for item in value]
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray | memoryview | array.array):
        return complete(list(value))
    value = unlabelled(value)
    if is_dask_array(value):
        value = value.compute()
    if is_column(value):
        return _complete_column(value)
    elements = np.asanyarray(value)
    if np.ma.is_masked(elements):
        raise ValueError("a tensor or an index has no mask; choose what masked elements hold, with filled()")
    return np.asarray(elements)


def _complete_column(column: Any) -> Any:
    """A column of floats has NaN for its missing values, and one of times NaT. NumPy would make floats of others."""
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        types = sys.modules["pyarrow"].types
        has_mark, missing = types.is_floating(column.type) or types.is_temporal(column.type), column.null_count
    elif is_instance(column, "polars", "Series"):
        has_mark, missing = column.dtype.is_float() or column.dtype.is_temporal(), column.null_count()
    else:
        has_mark, missing = column.dtype.kind in "fcMm", column.isna().sum()
        if column.dtype == object and missing:
            has_mark = all(isinstance(item, datetime.date | datetime.timedelta) for item in column.dropna())
        if getattr(column.dtype, "tz", None) is not None:
            return np.asarray(column, f"M8[{column.dtype.unit}]")  # In UTC.
    if missing and not has_mark:
        raise ValueError(
            f"a tensor or an index has no missing values, and this column has {missing}; "
            "choose what they hold, with fillna() or fill_null()"
        )
    return np.asarray(column)
