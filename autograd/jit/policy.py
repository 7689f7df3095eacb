"""When to compile: once the calls so far, or those foreseen, would have paid for it.

That is the rule of ski rental, which never costs more than twice the best choice in hindsight. It
goes by counts and not by the clock, so a program decides alike in every run.
"""

from __future__ import annotations

import functools
import gc
import math
import types
from collections.abc import Hashable, Iterable

# Rough times in µs. Only their ratios matter.
PLAIN_OP, PLAIN_ENTRY, TRACED_OP, COMPILING = 3.0, 0.001, 120.0, 30_000.0
SPARE_TRACES = 40  # for a function that is meant to be compiled: its shapes and branches
USUAL_PATIENCE = 200
LARGE = 10_000  # a trace of more terms counts as several


def patience(ops: float, entries: float) -> int:
    """How many plain calls cost as much as compiling. One runs so many ops over so many entries."""
    return math.ceil((COMPILING + TRACED_OP * ops) / (PLAIN_OP * ops + PLAIN_ENTRY * entries + 1))


class Budget:
    """Tracing has to be earned. Every `patience` calls earn one trace."""

    def __init__(self, patience: int = USUAL_PATIENCE, traces: float = SPARE_TRACES) -> None:
        self.patience, self.traces = patience, traces
        self.wait = 0  # calls before the next attempt, after a refusal
        self._refusals = self._overdrawn = 0

    def earn(self, calls: int) -> None:
        self.wait -= calls
        earned = calls / (self.patience << min(self._overdrawn, 4))
        self.traces = min(self.traces + earned, SPARE_TRACES)

    def spend(self, terms: int) -> None:
        """A function that takes every trace it can get keeps changing, so it earns more slowly."""
        self.traces -= min(max(terms / LARGE, 1), SPARE_TRACES / 4)
        self._overdrawn += self.traces < 1 < self.patience  # at 1, a trace always pays

    def refuse(self) -> None:
        """Try again later, and ever more rarely: the cause may have been a first call's set-up."""
        self.spend(0)
        self.wait = 8**self._refusals
        self._refusals += 1


@functools.lru_cache(maxsize=256)
def pooled_budget(family: Hashable, patience: int) -> Budget:
    """The budget that all functions of a family share, so that many short uses add up."""
    return Budget(patience, 0)


def family_of(things: Iterable[object], depth: int = 4) -> tuple[Hashable, ...]:
    """The code of the functions among these things and in their closures, and none of the data."""
    found: list[Hashable] = []
    for thing in things if depth else ():
        inner: list[object] = []
        if type(thing) is types.FunctionType:
            found.append(id(thing.__code__))
            for cell in thing.__closure__ or ():
                inner += gc.get_referents(cell)  # nothing, if it is empty
        elif type(thing) is types.MethodType:
            inner += thing.__func__, thing.__self__
        elif type(thing) is functools.partial:
            inner += thing.func, *thing.args
        elif callable(thing):
            found.append(id(type(thing)))
        found += family_of(inner, depth - 1) if inner else ()
    return tuple(found)
