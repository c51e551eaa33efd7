"""Cutting a tensor into blocks of whole chunks."""

import itertools
import math
from collections.abc import Iterator, Sequence

from ._tensor import Tensor

Key = tuple[slice, ...]


def blocks_for(tensor: Tensor, block_bytes: int = 64 << 20) -> tuple[int, ...]:
    """The largest block of whole chunks, at least one, within `block_bytes`. It fills the last axes first."""
    if None in tensor.shape:
        raise TypeError(f"{tensor.name!r} has ragged rows, which make no array; read it by rows")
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


def blocks_around(tensor: Tensor, inner: Sequence[int], block_bytes: int) -> tuple[int, ...]:
    """The smallest block of whole chunks that holds `inner`, or if that exceeds `block_bytes`, one that does not."""
    unit = tensor.chunks or [1] * tensor.ndim
    block = tuple(
        min(extent, -(-size // step) * step) for extent, size, step in zip(tensor.shape, inner, unit, strict=True)
    )
    return block if math.prod(block) * tensor.dtype.itemsize <= block_bytes else blocks_for(tensor, block_bytes)


def block_keys(shape: Sequence[int], block: Sequence[int]) -> Iterator[Key]:
    spans = (
        [slice(start, min(start + step, extent)) for start in range(0, extent, step)]
        for extent, step in zip(shape, block, strict=True)
    )
    return itertools.product(*spans)


def written_keys(tensor: Tensor, block: Sequence[int]) -> list[Key] | None:
    """The blocks outside which all is the fill value, in order. None unless most of the tensor is unwritten."""
    shape, chunks = tensor.shape, tensor.chunks
    origins = None if chunks is None else tensor._native.written_origins(tensor.size // math.prod(chunks) // 4)
    if chunks is None or origins is None:
        return None
    starts: set[tuple[int, ...]] = set()
    for origin in origins:
        axes = zip(origin, chunks, shape, block, strict=True)
        starts.update(
            itertools.product(*(range(at - at % step, min(at + size, end), step) for at, size, end, step in axes))
        )
    return [
        tuple(slice(at, min(at + step, end)) for at, step, end in zip(start, block, shape, strict=True))
        for start in sorted(starts)
    ]


def carries_checksum(key: Sequence[object], shape: Sequence[int]) -> bool:
    """Whether reading this block should also verify the checksum, which a constant mapped tensor has only one of.

    Blocks that are read in many processes cannot count each other, but of any that cover the tensor, one has a given
    element. That one lies away from the start, the middle and the end, where people take a quick look.
    """
    spans = [range(extent)[part] for part, extent in zip(key, shape, strict=False) if isinstance(part, slice)]
    if len(spans) != len(shape) or list(map(len, spans)) == list(shape):  # A read of all of it checks by itself.
        return False
    return all(extent // 3 in span for span, extent in zip(spans, shape, strict=True))
