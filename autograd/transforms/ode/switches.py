"""The *switches* of a differential equation: the ops at which its right-hand side jumps or bends.

A Runge-Kutta step needs a smooth f. So each switch is *held* on one side for a whole step: `t < 5`
stays true, and `floor(t)` stays 4. It reports its *gap*, such as t − 5, and the step is cut short
where a gap changes its sign.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.mode import changed_mode, current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic, has_derivative, is_float, shape_of
from autograd.graph.state import data_of
from autograd.interop.dispatch import asker
from autograd.interop.ordering import bisection
from autograd.ops import elementwise as ops
from autograd.ops import logic, reductions, rounding, shapes
from autograd.ops.elementwise import where
from autograd.ops.indexing import index
from autograd.transforms.loops.body import dtype_in, is_real
from autograd.transforms.loops.row import repeat
from autograd.transforms.ode.watched import Watched, WatchedArray

JITTER = 1e-13  # well above an op's rounding error


class Switch(NamedTuple):
    """One op's switches, one for each entry of `gap`."""

    gap: Numeric
    sign: Numeric  # that of the gap, as long as `held` is right
    held: Numeric
    jumps: bool  # or else f only bends
    place: str


class WatchedCall:
    """One call of f. `held` has a number for each switch in turn, or NaN to leave it free.

    `outside` is applied to every other operand that meets a watched number. With `jitter`, each op
    is a little wrong, which shows how much of a gap is rounding error.
    """

    def __init__(
        self,
        level: int,
        held: Numeric,
        outside: Callable[[Numeric], Numeric],
        has_objects: bool,
        jitter: bool,
        kept: set[int],
    ) -> None:
        self.level, self.held, self.outside = level, held, outside
        self.has_objects, self.jitter = has_objects, jitter  # np.array([x, y]) holds objects
        self.switches: list[Switch] = []
        self.is_open, self.has_leaked, self.entries, self.ops = True, False, 0, 0
        self.kept = kept

    def unwrapped(self, x: Numeric) -> Numeric:
        if isinstance(x, Watched) and not x.watch.is_open:  # f has kept it from an earlier call
            self.kept.add(id(x))
            return x.number
        if not self.is_open:
            return x
        return x.number if isinstance(x, Watched) and x._level == self.level else self.outside(x)

    def intercept(self, leader: Symbolic, op: Primitive, operands: Any, params: Any) -> Numeric:
        """In `math.sin(t) > level` no number is watched, yet the switch moves with the level."""
        if op in SWITCHES and leader._level < self.level and any(map(has_derivative, operands)):
            leader = WatchedArray(leader, self)
        with changed_mode(on_op=None):
            return leader._apply(op, operands, params)

    def apply(self, op: Primitive, values: Sequence[Numeric], params: dict[str, Any]) -> Numeric:
        self.op, self.ops = op, self.ops + 1
        if self.is_open and op in SWITCHES and any(map(is_real, values)):
            return SWITCHES[op](self, op, *values, **params)
        if (
            op is repeat
            and not params["loop"].extent.conditional
            and any(inner in SWITCHES for inner in params["loop"].body.ops())
        ):
            raise current_mode().tracer.refusal(
                "a scan in odeint's f hides a comparison or the like; write it as a Python loop"
            )
        out = op(*values, **params)
        if self.jitter and not op.moves and type(out) is not tuple and is_real(out):
            return out * (1 - JITTER * (1.5 + math.sin(self.ops)))
        return out

    def hold(self, free: Numeric, skip: int = 0, together: bool = False) -> Numeric:
        """What the next switches are held at. `free` is what they would be by themselves."""
        size = np.size(free := data_of(free))
        start = self.entries + skip * size
        if self.held is None or start + size > len(self.held) or not size:
            return free
        held = self.held[start : start + size]
        is_free = logic.isnan(held[-1] if together else shapes.reshape(held, shape_of(free)))
        held = where(is_free, free, shapes.reshape(held, shape_of(free)))
        return shapes.to_scalar(held) if is_float(free) else shapes.astype(held, dtype_in(free))

    def note(self, gap: Numeric, sign: Numeric, held: Numeric, jumps: bool) -> None:
        frame = asker()
        place = f"`{self.op.name}` in line {frame.f_lineno} of {frame.f_code.co_filename}"
        self.switches.append(Switch(gap, sign, held, jumps, place))
        self.entries += np.size(gap)

    def side(self, gap: Numeric, jumps: bool) -> Numeric:
        """The sign of the gap, as it is held."""
        sign = self.hold(ops.sign(data_of(gap)))
        self.note(gap, sign, sign, jumps)
        return sign

    def pick(self, gap: Numeric, above: Numeric, below: Numeric, tie: Numeric) -> Numeric:
        """A kink."""
        sign = self.side(gap, jumps=False)
        return where(sign > 0, above, where(sign < 0, below, tie))

    def whole(self, x: Numeric, free: Numeric, below: Any, above: Any) -> Numeric:
        """A whole number n, which is right while x is from `below(n)` to `above(n)`."""
        n = self.hold(free, skip=1)
        self.note(x - below(n), 1.0, n, jumps=True)
        self.note(x - above(n), -1.0, n, jumps=True)
        return n


