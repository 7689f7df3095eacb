"""The table of linear algebra. Each row takes a matrix, or a stack of them in the last two axes.

LAPACK does the forward work, through NumPy. The rules are written in the same rows, so there are
derivatives of every order.

A degenerate decomposition has parts without a derivative. Their rules give NaN, which masks clear
if those parts are not used. If the NaN reaches the gradient, `refuse_degenerate` says why.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from autograd.base.kinds import Elementwise, Product, Stacked
from autograd.base.symbolic import Numeric, dtype_of, zeros_like
from autograd.ops import reductions
from autograd.ops.elementwise import absolute, where
from autograd.ops.logic import everywhere, isfinite
from autograd.ops.shapes import cast, concatenate, expand_dims, swapaxes

SMALL = 48  # up to this size, a general solver is as quick as a triangular one


def T(a: Numeric) -> Numeric:
    return swapaxes(a, -1, -2)


def _each(number: Numeric) -> Numeric:
    """A number for each matrix, shaped to multiply it."""
    return expand_dims(number, (-2, -1))


def _eye(like: Numeric) -> Any:
    return np.eye(like.shape[-1], dtype=like.dtype)


def _triangle(a: Numeric, lower: bool) -> Numeric:
    below = np.tri(a.shape[-1], dtype=bool)
    return where(below if lower else below.T, a, 0.0)


def _halved(a: Numeric) -> Numeric:
    """The lower triangle, with half the diagonal."""
    return _triangle(a, True) * (1 - _eye(a) / 2)


def _folded(g: Numeric) -> Numeric:
    """The gradient for a symmetric matrix of which only the lower triangle is read."""
    return _halved(g + T(g))


def _rounding(dtype: Any, order: int = 1) -> float:
    """The relative rounding error, with a margin that is wider for higher derivatives."""
    margin = 1000.0 if dtype == np.float64 else 30.0
    return margin ** min(order, 2) * float(np.finfo(dtype).eps)


def _trusted(ratio: Numeric, order: int) -> Numeric:
    """1, or NaN if rounding swamps a derivative of this order, which divides by `ratio` as often.

    Its own derivatives are 0 or NaN likewise, so one factor of it guards all orders of a rule.
    """
    return np.where(
        abs(ratio) ** float(order) > _rounding(dtype_of(ratio), order), 0 * ratio + 1, np.nan
    )


def _relative(x: Numeric, scale: Numeric) -> Numeric:
    return x / (scale + (scale == 0))


def solve_triangular(a: Numeric, b: Numeric, lower: bool) -> Numeric:
    """a⁻¹ b from one triangle of `a`. On an upper one, Gauss's method is back substitution."""
    if a.shape[-1] > SMALL:
        return substitute(a, b, lower=lower)
    if lower:
        return solve(_triangle(a, True)[..., ::-1, ::-1], b[..., ::-1, :])[..., ::-1, :]
    return solve(_triangle(a, False), b)


def _substitute(a: Any, b: Any, lower: bool) -> Any:
    from scipy import linalg

    return np.vectorize(
        lambda a, b: linalg.solve_triangular(a, b, lower=lower, check_finite=False),
        [np.result_type(a, b)],
        signature="(n,n),(n,k)->(n,k)",
    )(a, b)


def _expm(a: Any) -> Any:
    from scipy import linalg

    return linalg.expm(a)


def _expm_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    """exp [[A, E], [0, A]] has the derivative of exp(A) along E in its corner."""
    n, zeros = a.shape[-1], np.zeros(a.shape, a.dtype)
    size = reductions.peak(absolute(g), (-2, -1), 1.0)  # a large E would drown A in rounding
    block = concatenate([concatenate([T(a), g / size], -1), concatenate([zeros, T(a)], -1)], -2)
    return expm(block)[..., :n, n:] * size


def _cholesky_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    half_way = solve_triangular(T(out), _halved(T(out) @ g), lower=False)
    return _folded(solve_triangular(T(out), T(half_way), lower=False))


def _pivots(r: Numeric) -> Numeric:
    """How much of each column is independent of those before it, from 0 to 1."""
    return _relative(reductions.sum(r * _eye(r), -2), reductions.max(absolute(r), -2))


def _qr_rule(g: Any, out: Any, a: Numeric) -> Numeric:
    (q, r), (gq, gr) = out, _or_zeros(g, out)
    m = r @ T(gr) - T(gq) @ q
    known = reductions.cumprod(trusted(_pivots(r), order=1), -1)[..., None, :]
    regular = where(isfinite(known), r, _eye(r))
    turned = (gq + q @ (_halved(m) + T(_halved(m)))) * known
    return T(solve_triangular(regular, T(turned), lower=False))


