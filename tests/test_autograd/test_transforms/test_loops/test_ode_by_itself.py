"""`odeint` compiles without being asked, and gives what it gives in Python."""

import math
import sys
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nn
from autograd import Tensor, Value, grad, hessian, jacfwd, jacobian, no_grad, odeint, vmap

TIMES = np.array([0.0, 0.5, 2.0])


def in_args(k):
    return odeint(lambda y, t, k: -k * y, 3.0, TIMES, (k,))[:, 0]


def in_a_closure(k):
    return odeint(lambda y, t: -k * y, 3.0, TIMES)[:, 0]


def in_a_dict(k):
    rates = {"out": 2 * k, "in": k}
    return odeint(lambda y, t: (rates["in"] - rates["out"]) * y, [3], list(TIMES))[:, 0]


def in_an_array(k):
    rates = k * np.ones(2)
    return odeint(lambda y, t: -rates * y, [3, 1], TIMES)[:, 0]


def in_the_times(k):
    return odeint(lambda y, t: -y, 3.0, k * TIMES)[:, 0]


def in_an_attribute(k):
    held = types.SimpleNamespace(k=k)
    return odeint(lambda y, t: -held.k * y, 3.0, TIMES)[:, 0]


COMPILED = [in_args, in_a_closure, in_a_dict, in_an_array, in_the_times]


@pytest.mark.parametrize("f", COMPILED)
def test_other_numbers_take_the_same_code(f, monkeypatch):
    for k in (0.5, 0.7, 1.3):
        want = 3 * np.exp(-k * TIMES)
        assert_allclose(f(k), want, rtol=1e-7)
        assert_allclose(jacfwd(f)(k), -TIMES * want, rtol=1e-6)
        assert_allclose(jacobian(f)(k), -TIMES * want, rtol=1e-6)
        f(rate := Value(k)).sum().backward()
        assert_allclose(rate.grad, -TIMES @ want, rtol=1e-6)
        # From here on it is neither traced, nor solved in Python.
        monkeypatch.setattr(sys.modules["autograd.jit.compiled"].Compiled, "_trace", None)
        monkeypatch.setattr(sys.modules["autograd.jit.compiled"].Compiled, "_plain", None)


@pytest.mark.parametrize("f", [*COMPILED, in_an_attribute])
def test_higher_derivatives_and_batches(f):
    def end(k):
        return f(k)[-1]

    for derivative in (grad, jacfwd):
        assert_allclose(derivative(end)(0.5), -6 / math.e, rtol=1e-6)
    for second in (hessian(end), jacfwd(jacfwd(end)), grad(jacfwd(end))):
        assert_allclose(second(0.5), 12 / math.e, rtol=1e-6)
    assert_allclose(vmap(grad(end))(np.array([0.5, 1])), -6 * np.exp([-1, -2]), rtol=1e-6)


def test_what_f_reads_may_change_before_the_backward_pass():
    tank = types.SimpleNamespace()

    def total(k):
        ends = []
        for tank.size in (1.0, 2.0):
            ends += [odeint(lambda y, t: -k * y / tank.size, 1.0, [0, 1])[-1, 0]]
        return sum(ends)

    assert_allclose(grad(total)(1.0), -math.exp(-1) - math.exp(-0.5) / 2, rtol=1e-6)
    with pytest.raises(RuntimeError, match="has changed"):
        hessian(total)(1.0)


def test_a_module_gets_its_gradient():
    layer = nn.Linear(1, 1, bias=False)
    want = math.exp(layer.weight.item())
    for _ in range(2):
        with no_grad():
            assert_allclose(odeint(lambda y, t: layer(y), [1.0], [0, 1])[-1, 0].item(), want)
        layer.zero_grad()
        odeint(lambda y, t: layer(y), [1.0], [0, 1])[-1, 0].backward()
        assert_allclose(layer.weight.grad, [[want]], rtol=1e-6)


def test_the_solution_is_the_callers_to_change():
    y0 = Tensor([1.0, 2.0])
    y = odeint(lambda y, t: -y, y0, [0, 1])
    y[1] *= y[0]
    y[1].sum().backward()
    assert_allclose(y0.grad, np.array([2, 4]) / math.e, rtol=1e-6)


def test_f_may_count_its_calls_in_a_float():
    calls = 0.0

    def f(y, t):
        nonlocal calls
        calls += 1
        return -y

    assert_allclose(odeint(f, 1.0, [0, 1])[-1], 1 / math.e)
    assert calls > 100
