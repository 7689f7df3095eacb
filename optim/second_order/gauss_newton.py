"""The linear model r + Jv of the residuals, and the damped systems that are solved on it.

Cholesky on JᵀJ is fastest, but squares the condition number. Where its pivots show that this has
cost too many digits, the same system is solved by QR on J itself.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from optim.second_order.linear_algebra import (
    Array,
    cholesky,
    invert_upper,
    solve_factored,
    solve_upper,
    triangle_of,
)
from optim.second_order.residuals import Residuals

Mask = NDArray[np.bool_]

SMALLEST_PIVOT = 1e-11  # as a share of its diagonal entry: about five digits of the step remain


def _accurate_cholesky(gram: Array, shift: Array | float, largest: float) -> Array | None:
    upper = cholesky(gram, shift)
    if upper is None or (type(shift) is float and shift > SMALLEST_PIVOT * largest):
        return upper
    pivots = upper.diagonal() ** 2 / (gram.diagonal() + shift)
    return upper if pivots.min() > SMALLEST_PIVOT else None


class Linearization:
    """rᵀr, Jᵀr and JᵀJ at one point. J itself is kept only if it came in one piece."""

    def __init__(self, residuals: Residuals, point: Array, first: bool = True) -> None:
        self._residuals, self._point = residuals, point
        blocks = residuals.blocks(None if first else point)
        r, jacobian = next(blocks)
        self._whole = (r, jacobian) if len(residuals.chunks) == 1 else None
        self.is_wide = self._whole is not None and len(r) < len(point)
        self.loss, self.gradient = float(r @ r), r @ jacobian
        if not self.is_wide:
            self._gram = jacobian.T @ jacobian
        for r, jacobian in blocks:
            self.loss += float(r @ r)
            self.gradient += r @ jacobian
            self._gram += jacobian.T @ jacobian
        # The squared length of each column of J.
        self.columns: Array = (
            np.einsum("ij,ij->j", jacobian, jacobian) if self.is_wide else self._gram.diagonal()
        )
        self.largest = float(self.columns.max())

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        return iter([self._whole]) if self._whole else self._residuals.blocks(self._point)

    @functools.cached_property
    def _triangle(self) -> Array:
        """[R, Qᵀr] of J = QR, gathered chunk by chunk."""
        triangle = np.empty((0, len(self._point) + 1))
        for r, jacobian in self.blocks():
            triangle = triangle_of(np.vstack([triangle, np.column_stack([jacobian, r])]))
        return triangle

    @functools.cached_property
    def _row_gram(self) -> Array:
        _, jacobian = next(self.blocks())
        return jacobian @ jacobian.T

    def solve(self, shift: Array | float, pull: Array | None) -> Array:
        """The v with (JᵀJ + diag(shift)) v = −(Jᵀr + pull)."""
        if self.is_wide:
            # With v = z − pull/shift, z is the damped step for other residuals.
            r, jacobian = next(self.blocks())
            self._step_for = self._by_rows(jacobian, shift)
            if pull is None:
                return self._step_for(r)
            return self._step_for(r - jacobian @ (pull / shift)) - pull / shift
        upper = _accurate_cholesky(self._gram, shift, self.largest)
        if upper is not None:
            self._upper = upper
            return -solve_factored(upper, self.gradient if pull is None else self.gradient + pull)
        root = np.sqrt(shift) * np.ones_like(self._point)
        damping = np.column_stack([np.diag(root), 0 * root if pull is None else pull / root])
        both = triangle_of(np.vstack([self._triangle, damping]))[: len(root)]
        self._upper = np.asfortranarray(both[:, :-1])
        return -solve_upper(self._upper, both[:, -1])

    def _by_rows(self, jacobian: Array, shift: Array | float) -> Callable[[Array], Array]:
        """With fewer residuals than weights: (JᵀJ + cI)⁻¹Jᵀ = Jᵀ(JJᵀ + cI)⁻¹, a smaller system."""
        root = np.sqrt(shift)
        if type(shift) is float:
            gram = self._row_gram / shift
        else:
            gram = (scaled := jacobian / root) @ scaled.T
        upper = _accurate_cholesky(gram, 1.0, gram.diagonal().max())
        if upper is not None:
            return lambda r: -(solve_factored(upper, r) @ jacobian) / shift
        q, triangle = np.linalg.qr(np.vstack([(jacobian / root).T, np.eye(len(gram))]))
        return lambda r: -(q[: len(self._point)] @ solve_upper(triangle, r, True)) / root

    def acceleration(self, velocity: Array, h: float = 0.02) -> Array:
        """The last system again, for the residuals' second derivative along `velocity`."""
        ahead = self._residuals.at(self._point + h * velocity)
        pulled = np.zeros_like(velocity)
        for r, jacobian in self.blocks():
            bend = (2 / h) * ((ahead[: len(r)] - r) / h - jacobian @ velocity)
            if self.is_wide:
                return self._step_for(bend)
            pulled += bend @ jacobian
            ahead = ahead[len(r) :]
        return -solve_factored(self._upper, pulled)

    def effective_parameters(self, decay: float) -> float:
        """γ = Σ L / (L + decay) over the eigenvalues L of JᵀJ: the weights that the data fix."""
        gram = self._row_gram if self.is_wide else self._gram
        upper = _accurate_cholesky(gram, decay, self.largest)
        if upper is None:
            squares = np.linalg.svd(self._triangle[:, :-1], compute_uv=False) ** 2
            return float(np.sum(squares / (squares + decay)))
        inverse = invert_upper(upper).ravel("K")
        return max(len(gram) - decay * float(inverse @ inverse), 0.0)

    def open_directions(self, among: Mask, tolerance: float) -> Array:
        """As rows, the joint moves of the chosen parameters that leave the residuals unchanged."""
        lengths = np.sqrt(self.columns[among])  # so that units drop out
        _, values, directions = np.linalg.svd(self._triangle[:, :-1][:, among] / lengths)
        rank = int(np.sum(values > tolerance))
        return np.asarray(directions[rank:] / lengths @ np.eye(len(among))[among])

    def inverse(self, decay: float) -> tuple[Array, float]:
        """(JᵀJ + decay·I)⁻¹ and γ. A parameter that the data leave open gets inf."""
        size = len(self._point)
        if decay:
            rows = np.vstack([self._triangle[:, :-1], np.sqrt(decay) * np.eye(size)])
            root = invert_upper(triangle_of(rows))
            return root @ root.T, self.effective_parameters(decay)
        lengths = np.sqrt(np.where(self.columns > 0, self.columns, 1.0))  # so that units drop out
        _, values, directions = np.linalg.svd(self._triangle[:, :-1] / lengths)
        rank = int(np.sum(values > 1e-14 * np.sqrt(size) * values[0]))
        root = directions[:rank].T / values[:rank] / lengths[:, None]
        inverse = root @ root.T
        open_ended = np.linalg.norm(directions[rank:], axis=0) > 1e-6
        inverse[open_ended] = inverse[:, open_ended] = np.inf
        return inverse, rank
