"""What a store tells about itself."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class LogEntry:
    """One commit. `changes` has the first 32, each an action and the name of a tensor or tag.

    `regions` has, for each of those tensors that it wrote or appended to, slices around all that it wrote.
    """

    generation: int
    time: datetime
    process: int
    changes: list[tuple[str, str]]
    omitted_changes: int
    message: str = ""
    regions: dict[str, tuple[slice, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Difference:
    """What became of one name between two generations.

    `boxes` hold every element that differs or that only one side has. They are made of the chunks that were written,
    and of a mapped tensor's rows. `attrs` has the keys of the attributes that differ.
    """

    name: str
    kind: Literal["added", "removed", "changed"]
    boxes: list[tuple[slice, ...]]
    attrs: list[str]


@dataclass(frozen=True)
class Held:
    """Data that only this generation still needs. With no tags, an open snapshot or transaction holds it."""

    generation: int
    tags: list[str]
    bytes: int


@dataclass(frozen=True)
class Usage:
    """Where a store's disk space is. The four sizes add up to all of it."""

    live_bytes: int
    held_bytes: int
    dead_bytes: int
    index_bytes: int
    held: list[Held]


@dataclass(frozen=True)
class Damage:
    """A region that cannot be read, or that a repair is not sure of. `tensor` is empty for damage to the index.

    In a chunked tensor, `store[tensor][region] = values` mends it, unless only `tag` has it.
    """

    tensor: str
    region: tuple[slice, ...]
    cause: str
    tag: str | None


@dataclass(frozen=True)
class Traffic:
    """What a push sent, a pull fetched, or `gc` removed."""

    bytes: int
    requests: int
