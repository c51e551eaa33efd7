"""Computing Dask arrays into a transaction's tensors: one pass over their joint graph, in bounded memory.

A transaction belongs to one process, so the tasks only hand over their blocks, and the calling thread writes them.
"""

import contextlib
import itertools
import math
import tempfile
import uuid
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT

from ._blocks import blocks_around
from ._foreign import complete, is_instance
from ._grid import Key
from ._spill import SpillingDict
from ._tensor import Tensor

_BLOCK_BYTES = 128 << 20
_RESIDENT_BYTES = 256 << 20
# A task whose client has died, or that runs twice, must not wait for ever.
_LONGEST_TURN_SECONDS = 60


@dataclass(frozen=True)
class _Block:
    target: int
    key: Key
    elements: Any


def compute_into(fillings: Sequence[tuple[Tensor, da.Array]], spill_folder: Path | None) -> None:
    """Uses Dask's current scheduler. Results that a local one must keep for later tasks may go to `spill_folder`."""
    arrays = [_in_whole_chunks(array, tensor) for tensor, array in fillings]

    def write(block: _Block) -> None:
        wanted = tuple(part.stop - part.start for part in block.key)
        if block.elements.shape != wanted:  # It might be broadcast.
            raise ValueError(f"Dask computed a block of shape {block.elements.shape} where it promised {wanted}")
        fillings[block.target][0][block.key] = block.elements

    schedule = dask.base.get_scheduler(collections=arrays)
    client = getattr(schedule, "__self__", None)
    if is_instance(client, "distributed", "Client"):
        _compute_on_cluster(client, arrays, write)
    else:
        _compute_locally(schedule, arrays, write, spill_folder)


def _in_whole_chunks(array: da.Array, tensor: Tensor) -> da.Array:
    """Otherwise each chunk would be stored again for each block that touches it."""
    steps = tensor.chunks or [1] * array.ndim
    if all(size % step == 0 for sizes, step in zip(array.chunks, steps, strict=True) for size in sizes[:-1]):
        return array
    block = blocks_around(tensor, array.chunksize, max(_BLOCK_BYTES, math.prod(array.chunksize) * array.itemsize))
    # Joining blocks can drop their masks.
    return array.map_blocks(complete, meta=array._meta).rechunk(block, method="tasks")


def _graph(arrays: Sequence[da.Array], turns: str | None = None) -> tuple[Any, list[Hashable]]:
    """A graph with a task for each block that gives a _Block, and the keys of those tasks."""
    name = f"tstore-block-{uuid.uuid4().hex}"
    tasks: dict[Hashable, Any] = {}
    for target, array in enumerate(arrays):
        positions = itertools.product(*map(range, array.numblocks))
        for position, key in zip(positions, da.core.slices_from_chunks(array.chunks), strict=True):
            tasks[name, len(tasks)] = (partial(_hand_over, target, key, turns), (array.name, *position))
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=arrays)
    return arrays[0].__dask_optimize__(graph, list(tasks)), list(tasks)


def _hand_over(target: int, key: Key, turns: str | None, elements: Any) -> _Block:
    """`turns` names a queue. Unpickling one waits for the event loop, which deadlocks while Dask tokenizes a graph."""
    block = _Block(target, key, np.asarray(complete(elements)))
    if turns is not None:
        import distributed

        with contextlib.closing(distributed.Queue(turns)) as queue, contextlib.suppress(TimeoutError):
            queue.get(timeout=_LONGEST_TURN_SECONDS)
    return block


class _Results(SpillingDict):
    """Where a local scheduler puts each task's result. It starts no further task while a block is being written."""

    write: Callable[[_Block], None]

    def __setitem__(self, key: Hashable, value: Any) -> None:
        if isinstance(value, _Block):
            self.write(value)
            value = None
        super().__setitem__(key, value)


def _compute_locally(
    schedule: Callable[..., Any], arrays: Sequence[da.Array], write: Callable[[_Block], None], spill_folder: Path | None
) -> None:
    graph, keys = _graph(arrays)
    constants = {id(getattr(node, "value", node)) for node in graph.values()}
    threads = dask.config.get("num_workers", None) or CPU_COUNT
    with tempfile.TemporaryFile(dir=dask.config.get("temporary-directory", None) or spill_folder) as file:
        results = _Results(file, _RESIDENT_BYTES, 2 * threads, constants)
        results.write = write
        for block in schedule(graph, keys, cache=results):
            if block is not None:  # Another project's scheduler may keep its results to itself until the end.
                write(block)


def _compute_on_cluster(client: Any, arrays: Sequence[da.Array], write: Callable[[_Block], None]) -> None:
    """Each block takes a turn from a queue and its write gives one back, so the workers cannot run far ahead."""
    import distributed

    threads = max(1, sum(client.nthreads().values()))
    turns = distributed.Queue(client=client)
    for _ in range(2 * threads):
        turns.put(None)
    futures = client.get(*_graph(arrays, turns.name), sync=False)
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            write(future.result())
            future.release()
            turns.put(None)
    except BaseException:
        client.cancel(futures)
        for _ in range(threads):  # For the tasks that are running, so the queue has to stay.
            turns.put(None)
        raise
    turns.close()
