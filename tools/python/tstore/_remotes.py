"""Pulling from a remote, collecting its garbage, and finding a version of it again after pickling."""

import functools
import os
from typing import Any

from . import _core
from ._errors import NotFoundError
from ._reports import Traffic
from ._values import PathLike, Progress, as_optional_tag


def pull(
    url: PathLike, path: PathLike, tag: str | None = None, *, force: bool = False, progress: Progress = None
) -> Traffic:
    """Creates or updates the store at `path` from a remote: its newest version and all its tags, or only `tag`.

    It fetches only what differs, and goes on where an interrupted pull stopped. It raises ConflictError if that would
    undo the store's own changes, unless `force` discards them.
    """
    return Traffic(*_core.pull(os.fsencode(url), os.fspath(path), as_optional_tag(tag), bool(force), progress))


def gc(url: PathLike, *, now: bool = False) -> Traffic:
    """Removes what neither a remote's newest version, a tag, nor a version replaced in the last 24 hours needs.

    With `now` those last go too, and their readers get ExpiredError. It is safe beside a push.
    """
    return Traffic(*_core.gc(os.fsencode(url), bool(now)))


def reopen_version(url: str, store_id: str, options: dict[str, Any], generation: int) -> _core.Store:
    """A handle that can be closed without harm to the others."""
    return _shared_version(url, store_id, tuple(options.items()), generation).remote_at(generation)


@functools.lru_cache(maxsize=8)
def _shared_version(url: str, store_id: str, options: tuple[tuple[str, Any], ...], generation: int) -> _core.Store:
    """A worker unpickles a tensor for each task, and must not fetch the manifest and the maps each time."""
    remote = _core.open(os.fsencode(url), "r", **dict(options))
    if remote.id() != store_id:
        raise NotFoundError(f"the remote that was at {url!r} has been replaced by another")
    return remote.remote_at(generation)
