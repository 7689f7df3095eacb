"""Success means that no ordinary further effort lowers the loss noticeably.

When a method's steps have ended, the effort is this, and the first lower point ends it:

1. Newton's step, a walk along each idle direction, and a look across jumps. The method itself does
   that, with `numerics/convergence.py`.
2. A restart: a new optimizer sets out from the answer, as it would for a careful user.

If neither gains, the point is a minimum, unless a direction is idle only here: then it lies on a
plateau, as when a peak has left the data. A redundant parameter is idle everywhere.

Most fits need none of this. Where J has full rank no direction is idle. And where the residuals do
not jump, and the loss rises in each direction as JᵀJ says, a restart would take the very step that
has just gained nothing. `is_clear_minimum` checks that, for a call a parameter and three more.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from optim.numerics.curvature import MOST_AXES, Curvature, patternless
from optim.numerics.linear_algebra import Array, Mask
from optim.second_order.closure import ClosureOptimizer
from optim.second_order.gauss_newton import Linearization
from optim.second_order.levenberg_marquardt import LevenbergMarquardt
from optim.solvers.function import Function
from optim.solvers.result import MOST_RECORDED, Trajectory
from optim.solvers.stepwise import Stepwise

Method = TypeVar("Method", bound=ClosureOptimizer)

NOTICEABLE = 1e-9  # the share of the loss that a restart has to gain
PATIENCE = 200  # iterations in which it has to, and ten more for each parameter


def after_restart(
    opt: Method, make: Callable[[], Method], steps: Callable[[Method], Iterator[float]]
) -> Method:
    """A new optimizer, if it has lowered the loss from where `opt` has converged; else `opt`."""
    if opt.outcome is None or opt.has_vanished or isinstance(opt, Stepwise):
        return opt  # JᵀJ has shown that it would not move; or `tol` says where to stop
    model, answer = opt.outcome.model, opt.parameters.vector()
    goal = opt.loss - NOTICEABLE * abs(opt.loss) - model.target
    # With many parameters only some directions were probed, and a saddle may fall off in another.
    # Symmetry holds a method on it, so one that starts beside it leaves.
    sizes = np.maximum(model.spans, np.median(model.spans))
    beside = model.ground.box.trial(answer, 1e-3 * sizes * patternless(answer.size))
    for start in [answer, beside] if answer.size > MOST_AXES else [answer]:
        opt.parameters.assign(start)
        (again := make()).is_on_trial = True
        losses = itertools.islice(steps(again), PATIENCE + 10 * answer.size)
        if any(-math.inf < loss < goal for loss in losses):
            again.is_on_trial, again.status = False, None
            return again
    opt.parameters.assign(answer)
    return opt


@np.errstate(all="ignore")
def is_plateau(opt: ClosureOptimizer, function: Function, history: Trajectory) -> bool:
    """Whether the loss has fewer directions where `opt` has ended than elsewhere, as on its way."""
    if opt.outcome is None or abs(opt.loss) <= opt.outcome.model.target:
        return False  # it curves up on all sides, or no fit is better than an exact one
    if getattr(opt, "weight_decay", None):
        return False  # a network with an idle unit is at a minimum all the same
    model, rises = opt.outcome.model, opt.outcome.rises
    is_level = rises.min(axis=1) < 1
    if (is_level & (rises.max(axis=1) > 100)).any():
        return True  # the edge of one: level to one side only
    point = model.ground.point
    free = np.ones(point.size, bool) if model.held is None else ~model.held
    dead = np.zeros(point.size, bool)  # the parameters that are level by themselves
    for way in model.axes:
        dead[way.step != 0] |= np.count_nonzero(way.step) == 1 and abs(way.rise) < model.target / 2
    lost, has_axes = dead.sum(), free.sum() <= MOST_AXES
    if isinstance(opt, LevenbergMarquardt) and opt.model is not None:
        # The rank of J counts combinations too, such as a level valley that bends.
        bent = [way.step for way in model.idle if model.is_curved(way)]
        lost = is_level.sum() + sum(opt.model.stretch(x) < 0.005 * model.target for x in bent)
        lost = lost if has_axes else max(lost, free.sum() - opt.model.rank(1e-11, free))
    if has_axes and not lost:
        return False
    dead |= free & _has_no_slope(model, free * (abs(point) if has_axes else model.spans))
    if not has_axes and dead.any():  # one that has stayed near 0 shows its slope only further off
        lost = max(lost, (dead & _has_no_slope(model, free * model.spans.max())).sum())
    path = history.x if point.size <= MOST_RECORDED else function.origin[None]
    for other in _elsewhere(model, path, dead) if lost else ():
        other = function.box.trial(np.where(free, other, point), 0 * point)
        try:
            if _has_more_directions(opt, function, other, free, free.sum() - lost):
                return True
        except (ArithmeticError, ValueError):  # outside the function's domain
            continue
    return False


def _has_no_slope(model: Curvature, sizes: Array) -> Mask:
    """Beside a minimum, every parameter that acts has a slope."""
    slopes = model.ground.gradient_after(1e-3 * sizes * patternless(sizes.size))[1]
    return abs(slopes) * sizes < model.rounding


def _has_more_directions(
    opt: ClosureOptimizer, function: Function, point: Array, free: Mask, count: int
) -> bool:
    """Whether more than `count` directions change the loss at a point."""
    if isinstance(opt, LevenbergMarquardt) and opt.model is not None:
        there = Linearization(opt.model.residuals, point, first=False)
        loss, gradient, columns = there.loss + 0 * there.largest, there.gradient, there.columns
    else:
        function.move(point)
        there, (loss, gradient), columns = None, function.gradient(), 0 * point
    if not np.isfinite(loss):
        return False
    if (inert := opt.inert(point, loss, gradient, columns)) is not None:
        free = free & ~inert
    # A loose tolerance, so that a borderline rank does not count as a change.
    tolerance = max(1e-3, 10 * function.accuracy.error) if function.reason else 1e-7
    return free.sum() > count and (there is None or there.rank(tolerance, free) > count)


def _elsewhere(model: Curvature, path: Array, dead: Mask) -> Iterator[Array]:
    """Points that may lie off the plateau, even if the whole path is on it."""
    point = model.ground.point
    yield from path[:: len(path) // 8 + 1]
    yield from (1e-3 * point, 1e-6 * point)  # for parameters that have run off together
    for size in np.logspace(-9, 9, 7) if dead.any() else ():
        yield np.where(dead, size, point)  # a peak as wide as it is far off reaches the data
    for chosen in np.flatnonzero(dead)[:MOST_AXES]:
        for factor in (0.0, 1e3, 1e6):
            yield np.where(np.arange(point.size) == chosen, factor * point, point)
    # Of what moves most along an idle way, one may be the width of a peak that has shrunk.
    leading = [i for way in model.idle for i in np.argsort(-abs(way.step / model.spans))[:3]]
    for chosen in dict.fromkeys(leading):
        yield np.where(np.arange(point.size) == chosen, 30 * point, point)
