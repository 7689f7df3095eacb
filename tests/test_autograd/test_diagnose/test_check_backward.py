"""Layers as courses write them."""

import itertools

import numpy as np
import pytest

from autograd import GradcheckError, check_backward

x, W, b, square = map(
    np.random.default_rng(0).normal, [0] * 4, [1] * 4, [(4, 3), (3, 5), 5, (3, 3)]
)
labels = np.array([0, 2, 1, 2])


def affine(x, W, b):
    return x @ W + b


def relu(x):
    x[x < 0] = 0
    return x, x > 0


def softmax_loss(z, y, options):
    p = np.exp(z) / np.exp(z).sum(1, keepdims=True)
    options["calls"] += 1
    return -np.log(p[np.arange(len(y)), y]).mean(), (p, y)


def softmax_slope(cache):
    p, y = cache
    p[np.arange(len(y)), y] -= 1
    return p / len(y)


def embed(W, ids):
    return W[ids]


def assigned(g, W, ids):
    W[:] = 0
    W[ids] = g
    return W


def test_right_layers_pass_and_may_write_to_what_they_get():
    before, options = x.copy(), {"calls": 0}
    checked = check_backward(affine, lambda g, x, W, b: (g @ W.T, x.T @ g, g.sum(0)), x, W, b)
    assert repr(checked) == "gradcheck passed to order 1: 32 entries of x, W, b"
    assert check_backward(relu, lambda g, mask: g.__imul__(mask), x.astype(np.float32))
    assert check_backward(softmax_loss, lambda g, c: g * softmax_slope(c), x, labels, options)
    assert check_backward(embed, lambda g, W, ids: (np.eye(3)[ids].T @ g, None), W, labels)
    assert check_backward(np.multiply, lambda g, x, a: [g * a, np.sum(g * x)], [1.0, 2.0], 2.0)
    assert np.array_equal(x, before) and options == {"calls": 0}


AFFINE, SQUARE = (affine, x, W, b), (affine, square.T, square + 1, b[:3])
CALLS = itertools.count(2)
LOSS = softmax_loss, x, labels, {"calls": 0}


@pytest.mark.parametrize(
    ("layer", "backward", "name", "pattern"),
    [
        (AFFINE, lambda g, x, W, b: (g @ W.T, x.T @ g, g), "b", "wrong shape"),
        (AFFINE, lambda g, x, W, b: (g @ W.T, x.T @ g, g.sum()), "b", "wrong shape"),
        (AFFINE, lambda g, x, W, b: (g @ W.T, x.T @ g, g.sum(0)[None]), "b", "wrong shape"),
        (AFFINE, lambda g, x, W, b: (g @ W.T, x.T @ g, g.mean(0)), "b", "constant factor 0.25"),
        (AFFINE, lambda g, x, W, b: (g @ W.T, x.T @ g, g[0]), "b", None),
        (AFFINE, lambda g, x, W, b: (g @ W.T, g.T @ x, g.sum(0)), "W", "transposed"),
        (AFFINE, lambda g, x, W, b: (g @ W.T, g.T @ x**2, g.sum(0)), "W", "wrong shape"),
        (AFFINE, lambda g, x, W, b: (0 * x, x.T @ g, g.sum(0)), "x", "always zero"),
        (SQUARE, lambda g, x, W, b: (g @ W.T, g.T @ x, g.sum(0)), "W", "transposed"),
        (SQUARE, lambda g, x, W, b: (g @ W, x.T @ g, g.sum(0)), "x", None),
        (SQUARE, lambda g, x, W, b: (g @ W.T, x.T @ g, g.sum(1)), "b", None),
        ((relu, x), lambda g, mask: mask, "x", "upstream gradient ignored"),
        ((relu, x), lambda g, mask: np.maximum(g, 0), "x", "not linear in g"),
        ((relu, x), lambda g, mask: g, "x", None),
        ((relu, x), lambda g, mask: g * next(CALLS), "x", None),
        (LOSS, lambda g, cache: -g * softmax_slope(cache), "z", "sign flipped"),
        (LOSS, lambda g, cache: 4 * g * softmax_slope(cache), "z", "constant factor 4"),
        (LOSS, lambda g, cache: softmax_slope(cache), "z", "upstream gradient ignored"),
        ((embed, W, labels), assigned, "W", None),
    ],
)
def test_a_slip_is_named(layer, backward, name, pattern):
    with pytest.raises(GradcheckError) as caught:
        check_backward(layer[0], backward, *layer[1:])
    error = caught.value
    assert (error.op, error.input, error.pattern) == (layer[0].__name__, name, pattern)


@pytest.mark.parametrize(
    ("backward", "words"),
    [
        (lambda g, x, W, b: (g @ W, x.T @ g, b), r"ValueError: matmul(.|\n)*test_check_backward"),
        (lambda g, x, W, b: (g @ W.T, x.T @ g), "one gradient for each"),
        (lambda g, x, W, b: None, "one gradient for each"),
    ],
)
def test_a_rule_that_gives_no_gradients_gets_a_sentence(backward, words):
    with pytest.raises(GradcheckError, match=words):
        check_backward(affine, backward, x, W, b)
