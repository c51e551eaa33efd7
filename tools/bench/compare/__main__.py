"""Runs the comparisons and prints them as Markdown."""

import argparse
import importlib
import json
import platform
import tempfile
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from . import chart, warm
from .contenders import THREADS
from .datasets import DATASETS
from .limits import memcpy_rate
from .results import Result, print_table

WARM_GROUPS = ["chunked", "mapped"]
GROUPS = [
    *WARM_GROUPS,
    "cold",
    "kernels",
    "durable",
    "commits",
    "ragged",
    "compute",
    "checkpoints",
    "remote",
    "daily",
    "catalog",
    "loader",
]
PACKAGES = ["tstore-mmap", "numpy", "blosc2", "tensorstore", "h5py", "hdf5plugin", "zarr", "zarrs"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./run bench", description="Measures tstore beside its peers.")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, help="the comparisons to run")
    parser.add_argument("--data", nargs="+", choices=DATASETS, default=DATASETS, help="the arrays for the warm ones")
    parser.add_argument("--rounds", type=int, default=5, help="the median of this many counts")
    parser.add_argument("--scratch", type=Path, default="build", help="a folder on the disk to measure; needs 6 GiB")
    parser.add_argument("--json", type=Path, help="write every peer's times here")
    parser.add_argument("--chart", type=Path, help="draw the leads to this .svg or .png file")
    return parser.parse_args()


def run_group(group: str, arguments: argparse.Namespace) -> list[Result]:
    with tempfile.TemporaryDirectory(dir=arguments.scratch.resolve()) as folder:
        if group not in WARM_GROUPS:
            return list(importlib.import_module(f".{group}", __package__).compare(Path(folder), arguments.rounds))
        return [
            result
            for name in arguments.data
            for result in warm.compare(group, name, DATASETS[name](), Path(folder), arguments.rounds)
        ]


def main() -> None:
    arguments = parse_arguments()
    print(f"Python {platform.python_version()},", ", ".join(f"{name} {version(name)}" for name in PACKAGES))
    print(f"Linux {platform.release()}, {THREADS} cores, memcpy {memcpy_rate() / 1e9:.1f} GB/s\n")
    results = []
    for group in arguments.only:
        found = run_group(group, arguments)
        print_table(group, found, summary=group in [*chart.TITLES, "commits", "ragged", "compute"])
        results += found
    if arguments.json:
        arguments.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    if arguments.chart:
        chart.draw(results, arguments.chart)


main()
