"""Writes that are synced, beside the least that any program must do to make the same bytes durable."""

import os
import shutil
import subprocess
from pathlib import Path

import lmdb
import numpy as np

import tstore

from .results import Result, median_times, timed

COMMITS = 200


def _small_write(scratch: Path, rounds: int) -> Result:
    rows = np.random.default_rng(6).standard_normal((COMMITS, 1024), np.float32)
    tensor = tstore.open(scratch / "small", "x").create("x", rows.shape, rows.dtype, chunks=(1, 1024))

    def ours(number: int) -> float:
        values = rows + number
        seconds = sum(timed(lambda: tensor.write(i, values[i]))[0] for i in range(COMMITS))  # noqa: B023
        np.testing.assert_array_equal(tensor[:], values)
        return seconds / COMMITS

    with (scratch / "log").open("wb", buffering=0) as log, lmdb.open(str(scratch / "lmdb")) as index:

        def append_and_commit(i: int) -> None:
            log.write(rows[i].data)
            os.fdatasync(log)
            with index.begin(write=True) as transaction:
                transaction.put(i.to_bytes(16), log.tell().to_bytes(32))

        def floor(_: int) -> float:
            return timed(lambda: [append_and_commit(i) for i in range(COMMITS)])[0] / COMMITS  # type: ignore[func-returns-value]

        times = median_times(rounds, {"tstore": ours, "fdatasync + LMDB": floor})
    return Result("durable", "write 4 KiB", times.pop("tstore"), times)


def _bulk_import(scratch: Path, rounds: int) -> Result:
    data = np.arange(1 << 28, dtype=np.uint32)
    source, copy, store = scratch / "source.npy", scratch / "copy.npy", scratch / "bulk"
    np.save(source, data)
    os.sync()

    def ours(_: int) -> float:
        seconds = timed(lambda: tstore.import_file(store, source, storage="mapped"))[0]
        if not np.array_equal(tstore.open(store)["source"].view(), data):
            raise AssertionError("the import gave wrong values")
        shutil.rmtree(store)
        return seconds

    def cp(_: int) -> float:
        command = ["sh", "-c", 'cp --reflink=never "$0" "$1" && sync "$1"', str(source), str(copy)]
        seconds = timed(lambda: subprocess.check_call(command))[0]
        copy.unlink()
        return seconds

    times = median_times(rounds, {"tstore": ours, "cp + sync": cp})
    source.unlink()
    return Result("durable", "import 1 GiB of .npy as mapped", times.pop("tstore"), times)


def compare(scratch: Path, rounds: int) -> list[Result]:
    return [_small_write(scratch, rounds), _bulk_import(scratch, rounds)]
