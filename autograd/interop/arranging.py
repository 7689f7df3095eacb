"""NumPy's functions that move, repeat, join or split entries."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.stride_tricks import sliding_window_view

from autograd.base.inputs import holds_nodes
from autograd.base.symbolic import Numeric, shape_of
from autograd.interop.operands import array, cast, numbers, on_axis, outline
from autograd.interop.table import FUNCTIONS, Function, implements, no_rule
from autograd.ops import elementwise as ops
from autograd.ops import shapes
from autograd.ops.indexing import ARRAY, index, scatter, split_key


def rearranged(move: Callable[..., Any], *sources: Any) -> Numeric:
    """Let NumPy `move` the positions of the entries, and fetch from there. Position 0 holds 0."""
    arrays = list(map(array, sources))
    starts = itertools.accumulate((x.size for x in arrays), initial=1)
    grids = (np.arange(x.size).reshape(x.shape) + i for x, i in zip(arrays, starts, strict=False))
    positions = np.asarray(move(*grids))
    if len(arrays) == 1 and positions.all():
        return index(np.ravel(arrays[0]), positions - 1)
    return index(shapes.concatenate([np.zeros(1, arrays[0].dtype), *arrays], None), positions)


def _moving(function: Function, first: str) -> Function:
    """The entry for a function that only moves the entries of its first argument."""

    def move(*args: Any, **kwargs: Any) -> Numeric:
        x, *rest = args or [kwargs.pop(first)]
        options = {name: numbers(option) for name, option in kwargs.items()}
        return rearranged(lambda grid: function(grid, *numbers(rest), **options), x)

    return move


# fmt: off
_MOVING: dict[Any, str] = {
    np.roll: "a", np.tile: "A", np.repeat: "a", np.resize: "a", np.delete: "arr",
    np.diagflat: "v",
}
# fmt: on
FUNCTIONS.update({function: _moving(function, first) for function, first in _MOVING.items()})

# Shapes


@implements(np.reshape)
def reshape(a: Numeric, shape: Any, order: str = "C") -> Numeric:
    if _is_row_major(order):
        return shapes.reshape(a, shape)
    return shapes.transpose(shapes.reshape(shapes.transpose(a), np.ravel(shape)[::-1]))


@implements(np.ravel)
def ravel(a: Numeric, order: str = "C") -> Numeric:
    a = a if _is_row_major(order) else shapes.transpose(a)
    has_gaps = getattr(a, "_aliasing", None) is not None and not a._is_contiguous()
    return shapes.ravel(a).copy() if has_gaps else shapes.ravel(a)  # where `reshape` gives a view


def _is_row_major(order: str | None) -> bool:
    if order not in ("C", "F", None):
        raise ValueError(f"a node has no layout in memory, so order is 'C' or 'F', not {order!r}")
    return order != "F"


@implements(np.moveaxis)
def moveaxis(a: Numeric, source: Any, destination: Any) -> Numeric:
    labelled = np.empty(range(a.ndim), dtype=[])  # the length of each axis is its number
    return shapes.transpose(a, np.moveaxis(labelled, source, destination).shape)


@implements(np.flip)
def flip(m: Numeric, axis: Any = None) -> Numeric:
    for one in shapes.from_end(axis, m):
        m = on_axis(one, m, slice(None, None, -1))
    return m


@implements(np.rot90)
def rot90(m: Numeric, k: int = 1, axes: Any = (0, 1)) -> Numeric:
    np.rot90(outline(m), k, axes)  # NumPy checks the call
    for _ in range(k % 4):
        m = shapes.swapaxes(flip(m, axes[1]), *axes)
    return m


def _at_least(function: Function) -> Function:
    def padded(*arys: Any) -> Numeric:
        shaped = [(x, function(outline(x)).shape) for x in map(array, arys)]
        results = tuple(x if x.shape == shape else shapes.reshape(x, shape) for x, shape in shaped)
        return results[0] if len(results) == 1 else results

    return padded


@implements(np.broadcast_to)
def broadcast_to(array: Numeric, shape: Any) -> Numeric:
    """As in NumPy, a view that cannot be written to."""
    return _as_view(shapes.broadcast_to(array, shape), array, lambda x: np.broadcast_to(x, shape))


def _as_view(found: Numeric, x: Numeric, take: Function) -> Numeric:
    """`found`, which follows changes of `x` as NumPy's `take(x)` does."""
    is_view = hasattr(type(x), "_viewed") and shape_of(x) and found.shape
    return x._viewed(found, take) if is_view else found


@implements(sliding_window_view)
def windows(x: Numeric, window_shape: Any, axis: Any = None, *, writeable: bool = False) -> Numeric:
    def take(x: Numeric) -> Numeric:
        return sliding_window_view(x, numbers(window_shape), axis, writeable=writeable)

    return _as_view(rearranged(take, x), x, take)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Numeric, ...]:
    arrays = list(map(array, args))
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x if x.shape == shape else np.broadcast_to(x, shape) for x in arrays)


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    lines = np.meshgrid(*map(outline, xi), sparse=True, indexing=indexing)  # type: ignore[call-overload]
    grids = [np.reshape(array(x), line.shape) for x, line in zip(xi, lines, strict=True)]
    return tuple(map(np.copy, grids if sparse else broadcast_arrays(*grids)))


