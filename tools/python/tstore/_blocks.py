"""Cutting a tensor into blocks of whole chunks."""

import itertools
import math
from collections.abc import Iterator, Sequence

from ._tensor import Tensor


def blocks_for(tensor: Tensor, block_bytes: int = 64 << 20) -> tuple[int, ...]:
    """The largest block of whole chunks, at least one, within `block_bytes`. It fills the last axes first."""
    shape, max_elements = tensor.shape, block_bytes // tensor.dtype.itemsize
    unit = tensor.chunks or [1] * len(shape)
    block = [max(1, min(extent, step)) for extent, step in zip(shape, unit, strict=True)]
    for axis in reversed(range(len(shape))):
        room = max_elements // (math.prod(block) // block[axis])
        fits = room >= shape[axis]
        block[axis] = max(block[axis], shape[axis] if fits else room - room % unit[axis])
        if not fits:
            break
    return tuple(block)


def block_keys(shape: Sequence[int], block: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    spans = (
        [slice(start, min(start + step, extent)) for start in range(0, extent, step)]
        for extent, step in zip(shape, block, strict=True)
    )
    return itertools.product(*spans)
