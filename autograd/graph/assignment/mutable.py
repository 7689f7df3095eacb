"""An array object that can *become* another array, at once or when it is next used.

While it waits, it is *stale*: its slots are empty, so any use ends up in `__getattr__`, which
brings it up to date. Other arrays pay nothing for this.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, ClassVar

from autograd.base.hooks import is_from_outside
from autograd.base.inputs import as_operand
from autograd.base.mode import changed_mode, current_mode, next_serial
from autograd.base.symbolic import Numeric
from autograd.graph.assignment.views import Aliasing, add_view, aliasing_of, owner_of
from autograd.ops.shapes import astype


class Mutable:
    """A subclass has the slots `_aliasing` and `__weakref__`, and defines `_become`."""

    __slots__ = ()
    _aliasing: Aliasing | None
    _level: float
    _slots: ClassVar[set[str]]  # those that hold the numbers and their history

    def __init_subclass__(cls) -> None:
        names = {name for base in cls.__mro__ for name in vars(base).get("__slots__", ())}
        cls._slots = names - {"_aliasing", "__weakref__"}

    def _become(self, other: Numeric) -> None:
        """Take on the numbers, and the history, of an array of this shape and no higher level."""
        raise NotImplementedError

    def _replace(self, new: Numeric) -> None:
        """Become `new`. If that is of a higher level, which we cannot hold, stand for it."""
        if getattr(new, "_level", -1) <= self._level:
            self._become(new)
        else:
            self._make_stale()
            aliasing, theirs = aliasing_of(self), aliasing_of(new)
            aliasing.target, theirs.layout, theirs.views = new, aliasing.layout, aliasing.views

    def _retired(self) -> Any:
        """The array as it is now, in an object of its own, which takes its place in any graph."""
        return _filled(object.__new__(type(self)), _contents(self) | {"_aliasing": None})

    def _frozen(self, weak: bool = True) -> Numeric:
        new = Mutable._retired(self._settled())
        if "_serial" in new._slots:
            new._serial = next_serial()
        return new

    def __getstate__(self) -> Any:
        """What `copy.copy` gives is up to date, and neither is nor has a view."""
        return None, _contents(Mutable._frozen(self))

    def _as_it_was(self) -> Any:
        """What to ask for the shape and dtype, so that a stale array can stay so."""
        aliasing = self._aliasing
        return self if aliasing is None or aliasing.old is None else aliasing.old

    def _make_stale(self) -> None:
        aliasing_of(self).old = self._retired()
        for slot in _contents(self).keys() - {"label"}:
            delattr(self, slot)

    def _outdate_views(self) -> None:
        """After a write to an array, its views are stale."""
        aliasing = aliasing_of(self)
        aliasing.version += 1
        for key, reference in list(aliasing.views.items()):
            if (view := reference()) is None or is_from_outside(view):  # a trace leaves no mark
                continue
            del aliasing.views[key]
            owner_of(view)  # a view that NumPy would have copied loses its base here
            if view._aliasing.old is None and view._aliasing.base is not None:
                view._outdate_views()
                view._make_stale()

    def _settled(self) -> Numeric:
        aliasing = self._aliasing
        if aliasing is None or aliasing.old is None:
            return self
        if aliasing.target is not None:
            return aliasing.target._settled()
        with recording(aliasing.is_recorded or aliasing.patchwork is not None):
            if aliasing.patchwork is not None:
                new = astype(aliasing.patchwork.read(...), aliasing.old.dtype)
            else:
                new = as_operand(aliasing.take(aliasing.base))
            set_meanwhile = _contents(self)  # such as a label
            _filled(self, _contents(aliasing.old))
            aliasing.old = aliasing.patchwork = None
            self._replace(new)
            _filled(self, set_meanwhile)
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


def recording(is_on: bool) -> contextlib.AbstractContextManager[None]:
    is_so = current_mode().recording == is_on
    return contextlib.nullcontext() if is_so else changed_mode(recording=is_on)


def _contents(x: Mutable) -> dict[str, Any]:
    """The slots that are filled."""
    found = {}
    for slot in x._slots:
        try:  # noqa: SIM105 - it is several times quicker
            found[slot] = object.__getattribute__(x, slot)
        except AttributeError:
            pass
    return found


def _filled(x: Mutable, contents: dict[str, Any]) -> Mutable:
    for slot, value in contents.items():
        setattr(x, slot, value)
    return x
