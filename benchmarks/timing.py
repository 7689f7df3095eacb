"""Time contestants in turns, so that a slow moment of the machine hits them all alike."""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

Contestants = Mapping[str, Callable[[], Any]]
OURS = "stepgrad"


def seconds(function: Callable[[], Any], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - start) / calls


first_calls: dict[str, float] = {}


def call_first(contestants: Contestants) -> list[Any]:
    """Each contestant's first result. Its time, with any compiling, goes into `first_calls`."""
    results = []
    for name, function in contestants.items():
        first_calls[name] = seconds(lambda: results.append(function()))  # noqa: B023
    return results


def race(contestants: Contestants, rounds: int = 15, sample: float = 0.04) -> dict[str, float]:
    """Each contestant's median seconds a call, over `rounds` turns or as many as fit in 10 s.

    A contestant may have a `prepare` attribute, which is called before each of its turns. One
    with `times_itself` is called once a turn, and returns its seconds.
    """
    samples: dict[str, list[float]] = {name: [] for name in contestants}
    gc.collect()
    gc.freeze()  # or the objects of all the loaded libraries would slow whoever allocates most
    start = time.perf_counter()
    for done in range(rounds):
        if done >= 3 and time.perf_counter() - start > 10:
            break
        for name, function in contestants.items():
            getattr(function, "prepare", lambda: None)()
            if hasattr(function, "times_itself"):
                samples[name].append(function())
                continue
            # Untimed calls fill the caches, and let the last contestant's idle threads fall asleep.
            calls, deadline = 0, time.perf_counter() + sample
            while calls == 0 or time.perf_counter() < deadline:
                function()
                calls += 1
            samples[name].append(seconds(function, calls))
    return {name: statistics.median(times) for name, times in samples.items()}


def best_peer(figures: Mapping[str, float]) -> tuple[str, float]:
    """The fastest peer, and its figure over ours."""
    name = min((name for name in figures if name != OURS), key=figures.__getitem__)
    return name, figures[name] / figures[OURS]


def shown(time_taken: float) -> str:
    unit, scale = (
        ("s", 1) if time_taken >= 1 else ("ms", 1e3) if time_taken >= 1e-3 else ("µs", 1e6)
    )
    return f"{float(f'{time_taken * scale:.3g}'):g} {unit}"
