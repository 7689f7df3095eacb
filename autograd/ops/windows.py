"""Convolution and pooling: ops that slide a window over the last two axes."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from autograd.base.primitive import Numeric
from autograd.ops.elementwise import where
from autograd.ops.indexing import scatter
from autograd.ops.products import matmul
from autograd.ops.shapes import along, reshape, stack

Pair: TypeAlias = tuple[int, int]  # down, and across
Padding: TypeAlias = tuple[Pair, Pair]  # above and below, left and right


def padded(x: Numeric, padding: Padding, fill: float = 0.0) -> Numeric:
    """x inside a border."""
    if padding == ((0, 0), (0, 0)):
        return x
    sides = list(zip(x.shape[-2:], padding, strict=True))
    key = (..., *(slice(before, before + n) for n, (before, _) in sides))
    framed = scatter(x, key=key, shape=(*x.shape[:-2], *(n + sum(ends) for n, ends in sides)))
    return where(np.pad(np.ones(x.shape[-2:], bool), padding), framed, fill) if fill else framed


def _shifts(x: Numeric, axis: int, size: Pair, stride: Pair, dilation: Pair) -> list[Numeric]:
    """For each place in the window along an axis, the entries that come to lie there."""
    step, gap = stride[axis], dilation[axis]
    reach = x.shape[axis] - gap * (size[axis] - 1)
    return [x[along(axis, slice(i * gap, i * gap + reach, step))] for i in range(size[axis])]


def patches(x: Numeric, size: Pair, stride: Pair, dilation: Pair) -> Numeric:
    """From (..., height, width) to (..., window height, window width, rows, columns)."""
    across = stack(_shifts(x, -1, size, stride, dilation), -3)
    return stack(_shifts(across, -2, size, stride, dilation), -4)


def conv2d(
    x: Numeric, weight: Numeric, bias: Numeric, *, stride: Pair, padding: Padding, dilation: Pair
) -> Numeric:
    """With each window laid out as a column, a convolution is a matrix product."""
    outputs, channels, *size = weight.shape
    lead, groups = x.shape[:-3], x.shape[-3] // channels
    windows = patches(padded(x, padding), tuple(size), stride, dilation)
    rows, columns = windows.shape[-2:]
    table = reshape(windows, (*lead, groups, channels * size[0] * size[1], rows * columns))
    out = matmul(reshape(weight, (groups, outputs // groups, -1)), table)
    return reshape(out, (*lead, outputs, rows, columns)) + reshape(bias, (-1, 1, 1))


def max_pool2d(
    x: Numeric, *, size: Pair, stride: Pair, padding: Padding, dilation: Pair
) -> Numeric:
    """The largest of each row of the window, then of those. In a tie the first wins."""
    x = padded(x, padding, -np.inf)
    for axis in (-1, -2):
        x, *others = _shifts(x, axis, size, stride, dilation)
        for other in others:
            x = where((other > x) | (other != other), other, x)
    return x


def avg_pool2d(
    x: Numeric, count: Numeric, *, size: Pair, stride: Pair, padding: Padding
) -> Numeric:
    x = padded(x, padding)
    for axis in (-2, -1):
        first, *others = _shifts(x, axis, size, stride, (1, 1))
        x = sum(others, first)
    return x / count
