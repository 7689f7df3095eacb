"""The user's f as the integrator calls it: plain, watched, or with tangents.

A derivative can change quickly where the solution does not, as at an equilibrium, or in an
amplitude that is 0. So the search for steps also solves for *tangents*: the derivatives in y0 and
in each tracked number that f reads. Its *state* is y with those stacked under it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.mode import changed_mode, current_mode
from autograd.base.private import Copies
from autograd.base.symbolic import Numeric, Shape, Symbolic, has_derivative, innermost, shape_of
from autograd.graph.backward import youngest_first
from autograd.graph.node import Node, next_serial
from autograd.graph.state import data_of
from autograd.ops import shapes
from autograd.transforms.batching import Batched, examples_of
from autograd.transforms.loops.scan import called
from autograd.transforms.nested import level_above
from autograd.transforms.ode.switches import Switches, WatchedCall
from autograd.transforms.ode.watched import WatchedArray, WatchedTime
from autograd.transforms.tangents import Dual, split, walk_forward

MOST_TANGENTS = 8  # further tracked numbers share them


class Scope(NamedTuple):
    """How much of a call is watched."""

    y: bool
    t: bool
    has_objects: bool = False


# An f that cannot take watched numbers gets ever fewer of them.
SCOPES = (
    Scope(y=True, t=True, has_objects=True),
    Scope(y=True, t=True),
    Scope(y=False, t=True),
    Scope(y=True, t=False),
    Scope(y=False, t=False),
)


class System:
    def __init__(
        self, f: Callable[..., Any], args: Sequence[Any], tfirst: bool, shape: Shape
    ) -> None:
        self.f, self.args, self.tfirst, self.shape = f, args, tfirst, shape
        self.scopes = list(SCOPES if current_mode().tracer is None else SCOPES[:1])
        self.is_recorded = current_mode().recording
        self.has_leaked = False  # f has turned a watched number into a plain one
        self.kept: set[int] = set()  # the numbers that f has kept from call to call
        self.tracked = 0  # the most tracked numbers that one call has read
        self.tangents = 0  # of the state's rows, the last so many belong to those
        self.places: tuple[tuple[int, str], ...] = ()  # see `Switches.places`
        self._is_new = current_mode().tracer is not None

    def _call(self, y: Numeric, t: Numeric) -> Numeric:
        with Copies() as copies:
            return self._call_with(y, t, tuple(map(copies.of, self.args)))

    def _call_with(self, y: Numeric, t: Numeric, args: tuple[Any, ...]) -> Numeric:
        f, tfirst = self.f, self.tfirst

        def call(y: Numeric, t: Numeric) -> Any:
            return f(t, y, *args) if tfirst else f(y, t, *args)

        is_first, self._is_new = self._is_new, False  # under `jit`, see that f keeps no state
        found = as_operand(called(call, y, t) if is_first else call(y, t))
        if shape_of(found) != self.shape and np.size(found) != np.size(y):
            raise ValueError(f"f returns shape {shape_of(found)} for a y of shape {self.shape}")
        return found if shape_of(found) == self.shape else shapes.reshape(found, self.shape)

    def plain(self, y: Numeric, t: Numeric) -> Numeric:
        """f may change its argument, and may return one array every time, so both are copied."""
        return self._call(y + 0.0, shapes.to_scalar(t)) + 0.0

    def watched(
        self,
        y: Numeric,
        t: Numeric,
        held: Numeric,
        outside: Callable[[Numeric], Numeric] = lambda x: x,
        jitter: bool = False,
    ) -> tuple[Numeric, Switches]:
        """The slope with its switches held, and what those report."""
        t = shapes.to_scalar(t)
        while True:
            scope, level = self.scopes[0], level_above(y, t, held)
            watch = WatchedCall(level, held, outside, scope.has_objects, jitter, self.kept)
            try:
                with changed_mode(level=level, on_op=watch.intercept if self.has_leaked else None):
                    found = self._call(
                        WatchedArray(y + 0.0, watch) if scope.y else y + 0.0,
                        WatchedTime(t, watch, True) if scope.t else t,
                    )
                slope = watch.unwrapped(found) + 0.0
            except Exception:
                if len(self.scopes) == 1:
                    raise
                del self.scopes[0]
                continue
            finally:
                watch.is_open = False
            if self.has_leaked or (scope.y and scope.t and not watch.has_leaked):
                return slope, Switches(watch.switches)
            self.has_leaked = True  # and call again, to see the switches of tracked numbers too

    def read(
        self, state: Numeric, t: Numeric, held: Numeric = None, jitter: bool = False
    ) -> tuple[Numeric, Switches]:
        """`watched`, for the search: the slope of a state, with no derivative of the caller's."""
        state, t, rows = data_of(state), data_of(t), len(state) - 1
        level = level_above(state, t, held)
        seeds = _Seeds(rows, self.tangents, level, self)
        y = Dual(state[0], Batched(state[1:], level), level + 1) if rows else state[0]
        with changed_mode(level=level + 1, recording=self.is_recorded):
            slope, switches = self.watched(y, t, held, seeds.attached, jitter)
        self.tracked = max(self.tracked, seeds.count)
        slope, tangent = split(slope, level + 1)
        slope = shapes.reshape(data_of(slope), (1, *self.shape))
        if not rows:
            return slope, switches
        tangent = examples_of(np.zeros(self.shape) if tangent is None else tangent, level, rows)
        return shapes.concatenate([slope, data_of(tangent)]), switches

    def slope(self, state: Numeric, t: Numeric, held: Numeric) -> Numeric:
        """`read` without the switches. Where there is nothing to see, it does not watch."""
        if held is not None or len(state) > 1 or self.has_leaked:
            return self.read(state, t, held)[0]
        with changed_mode(recording=True) if self.is_recorded else contextlib.nullcontext():
            return shapes.reshape(data_of(self.plain(data_of(state)[0], data_of(t))), state.shape)


