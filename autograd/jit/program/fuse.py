"""Decide which terms are computed together, so that their results need not pass through memory."""

from __future__ import annotations

from autograd.jit.native.lowering import LOWERING, is_elementwise
from autograd.jit.program.terms import REDUCTIONS, VIEWS, Program, Term

MAX_GROUP = 48  # keeps LLVM's time in proportion, and lets the groups of an unrolled loop repeat


class Group:
    """Array terms that share one loop. It runs where its last term stood in the program."""

    def __init__(self, root: Term, position: int) -> None:
        self.terms = [root]  # last first
        self.position = position
        self.shape = root.args[0].shape if root.op in REDUCTIONS else root.shape


def loop_groups(program: Program) -> dict[Term, Group]:
    """Going backwards, each term joins the loop that needs it first, if that has its shape."""
    groups: dict[Term, Group] = {}
    first_need: dict[Term, tuple[int, Group | None]] = {}
    terms = [term for term in program.terms if term.shape or term.op not in LOWERING]
    for position in range(len(terms) - 1, -1, -1):
        term, group = terms[position], None
        if term.op in REDUCTIONS:
            group = groups[term] = Group(term, position)
        elif term.shape and is_elementwise(term.op):
            group = first_need.get(term, (0, None))[1]
            if group is not None and group.shape == term.shape and len(group.terms) < MAX_GROUP:
                group.terms.append(term)
            else:
                group = Group(term, position)
            groups[term] = group
        need = (position if group is None else group.position, group)
        if term.op in VIEWS and term.shape:  # it needs its source only when it is needed itself
            need = (first_need.get(term, (len(terms), None))[0], None)
        for arg in term.args:
            earlier = first_need.get(arg)
            # A loop that reads a term through a view as well cannot also be computing it.
            if arg.shape and (earlier is None or need[0] < earlier[0] + (need[1] is None)):
                first_need[arg] = need
    return groups


def fuse_pairs(program: Program) -> None:
    """Rewrite two patterns that a backward pass is full of.

    - x · y + z on scalars becomes one op.
    - A sum of scatters, as indexing in a loop leaves, becomes one "assemble": each piece is added
      in its place, instead of each taking an array of zeros.
    """
    for term in program.terms:
        if term.op == "scatter":
            term.op, term.param = "assemble", [term.param]
        if term.op != "+" or term.dtype.kind != "f":
            continue
        a, b = term.args
        if not term.shape:
            a, b = (b, a) if b.op == "*" and b.uses == 1 else (a, b)
            if a.op == "*" and a.uses == 1:
                term.op, term.args, a.op = "*+", (*a.args, b), "merged"
        elif all(x.op == "assemble" and x.shape == term.shape and x.uses == 1 for x in (a, b)):
            pieces = a.args if isinstance(a.args, list) else list(a.args)
            pieces += b.args  # a is used nowhere else, so its lists can grow in place
            a.param += b.param
            term.op, term.args, term.param = "assemble", pieces, a.param  # type: ignore[assignment]
            a.op = b.op = "merged"
    program.terms = [term for term in program.terms if term.op != "merged"]
