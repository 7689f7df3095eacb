"""Python's operators and the methods that every node has, each one a row of the tables."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric, Primitive, Symbolic
from autograd.graph.signatures import Methods
from autograd.ops import elementwise as ops
from autograd.ops import logic, numpy_names
from autograd.ops.indexing import index
from autograd.ops.products import matmul

# The rows of the elementwise table that are also methods, as in `x.tanh()` and `x.maximum(y)`.
UNARY = (
    *(ops.absolute, ops.sign, ops.floor, ops.sqrt, ops.exp, ops.expm1, ops.log, ops.log1p),
    *(ops.sin, ops.cos, ops.tan, ops.arcsin, ops.arccos, ops.arctan),
    *(ops.sinh, ops.cosh, ops.tanh, ops.arcsinh, ops.arccosh, ops.arctanh),
    *(ops.erf, ops.sigmoid, ops.softplus, ops.relu, ops.detach),
)
BINARY = (ops.arctan2, ops.hypot, ops.maximum, ops.minimum)


def _method(op: Primitive) -> Callable[[Any], Numeric]:
    def method(self: Symbolic) -> Numeric:
        return self._apply(op, (self,), {})

    method.__name__, method.__doc__ = op.name, op.__doc__
    return method


def _operator(op: Primitive, swapped: bool = False) -> Callable[[Any, Numeric], Numeric]:
    def method(self: Symbolic, other: Numeric) -> Numeric:
        if type(other) is type(self) or type(other) is float or type(other) is np.ndarray:
            return self._apply(op, (other, self) if swapped else (self, other), {})
        return op(other, self) if swapped else op(self, other)

    method.__name__, method.__doc__ = op.name, op.__doc__
    return method


def _holds_numbers(x: object) -> bool:
    return isinstance(x, (float, int, Symbolic, list, tuple, Real)) or hasattr(x, "__array__")


class Operators(Methods):
    """Arithmetic, comparisons, the elementwise functions as methods, and NumPy's dispatch."""

    __slots__ = ()

    __add__, __radd__ = _operator(ops.add), _operator(ops.add, swapped=True)
    __sub__, __rsub__ = _operator(ops.subtract), _operator(ops.subtract, swapped=True)
    __mul__, __rmul__ = _operator(ops.multiply), _operator(ops.multiply, swapped=True)
    __truediv__, __rtruediv__ = _operator(ops.divide), _operator(ops.divide, swapped=True)
    __pow__, __rpow__ = _operator(ops.power), _operator(ops.power, swapped=True)
    __matmul__, __rmatmul__ = _operator(matmul), _operator(matmul, swapped=True)
    __neg__, __pos__, __abs__ = _method(ops.negative), _method(ops.identity), _method(ops.absolute)

    __lt__, __le__ = _operator(logic.less), _operator(logic.less_equal)
    __gt__, __ge__ = _operator(logic.greater), _operator(logic.greater_equal)
    __and__ = __rand__ = _operator(logic.both)
    __or__ = __ror__ = _operator(logic.either)
    __invert__ = _method(logic.invert)

    def __eq__(self, other: object) -> Numeric:
        return logic.equal(self, other) if _holds_numbers(other) else NotImplemented

    def __ne__(self, other: object) -> Numeric:
        return logic.not_equal(self, other) if _holds_numbers(other) else NotImplemented

    # No two living objects share this hash, so a dict or set never gets to ask `==`.
    __hash__ = object.__hash__

    leaky_relu, step, clip = ops.leaky_relu, ops.step, ops.clip

    def where(self, condition: Numeric, other: Numeric) -> Numeric:
        """This where the condition holds, and `other` elsewhere."""
        return ops.where(condition, self, other)

    __array_ufunc__ = numpy_names.call_ufunc
    __array_function__ = numpy_names.call_function
    __pandas_priority__ = 5000  # `series * node` comes here, and is not applied entry by entry


for _op in UNARY + BINARY:
    setattr(Operators, _op.name, _operator(_op) if _op in BINARY else _method(_op))


class Indexable:
    __slots__ = ()
    __getitem__ = index
