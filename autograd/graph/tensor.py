"""`Tensor`: a NumPy array in the graph."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.base.inputs import as_float_array
from autograd.base.mode import current_mode
from autograd.base.primitive import Numeric, Primitive
from autograd.graph.backward import NOTHING
from autograd.graph.node import Node, next_serial
from autograd.graph.operators import Indexable
from autograd.ops import elementwise as ops
from autograd.ops import logic, products, reductions, shapes
from autograd.ops.shapes import to_scalar

_new = object.__new__


def new_tensor(data: Any, op: Primitive | None, sources: Any, values: Any, params: Any) -> Tensor:
    """A result, tracked if it has an op. See `Node` for the fields."""
    node = _new(Tensor)
    node._data = data
    node.op = op
    node._first = sources
    node._x = values
    node._y = params
    node._serial = next_serial()
    node.requires_grad = op is not None
    node._grad = node._call = node._second = node._lent_data = node._lent_grad = node._warm = None
    node.label = ""
    return node


_snapshots: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def snapshot(array: Any) -> Any:
    """A copy of an array that the user can reach, for the graph to keep.

    A large array that is used again and again, unchanged, shares one copy.
    """
    if array.size <= 2048:
        return array.copy()
    copy = _snapshots.get(id(array))
    bits = f"u{array.itemsize}"  # compared as bits, so that NaN equals NaN and 0 is not −0
    if (
        copy is None
        or copy.dtype != array.dtype
        or not np.array_equal(copy.view(bits), array.view(bits))
    ):
        copy = _snapshots[id(array)] = array.copy()
    return copy


def _in_place(op: Primitive) -> Callable[[Tensor, Numeric], Numeric]:
    """`x += y` makes a new node, as it does for a float. Only a traced array really changes."""

    def method(self: Tensor, other: Numeric) -> Numeric:
        tracer = current_mode().tracer
        return op(self, other) if tracer is None else tracer.update_in_place(self, op(self, other))

    return method


class Tensor(Indexable, Node):
    """An array that remembers how it was computed. `.data` and `.grad` are NumPy arrays.

    The data is copied, and is float32 if it was given so and float64 otherwise.

    >>> w = Tensor([1.0, 2.0])
    >>> (w * w).sum().backward()
    >>> w.grad
    array([2., 4.])
    """

    # The graph shares arrays freely and never writes to them. An array that `.data` or `.grad`
    # hands out is a copy, noted here, and from then on the graph takes snapshots of it.
    __slots__ = ("_lent_data", "_lent_grad", "_warm")
    _lent_data: Any
    _lent_grad: Any
    _holds_arrays = True

    def __init__(self, data: Any, label: str = "", requires_grad: bool = True) -> None:
        self._data = self._lent_data = self._lent_grad = self._warm = None
        super().__init__(data, label, requires_grad)

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        """The common case directly: a tracked op on floats and on arrays of one precision."""
        if not (self.requires_grad and op.rules and current_mode().ordinary) or op is to_scalar:
            return super()._apply(op, operands, params)
        sources, values, warm = [], [], None
        for x in operands:
            source = None
            if type(x) is Tensor and x._data is not x._lent_data:
                source, warm, x = x, warm or x._warm, x._data
            elif type(x) is np.ndarray and x.dtype is self._data.dtype:
                x = snapshot(x)
            elif type(x) is not float:
                return super()._apply(op, operands, params)
            sources.append(source)
            values.append(x)
        warm = warm if warm and warm.patience else None
        out = warm.compute(op, values, params) if warm else op.compute(values, params)
        node = new_tensor(out, op, tuple(sources), (out, *values), params)
        node._warm = warm
        return node

    def _lend(self, field: Any) -> Any:
        if (on_write := current_mode().on_write) is not None:
            on_write(self)  # the caller may write to what it gets
        array = None if getattr(self, field) is NOTHING else getattr(self, field)
        if array is None or array is not getattr(self, "_lent" + field):
            array = (
                np.zeros(self.shape, self.dtype) if array is None else np.array(array, order="C")
            )
            setattr(self, field, array)
            setattr(self, "_lent" + field, array)
        return array

    def _accept(self, field: Any, value: Any) -> Any:
        if value is getattr(self, field) and value is not None:
            return value  # the end of `x.data -= step`
        numbers = value if isinstance(value, Node) else as_float_array(value)
        if field == "_grad":
            if np.shape(numbers) not in ((), self.shape):
                raise ValueError(
                    f"a gradient of shape {np.shape(numbers)} does not fit {self.shape}"
                )
            return self._like(
                numbers if np.ndim(numbers) else shapes.broadcast_to(numbers, self.shape)
            )
        if isinstance(numbers, Node) and (type(numbers) is not Tensor or numbers.dtype.kind != "f"):
            numbers = shapes.astype(numbers, np.float64)
        if self._grad is not None and (numbers.shape, numbers.dtype) != (self.shape, self.dtype):
            self._set("_grad", None)
        return numbers

    def _like(self, numbers: Numeric) -> Numeric:
        fits = isinstance(numbers, Tensor | np.ndarray) and numbers.dtype == self.dtype
        return numbers if fits else shapes.astype(numbers, self.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._data.shape  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._data.ndim  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        """The number of entries."""
        return self._data.size  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:
        """float64 or float32."""
        return self._data.dtype  # type: ignore[no-any-return]

    @property
    def T(self) -> Numeric:
        """The transpose."""
        return shapes.transpose(self)

    def reshape(self, *shape: Any) -> Numeric:
        """The same numbers in a new shape, given as `(2, 3)` or as `2, 3`."""
        return shapes.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Numeric:
        """The axes in the given order, as `(1, 0)` or as `1, 0`, or else reversed."""
        whole = len(axes) == 1 and (axes[0] is None or np.ndim(axes[0]) > 0)
        return shapes.transpose(self, axes[0] if whole else axes or None)

    sum, mean, prod, cumsum = reductions.sum, reductions.mean, reductions.prod, reductions.cumsum
    max, min, var, std = reductions.max, reductions.min, reductions.var, reductions.std
    norm, logsumexp = reductions.norm, reductions.logsumexp
    softmax, log_softmax = reductions.softmax, reductions.log_softmax
    squeeze, expand_dims, swapaxes = shapes.squeeze, shapes.expand_dims, shapes.swapaxes
    broadcast_to, astype, ravel = shapes.broadcast_to, shapes.astype, shapes.ravel
    flatten, dot = shapes.ravel, products.dot

    def matmul(self, other: Numeric) -> Numeric:
        """The matrix product `self @ other`."""
        return products.matmul(self, other)

    def copy(self) -> Numeric:
        """A new node with the same numbers, through which the gradient flows."""
        return ops.identity(self)

    def tolist(self) -> Any:
        """The numbers as nested lists of floats, with no gradient."""
        return self._numbers("tolist()").tolist()

    def any(self, axis: Any = None, keepdims: bool = False) -> Numeric:
        """Whether any entry is not zero."""
        return logic.any_true(self, axis=axis, keepdims=keepdims)

    def all(self, axis: Any = None, keepdims: bool = False) -> Numeric:
        """Whether no entry is zero."""
        return logic.all_true(self, axis=axis, keepdims=keepdims)

    def argmax(self, axis: int | None = None, keepdims: bool = False) -> Numeric:
        """The position of the largest entry, as plain integers."""
        return logic.argmax(self, axis=axis, keepdims=keepdims)

    def argmin(self, axis: int | None = None, keepdims: bool = False) -> Numeric:
        """The position of the smallest entry, as plain integers."""
        return logic.argmin(self, axis=axis, keepdims=keepdims)

    __iadd__, __isub__ = _in_place(ops.add), _in_place(ops.subtract)
    __imul__, __itruediv__ = _in_place(ops.multiply), _in_place(ops.divide)
    __ipow__ = _in_place(ops.power)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError(
            "the entries of a Tensor cannot be assigned. To keep the gradient, build a new one "
            "with np.where, np.stack or np.concatenate. To change a leaf, assign to x.data[...]."
        )

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Numeric]:
        return map(operator.getitem, [self] * len(self), range(len(self)))

    def __repr__(self) -> str:
        numbers = np.array2string(
            np.asarray(self._numbers("printing")), separator=", ", prefix="Tensor("
        )
        extras = f", label={self.label!r}" if self.label else ""
        extras += "" if self.dtype == np.float64 else f", dtype={self.dtype}"
        extras += "" if self.requires_grad else ", requires_grad=False"
        return f"Tensor({numbers}{extras})"
