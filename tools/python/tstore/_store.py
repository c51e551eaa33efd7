"""Stores, and their transactions and snapshots."""

from __future__ import annotations

import contextlib
import os
import random
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from . import _core
from ._attrs import FindOwner
from ._catalog import Catalog, Creation, Editor
from ._errors import ConflictError, NotFoundError, UnsupportedError
from ._filling import Filling, fill
from ._nodes import Prepare, Resources
from ._ragged import tensor_of
from ._remotes import reopen_version
from ._reports import Damage, Difference, Held, LogEntry, Traffic, Usage
from ._tensor import Tensor, changes_in_place
from ._values import (
    Mapped,
    PathLike,
    Progress,
    Version,
    as_generation,
    as_optional_tag,
    as_path,
    as_seconds,
    as_tag,
    as_text,
    as_version,
    skips,
)

Mode = Literal["r", "r+", "a", "x"]
_Result = TypeVar("_Result")

_FIRST_RETRY_SECONDS = 1e-4
_LONGEST_RETRY_SECONDS = 0.05

# A long computation that keeps losing gives up, since holding others out for its length would stall them.
_COMPUTING_TRIES = 3
_STALE_ATTRIBUTE = "the attribute {!r} has changed since this value was read; get it again, or change a copy() of it"


def repair(path: PathLike, dry_run: bool = False, *, progress: Progress = None) -> list[Damage]:
    """Rebuilds a store's damaged or missing index. Returns what is lost or uncertain, which is empty if all is back.

    It deletes nothing, and can be interrupted and run again. It raises BusyError while a writer has the store open.
    With `dry_run` it changes nothing.
    """
    return [Damage(*found) for found in _core.repair(as_path(path, "the store to repair"), bool(dry_run), progress)]


def open(
    path: PathLike,
    mode: Mode = "r",
    *,
    sync: bool | None = None,
    threads: int | None = None,
    cache_bytes: int | None = None,
    busy_timeout: float | None = None,
    salvage: bool = False,
    cache_dir: PathLike | None = None,
    cache_dir_bytes: int | None = None,
) -> Store:
    """Opens a store: "r" to read, "r+" to write too, "a" to create it if it is missing, "x" to create a new one.

    `sync` is fixed at creation: by default commits survive power loss, and with False only a killed process.
    `threads` bounds the threads of one call, and `cache_bytes` the decoded chunks kept for later reads.
    `busy_timeout` is how many seconds a call waits for another writer that makes no progress; 30 by default.
    `salvage` opens a store without `sync` even though a reboot damaged it.

    A URL, or a folder that was pushed to, is read lazily, as it is now. `cache_dir` then keeps what was fetched, up to
    `cache_dir_bytes`, which is 10 GiB by default.
    """
    if cache_dir is not None and "://" in os.fsdecode(cache_dir):
        raise UnsupportedError("cache_dir is a local folder, and cannot be a URL")
    options = {
        "threads": threads,
        "cache_bytes": cache_bytes,
        "busy_timeout": as_seconds(busy_timeout),
        "salvage": salvage,
        "cache_dir": None if cache_dir is None else os.path.abspath(cache_dir),
        "cache_dir_bytes": cache_dir_bytes,
    }
    return Store(_core.open(os.fsencode(path), as_text(mode, "the mode"), sync=sync, **options), mode != "r", options)


