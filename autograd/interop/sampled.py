"""NumPy's functions of sampled curves: grids, differences, integrals, filters and polynomials."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd.base.symbolic import Numeric
from autograd.interop.operands import array, cast, common_dtype, inexact, on_axis
from autograd.interop.table import implements
from autograd.ops.indexing import index
from autograd.ops.linalg import convolved
from autograd.ops.logic import everywhere


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Numeric:
    precision, parts = common_dtype(start, stop, 1.0), operator.index(num) - bool(endpoint)
    start, stop = np.broadcast_arrays(cast(start, precision), cast(stop, precision))
    counts = np.arange(len(np.empty(num, [])), dtype=precision).reshape((-1,) + (1,) * start.ndim)
    step = (stop - start) / max(parts, 1)
    points = counts * step + start
    if endpoint and parts > 0:
        points = np.where(counts == parts, stop, points)
    if dtype is not None and np.dtype(dtype).kind in "iu":
        points = np.floor(points)
    points = cast(np.moveaxis(points, 0, axis), dtype)
    return (points, step if parts > 0 else np.nan) if retstep else points


@implements(np.logspace)
def logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    if np.ndim(base):
        start, stop, base = np.broadcast_arrays(array(start), array(stop), array(base))
    return np.power(base, linspace(start, stop, num, endpoint))


@implements(np.geomspace)
def geomspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Numeric:
    start, stop = cast(start, np.float64), cast(stop, np.float64)
    if not everywhere((start != 0) & (stop != 0)):
        raise ValueError("a geometric sequence cannot include zero")
    points = start * np.exp(linspace(0.0, np.log(stop / start), num, endpoint))
    counts = np.arange(num).reshape((-1,) + (1,) * (points.ndim - 1))
    return np.where(counts == 0, start, np.where(counts == num - bool(endpoint), stop, points))


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Numeric:
    a = array(a)
    if n < 0:
        raise ValueError(f"np.diff takes differences n ≥ 0 times, but n is {n}; did you mean axis?")
    if n and (prepend is not None or append is not None):
        edge = list(a.shape)
        edge[axis] = 1
        parts = [array(x) for x in (prepend, a, append) if x is not None]
        a = np.concatenate([x if x.ndim else np.broadcast_to(x, edge) for x in parts], axis)
    for _ in range(n):
        later, earlier = on_axis(axis, a, slice(1, None)), on_axis(axis, a, slice(-1))
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Numeric:
    return np.sum(trapezoids(y, x, dx, axis), axis)


def trapezoids(y: Any, x: Any, dx: Any, axis: int) -> Numeric:
    """The area over each interval."""
    y = array(y)
    if x is not None and array(x).ndim == 1:
        dx = np.reshape(diff(x), [-1 if a == axis % y.ndim else 1 for a in range(y.ndim)])
    elif x is not None:
        dx = diff(x, axis=axis)
    return dx * (on_axis(axis, y, slice(1, None)) + on_axis(axis, y, slice(-1))) / 2.0


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Numeric:
    f = array(f) if array(f).dtype.kind == "b" else inexact(f)  # booleans have no differences
    dtype = common_dtype(f, 1.0)
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    spacings = list(map(inexact, varargs or [1.0]))
    if len(spacings) == 1 and not spacings[0].ndim:
        spacings *= len(axes)
    if len(spacings) != len(axes) or edge_order not in (1, 2):
        raise ValueError("np.gradient takes a spacing for each axis, and an edge_order of 1 or 2")
    slopes = tuple(
        cast(np.moveaxis(_slopes(np.moveaxis(f, one, -1), spacing, edge_order), -1, one), dtype)
        for one, spacing in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(f: Numeric, spacing: Numeric, edge_order: int) -> Numeric:
    """Along the last axis, the slope of the parabola through each point and its neighbours."""
    count = f.shape[-1]
    if count <= edge_order or spacing.shape not in ((), (count,)):
        raise ValueError(
            f"np.gradient needs over {edge_order} points and a step or their coordinates, "
            f"but got {count} points and a spacing of shape {spacing.shape}"
        )
    h = diff(spacing) if spacing.ndim else np.broadcast_to(spacing, count - 1)
    a, b, span = h[:-1], h[1:], h[:-1] + h[1:]

    def weighted(part: slice, *weights: Numeric) -> Numeric:
        thirds = (f[..., :-2], f[..., 1:-1], f[..., 2:])
        return sum(w[part] * x[..., part] for w, x in zip(weights, thirds, strict=True))

    if spacing.ndim:
        inner = weighted(slice(None), -b / (a * span), (b - a) / (a * b), a / (b * span))
    else:  # the point itself drops out, also if it is NaN
        inner = (f[..., 2:] - f[..., :-2]) / span
    if edge_order == 1:
        first, last = diff(f[..., :2]) / h[0], diff(f[..., -2:]) / h[-1]
    else:
        first = weighted(slice(1), -(a + span) / (a * span), span / (a * b), -a / (b * span))
        last = weighted(slice(-1, None), b / (a * span), -span / (a * b), (b + span) / (b * span))
    return np.concatenate([first, inner, last], -1)


@implements(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Numeric:
    x, xp, fp = (cast(z, np.float64) for z in (x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(f"np.interp needs xp and fp of one length, not {xp.shape} and {fp.shape}")
    if period is not None:
        period, left, right = abs(period), None, None
        x, xp = x % period, xp % period
        order = np.argsort(xp)
        xp, fp = index(xp, order), index(fp, order)
        xp = np.concatenate([xp[-1:] - period, xp, xp[:1] + period])
        fp = np.concatenate([fp[-1:], fp, fp[:1]])
    below = np.clip(np.searchsorted(xp, x, "right") - 1, 0, max(xp.size - 2, 0))
    above = np.minimum(below + 1, xp.size - 1)
    x0, x1, f0, f1 = (index(z, place) for z in (xp, fp) for place in (below, above))
    slope = (f1 - f0) / (x1 - x0 + (x1 == x0))
    line = f0 + slope * (x - x0)
    # Beside an infinite knot that is ∞ − ∞, and at a jump the later knot counts.
    line = np.where(
        np.isnan(line), np.where((x == x0) | (f0 == f1), f0, f1 + slope * (x - x1)), line
    )
    line = np.where((x == x1) & ((x0 == x1) | np.logical_not(np.isfinite(line))), f1, line)
    line = np.where(x < xp[0], fp[0] if left is None else left, line)
    return np.where(x > xp[-1], fp[-1] if right is None else right, line)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Numeric:
    a, v = sorted((np.atleast_1d(array(x)) for x in (a, v)), key=len, reverse=True)
    if a.ndim != 1 or v.ndim != 1 or not v.size or mode not in ("full", "same", "valid"):
        raise ValueError(
            "np.convolve takes two vectors and the mode 'full', 'same' or 'valid', "
            f"but got shapes {a.shape} and {v.shape} and {mode!r}"
        )
    if mode == "same":
        return convolved(a, v, mode="full")[(v.size - 1) // 2 :][: a.size]
    return convolved(a, v, mode=mode)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Numeric:
    a, v = array(a), array(v)
    return convolve(a, v[::-1], mode) if a.size >= v.size else convolve(v, a[::-1], mode)[::-1]


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Numeric:
    p, x = array(p), array(x)
    value = np.zeros(x.shape, common_dtype(p, x))
    for coefficient in p:
        value = value * x + coefficient
    return value


@implements(np.vander)
def vander(x: Numeric, N: int | None = None, increasing: bool = False) -> Numeric:
    if x.ndim != 1:
        raise ValueError(f"np.vander takes a vector, but the shape is {x.shape}")
    x = cast(x, np.promote_types(x.dtype, int))
    powers = np.arange(x.size if N is None else N, dtype=x.dtype)
    return x[:, None] ** (powers if increasing else powers[::-1])
