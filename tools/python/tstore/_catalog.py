"""What stores, transactions and snapshots have in common: tensors by name."""

from __future__ import annotations

import contextlib
import math
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._attrs import Attributes, FindOwner, encode_attrs
from ._errors import ConflictError, NotFoundError, ReadOnlyError
from ._filling import Filling, Saturated, dtype_of, is_lazy
from ._foreign import is_dask_array, unlabelled
from ._layout import cell_layout
from ._lazy import Lazy
from ._nodes import Prepare, Resources, Stored, inputs_first
from ._ragged import tensor_of
from ._tensor import Tensor, changes_in_place
from ._transform import check_not_resized
from ._values import Progress, ShapeLike, as_array, as_chunks, as_dims, as_dtype, as_shape, as_text

Storage = Literal["chunked", "mapped"]

# Creates a tensor in a transaction, and returns it with the function that fills it.
Creation = Callable[["Editor"], tuple[Tensor, Callable[[], None]]]

_LARGEST_INHERITED_CHUNK_BYTES = 32 << 20
_SNAPSHOT_IS_READ_ONLY = "a snapshot cannot change; write through the store"


class Catalog:
    """Finding tensors. Iterating gives their names, in order."""

    _native: _core.Catalog
    _resources: Resources

    def __getitem__(self, name: str) -> Tensor:
        return tensor_of(self._native.tensor(_checked(name)), self)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._native.contains(name)

    def __len__(self) -> int:
        return self._native.size()

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self, prefix: str = "") -> list[str]:
        """The names that start with `prefix`."""
        return self._native.keys(as_text(prefix, "a prefix"))

    def get(self, name: str, default: Any = None) -> Tensor | Any:
        """The tensor of that name, or `default` if there is none."""
        try:
            return self[name]
        except NotFoundError:
            if name in self:  # It has just been created, or the error is about something else.
                return self[name]
            return default

    def items(self, prefix: str = "") -> list[tuple[str, Tensor]]:
        """The names that start with `prefix`, with their tensors. One that is deleted meanwhile is left out."""
        return [(name, tensor) for name in self.keys(prefix) if (tensor := self.get(name)) is not None]

    def values(self, prefix: str = "") -> list[Tensor]:
        """The tensors of `items`."""
        return [tensor for _, tensor in self.items(prefix)]

    @property
    def attrs(self) -> Attributes:
        """The store's own attributes."""
        return Attributes(self._native, self._update_attrs, partial(self._replace_attr, lambda editor: editor))

    @property
    def generation(self) -> int:
        """The newest commit that it sees."""
        return self._native.generation()

    def close(self) -> None:
        """Ends it and its tensors; a transaction rolls back. Views stay valid."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _update_attrs(self, changes: Mapping[str, str | None]) -> None:
        raise ReadOnlyError(_SNAPSHOT_IS_READ_ONLY)

    def _replace_attr(self, find_owner: FindOwner, key: str, old: str, new: str) -> None:
        """Writes the text `new`, or raises unless the attribute still has the text `old`."""
        raise ReadOnlyError(_SNAPSHOT_IS_READ_ONLY)

    def __dask_tokenize__(self) -> tuple[object, ...]:
        return ("tstore", self._identity(), self.generation)

    def _steady(self, tensor: Tensor) -> Tensor:
        """One of its tensors, held as it is now if its storage allows."""
        return tensor

    def _hold(self, tensor: _core.Tensor, held: dict[str, _core.Catalog]) -> _core.Tensor:
        """The same for a computation, which keeps in `held` one snapshot for each store."""
        return tensor

    def _all_or_nothing(self, tensor: _core.Tensor, prepare: Prepare) -> None:
        """Makes one commit of what `prepare` returns, which writes to the tensor in many calls."""
        raise ReadOnlyError(_SNAPSHOT_IS_READ_ONLY)

    def _identity(self) -> object:
        """Equal for two catalogs only if a name and a generation mean the same elements in both."""
        raise NotImplementedError


class Editor(Catalog):
    """Changing the set of tensors."""

    _native: _core.Editor

    def create(
        self,
        name: str,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        data: Any = None,
        cast: bool = False,
        storage: Storage = "chunked",
        chunks: ShapeLike | Literal["rows", "blocks"] | None = None,
        codec: str = "zstd",
        fill_value: Any = None,
        dims: Sequence[str] | None = None,
        attrs: Mapping[str, Any] | None = None,
        persistent: bool = True,
        constant: bool = False,
        overwrite: bool = False,
        exist_ok: bool = False,
    ) -> Tensor:
        """Makes a tensor from a shape and dtype, or from `data`, which may be any sliceable array larger than memory.

        The dtype may be `str` or `bytes`, and one extent after the first may be None, for rows of any length. Unwritten
        elements read as `fill_value`: by default 0, NaT, or an empty string or row. A value that the dtype cannot hold
        is a ValueError, or with `cast` saturates.

        With `exist_ok`, a tensor of that name is returned as it is if its dtype and all extents after the first agree.
        """
        if type(data) is Tensor and overwrite and data.name == name and isinstance(data._source, Editor):
            data = data.lazy  # It may be the very tensor that is replaced.
        elif isinstance(data, Tensor):
            data = data._source._steady(data)
        data = unlabelled(data)
        if is_dask_array(data) and math.isnan(data.size):
            raise ValueError("the Dask array's shape is not known; call its compute_chunk_sizes() first")
        wanted_shape, wanted_dtype = None if shape is None else as_shape(shape), as_dtype(dtype)
        if layout := cell_layout(wanted_shape, wanted_dtype, data):
            wanted_shape, wanted_dtype, data = layout
            if fill_value is not None and np.size(fill_value) and fill_value not in (0, "", b""):
                raise ValueError("text, bytes and ragged rows start empty, and have no other fill value")
            is_streamed, fill_value = data is not None, None
        elif is_streamed := is_lazy(data):
            wanted_dtype = dtype_of(data) if wanted_dtype is None else wanted_dtype
            wanted_shape = as_shape(data.shape) if wanted_shape is None else wanted_shape
            is_streamed = wanted_shape == tuple(data.shape) and (wanted_shape != () or isinstance(data, Lazy))
        if wanted_dtype is None and data is None and shape is not None:
            wanted_dtype = np.dtype(np.float64)
        options = {
            "shape": wanted_shape,
            "dtype": wanted_dtype,
            "data": None if data is None or is_streamed else as_array(data, lambda: wanted_dtype, cast),
            "cast": bool(cast),
            "storage": storage,
            "chunks": as_chunks(chunks),
            "codec": codec,
            "fill_value": None if fill_value is None else as_array(fill_value, lambda: wanted_dtype, cast),
            "dims": as_dims(dims),
            "attrs": encode_attrs(attrs or {}),
            "persistent": bool(persistent),
            "constant": bool(constant),
            "overwrite": bool(overwrite),
            "exist_ok": bool(exist_ok),
        }
        if not is_streamed:
            return tensor_of(self._native.create(_checked(name), **options), self)

        if isinstance(data, Lazy):
            return self._create_computed(_checked(name), data, options)

        def create_empty(transaction: Editor) -> list[Filling]:
            is_kept = exist_ok and name in transaction
            tensor = tensor_of(transaction._native.create(_checked(name), **options), transaction)
            return [] if is_kept else [(tensor, Saturated(data) if cast else data)]

        return self._create_filled(name, create_empty)

    def _create_computed(self, name: str, data: Lazy, options: dict[str, Any]) -> Tensor:
        """It takes the chunks of its operands, and is filled before it replaces a tensor, which may be one of them."""
        operands = [node for node in inputs_first(data._node()) if isinstance(node, Stored)]
        alike = [node.unit for node in operands if node.shape == data.shape and not node.tensor.mapped()]
        if options["chunks"] is None and options["storage"] == "chunked" and alike:
            fits = math.prod(alike[0]) * options["dtype"].itemsize <= _LARGEST_INHERITED_CHUNK_BYTES
            options = {**options, "chunks": alike[0] if fits else None}

        def create(transaction: Editor) -> tuple[Tensor, Callable[[], None]]:
            is_taken = name in transaction
            replaces = is_taken and options["overwrite"] and not options["exist_ok"]
            first_name = f"{name[:80]}.{uuid.uuid4().hex}" if replaces else name
            with _known_as(name, first_name):
                tensor = tensor_of(transaction._native.create(first_name, **options), transaction)

            @_known_as(name, first_name)
            def fill() -> None:
                if replaces:
                    _rely_on_replaced(transaction._native, name, operands)
                if replaces or not is_taken:
                    tensor.write(..., data, cast=options["cast"])
                if replaces:
                    del transaction[name]
                    transaction.rename(tensor.name, name)

            return tensor, fill

        return self._create_by(create)

    def __setitem__(self, name: str, data: Any) -> None:
        """`create(name, data=data, overwrite=True)`, unless `data` is that very tensor, as after `store[name] *= 2`."""
        if not (isinstance(data, Tensor) and data._source is self and data.name == name):
            self.create(name, data=data, overwrite=True)

    def copy(
        self,
        source: Tensor | str,
        name: str,
        *,
        dtype: DTypeLike | None = None,
        cast: bool = False,
        storage: Storage | None = None,
        chunks: ShapeLike | Literal["rows", "blocks"] | None = None,
        codec: str | None = None,
        persistent: bool = True,
        constant: bool = False,
        overwrite: bool = False,
        progress: Progress = None,
    ) -> Tensor:
        """Copies a tensor of any store or snapshot, or one named here, in bounded memory. None keeps the source's."""
        if not isinstance(source, Tensor | str):
            raise TypeError(f"copy takes a stored tensor, not {type(source).__name__}; use create(name, data=...)")
        original = source if isinstance(source, Tensor) else self[source]
        native = self._native.copy(
            original._native,
            _checked(name),
            dtype=as_dtype(dtype),
            cast=cast,
            storage=storage,
            chunks=as_chunks(chunks),
            codec=codec,
            persistent=bool(persistent),
            constant=bool(constant),
            overwrite=bool(overwrite),
            progress=progress,
        )
        return tensor_of(native, self)

    def rename(self, old: str, new: str) -> None:
        """Raises NotFoundError, or ExistsError if `new` is taken. Live tensors follow."""
        self._native.rename(_checked(old), _checked(new))

    def rename_prefix(self, old: str, new: str) -> None:
        """Renames all tensors whose names start with `old`, and the store's attributes whose keys do, in one commit."""
        self._native.rename_prefix(_checked(old), _checked(new))

    def remove_prefix(self, prefix: str) -> None:
        """Deletes all tensors whose names start so, and the store's attributes whose keys do, in one commit."""
        self._native.remove_prefix(_checked(prefix))

    def __delitem__(self, name: str) -> None:
        self._native.remove(_checked(name))

    def _update_attrs(self, changes: Mapping[str, str | None]) -> None:
        self._native.update_attrs(changes)

    def _create_by(self, create: Creation) -> Tensor:
        """Runs `create` in a transaction, again after a conflict, and returns its tensor as this editor sees it."""
        raise NotImplementedError

    def _create_filled(self, name: str, create_empty: Callable[[Editor], list[Filling]]) -> Tensor:
        """Runs `create_empty` in a transaction, fills its tensor there, and returns it as this editor sees it."""
        raise NotImplementedError


@contextlib.contextmanager
def _known_as(name: str, temporary: str) -> Iterator[None]:
    """Makes errors name the tensor as the user does."""
    try:
        yield
    except Exception as error:
        error.args = tuple(part.replace(temporary, name) if isinstance(part, str) else part for part in error.args)
        if isinstance(error, OSError) and error.strerror:
            error.strerror = error.strerror.replace(temporary, name)
        raise


def _rely_on_replaced(transaction: _core.Editor, name: str, operands: list[Stored]) -> None:
    """So that what others write to it meanwhile is not lost. An operand from a snapshot is meant to be out of date."""
    live = [node for node in operands if isinstance(node.home, Editor)]
    if changes_in_place(info := transaction.info(name)):
        if any(
            node.tensor.mapped() and node.tensor.name() == name and node.shape != node.tensor.shape() for node in live
        ):
            raise ConflictError(f"{info.name!r} has been resized since this expression was made")
        return
    replaced = transaction.tensor(name)
    if any(node.tensor.is_same(replaced) for node in live):
        replaced.rely_on(...)
        check_not_resized(replaced, live)


def _checked(name: str) -> str:
    return as_text(name, "a tensor's name")
