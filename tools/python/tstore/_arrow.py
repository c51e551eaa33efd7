"""Arrow's arrays as elements and cells. Only a caller that has an Arrow array imports this."""

import functools
import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ._rows import Parts

_LISTS = (pa.ListType, pa.LargeListType, pa.ListViewType, pa.LargeListViewType)
_EXACT_IN_FLOAT64 = 2**53


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Without an extension or an encoding."""
    if isinstance(kind, pa.FixedShapeTensorType):
        return functools.reduce(pa.list_, reversed(_element_order(kind).shape), kind.value_type)
    if isinstance(kind, pa.Bool8Type):
        return pa.bool_()
    if isinstance(kind, pa.BaseExtensionType):
        return plain_type(kind.storage_type)
    return plain_type(kind.value_type) if isinstance(kind, pa.DictionaryType | pa.RunEndEncodedType) else kind


def _element_order(kind: pa.FixedShapeTensorType) -> NDArray[Any]:
    return np.arange(math.prod(kind.shape)).reshape(kind.shape).transpose(kind.permutation)


def _nested(tensors: pa.FixedShapeTensorArray) -> pa.Array:
    values, order = fixed_values(tensors.storage), _element_order(tensors.type)
    if tensors.type.permutation:
        values = values.take((np.arange(len(tensors))[:, None] * order.size + order.ravel()).ravel())
    return functools.reduce(pa.FixedSizeListArray.from_arrays, reversed(order.shape), values)


def plain(array: Any) -> pa.Array:
    """In one piece, of its plain type."""
    if isinstance(array, pa.ChunkedArray):
        pieces = [plain(piece) for piece in array.chunks] or [pa.array([], plain_type(array.type))]
        return pa.concat_arrays([_with_wide_offsets(piece) for piece in pieces])
    if isinstance(array, pa.FixedShapeTensorArray):
        return _nested(array)
    if isinstance(array, pa.ExtensionArray):
        return array.storage.cast(pa.bool_()) if isinstance(array, pa.Bool8Array) else plain(array.storage)
    if isinstance(array, pa.DictionaryArray):
        return _with_wide_offsets(plain(array.dictionary)).take(array.indices)
    return plain(pc.run_end_decode(array)) if isinstance(array, pa.RunEndEncodedArray) else array


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, _LISTS)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def _with_wide_offsets(array: pa.Array) -> pa.Array:
    if is_text(array.type) or is_bytes(array.type):
        return array.cast(pa.large_string() if is_text(array.type) else pa.large_binary())
    return array


def string_parts(array: pa.Array) -> Parts:
    """Shares the bytes."""
    wide = array.cast(pa.large_binary())
    _, offsets, data = wide.buffers()
    ends = np.frombuffer(offsets, np.int64, len(wide) + 1, 8 * wide.offset) if len(wide) else np.zeros(1, np.int64)
    return ((len(wide),), np.frombuffer(data or b"", np.uint8), ends, _missing(wide))


def list_offsets(array: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.bool_] | None]:
    """Into what `flatten` gives, and which lists are null."""
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), _missing(array)


def list_parts(array: pa.Array) -> Parts:
    array.validate(full=True)
    return ((len(array),), elements(plain(array.flatten())), *list_offsets(array))


def fixed_values(array: pa.FixedSizeListArray) -> pa.Array:
    """Those of all its lists, and nulls for one that is null."""
    size = array.type.list_size
    values = plain(array.values.slice(array.offset * size, len(array) * size))
    if (missing := _missing(array)) is None:
        return values
    return values.take(pa.array(np.arange(len(values)), mask=np.repeat(missing, size)))


def elements(array: pa.Array, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
    """Lists of a fixed size give more axes. Nulls become NaN or NaT, which among integers needs a `dtype` of floats."""
    kind = array.type
    if pa.types.is_fixed_size_list(kind):
        values = elements(fixed_values(array), dtype)
        return values.reshape(len(array), kind.list_size, *values.shape[1:])
    if pa.types.is_time(kind):
        array = array.cast(pa.int32() if pa.types.is_time32(kind) else pa.int64()).cast(pa.int64())
        array = array.cast(pa.duration(kind.unit))
    elif pa.types.is_null(kind):
        return np.full(len(array), np.nan) if len(array) else np.zeros(0, bool)
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        if dtype is not None and dtype.kind == "f":
            array = array.cast(pa.float64(), safe=False) if fits_float64(array) else array.cast(pa.float64())
        elif array.null_count:
            raise ValueError(f"{kind} has no missing values, and these have {array.null_count}; use fill_null()")
    converted: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return converted


def fits_float64(array: pa.Array) -> bool:
    least, most = (bound.as_py() or 0 for bound in pc.min_max(array).values())
    return bool(least >= -_EXACT_IN_FLOAT64 and most <= _EXACT_IN_FLOAT64)


def _missing(array: pa.Array) -> NDArray[np.bool_] | None:
    return array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
