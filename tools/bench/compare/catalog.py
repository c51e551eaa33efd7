"""Creating, listing and opening 5,000 small tensors, beside h5py."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import tstore

from .results import Result, median_times, timed

NAMES = [f"tensor{number:04}" for number in range(5000)]
VALUES = np.random.default_rng(7).standard_normal((len(NAMES), 16, 16), np.float32)


def _create_ours(path: Path) -> None:
    with tstore.open(path, "x", sync=False) as store, store.transaction() as transaction:
        for name, values in zip(NAMES, VALUES, strict=True):
            transaction.create(name, data=values)


def _create_h5py(path: Path) -> None:
    with h5py.File(path, "w") as file:
        for name, values in zip(NAMES, VALUES, strict=True):
            file.create_dataset(name, data=values)


def _create(create: Callable[[Path], None], folder: Path, number: int) -> float:
    folder.mkdir(exist_ok=True)
    return timed(partial(create, folder / str(number)))[0]


def _list(open_store: Callable[[Path], Any], folder: Path, number: int) -> float:
    with open_store(folder / str(number)) as store:
        seconds, names = timed(lambda: list(store))
    if names != NAMES:
        raise AssertionError(f"{folder.name} listed other names")
    return seconds


def _open_all(open_store: Callable[[Path], Any], folder: Path, number: int) -> float:
    with open_store(folder / str(number)) as store:
        seconds, tensors = timed(lambda: [store[name] for name in NAMES])
        np.testing.assert_array_equal([tensor[...] for tensor in tensors], VALUES)
    return seconds


def compare(scratch: Path, rounds: int) -> list[Result]:
    results = []
    steps: list[tuple[str, Any, Any, Any]] = [
        ("create 5,000 tensors", _create, _create_ours, _create_h5py),
        ("list them", _list, tstore.open, h5py.File),
        ("open them", _open_all, tstore.open, h5py.File),
    ]
    for name, step, ours, theirs in steps:
        turns = {"tstore": partial(step, ours, scratch / "tstore"), "h5py": partial(step, theirs, scratch / "h5py")}
        times = median_times(rounds, dict(turns))
        results.append(Result("catalog", name, times.pop("tstore"), times))
    return results
