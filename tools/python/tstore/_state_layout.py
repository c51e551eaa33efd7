"""A training state as JSON and arrays, and back. Nothing is pickled, and loading imports and runs nothing.

docs/format.md gives the JSON. An array's name is the path of keys that leads to it.
"""

import argparse
import collections
import datetime
import json
import pathlib
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ._json import encode
from ._torch_arrays import to_numpy
from ._typed_json import from_json, to_json

Layout = dict[str, Any]

_PLAIN = frozenset({bool, int, str, type(None)})
_ORDINARY_TENSORS = (torch.Tensor, torch.nn.Parameter)
_LONGEST_INLINE_BYTES = 1024
_MAX_NAME_BYTES = 400
_MAX_DEPTH = 100
_SEQUENCES: dict[str, Any] = {
    "size": torch.Size,
    "list": list,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": collections.deque,
}
_MAPPINGS: dict[str, Any] = {"counter": collections.Counter, "ordered": collections.OrderedDict}
_FACTORIES = {kind.__name__: kind for kind in (dict, list, set, int, float, str)}
# What one text stands for: the type, how it becomes that text, and how it comes back.
_TEXTS: dict[str, tuple[Any, Callable[[Any], str], Callable[[str], Any]]] = {
    "dtype": (torch.dtype, lambda dtype: str(dtype).removeprefix("torch."), lambda name: _torch_dtype(name)),
    "numpy_dtype": (np.dtype, lambda dtype: _numpy_name(dtype), np.dtype),
    "complex": (complex, repr, complex),
    "device": (torch.device, str, torch.device),
    "path": (pathlib.Path, str, pathlib.Path),
    "pure_path": (pathlib.PurePosixPath, str, pathlib.PurePosixPath),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
}


def is_layout(text: str | None) -> bool:
    return text is not None and text.startswith('{"dict"')


