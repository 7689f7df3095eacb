"""SciPy's ufuncs on nodes, and `autograd.scipy`, against SciPy itself."""

import zlib

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
import scipy.signal
import scipy.special
import scipy.stats

import autograd as ag
import autograd.scipy
from autograd.interop.table import SPECIAL
from tests.test_autograd.test_interop.calls import SHAPES, each
from tests.test_autograd.test_interop.compare import (
    THOROUGH,
    assert_right_slopes,
    assert_same,
    compiled,
    outcome,
)

# The entries of every array lie between 0.1 and 0.9.
ORDERED = {
    "_zeta": "3, m",
    "betainc": "2, 1.5, m",
    "hyp2f1": "1, 2, 2.5, m",
    "voigt_profile": "m, v, s",
} | dict.fromkeys(["gammainc", "gammaincc", "stdtr", "jv", "yv", "iv", "kv", "ive"], "2.5, m")
UFUNCS = ";".join(
    f"special.{name.lstrip('_')}({ORDERED.get(name) or 'm, v'[: 3 * ufunc.nin - 2]})"
    for name in SPECIAL
    for ufunc in [getattr(scipy.special._ufuncs, name)]
)
FUNCTIONS = """
special.logsumexp(m); special.logsumexp(1e3 * m, 1, keepdims=True); special.logsumexp(m, 0, b=m)
special.logsumexp(v, b=[1, -3, 0, 1], return_sign=True); special.logsumexp([s, 1.0])
special.softmax(m); special.softmax(m, 0); special.log_softmax(m); special.log_softmax(m, axis=-1)
special.polygamma(2, m); special.polygamma([0, 1, 3], t); special.multigammaln(m + 1, 3)
special.multigammaln(m, 3); special.factorial(m * 4 - 1); special.digamma(m - 3)
special.erfcx(m * 900); special.log_ndtr(m * 90 - 50); special.exprel(m - 0.4)
special.entr(m - 0.5)
special.voigt_profile(m * 900, s, 0.3); special.voigt_profile(m, 0, s)
special.voigt_profile(m, s, 0)
special.j1(m - m[0, 0]); special.i1(m - m[0, 0]); special.i1e(m - 0.5); special.xlogy([0, 1, 2], t)
linalg.solve(spd(q), t); linalg.solve(spd(q) + r / 9, m, assume_a="pos")
linalg.solve(q, t, transposed=True)
linalg.solve(q, t, True, assume_a="sym"); linalg.solve_triangular(q, t)
linalg.solve_triangular(q, m, 1)
linalg.solve_triangular(q, m, lower=True, check_finite=False); linalg.solve_triangular(q * 0, t)
linalg.solve_triangular(q, t, "T", True, unit_diagonal=True); linalg.cholesky(spd(q) + r / 9)
linalg.solve_triangular(np.eye(60) + s / 60, np.arange(60) * s, lower=True)
linalg.cholesky(spd(q), lower=True); linalg.cho_solve(linalg.cho_factor(spd(q) + r / 9), t)
linalg.cho_solve(linalg.cho_factor(spd(q), lower=True), m); linalg.inv(q); linalg.det(q)
linalg.pinv(m)
linalg.eigvalsh(q); linalg.eigh(q, spd(r), lower=False)[0]; linalg.eigh(q, spd(r))[1] ** 2
linalg.eigh(q, subset_by_index=[1, 2])[1] ** 2; linalg.eigh(q, eigvals_only=True); linalg.svd(q)
linalg.svdvals(m); linalg.qr(q); linalg.qr(n, mode="economic"); linalg.lstsq(n, v)[:2]
linalg.lstsq(n, n**2)[:2]; linalg.norm(m, 1); linalg.expm(q * 3); linalg.expm(b)
linalg.block_diag(q, v, s, [[1, 2]]); linalg.toeplitz(v); linalg.toeplitz(t, v)
integrate.trapezoid(m, v); integrate.cumulative_trapezoid(z, dx=s); integrate.simpson(z)
integrate.cumulative_trapezoid(m, t, axis=0, initial=0); integrate.simpson(v, x=np.cumsum(w))
integrate.simpson(m, x=np.cumsum(t), axis=0); integrate.simpson(m, dx=s); integrate.simpson(v[:2])
integrate.fixed_quad(lambda x, k: np.exp(k * x), 0, s, (t[0],), n=6)[0]; signal.convolve(z, t)
signal.convolve(t, z, "same"); signal.convolve(m, q[:2, :2], "same"); signal.convolve(q, m, "valid")
signal.convolve(m, n, "valid"); signal.correlate(m, q[:2, :2], "same")
signal.correlate(z, v, "same")
"""
TAILS = ("cdf", "sf", "logcdf", "logsf")
DISTRIBUTIONS = (
    "".join(
        each(f"stats.{name}.logpdf stats.{name}.pdf", f"m * 4 - 1, {tracked} s, w + 1")
        + each(" ".join(f"stats.{name}.{tail}" for tail in TAILS), f"m * 4 - 1, {fixed} s, w + 1")
        for name, tracked, fixed in [
            *(
                (name, "", "")
                for name in ["norm", "cauchy", "laplace", "logistic", "uniform", "expon"]
            ),
            *((name, "v * 5,", "2.5,") for name in ["lognorm", "t", "gamma", "chi2"]),
            ("beta", "v * 5, 2,", "2.5, 2,"),
        ]
    )
    + "".join(
        each(
            " ".join(f"stats.{name}.{method}" for method in ("logpmf", "pmf", *TAILS)),
            f"[[-1], [0], [1], [1.5], [3], [9]], {shapes}",
        )
        for name, shapes in [("poisson", "v * 5"), ("binom", "3, v"), ("bernoulli", "v")]
    )
    + """
stats.norm.logpdf(v); stats.norm.logpdf(1, scale=v - 0.5); stats.norm(s, 2).logpdf(v)
stats.norm.ppf(v, s, 2); stats.norm.entropy(0, v); stats.norm.logcdf(v * -90)
stats.norm.pdf(v, mu=1)
stats.gamma.logpdf(v, a=s, scale=2); stats.gamma.logpdf([0, 1], 1, scale=s); stats.gamma.pdf(v)
stats.t(df=s).logpdf(v); stats.gamma.logpdf(v, -1); stats.poisson.logpmf([0, 1], s * 0)
stats.poisson.pmf(2, s, loc=1); stats.multivariate_normal.logpdf(n, t, spd(q))
stats.multivariate_normal.logpdf(u, t, spd(q)); stats.multivariate_normal.pdf(b, t, u)
stats.multivariate_normal.logpdf(n, cov=spd(q)); stats.multivariate_normal.logpdf(v, s, 2)
stats.multivariate_normal(t, s).logpdf(n[:1]); stats.multivariate_normal.entropy(t, spd(q))
stats.multivariate_normal.logpdf(n, t, -spd(q)); stats.multivariate_normal.logpdf(n, v, spd(q))
stats.dirichlet.logpdf(t / t.sum(), u); stats.dirichlet.pdf(m / 3, v); stats.dirichlet.logpdf(t, u)
"""
)
CALLS = {
    name: [call.strip() for call in text.replace("\n", ";").split(";") if call.strip()]
    for name, text in {"ufuncs": UFUNCS, "functions": FUNCTIONS, "stats": DISTRIBUTIONS}.items()
}


