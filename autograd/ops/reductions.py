"""Operations along axes: sums, extremes, spreads and the softmax family."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from autograd.base.kinds import AlongAxes, Reduction
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic, shape_of
from autograd.ops import kernels, scalar_lists
from autograd.ops.cusps import with_cusp
from autograd.ops.elementwise import TIE, absolute, detach, exp, log, sqrt, where
from autograd.ops.logic import isfinite, isnan
from autograd.ops.shapes import (
    Axes,
    Shape,
    along,
    broadcast,
    cast,
    from_end,
    joined,
    operand,
    ravel,
    reshaped,
    size_of,
)


def _kept(reduced: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    """A reduction's result, or its gradient, with the reduced axes back in at length 1."""
    if keepdims or not axis:
        return reduced
    shape = list(shape_of(reduced))
    for position in reversed(axis):
        shape.insert(len(shape) + 1 + position, 1)
    return reshaped(reduced, shape=tuple(shape))


def _sum_rule(g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    if isinstance(g, np.generic):  # as at the start of every pass from a loss
        return broadcast.array(g, shape_of(x))
    spread = _kept(g, axis, keepdims) if shape_of(g) else g
    return broadcast(spread, shape=shape_of(x))


def _extreme_rule(g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    winners = (x == _kept(out, axis, keepdims)) | isnan(x)
    ties = summed(cast(winners, dtype=out.dtype), axis=axis, keepdims=True)
    return where(winners, _kept(g, axis, keepdims) / ties, 0.0)


def _prod_rule(g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    share = _sum_rule(g, out, x, axis, keepdims)
    for one in axis:
        share = share * _product_of_others(x, one)
        x = product(x, axis=(one,), keepdims=True)
    return share


def _product_of_others(x: Numeric, axis: int) -> Numeric:
    """For each entry, the product of all the others. out / x would fail wherever x has a zero."""
    length = x.shape[axis]
    if length < 2:
        return np.ones(x.shape, x.dtype)
    if length % 2:
        one = np.ones(x[along(axis, slice(1))].shape, x.dtype)
        return _product_of_others(joined(x, one, axis=axis), axis)[along(axis, slice(length))]
    front, back = x[along(axis, slice(length // 2))], x[along(axis, slice(length // 2, None))]
    other_pairs = _product_of_others(front * back, axis)
    return joined(other_pairs * back, other_pairs * front, axis=axis)


def peak(x: Numeric, axis: Shape, otherwise: float) -> Numeric:
    """The maximum where it is finite and not 0: a constant to shift or scale by."""
    if size_of(x) == 0:
        return otherwise
    top = detach(largest(x, axis=axis, keepdims=True))
    return where(isfinite(top) & (top != 0), top, otherwise)


def _dropped(kept: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    """The inverse of `_kept`."""
    shape = shape_of(kept)
    remaining = tuple(n for a, n in enumerate(shape, -len(shape)) if a not in axis)
    return kept if keepdims else _unboxed(reshaped(kept, shape=remaining))


def _unboxed(x: Numeric) -> Numeric:
    """A NumPy scalar in place of an array without axes, as NumPy's reductions give."""
    return x[()] if type(x) is ndarray and not x.ndim else x


def _centered(x: Numeric, axis: Shape) -> Numeric:
    shifted = x - peak(x, axis, 0.0)  # so that equal entries give exact zeros
    return shifted - averaged(shifted, axis=axis, keepdims=True)


def _freedom(x: Numeric, axis: Shape, ddof: float) -> float:
    return float(builtins.max(size_of(x, axis) - ddof, 0))


def _mean(x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    total = kernels.total if type(x) is ndarray else summed
    return total(x, axis=axis, keepdims=keepdims) / size_of(x, axis)


def _mean_squared_difference(x: Numeric, y: Numeric) -> Numeric:
    difference = x - y
    if type(difference) is ndarray:
        return np.vdot(difference, difference) / difference.size
    return mean(difference * difference)


def _var(x: Numeric, axis: Shape, keepdims: bool, ddof: float) -> Numeric:
    deviation = _centered(x, axis)
    return summed(deviation * deviation, axis=axis, keepdims=keepdims) / _freedom(x, axis, ddof)


def _norm(x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    scale = peak(absolute(x), axis, 1.0)  # the squares of 1e200 and 1e-200 do not exist
    unit = x / scale
    return _dropped(scale * sqrt(summed(unit * unit, axis=axis, keepdims=True)), axis, keepdims)


def _over_length(g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    """g · x / out, and 0 where out is 0."""
    length, g = _kept(out, axis, keepdims), _kept(g, axis, keepdims)
    share = where(length == 0, 0.0, g * (x / (length + (length == 0))))
    return with_cusp(share, g, length, x)


def _logsumexp(x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    top = peak(x, axis, 0.0)
    return _dropped(top + log(summed(exp(x - top), axis=axis, keepdims=True)), axis, keepdims)


def _softmax(x: Numeric, axis: Shape) -> Numeric:
    weights = exp(x - peak(x, axis, 0.0))
    return weights / summed(weights, axis=axis, keepdims=True)


def _log_softmax(x: Numeric, axis: Shape) -> Numeric:
    shifted = x - peak(x, axis, 0.0)
    return shifted - log(summed(exp(shifted), axis=axis, keepdims=True))


def moments(x: Numeric, axis: Shape) -> tuple[Numeric, Numeric, Numeric]:
    """The mean, x − mean, and the variance, with the reduced axes kept."""
    mean = _mean(x, axis, True)
    centered = x - mean
    return mean, centered, _mean(centered * centered, axis, True)


def _standardized(x: Numeric, axis: Shape, eps: float) -> tuple[Numeric, Numeric]:
    """z = (x − mean) · scale, and scale = 1 / √(variance + eps)."""
    _, centered, variance = moments(x, axis)
    scale = 1 / np.sqrt(variance + eps)
    return centered * scale, scale


def _normalize_rule(
    g: Numeric, out: Numeric, x: Numeric, weight: Numeric, bias: Numeric, axis: Shape, eps: float
) -> list[Numeric]:
    """z keeps its mean and its length, so the gradient loses its parts along 1 and along z."""
    (z, scale), gz = _standardized(x, axis, eps), g * weight
    return [(gz - _mean(gz, axis, True) - z * _mean(gz * z, axis, True)) * scale, g * z, g]


def _cumsum_rule(g: Numeric, out: Numeric, x: Numeric, axis: int) -> Numeric:
    backwards = along(axis, slice(None, None, -1))
    return running_sum(g[backwards], axis=axis)[backwards]


def _cumprod(x: Numeric, axis: int) -> Numeric:
    """By doubling, in log n steps. A rule with out / x would fail wherever x has a zero."""
    if type(x) is ndarray:
        return np.cumprod(x, axis)
    for done in (2**k for k in range((x.shape[axis] - 1).bit_length())):
        later = x[along(axis, slice(done, None))] * x[along(axis, slice(-done))]
        x = joined(x[along(axis, slice(done))], later, axis=axis)
    return x


def _has_ties(extreme: Any) -> Any:
    return lambda x, axis, keepdims: (
        np.sum(x == extreme(x, axis, keepdims=True), axis, keepdims=keepdims) > 1
    )


# fmt: off
summed = Reduction("sum", kernels.total, _sum_rule, moves=True)
averaged = Reduction("mean", _mean,
    lambda g, out, x, axis, keepdims:
        _sum_rule(g / (size_of(x, axis) or 1), out, x, axis, keepdims),
    composite=True)
product = Reduction("prod", np.multiply.reduce, _prod_rule)
largest = Reduction("max", np.maximum.reduce, _extreme_rule, kink=_has_ties(np.max),
    convention=TIE)
smallest = Reduction("min", np.minimum.reduce, _extreme_rule, kink=_has_ties(np.min),
    convention=TIE)
variance = Reduction("var", _var,
    lambda g, out, x, axis, keepdims, ddof:
        _kept(g, axis, keepdims) * (2 * _centered(x, axis) / _freedom(x, axis, ddof)),
    composite=True)
deviation = Reduction("std",
    lambda x, axis, keepdims, ddof:
        _norm(_centered(x, axis), axis, keepdims) / _freedom(x, axis, ddof) ** 0.5,
    lambda g, out, x, axis, keepdims, ddof:
        _over_length(g, out, _centered(x, axis) / _freedom(x, axis, ddof), axis, keepdims),
    composite=True, kink=lambda x, axis, keepdims, ddof: np.ptp(x, axis, keepdims=keepdims) == 0)
length = Reduction("norm", _norm, _over_length,
    composite=True, kink=lambda x, axis, keepdims: np.all(x == 0, axis, keepdims=keepdims))
log_summed_exp = Reduction("logsumexp", _logsumexp,
    lambda g, out, x, axis, keepdims: _kept(g, axis, keepdims) * softmaxed(x, axis=axis),
    composite=True)
mean_squared_error = Primitive("mse", _mean_squared_difference,  # of arrays of one shape
    lambda g, out, x, y: g * (2 / x.size) * (x - y),
    lambda g, out, x, y: g * (2 / x.size) * (y - x),
    composite=True)

running_product = AlongAxes("cumprod", _cumprod, composite=True)
running_sum = AlongAxes("cumsum", np.cumsum, _cumsum_rule, moves=True)
softmaxed: AlongAxes = AlongAxes("softmax", _softmax,
    lambda g, out, x, axis: out * (g - summed(g * out, axis=axis, keepdims=True)),
    composite=True)
log_softmaxed = AlongAxes("log_softmax", _log_softmax,
    lambda g, out, x, axis: g - exp(out) * summed(g, axis=axis, keepdims=True),
    composite=True)
normalized = AlongAxes("normalize",  # BatchNorm and LayerNorm
    lambda x, weight, bias, axis, eps: _standardized(x, axis, eps)[0] * weight + bias,
    _normalize_rule, variadic=True,  # one rule for all three, which finds z once
    composite=True)
# fmt: on


def _reduce(op: Primitive, x: Numeric, axis: Axes, **params: Any) -> Numeric:
    x = x if isinstance(x, Symbolic) else operand(x)
    return op(x, axis=from_end(axis, x), **params)


def _reduce_list(
    on_scalars: Primitive, on_array: Primitive, x: Numeric, axis: Axes, keepdims: bool
) -> Numeric:
    x = list(x) if isinstance(x, Iterator) else x
    if scalar_lists.is_scalar_list(x) and axis in (None, 0, -1) and not keepdims:
        return on_scalars(*x)
    return _reduce(on_array, x, axis, keepdims=keepdims)


def sum(x: Numeric, axis: Axes = None, keepdims: bool = False) -> Numeric:
    """Σ x along `axis`, or over everything. A list of `Value`s gives a single node.

    >>> from autograd import Value
    >>> sum([Value(1.0), Value(2.0), 3.0]).data
    6.0
    """
    return _reduce_list(scalar_lists.total, summed, x, axis, keepdims)


def logsumexp(x: Numeric, axis: Axes = None, keepdims: bool = False) -> Numeric:
    """log Σ eˣ without overflow. A list of `Value`s gives a single node.

    >>> round(logsumexp([1000.0, 1000.0]), 3)
    1000.693
    """
    return _reduce_list(scalar_lists.log_total_exp, log_summed_exp, x, axis, keepdims)


def mean(x: Numeric, axis: Axes = None, keepdims: bool = False) -> Numeric:
    """Σ x / n along `axis`, or over everything."""
    x = list(x) if isinstance(x, Iterator) else x
    if scalar_lists.is_scalar_list(x):
        return sum(x, axis, keepdims) / len(x)
    return _reduce(averaged, x, axis, keepdims=keepdims)


def prod(x: Numeric, axis: Axes = None, keepdims: bool = False) -> Numeric:
    """Π x along `axis`, or over everything. The gradient is exact also where x has zeros."""
    return _reduce(product, x, axis, keepdims=keepdims)


def max(x: Numeric, axis: Axes = None, keepdims: bool = False) -> Numeric:
    """The largest entry along `axis`, or of all. Ties share the gradient evenly."""
    return _reduce(largest, x, axis, keepdims=keepdims)


def min(x: Numeric, axis: Axes = None, keepdims: bool = False) -> Numeric:
    """The smallest entry along `axis`, or of all. Ties share the gradient evenly."""
    return _reduce(smallest, x, axis, keepdims=keepdims)


def var(x: Numeric, axis: Axes = None, keepdims: bool = False, ddof: float = 0) -> Numeric:
    """Σ (x − mean)² / (n − ddof). As in NumPy, the default divides by n.

    >>> float(var([1.0, 3.0]))
    1.0
    """
    return _reduce(variance, x, axis, keepdims=keepdims, ddof=ddof)


def std(x: Numeric, axis: Axes = None, keepdims: bool = False, ddof: float = 0) -> Numeric:
    """√var(x), with gradient 0 where all entries are equal."""
    return _reduce(deviation, x, axis, keepdims=keepdims, ddof=ddof)


def norm(x: Numeric, axis: Axes = None, keepdims: bool = False) -> Numeric:
    """√Σ x² without overflow, with gradient 0 at 0.

    >>> float(norm([3.0, 4.0]))
    5.0
    """
    return _reduce(length, x, axis, keepdims=keepdims)


def cumsum(x: Numeric, axis: int | None = None) -> Numeric:
    """The running sum along `axis`, or of the flattened array."""
    x = ravel(x) if axis is None else operand(x)
    return running_sum(x, axis=from_end(axis, x)[0])


def cumprod(x: Numeric, axis: int | None = None) -> Numeric:
    """The running product along `axis`, or of the flattened array. Zeros are no obstacle."""
    x = ravel(x) if axis is None else operand(x)
    return running_product(x, axis=from_end(axis, x)[0])


def softmax(x: Numeric, axis: Axes = -1) -> Numeric:
    """eˣ / Σ eˣ along `axis`: positive numbers that add up to 1.

    >>> softmax([0.0, 0.0])
    array([0.5, 0.5])
    """
    return _reduce(softmaxed, x, axis)


def log_softmax(x: Numeric, axis: Axes = -1) -> Numeric:
    """x − logsumexp(x) along `axis`: the logarithm of the softmax, without underflow."""
    return _reduce(log_softmaxed, x, axis)
