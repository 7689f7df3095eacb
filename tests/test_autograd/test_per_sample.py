import numpy as np
import pytest

import autograd
import nn
from autograd import Tensor, Value, grad, per_sample
from autograd.per_sample import parameter_jacobian

rng = np.random.default_rng(1)
X, SEQUENCES, GROUPS = rng.normal(size=(4, 4)), rng.normal(size=(6, 3, 4)), np.array([0, 2, 2, 1])
cube = autograd.primitive("cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2)
centre = autograd.primitive("centre", lambda x: x - x.mean(0), lambda g, out, x: g - g.mean(0))


def slope(w, b, x):
    return grad(lambda x: (np.tanh(x @ w) @ b).sum())(x)


# Every axis has length 4, so that no shape gives the samples away.
INDEPENDENT = {
    "matmul": lambda w, b, s: np.tanh(X @ w + b) @ b * s,
    "linear": lambda w, b, s: autograd.linear(np.tanh(autograd.linear(X, w, b)), w, b),
    "transposed weight": lambda w, b, s: np.tanh(X @ w.T) @ np.exp(w),
    "samples in columns": lambda w, b, s: b @ np.tanh(w @ X.T + b[:, None]),
    "outputs in rows": lambda w, b, s: w[:2] @ np.tanh(w @ X.T),
    "sequences": lambda w, b, s: np.tanh(autograd.linear(SEQUENCES, w, b)).sum(1) @ w,
    "sequences, all steps": lambda w, b, s: np.tanh(SEQUENCES @ w) @ b,
    "batched product": lambda w, b, s: (SEQUENCES @ w) @ np.swapaxes(SEQUENCES * b, 1, 2),
    "left batch": lambda w, b, s: w @ np.swapaxes(SEQUENCES, 1, 2),
    "softmax": lambda w, b, s: autograd.softmax(X @ w * s),
    "relu and where": lambda w, b, s: np.where(X > 0, np.sqrt(X * b * b), (X @ w).relu()),
    "slices": lambda w, b, s: (X @ w)[:, 1] * (X @ w)[..., ::2].max(1) + b[0],
    "stack": lambda w, b, s: np.stack([X @ b, X[:, 0] * s], 1),
    "joined features": lambda w, b, s: np.concatenate([X @ w[:, :3], X[:, :1] * s], 1) @ w,
    "groups of residuals": lambda w, b, s: np.concatenate([(X @ w).ravel(), [1.0], X[:3] @ b]),
    "first derivative": lambda w, b, s: slope(w, b, X),
    "second derivative": lambda w, b, s: grad(lambda x: slope(w, b, x)[:, 0].sum())(X)[:, 1],
    "own op": lambda w, b, s: cube(X @ cube(w)),
}
INTERACTING = {
    "batch statistics": lambda w, b, s: (X @ w - (X @ w).mean(0)) / (X @ w).std(0) @ b,
    "gather": lambda w, b, s: b[GROUPS] * X[:, 0] * s,
    "running sum": lambda w, b, s: np.cumsum(X @ b),
    "reversed": lambda w, b, s: (X @ b)[::-1] * (X @ b),
    "own op over the batch": lambda w, b, s: centre(np.tanh(X @ w)) @ b,
    "a parameter itself": lambda w, b, s: b,
    "one number": lambda w, b, s: s * b.sum(),
    "list": lambda w, b, s: [s * s, b[0] * s, 2.0],
}


def check(model):
    parameters = [Tensor(rng.normal(size=(4, 4))), Tensor(rng.normal(size=4)), Value(0.7)]
    found = parameter_jacobian(model(*parameters), parameters)
    start = np.concatenate([np.ravel(p.data) for p in parameters])

    def at(v):
        nodes = Tensor(v[:16].reshape(4, 4)), Tensor(v[16:20]), Value(v[20])
        return np.ravel(autograd.transforms.functional.as_output(model(*nodes)).data)

    expected = np.transpose([(at(start + h) - at(start - h)) / 2e-6 for h in 1e-6 * np.eye(21)])
    np.testing.assert_allclose(found, expected, atol=1e-7 * abs(expected).max())


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_samples_take_one_pass(name, monkeypatch):
    monkeypatch.delattr(per_sample, "jacobian_blocks")
    check(INDEPENDENT[name])


@pytest.mark.parametrize("name", INTERACTING)
def test_interacting_samples_are_exact(name):
    check(INTERACTING[name])


def row_by_row(make_output, parameters, rows):
    for row in rows:
        for p in parameters:
            p.grad = None
        make_output().ravel()[row].backward()
        yield np.concatenate([np.ravel(p.grad) for p in parameters])


def test_batch_norm_on_many_rows():
    model = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 2))
    x, rows = rng.normal(size=(300, 2)), [0, 7, 599]
    found = parameter_jacobian(model(x), model.parameters())
    expected = list(row_by_row(lambda: model(x), model.parameters(), rows))
    np.testing.assert_allclose(found[rows], expected, atol=1e-12)


def test_scalar_network():
    model, x = nn.MLP(2, [3, 1]), rng.normal(size=(5, 2)).tolist()
    found = parameter_jacobian([model(row) for row in x], model.parameters())
    outputs = lambda: np.stack([model(row) for row in x])  # noqa: E731
    np.testing.assert_allclose(found, list(row_by_row(outputs, model.parameters(), range(5))))


def test_an_infinite_slope_stays_in_its_own_row():
    w = Tensor([0.0, 4.0])
    found = parameter_jacobian(np.sqrt(np.ones((3, 1)) * w), [w])
    np.testing.assert_array_equal(found, [[np.inf, 0], [0, 0.25]] * 3)
