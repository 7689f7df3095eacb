"""Faster ways to record the most common ops. Each gives the node that `Node._apply` would.

Nothing here is needed for a right result, and a test holds the two ways equal on random graphs.
They fill in a node's fields by hand, since a call of `_fill` would double the time of an op.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.base.hooks import lend
from autograd.base.mode import current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric
from autograd.graph.node import Node, next_serial
from autograd.graph.operators import BINARY_OPERATORS, METHODS
from autograd.graph.recording import finish, snapshot
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.ops.elementwise import negative

_new = object.__new__
_ENTRY = np.float64  # what a Tensor holds for x[i]
_SCALARS = frozenset((float, Value))
_NO_SETTINGS: dict[str, Any] = {}


def new_value(out: Any, op: Primitive, sources: Any, values: Any) -> Value:
    node = _new(Value)
    node._current = out
    node.op = op
    node.sources = sources
    node.values = values
    node.params = _NO_SETTINGS
    node._serial = next_serial()
    node.requires_grad = True
    node._grad = node._call = None
    node.label = ""
    return node


def new_tensor(
    data: Any, out: Any, op: Primitive, sources: Any, values: Any, params: Any
) -> Tensor:
    node = _new(Tensor)
    node._current = data
    node.out = out
    node.op = op
    node.sources = sources
    node.values = values
    node.params = params
    node._serial = next_serial()
    node.requires_grad = True
    node._grad = node._call = node._lent_current = node._lent_grad = None
    node.label = ""
    return node


def _general(self: Node, op: Primitive, operands: Sequence[Any], params: Any) -> Numeric:
    if (tracer := current_mode().tracer) is None:
        return Node._apply(self, op, operands, params)
    return tracer.record(self, op, operands, params)


def _unary(op: Primitive) -> Callable[[Value], Numeric]:
    kernel: Any = op.scalar

    def method(self: Value) -> Numeric:
        if self.requires_grad and current_mode().ordinary:
            x = self._current
            try:
                return new_value(kernel(x), op, (self,), (x,))
            except (ArithmeticError, ValueError):
                pass
        return op(self)

    return method


def _binary(op: Primitive) -> Callable[[Value, Numeric], Numeric]:
    kernel: Any = op.scalar

    def method(self: Value, other: Numeric) -> Numeric:
        if not (self.requires_grad and (mode := current_mode()).ordinary):
            traced = self.requires_grad and mode.traced and mode.tracer.recorded(op, self, other)
            return op(self, other) if traced is None or traced is False else traced
        node = _new(Value)
        if type(other) is Value:
            node.sources, y = (self, other), other._current
        elif type(other) is float or type(other) is int:
            node.sources, y = (self, None), float(other)
        else:
            return op(self, other)
        x = self._current
        try:
            node._current = kernel(x, y)
        except (ArithmeticError, ValueError):
            return op(self, other)
        node.op, node.values, node.params = op, (x, y), _NO_SETTINGS
        node._serial, node.requires_grad, node.label = next_serial(), True, ""
        node._grad = node._call = None
        return node

    return method


def _reflected(op: Primitive) -> Callable[[Value, Numeric], Numeric]:
    kernel: Any = op.scalar

    def method(self: Value, other: Numeric) -> Numeric:
        if type(other) in (float, int) and self.requires_grad and current_mode().ordinary:
            values = float(other), self._current
            try:
                return new_value(kernel(*values), op, (None, self), values)
            except (ArithmeticError, ValueError):
                pass
        node = mode.tracer.recorded(op, other, self) if (mode := current_mode()).traced else None
        return op(other, self) if node is None else node

    return method


def _on_entries(op: Primitive, swapped: bool) -> Callable[[Tensor, Numeric], Numeric]:
    """Arithmetic on single entries of a Tensor, whose rules can then run on floats."""
    kernel: Any = op.scalar

    def method(self: Tensor, other: Numeric) -> Numeric:
        if type(self._current) is _ENTRY and self.requires_grad and current_mode().ordinary:
            kind, x = type(other), float(self._current)
            if kind is float or kind is int or kind is _ENTRY:
                source, y = None, float(other)
            elif kind is Value or (kind is Tensor and type(other._current) is _ENTRY):
                source, y = other, float(other._current)
            else:
                return op(other, self) if swapped else op(self, other)
            sources, values = ((source, self), (y, x)) if swapped else ((self, source), (x, y))
            try:
                out = kernel(*values)
                return new_tensor(_ENTRY(out), out, op, sources, values, _NO_SETTINGS)
            except (ArithmeticError, ValueError):
                pass
        elif type(self._current) is not np.ndarray and (mode := current_mode()).traced:
            pair = (other, self) if swapped else (self, other)
            if (node := mode.tracer.recorded(op, *pair)) is not None:
                return node
        return op(other, self) if swapped else op(self, other)

    return method


def _apply_to_values(self: Value, op: Primitive, operands: Any, params: Any) -> Numeric:
    """A tracked op on many floats, such as a neuron's weighted sum."""
    if op.variadic and op.scalar and self.requires_grad and current_mode().ordinary:
        kinds = set(map(type, operands))
        if kinds <= _SCALARS:
            if float in kinds:
                values = [x if type(x) is float else x._current for x in operands]
                operands = tuple([None if type(x) is float else x for x in operands])
            else:
                values = [x._current for x in operands]
            return new_value(op.scalar(*values), op, operands, tuple(values))
    return _general(self, op, operands, params)


