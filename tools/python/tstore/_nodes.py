"""The steps of a lazy expression. Each knows its shape and type, and has checked its operands, but holds no result."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from . import _core
from ._grid import Shape, block_shape
from ._indexing import Indexing

# A mapped tensor has no chunks, but blocks that cut it into shorter runs would revisit its pages.
_MAPPED_RUN_BYTES = 16 << 10
# So few steps on top of each other are computed again however often they are needed, since that takes no room.
_CHEAP_HEIGHT = 4
_MOST_ROUTES = 16
_LONGEST_ROUTE = 32


class Resources(NamedTuple):
    """What a computation on a store's tensors may use."""

    # For temporary files.
    folder: Path | None
    threads: int | None


class Home(Protocol):
    """What a computation needs of the store, transaction or snapshot that a tensor came from."""

    _resources: Resources

    def _hold(self, tensor: _core.Tensor, held: dict[str, _core.Catalog]) -> _core.Tensor: ...
    def _all_or_nothing(self, tensor: _core.Tensor, prepare: Prepare) -> None: ...


# Takes the tensor to write, and the snapshots to read by their stores' IDs. Returns the function that writes.
Prepare = Callable[[_core.Tensor, dict[str, _core.Catalog]], Callable[[], None]]


class Node:
    def __init__(self, shape: Shape, dtype: np.dtype[Any], inputs: tuple[Node, ...] = (), unit: Shape | None = None):
        self.shape = shape
        self.dtype = dtype
        self.inputs = inputs
        # Blocks of whole units are the cheapest to compute.
        self.unit = (1,) * len(shape) if unit is None else unit

    def sample(self) -> Any:
        """Stands for it where NumPy is asked for a result's type."""
        return np.empty(0, self.dtype)


class Constant(Node):
    """An ndarray, or one of Python's scalars, which takes the type of the other operand."""

    def __init__(self, value: Any) -> None:
        super().__init__(np.shape(value), np.asarray(value).dtype)
        self.value = value

    def sample(self) -> Any:
        return super().sample() if isinstance(self.value, np.ndarray) else self.value


class Stored(Node):
    def __init__(self, tensor: _core.Tensor, home: Home, shape: Shape | None = None) -> None:
        if tensor.is_ragged():
            raise TypeError(f"{tensor.name()!r} holds text, bytes or ragged rows, and computing needs numbers or times")
        shape, dtype = tensor.shape() if shape is None else shape, tensor.dtype()
        run = block_shape(shape, (1,) * len(shape), _MAPPED_RUN_BYTES // dtype.itemsize)
        super().__init__(shape, dtype, (), run if tensor.mapped() else tensor.chunks())
        self.tensor = tensor
        self.home = home


class Elementwise(Node):
    def __init__(self, function: Callable[..., Any], *inputs: Node) -> None:
        shapes = [node.shape for node in inputs]
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(f"the shapes {' and '.join(map(str, shapes))} cannot be broadcast together") from None
        with warnings.catch_warnings(action="ignore"):
            dtype = np.asarray(function(*(node.sample() for node in inputs))).dtype
        # What is broadcast is read many times anyway.
        units = [node.unit for node in inputs if node.shape == shape]
        units = units or [(1,) * (len(shape) - len(node.unit)) + node.unit for node in inputs]
        super().__init__(shape, dtype, inputs, tuple(map(max, zip(*units, strict=True))))
        self.function = function


class Indexed(Node):
    def __init__(self, source: Node, key: Any) -> None:
        self.indexing = Indexing(key, source.shape)
        super().__init__(self.indexing.shape, source.dtype, (source,), self.indexing.unit(source.unit))


class Transposed(Node):
    def __init__(self, source: Node, axes: Shape) -> None:
        shape, unit = (tuple(values[axis] for axis in axes) for values in (source.shape, source.unit))
        super().__init__(shape, source.dtype, (source,), unit)
        self.axes = axes


class Reduced(Node):
    """One of the library's reductions, without the reduced axes."""

    def __init__(
        self, source: Node, name: str, axes: Shape, dtype: np.dtype[Any], skip_nan: bool = False, ddof: float = 0
    ) -> None:
        super().__init__(
            tuple(extent for axis, extent in enumerate(source.shape) if axis not in axes), dtype, (source,)
        )
        self.name, self.axes, self.skip_nan, self.ddof = name, axes, skip_nan, ddof


class Product(Node):
    """Of two matrices, or stacks of them."""

    def __init__(self, left: Node, right: Node) -> None:
        stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        dtype = np.matmul(left.sample(), right.sample()).dtype
        super().__init__((*stack, left.shape[-2], right.shape[-1]), dtype, (left, right))


def worth_keeping(nodes: list[Node]) -> set[Node]:
    """Of an expression's nodes, inputs first, those to compute once and whole.

    Each index, transpose and reduction reads its own blocks of its input. In a loop such as `a = a[1:] - a[:-1]` that
    would double the work at each turn, and deepen the stack.
    """
    heights: dict[Node, int] = {}
    for node in nodes:
        streamed = () if isinstance(node, Reduced | Product) else node.inputs
        heights[node] = max((heights[source] + 1 for source in streamed), default=0)
    # The ways by which a node's blocks are asked for.
    routes: dict[Node, set[tuple[Node, ...]]] = {nodes[-1]: {()}}
    kept = set()
    for node in reversed(nodes):
        own = routes.pop(node)
        if heights[node] > _CHEAP_HEIGHT and (len(own) > _MOST_ROUTES or max(map(len, own)) > _LONGEST_ROUTE):
            kept.add(node)
        if node in kept or isinstance(node, Reduced | Product):
            own = {(node,)}
        elif not isinstance(node, Elementwise):
            own = {(*route, node) for route in own}
        for source in node.inputs:
            routes.setdefault(source, set()).update(own)
    return kept


def inputs_first(root: Node, descends: Callable[[Node], bool] = lambda node: True) -> Iterator[Node]:
    """Each node once. It does not recurse, since a sum made in a loop is as deep as it has terms."""
    seen: set[Node] = set()
    stack = [(root, False)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack += [(source, False) for source in reversed(node.inputs) if descends(node)]
