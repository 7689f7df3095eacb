"""`odeint`: the Runge-Kutta method of Dormand and Prince, of order 5, with adaptive steps.

Between two times, one loop finds steps that meet the tolerance. If a derivative is wanted, a second
one takes those steps again, so it is that of the accepted steps, in either mode and at any order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.mode import changed_mode, current_mode
from autograd.base.symbolic import Numeric, has_derivative, shape_of
from autograd.base.tree import tree_map
from autograd.graph.state import data_of
from autograd.ops import logic, reductions, shapes
from autograd.ops.elementwise import maximum, minimum, where
from autograd.transforms.loops.body import anywhere, like
from autograd.transforms.loops.row import Extent
from autograd.transforms.loops.scan import called, run_loop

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
Slope = Callable[[Numeric, Numeric], Numeric]


class IntegrationError(ArithmeticError):
    """`odeint` cannot reach a time, because the system is stiff or its solution is not finite."""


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
    positive `hmax`. More than `mxstep` (5,000) steps between two times are an `IntegrationError`.

    >>> from autograd import grad
    >>> decayed = lambda k: odeint(lambda y, t: -k * y, 2.0, [0.0, 1.0])[-1, 0]
    >>> print(f"{decayed(1.0):.6f} {grad(decayed)(1.0):.6f}")
    0.735759 -0.735759
    """
    if not isinstance(args, tuple | list):
        raise TypeError("odeint's args must be a tuple; for a single one, write args=(a,)")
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
        (y, *guesses), (start, end) = carry, times
        with changed_mode(recording=False):
            found = search.run(*map(data_of, (y, start, end)), *guesses)
        reached, guesses, count, steps = found
        if not differentiated:
            return (reached, *guesses), reached
        length = end - start

        def again(y: Numeric, step: Any) -> tuple[Numeric, None]:
            return _step(slope, y, start + step[0] * length, step[1] * length)[0], None

        y = run_loop(again, y, steps, count, Extent(search.most))[0]
        return (y, *guesses), y

    first = shapes.reshape(y0, (1, *y0.shape))
    if len(t) == 1:
        return first
    offset = NUDGE * search.size(data_of(y0)) * np.linspace(1, 0.5, y0.size).reshape(y0.shape)
    init = (y0, like(span * 1e-6, 0.0), offset if differentiated else None)
    with np.errstate(all="ignore"):
        later = run_loop(interval, init, (t[:-1], t[1:]), np.array(len(t) - 1), Extent(len(t) - 1))
    return shapes.concatenate([first, later[1]])


def _nudged(x: Any) -> Any:
    return data_of(x) + NUDGE * (data_of(x) + where(x == 0, 1.0, 0.0)) if has_derivative(x) else x


def _mixed(weights: Sequence[float], slopes: Sequence[Numeric]) -> Numeric:
    first, *others = (weight * k for weight, k in zip(weights, slopes, strict=True) if weight)
    return sum(others, first)


def _step(slope: Slope, y: Numeric, t: Numeric, h: Numeric) -> tuple[Numeric, list[Numeric]]:
    """y at t + h, and the slopes on the way."""
    slopes = [slope(y + 0.0, t)]
    for part, weights in STAGES:
        slopes.append(slope(y + h * _mixed(weights, slopes), t + part * h))
    return y + h * _mixed(STEP, slopes), slopes


def _trial(slope: Slope, y: Numeric, t: Numeric, h: Numeric) -> tuple[Numeric, Numeric]:
    """y at t + h, and its difference from a method of order 4."""

    def plain(y: Numeric, t: Numeric) -> Numeric:
        return data_of(slope(y, t))

    new, slopes = _step(plain, y, t, h)
    return new, h * _mixed(ERROR, [*slopes, plain(new + 0.0, t + h)])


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

    def run(self, y: Numeric, start: Numeric, end: Numeric, h: Numeric, offset: Numeric) -> Any:
        """y at the end, the next `h` and `offset`, the number of steps, and those steps."""
        length = end - start

        def turn(state: Any, _: None) -> Any:
            _, count, done, y, h, offset = state
            whole = minimum(h, self.longest) / abs(length)
            is_last = logic.equal(whole < 1 - done, False)
            part = where(is_last, 1 - done, whole)
            time, dt = start + done * length, part * length
            new, error = _trial(self.slope, y, time, dt)
            allowed = self.atol + self.rtol * maximum(abs(y), abs(new)) + 1e-300
            excess, moved = reductions.max(abs(error) / allowed), None
            if self.neighbour:
                other, other_error = _trial(self.neighbour, y + offset, time, dt)
                size = NUDGE * self.size(new) + 1e-300
                apart = reductions.max(abs(other - new) / size)
                also = reductions.max(abs(other_error - error) / size) / maximum(apart, 1.0)
                also = also / (30 * reductions.max(self.rtol) + 1e-8)
                excess = where(also > excess, where(also < np.inf, also, excess), excess)
                moved = where(apart < np.inf, (other - new) / maximum(apart, 1.0), offset)
            accepted = (excess <= 1) & (reductions.max(abs(new)) < np.inf)
            factor = where(excess > 1e-5, 0.9 * np.exp(-0.2 * np.log(excess)), 9.0)
            proposed = abs(dt) * where(accepted | ((excess > 1) & (factor > 0.2)), factor, 0.2)
            h = where(accepted & is_last, maximum(h, proposed), proposed)
            step = (done, where(accepted, part, 0.0))
            done = where(accepted, where(is_last, 1.0, done + part), done)
            can_move = (start + done * length) + 0.1 * h != start + done * length
            goes_on = anywhere((done < 1) & can_move)
            offset = None if moved is None else where(accepted, moved, offset)
            return (goes_on, count + 1, done, where(accepted, new, y), h, offset), step

        extent = Extent(self.most, conditional=True)
        state, steps = run_loop(
            turn, (True, 0, 0.0, y, h, offset), None, np.array(self.most), extent
        )
        _, count, done, y, h, offset = state
        if anywhere(done < 1):
            raise IntegrationError(self._failure(count, start + done * length, end))
        return y, (h, offset), count, steps

    def _failure(self, count: Any, reached: Numeric, end: Numeric) -> str:
        known = isinstance(reached, float) and isinstance(end, float)
        place = f" at t = {reached:.6g}, on its way to {end:.6g}" if known else ""
        if type(count) is int and count < self.most:
            return (
                f"odeint stopped{place}: its steps have shrunk to nothing, because the solution "
                "explodes there or f is not finite. Check f and its arguments, or end earlier."
            )
        return (
            f"odeint stopped{place} after {self.most} steps: the system is stiff, or changes "
            "quickly. Raise mxstep, add times in between, or loosen rtol and atol."
        )
