"""Gradients that know which of their entries were selected.

`where(x > 0, sqrt(x), 0)` at x = −1 sends a zero into the square root, whose slope there is NaN.
That zero means "not chosen" and must stay zero, unlike a zero that was merely computed. A
`Selected` carries the difference as a mask. Every rule is linear in `g`, so it is enough to say
what the linear operations do to the mask, and the rules themselves run unchanged.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric, Primitive, shape_of
from autograd.graph.operators import Indexable, Operators
from autograd.ops import elementwise as ops
from autograd.ops import logic, reductions, shapes
from autograd.ops.products import matmul


class Selected(Indexable, Operators):
    """A gradient `value` that is exactly zero wherever `live` is false.

    `live` broadcasts against the value. It is `True` itself until something is left out.
    """

    __slots__ = ("live", "value")
    _priority = 1

    def __init__(self, value: Numeric, live: Numeric = True) -> None:
        self.value, self.live = value, live

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.value)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> Any:
        return getattr(self.value, "dtype", np.dtype(float))

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Selected:
        values = [x.value if isinstance(x, Selected) else x for x in operands]
        value = op(*values, **params)
        masks = [x.live for x in operands if isinstance(x, Selected)]
        if not op.selects and all(mask is True for mask in masks):
            return Selected(value)
        if op is ops.where:
            return Selected(value, ops.where(operands[0], *map(_live, operands[1:])))
        if op in (ops.add, ops.subtract):
            return Selected(value, logic.either(*map(_live, operands)))
        if op in (ops.multiply, ops.divide):
            return Selected(ops.where(self.live, value, 0.0), self.live)
        if op in (ops.negative, ops.identity, shapes.cast, shapes.broadcast):
            return Selected(value, self.live)
        if op is matmul:
            return self._product(value, *operands)
        # What remains only moves and adds entries, so it can do the same to ones and zeros.
        moved = operands if op.variadic else operands[:1]
        return Selected(
            value, op(*map(_ones_where_live, moved), *values[len(moved) :], **params) != 0
        )

    def _product(self, value: Numeric, left: Any, right: Any) -> Selected:
        """A matrix product in which a dead entry times an infinity counts as zero."""

        def times(gradient: Numeric, factor: Numeric) -> Numeric:
            return matmul(gradient, factor) if self is left else matmul(factor, gradient)

        factor = right if self is left else left
        ones = _ones_where_live(self)
        finite = logic.isfinite(factor)
        if not logic.all_true(finite):
            spoiled = times(ones, ops.where(finite, 0.0, 1.0)) != 0
            value = ops.where(spoiled, value, times(self.value, ops.where(finite, factor, 0.0)))
        # A row of the left operand, or a column of the right one, is live if any entry is.
        inner = -1 if self is left else -2
        keepdims = len(shape_of(factor)) > 1
        return Selected(value, reductions.sum(ones, inner, keepdims) != 0)


def _live(x: Any) -> Numeric:
    """The only constant that a linear rule can add or pick is a zero."""
    return x.live if isinstance(x, Selected) else False


def _ones_where_live(x: Any) -> Numeric:
    ones = ops.where(_live(x), 1.0, 0.0)
    return ones if shape_of(ones) == shape_of(x) else shapes.broadcast(ones, shape=shape_of(x))
