"""Wrap a trace in a Python function that checks its guards, runs it, and commits its effects."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.jit.capture.origin import GENERATED
from autograd.jit.compiled import MISS
from autograd.jit.executable import Executable, Recycled
from autograd.jit.program.plan import Plan
from autograd.jit.program.terms import Term
from autograd.jit.source import HELPERS, Source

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
RUN_ONCE = """{allocate}
    arrays = (workspace, {inputs}{outputs})
    status = native(arrays)
    if status and finish(status, arrays):
        give_back(frame)
        return MISS"""
# For `scan`, which passes a function that runs the program many times and returns its outputs.
RUN_MANY = """outputs = runner(frame, (workspace, {inputs}))
    if outputs is None:
        give_back(frame)
        return MISS
    [{outputs}] = outputs"""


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

    def __init__(self, source: Source) -> None:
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
        self.written = source.written
        self.result_place = outs.get(source.number or "")

        name = source.guards.name
        load = f"pack(raw, {plan.floats_in.buffer.start}, {_names(floats_in)})"
        unload = f"{_names(floats_out)} = unpack(raw, {plan.floats_out.buffer.start})"
        self._parts = {
            "guards": "\n        ".join(source.guards.lines),
            "load": load if floats_in else "",
            "allocate": "; ".join(f"{x} = {_new_array(t, name)}" for t, x in arrays_out),
            "inputs": _names(arrays_in),
            "outputs": _names(arrays_out),
            "unload": unload if floats_out else "",
            "commit": "\n    ".join(source.commit),
            "result": source.result,
        }
        self._namespace = source.guards.namespace | HELPERS
        self._namespace.update(
            MISS=MISS,
            empty=np.empty,
            pack=struct.Struct(f"{len(floats_in)}d").pack_into,
            unpack=struct.Struct(f"{len(floats_out)}d").unpack_from,
            take=executable.idle.pop,
            give_back=executable.idle.append,
            new_workspace=executable.new_workspace,
            native=executable.run_drawing if executable.draws else executable.run,
            finish=executable.finish,
        )
        self.run = self._define(RUN_ONCE, "")

    @functools.cached_property
    def run_with(self) -> Callable[..., Any]:
        """Like `run`, with a third argument that runs the program and returns its output arrays."""
        return self._define(RUN_MANY, ", runner")

    def _define(self, run: str, more: str) -> Callable[..., Any]:
        text = TEMPLATE.format(run=run.format(**self._parts), more=more, **self._parts)
        defined: dict[str, Callable[..., Any]] = {}
        exec(compile(text, GENERATED, "exec"), self._namespace, defined)
        return defined["run"]
