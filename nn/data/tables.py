"""From data as users have it to clean arrays."""

from __future__ import annotations

import datetime
import math
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd.base.inputs import as_array
from autograd.graph.node import Node
from optim.checks import whole_number

Array: TypeAlias = NDArray[Any]
TIMES = (np.datetime64, np.timedelta64, datetime.date, datetime.timedelta)


def as_finite(data: Any, name: str = "x", dtype: Any = None) -> Array:
    """At least one row of finite numbers, in the shape given. It may share memory with `data`.

    Without a `dtype`, float32 stays float32 and everything else becomes float64.
    """
    columns = getattr(data, "columns", None)
    return _finite(_as_rows(data, name), name, dtype, columns)


def as_inputs(data: Any, name: str = "x", dtype: Any = None) -> Array:
    """As `as_table`, but losing nothing: integers stay so, and floats are only ever widened.

    Integers may be ids, and float32 would merge Unix times before a scaler has seen them.
    """
    array = _as_rows(data, name)
    if array.dtype.kind in "iu" and array.max() < 2**63:
        array = np.ascontiguousarray(array, np.int64)
    else:
        dtype = np.promote_types(array.dtype, dtype or np.float32)
        array = _finite(array, name, dtype, getattr(data, "columns", None))
    return array[:, None] if array.ndim == 1 else array


def _as_rows(data: Any, name: str) -> Array:
    array = _as_numbers(data.data if isinstance(data, Node) else data, name)
    if array.ndim == 0:
        raise ValueError(f"{name} must have a row for each sample, but it is a single number")
    if array.size == 0:
        lack = "columns" if len(array) else "rows"
        raise ValueError(f"{name} has no {lack}: its shape is {array.shape}")
    return array


def _finite(array: Array, name: str, dtype: Any, columns: Any) -> Array:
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


def _as_numbers(data: Any, name: str) -> Array:
    if has_mask(data):
        raise TypeError(
            f"{name} is a masked array, and would lose its mask; drop the masked rows, or fill "
            f"them in with {name}.filled(...)"
        )
    try:
        cells = np.asarray(data)
    except ValueError:
        raise ValueError(f"the rows of {name} have different lengths") from None
    if cells.dtype.kind in "biuf" or (cells.ndim == 0 and cells.dtype.kind not in "Mm"):
        return as_array(cells if cells.ndim else data)
    if cells.dtype.kind not in "Mm":  # as objects, nanoseconds would turn into plain integers
        cells = np.array(data, dtype=object)
    for at, cell in np.ndenumerate(cells):
        is_time = isinstance(cell, TIMES)
        if is_missing(cell):
            cells[at] = math.nan
        elif is_time or not isinstance(cell, Real | np.bool_):
            place = _place(at or (0,), getattr(data, "columns", None))
            remedy = "encode it as a number first"
            if is_time:
                remedy = "give dates and times a unit, as in (t - start) / np.timedelta64(1, 'D')"
            raise TypeError(
                f"{name} must hold real numbers, but has {cell!r:.50} in {place}; {remedy}"
            )
    is_whole = all(isinstance(cell, Integral) and abs(int(cell)) < 2**63 for cell in cells.flat)
    return cells.astype(np.int64 if is_whole else np.float64)


def has_mask(data: Any) -> bool:
    """Whether it is a masked array, or a list of them. `np.asarray` would drop the mask."""
    rows = data if isinstance(data, list | tuple) else [data]
    return any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, rows)))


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
    return paired(as_table(x, "x", dtype), as_table(y, "y", dtype))


def paired(x: Array, y: Array) -> tuple[Array, Array]:
    """Both tables, if they have the same number of rows."""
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
