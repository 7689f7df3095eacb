"""Slopes from central differences on a ladder of steps, with an estimate of their error.

No single step suits every function: a large one misses a steep or narrow feature, and a small one
drowns in rounding. So the step is halved again and again, every three neighbouring steps give one
estimate, and the estimates tell by their own disagreement how far each can be trusted.

`ladder` gives the estimates. `measure` takes the best of them, for the solvers, and `compare`
weighs them all against a claimed slope, for `gradcheck`. Every quantity is a vector.
"""

import math
from collections.abc import Callable, Iterator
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
    central: Array  # the plain central difference over `step`


class Measurement(NamedTuple):
    """A slope, and the length of its error."""

    slope: Array
    miss: float
    step: float  # the best for a single central difference
    error: float  # the relative error of that difference
    noise: float = 0.0  # the root mean square error of the function's own values


def ladder(
    sides: Callable[[float], tuple[Array, Array, Array]], step: float, last_step: float
) -> Iterator[Extrapolation]:
    """`sides(h)` gives F(h) − F(0), F(−h) − F(0), and a bound on their rounding error."""
    rungs = []
    while step >= last_step:
        right, left, error = sides(step)
        rungs.append((np.full(len(right), step), right, left, error))
        if len(rungs) >= 3:
            yield _extrapolate(*map(np.array, zip(*rungs[-3:], strict=True)))
        step /= 2


def length(x: Array) -> float:
    """The Euclidean norm, also where its square would overflow."""
    largest = float(abs(x).max())
    return largest * float(np.linalg.norm(x / largest)) if 0 < largest < math.inf else largest


def both_sides(change: Callable[[float], Array], step: float) -> tuple[Array, Array]:
    """change(step) and change(−step). A parabola supplies one that is outside the domain."""
    right, left = change(step), change(-step)
    if np.isfinite(right).all() and not np.isfinite(left).all():
        left = 3 * right - 8 * change(step / 2)
    elif np.isfinite(left).all() and not np.isfinite(right).all():
        right = 3 * left - 8 * change(-step / 2)
    return right, left


def measure(
    change: Callable[[float], Array], step: float, last_step: float, enough: float
) -> Measurement | None:
    """The slope of change(t) = F(t) − F(0) at 0, or None if no step shows one.

    It goes down the ladder until the relative error is `enough`, or until noise makes it grow, as
    an adaptive integrator's does long before rounding would.
    """

    def sides(step: float) -> tuple[Array, Array, Array]:
        right, left = both_sides(change, step)
        return right, left, EPSILON * (abs(right) + abs(left))

    best = None
    for new in ladder(sides, step, last_step):
        step = float(new.step[0])
        scale = length(new.movement) / (8 * step)  # a slope, which is not 0 at a minimum
        miss = length(new.truncation) + length(new.bend) / 5 + length(new.rounding)
        if scale == 0:
            break
        if best is not None and not miss < 3 * best.miss:
            return best._replace(noise=miss * step / math.sqrt(len(new.slope)))
        if miss < min(0.03 * scale, best.miss if best else math.inf):  # or the step is too long
            # A single difference errs by `coarse`, which falls as h², and by noise, as 1 / h.
            coarse = length(new.central - new.slope)
            shorter = min((miss / (coarse or miss)) ** (1 / 3), 1.0)
            best = Measurement(new.slope, miss, shorter * step, miss / shorter / scale)
            if miss < enough * scale:
                break
    return best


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

    def sides(step: float) -> tuple[Array, Array, Array]:
        nonlocal grain
        right, left = change(step), change(-step)
        moved = abs(upstream) @ (abs(right) + abs(left))
        grain = np.where(moved > 0, np.minimum(grain, moved), grain)  # this much did register
        return upstream @ right, upstream @ left, noise + EPSILON * moved

    estimates, doubted = [], False
    for new in ladder(sides, FIRST_STEP, last_step):
        estimates.append(new)
        gap, close = abs(claimed - new.slope), new.rounding + 1e-11 * abs(new.slope)
        doubted |= bool(np.any(gap > SAFETY * (new.truncation + abs(new.bend)) + close))
        # Agreement to within rounding is no accident, unless by now rounding hides everything.
        is_sharp = len(estimates) <= 8 or np.all(new.rounding <= 1e-8 * abs(claimed))
        if is_sharp and not doubted and np.all((gap <= close) & (abs(new.bend) <= 4 * close)):
            no = np.zeros(len(claimed), bool)
            return Verdict(new.slope, close, no, no, no)
        if not doubted and last_step > 1e-20 and _is_steady(estimates):
            break  # exactly on a kink; only a tiny input could still be merely beside one
    stack = Extrapolation(*map(np.array, zip(*estimates, strict=True)))
    return _weigh(stack._replace(rounding=stack.rounding + 4 * grain / stack.step), claimed)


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
        central=central[2],
    )


def _weigh(stack: Extrapolation, claimed: Array) -> Verdict:
    """Weigh the evidence of all the estimates, which are stacked along the first axis."""
    drift = abs(np.diff(stack.slope, axis=0)) + abs(np.diff(stack.bend, axis=0))
    # Errors in units of the function. One alone can be small by luck, so take the worst of four.
    # This also measures noise that the graph does not show, such as that of an iterative solver.
    residuals = (drift + stack.truncation[:-1]) * stack.step[:-1]
    residual = sliding_window_view(residuals, 4, axis=0).max(axis=-1)
    step, slope, bend, _, rounding, movement, _ = (field[: len(residual)] for field in stack)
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
