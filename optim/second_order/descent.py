"""What Newton's method and the quasi-Newton methods share: all but the choice of a direction."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from optim.checks import number
from optim.numerics.box import without
from optim.numerics.convergence import Outcome, Status, judge
from optim.numerics.curvature import Curvature, Ground
from optim.numerics.linear_algebra import EPS, Array, Mask
from optim.second_order.closure import ClosureOptimizer
from optim.second_order.evaluator import Evaluator
from optim.second_order.line_search import Line, LinePoint


class GradientMethod(ClosureOptimizer):
    """A method for any smooth loss, which it knows by its value and gradient."""

    def _here(self, resumed: bool) -> tuple[float, Array]:
        """The loss and gradient where the step starts."""
        if not resumed:
            self.loss, self._gradient = self._evaluate()
        return self.loss, self._gradient

    def _evaluate(self, point: Array | None = None) -> tuple[float, Array]:
        if point is not None:
            self._objective.move(point)
        return self._objective.gradient()

    def _loss_at(self, point: Array) -> float:
        self._objective.move(point)
        return float(np.sum(self._objective.values(self._objective.data)))

    def _curvature_at(self, point: Array) -> Curvature:
        box, noise = self._objective.box, self._objective.accuracy.noise
        here = point, self.loss, self._gradient
        return self.curvature(Ground(*here, self._loss_at, self._evaluate, box, self._eps), noise)

    def _conclude(self, point: Array, outcome: Outcome) -> Array:
        """Stop here, or go on from the lower point that the test has found."""
        self.status, self.outcome = outcome.status, outcome
        if outcome.lower is None:
            return point
        self.loss, self._gradient = self._evaluate(outcome.lower)
        return outcome.lower


class LineSearchMethod(GradientMethod):
    """A step is a direction and a search along it, until the parameters no longer move."""

    def __init__(
        self,
        params: Any,
        lr: float = 1.0,
        *,
        line_search: bool = True,
        c1: float = 1e-4,
        c2: float = 0.9,
    ) -> None:
        self.lr = number("lr", lr, above=0)
        self.c1, self.c2 = number("c1", c1, above=0, below=1), number("c2", c2, above=0, below=1)
        self.line_search = line_search
        self._held: Mask | None = None  # the parameters that a bound holds in this step
        super().__init__(params)

    def reset(self) -> None:
        self._idle = self._level = 0  # how many steps in a row have hardly moved, or hardly gained
        self._metric = np.ones(self._free.size)  # the inverse Hessian's shape, before any learning
        self._forget()

    def _forget(self) -> None:
        """Drop what has been learnt about the curvature."""

    def _remembered(self) -> list[str]:
        return ["_idle", "_metric"]

    def _direction(self, point: Array, gradient: Array) -> Array | None:
        """The full step, or None if nothing is known about the curvature."""
        raise NotImplementedError

    def _learn(self, step: Array, change: Array) -> None:
        """Take in that `step` changed the gradient by `change`."""

    def _advance(self, objective: Evaluator, resumed: bool) -> tuple[float, Array]:
        start = objective.start
        loss, gradient = self._here(resumed)
        is_sound = math.isfinite(loss + gradient.dot(gradient))
        if not (is_sound or np.isfinite([loss, *gradient]).all()):
            self.status = Status.NOT_FINITE
            return loss, start
        held = self._held = objective.box.held(start, -gradient)
        downhill = without(held, gradient)
        direction = self._direction(start, downhill)
        found = None if direction is None else self._follow(start, direction)
        if found is None and self.status is None:
            if direction is not None:
                self._restart(start)
            found = self._follow(start, self._steepest(start, downhill))
        point = start
        if found is not None:
            point, self.loss, self._gradient = found.point, found.loss, found.gradient
            if self.status is None:
                self._learn(point - start, without(held, found.gradient - gradient))
        if self.status is not None:
            return loss, point
        gain = loss - self.loss
        # Inexact derivatives cannot have aimed at a gain that is lost in the noise.
        accuracy = objective.accuracy
        is_luck = accuracy.precision > EPS and gain <= EPS * abs(loss) + accuracy.noise
        is_moving = self._is_visible(point - start, point, gain) and not is_luck
        self._idle = 0 if is_moving else self._idle + 1
        # The slopes lead on where the loss shows nothing, but they may also lead in a circle.
        self._level = self._level + 1 if gain <= 100 * self._eps * abs(loss) else 0
        is_stuck = found is None or self._idle == 10 or self._level == 30
        if is_stuck or self._idle == 3:
            return loss, self._settle(point, is_stuck)
        return loss, point

    def _follow(self, start: Array, direction: Array) -> LinePoint | None:
        direction, box = without(self._held, direction), self._objective.box
        line = Line(self._evaluate, start, self.loss, self._gradient, direction, self._eps, box)
        if not -math.inf < line.origin.slope < 0:
            return None
        found = line.search(self.lr, self.c1, self.c2) if self.line_search else line.fixed(self.lr)
        if line.unbounded:
            self.status = Status.UNBOUNDED
        return found

    def _steepest(self, point: Array, gradient: Array) -> Array:
        """A step straight downhill. Its length comes from the point, as the loss has any scale."""
        direction = -self._metric * (gradient / abs(gradient).max())
        length = min(math.sqrt(point @ point) or 1.0, 1.0)
        step = direction * (length / np.linalg.norm(direction))
        # A point may be mostly offset. So go no further than would take the loss ten times to zero.
        fall = -float(gradient @ step)
        return np.asarray(step * (10 * self.loss / fall) if 0 < 10 * self.loss < fall else step)

    def _restart(self, point: Array) -> None:
        """Start again with each parameter measured by its own size, in case those differ widely."""
        size = self._sizes(point, 1e-6)
        self._metric = (size / size.max()) ** 2
        self._forget()

    def _settle(self, point: Array, is_stuck: bool) -> Array:
        if self.is_on_trial:
            self.status = Status.STALLED
            return point
        gradient, outcome = self._gradient, judge(self._curvature_at(point))
        if outcome.status is Status.STALLED and not is_stuck:  # the steps may only be slow
            self._restart(point)
            return point
        self._idle, self._level, lower = 0, 0, self._conclude(point, outcome)
        if lower is not point:
            if not self.has_vanished:  # a size from long ago may be what misled the steps
                np.minimum(self._reach, abs(lower), out=self._reach, where=lower != 0)
            self._learn(lower - point, without(self._held, self._gradient - gradient))
        return lower
