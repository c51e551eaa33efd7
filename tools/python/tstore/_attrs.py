"""Attributes as a mutable mapping."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from . import _core
from ._errors import NotFoundError
from ._json import decode, encode, parse

# Finds the owner of some attributes in a transaction.
FindOwner = Callable[[_core.Editor], _core.Editor | _core.Tensor]

_REQUIRED: Any = object()


def encode_attrs(attrs: Mapping[str, Any]) -> dict[str, str]:
    for key in attrs:
        if not isinstance(key, str):
            raise TypeError(f"a key in attributes must be a str, and {key!r} is none")
    return {key: encode(key, value) for key, value in attrs.items()}


class Attributes(MutableMapping[str, Any]):
    """Each access reads the store, and each change, `update` included, is one write.

    A change inside a dict or list that you get, as in `attrs["run"]["epoch"] = 2`, is a write too. It raises
    ConflictError if that attribute has been changed since you got it. The value's `copy()` is yours alone.
    """

    def __init__(
        self,
        owner: _core.Catalog | _core.Tensor,
        write: Callable[[Mapping[str, str | None]], None],
        replace: Callable[[str, str, str], None],
    ) -> None:
        self._owner = owner
        self._write = write
        self._replace = replace

    def _text(self, key: object) -> str | None:
        return self._owner.attr(key) if isinstance(key, str) else None

    def _required_text(self, key: str) -> str:
        text = self._text(key)
        if text is None:
            raise NotFoundError(f"there is no attribute {key!r}")
        return text

    def _all(self) -> dict[str, Any]:
        return {key: decode(key, text, self._replace) for key, text in self._owner.attrs().items()}

    def __getitem__(self, key: str) -> Any:
        return decode(key, self._required_text(key), self._replace)

    def __setitem__(self, key: str, value: Any) -> None:
        self._write(encode_attrs({key: value}))

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __contains__(self, key: object) -> bool:
        return self._text(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._owner.attrs())

    def __len__(self) -> int:
        return len(self._owner.attrs())

    def __repr__(self) -> str:
        return repr(self._all())

    def items(self) -> Any:
        return self._all().items()

    def values(self) -> Any:
        return self._all().values()

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: str, default: Any = _REQUIRED) -> Any:
        if default is not _REQUIRED and key not in self:
            return default
        value = parse(self._required_text(key))
        self._write({key: None})
        return value

    def popitem(self) -> tuple[str, Any]:
        for key in self:
            return key, self.pop(key)
        raise NotFoundError("there are no attributes")

    def update(self, other: Any = (), /, **more: Any) -> None:
        self._write(encode_attrs(dict(other, **more)))

    def clear(self) -> None:
        self._write(dict.fromkeys(self))
