"""Write a formula down, with no more brackets than it needs."""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd.base.text import SMALL, entries, extent, number, shape_text
from autograd.ops import elementwise as ops
from autograd.ops import indexing, products, scalar_lists, shapes
from autograd.show.formulas.formula import Formula, Name
from autograd.show.render import printable

# How tightly a piece of text holds together.
LOGIC, COMPARISON, SUM, SIGNED, PRODUCT, POWER, ATOM = range(7)
Piece = tuple[str, int]

INFIX = {
    "+": ("+", SUM), "-": ("−", SUM), "*": ("·", PRODUCT), "/": ("/", PRODUCT), "@": ("@", PRODUCT),
    "<": ("<", COMPARISON), "<=": ("≤", COMPARISON), "==": ("=", COMPARISON),
    ">": (">", COMPARISON), ">=": ("≥", COMPARISON), "!=": ("≠", COMPARISON),
    "&": ("∧", LOGIC), "|": ("∨", LOGIC),
}  # fmt: skip
MAX_TERMS = 6
_RAISED = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


class Notation:
    """Plain text. A subclass overrides the methods below `piece` to write another language."""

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
                return self.name(formula.name), ATOM if isinstance(formula.name, str) else POWER
            if formula.shape:
                return self.value(formula.value), ATOM
            if isinstance(formula.value, bool | np.bool_):
                return self.words(str(formula.value)), ATOM
            text = number(formula.value)
            strength = SUM if text.startswith("−") else PRODUCT if "e" in text else ATOM
            return self.value(formula.value), strength
        if op in (scalar_lists.total, scalar_lists.weighted_total, products.affine):
            return self.terms(_terms_of(formula), numbers), SUM
        if op is ops.divide:
            return self.fraction(args[0], args[1], numbers)
        if op.name in INFIX and not op.custom:
            return self.infix(op.name, args[0], args[1], numbers)
        if op is ops.negative:
            return self.sign("−") + self.write(args[0], numbers, PRODUCT), SIGNED
        if op is ops.power:
            return self.power(self.write(args[0], numbers, ATOM), args[1], numbers), POWER
        if op is shapes.permute and _swaps_last_axes(formula.params["axes"]):
            return self.transposed(self.write(args[0], numbers, ATOM)), POWER
        if op in (ops.identity, shapes.to_scalar):
            return self.piece(args[0], numbers)
        parts = self.shortened([self.write(x, numbers) for x in args])
        if op is indexing.take:
            key = _key_text(formula.params["key"])
            return self.write(args[0], numbers, ATOM) + self.words(key), ATOM
        return self.call(op.name, parts + [self.words(x) for x in _settings(formula)]), ATOM

    def infix(self, name: str, left: Formula, right: Formula, numbers: bool) -> Piece:
        sign, strength = INFIX[name]
        first = self.write(left, numbers, LOGIC if _leads_with_minus(left, numbers) else strength)
        regroups = name == "*" and right.op is ops.multiply and not numbers
        second = self.write(right, numbers, strength if regroups else strength + 1)
        if second.startswith(self.sign("−")) and strength >= SUM:
            second = self.bracket(second)
        elif strength < SUM and right.op is None:
            second = self.write(right, numbers)
        return f"{first} {self.sign(sign)} {second}", strength

    def terms(self, terms: list[Formula], numbers: bool) -> str:
        first, *others = (self.write(term, numbers) for term in terms)
        others = [self.bracket(x) if x.startswith(self.sign("−")) else x for x in others]
        return " + ".join(self.shortened([first, *others]))

    def shortened(self, parts: list[str]) -> list[str]:
        return parts if len(parts) <= MAX_TERMS else [*parts[:2], self.sign("…"), parts[-1]]

    def name(self, name: Name) -> str:
        if isinstance(name, str):
            return printable(name)
        return f"∂{printable(name[0])}/∂{printable(name[1])}"

    def value(self, x: Any) -> str:
        if np.ndim(x) == 0 or 0 < x.size <= SMALL:
            return entries(x) if np.ndim(x) else number(x)
        return f"[shape {shape_text(x.shape)}: {extent(x)}]"

    def words(self, text: str) -> str:
        return printable(text)

    def sign(self, sign: str) -> str:
        return sign

    def bracket(self, text: str) -> str:
        return f"({text})"

    def fraction(self, top: Formula, bottom: Formula, numbers: bool) -> Piece:
        return self.infix("/", top, bottom, numbers)

    def power(self, base: str, exponent: Formula, numbers: bool) -> str:
        text = self.write(exponent, numbers)
        if text.removeprefix("−").isdecimal():
            return base + text.translate(_RAISED)
        return f"{base}^{self.write(exponent, numbers, ATOM)}"

    def transposed(self, base: str) -> str:
        return f"{base}ᵀ"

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


TEXT, MATRICES = Notation(), Matrices()


def _leads_with_minus(formula: Formula, numbers: bool) -> bool:
    """−2 · x and −x / y need no brackets."""
    return formula.op is ops.negative or (formula.op is None and (numbers or formula.is_constant))


def _terms_of(formula: Formula) -> list[Formula]:
    """The terms of the ops that are sums in disguise."""
    args = list(formula.args)
    if formula.op is products.affine:
        product = Formula(None, None, products.matmul, [args[0], args[1].T])
        return [product] if args[2].equals(0) else [product, args[2]]
    if formula.op is scalar_lists.total:
        return args
    n = len(args) // 2
    pairs = zip(args[:n], args[n : 2 * n], strict=True)
    return [Formula(None, None, ops.multiply, pair) for pair in pairs] + args[2 * n :]


def _swaps_last_axes(axes: tuple[int, ...]) -> bool:
    n = len(axes)
    return n > 1 and tuple(axis % n for axis in axes) == (*range(n - 2), n - 1, n - 2)


def _key_text(key: tuple[Any, ...]) -> str:
    def item_text(item: Any) -> str:
        if not isinstance(item, slice):
            return "…" if item is ... else "indices" if item is indexing.ARRAY else str(item)
        bounds = (item.start, item.stop) + (() if item.step is None else (item.step,))
        return ":".join("" if bound is None else str(bound) for bound in bounds)

    return f"[{', '.join(map(item_text, key))}]"


def _settings(formula: Formula) -> list[str]:
    """The settings that a reader needs: which axes, unless it is all of them, and where to."""
    settings = []
    if "axis" in formula.params and not getattr(formula.op, "custom", False):
        axes = np.atleast_1d(formula.params["axis"])
        ndim = max(formula.ndim, formula.args[0].ndim)
        if 0 < len(axes) < ndim:
            settings.append("axis=" + ",".join(str(axis % ndim) for axis in axes))
    if "key" in formula.params and formula.op is indexing.scatter:
        settings.append("at " + _key_text(formula.params["key"]))
    return settings
