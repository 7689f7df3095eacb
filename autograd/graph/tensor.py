"""`Tensor`: a NumPy array in the graph."""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric, dtype_of, has_derivative, is_float, shape_of
from autograd.graph.assignment.writable import Writable
from autograd.graph.fields import noted
from autograd.graph.node import Node
from autograd.graph.operators import ArrayOperators
from autograd.graph.versions import keep_version
from autograd.interop.pytorch import refuse_foreign_names
from autograd.ops import shapes
from autograd.ops.elementwise import identity


class ArrayNode(Writable, ArrayOperators, Node):
    """A node that holds an array. After `y[i] = v` the same object is a new node."""

    __slots__ = ("__weakref__", "_ties", "out")

    @property
    def _is_parameter(self) -> bool:
        return bool(noted(self, "parameter"))

    def _retired(self) -> Any:
        old = super()._retired()
        keep_version(self, old)
        return old

    def _frozen(self, weak: bool = True) -> Numeric:
        return self if self._is_parameter or not self.shape else identity(self)

    def _become(self, other: Numeric) -> None:
        label = self.label
        if isinstance(other, Node) and other._level == self._level:
            self._fill(other._current, other.op, other.sources, other.values, other.params)
        else:
            self._fill(other)
        self.label = label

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


class Tensor(ArrayNode):
    """An array that remembers how it was computed. `.data` and `.grad` are NumPy arrays.

    The data is copied, and is float32 if it was given so and float64 otherwise.

    >>> w = Tensor([1.0, 2.0])
    >>> (w * w).sum().backward()
    >>> w.grad
    array([2., 4.])
    """

    # An array that `.data` or `.grad` hands out is a copy, noted in `_lent_current` or
    # `_lent_grad`. From then on the graph takes snapshots of it.
    __slots__ = ("_lent_current",)
    _lent_current: Any

    def _fill(self, out: Any, *how: Any) -> None:
        super()._fill(out, *how)
        self._lent_current = self._lent_grad = None

    def _lend(self, field: Any) -> Any:
        if (on_write := current_mode().on_write) is not None:
            on_write(self)  # the caller may write to what it gets
        array = getattr(self, field)
        if array is None or array is not getattr(self, "_lent" + field):
            array = np.zeros(self.shape) if array is None else array
            array = np.array(array, self.dtype, order="C")
            setattr(self, field, array)
            setattr(self, "_lent" + field, array)
        return array

    def _accepted(self, numbers: Numeric) -> Numeric:
        is_array = not is_float(numbers) and dtype_of(numbers).kind == "f"
        return numbers if is_array else shapes.astype(numbers, np.float64)

    def _like(self, numbers: Numeric) -> Numeric:
        if shape_of(numbers) != self.shape:
            numbers = shapes.broadcast_to(numbers, self.shape)
        fits = not is_float(numbers) and dtype_of(numbers) == self.dtype
        return numbers if fits else shapes.astype(numbers, self.dtype)

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        """The length of each axis."""
        return self._current.shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        """float64 or float32."""
        return self._current.dtype  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        numbers = np.array2string(
            np.asarray(self._numbers("printing")), separator=", ", prefix="Tensor("
        )
        extras = f", label={self.label!r}" if self.label else ""
        extras += "" if self.dtype == np.float64 else f", dtype={self.dtype}"
        extras += "" if self.requires_grad else ", requires_grad=False"
        return f"Tensor({numbers}{extras})"


Node._for_arrays = Tensor
refuse_foreign_names(Tensor, "Tensor")
