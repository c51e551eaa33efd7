"""Writing Parquet and Arrow. An axis after the first becomes a list."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from .._cells import is_string_type
from .tables import METADATA_KEY

# A column's name, type, shape, dims and attributes.
Column = tuple[str, np.dtype[Any], tuple[Any, ...], list[str], dict[str, str]]


def _held_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Arrow has days for dates, and otherwise units from seconds to nanoseconds."""
    if dtype.kind not in "Mm" or np.datetime_data(dtype)[0] in ("s", "ms", "us", "ns"):
        return dtype
    is_days = dtype.kind == "M" and np.datetime_data(dtype)[0] in ("Y", "M", "W", "D")
    return np.dtype(f"{dtype.kind}8[{'D' if is_days else 's'}]")


def _field_for(column: Column) -> pa.Field:
    name, dtype, shape, dims, attrs = column
    if is_string_type(dtype):
        kind = pa.binary() if dtype.kind == "O" else pa.string()
    else:
        kind = pa.from_numpy_dtype(_held_type(dtype))
    if (
        dtype.kind == "M"
        and pa.types.is_timestamp(kind)
        and isinstance(zone := json.loads(attrs.get("timezone", "0")), str)
    ):
        kind = pa.timestamp(kind.unit, zone)
    for extent in reversed(shape[1:]):
        kind = pa.list_(kind, -1 if extent is None else extent)
    own = {"dims": dims, "attrs": _parsed(attrs), "dtype": str(dtype) if dtype.kind in "Mm" else None}
    own = {key: value for key, value in own.items() if value}
    return pa.field(name, kind, metadata={METADATA_KEY: json.dumps(own)} if own else None)


def _parsed(attrs: dict[str, str]) -> dict[str, Any]:
    return {key: json.loads(text) for key, text in attrs.items()}


def _nested(values: pa.Array, extents: Sequence[int]) -> pa.Array:
    for extent in reversed(extents):
        values = pa.FixedSizeListArray.from_arrays(values, extent)
    return values


def _from_elements(elements: NDArray[Any]) -> pa.Array:
    held = elements.astype(_held_type(elements.dtype), copy=False)
    if held is not elements and not np.array_equal(held.astype(elements.dtype), elements, equal_nan=True):
        raise ValueError(f"it has a value of {elements.dtype} that Arrow's {held.dtype} cannot hold")
    return _nested(pa.array(held.ravel()), held.shape[1:])


def _from_cells(parts: Any, dtype: np.dtype[Any]) -> pa.Array:
    shape, values, offsets, missing = parts
    if not is_string_type(dtype):
        mask = None if missing is None else pa.array(missing)
        return _nested(pa.LargeListArray.from_arrays(offsets, _from_elements(values), mask=mask), shape[1:])
    present = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    kind = pa.large_binary() if dtype.kind == "O" else pa.large_string()
    return _nested(
        pa.Array.from_buffers(kind, len(offsets) - 1, [present, pa.py_buffer(offsets), pa.py_buffer(values)]), shape[1:]
    )


class TableWriter:
    """It is given some rows of each column in turn."""

    def __init__(self, format: str, path: Path, columns: Sequence[Column], attrs: dict[str, str]) -> None:
        self._dtypes = [column[1] for column in columns]
        metadata = {METADATA_KEY: json.dumps(_parsed(attrs))} if attrs else None
        self._schema = pa.schema(map(_field_for, columns), metadata)
        self._arrays: list[pa.Array] = []
        if format == "parquet":
            self._file = pq.ParquetWriter(path, self._schema, compression="zstd", write_page_checksum=True)
        else:
            self._file = pa.ipc.new_file(str(path), self._schema)

    def write(self, rows: Any) -> None:
        index = len(self._arrays)
        array = _from_cells(rows, self._dtypes[index]) if isinstance(rows, tuple) else _from_elements(rows)
        self._arrays.append(array.cast(self._schema.types[index]))
        if len(self._arrays) == len(self._dtypes):
            self._file.write_batch(pa.RecordBatch.from_arrays(self._arrays, schema=self._schema))
            self._arrays = []

    def close(self) -> None:
        self._file.close()
