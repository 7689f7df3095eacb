"""A faster rule for x[i] of a large array, as in a loop.

The plain rule surrounds each share with zeros, which makes n entries cost n². This one returns the
share as it is, with its place. Such shares add up to a list, and are scattered all at once when
something else is done with them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.primitive import Primitive
from autograd.base.symbolic import FORMULAS, Numeric, Shape, dtype_of, shape_of
from autograd.graph.operators import ArrayOperators
from autograd.ops.elementwise import add
from autograd.ops.indexing import ARRAY, Key, filled, scatter, take
from autograd.ops.shapes import concatenate, ravel, reshape, stack

(plain_rule,) = take.rules


class Pieces(ArrayOperators):
    """A gradient: `g` at `key` (or everywhere, if that is None), plus the `earlier` pieces."""

    __slots__ = ("dtype", "earlier", "g", "key", "shape")
    _level = math.inf

    def __init__(self, g: Numeric, key: Any, shape: Shape, dtype: Any, earlier: Any = None) -> None:
        self.g, self.key, self.shape, self.dtype, self.earlier = g, key, shape, dtype, earlier

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        if op is add and shape_of(operands[0]) == shape_of(operands[1]):
            first, last = operands if type(operands[0]) is Pieces else operands[::-1]
            if type(last) is Pieces and last.earlier is None:
                return Pieces(last.g, last.key, self.shape, self.dtype, first)
            return Pieces(whole(last), None, self.shape, self.dtype, first)
        return op(*map(whole, operands), **params)


def whole(g: Numeric) -> Numeric:
    """A gradient with any pieces put in their places."""
    if type(g) is not Pieces:
        return g
    pieces, rest, link = list[Any](), list[Any](), g
    while link is not None:
        (rest if link.key is None else pieces).append((link.g, link.key))
        link = link.earlier
    totals = [share for share, _ in rest]
    if pieces:
        parts, keys = zip(*reversed(pieces), strict=True)
        grid = np.arange(math.prod(g.shape)).reshape(g.shape)
        positions = np.concatenate([grid[key] for key in keys], axis=None)
        alike = len(set(map(shape_of, parts))) == 1
        numbers = ravel(stack(parts)) if alike else concatenate(parts, axis=None)
        totals.append(
            reshape(scatter(numbers, positions, key=(ARRAY,), shape=(grid.size,)), g.shape)
        )
    g.g, g.key, g.earlier = sum(totals[1:], totals[0]), None, None  # for whoever asks next
    return g.g


def _rule(g: Numeric, out: Numeric, x: Numeric, *arrays: Any, key: Key) -> Numeric:
    shape = x.shape
    is_small = x.size > 256 and x.size > 16 * math.prod(shape_of(out))
    is_formula = FORMULAS <= getattr(g, "_level", 0) < math.inf
    if is_small and not is_formula and all(type(a) is np.ndarray and a.size < 256 for a in arrays):
        return Pieces(whole(g), filled(key, arrays), shape, dtype_of(x))
    return plain_rule(g, out, x, *arrays, key=key)


take.rules = (_rule,)
