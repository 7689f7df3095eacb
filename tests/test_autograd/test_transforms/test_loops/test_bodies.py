"""Random bodies whose carries alias, swap and feed each other, compiled and as plain loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from autograd import grad, jit, scan

OPS = [
    lambda a, b: a,
    lambda a, b: a[::-1],
    lambda a, b: a.T,
    lambda a, b: 0.5 * (a + b),
    lambda a, b: a * 0.3 - b.T * 0.2,
    lambda a, b: np.tanh(a * b),
    lambda a, b: a @ b / len(a),
    lambda a, b: a - b.mean(0),
    lambda a, b: a * np.cos(b[0, 1]),
    lambda a, b: np.concatenate([a[1:], b[:1]]),
    lambda a, b: np.maximum(a, b[-1]),
    lambda a, b: a[[1, 0, *range(2, len(a))]],
]


@pytest.mark.parametrize("seed", range(12))
def test_random_bodies(seed):
    rng = np.random.default_rng(seed)
    size, draws = [2, 3, 5, 150][seed % 4], rng.integers(1000, size=(6, 3)).tolist()
    picks = rng.integers(11, size=4).tolist()

    def f(init, xs, w):
        def body(carry, x):
            found = [*carry, x, w]
            for op, i, j in draws:
                found.append(OPS[op % len(OPS)](found[i % len(found)], found[j % len(found)]))
            return [found[max(i, picks[3] - i)] for i in picks[:3]], found[picks[3]]

        last, ys = scan(body, init, xs)
        return (last[0] * last[1] + last[2] * w).sum() + (ys * xs).sum()

    args = [*rng.uniform(-1, 1, (3, size, size))], rng.uniform(-1, 1, (4, size, size))
    args += (rng.uniform(-1, 1, (size, size)),)
    assert_allclose(jit(f)(*args), f(*args), rtol=1e-10)
    for got, want in zip(jit(grad(f, (0, 1, 2)))(*args), grad(f, (0, 1, 2))(*args), strict=True):
        assert_allclose(got, want, atol=1e-9)
