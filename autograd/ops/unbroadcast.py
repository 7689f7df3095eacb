"""Give a share the shape and precision of its input. Only this undoes broadcasting."""

from __future__ import annotations

import functools

from numpy import ndarray

from autograd.base.symbolic import Numeric, Shape, dtype_of, is_float, shape_of
from autograd.ops.kernels import total
from autograd.ops.reductions import summed
from autograd.ops.shapes import cast, reshaped, to_scalar


def fitted(share: Numeric, value: Numeric) -> Numeric:
    """What a rule returned, as a share for the input `value`."""
    if type(share) is type(value) is ndarray and share.dtype is value.dtype:
        return share if share.shape == (shape := value.shape) else unbroadcast(share, shape)
    if type(share) is type(value) and getattr(type(share), "_is_float", None) is True:
        return share
    if shape_of(share) != shape_of(value):
        share = unbroadcast(share, shape_of(value))
    if is_float(value):
        return share if is_float(share) else to_scalar(share)
    dtype = dtype_of(value)
    return share if not is_float(share) and dtype_of(share) == dtype else cast(share, dtype=dtype)


def unbroadcast(share: Numeric, shape: Shape) -> Numeric:
    """Sum over the axes that broadcasting added or stretched."""
    axes, were_added = _broadcast_axes(shape_of(share), shape)
    if were_added:  # the usual case: a bias, or a scalar
        is_plain = type(share) is ndarray
        return total(share, axes, False) if is_plain else summed(share, axis=axes, keepdims=False)
    return reshaped(summed(share, axis=axes, keepdims=True) if axes else share, shape=shape)


@functools.lru_cache(maxsize=1024)
def _broadcast_axes(actual: Shape, shape: Shape) -> tuple[Shape, bool]:
    """The axes to sum over, and whether they are just the ones that broadcasting added."""
    padded = (1,) * (len(actual) - len(shape)) + shape
    axes = tuple([axis for axis in range(-len(actual), 0) if actual[axis] != padded[axis]])
    return axes, axes == tuple(range(-len(actual), -len(shape)))
