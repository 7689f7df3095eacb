"""A traced program: terms in the order in which they were computed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.ops.shapes import Shape

FLOAT, INT, BOOL = np.dtype(np.float64), np.dtype(np.int64), np.dtype(np.bool_)

VIEWS = frozenset({"reshape", "transpose", "broadcast_to", "index"})  # they move no numbers
NEED_GUARDS = frozenset({"call", "gather", "scatter_add"})  # earlier guards keep bad input out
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
    - "call", for an op that Python has to run, with a `Call` in `param`;
    - "gather" and "scatter_add", which index a flattened array with positions.
    """

    __slots__ = ("args", "dtype", "op", "param", "shape")

    def __init__(
        self, op: str, args: tuple[Term, ...], shape: Shape, dtype: np.dtype[Any], param: Any = None
    ) -> None:
        self.op, self.args, self.shape, self.dtype, self.param = op, args, shape, dtype, param


class Program:
    """The terms that `outputs` need, with the guards and calls, which always run."""

    def __init__(self, terms: Sequence[Term], outputs: Sequence[Term]) -> None:
        self.outputs = outputs
        self.uses = dict.fromkeys(terms, 0)
        for term in outputs:
            self.uses[term] += 1
        self.terms = []
        for term in reversed(terms):
            if self.uses[term] or term.op in ("guard", "call"):
                self.terms.append(term)
                for arg in term.args:
                    self.uses[arg] += 1
        self.terms.reverse()

    def __str__(self) -> str:
        names: dict[Term, str] = {}
        lines = []
        for term in self.terms:
            if term.op == "constant" and not term.shape:
                names[term] = repr(term.param.item())
                continue
            args = [names[arg] for arg in term.args]
            if term.op == "guard":
                lines.append(f"guard {args[0]} is {term.param}")
                continue
            names[term] = f"v{len(lines)}"
            kind = f"{term.dtype}{list(term.shape) or ''}"
            lines.append(f"{names[term]}: {kind} = {_formula(term, args)}")
        return "\n".join([*lines, "return " + ", ".join(names[term] for term in self.outputs)])


def _formula(term: Term, args: list[str]) -> str:
    if term.op == "input":
        return f"input {term.param}"
    if term.op == "constant":
        return "constant"
    if term.op == "call":
        return f"call {term.param.name}({', '.join(args)})"
    if len(args) == 2 and not term.op[0].isalpha():
        return f" {term.op} ".join(args)
    return f"{term.op}({', '.join(args if term.param is None else [*args, str(term.param)])})"