def _apply_to_tensors(self: Tensor, op: Primitive, operands: Sequence[Any], params: Any) -> Numeric:
    """A tracked op on floats, and on arrays of one precision."""
    has_rules = op.variadic or (len(op.rules) == len(operands) and None not in op.rules)
    if not (has_rules and self.requires_grad and current_mode().ordinary):
        return _general(self, op, operands, params)
    sources, values = [], []
    for x in operands:
        source = None
        if type(x) is Tensor and x._current is not x._lent_current:
            source, x = x, x._current
        elif type(x) is np.ndarray and x.dtype is self._current.dtype:
            x = snapshot(x)
        elif type(x) is not float:
            return _general(self, op, operands, params)
        sources.append(source)
        values.append(x)
    out = op.compute(values, params)
    if type(out) is float or type(out) is tuple:
        return finish(self._result(out, op, tuple(sources), tuple(values), params), op, sources)
    return new_tensor(out, out, op, tuple(sources), tuple(values), params)


def _leaf(self: Value, data: Any, label: str = "", requires_grad: bool = True) -> None:
    if type(data) is not float or type(label) is not str:
        return Node.__init__(self, data, label, requires_grad)
    self._current, self.label, self.requires_grad = data, label, requires_grad
    self.op = self._grad = self._call = None
    self.sources = self.values = ()
    self.params, self._serial = _NO_SETTINGS, next_serial()
    return None


def _gradient(self: Value) -> Numeric:
    """∂output/∂node: on a leaf summed over all passes, elsewhere from the latest one."""
    if type(grad := self._grad) is not float or not current_mode().ordinary:
        return lend(self, "_grad")
    self._lent_grad = grad
    return grad


def _install(owner: type, name: str, method: Any) -> None:
    general = getattr(owner, name)
    method.__name__, method.__doc__ = general.__name__, general.__doc__
    setattr(owner, name, method)


_install(Value, "__init__", _leaf)
Value.grad = Node.grad.getter(_gradient)  # type: ignore[attr-defined, method-assign]
_install(Value, "_apply", _apply_to_values)
_install(Tensor, "_apply", _apply_to_tensors)
_install(Value, "__neg__", _unary(negative))
for _name, _op in BINARY_OPERATORS.items():
    _install(Value, f"__{_name}__", _binary(_op))
    _install(Value, f"__r{_name}__", _reflected(_op))
    _install(Tensor, f"__{_name}__", _on_entries(_op, swapped=False))
    _install(Tensor, f"__r{_name}__", _on_entries(_op, swapped=True))
for _op in METHODS:
    if len(_op.rules) == 1:
        _install(Value, _op.name, _unary(_op))
