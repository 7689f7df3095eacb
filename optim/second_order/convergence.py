"""Why a method stopped, and the test that tells a minimum from a dead end."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence

import numpy as np

from optim.second_order.linear_algebra import Array

NEARBY = 1e-3  # the first probes move the parameters by this share of their size
MOST_CURVATURES = 20  # each costs two gradients


class Status(enum.Enum):
    """The reason for stopping. Its `value` is a sentence for the user."""

    CONVERGED = "converged: the gradient is zero within the tolerance"
    STALLED = (
        "stalled: no step lowers the loss, yet its gradient is not zero; look for a kink, noise, "
        "or the edge of the domain"
    )
    FLAT = "the function does not respond to some or all parameters here; try another start"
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


def curvatures(
    gradient_at: Callable[[Array], Array], point: Array, size: Array, eps: float
) -> tuple[Array, Array]:
    """The Hessian's eigenvalues, lowest first, and its eigenvectors as rows, in units of `size`.

    They come from differences of the gradient. With many parameters they are those within the
    span of v, Hv, H²v, …, where the extreme ones show first (Lanczos).
    """
    step, count = eps ** (1 / 3), min(point.size, MOST_CURVATURES)
    basis, products = np.eye(count, point.size), np.zeros((count, point.size))
    following = _directions(point.size)[0]
    for k in range(count):
        if count < point.size:
            for _ in range(2):  # the second pass removes the first one's rounding
                following = following - basis[:k] @ following @ basis[:k]
            basis[k] = following / (np.linalg.norm(following) or 1.0)
        shift = step * size * basis[k]
        change = size * (gradient_at(point + shift) - gradient_at(point - shift)) / (2 * step)
        following = products[k] = np.nan_to_num(change, posinf=0, neginf=0)
    projected = basis @ products.T / 2
    values, vectors = np.linalg.eigh(np.nan_to_num(projected + projected.T))
    return values, vectors.T @ basis * size


def lower_nearby(
    loss_at: Callable[[Array], float],
    point: Array,
    loss: float,
    size: Array,
    eps: float,
    hints: Sequence[Array] = (),
) -> Array | None:
    """A point with a lower loss, if one is found: a zero gradient may be a top, saddle or plateau.

    `hints` are directions that are known to curve downwards.
    """
    axes = np.eye(min(point.size, 16), point.size)
    mixed = _directions(point.size)[: 2 * point.size - 2]
    ways = [*(hint / abs(hint / size).max() for hint in hints), *axes * size, *mixed * size]
    level, rounding = [sign * way for way in ways for sign in (1, -1)], 64 * eps * abs(loss)
    for distance in NEARBY * 2.0 ** np.arange(17):
        ways, level = level, []
        for way in ways:
            change = loss_at(near := point + distance * way) - loss
            if -np.inf < change < -rounding:
                return np.asarray(near)
            if abs(change) <= rounding:  # nothing to see yet, so look further this way
                level.append(way)
    return None
