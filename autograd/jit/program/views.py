"""Where a term's numbers lie: a buffer, an offset and strides, as for a NumPy array."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from autograd.jit.program.simplify import DType
from autograd.ops.indexing import Key
from autograd.ops.shapes import Shape


class Buffer:
    """A stretch of the workspace, or with a `slot`, one of the arrays passed to the program."""

    __slots__ = ("contents", "host", "lasting", "size", "slot", "start")

    def __init__(self, size: int, slot: int = 0, lasting: bool = False) -> None:
        self.size, self.slot = size, slot
        self.lasting = lasting  # whether its memory is kept from being reused
        self.contents: Any = None  # a constant's array
        self.host: Buffer | None = None  # another, whose memory it takes over
        self.start = 0


class Region(NamedTuple):
    buffer: Buffer
    offset: int  # this and the strides are in bytes
    shape: Shape
    strides: Shape
    dtype: DType

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_contiguous(self) -> bool:
        dense = dense_strides(self.shape, self.dtype)
        return all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.strides, dense, strict=True)
        )

    @property
    def row(self) -> Region:
        return self._replace(shape=self.shape[1:], strides=self.strides[1:])

    def broadcast(self, shape: Shape) -> Region:
        if shape == self.shape:
            return self
        own = tuple(step if n != 1 else 0 for n, step in zip(self.shape, self.strides, strict=True))
        return self._replace(shape=shape, strides=(0,) * (len(shape) - len(own)) + own)

    def transposed(self, axes: Shape) -> Region:
        shape, strides = (
            tuple(items[axis] for axis in axes) for items in (self.shape, self.strides)
        )
        return self._replace(shape=shape, strides=strides)

    def reshaped(self, shape: Shape) -> Region | None:
        """The view in another shape, or None if that takes a copy."""
        if self.is_contiguous or not self.bytes:
            return self._replace(shape=shape, strides=dense_strides(shape, self.dtype))
        model = as_strided(np.empty(1, self.dtype), self.shape, self.strides)  # never read
        try:
            return self._replace(shape=shape, strides=np.reshape(model, shape, copy=False).strides)
        except ValueError:
            return None

    def indexed(self, key: Key) -> Region:
        """`view[key]`, for a key of ints, slices, None and `...` that NumPy has accepted."""
        rest = (slice(None),) * (len(self.shape) - sum(item not in (None, ...) for item in key))
        place = key.index(...) if ... in key else len(key)
        axes = iter(zip(self.shape, self.strides, strict=True))
        offset, shape, strides = self.offset, [], []
        for item in key[:place] + rest + key[place + 1 :]:
            length, step = (1, 0) if item is None else next(axes)
            chosen = range(length)[slice(None) if item is None else item]
            if isinstance(chosen, int):
                offset += chosen * step
            else:
                offset += chosen.start * step if chosen else 0
                shape.append(len(chosen))
                strides.append(chosen.step * step)
        return Region(self.buffer, offset, tuple(shape), tuple(strides), self.dtype)

    def array(self, arrays: tuple[Any, ...]) -> Any:
        """The same memory as a NumPy array, given the arrays of a running call."""
        if not self.bytes:
            return np.empty(self.shape, self.dtype)
        buffer = self.buffer
        return np.ndarray(
            self.shape, self.dtype, arrays[buffer.slot], buffer.start + self.offset, self.strides
        )


def dense_strides(shape: Shape, dtype: DType) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape)))


def dense(shape: Shape, dtype: DType, slot: int = 0, lasting: bool = False) -> Region:
    """A view of a whole new buffer."""
    buffer = Buffer(math.prod(shape) * dtype.itemsize, slot, lasting)
    return Region(buffer, 0, shape, dense_strides(shape, dtype), dtype)