def _compared(watch: WatchedCall, op: Primitive, x: Numeric, y: Numeric) -> Numeric:
    sign = watch.side(ops.subtract(x, y), jumps=True)
    is_free = logic.isnan(sign)  # as in ∞ − ∞
    return op(where(is_free, data_of(x), sign), where(is_free, data_of(y), 0.0))


def _clipped(watch: WatchedCall, op: Primitive, x: Numeric, low: Numeric, high: Numeric) -> Numeric:
    x = watch.pick(ops.subtract(x, low), x, low, op(x, low, math.inf))
    return watch.pick(ops.subtract(x, high), high, x, op(x, -math.inf, high))


def _rounded(watch: WatchedCall, op: Primitive, x: Numeric) -> Numeric:
    return watch.whole(x, op(data_of(x)), *RANGES[op])


def _quotient(watch: WatchedCall, op: Primitive, x: Numeric, y: Numeric) -> Numeric:
    free = rounding.floor_divide(data_of(x), data_of(y))
    return watch.whole(ops.divide(x, y), free, *RANGES[ops.floor])


def _remainder(x: Numeric, y: Numeric, quotient: Numeric) -> Numeric:
    return x - where(quotient == 0, 0.0, y) * quotient  # y may be ∞


def _bracketed(watch: WatchedCall, op: Primitive, a: Numeric, x: Numeric, side: str) -> Numeric:
    """Of all the entries of a table, only the two beside x matter."""
    free = shapes.astype(op(data_of(a), data_of(x), side=side), float)

    def entry(n: Numeric) -> Numeric:
        found = index(a, shapes.astype(ops.clip(n, 0, len(a) - 1), int))
        return where(n < 0, -math.inf, where(n < len(a), found, math.inf))

    return shapes.astype(
        watch.whole(x, free, lambda n: entry(n - 1), entry) if len(a) else free, int
    )


def _converted(watch: WatchedCall, op: Primitive, x: Numeric, dtype: Any) -> Numeric:
    if (kind := np.dtype(dtype).kind) == "b":
        x = _compared(watch, logic.not_equal, x, 0.0)
    return op(_rounded(watch, rounding.trunc, x) if kind in "iu" else x, dtype=dtype)


def _angle(watch: WatchedCall, op: Primitive, y: Numeric, x: Numeric) -> Numeric:
    """It jumps by 2π where y changes its sign, left of the origin."""
    sign, angle = watch.side(y, jumps=True), op(y, x)
    return where((data_of(x) < 0) & (sign * data_of(angle) < 0), angle + 2 * math.pi * sign, angle)


def _extreme(
    watch: WatchedCall, op: Primitive, x: Numeric, axis: Any = None, **params: Any
) -> Numeric:
    """`max`, `argmin` and their kin hold the set of entries that are extreme."""
    is_max = op in (reductions.largest, logic.argmax)
    free = (reductions.max if is_max else reductions.min)(data_of(x), axis, keepdims=True)
    held = watch.hold(where(data_of(x) == free, 1.0, 0.0), together=True)
    best = reductions.sum(where(held > 0, x, 0.0), axis, True) / reductions.sum(held, axis, True)
    watch.note(best - x, 1.0 if is_max else -1.0, held, jumps=op.discrete)
    if op.discrete:
        return logic.argmax(held, axis=axis, **params)
    return reductions.sum(best, axis, **params)


def _order(watch: WatchedCall, op: Primitive, x: Numeric, axis: Any = -1, **params: Any) -> Numeric:
    x, axis = (shapes.ravel(x), 0) if axis is None else (x, axis)
    held = watch.hold(shapes.astype(op(x, axis=axis, **params), float), together=True)
    ordered = np.take_along_axis(x, order := shapes.astype(held, int), axis)
    watch.note(np.diff(ordered, axis=axis, prepend=np.take(ordered, [0], axis)), 1.0, held, True)
    return order


