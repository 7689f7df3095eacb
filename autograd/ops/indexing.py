"""`x[key]` and its transpose, which adds a gradient back into the places that were read.

The index arrays of a key are inputs of the op, like any others. That way they are copied when the
op is recorded, and are run-time inputs under `jit`. `ARRAY` marks their places in the key.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand, holds_nodes
from autograd.base.kinds import Moves, View, aligned, lined_up
from autograd.base.primitive import Followed
from autograd.base.symbolic import FORMULAS, Numeric, Shape, dtype_of, shape_of
from autograd.ops.pieces import Pieces
from autograd.ops.shapes import broadcast, permute, reshaped

ARRAY = "array"
LARGE = 256  # entries, from which an array gets its gradient in pieces
Key = tuple[Any, ...]


def filled(key: Key, arrays: tuple[Any, ...]) -> Key:
    """The key with its index arrays put back."""
    if not arrays:
        return key
    remaining = iter(arrays)
    return tuple(next(remaining) if item is ARRAY else item for item in key)


def _written(key: Key) -> str:
    """The key as it is typed, with a field for each index array."""

    def text(item: Any) -> str:
        if not isinstance(item, slice):
            return "…" if item is ... else str(item)
        bounds = (item.start, item.stop) + (() if item.step is None else (item.step,))
        return ":".join("" if bound is None else str(bound) for bound in bounds)

    fields = tuple(f"{{{place}}}" for place in range(1, len(key) + 1))
    return f"[{', '.join(map(text, filled(key, fields)))}]"


def _take(x: Any, *arrays: Any, key: Key) -> Any:
    return np.asarray(x)[filled(key, arrays)]


def _scatter(g: Any, *arrays: Any, key: Key, shape: Shape) -> Any:
    out = np.zeros(shape, np.asarray(g).dtype)
    if arrays:
        np.add.at(out, filled(key, arrays), g)  # an index may repeat
    else:
        out[key] = g
    return out


def _layout(key: Key, arrays: Sequence[Any], ndim: int) -> tuple[list[int | None], int, bool]:
    """How NumPy lays out `x[key]`, for an x of `ndim` axes.

    First, for each axis that no index array makes, the axis of x that it keeps whole, or None.
    Then the place of the index arrays' axes among those, and whether NumPy moved them to the front.
    """
    widths = iter([len(shape_of(a)) if dtype_of(a).kind == "b" else 1 for a in arrays])
    used = [next(widths) if item is ARRAY else int(item not in (None, ...)) for item in key]
    kept: list[int | None] = []
    axis, indexed, place = 0, [], 0
    for position, (item, width) in enumerate(zip((*key, ...), (*used, 0), strict=True)):
        if item is ...:
            width = ndim - sum(used) if position < len(key) or ... not in key else 0
            kept += range(axis, axis + width)
        elif item is ARRAY or type(item) is int:
            indexed.append(position)
            place = len(kept)
        else:
            kept.append(axis if item == slice(None) else None)
        axis += width
    apart = bool(arrays) and indexed[-1] - indexed[0] >= len(indexed)
    return kept, 0 if apart else place, apart


def _batch_key(
    key: Key, arrays: list[Any], batched: Sequence[bool], ndim: int, count: int
) -> tuple[Key, list[Any], int, int]:
    """The key and arrays that index `count` examples of `ndim` axes at once.

    Also how many axes of the result then lie too far in front, and in front of how many others.
    """
    kept, place, apart = _layout(key, arrays, ndim)
    if not any(batched):
        return (slice(None), *key), arrays, -1 if apart else 0, len(kept)
    if any(dtype_of(array).kind == "b" for array in arrays):
        raise TypeError(
            "under vmap, x[mask] would have a different length for each example; "
            "write np.where(mask, x, 0)"
        )
    arrays = aligned([np.arange(count), *arrays], [True, *batched])
    return (ARRAY, *key), arrays, len(shape_of(arrays[0])) - 1, place


def _example_order(ndim: int, ahead: int, others: int) -> Shape:
    """The permutation that gives a batch of results their examples' own layout."""
    if ahead < 0:  # the index arrays' axes went in front of the batch axis
        batch = ndim - others - 1
        return (batch, *range(batch), *range(batch + 1, ndim))
    middle, end = 1 + ahead, 1 + ahead + others
    return (0, *range(middle, end), *range(1, middle), *range(end, ndim))


