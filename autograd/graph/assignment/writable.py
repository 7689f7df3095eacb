"""Assignment to the entries of an array that intercepts ops, with NumPy's views.

Nothing is ever written to. The object gets a `Patchwork`, and *becomes* the result when it is next
used whole. Its views become views of that result in the same way. Until then each is *unsettled*:
it is of a subclass that catches every use, so other arrays pay nothing for any of this.
"""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from autograd.base.hooks import about_to_change, is_from_outside
from autograd.base.inputs import as_operand, holds_nodes
from autograd.base.mode import changed_mode, current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic, dtype_of, innermost, shape_of
from autograd.graph.assignment.patchwork import Patchwork, assigned
from autograd.graph.operators import BINARY_OPERATORS
from autograd.ops.indexing import index, split_key, take
from autograd.ops.shapes import astype

_set_class = object.__dict__["__class__"].__set__
_look = object.__getattribute__


class Ties:
    """What an array has to do with others. Most have none."""

    base: Any = None  # the array that it is a view of, by `op` with `params`
    op: Any = None
    params: ClassVar[dict[str, Any]] = {}
    is_recorded = True
    patchwork: Patchwork | None = None
    replacements = seen = (
        0  # how often `y += ...` has replaced it; how often its base, by its birth
    )
    layout: Any = None
    old: Any = None  # while it is unsettled, the array as it was
    room = 8

    def __init__(self) -> None:
        self.views: list[weakref.ref[Any]] = []
        self.versions: list[Any] = []


class Writable:
    """A subclass has the slots `_ties` and `__weakref__`, and says how it becomes another array."""

    __slots__ = ()
    _level: float
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    _is_shared = False  # `y += 1` changes the object itself, as it does a NumPy array

    def _become(self, other: Numeric) -> None:
        """Take on the numbers, and the history, of an array of this shape that nobody else has."""
        raise NotImplementedError

    def _retired(self) -> Any:
        """The array as it is now, in an object of its own."""
        old = object.__new__(type(self))
        for owner in type(self).__mro__:
            for slot in {*vars(owner).get("__slots__", ())} - {"_ties", "__weakref__"}:
                with contextlib.suppress(AttributeError):
                    setattr(old, slot, getattr(self, slot))
        return old

    def _frozen(self, weak: bool = True) -> Numeric:
        return self._retired()

    def _entries(self, found: Numeric) -> Numeric:
        """Entries that a patchwork gave, in an object of this array's class and precision."""
        found = astype(found, self.dtype)
        if type(found) is type(self) and found._level == self._level:
            return found
        new = Writable._retired(self)
        new._become(found)
        return new

    def _buffer(self, value: Numeric) -> Any:
        """An array of plain numbers that can take this value directly, if there is one."""
        return None

    def _viewed(self, view: Any, op: Any, params: dict[str, Any]) -> Numeric:
        """Note that `view` shares this array's memory, as far as NumPy is concerned."""
        ties, own = ties_of(view), ties_of(self)
        ties.base, ties.op, ties.params = self, op, params  # type: ignore[misc]
        ties.is_recorded, ties.seen = current_mode().recording, own.replacements
        if len(own.views) >= own.room:
            own.views = [ref for ref in own.views if ref() is not None]
            own.room = 8 + 2 * len(own.views)
        own.views.append(weakref.ref(view))
        return view

    def __setitem__(self, key: Any, value: Any) -> None:
        value = as_operand(value)
        if holds_nodes(key):
            self[...] = assigned(as_operand(self), key, value)
            return
        root, steps = root_of(self)
        ties = ties_of(root)
        if ties.patchwork is None and (buffer := root._buffer(value)) is not None:
            through(steps, buffer)[key] = (
                value._detached() if isinstance(value, Symbolic) else value
            )
            if not root._is_shared:
                unsettle_views(root)
            return
        old = ties.old if ties.patchwork else root
        old._check_assignment(value)
        if not current_mode().recording and isinstance(value, Symbolic):
            value = value._detached()
        with (
            changed_mode(recording=True)
            if not current_mode().recording
            else contextlib.nullcontext()
        ):
            if ties.patchwork is None:
                about_to_change(root)
                patchwork = Patchwork(as_operand(root), _layout(root))
                patchwork.write(through(steps, patchwork.places), key, value)
                _unsettle(root).patchwork = patchwork
            else:
                ties.patchwork.write(through(steps, ties.patchwork.places), key, value)
        unsettle_views(root)
        ties.old._after_assignment(root, steps, key)

    def _check_assignment(self, value: Numeric) -> None:
        if getattr(value, "_level", -1) > self._level:
            raise TypeError(
                "this array was made outside the grad, vmap or jvp that the value belongs to, so "
                "it cannot hold it. Assign to a copy made with autograd.numpy.array(y)."
            )

    def _after_assignment(self, root: Any, steps: Any, key: Any) -> None:
        pass


def ties_of(x: Any) -> Ties:
    if (ties := getattr(x, "_ties", None)) is None:
        ties = x._ties = Ties()
    return ties


