"""From data as users have it to clean arrays."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd.base.inputs import as_array
from autograd.graph.node import Node
from optim.checks import whole_number

Array: TypeAlias = NDArray[Any]


def as_finite(data: Any, name: str = "x", dtype: Any = None) -> Array:
    """At least one row of finite numbers, in the shape given. It may share memory with `data`.

    Without a `dtype`, float32 stays float32 and everything else becomes float64.
    """
    columns = getattr(data, "columns", None)
    array = _as_numbers(data.data if isinstance(data, Node) else data, name, columns)
    if array.ndim == 0:
        raise ValueError(f"{name} must have a row for each sample, but it is a single number")
    if array.size == 0:
        lack = "columns" if len(array) else "rows"
        raise ValueError(f"{name} has no {lack}: its shape is {array.shape}")
    dtype = dtype or (np.float32 if array.dtype == np.float32 else np.float64)
    with np.errstate(over="ignore"):
        floats = np.ascontiguousarray(array, dtype)
    finite = np.isfinite(floats)
    if not finite.all():
        at = np.unravel_index(np.argmin(finite), finite.shape)
        found = "NaN" if np.isnan(array[at]) else f"{array[at]:g}"
        if np.isfinite(array[at]):
            found += f", too large for {floats.dtype},"
        raise ValueError(
            f"{name} has {found} in {_place(at, columns)}; drop that row or fill it in"
        )
    return floats


def _as_numbers(data: Any, name: str, columns: Any) -> Array:
    try:
        return as_array(data)
    except ValueError:
        raise ValueError(f"the rows of {name} have different lengths") from None
    except TypeError:
        cells = np.array(data, dtype=object)
        if cells.ndim == 0 or isinstance(data, np.ma.MaskedArray):
            raise
    for at, cell in np.ndenumerate(cells):
        if is_missing(cell):
            cells[at] = math.nan
        elif not isinstance(cell, Real | np.bool_):
            raise TypeError(
                f"{name} must hold real numbers, but has {cell!r:.40} in {_place(at, columns)}; "
                "encode it as a number first"
            )
    return cells.astype(np.float64)


def is_missing(cell: Any) -> bool:
    """Whether a cell holds None, NaN or pandas' NA."""
    is_nan = isinstance(cell, float) and math.isnan(cell)
    return is_nan or cell is None or type(cell).__name__ == "NAType"


def _place(at: tuple[Any, ...], columns: Any) -> str:
    """A position in words, counted from 0."""
    if len(at) != 2:
        return f"row {at[0]}" + (f", at {tuple(map(int, at[1:]))}" if at[1:] else "")
    return f"row {at[0]}, column {at[1]}" + ("" if columns is None else f" ({columns[at[1]]!r})")


def as_table(data: Any, name: str = "x", dtype: Any = None) -> Array:
    """As `as_finite`, with a flat list taken as one column."""
    array = as_finite(data, name, dtype)
    return array[:, None] if array.ndim == 1 else array


def as_samples(x: Any, y: Any, dtype: Any = None) -> tuple[Array, Array]:
    """Inputs and targets as tables of finite floats, with one row for each sample.

    >>> x, y = as_samples([1, 2, 3], [0, 1, 0])
    >>> x.shape, y.shape
    ((3, 1), (3, 1))
    >>> as_samples([[1, 2], [3, None]], [0, 1])
    Traceback (most recent call last):
    ValueError: x has NaN in row 1, column 1; drop that row or fill it in
    """
    x, y = as_table(x, "x", dtype), as_table(y, "y", dtype)
    if len(x) != len(y):
        raise ValueError(f"x has {len(x)} rows, but y has {len(y)}; each row needs its target")
    return x, y


def as_weights(sample_weight: Any, rows: int, dtype: Any = None) -> Array:
    """One weight for each row as a flat array: none negative, and not all zero."""
    weights = as_finite(sample_weight, "sample_weight", dtype)
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"sample_weight needs one number for each of {rows} rows, but has shape {weights.shape}"
        )
    weights = weights.ravel()
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}")
    if weights.max() == 0:
        raise ValueError("every sample_weight is zero, so there is nothing to fit")
    return weights


def one_hot(labels: Any, classes: int | None = None) -> Array:
    """A row for each label, with 1 in the label's column and 0 in the others.

    >>> one_hot([0, 2])
    array([[1., 0., 0.],
           [0., 0., 1.]])
    """
    column = as_table(labels, "labels")
    if column.shape[1:] != (1,):
        raise ValueError(f"labels must be one number for each row, but have shape {column.shape}")
    count = max(int(column.max()) + 1, 1) if classes is None else whole_number("classes", classes)
    table: Array = column == np.arange(count)
    if not table.any(1).all():
        row = np.argmin(table.any(1))
        raise ValueError(
            f"a label is a whole number from 0 to {count - 1}, but row {row} has {column[row, 0]:g}"
        )
    return table.astype(np.float64)
