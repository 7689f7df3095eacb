"""`p -= step` and its kin on a node.

They make a new node, as they do for a float, except on a leaf inside the user's `no_grad()`, which
they change in place. Python spells an update of a weight and the start of a sum (`total = bias;
total += w * x`) alike, so where the two cannot be told apart there is an error.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from autograd.base.inputs import as_operand
from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric
from autograd.graph.assignment.writable import in_place, unsettle_views
from autograd.graph.backward import youngest_first
from autograd.graph.fields import note, noted
from autograd.graph.node import Node
from autograd.graph.operators import BINARY_OPERATORS
from autograd.graph.state import data_of, grad_of
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value


def mark_as_parameter(leaf: Node) -> None:
    """Note that a module owns this leaf, so that no assignment may turn it into a result."""
    if not noted(leaf, "parameter"):
        note(leaf, parameter=True)


def _involves_others(leaf: Node, step: Any) -> bool:
    """Whether `step` was computed from a tracked node other than the leaf."""
    if not isinstance(step, Node):
        return False
    if not step.requires_grad:
        return noted(step, "origin") not in (None, leaf._serial)
    return any(x.requires_grad and x is not leaf for x in youngest_first([step])[1])


def _is_an_update(leaf: Node, sign: str, step: Any) -> bool:
    mode, is_parameter = current_mode(), noted(leaf, "parameter")
    if mode.updating and (leaf.requires_grad or is_parameter) and not noted(leaf, "variable"):
        if not _involves_others(leaf, step):
            return True
        if is_parameter or grad_of(leaf) is not None:
            raise RuntimeError(
                f"inside no_grad(), `p {sign}= y` changes the leaf p itself, but this y comes from "
                f"other weights, as if p began a sum. For a sum write `total = total {sign} y`. "
                f"To change p, write `p {sign}= y.detach()`."
            )
    elif mode.recording and not mode.differentiating and leaf.requires_grad:
        has_read_gradient = leaf._grad is not None and leaf._grad is getattr(leaf, "_lent_grad", 0)
        if has_read_gradient and sign in "+-" and not _involves_others(leaf, step):
            raise RuntimeError(
                f"`p {sign}= step` would make a new node, and leave the leaf p as it is. To move "
                f"p, do it inside `with no_grad():`, or write `p.data {sign}= step`. For a new "
                f"node write `p = p {sign} step`."
            )
    return False


def _in_place(name: str, sign: str, otherwise: Any) -> Callable[[Any, Numeric], Numeric]:
    compute, change = getattr(operator, name), getattr(operator, f"i{name}")

    def method(self: Node, other: Numeric) -> Numeric:
        if self.op is not None or not _is_an_update(self, sign, other):
            return (otherwise if hasattr(self, "_ties") else compute)(self, other)
        step = data_of(as_operand(other))
        if self._is_float:
            self.data = data_of(compute(self, step))
        else:
            self.data = change(self.data, step)
            unsettle_views(self)
        return self

    return method


Tensor.__imatmul__ = _in_place("matmul", "@", operator.matmul)  # type: ignore[attr-defined]
for _name, _op in BINARY_OPERATORS.items():
    for _kind in (Value, Tensor):
        setattr(_kind, f"__i{_name}__", _in_place(_name, _op.name, in_place(_op)))
