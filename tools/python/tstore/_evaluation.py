"""Computing a lazy expression on one snapshot of each store, in blocks that fit the processor's cache."""

import collections
import contextvars
import math
import os
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import ConflictError
from ._grid import Box, Key, Shape, block_keys, block_shape, key_of, part_of, shape_of, under_broadcast, whole
from ._nodes import (
    Constant,
    Elementwise,
    Indexed,
    Node,
    Product,
    Reduced,
    Resources,
    Stored,
    Transposed,
    inputs_first,
    worth_keeping,
)
from ._reducing import is_inexact

# The rounding of a sum depends on its blocks, so these do not follow the machine.
_BLOCK_BYTES = 1 << 20
_PRODUCT_BLOCK_BYTES = 8 << 20
# Where operands' chunks differ so much that one unit of them all exceeds this, chunks are decoded more than once.
LARGEST_UNIT_BYTES = 128 << 20
# An operand whose chunks would be decoded more often is copied to a temporary file first.
_MOST_DECODINGS = 3
# Results that later steps need go to a temporary file once they take this much memory.
_RESIDENT_BYTES = 128 << 20


class Evaluation:
    """Making one takes the snapshots. Threads may share it."""

    def __init__(self, root: Node, held: dict[str, _core.Catalog] | None = None, resources: Resources | None = None):
        self.root = root
        self._nodes = list(inputs_first(root))
        held = {} if held is None else held
        self.tensors = {node: node.home._hold(node.tensor, held) for node in self._nodes if isinstance(node, Stored)}
        for node, tensor in self.tensors.items():
            if any(now < then for now, then in zip(tensor.shape(), node.shape, strict=True)):
                raise ConflictError(f"{tensor.name()!r} has been shrunk since this expression was made")
        self._resources = resources or next((node.home._resources for node in self.tensors), Resources(None, None))
        self.threads = min(self._resources.threads or _core.available_threads(), _core.available_threads())
        self._item_bytes = max(node.dtype.itemsize for node in self._nodes if node.shape or node is root)
        self._results: dict[Node, NDArray[Any]] = {}
        self._resident_bytes = 0
        self._units: dict[Node, Shape] = {}
        self._programs: dict[Node, list[tuple[Node, list[Node]]]] = {}
        self._context = contextvars.copy_context()  # It has NumPy's errstate.

    def prepare(self, into: NDArray[Any] | None = None) -> None:
        """Computes the steps whose every element needs much of their input. If the root is one, it goes `into`."""
        whole_nodes = set(inputs_first(self.root, lambda node: not isinstance(node, Indexed) or _keeps_size(node)))
        # A reduction of all of a tensor verifies it by itself.
        unverified = {self.root}.union(*(node.inputs for node in self._nodes if not isinstance(node, Reduced)))
        kept = worth_keeping(self._nodes)
        for node in self._nodes:
            if isinstance(node, Stored) and node in whole_nodes and node in unverified:
                self.tensors[node].verify_checksum()
            elif isinstance(node, Reduced | Product):
                result = into if node is self.root and into is not None else self.allocate(node.shape, node.dtype)
                self._reduce(node, result) if isinstance(node, Reduced) else self._multiply(node, result)
                self._results[node] = result
            elif node in kept:
                self.keep(node)

    def result(self) -> NDArray[Any]:
        """All of it, in new memory."""
        result = np.empty(self.root.shape, self.root.dtype)
        self.prepare(result)
        if self.root not in self._results:
            self.align(self.root)
            self.fill(self.root, whole(self.root.shape), result)
        return result

    def allocate(self, shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
        size = math.prod(shape) * dtype.itemsize
        if self._resident_bytes + size <= _RESIDENT_BYTES or dtype.hasobject:
            self._resident_bytes += size
            return np.empty(shape, dtype)
        folder = self._resources.folder
        with tempfile.TemporaryFile(dir=folder if folder and os.access(folder, os.W_OK) else None) as file:
            os.posix_fallocate(file.fileno(), 0, size)  # A full disk would otherwise be a signal.
            return np.asarray(np.memmap(file, dtype, "r+", shape=shape or (1,))).reshape(shape)

    def keep(self, node: Node) -> None:
        """Computes all of a step now."""
        if node not in self._results:
            self.align(node)
            result = self.allocate(node.shape, node.dtype)
            self.fill(node, whole(node.shape), result)
            self._results[node] = result
            self._programs.clear()

    def align(self, node: Node, block: Shape | None = None) -> None:
        """Keeps the operands whose chunks lie across the blocks in which all of `node` is about to be read.

        Otherwise, as with maps and time series, each block would decode all of them.
        """
        if 0 in node.shape or (block is None and not isinstance(node, Elementwise)):
            return
        block = self.block_for(node.shape, node.unit) if block is None else block
        steps = inputs_first(node, self._is_inline)
        operands = [step for step in steps if step.shape == node.shape and not self._is_inline(step)]
        crossing = [operand for operand in operands if _decodings(operand, block) > _MOST_DECODINGS]
        for operand in crossing:
            self.keep(operand)
        if crossing:
            units = [(1,) * len(block), *(operand.unit for operand in operands if operand not in self._results)]
            self._units[node] = tuple(max(sizes) for sizes in zip(*units, strict=True))

    def unit_of(self, node: Node) -> Shape:
        return (1,) * len(node.shape) if node in self._results else self._units.get(node, node.unit)

    def _is_inline(self, node: Node) -> bool:
        return isinstance(node, Elementwise) and node not in self._results

    def block_for(self, shape: Shape, unit: Shape, block_bytes: int = _BLOCK_BYTES) -> Shape:
        block = block_shape(shape, unit, block_bytes // self._item_bytes)
        most = max([LARGEST_UNIT_BYTES // self._item_bytes, *(math.prod(node.unit) for node in self.tensors)])
        return block if math.prod(block) <= most else block_shape(block, (1,) * len(block), most)

    def fill(self, node: Node, box: Box, into: NDArray[Any], beside: Callable[[], None] = lambda: None) -> None:
        """Computes a box on all threads, one of which first runs `beside`."""
        keys = list(block_keys(into.shape, self.block_for(into.shape, self.unit_of(node))))

        def compute(number: int) -> None:
            if number == 0:
                return beside()
            self._in_context(self.read, node, part_of(box, keys[number - 1]), _view(into, keys[number - 1]))

        _core.call_in_parallel(compute, 1 + len(keys), self.threads if len(keys) > 1 else 1)

    def _in_context(self, function: Callable[..., NDArray[Any]], *arguments: Any) -> NDArray[Any]:
        return self._context.copy().run(function, *arguments)

    def read(self, node: Node, box: Box, into: NDArray[Any] | None = None) -> NDArray[Any]:
        """A box that is not empty. The result may be a view of an operand."""
        if node in self._results:
            block = _view(self._results[node], key_of(box))
        elif isinstance(node, Elementwise):
            block = self._apply(node, box, into)
        elif stored := self._selection(node, box):
            tensor, key = stored
            if into is not None:
                tensor.read_into(key, into)
                return into
            block = np.asarray(tensor.read(key, False, None))
        elif isinstance(node, Indexed):
            block = node.indexing.read(box, lambda part: self.read(node.inputs[0], part))
        elif isinstance(node, Transposed):
            block = self.read(node.inputs[0], tuple(box[at] for at in np.argsort(node.axes))).transpose(node.axes)
        else:
            assert isinstance(node, Constant)
            block = _view(np.asarray(node.value), key_of(box))
        if into is not None and block is not into:
            into[...] = block
        return block

    def _selection(self, node: Node, box: Box) -> tuple[_core.Tensor, Any] | None:
        """The tensor and the index, if that is all that it takes."""
        if isinstance(node, Stored):
            return self.tensors[node], key_of(box)
        if isinstance(node, Indexed) and isinstance(source := node.inputs[0], Stored):
            return self.tensors[source], node.indexing.key(box)
        return None

    def _program(self, root: Node) -> list[tuple[Node, list[Node]]]:
        """The steps in order, each with the values that no later one needs."""
        if root not in self._programs:
            steps = list(inputs_first(root, self._is_inline))
            last_use = {source: node for node in steps if self._is_inline(node) for source in node.inputs}
            spent = collections.defaultdict(list)
            for source, node in last_use.items():
                spent[node].append(source)
            self._programs[root] = [(node, spent[node]) for node in steps]
        return self._programs[root]

    def _apply(self, root: Node, box: Box, into: NDArray[Any] | None) -> NDArray[Any]:
        values: dict[Node, Any] = {}
        # Those in memory that nothing else refers to, which a ufunc may write over.
        own: set[Node] = set()
        for node, spent in self._program(root):
            if isinstance(node, Constant) and not node.shape:
                values[node] = node.value
            elif not isinstance(node, Elementwise) or node in self._results:
                values[node] = self.read(node, box if node.shape == root.shape else under_broadcast(box, node.shape))
                own.update([node] if isinstance(node, Stored) and node not in self._results else [])
            elif isinstance(node.function, np.ufunc) and node.shape:
                spare = (
                    values[old] for old in spent if old in own and (old.shape, old.dtype) == (node.shape, node.dtype)
                )
                out = into if node is root and into is not None else next(spare, None)
                values[node] = node.function(*(values[source] for source in node.inputs), out=out)
                own.add(node)
            else:
                values[node] = node.function(*(values[source] for source in node.inputs))
                own.difference_update(node.inputs)
            for source in spent:
                del values[source]
        return np.asarray(values[root])

    def _reduce(self, node: Reduced, into: NDArray[Any]) -> None:
        (source,) = node.inputs
        dtype = node.dtype if is_inexact(node.dtype) and node.name not in ("min", "max") else None
        reduction = _core.Reduction(node.name, node.axes, node.skip_nan, node.ddof, dtype, into)
        if stored := self._selection(source, whole(source.shape)):
            return reduction.of_tensor(*stored)
        self.align(source)
        block = self.block_for(source.shape, self.unit_of(source))

        def read(key: Key) -> NDArray[Any]:
            return self._in_context(self.read, source, part_of(whole(source.shape), key))

        reduction.of_blocks(source.dtype, source.shape, block, read, self.threads)

    def _multiply(self, node: Product, into: NDArray[Any]) -> None:
        """It reads the left once, and with each of its blocks the rows of the right that meet it."""
        left, right = node.inputs
        is_short = is_inexact(node.dtype) and node.dtype.itemsize < 4
        total = self.allocate(node.shape, np.dtype(np.float32)) if is_short else into
        total[...] = 0
        shape = (*node.shape[:-1], left.shape[-1])
        unit = (1,) * (len(shape) - len(left.unit)) + left.unit
        for key in block_keys(shape, self.block_for(shape, unit, _PRODUCT_BLOCK_BYTES)):
            *stack, rows, inner = box = part_of(whole(shape), key)
            factor = self._computed(left, box).astype(total.dtype, copy=False)
            count = math.prod(map(len, stack))
            facing = (len(inner), right.shape[-1])
            block = self.block_for(facing, right.unit[-2:], _PRODUCT_BLOCK_BYTES // count)
            # A thin left could otherwise give a product far larger than its factors.
            most_columns = max(_PRODUCT_BLOCK_BYTES // total.itemsize // (count * len(rows)), right.unit[-1])
            for part, columns in block_keys(facing, (block[0], min(block[1], most_columns))):
                other = self._computed(right, (*stack, inner[part], range(facing[1])[columns]))
                total[(*key[:-1], columns)] += factor[..., part] @ other.astype(total.dtype, copy=False)
        if is_short:
            into[...] = total

    def _computed(self, node: Node, box: Box) -> NDArray[Any]:
        box = under_broadcast(box, node.shape)
        if isinstance(node, Constant) or self._selection(node, box):
            return self.read(node, box)
        block = np.empty(shape_of(box), node.dtype)
        self.fill(node, box, block)
        return block


def _view(array: NDArray[Any], key: Key) -> NDArray[Any]:
    """An array even if it has no axes."""
    return array[key or ...]


def _decodings(node: Node, block: Shape) -> int:
    """Into how many blocks one of its chunks falls."""
    if isinstance(node, Stored) and node.tensor.mapped():
        return 1
    return math.prod(-(-min(size, end) // step) for size, end, step in zip(node.unit, node.shape, block, strict=True))


def _keeps_size(node: Node) -> bool:
    return math.prod(node.shape) >= math.prod(node.inputs[0].shape)
