"""What a layer takes in: numbers of its own precision, in rows of its own width."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy import ndarray

from autograd.base.inputs import as_operand
from autograd.base.primitive import Numeric, shape_of
from autograd.base.symbolic import innermost
from autograd.graph.tensor import Tensor
from autograd.ops.logic import everywhere
from autograd.ops.shapes import astype


def in_precision(x: Any, dtype: np.dtype[Any] | None) -> Numeric:
    """Any numbers as an array or node of `dtype`, or for None of float32 if they are so already."""
    if type(x) is not Tensor and type(x) is not ndarray:
        x = as_operand(x)
        if type(x) is float or type(x) is bool:
            x = np.array(x)
    if dtype is None:
        dtype = x.dtype if x.dtype == np.float32 else np.dtype(np.float64)
    return x if x.dtype == dtype else astype(as_operand(x), dtype)


def wrong_width(layer: object, expected: int | str, x: Numeric) -> ValueError:
    """The error for an input whose last axis is not the layer's number of features."""
    hint = "; write x.reshape(-1, 1) for many rows of one feature" if expected == 1 else ""
    if len(shape_of(x)) == 4:
        hint = f"; nn.Flatten() makes each image a row of {math.prod(shape_of(x)[1:])}"
    return ValueError(
        f"{type(layer).__name__} takes rows of {expected} features, "
        f"but got an input of shape {shape_of(x)}{hint}"
    )


def require(valid: Any, values: Any, rule: str, error: type[Exception] = ValueError) -> None:
    """Raise unless all of `valid` holds, naming the first of `values` for which it does not."""
    if not everywhere(valid):
        valid, values = innermost(valid), innermost(values)
        at = int(np.argmin(np.asarray(valid)))
        found = np.ravel(values)[at]
        row = f" in row {np.unravel_index(at, valid.shape)[0]}" if shape_of(valid) else ""
        raise error(f"{rule}, but got {float(found):g}{row}")
