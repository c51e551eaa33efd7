"""Turning what users pass into the arrays, shapes and types that the library takes."""

import math
import numbers
import os
from collections.abc import Callable, Iterable
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._foreign import columns_of, complete

ShapeLike = SupportsIndex | Iterable[SupportsIndex]
PathLike = str | os.PathLike[str]

_EXACT_IN_FLOAT64 = 2**53
# Beyond a century a timeout would overflow the library's clock.
_LONGEST_TIMEOUT_SECONDS = 3e9


def as_shape(shape: ShapeLike) -> tuple[Any, ...]:
    return tuple(shape) if isinstance(shape, Iterable) else (shape,)


def as_dtype(dtype: DTypeLike | None) -> np.dtype[Any] | None:
    return None if dtype is None else np.dtype(dtype)


def as_chunks(chunks: ShapeLike | str | None) -> tuple[Any, ...] | str | None:
    return chunks if chunks is None or isinstance(chunks, str) else as_shape(chunks)


def as_seconds(timeout: float | None) -> float | None:
    return None if timeout is None else min(float(timeout), _LONGEST_TIMEOUT_SECONDS)


def as_index(value: object) -> NDArray[Any]:
    """The extension module calls this for each index array that is no plain ndarray."""
    return np.asarray(complete(value))


def as_array(value: object, target: Callable[[], np.dtype[Any] | None], cast: bool = False) -> NDArray[Any]:
    """`value` as an array, with no copy if it is one. No integer is rounded, unless `target` gives a float type."""
    if type(value) is np.ndarray and value.dtype.char not in "OgG":
        return value
    if not isinstance(value, np.ndarray | int | float) and (columns := columns_of(value)):
        return as_array(columns, target, cast).T
    value = complete(value)
    array = np.asarray(value)
    kind = array.dtype.char
    # NumPy makes objects of integers beyond 64 bits, and floats of a list that mixes large integers with others.
    may_be_rounded = kind in "dD" and isinstance(value, list | tuple) and bool((abs(array) >= _EXACT_IN_FLOAT64).any())
    if kind not in "OgG" and not may_be_rounded:
        return array
    dtype = target()
    if kind in "gG" and (dtype is None or dtype.kind not in "iu"):
        return _narrowed(array, np.complex128 if kind == "G" else np.float64, dtype, cast)
    items = [_as_number(item) for item in np.asarray(value, dtype=object).flat]
    if dtype is not None and dtype.kind in "iu":
        return np.array([_as_integer(item, dtype, cast) for item in items], dtype).reshape(array.shape)
    if dtype is None and kind == "O":
        raise TypeError("these values have no NumPy type of their own; give a dtype")
    if dtype is None and (rounded := [i for i in items if isinstance(i, numbers.Integral) and float(i) != int(i)]):
        raise ValueError(
            f"these values have only {array.dtype} in common, which cannot hold {rounded[0]}; give a dtype"
        )
    widest = np.complex128 if any(map(np.iscomplexobj, items)) else np.float64
    return _narrowed(np.array(items, object).reshape(array.shape), widest, dtype, cast)


def _as_number(item: Any) -> Any:
    number = item[()] if isinstance(item, np.ndarray) else item
    if not isinstance(number, numbers.Number | np.bool_):
        raise TypeError(f"a tensor holds numbers, not {type(item).__name__}")
    return number


def _narrowed(array: NDArray[Any], widest: type[Any], dtype: np.dtype[Any] | None, cast: bool) -> NDArray[Any]:
    try:
        with np.errstate(over="ignore" if cast else "raise"):
            return array.astype(widest)
    except (OverflowError, FloatingPointError) as error:
        raise ValueError(f"a value does not fit {dtype or np.dtype(widest)}: {error}") from None


def _as_integer(number: Any, dtype: np.dtype[Any], cast: bool) -> int:
    limits = np.iinfo(dtype)
    real = number.real.item() if isinstance(number, np.generic) else number.real
    nearest = (
        0 if isinstance(real, float | np.floating) and math.isnan(real) else int(min(max(real, limits.min), limits.max))
    )
    if not cast and nearest != (number.item() if isinstance(number, np.generic) else number):
        raise ValueError(f"{dtype} cannot hold {number}; a cast would saturate it")
    return nearest
