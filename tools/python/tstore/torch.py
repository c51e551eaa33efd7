"""PyTorch datasets and checkpoints."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ._catalog import Catalog
from ._errors import ExistsError, NotFoundError
from ._json import plain
from ._store import Snapshot, Store, Transaction

__all__ = ["Dataset", "load_state_dict", "save_state_dict"]

# NumPy has these only through ml_dtypes, which PyTorch does not know, so they cross as integers of the same size.
_SMALL_FLOATS = {"bfloat16": "int16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}


def _to_torch(array: NDArray[Any]) -> torch.Tensor:
    if array.dtype.kind in "biuc" or array.dtype.name not in _SMALL_FLOATS:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(_SMALL_FLOATS[array.dtype.name])).view(getattr(torch, array.dtype.name))


def _to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    name = str(tensor.dtype).removeprefix("torch.")
    if name in _SMALL_FLOATS:
        tensor = tensor.detach().view(getattr(torch, _SMALL_FLOATS[name]))
    array: NDArray[Any] = tensor.numpy(force=True).view(name)
    return array


class Dataset(torch.utils.data.Dataset):  # type: ignore[misc]
    """The rows of several tensors, all as of one snapshot, so that writers can go on meanwhile.

    A sample is a tuple with one row of each tensor, or just the row if `names` is a single str. A DataLoader fetches a
    whole minibatch with one gather per tensor, or sample by sample if a subclass has a `__getitem__` of its own.
    `dataset[indices]` gives a stacked batch directly. A constant mapped tensor's checksum is verified at the start.
    """

    def __init__(self, source: Store | Snapshot, names: str | Sequence[str]) -> None:
        snapshot = source.snapshot() if isinstance(source, Store) else source
        self._single = isinstance(names, str)
        self._tensors = [snapshot[name] for name in ([names] if isinstance(names, str) else names)]
        lengths = {tensor.name: len(tensor) for tensor in self._tensors}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"a dataset needs tensors of one length, and these have {lengths}")
        self._length = len(self._tensors[0])
        for tensor in self._tensors:
            tensor._native.verify_checksum()

    def __len__(self) -> int:
        return self._length

    def _gather(self, index: Any) -> list[torch.Tensor]:
        return [_to_torch(tensor[index, ...]) for tensor in self._tensors]

    def __getitem__(self, index: Any) -> Any:
        parts = self._gather(index)
        return parts[0] if self._single else tuple(parts)

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        if type(self).__getitem__ is not Dataset.__getitem__:
            return [self[index] for index in indices]
        rows = [batch.unbind() for batch in self._gather(list(indices))]
        return list(rows[0] if self._single else zip(*rows, strict=True))


def save_state_dict(
    store: Store, state_dict: Mapping[Any, Any], tag: str | None = None, *, prefix: str = "model/"
) -> int:
    """Replaces the checkpoint under `prefix` in one commit, which `tag` names. Returns its generation.

    It may nest dicts, lists and tuples of tensors, arrays, numbers, strings and None, as an optimizer's state does. The
    tensors become constant mapped ones, and the rest goes into the store's attribute `prefix`. The tag does not copy
    the store's other mapped tensors.
    """

    def save(transaction: Transaction) -> int:
        previous = transaction.attrs.get(prefix)
        if prefix in transaction.attrs and not _is_checkpoint(previous):
            raise ExistsError(f"the store's attribute {prefix!r} is no checkpoint; delete it, or use another prefix")
        for name in _tensor_names(previous):
            if name in transaction:
                del transaction[name]
        transaction.attrs[prefix] = _flatten(state_dict, prefix, transaction)
        return transaction.commit()

    if not isinstance(state_dict, Mapping):
        raise TypeError(f"state_dict must be a mapping, not {type(state_dict).__name__}")
    store._refuse_inside_transaction()
    return store.retry(save, tag, mapped="skip")


def load_state_dict(
    source: Store | Snapshot,
    tag: str | None = None,
    *,
    prefix: str = "model/",
    keys: str | Iterable[Any] | None = None,
    zero_copy: bool = False,
) -> dict[Any, Any]:
    """Loads the checkpoint under `prefix`: the newest, or the one at `tag`. `keys` chooses some of its entries.

    Raises CorruptError if one of them is damaged. With `zero_copy` the tensors map the store's files. Changing one
    copies the pages that it touches, and never changes the checkpoint.
    """
    if tag is not None and not isinstance(source, Store):
        raise ValueError("a snapshot has only one generation; give the store to load a tag")
    snapshot = source.snapshot(tag) if isinstance(source, Store) else source
    layout = plain(snapshot.attrs.get(prefix))
    if not _is_checkpoint(layout):
        raise NotFoundError(f"there is no checkpoint under {prefix!r}")
    entries = dict(layout["dict"])
    chosen = [keys] if isinstance(keys, str) else list(entries if keys is None else keys)
    if missing := [key for key in chosen if key not in entries]:
        raise NotFoundError(f"the checkpoint under {prefix!r} has no entries {missing}")
    part = {**layout, "dict": [[key, entries[key]] for key in chosen]}
    loaded: dict[Any, Any] = _unflatten(part, snapshot, zero_copy)
    return loaded


def _is_checkpoint(layout: object) -> bool:
    return isinstance(layout, dict) and "dict" in layout


def _flatten(value: Any, path: str, transaction: Transaction) -> Any:
    """Stores the tensors in `value`, and returns the rest as JSON. A container's `path` ends with a separator."""

    def inner(key: object, item: Any) -> Any:
        return _flatten(
            item, f"{path}{key}" + ("" if isinstance(item, torch.Tensor | np.ndarray) else "/"), transaction
        )

    if isinstance(value, torch.Tensor):
        transaction.create(path, data=_to_numpy(value), storage="mapped", constant=True)
        return {"tensor": path}
    if isinstance(value, np.ndarray):
        transaction.create(path, data=value, storage="mapped", constant=True)
        return {"tensor": path, "numpy": True}
    if isinstance(value, np.generic):
        value = plain(value)
    if isinstance(value, Mapping):
        if not all(isinstance(key, str | int) for key in value):
            raise TypeError(f"the keys under {path!r} must be strings or integers")
        layout = {"dict": [[key, inner(key, item)] for key, item in value.items()]}
        # A module's state has the versions of its parts here, and loading converts what it takes for an old one.
        return {**layout, "metadata": value._metadata} if hasattr(value, "_metadata") else layout
    if isinstance(value, list | tuple):
        return {"tuple" if isinstance(value, tuple) else "list": [inner(*entry) for entry in enumerate(value)]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    return {"value": value}


def _unflatten(layout: dict[str, Any], catalog: Catalog, zero_copy: bool) -> Any:
    kind, content = next(iter(layout.items()))
    if "numpy" in layout:
        return catalog[content][...]
    if "metadata" in layout:
        state = OrderedDict(_unflatten({kind: content}, catalog, zero_copy))
        state._metadata = layout["metadata"]  # type: ignore[attr-defined]
        return state
    if kind == "tensor":
        return torch.from_dlpack(catalog[content]) if zero_copy else _to_torch(catalog[content][...])
    if kind == "dict":
        return {key: _unflatten(item, catalog, zero_copy) for key, item in content}
    if kind in ("list", "tuple"):
        items = [_unflatten(item, catalog, zero_copy) for item in content]
        return tuple(items) if kind == "tuple" else items
    return float(content) if kind == "float" else content


def _tensor_names(layout: Any) -> list[str]:
    if not isinstance(layout, dict):
        return []
    children = [item for _, item in layout.get("dict", [])] + layout.get("list", []) + layout.get("tuple", [])
    return [layout["tensor"]] if "tensor" in layout else [name for child in children for name in _tensor_names(child)]