def _or_zeros(g: Any, out: Any) -> list[Numeric]:
    return [zeros_like(x) if gx is None else gx for gx, x in zip(g, out, strict=True)]


# Determinants. By the singular value decomposition, their rules hold for singular matrices too.


def _products_without(s: Numeric, left_out: Any) -> Numeric:
    s = s[(..., *[None] * (left_out.ndim - 1), slice(None))]
    return reductions.prod(where(left_out, 1.0, s), -1)


def _oriented_svd(a: Numeric) -> tuple[Numeric, Numeric, Numeric, Numeric]:
    harmless = np.diag(np.arange(1, a.shape[-1] + 1, dtype=a.dtype))  # svd refuses a NaN
    u, s, vt = svd(where(isfinite(a), a, harmless), full_matrices=False)
    spoiled = 0 * reductions.sum(a, (-2, -1))
    return u, s, vt, _each(np.sign(det(u @ vt)) + spoiled)


def _cofactors(a: Numeric) -> Numeric:
    u, s, vt, sign = _oriented_svd(a)
    return sign * (u * _products_without(s, _eye(a) == 1)[..., None, :]) @ vt


def _cofactors_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    (u, s, vt, sign), eye = _oriented_svd(a), _eye(a)
    pairs = _products_without(s, eye[:, None] + eye > 0) * (1 - eye)
    e = T(u) @ g @ T(vt)
    diagonal = reductions.sum(e * eye, -1, keepdims=True)
    return sign * u @ (eye * (pairs @ diagonal) - pairs * T(e)) @ vt


# Eigenvalues and singular values


def _scaled(w: Numeric) -> Numeric:
    return _relative(w, reductions.max(absolute(w), -1, keepdims=True))


def _gaps(w: Numeric) -> Numeric:
    """wⱼ − wᵢ, and 1 on the diagonal."""
    return w[..., None, :] - w[..., None] + _eye(w)


def _noise(w: Numeric) -> Numeric:
    """How far rounding may have moved each value, relative to the largest."""
    return _rounding(w.dtype) * absolute(_scaled(w)) + 8 * float(np.finfo(w.dtype).eps)


def _ties(w: Numeric) -> Numeric:
    noise = _noise(w)
    return absolute(_gaps(_scaled(w))) <= (noise[..., None] + noise[..., None, :]) / 2


def _shared(g: Numeric, w: Numeric) -> Numeric:
    """diag(g), where tied values share their gradient evenly, as in `max`."""
    ties = cast(_ties(w), dtype=w.dtype) + _eye(w)
    return _eye(w) * (ties @ g[..., None] / reductions.sum(ties, -1, keepdims=True))


def _over_gaps(w: Numeric) -> Numeric:
    """1 / (wⱼ − wᵢ) off the diagonal: how fast a vector turns toward its neighbours."""
    return (1 - _eye(w)) / _gaps(w) * trusted(_gaps(_scaled(w)), order=1)


def _eigh_rule(g: Any, out: Any, a: Numeric, UPLO: str) -> Numeric:
    (w, v), (gw, gv) = out, g
    middle = 0.0 if gw is None else _shared(gw, w)
    if gv is not None:
        middle = middle + _over_gaps(w) * (T(v) @ gv)
    share = _folded(v @ middle @ T(v))
    return share if UPLO == "L" else T(share)


def _eig(a: Any) -> Any:
    w, v = np.linalg.eig(a)  # newer NumPy gives them a complex type even if they are real
    if w.imag.any():
        raise TypeError(
            "this matrix has complex eigenvalues, and a node holds only real numbers. "
            "If it is symmetric, use eigh. To drop the gradient, pass x.data."
        )
    return w.real.copy(), v.real.copy()


def _independence(w: Numeric, v: Numeric) -> Numeric:
    """About 1 for orthogonal eigenvectors, and 0 for parallel ones, which amplify rounding.

    Where the values are far apart, vectors only look parallel because of the entries' units.
    """
    angle = 1 / reductions.max(absolute(inv(v)), (-2, -1), keepdims=True)
    gap = reductions.min(absolute(_gaps(_scaled(w))), (-2, -1), keepdims=True)
    return np.maximum(angle, gap) ** 1.5


