"""What Newton's method and the quasi-Newton methods share: all but the choice of a direction."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric, shape_of
from autograd.graph.node import Node
from autograd.ops.shapes import size_of, to_scalar
from autograd.per_sample import Graph, side_by_side
from optim.checks import number
from optim.second_order.closure import ClosureOptimizer
from optim.second_order.convergence import Status, curvatures, is_stationary, lower_nearby
from optim.second_order.line_search import Line, Trial
from optim.second_order.linear_algebra import Array
from optim.second_order.objective import Objective, numbers_of


def loss_and_gradient(output: Numeric, parameters: Sequence[Node]) -> tuple[Numeric, Numeric]:
    if size_of(output) != 1:
        raise ValueError(
            f"the loss must be one number, but it has shape {shape_of(output)}; sum it, or give "
            "residuals to least_squares or LevenbergMarquardt"
        )
    gradient = side_by_side(Graph([output], parameters).gradient(output))
    return to_scalar(numbers_of(output)), numbers_of(gradient)


class GradientMethod(ClosureOptimizer):
    """A method for any smooth loss, which it knows by its value and gradient."""

    def _here(self, resumed: bool) -> tuple[float, Array]:
        """The loss and gradient where the step starts."""
        if not resumed:
            self.loss, self._gradient = self._evaluate()
        return self.loss, self._gradient

    def _evaluate(self, point: Array | None = None) -> tuple[float, Array]:
        objective = self._objective
        if point is not None:
            objective.move(point)
        loss, gradient = objective.evaluate(loss_and_gradient, objective.data)
        return float(loss), np.asarray(gradient, float)

    def _is_stationary(self, point: Array, tolerance: float) -> bool:
        size = self._sizes(point)
        flat = 1000 * self._eps * abs(self.loss) / size  # too slight for the loss ever to show
        return is_stationary(self._gradient_at, point, self._gradient, size, tolerance, flat)

    def _gradient_at(self, point: Array) -> Array:
        return self._evaluate(point)[1]

    def _along_valley(self, point: Array, values: Array, ways: Array) -> Array | None:
        """A lower point that the curvatures `values` along `ways` lead to."""
        return None

    def _conclude(self, point: Array, hints: Sequence[Array] = ()) -> Array:
        """At a stationary point: report success, unless there is a way down from it."""
        spans, seen = self._spans(point), {self.loss}

        def loss_at(near: Array) -> float:
            seen.add(loss := self._evaluate(near)[0])
            return loss

        values, ways = curvatures(self._gradient_at, point, spans, self._eps)
        hints = [*hints, *ways[values < 0][:1]]
        near = lower_nearby(loss_at, point, self.loss, spans, self._eps, hints)
        if near is None and len(seen) == 1:  # a start such as 1e-17 says nothing of the scale
            near = lower_nearby(loss_at, point, self.loss, np.maximum(spans, 1), self._eps)
        if near is None:
            near = self._along_valley(point, values, ways)
        if near is None:
            self.status = Status.CONVERGED if len(seen) > 1 else Status.FLAT
            return point
        self.loss, self._gradient = self._evaluate(near)
        return near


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
        super().__init__(params)

    def reset(self) -> None:
        self._idle = 0  # how many steps in a row have hardly moved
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

    def _downward_bends(self) -> Sequence[Array]:
        """Directions of negative curvature that the last `_direction` came across."""
        return ()

    def _advance(self, objective: Objective, resumed: bool) -> tuple[float, Array]:
        start = objective.start
        loss, gradient = self._here(resumed)
        if not (math.isfinite(loss + gradient @ gradient) or np.isfinite([loss, *gradient]).all()):
            self.status = Status.NOT_FINITE
            return loss, start
        direction = self._direction(start, gradient)
        found = None if direction is None else self._follow(start, direction)
        if found is None and self.status is None:
            if direction is not None:
                self._restart(start)
            found = self._follow(start, self._steepest(start, gradient))
        point = start
        if found is not None:
            point, self.loss, self._gradient = found.point, found.loss, found.gradient
            if self.status is None:
                self._learn(point - start, found.gradient - gradient)
        if self.status is not None:
            return loss, point
        self._idle = 0 if self._is_visible(point - start, point) else self._idle + 1
        if found is None or self._idle >= 3:
            return loss, self._settle(point, is_stuck=found is None or self._idle >= 10)
        return loss, point

    def _follow(self, start: Array, direction: Array) -> Trial | None:
        line = Line(self._evaluate, start, self.loss, self._gradient, direction, self._eps)
        if not -math.inf < line.origin.slope < 0:
            return None
        found = line.search(self.lr, self.c1, self.c2) if self.line_search else line.fixed(self.lr)
        if line.unbounded:
            self.status = Status.UNBOUNDED
        return found

    def _along_valley(self, point: Array, values: Array, ways: Array) -> Array | None:
        """Newton's step. On a narrow valley's floor the gradient is tiny far from the minimum."""
        lengths = np.nan_to_num(ways @ self._gradient / abs(values), posinf=0, neginf=0)
        step = -lengths @ ways
        if not (abs(step) > self._tolerance * self._spans(point)).any():
            return None
        line = Line(self._evaluate, point, self.loss, self._gradient, step, self._eps)
        found = line.search(1.0, self.c1, self.c2) if -math.inf < line.origin.slope < 0 else None
        if found is None or not found.loss < self.loss - 1e6 * self._eps * abs(self.loss):
            return None
        self._learn(found.point - point, found.gradient - self._gradient)
        return found.point

    def _steepest(self, point: Array, gradient: Array) -> Array:
        """A step straight downhill. Its length comes from the point, as the loss has any scale."""
        direction = -self._metric * (gradient / abs(gradient).max())
        length = min(math.sqrt(point @ point) or 1.0, 1.0)
        return np.asarray(direction * (length / np.linalg.norm(direction)))

    def _restart(self, point: Array) -> None:
        """Start again with each parameter measured by its own size, in case those differ widely."""
        size = self._sizes(point)
        self._metric = (size / size.max()) ** 2
        self._forget()

    def _settle(self, point: Array, is_stuck: bool) -> Array:
        # While steps still succeed, they may be slow rather than done: ask for full precision.
        if self._is_stationary(point, self._tolerance if is_stuck else 1000 * self._eps):
            self._idle = 0
            return self._conclude(point, self._downward_bends())
        if is_stuck:
            self.status, self._idle = Status.STALLED, 0
        elif self._idle == 3:
            self._restart(point)
        return point