class Flattened:
    """`arrays` has each by its name under the prefix. A tensor is fetched or converted only when its turn comes."""

    def __init__(self, state: Mapping[Any, Any], prefix: str) -> None:
        self.arrays: dict[str, NDArray[Any] | torch.Tensor] = {}
        # Few containers are kept for each tensor, since thousands set off full garbage collections.
        self._first_at: dict[int, str] = {}
        self._first_views: dict[object, str] = {}
        self._checked_types: set[object] = set()
        self._room = _MAX_NAME_BYTES - len(prefix.encode())
        self.layout = self._flatten(state, ())

    def _flatten(self, value: Any, keys: tuple[Any, ...]) -> Layout:
        if len(keys) > _MAX_DEPTH:
            raise ValueError(f"cannot save {_path(keys[:5])!r}: it holds itself, or is over {_MAX_DEPTH} deep")
        if type(value) is not torch.Tensor:
            if isinstance(value, argparse.Namespace):
                return {**self._mapping(vars(value), keys), "as": "namespace"}
            if isinstance(value, Mapping):
                return self._mapping(value, keys)
            if isinstance(value, tuple(_SEQUENCES.values())):
                return self._sequence(value, keys)
        try:
            return self._leaf(value, keys)
        except (TypeError, ValueError, RuntimeError) as error:
            kind = ValueError if isinstance(error, ValueError) else TypeError
            raise kind(f"cannot save {_path(keys)!r}: {error}") from None

    def _mapping(self, value: Mapping[Any, Any], keys: tuple[Any, ...]) -> Layout:
        entries = [[self._key(key, keys), self._flatten(item, (*keys, key))] for key, item in value.items()]
        layout: Layout = {"dict": entries}
        if kind := next((name for name, kind in _MAPPINGS.items() if isinstance(value, kind)), None):
            layout["as"] = kind
        factory = value.default_factory if isinstance(value, collections.defaultdict) else None
        if factory is not None and factory in _FACTORIES.values():
            layout["default"] = factory.__name__
        # A module's state has the versions of its parts here, and loading converts what it takes for an old one.
        if hasattr(value, "_metadata"):
            layout["metadata"] = to_json(value._metadata)
        return layout

    def _key(self, key: Any, keys: tuple[Any, ...]) -> Any:
        if type(key) is str and key.isascii():
            return key
        count = len(self.arrays)
        layout = self._flatten(key, (*keys, key))
        if len(self.arrays) > count:
            raise TypeError(f"cannot save {_path(keys)!r}: one of its keys is a tensor; use its name or number")
        return layout["value"] if isinstance(key, str | int) else layout

    def _sequence(self, value: Any, keys: tuple[Any, ...]) -> Layout:
        kind = next(name for name, kind in _SEQUENCES.items() if isinstance(value, kind))
        if all(type(item) is int for item in value):
            layout: Layout = {kind: list(value)}
        else:
            layout = {kind: [self._flatten(item, (*keys, at)) for at, item in enumerate(value)]}
        if kind == "deque":
            layout["maxlen"] = value.maxlen
        if hasattr(value, "_fields"):
            layout["named"] = [type(value).__module__, type(value).__qualname__, value._fields]
        return layout

    def _leaf(self, value: Any, keys: tuple[Any, ...]) -> Layout:
        if isinstance(value, torch.Tensor):
            return self._tensor(value, keys)
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject or value.dtype.names or np.ma.is_masked(value):
                raise TypeError("it is an array of objects or records, or is masked")
            return {**self._array(value, keys), "numpy": value.dtype.str if value.dtype.kind in "US" else True}
        if isinstance(value, bytearray) or (isinstance(value, bytes) and len(value) > _LONGEST_INLINE_BYTES):
            return {**self._array(np.frombuffer(value, np.uint8), keys), "as": type(value).__name__}
        for name, (kind, to_text, _) in _TEXTS.items():
            if isinstance(value, kind) and not isinstance(value, np.generic):
                return {name: to_text(value)}
        if isinstance(value, range | slice):
            return {type(value).__name__: [value.start, value.stop, value.step]}
        if isinstance(value, datetime.timedelta):
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
        if not isinstance(value, int | float | str | bytes | np.generic | None):
            raise TypeError(f"a {type(value).__name__} would need pickle; save its state_dict() or its fields")
        encode("value", value).encode()  # Raises for a lone surrogate.
        return {"value": value if type(value) in _PLAIN else to_json(value)}

    def _tensor(self, tensor: torch.Tensor, keys: tuple[Any, ...]) -> Layout:
        if tensor.layout != torch.strided or tensor.is_meta or tensor.is_nested or tensor.is_quantized:
            raise TypeError("it is sparse, nested or quantized, or has no values; save the dense tensors in it")
        if type(tensor) not in _ORDINARY_TENSORS and tensor.is_cpu:
            to_numpy(tensor)  # Raises for a subclass that has no array.
        elif tensor.dtype not in self._checked_types:
            to_numpy(torch.empty(0, dtype=tensor.dtype, device="cpu"))  # Raises for a type that has none.
            self._checked_types.add(tensor.dtype)
        layout = self._array(tensor, keys)
        name = next(reversed(self.arrays))
        if tensor.numel() and (first := self._first_at.setdefault(tensor.data_ptr(), name)) != name:
            self._first_views.setdefault(_view_of(self.arrays[first]), first)
            if (first := self._first_views.setdefault(_view_of(tensor), name)) != name:
                layout["tied"] = first
        if not tensor.is_cpu:
            layout["on"] = str(tensor.device)
        if isinstance(tensor, torch.nn.Parameter):
            layout["parameter"] = tensor.requires_grad
        return layout

    def _array(self, array: Any, keys: tuple[Any, ...]) -> Layout:
        name = path = _path(keys)
        if name in self.arrays or not name or not name.isprintable() or len(name.encode()) > self._room:
            readable = re.sub(r"[^\w./-]", "_", path, flags=re.ASCII)[: max(self._room - 12, 0)]
            name = f"{readable}~{len(self.arrays)}"
            while name in self.arrays:
                name += "~"
        self.arrays[name] = array
        return {"tensor": True} if name == path else {"tensor": True, "name": name}


def _view_of(tensor: Any) -> object:
    """Equal for tensors that are tied."""
    return (
        tensor.device,
        tensor.data_ptr(),
        tensor.shape,
        tensor.stride(),
        tensor.dtype,
        tensor.is_conj(),
        tensor.is_neg(),
    )


def _path(keys: tuple[Any, ...]) -> str:
    return "/".join(map(format, keys))


