"""The one test of convergence: what could a local model of the loss still gain?

A point is a minimum if that gain is lost in rounding, and probes around it find nothing lower.
The probes are sized by how much the loss responds to them, so neither the units of the parameters
nor their offsets matter.
"""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from optim.numerics.box import Box, without
from optim.numerics.linear_algebra import EPS, Array

MOST_AXES, MOST_WAYS = 40, 20  # with more parameters than the first, a subspace of the second
MOST_WALKS = 16
FAR = 65.0  # level ground is crossed to this many times the parameters' size


class Status(enum.Enum):
    """The reason for stopping. Its `value` is a sentence for the user."""

    CONVERGED = "converged: no further step would lower the loss noticeably"
    STALLED = (
        "stalled: no step lowers the loss, yet its gradient is not zero; look for a kink, noise, "
        "or the edge of the domain"
    )
    FLAT = "the function does not respond to some or all parameters here; try another start"
    NOT_FINITE = "the loss or its derivatives are inf or NaN here; try another start"
    DIVERGED = "a step led to inf or NaN; lower the learning rate, or use a line search"
    UNBOUNDED = "there is no minimum: the loss keeps falling as the parameters run off"
    MAX_ITER = "not converged within max_iter iterations"
    INTERRUPTED = "interrupted"

    @property
    def success(self) -> bool:
        """Whether the method converged."""
        return self is Status.CONVERGED


def rounding_of(loss: Any, grain: Any, eps: float = EPS) -> Any:
    """How uncertain a loss is. `grain` is what moving each parameter by its last bit would add."""
    return eps * abs(loss) + abs(loss) ** 0.5 * grain**0.5 + grain


@functools.lru_cache(maxsize=4)
def patternless(size: int) -> Array:
    """A fixed direction that no symmetry of a problem will share. No entry is near zero."""
    wave = np.sin(np.arange(1.0, size + 1) ** 2)
    return np.broadcast_to((wave + np.sign(wave)) / 2, size)  # read-only, since it is shared


class Way(NamedTuple):
    """A move from the point, and how the gradient changes over it. `rise` is stepᵀ H step."""

    step: Array
    change: Array
    rise: float
    is_even: bool  # it curves alike on both sides


