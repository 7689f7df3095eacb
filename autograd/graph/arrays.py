"""The fine print of a node that holds an array: its single entries, and assigning to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, dtype_of, has_derivative, is_float
from autograd.graph.assignment import filling  # noqa: F401 - np.zeros_like and its kin
from autograd.graph.assignment.versions import enlist, hand_over
from autograd.graph.assignment.writable import Writable, in_place, unsettle_views
from autograd.graph.node import Node
from autograd.graph.notes import noted
from autograd.graph.operators import ArrayOperators
from autograd.graph.updates import AUGMENTED, Updates
from autograd.graph.value import Value, record
from autograd.ops import shapes
from autograd.ops.elementwise import identity


class ArrayNode(Writable, ArrayOperators, Node):
    """A node that holds an array. After `y[i] = v` the same object is a new node."""

    __slots__ = ("_consumers", "_lent_current", "_ties", "out")
    __iadd__, __isub__, __imul__ = Updates.__iadd__, Updates.__isub__, Updates.__imul__
    __itruediv__, __ipow__ = Updates.__itruediv__, Updates.__ipow__

    def _fill(self, out: Numeric, *how: Any) -> None:
        Node._fill(self, out, *how)
        self._lent_current = self._lent_grad = None
        self._consumers = {} if not how or getattr(out, "shape", None) else None

    def _on_entries(self, op: Primitive, operands: Sequence[Numeric]) -> Node | None:
        """An op on single entries, as in `x[0] * x[1]`, computed on floats. For others, None."""
        if not op.is_arithmetic or current_mode().tracer is not None:
            return None
        sources, values = [], []
        for x in operands:
            is_node = type(x) is self._for_arrays or type(x) is Value
            if type(number := x._current if is_node else x) not in (np.float64, float, int):
                return None
            sources.append(x if is_node else None)
            values.append(float(number))
        node = record(op, tuple(sources), tuple(values), self._for_arrays)
        node._current = np.float64(node.out)
        return node

    def _accepted(self, numbers: Numeric) -> Numeric:
        is_array = not is_float(numbers) and dtype_of(numbers).kind == "f"
        return numbers if is_array else shapes.astype(numbers, np.float64)

    def __repr__(self) -> str:
        numbers = np.array2string(
            np.asarray(self._numbers("printing")), separator=", ", prefix="Tensor("
        )
        extras = f", label={self.label!r}" if self.label else ""
        extras += "" if self.dtype == np.float64 else f", dtype={self.dtype}"
        extras += "" if self.requires_grad else ", requires_grad=False"
        return f"Tensor({numbers}{extras})"

    @property
    def _is_parameter(self) -> bool:
        return bool(noted(self, "parameter"))

    def _retired(self) -> Any:
        old = Writable._retired(self)
        hand_over(self, old)
        return old

    def _frozen(self, weak: bool = True) -> Numeric:
        return self if self._is_parameter or not self.shape else identity(self)

    def _become(self, other: Numeric) -> None:
        label = self.label
        if isinstance(other, Node) and other._level == self._level:
            self._fill(other._current, other.op, other.sources, other.values, other.params)
            enlist(self)
        else:
            self._fill(other)
        self.label = label

    def _augmented(self, op: Any, other: Numeric) -> Numeric:
        return in_place(op)(self, other) if hasattr(self, "_ties") else op(self, other)

    def _updated(self, op: Any, step: Numeric) -> None:
        self.data = AUGMENTED[op](self.data, step)
        unsettle_views(self)

    def _check_assignment(self, value: Numeric) -> None:
        if not self.shape:
            raise TypeError("a single number has no entries to assign to; write y = v")
        super()._check_assignment(value)

    def _buffer(self, value: Numeric) -> Any:
        """A leaf's own numbers change inside `no_grad()`, and if no gradient is involved."""
        if self.op is not None or self._level:
            return None
        if noted(self, "detached"):
            raise RuntimeError(
                "PyTorch's p.detach() shares the memory of p, and ours does not. To change p, "
                "assign to p.data[...]. For an array of its own, write p.detach().copy()."
            )
        is_weight = self._is_parameter or (self.requires_grad and not noted(self, "variable"))
        if current_mode().updating and is_weight:
            return self.data
        if self._is_parameter:
            raise RuntimeError(
                "assigning into a parameter would leave a result in its place, which never trains. "
                "To change it, do so inside `with no_grad():`. Otherwise assign into p.copy()."
            )
        is_constant = not (self.requires_grad or has_derivative(value))
        return self.data if is_constant and getattr(value, "_level", 0) <= 0 else None
