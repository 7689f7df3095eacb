"""When a method's steps have ended, try to find a lower loss anyway.

1. Take Newton's step on the measured curvature.
2. Walk along each idle direction, while the other parameters follow. That leads off a top, a
   saddle or a plateau, and along a valley.
3. Look across the jumps that the loss may have, as where a parameter is the time of a switch.

The method goes on from the first lower point. If there is none, and the gradient promises none,
it has converged. `solvers/success.py` has the whole test, of which this is the middle.
"""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from optim.numerics.box import Box, without
from optim.numerics.curvature import FAR, Curvature, Way
from optim.numerics.linear_algebra import Array

MOST_WALKS, MOST_CORRECTIONS = 16, 6
HILL = 0.1  # a walk turns back once the loss has risen by this share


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


class Outcome(NamedTuple):
    """A `lower` point to go on from, or else the `status` to stop with.

    `rises` has a row for each walk: how far the loss rose to either side, in units of `target`.
    """

    model: Curvature
    status: Status | None = None
    lower: Array | None = None
    rises: Array = np.zeros((0, 2))


def judge(model: Curvature, may_step: bool = True) -> Outcome:
    """Look for a lower loss. Without `may_step`, what Newton's step would gain does not count."""
    for _ in range(3):
        outcome = _search(model, may_step)
        if outcome.status is not Status.STALLED or not model.allow_for_noise():
            return outcome
    return _search(model, may_step)


def _search(model: Curvature, may_step: bool) -> Outcome:
    ground = model.ground
    (step, gain), (slope, is_jammed) = model.newton(model.gradient), idle_slope(model)
    # Among kinks and along edges, ever smaller gains can be had for ever.
    clearly_lower = ground.loss - model.target - 1e-3 * abs(ground.loss)
    goal = clearly_lower if is_jammed else ground.loss - model.target / 4
    if not may_step:
        goal, gain = goal - 2 * gain, 0.0

    def go_on(step: Array) -> Outcome:
        return Outcome(model, lower=ground.box.trial(ground.point, step))

    if not is_jammed and (found := _step_down(model, step, gain, 1e-3)) is not None:
        return go_on(found)
    rises = []
    for way in model.idle[:MOST_WALKS]:
        downhill = -way.step if way.step @ model.gradient > 0 else way.step
        for first in (downhill, -downhill):
            found, rise = _walk(model, first, goal)
            if found is not None:
                return go_on(found)
            rises.append(rise / model.target)
    is_stalled = slope + gain > model.target / 10
    for found in _across_jumps(model, min(goal, clearly_lower) if is_stalled else goal):
        if found is not None:
            return go_on(found)
    if not is_jammed and (found := _step_down(model, step, gain, 1e-12)) is not None:
        return go_on(found)  # last, since such short steps may only creep up to a cliff
    if is_stalled:
        return Outcome(model, Status.STALLED)
    is_held = model.held is not None and model.held.any()
    responds = len(model.bowl) or is_held or max(rises, default=0) > 1
    status = Status.CONVERGED if responds else Status.FLAT
    return Outcome(model, status, rises=np.reshape(rises, (-1, 2)))


def idle_slope(model: Curvature) -> tuple[float, bool]:
    """What the gradient promises along the idle ways, and whether kinks stand in its way."""
    kinks = sum(not model.is_curved(x) and model.extent(x.step) < 1e-2 for x in model.idle)
    if kinks == len(model.idle) == 1 and not model.is_turned:
        return 0.0, False  # a single straight kink leaves only its two sides to try
    slope = 0.0
    for way in model.idle:
        fall = abs(float(way.step @ model.gradient))
        slope += fall * min(fall / model.target, 1) if model.is_curved(way) else fall
    return slope, kinks > 0 and slope > model.target / 10


def _step_down(model: Curvature, step: Array, gain: float, least: float) -> Array | None:
    """Newton's step, shortened down to the share `least` until it lowers the loss."""
    ground, share = model.ground, 1.0
    while share * gain > 2 * model.rounding and share > least:
        if -math.inf < ground.loss_after(share * step) < ground.loss - model.rounding:
            return share * step
        share /= 4
    return None


