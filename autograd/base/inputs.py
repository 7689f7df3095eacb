"""Turn data as users have it (ints, lists, DataFrames) into floats and arrays."""

from __future__ import annotations

import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.base.symbolic import Numeric, Symbolic, shape_of
from autograd.base.truth import Truth

MASKED = "a masked array would lose its mask; use data.filled(...) or .compressed()"


def as_operand(data: Any) -> Numeric:
    """A node as it is, a number as a float, a list with nodes stacked, the rest as an array.

    Use it in place of `np.asarray` in code that has to keep gradients or work under `jit`.

    >>> as_operand([[1, 2]]).shape
    (1, 2)
    """
    if isinstance(data, Symbolic):
        return data._settled()
    if isinstance(data, bool | np.generic):
        return data
    if type(data) is Truth:
        return data.holds
    if hasattr(type(data), "_content"):  # an `Assignable`
        return as_operand(data._content)
    if isinstance(data, Real):
        return float(data)
    if (node := _first_node(data)) is None:
        return as_array(data)
    # All that NumPy can make of np.array([x, y]) is an array of objects.
    items = data.tolist() if isinstance(data, np.ndarray) else data
    return items._settled() if items is node else node._stack(items)


def private(x: Any) -> Any:
    """An argument for a user's function, which may change it in place. An array is copied."""
    if type(x) is np.ndarray or hasattr(type(x), "_content"):
        return x.copy("K")
    return x._settled()._frozen(weak=False) if isinstance(x, Symbolic) and shape_of(x) else x


def holds_nodes(data: Any) -> bool:
    """Whether `data` is a node, or a nested list or an array of objects with a node in it."""
    return _first_node(data) is not None


def _first_node(data: Any) -> Symbolic | None:
    if isinstance(data, Symbolic):
        return data
    if hasattr(type(data), "_content"):
        return _first_node(data._content)
    if isinstance(data, np.ndarray):
        data = data.ravel().tolist() if data.dtype.hasobject else ()
    if isinstance(data, list | tuple):
        for item in data:
            if type(item) is not float and (node := _first_node(item)) is not None:
                return node
    return None


def as_array(data: Any) -> NDArray[Any]:
    """An array of booleans, integers, float32 or float64. Anything else is an error."""
    if "numpy.ma" in sys.modules and isinstance(data, np.ma.MaskedArray):  # it is slow to import
        raise TypeError(MASKED)
    # A tracked node refuses to become an array of a given dtype, and says why.
    array = np.asarray(data, getattr(data, "dtype", None) if isinstance(data, Symbolic) else None)
    kind = array.dtype.kind
    if kind in "biu" or array.dtype in (np.float64, np.float32):
        return array
    if kind == "f" or (kind == "O" and all(isinstance(x, Real | Symbolic) for x in array.flat)):
        return array.astype(np.float64)
    found = {"c": "a complex number", "U": "text", "S": "text"}.get(kind, type(data).__name__)
    remedy = "use its .real and .imag parts" if kind == "c" else "convert it to float first"
    raise TypeError(f"data must be real numbers, but got {found} ({data!r:.60}); {remedy}")


def as_float_array(data: Any) -> NDArray[Any]:
    """A new, contiguous array: float32 if the data is, and float64 otherwise."""
    array = as_array(data)
    return np.array(array, np.float32 if array.dtype == np.float32 else np.float64, order="C")


def keeping_integers(operands: Any) -> Any:
    """Operands among which `labels + 1` stays whole, as in NumPy. An op takes an int as a float."""
    if int not in map(type, operands) or float in map(type, operands):
        return operands
    dtypes = [x.dtype for x in operands if hasattr(x, "dtype")]
    if not dtypes or any(dtype.kind == "f" for dtype in dtypes):
        return operands
    return [np.asarray(x, np.result_type(*dtypes, x)) if type(x) is int else x for x in operands]
