"""Distributions of one variable, each in its standard form."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from autograd.base.symbolic import Numeric
from autograd.scipy.stats.family import LOG_2PI, Continuous, Discrete, number, quietly
from autograd.scipy.stats.tails import log_betainc, log_gammainc, log_gammaincc


def _log1p_square(z: Numeric) -> Numeric:
    """log(1 + z²), also where z² overflows."""
    is_huge = abs(z) > 1e50
    size = np.where(is_huge, abs(z), 1.0)
    return np.log1p(np.where(is_huge, 0.0, z) ** 2) + 2 * np.log(size)


class Normal(Continuous):
    def _log_density(self, z: Numeric) -> Numeric:
        return -0.5 * (z * z + LOG_2PI)

    def _cdf(self, z: Numeric) -> Numeric:
        return special.ndtr(z)

    def _logcdf(self, z: Numeric, *shapes: Numeric) -> Numeric:
        return special.log_ndtr(z)

    def _logsf(self, z: Numeric, *shapes: Numeric) -> Numeric:
        return special.log_ndtr(-z)

    @quietly
    def ppf(self, q: Any, loc: Any = 0.0, scale: Any = 1.0) -> Numeric:
        """The inverse of `cdf`."""
        loc, scale = number(loc), number(scale)
        return np.where(scale > 0, loc + scale * special.ndtri(number(q)), np.nan)

    @quietly
    def entropy(self, loc: Any = 0.0, scale: Any = 1.0) -> Numeric:
        """(1 + log 2π) / 2 + log scale"""
        return (1 + LOG_2PI) / 2 + np.log(number(scale)) + np.zeros(np.shape(loc))


class LogNormal(Continuous):
    bounds = (0, math.inf)

    def _log_density(self, z: Numeric, s: Numeric) -> Numeric:
        return np.where(z == 0, -math.inf, -0.5 * ((np.log(z) / s) ** 2 + LOG_2PI) - np.log(s * z))

    def _cdf(self, z: Numeric, s: Numeric) -> Numeric:
        return special.ndtr(np.log(z) / s)

    def _sf(self, z: Numeric, s: Numeric) -> Numeric:
        return special.ndtr(-np.log(z) / s)

    def _log_left(self, z: Numeric, s: Numeric) -> Numeric:
        return special.log_ndtr(np.log(z) / s)

    def _log_right(self, z: Numeric, s: Numeric) -> Numeric:
        return special.log_ndtr(-np.log(z) / s)


class Student(Continuous):
    def _parameters(self, args: Any, kwargs: dict[str, Any]) -> list[Numeric]:
        df, loc, scale = super()._parameters(args, kwargs)
        return [np.minimum(df, 1e30), loc, scale]  # which is as normal as an infinite one

    def _log_density(self, z: Numeric, df: Numeric) -> Numeric:
        log_height = -special.betaln(df / 2, 0.5) - np.log(df) / 2
        return log_height - (df + 1) / 2 * _log1p_square(z / np.sqrt(df))

    def _cdf(self, z: Numeric, df: Numeric) -> Numeric:
        return special.stdtr(df, z)

    def _log_left(self, z: Numeric, df: Numeric) -> Numeric:
        """The left tail is half of betainc(df / 2, ½, x), for x = df / (df + z²)."""
        u = np.minimum(z, -1.0) / np.sqrt(df)  # only the far tail needs it
        logs = -_log1p_square(u), -_log1p_square(1 / u)
        tail = log_betainc(2 * self._cdf(z, df), df / 2, 0.5, *logs) - math.log(2)
        is_normal = (z < -20) & (df > -1e8 * z**3)  # there, x has rounded to nearly 1
        return np.where(is_normal, special.log_ndtr(z), tail)


class Cauchy(Student):
    def _parameters(self, args: Any, kwargs: dict[str, Any]) -> list[Numeric]:
        return [np.float64(1), *Continuous._parameters(self, args, kwargs)]

    def _cdf(self, z: Numeric, df: Numeric) -> Numeric:
        return np.arctan2(1.0, -z) / math.pi


class Laplace(Continuous):
    def _log_density(self, z: Numeric) -> Numeric:
        return -abs(z) - math.log(2)

    def _cdf(self, z: Numeric) -> Numeric:
        return np.where(z > 0, 1 - np.exp(-z) / 2, np.exp(z) / 2)

    def _log_left(self, z: Numeric) -> Numeric:
        return z - math.log(2)


class Logistic(Continuous):
    def _log_density(self, z: Numeric) -> Numeric:
        return special.log_expit(z) + special.log_expit(-z)

    def _cdf(self, z: Numeric) -> Numeric:
        return special.expit(z)

    def _log_left(self, z: Numeric) -> Numeric:
        return special.log_expit(z)


class Uniform(Continuous):
    bounds = (0, 1)

    def _log_density(self, z: Numeric) -> Numeric:
        return np.where(z == z, 0.0, z)

    def _cdf(self, z: Numeric) -> Numeric:
        return z

    def _sf(self, z: Numeric) -> Numeric:
        return 1 - z

    def _log_right(self, z: Numeric) -> Numeric:
        return np.log1p(-z)


class Exponential(Continuous):
    bounds = (0, math.inf)

    def _log_density(self, z: Numeric) -> Numeric:
        return -z

    def _cdf(self, z: Numeric) -> Numeric:
        return -np.expm1(-z)

    def _sf(self, z: Numeric) -> Numeric:
        return np.exp(-z)

    def _log_right(self, z: Numeric) -> Numeric:
        return -z


class Gamma(Continuous):
    bounds = (0, math.inf)

    def _log_density(self, z: Numeric, a: Numeric) -> Numeric:
        return special.xlogy(a - 1, z) - z - special.gammaln(a)

    def _cdf(self, z: Numeric, a: Numeric) -> Numeric:
        return special.gammainc(a, z)

    def _sf(self, z: Numeric, a: Numeric) -> Numeric:
        return special.gammaincc(a, z)

    def _log_left(self, z: Numeric, a: Numeric) -> Numeric:
        return log_gammainc(a, z)

    def _log_right(self, z: Numeric, a: Numeric) -> Numeric:
        return log_gammaincc(a, z)


class ChiSquared(Gamma):
    def _parameters(self, args: Any, kwargs: dict[str, Any]) -> list[Numeric]:
        df, loc, scale = super()._parameters(args, kwargs)
        return [df / 2, loc, 2 * scale]


class Beta(Continuous):
    bounds = (0, 1)

    def _log_density(self, z: Numeric, a: Numeric, b: Numeric) -> Numeric:
        return special.xlogy(a - 1, z) + special.xlog1py(b - 1, -z) - special.betaln(a, b)

    def _cdf(self, z: Numeric, a: Numeric, b: Numeric) -> Numeric:
        return special.betainc(a, b, z)

    def _sf(self, z: Numeric, a: Numeric, b: Numeric) -> Numeric:
        return special.betainc(b, a, 1 - z)

    def _log_left(self, z: Numeric, a: Numeric, b: Numeric) -> Numeric:
        return log_betainc(self._cdf(z, a, b), a, b, np.log(z), np.log1p(-z))

    def _log_right(self, z: Numeric, a: Numeric, b: Numeric) -> Numeric:
        return log_betainc(self._sf(z, a, b), b, a, np.log1p(-z), np.log(z))


class Poisson(Discrete):
    def _valid(self, mu: Numeric) -> Numeric:
        return mu >= 0

    def _log_density(self, k: Numeric, mu: Numeric) -> Numeric:
        return special.xlogy(k, mu) - special.gammaln(k + 1) - mu

    def _cdf(self, k: Numeric, mu: Numeric) -> Numeric:
        return special.gammaincc(k + 1, mu)

    def _sf(self, k: Numeric, mu: Numeric) -> Numeric:
        return special.gammainc(k + 1, mu)

    def _log_left(self, k: Numeric, mu: Numeric) -> Numeric:
        return log_gammaincc(k + 1, mu)

    def _log_right(self, k: Numeric, mu: Numeric) -> Numeric:
        return log_gammainc(k + 1, mu)


class Binomial(Discrete):
    def _valid(self, n: Numeric, p: Numeric) -> Numeric:
        return (n >= 0) & (np.floor(n) == n) & (p >= 0) & (p <= 1)

    def _log_density(self, k: Numeric, n: Numeric, p: Numeric) -> Numeric:
        ways = -np.log1p(n) - special.betaln(n - k + 1, k + 1)
        return np.where(k > n, -math.inf, ways + special.xlogy(k, p) + special.xlog1py(n - k, -p))

    def _cdf(self, k: Numeric, n: Numeric, p: Numeric) -> Numeric:
        return np.where(k >= n, 1.0, special.betainc(n - k, k + 1, 1 - p))

    def _sf(self, k: Numeric, n: Numeric, p: Numeric) -> Numeric:
        return np.where(k >= n, 0.0, special.betainc(k + 1, n - k, p))

    def _log_left(self, k: Numeric, n: Numeric, p: Numeric) -> Numeric:
        return log_betainc(self._cdf(k, n, p), n - k, k + 1, np.log1p(-p), np.log(p))

    def _log_right(self, k: Numeric, n: Numeric, p: Numeric) -> Numeric:
        tail = log_betainc(self._sf(k, n, p), k + 1, n - k, np.log(p), np.log1p(-p))
        return np.where(k >= n, -math.inf, tail)


class Bernoulli(Binomial):
    def _parameters(self, args: Any, kwargs: dict[str, Any]) -> list[Numeric]:
        return [np.float64(1), *super()._parameters(args, kwargs)]
