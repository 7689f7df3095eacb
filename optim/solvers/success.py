"""Success means that no ordinary further effort lowers the loss noticeably.

When a method's steps have ended, the effort is this, and the first lower point ends it:

1. Newton's step, a walk along each idle direction, and a look across jumps. The method itself does
   that, with `numerics/convergence.py`. Among many parameters it only samples the directions, so
   this is done again for those parameters that can stand in for each other.
2. A restart: a new optimizer sets out from the answer, as it would for a careful user. Where the
   loss is level, others set out from further along that level.

If neither gains, the point is a minimum, unless a direction is idle only here: then it lies on a
plateau, as when a peak has left the data. A redundant parameter is idle everywhere.

Most fits need none of this. Where J has full rank no direction is idle. And where the residuals do
not jump, and the loss rises in each direction as JᵀJ says, a restart would take the very step that
has just gained nothing. `is_clear_minimum` checks that, for a call a parameter and three more.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from optim.numerics.convergence import MOST_WALKS, Outcome, judge
from optim.numerics.curvature import MOST_AXES, Curvature, patternless
from optim.numerics.linear_algebra import Array, Mask
from optim.second_order.closure import ClosureOptimizer
from optim.second_order.gauss_newton import Linearization
from optim.solvers.function import Function
from optim.solvers.result import MOST_RECORDED, Trajectory
from optim.solvers.stepwise import Stepwise

Method = TypeVar("Method", bound=ClosureOptimizer)

NOTICEABLE = 1e-9  # the share of the loss that a restart has to gain
PATIENCE = 200  # iterations in which it has to, and ten more for each parameter
MOST_COMPARED = 1000  # parameters; to compare them all takes a gradient for each


def after_restart(
    opt: Method, make: Callable[[], Method], steps: Callable[[Method], Iterator[float]]
) -> Method:
    """A new optimizer, if it has lowered the loss from where `opt` has converged; else `opt`."""
    if opt.outcome is None or opt.has_vanished or isinstance(opt, Stepwise):
        return opt  # JᵀJ has shown that it would not move; or `tol` says where to stop
    answer = opt.parameters.vector()
    goal = opt.loss - NOTICEABLE * abs(opt.loss) - opt.outcome.model.target
    opt.outcome, has_rank = _closer_look(opt, opt.outcome), opt.model is not None
    # Walks go by the sizes that the parameters have had, so a new optimizer's own may find more.
    walks_again = opt.outcome.model.idle and not has_rank and answer.size <= MOST_AXES
    for start in (starts := [answer]):
        opt.parameters.assign(start)
        (again := make()).is_on_trial = not (walks_again and start is answer)
        losses = itertools.islice(steps(again), PATIENCE + 10 * answer.size)
        if any(-math.inf < loss < goal for loss in losses):
            again.is_on_trial, again.status = False, None
            return again
        if start is answer:
            with np.errstate(all="ignore"):
                starts += _other_starts(again.outcome or opt.outcome, has_rank)
    opt.parameters.assign(answer)
    return opt


@np.errstate(all="ignore")
def _closer_look(opt: ClosureOptimizer, outcome: Outcome) -> Outcome:
    """Among many parameters, judge again along those that make the Hessian nearly singular."""
    model, linear = outcome.model, opt.model
    if not MOST_AXES < len(model.spans) <= MOST_COMPARED or opt.weight_decay:
        return outcome
    if linear is None:
        hessian = np.array([model.change(step) for step in np.diag(1e-7 * model.spans)])
        hessian = np.nan_to_num(hessian * model.spans, posinf=0, neginf=0)
    else:
        hessian = np.asarray(sum(jacobian.T @ jacobian for _, jacobian in linear.blocks()))
    acting = np.flatnonzero(hessian.diagonal())
    units = abs(hessian.diagonal()[acting]) ** 0.5
    values, vectors = np.linalg.eigh(hessian[np.ix_(acting, acting)] / units / units[:, None])
    shares = (vectors[:, abs(values) < 1e-5] ** 2).sum(axis=1)
    axes = [acting[i] for i in np.argsort(-shares)[:MOST_AXES] if shares[i] > 1e-8]
    closer = judge(opt.curvature(model.ground, model.noise, axes)) if axes else outcome
    return closer if closer.lower is not None or closer.model.idle else outcome


def _other_starts(outcome: Outcome, has_rank: bool) -> Iterator[Array]:
    model, ground, point = outcome.model, outcome.model.ground, outcome.model.ground.point
    if outcome.lower is not None:
        yield outcome.lower
    if point.size > MOST_AXES:
        # A saddle may fall off in a direction that was not probed. Symmetry holds a method on it,
        # so one that starts beside it leaves.
        sizes = np.maximum(model.spans, np.median(model.spans))
        yield ground.box.trial(point, 1e-3 * sizes * patternless(point.size))
    # A combination of parameters may be idle here, or everywhere. The rank of J tells which. With
    # only a loss it takes a search: much further on, and nearer to 0, since parameters that have
    # run off together leave only their ratios to act.
    ways = [way.step / model.extent(way.step) for way in model.idle[:MOST_WALKS]]
    if has_rank or not (ways := [way for way in ways if np.count_nonzero(way) > 1]):
        return
    moving = (abs(np.array(ways)) > 1e-4 * model.spans).any(axis=0)
    rays = [np.outer(side * 2.0 ** np.arange(7, 17), way) for way in ways for side in (1, -1)]
    for staying in [-1, *np.flatnonzero(moving)[:MOST_AXES]]:
        shrinking = point * moving * (np.arange(point.size) != staying)
        rays.append(np.outer(0.5 ** np.arange(1, 50) - 1, shrinking))
    for ray in rays:
        rises = (ground.loss_after(step) - ground.loss for step in ray)
        level = list(itertools.takewhile(lambda rise: rise < 100 * model.target, rises))
        if min(level, default=0) < -100 * model.target:
            yield ground.box.trial(point, ray[np.argmin(level)])
    yield ground.box.trial(np.where(moving, np.sign(point), point), 0 * point)


@np.errstate(all="ignore")
def is_plateau(opt: ClosureOptimizer, function: Function, history: Trajectory) -> bool:
    """Whether the loss has fewer directions where `opt` has ended than elsewhere, as on its way."""
    if opt.outcome is None or abs(opt.loss) <= opt.outcome.model.target:
        return False  # it curves up on all sides, or no fit is better than an exact one
    if opt.weight_decay:
        return False  # a network with an idle unit is at a minimum all the same
    model, rises = opt.outcome.model, opt.outcome.rises
    is_level = rises.min(axis=1) < 1
    if (is_level & (rises.max(axis=1) > 100)).any():
        return True  # the edge of one: level to one side only
    point = model.ground.point
    free = np.ones(point.size, bool) if model.held is None else ~model.held
    # A parameter is dead if it does nothing by itself. One near 0 shows its slope only further off.
    if (rank := free.sum()) > MOST_AXES:
        dead = free & _has_no_slope(model, free * model.spans)
        dead &= _has_no_slope(model, free * model.spans.max())
    else:
        level = [way.step for way in model.axes if abs(way.rise) < model.target / 2]
        dead = np.max(np.abs([0 * point, *level]), axis=0) > model.spans  # no jump ends it
    if opt.model is not None:
        # The rank of J counts combinations too, such as a level valley that bends.
        bent = [way.step for way in model.idle if model.is_curved(way)]
        rank -= sum(opt.model.stretch(step) < 0.005 * model.target for step in bent)
        rank -= is_level.sum()
        rank = min(rank, opt.model.rank(1e-11, free)) if free.sum() > MOST_AXES else rank
    # A loose tolerance, so that a borderline rank does not count as a change.
    tolerance = max(1e-3, 10 * function.accuracy.error) if function.reason else 1e-7
    path = history.x if point.size <= MOST_RECORDED else function.origin[None]
    for other in _elsewhere(model, path, dead) if dead.any() or rank < free.sum() else ():
        other = function.box.trial(np.where(free, other, point), 0 * point)
        with contextlib.suppress(ArithmeticError, ValueError):  # outside the function's domain
            if opt.model is None:
                function.move(other)
                there, (loss, gradient), columns = None, function.gradient(), 0 * point
            else:
                there = Linearization(opt.model.residuals, other, first=False)
                loss, gradient, columns = there.loss, there.gradient, there.columns
            if np.isfinite(loss + columns.max()):
                inert = opt.inert(other, loss, gradient, columns)
                acting = free if inert is None else free & ~inert
                if (dead & acting).any() or (there and there.rank(tolerance, acting) > rank):
                    return True
    return False


def _has_no_slope(model: Curvature, sizes: Array) -> Mask:
    """Beside a minimum, every parameter that acts has a slope."""
    slopes = model.ground.gradient_after(1e-3 * sizes * patternless(sizes.size))[1]
    return abs(slopes) * sizes < model.rounding


def _elsewhere(model: Curvature, path: Array, dead: Mask) -> Iterator[Array]:
    """Points that may lie off the plateau, even if the whole path is on it."""
    point = model.ground.point
    yield from path[:: len(path) // 8 + 1]
    yield from (1e-3 * point, 1e-6 * point)  # for parameters that have run off together
    faint = dead | _has_no_slope(model, abs(point))
    for size in np.logspace(-15, 15, 11) if faint.any() else ():
        yield np.where(faint, size, point)  # a peak as wide as it is far off reaches the data
    # One parameter may be to blame, such as the width of a peak that has shrunk.
    leading = [i for way in model.idle for i in np.argsort(-abs(way.step / model.spans))[:3]]
    for chosen in dict.fromkeys([*np.flatnonzero(dead)[:MOST_AXES], *leading]):
        for factor in (0.0, 30, 1e3, 1e6) if dead[chosen] else (30,):
            yield np.where(np.arange(point.size) == chosen, factor * point, point)
