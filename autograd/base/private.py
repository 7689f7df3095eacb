"""Call a user's function so that what it changes in place does not reach the caller's arrays."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.inputs import private
from autograd.base.symbolic import NUMBERS
from autograd.base.tree import items_of, with_items


class Copies:
    """A block in which `of(x)` is an argument with private arrays, also in lists and dicts.

    Nothing else is private, so `log.append(...)` reaches the caller's list as the block ends.
    An array of more than `most` entries is not copied, and cannot be written to.

    >>> data = {"y": np.zeros(2)}
    >>> with Copies() as copies:
    ...     copies.of(data)["y"] += 1
    >>> data
    {'y': array([0., 0.])}
    """

    def __init__(self, most: float = math.inf) -> None:
        self._most = most
        self._afterwards: list[Callable[[], None]] = []

    def __enter__(self) -> Copies:
        return self

    def __exit__(self, *error: object) -> None:
        for pass_on_changes in self._afterwards:
            pass_on_changes()

    def of(self, x: Any) -> Any:
        if type(x) is np.ndarray and x.size > self._most:
            return np.broadcast_to(x, x.shape)
        if not isinstance(x, dict | list | tuple):
            return private(x)
        if NUMBERS.issuperset(map(type, x.values() if isinstance(x, dict) else x)):
            return x  # quickly, since a list of data may be long
        items = {key: self.of(item) for key, item in items_of(x)}
        originals = {id(items[key]): item for key, item in items_of(x) if items[key] is not item}
        if not originals or isinstance(x, tuple):
            return with_items(x, list(items.values())) if originals else x
        new = _refilled(copy.copy(x), items)

        def pass_on_changes() -> None:
            now = dict(items_of(new))
            if now.keys() != items.keys() or any(now[key] is not items[key] for key in now):
                _refilled(x, {key: originals.get(id(item), item) for key, item in now.items()})

        self._afterwards.append(pass_on_changes)
        return new


def _refilled(branch: Any, items: dict[Any, Any]) -> Any:
    branch.clear()
    branch.update(items) if isinstance(branch, dict) else branch.extend(items.values())
    return branch
