"""Saving checkpoints to disk, beside safetensors and torch.save, each with a sync."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

import tstore
from tstore.torch import load_state_dict, save_state_dict

from .results import Result, median_times, timed

State = dict[str, Any]


def _race(
    folder: Path, rounds: int, state: State, changed: int, peer: str, save: Callable[[State, Path], None]
) -> dict[str, float]:
    """Every save is kept. Before each, the last `changed` tensors are trained a little."""
    (folder / peer).mkdir(parents=True)
    store = tstore.open(folder / "tstore", "x")
    trained_for = [0]

    def timing(work: Callable[[int], object]) -> Callable[[int], float]:
        def run(number: int) -> float:
            if trained_for[-1] != number:
                trained_for.append(number)
                state.update({name: state[name] * 1.01 + 0.001 for name in list(state)[-changed:]})
            return timed(lambda: work(number))[0]

        return run

    def save_synced(number: int) -> None:
        save(state, path := folder / peer / str(number))
        with path.open("rb") as file:
            os.fsync(file.fileno())

    times = median_times(
        rounds,
        {"tstore": timing(lambda number: save_state_dict(store, state, f"step-{number}")), peer: timing(save_synced)},
    )
    torch.testing.assert_close(load_state_dict(store, f"step-{rounds}"), state, rtol=0, atol=0)
    store.close()
    return times


def compare(scratch: Path, rounds: int) -> list[Result]:
    torch.manual_seed(0)
    model = {f"layer{i}.weight": torch.randn(1600, 3072).mul(0.02).bfloat16() for i in range(40)}
    small = {f"part{i}.weight": torch.randn(32, 32) for i in range(3000)}
    races = {
        "400 MB, a tenth changed": (model, 4, "safetensors", safetensors.torch.save_file),
        "400 MB, all changed": (model, len(model), "safetensors", safetensors.torch.save_file),
        "3,000 small tensors": (small, len(small), "torch.save", torch.save),
    }
    results = []
    for number, (name, race) in enumerate(races.items()):
        times = _race(folder := scratch / str(number), rounds, *race)
        sizes = {who: sum(file.stat().st_blocks for file in (folder / who).rglob("*")) * 512 for who in times}
        print(
            f"\n{name}, {rounds + 1} saves, MB on disk:",
            ", ".join(f"{who} {size / 1e6:.0f}" for who, size in sizes.items()),
        )
        results.append(Result("checkpoints", name, times.pop("tstore"), times))
        shutil.rmtree(folder)
    return results
