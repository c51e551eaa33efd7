"""Tensors as Dask arrays, on one machine or partitioned over the hosts of a cluster.

`dask.array.from_array(tensor)` and `dask.array.store(array, tensor, lock=False)` also work as they are.
"""

from __future__ import annotations

import dask.array as da

from ._blocks import blocks_for
from ._partitions import open_partitioned, write_partitioned
from ._tensor import Tensor

__all__ = ["blocks_for", "from_tensor", "open_partitioned", "write_partitioned"]


def from_tensor(tensor: Tensor, block_bytes: int = 64 << 20) -> da.Array:
    """A lazy Dask array. Take the tensor from a snapshot for all blocks to be of one generation."""
    return da.from_array(tensor, chunks=blocks_for(tensor, block_bytes))
