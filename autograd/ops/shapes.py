"""Operations that rearrange an array without changing its numbers.

The gradient `g` may have extra leading axes, one entry for each row of a Jacobian. So rules here
and in the other array tables count axes from the end, and keep `leading(g, out)` in front.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from autograd.base.primitive import Numeric, Primitive, shape_of
from autograd.ops.elementwise import detach

Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = int | Sequence[int] | None


def leading(g: Numeric, out: Numeric) -> Shape:
    """The axes that the gradient has in front of the result's own."""
    extra = getattr(g, "ndim", 0) - getattr(out, "ndim", 0)
    return g.shape[:extra] if extra else ()


def operand(x: Any) -> Numeric:
    """`x` with a shape: a list or a DataFrame becomes an array or a node."""
    if type(x) is np.ndarray:
        return x
    from autograd.base.inputs import as_operand  # which stacks lists with `stack`, below

    return as_operand(x)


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


def _transpose_rule(g: Numeric, out: Numeric, x: Numeric, axes: Shape) -> Numeric:
    extra = len(leading(g, out))
    undo = (extra + axes.index(axis) for axis in range(len(axes)))
    return permute(g, axes=(*range(extra), *undo))


def _concatenate_rule(g: Numeric, out: Numeric, *parts: Numeric, axis: int) -> list[Numeric]:
    ends = list(itertools.accumulate((part.shape[axis] for part in parts), initial=0))
    return [g[along(axis, slice(*bounds))] for bounds in itertools.pairwise(ends)]


def along(axis: int, item: Any) -> tuple[Any, ...]:
    """The index that applies `item` to one negative axis."""
    return (..., item) + (slice(None),) * (-axis - 1)


def _stack(*parts: Any, axis: int) -> Any:
    return np.stack(parts, axis) if shape_of(parts[0]) else np.array(parts)


# fmt: off
reshaped: Primitive = Primitive("reshape", None, lambda x, shape: np.asarray(x).reshape(shape),
    lambda g, out, x, shape: reshaped(g, shape=leading(g, out) + shape_of(x)))
permute = Primitive("transpose", None, lambda x, axes: np.asarray(x).transpose(axes),
    _transpose_rule)
broadcast = Primitive("broadcast_to", None, _broadcast, lambda g, out, x, shape: g)
cast = Primitive("astype", None, lambda x, dtype: np.asarray(x, dtype), lambda g, out, x, dtype: g)
to_scalar = Primitive("scalar", None, lambda x: float(np.asarray(x).item()),
    lambda g, out, x: reshaped(g, shape=shape_of(g) + shape_of(x)))
joined = Primitive("concatenate", None, lambda *parts, axis: np.concatenate(parts, axis),
    _concatenate_rule, variadic=True)
stacked = Primitive("stack", None, _stack,
    lambda g, out, *parts, axis: [g[along(axis, i)] for i in range(len(parts))], variadic=True)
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
        x = detach(x) if getattr(x, "requires_grad", False) else x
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
