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


def softmax(x):
    return (p := np.exp(x) / np.exp(x).sum(1, keepdims=True)), p


def batch_norm(x, gamma, beta):
    h = (x - x.mean(0)) / x.std(0)
    return gamma * h + beta, h


def dropout(x, keep=0.8):
    mask = np.random.default_rng(1).random(x.shape) < keep
    return x * mask / keep, mask


def convolve(x, w):
    return np.correlate(x, w)


def pool(x):
    return x.reshape(-1, 2).mean(1)


def narrow(x):
    return np.tanh(x.astype(np.float32))


def test_rounding_to_float32_is_no_slip():
    def backward(g, x, W, b):
        return [grad.astype(np.float32) for grad in (g @ W.T, x.T @ g, g.sum(0))]

    assert check_backward(affine, backward, x, W, b)
    assert check_backward(lambda *args: affine(*args).astype(np.float32), backward, x, W, b)
    assert check_backward(narrow, lambda g, x: g / np.cosh(x) ** 2, x)


def test_the_message_names_the_argument_and_both_numbers():
    with pytest.raises(GradcheckError) as caught:
        check_backward(affine, lambda g, x, W, b: (g @ W.T, x.T @ g, g.mean(0)), x, W, b)
    verdict, _, theirs, true = str(caught.value).splitlines()
    assert verdict == "The gradient of b is wrong: off by a constant factor 0.25."
    assert theirs.endswith(" 0.25") and " 1 ± " in true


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
        ((softmax, x), lambda g, p: g * p * (1 - p), "x", None),
        ((softmax, x), lambda g, p: p * (g - (g * p).sum()), "x", None),
        (
            (batch_norm, x, b[:3], b[2:]),
            lambda g, h: (g * b[:3] / x.std(0), (g * h).sum(0), g.sum(0)),
            "x",
            None,
        ),
        ((dropout, x), lambda g, mask: g * mask, "x", "constant factor 0.8"),
        ((dropout, x), lambda g, mask: g * ~mask / 0.8, "x", None),
        (
            (convolve, b, x[0]),
            lambda g, x, w: (np.convolve(g, w[::-1]), np.correlate(x, g)),
            "x",
            None,
        ),
        ((pool, b[:4]), lambda g, x: np.repeat(g, 2), "x", "constant factor 2"),
        ((pool, b[:4]), lambda g, x: g / 2, "x", "wrong shape"),
        ((narrow, x), lambda g, x: 1.01 * g / np.cosh(x) ** 2, "x", "constant factor 1.01"),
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
