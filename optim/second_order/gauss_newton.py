"""The linear model r + Jv of the residuals, and the damped systems that are solved on it.

Cholesky on JᵀJ is fastest, but squares the condition number. Where its pivots show that this has
cost too many digits, the same system is solved by QR on J itself.
"""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from optim.numerics.box import without
from optim.numerics.convergence import squared_jump
from optim.numerics.linear_algebra import (
    Array,
    Mask,
    cholesky,
    invert_upper,
    solve_factored,
    solve_upper,
    triangle_of,
)
from optim.second_order.damping import SMALL_JUMP, LinearModel
from optim.second_order.residuals import Residuals

SMALLEST_PIVOT = 1e-11  # as a share of its diagonal entry: about five digits of the step remain


def _accurate_cholesky(gram: Array, shift: Array | float, largest: float) -> Array | None:
    upper = cholesky(gram, shift)
    if upper is None or (type(shift) is float and shift > SMALLEST_PIVOT * largest):
        return upper
    pivots = upper.diagonal() ** 2 / (gram.diagonal() + shift)
    return upper if pivots.min() > SMALLEST_PIVOT else None


class Spread(NamedTuple):
    """A covariance as root · rootᵀ. The columns of `loose` are moves that the data cannot see."""

    root: Array
    loose: Array | None = None
    units: Any = 1.0  # in which those moves have length 1
    tolerance: float = 1e-6

    @staticmethod
    def unknown(size: int) -> Spread:
        return Spread(np.full((size, 1), np.nan))

    def times(self, variance: float) -> Spread:
        if math.isfinite(variance):
            return self._replace(root=self.root * math.sqrt(variance))
        return Spread(self.root, np.eye(len(self.root)))

    def _is_open(self, jacobian: Array) -> Mask:
        if self.loose is None:
            return np.zeros(len(jacobian), bool)
        seen = np.linalg.norm(jacobian @ self.loose, axis=1)
        return np.asarray(seen > self.tolerance * np.linalg.norm(jacobian / self.units, axis=1))

    def covariance(self) -> Array:
        """With inf for a parameter that the data leave open."""
        covariance = self.root @ self.root.T
        if self.loose is not None and self.loose.size:
            is_open = self._is_open(np.eye(len(covariance)))
            covariance[is_open] = covariance[:, is_open] = np.inf
        return covariance

    def errors(self, jacobian: Array) -> Array:
        """The standard errors of quantities with these derivatives. a·b may have one and a not."""
        errors = np.linalg.norm(jacobian @ self.root, axis=1)
        return np.where(self._is_open(jacobian), np.inf, errors)


