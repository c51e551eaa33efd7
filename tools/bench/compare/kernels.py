"""Strided copies and casts that stay in the CPU's cache: a read of a mapped tensor beside numpy.copyto."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tstore

from .datasets import Array
from .results import Result, median_times, timed

CALLS = 200


def compare(scratch: Path, rounds: int) -> list[Result]:
    random = np.random.default_rng(5)
    square = random.standard_normal((256, 256), np.float32)
    octets = random.integers(0, 256, 384 << 10, np.uint8)
    cases: list[tuple[str, Array, Any, Array]] = [
        ("transpose 256² float32", square, ..., np.empty_like(square).T),
        ("step 2, bytes", octets, np.s_[::2], np.empty_like(octets[::2])),
        ("step 3, bytes", octets, np.s_[::3], np.empty_like(octets[::3])),
        ("reverse, bytes", octets, np.s_[::-1], np.empty_like(octets)),
        ("float16 to float32", square.astype(np.float16), ..., np.empty_like(square)),
        ("float32 to float16", square, ..., np.empty_like(square, np.float16)),
    ]
    results = []
    with tstore.open(scratch / "kernels", "x", sync=False, threads=1) as store:
        for name, source, key, out in cases:
            tensor = store.create(name, data=source, storage="mapped")
            turn = partial(_turn, source[key].astype(out.dtype), out)
            ours = partial(turn, partial(tensor.read, key, out=out))
            times = median_times(rounds, {"tstore": ours, "NumPy": partial(turn, partial(np.copyto, out, source[key]))})
            results.append(Result("kernels", name, times.pop("tstore"), times))
    return results


def _turn(expected: Array, out: Array, copy: Callable[[], object], _: int) -> float:
    out[...] = 0
    seconds = timed(lambda: [copy() for _ in range(CALLS)])[0]
    np.testing.assert_array_equal(out, expected)
    return seconds / CALLS
