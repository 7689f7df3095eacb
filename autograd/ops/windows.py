"""Convolution and pooling: rows that slide a window over the last two axes.

All are written in slices, sums and matrix products, so the compiler needs nothing new for them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.base.kinds import Shaped
from autograd.base.primitive import Followed, Primitive
from autograd.base.symbolic import Numeric, Shape
from autograd.ops.elementwise import where
from autograd.ops.indexing import scatter
from autograd.ops.products import matmul
from autograd.ops.reductions import summed
from autograd.ops.shapes import along, reshape, stack, swapaxes

Pair: TypeAlias = tuple[int, int]  # down, and across
Padding: TypeAlias = tuple[Pair, Pair]  # above and below, left and right


class Window(NamedTuple):
    """How a window slides over images of the size `image`."""

    image: Pair
    size: Pair
    stride: Pair
    dilation: Pair
    padding: Padding

    def length(self, axis: int) -> int:
        """Of the image with its padding."""
        return self.image[axis] + sum(self.padding[axis])

    def keys(self, axis: int) -> list[Any]:
        """For each place in the window along an axis, the entries that come to lie there."""
        size, gap = self.size[axis], self.dilation[axis]
        reach = self.length(axis) - gap * (size - 1)
        return [
            along(axis, slice(i * gap, i * gap + reach, self.stride[axis])) for i in range(size)
        ]

    def inside(self) -> Any:
        """The image's own entries, within its padding."""
        starts = [before for before, _ in self.padding]
        return (..., *(slice(at, at + n) for at, n in zip(starts, self.image, strict=True)))

    def padded(self, x: Numeric, fill: float = 0.0) -> Numeric:
        """The images inside their border."""
        if self.padding == ((0, 0), (0, 0)):
            return x
        x = scatter(x, key=self.inside(), shape=(*x.shape[:-2], self.length(-2), self.length(-1)))
        return where(np.pad(np.ones(self.image, bool), self.padding), x, fill) if fill else x

    def shifts(self, x: Numeric, axis: int) -> list[Numeric]:
        """The entries at each place in the window."""
        return [x[key] for key in self.keys(axis)]

    def unshifted(self, parts: Sequence[Numeric], axis: int) -> Numeric:
        """The transpose of `shifts`: each part goes back to its entries, and overlaps add up."""
        shape = list(parts[0].shape)
        count, shape[axis] = shape[axis], self.length(axis)
        if self.stride[axis] == len(parts) and count * len(parts) == shape[axis]:
            return reshape(stack(parts, axis), shape)  # the windows lie side by side
        pairs = zip(parts, self.keys(axis), strict=True)
        first, *others = (scatter(part, key=key, shape=tuple(shape)) for part, key in pairs)
        return sum(others, first)


def _columns(x: Numeric, groups: int, window: Window) -> tuple[Numeric, Shape]:
    """A matrix for each group of channels, with a column for each window. And the windows' grid."""
    across = stack(window.shifts(window.padded(x), -1), -3)
    patches = stack(window.shifts(across, -2), -4)  # (..., channels, *size, *grid)
    return _matrices(patches, x.shape[:-3], groups), patches.shape[-2:]


