"""An array in a box: a grid of its numbers if it is small, and otherwise a heat map.

The last two axes make a plane. Planes stand side by side along the axis before those, and one under
another along all earlier axes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from autograd.base.text import SMALL, number
from autograd.show import colors

FONT_SIZE = 12
GAP = 6  # points between two planes
_ROW = 17  # points
_LONGEST_SIDE = 10  # of a grid of numbers
_BLOCKS = (16, 24)  # of a heat map, down and across


class Grid(NamedTuple):
    """How the arrays of one shape are laid out."""

    numbers: bool  # or else a heat map
    rows: int  # cells of one plane
    columns: int
    down: int  # planes in view
    across: int
    planes: int  # in all

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> Grid:
        """
        >>> Grid.of((4, 3))
        Grid(numbers=True, rows=4, columns=3, down=1, across=1, planes=1)
        """
        *earlier, across, rows, columns = (1, 1, 1, *shape)
        down = math.prod(earlier)
        if math.prod(shape) <= SMALL and max(down * rows, across * columns) <= _LONGEST_SIDE:
            return cls(True, rows, columns, down, across, down * across)
        rows, columns = min(rows, _BLOCKS[0]), min(columns, _BLOCKS[1])
        in_view = min(down, _BLOCKS[0] // rows), min(across, _BLOCKS[1] // columns)
        return cls(False, rows, columns, *in_view, down * across)

    def cell_size(self, characters: int) -> tuple[int, int]:
        """Width and height in points, for numbers of up to so many characters."""
        if self.numbers:
            return max(26, round(characters * FONT_SIZE * 0.56) + 6), _ROW
        side = max(6, min(12, 120 // (self.across * self.columns)))
        return side, 12 if self.down * self.rows <= 4 else min(side, 8)

    def size(self, characters: int) -> tuple[int, int]:
        width, height = self.cell_size(characters)
        return (
            self.across * (self.columns * width + GAP) - GAP,
            self.down * (self.rows * height + GAP) - GAP,
        )


def longest_number(x: Any) -> int:
    """The characters that a cell of a grid of numbers needs. An empty one has room to write in."""
    if x is None:
        return 7
    return max(len(number(entry, 3)) for entry in x.flat) if x.size <= SMALL else 0


def table(
    shape: tuple[int, ...], x: Any, characters: int, scale: float | None, blank: str | None = None
) -> str:
    """A Graphviz table of `x`, or of `blank` cells if that is None. Gradients have a `scale`."""
    grid = Grid.of(shape)
    width, height = grid.cell_size(characters)
    size = f'fixedsize="true" width="{width}" height="{height}"'
    fill = _painter(grid, x, scale)

    def cell(entry: float) -> str:
        text = number(entry, 3) if x is not None else " "
        color = fill(entry) if x is not None else blank or colors.PAPER
        if not grid.numbers:
            return f'<td {size} bgcolor="{color}"></td>'
        font = f'<font point-size="{FONT_SIZE}">{text}</font>'
        return f'<td {size} bgcolor="{color}" border="1" color="{colors.RULED}">{font}</td>'

    def plane(entries: Any) -> str:
        return f"<td>{_rows(map(cell, row) for row in _pooled(entries, grid, scale is None))}</td>"

    planes = np.broadcast_to(0.0, shape) if x is None else x
    planes = planes.reshape(-1, *(1, 1, *shape)[-3:])[: grid.down, : grid.across]
    gap = GAP if grid.planes > 1 else 0
    # Fixed, or Graphviz would pull the cells apart to fill a wider box.
    extent = 'fixedsize="true" width="{}" height="{}"'.format(
        *(n + 2 * gap for n in grid.size(characters))
    )
    return _rows((map(plane, row) for row in planes), f'cellspacing="{gap}" {extent}')


def _painter(grid: Grid, x: Any, scale: float | None) -> Callable[[float], str]:
    """A heat map has a scale of its own, as its range is written under it."""
    if x is None or (grid.numbers and scale is None):
        return lambda entry: colors.PAPER
    if scale is None:
        finite = x[np.isfinite(x)].astype(float)
        low, high = finite.min(initial=np.inf), finite.max(initial=-np.inf)
        return lambda entry: colors.grey(entry, low, high)
    own = scale if grid.numbers else colors.scale_of([x])
    return lambda entry: colors.shade(entry, own)


def _pooled(plane: Any, grid: Grid, is_value: bool) -> list[list[float]]:
    """For each block a value's mean, or a gradient's entry furthest from 0, to lose no spike."""
    rows, columns = (
        np.arange(n) * length // n for n, length in zip(grid[1:3], plane.shape, strict=True)
    )

    def blocks(pick: np.ufunc, x: Any) -> Any:
        return pick.reduceat(pick.reduceat(x.astype(float), rows), columns, axis=1)

    with np.errstate(all="ignore"):
        if is_value:
            return list((blocks(np.add, plane) / blocks(np.add, np.ones(plane.shape))).tolist())
        low, high = blocks(np.minimum, plane), blocks(np.maximum, plane)
    return list(np.where(high >= -low, high, low).tolist())


def _rows(rows: Iterable[Iterable[str]], attributes: str = 'cellspacing="0"') -> str:
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return f'<table border="0" {attributes} cellpadding="0">{body}</table>'
