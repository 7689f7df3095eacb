"""Random nestings of the transforms, three deep, against plain loops and finite differences."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag

WEIGHTS = np.array([0.7, -0.4])
STEP = 0.004


def slopes(f, x):
    """The Jacobian by a five-point stencil."""
    moves = STEP * np.eye(2)
    near, far = ([f(x + k * h) - f(x - k * h) for h in moves] for k in (1, 2))
    return (8 * np.array(near) - np.array(far)).T / (12 * STEP)


def batch_of(x):
    return np.stack([x, 0.5 * x[::-1], 0.3 - x])


def looped(f, x):
    total, carry = 0.0, x
    for t in (0.2, -0.5):
        carry, total = np.tanh(f(carry) + t * x), total + carry * t
    return carry + total


def scanned(f, x):
    def body(carry, t):
        return np.tanh(f(carry) + t * x), carry * t

    last, terms = ag.scan(body, x, np.array([0.2, -0.5]))
    return last + terms.sum(0)


# Each turns a function of two numbers into another: as we do it, and without us.
TRANSFORMS = {
    "grad": (
        lambda f: ag.grad(lambda x: f(x) @ WEIGHTS),
        lambda f: lambda x: WEIGHTS @ slopes(f, x),
    ),
    "jacfwd": (
        lambda f: lambda x: ag.jacfwd(f)(x) @ (WEIGHTS * x),
        lambda f: lambda x: slopes(f, x) @ (WEIGHTS * x),
    ),
    "vmap": (
        lambda f: lambda x: ag.vmap(lambda row: f(row) * x)(batch_of(x)).mean(0),
        lambda f: lambda x: np.mean([f(row) * x for row in batch_of(x)], 0),
    ),
    "scan": (lambda f: lambda x: scanned(f, x), lambda f: lambda x: looped(f, x)),
    "jit": (ag.jit, lambda f: f),
}


def random_function(rng):
    matrix, shift = 0.6 * rng.normal(size=(2, 2)), rng.normal(size=2)
    kinds = [
        lambda x: np.sin(matrix @ x + shift) * x[0],
        lambda x: ag.softmax(matrix @ x) + x * x[::-1],
        lambda x: np.where(x > 9, 0.0, np.exp(-(x**2))) / ag.norm(x + 3) + np.cumsum(x * shift),
        lambda x: np.stack([x[0] * np.cos(x[1]), ag.logsumexp(x * shift)]),
    ]
    return kinds[rng.integers(len(kinds))]


NESTINGS = list(itertools.product(TRANSFORMS, repeat=3))


@pytest.mark.parametrize("nesting", NESTINGS, ids="-".join)
def test_three_deep(nesting):
    rng = np.random.default_rng(NESTINGS.index(nesting))
    ours = plain = random_function(rng)
    for name in reversed(nesting):
        ours, plain = TRANSFORMS[name][0](ours), TRANSFORMS[name][1](plain)
    for x in rng.uniform(-1, 1, (2, 2)):
        assert_allclose(ours(x), plain(x), 1e-5, 1e-6)
    if nesting[0] == "jit":
        assert ours.eager_reason is None
