"""`Value`: a float that remembers how it was computed. This is the forward pass on floats.

A node's `_current` is its `.data`. The *mode* says whether `no_grad()` or `jit` is on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from autograd.base.foreign import refusing_foreign_names
from autograd.base.mode import current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import FLOAT, NUMBERS, Numeric
from autograd.graph.node import Node, Sources
from autograd.graph.recording import origin_of
from autograd.ops import elementwise as ops


def operators(op: Primitive) -> tuple[Callable[[Value, Numeric], Numeric], ...]:
    """The methods that Python calls for `x * y` and for `3 * x`, where x is a `Value`."""

    def method(x: Value, y: Numeric) -> Numeric:
        if type(y) is Value:
            return record(op, (x, y), (x._current, y._current), Value)
        if type(y) in NUMBERS:  # a constant is no node, so its source is None
            return record(op, (x, None), (x._current, float(y)), Value)
        return op(x, y)  # with an array, say: the row finds out who records that

    def reflected(x: Value, y: Numeric) -> Numeric:
        if type(y) in NUMBERS:
            return record(op, (None, x), (float(y), x._current), Value)
        return op(y, x)

    return method, reflected


def unary(op: Primitive) -> Callable[[Value], Node]:
    """The method for a row with one input, as in `x.tanh()`."""

    def method(x: Value) -> Node:
        return record(op, (x,), (x._current,), Value)

    method.__name__, method.__doc__ = op.name, op.__doc__
    return method


def record(op: Primitive, sources: Sources, values: tuple[float, ...], kind: type[Node]) -> Node:
    """Compute an op on floats, and make the node that remembers how. Here the graph grows."""
    mode = current_mode()
    if mode.tracer is not None:  # `jit` is writing the ops down
        return mode.tracer.record_floats(op, sources, values)  # type: ignore[no-any-return]
    try:
        out = op.scalar(*values)
    except (ArithmeticError, ValueError):  # Python raises on 1 / 0, where NumPy's kernel gives ∞
        out = op(*values)
    node = object.__new__(kind)  # without `__init__`, which makes a leaf
    for source in sources if mode.recording else ():
        if source is not None and source.requires_grad:
            node._fill(out, op, sources, values)
            break
    else:  # no gradient can flow back, as inside `no_grad()`, so the result is a constant
        node._fill(out)
        node._origin = None if mode.recording else origin_of(sources)  # to check `p -= step`
    if mode.on_node is not None:  # a diagnosis is watching
        mode.on_node(node)
    return node


@refusing_foreign_names  # micrograd's `_prev` and the like raise, with our spelling
class Value(Node):
    """A float that remembers how it was computed. `.data` and `.grad` are floats.

    >>> x, y, z = Value(-2.0), Value(5.0), Value(-4.0)
    >>> f = (x + y) * z
    >>> f.backward()
    >>> f.data, x.grad, y.grad, z.grad
    (-12.0, -4.0, -4.0, 3.0)
    """

    __slots__ = ()
    shape, ndim, size, dtype, _is_float = (), 0, 1, FLOAT, True
    out = Node._current  # a second name for that slot: the data of a result cannot be changed

    def __init__(self, data: Any, label: str = "", requires_grad: bool = True) -> None:
        is_simple = type(data) in NUMBERS and type(label) is str
        self._fill(float(data) if is_simple else self._leaf_data(data, label))
        self.label, self.requires_grad = label, requires_grad

    __add__, __radd__ = operators(ops.add)
    __sub__, __rsub__ = operators(ops.subtract)
    __mul__, __rmul__ = operators(ops.multiply)
    __truediv__, __rtruediv__ = operators(ops.divide)
    __pow__, __rpow__ = operators(ops.power)
    if not TYPE_CHECKING:  # so that an editor shows the docstrings of the inherited ones
        __neg__, exp, log = unary(ops.negative), unary(ops.exp), unary(ops.log)
        relu, tanh, sigmoid = unary(ops.relu), unary(ops.tanh), unary(ops.sigmoid)

    def _apply(self, op: Primitive, operands: Sequence[Numeric], params: dict[str, Any]) -> Numeric:
        """All other ops arrive here: `x.sin()` and `np.tanh(x)` call the row, and it calls this."""
        sources, values = [], []
        for x in operands:
            if not op.is_arithmetic or (type(x) is not Value and type(x) not in NUMBERS):
                return super()._apply(op, operands, params)  # with an array; or a comparison
            sources.append(x if type(x) is Value else None)
            values.append(x._current if type(x) is Value else float(x))
        return record(op, tuple(sources), tuple(values), Value)


Node._for_floats = Value  # for `_new`, since node.py cannot import this file
