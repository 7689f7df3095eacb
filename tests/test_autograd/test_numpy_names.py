"""NumPy code gives the same values on nodes as on arrays, and the right derivatives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import autograd as ag
from autograd.ops.numpy_names import FUNCTIONS, UFUNCS

X = np.array([[0.3, 0.8, 0.45], [0.6, 0.15, 0.7]])

CALLS = {
    **{
        name: [getattr(np, name)]
        for name in (
            *("ravel", "transpose", "flip", "diff", "copy", "trace", "diagonal", "atleast_1d"),
            *("shape", "ndim", "size", "zeros_like", "ones_like", "any", "all", "argsort"),
        )
    },
    **{
        name: [getattr(np, name), lambda x, name=name: getattr(np, name)(x, 1, keepdims=True)]
        for name in ("sum", "mean", "prod", "max", "min", "amax", "amin", "var", "std")
    },
    "argmax": [np.argmax, lambda x: np.argmax(x, axis=0)],
    "argmin": [np.argmin],
    "cumsum": [np.cumsum, lambda x: np.cumsum(x, axis=0)],
    "norm": [np.linalg.norm, *(lambda x, p=p: np.linalg.norm(x, p, 1) for p in (1, 2, np.inf))],
    "where": [lambda x: np.where(x > 0.5, x, -x[0])],
    "clip": [lambda x: np.clip(x, 0.2, 0.65), lambda x: np.clip(x, None, 0.5)],
    "dot": [
        lambda x: np.dot(x, x.T),
        lambda x: np.dot(x[0], x[1]),
        lambda x: np.dot(2.0, x),
        lambda x: np.dot(x, np.stack([x.T, x.T**2])),
    ],
    "outer": [lambda x: np.outer(x[0], x)],
    "reshape": [lambda x: np.reshape(x, (3, -1))],
    "swapaxes": [lambda x: np.swapaxes(x, 0, -1)],
    "moveaxis": [lambda x: np.moveaxis(x, 0, -1)],
    "squeeze": [lambda x: np.squeeze(x[:1, None]), lambda x: np.squeeze(x[:1, None], axis=1)],
    "expand_dims": [lambda x: np.expand_dims(x, (0, -1))],
    "broadcast_to": [lambda x: np.broadcast_to(x, (2, 2, 3))],
    "concatenate": [lambda x: np.concatenate([x, X], axis=1)],
    "stack": [lambda x: np.stack([x, X], axis=-1)],
    "hstack": [lambda x: np.hstack([x[0], x[1, 1], 2.0]), lambda x: np.hstack([x, x])],
    "vstack": [lambda x: np.vstack([x, x[0]])],
    "column_stack": [lambda x: np.column_stack([x, x[:, 0]])],
    "append": [lambda x: np.append(x, 1.0), lambda x: np.append(x, x, axis=0)],
    "atleast_2d": [lambda x: np.atleast_2d(x[0])],
    "polyval": [lambda x: np.polyval(x[0], x), lambda x: np.polyval(x[0], [1.0, 2.0])],
    "diag": [np.diag, lambda x: np.diag(x[0])],
    "roll": [lambda x: np.roll(x, 1, axis=1)],
    "tile": [lambda x: np.tile(x, 2)],
    "repeat": [lambda x: np.repeat(x, [1, 2], axis=0)],
    "sort": [np.sort, lambda x: np.sort(x, axis=0), lambda x: np.sort(x, axis=None)],
    "average": [
        np.average,
        lambda x: np.average(x, weights=x**2),
        lambda x: np.average(x, axis=0, weights=[1, 3]),
    ],
    "full_like": [lambda x: np.full_like(x, 2.5), lambda x: np.full_like(x, x[0, 0])],
    "split": [lambda x: np.split(x, 2)[1], lambda x: np.split(x, [1], axis=1)[1]],
    "isclose": [lambda x: np.isclose(x, [0.3, 0.81, np.inf])],
    "allclose": [lambda x: np.allclose(x, X + 1e-9), lambda x: np.allclose(X, x + 1e-3)],
    "take": [lambda x: np.take(x, [0, 0, 5])],
    "take_along_axis": [lambda x: np.take_along_axis(x, np.argsort(x), 1)],
}


def assert_same_on_nodes(f, x):
    expected, found = f(x), f(ag.Tensor(x))
    numbers = found.data if isinstance(found, ag.Node) else found
    assert np.shape(numbers) == np.shape(expected)
    assert_allclose(numbers, expected, rtol=1e-13)
    if isinstance(found, ag.Node):
        v = np.random.default_rng(0).normal(size=x.shape)
        slope = (f(x + 1e-6 * v) - f(x - 1e-6 * v)) / 2e-6
        assert_allclose(ag.jvp(f, x, v), slope, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", [function.__name__ for function in FUNCTIONS])
def test_functions(name):
    for f in CALLS[name]:
        assert_same_on_nodes(f, X)


@pytest.mark.parametrize("name", UFUNCS)
def test_ufuncs(name):
    ufunc = getattr(np, name, None) or getattr(special, name)
    prepare = (lambda x: x > 0.5) if name.startswith(("bitwise", "invert")) else (lambda x: x)
    x = X + 1 if name == "arccosh" else X
    assert_same_on_nodes(lambda x: ufunc(*map(prepare, (x, x[0, ::-1] + 0.01)[: ufunc.nin])), x)
    if name != "matmul":
        numbers = (float(x[0, 0]), 0.6)[: ufunc.nin]
        found = ufunc(*(prepare(ag.Value(number)) for number in numbers))
        found = found.data if type(found) is ag.Value else found
        assert_allclose(found, ufunc(*map(prepare, numbers)), rtol=1e-13)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (np.fft.fft, "fft has no derivative rule"),
        (special.gamma, "gamma has no derivative rule"),
        (np.add.accumulate, "add.accumulate has no derivative rule"),
        (lambda x: np.exp(x, out=np.zeros(2)), "cannot store a node"),
        (lambda x: np.sum(x, 0, float), "only `axis` by position"),
        (lambda x: np.sum(x, where=[True, False]), "sum with where has no derivative rule"),
        (lambda x: np.linalg.norm(x, 3), "ord=3"),
    ],
)
def test_what_has_no_rule_raises(f, message):
    with pytest.raises(TypeError, match=message):
        f(ag.Tensor([1.0, 2.0]))