def _matrices(x: Numeric, lead: Shape, groups: int) -> Numeric:
    rows, columns = int(np.prod(x.shape[len(lead) : -2])), x.shape[-2] * x.shape[-1]
    return reshape(x, (*lead, groups, rows // groups, columns))


def _conv2d(x: Numeric, weight: Numeric, bias: Numeric, groups: int, window: Window) -> Numeric:
    columns, grid = _columns(x, groups, window)
    out = matmul(reshape(weight, (groups, len(weight) // groups, -1)), columns)
    return reshape(out, (*x.shape[:-3], len(weight), *grid)) + reshape(bias, (-1, 1, 1))


def _conv_transpose2d(g: Numeric, weight: Numeric, groups: int, window: Window) -> Numeric:
    rows = reshape(weight, (groups, len(weight) // groups, -1))
    columns = matmul(swapaxes(rows, -1, -2), _matrices(g, g.shape[:-3], groups))
    x = reshape(columns, (*g.shape[:-3], groups * weight.shape[1], *window.size, *g.shape[-2:]))
    for axis in (-2, -1):
        x = window.unshifted([x[along(axis - 2, i)] for i in range(window.size[axis])], axis)
    return x[window.inside()]


def _correlate2d(x: Numeric, g: Numeric, groups: int, window: Window) -> Numeric:
    lead = x.shape[:-3]
    each = matmul(_columns(x, groups, window)[0], swapaxes(_matrices(g, lead, groups), -1, -2))
    total = summed(each, axis=tuple(range(-each.ndim, -3)), keepdims=False) if lead else each
    return reshape(swapaxes(total, -1, -2), (g.shape[-3], -1, *window.size))


def _contest(x: Numeric, window: Window) -> tuple[Numeric, dict[int, list[Numeric]]]:
    """The largest of each row of the window, then of those. And who beat all before it."""
    x = window.padded(x, -np.inf)
    wins: dict[int, list[Numeric]] = {}
    for axis in (-1, -2):
        (x, *others), wins[axis] = window.shifts(x, axis), []
        for other in others:
            wins[axis].append((other > x) | (other != other))
            x = where(wins[axis][-1], other, x)
    return x, wins


def _at_winners(h: Numeric, x: Numeric, window: Window) -> Numeric:
    """The entries of h at the places that max pooling takes from x."""
    h = window.padded(h)
    for axis, wins in _contest(x, window)[1].items():
        h, *others = window.shifts(h, axis)
        for won, other in zip(wins, others, strict=True):
            h = where(won, other, h)
    return h


def _max_unpool2d(g: Numeric, x: Numeric, window: Window) -> Numeric:
    for axis, wins in reversed(_contest(x, window)[1].items()):
        parts = []
        for won in reversed(wins):
            parts.append(where(won, g, 0.0))
            g = where(won, 0.0, g)
        g = window.unshifted([g, *reversed(parts)], axis)
    return g[window.inside()]


def _avg_pool2d(x: Numeric, count: Numeric, window: Window) -> Numeric:
    x = window.padded(x)
    for axis in (-2, -1):
        first, *others = window.shifts(x, axis)
        x = sum(others, first)
    return x / count


def _spread2d(g: Numeric, window: Window) -> Numeric:
    for axis in (-1, -2):
        g = window.unshifted([g] * window.size[axis], axis)
    return g[window.inside()]


def _by_image(axis: int, out: Shape, x: Any, *shared: Any, **settings: Any) -> Followed | None:
    return (axis, *[None] * len(shared)) if axis < -3 else None


# fmt: off
conv2d = Shaped("conv2d", _conv2d,
    lambda g, out, x, weight, bias, **settings: conv_transpose2d(g, weight, **settings),
    lambda g, out, x, weight, bias, **settings: correlate2d(x, g, **settings),
    lambda g, out, x, weight, bias, **settings:
        summed(g, axis=(*range(-g.ndim, -3), -2, -1), keepdims=False),
    composite=True, follow=_by_image,
    written=lambda x, weight, bias, **settings: None if np.ndim(bias) else "conv2d({0}, {1})")
max_pool2d = Shaped("max_pool2d", lambda x, window: _contest(x, window)[0],
    lambda g, out, x, window: max_unpool2d(g, x, window=window),
    composite=True, follow=_by_image)
avg_pool2d = Shaped("avg_pool2d", _avg_pool2d,
    lambda g, out, x, count, window: spread2d(g / count, window=window),
    composite=True, follow=_by_image, written="avg_pool2d({0})")

# What the rules above are made of. Where they have no rule, it follows from the kernel.
conv_transpose2d: Primitive = Primitive("conv_transpose2d", _conv_transpose2d, composite=True)
correlate2d: Primitive = Primitive("correlate2d", _correlate2d, composite=True)
max_unpool2d: Primitive = Primitive("max_unpool2d", _max_unpool2d,
    lambda h, out, g, x, window: _at_winners(h, x, window), composite=True)
spread2d: Primitive = Primitive("spread2d", _spread2d, composite=True)
# fmt: on
