"""Inputs on which autograd engines are known to give a wrong number, a NaN or a crash."""

import copy
import gc
import math
import pickle
import subprocess
import sys
import threading
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn
import optim
from autograd import Tensor, Value, grad
from autograd.jit.policy import pooled_budget

both_classes = pytest.mark.parametrize("leaf", [Value, Tensor])


def doubled_40_times(y):
    for _ in range(40):
        y = y + y
    return y


def guarded_sqrt(x):
    return np.where(x > 0, np.sqrt(x), 0)


def logit_loss(x):
    return nn.binary_cross_entropy_with_logits(x, 0.0)


# name: (function, point, its derivative there). A set lists the acceptable answers.
SLOPES = {
    "a node used twice": (lambda x: (u := x * x) * u + u, 2.0, 36),
    "2^40 paths": (doubled_40_times, 1.0, 2.0**40),
    "x^0 at 0": (lambda x: x**0, 0.0, 0),
    "x^0.0 at 0": (lambda x: x**0.0, 0.0, 0),
    "0^x": (lambda x: 0**x, 2.0, 0),
    "a negative base": (lambda x: x**3.0, -2.0, 12),
    "second derivative of 0^y": (grad(lambda y: 0**y), 2.0, 0),
    "an array of exponents": (lambda x: np.sum(x ** np.array([0.0, 1, 2])), 0.0, 1),
    "x^0.5 at 0": (lambda x: x**0.5, 0.0, inf),
    "an unselected NaN": (guarded_sqrt, -1.0, 0),
    "an unselected x log x": (lambda x: np.where(x > 0, x * np.log(x), 0), 0.0, 0),
    "x sqrt x": (lambda x: x * np.sqrt(x), 0.0, {0, nan}),
    "cos sqrt x": (lambda x: np.cos(np.sqrt(x)), 0.0, {-0.5, nan}),
    "second derivative of an unselected NaN": (grad(guarded_sqrt), -1.0, 0),
    "third derivative of an unselected NaN": (grad(grad(guarded_sqrt)), -1.0, 0),
    "sqrt of a dead relu": (lambda x: np.sqrt(ag.relu(x)), -1.0, 0),
    "sqrt that maximum left out": (lambda x: np.maximum(np.sqrt(x), 1), 0.0, 0),
    "log that clip left out": (lambda x: np.clip(np.log(x), -5, 5), 0.0, 0),
    "a sigmoid by hand": (lambda x: 1 / (1 + np.exp(-x)), -1000.0, {0, nan}),
    "second derivative of a saturated tanh": (grad(np.tanh), 1000.0, 0),
    "second derivative of softplus, far left": (grad(ag.softplus), -1000.0, 0),
    "second derivative of softplus, far right": (grad(ag.softplus), 1000.0, 0),
    "a tiny denominator": (lambda y: 1e-200 / y, 1e-200, -1e200),
    "maximum(x, x)": (lambda x: np.maximum(x, x), 1.0, 1),
    "softplus at 0": (ag.softplus, 0.0, 0.5),
    "second derivative of softplus at 0": (grad(ag.softplus), 0.0, 0.25),
    "logit cross-entropy at 0": (logit_loss, 0.0, 0.5),
    "second derivative of logit cross-entropy at 0": (grad(logit_loss), 0.0, 0.25),
    "a scalar in where": (lambda s: np.sum(np.where([True, True, False], s, 0)), 1.0, 2),
    "clip passes g on": (lambda x: -3 * np.clip(x, 0, 1), 0.5, -3),
    "np.float64 on the left": (lambda x: np.float64(2) * x, 1.0, 2),
    "np.float32 on the left": (lambda x: np.float32(2) * x, 1.0, 2),
    "an array on the left": (lambda x: np.sum(np.array([1, 2]) * x), 1.0, 3),
    "an np.int64 exponent": (lambda x: x ** np.int64(2), 3.0, 6),
    "an integer point": (lambda x: 0.5 * x, 3, 0.5),
    "truth": (lambda x: 2 * x if x else 7 * x, 0.0, 7),
    "equality": (lambda x: 7 * x if x == 1 else 2 * x, 1.0, 7),
    "nested derivatives stay apart": (lambda x: x * grad(lambda y: x + y)(1.0), 1.0, 1),
    "past a constant derivative": (grad(grad(lambda x: 2 * x)), 1.0, 0),
}


