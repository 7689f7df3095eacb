"""The term "scan": a program that runs many times, and so is compiled once for any length."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from autograd.jit.program.simplify import Builder
from autograd.jit.program.terms import Form, Program, Term

Turn = Callable[[list[Term], list[Term]], tuple[Sequence[Term], Sequence[Term]]]


class Scan(NamedTuple):
    """The term's arguments are its number of turns, and then one for each input of the body.

    Those are the carries' first values, arrays that give one row to each turn, and whatever else
    the body reads. The body returns the next carries and a row for each of its stacked results.
    A `conditional` loop also ends before a turn whose first carry is false. The rows of turns that
    were not taken are never written, and cost no time.
    """

    body: Program
    inputs: Sequence[Term]
    carries: int
    sliced: int
    reverse: bool
    conditional: bool
    forms: Sequence[Form]

    def keeping(self, results: Iterable[int]) -> tuple[Scan, list[int]]:
        """A copy that stacks only these results, with the numbers of all that it gives."""
        kept = sorted({*range(self.carries), *results})
        twins = {term: term for term in self.inputs}
        for term in self.body.terms:
            if term not in twins:
                args = tuple([twins[arg] for arg in term.args])
                twins[term] = Term(term.op, args, term.shape, term.dtype, term.param)
        body = Program(list(twins.values()), [twins[self.body.outputs[i]] for i in kept])
        return self._replace(body=body, forms=[self.forms[i] for i in kept]), kept


def build_loop(
    build: Builder,
    turn: Turn,
    turns: Term,
    init: Sequence[Term],
    xs: Sequence[Term],
    length: int,
    reverse: bool = False,
    conditional: bool = False,
) -> list[Term]:
    """The last carries and the stacks of `length` rows, for `carries, rows = turn(carries, rows)`.

    `turn` may use any earlier term. What it builds from those alone is computed before the loop.
    """
    carries = [Term("input", (), x.shape, x.dtype, "carry") for x in init]
    rows = [Term("input", (), x.shape[1:], x.dtype, "row") for x in xs]
    start = build.barrier()
    following, stacked = turn(carries, rows)
    built = build.terms[start:]
    del build.terms[start:]
    build.barrier()

    inner = {term: term for term in [*carries, *rows]}
    body: list[Term] = []
    captured: dict[Term, Term] = {}

    def inside(term: Term) -> Term:
        if term not in inner and term not in captured:
            if term.op == "constant" and not term.shape:  # it can be part of an instruction
                inner[term] = Term("constant", (), (), term.dtype, term.param)
                body.append(inner[term])
            else:
                captured[term] = Term("input", (), term.shape, term.dtype, "constant")
        return inner.get(term) or captured[term]

    varying = set(inner)
    for term in built:
        if _draws(term) or not varying.isdisjoint(term.args):
            varying.add(term)
            args = tuple([inside(arg) for arg in term.args])
            inner[term] = Term(term.op, args, term.shape, term.dtype, term.param)
            body.append(inner[term])
        else:
            build.terms.append(term)
    outputs = [inside(term) for term in [*following, *stacked]]
    inputs = [*carries, *rows, *captured.values()]
    program = Program([*inputs, *body], outputs)

    def used(pairs: Iterable[tuple[Term, Term]]) -> list[tuple[Term, Term]]:
        return [(outer, own) for outer, own in pairs if own.uses]

    sliced = used(zip(xs, rows, strict=True))
    pairs = [*zip(init, carries, strict=True), *sliced, *used(captured.items())]
    forms = [(x.shape, x.dtype) for x in init] + [((length, *y.shape), y.dtype) for y in stacked]
    inputs = [own for _, own in pairs]
    scan = Scan(program, inputs, len(init), len(sliced), reverse, conditional, forms)
    return build.several("scan", (turns, *(outer for outer, _ in pairs)), scan)


def _draws(term: Term) -> bool:
    """Whether it gives new numbers each time, as a call without arguments does."""
    if term.op == "scan":
        return any(map(_draws, term.param.body.terms))
    return term.op == "call" and not term.args
