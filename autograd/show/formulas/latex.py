"""LaTeX: the notation for formulas, a column of equations, and a whole document with its graph."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd.base.text import SMALL, number
from autograd.show.formulas.formula import Formula, Name, Tangent
from autograd.show.formulas.notation import ATOM, POWER, Notation, Piece
from autograd.show.render import printable

_SIGNS = {
    "−": "-", "·": r"\cdot", "@": r"\,", "≤": r"\le", "≥": r"\ge", "≠": r"\ne",
    "¬": r"\lnot ", "∧": r"\land", "∨": r"\lor", "…": r"\dots", "+=": r"\mathrel{+}=",
    "×": r"\times", "∞": r"\infty", "∂": r"\partial", "Σ": r"\Sigma", "ᵀ": r"^\top",
    "ℓ": r"\ell", "∇": r"\nabla", "′": "'",
}  # fmt: skip
_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi "
    "ρrho σsigma τtau υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma "
    "ΦPhi ΨPsi ΩOmega"
)
_LETTERS = {word[0]: f"\\{word[1:]}" for word in _GREEK.split()}
_TEMPLATES = {"exp": "e^{{{0}}}", "sigmoid": r"\sigma\left({0}\right)", "sqrt": r"\sqrt{{{0}}}"}
_TEMPLATES["outer"] = r"{0} \otimes {1}"
_SCRIPTS = {"_": "₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖₗₘₙₜₓ", "^": "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁱʲᵏˡⁿᵗᴸ"}
_IN_TEXT = str.maketrans(
    {character: f"\\{character}" for character in "{}$&#%_"}
    | {
        x: f"${at}{{{unicodedata.normalize('NFKC', x).replace('−', '-')}}}$"
        for at, characters in _SCRIPTS.items()
        for x in characters
    }
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    | {"-": "-{}", "'": r"\textquotesingle{}", "`": r"\textasciigrave{}", "\n": " "}
    | {sign: f"${command}$" for sign, command in (_SIGNS | _LETTERS).items() if sign > "~"}
)
# \working{left}{right} is an equation whose further lines hang. \shrunk is the picture's.
_WORKING = r"""\raggedright \lineskip=5pt \lineskiplimit=3pt \parskip=2pt
\def\fitted#1{\shrunk{\dimexpr\linewidth-7em\relax}{\textheight}{$#1$}}
\def\working#1#2{\setbox0\hbox{$\displaystyle#1$}\hangindent=6em
  \noindent\hskip\ifdim\wd0<4em \dimexpr4em-\wd0\relax\else0pt\fi\box0 $\displaystyle{}#2$\par}