class Linearization(LinearModel):
    """rᵀr, Jᵀr and JᵀJ at one point. J itself is kept only if it came in one piece."""

    def __init__(
        self, residuals: Residuals, point: Array, first: bool = True, given: Any = None
    ) -> None:
        self.residuals, self.point = residuals, point
        blocks = residuals.blocks(None if first else point, given)
        r, jacobian = next(blocks)
        self.given = residuals.latest  # before any weights or robust loss
        self._whole = (r, jacobian) if len(residuals.chunks) == 1 else None
        self.is_wide = self._whole is not None and len(r) < len(point)
        self.loss, self.gradient = float(r.dot(r)), r.dot(jacobian)
        if not self.is_wide:
            self._gram = jacobian.T.dot(jacobian)
        for r, jacobian in blocks:
            self.loss += float(r.dot(r))
            self.gradient += r @ jacobian
            self._gram += jacobian.T @ jacobian
        # The squared length of each column of J.
        self.columns = (
            np.einsum("ij,ij->j", jacobian, jacobian) if self.is_wide else self._gram.diagonal()
        )
        self.largest = float(self.columns.max())
        objective, self.size = residuals.objective, residuals.size
        self.eps, accuracy = objective.eps, objective.accuracy
        self.precision, self.noise = accuracy.precision, accuracy.noise
        self.miss: float | None = None  # set it to 0 to learn how far trials differ from r + Jv
        self.decay, self.total, self.slope = 0.0, self.loss, self.gradient

    def penalise(self, decay: float) -> None:
        """Add decay · Σ w² to the loss, ready for steps."""
        if decay:
            self.decay = decay
            self.total = self.loss + decay * float(self.point @ self.point)
            self.slope = self.gradient + decay * self.point
        self.weigh_rounding()

    def total_at(self, point: Array) -> float:
        """The loss at a trial point. `tried` keeps it without the penalty."""
        size = float(point.dot(point))
        if not (math.isfinite(size) or np.isfinite(point).all()):
            return math.inf
        r = self.residuals.at(point)
        self.tried = float(r.dot(r))
        if self.miss is not None and self._whole:
            expected = self._whole[1].dot(point - self.point)
            wrong = np.linalg.norm(r - self._whole[0] - expected) - 10 * math.sqrt(self.blur)
            scale = np.linalg.norm(expected) + 1e-6 * math.sqrt(self.loss)
            self.miss = max(self.miss, float(wrong / scale))
        return self.tried + self.decay * size if self.decay else self.tried

    def jump(self, step: Array) -> float:
        if self.decay:
            return 0.0  # a network's: the penalty bounds a step long before the residuals do
        box, at = self.residuals.objective.box, self.residuals.at
        # Two calls settle most cases: curvature makes r + Jv miss alike on both sides, and a jump
        # lies on one side only.
        ends = box.trial(self.point, step), box.trial(self.point, -step)
        right, left = (at(end) - self._predicted(end) for end in ends)
        uneven = np.maximum(2 * abs(right - left) - abs(right + left), 0.0)
        if (squares := float(uneven.dot(uneven))) <= SMALL_JUMP * self.total:
            return squares
        return float(squared_jump(lambda points: [*map(at, points)], box, self.point, step))

    def _predicted(self, point: Array) -> Array:
        return np.concatenate([r + rows.dot(point - self.point) for r, rows in self.blocks()])

    def stretch(self, step: Array) -> float:
        moves = [jacobian.dot(step) for _, jacobian in self.blocks()]
        squares = sum(float(move.dot(move)) for move in moves)
        return squares + self.decay * float(step @ step) if self.decay else squares

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        return iter([self._whole]) if self._whole else self.residuals.blocks(self.point)

    @functools.cached_property
    def _triangle(self) -> Array:
        """[R, Qᵀr] of J = QR, gathered chunk by chunk."""
        triangle = np.empty((0, len(self.point) + 1))
        for r, jacobian in self.blocks():
            triangle = triangle_of(np.vstack([triangle, np.column_stack([jacobian, r])]))
        return triangle

    @functools.cached_property
    def _units(self) -> Array:
        return np.sqrt(np.where(self.columns > 0, self.columns, 1.0))

    @functools.cached_property
    def _singular(self) -> tuple[Array, Array, Array]:
        """The SVD of R with columns of length 1, so that units drop out."""
        return np.linalg.svd(self._triangle[:, :-1] / self._units)

    def rank(self, tolerance: float = 1e-14, among: Mask | None = None) -> int:
        """How many directions the data fix, of all the parameters or the chosen ones."""
        if among is None:
            values = self._singular[1]
        else:
            values = np.linalg.svdvals((self._triangle[:, :-1] / self._units)[:, among])
        return int(np.sum(values > tolerance * math.sqrt(len(self.point))))

    @functools.cached_property
    def _regular(self) -> Array:
        """The triangle without the rows that are only rounding, which would steer a step."""
        pivots = self._triangle[:, :-1].diagonal()
        if (abs(pivots) > 1e-10 * self._units[: len(pivots)]).all():
            return self._triangle
        return self._singular[0][:, : self.rank()].T @ self._triangle

    @functools.cached_property
    def _row_gram(self) -> Array:
        _, jacobian = next(self.blocks())
        return jacobian @ jacobian.T

    def solve(self, shift: Array | float, pull: Array | None) -> Array:
        if self.decay:
            shift = shift + self.decay
            pull = self.decay * self.point + (0 if pull is None else pull)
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
        root = np.sqrt(shift) * np.ones_like(self.point)
        damping = np.column_stack([np.diag(root), 0 * root if pull is None else pull / root])
        both = triangle_of(np.vstack([self._regular, damping]))[: len(root)]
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
        return lambda r: -(q[: len(self.point)] @ solve_upper(triangle, r, True)) / root

    def correction(self, near: Array) -> Array:
        ahead, step, pulled = self.residuals.at(near), near - self.point, 0 * near
        for r, jacobian in self.blocks():
            bend = ahead[: len(r)] - r - jacobian.dot(step)
            if self.is_wide:
                return self._step_for(bend)
            pulled, ahead = pulled + bend.dot(jacobian), ahead[len(r) :]
        return -solve_factored(self._upper, pulled)

    def ways(self, held: Mask | None) -> Array | None:
        """Rows W with W (JᵀJ + decay · I) Wᵀ = I, or None if the data leave a direction open."""
        shift = self.decay + (np.zeros_like(self.point) if held is None else self.pins(held))
        if self.is_wide:
            return None
        if (upper := _accurate_cholesky(self._gram, shift, self.largest)) is None:
            upper = triangle_of(np.vstack([self._triangle[:, :-1], np.diag(np.sqrt(shift))]))
            if not (abs(upper.diagonal()) > 1e-11 * self._units).all():
                return None
        return without(held, invert_upper(upper).T)

    def effective_parameters(self, decay: float) -> float:
        """γ = Σ L / (L + decay) over the eigenvalues L of JᵀJ: the weights that the data fix."""
        gram = self._row_gram if self.is_wide else self._gram
        upper = _accurate_cholesky(gram, decay, self.largest)
        if upper is None:
            squares = np.linalg.svd(self._triangle[:, :-1], compute_uv=False) ** 2
            return float(np.sum(squares / (squares + decay)))
        inverse = invert_upper(upper).ravel("K")
        return max(len(gram) - decay * float(inverse @ inverse), 0.0)

    def spread(self, decay: float) -> tuple[Spread, float]:
        """(JᵀJ + decay·I)⁻¹, and how many parameters the data fix."""
        size = len(self.point)
        if decay:
            rows = np.vstack([self._triangle[:, :-1], np.sqrt(decay) * np.eye(size)])
            return Spread(invert_upper(triangle_of(rows))), self.effective_parameters(decay)
        error = min(max(3 * self.residuals.objective.accuracy.error, 1e-14), 1e-3)
        (_, values, directions), rank = self._singular, self.rank(error)
        ways = directions.T / self._units[:, None]
        root, loose = ways[:, :rank] / values[:rank], ways[:, rank:]
        return Spread(root, loose, self._units, max(1e-6, 30 * error)), rank

    def stiffened(self) -> Linearization:
        """With a robust loss: the model whose JᵀJ is the loss's own curvature."""
        twin = copy.copy(self.residuals)
        twin.is_stiff = True
        return Linearization(twin, self.point, given=self.given)
