"""Floats, and single entries of a large array, get what the general ways would give them."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
from autograd.graph.backward import youngest_first
from autograd.ops import indexing
from autograd.ops.elementwise import multiply


def assert_recorded_as_arrays_are(f, arguments):
    """Each node is the one that `Node._record` makes of its inputs, and the gradient is right."""
    leaves = [ag.Tensor(x) if np.ndim(x) else ag.Value(x) for x in arguments]
    (y := f(*leaves)).backward()
    for node in youngest_first([y])[0]:
        leader = next(x for x in node.sources if x is not None)
        general = leader._record(node.op, node.inputs, node.params)
        assert type(general) is type(node) and type(general._current) is type(node._current)
        assert list(map(id, general.sources)) == list(map(id, node.sources))
        for ours, theirs in zip((node.out, *node.values), (general.out, *general.values)):  # noqa: B905
            assert_allclose(ours, theirs, 1e-12, 1e-14)
    forward = ag.jacfwd(f, range(len(arguments)))(*arguments)
    for leaf, expected in zip(leaves, forward, strict=True):
        assert_allclose(leaf.grad, expected, 1e-9, 1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs(seed, random_program):
    f, arguments = random_program(seed)
    check = assert_recorded_as_arrays_are
    check(f, arguments)
    if not seed % 2:
        check(lambda x, y: f(x[0], x[1], y), [np.array(arguments[:2]), 0.3])
        check(lambda *x: ag.dot([*x, 1.0], [f(*x), 2.0, *x[1:]]), arguments)


@pytest.mark.parametrize("three", [3, 3.0, np.float64(3), np.float32(3), np.int64(3), np.uint8(3)])
def test_any_kind_of_number_is_a_constant(three):
    x = ag.Value(2.0)
    for y in (x * three, three * x, multiply(x, three)):
        assert type(y) is ag.Value and type(y.data) is float and sorted(y.values) == [2, 3]


@pytest.mark.parametrize("seed", range(5))
def test_pieces(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    rows = rng.integers(-200, 200, (20, 3))

    def f(x):
        y = x * x + x
        return sum(y[i, 0] * x[j].sum() + y[[i, k, i], 1].prod() for i, j, k in rows) + y.sum()

    x = rng.normal(size=(200, 2))
    derivatives = [ag.grad(f), lambda x: ag.hvp(f, x, x), ag.vmap(lambda x: ag.grad(f)(x[::-1]))]
    points = [x, x, np.stack([x, 2 * x])]
    fast = [derivative(at) for derivative, at in zip(derivatives, points, strict=True)]
    monkeypatch.setattr(indexing, "LARGE", math.inf)
    for derivative, at, found in zip(derivatives, points, fast, strict=True):
        assert_allclose(found, derivative(at), 1e-10, 1e-10)


@pytest.mark.parametrize("ufunc", [np.add, np.subtract, np.multiply, np.divide, np.power])
@pytest.mark.parametrize("number", [np.float64(1.5), np.float32(1.5), np.int64(3), 2])
@pytest.mark.parametrize("kind", [ag.Value, ag.Tensor])
def test_a_number_in_front_of_a_node_keeps_its_place(ufunc, number, kind):
    x, h = kind(0.7), 1e-6
    y = ufunc(number, x)
    y.backward()
    below, at, above = ufunc(float(number), [0.7 - h, 0.7, 0.7 + h])
    assert type(y) is kind
    assert_allclose([y.data, x.grad], [at, (above - below) / (2 * h)], rtol=1e-8)


@pytest.mark.filterwarnings("error")
def test_a_gradient_whose_square_overflows_gives_no_warning():
    x = ag.Tensor([1.0, 2.0])
    (x * 1e200).sum().backward()
    assert x.grad.tolist() == [1e200, 1e200]
