"""`np.linalg`: the rows of `ops/linalg.py` under NumPy's signatures, and what follows from them."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.linalg import LinAlgError

from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric, innermost
from autograd.interop.operands import array, cast, common_dtype, inexact
from autograd.interop.table import FUNCTIONS, implements
from autograd.ops import linalg as rows
from autograd.ops import reductions
from autograd.ops.linalg import T
from autograd.ops.logic import everywhere
from autograd.ops.shapes import from_end


class EigResult(NamedTuple):
    eigenvalues: Numeric
    eigenvectors: Numeric


class QRResult(NamedTuple):
    Q: Numeric
    R: Numeric


class SlogdetResult(NamedTuple):
    sign: Numeric
    logabsdet: Numeric


class SVDResult(NamedTuple):
    U: Numeric
    S: Numeric
    Vh: Numeric


def matrix(a: Any, square: bool = True) -> Numeric:
    """`a` as a matrix of floats, or a stack of them."""
    a = inexact(a)
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        raise LinAlgError(f"this needs a {'square ' * square}matrix, but the shape is {a.shape}")
    return a


def on_columns(solver: Any, a: Numeric, b: Any) -> Numeric:
    """`solver(a, b)`, where a vector `b` counts as one column."""
    dtype = common_dtype(a, b := inexact(b))
    if not b.ndim or b.shape[-min(2, b.ndim)] != a.shape[-2]:
        raise ValueError(f"a matrix of shape {a.shape} does not fit a right-hand side {b.shape}")
    a, b = cast(a, dtype), cast(b, dtype)
    return solver(a, b[:, None])[..., 0] if b.ndim == 1 else solver(a, b)


@implements(np.linalg.cholesky)
def cholesky(a: Numeric, *, upper: bool = False) -> Numeric:
    return T(rows.cholesky(T(matrix(a)))) if upper else rows.cholesky(matrix(a))


@implements(np.linalg.eig)
def eig(a: Numeric) -> EigResult:
    a, tracer = matrix(a), current_mode().tracer
    if tracer and innermost(a) is a and np.iscomplexobj(np.linalg.eigvals([[1.0]])):
        raise tracer.refusal("this NumPy makes all results of eig complex; use eigh if you can")
    return EigResult(*rows.eig(a))


@implements(np.linalg.eigh)
def eigh(a: Numeric, UPLO: str = "L") -> EigResult:
    return EigResult(*rows.eigh(matrix(a), UPLO=UPLO.upper()))


@implements(np.linalg.svd)
def svd(a: Numeric, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    a = matrix(a, square=False)
    return SVDResult(*rows.svd(a, full_matrices=full_matrices)) if compute_uv else rows.svdvals(a)


@implements(np.linalg.qr)
def qr(a: Numeric, mode: str = "reduced") -> Any:
    a = matrix(a, square=False)
    m, n = a.shape[-2:]
    if mode not in ("reduced", "r") and not (mode == "complete" and m <= n):
        raise TypeError(f"qr has a derivative for the modes 'reduced' and 'r', but not {mode!r}")
    q, r = rows.qr(a if m >= n else a[..., :m])
    r = r if m >= n else np.concatenate([r, T(q) @ a[..., m:]], -1)
    return r if mode == "r" else QRResult(q, r)


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: float | None = None, *, rtol: Any = 1e-15) -> Numeric:
    a = matrix(a, square=False)
    rounding = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)
    cutoff = float(rcond if rcond is not None else rounding if rtol is None else rtol)
    return rows.pinv(a, cutoff=cutoff)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Numeric, ...]:
    a, b = matrix(a, square=False), inexact(b)
    if a.ndim != 2 or b.ndim > 2:
        raise LinAlgError(f"lstsq takes one matrix, but got shapes {a.shape} and {b.shape}")
    dtype, (m, n), eps = common_dtype(a, b), a.shape, float(np.finfo(float).eps)
    a, b = cast(a, np.float64), cast(b, np.float64)
    cutoff = eps * max(m, n) if rcond is None else eps / 2 if rcond < 0 else rcond
    inverse, s = pinv(a, cutoff), svd(a, compute_uv=False)
    x = on_columns(lambda a, b: inverse @ b, a, b)
    x = x + inverse @ (b - a @ x)  # an explicit inverse loses digits, which this wins back
    kept = s > cutoff * s[0]
    is_determined = m > n and everywhere(kept[-1])
    squares = np.ravel(np.sum((b - a @ x) ** 2, 0)) if is_determined else np.zeros(0)
    return cast(x, dtype), cast(squares, dtype), np.sum(kept, dtype=np.int32), cast(s, dtype)


@implements(np.polyfit)
def polyfit(x: Any, y: Any, deg: int, rcond: float | None = None, *, w: Any = None) -> Numeric:
    x, y = inexact(x), inexact(y)
    rcond = x.size * float(np.finfo(x.dtype).eps) if rcond is None else rcond
    powers, column = np.vander(x, deg + 1), (-1,) + (1,) * (y.ndim - 1)
    if w is not None:
        powers, y = powers * array(w)[:, None], y * np.reshape(array(w), column)
    scale = np.sqrt(np.sum(powers * powers, 0))
    return lstsq(powers / scale, y, rcond)[0] / np.reshape(scale, column)


@implements(np.linalg.matrix_power)
def matrix_power(a: Numeric, n: int) -> Numeric:
    matrix(a)
    if (n := operator.index(n)) < 0:
        return matrix_power(rows.inv(matrix(a)), -n)
    if n < 2:
        return a if n else np.copy(np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape))
    half = matrix_power(a @ a, n // 2)
    return half @ a if n % 2 else half


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Numeric:
    x = inexact(x)
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if ord is None and (axis is None or len(axes) < 3):
        return reductions.norm(x, axes, keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        return _vector_norm(x, ord, axes, keepdims)
    if len(axes) != 2 or ord not in ("fro", "f", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError(f"there is no norm of order {ord!r} over {len(axes)} axes")
    x = np.moveaxis(x, axes, (-2, -1))
    if ord in ("fro", "f"):
        result = reductions.norm(x, (-2, -1))
    elif ord == "nuc":
        result = np.sum(svd(x, compute_uv=False), -1)
    elif abs(ord) == 2:
        result = svd(x, compute_uv=False)[..., 0 if ord > 0 else -1]
    else:
        result = (np.max if ord > 0 else np.min)(np.sum(abs(x), -2 if abs(ord) == 1 else -1), -1)
    return np.expand_dims(result, axes) if keepdims else result


def _vector_norm(x: Numeric, ord: float, axis: Any, keepdims: bool) -> Numeric:
    if ord == 2:
        return reductions.norm(x, axis, keepdims)
    if ord in (0, 1):
        return np.sum(abs(x if ord else np.sign(x)), axis, keepdims=keepdims)
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    sizes = np.where(x < 0, -x, x) if ord > 1 else abs(x)  # such a power has no corner at 0
    scale = reductions.peak(sizes, from_end(axis, x), 1.0) if ord > 0 else 1.0  # against overflow
    total = np.sum((sizes / scale) ** float(ord), axis, keepdims=True)
    at_zero = reductions.norm(x, axis, True) if ord > 0 else math.inf  # for its conventions
    result = np.where(total == 0, at_zero, scale * total ** (1 / ord))
    return result if keepdims else np.squeeze(result, axis)


@implements(np.linalg.vector_norm)
def vector_norm(x: Numeric, *, axis: Any = None, keepdims: bool = False, ord: float = 2) -> Any:
    return _vector_norm(inexact(x), ord, axis, keepdims)


@implements(np.linalg.cond)
def cond(x: Numeric, p: Any = None) -> Numeric:
    if p in (None, 2, -2):
        s = svd(x, compute_uv=False)
        return s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    return norm(x, p, (-2, -1)) * norm(rows.inv(matrix(x)), p, (-2, -1))


# fmt: off
FUNCTIONS.update({
    np.linalg.solve: lambda a, b: on_columns(rows.solve, matrix(a), b),
    np.linalg.inv: lambda a: rows.inv(matrix(a)),
    np.linalg.det: lambda a: rows.det(matrix(a)),
    np.linalg.slogdet: lambda a: SlogdetResult(*rows.slogdet(matrix(a))),
    np.linalg.eigvalsh: lambda a, UPLO="L": rows.eigvalsh(matrix(a), UPLO=UPLO.upper()),
    np.linalg.eigvals: lambda a: eig(a).eigenvalues,
    np.linalg.svdvals: lambda x: svd(x, compute_uv=False),
    np.linalg.matrix_norm: lambda x, *, keepdims=False, ord="fro":
        norm(x, ord, (-2, -1), keepdims),
})
# fmt: on
