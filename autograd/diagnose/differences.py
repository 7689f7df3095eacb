"""Is a claimed slope right? Central differences on a ladder of steps, with an error estimate.

No single step suits every function: a large one misses a steep or narrow feature, and a small one
drowns in rounding. So the step is halved again and again, every three neighbouring steps give one
estimate, and the estimates tell by their own disagreement how far each can be trusted.

Every quantity here is a vector, with one entry for each upstream gradient that is being tried.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

EPSILON = float(np.finfo(float).eps)
FIRST_STEP = 0.0097  # no round number, so that it does not fall in step with a periodic function
PLAIN_STEP = 3e-6  # where rounding outweighs truncation for a function of ordinary steepness
SAFETY = 10  # a disagreement counts once it is this many times the estimated error


class Verdict(NamedTuple):
    """The measured slope, and what it says about the claimed one."""

    slope: Array
    tolerance: Array
    wrong: Array  # at a kink: the claim does not even lie between the two one-sided slopes
    kinked: Array  # the slopes from the left and from the right differ
    unknown: Array  # the differences settle on nothing, as at a jump or at the edge of the domain


class Extrapolation(NamedTuple):
    """What three neighbouring steps say."""

    step: Array
    slope: Array
    bend: Array  # the slope from the right minus that from the left
    truncation: Array
    rounding: Array
    movement: Array  # how much the function changed


def compare(
    change: Callable[[float], Array],
    upstream: Array,
    claimed: Array,
    noise: Array,
    grain: Array,
    last_step: float,
) -> Verdict:
    """Judge `claimed`, the slope at 0 of `upstream @ change(t)`, where change(t) = F(t) − F(0).

    `noise` bounds the rounding error of `upstream @ F(0)`. A change below `grain` may be lost
    altogether inside a kernel, as it is in log(1 + 1e-20).
    """
    if (plain := _plain_agreement(change, upstream, claimed, noise)) is not None:
        return plain
    rungs, estimates, doubted = [], [], False
    step = FIRST_STEP
    while step >= last_step:
        right, left = change(step), change(-step)
        moved = abs(upstream) @ (abs(right) + abs(left))
        grain = np.where(moved > 0, np.minimum(grain, moved), grain)  # this much did register
        error = noise + EPSILON * moved
        rungs.append((np.full(len(claimed), step), upstream @ right, upstream @ left, error))
        step /= 2
        if len(rungs) < 3:
            continue
        estimates.append(new := _extrapolate(*map(np.array, zip(*rungs[-3:], strict=True))))
        gap, close = abs(claimed - new.slope), new.rounding + 1e-11 * abs(new.slope)
        doubted |= bool(np.any(gap > SAFETY * (new.truncation + abs(new.bend)) + close))
        # Agreement to within rounding is no accident, unless by now rounding hides everything.
        is_sharp = len(estimates) <= 8 or np.all(new.rounding <= 1e-8 * abs(claimed))
        if is_sharp and not doubted and np.all((gap <= close) & (abs(new.bend) <= 4 * close)):
            no = np.zeros(len(claimed), bool)
            return Verdict(new.slope, close, no, no, no)
        if not doubted and last_step > 1e-20 and _is_steady(estimates):
            break  # exactly on a kink; only a tiny input could still be merely beside one
    ladder = Extrapolation(*map(np.array, zip(*estimates, strict=True)))
    return _weigh(ladder._replace(rounding=ladder.rounding + 4 * grain / ladder.step), claimed)


def _plain_agreement(
    change: Callable[[float], Array], upstream: Array, claimed: Array, noise: Array
) -> Verdict | None:
    """Most claims need no ladder: one small step confirms them to rounding, and to many digits."""
    right, left = (upstream @ change(step) / step for step in (PLAIN_STEP, -PLAIN_STEP))
    slope, close = (right + left) / 2, 4 * noise / PLAIN_STEP + 1e-10 * abs(claimed)
    is_sharp = (close <= 1e-6 * abs(claimed)) & (abs(claimed - slope) <= close)
    is_smooth = abs(right - left) <= 1e-2 * abs(claimed)
    is_flat = (claimed == 0) & (right == 0) & (left == 0)
    if not (claimed.any() and np.all(is_flat | (is_sharp & is_smooth & np.isfinite(claimed)))):
        return None
    no = np.zeros(len(claimed), bool)
    return Verdict(slope, close, no, no, no)


def _is_steady(estimates: list[Extrapolation]) -> bool:
    """Whether the last six estimates are the same but for rounding."""
    last = estimates[-1]
    return len(estimates) >= 6 and all(
        np.all(abs(other.slope - last.slope) + abs(other.bend - last.bend) <= 4 * last.rounding)
        for other in estimates[-6:-1]
    )


def _extrapolate(step: Array, right: Array, left: Array, error: Array) -> Extrapolation:
    """Richardson's method: mix the steps h, h/2 and h/4 so that the leading errors cancel."""
    central = (right - left) / (2 * step)  # slope + a h² + b h⁴ + …
    second = (right + left) / step  # bend + c h + d h³ + …
    slope = (central[0] - 20 * central[1] + 64 * central[2]) / 45
    return Extrapolation(
        step=step[2],
        slope=slope,
        bend=(second[0] - 10 * second[1] + 16 * second[2]) / 7,
        truncation=abs(slope - (4 * central[2] - central[1]) / 3),
        rounding=4 * error[2] / step[2],
        movement=abs(right[0]) + abs(left[0]),
    )


def _weigh(ladder: Extrapolation, claimed: Array) -> Verdict:
    """Weigh the evidence of all the estimates, which are stacked along the first axis."""
    drift = abs(np.diff(ladder.slope, axis=0)) + abs(np.diff(ladder.bend, axis=0))
    # Errors in units of the function. One alone can be small by luck, so take the worst of four.
    # This also measures noise that the graph does not show, such as that of an iterative solver.
    residuals = (drift + ladder.truncation[:-1]) * ladder.step[:-1]
    residual = sliding_window_view(residuals, 4, axis=0).max(axis=-1)
    step, slope, bend, _, rounding, movement = (field[: len(residual)] for field in ladder)
    movement = np.fmax.accumulate(np.where(np.isfinite(movement), movement, 0))

    slack = SAFETY * residual / step + rounding + 1e-10 * abs(slope)
    settled = (residual <= 1e-3 * movement + rounding * step) & np.isfinite(slack)
    tolerance = np.where(settled, slack + abs(bend) / 2, np.inf)
    gap = np.nan_to_num(abs(claimed - slope), nan=np.inf, posinf=np.inf)
    accepts = settled & (gap <= tolerance)

    # Large steps can step over a feature, and small ones may not register. So an objection is
    # overruled by any other step that confirms the claim much more closely than the objection.
    confirmed_to = np.where(accepts, tolerance, np.inf).min(axis=0)
    objects = settled & ~accepts & (gap <= 4 * confirmed_to)
    wrong = objects.any(axis=0)

    best = np.where(wrong & ~objects, np.inf, tolerance).argmin(axis=0), np.arange(len(claimed))
    kinked = settled[best] & (abs(bend[best]) > slack[best])
    vague = FIRST_STEP * (slack - SAFETY * rounding)[best] > 0.1 * movement[-1]
    unknown = ~settled[best] | (vague & ~kinked & ~(wrong & np.isfinite(claimed)))
    return Verdict(slope[best], tolerance[best], wrong & ~unknown, kinked, unknown)
