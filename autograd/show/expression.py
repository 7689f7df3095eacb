"""Build a graph from text such as `(x + y) * z`. The text is parsed, and never run."""

from __future__ import annotations

import ast
import functools
import math
import operator
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from autograd.graph.node import Node
from autograd.graph.operators import METHODS
from autograd.graph.value import Value
from autograd.ops import elementwise as ops

_LEFT_OUT = (ops.identity, ops.negative, ops.gelu)  # the last needs SciPy, unlike the playground
# Each function, and how many arguments it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{op.name: (op, len(op.rules)) for op in METHODS if op.rules and op not in _LEFT_OUT},
    "leaky_relu": (ops.leaky_relu, 1),
    "ln": (ops.log, 1),
    "σ": (ops.sigmoid, 1),
    "step": (ops.step, 1),
    "max": (ops.maximum, 2),
    "min": (ops.minimum, 2),
    "clip": (ops.clip, 3),
    "where": (ops.where, 3),
}
_TOO_DEEP = "the expression is too long or too deeply nested"
_CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}
# What our own pictures and textbooks write, as Python does.
_SIGNS = {"^": "**", "÷": "/", "≤": "<=", "≥": ">=", "≠": "!=", "√": "sqrt", "⁄": "/"}
_AS_PYTHON = str.maketrans(_SIGNS | dict.fromkeys("·⋅∙×∗", "*") | dict.fromkeys("−–—‐", "-"))
_RAISED = "[⁰¹²³⁴-⁹⁺⁻⁽⁾ⁿⁱʰ-ʸˡˢˣᵃ-ᵛᶜᶠᶻ]+"
_PRODUCT = "a product needs its *, as in 2*x"
# For text that Python cannot read, the first pattern that is found gives the advice.
_ADVICE = {
    r"\w\([\w, ]*\) *=(?!=)": "name a result without its arguments, as in f = x^2",
    rf"\b({'|'.join(FUNCTIONS)}) +\w": "a function needs brackets, as in sin(x)",
    r"\blambda\b": "lambda is a word of Python's; write λ or lam",
    r"\b\d[\d.]*(?![\d.]|[eE][-+]?\d)[\w(]|\) *[\w(]|\w +[\w(]": _PRODUCT,
    r"[-+*/=<>,]$": "something must follow the last sign",
    r"\|": "write abs(x) for |x|",
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: ops.add, ast.Sub: ops.subtract, ast.Mult: ops.multiply,
    ast.Div: ops.divide, ast.Pow: ops.power,
    ast.USub: ops.negative, ast.UAdd: lambda x: x,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip


def build(text: str, values: Mapping[str, float]) -> Node:
    """The graph of an expression. `q = x + y; f = q * z` names the parts, and `^` is a power.

    >>> build("(x + y) * z", {"x": -2, "y": 5, "z": -4}).data
    -12.0
    """
    # Python's parser normalises names in this way, so that µ and μ are one variable.
    scope: dict[str, Any] = {
        unicodedata.normalize("NFKC", name): Value(x, name) for name, x in values.items()
    }
    result = evaluate(text, scope)
    if not isinstance(result, Node):
        raise ValueError(f"{text!r} does not depend on any variable, so it has no gradient")
    return result if result.label or "f" in scope else result.named("f")


def evaluate(text: str, scope: dict[str, Any]) -> Any:
    """The last statement's result, from numbers or nodes. Named parts are added to `scope`."""
    result = None
    try:
        for statement in _parse(text):
            result = _run(statement, scope)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    return result


def variables(text: str) -> list[str]:
    """The names that need a value, in the order in which they are written.

    >>> variables("q = w * sin(x); pi * q + b")
    ['w', 'x', 'b']
    """
    free, known = dict[str, None](), set(_CONSTANTS)
    for statement in _parse(text):
        parts = list(ast.walk(statement))
        called = [part.func for part in parts if isinstance(part, ast.Call)]
        names = [part for part in parts if isinstance(part, ast.Name) and part not in called]
        names.sort(key=lambda name: (name.lineno, name.col_offset))
        free |= {n.id: None for n in names if isinstance(n.ctx, ast.Load) and n.id not in known}
        known |= {name.id for name in names}
    return list(free)


@functools.lru_cache(maxsize=1)  # a plot evaluates one text at many points
def _parse(text: str) -> list[ast.stmt]:
    code = re.sub("[¼-¾⅐-⅞]", r"(\g<0>)", re.sub(_RAISED, r"^(\g<0>)", text.strip()))
    code = unicodedata.normalize("NFKC", re.sub(r"√ *([\w.]+\b(?!\())", r"√(\1)", code))
    try:
        return ast.parse(code := code.translate(_AS_PYTHON)).body
    except SyntaxError as error:
        advice = (words for pattern, words in _ADVICE.items() if re.search(pattern, code))
        raise ValueError(f"cannot read {text!r}: {next(advice, error.msg)}") from None
    except (RecursionError, MemoryError):
        raise ValueError(_TOO_DEEP) from None


def _run(statement: ast.stmt, scope: dict[str, Any]) -> Any:
    match statement:
        case ast.Expr(value):
            return _evaluate(value, scope)
        case ast.Assign([ast.Name(name)], value):
            result = scope[name] = _evaluate(value, scope)
            return result.named(name) if isinstance(result, Node) and not result.label else result
    raise _not_allowed(statement)


def _evaluate(tree: ast.expr, scope: dict[str, Any]) -> Any:
    match tree:
        case ast.Constant(int() | float() as number):
            return float(str(number + 0))  # by way of text, a huge integer gives inf
        case ast.Name(name):
            if name not in scope and name not in _CONSTANTS:
                raise ValueError(f"{name} has no value; give it one, as in {name}=1.5")
            return scope.get(name, _CONSTANTS.get(name))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(operand, scope))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
            type(op) in _OPERATORS
        ):
            return _OPERATORS[type(op)](_evaluate(left, scope), _evaluate(right, scope))
        case ast.Call(ast.Name(name), arguments, []):
            if name not in FUNCTIONS:
                choices = f"write {name}*(…) for a product, or choose from {', '.join(FUNCTIONS)}"
                raise ValueError(f"unknown function {name}; {choices}")
            function, count = FUNCTIONS[name]
            if len(arguments) != count:
                raise ValueError(f"{name} takes {count} argument(s), not {len(arguments)}")
            return function(*(_evaluate(argument, scope) for argument in arguments))
        case ast.Call(ast.Constant() | ast.BinOp() | ast.UnaryOp() | ast.Call(), [_]):
            raise ValueError(f"cannot read {ast.unparse(tree)!r}: {_PRODUCT}")
    raise _not_allowed(tree)


def _not_allowed(tree: ast.AST) -> ValueError:
    return ValueError(
        f"{ast.unparse(tree)!r} is not allowed: use numbers, variables, + - * / **, comparisons "
        "and functions such as tanh(x)"
    )
