"""`autograd.numpy` and `autograd.scipy` stand for the real modules."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as np
from autograd.scipy import integrate, stats

X = numpy.array([0.5, -1.5, 2.0])


def filled(make):
    def f(x):
        y = make(x)
        y[1:] = x[:2] ** 2
        y[0] += x[2]
        return np.sum(y * numpy.arange(1, 4))

    return f


@pytest.mark.parametrize(
    "make",
    [
        lambda x: np.zeros(3),
        lambda x: np.ones(3),
        lambda x: np.full(3, 2.0),
        lambda x: np.eye(3)[0],
        lambda x: np.array([1.0, 2.0, 3.0]),
        lambda x: np.zeros_like(X),
        np.zeros_like,
        numpy.ones_like,
    ],
)
def test_a_new_array_can_be_filled(make, run):
    assert_array_equal(run(ag.grad(filled(make)), X), [2, -9, 1])
    filled(make)(x := ag.Tensor(X)).backward()
    assert_array_equal(x.grad, [2, -9, 1])


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda a, b: np.array([[a, 1], [b, a]]).sum(), (2, 1)),
        (lambda a, b: np.mean([a, b, 3.0, a]), (0.5, 0.25)),
        (lambda a, b: np.linalg.det([[a, 1], [2, b]]), (4, 3)),
        (lambda a, b: np.linalg.norm([a, b]), (0.6, 0.8)),
        (lambda a, b: np.linalg.solve(np.diag([a, 1.0]), [9.0, b]).sum(), (-1, 1)),
        (lambda a, b: np.concatenate([[a], [b, b]]).sum(), (1, 2)),
        (lambda a, b: np.full((2, 2), a * b).sum(), (16, 12)),
        (lambda a, b: np.asarray([a, b]).prod(), (4, 3)),
        (lambda a, b: np.zeros(3).at[1].set(a).at[[1, 1]].add(b).sum(), (1, 2)),
    ],
)
def test_lists_of_nodes(f, expected, run):
    assert_allclose(run(ag.grad(f, (0, 1)), 3.0, 4.0), expected)


def test_functions_that_write_into_an_array(run):
    def f(x):
        k = np.zeros((3, 3))
        np.fill_diagonal(k, x)
        np.add.at(k, ([0, 0], [1, 1]), x[:2] ** 2)
        return np.sum(k @ X)

    assert_allclose(run(ag.grad(f), X), X + X[1] * 2 * X * [1, 1, 0])


def test_captured_arrays_compile_and_are_never_stale():
    a = np.array([[1.0, 2.0], [3.0, 4.0]])
    fast = ag.jit(lambda x: x @ a.T + a[0])
    for _ in range(3):
        a[0, 0] += 1
        assert_array_equal(fast(X[:2]), X[:2] @ numpy.asarray(a).T + numpy.asarray(a)[0])
    assert fast.eager_reason is None


def test_other_names_and_plain_numbers_go_to_the_real_modules():
    assert np.pi == numpy.pi and np.exp is numpy.exp and np.float32 is numpy.float32
    assert pickle.loads(pickle.dumps([np.zeros, np.sum])) == [np.zeros, np.sum]
    assert [name for name in np.__all__ if not hasattr(np, name)] == []
    assert np.random.default_rng is numpy.random.default_rng
    assert np.linalg.LinAlgError is numpy.linalg.LinAlgError
    assert_array_equal(np.fft.fft(np.array([1.0, 2.0])), [3, -1])
    assert isinstance(np.zeros(2), numpy.ndarray) and type(np.array([1, 2])) is numpy.ndarray
    assert ag.scipy.optimize is scipy.optimize and stats.norm(1, 2).mean() == 1
    assert stats.gamma.rvs(2, size=3, random_state=0).shape == (3,)
    found = scipy.optimize.minimize(
        ag.value_and_grad(lambda x: np.sum((x - X) ** 2)), np.zeros(3), jac=True
    )
    assert_allclose(found.x, X)
    decay = ag.grad(lambda k: integrate.odeint(lambda y, t: -k * y, np.ones(1), [0, 1])[-1, 0])
    assert_allclose(decay(0.5), -numpy.exp(-0.5), 1e-5)


# What `pip install autograd` puts in the folder that we are installed into.
HIPS = """builtins core differential_operators extend test_util tracer util wrap_util misc/__init__
misc/flatten misc/optimizers numpy/__init__ numpy/fft numpy/linalg numpy/random numpy/numpy_boxes
numpy/numpy_vjps numpy/numpy_wrapper scipy/__init__ scipy/integrate scipy/linalg scipy/signal
scipy/special scipy/stats/__init__ scipy/stats/beta scipy/stats/chi2 scipy/stats/dirichlet
scipy/stats/gamma scipy/stats/multivariate_normal scipy/stats/norm scipy/stats/poisson scipy/stats/t
"""


def test_installed_over_hips_autograd(tmp_path):
    for name in HIPS.split():
        (path := tmp_path / "autograd" / f"{name}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text("raise ImportError('a leftover was imported')")
    shutil.copytree(Path(ag.__file__).parent, tmp_path / "autograd", dirs_exist_ok=True)
    script = """
import autograd.numpy as np, autograd.numpy.random, autograd.numpy.linalg, autograd.numpy.fft
import autograd.scipy.stats.norm as norm, autograd.scipy.stats.t, autograd.scipy.signal
from autograd.scipy.stats.poisson import logpmf
from autograd.scipy import integrate, linalg, special, stats
print(autograd.__file__, autograd.grad(lambda x: norm.logpdf(x) + logpmf(6, x))(2.0))"""
    command = [sys.executable, "-E", "-c", script]
    place, slope = subprocess.check_output(command, cwd=tmp_path, text=True).rsplit(None, 1)
    assert Path(place).is_relative_to(tmp_path) and float(slope) == 0


@pytest.mark.parametrize(
    "view", [np.rot90, np.flip, np.fliplr, lambda y: np.split(y, 2)[1], np.ravel, np.atleast_3d]
)
def test_what_is_a_view_in_numpy_writes_through(view):
    def f(x):
        y = x * x
        view(y)[0] = x[1, 1]
        return y

    x = numpy.array([[1.0, 2.0], [3.0, 4.0]])
    assert_array_equal(f(ag.Tensor(x)).data, f(x))


@pytest.mark.parametrize(
    "copy",
    [
        np.array,
        np.sort,
        lambda y: y.flatten(),
        lambda y: np.pad(y, 0),
        lambda y: np.take(y, 0, axis=0),
        lambda y: np.tile(y, 1),
        lambda y: np.hstack([y]),
        lambda y: np.block([y]),
        lambda y: np.block(y),
        lambda y: np.meshgrid(y)[0],
        lambda y: np.einsum("ij,", y, 1),
        lambda y: np.clip(y, None, None),
        lambda y: np.cumsum(y),
        lambda y: np.astype(y, float),
    ],
)
def test_what_is_a_copy_in_numpy_does_not(copy):
    y = ag.Tensor([[1.0, 2.0]]) * 1
    copy(y)[0] = 9.0
    assert y.tolist() == [[1, 2]]