def _numpy_name(dtype: np.dtype[Any]) -> str:
    if np.dtype(name := str(dtype)) != dtype:
        raise TypeError(f"the type {dtype} has no name")
    return name


def _torch_dtype(name: str) -> torch.dtype:
    dtype = vars(torch).get(name)
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"this PyTorch has no type {name}")
    return dtype


def _children(layout: Layout) -> Iterator[tuple[Any, Layout]]:
    """Each with its key or position."""
    kind, content = next(iter(layout.items()))
    if kind == "dict":
        yield from ((_rebuilt(key, (), _no_array) if isinstance(key, dict) else key, item) for key, item in content)
    elif kind in _SEQUENCES:
        yield from ((at, item if isinstance(item, dict) else {"value": item}) for at, item in enumerate(content))


def _no_array(name: str, layout: Layout) -> Any:
    raise TypeError("a key of the checkpoint is a tensor")


def array_names(layout: Layout, keys: tuple[Any, ...] = ()) -> Iterator[str]:
    for key, item in _children(layout):
        if "tensor" in item:
            yield item.get("name") or _path((*keys, key))
        else:
            yield from array_names(item, (*keys, key))


def rebuilt(layout: Layout, wanted: list[str] | None, load: Callable[[str, Layout], Any]) -> Any:
    """`load` gets an array's name. `wanted` are paths of keys, which raise KeyError if they lead nowhere."""
    if wanted is None:
        return _rebuilt(layout, (), load)
    found: set[str] = set()
    chosen = _chosen(layout, (), set(wanted), found)
    if missing := [path for path in wanted if path not in found]:
        raise KeyError(missing)
    return _rebuilt(chosen, (), load)


def _chosen(layout: Layout, keys: tuple[Any, ...], wanted: set[str], found: set[str]) -> Layout:
    """A part of a list becomes a dict by position."""
    entries = []
    for key, item in _children(layout):
        path, count = _path((*keys, key)), len(found)
        part = _chosen(item, (*keys, key), wanted, found)
        if path in wanted:
            found.add(path)
        if path in wanted or len(found) > count:
            entries.append([key, item if path in wanted else part])
    return {**(layout if "dict" in layout else {}), "dict": entries}


def _rebuilt(layout: Layout, keys: tuple[Any, ...], load: Callable[[str, Layout], Any]) -> Any:
    kind, content = next(iter(layout.items()))
    if kind == "tensor":
        array = load(layout.get("name", _path(keys)), layout)
        return {"bytes": bytes, "bytearray": bytearray}[layout["as"]](array) if "as" in layout else array
    items = [(key, _rebuilt(item, (*keys, key), load)) for key, item in _children(layout)]
    if kind == "dict":
        return _as_mapping(dict(items), layout)
    if "named" in layout:
        return _named_tuple(*layout["named"])._make(item for _, item in items)
    if kind in _SEQUENCES:
        return _SEQUENCES[kind]([item for _, item in items], *([layout["maxlen"]] if kind == "deque" else []))
    if kind in _TEXTS:
        return _TEXTS[kind][2](content)
    if kind in ("range", "slice", "timedelta"):
        return {"range": range, "slice": slice, "timedelta": datetime.timedelta}[kind](*content)
    return float(content) if kind == "float" else from_json(content)


def _as_mapping(items: dict[Any, Any], layout: Layout) -> Any:
    if layout.get("as") == "namespace":
        return argparse.Namespace(**items)
    if "default" in layout:
        return collections.defaultdict(_FACTORIES[layout["default"]], items)
    state = _MAPPINGS.get(layout.get("as", "ordered" if "metadata" in layout else ""), dict)(items)
    if "metadata" in layout:
        state._metadata = from_json(layout["metadata"])
    return state


def _named_tuple(module: str, name: str, fields: list[str]) -> Any:
    """The program's own class if it has been imported, and otherwise one like it."""
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    if isinstance(found, type) and issubclass(found, tuple) and list(getattr(found, "_fields", ())) == fields:
        return found
    return collections.namedtuple(name.rpartition(".")[2], fields, rename=True)


def layout_text(layout: Layout) -> str:
    return json.dumps(layout, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
