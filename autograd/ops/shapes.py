"""Operations that rearrange an array without changing its numbers."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from autograd.base.inputs import as_operand
from autograd.base.kinds import Elementwise, Moves, View, aligned, lined_up
from autograd.base.primitive import Followed
from autograd.base.symbolic import FLOAT, Numeric, has_derivative, shape_of
from autograd.base.symbolic import Shape as Shape
from autograd.base.tree import slices_of
from autograd.ops.elementwise import detach

Axes: TypeAlias = int | Sequence[int] | None


def operand(x: Any) -> Numeric:
    """`x` with a shape: a list or a DataFrame becomes an array or a node."""
    return x if type(x) is np.ndarray and not x.dtype.hasobject else as_operand(x)


def from_end(axis: Axes, x: Numeric) -> Shape:
    """The given axes of `x` (all of them for None) as sorted negative numbers."""
    ndim = len(shape_of(x))
    if axis is None:
        return tuple(range(-ndim, 0))
    return tuple(sorted(a - ndim for a in normalize_axis_tuple(axis, ndim)))


def _as_shape(shape: int | Iterable[int]) -> Shape:
    return tuple(map(operator.index, shape if isinstance(shape, Iterable) else (shape,)))


def _broadcast(x: Any, shape: Shape) -> Any:
    x = np.asarray(x)
    if x.ndim > len(shape):
        raise ValueError(f"cannot broadcast to {shape}")
    out = np.empty(shape, x.dtype)
    out[...] = x
    return out


def _concatenate_rule(g: Numeric, out: Numeric, *parts: Numeric, axis: int) -> list[Numeric]:
    return [g[along(axis, span)] for span in slices_of(part.shape[axis] for part in parts)]


def along(axis: int, item: Any) -> tuple[Any, ...]:
    """The index that applies `item` to one negative axis."""
    return (..., item) + (slice(None),) * (-axis - 1)


def _stack(*parts: Any, axis: int) -> Any:
    return np.stack(parts, axis) if shape_of(parts[0]) else np.array(parts)


def _reshape_batch(operands: Any, batched: Any, shape: Shape) -> Numeric:
    (x,) = operands
    example = np.empty(x.shape[1:], dtype=[]).reshape(shape)  # NumPy fills in a length of −1
    return reshaped(x, shape=x.shape[:1] + example.shape)


def _reshape_follow(axis: int, out: Shape, x: Any, shape: Shape) -> Followed | None:
    """An axis survives if it keeps its length, and as many entries lie in front of it."""
    given, wanted = shape_of(x), (out[axis], math.prod(out[:axis]))
    found = [a for a in range(-len(given), 0) if (given[a], math.prod(given[:a])) == wanted]
    return found[:1] or None


def _broadcast_batch(operands: Any, batched: Any, shape: Shape) -> Numeric:
    x, _ = aligned([*operands, np.empty(shape, dtype=[])], [True, False])
    return broadcast(x, shape=x.shape[:1] + shape)


def _all_batched(parts: Sequence[Numeric], batched: Sequence[bool]) -> list[Numeric]:
    count = len(parts[batched.index(True)])
    pairs = zip(parts, batched, strict=True)
    return [x if b else broadcast(x, shape=(count, *shape_of(x))) for x, b in pairs]


def _reshape_written(x: Any, shape: Shape) -> str | None:
    """`x[:, None]`, if it only adds axes."""
    if shape_of(x) and shape_of(x) == tuple(n for n in shape if n != 1):
        return f"{{0}}[{', '.join('None' if n == 1 else ':' for n in shape)}]"
    return None


# fmt: off
reshaped: View = View("reshape", lambda x, shape: np.asarray(x).reshape(shape),
    lambda g, out, x, shape: reshaped(g, shape=shape_of(x)),
    batch=_reshape_batch, follow=_reshape_follow, written=_reshape_written)
permute: View = View("transpose", lambda x, axes: np.asarray(x).transpose(axes),
    lambda g, out, x, axes: permute(g, axes=tuple(map(axes.index, range(len(axes))))),
    batch=lambda operands, batched, axes: permute(*operands, axes=(0, *(a + 1 for a in axes))),
    follow=lambda axis, out, x, axes: [axes[axis] - len(axes)],
    written=lambda x, axes:
        "{0}ᵀ" if axes == (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2) else None)
broadcast: Moves = Moves("broadcast_to", _broadcast, lambda g, out, x, shape: g,
    batch=_broadcast_batch, follow=lambda axis, out, x, shape: [lined_up(x, axis, out[axis])])
cast = Elementwise("astype", None, lambda x, dtype: np.asarray(x, dtype),
    lambda g, out, x, dtype: g, overflows=True)
to_scalar = Moves("scalar", lambda x: float(np.asarray(x).item()),
    lambda g, out, x: reshaped(g, shape=shape_of(x)), written="{0}",
    batch=lambda operands, batched: cast(_reshape_batch(operands, batched, ()), dtype=FLOAT))
joined: Moves = Moves("concatenate", lambda *parts, axis: np.concatenate(parts, axis),
    _concatenate_rule, variadic=True,
    batch=lambda parts, batched, axis: joined(*_all_batched(parts, batched), axis=axis),
    follow=lambda own, out, *parts, axis: None if own == axis else [own] * len(parts))
stacked: Moves = Moves("stack", _stack,
    lambda g, out, *parts, axis: [g[along(axis, i)] for i in range(len(parts))], variadic=True,
    batch=lambda parts, batched, axis: stacked(*_all_batched(parts, batched), axis=axis),
    follow=lambda own, out, *parts, axis:
        None if own == axis else [own + (own < axis)] * len(parts))
# fmt: on


def reshape(x: Numeric, shape: int | Iterable[int]) -> Numeric:
    """The same numbers in a new shape, in row-major order. One length may be −1.

    >>> reshape([1.0, 2.0, 3.0, 4.0], (2, -1)).shape
    (2, 2)
    """
    return reshaped(x, shape=_as_shape(shape))


def ravel(x: Numeric) -> Numeric:
    """The numbers of `x` as one flat vector."""
    return reshaped(x, shape=(-1,))


def transpose(x: Numeric, axes: Sequence[int] | None = None) -> Numeric:
    """`x` with its axes in the given order, or reversed.

    >>> transpose([[1.0, 2.0]]).shape
    (2, 1)
    """
    x = operand(x)
    ndim = len(shape_of(x))
    order = range(ndim - 1, -1, -1) if axes is None else normalize_axis_tuple(axes, ndim)
    return permute(x, axes=tuple(order))


def swapaxes(x: Numeric, axis1: int, axis2: int) -> Numeric:
    """`x` with two axes exchanged."""
    if type(x) is np.ndarray:
        return x.swapaxes(axis1, axis2)
    x = operand(x)
    order = list(range(len(shape_of(x))))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return permute(x, axes=tuple(order))


def squeeze(x: Numeric, axis: Axes = None) -> Numeric:
    """`x` without the given axes of length 1, or without all of them."""
    x = operand(x)
    return reshaped(
        x, shape=np.squeeze(_outline(x), None if axis is None else _as_shape(axis)).shape
    )


def expand_dims(x: Numeric, axis: int | Sequence[int]) -> Numeric:
    """`x` with new axes of length 1 at the given places."""
    x = operand(x)
    return reshaped(x, shape=np.expand_dims(_outline(x), _as_shape(axis)).shape)


def _outline(x: Numeric) -> Any:
    """An array of the same shape that takes no memory, to let NumPy work out a new shape."""
    return np.empty(shape_of(x), dtype=[])


def broadcast_to(x: Numeric, shape: int | Iterable[int]) -> Numeric:
    """`x` repeated to fill `shape`. The gradient is summed over the repeats."""
    return broadcast(x, shape=_as_shape(shape))


def astype(x: Numeric, dtype: DTypeLike) -> Numeric:
    """`x` in another precision. The gradient comes back in the original one.

    Integers and booleans are flat almost everywhere, so no gradient flows through them.
    """
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        x = detach(x) if has_derivative(x) else x
    elif dtype not in (np.float64, np.float32):
        raise TypeError(f"numbers can be float64, float32, integers or booleans, but not {dtype}")
    return cast(x, dtype=dtype)


def concatenate(parts: Iterable[Numeric], axis: int | None = 0) -> Numeric:
    """Join arrays along an existing axis.

    >>> concatenate([[1.0], [2.0, 3.0]])
    array([1., 2., 3.])
    """
    if axis is None:
        return concatenate(map(ravel, parts))
    items = _at_least_one(parts)
    ndim = len(shape_of(items[0]))
    return joined(*items, axis=normalize_axis_index(axis, ndim) - ndim)


def stack(parts: Iterable[Numeric], axis: int = 0) -> Numeric:
    """Join numbers or arrays along a new axis. This is how `Value`s become a `Tensor`.

    >>> from autograd import Value
    >>> stack([Value(1.0), 2.0]).data
    array([1., 2.])
    """
    items = _at_least_one(parts)
    ndim = len(shape_of(items[0])) + 1
    return stacked(*items, axis=normalize_axis_index(axis, ndim) - ndim)


def _at_least_one(parts: Iterable[Numeric]) -> list[Numeric]:
    items = [part if type(part) is float else operand(part) for part in parts]
    if not items:
        raise ValueError("there is nothing to join: pass at least one array")
    return items


def size_of(x: Numeric, axes: Shape | None = None) -> int:
    """How many numbers `x` has, in all or along the given axes."""
    shape = shape_of(x)
    whole = axes is None or len(axes) == len(shape)
    return math.prod(shape if whole else [shape[axis] for axis in axes or ()])
