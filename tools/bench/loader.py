"""Shuffled 64x64 uint8 samples in batches of 64, through a PyTorch DataLoader: tstore beside TensorStore.

tstore uses its defaults. TensorStore is credited with its best of several chunk shapes. Both have an 8 MiB cache, the
files are warm, contenders take turns, and every batch is checked.
"""

import statistics
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorstore
import torch
from numpy.typing import NDArray

import tstore
from tstore.torch import Dataset

SAMPLES = 50_000
SAMPLES_PER_ROUND = 6400
BATCH = 64
ROUNDS = 7
CACHE_BYTES = 8 << 20


class TensorStoreDataset:
    def __init__(self, path: str, images: NDArray[np.uint8], rows_per_chunk: int) -> None:
        metadata = {
            "shape": images.shape,
            "dtype": "|u1",
            "chunks": [rows_per_chunk, *images.shape[1:]],
            "compressor": {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 1},
        }
        context = {"cache_pool": {"total_bytes_limit": CACHE_BYTES}, "file_io_sync": False}
        spec = {"driver": "zarr", "kvstore": f"file://{path}", "metadata": metadata, "context": context}
        self._array = tensorstore.open({**spec, "recheck_cached_data": False}, create=True).result()
        self._array.write(images).result()

    def __len__(self) -> int:
        return SAMPLES

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        return list(torch.from_numpy(self._array[np.asarray(indices)].read().result()).unbind())


def make_images(kind: str) -> NDArray[np.uint8]:
    random = np.random.default_rng(0)
    if kind == "noise":
        return random.integers(0, 256, (SAMPLES, 64, 64), np.uint8)
    wave = (100 + 60 * np.sin(np.arange(64) / 9)[:, None] * np.cos(np.arange(64) / 7)).astype(np.uint8)
    return np.asarray(wave + random.integers(0, 16, (SAMPLES, 64, 64), np.uint8))


def samples_per_second(dataset: Any, images: NDArray[np.uint8], order: list[int]) -> float:
    loader = torch.utils.data.DataLoader(dataset, BATCH, sampler=order)
    start = time.perf_counter()
    batches = list(loader)
    seconds = time.perf_counter() - start
    np.testing.assert_array_equal(torch.cat(batches).numpy(), images[order])
    return len(order) / seconds


def compare(kind: str, folder: str) -> None:
    images = make_images(kind)
    store = tstore.open(f"{folder}/tstore", "x", sync=False, cache_bytes=CACHE_BYTES)
    store.create("images", data=images)
    contenders: dict[str, Any] = {"tstore": Dataset(store, "images")}
    for rows in (1, 4, 16):
        contenders[f"TensorStore, {rows} rows per chunk"] = TensorStoreDataset(f"{folder}/{rows}", images, rows)

    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for seed in range(ROUNDS):
        order = np.random.default_rng(seed).permutation(SAMPLES)[:SAMPLES_PER_ROUND].tolist()
        for name, dataset in contenders.items():
            rates[name].append(samples_per_second(dataset, images, order))
    medians = {name: statistics.median(found) for name, found in rates.items()}
    for name, rate in medians.items():
        print(f"{kind:7} {name:32} {rate:9,.0f} samples/s")
    print(f"{kind:7} lead over the best peer: {medians.pop('tstore') / max(medians.values()):.2f}x")


if __name__ == "__main__":
    torch.set_num_threads(1)  # As in a loader's worker. Its spinning threads would take a core from either contender.
    for data in ("noise", "smooth"):
        with tempfile.TemporaryDirectory() as scratch:
            compare(data, scratch)
