"""The search for steps that meet the tolerance, and that end where a switch flips.

It runs on numbers without derivatives. Under `vmap` each example has steps of its own, and under
`jit` the loops are compiled, so every choice here is a `where`.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric
from autograd.ops import logic, reductions, shapes
from autograd.ops.elementwise import clip, maximum, minimum, where
from autograd.transforms.loops.body import anywhere
from autograd.transforms.loops.row import Extent
from autograd.transforms.loops.scan import run_loop
from autograd.transforms.ode import runge_kutta
from autograd.transforms.ode.events import Events
from autograd.transforms.ode.system import System

TOLERANCE, EPS = 1.49012e-8, 2.0**-52
EXPLODES, STIFF, TOO_QUICK, CHATTERS, SINGULAR = 1.0, 2.0, 3.0, 4.0, 5.0


class Progress(NamedTuple):
    """What goes on from step to step."""

    time: Numeric
    state: Numeric  # y, and its tangents
    peak: Numeric  # the largest size that each of its entries has had
    h: Numeric  # the length of the next step
    held: Numeric  # the switches' sides, with NaN for those that have just flipped; or None
    is_on_switch: Numeric = False  # the last step ended at one
    is_settling: Numeric = False  # which moves, so a step of length 0 follows; see solve.py
    switched: Numeric = math.inf  # the time of the last flip
    stalls: Numeric = 0.0  # the flips since time last went on
    culprit: Numeric = 0.0  # the number of the switch that flipped last
    held_back: Numeric = 0.0  # the steps so far that stability has limited, and not accuracy
    failure: Numeric = 0.0


class FoundStep(NamedTuple):
    """What it takes to repeat a step. What f's switches do not call for is None."""

    is_taken: Numeric  # or else it was rejected, and ends where it starts
    end: Numeric
    is_last: Numeric
    start: Numeric = None
    y_start: Numeric = None
    y_end: Numeric = None
    held: Numeric = None
    is_carried: Numeric = None  # its end moves along with the switch before it
    delays: Numeric = None  # how much later it would end, for each unit that a gap is larger
    is_sharp: Numeric = None  # f ends at the switch, as √y does


class _Attempt(NamedTuple):
    quartic: list[Numeric]  # the change of the state, and if f has switches, the dense output
    excess: Numeric  # its error over what is allowed
    is_stiff: Numeric
    allowed: Numeric = None  # the error, but for what the rounding of t adds
    is_blurred: Numeric = False  # a tangent has far more than that
    gaps: Numeric = None  # at its end
    is_hop: Numeric = False
    h: Numeric = None
    stride: Numeric = None  # h, had nothing cut it short


