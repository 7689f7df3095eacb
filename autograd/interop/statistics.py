"""NumPy's sums, means and spreads."""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd.base.symbolic import Numeric
from autograd.interop.operands import array, cast, common_dtype, inexact, numbers, outline
from autograd.interop.table import FUNCTIONS, Function, implements
from autograd.ops import logic, reductions, shapes
from autograd.ops.indexing import ARRAY, scatter


def _masked(a: Numeric, where: Any, otherwise: Any) -> Numeric:
    if where is True:
        return a
    return np.where(np.broadcast_to(array(where), a.shape), a, cast(otherwise, a.dtype))


def _total(reduce: Function, combine: Function, neutral: int) -> Function:
    def total(
        a: Numeric,
        axis: Any = None,
        dtype: Any = None,
        out: None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Numeric:
        result = cast(reduce(_masked(cast(a, dtype), where, neutral), axis, keepdims), dtype)
        return result if initial is None else combine(result, cast(initial, result.dtype))

    return total


def _extreme(reduce: Function, combine: Function) -> Function:
    def extreme(
        a: Numeric,
        axis: Any = None,
        out: None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Numeric:
        if initial is None:
            if where is not True:
                raise ValueError("a maximum or minimum with `where` needs `initial` too")
            return reduce(a, axis, keepdims)
        if not a.size:
            return np.full(np.sum(outline(a), axis, keepdims=keepdims).shape, initial, a.dtype)
        return combine(reduce(_masked(a, where, initial), axis, keepdims), cast(initial, a.dtype))

    return extreme


def _count(a: Numeric, where: Any, axis: Any, keepdims: bool) -> Numeric:
    return cast(np.sum(np.broadcast_to(array(where), a.shape), axis, keepdims=keepdims), a.dtype)


@implements(np.mean)
def mean(
    a: Numeric,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Numeric:
    a = inexact(cast(a, dtype))
    if where is True:
        return cast(reductions.mean(a, axis, keepdims), dtype)
    total = np.sum(a, axis, keepdims=keepdims, where=where)
    return cast(total / _count(a, where, axis, keepdims), dtype)


def _spread(reduce: Function, from_variance: Function) -> Function:
    def spread(
        a: Numeric,
        axis: Any = None,
        dtype: Any = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        correction: float | None = None,
    ) -> Numeric:
        a, ddof = inexact(cast(a, dtype)), ddof if correction is None else correction
        if where is True:
            return cast(reduce(a, axis, keepdims, ddof), dtype)
        deviations = _masked(a - mean(a, axis, keepdims=True, where=where), where, 0)
        freedom = np.maximum(_count(a, where, axis, keepdims) - ddof, 0)
        return from_variance(np.sum(deviations**2, axis, keepdims=keepdims) / freedom)

    return spread


def _skipping_nan(function: Function) -> Function:
    def skipping(
        a: Numeric, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, **ddof: float
    ) -> Numeric:
        return function(a, axis, dtype, keepdims=keepdims, where=a == a, **ddof)

    return skipping


def _extreme_skipping_nan(function: Function, worst: float) -> Function:
    def skipping(a: Numeric, axis: Any = None, out: None = None, keepdims: bool = False) -> Numeric:
        if a.dtype.kind != "f":
            return function(a, axis, keepdims=keepdims)
        best = function(np.where(a == a, a, worst), axis, keepdims=keepdims)
        return np.where(np.any(a == a, axis, keepdims=keepdims), best, np.nan)

    return skipping


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Numeric:
    a = array(a)
    if weights is None:
        result = mean(a, axis, keepdims=keepdims)
        total = np.asarray(shapes.size_of(a, shapes.from_end(axis, a)), result.dtype)
    else:
        dtype = common_dtype(inexact(a), array(weights))
        a, weights = cast(a, dtype), _spread_over(a, cast(weights, dtype), axis)
        total = np.sum(weights, axis, keepdims=keepdims)
        result = np.sum(a * weights, axis, keepdims=keepdims) / total
    return (result, np.broadcast_to(total, result.shape).copy()) if returned else result


def _spread_over(a: Numeric, weights: Numeric, axis: Any) -> Numeric:
    if weights.shape == a.shape:
        return weights
    if axis is None or weights.shape != tuple(a.shape[one] for one in np.ravel(axis)):
        raise ValueError(
            f"shapes {a.shape} and {weights.shape} do not fit np.average: "
            "give a weight for each entry, or for each place along `axis`"
        )
    weights = np.reshape(weights, weights.shape + (1,) * (a.ndim - weights.ndim))
    return np.moveaxis(weights, range(np.size(axis)), axis)


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
) -> Numeric:
    parts = [cast(x, np.float64) for x in (m, y) if x is not None]
    if any(x.ndim > 2 for x in parts):
        raise ValueError("np.cov takes vectors or matrices")
    x = np.vstack([x if rowvar or x.ndim < 2 else x.T for x in parts])
    repeats, trust = (
        np.ones(x.shape[1]) if w is None else inexact(w) for w in (fweights, aweights)
    )
    weights, lost = repeats * trust, (0 if bias else 1) if ddof is None else ddof
    freedom = np.sum(weights) - lost * np.sum(weights * trust) / np.sum(weights)
    x = x - average(x, 1, weights, keepdims=True)
    return np.squeeze((x * weights) @ x.T / np.maximum(freedom, 0.0))


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Numeric:
    c = cov(x, y, rowvar)
    if not c.ndim:
        return c / c
    spread = np.sqrt(np.diagonal(c))
    r = c / spread[:, None] / spread
    # Rounding may take r just past ±1. Cutting that off must not cut the gradient.
    return r + (np.clip(r, -1.0, 1.0) - r).detach()


@implements(np.bincount)
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Numeric:
    counts = np.bincount(bins := numbers(x), minlength=minlength)
    if weights is None:
        return counts
    if np.shape(weights) != np.shape(bins):
        raise ValueError(f"np.bincount needs a weight for each of {len(bins)} entries")
    return scatter(cast(weights, np.float64), np.asarray(bins), key=(ARRAY,), shape=counts.shape)


def _question(op: Function) -> Function:
    return lambda a, axis=None, out=None, keepdims=False: op(a, axis=axis, keepdims=keepdims)


_largest, _smallest = _extreme(reductions.max, np.maximum), _extreme(reductions.min, np.minimum)

# fmt: off
FUNCTIONS.update({
    np.sum: _total(reductions.sum, np.add, 0), np.prod: _total(reductions.prod, np.multiply, 1),
    np.max: _largest, np.amax: _largest, np.min: _smallest, np.amin: _smallest,
    np.var: _spread(reductions.var, np.positive), np.std: _spread(reductions.std, np.sqrt),
    np.ptp: lambda a, axis=None, out=None, keepdims=False:
        _largest(a, axis, keepdims=keepdims) - _smallest(a, axis, keepdims=keepdims),
    np.cumsum: lambda a, axis=None, dtype=None, out=None:
        cast(reductions.cumsum(cast(a, dtype), axis), dtype),
    np.cumprod: lambda a, axis=None, dtype=None, out=None:
        cast(reductions.cumprod(cast(a, dtype or np.cumprod(a.dtype.type(1)).dtype), axis), dtype),
    np.nansum: _skipping_nan(np.sum), np.nanprod: _skipping_nan(np.prod),
    np.nanmean: _skipping_nan(np.mean), np.nanvar: _skipping_nan(np.var),
    np.nanstd: _skipping_nan(np.std), np.nanmax: _extreme_skipping_nan(np.max, -np.inf),
    np.nanmin: _extreme_skipping_nan(np.min, np.inf),
    np.any: _question(logic.any_true), np.all: _question(logic.all_true),
    np.argmax: _question(logic.argmax), np.argmin: _question(logic.argmin),
    np.count_nonzero: lambda a, axis=None, *, keepdims=False:
        np.sum(a != 0, axis, keepdims=keepdims),
})
# fmt: on
