"""`vmap` against the loop that it stands for."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import autograd as ag
import autograd.numpy as anp
import nn
from autograd import grad, vmap
from autograd.ops.indexing import index

rng = np.random.default_rng(0)


def test_axes_and_containers(run):
    x, w = rng.normal(size=(3, 5)), rng.normal(size=3)

    def f(p, x):
        return {"dot": p["w"] @ x + p["b"], "both": (x * p["w"], 1.5)}

    mapped = vmap(f, ({"w": None, "b": 0}, 1), {"dot": 0, "both": (-1, None)})
    found = run(mapped, {"w": w, "b": np.arange(5.0)}, x)
    assert_allclose(found["dot"], w @ x + np.arange(5))
    assert_allclose(found["both"][0], x * w[:, None])
    assert found["both"][1] == 1.5


def test_lists_ints_keywords_and_constants():
    assert_array_equal(vmap(lambda x, k: x * k)([1, 2], k=[3.0, 4.0]), [3, 8])
    assert_array_equal(vmap(lambda x: 7)(np.ones(2)), [7, 7])
    assert_array_equal(vmap(lambda x, i: x[i + 1], (None, 0))(np.arange(4.0), [0, 2]), [1, 3])
    assert_array_equal(vmap(np.argmax)(np.eye(3)[::-1]), [2, 1, 0])
    assert vmap(lambda x: np.tanh(2 * x))(np.ones((2, 3), np.float32)).dtype == np.float32


def test_nested(run):
    x, y = rng.normal(size=(3, 2)), rng.normal(size=(4, 2))
    distances = vmap(vmap(lambda a, b: np.linalg.norm(a - b), (None, 0)), (0, None))
    assert_allclose(run(distances, x, y), np.linalg.norm(x[:, None] - y, axis=-1))


@pytest.mark.parametrize("seed", range(60))
def test_indexing_in_every_layout(seed):
    draw = np.random.default_rng(seed)
    choices = [slice(None), slice(1, None), 1, None, ..., "rows", "rows", "grid"]
    kinds = [choices[i] for i in draw.integers(len(choices), size=draw.integers(1, 5))]
    kinds = [k for i, k in enumerate(kinds) if k is not ... or ... not in kinds[:i]]
    x = draw.normal(size=(2, 3, 3, 3, 3))
    rows, grid = draw.integers(-3, 3, (2, 2)), draw.integers(-3, 3, (2, 4, 1))

    def pick(x, rows, grid):
        key = tuple({"rows": rows, "grid": grid}[k] if isinstance(k, str) else k for k in kinds)
        return index(x, key)

    for axes in [(0, None, None), (0, 0, 0), (None, 0, None), (0, None, 0)]:
        args = [a if axis == 0 else a[0] for a, axis in zip((x, rows, grid), axes, strict=True)]
        examples = [
            [a[i * (n == 0)] for a, n in zip((x, rows, grid), axes, strict=True)] for i in (0, 1)
        ]
        for f in (pick, grad(lambda *args: np.sin(pick(*args).ravel().cumsum()).sum())):
            assert_allclose(vmap(f, axes)(*args), [f(*example) for example in examples])


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4), nn.GELU(), nn.Linear(4, 2)),
        lambda: nn.Sequential(
            nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 2)
        ).eval(),
        lambda: nn.MLP(3, [4, 2], activation="tanh"),
    ],
)
def test_a_model_inside_keeps_its_gradient(build):
    model, x = build(), rng.normal(size=(5, 3))
    one = lambda row: ag.stack(model(row))  # noqa: E731
    gradients = []
    for outputs in (model(x), vmap(one)(x)):
        model.zero_grad()
        (outputs**2).sum().backward()
        gradients.append(np.concatenate([np.ravel(p.grad) for p in model.parameters()]))
    assert_allclose(*gradients, atol=1e-12)
    expected = [ag.jacobian(one)(row).data for row in x]
    for derive in (ag.jacobian, ag.jacfwd):
        assert_allclose(vmap(derive(one))(x).data, expected, atol=1e-12)


def test_per_sample_gradients_as_in_pytorch(torch, run):
    w, x, labels = rng.normal(size=(3, 4)), rng.normal(size=(6, 4)), rng.integers(3, size=6)
    ours = vmap(grad(lambda w, x, k: nn.cross_entropy((w @ x)[None], k[None])), (None, 0, 0))
    theirs = torch.func.grad(lambda w, x, k: torch.nn.functional.cross_entropy(w @ x, k))
    expected = torch.func.vmap(theirs, (None, 0, 0))(*map(torch.tensor, (w, x, labels)))
    assert_allclose(run(ours, w, x, labels), expected)


def test_each_example_draws_its_own_numbers():
    def noisy(x):
        return x + ag.random.normal(2)

    ag.seed(1)
    expected = [noisy(x) for x in np.zeros((3, 2))]
    for mapped in (vmap(noisy), ag.jit(vmap(noisy))):
        ag.seed(1)
        assert_array_equal(mapped(np.zeros((3, 2))), expected)


class Noise(nn.Module):
    def __init__(self):
        super().__init__()
        self.generator = np.random.default_rng(0)

    def forward(self, x):
        return x + self.generator.normal()


def importing(x):
    from random import gauss

    return x + gauss()


@pytest.mark.parametrize(
    "noisy",
    [
        importing,
        lambda x: x + stats.norm.rvs(),
        lambda x: x + sparse.random(1, 1, 1.0).sum(),
        lambda x: x + np.random.normal(),  # noqa: NPY002
        lambda x: x + random.random(),
        lambda x: x + sum(rng.normal() for _ in range(2)),
        nn.Sequential(nn.Tanh(), Noise()),
    ],
)
def test_a_draw_that_all_examples_would_share_is_an_error(run, noisy):
    for _ in range(2):  # normal draws come in pairs
        with pytest.raises(RuntimeError, match="same for all examples"):
            run(vmap(noisy), np.zeros(3))


def test_a_generator_that_each_call_seeds_anew_gives_all_the_same(run):
    def shifted(x):
        return x + np.random.default_rng(0).normal()

    assert_allclose(run(vmap(shifted), np.arange(3.0)), [*map(shifted, range(3))])


def test_an_opaque_op_is_looped_over(run):
    smooth = ag.primitive(
        "smooth",
        lambda x: np.convolve(x, [1, 2, 1], "same"),
        lambda g, out, x: np.convolve(np.asarray(g, float), [1, 2, 1], "same"),
    )
    x, slope = rng.normal(size=(3, 4)), grad(lambda x: (smooth(x) ** 2).sum())
    assert_allclose(run(vmap(slope), x), [slope(row) for row in x])
    assert_allclose(ag.jacfwd(smooth)(x[0]), 2 * np.eye(4) + np.eye(4, k=1) + np.eye(4, k=-1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vmap(np.add)(np.ones(2), np.ones(3)), r"one length, but got \[2, 3\]"),
        (lambda: vmap(lambda x: x if x > 0 else -x)(np.ones(2)), "np.where"),
        (lambda: vmap(grad(lambda x: x if x > 0 else -x))(np.ones(2)), "np.where"),
        (lambda: vmap(float)(np.ones(2)), "each example"),
        (lambda: vmap(ag.Tensor)(np.ones(2)), "each example"),
        (lambda: vmap(lambda x: x[x > 0])(np.ones((2, 2))), "np.where"),
        (lambda: vmap(np.add)(np.ones(2), 1.0), "give None"),
        (lambda: vmap(np.add, (0,))(np.ones(2), 1.0), "does not fit 2"),
        (lambda: vmap(np.exp, out_axes=None)(np.ones(2)), "differs"),
        (lambda: vmap(nn.BatchNorm1d(1))(np.ones((2, 3, 1))), "eval"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_the_advice_for_a_captured_table_works():
    table, rows = np.arange(6.0).reshape(3, 2), np.array([2, 0])
    with pytest.raises(TypeError, match=r"autograd\.numpy\.take\(table, i, axis=0\)"):
        vmap(lambda i: table[i])(rows)
    assert (vmap(lambda i: anp.take(table, i, axis=0))(rows) == table[rows]).all()