def _walk(
    model: Curvature, step: Array, goal: float, first: float = 1e-3
) -> tuple[Array | None, float]:
    """Double a step for as long as it gains. Returns the best below `goal`, and the most rise."""
    ground, size = model.ground, model.extent(step)
    step, best, rise = step * min(first / size, 1), None, 0.0
    for _ in range(100):
        loss = ground.loss_after(step)
        rise = max(rise, loss - ground.loss)
        if 100 * model.target < loss - ground.loss < math.inf:
            step, loss = _to_the_floor(model, step, loss)
        if -math.inf < loss < goal:
            best, goal = step, loss
        elif best is not None or not math.isfinite(loss):
            break
        is_hill = loss - ground.loss > HILL * abs(ground.loss) + 100 * model.target
        if is_hill or model.extent(step) > max(FAR, size):
            break
        step = 2 * step
    return best, rise


def _to_the_floor(model: Curvature, step: Array, loss: float) -> tuple[Array, float]:
    """Newton's steps within the bowl lead from the side of a valley back down to its floor."""
    gradient, least = model.ground.gradient_after(step)[1], 0.6 * model.extent(step)
    for _ in range(MOST_CORRECTIONS):
        correction, gain = model.newton(without(model.held, gradient))
        is_back = model.extent(step + correction) < least
        if is_back or not gain > model.target + 0.1 * (loss - model.ground.loss):
            break
        following, gradient = model.ground.gradient_after(step + correction)
        if not following < loss:
            break
        step, loss = step + correction, following
    return step, loss


def _across_jumps(model: Curvature, goal: float) -> Iterator[Array | None]:
    """Move each parameter alone. Two that only move jumps also go together: it takes both the
    centre and the width of a window to move one of its edges.
    """
    yield from (_up_the_parabola(model, way, goal) for way in model.axes if model.is_curved(way))
    stairs = [x.step for x in model.axes if not model.is_curved(x) and model.extent(x.step) < 1]
    for a, b in itertools.islice(itertools.combinations(stairs, 2), MOST_WALKS):
        yield from (_walk(model, step, goal)[0] for step in (a + b, a - b, b - a, -a - b))


def _up_the_parabola(model: Curvature, way: Way, goal: float) -> Array | None:
    """Double a step to each side until the loss has doubled, or has left its parabola.

    A smooth hill flattens before it falls, so this does not lead into the next valley.
    """
    ground = model.ground
    for sign in (1, -1):
        step = sign * way.step * math.sqrt(max(1e-6 * abs(ground.loss) / model.target, 1))
        rise = 0.0
        while rise < abs(ground.loss):
            loss = ground.loss_after(step)
            if loss < ground.loss and (found := _walk(model, step, goal, math.inf)[0]) is not None:
                return found
            if not loss - ground.loss > 3 * rise:
                break
            step, rise = 2 * step, loss - ground.loss
    return None


def squared_jump(at_each: Callable[[Array], Any], box: Box, point: Array, step: Array) -> Any:
    """Σ jump² between point − step and point + step. `at_each` maps points to their residuals.

    By the mean value theorem, a continuous residual changes as its slope does somewhere on the
    way. So a change beyond all that its slopes at the ends and in the middle allow is a jump.
    """
    start, end, share = box.trial(point, -step), box.trial(point, step), 1 / 128
    places = share * np.array([[0], [1], [63.5], [64.5], [127], [128]])
    r = at_each(box.trial(start, places * (end - start)))
    first, middle, last = ((r[k + 1] - r[k]) / share for k in (0, 2, 4))
    least = np.minimum(np.minimum(first, last), middle)
    most = np.maximum(np.maximum(first, last), middle)
    jumps = np.maximum(abs(r[5] - r[0] - (most + least) / 2) - (most - least), 0.0)
    return (jumps * jumps).sum()
