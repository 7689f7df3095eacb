"""Distributions of vectors."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from autograd.base.symbolic import Numeric
from autograd.ops.linalg import solve_triangular
from autograd.ops.logic import everywhere
from autograd.scipy.stats.family import LOG_2PI, Family, number, quietly


class MultivariateNormal(Family):
    """`cov` is a number, a diagonal or a matrix. Stacks of means and matrices broadcast.

    A singular `cov` is an error even with `allow_singular`, since the density jumps there.
    """

    def _factor(self, mean: Any, cov: Any) -> tuple[Numeric, Numeric, Numeric]:
        """The mean, the Cholesky factor, and log det(2π cov)."""
        cov = number(cov)
        mean = np.zeros(cov.shape[-1:] or 1) if mean is None else np.atleast_1d(number(mean))
        size = mean.shape[-1]
        if cov.shape[-2:] not in ((), (size,), (size, size)):
            raise ValueError(f"a mean of shape {mean.shape} does not fit a covariance {cov.shape}")
        low = np.linalg.cholesky(cov * np.eye(size) if cov.ndim < 2 else cov)
        return mean, low, size * LOG_2PI + 2 * np.sum(np.log(np.diagonal(low, 0, -2, -1)), -1)

    @quietly
    def logpdf(
        self, x: Any, mean: Any = None, cov: Any = 1.0, allow_singular: bool = False
    ) -> Numeric:
        """−((x − mean)ᵀ cov⁻¹ (x − mean) + log det(2π cov)) / 2, for x along the last axis."""
        x, (mean, low, log_volume) = number(x), self._factor(mean, cov)
        size = low.shape[-1]
        x = (np.reshape(x, (-1, 1)) if size == 1 and x.ndim < 2 else x) - mean
        if low.ndim == 2:  # one solve for all the points
            z = np.reshape(solve_triangular(low, np.reshape(x, (-1, size)).T, True).T, x.shape)
        else:
            z = solve_triangular(low, x[..., None], True)[..., 0]
        return np.squeeze(-0.5 * (np.sum(z * z, -1) + log_volume))

    def pdf(
        self, x: Any, mean: Any = None, cov: Any = 1.0, allow_singular: bool = False
    ) -> Numeric:
        """The density."""
        return np.exp(self.logpdf(x, mean, cov))

    def entropy(self, mean: Any = None, cov: Any = 1.0) -> Numeric:
        """log det(2πe cov) / 2"""
        _, low, log_volume = self._factor(mean, cov)
        return (low.shape[-1] + log_volume) / 2


class Dirichlet(Family):
    @quietly
    def logpdf(self, x: Any, alpha: Any) -> Numeric:
        """Σ (αᵢ − 1) log xᵢ − log B(α), for x along the first axis. The last xᵢ may be left out."""
        x, alpha = number(x), number(alpha)
        if alpha.ndim != 1 or x.shape[:1] not in ((alpha.size,), (alpha.size - 1,)):
            raise ValueError(f"x of shape {x.shape} does not fit alpha of shape {alpha.shape}")
        if len(x) < alpha.size:
            x = np.concatenate([x, 1 - np.sum(x, 0, keepdims=True)])
        if not all(map(everywhere, (alpha > 0, x >= 0, abs(np.sum(x, 0) - 1) <= 1e-9))):
            raise ValueError("alpha must be positive, and x be probabilities that add up to 1")
        log_beta = np.sum(special.gammaln(alpha)) - special.gammaln(np.sum(alpha))
        return np.squeeze(np.sum(special.xlogy(alpha - 1, x.T), -1).T - log_beta)

    def pdf(self, x: Any, alpha: Any) -> Numeric:
        """The density."""
        return np.exp(self.logpdf(x, alpha))
