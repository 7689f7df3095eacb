"""Gradients that know which of their entries are exactly zero.

`where(x > 0, sqrt(x), 0)` at x = −1 sends a zero into the square root, whose slope there is NaN.
That zero means "not chosen" and must stay zero, unlike a zero that was merely computed. A
`Selected` carries the difference as a mask. Every rule is linear in `g`, so it is enough to say
what each kind of row does to the mask, and the rules themselves run unchanged.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd.base.kinds import AlongAxes, Elementwise, Product, Reduction
from autograd.base.mode import current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, dtype_of, is_float, shape_of
from autograd.graph.operators import ArrayOperators
from autograd.ops import logic, shapes
from autograd.ops.elementwise import where


class Selected(ArrayOperators):
    """A gradient or tangent `value` that is exactly zero wherever `live` is false.

    `live` broadcasts against the value. It is `True` itself until something is left out.
    """

    __slots__ = ("_level", "live", "value")

    def __init__(self, value: Numeric, live: Numeric = True, level: float | None = None) -> None:
        self.value = value
        self.live = True if type(live) is np.ndarray and live.all() else live
        # Above all that is running, and below any transform that a rule may start.
        self._level = current_mode().level + 0.5 if level is None else level

    shape = property(lambda self: shape_of(self.value))
    dtype = property(lambda self: dtype_of(self.value))
    _is_float = property(lambda self: is_float(self.value))

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        own = [type(x) is Selected and x._level == self._level for x in operands]
        values = [x.value if mine else x for x, mine in zip(operands, own, strict=True)]
        # The only constant that a linear rule can add or pick is a zero.
        masks = [x.live if mine else False for x, mine in zip(operands, own, strict=True)]
        if op.composite and not isinstance(op, Elementwise):
            return op.array(*operands, **params)
        value = op(*values, **params)
        if op.discrete:
            return value
        live = reach(op, masks, values, params)
        if isinstance(op, Product) and sum(own) == 1 and self.live is not True:
            value = _sparing_dead_entries(op, own.index(True), self.live, values, params, value)
        elif type(value) is tuple:
            return tuple(self._masked(x, live) for x in value)
        elif not (op.moves or op is where or (all(own) and op.overflows)):
            return self._masked(value, live)
        return Selected(value, live, self._level)

    def _masked(self, value: Numeric, live: Numeric) -> Selected:
        return Selected(value if live is True else where(live, value, 0.0), live, self._level)


def unmasked(g: Numeric) -> Numeric:
    if isinstance(g, tuple):
        return type(g)(map(unmasked, g))
    return g.value if type(g) is Selected else g


def any_of(masks: Iterable[Numeric]) -> Numeric:
    masks = [mask for mask in masks if mask is not False]
    if not masks or any(mask is True for mask in masks):
        return bool(masks)
    return functools.reduce(logic.either, masks)


def ones_where(mask: Numeric, x: Numeric) -> Numeric:
    ones = where(mask, 1.0, 0.0)
    return ones if shape_of(ones) == shape_of(x) else shapes.broadcast(ones, shape=shape_of(x))


def reach(
    op: Primitive,
    masks: Sequence[Numeric],
    values: Sequence[Numeric],
    params: dict[str, Any],
    factors: Sequence[Numeric] = (),
) -> Numeric:
    """The entries of the result that can depend on the masked entries of the inputs.

    For a product, `factors` may mask the entries of each input that are not known to be zero.
    """
    if all(mask is False for mask in masks):
        return False
    if op is where:
        return where(values[0], masks[1], masks[2])
    if isinstance(op, Elementwise):
        return any_of(masks)
    inputs = list(enumerate(values))
    if op.moves:  # then it can do the same to ones and zeros
        return (
            op(*[ones_where(masks[i], x) if op.has_rule(i) else x for i, x in inputs], **params)
            != 0
        )
    if isinstance(op, Product):
        if not factors and any(mask is True for mask in masks):
            return True
        ones = [ones_where(factors[i] if factors else True, x) for i, x in inputs]
        return any_of(
            op(*ones[:i], ones_where(masks[i], x), *ones[i + 1 :], **params) != 0
            for i, x in inputs
            if masks[i] is not False
        )
    if isinstance(op, AlongAxes) and len(values) == 1 and shape_of(masks[0]):
        keepdims = params["keepdims"] if isinstance(op, Reduction) else True
        whole = shapes.broadcast(masks[0], shape=shape_of(values[0]))
        return logic.any_true(whole, axis=params["axis"], keepdims=keepdims)
    return any_of(logic.any_true(mask) if shape_of(mask) else mask for mask in masks)


def _sparing_dead_entries(
    op: Primitive, place: int, live: Numeric, values: Sequence[Numeric], params: Any, value: Numeric
) -> Numeric:
    """A product in which a dead entry of one factor times an infinity counts as zero."""
    finite = [True if i == place else logic.isfinite(x) for i, x in enumerate(values)]
    if all(mask is True or (type(mask) is np.ndarray and mask.all()) for mask in finite):
        return value
    bad = [False if mask is True else logic.invert(mask) for mask in finite]
    spoiled = reach(op, bad, values, params, [live if mask is True else True for mask in finite])
    cleaned = [where(mask, x, 0.0) for mask, x in zip(finite, values, strict=True)]
    return where(spoiled, value, op(*cleaned, **params))