class _Seeds:
    """Gives each tracked number that one call of f reads a tangent of its own."""

    def __init__(self, rows: int, own: int, level: int, system: System) -> None:
        self.rows, self.own, self.level, self.system = rows, own, level, system
        self.count, self.start = 0, next_serial()
        self.given: dict[int, tuple[Numeric, Numeric]] = {}

    def attached(self, x: Numeric) -> Numeric:
        """`x` with our tangent in place of the caller's derivative."""
        if not isinstance(x, Symbolic) or (type(x) is Dual and x._level == self.level + 1):
            return x
        if not (self.system.is_recorded and has_derivative(x)):
            return data_of(x)
        tangent = self._tangent(x)
        return Dual(data_of(x), tangent, self.level + 1) if self.own else data_of(x)

    def _tangent(self, x: Numeric) -> Numeric:
        # In a · math.sin(t), the product is the first that we see, and its tangent changes with t.
        if self.system.has_leaked and self.own:
            if isinstance(x, Node) and x._serial > self.start and x.op is not None:
                inner, leaves = youngest_first([x], self.start)
                seeds = {leaf: self._unit(leaf) for leaf in leaves if leaf.requires_grad}
                return walk_forward(seeds, inner, None)[x]
            if type(x) is Dual:
                theirs = np.reshape(innermost(x.tangent), (-1, *x.shape))
                return self._spread(theirs, np.arange(len(theirs)))
        return self._unit(x)

    def _unit(self, x: Numeric) -> Numeric:
        if id(x) not in self.given:
            entries = np.arange(self.count, self.count + x.size).reshape(x.shape)
            self.count += x.size
            self.given[id(x)] = x, self.own and Batched(self._weights(entries), self.level)
        return self.given[id(x)][1]

    def _weights(self, entries: Any) -> Any:
        """For each row, the entries' share in it. Those that share a row should not cancel."""
        rows = np.arange(self.rows)[::-1].reshape(-1, *(1,) * entries.ndim)
        return (rows == entries % self.own) * (1 + np.sin(entries // self.own) / 2)

    def _spread(self, tangents: Any, entries: Any) -> Numeric:
        self.count = max(self.count, len(entries))
        return Batched(np.tensordot(self._weights(entries), tangents, 1), self.level)
