"""Whether a new tensor is to hold text, bytes or ragged rows, and in what shape."""

from typing import Any, NamedTuple

import numpy as np

from ._cells import BYTES, as_rows, as_strings, is_string_type, rows_in, string_type_of
from ._filling import is_lazy
from ._ragged import RaggedTensor
from ._rows import RaggedArray


class CellLayout(NamedTuple):
    shape: tuple[Any, ...]
    dtype: np.dtype[Any]
    data: Any


def cell_layout(shape: tuple[Any, ...] | None, dtype: np.dtype[Any] | None, data: Any) -> CellLayout | None:
    """None for a tensor whose elements have one size."""
    if isinstance(data, RaggedTensor) and (dtype is None or dtype.kind not in "Mm"):
        return CellLayout(data.shape if shape is None else shape, data.dtype if dtype is None else dtype, data)
    if data is not None and (dtype is None or dtype.kind == "O"):
        found = string_type_of(_sample(data))
        dtype = dtype if found is None else found
    if dtype is not None and is_string_type(dtype):
        if shape is None and data is None:
            raise ValueError("give a shape and a dtype, or data")
        if shape is None and not is_lazy(data):
            cells = as_strings(data)
            shape, data = (cells[0], data) if isinstance(cells, tuple) else (cells.shape, cells)
        return CellLayout(tuple(data.shape) if shape is None else shape, BYTES if dtype.kind == "S" else dtype, data)

    rows = rows_in(data)
    if shape is None or None not in shape:
        return (
            None
            if rows is None
            else CellLayout(rows.shape if shape is None else shape, rows.dtype if dtype is None else dtype, rows)
        )
    if rows is None and data is not None and dtype is None:
        rows = RaggedArray._of(as_rows(data, None, shape[shape.index(None) + 1 :], False))
    if rows is None:
        return CellLayout(shape, np.dtype(float) if dtype is None else dtype, data)
    return CellLayout(shape, rows.dtype if dtype is None else dtype, rows)


def _sample(data: Any) -> Any:
    """Enough of it to tell its type."""
    if not is_lazy(data) or not isinstance(data.dtype, np.dtype):
        return data
    return np.asarray(data[(slice(0, 64),) * len(data.shape)]) if data.dtype == object else np.empty(0, data.dtype)