def _eig_rule(g: Any, out: Any, a: Numeric) -> Numeric:
    (w, v), (gw, gv) = out, g
    middle = 0.0 if gw is None else where(_ties(w), np.nan, _eye(w)) * gw[..., None, :]
    if gv is not None:
        across = gv - v * reductions.sum(v * gv, -2, keepdims=True)  # the vectors keep length 1
        turning = _over_gaps(w) * trusted(_gaps(_scaled(w)) * _independence(w, v), order=1)
        middle = middle + turning * (T(v) @ across)
    return solve(T(v), middle @ T(v)) * trusted(_independence(w, v), order=1)


def _svd(a: Any, full_matrices: bool) -> Any:
    if not np.isfinite(a).all():  # LAPACK may never return from an infinity
        raise LinAlgError("a matrix with inf or NaN in it has no singular vectors")
    return tuple(np.linalg.svd(a, full_matrices))


def _svd_rule(g: Any, out: Any, a: Numeric, full_matrices: bool) -> Numeric:
    (u, s, vt), (gu, gs, gvt) = out, g
    if a.shape[-2] < a.shape[-1]:
        swapped = [None if gvt is None else T(gvt), gs, None if gu is None else T(gu)]
        return T(_svd_rule(swapped, (T(vt), s, T(u)), T(a), full_matrices))
    k, is_zero = s.shape[-1], _scaled(s) <= _noise(s)
    u, spare = u[..., :k], u[..., k:]
    middle = 0.0 if gs is None else _shared(where(is_zero, 0.0, gs), s)  # like |x| at 0
    if gu is None and gvt is None:
        return u @ middle @ vt
    rows, columns = s[..., None], s[..., None, :]
    turning = _over_gaps(s) / (rows + columns + _eye(s))
    if gvt is not None:
        middle = middle + rows * turning * (vt @ T(gvt) - gvt @ T(vt))
    if gu is None:
        return u @ middle @ vt
    gu, g_spare = gu[..., :k], gu[..., k:]
    middle = middle + turning * (T(u) @ gu - T(gu) @ u) * columns
    outside = gu - u @ (T(u) @ gu)
    if spare.shape[-1]:  # two or more spare vectors can turn among themselves
        outside = outside - spare @ (T(g_spare * (1 if spare.shape[-1] == 1 else np.nan)) @ u)
    return (u @ middle + outside / columns * trusted(_scaled(s), order=1)[..., None, :]) @ vt


def refuse_degenerate(op: Any, out: Any) -> None:
    """Raise if this result of one of `DECOMPOSITIONS` explains a derivative that is NaN."""

    def require(ratio: Numeric, what: str) -> None:
        if not everywhere(isfinite(trusted(ratio, order=2)) | ~isfinite(ratio)):
            raise LinAlgError(
                f"this matrix has {what}, or nearly, so a part of its '{op.name}' that this "
                "derivative needs is not determined. Use the other parts, the values alone "
                "(eigvalsh or svdvals, to first order), or solve, cholesky, pinv or expm"
            )

    if op is qr:
        require(_pivots(out[1]), "dependent columns")
    elif op is svd:
        require(_gaps(_scaled(out[1])), "a repeated singular value")
        require(_scaled(out[1]), "a zero singular value")
        if abs(out[0].shape[-1] - out[2].shape[-2]) > 1:
            raise LinAlgError(
                "the spare singular vectors of a matrix that is not square are not unique, and "
                "have no derivative; pass full_matrices=False"
            )
    else:
        require(_gaps(_scaled(out[0])), "a repeated eigenvalue")
        require(_gaps(_scaled(out[0])) * _independence(*out), "dependent eigenvectors")


def _inverted(s: Numeric, cutoff: float) -> Numeric:
    """1 / s for the singular values above `cutoff` times the largest, and 0 for the rest."""
    kept = s > cutoff * s[..., :1]
    return where(kept, 1 / where(kept, s, 1.0), 0.0)


def _pinv(a: Numeric, cutoff: float) -> Numeric:
    u, s, vt = svd(a, full_matrices=False)
    return T(vt) @ (_inverted(s, cutoff)[..., None] * T(u))


def _pinv_rule(g: Numeric, out: Numeric, a: Numeric, cutoff: float) -> Numeric:
    """Golub and Pereyra's, which takes what was cut off for zero. No product is larger than a."""
    if a.shape[-2] < a.shape[-1]:
        return T(_pinv_rule(T(g), T(out), T(a), cutoff))
    if cutoff > 100 * a.shape[-2] * np.finfo(a.dtype).eps:
        return _truncated_rule(g, a, cutoff)
    pg = out @ T(g)
    return (T(g) - a @ pg) @ (out @ T(out)) + T(out) @ (pg - pg @ (out @ a) - T(pg))


