"""Filling new tensors from arrays that may be larger than memory, reading each element once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._blocks import blocks_around, blocks_for
from ._foreign import is_column, is_dask_array
from ._grid import block_keys, written_keys
from ._lazy import Lazy
from ._ragged import RaggedTensor
from ._rows import RaggedArray
from ._tensor import Tensor
from ._transform import are_same
from ._values import as_array

# A tensor that a transaction has just created, and an array of its shape.
Filling = tuple[Tensor, Any]

_BLOCK_BYTES = 32 << 20
# What Python takes for a string besides its characters.
_CELL_BYTES = 64


@dataclass(frozen=True)
class Saturated:
    """In a Filling, an array whose values are clamped to what the tensor can hold."""

    source: Any


def is_lazy(data: object) -> bool:
    """Whether it can be read in parts, and may not be in memory."""
    in_memory = isinstance(data, np.ndarray | np.generic | RaggedArray) or is_column(data)
    return not in_memory and all(hasattr(data, name) for name in ("shape", "dtype", "__getitem__"))


def dtype_of(data: Any) -> np.dtype[Any]:
    """The NumPy type of a lazy array's elements."""
    if isinstance(data, Tensor | Lazy) or is_dask_array(data):
        found: np.dtype[Any] = np.dtype(data.dtype)
        return found
    return np.asarray(data[(slice(0, 0),) * len(data.shape)]).dtype


def fill(fillings: Sequence[Filling], spill_folder: Path | None) -> None:
    """The Dask arrays among the sources are computed together."""
    computed = []
    for tensor, given in fillings:
        cast = isinstance(given, Saturated)
        source = given.source if cast else given
        if isinstance(tensor, RaggedTensor):
            _fill_cells(tensor, source, cast)
        elif tensor.size == 0:
            continue
        elif is_dask_array(source):
            if cast:
                source = source.map_blocks(partial(_saturate, tensor.dtype), meta=np.empty(0, tensor.dtype))
            computed.append((tensor, source))
        elif isinstance(source, Tensor):
            _copy(tensor, source, cast)
        elif is_lazy(source) and not isinstance(source, Lazy) and tensor.ndim > 0:
            for key in block_keys(tensor.shape, blocks_for(tensor, _BLOCK_BYTES)):
                tensor.write(key, source[key], cast=cast)
        else:
            tensor.write(..., source, cast=cast)
    if computed:
        from ._computing import compute_into  # Needs Dask.

        compute_into(computed, spill_folder)


def _saturate(dtype: np.dtype[Any], block: Any) -> NDArray[Any]:
    return _core.converted(as_array(block, lambda: dtype, True), dtype, True)


def _fill_cells(tensor: RaggedTensor, source: Any, cast: bool) -> None:
    """By as many rows at a time as the last ones say will fit."""
    if not is_lazy(source) or not tensor.shape or tuple(source.shape[:1]) != tensor.shape[:1]:
        tensor.write(..., source, cast=cast)
        return
    start, count = 0, 1
    while start < len(tensor):
        rows = slice(start, start + count)
        tensor.write(rows, source[rows], cast=cast)
        lengths = tensor.lengths[rows]
        size = int(lengths.sum()) * tensor._value_bytes + lengths.size * _CELL_BYTES
        start, count = start + count, max(min(count * _BLOCK_BYTES // max(size, 1), 16 * count), 1)


def _copy(tensor: Tensor, source: Tensor, cast: bool) -> None:
    keys = None
    if source.chunks is not None and are_same(source.fill_value, tensor.fill_value):
        keys = written_keys(source._native, blocks_around(tensor, source.chunks, _BLOCK_BYTES))
    if keys is None:
        tensor.write(..., source.lazy, cast=cast)
    for key in keys or ():
        tensor.write(key, source[key], cast=cast)