class Survey:
    """The ground around a point, measured with gradients.

    Each direction is stretched until the loss rises by `target`, a little more than its rounding.
    Where these directions are nearly dependent they are turned to their principal axes and
    stretched again, which finds the floor of a valley too narrow for a Hessian's digits.
    """

    def __init__(
        self,
        evaluate: Callable[[Array], tuple[float, Array]],
        point: Array,
        loss: float,
        gradient: Array,
        box: Box,
        resolution: Array,
        spans: Array,
        eps: float = EPS,
        noise: float = 0.0,
    ) -> None:
        self._evaluate, self.point, self.loss, self.box = evaluate, point, loss, box
        self.held = box.held(point, -gradient)
        self.gradient, self._spans, self._eps = without(self.held, gradient), spans, eps
        self._first = [self.measure(step) for step in self._directions(1e3 * resolution)]
        self._grain = 1e-6 * sum(abs(way.rise) for way in self._first if math.isfinite(way.rise))
        self.is_edge = self.responds = False  # set by `conclude`
        self.level = 0  # how many ways leave the loss unchanged, to one side at least
        self.idle = np.zeros(len(point), bool)  # the parameters that do so alone
        self._model(noise)

    def _directions(self, lengths: Array) -> list[Array]:
        """The axes, or else the span of g, v, Hv, H²v, …, where extreme curvatures show first."""
        size = len(lengths)
        free = np.arange(size) if self.held is None else np.flatnonzero(~self.held)
        if len(free) <= MOST_AXES:
            return [np.where(np.arange(size) == i, lengths, 0.0) for i in free]
        basis = np.zeros((0, size))
        following = without(self.held, patternless(size))
        for k in range(MOST_WAYS):
            following = np.nan_to_num(following / abs(following).max(), posinf=0, neginf=0)
            for _ in range(2):  # the second pass removes the first one's rounding
                following = following - basis @ following @ basis
            if (norm := np.linalg.norm(following)) > 1e-6:
                basis = np.vstack([basis, following / norm])
            step = self._eps ** (1 / 3) * self._spans * basis[-1]
            change = self.gradient if k == MOST_WAYS - 2 else self._change(step)
            following = self._spans * change
        return [step / abs(step / lengths).max() for step in basis * self._spans]

    def _at(self, step: Array) -> tuple[float, Array]:
        try:
            return self._evaluate(self.box.trial(self.point, step))
        except (ArithmeticError, ValueError):  # a probe may leave the function's domain
            return math.nan, step * math.nan

    def _change(self, step: Array) -> Array:
        if not self.box.allows(self.point, step):
            return step * math.nan
        loss, gradient = self._at(step)
        return without(self.held, gradient) - self.gradient + 0 * loss

    def measure(self, step: Array) -> Way:
        """From both sides, or from one if the other is beyond a bound or the domain."""
        sides = [x for x in (self._change(step), -self._change(-step)) if np.isfinite(x).all()]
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
        far, is_square = FAR / abs(step / self._spans).max(), False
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
            way = self.measure(length * step)
            is_square = abs(way.rise - expected) < 0.01 * abs(expected)
        return way

    def _sized(self, first: Way) -> Way:
        """Stretch a first direction, and learn from it how large its parameters really are."""
        way, moving = self._stretched(first, True), first.step != 0
        if abs(way.rise) < self.target / 2 and (self._spans[moving] < 1).all():
            self._spans = np.where(moving, 1.0, self._spans)  # a size such as 1e-17 says nothing
            way = self._stretched(way, True)
        if way.is_even and self._fits(way):
            reach = abs(way.step) * math.sqrt(abs(self.loss) / self.target)
            self._spans = np.maximum(self._spans, reach)
        if moving.sum() == 1:
            self.idle[moving] = abs(way.rise) < self.target / 2
        return way

    def _model(self, noise: float) -> None:
        """Find `bowl`, the ways that curve upwards, and Newton's `step` and `gain` among them."""
        self.noise, own = noise, rounding_of(self.loss, self._grain, self._eps)
        self.rounding = own + noise
        self.target = max(3e3 * own + 100 * noise, 1e6 * self._grain, 1e-300)
        ways, self.others = [self._sized(way) for way in self._first], []
        for turns in range(7):
            self.others += [way for way in ways if not (way.is_even and self._fits(way))]
            ways = [way for way in ways if way.is_even and self._fits(way)]
            steps = np.reshape([way.step for way in ways], (-1, len(self.point)))
            products = steps @ np.reshape([way.change for way in ways], steps.shape).T / self.target
            values, vectors = np.linalg.eigh((products + products.T) / 2)
            turned = vectors.T @ steps
            if not (abs(values) < 0.03).any() or turns == 6:
                break
            ways = [self._stretched(self.measure(step), False) for step in turned]
        up = values >= 0.03
        self.others += [self.measure(step) for step in turned[~up]]
        self.bowl = turned[up] / np.sqrt(values[up])[:, None]
        slopes = self.bowl @ self.gradient
        self.step = -slopes / self.target @ self.bowl
        self.gain = float(slopes / self.target @ slopes) / 2
        # On the other ways, such as a kink or a straight slope, the model is a line.
        self.slope = sum(abs(float(way.step @ self.gradient)) for way in self.others)
        kinks = sum(
            not (way.is_even and self._fits(way)) and abs(way.step / self._spans).max() < 1e-2
            for way in self.others
        )
        # A single kink, along which all the other ways run, leaves only its two sides to try.
        # Among several, or a curved one, probes could creep on for ever.
        self._is_crease = kinks == len(self.others) == 1 and not turns
        self._is_jammed = kinks > 0 and not self._is_crease and self.slope > self.target / 10

    def is_within(self, slack: Array, share: float) -> bool:
        """Whether the model's minimum is within `slack` of the point, or `share` of its loss."""
        is_near = (abs(self.step) <= slack).all() or self.gain <= share * abs(self.loss)
        return self.slope <= self.target / 10 and bool(is_near or self.gain <= self.target / 10)

    def conclude(self, may_step: bool = True) -> Array | Status:
        """A point with a lower loss, or the reason why there is none."""
        for _ in range(4):
            if not self._is_jammed:
                lower = self._step_down() if may_step else None
                if lower is not None or (lower := self._walk()) is not None:
                    return lower
            if self.slope * (not self._is_crease) + self.gain * may_step <= self.target / 10:
                is_held = self.held is not None and self.held.any()
                return Status.CONVERGED if self.responds or is_held else Status.FLAT
            if not (noise := self._measured_noise()) > self.rounding:
                break
            self._model(noise)
        return Status.STALLED

    def _step_down(self) -> Array | None:
        share = 1.0
        while share * self.gain > 2 * self.rounding and share > 1e-12:
            if -math.inf < self._at(share * self.step)[0] < self.loss - self.rounding:
                return self.box.trial(self.point, share * self.step)
            share /= 4
        return None

    def _walk(self) -> Array | None:
        """Go along the ways that do not curve up: they may lead off a top, saddle or plateau."""
        self.responds, self.level = len(self.bowl) > 0, 0
        for way in sorted(self.others, key=lambda way: way.rise)[:MOST_WALKS]:
            size, rises = abs(way.step / self._spans).max(), []
            downhill = -1 if way.step @ self.gradient > 0 else 1
            for sign in (downhill, -downhill):
                step = sign * way.step * min(1e-3 / size, 1)
                best, lowest, rise = None, self.loss - self.target / 4, 0.0
                while True:
                    loss = self._at(step)[0]
                    if -math.inf < loss < lowest:
                        best, lowest = step, loss
                    elif best is not None or not math.isfinite(loss):
                        break
                    rise = max(rise, loss - self.loss)
                    if rise > 100 * self.target or abs(step / self._spans).max() > max(FAR, size):
                        break
                    step = 2 * step
                if best is not None:
                    return self.box.trial(self.point, best)
                rises.append(rise / self.target)
            self.level += min(rises) < 1
            self.responds |= max(rises) > 1
            self.is_edge |= min(rises) < 1 and max(rises) > 100
        return None

    def _measured_noise(self) -> float:
        """How far the loss's changes differ from what its gradient says. A kink spoils only one."""
        steps = [*self.bowl, *(way.step for way in self.others if self._fits(way))]
        if not steps:
            return 0.0
        step = patternless(len(steps)) @ steps
        if not self.box.allows(self.point, 8 * step):
            step = -step
        losses, gradients = zip(*(self._at(k * step) for k in range(1, 9)), strict=True)
        moves = np.diff([self.box.trial(self.point, k * step) for k in range(1, 9)], axis=0)
        expected = (moves * (np.array(gradients[1:]) + gradients[:-1])).sum(1) / 2
        return float(np.median(abs(np.diff(losses) - expected)))
