"""Turning what users pass into the arrays, shapes and types that the library takes."""

import math
import numbers
import os
from collections.abc import Callable, Iterable
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

ShapeLike = SupportsIndex | Iterable[SupportsIndex]
PathLike = str | os.PathLike[str]

_EXACT_IN_FLOAT64 = 2**53


def as_shape(shape: ShapeLike) -> tuple[Any, ...]:
    return tuple(shape) if isinstance(shape, Iterable) else (shape,)


def as_dtype(dtype: DTypeLike | None) -> np.dtype[Any] | None:
    return None if dtype is None else np.dtype(dtype)


def as_chunks(chunks: ShapeLike | str | None) -> tuple[Any, ...] | str | None:
    return chunks if chunks is None or isinstance(chunks, str) else as_shape(chunks)


def as_array(value: object, target: Callable[[], np.dtype[Any] | None], cast: bool = False) -> NDArray[Any]:
    """`value` as an array, with no copy if it is one, and without rounding any integer bound for an integer type."""
    array = np.asarray(value)
    kind = array.dtype.char
    if kind in "gG":
        return array.astype(np.float64 if kind == "g" else np.complex128)
    # NumPy makes objects of integers beyond 64 bits, and floats of a list that mixes large integers with others.
    may_be_rounded = kind == "d" and isinstance(value, list | tuple) and bool((abs(array) >= _EXACT_IN_FLOAT64).any())
    if kind != "O" and not may_be_rounded:
        return array
    items = np.asarray(value, dtype=object)
    for item in items.flat:
        if not isinstance(item, numbers.Number | np.bool_):
            raise TypeError(f"a tensor holds numbers, not {type(item).__name__}")
    dtype = target()
    if dtype is not None and dtype.kind in "iu":
        return np.array([_as_integer(item, dtype, cast) for item in items.flat], dtype).reshape(items.shape)
    if dtype is None and kind == "O":
        raise TypeError("these values have no NumPy type of their own; give a dtype")
    try:
        return items.astype(np.complex128 if any(np.iscomplexobj(item) for item in items.flat) else np.float64)
    except OverflowError as error:
        raise ValueError(f"a value does not fit {dtype}: {error}") from None


def _as_integer(number: Any, dtype: np.dtype[Any], cast: bool) -> int:
    limits = np.iinfo(dtype)
    real = number.real.item() if isinstance(number, np.generic) else number.real
    nearest = 0 if isinstance(real, float) and math.isnan(real) else int(min(max(real, limits.min), limits.max))
    if not cast and nearest != (number.item() if isinstance(number, np.generic) else number):
        raise ValueError(f"{dtype} cannot hold {number}; a cast would saturate it")
    return nearest
