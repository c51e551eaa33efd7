"""Reading a newly opened 2 GiB array that is not in the page cache."""

import mmap
import os
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tstore

from .contenders import Contender, Mapped, Memmap
from .datasets import Array
from .limits import disk_rate
from .results import Result, median_times, timed

ELEMENTS = 1 << 29
SCAN_PIECES = 16


def _evict(file: Path) -> None:
    with file.open("rb") as opened:
        os.fdatasync(opened)
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if int(subprocess.check_output(["fincore", "--noheadings", "--output=PAGES", file])) != 0:
        raise RuntimeError(f"{file} stays in memory; give --scratch a folder on a disk")


def _gather(random: np.random.Generator, shape: tuple[int, ...]) -> list[Any]:
    return [random.choice(shape[0], 4096, replace=False)]


def _slab(random: np.random.Generator, shape: tuple[int, ...]) -> list[Any]:
    start = 256 * int(random.integers(shape[1] // 256))
    return [np.s_[:, start : start + 256]]


def _scan(random: np.random.Generator, shape: tuple[int, ...]) -> list[Any]:
    start, rows = int(random.integers(shape[0] // 2)), shape[0] // 2 // SCAN_PIECES
    return [np.s_[start + piece * rows : start + (piece + 1) * rows] for piece in range(SCAN_PIECES)]


def _compare(
    model: Array, make_keys: Callable[[np.random.Generator, tuple[int, ...]], list[Any]], file: Path, rounds: int
) -> dict[str, float]:
    """Both read the same file, so neither has the better place on the disk."""

    def turn(contender: Contender, open_array: Callable[[], Any], number: int) -> float:
        _evict(file)
        seconds, contender.array = timed(open_array)
        for key in make_keys(np.random.default_rng(number), model.shape):
            took, found = timed(partial(contender.read, key))
            seconds += took
            if not np.array_equal(found, model[key]):
                raise AssertionError(f"{contender.name} gave wrong values for {key}")
        contender.close()
        return seconds

    ours = partial(turn, Mapped(), lambda: tstore.open(file.parent.parent)["x"])
    theirs = partial(turn, Memmap(), lambda: np.load(file, mmap_mode="r").view(np.ndarray))
    return median_times(rounds, {Mapped.name: ours, Memmap.name: theirs})


def compare(scratch: Path, rounds: int) -> list[Result]:
    elements = np.arange(ELEMENTS, dtype=np.uint32)
    results = []
    for name, row_length, make_keys, pattern, request_bytes, disk_bytes in [
        ("gather 4,096 rows of 4 KiB", 1024, _gather, "randread", mmap.PAGESIZE, 4096 * mmap.PAGESIZE),
        ("1 KiB of each 256 KiB row", 65536, _slab, "randread", mmap.PAGESIZE, 8192 * mmap.PAGESIZE),
        ("scan 1 GiB", 1024, _scan, "read", 1 << 20, 1 << 30),
    ]:
        model = elements.reshape(-1, row_length)
        Mapped().write(scratch / "cold", model)
        (file,) = (scratch / "cold").rglob("*.npy")
        times = _compare(model, make_keys, file, rounds)
        limit = disk_bytes / disk_rate(file, pattern, request_bytes)
        results.append(Result("cold", name, times.pop(Mapped.name), times, limit))
        shutil.rmtree(scratch / "cold")
    return results
