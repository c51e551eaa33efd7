"""200,000 documents of token numbers, beside Lance."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa

import tstore

from .datasets import Array
from .results import Result, median_times, timed

DOCUMENTS = 200_000
VOCABULARY = 50_257


def _documents() -> list[Array]:
    random = np.random.default_rng(9)
    ends = np.cumsum(np.clip(random.lognormal(5.5, 1, DOCUMENTS), 1, 8000).astype(np.int64))
    return np.split((random.zipf(1.2, ends[-1]) % VOCABULARY).astype(np.uint16), ends[:-1])


def _write_ours(path: Path, documents: list[Array]) -> None:
    with tstore.open(path, "x", sync=False) as store:
        store.create("d", (0, None), np.uint16).append(documents)


def _write_lance(path: Path, documents: list[Array]) -> None:
    ends = np.cumsum([0, *map(len, documents)])
    lance.write_dataset(pa.table({"d": pa.LargeListArray.from_arrays(ends, np.concatenate(documents))}), path)


def compare(scratch: Path, rounds: int) -> list[Result]:
    documents = _documents()

    def writing(path: Path, write: Callable[[Path, list[Array]], None]) -> Callable[[int], float]:
        def run(number: int) -> float:
            shutil.rmtree(path, ignore_errors=True)
            return timed(lambda: write(path, documents))[0]

        return run

    def reading(read: Callable[[Any], Any], flat: Callable[[Any], Array], size: int | None) -> Callable[[int], float]:
        def run(number: int) -> float:
            batches = [None] if size is None else list(np.random.default_rng(number).integers(0, DOCUMENTS, (50, size)))
            seconds, found = timed(lambda: [read(rows) for rows in batches])
            wanted = documents if batches[-1] is None else [documents[row] for row in batches[-1]]
            np.testing.assert_array_equal(flat(found[-1]), np.concatenate(wanted))
            return seconds / len(batches)

        return run

    paths = {"tstore": scratch / "d.tstore", "Lance": scratch / "d.lance"}
    writers = {"tstore": writing(paths["tstore"], _write_ours), "Lance": writing(paths["Lance"], _write_lance)}
    times = {"write": median_times(rounds, writers)}
    sizes = {name: sum(file.stat().st_blocks for file in path.rglob("*")) * 512 for name, path in paths.items()}
    print("\nragged, MB on disk:", ", ".join(f"{name} {size / 1e6:.0f}" for name, size in sizes.items()))

    with tstore.open(paths["tstore"], cache_bytes=8 << 20) as store:
        ours, peer = store["d"], lance.dataset(paths["Lance"])
        for name, size in [("read all", None), ("gather 256", 256), ("one document", 1)]:
            readers = {
                "tstore": reading(lambda rows: ours[... if rows is None else rows], lambda cells: cells.values, size),
                "Lance": reading(
                    lambda rows: peer.to_table() if rows is None else peer.take(rows),
                    lambda table: table["d"].combine_chunks().flatten().to_numpy(),
                    size,
                ),
            }
            times[name] = median_times(rounds, readers)
    return [Result("ragged", name, found.pop("tstore"), found) for name, found in times.items()]
