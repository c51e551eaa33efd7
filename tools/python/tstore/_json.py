"""Attributes' values as JSON text, and back as dicts and lists that store their own changes."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ._typed_json import from_json, to_json


def plain(value: Any) -> Any:
    """A deep copy, as it would read back, whose dicts and lists are Python's own."""
    return from_json(to_json(value))


def parse(text: str) -> Any:
    return from_json(json.loads(text))


def encode(key: str, value: Any) -> str:
    try:
        return json.dumps(to_json(value), allow_nan=False, ensure_ascii=False)
    except ValueError as error:
        raise ValueError(f"cannot store the attribute {key!r}: {error}") from None


def decode(key: str, text: str, replace: Callable[[str, str, str], None]) -> Any:
    """A change anywhere inside the result calls `replace(key, old_text, new_text)`, and is undone if that raises."""
    value = parse(text)
    if not isinstance(value, dict | list):
        return value
    # PyYAML goes by exact types, where other serializers take any dict or list.
    if yaml := sys.modules.get("yaml"):
        for dumper in (yaml.SafeDumper, yaml.Dumper):
            dumper.add_representer(StoredDict, dumper.represent_dict)
            dumper.add_representer(StoredList, dumper.represent_list)
    return _Attribute(key, text, value, replace).value


class _Attribute:
    """What all the containers in one value share."""

    def __init__(self, key: str, text: str, value: Any, replace: Callable[[str, str, str], None]) -> None:
        self._key = key
        self._text = text
        self._replace = replace
        self.value = self.adopt(value)

    def adopt(self, value: Any) -> Any:
        if getattr(value, "_attribute", None) is self:
            return value
        adopted: StoredDict | StoredList
        if isinstance(value, Mapping):
            adopted = StoredDict({key: self.adopt(item) for key, item in value.items()})
        elif isinstance(value, list | tuple):
            adopted = StoredList(map(self.adopt, value))
        else:
            stored = plain(value)
            return self.adopt(stored) if isinstance(stored, dict | list) else stored
        adopted._attribute = self
        return adopted

    def store(self) -> None:
        text = encode(self._key, self.value)
        # Another writer may have spelled the same value differently.
        if text != encode(self._key, parse(self._text)):
            self._replace(self._key, self._text, text)
            self._text = text


def _storing(method: Callable[..., Any]) -> Any:
    def change(self: "StoredDict | StoredList", /, *arguments: Any, **keywords: Any) -> Any:
        if self._attribute is None:  # Made by code that copies a container by calling its type.
            return method(self, *arguments, **keywords)
        before = self._contents(lambda item: item)
        try:
            result = method(self, *arguments, **keywords)
            self._attribute.store()
        except BaseException:
            self._reset(before)
            raise
        self._reset(self._contents(self._attribute.adopt))
        return result

    return change


class StoredDict(dict[str, Any]):
    """A dict in an attribute. Its copies and pickles are plain, all the way down."""

    _attribute: _Attribute | None = None

    __setitem__ = _storing(dict.__setitem__)
    __delitem__ = _storing(dict.__delitem__)
    __ior__ = _storing(dict.__ior__)
    clear = _storing(dict.clear)
    pop = _storing(dict.pop)
    popitem = _storing(dict.popitem)
    update = _storing(dict.update)

    def setdefault(self, key: str, default: Any = None, /) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def copy(self) -> Any:
        return plain(self)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return (dict, (plain(self),))

    def _contents(self, convert: Callable[[Any], Any]) -> Any:
        return {key: convert(item) for key, item in self.items()}

    def _reset(self, contents: Any) -> None:
        if list(self) != list(contents):  # Otherwise a loop over its items can go on.
            super().clear()
        super().update(contents)


class StoredList(list[Any]):
    """A list in an attribute. Its copies and pickles are plain, all the way down."""

    _attribute: _Attribute | None = None

    __setitem__ = _storing(list.__setitem__)
    __delitem__ = _storing(list.__delitem__)
    __iadd__ = _storing(list.__iadd__)
    __imul__ = _storing(list.__imul__)
    append = _storing(list.append)
    clear = _storing(list.clear)
    extend = _storing(list.extend)
    insert = _storing(list.insert)
    pop = _storing(list.pop)
    remove = _storing(list.remove)
    reverse = _storing(list.reverse)
    sort = _storing(list.sort)

    def copy(self) -> Any:
        return plain(self)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return (list, (plain(self),))

    def _contents(self, convert: Callable[[Any], Any]) -> Any:
        return [convert(item) for item in self]

    def _reset(self, contents: Any) -> None:
        super().__setitem__(slice(None), contents)
