"""All that depends on the system or the processor, in few enough tests to run under emulation."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import scipy.optimize
import scipy.signal
import scipy.special
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import autograd
import nn
import optim
from autograd import Stepper, Value, draw, grad, jacfwd, jit, odeint, scan, vmap, while_loop

T = np.linspace(0, 3, 40)


def decay(t, height, rate):
    return height * np.exp(-rate * t)


def dense(width):
    layers = nn.Linear(8, width), nn.Tanh(), nn.Linear(width, width), nn.GELU(), nn.Dropout(0.1)
    return nn.Sequential(*layers, nn.Linear(width, 3))


def convolutional():
    layers = nn.Conv2d(2, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(36, 3))


def trained(wrap, make, shape):
    """The losses of some steps of Adam, and the weights after them."""
    autograd.seed(0)
    model, rng = make(), np.random.default_rng(0)
    opt = optim.Adam(model.parameters(), lr=0.01)

    @wrap
    def step(x, y):
        opt.zero_grad()
        loss = nn.cross_entropy(model(x), y)
        loss.backward()
        opt.step()
        return loss

    x, y = rng.normal(size=shape), rng.integers(3, size=shape[0])
    losses = [step(x, y).item() for _ in range(4)]
    return np.concatenate([losses, *(p.data.ravel() for p in model.parameters())])


def assert_compiled_is_plain(*task):
    assert_allclose(trained(jit, *task), trained(lambda f: f, *task), atol=1e-8)


def test_a_compiled_step():
    assert_compiled_is_plain(lambda: dense(16), (32, 8))


@pytest.mark.skipif(os.cpu_count() == 1, reason="needs two cores")
def test_a_step_that_threads_share():
    with threadpool_limits(2):
        assert_compiled_is_plain(lambda: dense(192), (256, 8))
    assert any("stepgrad" in thread.name for thread in threading.enumerate())


def test_a_convolution():
    assert_compiled_is_plain(convolutional, (5, 2, 6, 6))
    layer, image = nn.Conv2d(1, 1, 3, bias=False), np.cos(np.arange(49.0)).reshape(1, 1, 7, 7)
    expected = scipy.signal.correlate(image, layer.weight.data, "valid")
    assert_allclose(jit(layer)(image).data, expected, atol=1e-14)


@pytest.mark.parametrize(("dtype", "rtol"), [("float64", 1e-13), ("float32", 1e-5)])
def test_what_machine_code_calls_in_the_c_library(dtype, rtol):
    odd = np.tan, np.sinh, np.cosh, np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arctanh

    def f(x):
        pairs = np.hypot(x, 2 * x), np.arctan2(x, 1 - x), (x + 1) ** x
        return [*(g(x) for g in odd), *pairs, np.arccosh(x + 2), np.sin(x * 1e9), np.cos(x * 1e9)]

    x = np.linspace(-0.9, 0.9, 10, dtype=dtype)
    assert_allclose(jit(f)(x), f(x), rtol=rtol)


def test_what_machine_code_calls_in_scipy_and_lapack():
    def f(a):
        special = scipy.special.gammaln(a), scipy.special.j0(a), np.log10(a)
        return np.stack([*special, np.linalg.solve(a, a * a), np.linalg.cholesky(a)])

    a, fast = np.array([[2.0, 0.5], [0.5, 3.0]]), jit(f)
    assert_allclose([fast(a), fast(2 * a)], [f(a), f(2 * a)], rtol=1e-12)
    assert_allclose(jit(grad(lambda a: np.linalg.eigvalsh(a).sum()))(a), np.eye(2), atol=1e-12)


def test_vmap():
    rates, slopes = np.array([0.5, 1.0, 2.0]), vmap(grad(lambda rate: decay(T, 2, rate).sum()))
    expected = (-T * decay(T, 2, rates[:, None])).sum(axis=1)
    assert_allclose([slopes(rates), jit(slopes)(rates)], [expected, expected])


def test_compiled_loops():
    def power(x):
        return scan(lambda product, _: (product * x, None), 1.0, length=500)[0]

    def root(x):
        return while_loop(lambda r: abs(r * r - x) > 1e-13, lambda r: (r + x / r) / 2, x)

    def solution(rate):
        return odeint(lambda y, t: -rate * y, np.ones(1), T)[:, 0]

    assert_allclose(jit(grad(power))(1.001), 500 * 1.001**499)
    assert_allclose(jit(jacfwd(root))(9.0), 1 / 6)
    assert_allclose(jit(jacfwd(solution))(1.3), -T * np.exp(-1.3 * T), atol=1e-6)


def test_curve_fit():
    rows = decay(T, 2.5, 1.3) + np.random.default_rng(0).normal(0, 0.05, (3, 40))
    fits = optim.curve_fit(decay, T, rows, batched=True)
    for y, found in zip(rows, fits.x, strict=True):
        (popt, pcov), expected = optim.curve_fit(decay, T, y), scipy.optimize.curve_fit(decay, T, y)
        assert_allclose([popt, found], [expected[0]] * 2, rtol=1e-5)
        assert_allclose(pcov, expected[1], rtol=1e-3)


def test_minimize():
    result = optim.minimize(lambda p: 100 * (p[1] - p[0] ** 2) ** 2 + (1 - p[0]) ** 2, [-1.2, 1])
    assert_allclose(result.x, [1, 1], rtol=1e-5)


def test_fit_and_save_over_a_file_that_was_loaded(tmp_path):
    points, labels = nn.datasets.moons(200)
    model, path = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2)), tmp_path / "modèle"
    nn.save(model, path)
    loaded = nn.load(path)
    nn.fit(loaded, points, labels, loss=nn.cross_entropy, epochs=300)
    nn.save(loaded, path)
    assert (nn.predict(nn.load(path), points).argmax(axis=1) == labels).mean() > 0.95


@pytest.mark.parametrize(
    ("show", "ending", "mark"),
    [
        (draw, "png", b"\x89PNG"),
        (draw, "pdf", b"%PDF"),
        (draw, "svg", "θ".encode()),
        (Stepper, "gif", b"GIF8"),
        (Stepper, "html", b"<svg"),
    ],
)
def test_pictures(show, ending, mark, tmp_path):
    θ = Value(2.0)
    f = θ * θ
    f.backward()
    show(f).save(tmp_path / f"θ.{ending}")
    assert mark in (tmp_path / f"θ.{ending}").read_bytes()


SESSION = """
import sys, nn, optim
from autograd import Stepper, Value, draw
if sys.argv[1] == "pythonw":
    sys.stderr = None
x = Value(3.0)
f = x * x
f.backward()
draw(f).save("graph.png")
print(Stepper(f))
print(nn.fit(nn.Linear(1, 1), [[0.0], [1.0]], [[0.0], [2.0]], epochs=2, progress=True))
print(optim.curve_fit(lambda t, slope: slope * t, [1, 2, 3], [2.1, 3.9, 6.0]))
"""


@pytest.mark.parametrize("streams", ["pipes", "pythonw"])
def test_another_process_with_the_streams_of_windows(streams, tmp_path, pytestconfig):
    env = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(pytestconfig.rootpath)}
    command = [sys.executable, "-c", SESSION, streams]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, encoding="cp1252")
    assert done.returncode == 0, done.stderr
    assert (
        "slope = 1.99" in done.stdout and "chi" in done.stdout and (tmp_path / "graph.png").exists()
    )
