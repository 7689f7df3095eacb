"""Write a formula down, as its rows say, with no more brackets than it needs."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from autograd.base.kinds import AlongAxes
from autograd.base.text import SMALL, entries, extent, number, shape_text
from autograd.show.formulas.formula import Formula, Name, Tangent
from autograd.show.render import printable

# How tightly a piece of text holds together.
LOGIC, COMPARISON, SUM, SIGNED, PRODUCT, POWER, ATOM = range(7)
Piece = tuple[str, int]

STRENGTHS = {
    sign: strength
    for signs, strength in [("∧∨", LOGIC), ("<≤=>≥≠", COMPARISON), ("+−", SUM), ("·/@", PRODUCT)]
    for sign in signs
}
MAX_TERMS = 6
_RAISED = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


class Notation:
    """Plain text. A subclass overrides the methods below `piece` to write another language."""

    def __init__(self, most_terms: float = MAX_TERMS) -> None:
        self.most_terms = most_terms  # of a longer sum, those in the middle are left out

    def write(self, formula: Formula, numbers: bool = False, at_least: int = LOGIC) -> str:
        """The formula in symbols, or with the `numbers` put in, bracketed if it binds too weakly.

        >>> x = Formula(-3.0, "x")
        >>> TEXT.write(1 - x * x), TEXT.write(1 - x * x, numbers=True)
        ('1 − x²', '1 − (−3)²')
        """
        text, strength = self.piece(formula, numbers)
        return self.bracket(text) if strength < at_least else text

    def piece(self, formula: Formula, numbers: bool) -> Piece:
        op, args = formula.op, formula.args
        if op is None:
            if formula.name is not None and not numbers:
                is_label = isinstance(formula.name, str)
                return self.name(formula.name), _strength(formula.name) if is_label else POWER
            if formula.shape:
                return self.value(formula.value if np.any(formula.value) else 0), ATOM
            if isinstance(formula.value, bool | np.bool_):
                return self.words(str(formula.value)), ATOM
            text = number(formula.value)
            strength = SUM if text.startswith("−") else PRODUCT if "e" in text else ATOM
            return self.value(formula.value), strength
        if op.sign == "/":
            return self.fraction(args[0], args[1], numbers)
        if op.sign == "^":
            return self.power(self.write(args[0], numbers, ATOM), args[1], numbers), POWER
        if op.sign and op.variadic:
            return self.terms([self.write(x, numbers) for x in args]), SUM
        if op.sign and len(args) == 1:
            return self.sign(op.sign) + self.write(args[0], numbers, PRODUCT), SIGNED
        if op.sign:
            return self.infix(op.sign, args[0], args[1], numbers)
        return self.applied(formula, numbers)

    def applied(self, formula: Formula, numbers: bool) -> Piece:
        """An op that has no sign: by its row's template, or else as a call."""
        op: Any = formula.op
        args, template = formula.args, op.written
        if callable(template):
            template = template(*(x.value for x in args), **formula.params)
        if template == "{0}":
            return self.piece(args[0], numbers)
        if template is None:
            parts = self.shortened([self.write(x, numbers) for x in args])
            return self.call(op.name, parts + [self.words(x) for x in _settings(formula)]), ATOM

        def filled(term: str) -> str:
            parts = re.split(r"\{(\d+)\}", term)
            for at in range(1, len(parts), 2):
                is_enclosed = parts[at - 1].endswith(("(", "[", "|", ", "))
                least = LOGIC if is_enclosed else POWER if parts[at + 1][:1] == " " else ATOM
                parts[at] = self.write(args[int(parts[at])], numbers, least)
            return "".join(x if at % 2 else self.literal(x) for at, x in enumerate(parts))

        signs = [STRENGTHS[x] for x in re.findall(r" (.) ", template) if x in STRENGTHS]
        strength = min(signs, default=POWER if template.endswith("ᵀ") else ATOM)
        return self.terms([*map(filled, template.split(" + "))]), strength

    def infix(self, sign: str, left: Formula, right: Formula, numbers: bool) -> Piece:
        strength = STRENGTHS.get(sign, LOGIC)
        first = self.write(left, numbers, LOGIC if _leads_with_minus(left, numbers) else strength)
        regroups = sign == "·" and right.op is not None and right.op.sign == sign and not numbers
        second = self.write(right, numbers, strength if regroups else strength + 1)
        if second.startswith(self.sign("−")) and strength >= SUM:
            second = self.bracket(second)
        elif strength < SUM and right.op is None:
            second = self.write(right, numbers)
        return f"{first} {self.between(sign, left, right)} {second}", strength

    def terms(self, terms: list[str]) -> str:
        others = [self.bracket(x) if x.startswith(self.sign("−")) else x for x in terms[1:]]
        return " + ".join(self.shortened([terms[0], *others]))

    def shortened(self, parts: list[str]) -> list[str]:
        is_short = len(parts) <= self.most_terms
        return parts if is_short else [*parts[:2], self.sign("…"), parts[-1]]

    def name(self, name: Name) -> str:
        if isinstance(name, str):
            return printable(name)
        d = "d" if isinstance(name, Tangent) else "∂"
        return f"{d}{self.symbol(name[0])}/{d}{self.symbol(name[1])}"

    def symbol(self, label: str) -> str:
        return self.name(label) if _strength(label) == ATOM else self.bracket(self.name(label))

    def value(self, x: Any) -> str:
        if np.ndim(x) == 0 or 0 < x.size <= SMALL:
            return entries(x) if np.ndim(x) else number(x)
        return f"[shape {shape_text(x.shape)}: {extent(x)}]"

    def words(self, text: str) -> str:
        return printable(text)

    def sign(self, sign: str) -> str:
        return sign

    def between(self, sign: str, left: Formula, right: Formula) -> str:
        return self.sign(sign)

    def bracket(self, text: str) -> str:
        return f"({text})"

    def fraction(self, top: Formula, bottom: Formula, numbers: bool) -> Piece:
        return self.infix("/", top, bottom, numbers)

    def power(self, base: str, exponent: Formula, numbers: bool) -> str:
        text = self.write(exponent, numbers)
        if text.removeprefix("−").isdecimal():
            return base + text.translate(_RAISED)
        return f"{base}^{self.write(exponent, numbers, ATOM)}"

    def literal(self, text: str) -> str:
        """A piece of a template."""
        return text

    def call(self, function: str, arguments: list[str]) -> str:
        return f"{printable(function)}({', '.join(arguments)})"


