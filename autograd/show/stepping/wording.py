"""What each step says, as lines of equations in text or in LaTeX."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from autograd.base.kinds import Elementwise
from autograd.base.text import DIGITS, in_digits
from autograd.graph.node import Node
from autograd.ops import elementwise as ops
from autograd.show.formulas.entries import from_rounded
from autograd.show.formulas.formula import Formula, Name, abbreviated
from autograd.show.formulas.notation import MAX_TERMS, Notation
from autograd.show.pictures.graph import NamedGraph, has_parts

_PER_LINE = 4
_FEW_OPS, _MOST_OPS = 10, 22  # in a rule that needs no letters, and in one that is written out


class Equation(NamedTuple):
    """An equation, split where a column of them lines up. A remark has nothing on the left."""

    left: str
    right: str


def lines(step: Any, notation: Notation) -> list[Equation]:
    graph = step.graph
    if step.phase == "inputs":
        given = _listing(graph, {leaf: graph.value(leaf) for leaf in graph.leaves}, str, notation)
        args = (arg for node in graph.inner for arg in graph.definition(node).args if arg.shape)
        names = set(map(graph.name, graph.nodes))
        data = {arg.name: arg.value for arg in args if arg.name not in names}
        return given + [_equation(notation.name(x), [notation.value(data[x])]) for x in data if x]
    if step.phase == "result":
        return _listing(graph, step.grads, step.derivative, notation)
    name = step.name(step.node)
    if step.phase == "seed":
        return [_equation(notation.name(step.derivative(name)), [notation.value(step.total)])]
    if step.phase == "forward" and has_parts(step.node):
        return [origin(step, notation)]
    if step.phase == "forward":
        return [_equation(notation.name(name), _evaluated(graph.definition(step.node), notation))]
    return _along_edge(step, notation) + [Equation("", notation.words(note)) for note in step.notes]


def chain_rule(step: Any, notation: Notation) -> Equation:
    """A step along an edge in symbols alone: ∂f/∂x += ∂f/∂q · ∂q/∂x."""
    right = _shown_rule(step)[0]
    if step.slope is not None:
        slope = Formula(step.slope, (step.name(step.node), step.name(step.source)))
        right = _chained(step, next(iter(step.arriving.values())), slope)
    left = notation.name(step.derivative(step.name(step.receiver)))
    return Equation(left, f"{notation.sign('+=')} {notation.write(right)}")


def short_rule(step: Any) -> tuple[Formula, dict[str, Formula]]:
    """The rule. A long one between arrays has letters for its repeated parts."""
    if step.slope is not None or _size(step.rule, {}) <= _FEW_OPS:
        return step.rule, {}
    return abbreviated(step.rule, step.graph.spare_letters())


def _shown_rule(step: Any) -> tuple[Formula, dict[str, Formula]]:
    """A rule that is too long to read even with letters goes by its name."""
    rule, letters = short_rule(step)
    is_long = sum(_size(part, {}) for part in (rule, *letters.values())) > _MOST_OPS
    return (step.named_rule(), {}) if is_long else (rule, letters)


def _size(formula: Formula, known: dict[int, int]) -> int:
    """How many ops it takes to write the formula, whose parts may be shared."""
    if id(formula) not in known:
        known[id(formula)] = bool(formula.args) + sum(
            _size(x, known) for x in formula.args[:MAX_TERMS]
        )
    return known[id(formula)]


def abbreviations(step: Any, notation: Notation) -> list[str]:
    """What the letters in `chain_rule` stand for."""
    meanings = _shown_rule(step)[1].items()
    return [f"{notation.name(letter)} = {notation.write(part)}" for letter, part in meanings]


def rule_lines(step: Any, notation: Notation) -> list[Equation]:
    """A step along an edge with no numbers put in: the chain rule, and the op's own."""
    found = [chain_rule(step, notation)]
    if step.slope is not None:
        slope = notation.name((step.name(step.node), step.name(step.source)))
        cases = [f"= {notation.write(step.rule)}", *_reasons(step, notation)]
        found.append(Equation(slope, notation.words(",  as ").join(cases)))
    return found + [
        Equation("", notation.words("with ") + x) for x in abbreviations(step, notation)
    ]


def _reasons(step: Any, notation: Notation) -> list[str]:
    """What chose the branch of the rule, as one clause, if anything did."""
    facts = dict.fromkeys(map(notation.write, step.rule.reasons))
    return [notation.words(" and ").join(facts)] if facts else []


def origin(step: Any, notation: Notation) -> Equation:
    """The op that the step goes through: q = x + y."""
    name, definition = step.name(step.node), step.graph.definition(step.node)
    return Equation(notation.name(name), f"= {notation.write(definition)}")


