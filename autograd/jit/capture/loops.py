"""From the row of a loop to its term: the body is run once more, on stand-ins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autograd.jit.executable import evaluate
from autograd.jit.program.loop import build_loop
from autograd.jit.program.simplify import Builder
from autograd.jit.program.terms import INT, Program, Term
from autograd.transforms.loops.body import dtype_in
from autograd.transforms.loops.row import Repeated, first_rows


def loop_terms(trace: Any, loop: Repeated, args: Sequence[Term], values: Any) -> list[Term]:
    build, body = trace.build, loop.body
    (init, xs, fixed), given = loop.parts(args[1:]), loop.parts(values[1:])
    first = [*given[0], *first_rows(values[0], given[1], loop.extent), *given[2]]
    dtypes = [dtype_in(body.examples[place]) for place in body.inputs]
    init = [*map(build.cast, init, dtypes)]

    def turn(carries: list[Term], rows: list[Term]) -> tuple[list[Term], list[Term]]:
        terms = [*map(build.cast, carries + rows + fixed, map(dtype_in, first))]
        outputs = [*map(trace.term, body.run([*map(trace.stand_in, first, terms)]))]
        return [*map(build.cast, outputs[: loop.carries], dtypes)], outputs[loop.carries :]

    return build_loop(build, turn, build.cast(args[0], INT), init, xs, *loop.extent)


def run_loop(trace: Any, loop: Repeated, values: Sequence[Any]) -> list[Any] | None:
    """Compile the loop by itself and run it. The whole program will find its kernels ready."""
    outer, trace.build = trace.build, Builder()
    try:
        inputs = {trace.input(x, "operand"): x for x in values}
        outputs = loop_terms(trace, loop, list(inputs), values)
        return evaluate(Program(trace.build.terms, outputs), inputs)
    finally:
        trace.build = outer
