"""NumPy's functions that sort and search."""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic
from autograd.interop.operands import array, cast, inexact, numbers, on_numbers, outline
from autograd.interop.table import FUNCTIONS, Function, implements, no_rule
from autograd.ops import logic, shapes
from autograd.ops.indexing import index


@implements(np.argsort)
def argsort(
    a: Numeric, axis: int | None = -1, kind: Any = None, *, stable: bool | None = None
) -> Numeric:
    return logic.argsort(a, axis=axis, kind=kind, stable=stable)


@implements(np.sort)
def sort(
    a: Numeric, axis: int | None = -1, kind: Any = None, *, stable: bool | None = None
) -> Numeric:
    return np.take_along_axis(a, argsort(a, axis, kind, stable=stable), axis)


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left") -> Numeric:
    np.searchsorted(outline(a), 0, side)  # type: ignore[call-overload]
    return bisection(array(a), array(v), side=side)


def _bisected(a: Any, v: Any, side: Any) -> Numeric:
    """On all of `v` at once. It is written in rows so that it compiles."""
    if not (isinstance(a, Symbolic) or isinstance(v, Symbolic)):
        return np.searchsorted(a, v, side)
    passed = np.zeros(np.shape(v), np.intp)
    for bit in reversed(range(a.size.bit_length())):
        ahead = passed + (1 << bit)
        entry = index(a, np.minimum(ahead, a.size) - 1)
        is_behind = _precedes(entry, v) if side == "left" else np.logical_not(_precedes(v, entry))
        passed = np.where((ahead <= a.size) & is_behind, ahead, passed)
    return passed


bisection = Primitive("searchsorted", _bisected, composite=True, discrete=True)


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Numeric:
    np.digitize(0, numbers(bins))  # for its checks
    bins, side = array(bins), "left" if right else "right"
    if bins.size and bins[-1] < bins[0]:
        return len(bins) - searchsorted(bins[::-1], x, side)
    return searchsorted(bins, x, side)


def _precedes(x: Numeric, y: Numeric) -> Numeric:
    return (x < y) | ((y != y) & (x == x))  # NaN is sorted last


def _sorted_lines(a: Numeric, axes: tuple[int, ...]) -> Numeric:
    """`a` with these axes merged into a first one, and sorted along it."""
    lines = np.moveaxis(a, axes, range(len(axes)))
    return np.sort(np.reshape(lines, (shapes.size_of(a, axes), *lines.shape[len(axes) :])), 0)


@implements(np.quantile)
def quantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Numeric:
    if method != "linear":
        raise no_rule(f"NumPy's quantile with method={method!r}")
    a, levels = array(a), inexact(q)
    if not logic.everywhere((levels >= 0) & (levels <= 1)):
        raise ValueError("a quantile is between 0 and 1, and a percentile between 0 and 100")
    dtype = np.quantile(np.zeros(1, a.dtype), q if type(q) is float else outline(levels)).dtype
    axes = shapes.from_end(axis, a)
    lines = _sorted_lines(a, axes)
    place, last = levels * (len(lines) - 1), len(lines) - 1
    below = cast(np.floor(place), np.intp)
    low, high = index(lines, below), index(lines, np.minimum(below + 1, last))
    part = cast(np.reshape(place - below, levels.shape + (1,) * (lines.ndim - 1)), dtype)
    between = np.where(part < 0.5, low + (high - low) * part, high - (high - low) * (1 - part))
    result = np.where(np.isnan(lines[-1]), lines[-1], between)
    return np.expand_dims(result, axes) if keepdims else result


@implements(np.percentile)
def percentile(a: Any, q: Any, *args: Any, **kwargs: Any) -> Numeric:
    return np.quantile(a, (q if type(q) in (int, float) else array(q)) / 100, *args, **kwargs)


@implements(np.median)
def median(
    a: Any,
    axis: Any = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Numeric:
    a, axes = inexact(a), shapes.from_end(axis, a)
    lines = _sorted_lines(a, axes)
    middle = np.mean(lines[(len(lines) - 1) // 2 : len(lines) // 2 + 1], 0)
    result = np.where(np.isnan(lines[-1]), lines[-1], middle)
    return np.expand_dims(result, axes) if keepdims else result


def _question(function: Function) -> Function:
    return lambda *args, **kwargs: on_numbers(function, *args, **kwargs)


# fmt: off
_QUESTIONS: tuple[Any, ...] = (
    np.nonzero, np.flatnonzero, np.argwhere, np.argpartition, np.isin, np.lexsort,
    np.nanargmax, np.nanargmin, np.linalg.matrix_rank,
)
# fmt: on
FUNCTIONS.update({function: _question(function) for function in _QUESTIONS})