class Store(Editor):
    """A folder of named tensors, which any number of processes and threads may use at once. Each write is one commit.

    It survives fork and pickling. While a thread has a transaction open, its other writes to it raise ValueError.
    """

    _native: _core.Store

    def __init__(self, native: _core.Store, writable: bool, options: dict[str, Any]) -> None:
        self._native = native
        self._location = os.fsdecode(native.location())
        self._writable = writable
        self._options = options
        self._resources = Resources(None if native.is_remote() else self.path, options["threads"])

    @property
    def path(self) -> Path:
        """The store's folder, as an absolute path."""
        if "://" in self._location and self._native.is_remote():
            raise UnsupportedError(f"{self._location!r} is not a folder; its URL is `location`")
        return Path(self._location)

    @property
    def location(self) -> str:
        """What opens it again: its folder, or its URL."""
        return self._location

    def transaction(self, tag: str | None = None, *, mapped: Mapped = "keep", message: str = "") -> Transaction:
        """Begins a transaction, for use with `with`. `tag` names the generation that it commits, as `tag()` does.

        `log()` shows the `message`, of up to 4,096 bytes.
        """
        return Transaction(
            self._native.transaction(as_optional_tag(tag), skips(mapped), as_text(message, "a message")), self
        )

    def retry(
        self,
        function: Callable[[Transaction], _Result],
        tag: str | None = None,
        *,
        mapped: Mapped = "keep",
        message: str = "",
    ) -> _Result:
        """Runs `function(transaction)` and commits, from the start again after each conflict. Returns its result."""
        pause = _FIRST_RETRY_SECONDS
        while True:
            try:
                with self.transaction(tag, mapped=mapped, message=message) as transaction:
                    return function(transaction)
            except ConflictError:
                time.sleep(pause * random.SystemRandom().uniform(0.5, 1))
                pause = min(2 * pause, _LONGEST_RETRY_SECONDS)

    def snapshot(self, tag: str | int | None = None) -> Snapshot:
        """The store as it is now, at a tag, or at a generation that something still holds; else ExpiredError."""
        if isinstance(tag := as_version(tag), int):
            return Snapshot(self._native.snapshot_at(tag), self, None)
        return Snapshot(self._native.snapshot() if tag is None else self._native.snapshot_of_tag(tag), self, tag)

    def tag(
        self,
        name: str,
        *,
        mapped: Mapped = "keep",
        at: Version | None = None,
        overwrite: bool = False,
        exist_ok: bool = False,
    ) -> int:
        """Keeps today's data under a name, and returns its generation.

        It copies each mapped tensor that is not constant, unless the last such copy is the same, or `mapped="skip"`.
        Tensors that are not persistent are left out. `at` gives another tag, or a generation that something still
        holds, to keep in place of today's. A tag of the same name is moved with `overwrite`, and stays with `exist_ok`.
        """
        return self._native.tag(as_tag(name), skips(mapped), as_version(at), bool(overwrite), bool(exist_ok))

    def tags(self) -> dict[str, int]:
        """Each tag's generation."""
        return self._native.tags()

    def untag(self, name: str) -> None:
        """Removes a tag, and lets go of the data that only it kept. Raises NotFoundError."""
        self._native.untag(as_tag(name))

    def restore(self, tag: str, *, mapped: Mapped = "keep") -> int:
        """Commits a generation equal to the tag's, and returns it. A constant tensor stays constant.

        Mapped elements are copied back in place, so views see them. If the tag lacks any, this raises UnsupportedError
        and names them. With `mapped="skip"` it leaves all mapped tensors that are not constant as they are.
        """
        return self._native.restore(as_tag(tag), skips(mapped))

    def diff(self, old: Version, new: Version | None = None) -> list[Difference]:
        """One entry for each tensor that was added, removed or changed, by name. `new` is by default the newest."""
        return [Difference(*entry) for entry in self._native.diff(as_version(old), as_version(new))]

    def wait(self, after: int, timeout: float | None = None) -> int | None:
        """Returns the newest generation as soon as it is later than `after`, or None after `timeout` seconds."""
        return self._native.wait(as_generation(after), as_seconds(timeout))

    def log(self) -> list[LogEntry]:
        """The last 1,000 commits, oldest first."""
        return [
            LogEntry(generation, datetime.fromtimestamp(seconds, UTC), *rest)
            for generation, seconds, *rest in self._native.log()
        ]

    def usage(self) -> Usage:
        """Where the disk space is."""
        live, held, dead, index, holders = self._native.usage()
        return Usage(live, held, dead, index, [Held(*holder) for holder in holders])

    def verify(self, *, progress: Progress = None) -> list[Damage]:
        """Checks the index, and all data of the newest generation and of every tag.

        Here and in other long calls, `progress` gets the bytes done and the bytes in all. Raising from it cancels.
        """
        return [Damage(*found) for found in self._native.verify(progress)]

    def compact(self, *, progress: Progress = None) -> None:
        """Gives back all dead space now. Writers do most of this as they go."""
        self._native.compact(progress)

    def backup(self, path: PathLike, *, progress: Progress = None) -> None:
        """Copies the newest generation and the tags to a new folder, even while the store is in use.

        From a damaged store it saves all that is healthy, and then raises CorruptError, naming the rest.
        """
        self._native.backup(as_path(path, "a backup's place"), progress)

    def push(
        self,
        url: PathLike,
        tag: str | None = None,
        *,
        prefix: str = "",
        mapped: Mapped = "keep",
        force: bool = False,
        progress: Progress = None,
    ) -> Traffic:
        """Sends what a folder or an S3 bucket lacks of the newest generation and all tags, or only of `tag`.

        It is atomic, and goes on where an interrupted push stopped. `prefix` limits it to the names that start so. A
        mapped tensor that can change raises UnsupportedError, unless `mapped="skip"`. It raises ConflictError if it
        would replace what this store has neither pushed nor pulled, unless `force` is set.
        """
        chosen = (as_optional_tag(tag), as_text(prefix, "a prefix"))
        return Traffic(*self._native.push(os.fsencode(url), *chosen, skips(mapped), bool(force), progress))

    def __reduce__(self) -> tuple[Any, ...]:
        if self._native.is_remote():  # Each copy must read the same version, whatever is pushed meanwhile.
            return (_reopen_remote, (self._location, self._native.id(), self._options, self.generation))
        generation = None
        with contextlib.suppress(ValueError):  # It is closed.
            generation = self.generation
        return (_reopen, (self._location, self._native.id(), self._writable, self._options, generation))

    def __dask_tokenize__(self) -> tuple[object, ...]:
        with self.snapshot() as snapshot:
            if any(changes_in_place(snapshot._native.info(name)) for name in snapshot):
                return ("tstore", uuid.uuid4().hex)
            return ("tstore", self._identity(), snapshot.generation)

    def __repr__(self) -> str:
        return f"<tstore.Store {self._location!r} mode={'r+' if self._writable else 'r'!r}>"

    def _identity(self) -> object:
        return (self._key(), self._writable)

    def _key(self) -> str:
        """A folder that was copied keeps its ID, and two openings of a remote can show different versions."""
        version = self.generation if self._native.is_remote() else ""
        return f"{self._native.id()} {version} {self._location}"

    def _steady(self, tensor: Tensor) -> Tensor:
        snapshot = self.snapshot()
        try:
            return tensor_of(snapshot._native.same_tensor(tensor._native), snapshot)
        except UnsupportedError:
            return tensor

    def _hold(self, tensor: _core.Tensor, held: dict[str, _core.Catalog]) -> _core.Tensor:
        if tensor.mapped() and not tensor.info().constant:
            return tensor
        if self._key() not in held:
            held[self._key()] = self._native.snapshot()
        return held[self._key()].same_tensor(tensor)

    def _all_or_nothing(self, tensor: _core.Tensor, prepare: Prepare) -> None:
        self._refuse_inside_transaction()
        if tensor.mapped():
            return prepare(tensor, {})()

        def write(transaction: Transaction) -> None:
            held: dict[str, _core.Catalog] = {self._key(): self._native.snapshot_at(transaction.generation)}
            prepare(transaction._native.same_tensor(tensor), held)()

        self._compute(write)

    def _create_by(self, create: Creation) -> Tensor:
        self._refuse_inside_transaction()
        holder = self._compute(
            lambda transaction: transaction._create_by(create)
        )  # Or a tensor that is not persistent would be gone.
        return tensor_of(self._native.same_tensor(holder._native), self)

    def _compute(self, function: Callable[[Transaction], _Result]) -> _Result:
        for _ in range(_COMPUTING_TRIES - 1):
            with contextlib.suppress(ConflictError), self.transaction() as transaction:
                return function(transaction)
        with self.transaction() as transaction:
            return function(transaction)

    def _refuse_inside_transaction(self) -> None:
        """For calls that commit a transaction of their own, which this thread's open one could not roll back."""
        self._update_attrs({})

    def _replace_attr(self, find_owner: FindOwner, key: str, old: str, new: str) -> None:
        self._refuse_inside_transaction()
        if not self.retry(lambda transaction: _swap_attr(find_owner(transaction._native), key, old, new)):
            raise ConflictError(_STALE_ATTRIBUTE.format(key))

    def _create_filled(self, name: str, create_empty: Callable[[Editor], list[Filling]]) -> Tensor:
        holders = self._commit_filled(create_empty, lambda now: name in now and now._native.info(name).generation)
        tensor = self[name]
        del holders  # Only now, or a tensor that is not persistent would be gone.
        return tensor

    def _commit_filled(
        self, create_empty: Callable[[Transaction], list[Filling]], relied_on: Callable[[Snapshot], object]
    ) -> list[Filling]:
        """Runs `create_empty` and fills its tensors, in one commit. `relied_on` describes what it looks at.

        A commit that fails loses its data, so none is tried that is known to conflict. The data then stay in their
        transaction, and are copied from there. The sources are read again, once, only if the conflict arises during the
        commit itself.
        """
        self._refuse_inside_transaction()

        def look() -> object:
            with self.snapshot() as now:
                return relied_on(now)

        before, has_lost = look(), False
        while True:
            with contextlib.closing(self.transaction()) as first:
                fillings = create_empty(first)
                fill(fillings, self.path)
                if has_lost or look() != before:
                    return self._commit_copies(create_empty, {tensor.name: tensor for tensor, _ in fillings})
                with contextlib.suppress(ConflictError):
                    first.commit()
                    return fillings
            has_lost = True

    def _commit_copies(
        self, create_empty: Callable[[Transaction], list[Filling]], filled: dict[str, Tensor]
    ) -> list[Filling]:
        def copy(transaction: Transaction) -> list[Filling]:
            fillings = [(tensor, filled.get(tensor.name, source)) for tensor, source in create_empty(transaction)]
            fill(fillings, self.path)
            return fillings

        return self.retry(copy)


