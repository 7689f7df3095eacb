"""`scipy.linalg`, with SciPy's signatures and defaults, which often differ from NumPy's."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg as _linalg

from autograd.base.symbolic import Numeric
from autograd.interop.arranging import rearranged
from autograd.interop.linalg import matrix, on_columns
from autograd.interop.operands import array
from autograd.interop.table import Function, no_rule
from autograd.numpy.passing import for_nodes, passing_to
from autograd.ops import linalg as rows
from autograd.ops.linalg import T

__getattr__ = passing_to(_linalg, globals())


_HINTS = ("check_finite", "overwrite_a", "overwrite_b", "driver", "lapack_driver")


def _without_hints(theirs: Function) -> Callable[[Function], Function]:
    """`for_nodes`, less the options that only tune SciPy's work. Here a NaN goes through."""

    def decorate(ours: Function) -> Function:
        known = (*inspect.signature(ours).parameters, *_HINTS)

        @functools.wraps(ours)
        def call(*args: Any, **options: Any) -> Any:
            if unknown := [name for name in options if name not in known]:
                raise no_rule(f"scipy.linalg's option {', '.join(unknown)}")
            return ours(*args, **{name: x for name, x in options.items() if name not in _HINTS})

        return for_nodes(theirs)(call)

    return decorate


def _symmetric(a: Numeric, lower: bool) -> Numeric:
    below = np.tri(a.shape[-1], dtype=bool)
    return np.where(below if lower else below.T, a, T(a))


@_without_hints(_linalg.solve)
def solve(
    a: Any, b: Any, lower: bool = False, *, assume_a: str | None = None, transposed: bool = False
) -> Numeric:
    """a⁻¹ b. If `assume_a` says that `a` is symmetric, only one triangle is read."""
    a = matrix(a)
    if assume_a in ("pos", "positive definite"):
        return cho_solve(cho_factor(a, lower), b)
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        a = _symmetric(a, lower)
    elif assume_a not in (None, "gen", "general"):
        raise no_rule(f"scipy.linalg.solve with assume_a={assume_a!r}")
    return on_columns(rows.solve, T(a) if transposed else a, b)


@_without_hints(_linalg.solve_triangular)
def solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Numeric:
    """a⁻¹ b from one triangle of `a`, or a⁻ᵀ b with `trans`."""
    a = matrix(a)
    if unit_diagonal:
        a = np.where(np.eye(a.shape[-1], dtype=bool), 1.0, a)
    if {"N": 0, "T": 1, "C": 2}.get(trans, trans):
        a, lower = T(a), not lower
    return on_columns(functools.partial(rows.solve_triangular, lower=bool(lower)), a, b)


@_without_hints(_linalg.cholesky)
def cholesky(a: Any, lower: bool = False) -> Numeric:
    """The upper triangle U with UᵀU = a, or with `lower`, its transpose."""
    return np.linalg.cholesky(matrix(a), upper=not lower)


@_without_hints(_linalg.cho_factor)
def cho_factor(a: Any, lower: bool = False) -> tuple[Numeric, bool]:
    """Cholesky's factor, as `cho_solve` takes it. The other triangle keeps the entries of `a`."""
    a = matrix(a)
    return cholesky(a, lower) + (np.triu(a, 1) if lower else np.tril(a, -1)), lower


@_without_hints(_linalg.cho_solve)
def cho_solve(c_and_lower: Any, b: Any) -> Numeric:
    """a⁻¹ b from the Cholesky factor of `a`."""
    factor, lower = c_and_lower

    def twice(low: Numeric, b: Numeric) -> Numeric:
        return rows.solve_triangular(T(low), rows.solve_triangular(low, b, True), False)

    return on_columns(twice, matrix(factor) if lower else T(matrix(factor)), b)


@_without_hints(_linalg.eigh)
def eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    subset_by_index: Any = None,
) -> Any:
    """The w and v with a v = w b v, for symmetric `a` and positive definite `b`.

    An eigenvector's sign is arbitrary, and may differ from SciPy's.
    """
    a = _symmetric(matrix(a), lower)
    if b is not None:
        low = np.linalg.cholesky(_symmetric(matrix(b), lower))
        a = rows.solve_triangular(low, T(rows.solve_triangular(low, a, True)), True)
    w, v = (np.linalg.eigvalsh(a), None) if eigvals_only else np.linalg.eigh(a)
    first, last = (0, w.shape[-1] - 1) if subset_by_index is None else subset_by_index
    if not 0 <= first <= last < w.shape[-1]:
        raise ValueError(f"subset_by_index must lie in 0 … {w.shape[-1] - 1}, and be in order")
    if v is None:
        return w[..., first : last + 1]
    v = v[..., first : last + 1]
    return w[..., first : last + 1], v if b is None else rows.solve_triangular(T(low), v, False)


@for_nodes(_linalg.eigvalsh)
def eigvalsh(a: Any, b: Any = None, **options: Any) -> Numeric:
    """The eigenvalues of `eigh` alone."""
    return eigh(a, b, eigvals_only=True, **options)


@_without_hints(_linalg.inv)
def inv(a: Any) -> Numeric:
    """a⁻¹"""
    return np.linalg.inv(matrix(a))


@_without_hints(_linalg.det)
def det(a: Any) -> Numeric:
    """The determinant, in float64."""
    return np.linalg.det(matrix(a).astype(np.float64))


@_without_hints(_linalg.pinv)
def pinv(a: Any, *, rtol: Any = None) -> Numeric:
    """The pseudo-inverse."""
    return np.linalg.pinv(array(a), rtol=rtol)


@_without_hints(_linalg.lstsq)
def lstsq(a: Any, b: Any, cond: float | None = None) -> tuple[Numeric, ...]:
    """The x that minimises ‖a x − b‖, the sum of squares, and the rank and singular values."""
    x, squares, rank, s = np.linalg.lstsq(array(a), array(b), cond or float(np.finfo(float).eps))
    return x, squares[0] if x.ndim == 1 and squares.size else squares, rank, s


@_without_hints(_linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """U, s and Vᵀ with a = U diag(s) Vᵀ."""
    return np.linalg.svd(array(a), full_matrices, compute_uv)  # type: ignore[call-overload]


@_without_hints(_linalg.svdvals)
def svdvals(a: Any) -> Numeric:
    """The singular values."""
    return svd(a, compute_uv=False)


@_without_hints(_linalg.qr)
def qr(a: Any, *, mode: str = "full") -> Any:
    """Q and R with a = Q R. A tall matrix needs `mode="economic"`."""
    a = matrix(a, square=False)
    if mode != "economic" and (mode != "full" or a.shape[-2] > a.shape[-1]):
        raise TypeError(f"this qr has a derivative for mode='economic', but not {mode!r}")
    return np.linalg.qr(a)


@_without_hints(_linalg.norm)
def norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """As `np.linalg.norm`."""
    return np.linalg.norm(array(a), ord, axis, keepdims)


@for_nodes(_linalg.expm)
def expm(A: Any) -> Numeric:
    """The matrix exponential, Σ Aᵏ / k!"""
    return rows.expm(matrix(A))


@for_nodes(_linalg.block_diag)
def block_diag(*arrs: Any) -> Numeric:
    """The matrices along a diagonal, with zeros beside them."""
    return rearranged(_linalg.block_diag, *arrs)


@for_nodes(_linalg.toeplitz)
def toeplitz(c: Any, r: Any = None) -> Numeric:
    """The matrix with constant diagonals whose first column is `c`, and first row `r`."""
    return rearranged(_linalg.toeplitz, *(x for x in (c, r) if x is not None))