def assert_matches(found, expected):
    if isinstance(expected, set):
        assert np.isnan(found) or float(found) in expected
    else:
        assert np.shape(found) == np.shape(expected)
        assert_allclose(found, expected, rtol=1e-9, equal_nan=True)


@both_classes
@pytest.mark.parametrize("name", SLOPES)
def test_slopes_by_backward(name, leaf):
    f, point, expected = SLOPES[name]
    x = leaf(point)
    (f(x) + 0 * x).backward()
    assert_matches(x.grad, expected)


@pytest.mark.parametrize("kind", [lambda x: x, np.array], ids=["Value", "Tensor"])
@pytest.mark.parametrize("name", SLOPES)
def test_slopes_by_grad(name, kind, run):
    f, point, expected = SLOPES[name]
    assert_matches(run(grad(f), kind(point)), expected)


VALUES_AND_SLOPES = [
    (ag.sigmoid, -1000.0, 0, 0),
    (ag.sigmoid, 1000.0, 1, 0),
    (ag.tanh, -1000.0, -1, 0),
    (ag.tanh, 1000.0, 1, 0),
    (ag.softplus, -1000.0, 0, 0),
    (ag.softplus, 1000.0, 1000, 1),
    (lambda x: x ** (1 / 3), -8.0, nan, nan),
    (ag.exp, 1000.0, inf, inf),
    (lambda x: x**2, 1e200, inf, 2e200),
    (lambda x: 1 / x, 0.0, inf, -inf),
    (ag.log, 0.0, -inf, inf),
]


@pytest.mark.parametrize("kind", [float, np.array])
@pytest.mark.parametrize(("f", "point", "value", "slope"), VALUES_AND_SLOPES)
def test_extremes(f, point, value, slope, kind, run):
    assert_matches(run(ag.value_and_grad(f), kind(point)), [value, slope])


@pytest.mark.parametrize("kind", [float, np.array])
def test_relu_lets_a_nan_through(kind, run):
    assert np.isnan(run(ag.relu, kind(nan)))


