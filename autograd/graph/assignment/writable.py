"""`y[i] = v` and `y *= c`, as NumPy means them, on any array that intercepts ops.

No numbers are overwritten. A write goes to the array that owns the memory, and that object
*becomes* the new array, so every name for it sees the change. A write to some entries waits in a
`Patchwork` until the array is next used whole, which lets a loop fill it in linear time.
"""

from __future__ import annotations

import operator
import sys
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from autograd.base.hooks import about_to_change
from autograd.base.inputs import as_operand, holds_nodes
from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric, Symbolic, dtype_of, shape_of
from autograd.graph.assignment.mutable import Mutable, recording
from autograd.graph.assignment.patchwork import Patchwork, assigned
from autograd.graph.assignment.views import (
    Path,
    add_view,
    aliasing_of,
    layout_of,
    owner_of,
    through,
)
from autograd.interop.dispatch import is_calling
from autograd.ops.elementwise import identity
from autograd.ops.indexing import split_key, take
from autograd.ops.shapes import astype, ravel, reshape

Operator = Callable[[Numeric, Numeric], Numeric]


def augmented(compute: Operator, sign: str) -> Operator:
    """The method for `y += x` or one of its kin, given `operator.add` and "+"."""
    return lambda self, other: self._augment(compute, sign, other)


def _is_one_place(index: Numeric) -> bool:
    """Whether it stands for an integer, by which NumPy takes a view."""
    return isinstance(index, Symbolic) and not shape_of(index) and dtype_of(index).kind != "b"


class Augmented:
    """Python's augmented assignments, all of which come to `_augment`."""

    __slots__ = ()
    __iadd__, __isub__ = augmented(operator.add, "+"), augmented(operator.sub, "-")
    __imul__, __itruediv__ = augmented(operator.mul, "*"), augmented(operator.truediv, "/")
    __ipow__, __imatmul__ = augmented(operator.pow, "**"), augmented(operator.matmul, "@")
    __ifloordiv__, __imod__ = augmented(operator.floordiv, "//"), augmented(operator.mod, "%")
    __iand__, __ior__ = augmented(operator.and_, "&"), augmented(operator.or_, "|")


class Writable(Mutable, Augmented):
    """Every change comes to the `_write` of the array that owns the memory."""

    __slots__ = ()
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def _is_number(self) -> bool:
        """Whether it behaves as a float does, so that `y += x` gives a new one."""
        return not self.shape

    def _augment(self, compute: Operator, sign: str, other: Numeric) -> Numeric:
        result = compute(self, other)
        if self._is_number:
            return result
        remedy = f"For a new array, write `y = y {sign} x`."
        if shape_of(result) != self.shape:
            raise ValueError(
                f"`y {sign}= x` keeps the shape {self.shape} of y, as in NumPy, but the result has "
                f"shape {shape_of(result)}. {remedy}"
            )
        if not np.can_cast(dtype_of(result), self.dtype, "same_kind"):
            raise TypeError(
                f"`y {sign}= x` keeps the dtype {self.dtype} of y, as in NumPy, but the result is "
                f"{dtype_of(result)}. {remedy}"
            )
        self._assign(..., result, is_whole=True)
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        value = as_operand(value)
        if holds_nodes(key):  # a patchwork needs to know the entries
            key, value = ..., assigned(as_operand(self), key, value)
        self._assign(key, value)

    def _assign(self, key: Any, value: Numeric, is_whole: bool = False) -> None:
        """Hand a write to the owner. A row such as `y[np.argmax(x)]` is changed and put back."""
        owner, path = owner_of(self)
        if (picked := owner._aliasing).key is not None:
            owner = owner.copy()
        owner._write(path, key, value, is_whole and not path)
        if picked.key is not None:
            picked.base[picked.key] = owner
        for view, reference in list(picked.mirrors.values()):
            if (entries := reference()) is not None:
                entries.flags.writeable = True
                entries[...] = np.array(view, entries.dtype)
                entries.flags.writeable = False

    def _mirrored(self, entries: Any) -> Any:
        """For as long as it lives, `np.asarray(y)` shows what is written to y."""
        mirrors, key = owner_of(self)[0]._aliasing.mirrors, id(entries)
        mirrors[key] = self, weakref.ref(entries, partial(mirrors.pop, key))
        return super()._mirrored(entries)  # type: ignore[misc]

    def _write(self, path: Path, key: Any, value: Numeric, is_whole: bool = False) -> None:
        """`through(path, self)[key] = value`. A whole value is a new array for all the entries."""
        start = current_mode().starts.get(level := getattr(value, "_level", -1), 0)
        if level > (old := self._as_it_was())._level and getattr(old, "_serial", start) < start:
            raise TypeError(
                "this array was made outside the grad, vmap or jvp that the value belongs to, "
                "so it cannot hold it. Write `y = y + x`, or change y.copy()."
            )
        aliasing, layout = aliasing_of(self), layout_of(self)  # which the new entries keep
        about_to_change(old)
        if not (is_whole or current_mode().recording) and isinstance(value, Symbolic):
            value = value._detached()
        with recording(True):  # the other entries keep their gradient, also inside `no_grad()`
            if is_whole:
                self._outdate_views()
                self._retired()
                self._replace(value if value.dtype == self.dtype else astype(value, self.dtype))
                return
            patchwork = aliasing.patchwork or Patchwork(as_operand(self), layout)
            patchwork.write(through(path, patchwork.places), key, value)
            self._outdate_views()
            if aliasing.patchwork is None:
                self._make_stale()
            aliasing.patchwork = patchwork

    def __getitem__(self, key: Any) -> Numeric:
        aliasing = self._aliasing
        items, arrays = split_key(key)
        if aliasing is None or aliasing.patchwork is None or holds_nodes(arrays):
            found = take(self, *arrays, key=items)
            if arrays and shape_of(found) and all(map(_is_one_place, arrays)):
                found = self._viewed(found, operator.itemgetter(key))
                found._aliasing.key = key
        else:  # only these entries are put together
            found = aliasing.old._entries(aliasing.patchwork.read(key))
            if shape_of(found) and not arrays:
                found = self._viewed(found, operator.itemgetter(items))
        # NumPy's shuffle swaps what is no ndarray by `x[i], x[j] = x[j], x[i]`, which needs copies.
        is_swapped = shape_of(found) and is_calling(sys._getframe(1), "shuffle")
        return found.copy() if is_swapped else found

    def _entries(self, found: Numeric) -> Numeric:
        """Entries that a patchwork gave, in an object of this array's class and precision."""
        found = astype(found, self.dtype)
        if getattr(found, "_level", -1) >= self._level:
            return found
        new = Mutable._frozen(self)
        new._become(found)
        return new

    def _viewed(self, view: Numeric, take: Callable[[Numeric], Numeric]) -> Numeric:
        """Note that `view`, which is `take(self)`, would share this array's memory in NumPy."""
        if not self._as_it_was()._is_number:
            aliasing = aliasing_of(view)
            aliasing.base, aliasing.take = self, take
            aliasing.is_recorded = current_mode().recording
            add_view(self, view)
        return view

    def copy(self) -> Numeric:
        """A new array with the same numbers, through which the gradient flows."""
        is_by_rows = len(self.shape) < 2 or self._is_contiguous()  # as NumPy's copy is
        return identity(self if is_by_rows else reshape(ravel(self), self.shape))

    def _is_contiguous(self) -> bool:
        """Whether NumPy would have its entries row by row, with no gaps."""
        owner, path = owner_of(self)
        return bool(through(path, layout_of(owner)).flags.c_contiguous)
