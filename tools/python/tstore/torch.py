"""PyTorch datasets and checkpoints."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from ._catalog import Catalog
from ._dataset import Dataset
from ._errors import ExistsError, NotFoundError
from ._json import plain
from ._store import Snapshot, Store, Transaction
from ._torch_arrays import to_numpy, to_torch

__all__ = ["Dataset", "load_state_dict", "save_state_dict"]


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
        transaction.create(path, data=to_numpy(value), storage="mapped", constant=True)
        return {"tensor": path}
    if isinstance(value, np.ndarray):
        transaction.create(path, data=value, storage="mapped", constant=True)
        return {"tensor": path, "numpy": True}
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
        return torch.from_dlpack(catalog[content]) if zero_copy else to_torch(catalog[content][...])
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
