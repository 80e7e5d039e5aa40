"""Timing a call. Standard library only, so that the peers' benchmarks can time themselves the same way."""

import statistics
import time
from collections.abc import Callable

Clock = Callable[[], float]


def microseconds_per_call(call: Callable[[], object], clock: Clock = time.perf_counter) -> float:
    """The median of seven rounds of 0.15 s, after a warm-up."""
    for _ in range(5):
        call()
    rounds = []
    for _ in range(7):
        start, end, calls = clock(), time.perf_counter() + 0.15, 0
        while not calls or time.perf_counter() < end:
            call()
            calls += 1
        rounds.append((clock() - start) / calls)
    return round(statistics.median(rounds) * 1e6, 1)
