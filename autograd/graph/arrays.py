"""The fine print of a node that holds an array: its single entries, and assigning to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.mode import changed_mode, current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic, dtype_of, has_derivative, is_float
from autograd.graph.assignment import filling  # noqa: F401 - np.zeros_like and its kin
from autograd.graph.assignment.versions import enlist, hand_over
from autograd.graph.assignment.views import Path, layout_of, owner_of, write_through
from autograd.graph.assignment.writable import Operator, Writable
from autograd.graph.fields import NO_PARAMS
from autograd.graph.node import Node, Sources
from autograd.graph.notes import NO_NOTES, note, noted
from autograd.graph.operators import ArrayOperators
from autograd.graph.recording import origin_of
from autograd.graph.updates import is_an_update, refuse_former_weight
from autograd.graph.value import Value, record
from autograd.ops import shapes
from autograd.ops.elementwise import identity


class ArrayNode(Writable, ArrayOperators, Node):
    """A node that holds an array. After `y[i] = v` the same object is a new node."""

    __slots__ = ("_aliasing", "_consumers", "_lent_current", "out")

    def _fill(
        self,
        out: Numeric,
        op: Primitive | None = None,
        sources: Sources = (),
        values: tuple[Numeric, ...] = (),
        params: dict[str, Any] = NO_PARAMS,
    ) -> None:
        Node._fill(self, out, op, sources, values, params)
        self._lent_current = self._lent_grad = self._aliasing = None
        self._notes = NO_NOTES
        self._consumers = {} if op is None or getattr(out, "shape", None) else None

    def _on_entries(self, op: Primitive, operands: Sequence[Numeric]) -> Node | None:
        """An op on single entries, as in `x[0] * x[1]`, computed on floats. For others, None."""
        if type(self._current) is not np.float64 or not op.is_arithmetic or current_mode().tracer:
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

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """With no gradient to lose, `np.asarray(x)` is `x.data`, so a write reaches x."""
        is_plain = current_mode().plain and not (copy or self.requires_grad or self._level)
        is_own = is_plain and owner_of(self)[0] is self
        return np.asarray(self.data, dtype) if is_own else super().__array__(dtype, copy)

    def _retired(self) -> ArrayNode:
        old: ArrayNode = super()._retired()
        if self._consumers is not None:
            hand_over(self, old)
        return old

    def _frozen(self, weak: bool = True) -> Numeric:
        return self if not self.shape or (weak and noted(self, "parameter")) else identity(self)

    def _become(self, other: Numeric) -> None:
        aliasing = self._aliasing
        label, was_weight = self.label, self._is_weight or noted(self, "was_weight")
        if isinstance(other, Node) and other._level == self._level:
            how = (other.op, other.sources, other.values, other.params) if other.op else ()
            self._fill(other._current, *how)
            self._origin = other._origin
            enlist(self)
        else:
            self._fill(other)
        self.label, self._aliasing = label, aliasing
        note(self, source=noted(other, "source"), was_weight=was_weight and self.op is not None)

    @property
    def _is_weight(self) -> bool:
        """Whether it is a leaf that `no_grad()` lets the user change, and stays the same leaf."""
        if self.op is not None or self._level or noted(self, "variable"):
            return False
        return self.requires_grad or bool(noted(self, "parameter"))

    def _augment(self, compute: Operator, sign: str, other: Numeric) -> Numeric:
        if not is_an_update(self, sign, other):
            if noted(self, "parameter"):  # a sum may start at a bias
                return compute(self, other)
            if current_mode().updating and self._is_weight:  # or at any other leaf
                with changed_mode(updating=False):
                    return super()._augment(compute, sign, other)
        elif not self.shape:
            self.data[...] = compute(self, other)._detached()
            return self
        return super()._augment(compute, sign, other)

    def __setitem__(self, key: Any, value: Any) -> None:
        if noted(owner_of(self)[0]._as_it_was(), "detached"):
            raise RuntimeError(
                "PyTorch's p.detach() shares the memory of p, and ours does not. To change p, "
                "assign to p.data[...]. For an array of its own, write p.detach().copy()."
            )
        super().__setitem__(key, value)

    def _write(self, path: Path, key: Any, value: Numeric, is_whole: bool = False) -> None:
        old, layout = self._as_it_was(), layout_of(self)  # before `.data` puts it in rows
        if old is self and (buffer := self._buffer(value)) is not None:
            numbers = value._detached() if isinstance(value, Symbolic) else value
            write_through(path, buffer, layout, key, numbers)
            self._outdate_views()
            return
        if old._consumers is None or not old.shape:
            raise TypeError("a single number has no entries to assign to; write y = v")
        if current_mode().updating:
            refuse_former_weight(old)
        super()._write(path, key, value, is_whole)

    def _buffer(self, value: Numeric) -> Numeric:
        """A leaf's own numbers change inside `no_grad()`, and if no gradient is involved."""
        if self.op is not None or self._level:
            return None
        if current_mode().updating and self._is_weight:
            return self.data
        if noted(self, "parameter"):
            raise RuntimeError(
                "assigning into a parameter would leave a result in its place, which never trains. "
                "To change it, do so inside `with no_grad():`. Otherwise assign into p.copy()."
            )
        is_tracked = current_mode().recording and has_derivative(value)
        if self.requires_grad or is_tracked or getattr(value, "_level", 0) > 0:
            return None
        if isinstance(value, Node) and not self.label:  # what has a name is a buffer, and no sum
            self._origin = origin_of([self, value])
        return self.data
