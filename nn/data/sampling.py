"""Choose rows at random: a held-out part, and mini-batches. Or take them in chunks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from autograd.graph.node import Node
from autograd.random import generator
from nn.data.columns import columns_of
from nn.data.tables import Array, has_mask
from optim.checks import number, whole_number

Seed: TypeAlias = "int | np.random.Generator | None"


def random_source(seed: Seed) -> np.random.Generator:
    """A generator of its own for a seed, and the library's (see `autograd.seed`) for None."""
    return generator() if seed is None else np.random.default_rng(seed)


def _aligned(arrays: tuple[Any, ...]) -> list[Array]:
    plain = [a.data if isinstance(a, Node) else a for a in arrays]
    parts = [np.ma.asarray(a) if has_mask(a) else np.asarray(a) for a in plain]
    lengths = [len(part) if part.ndim else 0 for part in parts]
    if not any(lengths):
        raise ValueError("there are no rows: pass one or more arrays with a row for each sample")
    if len(set(lengths)) > 1:
        raise ValueError(f"the arrays must have equal numbers of rows, but have {lengths}")
    return parts


def split(
    *arrays: Any, test_size: float = 0.2, seed: Seed = None, stratify: Any = None
) -> list[Any]:
    """Hold out a random share of the rows: x_train, x_test, y_train, y_test, and so on.

    With labels as `stratify`, each class has the same share in both parts. A DataFrame gives
    DataFrames, which keep its columns' names and types. Anything else gives arrays.

    >>> [len(part) for part in split(range(10), range(10), test_size=0.3, seed=0)]
    [7, 3, 7, 3]
    """
    parts = _aligned(arrays)
    rows = len(parts[0])
    held = max(1, round(number("test_size", test_size, 0, 1) * rows))
    if test_size == 0 or held >= rows:
        raise ValueError(f"test_size={test_size} leaves one part of {rows} rows empty")
    order = random_source(seed).permutation(rows)
    is_test = np.arange(rows) < held
    if stratify is not None:
        labels = _aligned((parts[0], stratify))[1].reshape(rows)[order]
        evenly = ((np.arange(held) + 0.5) * rows / held).astype(int)
        is_test = np.isin(np.arange(rows), np.argsort(labels, kind="stable")[evenly])
    sources = [
        a.iloc if columns_of(a) and hasattr(a, "iloc") else part
        for a, part in zip(arrays, parts, strict=True)
    ]
    return [source[order[side]] for source in sources for side in (~is_test, is_test)]


def batches(
    *arrays: Any, batch_size: int = 32, shuffle: bool = True, seed: Seed = None
) -> Iterator[tuple[Array, ...]]:
    """One pass over the rows, as a tuple of pieces for each batch.

    A single row left over joins the batch before it, since one row has no batch statistics.

    >>> [len(x) for x, y in batches(range(7), range(7), batch_size=3)]
    [3, 4]
    """
    parts, size = _aligned(arrays), whole_number("batch_size", batch_size)
    rows = len(parts[0])
    order = random_source(seed).permutation(rows) if shuffle else np.arange(rows)
    cuts = range(size, rows - (size > 1), size)
    return (tuple(part[chosen] for part in parts) for chosen in np.split(order, cuts))


def chunks(rows: int, size: int = 2048) -> list[slice]:
    """The rows a piece at a time, so that working memory does not grow with them."""
    return [slice(start, start + size) for start in range(0, rows, size)]
