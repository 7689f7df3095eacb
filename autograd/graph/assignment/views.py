"""Which arrays would share their memory in NumPy, as `y`, `y[0]` and `y.T` do.

Ours share none. A view knows its base and the op that took it, and is taken again after a write.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.base.inputs import as_operand
from autograd.base.symbolic import Numeric, innermost
from autograd.graph.assignment.patchwork import Patchwork


class Aliasing:
    """What an array that has views, is one or was assigned to keeps in `_aliasing`."""

    base: Numeric = None  # the array that it is a view of
    take: Callable[[Numeric], Numeric]  # gives the view, from the base
    key: Any = None  # what `take` indexes with, if that holds a batch or a stand-in
    is_recorded = True  # the view was taken outside `no_grad()`
    layout: NDArray[np.int8] | None = None
    old: Numeric = None  # while the array is stale, what it was
    patchwork: Patchwork | None = None  # the assignments that it does not show yet
    target: Numeric = None  # the array of a higher level that it has come to stand for
    version = 0  # counts the changes of its entries

    def __init__(self) -> None:
        self.views: dict[int, weakref.ref[Any]] = {}  # those that are not stale
        self.mirrors: dict[int, tuple[Numeric, weakref.ref[Any]]] = {}  # a view, and its asarray


Path = list[Aliasing]  # a view of an array, a view of that view, and so on


def aliasing_of(x: Numeric) -> Aliasing:
    if x._aliasing is None:
        x._aliasing = Aliasing()
    return x._aliasing  # type: ignore[no-any-return]


def add_view(base: Numeric, view: Numeric) -> None:
    views = aliasing_of(base).views
    views[id(view)] = weakref.ref(view, partial(views.pop, id(view)))


def layout_of(x: Numeric) -> NDArray[np.int8]:
    """An array that takes no time to make, and lies in memory as NumPy's `x` would."""
    if (aliasing := aliasing_of(x)).layout is None:
        numbers = innermost(as_operand(x))
        numbers = np.asarray(getattr(numbers, "value", numbers))
        one = numbers[(0,) * (numbers.ndim - x.ndim) + (...,)] if numbers.size else numbers
        aliasing.layout = np.empty_like(one, np.int8, shape=x.shape)
    return aliasing.layout


def owner_of(x: Numeric) -> tuple[Numeric, Path]:
    """The array that owns the memory of `x`, and the path from there to `x`.

    A path ends at a view with a `key`, since its place in the base is not known.
    """
    chain = []
    while (aliasing := aliasing_of(x)).target is not None or aliasing.base is not None:
        if aliasing.target is None and aliasing.key is not None:
            break
        chain += [x] if aliasing.target is None else []
        x = aliasing.base if aliasing.target is None else aliasing.target
    owner, path = x, Path()
    layout = layout_of(owner) if chain else None
    for view in reversed(chain):
        seen = view._aliasing.take(layout)
        if np.may_share_memory(seen, layout) or not seen.size:
            path.append(view._aliasing)
        else:  # NumPy had to copy, as for the ravel of a transpose
            owner, path, view._aliasing.base = view, [], None
        layout = seen
    return owner, path


def through(path: Path, array: Numeric) -> Numeric:
    """The view of `array` at the end of a path."""
    for view in path:
        array = view.take(array)
    return array


def write_through(path: Path, array: Numeric, layout: Any, key: Any, value: Numeric) -> None:
    """Write to plain numbers. A path gives views only if they lie in memory as `layout` does."""
    if type(array) is np.ndarray and path and not layout.flags.c_contiguous:
        numbers = np.empty_like(layout, array.dtype)
        numbers[...] = array
        through(path, numbers)[key] = value
        array[...] = numbers
    else:
        through(path, array)[key] = value
