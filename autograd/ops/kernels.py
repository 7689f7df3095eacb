"""Forward kernels that `math` and NumPy lack. All of them let a NaN through.

They negate an array with `0.0 - x`, because `-x` would wrap around for unsigned integers.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy import ndarray


def same(x: Any) -> Any:
    return x


def power(x: Any, y: Any) -> Any:
    is_square = type(y) is float and y == 2 and type(x) is ndarray and x.dtype.kind == "f"
    return x * x if is_square else np.power(x, y)


def scalar_sigmoid(x: float) -> float:
    small = math.exp(-abs(x))  # at most 1, so nothing overflows
    return (1.0 if x >= 0 else small) / (1 + small)


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(0.0 - x))  # an overflow to inf gives the right limit, 0


def scalar_softplus(x: float) -> float:
    return scalar_relu(x) + math.log1p(math.exp(-abs(x)))


def softplus(x: Any) -> Any:
    return relu(x) + np.log1p(np.exp(0.0 - abs(x)))


def scalar_relu(x: float) -> float:
    return 0.0 if x <= 0 else x


def relu(x: Any) -> Any:
    return np.maximum(x, 0.0)


def scalar_leaky_relu(x: float, slope: float) -> float:
    return x if x > 0 else slope * x


def leaky_relu(x: Any, slope: Any) -> Any:
    return np.where(x > 0, x, slope * x)


def scalar_maximum(x: float, y: float) -> float:
    return x if x >= y or x != x else y


def scalar_minimum(x: float, y: float) -> float:
    return x if x <= y or x != x else y


def scalar_clip(x: float, low: float, high: float) -> float:
    return scalar_minimum(scalar_maximum(x, low), high)


def clip(x: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(x, low), high)


def scalar_where(condition: float, x: float, y: float) -> float:
    return x if condition else y


def scalar_sign(x: float) -> float:
    return 1.0 if x > 0 else -1.0 if x < 0 else abs(x)


def scalar_step(x: float, threshold: float) -> float:
    return 1.0 if x >= threshold else 0.0 if x < threshold else math.nan


def step(x: Any, threshold: Any) -> Any:
    return np.where(x == threshold, 1.0, np.maximum(np.sign(x - threshold), 0.0))


def total(x: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    """NumPy is slow to sum a matrix along one axis. A product with ones is far faster."""
    if len(axis) == 1 and type(x) is ndarray and x.ndim == 2 and x.dtype.kind == "f":
        rows, columns = x.shape
        if axis[0] == -2 and rows <= 4096:
            return _ones((1, rows) if keepdims else rows, x.dtype).dot(x)
        if axis[0] == -1 and columns <= 128:
            return x.dot(_ones((columns, 1) if keepdims else columns, x.dtype))
    return np.add.reduce(x, axis, None, None, keepdims)  # type: ignore[call-overload]


_ones = functools.lru_cache(maxsize=64)(np.ones)


def sum_of_squares(x: Any) -> Any:
    """Call it with NumPy's warnings off, since it may overflow."""
    flat = x.ravel("K")
    # For many entries, `dot` would wake BLAS's threads, which then spin for a long time.
    return flat.dot(flat) if flat.size <= 10_000 else np.einsum("i,i", flat, flat)


def erf(x: Any) -> Any:
    from scipy import special

    return special.erf(x)


def scalar_gelu(x: float) -> float:
    return x * (0.5 + 0.5 * math.erf(x * math.sqrt(0.5)))


def gelu(x: Any) -> Any:
    return x * (0.5 + 0.5 * erf(x * math.sqrt(0.5)))
