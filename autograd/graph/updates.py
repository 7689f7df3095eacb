"""`p -= step` and its kin on a node.

They make a new node, as they do for a float, except on a leaf inside the user's `no_grad()`, which
they change in place. Python spells an update of a weight and the start of a sum (`total = bias;
total += w * x`) alike, so where the two cannot be told apart there is an error.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from autograd.base.hooks import read
from autograd.base.inputs import as_operand
from autograd.base.mode import current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic
from autograd.graph.backward import youngest_first
from autograd.graph.notes import note, noted
from autograd.ops import elementwise as ops
from autograd.ops.products import matmul

# fmt: off
AUGMENTED: dict[Primitive, Callable[[Any, Any], Any]] = {
    ops.add: operator.iadd, ops.subtract: operator.isub, ops.multiply: operator.imul,
    ops.divide: operator.itruediv, ops.power: operator.ipow, matmul: operator.imatmul,
}
# fmt: on


def mark_as_parameter(leaf: Any) -> None:
    """Note that a module owns this leaf, so that no assignment may turn it into a result."""
    if not noted(leaf, "parameter"):
        note(leaf, parameter=True)
        if leaf._consumers is not None:  # nothing will ever take its place
            leaf._consumers = None


def _involves_others(leaf: Any, step: Numeric) -> bool:
    """Whether `step` was computed from a tracked node other than the leaf."""
    if not isinstance(step, Updates):
        return False
    if not step.requires_grad:
        return step._origin not in (None, leaf._serial)
    return any(x.requires_grad and x is not leaf for x in youngest_first([step])[1])


def _is_an_update(leaf: Any, sign: str, step: Any) -> bool:
    mode, is_parameter = current_mode(), noted(leaf, "parameter")
    if mode.updating and (leaf.requires_grad or is_parameter) and not noted(leaf, "variable"):
        if not _involves_others(leaf, step):
            return True
        if is_parameter or read(leaf, "_grad") is not None:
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


def _augmenting(op: Primitive, sign: str) -> Callable[[Any, Numeric], Numeric]:
    def method(self: Any, other: Numeric) -> Numeric:
        if self.op is not None or self._level or not _is_an_update(self, sign, other):
            return self._augmented(op, other)
        step = as_operand(other)
        step = step._detached() if isinstance(step, Symbolic) else step
        if self._is_float:
            self.data = op(self, step)._detached()
        else:
            self._updated(op, step)
        return self

    return method


class Updates:
    """The augmented assignments of a node."""

    __slots__ = ()
    requires_grad: bool
    _origin: int | None

    __iadd__, __isub__ = _augmenting(ops.add, "+"), _augmenting(ops.subtract, "-")
    __imul__, __itruediv__ = _augmenting(ops.multiply, "*"), _augmenting(ops.divide, "/")
    __ipow__, __imatmul__ = _augmenting(ops.power, "**"), _augmenting(matmul, "@")

    def _augmented(self, op: Primitive, other: Numeric) -> Numeric:
        """What the name stands for after `x += other`, where that updates no weight."""
        return op(self, other)
