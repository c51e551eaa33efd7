"""Runs the trials and prints them as Markdown."""

import argparse
import tempfile
from pathlib import Path

from . import computing, growth, large, many, streaming

TRIALS = {
    "large": large.run,
    "tensors": many.tensors,
    "chunks": many.chunks,
    "growth": growth.run,
    "streaming": streaming.run,
    "computing": computing.run,
}


def main() -> None:
    parser = argparse.ArgumentParser("./run scale", description="Measures how tstore's time and memory grow.")
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=TRIALS, help="the trials to run")
    parser.add_argument(
        "--scratch", type=Path, default="build", help="a folder on the disk to measure; needs twice the memory's size"
    )
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory(dir=arguments.scratch.resolve()) as folder:
            TRIALS[name](Path(folder))


main()
