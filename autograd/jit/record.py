"""Trace one call from start to finish, and leave everything as it was."""

from __future__ import annotations

import gc
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from autograd.base.mode import changed_mode
from autograd.graph.node import Node
from autograd.jit.capture.arguments import Arguments
from autograd.jit.capture.captured import Captured
from autograd.jit.capture.guards import Guards
from autograd.jit.capture.origin import Origin, origin_of
from autograd.jit.capture.trace import Trace
from autograd.jit.capture.watch import Watch
from autograd.jit.native.machine import compiler
from autograd.jit.program.terms import Untraceable
from autograd.jit.replay import Replay
from autograd.jit.source import Source


def record(function: Callable[..., Any], args: Any, kwargs: Any) -> Replay:
    compiler()  # without one, tracing would be a waste
    with _without_collector():
        return Replay(_source(function, args, kwargs, set()))


def describe(function: Callable[..., Any], args: Any, kwargs: Any) -> str:
    return str(_source(function, args, kwargs, set()).program)


@contextmanager
def _without_collector() -> Iterator[None]:
    """The collector would rescan a growing trace for nothing, and run finalizers in the watch."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _source(function: Callable[..., Any], args: Any, kwargs: Any, pinned: set[Node]) -> Source:
    captured = Captured(Guards())
    watch = Watch(captured)
    trace = Trace(watch)
    arguments = Arguments(trace, captured, pinned)
    captured.add(function, "the function")
    stand_ins = arguments.replace_all(args, kwargs)
    try:
        try:
            with changed_mode(tracer=trace):
                result = watch.call(function, *stand_ins)
            trace.check_generator()
            trace.check_sharing([*arguments.arrays.values(), *captured.arrays])
        finally:
            change = captured.undo_changes()
        if change is not None:
            raise change
        twice = arguments.doubles.keys() & (captured.nodes | trace.outside.keys())
        if not twice:
            return Source(arguments, result)
    except Exception as error:
        # A stand-in can do less than an array. If the error is real, the plain call raises it too.
        twice = arguments.doubles.keys() & captured.nodes
        if not twice:
            frames = traceback.extract_tb(error.__traceback__)
            own = [
                (f.filename, f.lineno or 0) for f in frames if origin_of(f.filename) is Origin.USER
            ]
            reason = f"tracing it raised {type(error).__name__}: {error}"
            raise Untraceable(reason, own[-1] if own else None) from None
    finally:
        trace.roll_back()
    return _source(function, args, kwargs, pinned | twice)
