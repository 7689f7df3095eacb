"""Time and peak memory at one size and at ten times that: python -m benchmarks.growth"""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

import autograd
import autograd.numpy
import nn
import optim
from autograd.jit import cache
from benchmarks.timing import seconds, shown


def chain(x: Any, count: int) -> Any:
    for _ in range(count // 2):
        x = x * 0.999 + 0.001
    return x


def indexing(x: Any) -> Any:
    return sum(x[i] * x[i - 1] for i in range(len(x)))


def filling(a: Any, count: int) -> Any:
    y = autograd.numpy.ones(count)
    for i in range(1, count):
        y[i] = a * y[i - 1]
    return y.sum()


def decay(count: int) -> None:
    t = np.linspace(0, 1, count)
    autograd.jacobian(lambda p: p[0] * np.exp(-p[1] * t))(np.ones(2))


def layers(x: Any, count: int) -> Any:
    for _ in range(count):
        x = np.tanh(x @ x)
    return x.sum()


def training(rows: int, width: int, method: Any, **settings: Any) -> None:
    x = np.random.default_rng(0).normal(size=(rows, 13))
    model = nn.Sequential(nn.Linear(13, width), nn.Tanh(), nn.Linear(width, 1))
    opt = method(model.parameters())
    nn.fit(model, x, np.sin(x[:, 0]), opt, epochs=3, progress=False, **settings)


def compiled_gradient(f: Callable[..., Any], *args: Any) -> None:
    cache.clear()  # or a size that has come before would not compile again
    autograd.jit(autograd.grad(f))(*args)


# name: (the smaller size, the job)
JOBS: dict[str, tuple[int, Callable[[int], Any]]] = {
    "chain of Values, nodes": (100_000, lambda n: chain(autograd.Value(1.0), n).backward()),
    "indexing in a loop, entries": (10_000, lambda n: autograd.grad(indexing)(np.ones(n))),
    "hvp of that loop, entries": (3_000, lambda n: autograd.hvp(indexing, np.ones(n), np.ones(n))),
    "filling an array, entries": (3_000, lambda n: autograd.grad(filling)(1.0, n)),
    "Jacobian in 2 parameters, residuals": (100_000, decay),
    "compiling a chain, nodes": (5_000, lambda n: compiled_gradient(chain, 1.0, n)),
    "compiling indexing, entries": (500, lambda n: compiled_gradient(indexing, np.ones(n))),
    "compiling products, layers": (200, lambda n: compiled_gradient(layers, np.eye(8), n)),
    "fit with Adam, rows": (100_000, lambda n: training(n, 20, optim.Adam, batch_size=32)),
    "fit with Adam, hidden units": (1_000, lambda n: training(10_000, n, optim.Adam)),
    "fit with Levenberg-Marquardt, rows": (
        100_000,
        lambda n: training(n, 20, optim.LevenbergMarquardt),
    ),
}


def peak(job: Callable[[int], Any], size: int) -> int:
    tracemalloc.start()
    job(size)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def main() -> None:
    for name, (size, job) in JOBS.items():
        job(size)  # loads the libraries
        small, large = (seconds(lambda: job(n)) for n in (size, 10 * size))  # noqa: B023
        less, more = peak(job, size), peak(job, 10 * size)
        print(
            f"{name} {size:,} → {10 * size:,}: {shown(large)} (× {large / small:.1f}), "
            f"{more / 1e6:.0f} MB (× {more / less:.1f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
