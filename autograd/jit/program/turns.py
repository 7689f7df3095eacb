"""The steps of a loop: one kernel if its body is small, and otherwise a jump back on the tape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autograd.jit.native import routines
from autograd.jit.native.loops import Loop
from autograd.jit.native.registers import register_loop
from autograd.jit.native.routines import Begin
from autograd.jit.program.fuse import fuse_pairs
from autograd.jit.program.simplify import number_of
from autograd.jit.program.step import TapeStep
from autograd.jit.program.terms import INT, Term
from autograd.jit.program.views import Buffer, Region, dense

UNKNOWN_TURNS = 100


def plan_loop(outer: Any, term: Term, turns: Region, args: Sequence[Region]) -> None:
    """Add the steps of a "scan" term to the planner `outer`."""
    used = outer.results.get(term, {})
    scan, numbers = term.param.keeping(used)
    fuse_pairs(scan.body)
    results = [
        outer.result(used[number]) if number in used else dense(*form)
        for number, form in zip(numbers, scan.forms, strict=True)
    ]
    count, end = scan.carries, scan.carries + scan.sliced
    xs = [x if x.row.is_contiguous else outer.contiguous(x) for x in args[count:end]]
    known = None if scan.conditional else number_of(term.args[0])
    times = known or UNKNOWN_TURNS
    if kernel := register_loop(scan):
        operands = [turns, *map(outer.contiguous, args[:count]), *xs]
        operands += [*map(outer.contiguous, args[end:]), *results]
        outer.steps.append(TapeStep(kernel, operands, [x.strides[0] for x in xs], times=times))
        return

    # The body finds its carries, its rows and its single numbers at fixed places in the workspace.
    state = [outer.copy(x, dense(x.shape, x.dtype)) for x in args[:count]]
    rows, counters = [dense(x.shape[1:], x.dtype) for x in xs], dense((2,), INT)
    fixed = [x if x.shape else outer.copy(x, dense((), x.dtype)) for x in args[end:]]
    inputs = dict(zip(scan.inputs, [*state, *rows, *fixed], strict=True))
    runs = None if known is None or outer.runs is None else known * outer.runs
    body = type(outer)(scan.body, inputs, (), runs)
    outputs = [body.view(term) for term in scan.body.outputs]
    before = [
        TapeStep(routines.copy_row, [x, row, counters], [row.bytes, x.strides[0], 0])
        for x, row in zip(xs, rows, strict=True)
    ]
    old = {carry.buffer for carry in state}
    for y, stack in zip(outputs[count:], results[count:], strict=True):
        # An old carry is stacked first, so that the new one can be computed into its place.
        y = body.contiguous(y)
        step = TapeStep(routines.copy_row, [y, stack, counters], [y.bytes, 0, y.bytes])
        (before if y.buffer in old else body.steps).append(step)
    body.steps[:0] = before
    _carry_over(body, outputs[:count], state, {view.buffer for view in fixed})

    keeps, length = [turns, counters, *state, *xs, *fixed, *results[count:]], len(body.steps)
    begin, work = Begin(scan.reverse, scan.conditional), sum(step.work for step in body.steps)
    operands = [turns, state[0] if state else turns, counters]
    steps = [
        TapeStep(begin, operands, [work + 30], keeps=keeps, jump=length + 2),
        *body.steps,
        TapeStep(routines.jump, (), keeps=keeps, jump=-length - 1),
    ]
    outer.steps.append(TapeStep(routines.clear, [counters], [counters.bytes]))
    outer.steps += [step._replace(times=step.times * times) for step in steps]
    outer.uniform_draws += body.uniform_draws
    for carry, result, number in zip(state, results, numbers, strict=False):
        if number in used:
            outer.copy(carry, result)


def _carry_over(
    body: Any, following: list[Region], state: list[Region], outside: set[Buffer]
) -> None:
    """Put the next carries in the place of the old ones."""
    old = {carry.buffer for carry in state}
    # One that is a view of an old one is set aside before any is overwritten.
    moves = [
        (body.copy(new, dense(new.shape, new.dtype)) if new.buffer in old else new, carry)
        for new, carry in zip(following, state, strict=True)
        if new != carry
    ]
    first: dict[Buffer, int] = {}
    last: dict[Buffer, int] = {}
    for i, step in enumerate(body.steps):
        for view in step.views():
            first.setdefault(view.buffer, i)
            last[view.buffer] = i
    for new, carry in moves:
        buffer = new.buffer
        is_own = not (buffer in outside or buffer.lasting or buffer.host)
        is_whole = new[1:] == carry[1:] and buffer.size == carry.buffer.size
        if is_own and is_whole and buffer in first:
            made, read = first[buffer], last.get(carry.buffer, -1)
            if read < made or (read == made and _entry_by_entry(body.steps[made], new, carry)):
                buffer.host = carry.buffer
                continue
        body.copy(new, carry)


def _entry_by_entry(step: TapeStep, new: Region, old: Region) -> bool:
    """Whether the step reads each entry of `old` only just before it writes that one of `new`."""
    for piece in step.pieces or [step]:
        kernel = piece.kernel
        if type(kernel) is not Loop or kernel.reduction or kernel.repeats_entries:
            return False
        if len({v[1:] for v in piece.operands if v.buffer in (new.buffer, old.buffer)}) > 1:
            return False
    return True