GRADIENTS = {
    "an entry that indexing left out": (lambda x: np.sqrt(x)[1], [0, 4], [0, 0.25]),
    "an entry that max left out": (lambda x: np.max(np.sqrt(x)), [0, 4], [0, 0.25]),
    "norm² at 0": (lambda x: np.linalg.norm(x) ** 2, [0, 0], [0, 0]),
    "std² of equal numbers": (lambda x: np.std(x) ** 2, [2, 2, 2], [0, 0, 0]),
    "prod with a zero": (np.prod, [2, 0, 5], [0, 10, 0]),
    "prod with two zeros": (np.prod, [0, 0, 5], [0, 0, 0]),
    "huge logsumexp": (ag.logsumexp, [1000, 1000, -1000], [0.5, 0.5, 0]),
    "logsumexp with −inf": (ag.logsumexp, [-inf, 0], [0, 1]),
    "huge log_softmax": (lambda x: ag.log_softmax(x)[1], [1000, -1000], [-1, 1]),
    "huge norm": (np.linalg.norm, [3e200, 4e200], [0.6, 0.8]),
    "repeated indices": (lambda x: x[[0, 0, 2, -3]].sum(), [1, 2, 3], [3, 0, 1]),
    "broadcasting": (lambda a: (a * [1, 2, 3]).sum(), [[1], [2]], [[6], [6]]),
    "broadcast_to": (lambda x: np.broadcast_to(x, (4, 2)).sum(), [1, 2], [4, 4]),
    "a row that holds an infinity": (
        lambda w: (np.array([[1, 2], [inf, nan]]) @ w)[0],
        [1, 1],
        [1, 2],
    ),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients(name, run):
    f, point, expected = GRADIENTS[name]
    assert_matches(run(grad(f), np.array(point, float)), expected)


@pytest.mark.parametrize("name", ["huge logsumexp", "logsumexp with −inf"])
def test_logsumexp_of_values(name, run):
    f, point, expected = GRADIENTS[name]
    assert_matches(run(grad(f), list(map(float, point))), expected)


def test_values_that_naive_formulas_lose(run):
    assert_matches(run(ag.logsumexp, np.array([1e3, 1e3, -1e3])), 1000 + math.log(2))
    assert_matches(run(ag.logsumexp, [1e3, 1e3, -1e3]), 1000 + math.log(2))
    assert_matches(run(ag.var, 1e9 + np.arange(3)), 2 / 3)


def test_jacobian_with_an_infinite_entry(run):
    assert_array_equal(run(ag.jacobian(np.sqrt), np.array([0.0, 4.0])), [[inf, 0], [0, 0.25]])


def test_an_index_out_of_range(run):
    with pytest.raises(IndexError, match="5"):
        run(grad(lambda x: x[5]), np.ones(3))


@pytest.mark.parametrize("kind", [float, np.array])
@pytest.mark.parametrize("leave", [math.exp, float, lambda x: np.asarray(x, float)])
def test_leaving_the_graph_raises(leave, kind, run):
    with pytest.raises(TypeError, match=r"To keep it.*To drop it"):
        run(grad(lambda x: x + leave(x)), kind(1.0))


@both_classes
def test_backward_twice(leaf):
    x = leaf(1.0)
    inner = 2 * x
    y = 3 * inner
    y.backward()
    y.backward()
    assert (x.grad, inner.grad) == (12, 3)


def test_gradients_do_not_share_memory():
    a, b = Tensor([1, 2]), Tensor([3, 4])
    (a + b).sum().backward()
    a.grad[:] = 0
    assert_array_equal([a.grad, b.grad], [[0, 0], [1, 1]])


@both_classes
def test_a_dropped_graph_is_freed_without_the_cycle_collector(leaf):
    x = leaf(2.0)
    gc.disable()
    try:
        before = sys.getrefcount(x)
        loss = (x * x).tanh()
        loss.backward()
        assert sys.getrefcount(x) > before
        del loss
        assert sys.getrefcount(x) == before
    finally:
        gc.enable()


@both_classes
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_only_leaves_are_copied(leaf, clone):
    x = leaf(2.0, label="x")
    y = 3 * x**2
    y.backward()
    with pytest.raises(TypeError, match="only leaves"):
        clone((x, y))
    twin = clone(x)
    (twin * 1).backward()
    assert (twin.data, twin.label, twin.grad, x.grad) == (2, "x", 13, 12)


@both_classes
def test_a_deep_chain(leaf):
    x = y = leaf(1.0)
    for _ in range(100_000):
        y = 1.00001 * y
    y.backward()
    assert_allclose(x.grad, 1.00001**100_000, rtol=1e-9)
    for clone in (copy.deepcopy, pickle.dumps):
        with pytest.raises(TypeError, match="only leaves"):
            clone(y)


MILLION = """
import resource, sys
from autograd import Value

def chain(x, length):
    for _ in range(length):
        x = 1.000001 * x
    return x

def peak():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

x, start = Value(1.0), peak()
references = sys.getrefcount(x)
chain(x, 100_000)  # dropped with no backward pass
chain(x, 1_000_000).backward()
print(x.grad, (peak() - start) / 1e6, sys.getrefcount(x) - references)
"""


def test_a_million_nodes_build_differentiate_and_free(pytestconfig):
    pytest.importorskip("resource")
    command = [sys.executable, "-c", MILLION]
    printed = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True)
    slope, bytes_per_node, references_left = map(float, printed.split())
    assert_allclose(slope, 1.000001**1_000_000, rtol=1e-9)
    assert bytes_per_node < 500
    assert references_left == 0


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("method", [lambda p: optim.SGD(p, lr=0.01, momentum=0.9), optim.Adam])
def test_memory_stays_flat_over_10_000_training_steps(compiled, method):
    pooled_budget.cache_clear()  # earlier optimizers would put off the moment of compiling
    model = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
    optimizer, x, y = method(model.parameters()), np.eye(2), np.ones((2, 1))

    def step(x, y):
        optimizer.zero_grad()
        nn.mse_loss(model(x), y).backward()
        optimizer.step()

    def blocks_after(steps):
        for _ in range(steps):
            run(x, y)
        return sys.getallocatedblocks()

    run = ag.jit(step) if compiled else step
    gc.disable()  # so that a reference cycle counts as a leak
    try:
        before = blocks_after(3000)  # by when the update has compiled itself
        assert blocks_after(10_000) - before < 1000
    finally:
        gc.enable()
    assert not compiled or run.eager_reason is None


