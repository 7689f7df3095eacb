"""`p -= step` moves a weight as in PyTorch, and `total += term` never does."""

import asyncio

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import nn
from autograd import Tensor, Value, no_grad

both_classes = pytest.mark.parametrize("leaf", [Value, Tensor])
X, Y = np.linspace(-1, 1, 12).reshape(6, 2), np.linspace(0, 1, 6).reshape(6, 1)


@pytest.mark.parametrize("compiled", [False, True])
def test_pytorchs_tutorial_loop(torch, compiled):
    ours, theirs = nn.Linear(2, 1), torch.nn.Linear(2, 1, dtype=torch.float64)
    theirs.load_state_dict({k: torch.tensor(v) for k, v in ours.state_dict().items()})

    def step(model, x, y, no_grad):
        model.zero_grad()
        ((model(x) - y) ** 2).mean().backward()
        with no_grad():
            for p in model.parameters():
                p -= 0.1 * (p.grad + 0.01 * p)
                p *= 0.99

    our_step = ag.jit(step) if compiled else step
    for _ in range(5):
        our_step(ours, X, Y, no_grad)
        step(theirs, torch.tensor(X), torch.tensor(Y), torch.no_grad)
    for p, q in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert_allclose(p.data, q.detach())
    assert not compiled or our_step.eager_reason is None


def test_scalar_weights_move():
    model = nn.MLP(2, [2, 1], activation="tanh")
    model([1.0, 2.0]).backward()
    expected = [p.data - 0.1 * p.grad for p in model.parameters()]
    with no_grad():
        for p in model.parameters():
            p -= 0.1 * p.grad
    assert [p.data for p in model.parameters()] == expected


def test_a_scaled_weight_is_still_a_parameter():
    layer = nn.Linear(2, 1)
    weight, before = layer.weight, layer.weight.data.copy()
    with no_grad():
        layer.weight *= 0.1
        layer.weight /= 2
    assert layer.weight is weight and weight.requires_grad
    assert_allclose(weight.data, before / 20)


def test_a_frozen_parameter_can_follow_an_average():
    average = nn.Linear(2, 1, init="zeros").freeze()
    with no_grad():
        for p in average.parameters():
            p += 0.5
    assert average.bias.data == 0.5 and not average.bias.requires_grad


@both_classes
def test_an_update_outside_no_grad_raises(leaf):
    p = leaf(2.0)
    (p * p).backward()
    with pytest.raises(RuntimeError, match="no_grad"):
        p -= 0.1 * (p.grad + 0.01 * p)
    assert p.data == 2


@both_classes
@pytest.mark.parametrize("trained", [False, True])
def test_a_sum_that_starts_at_the_bias(leaf, trained):
    class Line(nn.Module):
        def __init__(self):
            self.w, self.b = leaf(2.0), leaf(1.0)

        def forward(self, x):
            total = self.b
            total += self.w * x
            total += x
            return total

    model = Line()
    if trained:
        model(3.0).backward()
        assert (model.w.grad, model.b.grad) == (3, 1)
    assert model(3.0).item() == 10
    with no_grad():
        assert model(3.0).item() == 10
        with pytest.raises(RuntimeError, match="total = total"):
            model.forward(3.0)  # as a plain function, which cannot be told from an update
    assert model.b.data == 1


@both_classes
def test_a_running_total_under_no_grad(leaf):
    w, total = leaf(2.0), leaf(0.0)
    with no_grad():
        for x in (1.0, 2.0):
            total += w * x
    assert (total.item(), w.item()) == (6, 2)


def test_a_failed_update_changes_nothing():
    p = Tensor([1.0, 2.0])
    with no_grad(), pytest.raises(ValueError):
        p -= np.ones(3)
    assert p.tolist() == [1, 2]


def test_an_update_does_not_reach_back_into_a_graph():
    p = Tensor([3.0])
    y = (p * p).sum()
    with no_grad():
        p -= 1
    y.backward()
    assert p.grad == 6


@pytest.mark.parametrize("depth", [1, 2])
def test_a_task_that_outlives_no_grad_records(depth):
    async def later(go):
        await go.wait()
        return (Value(1.0) * 2).requires_grad

    async def main():
        go = asyncio.Event()
        start = lambda: asyncio.create_task(later(go))  # noqa: E731
        for _ in range(depth):
            start = no_grad()(start)
        task = start()
        go.set()
        return await task

    assert asyncio.run(main())


@both_classes
def test_micrograds_way_to_write_an_op_raises(leaf):
    with pytest.raises(TypeError, match="primitive"):
        leaf(4.0, (leaf(2.0),), "square")


def test_a_moving_average_of_weights():
    model, average = nn.Linear(2, 1), nn.Linear(2, 1, init="zeros")
    with no_grad():
        with pytest.raises(RuntimeError, match="detach"):
            average.weight += 0.1 * model.weight
        average.weight += (0.1 * model.weight).detach()
    assert_allclose(average.weight.data, 0.1 * model.weight.data)


def test_a_weight_that_is_scaled_inside_no_grad_is_not_left_frozen():
    class Scaled(nn.Module):
        def __init__(self):
            with no_grad():
                self.w = 0.1 * Tensor([1.0])

    with pytest.raises(TypeError, match="Parameter"):
        Scaled()
