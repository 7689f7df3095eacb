"""The inverse Hessian at a minimum, with inf for the parameters that the loss leaves open."""

from __future__ import annotations

import math

import numpy as np

from optim.numerics.linear_algebra import EPS, Array
from optim.second_order.derivatives import LARGEST_SYSTEM
from optim.solvers.function import Function


@np.errstate(all="ignore")
def covariance_at(function: Function, point: Array, value: Array) -> Array:
    """H⁻¹. A parameter that only a bound holds gets inf, and counts as fixed for the others."""
    if point.size > LARGEST_SYSTEM:
        raise ValueError(f"hess_inv is a dense matrix, for up to {LARGEST_SYSTEM:,} parameters")
    function.move(point)
    if function.has_changed(point, value):
        raise RuntimeError(
            "f or its data have changed since minimize returned; read hess_inv before that"
        )
    (loss, gradient), hessian = function.gradient(), function.hessian()
    if not np.isfinite(hessian).all():
        return np.full_like(hessian, np.nan)
    bends = enumerate(hessian.diagonal().tolist())
    curves = np.array([_is_real(function, point, loss, gradient, *bend) for bend in bends])
    tolerance = 1e-7 if function.reason else 1e-14
    inverse = _inverted(hessian * np.outer(curves, curves), tolerance)
    held = function.box.held(point, -gradient)
    if held is not None and (inverse.diagonal() < 0).any():  # beyond the bound it curves down
        inverse = _inverted(hessian * np.outer(curves & ~held, curves & ~held), tolerance)
    return inverse * function.unit


def _is_real(
    function: Function, point: Array, loss: float, gradient: Array, i: int, bend: float
) -> bool:
    """Whether the slope in parameter i changes as the curvature says, which may be rounding."""
    if bend == 0 or abs(bend) * point[i] ** 2 >= 1e-4 * abs(loss):
        return bend != 0
    length = math.sqrt(1e4 * (EPS * abs(loss) + function.accuracy.noise) / abs(bend))
    for step in (length, -length):
        function.move(near := function.box.trial(point, step * (np.arange(point.size) == i)))
        if 0.25 < (function.gradient()[1][i] - gradient[i]) / (near[i] - point[i]) / bend < 4:
            return True
    return False


def _inverted(hessian: Array, tolerance: float) -> Array:
    units = np.sqrt(np.where(hessian.diagonal() != 0, abs(hessian.diagonal()), 1.0))
    values, vectors = np.linalg.eigh(hessian / units / units[:, None])
    is_open = abs(values) <= tolerance * abs(values).max()
    known = vectors[:, ~is_open] / units[:, None]
    inverse: Array = known / values[~is_open] @ known.T
    lost = np.linalg.norm(vectors[:, is_open], axis=1) > 1e-4
    inverse[lost] = inverse[:, lost] = np.inf
    return inverse
