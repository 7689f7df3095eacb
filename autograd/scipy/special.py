"""`scipy.special`. Its ufuncs take nodes as they are; these few are not ufuncs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special as _special

from autograd.base.symbolic import Numeric
from autograd.interop.operands import array, inexact
from autograd.numpy.passing import for_nodes, passing_to
from autograd.ops import elementwise, logic, reductions

__getattr__ = passing_to(_special, globals())


@for_nodes(_special.logsumexp)
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """log Σ b·eᵃ without overflow."""
    a = inexact(a)
    if b is None and not return_sign:
        return reductions.logsumexp(a, axis, keepdims)
    a, b = np.broadcast_arrays(a, np.ones((), a.dtype) if b is None else array(b))
    top = elementwise.detach(np.max(np.where(b != 0, a, -np.inf), axis, keepdims=True))
    top = np.where(np.isfinite(top), top, 0.0)
    weights = np.exp(a - top)
    total = np.sum(
        b * np.where((b == 0) & ~np.isfinite(weights), 0.0, weights), axis, keepdims=True
    )
    result, sign = np.log(abs(total) if return_sign else total) + top, np.sign(total)
    if not keepdims:
        result, sign = np.squeeze(result, axis), np.squeeze(sign, axis)
    return (result, sign) if return_sign else result


@for_nodes(_special.softmax)
def softmax(x: Any, axis: Any = None) -> Numeric:
    """eˣ / Σ eˣ, over all entries unless `axis` is given."""
    return reductions.softmax(inexact(x), axis)


@for_nodes(_special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Numeric:
    """x − logsumexp(x), over all entries unless `axis` is given."""
    return reductions.log_softmax(inexact(x), axis)


@for_nodes(_special.polygamma)
def polygamma(n: Any, x: Any) -> Numeric:
    """The n-th derivative of the digamma function, (−1)ⁿ⁺¹ n! ζ(n + 1, x)."""
    n, x = np.asarray(n), inexact(x)
    order = np.maximum(n, 1) + 1.0
    higher = (-1.0) ** order * _special.gamma(order) * _special.zeta(order, x)
    return np.where(n == 0, _special.digamma(x), higher)


@for_nodes(_special.multigammaln)
def multigammaln(a: Any, d: int) -> Numeric:
    """log Γ_d(a) = d (d − 1) / 4 · log π + Σⱼ log Γ(a − j/2), for j below d."""
    a = inexact(a)
    if not logic.everywhere(a > (d - 1) / 2):
        raise ValueError(f"multigammaln needs a > (d − 1) / 2, which is {(d - 1) / 2}")
    return d * (d - 1) / 4 * math.log(math.pi) + sum(_special.gammaln(a - j / 2) for j in range(d))


@for_nodes(_special.factorial)
def factorial(n: Any) -> Numeric:
    """Γ(n + 1), and 0 for negative n."""
    n = inexact(n)
    return np.where(n < 0, 0.0, _special.gamma(n + 1))
