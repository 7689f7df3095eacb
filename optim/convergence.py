"""Why a method stopped, and the test that tells a minimum from a dead end."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence

import numpy as np

from optim.linear_algebra import Array


class Status(enum.Enum):
    """The reason for stopping. Its `value` is a sentence for the user."""

    CONVERGED = "converged: the gradient is zero within the tolerance"
    STALLED = (
        "stalled: no step lowers the loss, yet its gradient is not zero; look for a kink, noise, "
        "or the edge of the domain"
    )
    FLAT = "the residuals do not respond to the parameters here; try another start"
    NOT_FINITE = "the loss or its derivatives are inf or NaN here; try another start"
    DIVERGED = "a step led to inf or NaN; lower the learning rate, or use a line search"
    UNBOUNDED = "there is no minimum: the loss keeps falling as the parameters run off"
    MAX_ITER = "not converged within max_iter iterations"
    INTERRUPTED = "interrupted"

    @property
    def success(self) -> bool:
        """Whether the method converged."""
        return self is Status.CONVERGED


def typical_size(point: Array, floor: Array) -> Array:
    """Each parameter's size, kept above zero."""
    size = abs(point) + floor
    return np.where(size > 0, size, size.max() or 1.0)


def _directions(size: int) -> Array:
    """Four fixed directions without a pattern."""
    return np.sin(np.arange(1.0, 4 * size + 1) ** 2).reshape(4, size)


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
    for signs in np.sign(_directions(point.size)):  # several, as the changes may cancel along one
        if (abs(gradient) <= allowed).all():
            break
        # Both points lie on one side, so that the jump at a kink does not count as a change.
        shift = tolerance * size * signs
        change = abs(gradient_at(point + 2 * shift) - gradient_at(point + shift))
        allowed = np.where(np.isfinite(change), np.maximum(allowed, change), allowed)
    return bool((abs(gradient) <= allowed).all())


def lower_nearby(
    loss_at: Callable[[Array], float],
    point: Array,
    loss: float,
    size: Array,
    eps: float,
    hints: Sequence[Array] = (),
) -> Array | None:
    """A close point with a lower loss, if one is found: a zero gradient may be a top or a saddle.

    `hints` are directions that are known to curve downwards.
    """
    axes = np.eye(min(point.size, 16), point.size)
    mixed = _directions(point.size)[: 2 * point.size - 2]
    directions = [hint / abs(hint / size).max() for hint in hints]
    for direction in (*directions, *axes * size, *mixed * size):
        for near in (point + 1e-3 * direction, point - 1e-3 * direction):
            if -np.inf < loss_at(near) < loss - 64 * eps * abs(loss):
                return np.asarray(near)
    return None
