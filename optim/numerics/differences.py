"""Jacobians from differences of values, with steps that suit the function's shape and noise."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from autograd.diagnose.differences import Measurement, both_sides, length, measure
from optim.numerics.box import Box
from optim.numerics.curvature import patternless
from optim.numerics.linear_algebra import EPS, Array

FORWARD_STEP = 1e-7  # as a share of the parameter


class Differences:
    """Differences of `values_at` around a point, where its values are `here`. They come flat."""

    def __init__(
        self, values_at: Callable[[Array], Array], box: Box, point: Array, here: Array
    ) -> None:
        self._values_at, self._box, self._point, self._here = values_at, box, point, np.ravel(here)
        self._sizes = np.where(point, abs(point), 1.0)

    def change(self, move: Array) -> Array:
        """What a move does to the values that are finite here. NaN beyond a bound or the domain."""
        try:
            if self._box.allows(self._point, move):
                change = self._values_at(self._point + move).ravel() - self._here
                return np.where(np.isfinite(self._here), change, 0.0)
        except (ArithmeticError, ValueError):
            pass
        return np.full(self._here.size, np.nan)

    def _along(self, i: int, side: int = 0) -> Callable[[float], Array]:
        """The change for a step of parameter i, to either side or only to that of this sign."""

        def change(step: float) -> Array:
            move = np.zeros(self._point.size)
            move[i] = (self._point[i] + step) - self._point[i]  # what rounding leaves of it
            return self.change(move) * (step / move[i]) if step * side >= 0 else self._here * np.nan

        return change

    def measured(self, i: int, enough: float = 1e-9) -> Measurement:
        """Column i, from a ladder of steps. Its `step` is 0 if none shows a slope."""
        size, last = self._sizes[i], 4 * EPS * abs(self._point[i])

        def from_step(top: float, side: int = 0) -> Measurement | None:
            return measure(self._along(i, side), top, max(last, 1e-14 * top), enough)

        # On a kink or a jump, one side has to serve.
        best = from_step(top := 0.06 * size) or from_step(top, 1) or from_step(top, -1)
        for longer in (1e3 * size, max(1e8 * size, 1.0)):  # it may be near 0 only by chance
            is_vague = best is None or best.error > max(enough, 1e-6)
            if is_vague and length(self._along(i)(top)) < 1e-4 * length(self._here) + 1e-300:
                found = from_step(top := longer)
                best = found if found and (best is None or found.miss < best.miss) else best
        return best or Measurement(np.zeros(self._here.size), math.inf, 0.0, 0.0)

    def central(self, i: int, earlier: Measurement) -> Array | None:
        """Column i, for two calls. None if the step of the earlier measurement is unfit here."""
        right, left = both_sides(self._along(i), earlier.step)
        slope, bend = length(right - left), length(right + left)
        is_straight = bend < (0.02 + 10 * earlier.error) * slope
        is_minimum = right.size == 1 and 0 < bend < math.inf  # of a loss, whose slope ends at 0
        return (right - left) / (2 * earlier.step) if is_straight or is_minimum else None

    def across(self, i: int, step: float) -> Array:
        """Column i, from this step to each side."""
        right, left = both_sides(self._along(i), step)
        return np.asarray(np.nan_to_num((right - left) / (2 * step)))

    def forward(self, i: int) -> Array:
        """Column i roughly, for one call."""
        for step in FORWARD_STEP * self._sizes[i] * np.array([1, -1]):
            if np.isfinite(change := self._along(i)(step)).all():
                return change / float(step)
        return np.zeros(self._here.size)

    def is_smooth(self) -> bool:
        """Whether the function is a straight line over the steps that `forward` takes."""
        way = self._inwards(FORWARD_STEP * self._sizes)
        half, whole = self.change(way / 2), self.change(way)
        return length(whole - 2 * half) <= 1e-4 * length(whole)

    def _inwards(self, lengths: Array) -> Array:
        """A move of every parameter, away from any bound that is close."""
        way = patternless(lengths.size) * lengths
        return np.where(self._box.trial(self._point, way) == self._point + way, way, -way)

    def confirm(self, jacobian: Array, sizes: Array) -> bool:
        """Whether the values change along one direction as the Jacobian says. `sizes` scale it."""
        point, usable = self._point, np.isfinite(self._here) & np.isfinite(jacobian).all(axis=1)
        values, jacobian = self._here[usable], jacobian[usable]
        if not usable.any():
            return True
        sizes = np.where(sizes > 0, sizes, np.where(point, 1e-3 * abs(point), 1.0))
        if len(values) > 1:  # give each parameter the same say, whatever its offset
            effects = np.linalg.norm(jacobian, axis=0) * sizes
            # A fit that began at its answer has shown no sizes, so the residuals set the least.
            say = max(np.sort(effects)[len(effects) // 2], 10 * np.linalg.norm(values))
            longest = np.maximum(1e3 * sizes, abs(point))
            sizes = np.minimum(np.where(effects > 0, sizes * say / effects, sizes), longest)
        way = self._inwards(np.maximum(1e-4 * sizes, 1e3 * EPS * abs(point)))
        expected = jacobian @ way
        rounding = 100 * EPS * length(abs(values) + abs(jacobian) @ abs(point))

        def change(t: float) -> Array:
            move = (point + t * way) - point
            return self.change(move)[usable] + jacobian @ (t * way - move)

        right, left = both_sides(change, 1.0)
        slack = 1e-4 * length(expected) + rounding
        if len(values) == 1:  # near its minimum, a loss is mostly curvature
            slack += length(right + left)
        if length((right - left) / 2 - expected) <= slack:
            return True
        found = measure(change, 256.0, 1 / 64, 1e-6)  # noise or curvature may be the cause
        return found is None or length(found.slope - expected) <= 5 * found.miss + slack
