"""What each step says, as lines of equations in text or in LaTeX."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from autograd.ops import elementwise as ops
from autograd.show.formulas.formula import Formula, abbreviated
from autograd.show.formulas.notation import TEXT, Notation

if TYPE_CHECKING:
    from autograd.show.stepping.steps import Step

_PER_LINE = 4
_LONGEST_RULE = 80  # characters


class Equation(NamedTuple):
    """An equation, split where a column of them lines up. A remark has nothing on the left."""

    left: str
    right: str


def lines(step: Step, notation: Notation) -> list[Equation]:
    graph, top = step.graph, step.top
    if step.phase == "inputs":
        given = [(graph.name(leaf), graph.value(leaf)) for leaf in graph.leaves]
        return _listing(given, notation)
    if step.phase == "result":
        return _listing([((top, graph.name(x)), g) for x, g in step.grads.items()], notation)
    name = graph.name(step.node)
    if step.phase == "seed":
        return [_equation(notation.name((top, name)), [notation.value(step.total)])]
    if step.phase == "forward":
        return [
            _equation(
                notation.name(name), _evaluated(graph.definition(step.node, short=True), notation)
            )
        ]
    return _backward(step, notation) + [Equation("", notation.words(note)) for note in step.notes]


def chain_rule(step: Any, notation: Notation) -> Equation:
    """A backward step in symbols alone: ∂f/∂x += ∂f/∂q · ∂q/∂x."""
    node, source = step.graph.name(step.node), step.graph.name(step.source)
    right = _short_rule(step)[0]
    if step.slope is not None:
        right = _times(
            Formula(step.upstream, (step.top, node)), Formula(step.slope, (node, source))
        )
    return Equation(
        notation.name((step.top, source)), f"{notation.sign('+=')} {notation.write(right)}"
    )


def _short_rule(step: Any) -> tuple[Formula, dict[str, Formula]]:
    """The rule. A long one between arrays has letters for its repeated parts."""
    if step.slope is not None or len(TEXT.write(step.rule)) <= _LONGEST_RULE:
        return step.rule, {}
    return abbreviated(step.rule, step.graph.spare_letters())


def abbreviations(step: Step, notation: Notation) -> list[str]:
    """What the letters in `chain_rule` stand for."""
    meanings = _short_rule(step)[1].items()
    return [f"{notation.name(letter)} = {notation.write(part)}" for letter, part in meanings]


def origin(step: Step, notation: Notation) -> str:
    """The op that the step goes back through: q = x + y."""
    name = notation.name(step.graph.name(step.node))
    return f"{name} = {notation.write(step.graph.definition(step.node, short=True))}"


def _backward(step: Any, notation: Notation) -> list[Equation]:
    node, source = step.graph.name(step.node), step.graph.name(step.source)
    left, symbols = chain_rule(step, notation)
    share = notation.value(step.share)
    facts = [origin(step, notation), *dict.fromkeys(map(notation.write, step.rule.reasons))]
    because = notation.words("since ") + notation.words(" and ").join(facts)
    if step.slope is None:
        found = [Equation(left, symbols), Equation("", f"= {share}"), Equation("", because)]
        letters = abbreviations(step, notation)
        for start in range(0, len(letters), 2):
            pair = notation.words(",  ").join(letters[start : start + 2])
            found.append(Equation("", notation.words("and " if start else "with ") + pair))
    else:
        product = notation.write(_times(Formula(step.upstream), Formula(step.slope)))
        local = _equation(
            notation.name((node, source)), _evaluated(step.rule, notation, step.slope)
        )
        found = [
            Equation(left, f"{symbols} = {product} = {share}"),
            Equation(local.left, local.right + notation.words(",  ") + because),
        ]
    if step.before is not None:
        added = Formula(step.total, None, ops.add, [Formula(step.before), Formula(step.share)])
        sides = [notation.write(added)] if np.ndim(step.total) == 0 else []
        total = _equation(left, [*sides, notation.value(step.total)])
        found.append(Equation(left, total.right + notation.words(",  the sum so far")))
    return found


def _times(left: Formula, right: Formula) -> Formula:
    return Formula(None, None, ops.multiply, [left, right])


def _evaluated(formula: Formula, notation: Notation, value: Any = None) -> list[str]:
    """In symbols, then with the numbers put in if they are all scalars, then the result."""
    result = notation.value(formula.value if value is None else value)
    if _has_arrays(formula):
        return [notation.write(formula), result]
    return [notation.write(formula), notation.write(formula, numbers=True), result]


def _has_arrays(formula: Formula) -> bool:
    return bool(formula.shape) or any(map(_has_arrays, formula.args))


def _equation(left: str, sides: Iterable[str]) -> Equation:
    return Equation(left, " ".join(f"= {side}" for side in dict.fromkeys(sides)))


def _listing(pairs: Sequence[tuple[Any, Any]], notation: Notation) -> list[Equation]:
    """x = 1, y = 2 and so on, a few to a line if they are short."""
    shown = [(notation.name(name), notation.value(x)) for name, x in pairs]
    short = all(np.ndim(x) == 0 and len("".join(name)) < 14 for name, x in pairs)
    width = _PER_LINE if short else 1
    found = []
    for start in range(0, len(shown), width):
        (name, value), *others = shown[start : start + width]
        parts = [f"= {value}", *(f"{name} = {value}" for name, value in others)]
        found.append(Equation(name, notation.words(",  ").join(parts)))
    return found


def as_text(step: Step) -> str:
    """What explains a backward step is indented under it."""
    texts = (f"{left} {right}" if left else right for left, right in lines(step, TEXT))
    return ("\n    " if step.phase == "backward" else "\n").join(texts)
