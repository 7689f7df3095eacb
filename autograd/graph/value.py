"""`Value`: one float in the graph. All that it can do comes from `Node`."""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd.base.symbolic import FLOAT, Numeric, is_float
from autograd.graph.node import Node
from autograd.interop.pytorch import refuse_foreign_names
from autograd.ops.shapes import to_scalar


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
    ndim, size, dtype = 0, 1, FLOAT
    _is_float = True
    out = Node._current  # a second name for that slot: the data of a result cannot be changed

    def _like(self, numbers: Numeric) -> Numeric:
        """A single number of any type, as the float that a Value holds."""
        if type(numbers) is float or is_float(numbers):
            return numbers
        if np.size(numbers) != 1:
            raise ValueError(f"a Value holds one number, not shape {np.shape(numbers)}; use Tensor")
        return to_scalar(numbers)

    def _lend(self, field: Any) -> Any:
        """What `.data` and `.grad` give. The gradient reads as 0 until one has arrived."""
        number = getattr(self, field)
        if field == "_grad":
            self._lent_grad = number
        return 0.0 if number is None else number

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._numbers('printing')}, grad={self._grad or 0.0}{label})"


Node._for_floats = Value
refuse_foreign_names(Value, "Value")