"""


class Latex(Notation):
    r"""Mathematics for amsmath.

    >>> print(LATEX.write(1 / (1 + Formula(2.0, "x1") ** 2)))
    \frac{1}{1 + {x_{1}}^{2}}
    """

    def name(self, name: Name, fraction: str = r"\frac{{{}}}{{{}}}") -> str:
        if not isinstance(name, str):
            d = "d" if isinstance(name, Tangent) else r"\partial"
            return fraction.format(*(f"{d} {self.symbol(part)}" for part in name))
        if simple := re.fullmatch(rf"([a-zA-Z{''.join(_LETTERS)}])([0-9]*|\[[0-9, ]+\])", name):
            letter, digits = simple[1], simple[2].strip("[]")
            return _LETTERS.get(letter, letter) + (f"_{{{digits}}}" if digits else "")
        return self.words(name)

    def value(self, x: Any) -> str:
        if np.ndim(x) == 0:
            return self.numeral(number(x))
        if x.ndim > 2 or max(x.shape) > 10 or not 0 < x.size <= SMALL:
            return self.words(super().value(x))
        return bracketed(np.reshape([self.numeral(number(e, 3)) for e in x.flat], x.shape))

    def numeral(self, text: str) -> str:
        """What `number` wrote, as mathematics. Anything else stays text."""
        if not re.fullmatch(r"−?([\d.]+(e−?\d+)?|∞)", text):
            return self.words(text)
        text = re.sub("e(.*)", r"×10^{\1}", text)
        return re.sub("[−×∞]", lambda sign: self.sign(sign[0]) + " " * (sign[0] == "×"), text)

    def words(self, text: str) -> str:
        return rf"\text{{{printable(text).translate(_IN_TEXT)}}}"

    def sign(self, sign: str) -> str:
        return _SIGNS.get(sign, sign)

    def between(self, sign: str, left: Formula, right: Formula) -> str:
        return r"\odot" if sign == "·" and left.shape and right.shape else self.sign(sign)

    def bracket(self, text: str) -> str:
        return rf"\left({text}\right)"

    def fraction(self, top: Formula, bottom: Formula, numbers: bool) -> Piece:
        return rf"\frac{{{self.write(top, numbers)}}}{{{self.write(bottom, numbers)}}}", POWER

    def power(self, base: str, exponent: Formula, numbers: bool) -> str:
        return f"{{{base}}}^{{{self.write(exponent, numbers)}}}"

    def applied(self, formula: Formula, numbers: bool) -> Piece:
        if template := _TEMPLATES.get(getattr(formula.op, "name", "")):
            text = template.format(*(self.write(x, numbers) for x in formula.args))
            return text, POWER if "^" in template else ATOM
        return super().applied(formula, numbers)

    def literal(self, text: str) -> str:
        parts = re.split("( [·@] |ᵀ)", text)
        signs = {" · ": r" \cdot ", " @ ": r" \, ", "ᵀ": r"^\top ", "": "", "|": "|"}
        return "".join(signs[x] if x in signs else self.words(x) for x in parts)

    def call(self, function: str, arguments: list[str]) -> str:
        name = self.words(function)
        return rf"\mathop{{{name}}}\mathopen{{}}{self.bracket(', '.join(arguments))}"


class Breakable(Latex):
    """For `paragraphs`. A line may break between words, and an array shrinks to fit it."""

    def words(self, text: str) -> str:
        return r"\allowbreak".join(map(super().words, re.split(r"(?<= )(?=\S)", text)))

    def value(self, x: Any) -> str:
        return rf"\fitted{{{super().value(x)}}}" if np.ndim(x) else super().value(x)


LATEX, BREAKABLE = Latex(), Breakable()


def bracketed(entries: Any) -> str:
    """A matrix, or a vector as a tuple: in a product it may be a row or a column."""
    if entries.ndim == 1:
        return LATEX.bracket(r",\; ".join(entries))
    return r"\begin{bmatrix}" + r" \\ ".join(map(" & ".join, entries)) + r"\end{bmatrix}"


def aligned(steps: Iterable[Sequence[tuple[str, str]]]) -> str:
    """The lines of some steps as one `align*`, with a little space between the steps."""
    blocks = (" \\\\\n".join(f"  {left} &{right}" for left, right in lines) for lines in steps)
    return "\\begin{align*}\n" + " \\\\[1ex]\n".join(blocks) + "\n\\end{align*}"


def paragraphs(steps: Iterable[Sequence[tuple[str, str]]]) -> str:
    """The same lines for a page of any width, where `align*` would run into the margin."""
    blocks = ("\n".join(rf"\working{{{a}}}{{{b}}}" for a, b in lines) for lines in steps)
    return _WORKING + "\n\\smallskip\n".join(blocks)


def document(body: str) -> str:
    """A page that compiles as it is. Scripts beyond Latin and Greek need LuaLaTeX and a font."""
    preamble = r"""\documentclass{article}
\usepackage{iftex}
\ifPDFTeX \else \usepackage{fontspec} \fi
\usepackage[margin=1.5cm]{geometry}
\usepackage{amsmath, graphicx, tikz}
\begin{document}
\small"""
    return "\n\n".join([preamble, body, "\\end{document}\n"])
