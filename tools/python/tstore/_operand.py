"""What tensors and lazy expressions share: operators, reductions, and the hooks by which NumPy finds them."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._foreign import complete
from ._nodes import Constant, Elementwise, Node
from ._reducing import product, reduced

Axis = int | tuple[int, ...] | None

_NAMES = ("sum", "mean", "var", "std", "min", "max")
# NumPy's other reductions call the method of their name.
_NAN_FORMS = {getattr(np, f"nan{name}"): name for name in _NAMES}
_UFUNC_REDUCTIONS = {
    np.add: ("sum", False),
    np.minimum: ("min", False),
    np.maximum: ("max", False),
    np.fmin: ("min", True),
    np.fmax: ("max", True),
    np.logical_or: ("any", False),
    np.logical_and: ("all", False),
}


class _ForNumPyAlone:
    """A hook that NumPy finds, since it looks at the class, and that an object does not show.

    xarray and Dask look at the object. They would take it for an array in memory, and a change to their copy of it
    would reach the store.
    """

    def __init__(self, hook: Callable[..., Any]) -> None:
        self._hook = hook

    def __get__(self, instance: object, owner: type) -> Callable[..., Any]:
        if instance is not None:
            raise AttributeError(self._hook.__name__)
        return self._hook


def _operator(function: Callable[..., Any], is_reflected: bool = False) -> Any:
    def method(self: Operand, *others: Any) -> Any:
        return self._combine(function, others, is_reflected)

    return method


def _both_ways(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return _operator(function), _operator(function, is_reflected=True)


class Operand:
    """The reductions take NumPy's arguments and give its types, in bounded memory and on all cores."""

    __slots__ = ()

    def _node(self) -> Node:
        raise NotImplementedError

    def _derive(self, make: Callable[[Node], Node]) -> Any:
        """What `make` builds on it: computed now for a tensor, and later for an expression."""
        raise NotImplementedError

    def sum(
        self, axis: Axis = None, dtype: DTypeLike | None = None, out: Any = None, keepdims: bool = False, **more: Any
    ) -> Any:
        """Integers wrap around at 64 bits. `more` may be `initial` and `where`."""
        return self._reduce("sum", axis=axis, dtype=dtype, out=out, keepdims=keepdims, **more)

    def mean(
        self, axis: Axis = None, dtype: DTypeLike | None = None, out: Any = None, keepdims: bool = False, **more: Any
    ) -> Any:
        return self._reduce("mean", axis=axis, dtype=dtype, out=out, keepdims=keepdims, **more)

    def var(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        **more: Any,
    ) -> Any:
        return self._reduce("var", axis=axis, dtype=dtype, out=out, ddof=ddof, keepdims=keepdims, **more)

    def std(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        **more: Any,
    ) -> Any:
        return self._reduce("std", axis=axis, dtype=dtype, out=out, ddof=ddof, keepdims=keepdims, **more)

    def min(self, axis: Axis = None, out: Any = None, keepdims: bool = False, **more: Any) -> Any:
        return self._reduce("min", axis=axis, out=out, keepdims=keepdims, **more)

    def max(self, axis: Axis = None, out: Any = None, keepdims: bool = False, **more: Any) -> Any:
        return self._reduce("max", axis=axis, out=out, keepdims=keepdims, **more)

    def any(self, axis: Axis = None, out: Any = None, keepdims: bool = False, **more: Any) -> Any:
        return self._reduce("any", axis=axis, out=out, keepdims=keepdims, **more)

    def all(self, axis: Axis = None, out: Any = None, keepdims: bool = False, **more: Any) -> Any:
        return self._reduce("all", axis=axis, out=out, keepdims=keepdims, **more)

    def _reduce(self, name: str, out: Any = None, where: Any = True, **options: Any) -> Any:
        if "dim" in options or isinstance(options.get("axis"), str):
            raise TypeError(f"{name} takes an `axis` by its number, such as x.dims.index('time')")
        if options.get("dtype") is not None and np.dtype(options["dtype"]).char in "OgG":  # The library has none such.
            function = getattr(np, "nan" * options.pop("skip_nan", False) + name)
            return function(np.asarray(self), out=out, **({} if where is True else {"where": where}), **options)
        if "correction" in options:
            options["ddof"] = options.pop("correction")
        if options.get("mean") is not None:
            options["mean"] = node_of(options["mean"])
        chosen = None if where is True else node_of(where)
        result = self._derive(lambda node: reduced(node, name, where=chosen, **options))
        return result if out is None else deliver(result, out)

    def _combine(self, function: Callable[..., Any], others: tuple[Any, ...], is_reflected: bool) -> Any:
        def make(own: Node) -> Node:
            nodes = [own, *map(node_of, others)][:: -1 if is_reflected else 1]
            return product(*nodes) if function is operator.matmul else Elementwise(function, *nodes)

        return self._derive(make)

    __matmul__, __rmatmul__ = _both_ways(operator.matmul)
    __add__, __radd__ = _both_ways(np.add)
    __sub__, __rsub__ = _both_ways(np.subtract)
    __mul__, __rmul__ = _both_ways(np.multiply)
    __truediv__, __rtruediv__ = _both_ways(np.divide)
    __floordiv__, __rfloordiv__ = _both_ways(np.floor_divide)
    __mod__, __rmod__ = _both_ways(np.remainder)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __lshift__, __rlshift__ = _both_ways(np.left_shift)
    __rshift__, __rrshift__ = _both_ways(np.right_shift)
    __and__, __rand__ = _both_ways(np.bitwise_and)
    __or__, __ror__ = _both_ways(np.bitwise_or)
    __xor__, __rxor__ = _both_ways(np.bitwise_xor)
    __lt__, __gt__ = _operator(np.less), _operator(np.greater)
    __le__, __ge__ = _operator(np.less_equal), _operator(np.greater_equal)
    __eq__ = _operator(operator.eq)
    __ne__ = _operator(operator.ne)
    __neg__ = _operator(np.negative)
    __pos__ = _operator(np.positive)
    __abs__ = _operator(np.absolute)
    __invert__ = _operator(np.invert)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def _call_function(self, function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        """NotImplemented for a function that needs all of an array."""
        if function not in _NAN_FORMS and function is not np.count_nonzero:
            return NotImplemented
        options = inspect.signature(function).bind(*arguments, **keywords).arguments
        if options.pop("a") is not self:
            return NotImplemented
        if function is np.count_nonzero:
            return self._derive(lambda node: reduced(Elementwise(_is_not_zero, node), "sum", **options))
        return self._reduce(_NAN_FORMS[function], skip_nan=True, **options)

    def _call_ufunc(self, ufunc: Any, method: str, inputs: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        """Likewise."""
        if method == "reduce" and ufunc in _UFUNC_REDUCTIONS and inputs[0] is self:
            name, skip_nan = _UFUNC_REDUCTIONS[ufunc]
            if (name != "sum" and keywords.get("dtype")) or (name in ("any", "all") and "initial" in keywords):
                return NotImplemented
            options = {"axis": 0, **keywords, "out": keywords.get("out", [None])[0]}
            return self._reduce(name, skip_nan=skip_nan, **options)
        if ufunc is np.matmul and method == "__call__" and not keywords:
            return self._combine(
                operator.matmul, inputs[1:] if inputs[0] is self else inputs[:1], inputs[0] is not self
            )
        return NotImplemented

    @_ForNumPyAlone
    def __array_function__(
        self, function: Any, types: Collection[type], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if not all(issubclass(kind, Operand | np.ndarray) for kind in types):
            return NotImplemented
        for operand in _operands([*arguments, *keywords.values()]):
            if (result := operand._call_function(function, arguments, keywords)) is not NotImplemented:
                return result
        return np.empty(0).__array_function__(function, (), arguments, keywords)  # NumPy's own.

    @_ForNumPyAlone
    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        for operand in _operands([*inputs, *keywords.get("out", ())]):
            if (result := operand._call_ufunc(ufunc, method, inputs, keywords)) is not NotImplemented:
                return result
        if _operands([*keywords.get("out", ()), inputs[0] if method == "at" else None]):
            raise TypeError(f"this call of {ufunc.__name__} would change only a copy; assign its result instead")
        if isinstance(keywords.get("where"), Operand):
            keywords["where"] = np.asarray(keywords["where"])
        # A writable view of a mapped tensor may lie at another address, where NumPy sees no overlap.
        load = np.array if "out" in keywords or method == "at" else np.asarray
        return getattr(ufunc, method)(
            *(load(item) if isinstance(item, Operand) else item for item in inputs), **keywords
        )


def _operands(values: list[Any]) -> list[Operand]:
    return [value for value in values if isinstance(value, Operand)]


def _is_not_zero(block: Any) -> Any:
    return np.asarray(block).astype(bool)


def node_of(value: Any) -> Node:
    if isinstance(value, Operand):
        return value._node()
    is_plain = value is None or type(value) in (bool, int, float, complex, str)
    return Constant(value if is_plain else np.asarray(complete(value)))


def deliver(result: Any, out: Any) -> Any:
    """Puts it in an ndarray or a tensor, and returns that."""
    if np.shape(result) != out.shape:
        raise ValueError(f"the result has shape {np.shape(result)}, but out has {out.shape}")
    out[...] = result
    return out
