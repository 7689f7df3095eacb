"""The measurements of one target, as every part of the regressor sees them: standardised."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from nn.data import Array
from nn.estimators.base import in_24_bits
from nn.estimators.checks import are_repeats

TINY = 1e-20  # the least variance of the noise
_MOST_PAIRED = 40  # inputs
_BENEFIT_OF_DOUBT = 10  # a given sigma counts like this many rows that bear it out


class Rows(NamedTuple):
    """Distinct rows. Each has the noise `sigma` times a common level, which a fit estimates.

    A row stands for `copies` independent measurements, and counts `weights` times in a fit, times
    its `trust`: the probability that it is no outlier. If sigma is `known`, the user gave it.
    """

    x: Array
    y: Array
    sigma: Array
    weights: Array
    copies: Array
    trust: Array
    known: bool

    def chosen(self, rows: Any) -> Rows:
        return Rows._make([*(part[rows] for part in self[:-1]), self.known])

    @property
    def precision(self) -> Array:
        return np.asarray(self.weights * self.trust / self.sigma**2)

    @property
    def measurements(self) -> float:
        """How many there are to judge the level of the noise by."""
        return float(self.weights @ self.trust) + _BENEFIT_OF_DOUBT * self.known

    def level(self, misfit: Any, parameters: float = 0.0) -> Any:
        """The variance of residual / sigma, from Σ precision · residual².

        A known sigma may prove too small. It is never taken to be too large.
        """
        freedom = max(self.measurements - parameters, 0.1)
        return np.maximum(misfit / freedom, 1.0 if self.known else TINY)

    def left_out(self, residuals: Array, spread: Array) -> Misses:
        """What a linear fit would miss each measurement by, had it not seen that one.

        `spread` is the fitted curve's variance at each row, over the level.
        """
        rest = np.maximum(1 - self.precision / self.copies * spread, 1e-9)  # 1 − leverage
        return Misses(residuals / rest, 1 + spread / rest / self.sigma**2)


class Misses(NamedTuple):
    """y − prediction for rows that a fit has not seen, and its variance over that of the noise."""

    errors: Array
    inflation: Array


def shuffled(count: int) -> Array:
    """A fixed random order. Rows with one x are sorted by y, which must not pass for a pattern."""
    return np.random.default_rng(0).permutation(count)


def strongest_pattern(x: Array, errors: Array) -> tuple[float, Array]:
    """The input, or pair of inputs, along which the errors of successive rows are most alike.

    Returns the likeness in standard deviations, and a mask of the inputs. A pair's plane is walked
    in strips, which keeps successive rows close.
    """
    order, inputs = shuffled(len(errors)), x.shape[1]
    ranks = np.argsort(np.argsort(x[order].T, kind="stable")) / len(errors)
    pairs = itertools.combinations(range(min(inputs, _MOST_PAIRED)), 2)
    first, second = np.array([*zip(range(inputs), range(inputs), strict=True), *pairs]).T
    walks = np.argsort(np.floor(ranks[first] * math.sqrt(len(errors) / 2)) + ranks[second])
    products = errors[order][walks[:, 1:]] * errors[order][walks[:, :-1]]
    likeness = products.sum(axis=1) / (np.linalg.norm(products, axis=1) + 1e-300)
    best = likeness.argmax()
    return float(likeness[best]), np.isin(np.arange(inputs), [first[best], second[best]])


def distinct_rows(
    x: Array, y: Array, sigma: Array, weights: Array, known: bool
) -> tuple[Rows, Array]:
    """Each distinct row once, in sorted order, and the place there of each given row.

    So a weight of 2 and a repeated row give the very same fit, and so does any order of the rows.
    """
    table, places = np.unique(np.column_stack([x, y, sigma]), axis=0, return_inverse=True)
    places, x = places.ravel(), np.ascontiguousarray(table[:, :-2])
    copies = np.bincount(places, weights if are_repeats(weights) else np.ones(len(y)))
    if not known:
        # Mere copies, as in a bootstrap sample, would prove that there is no noise. They are real
        # repeats only where the same x also gave another y.
        is_twin = (x[1:] == x[:-1]).all(axis=1)
        copies = np.where(np.append(is_twin, False) | np.append(False, is_twin), copies, 1.0)
    weights = np.bincount(places, weights)
    weights = in_24_bits(weights * (copies.sum() / weights.sum()))
    y, sigma = table[:, -2:].T.copy()
    return Rows(x, y, sigma, weights, copies, np.ones(len(y)), known), places
