"""A handle to a stored tensor of text, bytes or rows of varying length."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._appender import Appender
from ._cells import as_rows, as_strings, is_string_type
from ._rows import RaggedArray
from ._tensor import Source, Tensor
from ._values import as_dtype, as_seconds

_ROWS_PER_READ = 64


def tensor_of(native: _core.Tensor, source: Source) -> Tensor:
    return RaggedTensor(native, source) if native.is_ragged() else Tensor(native, source)


def _wrapped(cells: Any) -> Any:
    return RaggedArray._of(cells) if type(cells) is tuple else cells


class RaggedTensor(Tensor):
    """A tensor whose cells are each a str, a bytes, or a row of any length. None is a missing cell.

    An index picks cells. Only in a read may it go on to the ragged axis and those after it. Several cells read as an
    ndarray of `StringDType`, an ndarray of objects, or a RaggedArray. What is assigned may have any length.
    """

    __slots__ = ("_cells", "_dtype", "_inner", "_rank")

    def __init__(self, native: _core.Tensor, source: Source) -> None:
        super().__init__(native, source)
        self._cells = _core.Ragged(native)
        self._dtype = native.dtype()
        chunks = native.chunks()  # Unlike the shape, they can be read without relying on the length.
        self._rank = self._cells.outer_rank()
        self._inner = chunks[self._rank + 1 :]

    @property
    def lengths(self) -> Lengths:
        """Indexing it gives the cells' lengths without reading them: in bytes for text, and -1 for a missing one."""
        return Lengths(self._cells, self._native)

    @property
    def size(self) -> int:
        """The number of strings, or of all the rows' elements."""
        return math.prod(self.shape) if is_string_type(self._dtype) else self._value_count() * math.prod(self._inner)

    @property
    def nbytes(self) -> int:
        return self._value_count() * self._value_bytes

    @property
    def _value_bytes(self) -> int:
        return 1 if is_string_type(self._dtype) else self._dtype.itemsize * math.prod(self._inner)

    def _value_count(self) -> int:
        return int(np.maximum(self.lengths[...], 0).sum())

    @property
    def fill_value(self) -> Any:
        """What unwritten cells read as."""
        if is_string_type(self._dtype):
            return b"" if self._dtype.kind == "O" else ""
        return np.zeros((0, *self._inner), self._dtype)

    def __getitem__(self, key: Any) -> Any:
        return self._read(key, outer=False)

    def _spelled_out(self, key: Any) -> Any:
        """An Ellipsis with indices after it counts the ragged axis, and those that follow."""
        dots = next((i for i, item in enumerate(key[:-1]) if item is Ellipsis), None) if type(key) is tuple else None
        if dots is None or is_string_type(self._dtype):
            return key
        taken = sum(np.ndim(item) if np.asarray(item).dtype == bool else item is not None for item in key) - 1
        return (*key[:dots], *[slice(None)] * (self._rank + 1 + len(self._inner) - taken), *key[dots + 1 :])

    def _read(self, key: Any, *, outer: bool, dtype: np.dtype[Any] | None = None, cast: bool = False) -> Any:
        key = self._spelled_out(key)
        is_long = type(key) is tuple and len(key) > self._rank and not is_string_type(self._dtype)
        if not is_long or any(item is None or item is Ellipsis for item in key[: self._rank + 1]):
            return _wrapped(self._cells.read(key, outer, dtype, cast))
        rows, within = _wrapped(self._cells.read(key[: self._rank], outer, dtype, cast)), key[self._rank :]
        if not isinstance(rows, RaggedArray):
            return None if rows is None else rows[within]
        if not isinstance(within[0], slice):
            raise IndexError("the ragged axis of several rows takes only a slice")
        inner = rows.values[(slice(0), *within[1:])].shape[1:]
        cut = as_rows([None if row is None else row[within] for row in rows._rows()], rows.dtype, inner, False)
        return RaggedArray._of((rows._outer, *cut[1:])) if rows.offsets.size > 1 else rows

    def read(
        self,
        key: Any = ...,
        *,
        out: NDArray[Any] | None = None,
        dtype: DTypeLike | None = None,
        cast: bool = False,
        pad: Any = None,
    ) -> Any:
        """`self[key]`, with its values converted to `dtype`. With `pad`, as one ndarray that has it after each row."""
        if out is not None or (pad is not None and is_string_type(self._dtype)):
            raise TypeError("out is for elements of one size" if pad is None else "pad is for ragged rows")
        cells = self._read(key, outer=False, dtype=as_dtype(dtype), cast=bool(cast))
        return cells.pad(pad) if pad is not None and isinstance(cells, RaggedArray) else cells

    def _converted(self, value: Any, cast: bool) -> Any:
        if isinstance(value, Tensor):
            value = value[...]
        return as_strings(value) if is_string_type(self._dtype) else as_rows(value, self._dtype, self._inner, cast)

    def _write(self, key: Any, value: Any, *, outer: bool, cast: bool, skip_equal: bool = False) -> None:
        self._cells.write(self._spelled_out(key), outer, self._converted(value, cast), cast)

    def append(self, data: Any, *, cast: bool = False) -> int:
        """Adds a list, array or Arrow array of cells, or one row of them. Returns the index of the first."""
        if isinstance(data, list | tuple) and not data:
            if self._rank == 1 and not is_string_type(self._dtype):
                raise ValueError(
                    f"cannot append to {self.name!r}: an empty list may mean no rows or one empty row; give [[]] for"
                    " the one, and skip the call for none"
                )
            data = np.zeros(
                (0, *self.shape[1 : self._rank], *([] if is_string_type(self._dtype) else [0, *self._inner])),
                self._dtype,
            )
        return self._cells.append(self._converted(data, bool(cast)), bool(cast))

    def appender(self, flush_every: float | None = 1.0, *, cast: bool = False) -> Appender:
        return Appender(self._native, as_seconds(flush_every), bool(cast), self._converted)

    def follow(self, start: int = 0, timeout: float | None = None) -> Iterator[Any]:
        return self._batches(_core.Follower(self._native, operator.index(start), as_seconds(timeout)))

    def _batches(self, follower: _core.Follower) -> Iterator[Any]:
        while (cells := follower.next_cells(self._dtype)) is not None:
            yield _wrapped(cells)

    def _rows(self, count: int) -> Iterator[Any]:
        for start in range(0, count, _ROWS_PER_READ):
            yield from self[start : min(start + _ROWS_PER_READ, count)]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"{self.name!r} is chunked, so it cannot become an array without a copy")
        return np.asarray(self[...], dtype)


class Lengths(np.lib.mixins.NDArrayOperatorsMixin):
    """What `RaggedTensor.lengths` gives. An index reads some, and an operator or an ndarray's method all."""

    def __init__(self, cells: _core.Ragged, tensor: _core.Tensor) -> None:
        self._cells = cells
        self._tensor = tensor

    def __getitem__(self, key: Any) -> Any:
        return self._cells.lengths(key)

    def __len__(self) -> int:
        if self._cells.outer_rank() == 0:
            raise TypeError("len() of the length of one cell")
        return self._tensor.shape()[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __bool__(self) -> bool:
        return bool(self[...])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if any(isinstance(out, Lengths) for out in keywords.get("out", ())):
            raise TypeError("lengths cannot be assigned; assign the cells")
        return getattr(ufunc, method)(*(one[...] if isinstance(one, Lengths) else one for one in inputs), **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a tensor's lengths have no attribute {name!r}")
        lengths = np.asarray(self)
        lengths.flags.writeable = False
        return getattr(lengths, name)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype)