class Transaction(Editor):
    """Changes that are committed together when the `with` block ends, or not at all if it raises.

    It reads its own writes, and may exceed memory. Its commit raises ConflictError if another commit changed anything
    that it read. It cannot use the existing elements of a mapped tensor that is not constant.
    """

    _native: _core.Transaction

    def __init__(self, native: _core.Transaction, store: Store) -> None:
        self._native = native
        self._store = store
        self._resources = store._resources
        self._ended = False
        self._committed: int | None = None

    @property
    def generation(self) -> int:
        """The generation that it reads, and after its commit the one that it made."""
        return self._native.generation() if self._committed is None else self._committed

    def commit(self) -> int:
        """Commits now, and returns the new generation. The transaction and its tensors are then closed."""
        self._ended = True
        self._committed = self._native.commit()
        return self._committed

    def tag(
        self,
        name: str,
        *,
        mapped: Mapped = "keep",
        at: Version | None = None,
        overwrite: bool = False,
        exist_ok: bool = False,
    ) -> None:
        """As the store's, and part of the commit. Without `at`, it names the generation that the commit makes."""
        self._native.tag(as_tag(name), skips(mapped), as_version(at), bool(overwrite), bool(exist_ok))

    def untag(self, name: str) -> None:
        """As the store's, and part of the commit."""
        self._native.untag(as_tag(name))

    def close(self) -> None:
        """Rolls back."""
        self._ended = True
        self._native.close()

    def __exit__(self, *exception: object) -> None:
        if exception[0] is None and not self._ended:
            self.commit()
        else:
            self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a transaction and its tensors cannot be pickled: they belong to one process")

    def _identity(self) -> object:
        return uuid.uuid4().hex

    def _replace_attr(self, find_owner: FindOwner, key: str, old: str, new: str) -> None:
        if not _swap_attr(find_owner(self._native), key, old, new):
            raise ValueError(_STALE_ATTRIBUTE.format(key))  # No conflict, since a retry would do the same again.

    def _create_filled(self, name: str, create_empty: Callable[[Editor], list[Filling]]) -> Tensor:
        fillings = create_empty(self)
        with self._rolled_back_on_failure():
            fill(fillings, self._resources.folder)
        return self[name]

    def _create_by(self, create: Creation) -> Tensor:
        tensor, fill_it = create(self)
        with self._rolled_back_on_failure():
            fill_it()
        return tensor

    def _all_or_nothing(self, tensor: _core.Tensor, prepare: Prepare) -> None:
        write = prepare(tensor, {})
        with self._rolled_back_on_failure():
            write()

    @contextlib.contextmanager
    def _rolled_back_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._native.close()
            raise


