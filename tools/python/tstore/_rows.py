"""Rows of varying length, in memory."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

# How the extension module has cells: their shape, the values, the offsets, and which are missing if any is.
Parts = tuple[tuple[int, ...], NDArray[Any], NDArray[Any], NDArray[Any] | None]


class RaggedArray:
    """What reading several rows of a ragged tensor gives. Row i is `values[offsets[i] : offsets[i + 1]]`, as in Arrow.

    Indexing and iterating give ndarrays that share the values, or None for a row that `missing` marks.
    """

    __slots__ = ("_outer", "missing", "offsets", "values")

    def __init__(self, values: ArrayLike, offsets: ArrayLike, missing: ArrayLike | None = None) -> None:
        self.values: NDArray[Any] = np.asarray(values)
        self.offsets: NDArray[Any] = np.asarray(offsets)
        self.missing: NDArray[Any] | None = None if missing is None else np.asarray(missing, bool)
        self._outer: tuple[int, ...] = (len(self.offsets) - 1,)

    @classmethod
    def _of(cls, parts: Parts) -> RaggedArray:
        rows = cls(*parts[1:])
        rows._outer = parts[0]
        return rows

    def _parts(self) -> Parts:
        return (self._outer, self.values, self.offsets, self.missing)

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (*self._outer, None, *self.values.shape[1:])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def lengths(self) -> NDArray[np.int64]:
        """-1 for a missing row."""
        lengths = np.diff(self.offsets)
        return (lengths if self.missing is None else np.where(self.missing, -1, lengths)).reshape(self._outer)

    def pad(self, value: Any) -> NDArray[Any]:
        """One rectangular array, with `value` after the end of each row."""
        lengths = np.diff(self.offsets)
        filler = np.array(value, self.dtype)
        if self.dtype.kind in "biu" and filler != value:
            raise ValueError(f"{self.dtype} cannot hold the padding {value}")
        padded = np.full((len(lengths), lengths.max(initial=0), *self.values.shape[1:]), filler)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = self.values[self.offsets[0] : self.offsets[-1]]
        return padded.reshape(*self._outer, *padded.shape[1:])

    def tolist(self) -> list[Any]:
        return [None if row is None else row.tolist() for row in self]

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("ragged rows do not compare as a whole; compare their values, lengths or tolist()")

    def __len__(self) -> int:
        return self._outer[0]

    def __iter__(self) -> Iterator[Any]:
        return self._rows() if len(self._outer) == 1 else map(self.__getitem__, range(len(self)))

    def _rows(self) -> Iterator[Any]:
        rows = (self.values[start:stop] for start, stop in itertools.pairwise(self.offsets.tolist()))
        if self.missing is None:
            return rows
        return (None if is_missing else row for row, is_missing in zip(rows, self.missing, strict=True))

    def __getitem__(self, key: Any) -> Any:
        if len(self._outer) == 1 and isinstance(key, int | np.integer):
            return self._row(range(len(self))[operator.index(key)])
        chosen = np.arange(math.prod(self._outer)).reshape(self._outer)[key]
        if chosen.ndim == 0:
            return self._row(int(chosen))
        cells = chosen.ravel()
        lengths = np.diff(self.offsets)[cells]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        values = self.values[np.arange(offsets[-1]) + np.repeat(self.offsets[cells] - offsets[:-1], lengths)]
        return self._of((chosen.shape, values, offsets, None if self.missing is None else self.missing[cells]))

    def _row(self, cell: int) -> NDArray[Any] | None:
        is_missing = self.missing is not None and self.missing[cell]
        return None if is_missing else self.values[self.offsets[cell] : self.offsets[cell + 1]]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if dtype is not None and np.dtype(dtype) != object:
            raise TypeError(f"ragged rows make an array of objects, not of {np.dtype(dtype)}; use pad() or values")
        return np.fromiter(self._rows(), object, math.prod(self._outer)).reshape(self._outer)

    def __repr__(self) -> str:
        return f"<tstore.RaggedArray shape={self.shape} dtype={self.dtype}>"