class Matrices(Notation):
    """Plain text in which a matrix that is too long for one line has a line for each row."""

    def value(self, x: Any) -> str:
        text = super().value(x)
        if len(text) <= 48 or np.ndim(x) < 2 or x.size > SMALL or not x.size:
            return text
        width = max(len(number(entry, 3)) for entry in x.flat)
        aligned: Any = {"all": lambda entry: number(entry, 3).rjust(width)}
        return np.array2string(x, 10_000, separator=", ", formatter=aligned, threshold=SMALL)


TEXT, MATRICES, SUMS = Notation(), Matrices(), Notation(most_terms=10)


def _strength(label: Name) -> int:
    """A label that reads as a formula needs brackets, or the square of `a+b` would be a+b²."""
    outside = re.sub(r"\([^()]*\)|\[[^][]*]", "_", str(label))
    return LOGIC if re.search(r"[-+−*/·×^@]|[⁰¹²³⁴-⁹ᵀ]$", outside) else ATOM


def _leads_with_minus(formula: Formula, numbers: bool) -> bool:
    """−2 · x and −x / y need no brackets."""
    if formula.op is None:
        return numbers or formula.is_constant
    return formula.op.sign == "−" and len(formula.args) == 1


def _settings(formula: Formula) -> list[str]:
    """The settings that a reader needs: the axes unless it is all of them, or plain numbers."""
    if not isinstance(formula.op, AlongAxes):
        shown = {} if formula.op is None or formula.op.composite else formula.params
        return [f"{name}={x}" for name, x in shown.items() if type(x) in (int, float)]
    axes, ndim = np.atleast_1d(formula.params["axis"]), formula.args[0].ndim
    return ["axis=" + ",".join(str(axis % ndim) for axis in axes)] if 0 < len(axes) < ndim else []
