"""Special functions at their poles and zeros, and distributions in their tails, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
import scipy.integrate
import scipy.stats
from numpy.testing import assert_allclose
from scipy import special

from autograd import Tensor, grad, jacfwd, jit, vmap
from autograd.scipy import integrate, stats


def assert_like_mpmath(f, exact, points, run, rtol=1e-9, dtype=np.float64):
    """The value and two derivatives, in both modes."""

    def derivatives(x):
        return f(x), grad(f)(x), jacfwd(f)(x), jacfwd(grad(f))(x)

    with mp.workdps(220):
        steps = [(mp.mpf(x), mp.mpf(abs(x) or 1) / 10**40) for x in points]
        near = [(exact(x - h), exact(x), exact(x + h), h) for x, h in steps]
        rows = [(b, (c - a) / (2 * h), (a - 2 * b + c) / h**2) for a, b, c, h in near]
    value, slope, curvature = np.array(rows, float).T
    found = run(vmap(derivatives), np.array(points, dtype))
    assert_allclose(found[:3], [value, slope, slope], rtol, 1e-300)
    rounding = 1e-70 + 1e-14 * abs(slope / np.maximum(np.abs(points), 1))
    assert (abs(found[3] - curvature) <= 1000 * rtol * abs(curvature) + rounding).all()


@pytest.mark.parametrize(
    ("f", "exact", "points"),
    [
        (special.rgamma, mp.rgamma, [0, -1, -4, -30, 1e-12, -2.5, 0.5, 3]),
        (lambda k: special.binom(3.0, k), lambda k: mp.binomial(3, k), [-3, -1, 0, 3, 4, 4.2, 30]),
        (lambda n: special.binom(n, 3.0), lambda n: n * (n - 1) * (n - 2) / 6, [0, 2, -0.5, 7]),
        (special.dawsn, lambda x: x * mp.hyp1f1(1, 1.5, -x * x), [-1e9, -14, 0, 16, 1e5]),
        (special.erfcx, lambda x: mp.exp(x * x) * mp.erfc(x), [-20, 0, 14, 16, 150, 1e9]),
    ],
)
def test_special_functions(f, exact, points, run):
    assert_like_mpmath(f, exact, points, run)


def test_special_functions_in_single_precision(run):
    assert_like_mpmath(special.rgamma, mp.rgamma, [0, -1, -4, 2], run, 1e-5, np.float32)
    erfcx = special.erfcx, lambda x: mp.exp(x * x) * mp.erfc(x)
    assert_like_mpmath(*erfcx, [1, 20, 150], run, 1e-5, np.float32)


def gamma_tails(a, z):
    return mp.gammainc(a, 0, z, regularized=True), mp.gammainc(a, z, mp.inf, regularized=True)


def beta_tails(a, b, z):
    return mp.betainc(a, b, 0, z, regularized=True), mp.betainc(b, a, 0, 1 - z, regularized=True)


def mirrored(left):
    return lambda z: (left(z), 1 - left(z)) if z < 0 else (1 - left(-z), left(-z))


def student(df):
    return mirrored(lambda z: mp.betainc(df / 2, 0.5, 0, df / (df + z * z), regularized=True) / 2)


# name: (the distribution, its shapes, both its tails, points)
CONTINUOUS = {
    "norm": (stats.norm, (), mirrored(mp.ncdf), [-1e3, -40, -1, 9, 40]),
    "lognorm": (stats.lognorm, (0.05,), lambda z: mirrored(mp.ncdf)(mp.log(z) / 0.05), [0.1, 2, 8]),
    "logistic": (stats.logistic, (), mirrored(lambda z: 1 / (1 + mp.exp(-z))), [-800, 1, 50, 800]),
    "laplace": (stats.laplace, (), mirrored(lambda z: mp.exp(z) / 2), [-800, -1, 50, 800]),
    "cauchy": (stats.cauchy, (), mirrored(lambda z: mp.acot(-z) / mp.pi), [-1e200, -2, 1e20]),
    "t": (stats.t, (3.0,), student(3), [-1e200, -1e40, -2, 0.3, 1e7]),
    "t, nearly normal": (stats.t, (2000.0,), student(2000), [-90, -24, -23, 10, 60]),
    "t, normal": (stats.t, (np.inf,), mirrored(mp.ncdf), [-50, -25, -3, 10]),
    "uniform": (stats.uniform, (), lambda z: (z, 1 - z), [1e-30, 0.7]),
    "expon": (stats.expon, (), lambda z: (-mp.expm1(-z), mp.exp(-z)), [1e-30, 1, 50, 800]),
    "gamma": (stats.gamma, (5.5,), lambda z: gamma_tails(5.5, z), [1e-80, 3, 70, 260, 1e5]),
    "gamma, narrow": (stats.gamma, (3e3,), lambda z: gamma_tails(3000, z), [90, 1950, 4350]),
    "chi2": (stats.chi2, (3.0,), lambda z: gamma_tails(1.5, z / 2), [1e-90, 3, 2000]),
    "beta": (stats.beta, (400, 300.5), lambda z: beta_tails(400, 300.5, z), [0.01, 0.19, 0.99]),
}
# The same, as functions of the last parameter.
DISCRETE = {
    "poisson": (stats.poisson, (200,), lambda mu: gamma_tails(201, mu)[::-1], [0.5, 190, 2000]),
    "binom": (stats.binom, (9, 2000), lambda p: beta_tails(10, 1991, p)[::-1], [1e-40, 0.01, 0.9]),
    "bernoulli": (stats.bernoulli, (0,), lambda p: (1 - p, p), [1e-120, 0.3]),
}


@pytest.mark.parametrize("name", CONTINUOUS | DISCRETE)
@pytest.mark.parametrize("side", [0, 1])
def test_log_tails(name, side, run):
    family, fixed, tails, points = (CONTINUOUS | DISCRETE)[name]
    method = family.logsf if side else family.logcdf

    def f(x):
        return method(*fixed, x) if name in DISCRETE else method(x, *fixed)

    def exact(x):
        both = tails(x)
        return mp.log(both[side]) if both[side] < 0.5 else mp.log1p(-both[1 - side])

    assert_like_mpmath(f, exact, points, run)
    assert_allclose([f(x) for x in points], f(Tensor(points)).data, 1e-14)


@pytest.mark.parametrize("df", [1, 3])
def test_heavy_tails_have_a_density_where_the_square_overflows(df, run):
    def exact(z):
        return -mp.log(mp.sqrt(df) * mp.beta(df / 2, 0.5) * (1 + z * z / df) ** ((df + 1) / 2))

    f = stats.cauchy.logpdf if df == 1 else lambda z: stats.t.logpdf(z, df)
    assert_like_mpmath(f, exact, [-1e200, 0, 2, 1e60], run)


@pytest.mark.parametrize(
    "x", [[0, 1, 1, 2, 3], [0, 0, 1, 2], [0, 1, 2, 2], [0, 1, 1, 2], [0, 1, 1, 1, 2, 4], [1, 1, 1]]
)
def test_simpson_with_a_repeated_point(x, run):
    x = np.array(x, float)
    weights = scipy.integrate.simpson(np.eye(len(x)), x=x)
    assert_allclose(integrate.simpson(Tensor(x**2), x=x).data, weights @ x**2, atol=1e-14)
    for derive in (grad, jacfwd):
        assert_allclose(run(derive(lambda y: integrate.simpson(y, x=x)), x**2), weights, atol=1e-14)


@pytest.mark.parametrize("name", ["gamma", "chi2", "beta"])
def test_a_density_has_a_slope_in_its_shapes_where_the_data_touch_its_ends(name):
    def total(module, a):
        shapes = (a, a + 1) if name == "beta" else (a,)
        return getattr(module, name).pdf(np.linspace(0, 1, 5), *shapes).sum()

    expected = (total(scipy.stats, 3 + 1e-6) - total(scipy.stats, 3 - 1e-6)) / 2e-6
    for slope in (grad, jacfwd, lambda f: jit(grad(f))):
        assert_allclose(slope(lambda a: total(stats, a))(3.0), expected, rtol=1e-7)


def test_the_pole_of_a_tracked_probability_gives_no_false_zero():
    for p, k, exact in (0.0, 1, 3), (1.0, 2, -3):
        slope = grad(lambda p, k: stats.binom.pmf(k, 3, p))(p, k)
        assert np.isnan(slope) or np.isclose(slope, exact)


def test_fixed_quad_takes_a_limit_for_each_example():
    ends = np.array([0.5, 1.0])
    assert_allclose(vmap(lambda b: integrate.fixed_quad(np.cos, 0, b)[0])(ends), np.sin(ends))
