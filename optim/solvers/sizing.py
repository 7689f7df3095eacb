"""Find out that a function is long without running all of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.mode import changed_mode
from autograd.transforms.loops.scan import before_plain_loop
from optim.numerics.linear_algebra import Array
from optim.solvers.calls import Calls, recorded

# Differentiating an op on a few numbers costs as much as some fifty plain ones. So a long loop of
# them is fitted sooner by differences, if the parameters are few.
LONG, FEW_ENTRIES = 2000, 200
MANY_TURNS = 30  # a `scan` of this many, or an `odeint`, is compiled at once


class _TooLong(BaseException):
    """The only way to end a call half way. `except Exception` in the function lets it pass."""


class _LoopAhead(BaseException):
    """Ends it before a `scan` or an `odeint`."""


def runs_without_long_loop(call: Callable[[], Any]) -> bool:
    """Make the call, but end it as soon as it comes to a long loop that would run in Python."""

    def stop(turns: int) -> None:
        if turns >= MANY_TURNS:
            raise _LoopAhead

    token = before_plain_loop.set(stop)
    try:
        call()
    except _LoopAhead:
        return False
    finally:
        before_plain_loop.reset(token)
    return True


def recorded_unless_long(calls: Calls, point: Array, may_stop: bool) -> tuple[Any, int, int]:
    """The graph at a point, or None for thousands of small ops; and its ops and their entries."""
    ops, entries, has_float32 = 0, 0, False

    def note(node: Any) -> None:
        nonlocal ops, entries, has_float32
        ops, entries = ops + 1, entries + getattr(node._current, "size", 1)
        has_float32 = has_float32 or getattr(node._current, "dtype", None) == np.float32
        if may_stop and ops == LONG and entries < FEW_ENTRIES * LONG:
            raise _TooLong

    try:
        with changed_mode(on_node=note):
            graph = recorded(*calls.at(point))
    except _TooLong:
        return None, ops, entries
    if has_float32:
        calls.is_wide = True
        graph = recorded(*calls.at(point))
    return graph, ops, entries
