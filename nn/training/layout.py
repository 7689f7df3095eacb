"""Whether a loss or a metric wants y as a column, or flat.

NumPy broadcasts (n, 1) against (n,) to (n, n), so with the wrong one every output is compared with
every target. `fit` shapes y like the output, but the user's function may flatten the output itself.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import random
from autograd.base.mode import changed_mode
from autograd.base.symbolic import Shape, shape_of
from nn.data import Array

ROWS = 7  # of the trial, in which the axes of this length are counted


def best_layout(f: Callable[..., Any], output: Array, y: Array, layouts: list[Shape]) -> Shape:
    """The first of these shapes for a row of y with which `f(output, y)` pairs the fewest rows."""

    def row_axes(layout: Shape) -> float:
        shapes: list[Shape] = []  # of all that f computes, on nodes or on arrays

        class Noted(np.ndarray):
            def __array_finalize__(self, source: object) -> None:
                shapes.append(self.shape)

        outputs = np.resize(output, (ROWS, *output.shape[1:])).view(Noted)
        try:
            with random.rewound(), changed_mode(on_node=lambda x: shapes.append(shape_of(x.out))):
                f(outputs, np.resize(y, (ROWS, *layout)))
        except Exception:
            return math.inf
        return max(shape.count(ROWS) for shape in shapes)

    layouts = [layout for layout in layouts if math.prod(layout) == y[0].size]
    return min(layouts, key=row_axes) if len(set(layouts)) > 1 else layouts[0]
