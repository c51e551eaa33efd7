"""Writing a lazy expression to a tensor: one commit, in bounded memory."""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import ConflictError, ReadOnlyError, UnsupportedError
from ._evaluation import LARGEST_UNIT_BYTES, Evaluation
from ._grid import Box, Key, Shape, block_keys, block_shape, part_of, shape_of, whole, written_keys
from ._indexing import Indexing
from ._nodes import Constant, Elementwise, Home, Indexed, Node, Product, Reduced, Stored, inputs_first

# One window is computed while the one before is encoded.
_WINDOW_BYTES_PER_THREAD = 2 << 20
# Up to so many chunks, computing them all is quick.
_LEAST_LISTED_CHUNKS = 1024


def transform(
    tensor: _core.Tensor,
    home: Home,
    key: Any,
    make_value: Callable[[Stored], Node],
    cast: bool = False,
    skip_equal: bool = False,
) -> None:
    """`make_value` gets the tensor as an operand. It is called again after a conflict."""
    if isinstance(key, slice) and key == slice(None) and tensor.ndim():
        key = ...

    def prepare(target: _core.Tensor, held: dict[str, _core.Catalog]) -> Callable[[], None]:
        info = target.info()
        if not _can_change(target):
            raise ReadOnlyError(f"cannot write to {info.name!r}: it is constant; copy it to get one that can change")
        before = Stored(tensor, home, info.shape)
        indexing = Indexing(key, info.shape)
        value = make_value(before)
        if key is Ellipsis and value.shape != info.shape:
            check_not_resized(target, [node for node in inputs_first(value) if node.shape == value.shape])
        evaluation = Evaluation(_fitted(value, indexing.shape), held, home._resources)
        own = [node for node, source in evaluation.tensors.items() if source.is_same(target) and _can_change(source)]
        if own and info.mapped and info.generation != 0:
            raise UnsupportedError(
                f"{info.name!r} is mapped, so changing it by its own values could be cut short half-way. Use "
                "create(name, data=x.lazy * 2) for a new tensor, or change view(writable=True) in place"
            )
        if own:
            target.rely_on(indexing.key(whole(indexing.shape)) if key is not Ellipsis else key)
        evaluation.prepare()
        is_whole = key is Ellipsis
        may_fail_half_way = info.mapped and info.generation != 0
        if may_fail_half_way or _reads_what_it_wrote(evaluation, own, is_whole):
            evaluation.keep(evaluation.root)
        if may_fail_half_way and not cast and 0 not in indexing.shape:
            _core.check_cast(evaluation.read(evaluation.root, whole(indexing.shape)), info.dtype)

        def write_box(box: Box, elements: NDArray[Any]) -> None:
            target.write(indexing.key(box), False, elements, False, cast, skip_equal)

        return lambda: _write(evaluation, target, indexing, before.unit, is_whole, write_box)

    home._all_or_nothing(tensor, prepare)


def check_not_resized(tensor: _core.Tensor, nodes: Iterable[Node]) -> None:
    """Before all of it is replaced by what comes from these nodes, which would lack any rows that it has gained."""
    for node in nodes:
        if isinstance(node, Stored) and node.tensor.is_same(tensor) and node.shape != tensor.shape():
            raise ConflictError(f"{tensor.name()!r} has been resized since this expression was made")


def _can_change(tensor: _core.Tensor) -> bool:
    """The transaction that creates a constant tensor can still write it."""
    info = tensor.info()
    return not info.constant or info.generation == 0


def _fitted(value: Node, shape: Shape) -> Node:
    """By NumPy's rule for assignment, which also drops leading axes of extent 1."""
    extra = max(len(value.shape) - len(shape), 0)
    spans = zip(reversed(value.shape), (*reversed(shape), *[1] * extra), strict=False)
    if any(extent not in (1, wanted) for extent, wanted in spans):
        raise ValueError(f"a value of shape {value.shape} cannot be broadcast to the selection's {shape}")
    value = Indexed(value, (0,) * extra) if extra else value
    if value.shape == shape:
        return value
    room = Constant(np.broadcast_to(False, shape))
    return Elementwise(lambda block, room: np.broadcast_arrays(block, room)[0], value, room)


