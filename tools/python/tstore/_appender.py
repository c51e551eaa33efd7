"""Appending single rows in batches."""

from __future__ import annotations

import multiprocessing.util
from collections.abc import Callable
from typing import Any

from . import _core
from ._values import as_array


class Appender:
    """What `Tensor.appender` gives. It gathers rows in memory, and appends them in one commit.

    That happens when their time is up, when they fill 4 MiB, and when it or its store is closed or Python exits. A
    crash loses the rows that are not yet committed. A flush that fails keeps its rows for the next, and if it was a
    timed one, the next `append` raises its error. Threads may share it; a forked child needs one of its own.
    """

    __slots__ = ("__weakref__", "_as_cells", "_cast", "_dtype", "_native")

    def __init__(
        self,
        tensor: _core.Tensor,
        flush_every: float | None,
        cast: bool,
        as_cells: Callable[[Any, bool], Any] | None = None,
    ) -> None:
        self._native = _core.Appender(tensor, flush_every, cast)
        self._dtype = tensor.dtype
        self._cast = cast
        self._as_cells = as_cells
        self._close_at_end()
        multiprocessing.util.register_after_fork(self, Appender._close_at_end)

    def _close_at_end(self) -> None:
        """Unlike `atexit`, this also runs in a worker of `multiprocessing`, which at its start forgets earlier ones."""
        multiprocessing.util.Finalize(self, self._native.close, exitpriority=0)

    def append(self, row: Any) -> None:
        """Copies one row, whose shape is the tensor's without the first axis. If it raises, the row was not taken."""
        if self._as_cells is None:
            self._native.append(as_array(row, self._dtype, self._cast))
        else:
            self._native.append_cells(self._as_cells(row, self._cast), self._dtype())

    def flush(self) -> None:
        """When it returns, every row so far is committed."""
        self._native.flush()

    def close(self) -> None:
        """Flushes, and then takes no more rows. If it raises, it stays open."""
        self._native.close()

    def __enter__(self) -> Appender:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
