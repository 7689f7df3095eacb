"""Formulas, found by running an op's one rule on named symbols in place of numbers.

A symbol also carries its number. So a rule that chooses (`where`, `if`) takes the branch that the
real pass took, and the formula remembers why.
"""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from autograd.base.kinds import Elementwise
from autograd.base.primitive import Primitive, shape_of
from autograd.base.symbolic import FORMULAS
from autograd.base.text import shape_text
from autograd.graph.operators import ArrayOperators
from autograd.graph.recording import part
from autograd.ops import elementwise as ops
from autograd.ops import logic, reductions, shapes
from autograd.ops.unbroadcast import unbroadcast

Name = str | tuple[str, str]  # a variable, or the pair (f, x) for ∂f/∂x

_OPPOSITES = {
    logic.less: logic.greater_equal,
    logic.greater: logic.less_equal,
    logic.equal: logic.not_equal,
}
_OPPOSITES |= {opposite: op for op, opposite in _OPPOSITES.items()}


class Tangent(tuple[str, str]):
    """The name df/dx. Forward mode follows one variable, so its derivatives are total ones."""


class Formula(ArrayOperators):
    """A symbol (it has a `name`), an op applied to formulas, or else a constant."""

    __slots__ = ("args", "name", "op", "params", "reasons", "value")
    _level = FORMULAS

    def __init__(
        self,
        value: Any,
        name: Name | None = None,
        op: Primitive | None = None,
        args: Sequence[Formula] = (),
        params: dict[str, Any] | None = None,
        reasons: Sequence[Formula] = (),
    ) -> None:
        self.value, self.name, self.op = value, name, op
        self.args, self.params = args, params or {}
        self.reasons = reasons  # the comparisons that chose this branch

    shape = property(lambda self: shape_of(self.value))
    dtype = property(lambda self: np.asarray(self.value).dtype)

    @property
    def is_constant(self) -> bool:
        return self.name is None and self.op is None

    def equals(self, constant: float) -> bool:
        return self.is_constant and not self.shape and bool(self.value == constant)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        raise TypeError("a formula is not an array")

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        args = [as_formula(x) for x in operands]
        value = op(*(x.value for x in args), **params)
        if type(value) is tuple:
            call, count = Formula(value, None, op, args, params), len(value)
            places = ({"place": place, "count": count} for place in range(count))
            return tuple(
                Formula(x, None, part, [call], at) for x, at in zip(value, places, strict=True)
            )
        reasons = [reason for x in args for reason in x.reasons]
        if op is ops.where and not args[0].shape:
            result = args[1] if args[0] else args[2]
            settled = any(reason.op is logic.equal for reason in result.reasons)  # x = y, so x ≥ y
            reasons = [*(() if settled else _facts(args[0])), *result.reasons]
        elif all(x.is_constant for x in args):
            result = Formula(value)
        else:
            result = _simplified(Formula(value, None, op, args, params))
        if not reasons and result.shape == shape_of(value):
            return result
        return Formula(value, result.name, result.op, result.args, result.params, reasons)


def as_formula(x: Any) -> Formula:
    return x if isinstance(x, Formula) else Formula(x)


def _simplified(formula: Formula) -> Formula:
    """Drop what a person would not write: a factor of 1, a guard against 0 that is not needed."""
    op, first, last = formula.op, formula.args[0], formula.args[-1]
    if op is ops.multiply:
        if first.equals(1):
            return last
        if first.equals(-1) or last.equals(-1):
            return Formula(formula.value, None, ops.negative, [last if first.equals(-1) else first])
        if first is last:
            return Formula(formula.value, None, ops.power, [first, Formula(2.0)])
    if op in (ops.multiply, ops.divide, ops.power) and last.equals(1):
        return first
    is_share = op is ops.divide and first.op is reductions.summed
    if is_share and last.equals(shapes.size_of(first.args[0].value, first.params["axis"])):
        return Formula(formula.value, None, reductions.averaged, first.args, first.params)
    is_guard = last.op is not None and last.op.discrete and not np.any(last.value)
    if op in (ops.add, ops.subtract, logic.either) and (is_guard or last.equals(0)):
        return first
    if op is ops.add and last.op is ops.negative:
        return Formula(formula.value, None, ops.subtract, [first, *last.args])
    return _with_plain_shapes(formula)


