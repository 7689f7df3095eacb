"""Gradients of small pieces of a large array, such as x[i] in a loop.

The rule of indexing surrounds each share with zeros, which makes n entries cost n². So the walk
keeps such shares as they are, and scatters them all at once when their array's turn comes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.primitive import Numeric, shape_of
from autograd.ops.indexing import ARRAY, Key, scatter
from autograd.ops.shapes import Shape, concatenate, ravel, reshape, stack


class Piece(NamedTuple):
    """The gradient `g` of `x[key]`, for an x of this `shape`."""

    g: Numeric
    key: Key
    shape: Shape


def is_small_piece(out: Any, whole: Any) -> bool:
    return bool(np.size(whole) > max(256, 16 * out.size))


def gathered(pieces: Sequence[Piece]) -> Numeric:
    """The sum of the pieces, each in its place."""
    shape, parts = pieces[0].shape, [piece.g for piece in pieces]
    grid = np.arange(math.prod(shape)).reshape(shape)
    positions = np.concatenate([grid[piece.key] for piece in pieces], axis=None)
    alike = len(set(map(shape_of, parts))) == 1
    numbers = ravel(stack(parts)) if alike else concatenate(parts, axis=None)
    return reshape(scatter(numbers, positions, key=(ARRAY,), shape=(grid.size,)), shape)
