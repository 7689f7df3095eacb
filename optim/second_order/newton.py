"""Newton's method on the exact Hessian, as a matrix or as products with it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from optim.numerics.box import either, without
from optim.numerics.linear_algebra import Array, cholesky, solve_factored
from optim.second_order.descent import LineSearchMethod

DENSE_BY_DEFAULT = 300
MOST_CG_STEPS = 500


class Newton(LineSearchMethod):
    """Steps along −H⁻¹g, with a line search.

    Where H is indefinite or singular, its eigenvalues are replaced by their sizes and kept away
    from zero, so the step leads away from saddles. It has no part along a direction that leaves
    the loss unchanged.
    Above 300 weights, or if `matrix_free`, H is
    never formed: conjugate gradients solve Hp = −g from Hessian-vector products. With
    `matrix_free=False` it takes up to 5,000 weights.

    >>> from autograd import Tensor
    >>> w = Tensor([5.0, 5.0])
    >>> loss = Newton([w]).step(lambda: (w[0] - 1) ** 2 + 10 * (w[0] + w[1]) ** 2)
    >>> w.data.round(12)
    array([ 1., -1.])
    """

    def __init__(
        self, params: Any, lr: float = 1.0, *, matrix_free: bool | None = None, **search: Any
    ) -> None:
        self.matrix_free = matrix_free
        self.max_weights = 5000 if matrix_free is False else math.inf
        super().__init__(params, lr, **search)

    def _direction(self, point: Array, gradient: Array) -> Array | None:
        self._objective.move(point)
        if self.matrix_free or (self.matrix_free is None and point.size > DENSE_BY_DEFAULT):
            return self._conjugate_gradients(gradient)
        hessian = self._objective.hessian()
        if not np.isfinite(hessian).all():
            return None
        inert = self.inert(point, self.loss, gradient, abs(hessian.diagonal()))
        if (held := either(self._held, inert)) is None:
            return self._solve(hessian, gradient)
        step = np.zeros_like(point)
        found = self._solve(hessian[np.ix_(~held, ~held)], gradient[~held])
        step[~held] = 0.0 if found is None else found
        return step if step.any() else None

    def _solve(self, hessian: Array, gradient: Array) -> Array | None:
        if not hessian.any():
            return None
        diagonal = abs(hessian.diagonal())
        upper = cholesky(hessian)
        if upper is not None and (upper.diagonal() ** 2 > 1e-13 * diagonal).all():
            return -solve_factored(upper, gradient)
        # Each parameter in the units of its own curvature, so that none is lost in rounding.
        units = np.sqrt(np.where(diagonal > 0, diagonal, abs(hessian).max()))
        values, vectors = np.linalg.eigh(hessian / units / units[:, None])
        vectors /= units[:, None]
        slopes, floor = gradient @ vectors, 1e-13 * abs(values).max()
        lengths = slopes / np.maximum(abs(values), floor)
        # Without curvature, a slope that is only rounding would lead arbitrarily far.
        is_level = (abs(values) < floor) & (slopes * lengths < self._eps * abs(self.loss))
        return np.asarray(-vectors @ np.where(is_level, 0.0, lengths))

    def _conjugate_gradients(self, gradient: Array) -> Array | None:
        """Solve Hp = −g, but stop at a direction along which the loss does not curve upwards."""
        if not (scale := abs(gradient).max()):
            return None
        step = np.zeros_like(gradient)
        remainder = direction = -gradient / scale
        square = first = remainder @ remainder
        stiffest = 0.0
        for _ in range(min(2 * gradient.size, MOST_CG_STEPS)):
            product = without(self._held, self._objective.hessian_times(direction))
            curvature, length = direction @ product, direction @ direction
            stiffest = max(stiffest, curvature / length)
            if not curvature > 1e-14 * stiffest * length:
                if curvature < -1e-14 * stiffest * length:
                    step += square / -curvature * direction
                break
            step += square / curvature * direction
            remainder = remainder - square / curvature * product
            previous, square = square, remainder @ remainder
            if square <= self._eps * first:
                break
            direction = remainder + square / previous * direction
        return scale * step if step.any() else None
