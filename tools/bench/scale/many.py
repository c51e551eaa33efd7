"""A million tensors, and ten million chunks."""

from functools import partial
from pathlib import Path

import numpy as np

import tstore

from . import growth
from .noise import Noise
from .steps import print_heading, step

TENSORS = 1_000_000
TENSORS_PER_COMMIT = 10_000
CHUNKS = 10_000_000
ROW = np.arange(16)


def _name(number: int) -> str:
    return f"samples/{number:07}"


def _create_tensors(path: Path, count: int) -> None:
    store = tstore.open(path, "x")
    for first in range(0, count, TENSORS_PER_COMMIT):
        with store.transaction() as transaction:
            for number in range(first, min(first + TENSORS_PER_COMMIT, count)):
                transaction.create(_name(number), data=ROW + number)


def _open_and_read(path: Path, count: int, random: np.random.Generator) -> None:
    number = int(random.integers(count))
    with tstore.open(path) as store:
        if store[_name(number)][-1] != ROW[-1] + number:
            raise AssertionError(f"tensor {number} is wrong")


def _list(path: Path) -> None:
    if len(tstore.open(path).keys()) != TENSORS:
        raise AssertionError("tensors are missing")


def _maintain(path: Path) -> None:
    def verify() -> None:
        if damage := tstore.open(path).verify():
            raise AssertionError(damage)

    step("verify", verify)
    step("compact", lambda: tstore.open(path, "r+").compact())


def _print_index_size(path: Path, count: int, unit: str) -> None:
    size = tstore.open(path).usage().index_bytes
    print(f"\nThe index and its journal take {size / 2**20:.0f} MiB, or {size / count:.0f} bytes for each {unit}.")


def tensors(scratch: Path) -> None:
    few, many = scratch / "few", scratch / "many"
    print_heading(f"{TENSORS:,} tensors")
    step(f"create, {TENSORS_PER_COMMIT:,} to a commit", lambda: _create_tensors(many, TENSORS))
    step("list", lambda: _list(many))
    _maintain(many)
    _print_index_size(many, TENSORS, "tensor")

    _create_tensors(few, 10)
    growth.print_heading(f"10 and {TENSORS:,} tensors")
    read = partial(_open_and_read, random=np.random.default_rng(3))
    growth.print_ratio("open the store and read one", partial(read, few, 10), partial(read, many, TENSORS), 200)


def chunks(scratch: Path) -> None:
    stores = [(scratch / str(rows), Noise(rows, 16)) for rows in (CHUNKS // 10, CHUNKS)]

    def write(path: Path, noise: Noise) -> None:
        tstore.open(path, "x").create("x", data=noise, chunks=(1, noise.shape[1]))

    def delete() -> None:
        store = tstore.open(path, "r+")
        del store["x"]
        if (usage := store.usage()).live_bytes + usage.dead_bytes > 0:
            raise AssertionError(f"space is left: {usage}")

    path, noise = stores[1]
    print_heading(f"{CHUNKS:,} chunks of 64 bytes")
    step("write, as one commit", lambda: write(path, noise))
    step("scan", lambda: noise.check_all(tstore.open(path)["x"]))
    _maintain(path)
    _print_index_size(path, CHUNKS, "chunk")

    write(*stores[0])
    growth.print_heading(f"{CHUNKS // 10:,} and {CHUNKS:,} chunks")
    growth.compare_reads("64-byte chunks", *stores)
    print_heading("Afterwards")
    step("delete", delete)
