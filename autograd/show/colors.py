"""The palette. Blue against orange stays distinct under every common kind of colour blindness."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

INK, FAINT, LINE, PAPER, BLANK = "#1b2430", "#566170", "#7d8794", "#ffffff", "#e1e4e9"
RULED = "#c5ceda"  # the lines of a grid
POSITIVE, NEGATIVE, NOT_FINITE = "#f5962e", "#5aa9ea", "#ff8fd0"
FORWARD, BACKWARD = "#00805e", "#c2185b"  # what is lit in each pass


def _largest(gradient: Any) -> float:
    """The largest finite entry, without its sign."""
    magnitudes = np.abs(gradient)
    return float(np.max(magnitudes, where=np.isfinite(magnitudes), initial=0.0))


def scale_of(gradients: Iterable[Any]) -> float:
    return max(map(_largest, gradients), default=0.0) or 1.0


def tint(gradient: Any, scale: float) -> str:
    """The hue gives the sign, and its strength the size relative to `scale`.

    An array with both signs gets two colours, `left:right`, for its two extremes.

    >>> tint(2.0, 2.0) == POSITIVE, tint(-2.0, 2.0) == NEGATIVE, tint(0.0, 2.0) == BLANK
    (True, True, True)
    """
    if not np.isfinite(gradient).all():
        return NOT_FINITE
    low, high = np.min(gradient, initial=np.inf), np.max(gradient, initial=-np.inf)
    if low < 0 < high:
        return f"{shade(low, scale)}:{shade(high, scale)}"
    return shade(low if low < 0 else max(high, 0.0), scale)


def grey(x: float, low: float, high: float) -> str:
    """For the heat map of a value: darker for larger."""
    if not np.isfinite(x):
        return NOT_FINITE
    darkness = min(max((x / 2 - low / 2) / (high / 2 - low / 2 or 1), 0), 1)  # with no overflow
    return "#" + f"{round(245 - 200 * darkness):02x}" * 3


def shade(x: float, scale: float) -> str:
    if not np.isfinite(x):
        return NOT_FINITE
    if x == 0:
        return BLANK
    # The square root, and a floor, keep the sign of a small gradient visible beside a large one.
    strength = 0.15 + 0.85 * min(abs(x) / scale, 1.0) ** 0.5
    hue = bytes.fromhex((POSITIVE if x > 0 else NEGATIVE)[1:])
    return "#" + bytes(round(255 + (channel - 255) * strength) for channel in hue).hex()
