"""Checks of hyperparameters and layer inputs, with errors that name the cause."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.tensor import Tensor
from autograd.ops.shapes import astype


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """`value` as an int of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, but got {value!r}")
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a finite float from `low` to `high`."""
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        limits = f" from {low:g} to {high:g}" if high < math.inf else f" of at least {low:g}"
        limits = limits if low > -math.inf else ""
        raise ValueError(f"{name} must be a finite number{limits}, but got {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    """`value` as a finite float above zero."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{name} must be a finite number above 0, but got {value!r}")
    return float(value)


def precision(dtype: Any) -> np.dtype[Any]:
    """float32 or float64."""
    if dtype not in ("float32", "float64", float, np.float32, np.float64):
        raise ValueError(f"dtype must be 'float32' or 'float64', but got {dtype!r}")
    return np.dtype(dtype)  # type: ignore[no-any-return]


def in_precision(x: Any, dtype: np.dtype[Any] | None) -> Numeric:
    """Any numbers as an array or node of `dtype`, or for None of float32 if they are so already."""
    if type(x) is not Tensor and type(x) is not np.ndarray:
        x = as_operand(x)
        if type(x) is float or type(x) is bool:
            x = np.array(x)
    if dtype is None:
        dtype = x.dtype if x.dtype == np.float32 else np.dtype(np.float64)
    return x if x.dtype == dtype else astype(as_operand(x), dtype)


def wrong_width(layer: object, expected: int | str, x: Numeric) -> ValueError:
    """The error for an input whose last axis is not the layer's number of features."""
    hint = "; write x.reshape(-1, 1) for many rows of one feature" if expected == 1 else ""
    return ValueError(
        f"{type(layer).__name__} takes rows of {expected} features, "
        f"but got an input of shape {shape_of(x)}{hint}"
    )
