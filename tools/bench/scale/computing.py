"""A mean, an anomaly and a rechunk of daily maps, on a tenth of the data and on more than memory holds."""

import math
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tstore

from .large import MEMORY
from .steps import print_heading, step

MAP = (721, 1440)
PERIOD = 10


class Maps:
    """A few maps of noise in turn, over a trend. Its range is the same at any length, since a codec's speed varies."""

    dtype = np.dtype(np.float32)

    def __init__(self, levels: int, days_per_level: int) -> None:
        self.shape = (levels * days_per_level, *MAP)
        self._trend = np.arange(levels, dtype=np.float32).repeat(days_per_level)
        self._noise = (np.random.default_rng(0).integers(1 << 10, size=(PERIOD, *MAP)) / 64).astype(np.float32)

    def __getitem__(self, key: tuple[Any, ...]) -> NDArray[Any]:
        days = np.arange(self.shape[0])[key[0]]
        return np.asarray(self._noise[:, *key[1:]][days % PERIOD] + self._trend[days, None, None])

    def mean(self) -> NDArray[Any]:
        return np.asarray(self._noise.mean(axis=0, dtype=np.float64) + self._trend.mean(dtype=np.float64), np.float32)


def _evict(folder: Path) -> None:
    os.sync()
    for path in (folder / "data").iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _try_size(path: Path, maps: Maps) -> None:
    patch = np.s_[:, 700:704, 1000:1004]

    def write() -> None:
        tstore.open(path, "x").create("x", data=maps, chunks=(1, -1, -1))

    def mean() -> None:
        np.testing.assert_array_equal(tstore.open(path)["x"].mean(axis=0), maps.mean())

    def anomaly() -> None:
        store = tstore.open(path, "r+")
        made = store.create("y", data=store["x"].lazy - store["x"].lazy.mean(axis=0))
        np.testing.assert_array_equal(made[-2:], maps[-2:, :, :] - maps.mean())

    def rechunk() -> None:
        np.testing.assert_array_equal(tstore.open(path, "r+").copy("x", "y", chunks=(-1, 4, 4))[patch], maps[patch])

    size = f"{math.prod(maps.shape) * maps.dtype.itemsize / 2**30:.1f} GiB"
    step(f"{size}: write", write)
    for name, work in {"mean over time": mean, "anomaly": anomaly, "maps to time series": rechunk}.items():
        _evict(path)
        step(f"{size}: {name}", work)
        with tstore.open(path, "r+") as store:
            if "y" in store:
                del store["y"]
            store.compact()
    shutil.rmtree(path)


def run(scratch: Path) -> None:
    tenth = PERIOD * math.ceil(0.125 * MEMORY / math.prod(MAP) / Maps.dtype.itemsize / PERIOD)
    print_heading(f"From a cold cache, with {MEMORY / 2**30:.1f} GiB of memory")
    for times in (1, 10):
        _try_size(scratch / str(times), Maps(tenth, times))