def _take_batch(operands: Sequence[Any], batched: Sequence[bool], key: Key) -> Numeric:
    x, *arrays = operands
    x = x if batched[0] else reshaped(x, shape=(1, *shape_of(x)))  # every example reads this one
    key, arrays, *misplaced = _batch_key(key, arrays, batched[1:], x.ndim - 1, len(x))
    out = take(x, *arrays, key=key)
    return permute(out, axes=_example_order(out.ndim, *misplaced)) if misplaced[0] else out


def _scatter_batch(
    operands: Sequence[Any], batched: Sequence[bool], key: Key, shape: Shape
) -> Numeric:
    g, *arrays = operands
    count = len(operands[batched.index(True)])
    g = g if batched[0] else broadcast(g, shape=(count, *shape_of(g)))
    key, arrays, *misplaced = _batch_key(key, arrays, batched[1:], len(shape), count)
    if misplaced[0]:
        g = permute(g, axes=tuple(np.argsort(_example_order(g.ndim, *misplaced)).tolist()))
    return scatter(g, *arrays, key=key, shape=(count, *shape))


def _take_follow(axis: int, out: Shape, x: Any, *arrays: Any, key: Key) -> Followed | None:
    ndim = len(shape_of(x))
    kept, place, _ = _layout(key, arrays, ndim)
    position, made = axis + len(out), len(out) - len(kept)
    if not place <= position < place + made:
        source = kept[position - made * (position >= place)]
        return None if source is None else [source - ndim, *[None] * len(arrays)]
    if any(dtype_of(array).kind == "b" for array in arrays):
        return None
    return [None, *(lined_up(array, position - place - made, out[axis]) for array in arrays)]


def _scatter_follow(
    axis: int, out: Shape, g: Any, *arrays: Any, key: Key, shape: Shape
) -> Followed | None:
    kept, place, _ = _layout(key, arrays, len(out))
    if axis + len(out) not in kept:
        return None
    position = kept.index(axis + len(out))
    return [position - (len(kept) if position >= place else g.ndim), *[None] * len(arrays)]


def _take_rule(g: Numeric, out: Numeric, x: Numeric, *arrays: Any, key: Key) -> Numeric:
    """`g` at the places that were read, with zeros around it."""
    is_little = x.size > max(LARGE, 16 * math.prod(shape_of(out)))
    is_fixed = all(type(array) is np.ndarray and array.size < 256 for array in arrays)
    if is_little and is_fixed and getattr(g, "_level", 0) < FORMULAS:
        return Pieces(g, filled(key, arrays), x, _scatter_flat)
    return scatter(g, *arrays, key=key, shape=shape_of(x))


def _scatter_flat(numbers: Numeric, positions: Any, size: int) -> Numeric:
    return scatter(numbers, positions, key=(ARRAY,), shape=(size,))


# fmt: off
take: View = View("index", _take, _take_rule,
    batch=_take_batch, follow=_take_follow,
    written=lambda *inputs, key: "{0}" + _written(key))
scatter: Moves = Moves("scatter", _scatter,
    lambda g, out, x, *arrays, key, shape: take(g, *arrays, key=key),
    batch=_scatter_batch, follow=_scatter_follow,
    written=lambda *inputs, key, shape: f"scatter({{0}}, at {_written(key)})")
# fmt: on


def index(x: Numeric, key: Any) -> Numeric:
    """`x[key]` for basic, integer and boolean indexing, exactly as in NumPy."""
    items, arrays = split_key(key)
    return take(x, *arrays, key=items)


def split_key(key: Any) -> tuple[Key, list[Any]]:
    """The key with `ARRAY` in place of each index array, and those arrays."""
    items: list[Any] = []
    arrays = []
    for item in key if isinstance(key, tuple) else (key,):
        if type(item) is int or item is None or item is ...:
            items.append(item)
        elif isinstance(item, slice):
            bounds = (item.start, item.stop, item.step)
            items.append(slice(*(b if b is None else operator.index(b) for b in bounds)))
        elif isinstance(item, np.integer):
            items.append(int(item))
        else:
            items.append(ARRAY)
            arrays.append(_index_array(item))
    return tuple(items), arrays


def _index_array(item: Any) -> Any:
    array: Any = as_operand(item) if holds_nodes(item) else np.asarray(item)
    if isinstance(item, list | tuple) and array.size == 0:
        return array.astype(np.intp)
    if (dtype := dtype_of(array)).kind not in "biu":
        raise IndexError(f"an index must hold integers or booleans, but this is {dtype}")
    return array if shape_of(array) else reshaped(array, shape=())  # never to be taken as a float
