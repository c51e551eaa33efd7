"""One Dask array, cut along its first axis into parts that each live in one host's local store."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
from distributed.comm import get_address_host
from numpy.typing import NDArray

from ._blocks import carries_checksum
from ._catalog import Catalog
from ._errors import Error, ExistsError, NotFoundError, UnsupportedError
from ._store import Transaction, open
from ._values import PathLike

_MANIFEST_FORMAT = 1
_HOST_CHECK_SECONDS = 1.0
# Dask takes tasks with fewer inputs for the start of a graph, and spreads them over all workers.
_FEWEST_ANCHORS = 5
# The attribute in which a part names its manifest, so that a job replaces only its own tensors.
_OWNER = "_manifest"


@dataclass(frozen=True)
class _Part:
    host: str
    store: str
    tensor: str
    tag: str
    start: int
    stop: int

    def __str__(self) -> str:
        return f"rows {self.start}:{self.stop} of {self.tensor!r}, in {self.store!r} on {self.host}"

    @property
    def draft(self) -> str:
        """The tensor's name until it is complete."""
        return f"{self.tag}.partial"


def write_partitioned(
    array: da.Array,
    manifest: PathLike,
    stores: Mapping[str, PathLike],
    name: str = "data",
    *,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Computes `array` on the current Dask client, and stores a run of its rows on each host as the tensor `name`.

    `stores` gives each host's local store, by the host in its workers' addresses. `options` go to `Store.create`. The
    manifest, a small JSON file, is replaced last, so after a failure it still gives the previous version; after success
    that version is removed. Only one job may write a manifest at a time. A tensor `name` that was not written for this
    manifest is an ExistsError, unless `overwrite` is set.
    """
    if array.ndim == 0 or not stores or np.isnan(array.shape).any():
        raise ValueError("a partitioned array needs an axis, a known shape and at least one store")
    client = distributed.get_client()
    previous = _read_manifest(manifest)[1] if os.path.exists(manifest) else []
    parts = _plan_parts(array.chunks[0], stores, name)
    owner = os.path.realpath(manifest)
    options["attrs"] = {**(options.get("attrs") or {}), _OWNER: owner}
    _check_stores_differ(client, parts)
    try:
        for part in parts:
            shape = (part.stop - part.start, *array.shape[1:])
            _call_on_host(client, part, _begin, owner, overwrite, shape, array.dtype, options)
        # Dask's optimization forgets where a task should run, so the writes are added after it.
        (optimized,) = dask.optimize(array)
        writes = [_writes(optimized[part.start : part.stop], part) for part in parts]
        client.gather(client.compute(writes, optimize_graph=False))
        for part in parts:
            _call_on_host(client, part, _finish, owner, overwrite)
    except BaseException:
        _discard_all(client, parts)
        raise
    layout = {"format": _MANIFEST_FORMAT, "dtype": array.dtype.name, "chunks": array.chunks}
    _replace_file(Path(manifest), json.dumps({**layout, "parts": [asdict(part) for part in parts]}))
    _discard_all(client, previous)


def open_partitioned(manifest: PathLike) -> da.Array:
    """A lazy Dask array whose reads run on the hosts that hold the data.

    If a host has no worker, this or the computation raises NotFoundError, naming the part.
    """
    layout, parts = _read_manifest(manifest)
    client = distributed.get_client()
    for part in parts:
        _check_host(client, part)
    row_chunks, *other_chunks = map(tuple, layout["chunks"])
    meta = np.empty((0,) * len(layout["chunks"]), layout["dtype"])
    starts = [0, *itertools.accumulate(row_chunks)]
    arrays = []
    for part in parts:
        rows = tuple(
            size for start, size in zip(starts, row_chunks, strict=False) if size and part.start <= start < part.stop
        )
        chunks = (rows or (0,), *other_chunks)
        arrays.append(da.map_blocks(_read_block, part=part, anchors=_anchors(client, part), chunks=chunks, meta=meta))
    return da.concatenate(arrays)


def _plan_parts(row_chunks: Sequence[int], stores: Mapping[str, PathLike], name: str) -> list[_Part]:
    starts = [0, *itertools.accumulate(row_chunks)]
    edges = [starts[len(row_chunks) * i // len(stores)] for i in range(len(stores) + 1)]
    tag = f"{name}@{uuid.uuid4().hex}"
    parts = [
        _Part(host, os.fspath(store), name, tag, start, stop)
        for (host, store), (start, stop) in zip(stores.items(), itertools.pairwise(edges), strict=True)
    ]
    return [part for part in parts if part.stop > part.start] or parts[:1]


def _check_stores_differ(client: distributed.Client, parts: Sequence[_Part]) -> None:
    seen: dict[str, _Part] = {}
    for part in parts:
        first = seen.setdefault(_call_on_host(client, part, _identify), part)
        if first is not part:
            raise ValueError(f"{first.host} and {part.host} share the store {part.store!r}; give each host its own")


def _read_manifest(path: PathLike) -> tuple[dict[str, Any], list[_Part]]:
    layout = json.loads(Path(path).read_text(encoding="utf-8"))
    if not isinstance(layout, dict) or layout.get("format") != _MANIFEST_FORMAT:
        raise UnsupportedError(f"{os.fspath(path)!r} is not a manifest of format {_MANIFEST_FORMAT}")
    return layout, [_Part(**part) for part in layout["parts"]]


def _replace_file(path: Path, text: str) -> None:
    unfinished = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
    with unfinished.open("x", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _anchors(client: distributed.Client, part: _Part) -> list[distributed.Future]:
    """Empty results on the part's host. Dask runs a task where its inputs are, and no optimization forgets those."""
    workers = [worker for worker in client.nthreads() if get_address_host(worker) == part.host]
    name = f"tstore-anchor-{uuid.uuid4().hex}"
    return [
        client.submit(int, key=(name, number), workers=[worker], allow_other_workers=True)
        for number, worker in zip(range(max(len(workers), _FEWEST_ANCHORS)), itertools.cycle(workers))
    ]


def _check_host(client: distributed.Client, part: _Part) -> None:
    if part.host not in map(get_address_host, client.nthreads()):
        raise NotFoundError(f"the cluster has no worker on the host of a part: {part}")


def _call_on_host(client: distributed.Client, part: _Part, function: Callable[..., Any], *arguments: Any) -> Any:
    future = client.submit(function, part, *arguments, workers=[part.host], pure=False)
    while True:
        _check_host(client, part)
        with contextlib.suppress(TimeoutError):
            return future.result(_HOST_CHECK_SECONDS)


def _call_from_task(part: _Part, function: Callable[..., Any], *arguments: Any) -> Any:
    """Dask may run a task elsewhere than we prefer. The store is then used through another task, on its host."""
    if get_address_host(distributed.get_worker().address) == part.host:
        return function(part, *arguments)
    with distributed.worker_client() as client:
        return _call_on_host(client, part, function, *arguments)


def _key_of(block_info: dict[Any, Any], which: int | None) -> tuple[slice, ...]:
    return tuple(slice(start, stop) for start, stop in block_info[which]["array-location"])


def _writes(rows: da.Array, part: _Part) -> da.Array:
    # Only a preference: a task restricted to a host that has died would wait for ever, where this one can fail.
    with dask.annotate(workers=[part.host], allow_other_workers=True):
        return da.map_blocks(
            _write_block, rows, part=part, chunks=(1,) * rows.ndim, meta=np.empty((0,) * rows.ndim, bool)
        )


def _write_block(block: NDArray[Any], part: _Part, block_info: dict[Any, Any]) -> NDArray[Any]:
    _call_from_task(part, _write, _key_of(block_info, 0), block)
    return np.ones((1,) * block.ndim, bool)


def _read_block(part: _Part, anchors: object, block_info: dict[Any, Any]) -> Any:
    return _call_from_task(part, _read, _key_of(block_info, None))


# These run on the part's host. Dask may run any of them twice.


def _identify(part: _Part) -> str:
    with open(part.store, "a") as store:
        return store._native.id()


def _check_replaceable(part: _Part, catalog: Catalog, owner: str, overwrite: bool) -> None:
    if not overwrite and part.tensor in catalog and catalog[part.tensor].attrs.get(_OWNER) != owner:
        raise ExistsError(f"cannot write {part}: another tensor has that name; choose a name, or set overwrite")


def _begin(
    part: _Part, owner: str, overwrite: bool, shape: tuple[int, ...], dtype: np.dtype[Any], options: dict[str, Any]
) -> None:
    with open(part.store, "r+") as store:
        _check_replaceable(part, store, owner, overwrite)
        for name in store.keys(f"{part.tensor}@"):
            if name.endswith(".partial") and store[name].attrs.get(_OWNER) == owner:
                del store[name]  # Left by a job that failed while this host was down.
        store.create(part.draft, shape, dtype, **options)


def _write(part: _Part, key: tuple[slice, ...], block: NDArray[Any]) -> None:
    with open(part.store, "r+") as store:
        store[part.draft][key] = block


def _finish(part: _Part, owner: str, overwrite: bool) -> None:
    def publish(transaction: Transaction) -> None:
        _check_replaceable(part, transaction, owner, overwrite)
        transaction[part.draft].freeze()  # So that the tag covers mapped storage too.
        if part.tensor in transaction:
            del transaction[part.tensor]
        transaction.rename(part.draft, part.tensor)

    with open(part.store, "r+") as store:
        if part.tag not in store.tags():
            store.retry(publish, part.tag, mapped="skip")


def _read(part: _Part, key: tuple[slice, ...]) -> Any:
    try:
        with open(part.store) as store, store.snapshot(part.tag) as snapshot:
            tensor = snapshot[part.tensor]
            if carries_checksum(key, tensor.shape):
                tensor._native.verify_checksum()
            return tensor[key]
    except Error as error:
        raise type(error)(f"cannot read {part}: {error}") from None


def _discard(part: _Part) -> None:
    with open(part.store, "r+") as store:
        if part.draft in store:
            del store[part.draft]
        with contextlib.suppress(NotFoundError):
            store.untag(part.tag)


def _discard_all(client: distributed.Client, parts: Sequence[_Part]) -> None:
    for part in parts:
        with contextlib.suppress(Error):
            _call_on_host(client, part, _discard)