# Joining and splitting


@implements(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0, out: None = None, *, dtype: Any = None) -> Numeric:
    return shapes.concatenate(_parts(arrays, dtype), axis)


@implements(np.stack)
def stack(arrays: Any, axis: int = 0, out: None = None, *, dtype: Any = None) -> Numeric:
    return shapes.stack(_parts(arrays, dtype), axis)


def _parts(arrays: Iterable[Any], dtype: Any) -> list[Numeric]:
    return [x if type(x) is float and dtype is None else cast(x, dtype) for x in arrays]


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Numeric:
    parts = [np.atleast_1d(array(x)) for x in tup]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Numeric:
    return concatenate([np.atleast_2d(array(x)) for x in tup], dtype=dtype)


@implements(np.dstack)
def dstack(tup: Any) -> Numeric:
    return concatenate([np.atleast_3d(array(x)) for x in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Numeric:
    return concatenate([np.reshape(x, (-1, 1)) if x.ndim < 2 else x for x in map(array, tup)], 1)


@implements(np.block)
def block(arrays: Any) -> Numeric:
    def each(x: Any, function: Function) -> Any:
        return [each(item, function) for item in x] if type(x) is list else function(x)

    def joined(x: Any, axis: int) -> Numeric:
        if type(x) is list:
            return concatenate([joined(item, axis + 1) for item in x], axis)
        return np.reshape(array(x), (1,) * (ndim - np.ndim(x)) + np.shape(x))

    ndim, depth, first = np.block(each(arrays, outline)).ndim, 0, arrays
    while type(first) is list:
        depth, first = depth + 1, first[0]
    return joined(arrays, -depth) if depth else np.copy(arrays)


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Numeric:
    places, values = numbers(obj), cast(values, array(arr).dtype)
    return rearranged(lambda old, new: np.insert(old, places, new, axis), arr, values)


def _splitting(function: Function) -> Function:
    def split(ary: Numeric, indices_or_sections: Any, axis: int = 0) -> list[Numeric]:
        places = np.arange(ary.shape[axis])
        parts = function(places, numbers(indices_or_sections))
        ranges = [slice(part[0], part[-1] + 1) if part.size else slice(0) for part in parts]
        return [on_axis(axis, array(ary), part) for part in ranges]

    return split


@implements(np.vsplit)
def vsplit(ary: Numeric, indices_or_sections: Any) -> Any:
    if ary.ndim < 2:
        raise ValueError(f"np.vsplit needs a matrix, but the shape is {ary.shape}")
    return np.split(ary, indices_or_sections)


@implements(np.pad)
def pad(
    array: Numeric, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Numeric:
    pad_width = numbers(pad_width)
    if mode in ("edge", "wrap", "reflect", "symmetric"):
        return rearranged(lambda grid: np.pad(grid, pad_width, mode), array)
    if mode != "constant":
        raise no_rule(f"NumPy's pad with mode={mode!r}")
    if isinstance(pad_width, dict):
        by_axis = {normalize_axis_index(a, array.ndim): n for a, n in pad_width.items()}
        pad_width = [np.broadcast_to(by_axis.get(axis, 0), 2) for axis in range(array.ndim)]
    widths = np.broadcast_to(pad_width, (array.ndim, 2))
    fills = np.broadcast_to(cast(constant_values, array.dtype), widths.shape)
    for axis, (before, after) in enumerate(widths):
        front, back = (
            np.broadcast_to(fills[axis, end], (*array.shape[:axis], n, *array.shape[axis + 1 :]))
            for end, n in enumerate((before, after))
        )
        array = concatenate([x for x in (front, array, back) if x is array or x.size], axis)
    return array


# Picking


@implements(np.take)
def take(
    a: Numeric, indices: Any, axis: int | None = None, out: None = None, mode: str = "raise"
) -> Numeric:
    a, axis = (np.ravel(a), 0) if axis is None else (a, axis)
    places, length = array(indices), a.shape[axis]
    if places.dtype.kind == "b" or not places.size:
        places = cast(places, np.intp)
    if mode != "raise":
        places = {"wrap": places % length, "clip": np.clip(places, 0, length - 1)}[mode]
    return index(a, (slice(None),) * normalize_axis_index(axis, a.ndim) + (places,))


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Numeric:
    arr, axis = (np.ravel(array(arr)), 0) if axis is None else (array(arr), axis)
    if np.ndim(indices) != arr.ndim or array(indices).dtype.kind not in "iu":
        raise ValueError(
            f"np.take_along_axis needs integers with as many axes as the array, which has shape "
            f"{arr.shape}, but got shape {np.shape(indices)}. For a label per row: labels[:, None]"
        )
    key = list(np.indices(arr.shape, sparse=True))
    key[axis] = indices
    return index(arr, tuple(key))


def add_at(x: Numeric, key: Any, values: Any) -> None:
    """`np.add.at`: add `values` at `key`, once for each time that a place is named."""
    if holds_nodes(key):
        items, arrays = split_key(key)
        spread = np.broadcast_to(array(values), index(outline(x), key).shape)
        x[...] = x + scatter(spread, *arrays, key=items, shape=x.shape)
        return
    # Only the places that are named are touched, so that a loop of these takes linear time.
    named = [np.broadcast_to(axis, x.shape)[key] for axis in np.indices(x.shape, sparse=True)]
    places, slots = np.unique(np.ravel_multi_index(named, x.shape), return_inverse=True)
    spread = np.ravel(np.broadcast_to(array(values), np.shape(named[0])))
    distinct = np.unravel_index(places, x.shape)
    x[distinct] = x[distinct] + scatter(spread, slots.ravel(), key=(ARRAY,), shape=places.shape)


@implements(np.diagonal)
def diagonal(a: Numeric, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Numeric:
    """Every (n + 1)th entry of the flattened matrices: a view, as in NumPy."""
    if type(a) is np.ndarray:  # one that can be written to, as PyTorch's and `einsum`'s can
        view = np.diagonal(a, offset, axis1, axis2)
        view.flags.writeable = a.flags.writeable
        return view
    *front, count = np.diagonal(outline(a), offset, axis1, axis2).shape
    m, n = a.shape[axis1], a.shape[axis2]
    flat = np.reshape(np.moveaxis(a, (axis1, axis2), (-2, -1)), (*front, m * n))
    start = offset if offset >= 0 else -offset * n
    found = flat[..., start : start + count * (n + 1) : n + 1]
    return _as_view(found, a, lambda x: diagonal(x, offset, axis1, axis2))


@implements(np.diag)
def diag(v: Numeric, k: int = 0) -> Numeric:
    return diagonal(v, k) if v.ndim == 2 else rearranged(lambda grid: np.diag(grid, k), v)


@implements(np.tril)
def tril(m: Numeric, k: int = 0) -> Numeric:
    return np.where(np.tri(*m.shape[-2:], k=k, dtype=bool), m, np.zeros((), m.dtype))  # type: ignore[call-overload]


@implements(np.triu)
def triu(m: Numeric, k: int = 0) -> Numeric:
    return np.where(np.tri(*m.shape[-2:], k=k - 1, dtype=bool), np.zeros((), m.dtype), m)  # type: ignore[call-overload]


@implements(np.apply_along_axis)
def apply_along_axis(func1d: Function, axis: int, arr: Numeric, *args: Any, **kwargs: Any) -> Any:
    axis, lines = normalize_axis_index(axis, arr.ndim), np.moveaxis(arr, axis, -1)
    rows = np.reshape(lines, (-1, arr.shape[axis]))
    results = stack([func1d(row, *args, **kwargs) for row in rows])
    results = np.reshape(results, lines.shape[:-1] + results.shape[1:])
    new = range(arr.ndim - 1, results.ndim)
    return np.moveaxis(results, new, range(axis, axis + len(new)))


# fmt: off
FUNCTIONS.update({
    np.transpose: lambda a, axes=None: shapes.transpose(a, axes),
    np.swapaxes: lambda a, axis1, axis2: shapes.swapaxes(a, axis1, axis2),
    np.matrix_transpose: lambda x: shapes.swapaxes(x, -1, -2),
    np.linalg.matrix_transpose: lambda x: shapes.swapaxes(x, -1, -2),
    np.squeeze: lambda a, axis=None: shapes.squeeze(a, axis),
    np.expand_dims: lambda a, axis: shapes.expand_dims(a, axis),
    np.atleast_1d: _at_least(np.atleast_1d), np.atleast_2d: _at_least(np.atleast_2d),
    np.atleast_3d: _at_least(np.atleast_3d),
    np.fliplr: lambda m: flip(m, 1), np.flipud: lambda m: flip(m, 0),
    np.linalg.diagonal: lambda x, *, offset=0: diagonal(x, offset, -2, -1),
    np.copy: lambda a: ops.identity(a),
    np.astype: lambda x, dtype, *, copy=True: (shapes.astype if copy else cast)(x, dtype),
    np.append: lambda arr, values, axis=None: concatenate([array(arr), array(values)], axis),
    np.split: _splitting(np.split), np.array_split: _splitting(np.array_split),
    np.hsplit: lambda ary, indices_or_sections:
        np.split(ary, indices_or_sections, min(1, ary.ndim - 1)),
    np.unstack: lambda x, *, axis=0: tuple(np.moveaxis(x, axis, 0)),
    np.shape: lambda a: a.shape, np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: np.size(outline(a), axis),
})
# fmt: on
