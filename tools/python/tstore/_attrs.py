"""Attributes as a mutable mapping of JSON values."""

import json
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from ._errors import NotFoundError


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind not in "cMmS":
        return value.tolist()
    raise TypeError(f"an attribute must be a JSON value, and {type(value).__name__} is none")


def _check_keys(value: object) -> None:
    """JSON would turn other keys into strings without a word."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            if not isinstance(key, str):
                raise TypeError(f"a key in attributes must be a str, and {key!r} is none")
            _check_keys(item)
    elif isinstance(value, list | tuple):
        for item in value:
            _check_keys(item)


def encode_attrs(attrs: Mapping[str, Any]) -> dict[str, str]:
    _check_keys(attrs)
    encoded = {}
    for key, value in attrs.items():
        try:
            encoded[key] = json.dumps(value, default=_plain, allow_nan=False, ensure_ascii=False)
        except ValueError as error:
            raise ValueError(f"cannot store the attribute {key!r}: {error}") from None
    return encoded


class Attributes(MutableMapping[str, Any]):
    """Each access reads the store, and each change, `update` included, is one write.

    A value that you get is a copy, so assign it back after changing it.
    """

    def __init__(self, read: Callable[[], dict[str, str]], write: Callable[[Mapping[str, str | None]], None]) -> None:
        self._read = read
        self._write = write

    def _all(self) -> dict[str, Any]:
        return {key: json.loads(text) for key, text in self._read().items()}

    def __getitem__(self, key: str) -> Any:
        text = self._read().get(key)
        if text is None:
            raise NotFoundError(f"there is no attribute {key!r}")
        return json.loads(text)

    def __setitem__(self, key: str, value: Any) -> None:
        self._write(encode_attrs({key: value}))

    def __delitem__(self, key: str) -> None:
        self[key]
        self._write({key: None})

    def __iter__(self) -> Iterator[str]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __repr__(self) -> str:
        return repr(self._all())

    def items(self) -> Any:
        return self._all().items()

    def update(self, other: Any = (), /, **more: Any) -> None:
        self._write(encode_attrs(dict(other, **more)))

    def clear(self) -> None:
        self._write(dict.fromkeys(self))