def prepared(call):
    """The call in our SciPy and in the real one, and arguments for it."""
    letters = [x for x in SHAPES if x in compile(call, "", "eval").co_names]
    rng = np.random.default_rng(zlib.crc32(call.encode()))
    modules = ("special", "linalg", "stats", "integrate", "signal")
    ours, theirs = (
        eval(
            f"lambda {', '.join(letters)}: {call}",
            {name: getattr(package, name) for name in modules}
            | {"np": np, "spd": lambda a: a @ a.T + np.eye(3)},
        )
        for package in (autograd.scipy, scipy)
    )
    return ours, theirs, [np.asarray(rng.uniform(0.1, 0.9, SHAPES[x])) for x in letters]


def check_each(family, check, every=1):
    failures = []
    for call in CALLS[family][:: 1 if THOROUGH else every]:
        try:
            check(*prepared(call))
        except Exception as error:
            failures.append(f"{call}: {' '.join(repr(error).split())[:330]}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("family", CALLS)
def test_values_and_gradients(family):
    def finite(f):
        return lambda *args: [np.where(np.isfinite(y), y, 0) for y in outcome(f, *args)]

    def check(ours, theirs, args):
        expected = outcome(theirs, *args)
        assert_same(outcome(ours, *args), expected, "plain", slack=20)
        assert_same(outcome(ours, *map(ag.Tensor, args)), expected, "on nodes", slack=20)
        if isinstance(expected, list):
            assert_right_slopes(finite(ours), args, reference=finite(theirs))

    check_each(family, check)


@pytest.mark.parametrize("family", CALLS)
def test_compiled(family):
    def check(ours, theirs, args):
        expected, (found, why_not) = outcome(theirs, *args), compiled(ours, *args)
        assert_same(found, expected, slack=20)
        assert why_not is None or isinstance(expected, Exception), why_not

    check_each(family, check, every={"ufuncs": 1, "functions": 2, "stats": 5}[family])


@pytest.mark.parametrize("dtype", ["float32", "int64", "int32"])
def test_ufuncs_keep_scipys_dtype(dtype):
    def check(ours, theirs, args):
        args = [np.asarray(x * 3 + 1 if dtype[0] == "i" else x, dtype) for x in args]
        assert_same(compiled(ours, *args)[0], outcome(theirs, *args), slack=20)

    check_each("ufuncs", check, every=4)
