"""Quasi-Newton methods learn the inverse Hessian H from how the gradient changes.

After a step s that changed the gradient by y, each makes H satisfy the secant equation Hy = s. The
line search guarantees yᵀs > 0, which keeps H positive definite, so that −Hg always leads downhill.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from optim.checks import whole_number
from optim.numerics.linear_algebra import Array, solve_upper
from optim.second_order.descent import LineSearchMethod


def _curvature(step: Array, change: Array) -> float:
    """yᵀs, or 0 if it is not clearly positive."""
    product = float(step.dot(change))
    return product if 1e-300 + 1e-14 * abs(step).dot(abs(change)) < product < math.inf else 0.0


class DenseQuasiNewton(LineSearchMethod):
    """Keeps `inverse_hessian` as a full matrix: O(n²) time and memory a step."""

    max_weights = 5000

    def _forget(self) -> None:
        self.inverse_hessian = np.diag(self._metric)
        self._updates = 0

    def _remembered(self) -> list[str]:
        return [*super()._remembered(), "inverse_hessian", "_updates"]

    def _direction(self, point: Array, gradient: Array) -> Array | None:
        return -(self.inverse_hessian @ gradient) if self._updates else None

    def _learn(self, step: Array, change: Array) -> None:
        if not (curvature := _curvature(step, change)):
            return
        if not self._updates:
            # Give H the loss's scale, and err on the large side: the first step sees mostly the
            # stiffest directions, and the updates are slow to enlarge an H that is too small.
            self.inverse_hessian *= 10 * float(step @ (step / self._metric)) / curvature
        left, right = self._update(step, change, self.inverse_hessian @ change, curvature)
        updated = np.array(left).T @ np.array(right)
        updated += self.inverse_hessian
        if math.isfinite(updated.trace()):
            self.inverse_hessian = updated
            self._updates += 1

    def _update(self, s: Array, y: Array, hy: Array, ys: float) -> tuple[list[Array], list[Array]]:
        """[a, b] and [c, d] such that H grows by a cᵀ + b dᵀ."""
        raise NotImplementedError


class BFGS(DenseQuasiNewton):
    """Broyden, Fletcher, Goldfarb and Shanno: H ← (I − syᵀ/yᵀs) H (I − ysᵀ/yᵀs) + ssᵀ/yᵀs.

    `lr` is the first step length tried, and `c1` and `c2` set the Wolfe conditions: a tiny `c2`
    makes the search exact. It takes up to 5,000 weights.

    >>> from autograd import Value
    >>> x, y = Value(-1.2), Value(1.0)
    >>> opt = BFGS([x, y])
    >>> while opt.status is None:
    ...     loss = opt.step(lambda: (1 - x) ** 2 + 100 * (y - x * x) ** 2)
    >>> round(x.data, 8), round(y.data, 8), opt.status.success
    (1.0, 1.0, True)
    """

    def _update(self, s: Array, y: Array, hy: Array, ys: float) -> tuple[list[Array], list[Array]]:
        u = ((1 + float(y @ hy) / ys) / 2 * s - hy) / ys  # multiplied out, the change is suᵀ + usᵀ
        return [s, u], [u, s]


class DFP(DenseQuasiNewton):
    """Davidon, Fletcher and Powell: H ← H + ssᵀ/yᵀs − (Hy)(Hy)ᵀ/yᵀHy.

    It recovers badly from loose line searches, hence c2 = 0.1. It takes up to 5,000 weights.

    >>> from autograd import Value
    >>> x = Value(0.0)
    >>> losses = list(DFP([x]).iterate(lambda: np.exp(x) - 2 * x))
    >>> round(x.data, 8)
    0.69314718
    """

    def __init__(self, params: Any, lr: float = 1.0, *, c2: float = 0.1, **search: Any) -> None:
        super().__init__(params, lr, c2=c2, **search)

    def _update(self, s: Array, y: Array, hy: Array, ys: float) -> tuple[list[Array], list[Array]]:
        return [s, hy], [s / ys, hy / -(y @ hy)]


class LBFGS(LineSearchMethod):
    """BFGS from only the last `history_size` steps, with no matrix: O(n) time and memory a step.

    >>> from autograd import Tensor
    >>> w = Tensor(np.zeros(10_000))
    >>> losses = list(LBFGS([w]).iterate(lambda: np.cosh(w - 3).sum()))
    >>> w.data[:2].round(8)
    array([3., 3.])
    """

    def __init__(
        self, params: Any, lr: float = 1.0, *, history_size: int = 100, **search: Any
    ) -> None:
        self.history_size = whole_number("history_size", history_size)
        super().__init__(params, lr, **search)

    def _forget(self) -> None:
        # Pair number k is in row k % history_size. `_products` has sᵢᵀyⱼ for i ≤ j, oldest first.
        self._steps = np.zeros((self.history_size, self._free.size))
        self._changes = np.zeros((self.history_size, self._free.size))
        self._products = np.zeros((self.history_size, self.history_size), order="F")
        self._updates, self._scale = 0, 1.0

    def _remembered(self) -> list[str]:
        return [*super()._remembered(), "_steps", "_changes", "_products", "_updates", "_scale"]

    def _rows(self) -> Any:
        """The rows in use, oldest first."""
        oldest = max(self._updates - self.history_size, 0)
        return np.arange(oldest, self._updates) % self.history_size

    def _direction(self, point: Array, gradient: Array) -> Array | None:
        """The two-loop recursion, in which each loop is one triangular system."""
        if not self._updates:
            return None
        rows = self._rows()
        used = len(rows)
        steps, changes = self._steps[:used], self._changes[:used]
        products, factors = self._products[:used, :used], np.empty(used)
        factors[rows] = first = solve_upper(products, steps.dot(gradient)[rows])
        direction = self._scale * self._metric * (gradient - factors.dot(changes))
        remainder = products.diagonal() * first - changes.dot(direction)[rows]
        factors[rows] = solve_upper(products, remainder, True)
        return np.asarray(-(direction + factors.dot(steps)))

    def _learn(self, step: Array, change: Array) -> None:
        curvature, square = _curvature(step, change), float(change.dot(self._metric * change))
        if not (curvature and 0 < square < math.inf):
            return
        row = self._updates % self.history_size
        self._steps[row], self._changes[row] = step, change
        if self._updates >= self.history_size:
            self._products[:-1, :-1] = self._products[1:, 1:]
        self._updates += 1
        rows = self._rows()
        used = len(rows)
        self._products[:used, used - 1] = self._steps[:used].dot(change)[rows]
        self._scale = curvature / square
