"""The question that a quiz asks at a step along an edge."""

from __future__ import annotations

import math
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.base.text import for_print
from autograd.ops.elementwise import multiply
from autograd.ops.scalar_lists import total
from autograd.show.formulas.entries import Slot, added, from_rounded, slots
from autograd.show.formulas.formula import Formula
from autograd.show.formulas.notation import MAX_TERMS, TEXT
from autograd.show.pictures.grids import Grid
from autograd.show.stepping import wording


@dataclass(frozen=True, repr=False)
class Question:
    """Asks for a gradient so far, or for its entry at `index`. It prints its prompt."""

    prompt: str
    answer: float
    tolerance: float = 0.0
    index: tuple[int, ...] = ()
    as_shown: float = math.nan  # what the picture's rounded numbers give

    def check(self, answer: float | str) -> bool:
        """Whether an answer is within 1% of the true one, or of what the picture's numbers give."""
        given = _read(answer) if isinstance(answer, str) else float(answer)
        if math.isnan(self.answer):
            return math.isnan(given)
        is_as_shown = math.isclose(given, self.as_shown, rel_tol=0.01)
        return given == self.answer or abs(given - self.answer) <= self.tolerance or is_as_shown

    def __repr__(self) -> str:
        return for_print(self.prompt)


def _read(text: str) -> float:
    """A decimal or a fraction, with any dash for a minus sign, and a comma for a point."""
    plain = "".join("-" if x == "−" or unicodedata.category(x) == "Pd" else x for x in text)
    top, is_fraction, bottom = plain.replace("∞", "inf").replace(",", ".").partition("/")
    try:
        return float(top) / float(bottom if is_fraction else 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"an answer is a number, such as -0.5 or 1/3, not {text!r}") from None


def question_for(step: Any) -> Question | None:
    """For an array it asks for the entry that receives the most, which is seldom a plain 0."""
    if not np.size(step.total):
        return None
    gradient, rule = wording.chain_rule(step, TEXT)
    known = ",  ".join([" ".join(wording.origin(step, TEXT)), *wording.abbreviations(step, TEXT)])
    lines = [f"{gradient} {rule}", f"where {known}"]
    flat = int(np.argmax(np.nan_to_num(np.abs(step.share), nan=-1, posinf=-1)))
    answer = float(np.ravel(step.total)[flat])
    before = 0.0 if step.before is None else float(np.ravel(step.before)[flat])
    if step.slope is None:
        entry = step.sums[flat]
        gradient, formula = entry.name, _condensed(entry.formula)
        lines += _givens(step, entry.name, formula, entry.formula, before)
    else:
        formula = Formula(step.share, None, multiply, [Formula(float(step.upstream)), step.rule])
    as_shown = from_rounded(added([Formula(before), formula]), 3 if step.slope is None else 4)
    tolerance = 0.01 * abs(answer) + 1e-12 * abs(before)  # shares that cancel leave a residue
    prompt = "\n    ".join([*lines, f"What is {gradient} after this step?"])
    index = tuple(int(i) for i in np.unravel_index(flat, np.shape(step.total)))
    return Question(prompt, answer, tolerance if math.isfinite(answer) else 0.0, index, as_shown)


def _condensed(formula: Formula) -> Formula:
    """Nobody adds up a long sum by hand, so all but its first two terms are given as one."""
    if formula.op is None:
        return formula
    args = list(formula.args)
    if formula.op is total and len(args) > MAX_TERMS:
        rest = Formula(added(args[2:]).value, f"(the other {len(args) - 2:,} terms)")
        args[2:] = [Slot(rest, 0)]
    return Formula(formula.value, None, formula.op, [*map(_condensed, args)], formula.params)


def _givens(step: Any, name: str, formula: Formula, whole: Formula, before: float) -> list[str]:
    """The numbers that the student needs and cannot read in the picture."""
    definition = step.graph.definition(step.node)
    boxes = {
        step.name(step.node),
        *(x.name for x in (*definition.args, *step.arriving.values())),
    } - {None}
    hidden = [
        x for x in slots(formula) if x.array.name not in boxes or not Grid.of(x.array.shape).numbers
    ]
    given = [f"{TEXT.write(x)} = {TEXT.value(x.value)}" for x in hidden if x.name]
    if step.before is not None and not Grid.of(np.shape(step.before)).numbers:
        given.append(f"{name} = {TEXT.value(before)} so far")
    needs_formula = any(not x.name for x in hidden) or TEXT.write(formula) != TEXT.write(whole)
    lines = [f"{name} += {TEXT.write(formula)}"] if needs_formula else []
    return lines + ([f"with {',  '.join(dict.fromkeys(given))}"] if given else [])
