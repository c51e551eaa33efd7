"""NumPy's reductions and matrix product, with all their arguments, as steps of a lazy expression."""

import warnings
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from ._nodes import Constant, Elementwise, Indexed, Node, Product, Reduced

_JOIN_INITIAL = {"sum": (np.add, np.add), "min": (np.minimum, np.fmin), "max": (np.maximum, np.fmax)}


def converted(node: Node, dtype: DTypeLike) -> Node:
    wanted = np.dtype(dtype)
    return node if node.dtype == wanted else Elementwise(lambda block: np.asarray(block).astype(wanted), node)


def is_inexact(dtype: np.dtype[Any]) -> bool:
    """Most floats of ml_dtypes are of the kind V."""
    return dtype.kind in "fcV"


def reduced(
    source: Node,
    name: str,
    axis: Any = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    ddof: float = 0,
    initial: Any = None,
    where: Node | None = None,
    skip_nan: bool = False,
    mean: Node | None = None,
) -> Node:
    rank = len(source.shape)
    axes = tuple(range(rank)) if axis is None or (rank == 0 and axis in (0, -1)) else normalize_axis_tuple(axis, rank)
    with warnings.catch_warnings(action="ignore"):
        typed = {} if dtype is None else {"dtype": dtype}
        result = getattr(np, name)(np.zeros(1, source.dtype), keepdims=True, **typed).dtype
    skip_nan = skip_nan and (is_inexact(source.dtype) or name in ("min", "max"))
    if where is not None and np.broadcast_shapes(where.shape, source.shape) != source.shape:
        raise ValueError(f"where has shape {where.shape}, which does not broadcast to {source.shape}")
    if name in ("sum", "mean") and not np.can_cast(source.dtype, result, "same_kind"):
        source = converted(source, result)

    if name in ("min", "max") and initial is None and (where is not None or 0 in (source.shape[at] for at in axes)):
        raise ValueError(f"{name} over an empty axis, or with where, needs an initial value")
    if name in ("min", "max") and 0 in (source.shape[at] for at in axes):
        shape = tuple(extent for at, extent in enumerate(source.shape) if at not in axes)
        node: Node = Constant(np.broadcast_to(np.array(initial, result), shape))
    elif (where is not None or mean is not None) and name in ("mean", "var", "std"):
        node = _moments_where(source, name, axes, ddof, where or Constant(True), skip_nan, mean)
    else:
        if where is not None:
            neutral = np.array(initial if name in ("min", "max") else name == "all").astype(source.dtype)
            source = Elementwise(np.where, where, source, Constant(neutral))
        node = Reduced(source, name, axes, _library_type(name, source.dtype, result), skip_nan, ddof)
    node = converted(node, result)
    if initial is not None:
        node = Elementwise(_JOIN_INITIAL[name][skip_nan], node, Constant(np.array(initial).astype(result)))
    return _with_axes(node, axes) if keepdims else node


def _library_type(name: str, elements: np.dtype[Any], result: np.dtype[Any]) -> np.dtype[Any]:
    """The library sums integers in 64 bits, and gives their means as floats."""
    if name not in ("sum", "mean", "var", "std") or result.kind not in "biu":
        return result
    return np.dtype(np.float64 if name != "sum" else np.uint64 if elements.kind == "u" else np.int64)


def _with_axes(node: Node, axes: tuple[int, ...]) -> Node:
    return Indexed(node, tuple(None if axis in axes else slice(None) for axis in range(len(node.shape) + len(axes))))


def _moments_where(
    source: Node, name: str, axes: tuple[int, ...], ddof: float, where: Node, skip_nan: bool, center: Node | None
) -> Node:
    if source.dtype.kind != "m":
        source = converted(source, np.complex128 if source.dtype.kind == "c" else np.float64)
    counts = Elementwise(lambda chosen, block: np.logical_and(chosen, (block == block) | (not skip_nan)), where, source)
    count = reduced(counts, "sum", axes)
    mean = Elementwise(np.divide, reduced(source, "sum", axes, where=counts), count)
    if name == "mean":
        return mean
    squares = Elementwise(lambda block, center: abs(block - center) ** 2, source, center or _with_axes(mean, axes))
    total = reduced(squares, "sum", axes, where=counts)
    variance = Elementwise(lambda total, count: total / np.maximum(count - ddof, 0), total, count)
    return variance if name == "var" else Elementwise(np.sqrt, variance)


def product(left: Node, right: Node) -> Node:
    inner = right.shape[-2:][:1]
    if not left.shape or left.shape[-1:] != inner:
        raise ValueError(f"the shapes {left.shape} and {right.shape} have no matrix product")
    is_row, is_column = len(left.shape) == 1, len(right.shape) == 1
    matrix = Product(Indexed(left, None) if is_row else left, Indexed(right, (..., None)) if is_column else right)
    if not is_row and not is_column:
        return matrix
    return Indexed(matrix, (..., 0 if is_row else slice(None), 0 if is_column else slice(None)))
