"""Watch the calls that a function makes while it is traced.

Python's profiling hook reports each function before it runs. That tells us which captured things
the function can reach, and lets us stop before a side effect such as `print` has happened. The few
functions with a doubtful instruction in them are watched instruction by instruction.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any

import numpy as np

from autograd import random
from autograd.base.mode import quiet
from autograd.base.symbolic import Symbolic
from autograd.base.tree import leaves_of
from autograd.graph.node import Node
from autograd.jit.capture import known
from autograd.jit.capture.known import Author
from autograd.jit.capture.lookups import ASKING, Lookups
from autograd.jit.capture.reading import UNKNOWN, Query, read
from autograd.jit.capture.stand_in import answers_alike, is_stand_in
from autograd.jit.capture.surroundings import Surroundings
from autograd.jit.program.terms import Untraceable

# What libraries also call in C, without any effect on the numbers.
PLUMBING = frozenset({"sys", "_contextvars", "_thread", "_warnings"})
HARMLESS = (StopIteration, GeneratorExit, KeyError)  # no stand-in causes these
_BY_NAME = (getattr, hasattr, setattr, delattr, vars)
HANDLER = -1  # among the offsets of doubtful instructions: the code catches errors
LONG = 3000  # calls, after which it is worth asking whether the rest needs watching
(ERROR_STATE,) = quiet()  # the context variable behind `np.errstate`
NUMBERS = (float, bool, np.generic, np.ndarray)
Check = Callable[[FrameType], "str | None"]  # why the next instruction must not run, if so


class _Unwatched:
    """A block without the hook."""

    def __init__(self) -> None:
        self.hooks: list[Any] = []

    def __enter__(self) -> None:
        hook = sys.getprofile()
        self.hooks.append(hook)
        if hook is not None:
            sys.setprofile(None)

    def __exit__(self, *error: object) -> None:
        if (hook := self.hooks.pop()) is not None:
            sys.setprofile(hook)


class Watch:
    def __init__(self, captured: Lookups) -> None:
        self.captured = captured
        self.unwatched = _Unwatched()
        self.refused: Untraceable | None = None
        self._has_stepped = self._guards_scipy = False
        self._on_call: dict[int, Callable[[FrameType], None] | None] = {}  # by the id of a code
        self._authors: dict[int, tuple[Any, Author]] = {}
        self._checks: dict[tuple[int, int], dict[int, Check]] = {}  # by code and globals, by offset
        self._hook: Any = None
        self._countdown = LONG
        self._pure_calls: set[Any] = set()
        self._ignored: FrameType | None = None
        self._surroundings: dict[int, Surroundings] = {}  # by the id of a loop's body

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        profiler, debugger, self._hook = sys.getprofile(), sys.gettrace(), self._report
        try:
            try:
                sys.setprofile(self._hook)
                result = function(*args, **kwargs)
                is_whole = sys.getprofile() is self._hook  # an error in a hook removes it
            finally:
                sys.setprofile(None)
        finally:  # even if Ctrl-C struck in the hook's report of the line above
            if self._has_stepped:
                sys.settrace(debugger)
            profiler.enable() if hasattr(profiler, "enable") else sys.setprofile(profiler)  # type: ignore[union-attr]
        if self.refused is not None:  # a bare `except:` swallowed it
            raise self.refused
        if not is_whole:
            raise Untraceable("it could not be watched to its end")
        return result

    def call_body(self, body: Callable[..., Any], args: Any) -> Any:
        """Call a loop's body, and refuse if it changes anything that it can reach."""
        with self.unwatched:
            around = self._surroundings.get(id(body))
            if around is None or around.changes.changed():
                around = self._surroundings[id(body)] = Surroundings()
            for x in (body, *leaves_of(args)):
                if not isinstance(x, Symbolic | np.ndarray):  # numbers are the body's own copies
                    around.add(x, "body", "the body")
            self.captured.bodies.append(around)
            try:
                self.captured.mention(set(), reads_any=False)  # it learns the names so far
                sys.setprofile(self._report)  # even if all else is foreseen
                result = body(*args)
                is_whole = sys.getprofile() is not None
            finally:
                sys.setprofile(None)
                self.captured.bodies.pop()
            if not is_whole:
                raise self.refusal("a loop's body could not be watched to its end")
            if name := around.changes.changed():
                raise self.refusal(f"a loop's body changes '{name}'; put that in the carry")
        return result

    def _report(self, frame: FrameType, event: str, callee: Any) -> None:
        if self._ignored is not None:
            if event == "return" and frame is self._ignored:
                self._ignored = None
                self.captured.add_imported()
        elif event == "call":
            if (action := self._on_call.get(id(frame.f_code), self._meet)) is not None:
                action(frame)
            if not self.captured.bodies:
                self._countdown -= 1
                if not self._countdown and self._is_all_foreseen():
                    self._hook = None
                    sys.setprofile(None)
        elif event == "c_call" and (entry := self._authors.get(id(frame.f_code))):
            self._check_c_call(frame, callee, entry[1])

    def _meet(self, frame: FrameType) -> None:
        """Decide what to do whenever this code is called."""
        code, action = frame.f_code, None
        author = known.author_of_code(code, frame.f_globals)
        if code.co_filename.startswith(("<frozen importlib", "<frozen abc>")):
            self._ignored = frame  # what these do, they remember: it is no effect of the function
            return
        if code is random.seed.__code__ or code is random.set_state.__code__:
            raise self.refusal(f"it calls {code.co_name}()", frame)
        is_users = author is Author.USER or (id(code), id(frame.f_globals)) in self.captured.codes
        is_tool = author is Author.LIBRARY and not known.is_pure_module(
            frame.f_globals.get("__name__")
        )
        is_tool |= code is functools.update_wrapper.__code__  # it reads names, and no numbers
        if is_tool and not is_users and self._caller(frame) is Author.ENGINE:
            self._ignored = frame  # the engine's own use of `inspect`, say
            return
        if is_users:
            author, action = Author.USER, self._enter_users
        elif author is not Author.ENGINE:
            self.captured.add_code(code, frame.f_globals, reading := read(code))
            if code is np.errstate.__exit__.__code__:
                action = self._leave_errstate
            elif author is Author.LIBRARY and (reading.questions or reading.class_questions):
                action = self._enter_library
        if author is not Author.ENGINE:
            self._authors[id(code)] = code, author
        self._on_call[id(code)] = action
        if action is not None:
            action(frame)

    def _enter_users(self, frame: FrameType) -> None:
        code, scope = frame.f_code, frame.f_globals
        for walk in (self.captured, *self.captured.bodies[-1:]):
            if (id(code), id(scope)) not in walk.codes:
                walk.add_kernels()
            if (id(code), id(scope)) not in walk.codes:
                raise self.refusal(
                    f"it comes to {code.co_name}() in a way that has no guard", frame
                )
            if isinstance(walk, Surroundings):
                walk.enter(code, scope)
        self._step_through(frame, self._checks_for(code, scope))

    def _checks_for(self, code: CodeType, scope: dict[str, Any]) -> dict[int, Check]:
        """Follow the names in the user's code, and find its doubtful instructions."""
        if (checks := self._checks.get((id(code), id(scope)))) is None:
            if not self._checks:
                self._guard_error_state()
            reading = read(code)
            checks = self._checks[id(code), id(scope)] = self._asking(reading.questions)
            for load in self.captured.add_code(code, scope, reading):
                name = ".".join([load.argument, *load.attributes])
                checks |= dict.fromkeys(load.offsets, functools.partial(_unsafe, name))
            if reading.handles_errors:
                checks[HANDLER] = lambda _: None
        return checks

    def has_handlers(self) -> bool:
        """Whether any of the user's code so far could catch an error."""
        return any(HANDLER in checks for checks in self._checks.values())

    def _asking(self, questions: Iterable[Query]) -> dict[int, Check]:
        return {i: functools.partial(self._ask, q) for q in questions for i in q.place.offsets}

    def _is_all_foreseen(self) -> bool:
        """Whether all the code that may yet run can be read now, and has nothing doubtful in it.

        Then a long loop goes on without the hook, which would double the time that it takes.
        """
        captured = self.captured
        while all(map(known.is_transparent, captured.seen.values())):
            if not (unread := captured.codes.keys() - self._checks.keys()):
                readings = [read(code) for code, _ in captured.codes.values()]
                is_plain = not any(each.computes_names or each.imports for each in readings)
                is_plain = is_plain and known.FILES.isdisjoint(captured.names)
                return is_plain and not any(self._checks.values())
            for key in unread:
                self._checks_for(*captured.codes[key])
        return False

    def _enter_library(self, frame: FrameType) -> None:
        """A library's questions matter if the user's code has handed it a stand-in."""
        is_ours = self._caller(frame) in known.OURS
        if not is_ours and any(map(is_stand_in, frame.f_locals.values())):
            questions = read(frame.f_code).questions
            self._step_through(frame, self._asking(q for q in questions if q.about != "id"))

    def _step_through(self, frame: FrameType, checks: dict[int, Check]) -> None:
        if self.captured.bodies:
            checks = checks | self._asking(read(frame.f_code).class_questions)
        if not checks:
            return

        def step(frame: FrameType, event: str, details: Any) -> Any:
            reason = None
            if event == "opcode" and frame.f_lasti in checks:
                reason = checks[frame.f_lasti](frame)
            elif (
                event == "exception" and HANDLER in checks and not issubclass(details[0], HARMLESS)
            ):
                # A stand-in can do less than an array, so it may send the code into a handler.
                self.refused = self.refused or self.refusal(
                    f"it may catch a {details[0].__name__}", frame
                )
            if reason is not None:
                raise self.refusal(reason, frame)
            return step

        self._has_stepped = True
        sys.settrace(_ignore)  # Python 3.13 needs this before the frame's settings, and 3.12 after
        frame.f_trace, frame.f_trace_lines = step, False
        frame.f_trace_opcodes = checks.keys() != {HANDLER}
        sys.settrace(_ignore)

    def _ask(self, question: Query, frame: FrameType) -> str | None:
        """Why a stand-in might answer otherwise than the plain number, if it might."""
        values = [subject.value_in(frame) for subject in question.subjects]
        doubts = [x is UNKNOWN or is_stand_in(x) for x in values]
        if question.about == "is":
            others = (x for x, doubt in zip(values, doubts, strict=True) if not doubt)
            is_safe = not any(doubts) or any(not isinstance(x, NUMBERS) for x in others)
        elif question.about == "hasattr":
            names = [values[1]] if isinstance(values[1], str) else []
            is_safe = not doubts[0] or any(answers_alike(values[0], name) for name in names)
        else:
            is_safe = not doubts[0]
        if question.about == "id":
            self.captured.guards.can_rebind = False
            is_safe &= not isinstance(values[0], Node) or self.captured.holds(values[0])
        how = "'is'" if question.about == "is" else f"{question.about}()"
        return None if is_safe else f"it uses {how} on what may be a traced number"

    def _check_c_call(self, frame: FrameType, callee: Any, author: Author) -> None:
        if callee in _BY_NAME and read(frame.f_code).computes_names:
            self.captured.mention(set(), reads_any=True)
        if (key := (callee.__qualname__, callee.__module__, author)) not in self._pure_calls:
            is_safe = known.is_pure_c(callee) or callee is ASKING.get(callee.__name__)
            if author is not Author.USER:
                is_safe = (
                    is_safe or callee in (hash, dir, locals) or known.module_of(callee) in PLUMBING
                )
            if not is_safe:
                raise self.refusal(f"it calls {callee.__name__}(), which cannot be replayed", frame)
            self._pure_calls.add(key)

    def _leave_errstate(self, frame: FrameType) -> None:
        if self._caller(frame) is Author.USER:
            self._check_error_state()

    def _caller(self, frame: FrameType) -> Author:
        return self._authors.get(id(frame.f_back and frame.f_back.f_code), (None, Author.ENGINE))[1]

    def _check_error_state(self) -> None:
        if not _is_lenient(ERROR_STATE.get()):
            raise self.refusal("NumPy is set to raise on inf or NaN, as machine code cannot")

    def _guard_error_state(self) -> None:
        """The engine never raises on inf or NaN, but the user's own NumPy calls could."""
        self._check_error_state()
        name, now = self.captured.guards.name, ERROR_STATE.get()
        state = f"{name(ERROR_STATE.get)}()"
        self.captured.guards.require(f"{state} is {name(now)} or {name(_is_lenient)}({state})")

    def guard_scipys_errors(self) -> None:
        """`scipy.special.errstate` makes its functions raise or warn, as machine code cannot."""
        from scipy.special import geterr

        if any(action != "ignore" for error, action in geterr().items() if error != "memory"):
            raise self.refusal("SciPy is set to report errors, as machine code cannot")
        guards = self.captured.guards
        if not self._guards_scipy:
            self._guards_scipy = True
            guards.require(f"{guards.name(geterr)}() == {guards.name(geterr())}")

    def refusal(self, reason: str, frame: FrameType | None = None) -> Untraceable:
        """The exception that ends the trace, naming the user's innermost line."""
        with self.unwatched:
            frame = frame or sys._getframe()
            while frame.f_back and known.author_of(frame.f_code.co_filename) is not Author.USER:
                frame = frame.f_back
            self.refused = Untraceable(reason, (frame.f_code.co_filename, frame.f_lineno))
        return self.refused

    def is_returning(self) -> bool:
        """Whether the traced function is about to return what it is now asking the engine for.

        So `return loss.item()` compiles: nothing can use that float before we hand it back.
        """
        with self.unwatched:
            frame: Any = sys._getframe()
            while known.author_of(frame.f_code.co_filename) is Author.ENGINE:
                frame = frame.f_back
            operations = read(frame.f_code).operations
            at = next(i for i, x in enumerate(operations) if x.offsets.start > frame.f_lasti)
            method, call, then = operations[at - 2 : at + 1]
            return (
                frame.f_back.f_code is Watch.call.__code__
                and (call.kind, then.kind) == ("CALL", "RETURN_VALUE")
                and [method.argument, *method.attributes][-1] == "item"
            )


@functools.lru_cache(maxsize=8)
def _is_lenient(state: object) -> bool:
    """Whether NumPy lets inf and NaN pass in this state, which is the current one."""
    return {*np.geterr().values()} <= {"ignore", "warn"}


def _unsafe(name: str, frame: FrameType) -> str:
    return f"it uses {name}, which cannot be replayed or guarded"


def _ignore(*event: Any) -> None:
    """A frame's own trace function is called only while there is a global one."""
