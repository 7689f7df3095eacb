"""The arrays that `autograd.numpy.zeros` and its kin give: NumPy's, but they can hold nodes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograd.base.hooks import next_serial
from autograd.base.inputs import as_operand, holds_nodes
from autograd.base.symbolic import Numeric, Symbolic, dtype_of, has_derivative, shape_of
from autograd.base.tree import tree_map
from autograd.graph.assignment.writable import Writable, root_of, through
from autograd.graph.operators import ArrayOperators
from autograd.interop.arranging import add_at
from autograd.interop.methods import At
from autograd.interop.table import FUNCTIONS
from autograd.ops import shapes
from autograd.ops.indexing import index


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

    __slots__ = ("__weakref__", "_content", "_serial", "_ties")
    _level, _is_shared = float("inf"), True
    __array_priority__ = __pandas_priority__ = 5000
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, content: Numeric) -> None:
        self._content, self._serial = content, next_serial()

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """So that `isinstance(y, np.ndarray)` holds while the numbers are plain."""
        return np.ndarray if type(self._content) is np.ndarray else Assignable

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and not name.startswith("__array"):
            raise AttributeError(name)
        if name.startswith("_") or not callable(getattr(self._content, name)):
            return self._tied(lambda x: getattr(x, name))
        return lambda *args, **kwargs: self._tied(
            lambda x: getattr(x, name)(*map(unwrapped, args), **kwargs)
        )

    def _tied(self, function: Callable[[Any], Any]) -> Any:
        """A function of the content. Where it gives a view, that follows later assignments."""
        found = function(content := self._content)

        def tied(x: Any, again: Callable[[Any], Any]) -> Any:
            if type(x) is type(content) is np.ndarray:
                is_view = np.may_share_memory(x, content)
            else:
                is_view = (
                    isinstance(x, Writable)
                    and isinstance(content, Writable)
                    and root_of(x)[0] is root_of(content)[0]
                )
            return self._viewed(x, again, {}) if is_view and x.shape else x

        if type(found) not in (list, tuple) or not found or not shape_of(found[0]):
            return tied(found, function)
        return type(found)(tied(x, lambda y, i=i: function(y)[i]) for i, x in enumerate(found))  # type: ignore[misc]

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

    def _buffer(self, value: Numeric) -> Any:
        is_plain = type(self._content) is np.ndarray and not isinstance(value, Symbolic)
        return self._content if is_plain else None

    def _check_assignment(self, value: Numeric) -> None:
        if self.dtype.kind != "f" and has_derivative(value):
            raise TypeError(f"an array of {self.dtype} would cut the gradient; make it with floats")

    def _after_assignment(self, root: Any, steps: Any, key: Any) -> None:
        if type(self._content) is np.ndarray and self.dtype.kind == "f":
            through(steps, self._content)[key] = np.nan  # for whoever still shares this memory

    def _viewed(self, view: Any, op: Any, params: dict[str, Any]) -> Numeric:
        return super()._viewed(Assignable(unwrapped(view)), op, params)

    def __getitem__(self, key: Any) -> Numeric:
        key = tuple(map(unwrapped, key)) if type(key) is tuple else unwrapped(key)
        if type(key) is int and type(self._content) is np.ndarray and self.ndim == 1:
            return self._content[key]
        found = index(self, key)
        return Assignable(found) if type(found) is np.ndarray and found.ndim else found

    def __iter__(self) -> Iterator[Numeric]:
        return (self[i] for i in range(len(self)))

    def __len__(self) -> int:
        return self.shape[0]

    def copy(self) -> Assignable:
        return Assignable(self._content.copy())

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
            return self._tied(lambda x: function(x, *plain[1:], **kwargs))
        return function(*plain, **kwargs)


def _forwarded(function: Callable[..., Any], swapped: bool = False) -> Callable[..., Any]:
    def method(self: Assignable, *others: Any, **options: Any) -> Any:
        operands = [self._content, *map(unwrapped, others)]
        return function(*(operands[::-1] if swapped else operands), **options)

    return method


def _in_place(name: str) -> Callable[[Assignable, Any], Any]:
    def method(self: Assignable, other: Any) -> Assignable:
        if holds_nodes([self._content, other := unwrapped(other)]):
            self[...] = getattr(operator, f"__{name}__")(self._content, as_operand(other))
        else:
            getattr(operator, f"__i{name}__")(self._content, other)
        return self

    return method


for _name in "add sub mul truediv floordiv mod pow matmul and or xor".split():  # noqa: SIM905
    _function = getattr(operator, f"__{_name}__")
    setattr(Assignable, f"__{_name}__", _forwarded(_function))
    setattr(Assignable, f"__r{_name}__", _forwarded(_function, swapped=True))
    setattr(Assignable, f"__i{_name}__", _in_place(_name))
for _name in "lt le gt ge eq ne neg pos abs invert index contains".split():  # noqa: SIM905
    setattr(Assignable, f"__{_name}__", _forwarded(getattr(operator, f"__{_name}__")))
for _function in (bool, float, int, repr, str, format):
    setattr(Assignable, f"__{_function.__name__}__", _forwarded(_function))
Assignable.__array__ = _forwarded(lambda x, *args, **options: x.__array__(*args, **options))  # type: ignore[attr-defined]
