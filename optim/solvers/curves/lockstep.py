"""Levenberg-Marquardt's own step as a pure function: to be compiled, or run on many fits at once.

`attempt` and `is_clear_minimum` are the optimizer's. Only the linear algebra differs: LAPACK takes
one matrix at a time, and a few parameters need no more than elimination. Many fits lie along the
last axis of every array. One that does not end at a clear minimum here goes to the optimizer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from autograd import jacfwd, vmap
from autograd.base.mode import current_mode
from optim.numerics.box import Box, without
from optim.numerics.convergence import squared_jump
from optim.numerics.linear_algebra import Array, Mask
from optim.numerics.robust import Robust
from optim.second_order.damping import (
    FASTEST,
    FEW,
    FIRST,
    Damping,
    LinearModel,
    attempt,
    is_clear_minimum,
    may_be,
    relative_units,
)
from optim.second_order.derivatives import numbers_of
from optim.solvers.curves.measurements import residuals
from optim.solvers.curves.result import CurveFit

MOST_TRIALS = 100
SMALLEST_PIVOT = 1e-9  # as a share of its diagonal entry: seven digits of the errors remain


class Task(NamedTuple):
    """One fit. `start` has all of the model's parameters, and `free` says which of them move."""

    model: Callable[..., Any]
    free: tuple[bool, ...]
    box: Box
    robust: Robust | None
    start: Array
    x: Any
    y: Array
    whitener: Array | None
    kept: Any = None  # the places of the y that are not missing

    def misfit(self, point: Array) -> Any:
        moving = (point[k] for k in range(len(point)))
        p = {i: next(moving) if free else self.start[i] for i, free in enumerate(self.free)}
        return np.ravel(residuals(p, self.model, self.x, self.y, self.whitener, self.kept))

    def _linear(self, point: Array) -> tuple[Array, Array]:
        """r and Jᵀ, softened by any robust loss."""
        r, rows = self.misfit(point), jacfwd(self.misfit)(point).T
        if self.robust is None:
            return r, rows
        r, slopes = self.robust.softened(r)
        return r, rows * slopes

    def _softened(self, point: Array) -> Any:
        r = self.misfit(point)
        return r if self.robust is None else self.robust.softened(r)[0]

    def total(self, point: Array) -> Any:
        return ((r := self._softened(point)) * r).sum()

    def jump(self, point: Array, step: Array) -> Any:
        def in_turn(points: Array) -> list[Any]:
            return [self._softened(points[k]) for k in range(len(points))]

        # A model that is mapped over fits can be mapped over points too, which is less to compile.
        at_each = vmap(self._softened) if current_mode().batches else in_turn
        return squared_jump(at_each, self.box, point, step)

    def linearized(self, point: Array) -> tuple[Any, Array, Array]:
        """rᵀr, Jᵀr and JᵀJ."""
        r, rows = self._linear(point)
        return (r * r).sum(), (rows * r).sum(axis=-1), (rows[:, None] * rows).sum(axis=-1)

    def pull(self, point: Array, near: Array) -> Any:
        """Jᵀ times the change of the residuals from `point` to `near`."""
        r, rows = self._linear(point)
        return (rows * (self._softened(near) - r)).sum(axis=-1)

    def curvature(self, point: Array) -> Any:
        """JᵀJ, with each row counted by the curvature of its robust loss."""
        assert self.robust is not None
        rows = jacfwd(self.misfit)(point).T * self.robust.stiffness(self.misfit(point))
        return (rows[:, None] * rows).sum(axis=-1)

    def of(self, method: Callable[..., Any], *points: Array) -> Any:
        return method(self, *points)


class Tasks(Protocol):
    """One fit or many. `of` calls a method of `Task` for each, at its own points."""

    @property
    def box(self) -> Box: ...

    @property
    def robust(self) -> Robust | None: ...

    def of(self, method: Callable[..., Any], *points: Array) -> Any: ...


# A fit's state is one vector: the point, the damping's units, and then these.
MU, GROWTH, AIMED, TOTAL, IS_TAKEN, IS_OVER = range(-6, 0)  # TOTAL is from before the last trial


