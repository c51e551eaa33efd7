"""A commit for each row of 256 bytes, beside SQLite with a write-ahead log."""

import multiprocessing
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

import tstore

from .datasets import Array
from .results import Result, median_times, timed


def _time_writers(count: int, write: Callable[[], None]) -> float:
    writers = [multiprocessing.get_context("fork").Process(target=write) for _ in range(count)]

    def run() -> None:
        for writer in writers:
            writer.start()
        for writer in writers:
            writer.join()

    return timed(run)[0]


def _connect(file: Path, sync: bool) -> closing[sqlite3.Connection]:
    database = sqlite3.connect(file, timeout=60, isolation_level=None)
    database.execute("pragma journal_mode=wal")
    database.execute(f"pragma synchronous={'full' if sync else 'off'}")
    return closing(database)


def _compare(folder: Path, rows: Array, writers: int, sync: bool, rounds: int) -> dict[str, float]:
    folder.mkdir()
    expected = sorted(row.tobytes() for row in rows for _ in range(writers))

    def ours(number: int) -> float:
        with tstore.open(folder / str(number), "x", sync=sync) as store:
            log = store.create("log", (0, rows.shape[1]), rows.dtype)

            def write() -> None:
                for row in rows:
                    log.append(row)

            seconds = _time_writers(writers, write)
            if sorted(row.tobytes() for row in log[:]) != expected:
                raise AssertionError("tstore has the wrong rows")
        return seconds / len(expected)

    def sqlite(number: int) -> float:
        file = folder / f"{number}.db"
        with _connect(file, sync) as database:
            database.execute("create table log(row blob)")

        def write() -> None:
            with _connect(file, sync) as database:
                for row in rows:
                    database.execute("insert into log values(?)", (row.tobytes(),))

        seconds = _time_writers(writers, write)
        with _connect(file, sync) as database:
            if sorted(row for (row,) in database.execute("select row from log")) != expected:
                raise AssertionError("SQLite has the wrong rows")
        return seconds / len(expected)

    return median_times(rounds, {"tstore": ours, "SQLite": sqlite})


def compare(scratch: Path, rounds: int) -> list[Result]:
    rows = np.random.default_rng(8).standard_normal((5000, 64), np.float32)
    results = []
    for name, count, writers, sync in [
        ("append a row", 600, 1, True),
        ("the same, from 8 processes", 200, 8, True),
        ("append a row without sync", 5000, 1, False),
    ]:
        times = _compare(scratch / name, rows[:count], writers, sync, rounds)
        results.append(Result("commits", name, times.pop("tstore"), times))
    return results