class Snapshot(Catalog):
    """A read-only store as of one generation, whose data it keeps on disk until it is closed or dropped.

    It survives fork and pickling while the original is open or its generation is tagged, and otherwise raises
    ExpiredError. Opening a mapped tensor that is not constant raises UnsupportedError, unless its tag has a copy.
    """

    _native: _core.Snapshot

    def __init__(self, native: _core.Snapshot, store: Store, tag: str | None = None) -> None:
        self._native = native
        self._tag = tag
        self._generation = native.generation()
        self._resources = store._resources
        self._origin = (store._location, store._native.id(), False, store._options)
        self._is_remote = store._native.is_remote()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_remote:
            url, store_id, _, options = self._origin
            return (_reopen_remote_snapshot, (url, store_id, options, self._generation, self._tag))
        return (_reopen_snapshot, (self._origin, self._generation, self._tag))

    def __repr__(self) -> str:
        return f"<tstore.Snapshot {self._origin[0]!r} generation={self._generation}>"

    def _identity(self) -> object:
        return (*self._origin[:2], self._generation)


def _swap_attr(owner: _core.Editor | _core.Tensor, key: str, old: str, new: str) -> bool:
    if owner.attr(key) != old:
        return False
    owner.update_attrs({key: new})
    return True


def _reopen(path: str, store_id: str, writable: bool, options: dict[str, Any], generation: int | None = None) -> Store:
    """The generation is in the pickle for Dask, which names an object that holds a store by the hash of its pickle."""
    store = open(path, "r+" if writable else "r", **options)
    if store._native.id() != store_id:
        raise NotFoundError(f"the store that was at {path!r} has been replaced by another")
    return store


def _reopen_remote(url: str, store_id: str, options: dict[str, Any], generation: int) -> Store:
    return Store(reopen_version(url, store_id, options, generation), False, options)


def _reopen_remote_snapshot(
    url: str, store_id: str, options: dict[str, Any], generation: int, tag: str | None
) -> Snapshot:
    store = _reopen_remote(url, store_id, options, generation)
    return Snapshot(store._native.snapshot(), store, tag)


def _reopen_snapshot(origin: tuple[str, str, bool, dict[str, Any]], generation: int, tag: str | None) -> Snapshot:
    store = _reopen(*origin)
    with contextlib.suppress(NotFoundError):
        if tag is not None and (tagged := store.snapshot(tag)).generation == generation:
            return tagged
    return Snapshot(store._native.snapshot_at(generation), store)
