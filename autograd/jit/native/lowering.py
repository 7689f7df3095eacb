"""The machine form of each elementwise primitive. Loops over arrays and scalar batches share it."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from autograd.jit.native import vector_math
from autograd.jit.native.emit import Lanes
from autograd.jit.program.simplify import DType

IN_C_LIBRARY = {name: name for name in ("tan", "sinh", "cosh", "hypot")} | {
    "**": "pow", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2",
    "arcsinh": "asinh", "arccosh": "acosh", "arctanh": "atanh",
}  # fmt: skip
IN_SERIES = ("exp", "expm1", "tanh", "log", "log1p", "sin", "cos", "erf")
# The time of the slow ones, in additions.
COSTS = dict.fromkeys(IN_SERIES, 25) | dict.fromkeys(IN_C_LIBRARY, 200)
COSTS |= {"/": 10, "sqrt": 15, "logaddexp": 50}


def _logaddexp(x: Lanes, y: Lanes) -> Any:
    gap = (x == y).select(0, abs(x - y))  # also for two infinities
    return (x > y).select(x, y) + vector_math.log1p(vector_math.exp(-gap))


# name: (the kinds of dtype that it takes, the instructions)
LOWERING: dict[str, tuple[str, Callable[..., Any]]] = {
    "+": ("fiu", operator.add),
    "-": ("fiu", operator.sub),
    "*": ("fiu", operator.mul),
    "/": ("f", operator.truediv),
    "*+": ("f", lambda x, y, z: x * y + z),
    "neg": ("fi", operator.neg),
    "abs": ("fi", abs),
    "<": ("fiub", operator.lt),
    "<=": ("fiub", operator.le),
    ">": ("fiub", operator.gt),
    ">=": ("fiub", operator.ge),
    "==": ("fiub", operator.eq),
    "!=": ("fiub", operator.ne),
    "&": ("iub", operator.and_),
    "|": ("iub", operator.or_),
    "~": ("b", lambda x: x ^ True),
    "isnan": ("f", lambda x: x != x),
    "isfinite": ("f", lambda x: abs(x) < math.inf),
    "where": ("fiub", Lanes.select),
    "maximum": ("fiu", lambda x, y: ((x > y) | (x != x)).select(x, y)),
    "minimum": ("fiu", lambda x, y: ((x < y) | (x != x)).select(x, y)),
    "sign": ("fi", lambda x: (x > 0).select(1, (x < 0).select(-1, abs(x)))),
    "sqrt": ("f", lambda x: x.intrinsic("sqrt")),
    "logaddexp": ("f", _logaddexp),
    **{n: ("f", operator.methodcaller("intrinsic", n)) for n in ("floor", "ceil", "trunc", "rint")},
    **{n: ("f", getattr(vector_math, n)) for n in IN_SERIES},
    **{n: ("f", functools.partial(vector_math.from_c, c)) for n, c in IN_C_LIBRARY.items()},
}


def can_lower(name: str, dtype: DType) -> bool:
    return name in LOWERING and dtype.kind in LOWERING[name][0]


def is_elementwise(name: str) -> bool:
    return name in LOWERING or name == "astype"


def lower(name: str, args: Sequence[Lanes], dtype: DType) -> Lanes:
    """Write the instructions for one op, whose result has the given dtype."""
    return args[0].astype(dtype) if name == "astype" else LOWERING[name][1](*args)
