"""What noise is: Gaussian, of a size that may change smoothly, with now and then an outlier.

Above all it is independent from row to row. A miss that neighbours share is the curve's fault.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc, chdtrc, expit

from nn.data import Array
from nn.estimators.rows import TINY, Misses, Rows, shuffled, strongest_pattern

_STEPS = 8  # tanh steps along each column that the noise depends on
_OUTLIER_WIDTH = 10.0  # of their Cauchy distribution, in standard deviations of the noise
_MOST_COLUMNS = 6
_NEIGHBOURS = 8
_FINEST = 1e-3  # the least relative variance of given sigmas² about their curve
_MOST_ENTRIES = 200_000  # of the inputs, that the size of the noise is fitted to


class NoiseCurve(NamedTuple):
    """log variance = offset + Σ height · tanh(slope · column − shift).

    The columns are the inputs, and last the prediction: counts scatter more where they are high.
    """

    columns: Array
    slopes: Array
    shifts: Array
    heights: Array
    offset: Array

    def steps(self, x: Array, prediction: Array) -> Array:
        table = np.column_stack([x, prediction])[:, self.columns]
        return np.asarray(np.tanh(table * self.slopes - self.shifts))

    def std(self, x: Array, prediction: Array) -> Array:
        return np.asarray(np.exp((self.offset + self.steps(x, prediction) @ self.heights) / 2))

    def widened(self, factor: float) -> NoiseCurve:
        """With this many times the variance."""
        return self._replace(offset=np.array(self.offset + math.log(factor)))


def constant_noise(variance: float) -> NoiseCurve:
    none = np.zeros(0)
    return NoiseCurve(none.astype(int), none, none, none, np.array(math.log(max(variance, TINY))))


def _neighbours(x: Array, scales: Array, asked: Array) -> Array:
    """For each of the asked rows the nearest other ones, along the inputs that matter most."""
    main = np.argsort(-scales, kind="stable")[:4]
    x, order = x[:, main] * scales[main], shuffled(len(x))
    ranks = [*range(1, min(_NEIGHBOURS + 2, len(x) + 1))]
    found = order[KDTree(x[order]).query(x[asked], k=ranks)[1]]
    itself_last = np.argsort(found == asked[:, None], axis=1, kind="stable")
    return np.asarray(np.take_along_axis(found, itself_last, axis=1)[:, :-1])


def first_trust(rows: Rows) -> Array:
    """Before there is a curve for outliers to drag along, the neighbours' median stands in."""
    count, inputs = rows.x.shape
    if count < 10:
        return rows.trust
    around = np.median(
        rows.y[_neighbours(rows.x, np.ones(inputs), np.arange(count))[:, :6]], axis=1
    )
    misses = Misses(rows.y - around, np.ones(count))
    return assess(rows._replace(known=False), misses, around, np.ones(inputs), 1.5)[1]


def has_pattern(rows: Rows, errors: Array, scales: Array) -> bool:
    """Whether a row's error plainly resembles its nearest neighbour's, which noise does not."""
    if len(errors) < 10 or np.median(abs(errors)) < 0.003:  # exact data leave only misfit
        return False
    asked = shuffled(len(errors))[:2000]
    signs = np.sign(errors) * rows.trust
    in_space = signs[asked] @ signs[_neighbours(rows.x, scales, asked)[:, 0]] / len(asked) ** 0.5
    along_inputs = strongest_pattern(rows.x[asked], signs[asked])[0]
    return bool(max(in_space, along_inputs) > max(6, 0.2 * len(asked) ** 0.5))


