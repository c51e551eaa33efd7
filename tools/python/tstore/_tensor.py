"""A handle to one stored tensor."""

from __future__ import annotations

import contextlib
import math
import operator
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._appender import Appender
from ._attrs import Attributes, FindOwner
from ._errors import ReadOnlyError
from ._evaluation import Evaluation
from ._grid import Key
from ._lazy import Lazy, elementwise, out_of
from ._nodes import Elementwise, Home, Node, Stored
from ._operand import Operand, node_of
from ._reducing import product
from ._transform import transform
from ._values import ShapeLike, as_array, as_dims, as_dtype, as_seconds, as_shape

_LISTS = (list, tuple)
# A chunked tensor that is assigned is read whole up to this size, and otherwise in blocks.
_LARGEST_LOADED_BYTES = 128 << 20
_DLPACK_CPU = 1
_DLPACK_READ_ONLY = 1 << 0
_DLPACK_IS_COPIED = 1 << 1


class Source(Home, Protocol):
    """What a tensor needs of the store, transaction or snapshot that it came from."""

    def __getitem__(self, name: str) -> Tensor: ...
    def _identity(self) -> object: ...
    def _steady(self, tensor: Tensor) -> Tensor: ...
    def _replace_attr(self, find_owner: FindOwner, key: str, old: str, new: str) -> None: ...


def _in_place(ufunc: np.ufunc) -> Any:
    def method(self: Tensor, other: object) -> Tensor:
        operand, sample = node_of(other), np.empty(0, self.dtype)

        def result(own: Node) -> Node:
            node = product(own, operand) if ufunc is np.matmul else Elementwise(ufunc, own, operand)
            if node.shape != own.shape:
                raise ValueError(f"the result has shape {node.shape}, but the tensor has {own.shape}")
            return node

        # Raises where NumPy would refuse the conversion.
        (np.multiply if ufunc is np.matmul else ufunc)(sample, operand.sample(), out=sample)
        transform(self._native, self._source, ..., result)
        return self

    return method