def _with_plain_shapes(formula: Formula) -> Formula:
    """A person leaves unsaid what only makes shapes agree."""
    op, first = formula.op, formula.args[0]
    if op in (shapes.cast, shapes.reshaped, shapes.broadcast) and first.shape == formula.shape:
        return first
    if op is first.op is shapes.permute and formula.params == first.params:
        is_swap = np.count_nonzero(np.array(first.params["axes"]) - np.arange(first.ndim)) == 2
        return first.args[0] if is_swap else formula
    drops_axes = formula.ndim < first.ndim and np.squeeze(first.value).shape == formula.shape
    if op is shapes.reshaped and (drops_axes or first.size == 1):
        return _written(formula, "{0}")
    if isinstance(op, Elementwise) or op is shapes.broadcast:
        args = list(formula.args)
        for place, x in enumerate(args):
            if x.op is not None and x.op.name in ("broadcast_to", "reshape"):
                inner = x.args[0].shape
                is_spread = x.op.name != "reshape" or x.shape[x.ndim - len(inner) :] == inner
                is_implied = op is shapes.broadcast or any(
                    other.shape == formula.shape for other in args[:place] + args[place + 1 :]
                )
                args[place] = _written(x, "{0}") if is_spread and is_implied else x
        formula.args = args
    if op is shapes.broadcast:
        return _written(formula, f"{{0}} · ones({shape_text(formula.shape)})")
    return formula


def _written(formula: Formula, template: str) -> Formula:
    op: Any = copy.copy(formula.op)
    op.written = template
    return Formula(formula.value, None, op, formula.args, formula.params)


def _facts(condition: Formula) -> list[Formula]:
    """The true comparisons that settle a condition."""
    if condition.op in (logic.both, logic.either):
        deciding = [x for x in condition.args if bool(x) == bool(condition)]
        return [fact for x in deciding for fact in _facts(x)]
    if condition.op not in _OPPOSITES or any(np.any(x.value != x.value) for x in condition.args):
        return []
    return [
        condition if condition else Formula(True, None, _OPPOSITES[condition.op], condition.args)
    ]


def abbreviated(formula: Formula, letters: Iterator[str]) -> tuple[Formula, dict[str, Formula]]:
    """The formula with a letter for each part that it uses more than once, and their meanings.

    >>> from autograd.show.formulas.notation import TEXT
    >>> part = Formula(2.0, "x") + 1
    >>> short, meanings = abbreviated(part * ops.exp(part), iter("ab"))
    >>> TEXT.write(short), TEXT.write(meanings["a"])
    ('a · exp(a)', 'x + 1')
    """
    uses: Counter[int] = Counter()
    meanings: dict[str, Formula] = {}
    written: dict[int, Formula] = {}

    def count(part: Formula) -> None:
        uses[id(part)] += 1
        if uses[id(part)] == 1:
            for arg in part.args:
                count(arg)

    def rewrite(part: Formula) -> Formula:
        if part.op is not None and id(part) not in written:
            new = Formula(part.value, None, part.op, [*map(rewrite, part.args)], part.params)
            if uses[id(part)] > 1 and part.op.written != "{0}" and (letter := next(letters, None)):
                meanings[letter], new = new, Formula(part.value, letter)
            written[id(part)] = new
        return written.get(id(part), part)

    count(formula)
    return rewrite(formula), meanings


def derive(result: Formula, out: Any, g: Any, positions: Sequence[int]) -> list[Formula]:
    """What the rules of `result`'s op send to the inputs at `positions`, given the gradient `g`.

    `out` is the symbol for the result. With g = 1 these are the local derivatives.

    >>> from autograd.show.formulas.notation import TEXT
    >>> y = ops.tanh(Formula(0.5, "x"))
    >>> TEXT.write(derive(y, Formula(y.value, "y"), Formula(1.0), [0])[0])
    '1 − y²'
    """
    op: Any = result.op
    inputs = [x.value if x.is_constant else x for x in result.args]
    numbers, formulas = (g, out, *inputs), []
    shares = op.rules[0](*numbers, **result.params) if op.variadic else None
    for position in positions:
        share = shares[position] if shares else op.rules[position](*numbers, **result.params)
        wanted = result.args[position].shape
        formulas.append(
            as_formula(share if shape_of(share) == wanted else unbroadcast(share, wanted))
        )
    return formulas
