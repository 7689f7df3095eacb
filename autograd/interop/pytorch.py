"""The methods that only PyTorch has, each in terms of NumPy's."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.symbolic import Numeric
from autograd.interop.methods import sizes_of
from autograd.interop.operands import array
from autograd.ops import elementwise as ops
from autograd.ops import shapes


class PyTorchMethods:
    """The common ones. Other well-known names raise, with our spelling."""

    __slots__ = ()
    shape: tuple[int, ...]
    _numbers: Callable[[str], Any]

    def numel(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    def dim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def view(self, *shape: Any) -> Numeric:
        """PyTorch's name for `reshape`."""
        if not shape or isinstance(shape[0], type | str | np.dtype):
            raise TypeError("view takes a shape, as in PyTorch; for another dtype, use astype")
        return shapes.reshape(self, sizes_of(shape))

    def unsqueeze(self, dim: int) -> Numeric:
        """With a new axis of length 1."""
        return shapes.expand_dims(self, dim)

    def permute(self, *dims: Any) -> Numeric:
        """The axes in the given order."""
        return shapes.transpose(self, sizes_of(dims))

    def t(self) -> Numeric:
        """The transpose of a matrix."""
        if len(self.shape) > 2:
            raise ValueError(f"t() takes a matrix, but the shape is {self.shape}; use x.mT")
        return shapes.transpose(self)

    def expand(self, *sizes: Any) -> Numeric:
        """Broadcast to this shape, in which −1 keeps a length."""
        shape = np.ravel(sizes).tolist()
        return shapes.broadcast_to(
            self, [self.shape[a] if n == -1 else n for a, n in enumerate(shape, -len(shape))]
        )

    def gather(self, dim: int, index: Any) -> Numeric:
        """out[i, j] = x[i, index[i, j]] for `dim=1`, and likewise along any axis."""
        index = array(index)
        if index.ndim != len(self.shape):
            raise ValueError(f"an index of shape {index.shape} does not fit {self.shape} in gather")
        key = list(np.indices(index.shape, sparse=True))
        key[dim] = index
        return self[tuple(key)]  # type: ignore[index]

    def masked_fill(self, mask: Any, value: Any) -> Numeric:
        """`value` where the mask is true, and x elsewhere."""
        return ops.where(mask, value, self)

    def tril(self, diagonal: int = 0) -> Numeric:
        """The lower triangle of each matrix, with zeros above it."""
        return np.tril(self, diagonal)  # type: ignore[call-overload]

    def triu(self, diagonal: int = 0) -> Numeric:
        """The upper triangle of each matrix, with zeros below it."""
        return np.triu(self, diagonal)  # type: ignore[call-overload]

    def clamp(self, min: Any = None, max: Any = None) -> Numeric:
        """PyTorch's name for `clip`."""
        return ops.clip(self, min, max)

    def pow(self, exponent: Any) -> Numeric:
        """x ** exponent"""
        return ops.power(self, exponent)

    def square(self) -> Numeric:
        """x ** 2"""
        return ops.power(self, 2.0)

    def clone(self) -> Numeric:
        """PyTorch's name for `copy`."""
        return ops.identity(self)

    def contiguous(self) -> Numeric:
        """Itself: a node has no layout in memory, and is always on the CPU."""
        return self

    cpu = contiguous

    def numpy(self) -> Any:
        """A copy of the numbers as a NumPy array, with no gradient."""
        return np.array(self._numbers("numpy()"))

    def float(self) -> Numeric:
        """In float32."""
        return shapes.astype(self, np.float32)

    def double(self) -> Numeric:
        """In float64."""
        return shapes.astype(self, np.float64)
