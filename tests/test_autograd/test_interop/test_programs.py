"""Whole programs as NumPy's and SciPy's users write them: they differentiate, and they compile."""

import runpy
from pathlib import Path

import autograd.scipy.stats.norm as norm
import pytest
from numpy.testing import assert_allclose
from scipy.special import gammaln, j1, voigt_profile

import autograd as ag
import autograd.numpy as np
import autograd.numpy.random as npr
from autograd.scipy import integrate, linalg, special, stats

EXAMPLES = Path(__file__).parents[3] / "examples"


def assert_differentiates_and_compiles(loss, start):
    parts = start if isinstance(start, dict) else {None: start}
    rng = npr.default_rng(0)
    point = {k: np.asarray(x) + 0.01 * rng.normal(size=x.shape) for k, x in parts.items()}
    along = {k: rng.normal(size=x.shape) for k, x in parts.items()}

    def at(step):
        moved = {k: point[k] + step * along[k] for k in parts}
        return moved.get(None, moved)

    slope = float(loss(at(1e-6)) - loss(at(-1e-6))) / 2e-6
    fast = ag.jit(ag.value_and_grad(loss))
    fast(at(1e-3))
    for value, grads in (ag.value_and_grad(loss)(at(0)), fast(at(0))):
        grads = {None: grads} if None in parts else grads
        assert_allclose(value, float(loss(at(0))), 1e-10)
        assert_allclose(sum(np.sum(grads[k] * along[k]) for k in parts), slope, 1e-5)
    assert fast.eager_reason is None


@pytest.mark.parametrize(
    ("name", "is_right"),
    [
        ("gaussian_process", lambda r: abs(r["noise"] - 0.1) < 0.03 and r["error"] < 0.2),
        ("mixture", lambda r: abs(r["fit"].x["means"] - r["centres"]).max() < 0.15),
        ("kalman_filter", lambda r: abs(r["push"] - 0.3) < 0.1 and abs(r["blur"] - 0.5) < 0.1),
        ("truss", lambda r: np.allclose(abs(r["stress"]), 9, 1e-3)),  # Σ |force| · length
        ("transformer", lambda r: r["recited"] == r["text"]),
    ],
)
def test_the_examples(name, is_right):
    result = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert is_right(result)
    assert_differentiates_and_compiles(result["loss"], result["start"])


def variational_inference():
    noise = npr.RandomState(0).randn(30, 2)

    def log_density(x):
        mu, log_sigma = x[:, 0], x[:, 1]
        return norm.logpdf(log_sigma, 0, 1.35) + stats.t.logpdf(mu, 4, 0, np.exp(log_sigma))

    def loss(params):
        mean, log_std = params[:2], params[2:]
        entropy = 0.5 * 2 * (1.0 + np.log(2 * np.pi)) + np.sum(log_std)
        return -entropy - np.mean(log_density(noise * np.exp(log_std) + mean))

    return loss, np.concatenate([-1 * np.ones(2), -2 * np.ones(2)])


def hidden_markov_model():
    counts = npr.RandomState(0).poisson([2] * 6 + [9] * 6)

    def loss(p):
        rates = np.exp(p[:2])
        moves = linalg.expm(
            np.array([[-np.exp(p[2]), np.exp(p[2])], [np.exp(p[3]), -np.exp(p[3])]])
        )
        alpha = np.empty((len(counts), 2))
        alpha[0] = np.log(0.5) + stats.poisson.logpmf(counts[0], rates)
        for i in range(1, len(counts)):
            seen = counts[i] * np.log(rates) - rates - gammaln(counts[i] + 1)
            alpha[i] = special.logsumexp(alpha[i - 1][:, None] + np.log(moves), axis=0) + seen
        return -special.logsumexp(alpha[-1]) - stats.gamma(2, scale=3).logpdf(rates).sum()

    return loss, np.array([0.5, 2.0, -1.0, -2.0])


def spectrum():
    x, table = np.linspace(-5, 5, 81), np.linspace(-6, 6, 7)

    def loss(p):
        centre, sigma, gamma, width = p[:4]
        line = voigt_profile(x - centre, sigma, gamma) + (2 * j1(width * x + 9) / 9) ** 2
        slit = np.sinc(np.linspace(-1, 1, 9) / width) ** 2
        seen = np.convolve(line, slit / slit.sum(), mode="same") + np.interp(
            x - centre, table, p[4:]
        )
        area = integrate.simpson(seen, x=x) - np.trapezoid(seen, x)
        return np.median(np.abs(seen - np.exp(-(x**2)))) + np.gradient(seen, x).max() + area

    return loss, np.array([0.3, 0.5, 0.4, 1.2, 0.1, 0.2, 0.1, 0.3, 0.2, 0.1, 0.05])


def vibrating_chain():
    def loss(p):
        k, masses = p[:4], p[4:]
        K = np.diag(k + np.append(k[1:], 0)) - np.diag(k[1:], 1) - np.diag(k[1:], -1)
        squares, modes = linalg.eigh(K, np.diag(masses))
        hertz = np.sqrt(squares) / (2 * np.pi)
        again = np.sort(np.linalg.eigvals(np.linalg.solve(np.diag(masses), K)).real)
        return np.sum((hertz - [0.05, 0.15, 0.25, 0.3]) ** 2) + modes[-1, 0] ** 2 + again[0]

    return loss, np.array([1.0, 1.5, 0.8, 1.2, 1.0, 2.0, 1.5, 0.7])


def spinning_body():
    cloud = npr.RandomState(0).randn(6, 3)

    def rates(R, w, inertia):
        hat = np.array([[0, -w[2], w[1]], [w[2], 0, -w[0]], [-w[1], w[0], 0]])
        return R @ hat, np.cross(inertia * w, w) / inertia

    def loss(p):
        R, w = np.eye(3), p[:3]
        for _ in range(5):
            dR, dw = rates(R, w, p[3:])
            R, w = R + 0.1 * dR, w + 0.1 * dw
        U, _, Vt = np.linalg.svd((cloud @ R.T).T @ cloud)  # Kabsch's nearest rotation
        turn = U @ np.diag([1, 1, np.sign(np.linalg.det(U @ Vt))]) @ Vt
        plane = np.linalg.lstsq(np.c_[cloud[:, :2] @ turn[:2, :2], np.ones(6)], cloud[:, 2])[0]
        return np.arccos((np.trace(turn) - 1) / 2) % np.pi + np.linalg.norm([plane[0], w[1]])

    return loss, np.array([0.4, 1.0, -0.3, 1.0, 2.0, 3.0])


@pytest.mark.parametrize(
    "program",
    [variational_inference, hidden_markov_model, spectrum, vibrating_chain, spinning_body],
)
def test_other_programs(program):
    assert_differentiates_and_compiles(*program())
