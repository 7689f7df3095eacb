"""Checks for what scikit-learn would turn into floats with a change of meaning."""

from __future__ import annotations

from typing import Any

import numpy as np

from nn.data import Array, as_finite
from nn.data.columns import Columns, in_order
from nn.data.tables import TIMES, has_mask


def unmasked(data: Any, name: str) -> Any:
    """The data without its mask, which must hide nothing: the numbers under it would count."""
    if has_mask(data):
        rows = data if isinstance(data, list | tuple) else None
        if any(map(np.ma.is_masked, rows or [data])):
            row = next(
                i for i, row in enumerate(rows or np.ma.atleast_1d(data)) if np.ma.is_masked(row)
            )
            raise ValueError(f"{name} has a masked entry in row {row}; drop that row or fill it in")
        return np.asarray(data)
    return data


def may_hold_times(x: Any) -> bool:
    """Whether there is a date or a duration, whose number would depend on its unit."""
    if hasattr(x, "columns"):  # as one array, dates beside numbers may come out as numbers
        return any(may_hold_times(x[name]) for name in x.columns if np.ndim(x[name]) == 1)
    try:
        cells = np.asarray(x)
    except ValueError:  # ragged rows, which scikit-learn reports
        return False
    types = set(map(type, cells.flat)) if cells.dtype.kind == "O" else {cells.dtype.type}
    return any(issubclass(kind, TIMES) for kind in types)


def reject_merged_integers(given: Any, table: Array, name: str) -> None:
    """Above 2⁵³, float64 cannot tell neighbouring integers apart."""
    for j in np.flatnonzero(abs(table).max(axis=0) >= 2**53):
        if hasattr(given, "columns") and hasattr(given, "iloc"):
            given_column = given.iloc[:, j]  # by itself, or floats beside it would round it
        else:
            given_column = np.asarray(given, dtype=object).reshape(table.shape)[:, j]
        if len(set(given_column)) > len(np.unique(table[:, j])):
            raise ValueError(
                f"column {j} of {name} has integers too large for float64 to tell apart; subtract "
                "their smallest first, or encode them with a column each if they are ids"
            )


def are_repeats(weights: Array) -> bool:
    """Weights that are all whole numbers count repeats. Of any others only the ratios matter."""
    return bool((weights == np.round(weights)).all() and weights.max() < 2**53)


def checked_sigma(sigma: Any, shape: tuple[int, ...], targets: Columns, may_be_zero: bool) -> Array:
    """A standard deviation for each entry of a y of this shape, with these names of its columns."""
    if hasattr(sigma, "columns") and set(map(str, sigma.columns)) == set(targets):
        sigma = in_order(sigma, targets, "sigma")
    table = as_finite(np.atleast_1d(unmasked(sigma, "sigma")), "sigma", np.float64)
    if table.shape not in ((1,), shape[:1], (shape[0], 1), (1, shape[1]), shape):
        raise ValueError(
            f"sigma must be one number, one for each of {shape[0]} rows, or one for each entry "
            f"of y, but has shape {table.shape}"
        )
    table = table.reshape(len(table), -1)
    wrong = (table < 0 if may_be_zero else table <= 0).any(axis=1)
    if wrong.any():
        limit = "cannot be negative" if may_be_zero else "must be above 0"
        raise ValueError(f"sigma {limit}, but is {table[wrong][0].min():g} in row {wrong.argmax()}")
    return np.broadcast_to(table, shape)
