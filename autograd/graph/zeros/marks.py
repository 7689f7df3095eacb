"""Which entries of a graph pass on exactly zero, even against an infinity.

Besides those that were not selected, there are two kinds (see docs/conventions.md):

- An entry that cannot *vary* with anything tracked, such as √(2Dt) where t is a constant 0.
- An infinity whose effect has saturated, if it is a constant or has *overflowed*,
  and is not the *pole* of a tracked number. If the result is not finite, nothing has saturated:
  log(1 + e⁸⁰⁰) has slope 1, though the logarithm is flat at ∞.

Both are found by one pass from the leaves forward. Only a gradient that ends in a NaN needs it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd.base.kinds import Elementwise, Product
from autograd.base.primitive import Primitive
from autograd.base.symbolic import MARKS, Numeric, dtype_of, has_derivative, is_float, shape_of
from autograd.graph.backward import youngest_first
from autograd.graph.operators import ArrayOperators
from autograd.graph.recording import part
from autograd.graph.zeros.masks import Selected, any_of, reach, unmasked
from autograd.ops import elementwise as ops
from autograd.ops import logic


def ieee(x: Numeric) -> Numeric:
    """A float with which a rule gets ∞ from 1 / 0, where Python's own would raise."""
    return np.float64(x) if type(x) is float else x


def _not(mask: Numeric) -> Numeric:
    return not mask if type(mask) is bool else logic.equal(mask, False)


def all_of(*masks: Numeric) -> Numeric:
    return _not(any_of(map(_not, masks)))


class Marked(ArrayOperators):
    """Numbers, with masks of the entries that can vary and of those that are at a pole.

    An entry is `lost` if it is infinite and yet flat in an infinite input, as √(x · x) at 1e200.
    """

    __slots__ = ("lost", "pole", "value", "varies")
    _level = MARKS

    def __init__(self, value: Numeric, varies: Numeric, pole: Numeric = False) -> None:
        self.value, self.varies, self.pole, self.lost = value, varies, pole, False

    shape = property(lambda self: shape_of(self.value))
    dtype = property(lambda self: dtype_of(self.value))
    _is_float = property(lambda self: is_float(self.value))

    @property
    def infinite(self) -> Numeric:
        return self.dtype.kind == "f" and logic.equal(ops.absolute(self.value), math.inf)

    @property
    def overflowed(self) -> Numeric:
        return all_of(self.infinite, _not(self.pole))

    def is_constant(self, number: float) -> Numeric:
        return self.varies is not True and all_of(
            _not(self.varies), logic.equal(self.value, number)
        )

    def active_in(self, op: Primitive, out: Numeric) -> Numeric:
        """The entries whose changes can reach `out`, the result of an op on them."""
        if op.moves:
            return self.varies
        saturated = logic.isfinite(out) if isinstance(op, Elementwise) else True
        return all_of(self.varies, _not(all_of(self.overflowed, saturated)))

    def passing(self, g: Numeric, mask: Numeric) -> Numeric:
        """A gradient or tangent at these entries: zero outside the mask, and NaN where `lost`."""
        g = g if self.lost is False else g * ops.where(self.lost, math.nan, 1.0)
        return g if mask is True else ops.where(mask, g, 0.0)

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        inputs = [x if type(x) is Marked else Marked(x, False) for x in operands]
        out = op(*(x.value for x in inputs), **params)
        return out if op.discrete else _marked(op, inputs, params, out)


def marks_of(roots: Iterable[Any], known: Any = ()) -> dict[Any, Any]:
    """A `Marked` for each inner node of the whole graph, whichever level differentiates it."""
    marks: dict[Any, Any] = dict(known)
    roots = list(roots)
    unbounded = any_of(_not(_all_finite(y.out)) for y in roots if type(y.out) is not tuple)
    for node in reversed(youngest_first(roots)[0]):
        if node.op is part:
            marks[node] = marks[node.sources[0]][node.params["place"]]
        else:
            inputs = marked_inputs(node, marks)
            marks[node] = _marked(node.op, inputs, node.params, node.out, unbounded)
    return marks


def _all_finite(x: Numeric) -> Numeric:
    return logic.all_true(logic.isfinite(x)) if shape_of(x) else logic.isfinite(x)


def marked_inputs(node: Any, marks: dict[Any, Any]) -> list[Marked]:
    return [
        marks[source] if source in marks else Marked(x, has_derivative(source) or has_derivative(x))
        for source, x in zip(node.sources, node.values, strict=True)
    ]


def _marked(
    op: Primitive, inputs: list[Marked], params: Any, out: Numeric, unbounded: Numeric = False
) -> Any:
    """Where the result of the whole graph is `unbounded`, every infinity counts as a pole."""
    if op.composite and op.rules and not isinstance(op, Elementwise):
        return op.array(*inputs, **params)
    values = [x.value for x in inputs]
    masks = [op.has_rule(i) and x.varies for i, x in enumerate(inputs)]
    flat = False
    if isinstance(op, Elementwise):
        varies, flat = _entrywise(op, inputs, params, out)
    elif isinstance(op, Product):
        # A constant zero annuls only a finite partner, but any other leaves a NaN in the result.
        varies = reach(op, masks, values, params, [_not(x.is_constant(0.0)) for x in inputs])
        varies = any_of([varies, logic.isnan(out)])
    else:
        varies = reach(op, masks, values, params)
    pole = any_of([unbounded, reach(op, [x.pole for x in inputs], values, params)])
    if not (op.moves or isinstance(op, Product)):
        pole = any_of([pole, _may_be_a_new_pole(op, inputs, params)])

    def result(value: Numeric) -> Marked:
        marked = Marked(value, varies)
        marked.pole = pole is not False and all_of(pole, varies, marked.infinite)
        marked.lost = flat is not False and all_of(flat, marked.infinite)
        return marked

    return tuple(map(result, out)) if type(out) is tuple else result(out)


def _may_be_a_new_pole(op: Primitive, inputs: list[Marked], params: Any) -> Numeric:
    if not isinstance(op, Elementwise):
        return True
    from_finite = _not(any_of(x.infinite for x in inputs))
    if not op.overflows:  # xlogy(x, 0) is infinite through a constant: no nudge of x changes that
        nudged = [ops.where(x.varies, x.value + 2.0**-10, x.value) for x in inputs]
        stays = len(inputs) > 1 and Marked(op(*nudged, **params), False).infinite
        return all_of(from_finite, _not(stays))
    return all_of(from_finite, any_of(all_of(x.varies, logic.equal(x.value, 0.0)) for x in inputs))


def _entrywise(op: Primitive, inputs: list[Marked], params: Any, out: Numeric) -> Numeric:
    """An entry varies if a rule passes something to an input that does, and no zero annuls it.

    Also gives the entries whose slope in an input is 0 at a pole of that input.
    """
    if op.variadic:  # its kernel is arithmetic on the inputs
        return getattr(op.array(*inputs), "varies", False), False
    numbers = [ieee(out), *(ieee(x.value) for x in inputs)]
    passed, flat = [], []
    for place, x in enumerate(inputs):
        if op.has_rule(place) and (active := x.active_in(op, out)) is not False:
            share = op.rules[place](Selected(1.0, active), *numbers, **params)
            passed.append(getattr(share, "live", active))
            flat.append(all_of(x.pole, passed[-1], logic.equal(unmasked(share), 0.0)))
    annulled = any_of(inputs[place].is_constant(0.0) for place in op.annulled_by)
    return all_of(any_of(passed), _not(all_of(annulled, logic.equal(out, 0.0)))), any_of(flat)
