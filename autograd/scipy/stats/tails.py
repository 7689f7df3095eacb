"""The logarithms of the incomplete gamma and beta functions, also where those underflow.

So far out, each is its leading power over a continued fraction that converges within a few terms.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import special

from autograd.base.symbolic import Numeric, innermost

TINY = 1e-100  # below this, the second derivative of log p is near to overflowing
TERMS = 8


def _log(p: Numeric, far_out: Callable[[], Numeric]) -> Numeric:
    is_far = p < TINY
    if isinstance(known := innermost(is_far), np.ndarray | np.bool_) and not known.any():
        return np.log(p)
    return np.where(is_far, far_out(), np.log(np.where(is_far, 1.0, p)))


def _lower_fraction(a: Numeric, rising: Numeric, falling: Numeric, x: Numeric) -> Numeric:
    """a (1 + d₁ / (1 + d₂ / …)) for the beta function. Its limit for x → 0 is that for gamma."""
    fraction = 1.0
    for m in range(TERMS, 0, -1):
        even = m * (falling - m * x) / ((a + 2 * m - 1) * (a + 2 * m))
        odd = (a + m - 1) / (a + 2 * m - 2) if m > 1 else 1.0
        fraction = 1 - odd * (rising + (m - 1) * x) / (a + 2 * m - 1) / (1 + even / fraction)
    return a * fraction


def log_betainc(p: Numeric, a: Numeric, b: Numeric, log_x: Numeric, log_rest: Numeric) -> Numeric:
    """log p, for p = betainc(a, b, x), given log x and log(1 − x)."""

    def far_out() -> Numeric:
        x = np.exp(log_x)
        fraction = _lower_fraction(a, (a + b) * x, b * x, x)
        return a * log_x + b * log_rest - special.betaln(a, b) - np.log(fraction)

    return _log(p, far_out)


def log_gammainc(a: Numeric, z: Numeric) -> Numeric:
    return _log(
        special.gammainc(a, z), lambda: _log_power(a, z) - np.log(_lower_fraction(a, z, z, 0.0))
    )


def log_gammaincc(a: Numeric, z: Numeric) -> Numeric:
    def far_out() -> Numeric:
        fraction = z - a + 2 * TERMS + 1
        for m in range(TERMS, 0, -1):
            fraction = z - a + 2 * m - 1 - m * (m - a) / fraction
        return _log_power(a, z) - np.log(fraction)

    return _log(special.gammaincc(a, z), far_out)


def _log_power(a: Numeric, z: Numeric) -> Numeric:
    return a * np.log(z) - z - special.gammaln(a)