# fmt: off
RANGES: dict[Primitive, Any] = {
    ops.floor: (lambda n: n, lambda n: n + 1),
    rounding.ceil: (lambda n: n - 1, lambda n: n),
    rounding.rint: (lambda n: n - 0.5, lambda n: n + 0.5),
    rounding.trunc: (lambda n: where(n > 0, n, n - 1), lambda n: where(n < 0, n, n + 1)),
}
SWITCHES: dict[Any, Callable[..., Numeric]] = {
    **dict.fromkeys([logic.less, logic.less_equal, logic.greater, logic.greater_equal], _compared),
    **dict.fromkeys([logic.equal, logic.not_equal], _compared),
    **dict.fromkeys([reductions.largest, reductions.smallest], _extreme),
    **dict.fromkeys([logic.argmax, logic.argmin], _extreme),
    **dict.fromkeys(RANGES, _rounded),
    ops.sign: lambda watch, op, x: watch.side(x, jumps=True),
    ops.heaviside: lambda watch, op, x, y: op(watch.side(ops.subtract(x, y), jumps=True), 0.0),
    rounding.signbit: lambda watch, op, x: op(watch.side(x, jumps=True)),
    ops.where: lambda watch, op, condition, x, y:
        op(_compared(watch, logic.not_equal, condition, 0.0) if is_real(condition) else condition,
           x, y),
    ops.absolute: lambda watch, op, x: watch.pick(x, x, -x, op(x)),
    ops.relu: lambda watch, op, x: watch.pick(x, x, 0.0, op(x)),
    ops.leaky: lambda watch, op, x, slope: watch.pick(x, x, x * slope, op(x, slope)),
    ops.maximum: lambda watch, op, x, y: watch.pick(ops.subtract(x, y), x, y, op(x, y)),
    ops.minimum: lambda watch, op, x, y: watch.pick(ops.subtract(x, y), y, x, op(x, y)),
    ops.clamp: _clipped,
    rounding.floor_divide: _quotient,
    rounding.remainder: lambda watch, op, x, y: _remainder(x, y, _quotient(watch, op, x, y)),
    rounding.fmod: lambda watch, op, x, y: _remainder(x, y, _rounded(watch, rounding.trunc, x / y)),
    rounding.decimal: lambda watch, op, x, digits:
        _rounded(watch, rounding.rint, x * 10.0**digits) / 10.0**digits,
    shapes.cast: _converted,
    ops.arctan2: _angle,
    logic.argsort: _order,
    bisection: _bracketed,
}
# fmt: on


class Switches:
    """All switches of one call of f, with each of their fields as one flat vector."""

    def __init__(self, switches: Sequence[Switch]) -> None:
        self.switches = switches

    def _joined(self, parts: Sequence[Numeric]) -> Numeric:
        pairs = zip(parts, self.switches, strict=True)
        full = (shapes.broadcast_to(x, shape_of(switch.gap)) for x, switch in pairs)
        return shapes.astype(shapes.concatenate([*map(shapes.ravel, full)]), float)

    def _each(self, fact: Callable[[Switch], Any]) -> Any:
        return np.repeat([*map(fact, self.switches)], [np.size(x.gap) for x in self.switches])

    def gaps(self, size: int | None = None, of: Any = data_of) -> Numeric:
        """Where f branches on what we cannot watch, their number may differ from `size`."""
        gaps = self._joined([of(x.gap) for x in self.switches]) if self.switches else np.empty(0)
        if size is None or size == len(gaps):
            return gaps
        return shapes.concatenate([gaps, np.full(size, np.nan)])[:size]

    signs = functools.cached_property(lambda self: self._joined([x.sign for x in self.switches]))
    held = functools.cached_property(lambda self: self._joined([x.held for x in self.switches]))
    jumps = property(lambda self: self._each(lambda x: x.jumps))
    moves = property(lambda self: self._each(lambda x: has_derivative(x.gap)))
    is_sign = property(lambda self: self._each(lambda x: x.sign is x.held))

    @property
    def places(self) -> tuple[tuple[int, str], ...]:
        """Where each op's switches end in the vectors, and where it stands in the source."""
        ends = itertools.accumulate(np.size(x.gap) for x in self.switches)
        return tuple(zip(ends, (x.place for x in self.switches), strict=True))

    def __bool__(self) -> bool:
        return any(np.size(x.gap) for x in self.switches)