class SmallModel(LinearModel):
    """The linear model of a fit of a few parameters, or of many such fits."""

    def __init__(self, tasks: Tasks, state: Array) -> None:
        size = (len(state) - 6) // 2
        self.tasks, self.point = tasks, state[:size]
        self.eye = np.eye(size).reshape(size, size, *[1] * (state.ndim - 1))
        self.total, self.slope, self.gram = tasks.of(Task.linearized, self.point)
        self.columns = self._diagonal(self.gram)
        self.held = tasks.box.held(self.point, -self.slope)
        self.weigh_rounding()

    @staticmethod
    def dot(first: Any, second: Any) -> Any:
        return (first * second).sum(axis=0)

    def _diagonal(self, matrix: Array) -> Array:
        return np.stack([matrix[k, k] for k in range(len(matrix))])

    def _inverse_root(self, matrix: Array) -> tuple[Array, Array]:
        """W with W · matrix · Wᵀ = I, and the pivots, by elimination."""
        root, below = self.eye, np.cumsum(self.eye, axis=1) - self.eye
        for k in range(len(matrix) - 1):
            factors = (below[k] * matrix[k] / matrix[k, k])[:, None]
            matrix, root = matrix - factors * matrix[k], root - factors * root[k]
        pivots = self._diagonal(matrix)
        return root / np.sqrt(pivots)[:, None], pivots

    def total_at(self, point: Array) -> Any:
        return self.tasks.of(Task.total, point)

    def jump(self, step: Array) -> Any:
        return self.tasks.of(Task.jump, self.point, step)

    def stretch(self, step: Array) -> Any:
        return self.dot(self.dot(self.gram, step[:, None]), step)

    def _solved(self, vector: Array) -> Any:
        return -self.dot(self._root, (self._root * vector).sum(axis=1)[:, None])

    def solve(self, shift: Any, pull: Array | None) -> Any:
        self._root, _ = self._inverse_root(self.gram + self.eye * shift)
        return self._solved(self.slope if pull is None else self.slope + pull)

    def correction(self, near: Array) -> Any:
        expected = self.dot(self.gram, (near - self.point)[:, None])
        return self._solved(self.tasks.of(Task.pull, self.point, near) - expected)

    def ways(self, gram: Array, held: Mask | None = None) -> tuple[Array, Any]:
        """The inverse root of a matrix such as JᵀJ, and whether it has enough digits."""
        gram = gram if held is None else gram + self.eye * self.pins(held)
        root, pivots = self._inverse_root(gram)
        return without(held, root), (pivots > SMALLEST_PIVOT * self._diagonal(gram)).all(axis=0)


def begun(point: Array) -> Array:
    """The state before the first trial, which a μ of 0 marks."""
    state = np.zeros((2 * len(point) + 6, *point.shape[1:]))
    state[: len(point)], state[GROWTH], state[AIMED] = point, 2.0, np.inf
    return state


def advanced(tasks: Tasks, state: Array) -> Array:
    """The state after one more trial."""
    model, is_first = SmallModel(tasks, state), state[MU] == 0
    units, mu = state[len(model.point) : MU], state[MU]
    if may_be(is_first):
        units = np.where(is_first, relative_units(model, abs(model.point)), units)
        mu = np.where(is_first, FIRST * (model.columns / units).max(axis=0), mu)
    damping = Damping(mu, state[GROWTH], state[AIMED])
    trial = attempt(model, tasks.box, damping, units, model.held, True, FASTEST)
    is_over = trial.is_last | ~np.isfinite(model.rounding) | ~(mu > 0)
    numbers = np.stack([*trial.damping, model.total, 1.0 * trial.is_taken, 1.0 * is_over])
    return np.concatenate([trial.point, units, numbers])


def arrived(tasks: Tasks, state: Array) -> tuple[Any, Any, Array]:
    """Whether it is a clear minimum, the loss, and W with WᵀW = (JᵀJ)⁻¹."""
    model = SmallModel(tasks, state)
    ways, is_regular = model.ways(model.gram, model.held)
    is_clear = is_regular & is_clear_minimum(model, tasks.box, ways)
    if tasks.robust is not None:
        ways, is_regular = model.ways(tasks.of(Task.curvature, model.point))
    elif model.held is not None:
        ways, is_regular = model.ways(model.gram)
    return is_clear & is_regular, model.total, ways


def suits(fit: CurveFit) -> bool:
    """Whether more fits like this one can run here."""
    return fit.ops > 0 and not fit.finite_differences and fit.layout.free.sum() <= FEW


def confirms(task: Task, point: Array, total: float) -> bool:
    """Whether a plain call of the model gives the loss that compiled code found."""
    plain = float(numbers_of(task.total(point)))
    if abs(plain - total) <= 1e-9 * total:
        return True
    scale = np.max(abs(task.y)) * (1.0 if task.whitener is None else np.max(abs(task.whitener)))
    return bool(abs(math.sqrt(plain) - math.sqrt(total)) <= 1e-14 * scale * math.sqrt(task.y.size))