def _truncated_rule(g: Numeric, a: Numeric, cutoff: float) -> Numeric:
    """For a larger cutoff: divided differences of f(s), which is 1 / s or 0."""
    u, s, vt = svd(a, full_matrices=False)
    f, gv = _inverted(s, cutoff), T(g) @ T(vt)
    (si, fi), (sj, fj), e = (
        (s[..., None], f[..., None]),
        (s[..., None, :], f[..., None, :]),
        T(u) @ gv,
    )
    mixed = (fi == 0) != (fj == 0)
    even = where(mixed, (fi - fj) / where(mixed, si - sj, 1.0), -fi * fj)
    odd = where(mixed, (fi + fj) / where(mixed, si + sj, 1.0), fi * fj)
    return (u @ (even * (e + T(e)) + odd * (e - T(e))) / 2 + (gv - u @ e) * fj * fj) @ vt


def _convolve_rule(g: Numeric, other: Numeric, own: Numeric, mode: str) -> Numeric:
    is_longer = mode == "valid" and own.shape[-1] >= other.shape[-1]
    return convolved(g, other[::-1], mode="full" if is_longer else "valid")


def _is_rank_deficient(a: Any, cutoff: float = 1e-15) -> Any:
    return np.linalg.matrix_rank(a, rtol=cutoff) < min(a.shape[-2:])


def _on_matrices(name: str, kernel: Any, *rules: Any, **facts: Any) -> Stacked:
    return Stacked(name, kernel, *rules, cores=[2] * len(rules), **facts)


# fmt: off
trusted: Elementwise = Elementwise("trusted", None, _trusted,
    lambda g, out, ratio, order: g * (trusted(ratio, order=order + 1) - 1), composite=True)

solve: Stacked = _on_matrices("solve", np.linalg.solve,
    lambda g, out, a, b: -solve(T(a), g) @ T(out),
    lambda g, out, a, b: solve(T(a), g))
substitute: Stacked = _on_matrices("solve_triangular", _substitute,
    lambda g, out, a, b, lower: _triangle(-substitute(T(a), g, lower=not lower) @ T(out), lower),
    lambda g, out, a, b, lower: substitute(T(a), g, lower=not lower))
inv = _on_matrices("inv", np.linalg.inv, lambda g, out, a: -T(out) @ g @ T(out))
pinv = _on_matrices("pinv", _pinv, _pinv_rule, composite=True, kink=_is_rank_deficient)
cholesky = _on_matrices("cholesky", np.linalg.cholesky, _cholesky_rule)
qr = _on_matrices("qr", lambda a: tuple(np.linalg.qr(a)), _qr_rule)  # not for a wide matrix
expm = _on_matrices("expm", _expm, _expm_rule)

cofactors = _on_matrices("cofactors", _cofactors, _cofactors_rule, composite=True,
    kink=lambda a: False)  # none, but its kernel has some: forward mode must use the rule too
det = _on_matrices("det", np.linalg.det, lambda g, out, a: _each(g) * cofactors(a))
slogdet = _on_matrices("slogdet", lambda a: tuple(np.linalg.slogdet(a)),
    lambda g, out, a: _each(_or_zeros(g, out)[1]) * T(inv(a)))

eig = _on_matrices("eig", _eig, _eig_rule)
eigh = _on_matrices("eigh", lambda a, UPLO: tuple(np.linalg.eigh(a, UPLO)), _eigh_rule)
eigvalsh = _on_matrices("eigvalsh", np.linalg.eigvalsh,
    lambda g, out, a, UPLO: _eigh_rule((g, None), eigh(a, UPLO=UPLO), a, UPLO))
svd = _on_matrices("svd", _svd, _svd_rule)
svdvals = _on_matrices("svdvals", np.linalg.svdvals,
    lambda g, out, a: _svd_rule((None, g, None), svd(a, full_matrices=False), a, False))
DECOMPOSITIONS = (qr, eig, eigh, svd)

convolved = Product("convolve", np.convolve,  # of two vectors, "full" or "valid"
    lambda g, out, a, v, mode: _convolve_rule(g, v, a, mode),
    lambda g, out, a, v, mode: _convolve_rule(g, a, v, mode))
# fmt: on
