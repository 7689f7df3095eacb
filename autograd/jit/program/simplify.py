"""Build a program term by term, sharing repeats and dropping steps that change nothing.

Every rewrite here holds for inf and NaN too. That rules out some tempting ones, such as x · 0 = 0.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.jit.program.terms import BOOL, FLOAT, NEED_GUARDS, Form, Term
from autograd.ops.shapes import Shape

DType = np.dtype[Any]
RECENT = 5000


def number_of(term: Term) -> Any:
    """The number that fills a constant term, or None."""
    while term.op == "broadcast_to":
        term = term.args[0]
    return term.param.item() if term.op == "constant" and not term.shape else None


class Routine(NamedTuple):
    """A kernel whose operands are its arguments, each contiguous, and then its results."""

    kernel: Any
    forms: Sequence[Form]

    @property
    def name(self) -> str:
        return type(self.kernel).__name__


class Builder:
    def __init__(self) -> None:
        self.terms: list[Term] = []
        self.known: dict[Any, Term] = {}
        self.recent: dict[Any, Term] = {}  # the same for floats, but small enough for the cache
        self._open_checks: dict[Shape, Term] = {}  # guards that nothing has relied on so far

    def unique(
        self, op: str, args: tuple[Term, ...], shape: Shape, dtype: DType, param: Any = None
    ) -> Term:
        """A new term, even if an equal one exists."""
        if op in NEED_GUARDS:
            self._open_checks.clear()
        term = Term(op, args, shape, dtype, param)
        self.terms.append(term)
        return term

    def shared(
        self, op: str, args: tuple[Term, ...], shape: Shape, dtype: DType, param: Any = None
    ) -> Term:
        """A term that is computed once, however often it is asked for."""
        if dtype is FLOAT and not shape and param is None:
            table, key = self.recent, (op, args)
        else:
            table, key = self.known, (op, args, shape, dtype, repr(param))  # type: ignore[assignment]
        term = table.get(key)
        if term is None:
            term = table[key] = self.unique(op, args, shape, dtype, param)
            if len(self.recent) > RECENT:
                self.recent.clear()
        return term

    def several(self, op: str, args: Sequence[Term], param: Any) -> list[Term]:
        """The results of a call, a routine or a loop."""
        whole = (self.unique(op, tuple(args), (), BOOL, param),)
        return [
            self.unique("result", whole, shape, dtype, i)
            for i, (shape, dtype) in enumerate(param.forms)
        ]

    def routine(self, kernel: Any, args: Sequence[Term], forms: Sequence[Form]) -> list[Term]:
        return self.several("routine", args, Routine(kernel, forms))

    def barrier(self) -> int:
        """Keep later guards from merging with earlier ones. Returns the number of terms so far."""
        self._open_checks.clear()
        return len(self.terms)

    def constant(self, value: Any, dtype: DType | None = None) -> Term:
        array = np.array(value, dtype, order="C")
        data = array.tobytes()
        if array.shape and array.size and data == data[: array.itemsize] * array.size:
            return self.broadcast(self.constant(array.flat[0]), array.shape)
        key = (data, array.shape, array.dtype)
        if key not in self.known:
            self.known[key] = self.unique("constant", (), array.shape, array.dtype, array)
        return self.known[key]

    def number(self, x: float) -> Term:
        """`constant`, for a float that may come up very often."""
        term = self.known.get(x)
        if term is None:
            term = self.constant(x)
            if x:  # 0 and −0 would be one key
                self.known[x] = term
        return term

    def guard(self, term: Term, expected: bool) -> None:
        """End the run here unless the term's truth value is the expected one."""
        if number_of(term) is not None:
            return
        pending = [self.reshape(self.cast(term, BOOL), ())]
        while pending:
            term = pending.pop()
            if term.op == ("&" if expected else "|"):
                pending += term.args  # each part must hold by itself
            elif term.op == "any" and not expected:
                inverse = self.elementwise("~", term.args[0])
                self._guard(self.reduce("all", inverse, term.param, ()), True)
            else:
                self._guard(term, expected)

    def _guard(self, term: Term, expected: bool) -> None:
        if expected and term.op == "all":
            # Checks of whole arrays of one shape become one check, and so share one loop.
            mask = term.args[0]
            if (earlier := self._open_checks.get(mask.shape)) is not None:
                earlier.op = "merged"  # not a guard any more, and nothing uses it
                both = self.elementwise("&", earlier.args[0].args[0], mask)
                term = self.reduce("all", both, term.param, ())
            self._open_checks[mask.shape] = self.unique("guard", (term,), (), BOOL, True)
        else:
            self.shared("guard", (term,), (), BOOL, expected)

    def cast(self, x: Term, dtype: DType) -> Term:
        if x.dtype == dtype:
            return x
        if x.op == "broadcast_to":
            return self.broadcast(self.cast(x.args[0], dtype), x.shape)
        if x.op == "constant":
            with np.errstate(all="ignore"):
                return self.constant(x.param.astype(dtype))
        return self.shared("astype", (x,), x.shape, dtype)

    def reshape(self, x: Term, shape: Shape) -> Term:
        if x.op == "reshape":
            x = x.args[0]
        if x.shape == shape:
            return x
        if (number := number_of(x)) is not None:
            return self.broadcast(self.constant(number, x.dtype), shape)
        return self.shared("reshape", (x,), shape, x.dtype)

    def broadcast(self, x: Term, shape: Shape) -> Term:
        if x.op == "broadcast_to":
            x = x.args[0]
        return x if x.shape == shape else self.shared("broadcast_to", (x,), shape, x.dtype)

    def transpose(self, x: Term, axes: Shape) -> Term:
        if x.op == "transpose":
            x, axes = x.args[0], tuple(x.param[axis] for axis in axes)
        if axes == tuple(range(len(axes))):
            return x
        return self.shared("transpose", (x,), tuple(x.shape[axis] for axis in axes), x.dtype, axes)

    def reduce(self, op: str, x: Term, axes: Shape, shape: Shape) -> Term:
        """A reduction over non-negative `axes`, with a result of the given shape."""
        axes = tuple(axis for axis in axes if x.shape[axis] != 1)
        if axes:
            kept = tuple(n for axis, n in enumerate(x.shape) if axis not in axes)
            x = self.shared(op, (x,), kept, x.dtype, axes)
        return self.reshape(x, shape)

    def elementwise(self, op: str, *args: Term, dtype: DType | None = None) -> Term:
        """`op` on arguments of one dtype, which is also the result's unless that is given."""
        shape = args[0].shape
        for arg in args:
            if arg.shape != shape:
                shape = np.broadcast_shapes(shape, arg.shape)
        if shape or args[0].op == "constant" or args[-1].op == "constant":
            simpler = self._simpler(op, args)
            if simpler is not None:
                return self.broadcast(simpler, shape)
        return self.shared(op, args, shape, dtype or args[-1].dtype)

    def _simpler(self, op: str, args: tuple[Term, ...]) -> Term | None:
        first, last = number_of(args[0]), number_of(args[-1])
        if op == "where" and first is not None:
            return args[1] if first else args[2]
        if op in ("&", "|") and args[0].dtype == BOOL and (first, last) != (None, None):
            known, other = args if first is not None else args[::-1]
            return other if number_of(known) == (op == "&") else known
        if op == "*" and first == 1:
            return args[1]
        if op in ("*", "/", "**") and last == 1:
            return args[0]
        if op == "**" and last is not None:
            return self._power(args[0], last)
        if op == "/" and last and abs(math.frexp(last)[0]) == 0.5 and 1e-30 < abs(last) < 1e30:
            inverse = self.constant(1 / last, args[1].dtype)  # exact, for a power of two
            return self.elementwise("*", args[0], inverse)
        return None

    def _power(self, x: Term, exponent: float) -> Term | None:
        if exponent == 0.5 and x.shape:
            return self.elementwise("sqrt", x)  # as NumPy does
        if exponent in (2, 3, 4):
            square = self.elementwise("*", x, x)
            return (
                square
                if exponent == 2
                else self.elementwise("*", square, x if exponent == 3 else square)
            )
        if exponent in (-1, -2, -3, -4):
            inverse = self.elementwise("/", self.constant(1, x.dtype), x)
            return inverse if exponent == -1 else self._power(inverse, -exponent)
        return None
