"""Where one entry of a gradient came from: the sum behind it, and the entries in that sum."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.base.mode import quiet
from autograd.base.text import for_print
from autograd.ops import elementwise as ops
from autograd.show.formulas.entries import (
    Expansion,
    Slot,
    added,
    evaluate,
    indexed,
    slots,
)
from autograd.show.formulas.formula import Formula
from autograd.show.formulas.notation import SUMS, TEXT, Notation
from autograd.show.pictures.graph import plain, sent
from autograd.show.stepping import wording

_MOST_UNITS = 1000  # entries of a gradient that are sent through a rule one by one


@dataclass(frozen=True, repr=False)
class EntrySum:
    """What one entry of a gradient receives in a step. It prints in symbols and numbers."""

    name: str
    formula: Formula
    value: float

    @property
    def sources(self) -> list[str]:
        """The entries in the sum, also those that a long one leaves out in print."""
        return list(dict.fromkeys(TEXT.write(slot) for slot in slots(self.formula) if slot.name))

    @property
    def text(self) -> str:
        """The sum with every term, however many."""
        return self._written(Notation(most_terms=math.inf))

    def __repr__(self) -> str:
        return for_print(self._written(SUMS))

    def _written(self, notation: Notation) -> str:
        sides = dict.fromkeys([notation.write(self.formula, numbers=True), TEXT.value(self.value)])
        return f"{self.name} += {notation.write(self.formula)}\n    = {' = '.join(sides)}"


class Sums:
    """The sums behind the entries of a step's share."""

    def __init__(self, step: Any) -> None:
        self.step, self.shape = step, np.shape(step.share)
        self._arriving = {symbol.name for symbol in step.arriving.values()}
        self._rows: dict[tuple[Any, int], Any] = {}
        self.expansion = Expansion(self._opened(*wording.short_rule(step)))

    def _opened(self, formula: Formula, letters: dict[str, Formula]) -> Formula:
        """The rule, less the letters that would hide the gradient that arrives."""
        if formula.op is not None:
            args = [self._opened(arg, letters) for arg in formula.args]
            return Formula(formula.value, None, formula.op, args, formula.params)
        if isinstance(formula.name, str) and formula.name in letters:
            meaning = self._opened(letters[formula.name], letters)
            return meaning if self._holds_upstream(meaning) else formula
        return formula

    def _holds_upstream(self, formula: Formula) -> bool:
        return formula.name in self._arriving or any(map(self._holds_upstream, formula.args))

    def __getitem__(self, index: int) -> EntrySum:
        step, formula = self.step, self.expansion.entry(index)
        arrays = {slot.array.name for slot in slots(formula)}
        units = sum(symbol.size for symbol in step.arriving.values())
        if arrays and arrays.isdisjoint(self._arriving) and units <= _MOST_UNITS:
            formula = self._by_slopes(index)
        name: Any = indexed(step.derivative(step.name(step.receiver)), self.shape, index)
        return EntrySum(TEXT.name(name), formula, float(np.asarray(step.share).flat[index]))

    def _by_slopes(self, index: int) -> Formula:
        """A rule that cannot be read still is linear: each entry that arrives, times a slope."""
        step, terms = self.step, []
        for sender, symbol in step.arriving.items():
            if step.is_forward_mode:
                slopes = self._slopes(step.receiver, index)
            else:
                slopes = np.array([self._slopes(sender, j)[index] for j in range(symbol.size)])
            for j in np.flatnonzero(slopes).tolist():
                factors = [Slot(symbol, j), Formula(slopes[j])]
                terms.append(Formula(factors[0].value * slopes[j], None, ops.multiply, factors))
        return added(terms)

    def _slopes(self, result: Any, index: int) -> Any:
        """The derivative of one entry of the op's result by each entry of the step's input."""
        if (result, index) not in self._rows:
            unit = np.eye(1, np.size(result._current), index).reshape(np.shape(result._current))
            self._rows[result, index] = np.ravel(plain(sent(result, unit)[self.step.position]))
        return self._rows[result, index]

    def pattern(self) -> tuple[Formula, list[list[int]]] | None:
        """The first entry's sum, and the strides by which each of its slots moves for the others.

        None unless all entries follow that pattern, which is tried on random numbers.
        """
        first = self.expansion.entry(0)
        found = list(slots(first))
        if not any(slot.array.name in self._arriving for slot in found):
            return None
        strides = np.zeros((len(found), len(self.shape)), int)
        for axis, length in enumerate(self.shape):
            step = math.prod(self.shape[axis + 1 :])
            moved = list(slots(self.expansion.entry(step))) if length > 1 else found
            if [id(slot.array) for slot in moved] != [id(slot.array) for slot in found]:
                return None
            strides[:, axis] = [
                new.index - old.index for new, old in zip(moved, found, strict=True)
            ]
        rng, grid = np.random.default_rng(0), np.indices(self.shape, sparse=True)
        arrays = {id(slot.array): np.asarray(slot.array.value) for slot in found}
        for key, x in arrays.items():
            arrays[key] = (
                rng.random(x.shape) < 0.5 if x.dtype == bool else rng.random(x.shape) + 0.5
            )
        stride_of = dict(zip(map(id, found), strides, strict=True))

        def gathered(part: Formula) -> Any:
            if not isinstance(part, Slot):
                return None
            offsets = (
                i * stride for i, stride in zip(grid, stride_of[id(part)], strict=True) if stride
            )
            return arrays[id(part.array)].take(part.index + sum(offsets), mode="wrap")

        try:
            whole = quiet().run(evaluate, self.expansion.formula, lambda part: arrays.get(id(part)))
            same = np.allclose(quiet().run(evaluate, first, gathered), whole, atol=1e-6)
        except np.linalg.LinAlgError:  # a factorisation's rule may refuse random numbers
            return None
        starts, reach = (
            np.array([slot.index for slot in found]),
            strides * (np.array(self.shape, int) - 1),
        )
        inside = (starts + reach.clip(max=0).sum(1) >= 0) & (
            starts + reach.clip(min=0).sum(1) < [slot.array.size for slot in found]
        )
        return (first, strides.tolist()) if same and inside.all() else None
