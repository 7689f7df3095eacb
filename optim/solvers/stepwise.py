"""A first-order optimizer with the stopping rules that `minimize` needs."""

from __future__ import annotations

import math

import numpy as np

from optim.numerics.convergence import Status, idle_slope, judge
from optim.numerics.curvature import Curvature
from optim.numerics.linear_algebra import Array
from optim.optimizer import Optimizer
from optim.parameters import NonFiniteError
from optim.second_order.descent import GradientMethod
from optim.second_order.evaluator import Evaluator


class Stepwise(GradientMethod):
    """Feeds gradients to `inner` until the minimum is within `tolerance` of the way come so far."""

    is_scale_free = False

    def __init__(self, inner: Optimizer, tolerance: float) -> None:
        self.inner, self.tolerance = inner, tolerance
        super().__init__(inner.parameters.nodes)
        self._origin, self._way = self._free.vector(), np.zeros(self._free.size)

    def reset(self) -> None:
        self._steps, self._next_check = 0, 20
        self._checked = math.inf  # the loss at the last check

    def _is_due(self, loss: float) -> bool:
        """The test costs many gradients, so it waits until the loss has nearly stopped falling."""
        self._steps += 1
        if self._steps <= self._next_check:
            return False
        self._next_check = self._steps + 20 + self._steps // 20
        before, self._checked = self._checked, loss
        return not 0.01 * (self._highest - loss) < before - loss < math.inf

    def _is_near(self, model: Curvature) -> bool:
        """Whether the model's minimum is within the tolerance, in place and in loss."""
        (step, gain), size, share = model.newton(model.gradient), abs(self.loss), self.tolerance
        is_close = bool((abs(step) <= share * self._way).all())
        is_close = is_close and gain <= share * max(size, min(self._highest, 1.0))
        is_low = gain <= max(share**2 * size, model.target / 10)
        return (is_close or is_low) and idle_slope(model)[0] <= model.target / 10

    def _advance(self, objective: Evaluator, resumed: bool) -> tuple[float, Array]:
        start = objective.start
        loss, gradient = self._here(resumed)
        if not (math.isfinite(loss) and np.isfinite(gradient).all()):
            self.status = Status.NOT_FINITE
            return loss, start
        if self._is_due(loss) or not gradient.any():
            self._way = np.maximum(self._way, abs(start - self._origin))
            if self._is_near(model := self._curvature_at(start)):
                return loss, self._conclude(start, judge(model, may_step=False))
        self._free.nodes[0].grad = gradient
        try:
            self.inner.step()  # type: ignore[call-arg]
        except NonFiniteError:
            self.status = Status.DIVERGED
            return loss, start
        point = objective.box.trial(self._free.vector(), 0 * start)
        after, slope = self._evaluate(point)
        if not (math.isfinite(after) and np.isfinite(slope).all()):
            self.status = Status.UNBOUNDED if after == -math.inf else Status.DIVERGED
            return loss, start
        self.loss, self._gradient = after, slope
        return loss, point
