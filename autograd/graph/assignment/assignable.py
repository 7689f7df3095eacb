"""The arrays that `autograd.numpy.zeros` and its kin give: NumPy's, but they can hold nodes."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.base.hooks import next_serial
from autograd.base.inputs import as_operand, holds_nodes, private
from autograd.base.symbolic import Numeric, Symbolic, dtype_of, has_derivative, shape_of
from autograd.base.tree import tree_map
from autograd.graph.assignment.views import Path, owner_of, through
from autograd.graph.assignment.writable import Operator, Writable
from autograd.graph.operators import ArrayOperators
from autograd.interop.arranging import add_at
from autograd.interop.dispatch import is_calling
from autograd.interop.methods import At
from autograd.interop.table import FUNCTIONS
from autograd.ops import shapes


def unwrapped(x: Any) -> Any:
    return x._content if isinstance(x, Assignable) else x


class Assignable(Writable):
    """An array that acts as a NumPy array until a node is assigned to it, and then as a node.

    >>> from autograd import Value
    >>> y, x = Assignable(np.zeros(2)), Value(3.0)
    >>> y[1] = x * x
    >>> y.sum().backward()
    >>> x.grad
    6.0
    """

    __slots__ = ("__weakref__", "_aliasing", "_content", "_serial")
    _level, _is_number = float("inf"), False
    __array_priority__ = __pandas_priority__ = 5000
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, content: Numeric) -> None:
        self._content, self._serial, self._aliasing = content, next_serial(), None

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """So that `isinstance(y, np.ndarray)` holds while the numbers are plain."""
        return np.ndarray if self._is_plain else Assignable

    @property
    def _is_plain(self) -> bool:
        return self._as_it_was() is self and type(self._content) is np.ndarray

    @property
    def _is_numpys(self) -> bool:
        """Whether it and its bases have never held a node, so that NumPy can do a write."""
        aliasing = self._aliasing
        while aliasing is not None and not aliasing.version and aliasing.base is not None:
            aliasing = aliasing.base._aliasing
        return self._is_plain and (aliasing is None or not aliasing.version)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and not name.startswith("__array"):
            return super().__getattr__(name)  # type: ignore[misc]
        if name in ("shape", "dtype", "ndim", "size"):
            return getattr(self._as_it_was()._content, name)
        if name.startswith("_") or not callable(getattr(self._content, name)):
            return self._with_views(lambda x: getattr(x, name))
        return lambda *args, **kwargs: self._with_views(
            lambda x: getattr(x, name)(*map(unwrapped, args), **kwargs)
        )

    def _with_views(self, function: Callable[[Any], Any]) -> Any:
        """A function of the content. Where it gives a view, that follows later assignments."""
        found = function(content := self._content)

        def followed(x: Any, again: Callable[[Any], Any]) -> Any:
            if type(x) is type(content) is np.ndarray:
                is_view = np.may_share_memory(x, content)
            else:
                is_view = (
                    isinstance(x, Writable)
                    and isinstance(content, Writable)
                    and owner_of(x)[0] is owner_of(content)[0]
                )
            return self._viewed(x, again) if is_view and x.shape else x

        if type(found) not in (list, tuple) or not found or not shape_of(found[0]):
            return followed(found, function)
        return type(found)(followed(x, lambda y, i=i: function(y)[i]) for i, x in enumerate(found))  # type: ignore[misc]

    def __reduce__(self) -> Any:
        return Assignable, (self._content.copy(),)

    def _become(self, other: Numeric) -> None:
        self._content = other

    def _entries(self, found: Numeric) -> Numeric:
        if shape_of(found) or dtype_of(found) != self.dtype:
            found = shapes.astype(found, self.dtype)
        if isinstance(found, Symbolic):
            return found
        return Assignable(found) if shape_of(found) else np.asarray(found)[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._is_numpys and not holds_nodes([key, value]):
            self._content[key] = value
        else:
            super().__setitem__(key, value)

    def _write(self, path: Path, key: Any, value: Numeric, is_whole: bool = False) -> None:
        if self.dtype.kind != "f" and has_derivative(value):
            raise TypeError(f"an array of {self.dtype} would cut the gradient; make it with floats")
        before = self._as_it_was()._content
        super()._write(path, key, value, is_whole)
        if type(before) is np.ndarray and before.dtype.kind == "f":
            through(path, before)[key] = np.nan  # for whoever still shares this memory

    def _viewed(self, view: Any, take: Callable[[Numeric], Numeric]) -> Numeric:
        return super()._viewed(Assignable(unwrapped(view)), take)

    def __getitem__(self, key: Any) -> Numeric:
        key = tuple(map(unwrapped, key)) if type(key) is tuple else unwrapped(key)
        if type(key) is int and self._is_plain and self._content.ndim == 1:
            return self._content[key]
        found = super().__getitem__(key)
        if shape_of(found) and is_calling(sys._getframe(1), "shuffle"):
            return found.copy()
        if type(found) is np.ndarray:
            return Assignable(found) if found.ndim else found[()]
        return found

    def _augment(self, compute: Operator, sign: str, other: Numeric) -> Numeric:
        if holds_nodes(other := unwrapped(other)) or not self._is_numpys:
            return super()._augment(compute, sign, as_operand(other))
        getattr(operator, f"i{compute.__name__.rstrip('_')}")(self._content, other)
        return self

    def __iter__(self) -> Iterator[Numeric]:
        return (self[i] for i in range(len(self)))

    def __len__(self) -> int:
        return self.shape[0]

    def copy(self, order: str = "C") -> Assignable:
        return Assignable(self._content.copy() if order == "C" else private(self._content))

    reshape, ravel = ArrayOperators.reshape, ArrayOperators.ravel

    at = property(At)

    @property
    def T(self) -> Numeric:
        return shapes.permute(self, axes=tuple(range(self.ndim))[::-1])

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if ufunc is np.add and method == "at" and holds_nodes(inputs):
            return add_at(*inputs)
        return getattr(ufunc, method)(*map(unwrapped, inputs), **tree_map(unwrapped, kwargs))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.fill_diagonal and holds_nodes(args):  # it writes into this object
            return FUNCTIONS[function](*args, **kwargs)
        plain, kwargs = tree_map(unwrapped, (args, kwargs))
        if args and args[0] is self:
            return self._with_views(lambda x: function(x, *plain[1:], **kwargs))
        return function(*plain, **kwargs)


def _forwarded(function: Callable[..., Any], swapped: bool = False) -> Callable[..., Any]:
    def method(self: Assignable, *others: Any, **options: Any) -> Any:
        operands = [self._content, *map(unwrapped, others)]
        return function(*(operands[::-1] if swapped else operands), **options)

    return method


Sequence.register(Assignable)  # or NumPy's shuffle warns
for _name in "add sub mul truediv floordiv mod pow matmul and or xor".split():  # noqa: SIM905
    _function = getattr(operator, f"__{_name}__")
    setattr(Assignable, f"__{_name}__", _forwarded(_function))
    setattr(Assignable, f"__r{_name}__", _forwarded(_function, swapped=True))
for _name in "lt le gt ge eq ne neg pos abs invert index contains".split():  # noqa: SIM905
    setattr(Assignable, f"__{_name}__", _forwarded(getattr(operator, f"__{_name}__")))
for _function in (bool, float, int, repr, str, format):
    setattr(Assignable, f"__{_function.__name__}__", _forwarded(_function))
Assignable.__array__ = _forwarded(lambda x, *args, **options: x.__array__(*args, **options))  # type: ignore[attr-defined]
