"""A DataFrame's columns are known by name, so their order must not matter."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from autograd.graph.node import Node

Columns: TypeAlias = tuple[str, ...]


def columns_of(data: Any) -> Columns:
    """The names of a DataFrame's columns. Anything else has none."""
    return tuple(map(str, getattr(data, "columns", ())))


def in_order(data: Any, columns: Columns, name: str = "x") -> Any:
    """These columns of a DataFrame, or of one of its rows. Data without names stays as it is."""
    if not columns or isinstance(data, np.ndarray | Node | list | tuple):
        return data
    is_row = not hasattr(data, "columns")
    labels = list(data.keys() if is_row and hasattr(data, "iloc") else getattr(data, "columns", ()))
    given = tuple(map(str, labels))
    if given == columns:
        return data
    if all(given.count(column) == columns.count(column) == 1 for column in columns):
        return data[[labels[given.index(column)] for column in columns]]
    if is_row or any(names == tuple(map(str, range(len(names)))) for names in (given, columns)):
        return data  # 0, 1, 2, … is what pandas calls columns that have no names
    raise ValueError(
        f"{name} must have the columns {list(columns)!r:.200}, each once, as when it was fitted, "
        f"but has {list(given)!r:.200}; rename them, or pass {name}.to_numpy() to go by position"
    )
