"""Wrap a trace in a Python function that checks its guards, runs it, and commits its effects."""

from __future__ import annotations

import copy
import functools
import math
import struct
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.jit.capture.guards import MISS
from autograd.jit.capture.known import GENERATED
from autograd.jit.executable import Executable, Recycled
from autograd.jit.program.plan import Plan
from autograd.jit.program.terms import Term
from autograd.jit.source import HELPERS, ReplaySource

RECYCLE_FROM = 1 << 16  # bytes
TEMPLATE = """
def run(args, kwargs{more}):
    try:
        {guards}
    except (AttributeError, LookupError, ValueError):
        return MISS
    try:
        frame = take()
    except IndexError:
        frame = new_workspace()
    workspace, raw = frame
    {load}
    {run}
    {unload}
    give_back(frame)
    {commit}
    return {result}
"""
BIND = """
def bind(function, args, kwargs):
    try:
        {binding}
    except (AttributeError, LookupError, ValueError):
        return MISS
    return locals()
"""
_ONCE = """{allocate}
    arrays = (workspace, {inputs}{outputs})
    status = native(arrays)
    if status and finish(status, arrays):
        give_back(frame)
        return MISS"""
# For `scan`, which passes a function that runs the program many times and returns its outputs.
_MANY = """outputs = runner(frame, (workspace, {inputs}))
    if outputs is None:
        give_back(frame)
        return MISS
    [{outputs}] = outputs"""
RUN_ONCE = TEMPLATE.replace("{more}", "").replace("{run}", _ONCE)
RUN_MANY = TEMPLATE.replace("{more}", ", runner").replace("{run}", _MANY)


def _split(items: list[tuple[Term, str, bool]]) -> tuple[list[tuple[Term, str]], ...]:
    """Arrays are passed as they are, and floats through the workspace."""
    return tuple([(t, x) for t, x, is_float in items if is_float == kind] for kind in (False, True))


def _names(items: list[tuple[Term, str]]) -> str:
    return "".join(f"{name}, " for _, name in items)


def _new_array(term: Term, name: Callable[[Any], str]) -> str:
    dtype = np.dtype(term.dtype.char)
    if math.prod(term.shape) * dtype.itemsize >= RECYCLE_FROM:
        return f"{name(Recycled(term.shape, dtype))}()"
    return f"empty({term.shape[0] if len(term.shape) == 1 else term.shape}, {name(dtype)})"


class Replay:
    """`run(args, kwargs)` gives what the traced function would, or MISS without any effect."""

    def __init__(self, source: ReplaySource) -> None:
        self.size = len(source.program.terms)
        groups = arrays_in, floats_in, arrays_out, floats_out = _split(source.inputs) + _split(
            source.outputs
        )
        plan = Plan(source.program, *([term for term, _ in group] for group in groups))
        self.executable = executable = Executable(plan, len(arrays_in))

        # For `scan`, by position: (is it a float, which input) and (…, which output follows it).
        ins = {t: (items is floats_in, i) for items in groups[:2] for i, (t, _) in enumerate(items)}
        outs = {name: i for items in groups[2:] for i, (_, name) in enumerate(items)}
        self.argument_places = [ins[term] for term in source.arguments]
        self.carried = [(*ins[term], outs.get(x)) for term, x in source.carried.items() if term]
        self._written = source.written
        self.result_place = outs.get(source.number or "")

        guards, name = source.guards, source.guards.name
        load = f"pack(raw, {plan.floats_in.buffer.start}, {_names(floats_in)})"
        unload = f"{_names(floats_out)} = unpack(raw, {plan.floats_out.buffer.start})"
        self._parts = {
            "guards": "\n        ".join(guards.lines),
            "binding": "\n        ".join([*guards.binding, guards.distinctness()]),
            "load": load if floats_in else "",
            "allocate": "; ".join(f"{x} = {_new_array(t, name)}" for t, x in arrays_out),
            "inputs": _names(arrays_in),
            "outputs": _names(arrays_out),
            "unload": unload if floats_out else "",
            "commit": "\n    ".join(source.commit),
            "result": source.result,
        }
        self._constants = guards.constants | HELPERS
        self._constants.update(
            empty=np.empty,
            pack=struct.Struct(f"{len(floats_in)}d").pack_into,
            unpack=struct.Struct(f"{len(floats_out)}d").unpack_from,
            take=executable.idle.pop,
            give_back=executable.idle.append,
            new_workspace=executable.new_workspace,
            native=executable.run_drawing if executable.draws else executable.run,
            finish=executable.finish,
        )
        self._codes: dict[str, types.CodeType] = {}
        self._variables = list(guards.variables)
        arrays = [x for x in guards.constants.values() if type(x) is np.ndarray]
        outputs = [8 * math.prod(term.shape) for term, _ in arrays_out]
        self.bytes = executable.size + sum(x.nbytes for x in arrays) + 3 * sum(outputs)
        self.unbound = copy.copy(self) if guards.can_rebind else None
        self._bind(guards.variables)

    def bound_to(self, function: Any, args: Any, kwargs: Any) -> Replay | None:
        """This trace on the objects of another call, if they have the structure that it needs."""
        found = types.FunctionType(self._code(BIND), self._constants)(function, args, kwargs)
        if found is MISS:
            return None
        replay = object.__new__(Replay)
        vars(replay).update(vars(self), unbound=self)
        replay._bind({name: found[name] for name in self._variables})
        return replay

    def _bind(self, variables: dict[str, Any]) -> None:
        self._namespace = self._constants | variables
        self.run = self._define(RUN_ONCE)

    @functools.cached_property
    def run_with(self) -> Callable[..., Any]:
        """Like `run`, with a third argument that runs the program and returns its output arrays."""
        return self._define(RUN_MANY)

    @property
    def written(self) -> list[tuple[int, str, bool]]:
        """The fields that a call sets: which node's, which field, and whether to None."""
        return [(id(self._namespace.get(x)), field, is_none) for x, field, is_none in self._written]

    def _define(self, text: str) -> Callable[..., Any]:
        # A copy, since Python tunes a piece of code to the one namespace that it runs in.
        return types.FunctionType(self._code(text).replace(), self._namespace)

    def _code(self, text: str) -> types.CodeType:
        if text not in self._codes:
            module = compile(text.format(**self._parts), GENERATED, "exec")
            self._codes[text] = next(c for c in module.co_consts if isinstance(c, types.CodeType))
        return self._codes[text]
