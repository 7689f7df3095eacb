"""The table of special functions, in the same form as `elementwise.py`.

SciPy's ufuncs are the kernels, and SciPy is imported when the first of them runs. An input
without a rule is an order or a shape parameter, in which no derivative is known in closed form.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.kinds import Elementwise
from autograd.base.mode import quiet
from autograd.base.primitive import Rule
from autograd.base.symbolic import Numeric
from autograd.ops.elementwise import cos, exp, log, log1p, sigmoid, sign, where
from autograd.ops.logic import isfinite

ROOT_PI, ROOT_2, ROOT_2PI = math.sqrt(math.pi), math.sqrt(2), math.sqrt(2 * math.pi)


class FromSciPy:
    """A ufunc of `scipy.special`, looked up at its first use."""

    def __init__(self, name: str) -> None:
        self.name = name

    @functools.cached_property
    def ufunc(self) -> Any:
        from scipy.special import _ufuncs

        return getattr(_ufuncs, self.name)

    def __call__(self, *values: Any) -> Any:
        return self.ufunc(*values)


def from_ufunc(name: str, *rules: Rule | None, kernel: Any = None, **facts: Any) -> Elementwise:
    """The row for NumPy's ufunc of this name, or else SciPy's. It is the kernel on floats too."""
    kernel = kernel or vars(np).get(name) or FromSciPy(name)
    if isinstance(kernel, FromSciPy):
        facts["numpy"] = kernel.name
    return Elementwise(name, lambda *x: float(quiet().run(kernel, *x)), kernel, *rules, **facts)


def _lead(x: Numeric, y: Numeric) -> Numeric:
    """x − y, and 0 for the same infinity twice, as when two probabilities are both zero."""
    return where((x == y) & np.logical_not(isfinite(x)), 0.0, x - y)


def _excess(product: Numeric, x: Numeric, is_far: Numeric, side: float) -> Numeric:
    """product − 1, for 2 x dawsn(x) or √π x erfcx(x). Far out that cancels, so sum its series."""
    step, series = side / 2 * where(is_far, x, 1.0) ** -2.0, 0.0
    for odd in range(19, 0, -2):
        series = odd * step * (1 + series)
    return where(is_far, series, product - 1)


def _times_digamma(out: Numeric, z: Numeric, reflected: Callable[[Numeric], Numeric]) -> Numeric:
    """out · ψ(z) for an `out` with the factor 1 / Γ(z), also at the poles, where that is 0 · ∞.

    `reflected(1 − z)` is `out` with Γ(1 − z) in place of that factor.
    """
    is_left = z < 0.5
    pole = reflected(where(is_left, 1 - z, 1.0)) * cos(math.pi * z)
    return out * digamma(where(is_left, 1 - z, z)) - where(is_left, pole, 0.0)


def _binom_term(out: Numeric, n: Numeric, k: Numeric) -> Numeric:
    return _times_digamma(out, k + 1.0, lambda w: beta(n + 1.0, w))


def _hazard(out: Numeric, x: Numeric) -> Numeric:
    """φ(x) / Φ(x). In the left tail both underflow, but erfcx is their ratio."""
    left = (2 / ROOT_2PI) / erfcx(where(x < 0, x, 0.0) / -ROOT_2)
    return where(x < 0, left, exp(-0.5 * x * x - out) / ROOT_2PI)


def _ratio(x: Numeric, y: Numeric) -> Numeric:
    """x / y, and 0 for 0 / 0."""
    return x / (y + ((x == 0) & (y == 0)))


def _gamma_density(a: Numeric, x: Numeric) -> Numeric:
    return exp(xlogy(a - 1.0, x) - x - gammaln(a))


# A row that a rule uses before it is defined has to state its type.

# fmt: off
log2 = from_ufunc("log2", lambda g, out, x: g / (x * math.log(2)), doc="The logarithm to base 2")
log10 = from_ufunc("log10", lambda g, out, x: g / (x * math.log(10)),
    doc="The logarithm to base 10")
cbrt = from_ufunc("cbrt", lambda g, out, x: g / (3 * out * out), doc="The cube root")
logaddexp = from_ufunc("logaddexp",
    lambda g, out, x, y: g * sigmoid(_lead(x, y)),
    lambda g, out, x, y: g * sigmoid(_lead(y, x)))
logit = from_ufunc("logit", lambda g, out, x: g / (x * (1 - x)))
xlogy = from_ufunc("xlogy",
    lambda g, out, x, y: g * log(y),
    lambda g, out, x, y: g * _ratio(x, y))
xlog1py = from_ufunc("xlog1py",
    lambda g, out, x, y: g * log1p(y),
    lambda g, out, x, y: g * _ratio(x, 1 + y))
rel_entr = from_ufunc("rel_entr",
    lambda g, out, x, y: g * (log(x / y) + 1),
    lambda g, out, x, y: -g * _ratio(x, y))

gamma = from_ufunc("gamma", lambda g, out, x: g * out * digamma(x), overflows=True)
rgamma = from_ufunc("rgamma", lambda g, out, x: -g * _times_digamma(out, x, gamma))
gammaln = from_ufunc("gammaln", lambda g, out, x: g * digamma(x))
digamma: Elementwise = from_ufunc("psi", lambda g, out, x: g * zeta(2.0, x))
zeta: Elementwise = from_ufunc("zeta", None, lambda g, out, s, q: -g * s * zeta(s + 1.0, q),
    kernel=FromSciPy("_zeta"))
beta = from_ufunc("beta",
    lambda g, out, a, b: g * out * (digamma(a) - digamma(a + b)),
    lambda g, out, a, b: g * out * (digamma(b) - digamma(a + b)))
betaln = from_ufunc("betaln",
    lambda g, out, a, b: g * (digamma(a) - digamma(a + b)),
    lambda g, out, a, b: g * (digamma(b) - digamma(a + b)))
gammainc = from_ufunc("gammainc", None, lambda g, out, a, x: g * _gamma_density(a, x))
gammaincc = from_ufunc("gammaincc", None, lambda g, out, a, x: -g * _gamma_density(a, x))
betainc = from_ufunc("betainc", None, None,
    lambda g, out, a, b, x: g * exp(xlogy(a - 1.0, x) + xlog1py(b - 1.0, -x) - betaln(a, b)))
stdtr = from_ufunc("stdtr", None,  # Student's distribution function
    lambda g, out, df, x:
        g * exp(-betaln(df / 2, 0.5) - log(df) / 2 - (df + 1) / 2 * log1p(x * x / df)))

erfc = from_ufunc("erfc", lambda g, out, x: g * (-2 / ROOT_PI * exp(-x * x)))
erfcx: Elementwise = from_ufunc("erfcx",
    lambda g, out, x: g * (2 / ROOT_PI * _excess(ROOT_PI * x * out, x, x > 15, -1.0)))
erfi = from_ufunc("erfi", lambda g, out, x: g * (2 / ROOT_PI * exp(x * x)), overflows=True)
erfinv = from_ufunc("erfinv", lambda g, out, x: g * (ROOT_PI / 2 * exp(out * out)))
erfcinv = from_ufunc("erfcinv", lambda g, out, x: g * (-ROOT_PI / 2 * exp(out * out)))
dawsn = from_ufunc("dawsn", lambda g, out, x: -g * _excess(2 * x * out, x, abs(x) > 15, 1.0))
ndtr = from_ufunc("ndtr", lambda g, out, x: g * (exp(-0.5 * x * x) / ROOT_2PI))
log_ndtr = from_ufunc("log_ndtr", lambda g, out, x: g * _hazard(out, x))
ndtri = from_ufunc("ndtri", lambda g, out, x: g * (ROOT_2PI * exp(0.5 * out * out)))
exp1 = from_ufunc("exp1", lambda g, out, x: -g * exp(-x) / x)
expi = from_ufunc("expi", lambda g, out, x: g * exp(x) / x)
hyp2f1: Elementwise = from_ufunc("hyp2f1", None, None, None,
    lambda g, out, a, b, c, x: g * (a * b / c) * hyp2f1(a + 1.0, b + 1.0, c + 1.0, x))
ellipk = from_ufunc("ellipk", lambda g, out, m: g * (math.pi / 8) * hyp2f1(1.5, 1.5, 2.0, m))
ellipe = from_ufunc("ellipe", lambda g, out, m: -g * (math.pi / 8) * hyp2f1(0.5, 1.5, 2.0, m))
binom = from_ufunc("binom",
    lambda g, out, n, k: g * (out * digamma(n + 1.0) - _binom_term(out, n, n - k)),
    lambda g, out, n, k: g * (_binom_term(out, n, n - k) - _binom_term(out, n, k)))

# The two parts of w(x + iy), whose derivative is 2i/√π − 2 z w. The Voigt profile is the first.
_wofz = FromSciPy("wofz")
faddeeva_real: Elementwise = from_ufunc("faddeeva_real",
    lambda g, out, x, y: g * 2 * (y * faddeeva_imag(x, y) - x * out),
    lambda g, out, x, y: g * 2 * (y * out + x * faddeeva_imag(x, y) - 1 / ROOT_PI),
    kernel=lambda x, y: _wofz(x + 1j * y).real)
faddeeva_imag: Elementwise = from_ufunc("faddeeva_imag",
    lambda g, out, x, y: g * 2 * (1 / ROOT_PI - x * out - y * faddeeva_real(x, y)),
    lambda g, out, x, y: g * 2 * (y * out - x * faddeeva_real(x, y)),
    kernel=lambda x, y: _wofz(x + 1j * y).imag)

# Bessel's functions. The rules use neighbouring orders, since J₁(x) / x would be 0 / 0 at 0.
j0 = from_ufunc("j0", lambda g, out, x: -g * j1(x))
j1: Elementwise = from_ufunc("j1", lambda g, out, x: g * (j0(x) - jv(2.0, x)) / 2)
jv: Elementwise = from_ufunc("jv", None,
    lambda g, out, v, x: g * (jv(v - 1.0, x) - jv(v + 1.0, x)) / 2)
y0 = from_ufunc("y0", lambda g, out, x: -g * y1(x))
y1: Elementwise = from_ufunc("y1", lambda g, out, x: g * (y0(x) - out / x))
yv: Elementwise = from_ufunc("yv", None,
    lambda g, out, v, x: g * (yv(v - 1.0, x) - yv(v + 1.0, x)) / 2)
i0 = from_ufunc("i0", lambda g, out, x: g * i1(x), overflows=True, kernel=FromSciPy("i0"))
i1: Elementwise = from_ufunc("i1", lambda g, out, x: g * (i0(x) + iv(2.0, x)) / 2, overflows=True)
iv: Elementwise = from_ufunc("iv", None,
    lambda g, out, v, x: g * (iv(v - 1.0, x) + iv(v + 1.0, x)) / 2)
k0 = from_ufunc("k0", lambda g, out, x: -g * k1(x))
k1: Elementwise = from_ufunc("k1", lambda g, out, x: -g * (k0(x) + out / x))
kv: Elementwise = from_ufunc("kv", None,
    lambda g, out, v, x: -g * (kv(v - 1.0, x) + kv(v + 1.0, x)) / 2)
i0e = from_ufunc("i0e", lambda g, out, x: g * (i1e(x) - sign(x) * out), kink=lambda x: x == 0)
i1e: Elementwise = from_ufunc("i1e",
    lambda g, out, x: g * ((i0e(x) + ive(2.0, x)) / 2 - sign(x) * out))
ive: Elementwise = from_ufunc("ive", None,
    lambda g, out, v, x: g * ((ive(v - 1.0, x) + ive(v + 1.0, x)) / 2 - sign(x) * out))
k0e = from_ufunc("k0e", lambda g, out, x: g * (out - k1e(x)))
k1e: Elementwise = from_ufunc("k1e", lambda g, out, x: g * (out - k0e(x) - out / x))
# fmt: on
