"""Why a method stopped, and the test that tells a minimum from a dead end."""

from __future__ import annotations

import enum
from collections.abc import Callable

import numpy as np

from optim.linear_algebra import Array


class Status(enum.Enum):
    """The reason for stopping. Its `value` is a sentence for the user."""

    CONVERGED = "converged: the gradient is zero within the tolerance"
    STALLED = (
        "stalled: no step lowers the loss, yet its gradient is not zero; look for a kink, noise, "
        "or the edge of the domain"
    )
    NOT_FINITE = "the loss or its derivatives are inf or NaN here; try another start"
    UNBOUNDED = "the loss falls without bound"
    MAX_ITER = "not converged within max_iter iterations"
    INTERRUPTED = "interrupted"

    @property
    def success(self) -> bool:
        """Whether the method converged."""
        return self is Status.CONVERGED


def typical_size(point: Array, reach: Array) -> Array:
    """Each parameter's size. For one that nears zero, a share of the largest that it has had."""
    size = abs(point) + 1e-3 * reach
    return np.where(size > 0, size, size.max() or 1.0)


def is_stationary(
    gradient_at: Callable[[Array], Array],
    point: Array,
    gradient: Array,
    size: Array,
    tolerance: float,
    negligible: Array | float = 0.0,
) -> bool:
    """Whether moving the parameters by `tolerance` of their size could account for the gradient.

    This asks the same of a loss and of 10⁻¹² times that loss, in any units of the parameters.
    Entries of the gradient up to `negligible` count as zero.
    """
    allowed = np.zeros_like(gradient) + negligible
    signs = np.random.default_rng(0)
    for _ in range(3):  # several directions, since the changes may cancel along one
        if (abs(gradient) <= allowed).all():
            break
        # Ten times as far, so that the jump at a kink, which is only 2|g|, does not pass.
        shift = 10 * tolerance * size * signs.choice([-1.0, 1.0], point.size)
        change = abs(gradient_at(point + shift) - gradient) / 10
        allowed = np.where(np.isfinite(change), np.maximum(allowed, change), allowed)
    return bool((abs(gradient) <= allowed).all())
