"""Cutting shapes into blocks."""

import itertools
import math
from collections.abc import Iterator, Sequence

from . import _core

Shape = tuple[int, ...]
Key = tuple[slice, ...]
# The positions on each axis.
Box = tuple[range, ...]


def block_shape(shape: Sequence[int], unit: Sequence[int], max_elements: int) -> Shape:
    """The largest block of whole units, at least one, within `max_elements`. It fills the last axes first."""
    block = [max(1, min(extent, step)) for extent, step in zip(shape, unit, strict=True)]
    for axis in reversed(range(len(shape))):
        room = max_elements // (math.prod(block) // block[axis])
        fits = room >= shape[axis]
        block[axis] = max(block[axis], shape[axis] if fits else room - room % unit[axis])
        if not fits:
            break
    return tuple(block)


def block_keys(shape: Sequence[int], block: Sequence[int], phases: Sequence[int] | None = None) -> Iterator[Key]:
    """The first block on an axis that is cut is shorter by that axis's phase."""

    def spans(extent: int, step: int, phase: int) -> list[slice]:
        starts = range(-phase if step < extent else 0, extent, step)
        return [slice(max(start, 0), min(start + step, extent)) for start in starts]

    return itertools.product(*map(spans, shape, block, phases or [0] * len(shape)))


def written_keys(tensor: _core.Tensor, block: Sequence[int]) -> list[Key] | None:
    """The blocks outside which all is the fill value, in order. None unless most of the tensor is unwritten."""
    shape, chunks = tensor.shape(), tensor.chunks()
    origins = None if tensor.mapped() else tensor.written_origins(math.prod(shape) // math.prod(chunks) // 4)
    if origins is None:
        return None
    starts: set[Shape] = set()
    for origin in origins:
        axes = zip(origin, chunks, shape, block, strict=True)
        starts.update(
            itertools.product(*(range(at - at % step, min(at + size, end), step) for at, size, end, step in axes))
        )
    return [
        tuple(slice(at, min(at + step, end)) for at, step, end in zip(start, block, shape, strict=True))
        for start in sorted(starts)
    ]


def whole(shape: Sequence[int]) -> Box:
    return tuple(map(range, shape))


def shape_of(box: Box) -> Shape:
    return tuple(map(len, box))


def part_of(box: Box, key: Key) -> Box:
    return tuple(span[part] for span, part in zip(box, key, strict=True))


def slice_of(span: range) -> slice:
    return slice(span.start, span.stop if span.stop >= 0 else None, span.step) if span else slice(0, 0)


def key_of(box: Box) -> Key:
    return tuple(map(slice_of, box))


def under_broadcast(box: Box, shape: Shape) -> Box:
    """The part of an operand of that shape which a box of the result comes from."""
    spans = box[len(box) - len(shape) :]
    return tuple(range(1) if extent == 1 else span for span, extent in zip(spans, shape, strict=True))