def assess(
    rows: Rows,
    misses: Misses,
    prediction: Array,
    scales: Array,
    leniency: float,
    is_exact: bool = False,
) -> tuple[NoiseCurve, Array]:
    """The size of the noise, in units of a known sigma or else of y, and the trust in each row.

    The two are found in turn, by expectation-maximisation. `scales` say which rows are neighbours.
    An outlier is `leniency` times as far off as the noise alone would ask. If `is_exact`, the
    misses are the sizes of the noise themselves, and not draws from it, so fewer of them tell more.
    """
    scatter = misses.errors / np.sqrt(misses.inflation) / (rows.sigma if rows.known else 1.0)
    squares, counts = scatter**2, np.minimum(rows.weights, rows.copies)
    least = 1.0 if rows.known else TINY
    # Outliers hardly move a quantile. This one gives 5 variances, in case the noise is uneven.
    usual = np.quantile(squares, 0.8, weights=counts, method="inverted_cdf")
    trust = _trust(squares / leniency**2 / max(3 * float(usual), least), counts)
    some = slice(None, None, 1 + len(squares) // max(_MOST_ENTRIES // len(scales), 2000))
    for _ in range(2):
        weights = counts * trust
        curve = constant_noise(max(weights @ squares / weights.sum(), least))
        if not rows.known:
            curve = _varying(
                curve, rows.x[some], prediction[some], squares[some], weights[some], is_exact
            )
        deviations = scatter / curve.std(rows.x, prediction)
        trust = _trust((deviations / leniency) ** 2, counts)
    trust[_shared(rows.x, scales, deviations, trust < 0.5)] = 1.0
    return curve, trust


def _trust(squares: Array, weights: Array) -> Array:
    """The probability that each deviation is from the Gaussian, and not the wide Cauchy."""
    width = _OUTLIER_WIDTH
    odds = -squares / 2 + np.log((width + squares / width) * math.sqrt(math.pi / 2))
    share = 0.01
    for _ in range(5):
        trust = expit(odds + math.log(1 / share - 1))
        share = min((weights @ (1 - trust) + 0.1) / (weights.sum() + 100), 0.3)
    return np.asarray(trust if trust.max() > 0.5 else np.ones_like(trust))


def _shared(x: Array, scales: Array, deviations: Array, is_far: Array) -> Array:
    """The far rows with more neighbours that are far off too than chance would give them.

    An outlier pulls the curve, and so its neighbours' deviations, a little to the other side.
    """
    far = np.flatnonzero(is_far)
    if len(far) == 0 or len(x) < 3:
        return far[:0]
    own, around = deviations[far, None], deviations[_neighbours(x, scales, far)]
    is_alike = (abs(around) > 3) & ((around * own > 0) | (abs(around) > abs(own) / 2))
    alike, rate = np.cumsum(is_alike, axis=1), np.mean(abs(deviations) > 3)
    chance = bdtrc(alike - 1, np.arange(1, alike.shape[1] + 1), rate)
    return np.compress(np.where(alike >= 2, chance, 1.0).min(axis=1) < 0.02 / len(far), far)


def _steps_along(column: Array) -> tuple[Array, Array]:
    """The slopes and shifts of steps that overlap widely, and are closest where the rows are."""
    ends = np.quantile(column, [0.01, 0.99])
    places = np.linspace(0, 1, _STEPS)
    places = (np.quantile(column, 0.01 + 0.98 * places) + np.interp(places, [0, 1], ends)) / 2
    slopes = 0.5 / np.maximum(np.gradient(places), 1e-6)
    return slopes, slopes * places


def _varying(
    curve: NoiseCurve, x: Array, prediction: Array, squares: Array, weights: Array, is_exact: bool
) -> NoiseCurve:
    """Let the noise depend on one more column, for as long as one clearly explains the scatter."""
    # The prediction for a row left out of a flat curve only mirrors that row's own noise.
    is_flat = prediction.var() < np.exp(curve.offset) / 4
    table = x if is_flat else np.column_stack([x, prediction])
    steps = [_steps_along(column) for column in table.T]
    for _ in range(_MOST_COLUMNS if weights.sum() >= (6 if is_exact else 20) else 0):
        excess = squares / curve.std(x, prediction) ** 2 - 1
        chances = [
            1.0
            if j in curve.columns
            else _chance(np.tanh(column[:, None] * a - b), excess, weights, is_exact)
            for j, (column, (a, b)) in enumerate(zip(table.T, steps, strict=True))
        ]
        if min(chances) > 0.004 / len(chances):
            break
        j = int(np.argmin(chances))
        more = np.full(_STEPS, j), *steps[j], np.zeros(_STEPS)
        curve = NoiseCurve._make([*map(np.append, curve[:4], more), curve.offset])
        curve = _most_probable(curve, curve.steps(x, prediction), squares, weights, is_exact)
    return curve


def _chance(steps: Array, excess: Array, weights: Array, is_exact: bool) -> float:
    """How likely constant noise is to follow the steps' main shapes so well (Koenker's test)."""
    root = np.sqrt(weights)
    steps = (steps - np.average(steps, axis=0, weights=weights)) * root[:, None]
    values, vectors = np.linalg.eigh(steps.T @ steps)
    main = np.flatnonzero(values > 1e-6 * values[-1] + 1e-12)[::-1][:4]
    explained = np.cumsum(((root * excess) @ steps @ vectors[:, main]) ** 2 / values[main])
    scatter = float(np.average(excess**2, weights=weights))
    explained /= (
        np.maximum(scatter - explained / weights.sum(), _FINEST) if is_exact else max(scatter, 1.0)
    )
    return float(chdtrc(np.arange(len(main)) + 1, explained).min(initial=1.0))


def _most_probable(
    curve: NoiseCurve, steps: Array, squares: Array, weights: Array, is_exact: bool
) -> NoiseCurve:
    """Fisher scoring for the heights, with a prior for each column's that the evidence sets."""
    design = np.column_stack([steps, np.ones(len(steps))])
    gram, heights = design.T * weights / 2 @ design, np.append(curve.heights, curve.offset)
    decays = np.append(np.ones(steps.shape[1]), 0.0)
    for _ in range(25):
        excess = (squares + TINY) * np.exp(-design @ heights) - 1
        # The squares of Gaussian draws have a variance of 2. Exact sizes may scatter less.
        scatter = np.clip(np.average(excess**2, weights=weights) / 2, _FINEST, 1) if is_exact else 1
        covariance = np.linalg.inv(gram / scatter + np.diag(decays))
        step = covariance @ (weights * excess / 2 / scatter @ design - decays * heights)
        heights = heights + step / max(abs(design @ step).max() / 2, 1.0)
        fixed = (1 - decays * covariance.diagonal())[:-1].reshape(-1, _STEPS).sum(axis=1)
        sizes = np.sum(heights[:-1].reshape(-1, _STEPS) ** 2, axis=1)
        decays[:-1] = np.repeat((fixed + 0.1) / (sizes + 0.001), _STEPS)
    return curve._replace(heights=heights[:-1], offset=np.array(heights[-1]))
