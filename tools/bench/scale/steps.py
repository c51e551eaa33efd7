"""Running a step in a process of its own, for its time and its peak memory."""

import multiprocessing
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    private_mebibytes: int
    page_table_mebibytes: int


def watch(process_id: int, is_running: Callable[[], bool]) -> Cost:
    """Samples every few milliseconds. Private memory is RssAnon, which leaves out mapped files and the page cache."""
    start = time.perf_counter()
    peaks = {"RssAnon": 0, "VmPTE": 0}
    while is_running():
        for field, kibibytes in re.findall(r"(RssAnon|VmPTE):\s+(\d+)", Path(f"/proc/{process_id}/status").read_text()):
            peaks[field] = max(peaks[field], int(kibibytes))
        time.sleep(0.002)
    return Cost(time.perf_counter() - start, peaks["RssAnon"] // 1024, peaks["VmPTE"] // 1024)


def print_heading(title: str) -> None:
    print(f"\n| {title} | Seconds | Private memory, MiB | Page tables, MiB |\n|---|--:|--:|--:|")


def step(name: str, work: Callable[[], object]) -> None:
    """Prints a row under print_heading. The memory includes Python's and NumPy's."""
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    cost = watch(process.pid or 0, process.is_alive)
    if process.exitcode != 0:
        raise RuntimeError(f"the step '{name}' failed")
    print(f"| {name} | {cost.seconds:.3g} | {cost.private_mebibytes} | {cost.page_table_mebibytes} |", flush=True)