def _layout(x: Any) -> Any:
    """An array that takes no time to make, and lies in memory as NumPy's `x` would."""
    if (ties := ties_of(x)).layout is None:
        numbers = innermost(as_operand(x))
        numbers = np.asarray(getattr(numbers, "value", numbers))
        one = numbers[(0,) * (numbers.ndim - x.ndim) + (...,)] if numbers.size else numbers
        ties.layout = np.empty_like(one, np.int8, shape=x.shape)
    return ties.layout


def through(steps: list[Ties], array: Any) -> Any:
    for step in steps:
        array = step.op(array, **step.params)
    return array


def root_of(x: Any) -> tuple[Any, list[Ties]]:
    """The array that owns the memory of `x`, and the steps from there to `x`."""
    chain = [x]
    while (base := ties_of(chain[-1]).base) is not None:
        chain.append(base)
    root, steps = chain.pop(), list[Ties]()
    layout = _layout(root) if chain else None
    for view in reversed(chain):
        _refuse_if_replaced(view._ties)
        seen = through([view._ties], layout)
        if np.may_share_memory(seen, layout) or not seen.size:
            steps.append(view._ties)
        else:  # NumPy had to copy, as for the ravel of a transpose
            root, steps, view._ties.base = view, [], None
        layout = seen
    return root, steps


def unsettle_views(x: Any) -> None:
    """After a write to `x`, its views show the new entries when they are next used."""
    ties = ties_of(x)
    views, ties.views = [ref() for ref in ties.views], []
    for view in views:
        if view is None or ties_of(view).base is not x or is_from_outside(view):
            continue
        if view._ties.old is None and root_of(view)[0] is not view:
            unsettle_views(view)
            _unsettle(view)


def _unsettle(x: Any) -> Ties:
    ties = ties_of(x)
    ties.old = x._retired()
    kind: Any = type(x)
    _set_class(x, _unsettled(kind))
    return ties


def _refuse_if_replaced(ties: Ties) -> None:
    if ties.base is not None and ties.seen != ties.base._ties.replacements:
        raise RuntimeError(
            "this is a view, such as y[0] or y.T, of an array that has since had `y += ...` or the "
            "like. NumPy would show the new entries here, but on a node that makes a new array. "
            "Take the view again for the new entries, or keep y[0].copy() for the old ones."
        )


def _settle(x: Any) -> None:
    _refuse_if_replaced(ties := x._ties)
    with changed_mode(recording=ties.is_recorded or ties.patchwork is not None):
        if ties.patchwork is not None:
            new = astype(ties.patchwork.read(ties.patchwork.places), x.dtype)
        elif ties.op is take:
            new = as_operand(ties.base[ties.params["key"]])
        else:
            new = as_operand(ties.op(ties.base, **ties.params))
        _set_class(x, type(ties.old))
        ties.old = ties.patchwork = None
        x._become(new)
    if ties.base is not None:
        ties_of(ties.base).views.append(weakref.ref(x))


@functools.cache
def _unsettled(kind: Any) -> type:
    def __getattribute__(self: Any, name: str) -> Any:
        if name in ("shape", "dtype", "ndim", "size", "_is_float", "_is_shared", "__class__"):
            return getattr(_look(self, "_ties").old, name)
        if name not in ("_ties", "_serial", "_viewed", "__getitem__", "__setitem__"):
            _settle(self)
        return _look(self, name)

    def __getitem__(self: Any, key: Any) -> Numeric:
        ties = self._ties
        if ties.patchwork is None or holds_nodes(key):
            return index(self, key)
        found = ties.old._entries(ties.patchwork.read(ties.patchwork.places[key]))
        items, arrays = split_key(key)
        is_view = not arrays and shape_of(found)
        return self._viewed(found, take, {"key": items}) if is_view else found

    methods = {"__getattribute__": __getattribute__, "__getitem__": __getitem__}
    return type(f"Unsettled{kind.__name__}", (kind,), {"__slots__": (), **methods})


def in_place(op: Primitive) -> Callable[[Any, Numeric], Numeric]:
    """`y += x` and its kin. On a node that is no view they make a new one, as on a float."""

    def method(self: Any, other: Numeric) -> Numeric:
        result, ties = op(self, other), getattr(self, "_ties", None)
        if ties is None and not self._is_shared:
            return result
        fits = shape_of(result) == self.shape and np.can_cast(
            dtype_of(result), self.dtype, "same_kind"
        )
        fits = fits and getattr(result, "_level", -1) <= self._level
        if fits and self._is_shared and ties is None:
            about_to_change(self)
            self._become(astype(result, self.dtype))
        elif fits and (self._is_shared or root_of(self)[1]):
            self[...] = result
        else:
            if not getattr(self, "_is_parameter", False):
                unsettle_views(self)
                self._ties.replacements += 1
            return result
        return self

    return method


for _name, _op in BINARY_OPERATORS.items():
    setattr(Writable, f"__i{_name}__", in_place(_op))
