"""Checks of settings, for `optim` and `nn`, with errors that say what is allowed."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np


def number(
    name: str,
    value: Any,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    *,
    above: float = -math.inf,
    below: float = math.inf,
) -> float:
    """A setting as a float, if it is a finite number within the bounds.

    >>> number("momentum", 1.5, at_least=0, below=1)
    Traceback (most recent call last):
    ValueError: momentum must be a finite number, at least 0 and below 1, but got 1.5
    """
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, but got {value!r}")
    if not (above < float(value) < below and at_least <= float(value) <= at_most):
        bounds = {"at least": at_least, "above": above, "below": below, "at most": at_most}
        limits = " and ".join(f"{word} {x:g}" for word, x in bounds.items() if math.isfinite(x))
        if math.isfinite(at_least + at_most):
            limits = f"from {at_least:g} to {at_most:g}"
        wanted = f"a finite number, {limits}" if limits else "a finite number"
        raise ValueError(f"{name} must be {wanted}, but got {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    """A setting as a finite float above zero."""
    return number(name, value, above=0)


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """A setting that counts something, as an int. 1e4 counts as whole."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and least <= value < math.inf and value == int(value)):
        raise ValueError(f"{name} must be a whole number of at least {least}, but got {value!r}")
    return int(value)


def pair(name: str, value: Any, **bounds: float) -> tuple[float, float]:
    """A setting that is two numbers, each within the bounds."""
    if np.shape(value) != (2,):
        raise ValueError(f"{name} must be a pair of numbers, but got {value!r}")
    return number(f"{name}[0]", value[0], **bounds), number(f"{name}[1]", value[1], **bounds)


def precision(dtype: Any) -> np.dtype[Any]:
    """float32 or float64."""
    if dtype not in ("float32", "float64", float, np.float32, np.float64):
        raise ValueError(f"dtype must be 'float32' or 'float64', but got {dtype!r}")
    return np.dtype(dtype)  # type: ignore[no-any-return]
