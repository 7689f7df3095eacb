"""The one line search: a step along a downhill direction that meets the strong Wolfe conditions.

With f(a) the loss after a step of length a, they are

    sufficient decrease    f(a) ≤ f(0) + c₁ a f′(0)
    curvature              |f′(a)| ≤ c₂ |f′(0)|
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optim.numerics.box import Box, without
from optim.numerics.linear_algebra import EPS, Array

FAR = 1e150  # a loss that is still falling out here is taken to have no minimum


class LinePoint(NamedTuple):
    """A point on the line. `rise` is f(length) − f(0), and inf outside the domain."""

    length: float
    point: Array
    loss: float
    gradient: Array
    slope: float
    rise: float = 0.0


class Line:
    """The loss along `direction`, stopped at the bounds, from a point that has been evaluated."""

    def __init__(
        self,
        evaluate: Callable[[Array], tuple[float, Array]],
        point: Array,
        loss: float,
        gradient: Array,
        direction: Array,
        eps: float = EPS,
        box: Box = Box(),  # noqa: B008 - a tuple
    ) -> None:
        direction = without(box.held(point, direction), direction)
        self.evaluate, self.direction, self.box = evaluate, direction, box
        self.origin = LinePoint(0.0, point, loss, gradient, float(gradient.dot(direction)))
        self.rounding = 8 * eps * abs(loss)
        self.unbounded = False

    def at(self, length: float) -> LinePoint:
        origin = self.origin
        point = self.box.trial(origin.point, length * self.direction)
        if not (math.isfinite(point.dot(point)) or np.isfinite(point).all()):
            return origin._replace(length=length, rise=math.inf)
        loss, gradient = self.evaluate(point)
        moving = without(self.box.held(point, self.direction), self.direction)
        slope, rise = float(gradient.dot(moving)), loss - origin.loss
        self.unbounded = self.unbounded or loss == -math.inf
        if not math.isfinite(rise + slope):
            rise = math.inf
        elif abs(rise) <= self.rounding:  # the slopes still tell what the losses no longer can
            rise = float((point - origin.point) @ (origin.gradient + gradient)) / 2
        return LinePoint(length, point, loss, gradient, slope, rise)

    def fixed(self, length: float) -> LinePoint | None:
        """No search: the given step, shortened only as far as it has to be to stay finite."""
        for halvings in range(60):
            if (trial := self.at(length / 2**halvings)).rise < math.inf:
                return trial
        return None

    def search(self, length: float, c1: float, c2: float) -> LinePoint | None:
        """A Wolfe point, or else the lowest one with sufficient decrease, or else None.

        `low` is the best point so far. Once `high` is set, a Wolfe point lies between the two.
        """
        origin = self.origin
        low, high, steepness = origin, None, -origin.slope
        widths = [math.inf, math.inf]
        for attempt in range(60):
            trial = self.at(length)
            previous = low
            # Where a bound bends the line, the slope jumps, so only the decrease is asked for.
            is_bent = not self.box.allows(origin.point, length * self.direction)
            fall = (origin.point - trial.point) @ origin.gradient if is_bent else length * steepness
            if trial.rise > -c1 * fall or trial.rise >= low.rise:
                high = trial
            elif is_bent or abs(trial.slope) <= c2 * steepness:
                return trial
            else:
                if trial.slope * (trial.length - low.length) > 0:
                    high = low
                low = trial
            boldness = 2.0 ** max(2, attempt - 10)  # modest at first, yet soon over any range
            if high is None:
                self.unbounded = abs(low.point).max() > FAR or length > FAR**2
                length = _extrapolate(previous, low, boldness)
            else:
                width = high.length - low.length
                share = 1 / boldness if high.rise == math.inf else _interpolate(low, high)
                if low.length and (high.rise == math.inf or abs(width) > widths[-2] * 2 / 3):
                    share = 0.5
                widths.append(abs(width))
                length = low.length + share * width
                if (self.box.trial(origin.point, length * self.direction) == low.point).all():
                    break
            if self.unbounded:
                break
        return low if low.length else None


def _extrapolate(previous: LinePoint, last: LinePoint, most: float) -> float:
    """Where the slope would reach zero, at most `most` times as far out as the last point."""
    flattening = last.slope - previous.slope
    if flattening <= 0:
        return most * last.length
    root = last.length - last.slope / flattening * (last.length - previous.length)
    return min(max(root, 1.1 * last.length), most * last.length)


def _interpolate(low: LinePoint, high: LinePoint) -> float:
    """The share of the way from `low` to `high` at which a cubic through both has its minimum."""
    width = high.length - low.length
    fall = -low.slope * width
    if not fall > 0:
        return 0.5
    # In units of `fall`, the cubic is −t + b t² + c t³.
    excess = (high.rise - low.rise) / fall + 1
    c = high.slope * width / fall + 1 - 2 * excess
    b = excess - c
    radicand = b * b + 3 * c
    below = b + math.sqrt(radicand) if radicand >= 0 else math.nan
    share = 1 / below if below > 0 else 0.5
    if excess > 5:  # a wall, which a cubic would approach too slowly
        share = min(share, 0.1)
    return min(max(share, 1e-4), 0.99)
