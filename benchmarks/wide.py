"""Workloads that nobody tuned for, drawn from a seed, and sorted by ratio to the best peer.

python -m benchmarks.wide SEED [--steps 24] [--only TEXT]
"""

from __future__ import annotations

import argparse
import functools
import statistics
import warnings
from collections.abc import Callable, Iterator

import numpy as np

from autograd.jit import EagerWarning
from benchmarks import batches, functions, loops, steps
from benchmarks.timing import OURS, Contestants, best_peer, race, shown

SMALL = 10_000  # weights


def random_work(rng: np.random.Generator) -> steps.Work:
    def between(low: int, high: int) -> int:
        return round(float(np.exp(rng.uniform(np.log(low), np.log(high)))))

    loss = str(rng.choice(list(steps.LOSSES)))
    extra = str(rng.choice(["", "", "batchnorm", "dropout", "residual"]))
    hidden = [between(3, 1000)] * int(rng.integers(1 + (extra == "residual"), 4))
    sizes = (between(1, 200), *hidden, between(1 + (loss == "cross_entropy"), 12))
    # BatchNorm of a few rows is so steep that two libraries part ways within three steps.
    rows = between(8 if extra == "batchnorm" else 1, 4096)
    choices = ["float64", "float32"], list(steps.ACTIVATIONS), [loss], list(steps.OPTIMIZERS)
    return steps.Work(sizes, rows, *(str(rng.choice(options)) for options in choices), extra)


def workloads(seed: int, count: int) -> Iterator[tuple[str, bool, Callable[[], Contestants]]]:
    """(name, whether it is a small compiled step, its contestants)"""
    rng = np.random.default_rng(seed)
    for number in range(count):
        work = random_work(rng)
        small, cost = work.weight_count < SMALL, work.weight_count * work.rows
        step = functools.partial(steps.step_contestants, work)
        yield f"jit {work}", small, functools.partial(step, True, "jax" if small else "jax torch")
        if number % 2 == 0:
            yield f"eager {work}", False, functools.partial(step, False, "torch")
        if number % 3 == 0 and cost < 3e7:
            epochs = max(5, int(3e9 / (cost + 3e5)) // 8)
            rest = work.rows * 2 // 3 if number % 2 and work.rows > 2 else 0
            fit = functools.partial(steps.fit_contestants, work, 8, epochs, rest)
            yield f"fit {work}, {epochs} epochs of 8 batches and {rest} rows", False, fit
    for name, contestants in (
        *functions.workloads(rng),
        *loops.workloads(rng),
        *batches.workloads(rng),
    ):
        yield name, False, contestants


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--steps", type=int, default=24, help="how many networks to draw")
    parser.add_argument("--only", default="", help="run the workloads with this in their name")
    options = parser.parse_args()
    warnings.simplefilter("error", EagerWarning)
    results, small_steps = [], []
    for name, is_small_step, contestants in workloads(options.seed, options.steps):
        if options.only not in name:
            continue
        figures = race(contestants(), rounds=3)
        peer, ratio = best_peer(figures) if len(figures) > 1 else ("", np.inf)
        against = f", {peer} {shown(figures[peer])}" if peer else ""
        results.append((ratio, f"{ratio:7.2f}  {name}: {shown(figures[OURS])}{against}"))
        print(results[-1][1], flush=True)
        small_steps += [ratio] * is_small_step
    print("\nWorst first (inf: no peer)", *(line for _, line in sorted(results)), sep="\n")
    if small_steps:
        mean = statistics.geometric_mean(small_steps)
        print(f"\n{len(small_steps)} compiled steps under {SMALL:,} weights: {mean:.2f} × jax.jit")


if __name__ == "__main__":
    main()
