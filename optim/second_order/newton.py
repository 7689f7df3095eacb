"""Newton's method on the exact Hessian, as a matrix or as products with it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.mode import changed_mode
from autograd.base.primitive import Numeric
from autograd.graph.node import Node
from autograd.ops.shapes import size_of
from autograd.per_sample import Graph, side_by_side
from autograd.transforms.jacobian import jacobian_blocks
from optim.second_order.descent import LineSearchMethod
from optim.second_order.linear_algebra import Array, cholesky, solve_factored
from optim.second_order.objective import many_seeds

DENSE_BY_DEFAULT = 300
MOST_CG_STEPS = 500


def _gradient_graph(loss: Numeric, parameters: Sequence[Node]) -> tuple[Numeric, Graph]:
    graph = Graph([loss], parameters)
    graph.as_nodes = True
    with changed_mode(recording=True):
        gradient = side_by_side(graph.gradient(loss))
    return gradient, Graph([gradient], parameters)


@many_seeds
def _hessian(loss: Numeric, parameters: Sequence[Node]) -> Numeric:
    gradient, graph = _gradient_graph(loss, parameters)
    return side_by_side(jacobian_blocks(graph, gradient), (size_of(gradient),))


def _hessian_times(loss: Numeric, parameters: Sequence[Node], vector: Numeric) -> Numeric:
    gradient, graph = _gradient_graph(loss, parameters)
    return side_by_side(graph.gradient(gradient, vector))


class Newton(LineSearchMethod):
    """Steps along −H⁻¹g, with a line search.

    Where H is indefinite or singular, its eigenvalues are replaced by their sizes and kept away
    from zero, so the step leads away from saddles. Above 300 weights, or if `matrix_free`, H is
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
        self._bends: list[Array] = []
        super().__init__(params, lr, **search)

    def _downward_bends(self) -> Sequence[Array]:
        return self._bends

    def _direction(self, point: Array, gradient: Array) -> Array | None:
        self._bends = []
        if self.matrix_free or (self.matrix_free is None and point.size > DENSE_BY_DEFAULT):
            return self._conjugate_gradients(point, gradient)
        hessian = self._derivative(_hessian, point)
        if not (np.isfinite(hessian).all() and hessian.any()):
            return None
        diagonal = abs(hessian.diagonal())
        upper = cholesky(hessian)
        if upper is not None and (upper.diagonal() ** 2 > 1e-14 * diagonal).all():
            return -solve_factored(upper, gradient)
        # Each parameter in the units of its own curvature, so that none is lost in rounding.
        units = np.sqrt(np.where(diagonal > 0, diagonal, abs(hessian).max()))
        values, vectors = np.linalg.eigh(hessian / units / units[:, None])
        vectors /= units[:, None]
        floor = 1e-13 * abs(values).max()
        if values[0] < -floor:
            self._bends = [vectors[:, 0]]
        return -vectors @ (gradient @ vectors / np.maximum(abs(values), floor))  # type: ignore[no-any-return]

    def _derivative(self, derive: Any, point: Array, *extra: Array) -> Array:
        self._objective.move(point)
        return np.asarray(self._objective.evaluate(derive, self._objective.data, *extra), float)

    def _conjugate_gradients(self, point: Array, gradient: Array) -> Array | None:
        """Solve Hp = −g, but stop at a direction along which the loss does not curve upwards."""
        if not (scale := abs(gradient).max()):
            return None
        step = np.zeros_like(gradient)
        remainder = direction = -gradient / scale
        square = first = remainder @ remainder
        for _ in range(min(2 * point.size, MOST_CG_STEPS)):
            product = self._derivative(_hessian_times, point, direction)
            curvature = direction @ product
            if not curvature > 1e-14 * (abs(direction) @ abs(product)):
                if curvature < 0:
                    self._bends = [direction]
                    step += square / -curvature * direction
                break
            step += square / curvature * direction
            remainder = remainder - square / curvature * product
            previous, square = square, remainder @ remainder
            if square <= self._eps * first:
                break
            direction = remainder + square / previous * direction
        return scale * step if step.any() else None
