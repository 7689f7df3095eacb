"""The fast way to trace single floats, held equal to the general one on random programs."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_max_ulp

from autograd import grad, hessian, jit
from autograd.jit import cache, executable
from autograd.jit.capture import floats
from autograd.jit.native import machine

UNARY = [np.sin, np.tanh, abs, operator.neg, np.floor, np.sign, lambda x: x**2, lambda x: x / 4]
BINARY = [operator.add, operator.sub, operator.mul, np.maximum, lambda x, y: x / (2 + y * y)]
CONSTANTS = [0.0, -0.0, 1.0, 1, 2, 0.3, np.float64(0.7)]


def random_function(seed):
    rng = np.random.default_rng(seed)
    draws = rng.integers(1000, size=(40, 4)).tolist()

    def f(p, c):
        numbers = [p[0], p[1], p[2], c]
        for kind, op, i, j in draws:
            x, y = numbers[i % len(numbers)], numbers[j % len(numbers)]
            y = CONSTANTS[j % len(CONSTANTS)] if kind % 3 == 1 else y
            pair = (x, y) if i % 2 else (y, x)
            numbers.append(BINARY[op % 5](*pair) if kind % 3 else UNARY[op % 8](x))
        return sum(numbers[::3])

    return f


@pytest.mark.parametrize("seed", range(12))
def test_both_ways_give_one_program(compiled, monkeypatch, seed):
    f = [grad, hessian, lambda f: f][seed % 3](random_function(seed))
    p = [0.3, -0.8, 0.5] if seed % 2 else np.array([0.3, -0.8, 0.5])
    got, text = compiled(f)(p, 0.9), jit(f).program(p, 0.9)
    assert_allclose(got, f(p, 0.9), atol=1e-12)
    monkeypatch.setattr(floats, "_DIRECT", ())
    assert jit(f).program(p, 0.9) == text


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_a_single_sine_is_accurate_on_both_sides_of_its_short_way(compiled, name):
    f = getattr(np, name)
    xs = [0.0, -0.0, 5e-324, -1e-200, 1.0, np.pi / 2, 1e6, *np.linspace(-3.3, 3.3, 2001).tolist()]
    got, want = np.array([*map(compiled(lambda x: f(x)), xs)]), f(xs)
    assert_array_max_ulp(got, want, 2)
    assert (np.signbit(got) == np.signbit(want)).all()


@pytest.mark.parametrize("length", [9, 15, 23])
def test_rough_code_and_overlapping_vectors_change_no_bit(monkeypatch, length):
    def f(x):
        y = np.exp(x) * np.tanh(x) + np.log(x + 3)
        return y, np.sin(y).sum(0), np.cos(y).sum(1), np.sin(x[0, 0]), np.tanh(x).max()

    x, runs = np.random.default_rng(0).uniform(-2, 2, (3, length)), []
    for minor in (lambda steps: (), lambda steps: [s.kernel for s in steps]):
        machine._cache.clear()
        cache.clear()
        monkeypatch.setattr(executable, "minor_kernels", minor)
        runs.append(np.concatenate(jit(f)(x), axis=None))
    assert_allclose(runs[0], np.concatenate(f(x), axis=None), atol=1e-13)
    assert runs[0].tobytes() == runs[1].tobytes()
