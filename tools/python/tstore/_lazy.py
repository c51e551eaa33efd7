"""Arithmetic on tensors that is recorded, and computed only when its result is wanted."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike, NDArray

from ._evaluation import Evaluation
from ._grid import Key, block_keys, part_of, shape_of, whole
from ._nodes import Elementwise, Indexed, Node, Transposed
from ._operand import Operand, deliver, node_of
from ._reducing import converted

# Each element of their result comes from the same element of each array among their arguments.
_ELEMENTWISE = {np.where, np.clip, np.round, np.around, np.real, np.imag, np.angle, np.nan_to_num, np.isclose, np.sinc}
_PLACES_OF_OUT = {np.clip: 3, np.round: 2, np.around: 2}


def out_of(function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
    """Where one of those functions is to put its result, or None."""
    at = _PLACES_OF_OUT.get(function)
    return None if at is None else arguments[at] if at < len(arguments) else keywords.get("out")


def elementwise(function: Callable[..., Any], *operands: Any) -> Lazy:
    return Lazy(Elementwise(function, *map(node_of, operands)))


class Lazy(Operand):
    """What `Tensor.lazy` gives: an array that takes NumPy's operators, ufuncs and indices, and has read nothing yet.

    `np.asarray`, `compute()`, `blocks()` and writing it to a tensor each compute it afresh, in blocks and on one
    snapshot. It keeps the shapes that its tensors had when it was made, and does not copy the ndarrays in it.
    """

    __slots__ = ("_root",)

    def __init__(self, root: Node) -> None:
        self._root = root

    def _node(self) -> Node:
        return self._root

    def _derive(self, make: Callable[[Node], Node]) -> Lazy:
        return Lazy(make(self._root))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._root.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._root.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def compute(self) -> Any:
        """The result as a new ndarray, or as a scalar if it has no axes."""
        return Evaluation(self._root).result()[()]

    def blocks(self, max_bytes: int = 8 << 20) -> Iterator[tuple[Key, NDArray[Any]]]:
        """As `Tensor.blocks`."""
        return self._blocks(Evaluation(self._root), max_bytes)

    def _blocks(self, evaluation: Evaluation, max_bytes: int) -> Iterator[tuple[Key, NDArray[Any]]]:
        evaluation.prepare()
        evaluation.align(self._root)
        for key in block_keys(self.shape, evaluation.block_for(self.shape, evaluation.unit_of(self._root), max_bytes)):
            box = part_of(whole(self.shape), key)
            block = np.empty(shape_of(box), self.dtype)
            evaluation.fill(self._root, box, block)
            yield key, block

    def __getitem__(self, key: Any) -> Lazy:
        """An index that is itself lazy is computed now, since the shape may depend on it."""
        return Lazy(Indexed(self._root, key))

    def astype(self, dtype: DTypeLike, *, casting: Any = "unsafe", copy: bool = True) -> Lazy:
        """NumPy's conversion, which wraps around and drops fractions."""
        self._root.sample().astype(dtype, casting=casting)
        return Lazy(converted(self._root, dtype))

    def transpose(self, *axes: Any) -> Lazy:
        given = axes[0] if len(axes) == 1 and not isinstance(axes[0], int | np.integer) else axes
        order = normalize_axis_tuple(given or range(self.ndim)[::-1], self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"the axes {order} do not fit shape {self.shape}")
        return Lazy(Transposed(self._root, order))

    @property
    def T(self) -> Lazy:
        return self.transpose()

    @property
    def real(self) -> Lazy:
        return elementwise(np.real, self)

    @property
    def imag(self) -> Lazy:
        return elementwise(np.imag, self)

    def clip(self, min: Any = None, max: Any = None) -> Lazy:
        return elementwise(np.clip, self, min, max)

    def round(self, decimals: int = 0) -> Lazy:
        return elementwise(np.round, self, decimals)

    def conj(self) -> Lazy:
        return elementwise(np.conjugate, self)

    def _call_function(self, function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        if function not in _ELEMENTWISE or (function is np.where and len(arguments) == 1):
            return super()._call_function(function, arguments, keywords)
        out, at = out_of(function, arguments, keywords), _PLACES_OF_OUT.get(function, len(arguments))
        if function is np.nan_to_num and len(arguments) > 1:
            arguments = (arguments[0], True, *arguments[2:])  # Without a copy it would change an operand.
        arguments, keywords = arguments[:at], {name: value for name, value in keywords.items() if name != "out"}
        # Settings must stay as they are, and not become arrays.
        named = {name: value for name, value in keywords.items() if isinstance(value, Operand) or np.ndim(value)}
        settings = {name: value for name, value in keywords.items() if name not in named and name != "copy"}

        def apply(*blocks: Any) -> Any:
            return function(
                *blocks[: len(arguments)], **dict(zip(named, blocks[len(arguments) :], strict=True)), **settings
            )

        result = elementwise(apply, *arguments, *named.values())
        if out is not None:
            _check_conversion(function, result, out, settings)
        return result if out is None else deliver(result, out)

    def _call_ufunc(self, ufunc: Any, method: str, inputs: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        if method != "__call__" or ufunc.signature or "where" in keywords:
            return super()._call_ufunc(ufunc, method, inputs, keywords)
        settings = {name: value for name, value in keywords.items() if name != "out"}
        function = partial(ufunc, **settings) if settings else ufunc
        outputs = [function] if ufunc.nout == 1 else [partial(_output, function, at) for at in range(ufunc.nout)]
        results: list[Any] = [elementwise(output, *inputs) for output in outputs]
        outs = {at: out for at, out in enumerate(keywords.get("out", ())) if out is not None}
        for at, out in outs.items():
            _check_conversion(ufunc, results[at], out, settings)
        if outs and ufunc.nout > 1:  # Writing one may change an operand of the next.
            results = [np.asarray(result) for result in results]
        for at, out in outs.items():
            results[at] = deliver(results[at], out)
        return results[0] if ufunc.nout == 1 else tuple(results)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a lazy expression has no elements to share")
        return Evaluation(self._root if dtype is None else converted(self._root, dtype)).result()

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError(f"an expression of shape {self.shape} is not one value; reduce it, as with any() or all()")
        return np.asarray(self).item()

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else repr(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an expression with no axes")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<tstore.Lazy shape={self.shape} dtype={self.dtype}; np.asarray computes it>"


def _check_conversion(function: Any, result: Lazy, out: Any, settings: Mapping[str, Any]) -> None:
    if not np.can_cast(result.dtype, out.dtype, settings.get("casting", "same_kind")):
        raise TypeError(f"{function.__name__} gives {result.dtype}, but out holds {out.dtype}")


def _output(function: Callable[..., Any], number: int, *blocks: Any) -> Any:
    return function(*blocks)[number]
