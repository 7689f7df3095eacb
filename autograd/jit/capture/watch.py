"""Watch the calls that a function makes while it is traced.

Python's profiling hook reports each function before it runs. That tells us which captured things
the function can reach, and lets us stop before a side effect such as `print` has happened.
"""

from __future__ import annotations

import dis
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import CodeType, FrameType
from typing import Any

import numpy as np

from autograd import random
from autograd.jit.capture.captured import Captured
from autograd.jit.capture.contents import handles_errors
from autograd.jit.capture.disguise import disguise_for, is_stand_in
from autograd.jit.capture.origin import Origin, origin_of
from autograd.jit.program.terms import Untraceable

# Modules whose C functions give a result that depends on their arguments alone.
PURE = frozenset(
    {"builtins", "math", "cmath", "numpy", "scipy", "itertools", "collections", "re", "sys"}
    | {"_operator", "_functools", "functools", "_abc", "_contextvars", "_collections", "_struct"}
    | {"_bisect", "_heapq", "_sre", "_thread", "_typing", "_weakref", "_statistics", "autograd"}
)
IMPURE = frozenset({"print", "input", "exec", "eval", "breakpoint", "tofile", "fromfile"})
MUTATORS = frozenset({"append", "extend", "insert", "appendleft"})


class _Unheeded:
    """A block in which reports are ignored. Cheap to enter, but the hook still slows it down."""

    depth = 0

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *error: object) -> None:
        self.depth -= 1


class _Unwatched:
    """A block without the hook."""

    def __init__(self) -> None:
        self.hooks: list[Any] = []

    def __enter__(self) -> None:
        self.hooks.append(sys.getprofile())
        sys.setprofile(None)

    def __exit__(self, *error: object) -> None:
        sys.setprofile(self.hooks.pop())


class Watch:
    def __init__(self, captured: Captured) -> None:
        self.captured = captured
        self.unheeded, self.unwatched = _Unheeded(), _Unwatched()
        self.refused: Untraceable | None = None
        self._origins: dict[CodeType, Origin] = {}
        self._disguises = ExitStack()
        self._importing: FrameType | None = None

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        before = sys.getprofile()
        sys.setprofile(self._report)
        try:
            result = function(*args, **kwargs)
        finally:
            sys.setprofile(before if callable(before) else None)
            self._disguises.close()
            if hasattr(before, "enable"):  # cProfile's hook is not a function
                before.enable()  # type: ignore[union-attr]
        if self.refused is not None:  # a bare `except:` swallowed it
            raise self.refused
        return result

    def _report(self, frame: FrameType, event: str, callee: Any) -> None:
        if self.unheeded.depth:
            return
        if self._importing is not None:
            if event == "return" and frame is self._importing:
                self._importing = None
                self.captured.add_imported()
        elif event == "call":
            code = frame.f_code
            if code.co_filename.startswith("<frozen importlib"):
                self._importing = frame  # happens once, so it is no effect of the function
            elif code is random.seed.__code__:
                raise self.refusal("it calls seed()", frame)
            elif code is np.isscalar.__code__ and any(map(is_stand_in, frame.f_locals.values())):
                raise self.refusal("it asks np.isscalar(x); use np.ndim(x) == 0", frame)
            elif code not in self._origins:
                self._origins[code] = origin_of(code.co_filename)
                self.captured.add_code(code, frame.f_globals, self._origins[code])
                if self._origins[code] is Origin.USER:
                    disguise_for(code, frame.f_globals, self._disguises)
                elif code is type(os.environ).__getitem__.__code__:
                    self.captured.add(os.environ, "os.environ")
            if self._origins.get(code) is Origin.USER and handles_errors(code):
                self._watch_errors(frame)
        elif (
            event == "c_call"
            and self._origins.get(frame.f_code, Origin.ENGINE) is not Origin.ENGINE
        ):
            owner, name = getattr(callee, "__self__", None), callee.__name__
            module = callee.__module__ or _defining_class(owner, name).__module__
            if name in IMPURE or module.partition(".")[0] not in PURE:
                raise self.refusal(f"it calls {name}(), which cannot be replayed", frame)
            if name in MUTATORS and self.captured.holds(owner):
                raise self.refusal(f"it calls {name}() on a list from outside", frame)

    def _watch_errors(self, frame: FrameType) -> None:
        """A stand-in can do less than an array, so it may send the code into the wrong handler."""
        if sys.gettrace() is not _ignore:
            self._disguises.callback(sys.settrace, sys.gettrace())
            sys.settrace(_ignore)
        frame.f_trace, frame.f_trace_lines = self._note_error, False

    def _note_error(self, frame: FrameType, event: str, details: Any) -> Any:
        if event == "exception" and self.refused is None:
            error = details[1]
            missing_key = isinstance(error, KeyError) and any(map(is_stand_in, error.args))
            if missing_key or isinstance(error, TypeError | AttributeError):
                self.refusal(f"it catches a {type(error).__name__}", frame)
        return self._note_error

    def refusal(self, reason: str, frame: FrameType | None = None) -> Untraceable:
        """The exception that ends the trace, naming the user's innermost line."""
        with self.unheeded:
            frame = frame or sys._getframe()
            while frame.f_back and origin_of(frame.f_code.co_filename) is not Origin.USER:
                frame = frame.f_back
            self.refused = Untraceable(reason, (frame.f_code.co_filename, frame.f_lineno))
        return self.refused

    def is_returning(self) -> bool:
        """Whether the traced function is about to return what it is now asking the engine for.

        So `return loss.item()` compiles: nothing can use that float before we hand it back.
        """
        with self.unheeded:
            frame: Any = sys._getframe()
            while origin_of(frame.f_code.co_filename) is Origin.ENGINE:
                frame = frame.f_back
            steps = list(dis.get_instructions(frame.f_code))
            later = [i for i, step in enumerate(steps) if step.offset > frame.f_lasti]
            return (
                frame.f_back.f_code is Watch.call.__code__
                and steps[later[0]].opname == "RETURN_VALUE"
                and steps[later[0] - 1].opname == "CALL"
                and any(step.argval == "item" for step in steps[later[0] - 3 : later[0]])
            )


def _ignore(*event: Any) -> None:
    """A frame's own trace function is called only while there is a global one."""


def _defining_class(owner: Any, name: str) -> type:
    classes = (*(owner.__mro__ if isinstance(owner, type) else ()), *type(owner).__mro__)
    return next((cls for cls in classes if name in vars(cls)), type(owner))
