"""The numbers that the right-hand side of a differential equation is run on, to see its ops."""

from __future__ import annotations

import math
import numbers
import sys
from abc import ABCMeta
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.inputs import keeping_integers
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic, has_derivative, is_float, shape_of
from autograd.graph.assignment.writable import Writable
from autograd.graph.operators import ArrayOperators, Operators
from autograd.graph.state import data_of
from autograd.interop.dispatch import asker
from autograd.ops import elementwise, logic, rounding
from autograd.transforms.loops.body import dtype_in


class Watched(Operators):
    """A number that depends on y or t. It hands each op to its `watch`, a call of f."""

    __slots__ = ("_level", "is_python", "number", "watch")

    def __init__(self, number: Numeric, watch: Any, is_python: bool = False) -> None:
        self.number, self.watch, self._level = number, watch, watch.level
        self.is_python = is_python  # it stands for one of Python's own numbers, as t does

    shape = property(lambda self: shape_of(self.number))
    dtype = property(lambda self: dtype_in(self.number))
    _is_float = property(lambda self: is_float(self.number))
    _stays_inside = property(lambda self: self.watch.has_objects and self.dtype.kind == "f")
    requires_grad = property(lambda self: has_derivative(self.number))
    data = property(data_of)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this. To f itself, t is a float and y an array, as under SciPy."""
        if asker() is not sys._getframe(1) or asker().f_code is ABCMeta.__instancecheck__.__code__:
            return type(self)
        scalar = self.dtype.type
        return np.ndarray if self.shape else type(scalar().item()) if self.is_python else scalar

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        values = keeping_integers([*map(self.watch.unwrapped, operands)])
        is_python = all(map(_is_python, operands))
        if all(dtype_in(x).kind == "b" for x in values):
            if op is logic.invert:  # Python's ~True would be −2
                op, values = logic.equal, [self.number, False]
            elif is_python and op.is_arithmetic:  # True + True is 2, but NumPy's sum is True
                values = [elementwise.where(x, 1.0, 0.0) for x in values]
            elif op is elementwise.add:
                op = logic.either
        out = self.watch.apply(op, values, params)
        if not self.watch.is_open:  # f has kept the number
            return out
        if op.discrete and type(out) is np.ndarray and out.shape:  # as pandas needs it
            return out
        if type(out) is tuple:
            return tuple(WatchedArray(x, self.watch) for x in out)
        return WatchedArray(out, self.watch, is_python)

    def __array_ufunc__(self, *args: Any, **kwargs: Any) -> Numeric:
        found = super().__array_ufunc__(*args, **kwargs)
        is_python = isinstance(found, Watched) and found.is_python
        return WatchedArray(found.number, found.watch) if is_python else found

    def _inner(self) -> Numeric:
        return self.number

    def _detached(self) -> Numeric:
        return data_of(self.number)

    def _without_level(self) -> Numeric:
        self.watch.has_leaked |= self.dtype.kind == "f"
        return self.number

    def __bool__(self) -> bool:
        return bool((self != 0 if self.dtype.kind == "f" else self).number)

    def _whole(self, rounded: Primitive) -> int:
        found = rounded(self) if self.dtype.kind == "f" else self
        return int(data_of(found))

    def __int__(self) -> int:
        return self._whole(rounding.trunc)

    def __floor__(self) -> int:
        return self._whole(elementwise.floor)

    def __ceil__(self) -> int:
        return self._whole(rounding.ceil)

    def __round__(self, ndigits: int | None = None) -> Numeric:
        return self._whole(rounding.rint) if ndigits is None else super().__round__(ndigits)

    def __index__(self) -> int:
        """An op takes an int as a float, so `(t > 1) + 1` is one."""
        if self.shape or (number := float(data_of(self))) != math.floor(number):
            raise TypeError("only a single whole number can be an index")
        return int(self)

    def __hash__(self) -> int:
        return hash(self.item())

    def __repr__(self) -> str:
        return repr(self.number) if isinstance(self.number, Symbolic) else str(self.number)

    __trunc__ = __int__


def _is_python(x: Numeric) -> bool:
    return x.is_python if isinstance(x, Watched) else is_float(x) or type(x) in (bool, int)


class WatchedArray(Writable, ArrayOperators, Watched):
    __slots__ = ("__weakref__", "_aliasing")
    __hash__ = Watched.__hash__

    def _become(self, other: Numeric) -> None:
        self.number = self.watch.unwrapped(other)


@numbers.Real.register
class WatchedTime(Watched):
    """t has no `len`, and `np.isscalar` says so."""

    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]  # a cache would keep what a held switch gave

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(WatchedArray(self.number, self.watch), dtype)
