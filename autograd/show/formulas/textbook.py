"""Rules as a textbook writes them, for the rows whose own are arranged for range or for speed.

They are for show alone. A step uses one only where it gives the number that the engine found.
"""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable
from typing import Any

from autograd.base.kinds import Reduction
from autograd.base.primitive import Primitive
from autograd.ops import windows
from autograd.ops.elementwise import divide, exp, log, sigmoid, sqrt, where
from autograd.ops.reductions import _kept, _normalize_rule, averaged, running_sum, summed
from autograd.ops.shapes import along, size_of
from autograd.ops.special import beta, digamma, gamma, ndtr
from autograd.show.formulas.formula import Formula

# Where no short form holds, these go by name: their kernels would teach nothing.
BY_NAME = {"prod", "cumprod", "cholesky", "expm", "pinv", "moments"}
BY_NAME |= {"conv_transpose2d", "correlate2d", "spread2d"}
_LINEAR = {"linear": 2, "conv2d": 2, "conv_transpose2d": 2, "correlate2d": 2}  # in so many inputs
_LINEAR |= {"mean": 1, "avg_pool2d": 1, "max_unpool2d": 1, "spread2d": 1}


class _ForShow(Primitive):
    custom = True  # which keeps it out of the table of rows


_outer = _ForShow(
    "outer",
    lambda a, b: a[..., :, None] * b[..., None, :],
    lambda g, y, a, b: (g * b[..., None, :]).sum(-1),
    lambda g, y, a, b: (g * a[..., None]).sum(-2),
    composite=True,
)
_at_maxima = _ForShow(
    "at_maxima",
    windows._at_winners,
    lambda g, y, t, x, window: windows.max_unpool2d(g, x, window=window),
    composite=True,
)
_PI = Formula(math.pi, "π")
_LOG_2, _LOG_10 = (Formula(math.log(x), None, log, [Formula(x)]) for x in (2.0, 10.0))


def _normal(x: Any) -> Any:
    return exp(-(x**2) / 2) / sqrt(2 * _PI)


def _deviations(x: Any, axis: Any) -> Any:
    return x - averaged(x, axis=axis, keepdims=True)


def _transposed(x: Any) -> Any:
    return x.swapaxes(-1, -2)


def _from_the_end(x: Any, axis: int) -> Any:
    backwards = along(axis, slice(None, None, -1))
    return running_sum(x[backwards], axis=axis)[backwards]


