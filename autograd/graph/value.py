"""`Value`: one float in the graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.inputs import as_float_array
from autograd.base.mode import current_mode
from autograd.base.primitive import Numeric, Primitive
from autograd.graph.node import Node, next_serial
from autograd.graph.operators import UNARY
from autograd.ops import elementwise as ops
from autograd.ops.shapes import to_scalar

_new = object.__new__


def new_value(data: float, op: Primitive | None, first: Any, second: Any, x: Any, y: Any) -> Value:
    """A result, tracked if it has an op. See `Node` for the fields."""
    node = _new(Value)
    node._data = data
    node.op = op
    node._first = first
    node._second = second
    node._x = x
    node._y = y
    node._serial = next_serial()
    node.requires_grad = op is not None
    node._grad = node._call = None
    node.label = ""
    return node


# Calling an op handles every case. These methods take the common one, tracked floats, directly.


def unary(op: Primitive) -> Callable[[Value], Value]:
    kernel: Any = op.scalar

    def method(self: Value) -> Any:
        if not (self.requires_grad and current_mode().ordinary):
            return op(self)
        x = self._data
        try:
            return new_value(kernel(x), op, self, None, x, None)
        except (ArithmeticError, ValueError):
            return op(self)

    method.__name__, method.__doc__ = op.name, op.__doc__
    return method


def binary(op: Primitive, swapped: bool = False) -> Callable[[Value, Numeric], Numeric]:
    kernel: Any = op.scalar

    def method(self: Value, other: Numeric) -> Numeric:
        node = _new(Value)  # as `new_value` does, whose call would add a fifth to the time
        if type(other) is Value and other.requires_grad:
            node._second, y = other, other._data
        elif type(other) is float or type(other) is int:
            node._second, y = None, float(other)
        else:
            return op(self, other)
        if not (self.requires_grad and current_mode().ordinary):
            return op(self, other)
        node._x = x = self._data
        try:
            node._data = kernel(x, y)
        except (ArithmeticError, ValueError):
            return op(self, other)
        node.op, node._first, node._y = op, self, y
        node._serial, node.requires_grad, node.label = next_serial(), True, ""
        node._grad = node._call = None
        return node

    def reflected(self: Value, other: Numeric) -> Numeric:
        if type(other) in (float, int) and self.requires_grad and current_mode().ordinary:
            x, y = float(other), self._data
            try:
                return new_value(kernel(x, y), op, None, self, x, y)
            except (ArithmeticError, ValueError):
                pass
        return op(other, self)

    chosen = reflected if swapped else method
    chosen.__name__, chosen.__doc__ = op.name, op.__doc__
    return chosen


class Value(Node):
    """A float that remembers how it was computed. `.data` and `.grad` are floats.

    >>> x, y, z = Value(-2.0), Value(5.0), Value(-4.0)
    >>> f = (x + y) * z
    >>> f.backward()
    >>> f.data, x.grad, y.grad, z.grad
    (-12.0, -4.0, -4.0, 3.0)
    """

    __slots__ = ()
    shape: tuple[int, ...] = ()
    ndim = 0
    size = 1
    dtype = np.dtype(np.float64)

    __add__, __radd__ = binary(ops.add), binary(ops.add, swapped=True)
    __sub__, __rsub__ = binary(ops.subtract), binary(ops.subtract, swapped=True)
    __mul__, __rmul__ = binary(ops.multiply), binary(ops.multiply, swapped=True)
    __truediv__, __rtruediv__ = binary(ops.divide), binary(ops.divide, swapped=True)
    __pow__, __rpow__ = binary(ops.power), binary(ops.power, swapped=True)
    __neg__ = unary(ops.negative)

    def _lend(self, field: Any) -> Any:
        number = getattr(self, field)
        return 0.0 if number is None else number

    def _accept(self, field: Any, value: Any) -> Any:
        if type(value) is float:
            return value
        numbers = value if isinstance(value, Node) else as_float_array(value)
        if np.size(numbers) != 1:
            raise ValueError(f"a Value holds one number, not shape {np.shape(numbers)}; use Tensor")
        return self._like(numbers)

    def _like(self, numbers: Numeric) -> Numeric:
        is_float = type(numbers) is Value and type(numbers._data) is float
        return numbers if is_float else to_scalar(numbers)

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._numbers('printing')}, grad={self._lend('_grad')}{label})"


for _op in UNARY:
    if _op.rules:
        setattr(Value, _op.name, unary(_op))
