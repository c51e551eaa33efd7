"""The calls on a remote that need no open store. `Store.push` makes one, and `open` reads one."""

import os

from . import _core
from ._reports import Traffic
from ._values import PathLike


def pull(url: PathLike, path: PathLike, tag: str | None = None, *, force: bool = False) -> Traffic:
    """Creates or updates the store at `path` from a remote: its newest version and all its tags, or only `tag`.

    It fetches only what differs, and goes on where an interrupted pull stopped. It raises ConflictError if that would
    undo the store's own changes, unless `force` discards them.
    """
    return Traffic(*_core.pull(os.fsencode(url), path, tag, bool(force)))


def gc(url: PathLike, *, now: bool = False) -> Traffic:
    """Removes what neither a remote's newest version, a tag, nor a version replaced in the last 24 hours needs.

    With `now` those last go too, and their readers get ExpiredError. It is safe beside a push.
    """
    return Traffic(*_core.gc(os.fsencode(url), bool(now)))
