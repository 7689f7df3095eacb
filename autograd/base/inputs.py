"""Turn data as users have it (ints, lists, DataFrames) into floats and arrays."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.base.primitive import Numeric, Symbolic
from autograd.ops.shapes import stack


def as_operand(data: Any) -> Numeric:
    """A node as it is, a number as a float, a list with nodes stacked, the rest as an array.

    Use it in place of `np.asarray` in code that has to keep gradients or work under `jit`.

    >>> as_operand([[1, 2]]).shape
    (1, 2)
    """
    if isinstance(data, Symbolic | bool | np.generic):
        return data
    if isinstance(data, Real):
        return float(data)
    if holds_nodes(data):
        return stack(data)
    return as_array(data)


def holds_nodes(data: Any) -> bool:
    """Whether `data` is a node, or a nested list with a node in it."""
    if isinstance(data, list | tuple):
        return any(holds_nodes(item) for item in data if type(item) is not float)
    return isinstance(data, Symbolic)


def as_array(data: Any) -> NDArray[Any]:
    """An array of booleans, integers, float32 or float64. Anything else is an error."""
    if isinstance(data, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask; use data.filled(...) or .compressed()")
    array = np.asarray(data)
    kind = array.dtype.kind
    if kind in "biu" or array.dtype in (np.float64, np.float32):
        return array
    if kind == "f" or (kind == "O" and all(isinstance(item, Real) for item in array.flat)):
        return array.astype(np.float64)
    found = {"c": "a complex number", "U": "text", "S": "text"}.get(kind, type(data).__name__)
    remedy = "use its .real and .imag parts" if kind == "c" else "convert it to float first"
    raise TypeError(f"data must be real numbers, but got {found} ({data!r:.60}); {remedy}")


def as_float_array(data: Any) -> NDArray[Any]:
    """A new, contiguous array: float32 if the data is, and float64 otherwise."""
    array = as_array(data)
    return np.array(array, np.float32 if array.dtype == np.float32 else np.float64, order="C")
