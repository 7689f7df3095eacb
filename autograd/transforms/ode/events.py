"""*Event location*: where within a step a switch flips, and what follows from that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.symbolic import Numeric
from autograd.ops import logic, reductions
from autograd.ops.elementwise import maximum, minimum, where
from autograd.transforms.loops.body import anywhere
from autograd.transforms.loops.row import Extent
from autograd.transforms.loops.scan import run_loop
from autograd.transforms.ode.runge_kutta import interpolated, rate_of
from autograd.transforms.ode.switches import Switches
from autograd.transforms.ode.system import System

SAMPLES = 0.2361, 0.4721, 0.7913  # parts of a step that no period fits
MOST_TRIES, EPS = 600, 2.0**-52


class Crossing(NamedTuple):
    crossed: Numeric  # for each switch
    low: Numeric  # the part of the step just before it, or 1 for none
    high: Numeric  # and just after
    is_at_once: Numeric


class _Bracket(NamedTuple):
    """No switch has flipped by the part `low` of the step, and some have by `high`."""

    goes_on: Numeric
    low: Numeric
    high: Numeric
    at_low: Numeric  # the margins there
    at_high: Numeric
    streak: Numeric  # how often in a row one end has moved; negative for the low one


class Events:
    """The switches of a step from (y, t). `blurred` are the same, with rounding errors."""

    def __init__(
        self,
        system: System,
        switches: Switches,
        blurred: Switches,
        y: Numeric,
        t: Numeric,
        span: Numeric,
    ) -> None:
        self.system, self.switches, self.y, self.t, self.span = system, switches, y, t, span
        self.gaps, self.signs, self.held = switches.gaps(), switches.signs, switches.held
        system.places = switches.places
        noise = abs(blurred.gaps(len(self.gaps)) - self.gaps)
        self.noise = where(noise < math.inf, noise, 0.0)

    def read(self, state: Numeric, t: Numeric) -> tuple[Numeric, Numeric]:
        """The slope and the gaps."""
        slope, switches = self.system.read(state, t, self.held)
        return slope, switches.gaps(len(self.gaps))

    def _within(self, quartic: Sequence[Numeric], h: Numeric, part: Numeric) -> Numeric:
        y = interpolated(self.y[:1], [x[:1] for x in quartic], part)
        return self.read(y, self.t + part * h)[1]

    def margins(self, gaps: Numeric) -> Numeric:
        """How far each switch is from flipping. It is negative for one that has."""
        margins = where(self.signs == 0, -abs(gaps), self.signs * gaps)
        is_lost = logic.isnan(gaps) != logic.isnan(self.signs)
        return where(is_lost, -math.inf, where(logic.isnan(margins), math.inf, margins))

    def roughness(self, quartic: Sequence[Numeric], h: Numeric, gaps: Numeric) -> Numeric:
        """Above 1 if a gap bends so much that it might cross 0 and come back within the step.

        Like the error of a step, it grows with the fifth power of h.
        """
        start, bend = self.gaps, 0.0
        for part in SAMPLES:
            line = start + part * (gaps - start)
            bend = maximum(bend, abs(self._within(quartic, h, part) - line) / (part * (1 - part)))
        room = maximum(minimum(abs(start), abs(gaps)), abs(gaps - start)) / 2 + 8 * self.noise
        ratio = bend / (room + 1e-300)
        ratio = reductions.max(where(ratio < math.inf, minimum(ratio, 1e6), 0.0))
        # A gap that touches 0, as t² does, would never look straight.
        is_tiny = abs(h) <= 1e-8 * self.span + 1e3 * EPS * abs(self.t)
        return where(is_tiny, minimum(ratio, 0.2), ratio) ** 2.5

    def first_crossing(
        self, quartic: Sequence[Numeric], h: Numeric, gaps: Numeric, counts: Any, is_hop: Numeric
    ) -> Crossing:
        """By the Illinois method on the dense output, among the switches for which `counts`."""
        at_end = self.margins(gaps)
        counts = (at_end < 0) & (counts | (at_end == -math.inf))
        flips = logic.any_true(counts)
        fine = maximum(1e-14, 2 * EPS * abs(self.t) / (abs(h) + 1e-300))

        def is_wide(low: Numeric, high: Numeric) -> Numeric:
            return (high - low > 2 * fine) & (h != 0) & logic.equal(is_hop, False)

        def narrowed(old: _Bracket, _: None) -> tuple[_Bracket, None]:
            _, low, high, at_low, at_high, streak = old
            # An end that stays loses weight, and the next try keeps ever further from the other.
            stays = 2.0 ** maximum(abs(streak) - 1, 0.0)
            left, right = maximum(at_low, 0.0), -at_high * where(streak < 0, 1 / stays, stays)
            shares = where(
                (left + right > 0) & (left + right < math.inf), left / (left + right), 0.5
            )
            part = low + (high - low) * reductions.min(where(at_high < 0, shares, 1.0))
            edge = minimum(fine * stays**3, (high - low) / 2)
            part = minimum(maximum(part, low + edge), high - edge)
            margins = where(counts, self.margins(self._within(quartic, h, part)), math.inf)
            is_past = logic.any_true(margins < 0)
            lowers = is_wide(low, high) & is_past
            raises = is_wide(low, high) & logic.equal(is_past, False)
            low, high = where(raises, part, low), where(lowers, part, high)
            return _Bracket(
                anywhere(is_wide(low, high)),
                low,
                high,
                where(raises, margins, at_low),
                where(lowers, margins, at_high),
                where(is_past, maximum(streak, 0.0) + 1, minimum(streak, 0.0) - 1),
            ), None

        low, at_end = where(flips, 0.0, 1.0), where(counts, at_end, math.inf)
        start = _Bracket(
            anywhere(is_wide(low, 1.0)), low, 1.0, self.margins(self.gaps), at_end, 0.0
        )
        found = run_loop(narrowed, start, None, np.array(MOST_TRIES), Extent(0, conditional=True))
        _, low, high, _, at_high, _ = found[0]
        return Crossing(at_high < 0, low, high, high <= 1e-9 + 100 * fine)

    def defect(self, quartic: Sequence[Numeric], h: Numeric, part: Numeric) -> Numeric:
        """How far the dense output is from solving the equation, after this part of the step."""
        slope = self.read(interpolated(self.y, quartic, part), self.t + part * h)[0]
        return part * abs(h * slope - rate_of(quartic, part))

    def flipped(self, crossed: Numeric, is_hop: Any, may_rest: Any) -> tuple[Numeric, Numeric]:
        """What to hold next, and which switch has flipped.

        Switches that flip at the same time may move differently with a tracked number. Then they
        are taken one by one, the last first, since no earlier one can depend on it.
        """
        switches, order = self.switches, np.arange(float(len(self.gaps)))
        movers = crossed & switches.moves
        is_alone = logic.any_true(movers) & logic.any_true(crossed & switches.jumps)
        is_alone = is_alone & logic.equal(is_hop, False)  # after a hop, the old sides give NaN
        is_first = where(is_alone | logic.equal(logic.any_true(movers), False), crossed, movers)
        last = reductions.max(where(is_first, order, -1.0))
        held = where((last >= 0) & (order >= where(is_alone, last, 0.0)), math.nan, self.held)
        # A solution that keeps turning back may be at rest on the switch itself, where sign is 0.
        return where(may_rest & crossed & switches.is_sign & (self.held != 0), 0.0, held), last

    def delays(
        self, culprit: Numeric, y: Numeric, t: Numeric, h: Numeric
    ) -> tuple[Numeric, Numeric, Numeric]:
        """`FoundStep.delays` for a flip at (y, t); whether it has no such speed; and the slope.

        A gap that is larger by d is closed −d / (dgap/dt) later, unless it has a pole or is flat.
        """
        dt = t - (t - np.sign(h) * maximum(1e-6 * abs(h), 1e3 * EPS * abs(t)))
        slope, here = self.read(y, t)
        before, earlier = (self.read(y - n * dt * slope, t - n * dt)[1] for n in (1, 2))
        rise, bend = here - before, here - 2 * before + earlier
        is_it = (np.arange(len(self.gaps)) == culprit) & self.switches.moves
        is_straight = abs(bend) <= 1e-2 * abs(rise) + 1e-2 * self.noise
        is_moved = is_it & is_straight & (abs(rise) > 1e-3 * self.noise)
        is_singular = logic.any_true(is_it & logic.equal(is_moved, False) & (self.signs != 0))
        return where(is_moved, -dt / (rise + bend / 2), 0.0), is_singular, slope
