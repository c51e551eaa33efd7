"""What a comparison found, and how it is printed."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    group: str
    workload: str
    seconds: float
    #: Each peer's time in its best configuration.
    peers: dict[str, float]
    #: The time that memcpy or the disk would need for the same bytes.
    limit_seconds: float | None = None

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def lead(self) -> float:
        return self.peers[self.best_peer] / self.seconds


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    value = work()
    return time.perf_counter() - start, value


def median_times(rounds: int, contenders: dict[str, Callable[[int], float]]) -> dict[str, float]:
    """Each contender is given the round's number, and returns its time. Round 0 only warms up."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    names = list(contenders)
    for number in range(rounds + 1):
        # Whoever goes first meets the memory and caches that the last workload left.
        for name in names[number % len(names) :] + names[: number % len(names)]:
            times[name].append(contenders[name](number))
    return {name: statistics.median(found[1:]) for name, found in times.items()}


def print_table(group: str, results: Sequence[Result], summary: bool = True) -> None:
    print(f"\n| {group} | tstore, ms | fastest peer, ms | lead | share of limit |\n|---|--:|---|--:|--:|")
    for result in results:
        peer = f"{result.best_peer} {_milliseconds(result.peers[result.best_peer])}"
        share = "" if result.limit_seconds is None else f"{result.limit_seconds / result.seconds:.0%}"
        print(f"| {result.workload} | {_milliseconds(result.seconds)} | {peer} | {result.lead:.2f} | {share} |")
    if summary:
        worst = min(results, key=lambda result: result.lead)
        mean = statistics.geometric_mean(result.lead for result in results)
        print(f"\n{group}: geometric mean {mean:.2f}, worst {worst.lead:.2f} ({worst.workload})")


def _milliseconds(seconds: float) -> str:
    return f"{float(f'{seconds * 1000:.3g}'):g}"
