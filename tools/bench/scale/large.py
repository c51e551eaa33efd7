"""A tensor whose files are a quarter larger than memory, on each kind of storage in turn. Every read is checked."""

import math
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tstore

from .noise import Noise
from .steps import print_heading, step

MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
COLUMNS = 4096
ROW_STEP = 16
RAMP_ROW_STEP = 1001
RAMP = np.arange(len(range(COLUMNS)[5::7]), dtype=np.uint32)


class Assigned(Noise):
    """The noise after both assignments."""

    def rows(self, numbers: NDArray[Any]) -> NDArray[Any]:
        values = super().rows(numbers)
        values[numbers % ROW_STEP == 0, ::2] = 7
        values[(self.shape[0] - 1 - numbers) % RAMP_ROW_STEP == 0, 5::7] = RAMP
        return values


def _try_storage(path: Path, storage: Any, noise: Noise) -> None:
    def tensor() -> tstore.Tensor:
        return tstore.open(path, "r+")["x"]

    def gather() -> None:
        source = tensor()
        for rows in np.random.default_rng(1).integers(noise.shape[0], size=(64, 256)):
            noise.check_rows(source, rows)

    step(f"{storage}: write, as one commit", lambda: tstore.open(path, "x").create("x", data=noise, storage=storage))
    if (stored := tstore.open(path).usage().live_bytes) < 1.25 * MEMORY:
        raise AssertionError(f"only {stored} bytes are on disk")

    def assign(key: Any, value: Any) -> None:
        target = tensor()
        target[key] = value
        target.flush()

    step(f"{storage}: scan", lambda: noise.check_all(tensor()))
    step(f"{storage}: gather 64 batches of 256 rows", gather)
    step(f"{storage}: `x[::{ROW_STEP}, ::2] = 7`", lambda: assign(np.s_[::ROW_STEP, ::2], 7))
    step(f"{storage}: `x[::-{RAMP_ROW_STEP}, 5::7] = ramp`", lambda: assign(np.s_[::-RAMP_ROW_STEP, 5::7], RAMP))
    step(f"{storage}: scan again", lambda: Assigned(*noise.shape).check_all(tensor()))
    shutil.rmtree(path)


def run(scratch: Path) -> None:
    noise = Noise(math.ceil(1.3 * MEMORY / COLUMNS / Noise.dtype.itemsize), COLUMNS)
    print_heading(f"{noise.nbytes / 2**30:.1f} GiB, with {MEMORY / 2**30:.1f} GiB of memory")
    for storage in ("chunked", "mapped"):
        _try_storage(scratch / storage, storage, noise)
