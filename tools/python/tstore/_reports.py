"""What a store tells about itself."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class LogEntry:
    """One commit. `changes` has the first 32, each an action and the name of a tensor or tag."""

    generation: int
    time: datetime
    process: int
    changes: list[tuple[str, str]]
    omitted_changes: int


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