class Search:
    def __init__(
        self, system: System, rtol: Any, atol: Any, span: Numeric, hmax: float, most: int
    ) -> None:
        self.system, self.rtol, self.atol, self.span, self.most = system, rtol, atol, span, most
        self.longest = minimum(span / 32, hmax or math.inf)
        self.is_differentiated = False

    def run(self, progress: Progress, end: Numeric) -> tuple[Progress, Numeric, Any, Extent]:
        """The progress at the end, and the number, list and limit of steps. A failure ends all."""
        is_traced, steps = current_mode().tracer is not None, []
        # With the rejected ones, and those that end at a switch. It is the length of the list too.
        most = (20 if is_traced and not self.is_differentiated else 3) * self.most

        def turn(carry: Any, _: None) -> Any:
            _, turns, taken, flips, before = carry
            now, step = self._advance(before, end)
            taken = taken + where((now.time != before.time) & _not(now.is_on_switch), 1.0, 0.0)
            flips = flips + where(now.is_on_switch, 1.0, 0.0)
            is_over = (taken >= self.most) | (turns + 1 >= most)
            failure = where(is_over, where(flips > taken, CHATTERS, TOO_QUICK), now.failure)
            failure = where(now.held_back >= self.most, STIFF, failure)
            failure = where(step.is_last & (now.failure == 0), 0.0, failure)
            goes_on = anywhere(_not(step.is_last)) & _not(anywhere(failure > 0))
            carry = goes_on, turns + 1, taken, flips, now._replace(failure=failure)
            if self.is_differentiated and not is_traced and anywhere(step.is_taken):
                steps.append(step)  # after an `if`, the switches of two steps may differ in number
            return carry, step if self.is_differentiated and is_traced else None

        init = _not(anywhere(progress.failure > 0)), 0, 0.0, 0.0, progress
        carry, stacks = run_loop(turn, init, None, np.array(most), Extent(most, conditional=True))
        return carry[-1], carry[1], stacks if is_traced else steps, Extent(most)

    def check_repeated(self, y: Numeric, step: FoundStep, progress: Progress) -> None:
        """A step that is taken again must end where it did."""
        allowed = 1e3 * self._allowed(progress.peak[:1], progress.peak[:1])[0]
        if self.system.kept or anywhere(
            step.is_taken & logic.any_true(abs(y - step.y_end) > allowed)
        ):
            raise TypeError(
                "a derivative of odeint calls f again at earlier times, but this f remembers "
                "something from call to call. Split the solve at the time when that changes."
            )

    def _advance(self, now: Progress, end: Numeric) -> tuple[Progress, FoundStep]:
        """Try one step towards the end. If it is rejected, only the next one's length changes."""
        t, y = now.time, now.state
        is_settling = now.is_settling
        way, longest = where(is_settling, 0.0, end - t), minimum(now.h, self.longest)
        is_whole = longest >= abs(way)
        time = where(is_whole, where(is_settling, t, end), t + np.sign(way) * longest)
        length, tick = abs(time - t), EPS * maximum(abs(t), abs(time))  # the rounding error of t
        trial, events = self._try(now, time - t, tick)

        is_taken = (trial.excess <= 1) | trial.is_hop
        factor = where(trial.excess > 1e-5, 0.9 * np.exp(-0.2 * np.log(trial.excess)), 9.0)
        h = maximum(length * where(trial.is_hop, 9.0, maximum(factor, 0.2)), 8 * tick)
        after = now._replace(
            time=where(is_taken, time, t),
            state=where(is_taken, y + trial.quartic[0], y),
            h=where(is_whole & is_taken, maximum(now.h, h), h),
            held=None,
            is_on_switch=now.is_on_switch & _not(is_taken),
            is_settling=now.is_settling & _not(is_taken),
            held_back=now.held_back + where(is_taken & trial.is_stiff & (time != end), 1.0, 0.0),
            failure=where(is_taken | (length > 16 * tick + 1e-300), 0.0, EXPLODES),
        )
        step = FoundStep(
            is_taken,
            after.time,
            is_taken & (time == end),
            y_end=after.state[0] if current_mode().tracer is None else None,
        )
        if events:
            trial = trial._replace(h=time - t, stride=where(end < t, -longest, longest))
            after, step = self._cut_short(now, after, step, trial, events)
        state = where(_first_row(y) | logic.isfinite(after.state), after.state, y)
        return after._replace(state=state, peak=maximum(now.peak, abs(state))), step

    def _try(self, now: Progress, h: Numeric, tick: Numeric) -> tuple[_Attempt, Events | None]:
        system, t, y = self.system, now.time, now.state
        first, switches = system.read(y, t, now.held)
        held = switches.held if switches else None

        def slope(state: Numeric, t: Numeric) -> Numeric:
            return system.slope(state, t, held)

        change, slopes, point = runge_kutta.step(slope, y, t, h, first)
        new = y + change
        # What a change of y far below the tolerance does to f is noise, which no step can follow.
        pattern = np.linspace(1, 0.6, math.prod(y.shape)).reshape(y.shape)
        is_unborn = now.peak < 1e-25 * _largest(now.peak)  # an entry that has hardly left 0
        shake = clip(y / 2, -1e-12 * now.peak, 1e-12 * now.peak)
        shaken = y - pattern * where(is_unborn, -1e-6 * np.sign(y) * now.peak, shake)
        if switches:
            other, blurred = system.read(shaken, t, held, jitter=True)
            events = Events(system, switches, blurred, y, t, self.span)
            last, gaps = events.read(new, t + h)
        else:
            other, events, last = slope(shaken, t), None, slope(new, t + h)
        noise = minimum(_or_zero(abs(h * (other - first))), TOLERANCE * _largest(now.peak))
        # A jump that we cannot see is only known to lie within a tick. At a pole, nothing is.
        is_calm = abs(first) * (np.where(_first_row(y), 1e6, 1e9) * tick) <= now.peak
        blur = where(is_calm, 32 * tick, 0.1 * tick) * maximum(abs(first), abs(last))
        allowed = self._allowed(maximum(abs(y), abs(new)), now.peak)
        error = abs(h * runge_kutta.mixed(runge_kutta.ERROR, [*slopes, last]))
        is_finite = reductions.max(abs(new[0]) + error[0]) < math.inf
        excess = reductions.max(_or_zero(error / (allowed + blur + noise)))
        excess = where(is_finite, excess, math.inf)
        # Two slopes at one time show the fastest rate λ, and the method is stable up to |hλ| = 3.3.
        rate = reductions.max(abs(h * (last[0] - slopes[-1][0])))
        is_stiff = rate > 2 * reductions.max(abs(new[0] - point[0]))
        if events is None:
            return _Attempt([change], excess, is_stiff), None

        quartic = runge_kutta.interpolant(change, [*slopes, last], h)
        excess = maximum(excess, events.roughness(quartic, h, gaps))
        # Between two close switches, a barely stable step may turn back within its tolerance.
        is_fresh = (abs(t - now.switched) < abs(h)) & (abs(h) > 1e3 * tick)
        excess = maximum(excess, where(is_stiff & is_fresh, 30.0, 0.0))
        # Past its switch a branch may be NaN, as √y is. Then one of Euler's steps hops across.
        is_small = logic.all_true((abs(h * first) <= self._allowed(abs(y), now.peak))[0])
        is_short = (is_small & (abs(h) <= 1e-7 * self.span)) | (abs(h) <= 1e3 * tick)
        is_hop = is_short & _not(is_finite)
        if current_mode().tracer is not None or anywhere(is_hop):
            beyond = events.read(y[:1] + h * first[:1], t + h)[1]
            is_hop = is_hop & logic.any_true(events.margins(beyond) < 0)
            euler, gaps = [h * first, 0.0, 0.0, 0.0], where(is_hop, beyond, gaps)
            quartic = [where(is_hop, *pair) for pair in zip(euler, quartic, strict=True)]
        is_blurred = logic.any_true((error > 1e3 * (allowed + noise)) & _not(_first_row(y)))
        return _Attempt(
            quartic, excess, is_stiff, allowed + noise, is_blurred, gaps, is_hop
        ), events

    def _allowed(self, size: Numeric, peak: Numeric) -> Numeric:
        """The error that a step may make in each entry of the state."""
        atol = TOLERANCE * minimum(1e-3 * peak[:1], 1.0) if self.atol is None else self.atol
        allowed = atol + self.rtol * size[:1] + 1e-300
        if len(size) == 1:
            return allowed
        scale = size[1:] + peak[1:] + 1e-6 * _largest(peak[1:]) + 1e-60
        return shapes.concatenate([allowed, (10 * reductions.max(self.rtol) + 1e-9) * scale])

    def _cut_short(
        self, now: Progress, after: Progress, step: FoundStep, trial: _Attempt, events: Events
    ) -> tuple[Progress, FoundStep]:
        """The step as far as its first switch, and the progress from just beyond that."""
        t, y, h = now.time, now.state, after.time - now.time
        is_pending = now.is_settling & (events.signs != 0)
        change = maximum(abs(trial.gaps - events.gaps), abs(trial.gaps) / 2)
        is_real = (is_pending | trial.is_hop | (change > events.noise)) & step.is_taken
        gaps = where(step.is_taken, trial.gaps, events.gaps)
        crossed, low, high, is_at_once = events.first_crossing(
            trial.quartic, h, gaps, is_real, trial.is_hop
        )
        flips, moves = logic.any_true(crossed), logic.any_true(crossed & events.switches.moves)
        # For a derivative, a sliver before the switch is part of it: there v / |v| is all noise.
        sliver = minimum(1e-11 * self.span, 1e-10 * abs(t + low * h - now.switched))
        sliver = maximum(sliver, 4 * EPS * abs(t)) / (abs(h) + 1e-300)
        low = where(moves, maximum(low - sliver, 0.0), low)
        near, far = (
            where(flips, runge_kutta.interpolated(y, trial.quartic, part), after.state)
            for part in (low, high)
        )
        t_near, t_far = (where(x < 1, t + x * h, after.time) for x in (low, high))

        is_stall = flips & (h != 0) & (is_at_once | trial.is_hop)
        has_moved = where(flips, h != 0, abs(h) > 1e-6 * self.span)
        stalls = where(is_stall, now.stalls + 1, where(has_moved, 0.0, now.stalls))
        held, culprit = events.flipped(crossed, trial.is_hop, stalls > 3)
        after = after._replace(
            time=t_far,
            state=far,
            held=held,
            is_on_switch=flips,
            is_settling=moves,
            switched=where(flips, t_far, now.switched),
            stalls=stalls,
            culprit=where(flips, culprit, now.culprit),
            failure=where(stalls > 20 + 2 * len(held), CHATTERS, after.failure),
        )
        is_last = step.is_last & (t_far == step.end) & _not(moves)
        # On a switch itself there may be no derivative, as of √y at 0. So leave from just beyond.
        leaves = logic.any_true(crossed & (events.signs == 0)) & (low == 0)
        start, end = (where(leaves, t_far, x) for x in (t, t_near))
        y_start, y_end = (where(leaves, far, x)[0] for x in (y, near))
        step = FoundStep(step.is_taken, end, is_last, start, y_start, y_end, events.held)
        if not events.switches.moves.any():
            return after, step

        # Just after a switch, (t − T)^0.5 is smooth in T only if t moves with T.
        is_young = abs(t_far - now.switched) < (0 if self.system.has_leaked else 1e-3) * self.span
        step = step._replace(is_carried=is_young & _not(flips | is_last))
        is_lost = step.is_taken & trial.is_blurred & _not(is_young | flips)
        after = after._replace(failure=where(is_lost, SINGULAR, after.failure))
        if current_mode().tracer is None and not anywhere(moves):
            return after, step
        return self._followed(now, after, step, trial, events, low)

    def _followed(
        self,
        now: Progress,
        after: Progress,
        step: FoundStep,
        trial: _Attempt,
        events: Events,
        part: Numeric,
    ) -> tuple[Progress, FoundStep]:
        """Add how a step's end moves with its switch, which came after this part of the trial."""
        moves, h, peak = after.is_settling, trial.h, now.peak[:1]
        y = shapes.reshape(step.y_end, peak.shape)
        delays, is_flat, slope = events.delays(after.culprit, y, step.end, trial.stride)
        jump = abs(self.system.slope(after.state[:1], after.time, after.held) - slope) * self.span
        is_felt = logic.any_true(jump > 1e-5 * (peak + 1e-6 * _largest(peak)))
        is_pole = trial.is_hop & logic.any_true(jump > 30 * peak + _largest(peak))
        failure = where(moves & ((is_flat & is_felt) | is_pole), SINGULAR, after.failure)
        # The slopes may have missed a thin layer before the switch, as of v / (|v| + 1e-9).
        defect = reductions.max(_or_zero(events.defect(trial.quartic, h, part) / trial.allowed))
        again = moves & (defect > 300) & (abs(part * h) > 1e3 * EPS * abs(now.time))
        again = again & _not(trial.is_hop)
        before = now._replace(h=0.9 * part * abs(h), held=events.held)
        pairs = zip(before, after._replace(failure=failure), strict=True)
        return Progress(*(where(again, *pair) for pair in pairs)), step._replace(
            is_taken=step.is_taken & _not(again),
            end=where(again, now.time, step.end),
            delays=where(moves & _not(again), delays, 0.0),
            is_sharp=moves & trial.is_hop,
        )


def _not(condition: Numeric) -> Numeric:
    return logic.equal(condition, False)


def _or_zero(x: Numeric) -> Numeric:
    return where(x < math.inf, x, 0.0)


def _first_row(state: Numeric) -> Any:
    return np.arange(len(state)).reshape(-1, *(1,) * (state.ndim - 1)) == 0


def _largest(state: Numeric) -> Numeric:
    """The largest entry of each row."""
    return reductions.max(state, tuple(range(1, state.ndim)), keepdims=True)
