"""NumPy's functions that make an array to be filled, or that write into one."""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd.base.symbolic import Numeric
from autograd.graph.assignment.assignable import Assignable
from autograd.graph.assignment.views import layout_of, owner_of, through
from autograd.graph.assignment.writable import Writable
from autograd.interop.operands import array, cast
from autograd.interop.table import implements
from autograd.ops import shapes


@implements(np.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Numeric:
    """`np.full_like`, as an array that nodes can be assigned into."""
    a = array(a)
    entry = cast(fill_value, a.dtype if dtype is None else dtype)
    filled = Assignable(shapes.broadcast_to(entry, a.shape if shape is None else shape))
    if isinstance(a, Writable) and filled._is_plain:  # it lies in memory as `a` does
        owner, path = owner_of(a)
        like = through(path, layout_of(owner))
        return Assignable(np.full_like(like, entry, filled.dtype, order, shape=shape))  # type: ignore[call-overload]
    return filled


@implements(np.zeros_like, np.empty_like)
def zeros_like(
    a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Numeric:
    """`np.zeros_like`, as an array that nodes can be assigned into."""
    return full_like(a, 0, dtype, order, shape=shape)


@implements(np.ones_like)
def ones_like(
    a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Numeric:
    """`np.ones_like`, as an array that nodes can be assigned into."""
    return full_like(a, 1, dtype, order, shape=shape)


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"an array of shape {a.shape} has no diagonal to fill")
    places = np.arange(min(a.shape))
    a[(places,) * a.ndim] = np.resize(array(val), len(places))
