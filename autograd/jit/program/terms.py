"""A traced program: terms in the order in which they were computed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.ops.shapes import Shape

FLOAT, INT, BOOL = np.dtype(np.float64), np.dtype(np.int64), np.dtype(np.bool_)

VIEWS = frozenset({"reshape", "transpose", "broadcast_to", "index"})  # they move no numbers
Form = tuple[Shape, np.dtype[Any]]

SEVERAL = frozenset({"call", "routine", "scan"})  # "result" terms stand for what they give
NEED_GUARDS = SEVERAL | {"gather", "scatter_add"}  # earlier guards keep bad input out
ALWAYS_RUN = SEVERAL | {"guard"}  # they may end the run
REDUCTIONS = {"sum": "+", "prod": "*", "max": "maximum", "min": "minimum", "any": "|", "all": "&"}


class Untraceable(BaseException):
    """The function does something that cannot be replayed, so it has to run eagerly.

    Not an `Exception`, so that it passes through the traced function's own handlers.
    """

    def __init__(self, reason: str, place: tuple[str, int] | None = None) -> None:
        super().__init__(reason)
        self.reason, self.place = reason, place


class Term:
    """One result in a program. `op` is the name of a primitive, or one of:

    - "input", and "constant" with its array in `param`;
    - "guard", which ends the run unless its argument equals `param`;
    - "call", for an op that Python has to run, with a `PythonCall` in `param`;
    - "routine", for one with a kernel of its own, and "scan" for a loop, with a `Scan`;
    - "result", which is output number `param` of one of those three. Their `param.forms` lists all;
    - "gather" and "scatter_add", which index a flattened array with positions.
    """

    __slots__ = ("args", "chain", "dtype", "number", "op", "param", "rank", "shape", "uses")
    # The notes of its program and of the planner, which are quicker to find here than in dicts.
    uses: int
    rank: int  # see scalars.py
    chain: Any
    number: int

    def __init__(
        self, op: str, args: tuple[Term, ...], shape: Shape, dtype: np.dtype[Any], param: Any = None
    ) -> None:
        self.op, self.args, self.shape, self.dtype, self.param = op, args, shape, dtype, param


class Program:
    """The terms that `outputs` need, with those that always run."""

    def __init__(self, terms: Sequence[Term], outputs: Sequence[Term]) -> None:
        self.outputs = outputs
        for term in terms:
            term.uses = term.rank = 0
            term.chain = None
        for term in outputs:
            term.uses += 1
        self.terms = []
        for term in reversed(terms):
            if term.uses or term.op in ALWAYS_RUN:
                self.terms.append(term)
                for arg in term.args:
                    arg.uses += 1
        self.terms.reverse()

    def __str__(self) -> str:
        return "\n".join(self._lines("v"))

    def _lines(self, letter: str) -> list[str]:
        names: dict[Term, str] = {}
        lines: list[str] = []
        for term in self.terms:
            args = [names[arg] for arg in term.args]
            if term.op == "constant" and not term.shape:
                names[term] = repr(term.param.item())
            elif term.op == "result":
                names[term] = args[0] + f"[{term.param}]" * (len(term.args[0].param.forms) > 1)
            elif term.op == "guard":
                lines.append(f"guard {args[0]} is {term.param}")
            else:
                names[term] = f"{letter}{len(lines)}"
                forms = term.param.forms if term.op in SEVERAL else [(term.shape, term.dtype)]
                kinds = ", ".join(f"{dtype}{list(shape) or ''}" for shape, dtype in forms)
                lines.append(f"{names[term]}: {kinds} = {_formula(term, args)}")
                if term.op == "scan":
                    body = term.param.body._lines(letter + "v")
                    lines[-1] += "".join(f"\n{line}" for line in body).replace("\n", "\n    ")
        return [*lines, "return " + ", ".join(names[term] for term in self.outputs)]


def _formula(term: Term, args: list[str]) -> str:
    if term.op == "input":
        return f"input {term.param}"
    if term.op == "constant":
        return "constant"
    if term.op == "scan":
        kind = "while" if term.param.conditional else "reverse " * term.param.reverse + "scan"
        return f"{kind}({', '.join(args)}):"
    if term.op in SEVERAL:
        return f"{term.op} {term.param.name}({', '.join(args)})"
    if len(args) == 2 and not term.op[0].isalpha():
        return f" {term.op} ".join(args)
    return f"{term.op}({', '.join(args if term.param is None else [*args, str(term.param)])})"
