"""NumPy's index on an array of a known shape, as something that can be applied a box of its result at a time."""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from ._grid import Box, Shape, key_of, shape_of, slice_of
from ._values import as_index

# Reading so many elements costs little more than asking for them.
_CHEAP_ELEMENTS = 1 << 15


class Indexing:
    """Raises what NumPy does for a bad key."""

    def __init__(self, key: Any, shape: Shape) -> None:
        items = [_parsed(item) for item in (key if isinstance(key, tuple) else (key,))]
        # One for each axis: a position, a range of them, or an array. None and Ellipsis stand between them.
        self._items = _spelled_out(items, shape)
        arrays = [item for item in self._items if isinstance(item, np.ndarray)]
        try:
            points = np.broadcast_shapes(*(array.shape for array in arrays))
        except ValueError as error:
            raise IndexError(f"the index arrays cannot be broadcast together: {error}") from None
        self._items = [np.broadcast_to(item, points) if isinstance(item, np.ndarray) else item for item in self._items]
        first = _place_of_points(self._items) if arrays else 0
        self._points = slice(first, first + len(points))
        self.has_arrays = bool(arrays)
        self.shape: Shape = self._per_axis(lambda axis, span: len(span), 1, points)

    def _per_axis(self, of_range: Callable[[int, range], int], otherwise: int, points: Shape | None = None) -> Shape:
        values, axis = [], 0
        for item in self._items:
            if item is None or isinstance(item, range):
                values.append(otherwise if item is None else of_range(axis, item))
            axis += item is not None and item is not Ellipsis
        first, count = self._points.start, self._points.stop - self._points.start
        return (*values[:first], *(points or (otherwise,) * count), *values[first:])

    def unit(self, chunks: Shape) -> Shape:
        """The most of the result that lies in one chunk."""
        return self._per_axis(lambda axis, span: -(-chunks[axis] // abs(span.step)), 1)

    def phases(self, chunks: Shape) -> Shape:
        """How far into a chunk the result starts."""
        return self._per_axis(lambda axis, span: span.start % chunks[axis] if span.step == 1 else 0, 0)

    def _narrowed(self, box: Box) -> list[Any]:
        spans = iter(box[: self._points.start] + box[self._points.stop :])
        items: list[Any] = []
        for item in self._items:
            if item is None or isinstance(item, range):
                part = slice_of(next(spans))
                items.append(item if item is None else item[part])
            else:
                items.append(item[key_of(box[self._points])] if isinstance(item, np.ndarray) else item)
        return items

    def key(self, box: Box) -> tuple[Any, ...]:
        """The index that gives that box of the result."""
        return tuple(slice_of(item) if isinstance(item, range) else item for item in self._narrowed(box))

    def read(self, box: Box, read_box: Callable[[Box], NDArray[Any]]) -> NDArray[Any]:
        """That box of the result, from an array that can be read only in boxes. It is not empty."""
        items = [item for item in self._narrowed(box) if item is not None and item is not Ellipsis]
        items = [range(item, item + 1) if isinstance(item, int) else item for item in items]
        if not self.has_arrays:
            return read_box(tuple(items)).reshape(shape_of(box))
        points, others = shape_of(box[self._points]), shape_of(box[: self._points.start] + box[self._points.stop :])
        picked = _pick([item if isinstance(item, range) else item.ravel() for item in items], read_box)
        return np.moveaxis(picked.reshape(points + others), range(len(points)), range(len(box))[self._points])


def _pick(items: list[Any], read_box: Callable[[Box], NDArray[Any]]) -> NDArray[Any]:
    """The points along the first axis. It reads the box around them, or if they lie far apart, each half by itself."""
    axes = [axis for axis, item in enumerate(items) if not isinstance(item, range)]
    hull = tuple(item if isinstance(item, range) else range(item.min(), item.max() + 1) for item in items)
    count = len(items[axes[0]])
    if math.prod(len(hull[axis]) for axis in axes) <= 4 * count or math.prod(shape_of(hull)) <= _CHEAP_ELEMENTS:
        around = np.moveaxis(read_box(hull), axes, range(len(axes)))
        return np.asarray(around[tuple(items[axis] - hull[axis].start for axis in axes)])
    widest = max(axes, key=lambda axis: len(hull[axis]))
    is_low = items[widest] < hull[widest][len(hull[widest]) // 2]
    low, high = (
        _pick([item if isinstance(item, range) else item[half] for item in items], read_box)
        for half in (is_low, ~is_low)
    )
    picked = np.empty((count, *low.shape[1:]), low.dtype)
    picked[is_low], picked[~is_low] = low, high
    return picked


def _parsed(item: Any) -> Any:
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    array = as_index(item)
    if array.size == 0 and not isinstance(item, np.ndarray):
        return array.astype(np.intp)
    if array.dtype.kind not in "biu" or (array.dtype == bool and array.ndim == 0):
        raise IndexError("only integers, slices, `...`, None, and arrays of integers or bools are valid indices")
    return array if array.ndim else operator.index(array)


def _is_mask(item: Any) -> TypeGuard[NDArray[np.bool_]]:
    return isinstance(item, np.ndarray) and item.dtype == bool


def _spelled_out(items: list[Any], shape: Shape) -> list[Any]:
    """The Ellipsis stays, standing for no axis, since it still parts index arrays."""
    dots = [at for at, item in enumerate(items) if item is Ellipsis]
    taken = sum(item.ndim if _is_mask(item) else item is not None for item in items) - len(dots)
    if len(dots) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if taken > len(shape):
        raise IndexError(f"too many indices: shape {shape} has {len(shape)} axes, but {taken} were indexed")
    at = dots[0] if dots else len(items)
    spelled: list[Any] = []
    axis = 0
    for item in [*items[:at], *[slice(None)] * (len(shape) - taken), *items[at:]]:
        if item is None or item is Ellipsis:
            spelled.append(item)
        elif _is_mask(item):
            if item.shape != shape[axis : axis + item.ndim]:
                raise IndexError(f"a mask of shape {item.shape} does not fit shape {shape} from axis {axis} on")
            spelled += item.nonzero()
            axis += item.ndim
        else:
            spelled.append(range(shape[axis])[item] if isinstance(item, slice) else _positions(item, axis, shape[axis]))
            axis += 1
    return spelled


def _positions(index: Any, axis: int, extent: int) -> Any:
    low, high = (index, index) if isinstance(index, int) else (int(index.min(initial=0)), int(index.max(initial=0)))
    if np.size(index) and (low < -extent or high >= extent):
        raise IndexError(f"index {low if low < -extent else high} is out of bounds for axis {axis} with size {extent}")
    return index % extent if isinstance(index, int) else index.astype(np.intp) % max(extent, 1)


def _place_of_points(items: list[Any]) -> int:
    """Where the arrays and integers stand if nothing parts them, and otherwise first."""
    picks = [at for at, item in enumerate(items) if isinstance(item, int | np.ndarray)]
    return sum(item is not Ellipsis for item in items[: picks[0]]) if picks[-1] - picks[0] < len(picks) else 0
