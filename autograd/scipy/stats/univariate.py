"""Distributions of one variable, each in its standard form."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from autograd.base.symbolic import Numeric
from autograd.scipy.stats.family import LOG_2PI, Continuous, Discrete, number, quietly


class Normal(Continuous):
    def _log_density(self, z: Numeric) -> Numeric:
        return -0.5 * (z * z + LOG_2PI)

    def _cdf(self, z: Numeric) -> Numeric:
        return special.ndtr(z)

    def _logcdf(self, z: Numeric) -> Numeric:
        return special.log_ndtr(z)

    def _logsf(self, z: Numeric) -> Numeric:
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


class Student(Continuous):
    def _log_density(self, z: Numeric, df: Numeric) -> Numeric:
        return -special.betaln(df / 2, 0.5) - np.log(df) / 2 - (df + 1) / 2 * np.log1p(z * z / df)

    def _cdf(self, z: Numeric, df: Numeric) -> Numeric:
        return special.stdtr(df, z)


class Cauchy(Continuous):
    def _log_density(self, z: Numeric) -> Numeric:
        return -math.log(math.pi) - np.log1p(z * z)

    def _cdf(self, z: Numeric) -> Numeric:
        return np.arctan2(1.0, -z) / math.pi


class Laplace(Continuous):
    def _log_density(self, z: Numeric) -> Numeric:
        return -abs(z) - math.log(2)

    def _cdf(self, z: Numeric) -> Numeric:
        return np.where(z > 0, 1 - np.exp(-z) / 2, np.exp(z) / 2)


class Logistic(Continuous):
    def _log_density(self, z: Numeric) -> Numeric:
        return special.log_expit(z) + special.log_expit(-z)

    def _cdf(self, z: Numeric) -> Numeric:
        return special.expit(z)


class Uniform(Continuous):
    bounds = (0, 1)

    def _log_density(self, z: Numeric) -> Numeric:
        return np.where(z == z, 0.0, z)

    def _cdf(self, z: Numeric) -> Numeric:
        return z

    def _sf(self, z: Numeric) -> Numeric:
        return 1 - z


class Exponential(Continuous):
    bounds = (0, math.inf)

    def _log_density(self, z: Numeric) -> Numeric:
        return -z

    def _cdf(self, z: Numeric) -> Numeric:
        return -np.expm1(-z)

    def _sf(self, z: Numeric) -> Numeric:
        return np.exp(-z)

    def _logsf(self, z: Numeric) -> Numeric:
        return -z


class Gamma(Continuous):
    bounds = (0, math.inf)

    def _log_density(self, z: Numeric, a: Numeric) -> Numeric:
        return special.xlogy(a - 1, z) - z - special.gammaln(a)

    def _cdf(self, z: Numeric, a: Numeric) -> Numeric:
        return special.gammainc(a, z)

    def _sf(self, z: Numeric, a: Numeric) -> Numeric:
        return special.gammaincc(a, z)


class ChiSquared(Gamma):
    def _log_density(self, z: Numeric, df: Numeric) -> Numeric:
        return super()._log_density(z / 2, df / 2) - math.log(2)

    def _cdf(self, z: Numeric, df: Numeric) -> Numeric:
        return super()._cdf(z / 2, df / 2)

    def _sf(self, z: Numeric, df: Numeric) -> Numeric:
        return super()._sf(z / 2, df / 2)


class Beta(Continuous):
    bounds = (0, 1)

    def _log_density(self, z: Numeric, a: Numeric, b: Numeric) -> Numeric:
        return special.xlogy(a - 1, z) + special.xlog1py(b - 1, -z) - special.betaln(a, b)

    def _cdf(self, z: Numeric, a: Numeric, b: Numeric) -> Numeric:
        return special.betainc(a, b, z)

    def _sf(self, z: Numeric, a: Numeric, b: Numeric) -> Numeric:
        return special.betainc(b, a, 1 - z)


class Poisson(Discrete):
    def _valid(self, mu: Numeric) -> Numeric:
        return mu >= 0

    def _log_density(self, k: Numeric, mu: Numeric) -> Numeric:
        return special.xlogy(k, mu) - special.gammaln(k + 1) - mu

    def _cdf(self, k: Numeric, mu: Numeric) -> Numeric:
        return special.gammaincc(k + 1, mu)

    def _sf(self, k: Numeric, mu: Numeric) -> Numeric:
        return special.gammainc(k + 1, mu)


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


class Bernoulli(Binomial):
    def _parameters(self, args: Any, kwargs: dict[str, Any]) -> list[Numeric]:
        return [np.float64(1), *super()._parameters(args, kwargs)]
