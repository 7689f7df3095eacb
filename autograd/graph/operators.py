"""Python's operators and the methods of numbers and arrays, each one a row of the tables.

Nodes have them, and so does everything else that intercepts ops.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from autograd.base.inputs import MASKED
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic
from autograd.base.truth import as_truth
from autograd.graph.signatures import Methods, method
from autograd.interop import dispatch
from autograd.interop.methods import ArrayMethods
from autograd.interop.pytorch import PyTorchMethods
from autograd.ops import elementwise as ops
from autograd.ops import logic, products, rounding, shapes
from autograd.ops.indexing import index

# The compiled functions that order objects. `np.max` and the rest are called from NumPy's own code.
_ORDERING = "maximum", "minimum", "fmax", "fmin", "argmax", "argmin", "argsort", "sort", "numpy"
_OBJECTS = (
    "np.asarray(x) and np.array([x, y]) of nodes give an array of objects, in which NumPy's {}. "
    "Use x itself, np.stack([x, y]) or autograd.numpy.array."
)


def _holds_numbers(x: object) -> bool:
    return isinstance(x, (float, int, Symbolic, list, tuple, Real)) or hasattr(x, "__array__")


def _comparison(op: Primitive) -> Callable[[Numeric, Numeric], Numeric]:
    def compare(x: Numeric, y: Numeric) -> Numeric:
        is_ordering = dispatch.is_calling(sys._getframe(1), *_ORDERING) and not x.shape
        if is_ordering and np.any(logic.isnan(x) | logic.isnan(y)):
            raise ValueError(_OBJECTS.format("max, sort and clip overlook the NaN"))
        return as_truth(op(x, y))

    return compare


_REPEATABLE = (list, tuple)
METHODS = [x.op for x in vars(Methods).values() if hasattr(x, "op")]


class Operators(Methods):
    """Arithmetic, comparisons, the elementwise rows as methods, and the ways out to numbers."""

    __slots__ = ()
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    __add__, __radd__ = method(ops.add), method(ops.add, swapped=True)
    __sub__, __rsub__ = method(ops.subtract), method(ops.subtract, swapped=True)
    __truediv__, __rtruediv__ = method(ops.divide), method(ops.divide, swapped=True)
    __pow__, __rpow__ = method(ops.power), method(ops.power, swapped=True)
    __matmul__, __rmatmul__ = method(products.matmul), method(products.matmul, swapped=True)
    __mod__, __rmod__ = method(rounding.remainder), method(rounding.remainder, swapped=True)
    __floordiv__ = method(rounding.floor_divide)
    __rfloordiv__ = method(rounding.floor_divide, swapped=True)
    __neg__, __pos__, __abs__ = method(ops.negative), method(ops.identity), method(ops.absolute)

    __lt__, __le__ = _comparison(logic.less), _comparison(logic.less_equal)
    __gt__, __ge__ = _comparison(logic.greater), _comparison(logic.greater_equal)
    __and__ = __rand__ = method(logic.both)
    __or__ = __ror__ = method(logic.either)
    __invert__ = method(logic.invert)

    def __mul__(self, other: Numeric) -> Numeric:
        return self._repeated(other) if type(other) in _REPEATABLE else ops.multiply(self, other)

    def __rmul__(self, other: Numeric) -> Numeric:
        return self._repeated(other) if type(other) in _REPEATABLE else ops.multiply(other, self)

    def _repeated(self, items: list[Any] | tuple[Any, ...]) -> Numeric:
        """`[0] * n` repeats the list if n is a single integer, and is a product otherwise."""
        if self.shape or self.dtype.kind not in "iu":
            return ops.multiply(self, items)
        return items * self._numbers("repeating a list")

    def __eq__(self, other: object) -> Numeric:
        return as_truth(logic.equal(self, other)) if _holds_numbers(other) else NotImplemented

    def __ne__(self, other: object) -> Numeric:
        return as_truth(logic.not_equal(self, other)) if _holds_numbers(other) else NotImplemented

    # No two living objects share this hash, so a dict or set never gets to ask `==`.
    __hash__ = object.__hash__

    leaky_relu, step, clip = ops.leaky_relu, ops.step, ops.clip

    def __divmod__(self, other: Numeric) -> tuple[Numeric, Numeric]:
        return self // other, self % other

    def __round__(self, ndigits: int | None = None) -> Numeric:
        if ndigits is None and not self.shape:
            return round(self.item())  # an int, as for any number
        return rounding.decimal(self, ndigits) if self._is_float else self.round(ndigits or 0)

    def round(self, decimals: int = 0) -> Numeric:
        """x to so many decimals, as by `np.round`; slope 0 everywhere."""
        return np.round(self, decimals)

    def where(self, condition: Numeric, other: Numeric) -> Numeric:
        """This where the condition holds, and `other` elsewhere."""
        return ops.where(condition, self, other)

    __array_ufunc__ = dispatch.call_ufunc
    __array_function__ = dispatch.call_function
    # `series * node` and `masked * node` come here, and are not applied entry by entry.
    __pandas_priority__ = __array_priority__ = 5000

    @property
    def _data(self) -> Any:
        """`np.ma` asks any operand for this, and computes with it as plain numbers."""
        raise TypeError(MASKED)

    def _stack(self, items: Sequence[Any]) -> Numeric:
        return shapes.stack(items)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    def item(self) -> float:
        """The single number in this node, as a float with no gradient."""
        if self.size != 1:
            raise ValueError(f"item() needs a single number, but the shape is {self.shape}")
        data = self._numbers("item()")
        return data.item() if isinstance(data, np.ndarray | np.generic) else data  # type: ignore[no-any-return]

    def _refuse_to_cut(self, how: str, keep: str) -> None:
        if self.requires_grad:
            dispatch.refuse_inside_libraries()
            raise TypeError(
                f"{how} would cut the gradient of a tracked {type(self).__name__}. To keep it, use "
                f"{keep}. To drop it, use x.item() or x.data."
            )

    def __float__(self) -> float:
        self._refuse_to_cut(
            "float(x), math.exp(x) or storing x in a NumPy array",
            "np.exp(x) and its kin, or an array from autograd.numpy.zeros",
        )
        self._numbers("float()")
        return float(self.item())

    def __int__(self) -> int:
        return int(self.__float__())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Where plain numbers would lose something, NumPy gets an array of objects: the entries."""
        wants_numbers = dtype is not None and dtype != np.dtype(object)
        if wants_numbers or not self._stays_inside or dispatch.is_asked_by_a_library():
            self._refuse_to_cut(f"an array of {np.dtype(dtype)}", "x itself, or np.stack([x, y])")
            entries = np.array(self._numbers("conversion to a NumPy array"), dtype)
        else:
            entries, this = np.empty(self.shape, object), self._settled()
            for place in np.ndindex(self.shape):
                entries[place] = this[place] if place else this
        is_copy = copy or not self.shape or dtype not in (None, self.dtype)
        return entries if is_copy else self._mirrored(entries)

    @property
    def _stays_inside(self) -> bool:
        return self.requires_grad

    def __bool__(self) -> bool:
        is_float = self.dtype.kind == "f"
        if is_float and dispatch.is_calling(sys._getframe(1), "logical_and", "logical_or"):
            raise ValueError(_OBJECTS.format("logical_and and logical_or give no booleans"))
        return self._truth()

    def _truth(self) -> bool:
        return bool(self._inner())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)


class ArrayOperators(ArrayMethods, PyTorchMethods, Operators):
    """What an array can do beyond a single number."""

    __slots__ = ()
    __getitem__ = index

    def tolist(self) -> Any:
        """The numbers as nested lists of floats, with no gradient."""
        return np.asarray(self._numbers("tolist()")).tolist()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Numeric]:
        return map(operator.getitem, [self] * len(self), range(len(self)))
