"""What an adapter tells an import: a file's arrays, and how to read a box of each."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._cells import as_strings, is_string_type
from .._typed_json import to_json

Key = tuple[slice, ...]


@dataclass
class Array:
    name: str
    dtype: np.dtype[Any] | None = None
    shape: tuple[int | None, ...] = ()
    # Gives an ndarray, or cells as the extension module takes them. Of cells it may give only the first rows.
    read: Callable[[Key], Any] | None = None
    dims: Sequence[str] = ()
    # Each value is JSON text.
    attrs: dict[str, str] = field(default_factory=dict)
    skip_reason: str | None = None
    # Whether the name, which may be empty, goes after the file's stem.
    follows_stem: bool = False
    # Whether it must be read front to back, and the shape of the pieces in which it is stored.
    sequential: bool = False
    block: tuple[int, ...] = ()


class Source:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.attrs: dict[str, str] = {}
        # What is no data: its name, and why it is left out.
        self.left_out: list[tuple[str, str]] = []

    def read(self, index: int, origin: Sequence[int], shape: Sequence[int]) -> Any:
        array = self.arrays[index]
        assert array.read is not None
        return array.read(tuple(slice(start, start + count) for start, count in zip(origin, shape, strict=True)))

    def set_attr(self, attrs: dict[str, str], key: str, value: Any) -> None:
        try:
            attrs[key] = json.dumps(to_json(value))
        except (TypeError, ValueError):
            self.left_out.append((key, f"JSON cannot hold this attribute's value, {value!r:.60}"))


def is_chosen(name: str, only: Sequence[str]) -> bool:
    """Whether the import may want it, or anything under it."""
    return not only or any(
        f"{name}/".startswith(f"{wanted.rstrip('/')}/") or wanted.startswith(f"{name}/") for wanted in only
    )


def read_box(array: NDArray[Any], key: Key) -> Any:
    """Of an array in memory."""
    box = array[key] if key else array
    return as_strings(box) if is_string_type(box.dtype) else box
