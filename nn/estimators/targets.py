"""The axis on which a target is fitted: standardised, and logarithmic if its noise is relative.

y becomes knee · asinh(y / knee), which is y itself below the knee and a logarithm above it, for
either sign. Noise of a fixed share of y, on top of a floor, is even there. An infinite knee changes
nothing.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from nn.data import Array
from nn.estimators.base import in_24_bits, rounded
from nn.estimators.committee import Committee
from nn.estimators.process import FEW_ROWS
from nn.estimators.rows import Rows, distinct_rows
from nn.layers.scaling import mean_and_spread

# The fall in `surprise` for which the linear axis is given up. Many rows can follow noise that
# changes tenfold on that axis too, and the largest y are then fitted better there.
_CLEAR_GAIN, _CLEAR_GAIN_OF_MANY = 0.4, 1.2
_MOST_NOISE = 0.4  # as a share of y. Beyond it, the mean of log y says too little of the mean of y


def expanded(z: Array, knee: Array) -> Array:
    """knee · sinh(z / knee): back in the units of y."""
    return np.asarray(z * (exprel(z / knee) + exprel(-z / knee)) / 2)


def expanded_std(z: Array, std: Array, knee: Array) -> Array:
    """The standard deviation of `expanded` of a Gaussian about z."""
    variance = np.minimum((std / knee) ** 2, 100.0)
    return np.asarray(
        std * np.sqrt(exprel(variance) * (np.exp(variance) * np.cosh(2 * z / knee) + 1) / 2)
    )


class Target(NamedTuple):
    """A fit of (knee · asinh(y / knee) − mean) / scale. `places` finds the given rows in it."""

    fit: Committee
    places: Array
    knee: float
    mean: float
    scale: float

    def surprise(self, y: Array, weights: Array) -> float:
        """The mean −log density of each y when it is left out, if the noise is even on this axis.

        It is Student's, with 4 degrees of freedom, so that an outlier does not decide.
        """
        rows, (errors, inflation) = self.fit.rows, self.fit.process_misses
        level = rows.level(rows.precision @ (errors**2 / inflation))
        std = rows.sigma * np.sqrt(level * inflation)
        on_axis = 2.5 * np.log1p((errors / std) ** 2 / 4) + np.log(std * self.scale)
        in_y = on_axis[self.places] + np.log(np.hypot(1.0, y / self.knee))
        return float(np.average(in_y, weights=weights))

    def axis(self) -> tuple[float, float, float]:
        """The knee, mean and scale, all raised since the mean of exp(noise) is above 1."""
        gain = math.exp((self.fit.noise_of_rows().min() * self.scale / self.knee) ** 2 / 2)
        return gain * self.knee, gain * self.mean, gain * self.scale


def best_target(
    x: Array,
    y: Array,
    sigma: Array | None,
    weights: Array,
    start: Callable[[Rows, np.random.Generator], Committee],
    random: np.random.Generator,
) -> Target:
    """The fit on the linear axis, or with the knee under which the rows are clearly likelier."""

    def target(knee: float) -> Target:
        z = y if knee == math.inf else knee * np.arcsinh(y / knee)
        errors = None if sigma is None else sigma / np.hypot(1.0, y / knee)
        z, errors, mean, scale = _standardized(z, errors, weights)
        rows, places = distinct_rows(x, z, errors, weights, sigma is not None)
        # A knee that is tried in vain leaves the linear fit's random numbers as they were.
        fit = start(rows, random if knee == math.inf else copy.deepcopy(random))
        return Target(fit, places, knee, mean, scale)

    linear = target(math.inf)
    if not _may_be_relative(linear, y, sigma):
        return linear
    low, high = np.quantile(np.unique(abs(y[y != 0])), [0.05, 0.95], method="nearest")
    rungs = min(round(math.log10(high / low)), 4) if high > 10 * low else 0
    clear = _CLEAR_GAIN if len(linear.fit.rows.y) <= FEW_ROWS else _CLEAR_GAIN_OF_MANY
    best, least = linear, linear.surprise(y, weights) - (clear if sigma is None else clear / 4)
    for other in map(target, np.geomspace(low / 10, high / 30, rungs).tolist()):
        noise = np.quantile(other.fit.noise_of_rows(), 0.9) * other.scale / other.knee
        if (surprise := other.surprise(y, weights)) < least and noise < _MOST_NOISE:
            best, least = other, surprise
    return best


def _may_be_relative(linear: Target, y: Array, sigma: Array | None) -> bool:
    """Whether the misses, or the given sigmas, rise with |y|, judging by their ranks."""
    rows, errors = linear.fit.rows, linear.fit.process_misses.errors
    is_even = sigma is not None and np.ptp(sigma) == 0
    if is_even or len(np.unique(y)) < max(8, 5 * rows.x.shape[1]):
        return False
    if len(errors) <= 60 and np.ptp(np.sign(y)) == 0:  # too few to tell, and cheap to try
        return True
    heights = abs(rows.y - errors + linear.mean / linear.scale)
    ranks = np.argsort(np.argsort([heights, rows.sigma if rows.known else abs(errors)]))
    return bool(np.corrcoef(*ranks)[0, 1] * math.sqrt(len(errors)) > 1.5)


def _standardized(
    y: Array, sigma: Array | None, weights: Array
) -> tuple[Array, Array, float, float]:
    """y and sigma in units of the spread, and the mean and the spread."""
    # Neither an outlier nor a wild measurement with a huge error bar should set the scale.
    errors = np.ones(len(y)) if sigma is None else sigma
    typical = float(np.median(np.unique(errors)))
    mean, spread = mean_and_spread(
        _winsorized(y)[:, None], weights / np.hypot(1.0, errors / typical) ** 2
    )
    scale = max(float(spread[0]), 0.0 if sigma is None else typical)
    with np.errstate(over="ignore"):
        y = rounded(np.clip((y - mean) / (scale or 1.0), -1e30, 1e30))
    return y, errors if sigma is None else in_24_bits(sigma / scale), float(mean[0]), scale


def _winsorized(column: Array) -> Array:
    """Held within 30 times the range of the middle four fifths of its values."""
    low, high = np.quantile(np.unique(column), [0.1, 0.9], method="nearest") / 64
    return np.asarray(64 * np.clip(column / 64, low - 30 * (high - low), high + 30 * (high - low)))
