"""`y[i] = v` gives what NumPy gives, views included, with the right derivatives."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn
from autograd import Tensor, Value, grad
from autograd.graph.assignment.assignable import Assignable
from tests.test_autograd.test_ops.test_rows import differences

KEYS = [
    0,
    -1,
    (1, 2),
    (..., 1),
    slice(1, None),
    (slice(None, None, -1), 0),
    [2, 0],
    ([0, 1], [1, 1]),
]
VIEWS = [
    lambda y: y.T,
    lambda y: y[::-1],
    lambda y: y.reshape(9).reshape(3, 3),
    lambda y: y[:, ::-1],
]
VIEWS += [lambda y: y.T.reshape(9).reshape(3, 3), lambda y: y.copy()]


def random_program(seed, start):
    """Writes and reads through a growing set of names for one array and its copies."""
    rng = np.random.default_rng(seed)
    steps = rng.integers(1000, size=(10, 4))

    def program(x):
        arrays, kept = [start(x)], []
        for action, target, source, choice in steps:
            y, other = arrays[target % len(arrays)], arrays[source % len(arrays)]
            key = KEYS[choice % len(KEYS)]
            if action % 7 == 0:
                y[key] = np.sin(other[key] + x[key])
            elif action % 7 == 1:
                y[key] += other[0, 1] * x[1, 1]
            elif action % 7 == 2:
                arrays.append(VIEWS[choice % len(VIEWS)](y))
            elif action % 7 == 3:
                y[choice % 3][source % 3] = 0.5
            elif action % 7 == 4:
                row = y[choice % 3]
                row *= x[0]
            elif action % 7 == 5:
                y[x > 0.3] = x[2, 2]
            else:
                kept.append(np.sin(y) * other)
        return np.stack([y * 1.0 for y in arrays] + kept).sum(0)

    return program


STARTS = {  # for us, and for NumPy
    "zeros": (lambda x: Assignable(np.zeros((3, 3))), lambda x: np.zeros((3, 3))),
    "result": (lambda x: x * 2, lambda x: x * 2),
}


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("seed", range(25))
def test_random_programs(seed, start):
    f, oracle = (random_program(seed, begin) for begin in STARTS[start])
    x = np.random.default_rng(seed).normal(size=(3, 3))
    (expected,) = differences(oracle, [x])
    assert_allclose([f(x), f(Tensor(x)).data], [oracle(x)] * 2)
    assert_allclose(ag.vmap(f)(np.stack([x, -x])), [oracle(x), oracle(-x)])
    for derive in (ag.jacobian, ag.jacfwd, lambda f: lambda x: ag.vmap(ag.jacobian(f))(x[None])[0]):
        assert_allclose(derive(f)(x), expected, 1e-6, 1e-8)
    if seed < 8:
        fast = ag.jit(lambda x: (f(x), grad(lambda x: f(x).sum())(x)))
        fast(x + 1)
        value, slope = fast(x)
        assert_allclose(value, oracle(x))
        assert_allclose(slope, expected.sum((0, 1)), 1e-6, 1e-8)
        assert fast.eager_reason is None


def test_masks_and_indices_that_change_between_compiled_calls(run):
    def f(x, at):
        y = x * x
        y[x > 0] += x[0]
        y[at] = x[:2]
        return (y * np.arange(4)).sum()

    x, at = np.array([1.0, -2.0, 3.0, 4.0]), np.array([3, 3])
    assert_allclose(run(grad(f), x, at), differences(lambda x: f(x, at), [x])[0], atol=1e-9)


def test_assigning_to_the_argument_of_grad():
    def f(x):
        before = (x**2).sum()
        x[0] = x[1] * x[0]
        return before + (x**2).sum()

    x = np.array([2.0, 3.0])
    assert_array_equal(grad(f)(x), [40, 36])
    assert_array_equal(ag.hessian(f)(x), [[20, 24], [24, 12]])
    assert_array_equal(x, [2, 3])


def test_a_tensor_that_is_filled_becomes_a_result():
    y, a = Tensor(np.zeros(2), requires_grad=False), Value(3.0)
    y[0] = a * a
    assert type(y[1]) is Tensor and y.requires_grad and y.op is not None and type(y) is Tensor
    y.backward([2.0, 1.0])
    assert (a.grad, y.tolist()) == (12, [9, 0])


@pytest.mark.parametrize("make", [Assignable, lambda zeros: Tensor(zeros)])
def test_a_loop_that_fills_an_array_is_linear(make):
    def filled(a, n):
        y = make(np.zeros((n, 2)))
        y[0] = 1.0
        for i in range(1, n):
            y[i] = a * y[i - 1]
        return y.sum()

    peaks = []
    for n in (300, 1200):
        tracemalloc.start()
        slope = grad(filled)(1.0, n)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert slope == n * (n - 1)
    assert peaks[1] < 5 * peaks[0]


def test_a_view_shows_arithmetic_in_place():
    y = Tensor(np.ones((2, 2))) * 1
    row, kept = y[0], y[0].copy()
    y += 1
    assert (row.tolist(), kept.tolist()) == ([2, 2], [1, 1])


def test_parameters():
    layer = nn.Linear(2, 2, init="zeros")
    weight, row = layer.weight, layer.weight[0]
    for change in (lambda: weight.__setitem__(0, 1.0), lambda: row.__iadd__(1.0)):
        with pytest.raises(RuntimeError, match="no_grad"):
            change()
    with ag.no_grad():
        weight[0, 1] = 2.0
        weight[1] += 1
        weight[:, 0][0] = 3.0
    assert weight.op is None and weight.requires_grad
    assert (weight.tolist(), row.tolist()) == ([[3, 2], [1, 1]], [3, 2])


def test_a_compiled_function_that_writes_to_an_outside_array_stays_right():
    outside, x = Assignable(np.zeros(2)), np.ones(2)

    def f(x):
        outside[0] = x[1]
        x[1] += 1

    fast = ag.jit(f, quiet=True)
    for _ in range(3):
        fast(x)
    assert (outside.tolist(), x.tolist()) == ([3, 0], [1, 4])


@pytest.mark.parametrize(("key", "value"), [(5, 1.0), (slice(None), np.ones(3)), (0, "a")])
def test_a_failed_assignment_changes_nothing(key, value):
    y = Tensor([1.0, 2.0]) * 1
    with pytest.raises((IndexError, ValueError, TypeError)):
        y[key] = value
    assert y.tolist() == [1, 2]


def test_an_assignable_array_of_plain_numbers_is_numpys():
    y = Assignable(np.arange(4))
    y[1:] += 2
    y //= 2
    assert isinstance(y, np.ndarray) and y.dtype == int and repr(y) == "array([0, 1, 2, 2])"
    assert_array_equal(np.arange(3)[y], [0, 1, 2, 2])
    for twin in (copy.deepcopy(y), pickle.loads(pickle.dumps(y))):
        assert_array_equal(twin, y)
    with pytest.raises(TypeError, match="floats"):
        y[0] = Value(1.0)


def test_an_assignable_array_as_an_argument_or_captured():
    data, x = Assignable(np.ones(2)), np.arange(2.0)
    for fast in (ag.jit(lambda x, y: (x * y).sum()), ag.jit(lambda x, y: (x * data + y * 0).sum())):
        for number in (2.0, 3.0, 4.0):
            data[1] = number
            assert fast(x, data) == number and fast.eager_reason is None


def test_np_array_of_nodes_keeps_the_gradient(run):
    def f(x):
        turn = np.array([[np.cos(x[0]), -np.sin(x[0])], [np.sin(x[0]), 1.0]])
        return np.array([turn @ x, 0.5 * np.asarray(x) + np.sum([x[0], x[1]])])

    x = np.array([0.3, 2.0])
    for derive in (ag.jacobian, ag.jacfwd):
        assert_allclose(run(derive(f), x), differences(f, [x])[0], atol=1e-9)
    assert_allclose(run(f, x), f(x), strict=True)
    assert_allclose(ag.vmap(f)(x[None]), f(x)[None])


@pytest.mark.parametrize(
    "view",
    [np.flip, np.transpose, np.atleast_2d, lambda y: np.split(y, 2)[1], lambda y: y.squeeze()],
)
def test_numpys_views_of_an_assignable_array_follow_it(view):
    def f(x, zeros):
        y = zeros(2)
        early = view(y)
        y[:] = x
        late = view(y)
        y[1] = x[0] * x[1]
        early[..., 0] += x[0] ** 2
        return early.sum() + 2 * late.sum() + 3 * y.sum()

    x = np.array([1.0, 2.0])
    found = grad(f)(x, lambda n: Assignable(np.zeros(n)))
    assert_allclose(found, differences(lambda x: f(x, np.zeros), [x])[0])


def test_a_view_that_is_waiting_for_an_assignment_shows_later_changes_too():
    y = Tensor([1.0, 2.0]) * 1
    first = y[:1]
    y[0] = 5.0
    y *= 3
    assert first.sum().item() == 15


def test_the_ravel_of_a_transposed_result_is_a_copy():
    def f(x):
        y = x.T * 2
        y[0, 1] = x[0, 0]
        y = (y, y.sum())[0]
        y.ravel()[0] = 0
        return y.sum()

    x = np.arange(1.0, 5).reshape(2, 2)
    assert f(Tensor(x)).item() == ag.vmap(f)(x[None]) == f(x)


def test_assigning_to_a_detached_leaf_raises():
    with pytest.raises(RuntimeError, match=r"p\.data"):
        Tensor([1.0]).detach()[0] = 5.0


def test_a_rule_that_fills_an_array():
    def rule(g, out, x):
        share = np.zeros_like(x)
        share[0] = g
        return share

    first = ag.primitive("first", lambda x: x[0], rule)
    found = ag.jacfwd(ag.jacfwd(lambda x: first(x) ** 2))(np.ones(2))
    assert_array_equal(found, [[2, 0], [0, 0]])


@pytest.mark.parametrize("derive", [grad, ag.jacfwd])
def test_no_grad_makes_a_constant_of_the_argument_that_it_changes(derive):
    def f(x):
        before = x * x
        with ag.no_grad():
            x -= 1
        return (before * x).sum()

    assert_array_equal(derive(f)(np.array([1.0, 3.0])), [0, 12])