# The slope by the last input, or by each, given the result y and the inputs.
_SLOPES: dict[str, Callable[..., Any]] = {
    "arcsin": lambda y, x: 1 / sqrt(1 - x**2),
    "arccos": lambda y, x: -1 / sqrt(1 - x**2),
    "arctan2": lambda y, a, b: [b / (a**2 + b**2), -a / (a**2 + b**2)],
    "arcsinh": lambda y, x: 1 / sqrt(x**2 + 1),
    "arccosh": lambda y, x: 1 / sqrt(x**2 - 1),
    "arctanh": lambda y, x: 1 / (1 - x**2),
    "log2": lambda y, x: 1 / (x * _LOG_2),
    "log10": lambda y, x: 1 / (x * _LOG_10),
    "logaddexp": lambda y, a, b: [sigmoid(a - b), sigmoid(b - a)],
    "logΣexp": lambda y, *terms: [exp(x - y) for x in terms],
    "erf": lambda y, x: 2 / sqrt(_PI) * exp(-(x**2)),
    "erfc": lambda y, x: -2 / sqrt(_PI) * exp(-(x**2)),
    "erfi": lambda y, x: 2 / sqrt(_PI) * exp(x**2),
    "erfcx": lambda y, x: 2 * x * y - 2 / sqrt(_PI),
    "erfinv": lambda y, x: sqrt(_PI) / 2 * exp(y**2),
    "erfcinv": lambda y, x: -sqrt(_PI) / 2 * exp(y**2),
    "dawsn": lambda y, x: 1 - 2 * x * y,
    "gelu": lambda y, x: ndtr(x) + x * _normal(x),
    "ndtr": lambda y, x: _normal(x),
    "log_ndtr": lambda y, x: _normal(x) / ndtr(x),
    "ndtri": lambda y, x: sqrt(2 * _PI) * exp(y**2 / 2),
    "rgamma": lambda y, x: -y * digamma(x),
    "binom": lambda y, n, k: [
        y * (digamma(n + 1) - digamma(n - k + 1)),
        y * (digamma(n - k + 1) - digamma(k + 1)),
    ],
    "gammainc": lambda y, a, x: x ** (a - 1) * exp(-x) / gamma(a),
    "gammaincc": lambda y, a, x: -(x ** (a - 1)) * exp(-x) / gamma(a),
    "betainc": lambda y, a, b, x: x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b),
    "mse": lambda y, a, b: [2 * (a - b) / a.size, 2 * (b - a) / a.size],
    "prod": lambda y, x, axis: y / x,
    "norm": lambda y, x, axis: x / y,
    "var": lambda y, x, axis, ddof: 2 * _deviations(x, axis) / (size_of(x, axis) - ddof),
    "std": lambda y, x, axis, ddof: _deviations(x, axis) / ((size_of(x, axis) - ddof) * y),
}
# What is sent back for the gradient g, by the input's position.
_SHARES: dict[tuple[str, int], Callable[..., Any]] = {
    ("relu", 0): lambda g, y, x: where(x > 0, g, 0.0),
    ("max", 0): lambda g, y, x, **at: where(x == _kept(y, **at), _kept(g, **at), 0.0),
    ("min", 0): lambda g, y, x, **at: where(x == _kept(y, **at), _kept(g, **at), 0.0),
    ("max_unpool2d", 0): lambda g, y, h, x, window: _at_maxima(g, x, window=window),
    ("cumprod", 0): lambda g, y, x, axis: _from_the_end(g * y, axis) / x,
    ("linear", 1): lambda g, y, x, w, b: _outer(g, x) if x.ndim == 1 else _transposed(g) @ x,
}
# The same for a product with a vector, by the position and by which factors are vectors.
_WITH_VECTORS: dict[tuple[int, ...], Callable[..., Any]] = {
    (0, False, True): lambda g, y, a, b: _outer(g, b),
    (1, False, True): lambda g, y, a, b: _transposed(a) @ g if a.ndim == 2 else g[..., None] * a,
    (0, True, False): lambda g, y, a, b: b @ g if b.ndim == 2 else (b * g[..., None, :]).sum(-1),
    (1, True, False): lambda g, y, a, b: _outer(a, g),
}
# The result's tangent, for the tangent t of an input.
_TANGENTS: dict[tuple[str, int], Callable[..., Any]] = {
    ("softmax", 0): lambda t, y, x, axis: y * (t - summed(y * t, axis=axis, keepdims=True)),
    ("log_softmax", 0): lambda t, y, x, axis: t - summed(exp(y) * t, axis=axis, keepdims=True),
    ("cumprod", 0): lambda t, y, x, axis: y * running_sum(t / x, axis=axis),
    ("normalize", 0): lambda t, y, x, w, b, **at: _normalize_rule(t, y, x, 1.0, b, **at)[0] * w,
    ("inv", 0): lambda t, y, x: -y @ t @ y,
    ("max_pool2d", 0): lambda t, y, x, window: _at_maxima(t, x, window=window),
}


def textbook(definition: Formula, position: int, forward_mode: bool) -> Primitive | None:
    """The op with a textbook's rule for the input at `position`, if that differs from its own."""
    row: Any = definition.op
    op, count = copy.copy(row), len(definition.args)

    def linear(t: Any, y: Any, *inputs: Any, **settings: Any) -> Any:
        without_bias = [*inputs[:2], *[0.0] * (count - 2)]
        return row(*without_bias[:position], t, *without_bias[position + 1 :], **settings)

    push = linear if position < _LINEAR.get(row.name, 0) else _TANGENTS.get((row.name, position))
    rule = _SHARES.get((row.name, position))
    if row.name == "@" and not forward_mode:
        rule = _WITH_VECTORS.get((position, *(x.ndim == 1 for x in definition.args)))
    elif row.name in _SLOPES:
        rule = functools.partial(_times_slope, row, position)
    if forward_mode and push:
        op.push_forward = lambda ts, y, inputs, settings: push(ts[position], y, *inputs, **settings)
    elif rule:
        op.rules, op.variadic = [rule] * count, False
    else:
        return None
    return None if row.custom else op


def _times_slope(row: Primitive, position: int, g: Any, y: Any, *inputs: Any, **at: Any) -> Any:
    if isinstance(row, Reduction):
        keepdims = at.pop("keepdims")
        g, y = (_kept(x, at["axis"], keepdims) for x in (g, y))
    slope = _SLOPES[row.name](y, *inputs, **at)
    slope = slope[position] if isinstance(slope, list) else slope
    return g * slope.args[0] / slope.args[1] if slope.op is divide else g * slope
