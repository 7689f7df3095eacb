"""`y[i] = v` and `y *= c`, as NumPy means them, on any array that intercepts ops.

No numbers are overwritten. The object that the user holds *becomes* the new array, so every name
for it sees the change. After a write to some entries that waits until the array is next used whole,
which lets a loop fill it in linear time, and its views wait likewise. Meanwhile such an array is
*stale*: its slots are empty, so any use ends up in `__getattr__`, which brings it up to date.
"""

from __future__ import annotations

import contextlib
import operator
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from autograd.base.hooks import about_to_change, is_from_outside
from autograd.base.inputs import as_operand, holds_nodes
from autograd.base.mode import changed_mode, current_mode, next_serial
from autograd.base.symbolic import Numeric, Symbolic, dtype_of, shape_of
from autograd.graph.assignment.patchwork import Patchwork, assigned
from autograd.graph.assignment.views import (
    Aliasing,
    add_view,
    aliasing_of,
    layout_of,
    owner_of,
    through,
)
from autograd.interop.dispatch import is_shuffling
from autograd.ops.elementwise import identity
from autograd.ops.indexing import index, split_key
from autograd.ops.shapes import astype, ravel, reshape

Operator = Callable[[Numeric, Numeric], Numeric]


def augmented(compute: Operator, sign: str) -> Operator:
    """The method for `y += x` or one of its kin, given `operator.add` and "+"."""
    return lambda self, other: self._augment(compute, sign, other)


class Augmented:
    """Python's augmented assignments, all of which come to `_augment`."""

    __slots__ = ()
    __iadd__, __isub__ = augmented(operator.add, "+"), augmented(operator.sub, "-")
    __imul__, __itruediv__ = augmented(operator.mul, "*"), augmented(operator.truediv, "/")
    __ipow__, __imatmul__ = augmented(operator.pow, "**"), augmented(operator.matmul, "@")
    __ifloordiv__, __imod__ = augmented(operator.floordiv, "//"), augmented(operator.mod, "%")
    __iand__, __ior__ = augmented(operator.and_, "&"), augmented(operator.or_, "|")


