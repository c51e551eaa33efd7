"""Shuffled 64 by 64 uint8 samples in batches of 64, through a PyTorch DataLoader, beside TensorStore."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import tstore
from tstore.torch import Dataset

from .contenders import CACHE_BYTES, TensorStore
from .datasets import Array
from .results import Result, median_times, timed

SAMPLES = 50_000
BATCH = 64
BATCHES = 100


class TensorStoreDataset:
    def __init__(self, folder: Path, images: Array, rows_per_chunk: int) -> None:
        self._store = TensorStore((rows_per_chunk, *images.shape[1:]))
        self._store.write(folder, images)
        self._store.open(folder)

    def __len__(self) -> int:
        return SAMPLES

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        return list(torch.from_numpy(self._store.read(np.asarray(indices))).unbind())


def _make_images(kind: str) -> Array:
    random = np.random.default_rng(0)
    if kind == "noise":
        return random.integers(0, 256, (SAMPLES, 64, 64), np.uint8)
    wave = (100 + 60 * np.sin(np.arange(64) / 9)[:, None] * np.cos(np.arange(64) / 7)).astype(np.uint8)
    return np.asarray(wave + random.integers(0, 16, (SAMPLES, 64, 64), np.uint8))


def _turn(dataset: Any, images: Array, number: int) -> float:
    order = np.random.default_rng(number).permutation(SAMPLES)[: BATCH * BATCHES].tolist()
    seconds, batches = timed(lambda: list(torch.utils.data.DataLoader(dataset, BATCH, sampler=order)))
    np.testing.assert_array_equal(torch.cat(batches).numpy(), images[order])
    return seconds / BATCHES


def compare(scratch: Path, rounds: int) -> list[Result]:
    torch.set_num_threads(1)  # As in a loader's worker. Its spinning threads would take a core from either contender.
    results = []
    for kind in ("noise", "smooth"):
        images = _make_images(kind)
        store = tstore.open(scratch / kind, "x", sync=False, cache_bytes=CACHE_BYTES)
        store.create("images", data=images)
        datasets: dict[str, Any] = {"tstore": Dataset(store, "images")}
        datasets |= {str(rows): TensorStoreDataset(scratch / f"{kind}{rows}", images, rows) for rows in (1, 4, 16)}
        times = median_times(rounds, {name: partial(_turn, dataset, images) for name, dataset in datasets.items()})
        ours = times.pop("tstore")
        results.append(Result("loader", f"a batch of 64, {kind}", ours, {TensorStore.name: min(times.values())}))
    return results
