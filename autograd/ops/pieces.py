"""The gradient of a large array that is read a little at a time, as by x[i] in a loop.

To surround each share with zeros would make n entries cost n². So a share stays as it is, with its
place. Such shares add up to a list, and are scattered all at once when their sum is needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Shape, Symbolic, shape_of
from autograd.ops.elementwise import add
from autograd.ops.shapes import concatenate, ravel, reshape, stack

# Given numbers, their positions and a length: a flat array in which they are added up there.
Scatter: TypeAlias = Callable[[Numeric, Any, int], Numeric]


class Pieces(Symbolic):
    """A gradient: `g` at `key` (or everywhere, if that is None), plus the `earlier` pieces."""

    __slots__ = ("dtype", "earlier", "g", "key", "scatter", "shape")
    _level = math.inf
    __array_ufunc__ = None  # so `array + pieces` comes to `__radd__`

    def __init__(self, g: Numeric, key: Any, like: Numeric, scatter: Scatter) -> None:
        self.g, self.key, self.scatter = g, key, scatter
        self.shape: Shape = like.shape
        self.dtype = like.dtype
        self.earlier: Pieces | None = None

    def __add__(self, other: Numeric) -> Pieces:
        is_one_piece = type(other) is Pieces and other.earlier is None
        g, key = (other.g, other.key) if is_one_piece else (whole(other), None)
        total = Pieces(g, key, self, self.scatter)
        total.earlier = self
        return total

    __radd__ = __add__

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        if op is add:
            return self + operands[operands[0] is self]
        return op(*map(whole, operands), **params)


def whole(g: Numeric) -> Numeric:
    """A gradient with any pieces put in their places."""
    if type(g) is not Pieces:
        return g
    pieces, totals = list[Any](), list[Numeric]()
    link: Pieces | None = g
    while link is not None:
        if link.key is None:
            totals.append(link.g)
        else:
            pieces.append((link.g, link.key))
        link = link.earlier
    parts, keys = zip(*reversed(pieces), strict=True)
    grid = np.arange(math.prod(g.shape)).reshape(g.shape)
    positions = np.concatenate([grid[key] for key in keys], axis=None)
    alike = len(set(map(shape_of, parts))) == 1
    numbers = ravel(stack(parts)) if alike else concatenate(parts, axis=None)
    return sum(totals, reshape(g.scatter(numbers, positions, grid.size), g.shape))
