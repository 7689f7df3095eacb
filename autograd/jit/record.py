"""Trace one call from start to finish, and leave everything as it was."""

from __future__ import annotations

import gc
import sys
import traceback
from collections.abc import Callable
from contextvars import copy_context
from typing import Any, TypeVar

import numpy as np

from autograd.base.inputs import as_operand, holds_nodes
from autograd.base.mode import changed_mode
from autograd.base.tree import leaves_of, rebuilt
from autograd.graph.assignment.writable import Writable
from autograd.graph.node import Node
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit.capture.arguments import Arguments
from autograd.jit.capture.guards import same_items
from autograd.jit.capture.known import Author, author_of
from autograd.jit.capture.lookups import Lookups
from autograd.jit.capture.trace import Trace
from autograd.jit.capture.watch import Watch
from autograd.jit.native.machine import compiler
from autograd.jit.program.terms import Untraceable
from autograd.jit.replay import Replay
from autograd.jit.source import ReplaySource

T = TypeVar("T")


def record(function: Callable[..., Any], args: Any, kwargs: Any) -> Replay:
    compiler()  # without one, tracing would be a waste
    return _apart(lambda: Replay(_source(function, args, kwargs, set())))


def describe(function: Callable[..., Any], args: Any, kwargs: Any) -> str:
    return _apart(lambda: str(_source(function, args, kwargs, set()).program))


def _apart(work: Callable[[], T]) -> T:
    """Run in a context of its own, so that not even Ctrl-C can leave the tracer switched on."""
    # If the collector is off, another thread may be tracing, and that one will switch it on.
    pause, restore = (gc.disable, gc.enable) if gc.isenabled() else (gc.isenabled,) * 2
    try:
        try:
            pause()  # it would rescan a growing trace, and run finalizers in the watch
            # At a debugger's prompt Python calls no hooks, unless it is told to.
            return copy_context().run(sys.call_tracing, work, ())
        finally:
            restore()
    finally:
        restore()  # in case that is where Ctrl-C struck


def _as_arrays(result: Any, trace: Trace) -> Any:
    """Finish pending assignments, and stack what `np.array` made of stand-ins."""

    def finished(x: Any) -> Any:
        is_stacked = type(x) is np.ndarray and x.dtype.hasobject and holds_nodes(x)
        is_own = isinstance(x, Writable) and not trace.is_from_outside(x)
        is_stacked = is_stacked and not any(isinstance(item, Node) for item in x.flat)
        return as_operand(x) if is_stacked or is_own else x

    leaves = leaves_of(result)
    found = list(map(finished, leaves))
    return result if same_items(found, leaves) else rebuilt(result, found)


def _source(
    function: Callable[..., Any], args: Any, kwargs: Any, pinned: set[Node]
) -> ReplaySource:
    captured = Lookups()
    watch = Watch(captured)
    trace = Trace(watch)
    arguments = Arguments(trace, captured, pinned)
    captured.add(function, "function", "the function", live=False)
    for kind in (Value, Tensor):  # a method that the user has given them is code like any other
        captured.add_object(kind, kind.__name__)
    stand_ins = arguments.replace_all(args, kwargs)
    try:
        try:
            with changed_mode(tracer=trace):
                settings = [*copy_context().values()]
                result = watch.call(function, *stand_ins)
                result = _as_arrays(result, trace)
                if not same_items([*copy_context().values()], settings):
                    raise Untraceable("it changes a setting, as np.seterr does")
            trace.check_generator()
            trace.check_sharing([*arguments.arrays.values(), *captured.arrays])
        finally:
            change = captured.changes.undo()
        if change is not None:
            raise change
        twice = arguments.doubles.keys() & {**captured.nodes, **trace.outside}
        if not twice:
            captured.guard_classes(
                None if any(term.shape for term in trace.build.terms) else Tensor
            )
            return ReplaySource(arguments, result)
    except KeyboardInterrupt:
        captured.changes.undo()  # again, in case that is what it has interrupted
        raise
    except Exception as error:
        # A stand-in can do less than an array. If the error is real, the plain call raises it too.
        twice = arguments.doubles.keys() & captured.nodes
        if not twice:
            frames = traceback.extract_tb(error.__traceback__)
            own = [
                (f.filename, f.lineno or 0) for f in frames if author_of(f.filename) is Author.USER
            ]
            reason = f"tracing it raised {type(error).__name__}: {error}"
            raise Untraceable(reason, own[-1] if own else None) from None
    finally:
        trace.roll_back()
    return _source(function, args, kwargs, pinned | twice)
