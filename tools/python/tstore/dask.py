"""Tensors as Dask arrays, on one machine or partitioned over the hosts of a cluster.

`dask.array.from_array(tensor)` and `dask.array.store(array, tensor, lock=False)` also work as they are.
"""

from __future__ import annotations

import pickle
from typing import Any

import dask.array as da
import numpy as np

from ._blocks import blocks_for, carries_checksum
from ._errors import ExpiredError
from ._grid import Key
from ._partitions import open_partitioned, write_partitioned
from ._store import Store
from ._tensor import Tensor

__all__ = ["blocks_for", "from_tensor", "open_partitioned", "write_partitioned"]


def from_tensor(tensor: Tensor, block_bytes: int = 64 << 20) -> da.Array:
    """A lazy Dask array of the tensor as it is now. Only a mapped one that is not constant is read live."""
    blocks = _Blocks(tensor._source._steady(tensor), tensor)
    meta = np.empty((0,) * blocks.ndim, blocks.dtype)
    return da.from_array(blocks, chunks=blocks_for(blocks.steady, block_bytes), meta=meta)


class _Blocks:
    """What Dask reads from: `steady`, which is `original` held at one generation."""

    def __init__(self, steady: Tensor, original: Tensor) -> None:
        self.steady = steady
        self._original = original
        self.shape, self.dtype, self.ndim = steady.shape, steady.dtype, steady.ndim
        self._is_verified = False

    def __getitem__(self, key: Key) -> Any:
        if not self._is_verified and carries_checksum(key, self.shape):
            self.steady._native.verify_checksum()
            self._is_verified = True
        return self.steady[key]

    def __dask_tokenize__(self) -> tuple[object, ...]:
        return self.steady.__dask_tokenize__()

    def __reduce__(self) -> tuple[Any, ...]:
        if not isinstance(self._original._source, Store) or self.steady is self._original:
            return (_Blocks, (self.steady, self.steady))
        return (_reopen_blocks, (pickle.dumps(self.steady), self._original, self.steady.generation))


def _reopen_blocks(pickled: bytes, original: Tensor, generation: int) -> _Blocks:
    """The sender may have dropped its snapshot by now. Any other serves, if the tensor has not changed."""
    try:
        steady = pickle.loads(pickled)
    except ExpiredError:
        steady = original._source._steady(original)
        if steady.generation != generation:
            raise
    return _Blocks(steady, original)
