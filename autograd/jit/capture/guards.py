"""Conditions under which a trace is still right, collected as Python source.

Checking them is the main cost of calling a small compiled function, and straight-line source is
several times as fast as a loop over a list of checks.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

VALUE_TYPES = (int, float, complex, str, bytes, range, np.generic, np.dtype)


def same_value(a: Any, b: Any) -> bool:
    """Equal in every way that a program could tell: 1 is not 1.0, and 0.0 is not −0.0."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same_value, a, b))
    if isinstance(a, float | complex | np.inexact):
        return repr(a) == repr(b)
    return isinstance(a, (*VALUE_TYPES, slice)) and bool(a == b)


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


def same_state(a: Any, b: Any) -> bool:
    """Whether two states of a random generator are equal."""
    if isinstance(a, dict):
        return all(same_state(a[key], b[key]) for key in a)
    return a == b if isinstance(a, tuple) else np.array_equal(a, b)


class Guards:
    """Lines of source, and the objects that they refer to by name."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.namespace: dict[str, Any] = {
            check.__name__: check for check in (same_value, same_items, same_array)
        }
        self._names: dict[int, str] = {}

    def name(self, thing: Any) -> str:
        """The name under which the source can reach `thing`."""
        if id(thing) not in self._names:
            self._names[id(thing)] = name = f"c{len(self._names)}"
            self.namespace[name] = thing
        return self._names[id(thing)]

    def local(self, expression: str) -> str:
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def require(self, condition: str) -> None:
        self.lines.append(f"if not ({condition}): return MISS")

    def require_same(self, expression: str, value: Any) -> None:
        name = self.name(value)
        if isinstance(value, (*VALUE_TYPES, tuple, slice)):
            self.require(f"{expression} is {name} or same_value({expression}, {name})")
        else:
            self.require(f"{expression} is {name}")

    def require_items(self, container: Any) -> None:
        """The list, dict, set or deque holds what it holds now."""
        itself, items = self.name(container), list(container)
        if type(container) is list and all(map(_equality_is_enough, items)):
            self.require(f"{itself} == {self.name(items)}")
        elif type(container) is list and all(type(item) is int for item in items):
            # A float, a node or an array can equal an int, but would change the type of the sum.
            self.require(f"{itself} == {self.name(items)} and type(sum({itself})) is int")
        elif type(container) in (list, dict) and len(items) <= 32:
            keys = items if type(container) is dict else range(len(items))
            if type(container) is list:
                self.require(f"len({itself}) == {len(items)}")
            elif all(map(_equality_is_enough, items)):
                self.require(f"[*{itself}] == {self.name(items)}")
            else:
                self.require(f"same_items({itself}, {self.name(items)})")
            for key in keys:
                where = key if type(key) is int else self.name(key)
                self.require_same(f"{itself}[{where}]", container[key])
        else:
            self.require(f"same_items({itself}, {self.name(items)})")
            if isinstance(container, dict):
                self.require(f"same_items({itself}.values(), {self.name([*container.values()])})")


def _equality_is_enough(item: Any) -> bool:
    """Whether whatever equals `item` gives the same numbers. Not so for a number or a node."""
    if type(item) is tuple:
        return all(map(_equality_is_enough, item))
    equals: object = type(item).__eq__
    return type(item) in (str, slice) or equals is object.__eq__
