"""What a traced function gets in place of a float or an array that could differ in another call.

A stand-in is the lowest level of all. A node holds one as it would hold the plain number, so the
graph and its rules run unchanged, and whatever they compute is written down by the trace.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.base.primitive import Primitive
from autograd.base.symbolic import FLOAT, Numeric
from autograd.graph.operators import BINARY_OPERATORS, ArrayOperators, Operators
from autograd.jit.program.terms import BOOL, Term
from autograd.ops.shapes import to_scalar


class StandIn(Operators):
    """`value` is the number in this call, and `term` computes it in any other."""

    __slots__ = ("term", "trace", "value")
    _level = -1

    def __init__(self, value: Any, term: Term, trace: Any) -> None:
        self.value, self.term, self.trace = value, term, trace

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        return self.trace.apply(op, operands, params)

    def _numbers(self, how: str) -> Any:
        return self.trace.escape(self, how)

    @property
    def data(self) -> Numeric:
        return self

    def __bool__(self) -> bool:
        truth = bool(self.value)
        self.trace.build.guard(self.term, truth)
        return truth

    def __hash__(self) -> int:
        return hash(self._numbers("a set or a dict key"))

    def __repr__(self) -> str:
        return repr(self._numbers("printing"))


class FloatStandIn(StandIn):
    __slots__ = ()
    shape, ndim, size, dtype, _is_float = (), 0, 1, FLOAT, True


class BoolStandIn(StandIn):
    __slots__ = ()
    shape, ndim, size, dtype = (), 0, 1, BOOL


class ArrayStandIn(ArrayOperators, StandIn):
    """For an array, or for one of NumPy's scalars.

    `is_aliased` says that the array shares memory with another. `lender` is the (id of the node,
    field) whose `.data` or `.grad` it is.
    """

    __slots__ = ("dtype", "is_aliased", "lender", "shape")

    def __init__(self, value: Any, term: Term, trace: Any) -> None:
        self.value, self.term, self.trace = value, term, trace
        self.shape, self.dtype = value.shape, value.dtype
        self.is_aliased, self.lender = False, None

    def _frozen(self, weak: bool = True) -> Numeric:
        if weak and isinstance(self.value, np.number):
            return to_scalar(self)
        return ArrayStandIn(self.value, self.term, self.trace)


def _in_place(op: Primitive) -> Callable[[ArrayStandIn, Numeric], Numeric]:
    def method(self: ArrayStandIn, other: Numeric) -> Numeric:
        result = op(self, other)
        return self.trace.overwrite(self, result) if type(self.value) is np.ndarray else result

    return method


for _name, _op in BINARY_OPERATORS.items():
    setattr(ArrayStandIn, f"__i{_name}__", _in_place(_op))

STAND_INS: dict[type, type[StandIn]] = {float: FloatStandIn, bool: BoolStandIn}


def concrete(x: Any) -> Any:
    """The number in this call."""
    return x.value if isinstance(x, StandIn) else x