class Writable(Augmented):
    """A subclass has the slots `_aliasing` and `__weakref__`, and defines `_become`."""

    __slots__ = ()
    _aliasing: Aliasing | None
    _level: float
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    _slots: ClassVar[set[str]]  # those that hold the numbers and their history

    def __init_subclass__(cls) -> None:
        names = {name for base in cls.__mro__ for name in vars(base).get("__slots__", ())}
        cls._slots = names - {"_aliasing", "__weakref__"}

    def _become(self, other: Numeric) -> None:
        """Take on the numbers, and the history, of an array of this shape and no higher level."""
        raise NotImplementedError

    def _buffer(self, value: Numeric) -> Numeric:
        """An array of numbers that can take this value directly, or None."""
        return None

    def _after_assignment(self, owner: Writable, path: list[Aliasing], key: Any) -> None:
        """Is called on the array as it was."""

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
        self._assign(..., result, is_fresh=True)
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        value = as_operand(value)
        if holds_nodes(key):
            self._assign(..., assigned(as_operand(self), key, value), is_fresh=True)
        elif key is ... and isinstance(value, Symbolic) and shape_of(value) == self.shape:
            self._assign(..., identity(value), is_fresh=True)
        else:
            self._assign(key, value)

    def _assign(self, key: Any, value: Numeric, is_fresh: bool = False) -> None:
        """`self[key] = value`. A fresh value has all the entries, and nobody else has it."""
        owner, path = owner_of(self)
        aliasing = aliasing_of(owner)
        is_waiting = aliasing.patchwork is not None
        if not is_waiting and (buffer := owner._buffer(value)) is not None:
            numbers = value._detached() if isinstance(value, Symbolic) else value
            _write(buffer, layout_of(owner) if path else None, path, key, numbers)
            if buffer is not getattr(owner, "_content", None):  # else its views are NumPy's own
                outdate_views(owner)
            return
        owner._as_it_was()._check_assignment(value)
        if not is_waiting:
            about_to_change(owner)
            layout = layout_of(owner)  # which the new entries keep
        if not current_mode().recording and isinstance(value, Symbolic) and not is_fresh:
            value = value._detached()
        is_whole = is_fresh and not path and not is_waiting
        with _recording(True):
            if not is_whole:
                patchwork = aliasing.patchwork or Patchwork(as_operand(owner), layout)
                patchwork.write(through(path, patchwork.places), key, value)
                aliasing.patchwork = patchwork
            outdate_views(owner)
            if is_whole:
                old = owner._retired()
                owner._move_on(value if value.dtype == old.dtype else astype(value, old.dtype))
            else:
                old = aliasing.old if is_waiting else owner._make_stale()
        old._after_assignment(owner, path, key)

    def _check_assignment(self, value: Numeric) -> None:
        level = getattr(value, "_level", -1)
        if level > self._level:
            start = current_mode().starts.get(level, 0)
            if getattr(self, "_serial", start) < start:
                raise TypeError(
                    "this array was made outside the grad, vmap or jvp that the value belongs to, "
                    "so it cannot hold it. Write `y = y + x`, or change y.copy()."
                )

    def __getitem__(self, key: Any) -> Numeric:
        aliasing = self._aliasing
        if aliasing is None or aliasing.patchwork is None or holds_nodes(key):
            found = index(self, key)
        else:  # only these entries are put together
            found = aliasing.old._entries(aliasing.patchwork.read(aliasing.patchwork.places[key]))
            items, arrays = split_key(key)
            if shape_of(found) and not arrays:
                found = self._viewed(found, operator.itemgetter(items))
        # NumPy's shuffle swaps what is no ndarray by `x[i], x[j] = x[j], x[i]`, which needs copies.
        return found.copy() if shape_of(found) and is_shuffling(sys._getframe(1)) else found

    def _entries(self, found: Numeric) -> Numeric:
        """Entries that a patchwork gave, in an object of this array's class and precision."""
        found = astype(found, self.dtype)
        if getattr(found, "_level", -1) >= self._level:
            return found
        new = Writable._frozen(self)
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

    def _retired(self) -> Any:
        """The array as it is now, in an object of its own, which takes its place in any graph."""
        return _copied(self)

    def _frozen(self, weak: bool = True) -> Numeric:
        new = _copied(self._settled())
        if "_serial" in new._slots:
            new._serial = next_serial()
        return new

    def _as_it_was(self) -> Any:
        """What to ask for the shape and dtype, so that a stale array can stay so."""
        aliasing = self._aliasing
        return self if aliasing is None or aliasing.old is None else aliasing.old

    def _make_stale(self) -> Any:
        old = aliasing_of(self).old = self._retired()
        for slot in self._slots - {"shape", "dtype", "label"}:
            with contextlib.suppress(AttributeError):
                delattr(self, slot)
        return old

    def _move_on(self, new: Numeric) -> None:
        """Become `new`. If that is of a higher level, which we cannot hold, stand for it."""
        if getattr(new, "_level", -1) <= self._level:
            self._become(new)
        else:
            self._make_stale()
            aliasing, theirs = aliasing_of(self), aliasing_of(new)
            aliasing.target, theirs.layout = new, aliasing.layout

    def _settled(self) -> Numeric:
        aliasing = self._aliasing
        if aliasing is None or aliasing.old is None:
            return self
        if aliasing.target is not None:
            return aliasing.target._settled()
        with _recording(aliasing.is_recorded or aliasing.patchwork is not None):
            if aliasing.patchwork is not None:
                new = astype(aliasing.patchwork.read(aliasing.patchwork.places), aliasing.old.dtype)
            else:
                new = as_operand(aliasing.take(aliasing.base))
            set_meanwhile = _contents(self)
            _restore(self, _contents(aliasing.old))
            aliasing.old = aliasing.patchwork = None
            self._move_on(new)
            _restore(self, set_meanwhile)
        if aliasing.base is not None and aliasing.target is None:
            add_view(aliasing.base, self)
        return self._settled()

    if not TYPE_CHECKING:  # or any name would pass for an attribute

        def __getattr__(self, name: str) -> Any:
            """Python asks this only for what is missing, as all is that a stale array holds."""
            if name == "_aliasing":
                self._aliasing = None
            elif self._as_it_was() is not self:
                return getattr(self._settled(), name)
            return object.__getattribute__(self, name)


def outdate_views(x: Numeric) -> None:
    """After a write to `x`, its views are stale."""
    aliasing = aliasing_of(x)
    aliasing.version += 1
    for key, reference in list(aliasing.views.items()):
        if (view := reference()) is None or is_from_outside(view):  # a trace leaves no mark
            continue
        del aliasing.views[key]
        if view._aliasing.old is None and owner_of(view)[0] is not view:
            outdate_views(view)
            view._make_stale()


def _write(buffer: Numeric, layout: Any, path: list[Aliasing], key: Any, value: Numeric) -> None:
    """Write through a path of views, which need the array to lie in memory as `layout` does."""
    if type(buffer) is np.ndarray and path and not layout.flags.c_contiguous:
        numbers = np.empty_like(layout, buffer.dtype)
        numbers[...] = buffer
        through(path, numbers)[key] = value
        buffer[...] = numbers
    else:
        through(path, buffer)[key] = value


def _recording(recording: bool) -> contextlib.AbstractContextManager[None]:
    is_so = current_mode().recording == recording
    return contextlib.nullcontext() if is_so else changed_mode(recording=recording)


def _contents(x: Writable) -> dict[str, Any]:
    """The slots that are filled."""
    found = {}
    for slot in x._slots:
        try:  # noqa: SIM105 - it is several times quicker
            found[slot] = object.__getattribute__(x, slot)
        except AttributeError:
            pass
    return found


def _restore(x: Writable, contents: dict[str, Any]) -> None:
    for slot, value in contents.items():
        setattr(x, slot, value)


def _copied(x: Writable) -> Any:
    new: Any = object.__new__(type(x))
    _restore(new, _contents(x))
    new._aliasing = None
    return new