def _along_edge(step: Any, notation: Notation) -> list[Equation]:
    node, source = step.name(step.node), step.name(step.source)
    left, symbols = chain_rule(step, notation)
    share = notation.value(step.share)
    facts = [" ".join(origin(step, notation)), *_reasons(step, notation)]
    because = notation.words("since ") + notation.words(" and ").join(facts)
    if step.slope is None:
        found = [Equation(left, symbols), Equation("", f"= {share}"), Equation("", because)]
        letters = abbreviations(step, notation)
        for start in range(0, len(letters), 2):
            pair = notation.words(",  ").join(letters[start : start + 2])
            found.append(Equation("", notation.words("and " if start else "with ") + pair))
    else:
        product = notation.write(_chained(step, Formula(step.upstream), Formula(step.slope)))
        local = _equation(
            notation.name((node, source)), _evaluated(step.rule, notation, step.slope)
        )
        found = [
            Equation(left, f"{symbols} = {product} = {share}"),
            Equation(local.left, local.right + notation.words(",  ") + because),
        ]
    if step.before is not None:
        added = Formula(step.total, None, ops.add, [Formula(step.before), Formula(step.share)])
        sides = [with_numbers(added, notation)] if np.ndim(step.total) == 0 else []
        total = _equation(left, [*sides, notation.value(step.total)])
        found.append(Equation(left, total.right + notation.words(",  the sum so far")))
    return found


def _chained(step: Any, arriving: Formula, slope: Formula) -> Formula:
    """In both modes, the factor that is nearer the output comes first."""
    factors = [slope, arriving] if step.is_forward_mode else [arriving, slope]
    return Formula(None, None, ops.multiply, factors)


def _evaluated(formula: Formula, notation: Notation, value: Any = None) -> list[str]:
    """In symbols, then with the numbers put in if they are all scalars, then the result."""
    result = notation.value(formula.value if value is None else value)
    if _has_arrays(formula):
        return [notation.write(formula), result]
    return [notation.write(formula), with_numbers(formula, notation), result]


def with_numbers(formula: Formula, notation: Notation) -> str:
    """With as many digits as it takes to come out right: 1 − 0.9999666² is not 1 − 1²."""
    least = DIGITS.get() or 4

    def suffice(digits: int) -> bool:
        return math.isclose(from_rounded(formula, digits), formula.value, rel_tol=20 / 10**least)

    # What is only rounding error needs no more digits.
    enough = filter(suffice, range(least, 13)) if _is_arithmetic(formula) else iter(())
    with in_digits(next(enough, least)):
        return notation.write(formula, numbers=True)


def _is_arithmetic(formula: Formula) -> bool:
    """Whether it is cheap and safe to run again, as a solver or a user's op may not be."""
    op = formula.op
    is_plain = op is None or (isinstance(op, Elementwise) and not op.custom)
    return is_plain and all(map(_is_arithmetic, formula.args))


def _has_arrays(formula: Formula) -> bool:
    return bool(formula.shape) or any(map(_has_arrays, formula.args))


def _equation(left: str, sides: Iterable[str]) -> Equation:
    return Equation(left, " ".join(f"= {side}" for side in dict.fromkeys(sides)))


def _listing(
    graph: NamedGraph, values: dict[Node, Any], called: Callable[[str], Name], notation: Notation
) -> list[Equation]:
    """x = 1, y = 2 and so on, or their gradients. Short ones share a line."""
    named = [(graph.name(node), x) for node, x in values.items()]
    width = _PER_LINE if all(np.ndim(x) == 0 and len(name) < 12 for name, x in named) else 1
    shown = [(notation.name(called(name)), notation.value(x)) for name, x in named]
    found = []
    for start in range(0, len(shown), width):
        (name, value), *others = shown[start : start + width]
        parts = [f"= {value}", *(f"{name} = {value}" for name, value in others)]
        found.append(Equation(name, notation.words(",  ").join(parts)))
    return found


def as_text(step: Any, notation: Notation) -> str:
    """What explains a step along an edge is indented under it."""
    return joined(lines(step, notation), "    " * (step.receiver is not None))


def joined(equations: Iterable[Equation], indent: str) -> str:
    """Equations as text, with all but the first indented. The rows of a matrix line up."""
    texts: list[str] = []
    for left, right in equations:
        text = indent * bool(texts) + (f"{left} {right}" if left else right)
        texts.append(re.sub(r"\n(?= +\[)", "\n" + " " * max(text.find("[["), 0), text))
    return "\n".join(texts)
