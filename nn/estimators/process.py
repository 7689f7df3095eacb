"""A Gaussian process, as a network of Gaussian bumps on some of the rows (Titsias, 2009).

Its prior covariance is exp(−½ |scales · (x − x′)|²), with a scale for each input. Given the scales,
the fit is linear and its evidence is exact, so coarse and fine curves can be compared fairly.
A tanh network cannot do that for itself: from a smooth start, it never finds a fast oscillation.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from autograd.graph.tensor import Tensor
from nn.data import Array
from nn.data.sampling import chunks
from nn.estimators.base import in_chunks, slopes_of
from nn.estimators.rows import Misses, Rows, strongest_pattern
from optim.first_order.local_rates import Rprop

_RUNG = 2.5  # from one starting scale to the next
_DECAYS = np.exp(np.arange(-30, 8, 0.1))  # noise variance over prior variance, per unit of weight
_EXACT = _DECAYS[:80]  # those that leave no room for noise
FEW_ROWS = 150  # up to which a curve without noise can pass for a smoother one with it
_CROWDING = 0.3  # times parameters² / rows: the prior's doubt of a curve through every row
_SCALE_SPREAD = 1.5  # the prior's standard deviation of a log scale about the mean of them all


def bumps(x: Any, centres: Array) -> Any:
    """exp(−½ |x − centre|²) for each row and centre. x may be a node."""
    squares = (x * x).sum(axis=1, keepdims=True) + (centres * centres).sum(axis=1)
    return np.exp(x @ centres.T - squares / 2)


class Process(NamedTuple):
    """The posterior. `bumps @ basis` are features with independent weights of these `variances`."""

    scales: Array
    centres: Array
    heights: Array
    basis: Array
    variances: Array
    prior_variance: Array

    def mean(self, x: Any) -> Any:
        return bumps(x * self.scales, self.centres) @ self.heights

    def variance(self, x: Array) -> Array:
        """What the weights leave open, and the part of the prior that the bumps do not reach."""
        squares = (bumps(x * self.scales, self.centres) @ self.basis) ** 2
        unreached = np.maximum(1 - squares.sum(axis=1), 0.0)
        return np.asarray(squares @ self.variances + self.prior_variance * unreached)

    def widened(self, factor: float) -> Process:
        """With this many times the variance."""
        prior_variance = np.array(factor * self.prior_variance)
        return self._replace(variances=factor * self.variances, prior_variance=prior_variance)


class ProcessFit:
    """The process at given scales, with the most probable height of the prior and level of noise.

    `cost` is −2 log evidence, up to a constant.
    """

    def __init__(
        self, rows: Rows, scales: Array, candidates: Array, most_bumps: int, ratios: Array = _DECAYS
    ) -> None:
        self.rows, self.scales, self.ratios = rows, scales, ratios
        self.centres, inverse = _centres(candidates * scales, most_bumps)
        precision, pull = rows.precision, np.zeros(len(inverse))
        gram = np.zeros(inverse.shape)
        for part in chunks(len(rows.x)):
            self._bumps = bumps(rows.x[part] * scales, self.centres)
            root = np.sqrt(precision[part])
            features = self._bumps @ inverse.T * root[:, None]
            gram, pull = gram + features.T @ features, pull + (root * rows.y[part]) @ features
        values, vectors = np.linalg.eigh(gram)
        values, pull = np.maximum(values, 0.0), pull @ vectors

        # In this basis every ratio of noise to prior is a sum, so all are tried at once.
        decays = precision.sum() * ratios
        misfits = precision @ rows.y**2 - (pull**2 / (values + decays[:, None])).sum(axis=1)
        levels = rows.level(misfits)
        costs = rows.measurements * np.log(levels) + np.maximum(misfits, 0.0) / levels
        costs += np.log1p(values / decays[:, None]).sum(axis=1)
        costs += max(precision.sum() - values.sum(), 0.0) / decays  # for what the bumps leave out
        fixed = np.sum(values / (values + decays[:, None]), axis=1)
        costs += _CROWDING * fixed**2 / rows.measurements
        best = costs.argmin()
        self.decay, self.level = float(decays[best]), float(levels[best])
        self._offsets = (np.log(scales) - np.log(scales).mean()) / _SCALE_SPREAD
        self.cost = float(costs[best] + self._offsets @ self._offsets)
        self.effective_parameters = float(fixed[best])
        basis, spreads = inverse.T @ vectors, 1 / (values + self.decay)
        self._weights = spreads * pull
        self.posterior = Process(
            scales,
            self.centres,
            basis @ self._weights,
            basis,
            self.level * spreads,
            np.array(self.level / self.decay),
        )

    def gradient(self) -> Array:
        """∂cost/∂log(scales), for rows that came in one chunk."""
        rows, process, centres = self.rows, self.posterior, self.centres
        features = self._bumps @ process.basis
        residuals = rows.y - features @ self._weights
        spreads = process.variances / self.level
        crowding = 2 * _CROWDING * self.effective_parameters / rows.measurements * self.decay
        by_feature = features * (spreads + crowding * spreads**2 - 1 / self.decay)
        by_feature -= np.outer(residuals / self.level, self._weights)
        by_bump = 2 * rows.precision[:, None] * by_feature @ process.basis.T
        by_pair = -process.basis @ (features.T @ by_bump) / 2  # the basis depends on the scales too
        total = 2 * self._offsets / _SCALE_SPREAD
        for x, share in [
            (rows.x * self.scales, by_bump * self._bumps),
            (centres, by_pair * bumps(centres, centres)),
        ]:
            total += 2 * np.sum(x * (share @ centres), axis=0)
            total -= share.sum(axis=1) @ x**2 + share.sum(axis=0) @ centres**2
        return np.asarray(total)

    def on(self, rows: Rows) -> ProcessFit:
        """The same prior, given other weights of the rows."""
        ratio = np.array([self.decay / rows.precision.sum()])
        return ProcessFit(rows, self.scales, self.centres / self.scales, len(self.centres), ratio)

    @property
    def overlap(self) -> float:
        """The share of the rows that a typical bump covers."""
        return float(np.median(np.mean(self._bumps**2, axis=0)))

    @functools.cached_property
    def relevance(self) -> Array:
        """1 for an input along which the curve changes, falling to 0.01 for an idle one."""
        slopes = np.linalg.norm(slopes_of(self.posterior.mean, self.rows.x), axis=0) + 1e-100
        return np.asarray(np.clip(10 * slopes / slopes.max(), 0.01, 1.0))

    def misses(self) -> Misses:
        x, process = self.rows.x, self.posterior
        reached = process._replace(prior_variance=np.array(0.0))
        spread = in_chunks(reached.variance, x) / self.level
        return self.rows.left_out(self.rows.y - in_chunks(process.mean, x), spread)


def _centres(x: Array, most: int) -> tuple[Array, Array]:
    """The rows that a pivoted Cholesky factorisation of the prior picks, and the factor's inverse.

    Each is the row that those before it explain least, so a smooth curve needs only a few.
    """
    halves, left = (x * x).sum(axis=1) / 2, np.ones(len(x))
    factor, picked = np.empty((min(most, len(x)), len(x))), []
    for i, column in enumerate(factor):
        if left[row := left.argmax()] < 1e-12:
            break
        picked.append(row)
        column[:] = np.exp(x @ x[row] - halves - halves[row]) - factor[:i, row] @ factor[:i]
        column /= math.sqrt(left[row])
        left -= column * column
    return x[picked], np.linalg.inv(np.tril(factor[: len(picked), picked].T))


class ScaleSearch:
    """Finds the scales of the greatest evidence, on a sample of the rows if they are many."""

    def __init__(
        self, rows: Rows, most_rows: int, most_bumps: int, steps: int, random: np.random.Generator
    ) -> None:
        self._most_bumps, self._steps = most_bumps, steps
        self._sample = np.sort(random.permutation(len(rows.x))[:most_rows])
        self._x = rows.x[self._sample]

    def from_scratch(self, rows: Rows) -> ProcessFit:
        """Start from the best scale for all inputs alike, and then for any that hides a pattern."""
        sample, inputs = rows.chosen(self._sample), rows.x.shape[1]
        start = np.full(inputs, 0.25 / math.sqrt(inputs))
        every = np.ones(inputs, bool)
        best = self._climb(self._best_rung(sample, start, every), self._steps)
        if 3 * inputs < len(sample.x) <= FEW_ROWS:
            exact = self._climb(
                self._best_rung(sample._replace(known=False), start, every, _EXACT), self._steps
            )
            best = min(best, self._fit(sample, exact.scales), key=lambda fit: fit.cost)
        for _ in range(2 if inputs > 1 else 0):
            errors = best.misses().errors * np.sqrt(sample.precision)
            likeness, raised = strongest_pattern(sample.x, errors)
            if likeness < 4:
                break
            # Fine scales that the other inputs took on for want of these would hide it again.
            rungs = [self._best_rung(sample, low, raised) for low in (best.scales, start)]
            rung = min(rungs, key=lambda fit: fit.cost)
            if (other := self._climb(rung, self._steps // 2)).cost > best.cost:
                break
            best = other
        return self._on_all(rows, best)

    def from_nearby(self, rows: Rows, scales: Array) -> ProcessFit:
        start = self._fit(rows.chosen(self._sample), scales)
        return self._on_all(rows, self._climb(start, self._steps // 4))

    def _fit(self, rows: Rows, scales: Array, ratios: Array = _DECAYS) -> ProcessFit:
        return ProcessFit(rows, scales, self._x, self._most_bumps, ratios)

    def _on_all(self, rows: Rows, fit: ProcessFit) -> ProcessFit:
        return fit if len(rows.x) == len(self._x) else self._fit(rows, fit.scales)

    def _best_rung(
        self, rows: Rows, start: Array, raised: Array, ratios: Array = _DECAYS
    ) -> ProcessFit:
        """Raise some of the scales step by step, until the bumps no longer cover the rows."""
        fit = best = self._fit(rows, start, ratios)
        for _ in range(12):
            if fit.overlap * min(len(rows.x) / 1.5, self._most_bumps) < 1:
                break
            fit = self._fit(rows, fit.scales * _RUNG**raised, ratios)
            best = min(best, fit, key=lambda fit: fit.cost)
        return best

    def _climb(self, fit: ProcessFit, steps: int) -> ProcessFit:
        """By Rprop, which is not upset when the choice of centres makes the cost jump a little."""
        logs, best, costs = Tensor(np.log(fit.scales)), fit, [fit.cost]
        optimizer = Rprop([logs], lr=0.2, etas=(0.5, 1.3), step_sizes=(0.01, 0.7))
        for _ in range(steps):
            logs.grad = fit.gradient()
            optimizer.step()
            fit = self._fit(fit.rows, np.exp(np.clip(logs.data, -9, 9)), fit.ratios)
            best = min(best, fit, key=lambda fit: fit.cost)
            costs.append(best.cost)
            if len(costs) > 5 and costs[-6] - best.cost < 0.3:
                break
        return best
