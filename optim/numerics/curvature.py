"""A quadratic model of the loss around a point, measured with gradients.

Its probes are sized by how much the loss responds to them, so neither the units of the parameters
nor their offsets matter.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from optim.numerics.box import Box, without
from optim.numerics.linear_algebra import EPS, Array

MOST_AXES, MOST_WAYS = 40, 20  # with more parameters than the first, a subspace of the second
FAR = 65.0  # level ground is crossed to this many times the parameters' size
DEPENDENT = 0.03  # an eigenvalue below this shows that some of the ways nearly coincide


def rounding_of(loss: Any, grain: Any, eps: float = EPS) -> Any:
    """How uncertain a loss is. `grain` is what moving each parameter by its last bit would add."""
    return eps * abs(loss) + abs(loss) ** 0.5 * grain**0.5 + grain


@functools.lru_cache(maxsize=4)
def patternless(size: int) -> Array:
    """A fixed direction that no symmetry of a problem will share. No entry is near zero."""
    wave = np.sin(np.arange(1.0, size + 1) ** 2)
    return np.broadcast_to((wave + np.sign(wave)) / 2, size)  # read-only, since it is shared


class Ground(NamedTuple):
    """The loss around `point`. A step stops at the bounds, and gives NaN outside the domain."""

    point: Array
    loss: float
    gradient: Array
    loss_at: Callable[[Array], float]
    gradient_at: Callable[[Array], tuple[float, Array]]
    box: Box
    eps: float

    def loss_after(self, step: Array) -> float:
        try:
            return self.loss_at(self.box.trial(self.point, step))
        except (ArithmeticError, ValueError):
            return math.nan

    def gradient_after(self, step: Array) -> tuple[float, Array]:
        try:
            return self.gradient_at(self.box.trial(self.point, step))
        except (ArithmeticError, ValueError):
            return math.nan, step * math.nan


class Way(NamedTuple):
    """A move from the point, and how the gradient changes over it. `rise` is stepᵀ H step."""

    step: Array
    change: Array
    rise: float
    is_even: bool  # it curves alike on both sides


class Curvature:
    """Sorts the directions into a `bowl`, where the loss is a parabola, and the `idle` ones.

    Each direction is stretched until the loss rises by `target`, a little more than its rounding.
    Where these directions are nearly dependent they are turned to their principal axes and
    stretched again, which finds the floor of a valley too narrow for a Hessian's digits.

    `spans` has the parameters' sizes, and `resolution` the least move of each that counts. Given
    `axes`, only those parameters move.
    """

    def __init__(
        self, ground: Ground, resolution: Array, spans: Array, noise: float, axes: Sequence[int]
    ) -> None:
        self.ground, self.spans = ground, spans
        self.held = ground.box.held(ground.point, -ground.gradient)
        self.gradient = without(self.held, ground.gradient)
        self._first = [self._measure(step) for step in self._directions(1e3 * resolution, axes)]
        self._grain = 1e-6 * sum(abs(way.rise) for way in self._first if math.isfinite(way.rise))
        self._sort(noise)

    def newton(self, gradient: Array) -> tuple[Array, float]:
        """Newton's step within the bowl, and the gain that it promises."""
        slopes = self.bowl @ gradient
        return -slopes / self.target @ self.bowl, float(slopes / self.target @ slopes) / 2

    def is_curved(self, way: Way) -> bool:
        """Whether the loss bends by about `target` along the way, on both sides."""
        return way.is_even and self._fits(way)

    def extent(self, step: Array) -> float:
        """The length of a step, as a share of the parameters' sizes."""
        return float(abs(step / self.spans).max())

    def allow_for_noise(self) -> bool:
        """Measure how far the loss's changes differ from what its gradient says. If that is more
        than rounding, measure the curvature again with longer probes, and return True.
        """
        ground, steps = self.ground, [*self.bowl, *(x.step for x in self.idle if self._fits(x))]
        if not steps:
            return False
        step = patternless(len(steps)) @ steps
        if not ground.box.allows(ground.point, 8 * step):
            step = -step
        steps = [k * step for k in range(1, 9)]
        losses, gradients = zip(*map(ground.gradient_after, steps), strict=True)
        moves = np.diff([ground.box.trial(ground.point, step) for step in steps], axis=0)
        expected = (moves * (np.array(gradients[1:]) + gradients[:-1])).sum(1) / 2
        noise = float(np.median(abs(np.diff(losses) - expected)))  # a kink spoils only one
        if is_noisy := noise > self.rounding:
            self._sort(noise)
        return is_noisy

    def _sort(self, noise: float) -> None:
        own = rounding_of(self.ground.loss, self._grain, self.ground.eps)
        self.noise, self.rounding = noise, float(own + noise)
        self.target: float = max(3e3 * own + 100 * noise, 1e6 * self._grain, 1e-300)
        self.axes = ways = [self._sized(way) for way in self._first]
        self.idle: list[Way] = []
        for turns in range(7):
            curved: list[Way] = []
            self.is_turned = turns > 0
            for way in ways:
                is_parabola = self.is_curved(way) and not (turns and self._is_bent(way))
                (curved if is_parabola else self.idle).append(way)
            steps = np.reshape([way.step for way in curved], (-1, len(self.spans)))
            products = steps @ np.reshape([x.change for x in curved], steps.shape).T / self.target
            values, vectors = np.linalg.eigh((products + products.T) / 2)
            turned = vectors.T @ steps
            if not (abs(values) < DEPENDENT).any() or turns == 6:
                break
            ways = [self._stretched(self._measure(step), False) for step in turned]
        up = values >= DEPENDENT
        self.idle += [self._measure(step) for step in turned[~up]]
        self.idle.sort(key=lambda way: way.rise)
        self.bowl: Array = turned[up] / np.sqrt(values[up])[:, None]

    def _is_bent(self, way: Way) -> bool:
        """Whether the loss rises only because a level valley bends away from a straight line."""
        return self._measure(2 * way.step).rise > 8 * way.rise > 0

    def _directions(self, lengths: Array, axes: Sequence[int]) -> list[Array]:
        """The axes, or else the span of g, v, Hv, H²v, …, where extreme curvatures show first."""
        size = len(lengths)
        free = np.arange(size) if self.held is None else np.flatnonzero(~self.held)
        if axes or len(free) <= MOST_AXES:
            return [np.where(np.arange(size) == i, lengths, 0.0) for i in axes or free]
        basis = np.zeros((0, size))
        following = without(self.held, patternless(size))
        for k in range(MOST_WAYS):
            following = np.nan_to_num(following / abs(following).max(), posinf=0, neginf=0)
            for _ in range(2):  # the second pass removes the first one's rounding
                following = following - basis @ following @ basis
            if (norm := np.linalg.norm(following)) > 1e-6:
                basis = np.vstack([basis, following / norm])
            step = self.ground.eps ** (1 / 3) * self.spans * basis[-1]
            change = self.gradient if k == MOST_WAYS - 2 else self.change(step)
            following = self.spans * change
        return [step / abs(step / lengths).max() for step in basis * self.spans]

    def change(self, step: Array) -> Array:
        """How the gradient changes over a step."""
        if not self.ground.box.allows(self.ground.point, step):
            return step * math.nan
        loss, gradient = self.ground.gradient_after(step)
        return without(self.held, gradient) - self.gradient + 0 * loss

    def _measure(self, step: Array) -> Way:
        """From both sides, or from one if the other is beyond a bound or the domain."""
        sides = [x for x in (self.change(step), -self.change(-step)) if np.isfinite(x).all()]
        if not sides:
            return Way(step, 0 * step, math.inf, False)
        first, last = float(step @ sides[0]), float(step @ sides[-1])
        rise = (first + last) / 2
        return Way(step, (sides[0] + sides[-1]) / 2, rise, abs(first - last) < 1.8 * abs(rise))

    def _fits(self, way: Way) -> bool:
        return 0.5 * self.target <= abs(way.rise) <= 2 * self.target

    def _stretched(self, way: Way, is_axis: bool) -> Way:
        """The way at the length where it fits, or else as far out as probes go."""
        step, short, long, length = way.step, 0.0, math.inf, 1.0
        far, is_square = FAR / self.extent(step), False
        for _ in range(40):
            if self._fits(way):
                break
            short, long = (length, long) if abs(way.rise) < self.target else (short, length)
            # A parameter whose start misjudged its size still curves just as a parabola does.
            if long < 1.02 * short or (short >= far and not (is_axis and is_square)):
                break
            factor = min(max(math.sqrt(self.target / (abs(way.rise) or 1e-300)), 1e-4), 1e4)
            following = math.sqrt(short * long) if short and long < math.inf else length * factor
            following = min(following, far) if short < far else following
            expected, length = way.rise * (following / length) ** 2, following
            way = self._measure(length * step)
            is_square = abs(way.rise - expected) < 0.01 * abs(expected)
        return way

    def _sized(self, first: Way) -> Way:
        """Stretch a first direction, and learn from it how large its parameters really are."""
        way, moving = self._stretched(first, True), first.step != 0
        if abs(way.rise) < self.target / 2 and (self.spans[moving] < 1).all():
            self.spans = np.where(moving, 1.0, self.spans)  # a size such as 1e-17 says nothing
            way = self._stretched(way, True)
        if self.is_curved(way):
            reach = abs(way.step) * math.sqrt(abs(self.ground.loss) / self.target)
            self.spans = np.maximum(self.spans, reach)
        return self._up_to_jump(way) if way.rise == way.step @ self.gradient == 0 else way

    def _up_to_jump(self, way: Way) -> Way:
        """A way without any slope may still lead to a jump. Shorten it to the nearest, if so."""

        def responds(share: float) -> bool:
            losses = (self.ground.loss_after(sign * share * way.step) for sign in (1, -1))
            return any(abs(loss - self.ground.loss) > self.target for loss in losses)

        short, long = self.ground.eps / FAR, 1.0
        if not responds(long):
            return way
        while long > 1.02 * short:
            middle = math.sqrt(short * long)
            short, long = (short, middle) if responds(middle) else (middle, long)
        return way._replace(step=long * way.step)
