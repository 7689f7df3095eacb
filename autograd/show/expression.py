"""Build a graph from text such as `(x + y) * z`. The text is parsed, and never run."""

from __future__ import annotations

import ast
import math
import operator
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

import autograd
from autograd.graph.node import Node

_FUNCTION_NAMES = (
    "abs arccos arccosh arcsin arcsinh arctan arctanh cos cosh erf exp expm1 floor leaky_relu log "
    "log1p relu sigmoid sign sin sinh softplus sqrt step tan tanh"
)
# Each function, and how many arguments it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(autograd, name), 1) for name in _FUNCTION_NAMES.split()},
    "arctan2": (autograd.arctan2, 2),
    "hypot": (autograd.hypot, 2),
    "max": (autograd.maximum, 2),
    "min": (autograd.minimum, 2),
    "maximum": (autograd.maximum, 2),
    "minimum": (autograd.minimum, 2),
    "clip": (autograd.clip, 3),
    "where": (autograd.where, 3),
}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: autograd.add, ast.Sub: autograd.subtract, ast.Mult: autograd.multiply,
    ast.Div: autograd.divide, ast.Pow: autograd.power,
    ast.USub: autograd.negative, ast.UAdd: lambda x: x,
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
        unicodedata.normalize("NFKC", name): autograd.Value(x, name) for name, x in values.items()
    }
    result = None
    try:
        for statement in ast.parse(text.strip().replace("^", "**").replace("−", "-")).body:
            result = _run(statement, scope)
    except SyntaxError as error:
        raise ValueError(f"cannot read {text!r}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise ValueError("the expression is too long or too deeply nested") from None
    if not isinstance(result, Node):
        raise ValueError(f"{text!r} does not depend on any variable, so it has no gradient")
    return result if result.label or "f" in scope else result.named("f")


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
                raise ValueError(f"unknown function {name}; choose from {', '.join(FUNCTIONS)}")
            function, count = FUNCTIONS[name]
            if len(arguments) != count:
                raise ValueError(f"{name} takes {count} argument(s), not {len(arguments)}")
            return function(*(_evaluate(argument, scope) for argument in arguments))
    raise _not_allowed(tree)


def _not_allowed(tree: ast.AST) -> ValueError:
    return ValueError(
        f"{ast.unparse(tree)!r} is not allowed: use numbers, variables, + - * / **, comparisons "
        "and functions such as tanh(x)"
    )
