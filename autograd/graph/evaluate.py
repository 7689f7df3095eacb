"""Apply any op to any mix of nodes and constants, and record the result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.inputs import as_array
from autograd.base.mode import current_mode
from autograd.base.primitive import Numeric, Primitive
from autograd.graph.node import Node
from autograd.graph.tensor import Tensor, new_tensor, snapshot
from autograd.graph.value import Value, new_value
from autograd.ops.indexing import take

_PLAIN = frozenset({float, bool, int, np.ndarray})


def evaluate(
    op: Primitive, operands: Sequence[Any], params: dict[str, Any], always_node: bool = False
) -> Numeric:
    """Run the kernel. A float gives a `Value`, and an array a `Tensor`."""
    mode = current_mode()
    tracked, warm = False, None
    borrowed: list[int] = []  # the places of arrays that the user could still write to
    sources: list[Any] = []
    values: list[Any] = []
    for operand in operands:
        kind = type(operand)
        source: Any = None
        if kind is Value:
            source, operand = operand, operand._data
            tracked = tracked or source.requires_grad
        elif kind is Tensor or (kind not in _PLAIN and isinstance(operand, Node)):
            source, operand = operand, operand._data
            tracked, warm = tracked or source.requires_grad, warm or source._warm
            if type(operand) is np.ndarray and operand is source._lent_data:
                borrowed.append(len(values))
        elif kind is float or kind is bool:
            pass
        elif kind is int:
            operand = float(operand)
        elif kind is np.ndarray:
            operand = operand if operand.dtype is Value.dtype else as_array(operand)
            borrowed.append(len(values))
        else:  # a NumPy scalar; like a float, it does not change a Tensor's precision
            number = as_array(operand)
            operand = (
                number[()] if op is take else number.item() if kind is np.bool_ else float(number)
            )
        sources.append(source)
        values.append(operand)

    tracked = tracked and mode.recording and bool(op.rules)
    if tracked and borrowed:
        for place in borrowed:
            if place or op is not take:  # x[i] in a loop must not copy all of x each time
                values[place] = snapshot(values[place])
    warm = warm if warm and warm.patience and tracked and mode.ordinary else None
    out = warm.compute(op, values, params) if warm else op.compute(values, params)
    if op.discrete and not always_node:
        return out

    node: Node
    if type(out) is float or type(out) is bool:
        record = (op, tuple(sources), None, (out, *values), params)
        node = new_value(out, *record) if tracked else new_value(out, None, None, None, None, None)
    else:
        if borrowed and (out.base is not None or out is values[borrowed[0]]):
            out = out.copy()  # it may be a view
        if tracked:
            node = new_tensor(out, op, tuple(sources), (out, *values), params)
            node._warm = warm
        else:
            node = new_tensor(out, None, None, None, None)
    if mode.on_node is not None:
        mode.on_node(node)
    return node
