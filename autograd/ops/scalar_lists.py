"""Operations that turn a list of scalars into one node, so that a neuron is one node and not 2n."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

from autograd.base.kinds import Elementwise
from autograd.base.symbolic import Numeric, Symbolic, is_float
from autograd.ops.elementwise import detach, exp, log, maximum, where
from autograd.ops.logic import isfinite


def is_scalar_list(items: Any) -> bool:
    """Whether `items` is a non-empty list or tuple of numbers and `Value`s."""
    return isinstance(items, list | tuple) and len(items) > 0 and all(map(_is_number, items))


def _is_number(x: Any) -> bool:
    if isinstance(x, Symbolic) and x._level < 0:  # it may stand for an np.float64
        x = x._frozen()
    return is_float(x) or isinstance(x, float | int)


def _total(*terms: Numeric) -> Numeric:
    return sum(terms[1:], terms[0])


def _dot(*factors: Numeric) -> Numeric:
    """The inputs are w₁ … wₙ, x₁ … xₙ and, if their number is odd, a bias."""
    n = len(factors) // 2
    bias = factors[-1] if len(factors) % 2 else 0.0
    return sum(map(operator.mul, factors[:n], factors[n:]), bias)


def _dot_rule(g: Numeric, out: Numeric, *factors: Numeric) -> list[Numeric]:
    n = len(factors) // 2
    shares = [g * partner for partner in factors[n : 2 * n] + factors[:n]]
    if len(factors) % 2:
        shares.append(g)
    return shares


def _dot_written(*factors: Numeric) -> str:
    n, has_bias = divmod(len(factors), 2)
    return " + ".join([f"{{{i}}} · {{{n + i}}}" for i in range(n)] + [f"{{{2 * n}}}"] * has_bias)


def _log_total_exp(*terms: float) -> float:
    top = max(terms)
    if not math.isfinite(top):
        return math.nan if any(map(math.isnan, terms)) else top
    return top + math.log(sum(math.exp(term - top) for term in terms))


def _log_total_exp_rule(g: Numeric, out: Numeric, *terms: Numeric) -> list[Numeric]:
    weights = [exp(term - out) for term in terms]
    scaled = g / total(*weights)  # the total is 1, but for what rounding took from a huge `out`
    return [scaled * weight for weight in weights]


def _log_total_exp_of_arrays(*terms: Numeric) -> Numeric:
    top = detach(functools.reduce(maximum, terms))
    top = where(isfinite(top), top, 0.0)
    return top + log(_total(*(exp(term - top) for term in terms)))


# fmt: off
total = Elementwise("Σ", _total, _total, lambda g, out, *terms: [g] * len(terms),
    variadic=True, overflows=True, sign="+")
weighted_total = Elementwise("dot", _dot, _dot, _dot_rule,
    variadic=True, overflows=True, written=_dot_written)
log_total_exp = Elementwise("logΣexp", _log_total_exp, _log_total_exp_of_arrays,
    _log_total_exp_rule, variadic=True, composite=True)
# fmt: on