def test_losses_never_broadcast_or_wrap(run):
    column = np.arange(3.0).reshape(3, 1)
    assert run(nn.mse_loss, column, column.ravel()) == 0
    fast = ag.jit(nn.cross_entropy)
    fast(np.zeros((1, 3)), np.array([2]))
    for loss in (nn.cross_entropy, fast):
        for label in (-1, 3):
            with pytest.raises((ValueError, IndexError), match="label"):
                loss(np.zeros((1, 3)), np.array([label]))


def differentiated_twice(x, a):
    y = 3 * (2 * x).sum()
    y.backward()
    y.backward()


def leaf_overwritten(x, a):
    y = (x * x).sum()
    x.data = a
    y.backward()


def constant_overwritten(x, a):
    y = (x * a).sum()
    a[:] = 9
    y.backward()


def constant_overwritten_through_a_view(x, a):
    view = a[:]
    y = (x * a).sum()
    view *= 9
    y.backward()


def inner_node_changed(x, a):
    h = 1 * x
    y = (h * h).sum()
    h += 10
    y.backward()


def other_gradient_zeroed(x, a):
    other = Tensor(a)
    (other + x).sum().backward()
    other.grad *= 0


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (differentiated_twice, [12, 12]),
        (leaf_overwritten, [2, 4]),
        (constant_overwritten, [5, 7]),
        (constant_overwritten_through_a_view, [5, 7]),
        (inner_node_changed, [2, 4]),
        (other_gradient_zeroed, [1, 1]),
    ],
)
def test_mutation_inside_a_compiled_step(step, expected):
    x = Tensor([1, 2])
    fast = ag.jit(lambda a: step(x, a), quiet=True)
    for _ in range(3):
        x.data, x.grad = [1, 2], None
        fast(np.array([5.0, 7.0]))
        assert_array_equal(x.grad, expected)


@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize("through_a_view", [False, True])
def test_overwriting_a_constant(size, through_a_view):
    a, w = np.arange(float(size)), Tensor(np.ones(size))
    handle = a[:] if through_a_view else a
    first = (w * a).sum()
    handle[:] = 9
    (first + (w * a).sum()).backward()
    assert_array_equal(w.grad, np.arange(size) + 9)


@both_classes
def test_overwriting_a_leaf(leaf):
    x = leaf(3.0)
    y = x * x
    x.data = 5.0
    y.backward()
    assert x.grad == 6


@pytest.mark.parametrize("lent_first", [False, True])
def test_writing_into_data(lent_first):
    x = Tensor([3.0])
    early = x.data if lent_first else None
    y = (x * x).sum() + (x.reshape(1, 1) ** 2).sum() + x[0] ** 2
    (early if lent_first else x.data)[0] = 5
    y.backward()
    assert x.grad[0] == 18


def test_changing_an_inner_node():
    x = Tensor([1, 2])
    h = 1 * x
    y = (h * h).sum()
    h.data[:] = 0
    h += 10
    y.backward()
    assert_array_equal(x.grad, [2, 4])


def test_changing_an_index_or_a_mask():
    x, index, mask = Tensor([1, 2, 3]), np.array([0, 0]), np.array([False, False, True])
    y = x[index].sum() + x[mask].sum() + np.where(mask, x, 0).sum()
    index[:], mask[:] = 1, False
    y.backward()
    assert_array_equal(x.grad, [2, 0, 2])


@both_classes
def test_no_grad_in_another_thread(leaf):
    inside, done = threading.Event(), threading.Event()

    def sit():
        with ag.no_grad():
            inside.set()
            done.wait()

    thread = threading.Thread(target=sit)
    thread.start()
    inside.wait()
    try:
        x = leaf(3.0)
        (x**2).backward()
    finally:
        done.set()
        thread.join()
    assert x.grad == 6


@both_classes
def test_a_generator_paused_inside_no_grad(leaf):
    def paused():
        with ag.no_grad():
            yield

    generator = paused()
    next(generator)
    try:
        assert grad(lambda x: x**2)(3.0) == 6
        with pytest.raises(RuntimeError, match="no_grad"):
            (leaf(3.0) ** 2).backward()
    finally:
        generator.close()
