"""Cutting a tensor into blocks of whole chunks."""

import itertools
import math
from collections.abc import Iterator, Sequence


def block_shape(shape: Sequence[int], chunks: Sequence[int] | None, max_elements: int) -> tuple[int, ...]:
    """The largest block of whole chunks, at least one, within `max_elements`. It fills the last axes first."""
    unit = chunks or [1] * len(shape)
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
