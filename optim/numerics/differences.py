"""Derivatives from differences of values, with steps that suit the function's noise.

A long step errs by the function's curvature, and a short one by its noise, which for an adaptive
integrator is far above rounding. So each parameter tries a ladder of steps from long to short, and
keeps the one at which neighbouring rungs agree best. What they still differ by is the noise.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optim.numerics.box import Box
from optim.numerics.linear_algebra import EPS, Array

RUNG = 6.0  # the ratio of neighbouring steps


class Parabola(NamedTuple):
    """Through three values along one parameter: the first and second derivative."""

    slope: Array
    bend: Array


class Rung(NamedTuple):
    """A step, the slope over it, and what that differs by from the last rung's, also relatively."""

    step: float
    slope: Array
    miss: float
    error: float
    noise: float = 0.0


def _norm(x: Array) -> float:
    largest = float(abs(x).max())
    return largest * float(np.linalg.norm(x / largest)) if 0 < largest < math.inf else largest


class Differences:
    """`error` is the derivatives' relative error, and `noise` the values' root mean square one."""

    def __init__(self, values_at: Callable[[Array], Array], box: Box, size: int) -> None:
        self._values_at, self._box = values_at, box
        self.steps, self._errors, self._noises = np.zeros((3, size))

    @property
    def error(self) -> float:
        return float(self._errors.max())

    @property
    def noise(self) -> float:
        return float(self._noises.max())

    def _secant(self, point: Array, here: Array, i: int, step: float) -> tuple[float, Array] | None:
        """The step that rounding leaves, and the slope over it. None outside the domain."""
        move = np.zeros(point.size)
        move[i] = step
        near = self._box.trial(point, move)
        if near[i] != point[i] + step or near[i] == point[i]:
            return None
        try:
            change = self._values_at(near) - here
        except (ArithmeticError, ValueError):
            return None
        usable = np.isfinite(here)
        change = np.where(usable, change, 0.0)
        return (step := near[i] - point[i], change / step) if np.isfinite(change).all() else None

    def parabola(self, point: Array, here: Array, i: int, step: float) -> Parabola | None:
        """From a step to each side, or from two to one side at the edge of the domain."""
        first, second = (self._secant(point, here, i, s) for s in (step, -step))
        if (first := first or second) is None:
            return None
        if second is None or second is first:
            second = self._secant(point, here, i, first[0] / 2)
        if second is None or second[0] == first[0]:
            return None
        half = (first[1] - second[1]) / (first[0] - second[0])
        return Parabola(first[1] - half * first[0], 2 * half)

    def best_rung(self, point: Array, here: Array, i: int, enough: float = 1e-10) -> Rung:
        """The derivatives in parameter i, at the best step or one with the error `enough`."""
        size = abs(point[i]) or 1.0
        best = self._ladder(point, here, i, 0.03 * size, enough)
        for top in (1e3 * size, max(1e8 * size, 1.0)):  # it may be near zero only by chance
            if best.error > max(enough, 1e-6) and best.step > 1e-3 * size:
                best = min(best, self._ladder(point, here, i, top, enough), key=lambda x: x.miss)
        return best

    def _ladder(self, point: Array, here: Array, i: int, step: float, enough: float) -> Rung:
        best, longer = Rung(step / RUNG, np.zeros(here.size), math.inf, math.inf), None
        for _ in range(20):
            found = self.parabola(point, here, i, step)
            if found is not None and longer is not None:
                scale = _norm(found.slope) + step * _norm(found.bend)
                if not scale and (best.miss < math.inf or not longer.slope.any()):
                    break  # the function no longer responds
                miss = _norm(found.slope - longer.slope) + step * _norm(found.bend - longer.bend)
                miss += EPS * scale
                if miss >= best.miss:  # from here on it is noise, of this size
                    return best._replace(noise=miss * step / math.sqrt(8 * here.size))
                if miss < 0.1 * scale:  # or else the step is too long to see the function's shape
                    best = Rung(step, found.slope, miss, miss / scale)
                    if miss < enough * _norm(found.slope):
                        break
                elif best.miss == math.inf and _norm(found.slope - longer.slope) < 0.1 * scale:
                    best = best._replace(
                        step=step, slope=found.slope
                    )  # the best there is at a kink
            longer, step = found, step / RUNG
            if step < 4 * EPS * abs(point[i]):
                break
        return best

    def _keep(self, i: int, rung: Rung) -> Array:
        self.steps[i], self._noises[i] = rung.step, rung.noise
        self._errors[i] = rung.error if rung.error < math.inf else 0.0
        return rung.slope

    def central(self, point: Array, here: Array) -> Array:
        """The Jacobian, with the steps that were chosen, wherever they still suit."""
        columns = []
        for i, step in enumerate(self.steps):
            found = self.parabola(point, here, i, step) if step else None
            if found is not None:
                slope, bend = _norm(found.slope), step * _norm(found.bend)
                if bend < slope or (bend and here.size == 1):  # a scalar's slope ends at 0
                    columns.append(found.slope)
                    continue
            rung = self.best_rung(point, here, i, 1e-5)
            columns.append(rung.slope if step else self._keep(i, rung))
        return np.column_stack(columns)

    def calibrated(self, point: Array, here: Array) -> Array:
        """The Jacobian, with steps chosen anew for this point."""
        rungs = [self.best_rung(point, here, i) for i in range(point.size)]
        return np.column_stack([self._keep(i, rung) for i, rung in enumerate(rungs)])

    def is_smooth(self, point: Array, here: Array) -> bool:
        """Whether the function is a straight line over the steps that `forward` takes."""
        for i, step in enumerate(1e-7 * np.where(point, abs(point), 1.0)):
            found = self.parabola(point, here, i, step)
            if found is None or step * _norm(found.bend) > 1e-3 * _norm(found.slope):
                return False
        return True

    def forward(self, point: Array, here: Array) -> Array | None:
        """A rough Jacobian for one evaluation a column. None if a column needs more care."""
        columns = []
        for i, step in enumerate(1e-7 * np.where(point, abs(point), 1.0)):
            found = self._secant(point, here, i, step) or self._secant(point, here, i, -step)
            if found is None or not found[1].any():
                return None
            columns.append(found[1])
        return np.column_stack(columns)