def _reads_what_it_wrote(evaluation: Evaluation, own: list[Stored], is_whole: bool) -> bool:
    """A transaction's tensor shows each window as soon as that is written. Only that window may depend on it."""
    changing = {node for node in own if evaluation.tensors[node] is node.tensor}
    is_aligned = is_whole and all(node.shape == evaluation.root.shape for node in changing)
    tainted: set[Node] = set()
    for node in inputs_first(evaluation.root, lambda node: not isinstance(node, Reduced | Product)):
        if node in changing or (not isinstance(node, Reduced | Product) and not tainted.isdisjoint(node.inputs)):
            if not is_aligned or not isinstance(node, Elementwise | Stored):
                return True
            tainted.add(node)
    return False


def _write(
    evaluation: Evaluation,
    target: _core.Tensor,
    indexing: Indexing,
    chunks: Shape,
    is_whole: bool,
    write_box: Callable[[Box, NDArray[Any]], None],
) -> None:
    root, written = evaluation.root, indexing.unit(chunks)
    if 0 in root.shape:
        return
    spanning = tuple(-(-read // step) * step for read, step in zip(evaluation.unit_of(root), written, strict=True))
    # However large the chunks, each thread gets one, as far as memory allows.
    one_each = min(evaluation.threads * math.prod(spanning) * root.dtype.itemsize, LARGEST_UNIT_BYTES // 4)
    window_bytes = max(evaluation.threads * _WINDOW_BYTES_PER_THREAD, one_each)
    window = block_shape(root.shape, spanning, window_bytes // root.dtype.itemsize)
    if math.prod(window) * root.dtype.itemsize > LARGEST_UNIT_BYTES:
        window = block_shape(window, written, LARGEST_UNIT_BYTES // root.dtype.itemsize)
    keys: Iterable[Key] | None = None
    if is_whole and not target.mapped() and math.prod(root.shape) // math.prod(chunks) > _LEAST_LISTED_CHUNKS:
        keys = _changed_keys(evaluation, target, block_shape(window, spanning, 0))
    if keys is None:
        evaluation.align(root, window)
    # A transaction takes one call at a time, so one that is also read cannot be written meanwhile.
    overlaps = all(tensor is not node.tensor or tensor.mapped() for node, tensor in evaluation.tensors.items())
    overlaps = overlaps and 2 * math.prod(window) * root.dtype.itemsize <= LARGEST_UNIT_BYTES
    buffers = itertools.cycle([np.empty(math.prod(window), root.dtype) for _ in range(2 if overlaps else 1)])
    computed: list[tuple[Box, NDArray[Any]]] = []

    def write_computed() -> None:
        if computed:
            write_box(*computed.pop())

    for key in block_keys(root.shape, window, indexing.phases(chunks)) if keys is None else keys:
        box = part_of(whole(root.shape), key)
        elements = next(buffers)[: math.prod(shape_of(box))].reshape(shape_of(box))
        if not overlaps:
            write_computed()
        evaluation.fill(root, box, elements, beside=write_computed)
        computed.append((box, elements))
    write_computed()


def _changed_keys(evaluation: Evaluation, target: _core.Tensor, block: Shape) -> list[Key] | None:
    """Where any of some sparse tensors was written, if everywhere else the result is the target's fill value."""
    root = evaluation.root
    background: dict[Node, Any] = {}
    tensors = []
    for node in inputs_first(root, lambda node: isinstance(node, Elementwise)):
        if isinstance(node, Elementwise):
            with np.errstate(all="ignore"):
                background[node] = node.function(*(background[source] for source in node.inputs))
        elif isinstance(node, Stored) and node.shape == root.shape == evaluation.tensors[node].shape():
            tensors.append(evaluation.tensors[node])
            background[node] = tensors[-1].fill_value()
        elif not node.shape:
            background[node] = node.value if isinstance(node, Constant) else evaluation.read(node, ())
        else:
            return None
    if not are_same(np.asarray(background[root]), target.fill_value()):
        return None
    keys: dict[Shape, Key] = {}
    for tensor in [*tensors, target]:
        if (found := written_keys(tensor, block)) is None:
            return None
        keys.update((tuple(part.start for part in key), key) for key in found)
    return [keys[start] for start in sorted(keys)]


def are_same(one: Any, other: Any) -> bool:
    """NaN is the same as NaN, and -0.0 is not 0."""
    if one.dtype.kind in "Mm" or other.dtype.kind in "Mm":
        return bool(one.dtype == other.dtype and one.tobytes() == other.tobytes())
    one, other = one.item(), other.item()
    return bool(one == other or one != one) and repr(complex(one)) == repr(complex(other))
