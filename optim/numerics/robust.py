"""Robust losses, which let outliers pull less than their squares would."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from optim.checks import positive
from optim.numerics.linear_algebra import EPS, Array


def soft_l1(z: Array) -> tuple[Array, ...]:
    root = np.sqrt(1 + z)
    return 2 * z / (root + 1), 1 / root, -0.5 / (root * (1 + z))


def huber(z: Array) -> tuple[Array, ...]:
    root = np.sqrt(np.maximum(z, 1.0))
    return np.where(z > 1, 2 * root - 1, z), 1 / root, np.where(z > 1, -0.5 / root**3, 0.0)


def cauchy(z: Array) -> tuple[Array, ...]:
    return np.log1p(z), 1 / (1 + z), -1 / (1 + z) ** 2


def arctan(z: Array) -> tuple[Array, ...]:
    return np.arctan(z), 1 / (1 + z * z), -2 * z / (1 + z * z) ** 2


LOSSES = {rho.__name__: rho for rho in (soft_l1, huber, cauchy, arctan)}


class Robust(NamedTuple):
    """The loss scale² · ρ(r² / scale²) in place of r². `rho(z)` gives ρ, ρ′ and ρ″."""

    rho: Callable[[Array], Any]
    scale: float

    def softened(self, residuals: Array) -> tuple[Array, Array]:
        """Residuals whose squares are the losses, so that any method for squares serves, and
        their derivatives in the plain ones.
        """
        z = np.maximum((residuals / self.scale) ** 2, 1e-30)
        value, slope, _ = self.rho(z)
        shrink = np.sqrt(np.where(value > 0, value / z, slope))
        return residuals * shrink, slope / shrink

    def stiffness(self, residuals: Array) -> Array:
        """The root of each loss's curvature, by which its row of J counts in the covariance."""
        z = (residuals / self.scale) ** 2
        _, slope, bend = self.rho(z)
        return np.sqrt(np.maximum(slope + 2 * bend * z, EPS))  # type: ignore[no-any-return]


def robust_loss(loss: Any, f_scale: Any) -> Robust | None:
    """The loss that SciPy's two settings describe, or None for plain squares."""
    scale = positive("f_scale", f_scale)
    if callable(loss):
        return Robust(loss, scale)
    if loss != "linear" and loss not in LOSSES:
        raise ValueError(
            f"loss must be one of linear, {', '.join(LOSSES)}, or a function, but got {loss!r}"
        )
    return None if loss == "linear" else Robust(LOSSES[loss], scale)
