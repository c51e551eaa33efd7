"""Writing, reading and assigning arrays that are in the page cache."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .contenders import Chunked, Contender, Mapped, Memmap, compressing_peers
from .datasets import Array
from .limits import memcpy_rate
from .results import Result, median_times, timed

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    name: str
    #: Operations in a round.
    count: int
    #: Makes the key of an operation from a generator, the shape and the operation's number.
    key: Callable[[np.random.Generator, Shape, int], Any]
    assigns: bool = False


def _box(random: np.random.Generator, shape: Shape, _: int) -> Any:
    return tuple(slice(start, start + 40) for start in random.integers(0, np.array(shape) - 40).tolist())


def _plane(random: np.random.Generator, shape: Shape, number: int) -> Any:
    axis = number % len(shape)
    return (*[slice(None)] * axis, int(random.integers(shape[axis])))


def _step(random: np.random.Generator, shape: Shape, _: int) -> Any:
    return tuple(slice(int(random.integers(2)), None, 2) for _ in shape)


READ_ALL = Workload("read all", 1, lambda *_: slice(None))
VOLUME_WORKLOADS = [
    READ_ALL,
    Workload("40³ box", 30, _box),
    Workload("a plane", 6, _plane),
    Workload("step 2", 1, _step),
    Workload("assign a 40³ box", 10, _box, assigns=True),
]
ROW_WORKLOADS = [
    READ_ALL,
    Workload("gather 256", 3, lambda random, shape, _: random.choice(shape[0], 256, replace=False)),
    Workload("one row", 200, lambda random, shape, _: int(random.integers(shape[0]))),
    Workload("scatter 64", 2, lambda random, shape, _: random.choice(shape[0], 64, replace=False), assigns=True),
]


class Match:
    """One array in every contender, beside the model that all results are compared with."""

    def __init__(self, data: Array, contenders: list[Contender], scratch: Path, rounds: int) -> None:
        self.model = data
        self.rounds = rounds
        self.folders = {contender: scratch / str(number) for number, contender in enumerate(contenders)}

    def write(self) -> dict[str, float]:
        def turn(contender: Contender, _: int) -> float:
            folder = self.folders[contender]
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            return timed(lambda: contender.write(folder, self.model))[0]

        times = self._take_turns(turn)
        os.sync()  # Write-back would otherwise take a core from whoever reads at the time.
        for contender, folder in self.folders.items():
            contender.open(folder)
        return times

    def stored_shares(self) -> dict[str, float]:
        """The disk space that files take, over the array's size."""
        sizes = [
            (contender.name, sum(path.stat().st_blocks * 512 for path in folder.rglob("*")) / self.model.nbytes)
            for contender, folder in self.folders.items()
        ]
        return dict(sorted(sizes, reverse=True))

    def read(self, workload: Workload) -> dict[str, float]:
        def turn(contender: Contender, number: int) -> float:
            seconds = 0.0
            read = contender.read
            for key in self.keys(workload, number):
                took, found = timed(partial(read, key))
                seconds += took
                self._check(contender, found, key)
                del found
            return seconds / workload.count

        return self._take_turns(turn)

    def assign(self, workload: Workload) -> dict[str, float]:
        # The values are other parts of the array, so that they compress like the rest.
        rounds = range(self.rounds + 1)
        keys = [self.keys(workload, number) for number in rounds]
        values = [[self.model[key].copy() for key in self.keys(workload, len(rounds) + number)] for number in rounds]

        def turn(contender: Contender, number: int) -> float:
            changes = zip(keys[number], values[number], strict=True)
            return sum(timed(partial(contender.assign, *change))[0] for change in changes) / workload.count

        times = self._take_turns(turn)
        for number in rounds:
            for key, value in zip(keys[number], values[number], strict=True):
                self.model[key] = value
        for contender, folder in self.folders.items():
            contender.close()
            contender.open(folder)
            self._check(contender, contender.read(slice(None)), slice(None))
        return times

    def keys(self, workload: Workload, round_number: int) -> list[Any]:
        random = np.random.default_rng([round_number, *workload.name.encode()])
        return [workload.key(random, self.model.shape, number) for number in range(workload.count)]

    def close(self) -> None:
        for contender, folder in self.folders.items():
            contender.close()
            shutil.rmtree(folder)

    def _check(self, contender: Contender, found: Any, key: Any) -> None:
        expected = self.model[key]
        bits = f"u{expected.itemsize}"
        if found.dtype != expected.dtype or not np.array_equal(found.view(bits), expected.view(bits)):
            raise AssertionError(f"{contender.name} gave wrong values for {key}")

    def _take_turns(self, turn: Callable[[Contender, int], float]) -> dict[str, float]:
        """Each name's time in its best configuration."""
        names = {str(folder): contender.name for contender, folder in self.folders.items()}
        turns = {str(folder): partial(turn, contender) for contender, folder in self.folders.items()}
        times = median_times(self.rounds, dict(turns))
        return {names[folder]: times[folder] for folder in sorted(times, key=times.__getitem__, reverse=True)}


def compare(storage: str, name: str, data: Array, scratch: Path, rounds: int) -> list[Result]:
    is_volume = data.ndim == 3
    # Rows of images are larger than those of weights, so peers may also keep each in a chunk of its own.
    row_counts = (16, 256) if data.ndim == 2 else (1, 16, 256)
    chunk_shapes: list[Shape] = (
        [(32,) * 3, (64,) * 3] if is_volume else [(count, *data.shape[1:]) for count in row_counts]
    )
    ours, *peers = [Chunked(), *compressing_peers(chunk_shapes)] if storage == "chunked" else [Mapped(), Memmap()]
    match = Match(data.copy(), [ours, *peers], scratch, rounds)

    def result(workload: str, times: dict[str, float], size: float) -> Result:
        return Result(storage, f"{name}: {workload}", times.pop(ours.name), times, size / memcpy_rate())

    results = [result("write", match.write(), data.nbytes)]
    if storage == "chunked":
        print(f"{name}, stored / raw:", ", ".join(f"{who} {share:.3f}" for who, share in match.stored_shares().items()))
    for workload in VOLUME_WORKLOADS if is_volume else ROW_WORKLOADS:
        size = sum(data[key].nbytes for key in match.keys(workload, 0)) / workload.count
        results.append(
            result(workload.name, match.assign(workload) if workload.assigns else match.read(workload), size)
        )
    match.close()
    return results
