"""`Tensor`: an array that remembers how it was computed.

`x * y`, `x @ w` and `np.tanh(x)` each call a row of the table, which hands the call to `_apply`.
`ArrayNode` is a `Node` with indexing and assignment. The rules of `@` and `sum` are in `ops/`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from autograd.base.foreign import refusing_foreign_names
from autograd.base.hooks import Field
from autograd.base.mode import current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, shape_of
from autograd.graph.arrays import ArrayNode
from autograd.graph.node import Node
from autograd.ops import shapes
from autograd.ops.unbroadcast import fitted


@refusing_foreign_names
class Tensor(ArrayNode):
    """An array that remembers how it was computed. `.data` and `.grad` are NumPy arrays.

    The data is copied, and is float32 if it was given so and float64 otherwise.

    >>> w = Tensor([1.0, 2.0])
    >>> (w * w).sum().backward()
    >>> w.grad
    array([2., 4.])
    """

    __slots__ = ()

    def __init__(self, data: Any, label: str = "", requires_grad: bool = True) -> None:
        self._fill(self._leaf_data(data, label))
        self.label, self.requires_grad = label, requires_grad

    def _apply(self, op: Primitive, operands: Sequence[Numeric], params: dict[str, Any]) -> Numeric:
        if type(self._current) is ndarray and current_mode().tracer is None:
            return Node._record(self, op, operands, params)
        node = self._on_entries(op, operands)  # as for x[0] * x[1], which is done on floats
        return Node._apply(self, op, operands, params) if node is None else node

    def _lend(self, field: Field) -> Any:
        """The graph shares its arrays, so `.data` and `.grad` give a copy that the node adopts."""
        if (on_write := current_mode().on_write) is not None:
            on_write(self)  # the caller may write to what it gets
        array = getattr(self, field)
        if array is None or array is not getattr(self, "_lent" + field):
            array = np.zeros(self.shape) if array is None else array
            array = np.array(array, self.dtype, order="C")
            setattr(self, field, array)
            setattr(self, "_lent" + field, array)
        return array

    def _like(self, numbers: Numeric) -> Numeric:
        """These numbers in the shape and precision of the node, as its gradient has them."""
        data = self._current
        if type(numbers) is ndarray and numbers.shape == data.shape:
            return numbers if numbers.dtype is data.dtype else numbers.astype(data.dtype)
        if shape_of(numbers) != data.shape:
            numbers = shapes.broadcast_to(numbers, data.shape)
        return fitted(numbers, data)

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        """The length of each axis."""
        return self._as_it_was()._current.shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        """float64 or float32."""
        return self._as_it_was()._current.dtype  # type: ignore[no-any-return]


Node._for_arrays = Tensor  # for `_new`, since node.py cannot import this file
