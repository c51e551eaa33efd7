"""Cutting a tensor into blocks of whole chunks."""

import math
from collections.abc import Sequence

from ._grid import block_shape
from ._tensor import Tensor


def blocks_for(tensor: Tensor, block_bytes: int = 64 << 20) -> tuple[int, ...]:
    """The largest block of whole chunks, at least one, within `block_bytes`. It fills the last axes first."""
    if None in tensor.shape:
        raise TypeError(f"{tensor.name!r} has ragged rows, which make no array; read it by rows")
    return block_shape(tensor.shape, tensor.chunks or [1] * tensor.ndim, block_bytes // tensor.dtype.itemsize)


def blocks_around(tensor: Tensor, inner: Sequence[int], block_bytes: int) -> tuple[int, ...]:
    """The smallest block of whole chunks that holds `inner`, or if that exceeds `block_bytes`, one that does not."""
    unit = tensor.chunks or [1] * tensor.ndim
    block = tuple(
        min(extent, -(-size // step) * step) for extent, size, step in zip(tensor.shape, inner, unit, strict=True)
    )
    return block if math.prod(block) * tensor.dtype.itemsize <= block_bytes else blocks_for(tensor, block_bytes)


def carries_checksum(key: Sequence[object], shape: Sequence[int]) -> bool:
    """Whether reading this block should also verify the checksum, which a constant mapped tensor has only one of.

    Blocks that are read in many processes cannot count each other, but of any that cover the tensor, one has a given
    element. That one lies away from the start, the middle and the end, where people take a quick look.
    """
    spans = [range(extent)[part] for part, extent in zip(key, shape, strict=False) if isinstance(part, slice)]
    if len(spans) != len(shape) or list(map(len, spans)) == list(shape):  # A read of all of it checks by itself.
        return False
    return all(extent // 3 in span for span, extent in zip(spans, shape, strict=True))