class Tensor(Operand):
    """An array in a store, indexed, assigned and computed with as a NumPy array is. Reading gives a new array.

    Operators and reductions read it in blocks, and give their result in memory. See `lazy` for larger ones.

    From a Store it is live: each call sees the newest commit, it follows a rename, and it fails after a delete. From a
    Snapshot or Transaction it sees what they see. Threads may share it, and it survives fork and pickling.
    """

    __slots__ = ("_native", "_source")

    def __init__(self, native: _core.Tensor, source: Source) -> None:
        self._native = native
        self._source = source

    @property
    def name(self) -> str:
        return self._native.name()

    @property
    def shape(self) -> tuple[int, ...]:
        """It has None for a ragged axis."""
        return self._native.shape()

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._native.dtype()

    @property
    def ndim(self) -> int:
        return self._native.ndim()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size before compression."""
        return self.size * self.dtype.itemsize

    @property
    def storage(self) -> Literal["chunked", "mapped"]:
        return "mapped" if self._native.mapped() else "chunked"

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """None for mapped storage."""
        return None if self._native.mapped() else self._native.chunks()

    @property
    def codec(self) -> str | None:
        """None for mapped storage."""
        return self._native.codec() or None

    @property
    def fill_value(self) -> Any:
        """What unwritten elements read as."""
        return self._native.fill_value()[()]

    @property
    def dims(self) -> tuple[str, ...] | None:
        """The names of the axes, if it has any."""
        return tuple(self._native.dims()) or None

    @dims.setter
    def dims(self, dims: Sequence[str] | None) -> None:
        self._native.set_dims(as_dims(dims))

    @property
    def attrs(self) -> Attributes:
        replace = partial(self._source._replace_attr, lambda editor: editor.tensor(self.name))
        return Attributes(self._native, self._native.update_attrs, replace)

    @property
    def generation(self) -> int:
        """The last commit that changed it."""
        return self._native.info().generation

    @property
    def constant(self) -> bool:
        return self._native.info().constant

    @property
    def persistent(self) -> bool:
        """If false, it lasts only while some process has a handle to it."""
        return self._native.info().persistent

    @persistent.setter
    def persistent(self, persistent: bool) -> None:
        self._native.set_persistent(bool(persistent))

    @property
    def oindex(self) -> OuterIndexer:
        """Indexing in which each index array acts on its own axis, as with `numpy.ix_`."""
        return OuterIndexer(self)

    @property
    def lazy(self) -> Lazy:
        """For arithmetic of any size, as in `y.write(..., np.sqrt(x.lazy * 2))`. Nothing is read until it is needed."""
        return Lazy(self._node())

    def _node(self) -> Node:
        return Stored(self._native, self._source)

    def _derive(self, make: Callable[[Node], Node]) -> Any:
        held: dict[str, _core.Catalog] = {}
        steady = Stored(self._source._hold(self._native, held), self._source)
        return Evaluation(make(steady), held).result()[()]

    def _combine(self, function: Callable[..., Any], others: tuple[Any, ...], is_reflected: bool) -> Any:
        if any(isinstance(other, Lazy) for other in others):
            return self.lazy._combine(function, others, is_reflected)
        if all(map(_is_plain, (self, *others))):
            return super()._combine(function, others, is_reflected)
        # Text, and other libraries' arrays, have rules of their own.
        loaded = [side[...] if isinstance(side, Tensor) else side for side in (self, *others)]
        return function(*loaded[:: -1 if is_reflected else 1])

    def _call_function(self, function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        if out_of(function, arguments, keywords) is self:
            return self.lazy._call_function(function, arguments, keywords)
        return super()._call_function(function, arguments, keywords)

    def _call_ufunc(self, ufunc: Any, method: str, inputs: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        if any(out is self for out in keywords.get("out", ())) and method == "__call__":
            return self.lazy._call_ufunc(ufunc, method, inputs, keywords)
        return super()._call_ufunc(ufunc, method, inputs, keywords)

    def blocks(self, max_bytes: int = 8 << 20) -> Iterator[tuple[Key, NDArray[Any]]]:
        """Each block of whole chunks as a new ndarray, with the slices that select it. All are as of this call."""
        return iter(_core.Blocks(self._native, max_bytes).next, None)

    def __getitem__(self, key: Any) -> Any:
        return self._native.read(key, False, None)

    def _read(self, key: Any, *, outer: bool) -> Any:
        return self._native.read(key, outer, None)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._write(key, value, outer=False, cast=False)

    def read(
        self, key: Any = ..., *, out: NDArray[Any] | None = None, dtype: DTypeLike | None = None, cast: bool = False
    ) -> Any:
        """`self[key]`, converted to `dtype`, or written into `out`, which has the result's shape, and returned.

        A value that the type cannot hold is a ValueError, or with `cast` saturates.
        """
        if out is None:
            return self._native.read(key, False, as_dtype(dtype), bool(cast))
        if dtype is not None and as_dtype(dtype) != out.dtype:
            raise TypeError(f"dtype is {as_dtype(dtype)}, but out holds {out.dtype}")
        if np.ma.is_masked(out):
            raise ValueError("out has masked elements, which would hide those that are read")
        self._native.read_into(key, out, bool(cast))
        return out

    def write(self, key: Any, value: Any, *, cast: bool = False, skip_equal: bool = False) -> None:
        """`self[key] = value`. A value that the type cannot hold is a ValueError, or with `cast` saturates.

        A lazy value is computed in blocks, and committed once. If it reads this tensor and other writers keep changing
        what it replaces, that is a ConflictError after three tries. With `skip_equal`, chunks of numbers that would
        stay the same are left alone, so that tags go on sharing them.
        """
        self._write(key, value, outer=False, cast=bool(cast), skip_equal=bool(skip_equal))

    def _write(self, key: Any, value: Any, *, outer: bool, cast: bool, skip_equal: bool = False) -> None:
        if type(key) is Lazy and key.dtype == bool and key.shape == self.shape and np.ndim(value) == 0:
            return self._write_where(key, value, cast)
        if type(value) is Tensor and value.chunks and self.chunks and value.nbytes > _LARGEST_LOADED_BYTES:
            value = value.lazy
        if type(value) is Lazy and not outer:
            return transform(self._native, self._source, key, lambda own: value._node(), cast, skip_equal)
        self._native.write(
            key, outer, as_array(value, self._native.dtype, cast), isinstance(value, _LISTS), cast, skip_equal
        )

    def _write_where(self, mask: Lazy, value: Any, cast: bool) -> None:
        if self._native.mapped():
            return self._write(np.asarray(mask), value, outer=False, cast=cast)
        element = _core.converted(as_array(value, self._native.dtype, cast), self.dtype, cast)
        transform(
            self._native,
            self._source,
            ...,
            lambda own: elementwise(np.where, mask, element, Lazy(own))._node(),
            skip_equal=True,
        )

    def append(self, data: Any, *, cast: bool = False) -> int:
        """Adds rows, or one row, and returns the index of the first. Concurrent appends take turns."""
        return self._native.append(as_array(data, self._native.dtype, cast), bool(cast))

    def appender(self, flush_every: float | None = 1.0, *, cast: bool = False) -> Appender:
        """For many single rows. None waits longer than `flush_every` seconds for its commit to begin."""
        return Appender(self._native, as_seconds(flush_every), bool(cast))

    def follow(self, start: int = 0, timeout: float | None = None) -> Iterator[NDArray[Any]]:
        """The rows from `start` on, and then each new one as it is committed, in arrays of one row or more.

        It ends when no row has come for `timeout` seconds, or the tensor is frozen. A shrink or restore is a
        ConflictError.
        """
        return _batches(_core.Follower(self._native, operator.index(start), as_seconds(timeout)))

    def resize(self, shape: ShapeLike) -> None:
        """New elements read as the fill value. A mapped tensor can only grow along its first axis."""
        self._native.resize(as_shape(shape))

    def view(self, writable: bool = False) -> NDArray[Any]:
        """A mapped tensor's elements with no copy. The array stays valid after a delete or close."""
        return self._native.view(bool(writable))

    def flush(self) -> None:
        """Syncs what was stored in a mapped tensor, and commits a new generation. A chunked one needs none."""
        self._native.flush()

    def freeze(self) -> None:
        """Makes the elements and shape constant. Raises BusyError while any process has a writable view."""
        self._native.freeze()

    def __len__(self) -> int:
        shape = self.shape
        if not shape:
            raise TypeError("len() of a tensor with no axes")
        return shape[0]

    def __iter__(self) -> Iterator[Any]:
        return self._rows(len(self))

    def _rows(self, count: int) -> Iterator[Any]:
        for index in range(count):
            if index == count - 1:  # Only a loop over all rows pays for this.
                self._native.verify_checksum()
            yield self[index]

    __hash__ = object.__hash__

    # Each is one commit. A mapped tensor refuses them, since it could be left half changed.
    __iadd__ = _in_place(np.add)
    __isub__ = _in_place(np.subtract)
    __imul__ = _in_place(np.multiply)
    __itruediv__ = _in_place(np.divide)
    __ifloordiv__ = _in_place(np.floor_divide)
    __imod__ = _in_place(np.remainder)
    __ipow__ = _in_place(np.power)
    __ilshift__ = _in_place(np.left_shift)
    __irshift__ = _in_place(np.right_shift)
    __iand__ = _in_place(np.bitwise_and)
    __ior__ = _in_place(np.bitwise_or)
    __ixor__ = _in_place(np.bitwise_xor)
    __imatmul__ = _in_place(np.matmul)

    def __contains__(self, value: object) -> bool:
        return value in self[...] if self._native.is_ragged() else bool((self.lazy == value).any())

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"the truth value of a tensor of shape {self.shape} is ambiguous; use `is not None`")
        return bool(self[...])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """A mapped tensor gives a read-only view, unless a copy is asked for or another dtype needs one."""
        if self._native.mapped() and not copy:
            self._native.verify_checksum()
            return np.asarray(self._native.view(False), dtype, copy=copy)
        if copy is False:
            raise ValueError(f"{self.name!r} is chunked, so it cannot become an array without a copy")
        return np.asarray(self[...], dtype)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        """Shares a mapped tensor that can be written. That counts as a writable view, so it keeps `freeze` out.

        A chunked or constant tensor is flagged as a copy, though a constant one's pages are copied only when stored to.
        What is shared but cannot be written is flagged as read-only. If the consumer ignores that, as PyTorch does, its
        stores go to private copies of their pages.
        """
        shared, flags = self._share(copy)
        capsule = shared.__dlpack__(**options)
        _core.flag_dlpack(capsule, flags)
        return capsule

    def _share(self, copy: bool | None) -> tuple[Any, int]:
        info = self._native.info()
        if copy or not info.mapped:
            if copy is False:
                raise BufferError(f"{self.name!r} is chunked, so it cannot be shared without a copy")
            return self._native.share_copy(), _DLPACK_IS_COPIED
        if info.constant and info.generation != 0:  # The transaction that creates it can still write it.
            self._native.verify_checksum()
            return self._native.share(False), _DLPACK_IS_COPIED if copy is None else _DLPACK_READ_ONLY
        with contextlib.suppress(ReadOnlyError):
            return self._native.share(True), 0
        return self._native.share(False), _DLPACK_READ_ONLY

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DLPACK_CPU, 0)

    def __dask_tokenize__(self) -> tuple[object, ...]:
        info = self._native.info()
        return ("tstore", self._source._identity(), info.name, version_of(info))

    def __reduce__(self) -> tuple[Any, ...]:
        info = self._native.info()
        return (_reopen, (self._source, info.name, version_of(info)))

    def __repr__(self) -> str:
        try:
            info = self._native.info()
            layout = "mapped" if info.mapped else f"chunks={self.chunks} codec={self.codec!r}"
        except (ValueError, KeyError) as error:
            return f"<tstore.Tensor: {error}>"
        dtype = {"T": "str", "O": "bytes"}.get(info.dtype.kind, info.dtype)
        return f"<tstore.{type(self).__name__} {info.name!r} shape={info.shape} dtype={dtype} {layout}>"


def _is_plain(operand: object) -> bool:
    if isinstance(operand, Tensor):
        return not operand._native.is_ragged()
    return type(operand) in (np.ndarray, np.memmap) or isinstance(
        operand, int | float | complex | list | tuple | np.generic
    )


def _batches(follower: _core.Follower) -> Iterator[NDArray[Any]]:
    while (rows := follower.next()) is not None:
        yield rows


def changes_in_place(info: _core.TensorInfo) -> bool:
    """Whether the tensor's elements can change with no commit."""
    return info.mapped and not info.constant


def version_of(info: _core.TensorInfo) -> object:
    """Equal for two looks at a tensor only if its elements are."""
    return uuid.uuid4().hex if changes_in_place(info) else info.generation


def _reopen(source: Source, name: str, version: object) -> Tensor:
    """The version is in the pickle for Dask, which names an object that holds a tensor by the hash of its pickle."""
    return source[name]


class OuterIndexer:
    """What `Tensor.oindex` gives."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def __getitem__(self, key: Any) -> Any:
        return self._tensor._read(key, outer=True)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._tensor._write(key, value, outer=True, cast=False)
