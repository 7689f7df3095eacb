"""The fitted curve at other x, also where a model's value at a point depends on the other points.

`odeint(f, y0, t)` starts at t[0], so on later times it would draw another curve. A convolution, a
running sum and `x / x.max()` depend on the whole of x too.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand, private
from autograd.base.primitive import Numeric
from autograd.base.tree import leaves_of
from optim.numerics.linear_algebra import Array, Mask

Shape = tuple[int, ...]


class FittedCurve:
    """`at(x)` is the model with the fitted parameters, and `x` is that of the data.

    Values count as the same if they differ by less than `tolerance`.
    """

    def __init__(self, at: Callable[[Any], Array], x: Any, values: Array, tolerance: float) -> None:
        self.at, self.x, self.values, self.tolerance = at, x, values, tolerance
        # The points lie along the longest axis of x that the model's values can be divided among.
        self.count = max((n for n in _lengths(x) if n and values.size % n == 0), default=1)

    def model_at(self, model: Callable[..., Any], x: Any) -> Callable[..., Numeric]:
        """The function of the parameters that gives this curve at `x`."""
        if self._is_continued_by(x) or self._is_pointwise():
            return functools.partial(model, x)
        if (merged := self._among_the_data(x)) is not None:
            grid, pick = merged
            return lambda *p: pick(as_operand(model(private(grid), *p)))
        raise ValueError(
            "the model's value at a point depends on the other points of x, as on the first or on "
            "their spacing, so this x would give another curve than the fitted one. Write the "
            "model with a fixed start and step. To run it on this x by itself all the same, use "
            "fit.propagate(lambda *p: model(x, *p))"
        )

    def require_indifference(self, cut: Mask) -> None:
        """Raise if the points that were `cut` from x would have changed the values at the others.

        Their x is unknown. So more points are cut in like places: first, last or in between.
        """
        has_gaps = cut[: len(cut) - np.argmin(cut[::-1])].any()  # or else x only ends early
        halves = (np.arange(self.count) % 2 == [[0], [1]]) | ~has_gaps
        halves[:, [0, -1]] = ~cut[[0, -1]]
        if not all(self._stand_alone(places) for places in halves if places.any()):
            raise ValueError(
                f"x is missing in row {np.argmax(cut)}, and the model's value at a point depends "
                "on the other points, as in a running sum, so cutting the row would change the "
                "curve. Give every x, and mark only y as missing; or cut the rows yourself"
            )

    def _is_same(self, first: Array, second: Array) -> bool:
        return first.size == second.size and np.allclose(
            first.ravel(), second.ravel(), 1e-12, self.tolerance, equal_nan=True
        )

    def _layout(self, whole: Array, count: int, places: Any, part: Array) -> Shape | None:
        """A shape of `whole`, with −1 for the points, in which `part` stands at these places.

        A model may give several values for each point: along another axis, or flat in either order.
        """
        shape, each = whole.shape, whole.size // count
        along = [(*shape[:i], -1, *shape[i + 1 :]) for i, n in enumerate(shape) if n == count]
        layouts = [*along, (-1, each), (each, -1)]
        return next((x for x in layouts if self._is_same(_picked(whole, x, places), part)), None)

    def _is_continued_by(self, x: Any) -> bool:
        """Whether `x` begins with the data's own points, and leaves their values as they are."""
        with contextlib.suppress(Exception):  # it may have another structure altogether
            count, first = max(_lengths(x), default=1), slice(self.count)
            pairs = zip(leaves_of(_part(x, count, first)), leaves_of(self.x), strict=True)
            if all(np.array_equal(*pair) for pair in pairs):
                return self._layout(self.at(x), count, first, self.values) is not None
        return False

    def _is_pointwise(self) -> bool:
        """Whether two scattered parts of the data, each by itself, get their fitted values."""
        half = self.count // 2
        return not half or all(map(self._stand_alone, [slice(0, half, 2), slice(half, None, 2)]))

    def _stand_alone(self, places: slice | Mask) -> bool:
        """Whether these points of the data get their fitted values without the others."""
        with contextlib.suppress(Exception):  # the model may take no other number of points
            part = self.at(_part(self.x, self.count, places))
            if self.values.size == self.count**2 and self._is_same(
                self.values.reshape(self.count, -1)[places, places], part
            ):
                return True  # x was the two sides of a square image
            return self._layout(self.values, self.count, places, part) is not None
        return False

    def _among_the_data(self, x: Any) -> tuple[Array, Callable[[Numeric], Numeric]] | None:
        """The data's x with these points sorted in, and how to pick their values from the model's.

        That is the fitted curve if the data's values stay, and yet more points change nothing.
        """
        with contextlib.suppress(Exception):  # x is no line of numbers, or the model refuses it
            own, new = np.reshape(self.x, self.count), np.ravel(x)
            grid, places = np.unique(np.concatenate([own, new]), return_inverse=True)
            if own[0] > own[-1]:
                grid, places = grid[::-1].copy(), len(grid) - 1 - places
            finer = np.insert(grid, range(1, len(grid)), grid[:-1] + np.diff(grid) / 2)
            values = self.at(grid)
            layout = self._layout(values, len(grid), places[: self.count], self.values)
            if layout is not None and (
                np.isin(new, own).all()
                or self._layout(self.at(finer), len(finer), slice(0, None, 2), values) is not None
            ):
                flat = np.shape(x) if values.size == len(grid) else -1
                wanted, shape = places[self.count :], flat if values.ndim == 1 else layout
                return grid, lambda curve: np.reshape(_picked(curve, layout, wanted), shape)
        return None


def _picked(curve: Numeric, layout: Shape, places: Any) -> Numeric:
    return np.reshape(curve, layout)[(slice(None),) * layout.index(-1) + (places,)]


def _columns(x: Any) -> list[Any] | None:
    """The variables of an x that has several in a dict, a list or a tuple."""
    if isinstance(x, dict):
        return list(x.values())
    return list(x) if isinstance(x, list | tuple) and any(map(np.ndim, x)) else None


def _lengths(x: Any) -> list[int]:
    columns = _columns(x)
    return list(np.shape(x)) if columns is None else [n for c in columns for n in _lengths(c)]


def _part(x: Any, count: int, places: slice | Mask) -> Any:
    """Some of the `count` points of x, in the structure of x."""
    if (columns := _columns(x)) is not None:
        parts = [_part(column, count, places) for column in columns]
        if isinstance(x, dict):
            return dict(zip(x, parts, strict=True))
        return getattr(x, "_make", type(x))(parts)
    if count not in np.shape(x):
        return x
    axis = np.shape(x).index(count)
    return x[(slice(None),) * axis + (places,)] if axis else getattr(x, "iloc", x)[places]
