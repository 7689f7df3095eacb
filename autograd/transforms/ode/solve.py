"""`odeint`: an explicit Runge-Kutta method with adaptive steps, which end at the switches of f.

Between two times, one loop finds the steps. If a derivative is wanted, a second one takes those
steps again, so it is that of the accepted steps, in either mode and at any order.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.kinds import Elementwise, Shaped
from autograd.base.mode import changed_mode, current_mode
from autograd.base.pickling import redirect
from autograd.base.symbolic import Numeric, has_derivative, shape_of
from autograd.graph.state import data_of
from autograd.ops import logic, reductions, shapes
from autograd.ops.elementwise import hypot, minimum, where
from autograd.transforms.loops.body import anywhere, like
from autograd.transforms.loops.row import Extent
from autograd.transforms.loops.scan import run_loop
from autograd.transforms.ode import runge_kutta, search
from autograd.transforms.ode.search import TOLERANCE, FoundStep, Progress, Search
from autograd.transforms.ode.system import MOST_TANGENTS, System

MOST_STEPS = 5000
ORDER = 5  # that of the method, and of the derivatives that follow a moving switch
FOR_STIFF = "scipy.integrate.odeint solves stiff systems, and works in a fit too."
FAILURES = {
    search.EXPLODES: "its steps have shrunk to nothing, because the solution explodes there or f "
    "is not finite. Check f and its arguments, or end earlier.",
    search.STIFF: f"the system is stiff, and has forced {{most}} tiny steps. {FOR_STIFF} Or raise "
    "mxstep, or take the fastest variables to be at their equilibrium.",
    search.TOO_QUICK: "{most} steps did not reach the next time, because the system is stiff or "
    f"changes quickly. Raise mxstep, add times in between, or loosen rtol and atol. {FOR_STIFF}",
    search.CHATTERS: "the switch {switch} chatters: it flips again and again, as when each side "
    "drives the solution back to the other. Smooth it, say with np.tanh(x / small) for np.sign(x). "
    "If it is meant to flip thousands of times, raise mxstep.",
    search.SINGULAR: "the derivative cannot follow the switch {switch}, because f or the compared "
    "quantity has a pole there, or that quantity crosses with no slope. Compare a simpler one, "
    "such as x > c * y for x / y > c, or split the solve at that time.",
}


class IntegrationError(ArithmeticError):
    """`odeint` cannot reach a time: the system is stiff, chatters, or has no finite solution."""


redirect("autograd.transforms.loops.ode")  # where pickles of the release a156d98 look for these


def integrate(
    f: Callable[..., Any],
    y0: Any,
    t: Any,
    args: Sequence[Any],
    rtol: Any,
    atol: Any,
    hmax: float,
    mxstep: int,
    tfirst: bool,
) -> Any:
    """`odeint` itself, which autograd/jit/ode.py compiles where it can."""
    y0, t = (like(as_operand(x), np.empty(0)) for x in (y0, t))
    y0 = y0 if shape_of(y0) else shapes.reshape(y0, (1,))
    if len(shape_of(t)) != 1 or not len(t):
        raise ValueError(
            f"odeint needs a list of times, the start first, but t has shape {t.shape}"
        )
    if anywhere(logic.invert(logic.isfinite(data_of(t)))):
        raise ValueError("odeint needs finite times")
    rtol = TOLERANCE if rtol is None else data_of(as_operand(rtol))
    atol = None if atol is None else data_of(as_operand(atol))
    least = TOLERANCE if atol is None else atol
    if anywhere((rtol < 0) | (least < 0) | (rtol + least == 0)) or hmax < 0 or mxstep < 0:
        raise ValueError(
            "odeint needs rtol, atol, hmax and mxstep of 0 or more, and some tolerance"
        )

    system, span = System(f, args, tfirst, y0.shape), data_of(t.max() - t.min())
    steps = Search(system, rtol, atol, span, hmax, mxstep or MOST_STEPS)
    with np.errstate(all="ignore"):
        solution = _solved(steps, y0, t)
        if system.tracked and not system.tangents:  # only a later branch of f reads one
            system.tracked = MOST_TANGENTS
            solution = _solved(steps, y0, t)
    return solution


def _solved(steps: Search, y0: Numeric, t: Numeric) -> Numeric:
    system, first = steps.system, shapes.reshape(y0, (1, *y0.shape))
    with changed_mode(recording=False):
        progress = _start(steps, y0, t)

    def interval(carry: Any, times: Any) -> tuple[Any, Numeric]:
        (y, progress), (start, end) = carry, times
        with changed_mode(recording=False):
            progress, count, found, extent = steps.run(progress, data_of(end))
        if current_mode().tracer is None:
            _check(progress, steps)

        def again(reached: Any, step: FoundStep) -> tuple[Any, None]:
            y, start = reached
            return _repeated(system, step, y, start, end, has_derivative(t)), None

        if not steps.is_differentiated:
            y = data_of(progress.state[0])
        elif current_mode().tracer is not None:
            y = run_loop(again, (y, start), found, count, extent)[0][0]
        else:
            for step in found:
                (y, start), _ = again((y, start), step)
                steps.check_repeated(data_of(y), step, progress)
        return (y, progress), y

    if len(t) == 1:
        return first
    times, count = (t[:-1], t[1:]), len(t) - 1
    (_, progress), later = run_loop(interval, (y0, progress), times, np.array(count), Extent(count))
    _check(progress, steps)
    return shapes.concatenate([first, later])


def _start(steps: Search, y0: Numeric, t: Numeric) -> Progress:
    """Call f once, to see what it reads, and set up the tangents for that."""
    system, y, time = steps.system, shapes.reshape(data_of(y0), (1, *y0.shape)), data_of(t)[0]
    slope, switches = system.read(y, time)
    system.tangents = min(system.tracked, MOST_TANGENTS)
    is_y_tracked = system.is_recorded and has_derivative(y0)
    is_t_tracked = system.is_recorded and has_derivative(t)
    steps.is_differentiated = is_y_tracked or is_t_tracked or system.tracked > 0

    # An entry that starts at 0 has no scale yet. It is followed from far below any other's.
    sizes = shapes.concatenate([abs(y), abs(slope) * steps.span])
    least = reductions.min(where(sizes > 0, sizes, math.inf))
    peak = where(y == 0, 1e-30 * where(least < math.inf, least, 1e-30), abs(y))
    pattern = np.linspace(1, 0.5, y0.size).reshape(y.shape)
    tangents = [where(y == 0, minimum(least, 1.0), abs(y)) * pattern] * is_y_tracked
    tangents += [np.zeros((system.tangents, *y0.shape))]
    state, peak = (shapes.concatenate([x, *tangents]) for x in (y, peak))
    return Progress(time, state, peak, 1e-4 * steps.span, switches.held if switches else None)


def _repeated(
    system: System, step: FoundStep, y: Numeric, t: Numeric, end: Numeric, is_t_tracked: bool
) -> tuple[Numeric, Numeric]:
    """y and t after the step, with their derivatives.

    A step that ends at a switch has to move with it. So steps follow whose length is 0 but has a
    derivative: Newton's for closing the gap, each of which makes one more order exact. A later
    step leads back to a time that stands still.
    """
    target = where(step.is_last, end, where(step.is_taken, step.end, t))
    # An f that needs t as a plain number gets one. A first derivative does not notice.
    is_plain = system.has_leaked and not is_t_tracked

    def clock(t: Numeric) -> Numeric:
        return data_of(t) if is_plain else t

    if step.held is None:

        def slope(y: Numeric, t: Numeric) -> Numeric:
            return system.plain(y, clock(t))

        return y + runge_kutta.step(slope, y, t, target - t, slope(y, t))[0], target

    def read(y: Numeric, t: Numeric) -> Any:
        return system.watched(y, clock(t), step.held)

    def turn(carry: Any, _: None) -> tuple[Any, None]:
        is_first, y, t = carry
        # The search's own numbers are on the right side of each switch, to the last digit.
        y = where(is_first, step.y_start, step.y_end) + (y - data_of(y))
        t = where(is_first, step.start, step.end) + (t - data_of(t))
        first, switches = read(y, t)
        h = target - t
        if step.is_carried is not None:
            h = where(step.is_carried, step.end - step.start, h)
        if step.delays is not None:
            gaps = switches.gaps(len(step.delays), of=lambda gap: gap)
            delay = reductions.sum(where(step.delays != 0, gaps - data_of(gaps), 0.0) * step.delays)
            h = where(is_first, h, first_order_only(delay) if system.has_leaked else delay)
        return (False, y + runge_kutta.step(lambda *x: read(*x)[0], y, t, h, first)[0], t + h), None

    turns = where(anywhere(step.is_taken), 1.0, 0.0)
    if step.delays is not None:
        turns = where(anywhere(step.delays != 0), 2.0 if system.has_leaked else 1.0 + ORDER, turns)
    _, y, t = run_loop(turn, (True, y, t), None, shapes.astype(turns, int), Extent(1 + ORDER))[0]
    if step.is_sharp is None:
        return y, t
    if current_mode().tracer is None:
        return first_order_only(y) if anywhere(step.is_sharp) else y, t
    # The tip of a cone has NaN for a second derivative, and then the plain call raises.
    return y + where(step.is_sharp, hypot(y - data_of(y), where(step.is_sharp, 0.0, 1.0)), 0.0), t


class _Unlisted(Elementwise):
    custom = True


def _no_second_derivative(*_: Numeric) -> Numeric:
    raise TypeError(
        "a second derivative of odeint cannot follow a switch of f. Either f turns t into a plain "
        "number: write it with NumPy's functions, such as np.sin and np.interp. Or f ends at the "
        "switch, as a square root does: take differences of the gradient."
    )


_one = _Unlisted("one", None, np.ones_like, _no_second_derivative)
first_order_only = _Unlisted("delay", None, np.copy, lambda g, out, x: g * _one(x))


def _check(progress: Progress, steps: Search) -> None:
    """Compiled, this raises by itself: a plain call might take minutes to get to the same error."""
    tracer = current_mode().tracer
    check(
        shapes.stack([progress.failure, progress.time, progress.culprit]),
        most=steps.most,
        places=steps.system.places,
        is_final=tracer is None or tracer.is_error_final(),
    )


def _raise_if_failed(report: Any, most: int, places: Any, is_final: bool) -> Any:
    if failures := [row for row in report.reshape(-1, 3).tolist() if row[0]]:
        failure, time, culprit = failures[0]
        switch = next((place for count, place in places if culprit < count), "in f")
        raise IntegrationError(
            f"odeint stopped at t = {time:.6g}: "
            + FAILURES[failure].format(most=most, switch=switch)
        )
    return report


check: Shaped = Shaped(
    "odeint's check", _raise_if_failed, batch=lambda xs, _, **params: check(*xs, **params)
)
check.checks = True
