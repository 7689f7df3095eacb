"""The fast paths give the graphs and gradients of the plain ones."""

from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
from autograd.base.mode import changed_mode
from autograd.graph import passes
from autograd.graph.backward import chain_rule, youngest_first
from autograd.graph.fast import pieces
from autograd.ops.indexing import take


def described(f, arguments):
    leaves = [ag.Tensor(x) if np.ndim(x) else ag.Value(x) for x in arguments]
    (y := f(*leaves)).backward()
    inner, _ = youngest_first([y])
    names = {node: i for i, node in enumerate(inner + leaves)}
    layout = [(type(n), n.op, [*map(names.get, n.sources)], n.params.keys()) for n in inner]
    numbers = [np.ravel(x) for n in inner for x in (n.out, n.data, n.grad, *n.values)]
    return layout, np.concatenate([*numbers, *(np.ravel(x.grad) for x in leaves)])


def assert_same_both_ways(f, arguments):
    layout, numbers = described(f, arguments)
    # A watcher turns the shortcuts off.
    with (
        changed_mode(on_node=lambda node: None),
        patch.object(passes, "quick_chain_rule", chain_rule),
    ):
        plain_layout, plain_numbers = described(f, arguments)
    assert layout == plain_layout
    assert_allclose(numbers, plain_numbers, 1e-12, 1e-14)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs(seed, random_program):
    f, arguments = random_program(seed)
    assert_same_both_ways(f, arguments)
    if not seed % 2:
        assert_same_both_ways(lambda x, y: f(x[0], x[1], y), [np.array(arguments[:2]), 0.3])
        assert_same_both_ways(lambda *x: ag.dot([*x, 1.0], [f(*x), 2.0, *x[1:]]), arguments)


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
    monkeypatch.setattr(take, "rules", (pieces.plain_rule,))
    for derivative, at, found in zip(derivatives, points, fast, strict=True):
        assert_allclose(found, derivative(at), 1e-10, 1e-10)
