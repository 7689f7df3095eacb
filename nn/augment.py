"""Augmentation: the same examples turned, moved or blurred by noise, anew each time.

Each function returns a *transform*, which takes a batch and gives a changed copy of it. Images
are rows of pixels with `shape=(height, width)`, or else an array (rows, height, width) or (rows,
channels, height, width).
Transforms draw from the library's generator, so `autograd.seed` repeats them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from autograd.random import generator
from nn.data import Array, as_finite
from optim.checks import number

Transform: TypeAlias = Callable[[Any], Array]
ImageShape: TypeAlias = tuple[int, int] | None


def noise(std: float) -> Transform:
    """Add N(0, std²) to every number."""
    std = number("std", std, 0)

    def add_noise(x: Any) -> Array:
        batch = as_finite(x)
        noisy: Array = batch + generator().normal(0.0, std, batch.shape)
        return noisy.astype(batch.dtype)

    return add_noise


def shift(pixels: float, shape: ImageShape = None, fill: float = 0.0) -> Transform:
    """Move each image by up to `pixels` along both axes. `fill` comes in at the edges.

    >>> shift(1, shape=(8, 8))(np.ones((5, 64))).shape
    (5, 64)
    """
    return _warp(0.0, number("pixels", pixels, 0), shape, number("fill", fill))


def rotate(degrees: float, shape: ImageShape = None, fill: float = 0.0) -> Transform:
    """Turn each image about its centre by up to `degrees` either way."""
    return _warp(np.radians(number("degrees", degrees, 0)), 0.0, shape, number("fill", fill))


def compose(*transforms: Transform) -> Transform:
    """The transforms one after another."""

    def in_turn(x: Any) -> Array:
        batch = as_finite(x)
        for transform in transforms:
            batch = transform(batch)
        return batch

    return in_turn


def _warp(max_angle: float, max_shift: float, shape: ImageShape, fill: float) -> Transform:
    def warp(x: Any) -> Array:
        batch = as_finite(x)
        size = batch.shape[1:][-2:] if shape is None else tuple(shape)
        channels = batch.shape[1] if batch.ndim == 4 else 1
        if len(size) != 2 or channels * size[0] * size[1] != batch[0].size:
            raise ValueError(
                f"a batch of shape {batch.shape} does not hold images of shape={shape}; "
                "pass shape=(height, width), whose product is the number of columns"
            )
        angles = generator().uniform(-max_angle, max_angle, len(batch))
        moves = generator().uniform(-max_shift, max_shift, (len(batch), 2))
        angles, moves = angles.repeat(channels), moves.repeat(channels, 0)
        return warped(batch.reshape(-1, *size), angles, moves, fill).reshape(batch.shape)

    return warp


def warped(images: Array, angles: Array, moves: Array, fill: float = 0.0) -> Array:
    """Each image turned anticlockwise by its angle in radians, then moved by its (down, right)."""
    from scipy.ndimage import map_coordinates

    centre = (np.array(images.shape[1:]) - 1) / 2
    which, row, column = np.ix_(*map(np.arange, images.shape))
    down = row - (centre[0] + moves[:, 0, None, None])
    right = column - (centre[1] + moves[:, 1, None, None])
    cos, sin = np.cos(angles)[:, None, None], np.sin(angles)[:, None, None]
    # Each pixel of the result looks up the place that it came from.
    source = np.broadcast_arrays(
        which, centre[0] + cos * down + sin * right, centre[1] - sin * down + cos * right
    )
    return map_coordinates(images, source, order=1, mode="grid-constant", cval=fill)  # type: ignore[no-any-return]
