"""The time of the same work on a small store and on a larger one, both wholly in the page cache."""

import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tstore

from .noise import Noise

ROUNDS = 7
SMALL_READS = 2000


def print_heading(title: str) -> None:
    print(f"\n| {title} | Smaller, ms | Larger, ms | Ratio |\n|---|--:|--:|--:|")


def print_ratio(name: str, smaller: Callable[[], object], larger: Callable[[], object], calls: int = 1) -> None:
    """The two take turns, and the median round counts."""

    def milliseconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return 1000 * (time.perf_counter() - start) / calls

    os.sync()
    rounds = [(milliseconds(smaller), milliseconds(larger)) for _ in range(ROUNDS)]
    small, large = (float(f"{statistics.median(times):.3g}") for times in zip(*rounds, strict=True))
    print(f"| {name} | {small:g} | {large:g} | {large / small:.2f} |", flush=True)


def compare_reads(name: str, *stores: tuple[Path, Noise]) -> None:
    """The cache of decoded chunks is off, since it would hold a greater share of the smaller tensor."""
    scans, small_reads = [], []
    for path, noise in stores:
        tensor = tstore.open(path, cache_bytes=0)["x"]
        noise.check_all(tensor)
        scans.append(partial(_scan, tensor, noise.blocks()))
        rows = np.random.default_rng(2).integers(noise.shape[0], size=ROUNDS * SMALL_READS).tolist()
        small_reads.append(map(tensor.__getitem__, rows).__next__)
    print_ratio(f"{name}: scan", scans[0], scans[1])
    print_ratio(f"{name}: one row", small_reads[0], small_reads[1], SMALL_READS)


def _scan(tensor: tstore.Tensor, blocks: list[slice]) -> None:
    for block in blocks:
        tensor[block]


def run(scratch: Path) -> None:
    print_heading("0.5 GiB and 5 GiB")
    storage: Any
    for storage in ("chunked", "mapped"):
        stores = [(scratch / f"{storage}{rows}", Noise(rows, 1024)) for rows in (1 << 17, 10 << 17)]
        for path, noise in stores:
            tstore.open(path, "x").create("x", data=noise, storage=storage)
        compare_reads(storage, *stores)
        for path, _ in stores:
            del tstore.open(path, "r+")["x"]
