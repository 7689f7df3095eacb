"""Fits beside SciPy's, to the answer: through a differential equation, and ten thousand small ones.

    python -m benchmarks.run 21 22 23 24
    python -m benchmarks.fitting WORK SIDE    # one first call: its seconds and its answer

A first call is timed in a new process, after the imports, with all its tracing and compiling.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import autograd
import optim
from benchmarks.timing import OURS, Contestants

RATES, GUESS, ANIMALS = np.array([1.1, 0.4, 0.1, 0.4]), [1.0, 0.35, 0.12, 0.45], np.array([10.0, 5])
TIMES = np.linspace(0, 10, 51)
T = np.linspace(0, 5, 50)


def growth(y: Any, t: Any, p: Any, stack: Any = np.stack) -> Any:
    """Lotka and Volterra's prey and predators."""
    return stack([p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]])


def runge_kutta(p: Any, steps: int = 200) -> Any:
    y, h, path = ANIMALS, TIMES[-1] / steps, [ANIMALS]
    for _ in range(steps):
        k1 = growth(y, 0, p)
        k2 = growth(y + h / 2 * k1, 0, p)
        k3 = growth(y + h / 2 * k2, 0, p)
        k4 = growth(y + h * k3, 0, p)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path.append(y)
    return np.stack(path[:: steps // 50])


def counted() -> Any:
    return runge_kutta(RATES) + np.random.default_rng(0).normal(0, 0.2, (len(TIMES), 2))


def loop(side: str) -> Callable[[], Any]:
    data, solve = counted(), optim.least_squares
    if side != OURS:
        from scipy.optimize import least_squares as solve
    return lambda: solve(lambda p: (runge_kutta(p) - data).ravel(), GUESS).x


def adaptive(side: str) -> Callable[[], Any]:
    data, precision = counted(), {"rtol": 1e-8, "atol": 1e-8}

    def misfit(p: Any, odeint: Any, f: Any = growth) -> Any:
        return (odeint(f, ANIMALS, TIMES, (p,), **precision) - data).ravel()

    if side == OURS:
        return lambda: optim.least_squares(lambda p: misfit(p, autograd.odeint), GUESS).x
    from scipy import integrate, optimize

    if side == "SciPy":
        listed = partial(growth, stack=list)
        return lambda: optimize.least_squares(misfit, GUESS, args=(integrate.odeint, listed)).x
    import jax
    from jax.experimental.ode import odeint

    jax.config.update("jax_enable_x64", True)
    stacked = partial(growth, stack=jax.numpy.stack)

    def in_jax(p: Any) -> Any:
        return (odeint(stacked, ANIMALS, TIMES, p, **precision) - data).ravel()

    values, slopes = jax.jit(in_jax), jax.jit(jax.jacrev(in_jax))
    return lambda: optimize.least_squares(values, GUESS, slopes).x


def decay(t: Any, height: Any, rate: Any, base: Any) -> Any:
    return height * np.exp(-rate * t) + base


def decays(count: int) -> Any:
    rng = np.random.default_rng(0)
    truth = rng.uniform([1, 0.5, 0], [3, 2, 1], (count, 3))
    return decay(T, *truth.T[:, :, None]) + rng.normal(0, 0.05, (count, len(T)))


def one_by_one(side: str, count: int = 1000) -> Callable[[], Any]:
    rows, fit = decays(count), optim.curve_fit
    if side != OURS:
        from scipy.optimize import curve_fit as fit
    return lambda: np.array([fit(decay, T, y, [2, 1, 0.5])[0] for y in rows])


def at_once(side: str, count: int = 10_000) -> Callable[[], Any]:
    if side != OURS:
        return one_by_one(side, count)
    rows = decays(count)
    return lambda: optim.curve_fit(decay, T, rows, [2, 1, 0.5], batched=True)[0]


def later(work: Callable[[str], Callable[[], Any]], peer: str) -> Contestants:
    both = {side: work(side) for side in (OURS, peer)}
    np.testing.assert_allclose(*(call() for call in both.values()), atol=1e-3)
    return both


def first(work: Callable[[str], Callable[[], Any]], peer: str) -> Contestants:
    answers = []

    def in_new_process(side: str) -> float:
        command = [sys.executable, "-m", __spec__.name, work.__name__, side]
        taken, answer = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
        answers.append(answer)
        np.testing.assert_allclose(answer, answers[0], atol=1e-3)
        return float(taken)

    contestants: Any = {side: partial(in_new_process, side) for side in (OURS, peer)}
    for contestant in contestants.values():
        contestant.times_itself = True
    return contestants


ROWS = [
    (21, "fit through 200 Runge-Kutta steps, first call", 0.5, 2, partial(first, loop, "SciPy")),
    (22, "the same through `odeint`, first call", 1.5, 6, partial(first, adaptive, "JAX + SciPy")),
    (22, "the same through `odeint`", 5, 20, partial(later, adaptive, "SciPy")),
    (23, "10,000 fits in one call, first call", 4, 10, partial(first, at_once, "SciPy")),
    (23, "10,000 fits in one call", 10, 50, partial(later, at_once, "SciPy")),
    (24, "one of 1,000 separate fits", 0.4, 3, partial(later, one_by_one, "SciPy"), 1000),
]

if __name__ == "__main__":
    call = globals()[sys.argv[1]](sys.argv[2])
    start = time.perf_counter()
    answer = call()
    print(json.dumps([time.perf_counter() - start, answer[:20].tolist()]))
