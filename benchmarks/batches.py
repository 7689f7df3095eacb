"""A gradient for each sample, by `jit(vmap(grad))`, beside JAX."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import autograd
from benchmarks.steps import Work
from benchmarks.timing import OURS, Contestants, call_first


def per_sample_gradients(work: Work) -> Contestants:
    def compiled(library: Any, numpy: Any) -> Any:
        def loss(layers: Any, x: Any, y: Any) -> Any:
            for weight, bias in layers[:-1]:
                x = numpy.tanh(weight @ x + bias)
            weight, bias = layers[-1]
            return ((weight @ x + bias - y) ** 2).sum()

        return library.jit(library.vmap(library.grad(loss), in_axes=(None, 0, 0)))

    arguments = [(w, np.zeros(len(w), w.dtype)) for w in work.weights()], *work.data()
    ours, theirs = compiled(autograd, np), compiled(jax, jnp)
    on_device = jax.tree.map(jnp.array, arguments)
    contestants = {
        OURS: functools.partial(ours, *arguments),
        "jax.jit": lambda: jax.block_until_ready(theirs(*on_device)),
    }
    tolerance = 1e-10 if work.dtype == "float64" else 1e-3
    for pair in zip(*map(jax.tree.leaves, call_first(contestants)), strict=True):
        np.testing.assert_allclose(*pair, tolerance, tolerance)
    return contestants


def workloads(rng: np.random.Generator) -> Iterator[tuple[str, Callable[[], Contestants]]]:
    """For the wide benchmark."""
    for _ in range(4):
        inputs, width, rows = (round(2 ** rng.uniform(1, top)) for top in (6, 7, 10))
        sizes = (inputs, *[width] * int(rng.integers(1, 4)), int(rng.integers(1, 6)))
        work = Work(sizes, rows, str(rng.choice(["float64", "float32"])))
        name = f"per-sample gradients, {str(work).partition(',')[0]}, {work.dtype}"
        yield name, functools.partial(per_sample_gradients, work)


SAMPLES = Work((8, 32, 32, 1), 64)
ROWS = [
    (19, "per-sample gradients, 8-32-32-1 × 64", 1.5, 3, lambda: per_sample_gradients(SAMPLES)),
]
