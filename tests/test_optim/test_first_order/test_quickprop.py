"""QuickProp and Delta-Bar-Delta against their theory, and Fahlman's encoder benchmark."""

import math

import numpy as np
import pytest

import nn
import optim
from autograd import Tensor, Value, grad, jit
from benchmarks.encoder import METHODS, epochs_to_solve


def path(make, gradients):
    """The positions of one weight that is shown these gradients."""
    w = Value(0.0)
    opt, positions = make([w]), []
    for g in gradients:
        w.grad = g
        opt.step()
        positions.append(w.data)
    return positions


def test_quickprop_lands_on_the_vertex_of_each_parabola():
    curvature, vertex = np.array([1.2, 1.5, 4.0]), np.array([3.0, -2.0, 0.5])
    w = Tensor(np.zeros(3))
    opt = optim.QuickProp([w], lr=1.0)  # the first step overshoots, so the second is the pure jump
    for _ in range(2):
        opt.step(lambda: (curvature * (w - vertex) ** 2).sum() / 2)
    np.testing.assert_allclose(w.data, vertex, rtol=1e-14)


@pytest.mark.parametrize(
    ("second", "step"),
    [
        (-0.5, 0.1 + 0.05),  # the vertex is one more step away, and it still goes downhill
        (-0.9, 0.175 + 0.09),  # the vertex is nine steps away: capped
        (-1.0, 0.175 + 0.1),  # a straight line has no vertex
        (-2.0, 0.175 + 0.2),  # steeper: the bare formula would go uphill
        (3.0, -0.075),  # past the minimum: back to the vertex, without the gradient term
        (0.0, 0.0),
    ],
)
def test_quickprop_second_step(second, step):
    first, after = path(lambda p: optim.QuickProp(p, lr=0.1), [-1.0, second])
    assert (first, after - first) == pytest.approx((0.1, step))


def test_quickprop_starts_again_after_a_zero_step():
    assert path(lambda p: optim.QuickProp(p, lr=0.1), [-1, 0, 0, 2])[-1] == pytest.approx(-0.1)


def test_quickprop_decay_finds_the_penalised_minimum():
    w = Value(0.0)
    opt = optim.QuickProp([w], weight_decay=1.0)
    for _ in range(30):
        opt.step(lambda: (w - 3) ** 2 / 2)
    assert w.data == pytest.approx(1.5)


def test_split_divides_by_the_fan_in_of_scalar_and_array_layers():
    mlp = nn.MLP(3, [2, 1])
    for model in (mlp, mlp.vectorized()):
        opt = optim.QuickProp(model.parameters(), lr=12.0, split=True)
        before = opt.parameters.vector()
        opt.step(lambda model=model: sum(np.sum(p) for p in model.parameters()))
        np.testing.assert_allclose(before - opt.parameters.vector(), [3] * 8 + [4] * 3)


def test_delta_bar_delta_rates_follow_a_sequence_worked_out_by_hand():
    gradients = [1, 2, -0.5, -4, -1, 0, 3]
    # With theta = 1/2 the averages before each step are 0, 1/2, 5/4, 3/8, −29/16, −45/32, −45/64.
    rates = [1, 1.5, 1.125, 0.84375, 1.34375, 1.34375, 1.0078125]
    positions = path(lambda p: optim.DeltaBarDelta(p, 1, kappa=0.5, phi=0.25, theta=0.5), gradients)
    assert positions == (-np.cumsum(np.multiply(rates, gradients))).tolist()


def test_delta_bar_delta_keeps_to_its_largest_rate():
    assert path(lambda p: optim.DeltaBarDelta(p, 1, kappa=5, max_lr=2), [-1] * 3) == [1, 3, 5]


@pytest.mark.parametrize("method", [optim.QuickProp, optim.DeltaBarDelta])
def test_compiled_steps_equal_eager_ones(method):
    def train(wrap):
        params = [Tensor([1.0, -2.0, 0.0]), Value(0.5)]
        opt = method(params)
        step = wrap(lambda: opt.step(lambda: (params[0] ** 4).sum() / 9 + params[1].cos()).item())
        for _ in range(100):
            step()
        return step, opt.parameters.vector()

    step, compiled = train(jit)
    assert step.eager_reason is None
    np.testing.assert_allclose(compiled, train(lambda f: f)[1], rtol=0, atol=1e-10)


def test_the_offset_changes_the_slope_and_not_the_value():
    for x in (-40.0, 0.3, 40.0):
        o = 1 / (1 + math.exp(-x))
        assert nn.OffsetSigmoid()(x) == pytest.approx(o)
        assert grad(nn.OffsetSigmoid())(x) == pytest.approx(o * (1 - o) + 0.1)


def test_the_arctanh_error_sends_back_fahlmans_signal():
    errors = np.array([-0.999, -0.2, 0.0, 0.7])
    np.testing.assert_allclose(grad(nn.arctanh_loss)(errors, np.zeros(4)), 2 * np.arctanh(errors))
    assert grad(nn.arctanh_loss)(1.0, 0.0) == pytest.approx(17, abs=0.2)
    assert grad(nn.arctanh_loss)(0.0, 5.0) == pytest.approx(-17, abs=0.2)


@pytest.mark.parametrize("name", METHODS)
def test_the_encoder_takes_as_many_epochs_as_it_should(name):
    method = METHODS[name]
    epochs = [epochs_to_solve(method, seed) for seed in range(25)]
    assert np.mean(epochs) == pytest.approx(method.expected, rel=0.2)
