"""Conditions under which a trace is still right, collected as Python source.

Checking them is the main cost of calling a small compiled function, and straight-line source is
several times as fast as a loop over a list of checks. The source names two kinds of object.
*Constants*, such as numbers and classes, are the same for every use of the trace. *Variables*, such
as a model, its lists and its weights, can be *bound* to other objects of the same structure.
"""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

MISS = object()  # what a replay returns if one of its guards fails
_VALUES = (int, float, complex, str, bytes, range, bool, type(None), type(...))
_VERSION_TAG = object.__basicsize__ + 46 * ctypes.sizeof(ctypes.c_void_p)


def is_value(x: Any) -> bool:
    """Whether it can never change, and an equal one of its type would do as well."""
    if type(x) in (tuple, slice):
        return all(map(is_value, x if type(x) is tuple else (x.start, x.stop, x.step)))
    return type(x) in _VALUES or isinstance(x, np.number | np.bool_ | np.str_ | np.dtype)


def same_value(a: Any, b: Any) -> bool:
    """Equal in every way that a program could tell: 1 is not 1.0, and 0.0 is not −0.0."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if type(a) is tuple:
        return len(a) == len(b) and all(map(same_value, a, b))
    if isinstance(a, slice):
        return same_value((a.start, a.stop, a.step), (b.start, b.stop, b.step))
    if isinstance(a, float | complex | np.inexact):
        return repr(a) == repr(b)
    return is_value(a) and bool(a == b)


def same_items(items: Any, before: Sequence[Any]) -> bool:
    return len(items) == len(before) and (
        all(map(operator.is_, items, before)) or all(map(same_value, items, before))
    )


def same_array(array: Any, before: Any) -> bool:
    if array.shape != before.shape or array.dtype != before.dtype:
        return False
    if array.nbytes < 1 << 16 or array.itemsize not in (1, 2, 4, 8):
        return bool(array.tobytes() == before.tobytes())
    bits = f"u{array.itemsize}"
    return np.array_equal(array.view(bits), before.view(bits))


def members(cls: type) -> list[Any]:
    """The names and values in a class and its bases, but for the note that `copy` leaves there."""
    items = (item for base in cls.__mro__[:-1] for item in list(vars(base).items()))
    return [part for item in items if item[0] != "__slotnames__" for part in item]


def version_of(cls: type) -> memoryview:
    """A live view of `tp_version_tag`, which CPython changes with any member of a class or base."""
    getattr(cls, "__init__")  # noqa: B009 - a class gets its next tag at a look-up
    return memoryview((ctypes.c_char * 4).from_address(id(cls) + _VERSION_TAG)).cast("B").cast("I")


class Guards:
    """Lines of source, and the objects that they refer to by name."""

    def __init__(self) -> None:
        self.lines: list[str] = []  # run in every call
        self.binding: list[str] = []  # run once for each set of objects, to find the variables
        checks = (same_value, same_items, same_array, members, version_of)
        self.constants: dict[str, Any] = {"MISS": MISS} | {f.__name__: f for f in checks}
        self.variables: dict[str, Any] = {}
        self.can_rebind = True
        self._names: dict[int, str] = {}

    def name(self, thing: Any) -> str:
        """The source's name for `thing`, which is a constant unless it was made a variable."""
        if id(thing) not in self._names:
            self._names[id(thing)] = name = f"c{len(self.constants)}"
            self.constants[name] = thing
        return self._names[id(thing)]

    def variable(self, thing: Any, expression: str, has_identity: bool = True) -> str:
        """A name for `thing`, and in another binding for whatever the expression gives there."""
        name = f"{'v' if has_identity else 'w'}{len(self.variables)}"
        self.variables[name] = thing
        if has_identity:
            self._names[id(thing)] = name
        self.binding.append(f"{name} = {expression}")
        return name

    def add(self, line: str, live: bool = True) -> None:
        """What is not `live` cannot change while the objects stay the same."""
        self.binding.append(line)
        if live:
            self.lines.append(line)

    def require(self, condition: str, live: bool = True) -> None:
        self.add(f"if not ({condition}): return MISS", live)

    def require_same(self, expression: str, thing: Any, live: bool = True) -> None:
        name = self.name(thing)
        equal = f" or same_value({expression}, {name})" if is_value(thing) else ""
        self.require(f"{expression} is {name}{equal}", live)

    def unpack(self, expression: str, count: int, prefix: str = "", live: bool = True) -> list[str]:
        """Locals for the items, which must be so many. Those with a prefix are soon used again."""
        names = [f"{prefix or f't{len(self.binding)}_'}{i}" for i in range(count)]
        self.add(f"[{', '.join(names)}] = {expression}", live)
        return names

    def distinctness(self) -> str:
        """The line that checks that no two variables are bound to one object."""
        names = [name for name in self.variables if name.startswith("v")]
        return f"if len({{*map(id, [{', '.join(names)}])}}) < {len(names)}: return MISS"
