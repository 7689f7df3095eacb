"""Gradients of loops, on the first call of a new process and afterwards.

`ode`, `llsq`, `gmm` and `lstm` follow the specifications of GradBench
(https://github.com/gradbench/gradbench). Each is written once, for a library's `xp` and `scan`.

    python -m benchmarks.loops LIBRARY PROBLEM SIZE ...    prints a first call's time and result
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import OURS, Contestants, call_first

Problem = tuple[Callable[..., Any], tuple[Any, ...]]  # f, and its arguments; the first is varied


def _swing(xp: Any, p: Any, angle: Any, speed: Any) -> Any:
    speed = speed - 0.001 * (p[0] * xp.sin(angle) + p[1] * speed)
    return angle + 0.001 * speed, speed


def python_pendulum(xp: Any, scan: Any, steps: int) -> Problem:
    def last_angle(p: Any) -> Any:
        rates, state = (p[0], p[1]), (p[2], p[3])
        for _ in range(steps):
            state = _swing(xp, rates, *state)
        return state[0]

    return last_angle, (np.array([9.8, 0.1, 1.0, 0.0]),)


def pendulum(xp: Any, scan: Any, steps: int) -> Problem:
    def last_angle(p: Any) -> Any:
        return scan(lambda s, _: (_swing(xp, p, *s), None), (p[2], p[3]), length=steps)[0][0]

    return last_angle, (np.array([9.8, 0.1, 1.0, 0.0]),)


def ode(xp: Any, scan: Any, n: int, steps: int) -> Problem:
    """y₀' = x₀ and yᵢ' = xᵢ yᵢ₋₁ from y = 0 to t = 2, by the classical Runge-Kutta method."""
    h = 2 / steps

    def last_entry(x: Any) -> Any:
        def slope(y: Any) -> Any:
            return x * xp.concatenate([np.ones(1), y[:-1]])

        def step(y: Any, _: Any) -> Any:
            k1 = slope(y)
            k2 = slope(y + h / 2 * k1)
            k3 = slope(y + h / 2 * k2)
            return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3)), None

        return scan(step, np.zeros(n), length=steps)[0][-1]

    # Rates that grow with i keep the numbers from fading away along the chain.
    return last_entry, (np.random.default_rng(0).uniform(0.5, 1, n) * np.arange(1, n + 1) / 4,)


def llsq(xp: Any, scan: Any, n: int, m: int) -> Problem:
    """Half the squared error of a polynomial with m coefficients, against sign(t) at n points."""

    def loss(x: Any, t: Any) -> Any:
        polynomial, _ = scan(lambda total, c: (total * t + c, None), np.zeros(n), x[::-1])
        return ((xp.sign(t) - polynomial) ** 2).sum() / 2

    return loss, (np.random.default_rng(0).uniform(size=m), np.linspace(-1, 1, n))


def _logsumexp(xp: Any, x: Any) -> Any:
    top = x.max(axis=0)
    return top + xp.log(xp.exp(x - top).sum(axis=0))


def gmm(xp: Any, scan: Any, d: int, k: int, n: int) -> Problem:
    """The log-posterior of a Gaussian mixture with a Wishart prior (γ = 1, m = 0), less constants.

    A component's inverse covariance is QᵀQ, where Q has exp(q) on its diagonal and l below it.
    """
    places = np.zeros((d, d), int)
    places.T[np.triu_indices(d, 1)] = np.arange(d * (d - 1) // 2)

    def posterior(parameters: Any, x: Any) -> Any:
        alpha, mu, q, below = parameters
        factors = xp.exp(q)[:, None] * np.eye(d) + below[:, places] * np.tri(d, k=-1)
        whitened = (x - mu[:, None]) @ xp.swapaxes(factors, 1, 2)
        each = (alpha + q.sum(axis=1))[:, None] - (whitened**2).sum(axis=2) / 2
        return _logsumexp(xp, each).sum() - n * _logsumexp(xp, alpha) - (factors**2).sum() / 2

    normal = np.random.default_rng(0).normal
    shapes = (k,), (k, d), (k, d), (k, d * (d - 1) // 2)
    return posterior, ([normal(size=shape) / 2 for shape in shapes], normal(size=(n, d)))


def lstm(xp: Any, scan: Any, layers: int, length: int, bits: int = 14) -> Problem:
    """The loss of an LSTM with diagonal weights, which predicts the bits of the next character."""

    def sigmoid(x: Any) -> Any:
        return 1 / (1 + xp.exp(-x))

    def loss(parameters: Any, start: Any, text: Any) -> Any:
        main, extra = parameters

        def step(states: Any, pair: Any) -> Any:
            x, following = pair[0] * extra[0], []
            for layer, (hidden, cell) in enumerate(states):
                w, b = main[layer, 0], main[layer, 1]
                forget, out = sigmoid(x * w[0] + b[0]), sigmoid(x * w[2] + b[2])
                cell = cell * forget + sigmoid(hidden * w[1] + b[1]) * xp.tanh(hidden * w[3] + b[3])
                x = out * xp.tanh(cell)
                following.append((x, cell))
            y = x * extra[1] + extra[2]
            return following, (pair[1] * (y - xp.log(xp.exp(y).sum() + 2))).sum()

        states = [(start[i, 0], start[i, 1]) for i in range(layers)]
        return -scan(step, states, (text[:-1], text[1:]))[1].mean() / bits

    rng = np.random.default_rng(0)
    main, extra, start = map(rng.random, [(layers, 2, 4, bits), (3, bits), (layers, 2, bits)])
    return loss, ([main, extra], start, rng.integers(2, size=(length, bits)) * 1.0)


def gradient_call(library: str, problem: Any, *sizes: int) -> Callable[[], Any]:
    """Imports the library. The call does all tracing and compiling."""
    if library == OURS:
        import autograd

        f, args = problem(np, autograd.scan, *sizes)
        return partial(autograd.jit(autograd.grad(f)), *args)
    if library == "CasADi SX":
        import casadi

        f, (p,) = problem(casadi, None, *sizes)
        x = casadi.SX.sym("x", len(p))
        return lambda: casadi.Function("f", [x], [casadi.gradient(f(x), x)])(p).full().ravel()
    import jax

    jax.config.update("jax_enable_x64", True)
    f, args = problem(jax.numpy, jax.lax.scan, *sizes)
    fast, args = jax.jit(jax.grad(f)), jax.device_put(args)
    return lambda: jax.block_until_ready(fast(*args))


def _flat(gradient: Any) -> Any:
    return np.concatenate(gradient if type(gradient) is list else [gradient], axis=None)


def _agree(ours: Any, theirs: Any) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-10 * np.abs(theirs).max())


def steady(problem: Any, *sizes: int) -> Contestants:
    contestants = {name: gradient_call(name, problem, *sizes) for name in (OURS, "JAX")}
    _agree(*map(_flat, call_first(contestants)))
    return contestants


def first(problem: Any, *sizes: int) -> Contestants:
    results = []

    def in_new_process(library: str) -> float:
        command = [sys.executable, "-m", __spec__.name, library, problem.__name__, *map(str, sizes)]
        taken, result = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
        results.append(result)
        _agree(results[0], result)
        return float(taken)

    peer = "CasADi SX" if problem is python_pendulum else "JAX"
    contestants: Any = {name: partial(in_new_process, name) for name in (OURS, peer)}
    for contestant in contestants.values():
        contestant.times_itself = True
    return contestants


GRADBENCH = {ode: (100, 100), llsq: (1024, 128), gmm: (10, 25, 1000), lstm: (2, 1024)}
ROWS = [
    (16, "gradient of a Python loop, first call", 1, 3, partial(first, python_pendulum, 20_000)),
    (17, "the same with `scan`, first call", 0.5, 2, partial(first, pendulum, 20_000)),
    (17, "the same with `scan`", 1, 2, partial(steady, pendulum, 20_000)),
    *[
        (18, f"GradBench's `{f.__name__}`{when}", 1, None, partial(how, f, *sizes))
        for how, when in ((first, ", first call"), (steady, ""))
        for f, sizes in GRADBENCH.items()
    ],
]  # fmt: skip
# Row 18 is judged by these: the title, which of its lines, must and aim.
MEANS = [("geometric mean, first call", slice(4), 1.5, 3), ("geometric mean", slice(4, 8), 3, 6)]


def workloads(rng: np.random.Generator) -> Iterator[tuple[str, Callable[[], Contestants]]]:
    """The same problems at sizes that are drawn, for the wide set."""
    ranges = {
        pendulum: [(100, 1_000_000)],
        ode: [(2, 100), (30, 1000)],
        llsq: [(4, 20_000), (4, 200)],
        gmm: [(2, 32), (2, 50), (100, 5000)],
        lstm: [(1, 4), (16, 4096), (2, 200)],
        python_pendulum: [(100, 10_000)],
    }
    for problem, bounds in ranges.items():
        sizes = [round(np.exp(rng.uniform(*np.log(pair)))) for pair in bounds]
        yield f"loop {problem.__name__} {sizes}, first call", partial(first, problem, *sizes)
        if problem is not python_pendulum:
            yield f"loop {problem.__name__} {sizes}", partial(steady, problem, *sizes)


if __name__ == "__main__":
    call = gradient_call(sys.argv[1], globals()[sys.argv[2]], *map(int, sys.argv[3:]))
    start = time.perf_counter()
    gradient = call()
    print(json.dumps([time.perf_counter() - start, _flat(gradient).tolist()]))
