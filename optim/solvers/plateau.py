"""Tell a minimum from a plateau, where part of the model has stopped acting.

A peak that lies off the data, or has shrunk onto one point, leaves directions in which the loss
does not change. So does a redundant parameter, but that one is redundant everywhere.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optim.numerics.convergence import Survey
from optim.numerics.linear_algebra import Array, Mask
from optim.second_order.closure import ClosureOptimizer
from optim.second_order.gauss_newton import Linearization
from optim.second_order.levenberg_marquardt import LevenbergMarquardt
from optim.solvers.function import Function


def is_plateau(opt: ClosureOptimizer, function: Function, path: Array) -> bool:
    """Whether the loss has fewer directions where `opt` has ended than elsewhere, as on `path`."""
    survey = opt.survey
    if survey is None or abs(survey.loss) <= survey.target:
        return False  # it curves up on all sides, or no fit is better than an exact one
    if survey.is_edge:
        return True
    point = survey.point
    free = np.ones(point.size, bool) if survey.held is None else ~survey.held
    idle = survey.idle
    model = opt.model if isinstance(opt, LevenbergMarquardt) else None
    lost = int(idle.sum()) if model is None else survey.level + _bent_valleys(survey, model)
    for other in _elsewhere(point, path, idle) if lost else ():
        other = function.box.trial(np.where(free, other, point), 0 * point)
        try:
            if model is None:
                function.move(other)
                loss, gradient = function.gradient()
                acting = int(np.sum(free & ~_inert(opt, other, loss, gradient, 0 * point)))
            else:
                there = Linearization(model.residuals, other, first=False)
                loss = there.loss + there.largest
                # A loose tolerance, so that a borderline rank does not count as a change.
                chosen = free & ~_inert(opt, other, there.loss, there.gradient, there.columns)
                acting = (
                    there.rank(max(1e-7, 10 * function.precision**0.5), chosen)
                    if np.isfinite(loss)
                    else 0
                )
        except (ArithmeticError, ValueError):  # outside the function's domain
            continue
        if np.isfinite(loss) and free.sum() - acting < lost:
            return True
    return False


def _inert(opt: ClosureOptimizer, point: Array, *local: Array | float) -> Mask:
    found = opt.inert(point, *local)  # type: ignore[arg-type]
    return np.zeros(point.size, bool) if found is None else found


def _bent_valleys(survey: Survey, model: Linearization) -> int:
    """The ways that J does not see, and on which the loss rises only because the valley bends."""
    effects = sum((moved := jacobian @ survey.bowl.T).T @ moved for _, jacobian in model.blocks())
    values, vectors = np.linalg.eigh(effects)
    unseen = vectors.T[values < 0.005 * survey.target] @ survey.bowl
    return sum(survey.measure(2 * way).rise > 8 * survey.measure(way).rise for way in unseen)


def _elsewhere(point: Array, path: Array, idle: Mask) -> Iterator[Array]:
    """Points that may lie off the plateau, even if the whole path is on it."""
    yield from path[:: len(path) // 8 + 1]
    yield from (1e-3 * point, 1e-6 * point)  # for parameters that have run off together
    for chosen in np.eye(point.size, dtype=bool)[idle]:
        for factor in (0.0, 1e3, 1e6):
            yield np.where(chosen, factor * point, point)
