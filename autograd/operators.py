"""Python's operators and the methods that every node has, each one a row of the tables."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import Any

from autograd import elementwise as ops
from autograd import logic, numpy_names
from autograd.indexing import index
from autograd.primitive import Numeric, Primitive, Symbolic
from autograd.products import matmul


def _method(op: Primitive) -> Callable[[Any], Numeric]:
    def method(self: Symbolic) -> Numeric:
        return self._apply(op, (self,), {})

    method.__name__, method.__doc__ = op.name, op.__doc__
    return method


def _operator(op: Primitive, swapped: bool = False) -> Callable[[Any, Numeric], Numeric]:
    def method(self: Symbolic, other: Numeric) -> Numeric:
        return op(other, self) if swapped else op(self, other)

    method.__name__, method.__doc__ = op.name, op.__doc__
    return method


def _holds_numbers(x: object) -> bool:
    return isinstance(x, (float, int, Symbolic, list, tuple, Real)) or hasattr(x, "__array__")


class Operators(Symbolic):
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

    abs, sign, sqrt = _method(ops.absolute), _method(ops.sign), _method(ops.sqrt)
    exp, expm1 = _method(ops.exp), _method(ops.expm1)
    log, log1p = _method(ops.log), _method(ops.log1p)
    sin, cos, tan = _method(ops.sin), _method(ops.cos), _method(ops.tan)
    arcsin, arccos, arctan = _method(ops.arcsin), _method(ops.arccos), _method(ops.arctan)
    sinh, cosh, tanh = _method(ops.sinh), _method(ops.cosh), _method(ops.tanh)
    arcsinh, arccosh, arctanh = _method(ops.arcsinh), _method(ops.arccosh), _method(ops.arctanh)
    erf, sigmoid, softplus = _method(ops.erf), _method(ops.sigmoid), _method(ops.softplus)
    relu, floor, detach = _method(ops.relu), _method(ops.floor), _method(ops.detach)
    arctan2, hypot = _operator(ops.arctan2), _operator(ops.hypot)
    maximum, minimum = _operator(ops.maximum), _operator(ops.minimum)
    leaky_relu, step, clip = ops.leaky_relu, ops.step, ops.clip

    def where(self, condition: Numeric, other: Numeric) -> Numeric:
        """This where the condition holds, and `other` elsewhere."""
        return ops.where(condition, self, other)

    __array_ufunc__ = numpy_names.call_ufunc
    __array_function__ = numpy_names.call_function
    __pandas_priority__ = 5000  # `series * node` comes here, and is not applied entry by entry


class Indexable:
    __slots__ = ()
    __getitem__ = index
