"""A first-order optimizer with the stopping rules that `minimize` needs."""

from __future__ import annotations

import math

import numpy as np

from optim.optimizer import Optimizer
from optim.parameters import NonFiniteError
from optim.second_order.convergence import Status
from optim.second_order.descent import GradientMethod
from optim.second_order.linear_algebra import Array
from optim.second_order.objective import Objective

CHECK_EVERY = 20  # the test for a minimum costs a few evaluations


class Stepwise(GradientMethod):
    """Feeds gradients to `inner` until the point is stationary or no longer finite."""

    def __init__(self, inner: Optimizer) -> None:
        self.inner = inner
        super().__init__(inner.parameters.nodes)

    @property
    def is_scale_free(self) -> bool:
        return False

    def reset(self) -> None:
        self._steps = 0

    def _advance(self, objective: Objective, resumed: bool) -> tuple[float, Array]:
        start = objective.start
        loss, gradient = self._here(resumed)
        if not (math.isfinite(loss) and np.isfinite(gradient).all()):
            self.status = Status.NOT_FINITE
            return loss, start
        self._steps += 1
        if self._steps % CHECK_EVERY == 1 and self._is_stationary(start, self._tolerance):
            return loss, self._conclude(start)
        objective.move(start)
        for node, share in zip(self._free.nodes, self._free.split(gradient), strict=True):
            node.grad = share
        try:
            self.inner.step()  # type: ignore[call-arg]
        except NonFiniteError:
            self.status = Status.DIVERGED
            return loss, start
        point = self._free.vector()
        after, slope = self._evaluate(point)
        if not (math.isfinite(after) and np.isfinite(slope).all()):
            self.status = Status.UNBOUNDED if after == -math.inf else Status.DIVERGED
            return loss, start
        self.loss, self._gradient = after, slope
        return loss, point
