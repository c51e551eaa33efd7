"""What the machine can do, in bytes a second."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from .contenders import THREADS
from .results import timed


@cache
def memcpy_rate() -> float:
    """On all cores, into memory that has been touched, beyond the caches."""
    source, target = np.ones((2, THREADS, (512 << 20) // THREADS), np.uint8)
    with ThreadPoolExecutor(THREADS) as pool:
        return source.nbytes / min(timed(lambda: list(pool.map(np.copyto, target, source)))[0] for _ in range(5))


def disk_rate(file: Path, pattern: str, request_bytes: int) -> float:
    """By fio, with direct I/O and 32 requests in flight. `pattern` is "read" or "randread"."""
    options = f"--name=limit --readonly --direct=1 --ioengine=libaio --iodepth=32 --runtime=2 --rw={pattern}".split()
    command = ["fio", *options, f"--bs={request_bytes}", f"--filename={file}", "--output-format=json"]
    return float(json.loads(subprocess.check_output(command))["jobs"][0]["read"]["bw_bytes"])
