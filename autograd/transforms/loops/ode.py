"""`odeint`: the Runge-Kutta method of Dormand and Prince, of order 5, with adaptive steps.

Between two times, one loop finds steps that meet the tolerance. If a derivative is wanted, a second
one takes those steps again, so it is that of the accepted steps, in either mode and at any order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.kinds import Shaped
from autograd.base.mode import changed_mode, current_mode
from autograd.base.symbolic import Numeric, has_derivative, shape_of
from autograd.base.tree import tree_map
from autograd.graph.state import data_of
from autograd.ops import logic, reductions, shapes
from autograd.ops.elementwise import maximum, minimum, where
from autograd.transforms.loops.body import anywhere, like
from autograd.transforms.loops.row import Extent
from autograd.transforms.loops.scan import announce, called, run_loop

# Each stage's time within a step, and its weights for the earlier slopes. The last is the step.
STAGES = (
    (1 / 5, (1 / 5,)),
    (3 / 10, (3 / 40, 9 / 40)),
    (4 / 5, (44 / 45, -56 / 15, 32 / 9)),
    (8 / 9, (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729)),
    (1.0, (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656)),
)
STEP = (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84)
ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
TOLERANCE, MOST_STEPS = 1.49012e-8, 5000
NUDGE = 1e-5  # how far off the neighbouring solution starts, relatively
EXPLODES, STIFF, TOO_QUICK = 1.0, 2.0, 3.0
FAILURES = {
    EXPLODES: "its steps have shrunk to nothing, because the solution explodes there or f is not "
    "finite. Check f and its arguments, or end earlier.",
    STIFF: "the system is stiff, and has forced {} tiny steps. Raise mxstep, or take the fastest "
    "variables to be at their equilibrium.",
    TOO_QUICK: "{} steps did not reach the next time, because the system is stiff or changes "
    "quickly. Raise mxstep, add times in between, or loosen rtol and atol.",
}
Slope = Callable[[Numeric, Numeric], Numeric]


class IntegrationError(ArithmeticError):
    """`odeint` cannot reach a time, because the system is stiff or its solution is not finite."""


class _Progress(NamedTuple):
    """What goes on from step to step, besides the solution."""

    h: Numeric  # the length of the next step
    offset: Numeric  # from the solution to its neighbour, or None
    held_back: Numeric = 0.0  # the steps so far that stability has limited, and not accuracy
    failure: Numeric = 0.0  # one of FAILURES, or 0
    time: Numeric = 0.0


def odeint(
    f: Callable[..., Any],
    y0: Any,
    t: Any,
    args: Sequence[Any] = (),
    *,
    rtol: Any = None,
    atol: Any = None,
    hmax: float = 0.0,
    mxstep: int = 0,
    tfirst: bool = False,
) -> Any:
    """Solve y' = f(y, t, *args) from y(t[0]) = y0, as SciPy's `odeint` does. Row i is y(t[i]).

    It can be differentiated in `y0`, `t`, `args` and whatever `f` uses, and compiled. Each step's
    error stays below atol + rtol·|y|, which both default to 1.49e-8. No step is longer than a
    positive `hmax`. `mxstep` (5,000) limits the steps between two times, and those that
    stiffness forces in all. Past it, or if y explodes, there is an `IntegrationError`.

    >>> from autograd import grad
    >>> decayed = lambda k: odeint(lambda y, t: -k * y, 2.0, [0.0, 1.0])[-1, 0]
    >>> print(f"{decayed(1.0):.6f} {grad(decayed)(1.0):.6f}")
    0.735759 -0.735759
    """
    if not isinstance(args, tuple | list):
        raise TypeError("odeint's args must be a tuple; for a single one, write args=(a,)")
    announce(mxstep or MOST_STEPS)
    y0, t = (like(as_operand(x), np.empty(0)) for x in (y0, t))
    y0 = y0 if shape_of(y0) else shapes.reshape(y0, (1,))
    if len(shape_of(t)) != 1 or not len(t):
        raise ValueError(
            f"odeint needs a list of times, the start first, but t has shape {t.shape}"
        )
    rtol, atol = (TOLERANCE if x is None else data_of(as_operand(x)) for x in (rtol, atol))
    if anywhere(logic.invert(logic.isfinite(data_of(t)))):
        raise ValueError("odeint needs finite times")
    if anywhere((rtol < 0) | (atol < 0) | (rtol + atol == 0)) or hmax < 0 or mxstep < 0:
        raise ValueError(
            "odeint needs rtol, atol, hmax and mxstep of 0 or more, and some tolerance"
        )

    def slope_with(args: Sequence[Any]) -> Slope:
        def slope(y: Numeric, time: Numeric) -> Numeric:
            found = as_operand(f(time, y, *args) if tfirst else f(y, time, *args))
            if shape_of(found) != y0.shape and np.size(found) != y0.size:
                raise ValueError(f"f returns shape {shape_of(found)} for a y of shape {y0.shape}")
            return found if shape_of(found) == y0.shape else shapes.reshape(found, y0.shape)

        return slope

    slope, span = slope_with(args), data_of(reductions.max(t) - reductions.min(t))
    with np.errstate(all="ignore"):
        inputs = (y0, t, called(slope, y0, t[0]))
    differentiated = current_mode().recording and any(map(has_derivative, inputs))
    longest = hmax or np.inf
    if differentiated:  # a force that is zero, but not its derivative, leaves no error to steer by
        longest = minimum(longest, span / 32)
    search = _Search(slope, rtol, atol, longest, mxstep or MOST_STEPS)
    if differentiated:
        search.neighbour = slope_with(tree_map(_nudged, args))

    def interval(carry: Any, times: Any) -> tuple[Any, Numeric]:
        (y, progress), (start, end) = carry, times
        bounds = data_of(start), data_of(end)
        with changed_mode(recording=False):
            reached, progress, count, steps = search.run(data_of(y), *bounds, progress)
        if current_mode().tracer is None:
            _check(progress, search.most)
        length = end - start

        def again(y: Numeric, step: Any) -> tuple[Numeric, None]:
            return _step(slope, y, start + step[0] * length, step[1] * length)[0], None

        y = run_loop(again, y, steps, count, Extent(search.most))[0] if differentiated else reached
        return (y, progress), y

    first = shapes.reshape(y0, (1, *y0.shape))
    if len(t) == 1:
        return first
    offset = NUDGE * search.size(data_of(y0)) * np.linspace(1, 0.5, y0.size).reshape(y0.shape)
    progress = _Progress(like(span * 1e-6, 0.0), offset if differentiated else None)
    with np.errstate(all="ignore"):
        times, count = (t[:-1], t[1:]), len(t) - 1
        (_, progress), later = run_loop(
            interval, (y0, progress), times, np.array(count), Extent(count)
        )
    _check(progress, search.most)
    return shapes.concatenate([first, later])


def _check(progress: _Progress, most: int) -> None:
    """Compiled, this raises by itself: a plain call might take minutes to get to the same error."""
    tracer = current_mode().tracer
    report = shapes.stack([progress.failure, progress.time])
    check(report, most=most, is_final=tracer is None or tracer.is_error_final())


def _raise_if_failed(report: Any, most: int, is_final: bool) -> Any:
    if failures := [row for row in report.reshape(-1, 2).tolist() if row[0]]:
        failure, time = failures[0]
        raise IntegrationError(
            f"odeint stopped at t = {time:.6g}: " + FAILURES[failure].format(most)
        )
    return report


check: Shaped = Shaped(
    "odeint's check", _raise_if_failed, batch=lambda xs, _, **params: check(*xs, **params)
)
check.checks = True


def _nudged(x: Any) -> Any:
    return data_of(x) + NUDGE * (data_of(x) + where(x == 0, 1.0, 0.0)) if has_derivative(x) else x


def _mixed(weights: Sequence[float], slopes: Sequence[Numeric]) -> Numeric:
    first, *others = (weight * k for weight, k in zip(weights, slopes, strict=True) if weight)
    return sum(others, first)


def _step(slope: Slope, y: Numeric, t: Numeric, h: Numeric) -> tuple[Numeric, Any, Numeric]:
    """y at t + h, the slopes on the way, and where the last of them was taken."""
    slopes = [slope(y + 0.0, t)]  # f may change its argument
    for part, weights in STAGES:
        point = y + h * _mixed(weights, slopes)
        slopes.append(slope(point, t + part * h))
    return y + h * _mixed(STEP, slopes), slopes, point


def _trial(slope: Slope, y: Numeric, t: Numeric, h: Numeric) -> tuple[Numeric, Numeric, Numeric]:
    """y at t + h, its difference from a method of order 4, and whether h is barely stable."""

    def plain(y: Numeric, t: Numeric) -> Numeric:
        return data_of(slope(y, t))

    new, slopes, point = _step(plain, y, t, h)
    last = plain(new + 0.0, t + h)
    # Two slopes at one time show the fastest rate λ, and the method is stable up to |hλ| = 3.3.
    is_stiff = reductions.max(abs(h * (last - slopes[-1]))) > 2 * reductions.max(abs(new - point))
    return new, h * _mixed(ERROR, [*slopes, last]), is_stiff


class _Search:
    """Finds the steps between two times, as parts of the way.

    A derivative can change where the solution does not, as at an equilibrium. So for one, the
    steps must also suit a `neighbour`: a solution from a slightly different start and arguments.
    """

    neighbour: Slope | None = None

    def __init__(self, slope: Slope, rtol: Any, atol: Any, longest: Numeric, most: int) -> None:
        self.slope, self.rtol, self.atol, self.longest, self.most = slope, rtol, atol, longest, most

    def size(self, y: Numeric) -> Numeric:
        return abs(y) + self.atol / maximum(self.rtol, TOLERANCE)

    def run(self, y: Numeric, start: Numeric, end: Numeric, progress: _Progress) -> Any:
        """y at the end, the progress, and the number and list of steps. A failure ends all."""
        length = end - start

        def turn(state: Any, _: None) -> Any:
            _, count, done, y, (h, offset, held_back, _, _) = state
            whole = minimum(h, self.longest) / abs(length)
            is_last = logic.equal(whole < 1 - done, False)
            part = where(is_last, 1 - done, whole)
            time, dt = start + done * length, part * length
            new, error, is_stiff = _trial(self.slope, y, time, dt)
            allowed = self.atol + self.rtol * maximum(abs(y), abs(new)) + 1e-300
            excess, moved = reductions.max(abs(error) / allowed), None
            if self.neighbour:
                other, other_error, _ = _trial(self.neighbour, y + offset, time, dt)
                size = NUDGE * self.size(new) + 1e-300
                apart = reductions.max(abs(other - new) / size)
                also = reductions.max(abs(other_error - error) / size) / maximum(apart, 1.0)
                also = also / (30 * reductions.max(self.rtol) + 1e-8)
                excess = where((also > excess) & (also < np.inf), also, excess)
                moved = where(apart < np.inf, (other - new) / maximum(apart, 1.0), offset)
            accepted = (excess <= 1) & (reductions.max(abs(new)) < np.inf)
            factor = where(excess > 1e-5, 0.9 * np.exp(-0.2 * np.log(excess)), 9.0)
            proposed = abs(dt) * where(accepted | ((excess > 1) & (factor > 0.2)), factor, 0.2)
            h = where(accepted & is_last, maximum(h, proposed), proposed)
            step = (done, where(accepted, part, 0.0))
            done = where(accepted, where(is_last, 1.0, done + part), done)
            held_back = held_back + where(accepted & is_stiff & (done < 1), 1.0, 0.0)
            time = start + done * length
            failure = where(held_back >= self.most, STIFF, TOO_QUICK * (count + 1 >= self.most))
            failure = where(done < 1, where(time + 0.1 * h > time, failure, EXPLODES), 0.0)
            goes_on = anywhere(done < 1) & logic.equal(anywhere(failure > 0), False)
            offset = None if moved is None else where(accepted, moved, offset)
            progress = _Progress(h, offset, held_back, failure, time)
            return (goes_on, count + 1, done, where(accepted, new, y), progress), step

        init = (logic.equal(anywhere(progress.failure > 0), False), 0, 0.0, y, progress)
        state, steps = run_loop(
            turn, init, None, np.array(self.most), Extent(self.most, conditional=True)
        )
        return state[3], state[4], state[1], steps
