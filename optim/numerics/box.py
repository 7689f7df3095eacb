"""Bounds on the parameters. Every method builds its trial points here, so none leaves them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from optim.numerics.linear_algebra import Array, Mask


class Box(NamedTuple):
    """`lower` ≤ x ≤ `upper`, or None for no bounds at all.

    >>> Box(np.zeros(2), np.ones(2)).trial(np.array([0.5, 0.5]), np.array([0.25, -3.0]))
    array([0.75, 0.  ])
    """

    lower: Array | None = None
    upper: Array | None = None

    def trial(self, point: Array, step: Array) -> Array:
        """point + step, with each parameter stopped at its bound."""
        if self.lower is None or self.upper is None:
            return point + step
        return np.minimum(np.maximum(point + step, self.lower), self.upper)

    def held(self, point: Array, step: Array) -> Mask | None:
        """The parameters that are on a bound, and that `step` would push beyond it."""
        if self.lower is None or self.upper is None:
            return None
        return ((point <= self.lower) & (step < 0)) | ((point >= self.upper) & (step > 0))

    def allows(self, point: Array, step: Array) -> bool:
        """Whether the whole step can be taken."""
        return self.lower is None or bool((self.trial(point, step) == point + step).all())


def without(held: Mask | None, vector: Array) -> Array:
    """The vector with zeros for the parameters that are held."""
    return vector if held is None else np.where(held, 0.0, vector)


def either(first: Mask | None, second: Mask | None) -> Mask | None:
    return first if second is None else second if first is None else first | second
