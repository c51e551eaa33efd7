"""Telling text, bytes and ragged rows in what users pass, and turning them into the cells that the library takes."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._foreign import is_column, is_instance
from ._rows import Parts, RaggedArray
from ._times import as_times
from ._values import as_array

TEXT = np.dtypes.StringDType(na_object=None)
BYTES = np.dtype(object)

_BYTES_LIKE = (bytes, bytearray, memoryview)
_MISSING = np.array(None)
_SEQUENCES = (list, tuple)


def is_string_type(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "OSTU"


def _as_arrow(value: Any) -> Any:
    """A plain Arrow array, or None for what is no such column."""
    if is_instance(value, "polars", "Series"):
        value = value.to_arrow()
    if not is_instance(value, "pyarrow", "Array", "ChunkedArray"):
        return None
    from . import _arrow

    return _arrow.plain(value)


def _first_item(value: Any) -> Any:
    """The first that is not missing, at any depth of lists or in an array of objects."""
    if not isinstance(value, _SEQUENCES) and not (isinstance(value, np.ndarray) and value.dtype == object):
        return value
    items = map(_first_item, value.flat if isinstance(value, np.ndarray) else value)
    return next((item for item in items if item is not None and not (isinstance(item, float) and item != item)), None)


def string_type_of(data: Any) -> np.dtype[Any] | None:
    """TEXT or BYTES, if that is what `data` holds."""
    if (array := _as_arrow(data)) is not None:
        from . import _arrow

        return TEXT if _arrow.is_text(array.type) else BYTES if _arrow.is_bytes(array.type) else None
    if is_column(data):
        data = np.asarray(data.dropna()[:1] if not hasattr(data, "iloc") else data.dropna().iloc[:1])
    item = _first_item(data)
    kind = item.dtype.kind if isinstance(item, np.ndarray) else ""
    if isinstance(item, str) or kind in ("T", "U"):
        return TEXT
    return BYTES if isinstance(item, bytes) or kind == "S" else None


def rows_in(data: Any) -> RaggedArray | None:
    """`data` as ragged rows, if its own type says that it is such."""
    if isinstance(data, RaggedArray):
        return data
    if (array := _as_arrow(data)) is not None:
        from . import _arrow

        return RaggedArray._of(_arrow.list_parts(array)) if _arrow.is_list(array.type) else None
    return None


def as_strings(value: Any) -> Parts | NDArray[np.object_]:
    if (array := _as_arrow(value)) is not None:
        from . import _arrow

        return _arrow.string_parts(array) if string_type_of(array) is not None else as_strings(array.to_pylist())
    if is_column(value):
        value = np.where(np.asarray(value.isna()), _MISSING, np.asarray(value, object))
    elif isinstance(value, np.ma.MaskedArray):
        value = np.where(np.ma.getmaskarray(value), _MISSING, value.data.astype(object))
    elif isinstance(value, _BYTES_LIKE):
        value = bytes(value)
    elif isinstance(value, _SEQUENCES):
        value = [bytes(item) if isinstance(item, _BYTES_LIKE) else item for item in value]
    return np.asarray(value, object, order="C")


def as_rows(value: Any, dtype: np.dtype[Any] | None, inner: tuple[int, ...], cast: bool) -> Parts:
    """One row, or rows of any outer shape. `inner` is the shape of each value."""
    if (rows := rows_in(value)) is not None:
        return rows._parts()
    if is_column(value):
        value = np.asarray(value) if _as_arrow(value) is None else _elements_of(value)
    packed = _core.pack_rows(value) if type(value) is list else None
    if packed is not None and packed[0].ndim == len(inner) + 1:
        return ((len(value),), *packed, None)
    if type(value) is np.ndarray and value.dtype != object and value.ndim > len(inner):
        *outer, length = value.shape[: value.ndim - len(inner)]
        values = as_array(value, lambda: dtype, cast).reshape(math.prod(outer) * length, *value.shape[len(outer) + 1 :])
        return (tuple(outer), values, np.arange(math.prod(outer) + 1) * length, None)

    shape: list[int] = []
    cells = [value]
    for _ in range(_depth(value, len(inner)) - len(inner) - 1):
        if any(cell is None or len(cell) != len(cells[0]) for cell in cells):
            raise ValueError("only the rows themselves may differ in length, and not the lists around them")
        shape.append(len(cells[0]))
        cells = list(itertools.chain.from_iterable(cells))
    arrays = [np.zeros(0) if cell is None else as_array(cell, lambda: dtype, cast) for cell in cells]
    for number, array in enumerate(arrays):
        if array.ndim == 0 or (len(array) and array.shape[1:] != inner):
            raise ValueError(f"a row has shape {(None, *inner)}, and row {number} has {array.shape}")
    offsets = np.cumsum([0, *map(len, arrays)])
    missing = np.array([cell is None for cell in cells], bool)
    return (tuple(shape), _joined([array for array in arrays if len(array)], dtype, inner, cast), offsets, missing)


def _elements_of(column: Any) -> NDArray[Any]:
    from . import _arrow

    return _arrow.elements(_as_arrow(column))


def _depth(value: Any, inner_rank: int) -> int:
    """How many axes it has. None and an empty list count as a row."""
    if isinstance(value, _SEQUENCES) or (isinstance(value, np.ndarray) and value.dtype == object and value.ndim):
        return 1 + _depth(value[0], inner_rank) if len(value) else inner_rank + 1
    return inner_rank + 1 if value is None else np.ndim(value)


def _joined(rows: list[NDArray[Any]], dtype: np.dtype[Any] | None, inner: tuple[int, ...], cast: bool) -> NDArray[Any]:
    if not rows:
        return np.zeros((0, *inner), dtype)
    if len({row.dtype for row in rows}) > 1 and rows[0].dtype.kind in "Mm":  # The finest unit may overflow.
        return as_times(np.array([item for row in rows for item in row.flat], object), dtype).reshape(-1, *inner)
    joined = np.concatenate(rows)
    if joined.dtype.kind in "fc" and any(row.dtype.kind in "iu" for row in rows):  # It may have rounded them.
        return as_array([item for row in rows for item in row.tolist()], lambda: dtype, cast)
    return joined
