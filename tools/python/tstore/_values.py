"""Turning what users pass into the arrays, shapes and types that the library takes."""

import math
import numbers
import operator
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._foreign import columns_of, complete, is_instance
from ._times import TIME_OBJECTS, as_times, in_plain_unit

ShapeLike = SupportsIndex | Iterable[SupportsIndex | None]
PathLike = str | os.PathLike[str]
Mapped = Literal["keep", "skip"]
# A tag, or a generation.
Version = str | int
# Called now and then with the bytes done and the bytes in all, which is 0 while unknown. Raising cancels the call.
Progress = Callable[[int, int], object] | None

_EXACT_IN_FLOAT64 = 2**53
# Beyond a century a timeout would overflow the library's clock.
_LONGEST_TIMEOUT_SECONDS = 3e9


def skips(mapped: Mapped) -> bool:
    if mapped not in ("keep", "skip"):
        raise ValueError(f"mapped must be 'keep' or 'skip', not {mapped!r}")
    return mapped == "skip"


def as_text(text: object, role: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{role} is a str, not {type(text).__name__}")
    text.encode()  # Raises a ValueError that points at a lone surrogate.
    return text


def as_tag(tag: object) -> str:
    return as_text(tag, "a tag's name")


def as_optional_tag(tag: object) -> str | None:
    return None if tag is None else as_tag(tag)


def as_path(path: object, role: str) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"{role} is a path, not {type(path).__name__}")
    return os.fsdecode(path)


def as_version(version: Version | None) -> Version | None:
    if version is None or isinstance(version, str):
        return as_optional_tag(version)
    if isinstance(version, bool) or not isinstance(version, SupportsIndex):
        raise TypeError(f"a version is a tag's name or a generation's number, not {version!r}")
    return as_generation(version)


def as_generation(version: SupportsIndex) -> int:
    if operator.index(version) < 0:
        raise ValueError(f"a generation cannot be negative, and this is {version}")
    if operator.index(version) >= 2**64:
        raise ValueError(f"a generation has at most 64 bits, and this is {version}")
    return operator.index(version)


def as_dims(dims: str | Iterable[str] | None) -> list[str]:
    names = [] if dims is None else [dims] if isinstance(dims, str) else list(dims)
    return [as_text(name, "an axis's name") for name in names]


def as_shape(shape: ShapeLike) -> tuple[Any, ...]:
    if isinstance(shape, Mapping):
        raise TypeError(f"give an extent for each axis, in order, and not by name as in {shape}")
    if hasattr(shape, "__array__") and ((array := np.asarray(shape)).ndim > 1 or array.dtype.kind not in "iuO"):
        raise TypeError("a shape is a few integers; to store an array, give it as data=")
    return tuple(shape) if isinstance(shape, Iterable) else (shape,)


def as_dtype(dtype: DTypeLike | None) -> np.dtype[Any] | None:
    if is_instance(dtype, "torch", "dtype"):
        return np.dtype(str(dtype).removeprefix("torch."))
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
    if type(value) is np.ndarray and value.dtype.char not in "OgGMmUT":
        return value
    if not isinstance(value, np.ndarray | int | float) and (columns := columns_of(value)):
        return as_array(columns, target, cast).T
    value = complete(value)
    try:
        array = np.asarray(value)
    except ValueError as error:
        error.add_note("Rows of varying length need a tensor with None in its shape, such as (0, None).")
        raise
    kind = array.dtype.char
    if kind in "Mm" and not (isinstance(value, list | tuple) and _has_scalars(value)):
        return in_plain_unit(array, target() if np.datetime_data(array.dtype)[0] == "generic" else None)
    if kind in "MmOUT" and _is_for_times(array, target()):
        return as_times(np.asarray(value, object) if kind in "OUT" else _as_objects(value, array.shape), target())
    # NumPy makes objects of integers beyond 64 bits, and floats of a list that mixes large integers with others.
    may_be_rounded = kind in "dD" and isinstance(value, list | tuple) and bool((abs(array) >= _EXACT_IN_FLOAT64).any())
    if kind in "SUT" and array.size and target() is not None:
        _as_number(array.item(0))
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


def _has_scalars(nested: Any) -> bool:
    return _has_scalars(nested[0]) if isinstance(nested, list | tuple) else isinstance(nested, np.generic)


def _is_for_times(array: NDArray[Any], dtype: np.dtype[Any] | None) -> bool:
    if array.dtype.kind in "Mm" or (dtype is not None and dtype.kind in "Mm"):
        return True
    return array.dtype.kind == "O" and any(isinstance(item, TIME_OBJECTS) for item in array.flat)


def _as_objects(nested: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """Lists of NumPy's times, each still in its own unit."""
    items = [nested]
    for _ in shape:
        items = [item for inner in items for item in inner]
    return np.fromiter(items, object, len(items)).reshape(shape)


def _as_number(item: Any) -> Any:
    number = item[()] if isinstance(item, np.ndarray) else item
    if not isinstance(number, numbers.Number | np.bool_):
        raise TypeError(f"a tensor of numbers cannot hold the {type(item).__name__} {reprlib.repr(item)}")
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
