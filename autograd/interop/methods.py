"""The methods of an array, in NumPy's spelling and in PyTorch's.

PyTorch's keywords `dim` and `keepdim` bring PyTorch's meaning with them. Where the same call means
different things in the two libraries, it raises and gives both.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd.base.symbolic import Numeric
from autograd.interop import arranging
from autograd.ops import elementwise as ops
from autograd.ops import products, reductions, shapes


class Extremes(NamedTuple):
    """What `x.max(dim=...)` and `x.min(dim=...)` give."""

    values: Numeric
    indices: Numeric


def _spelled(axis: Any, keepdims: bool, more: dict[str, Any]) -> tuple[Any, bool]:
    """The axis and `keepdims`, with PyTorch's words for them taken out of `more`."""
    if type(axis) is bool or (axis is not None and "dim" in more) or keepdims not in (0, 1, None):
        raise TypeError(
            f"by position this takes an axis and keepdims, not {axis!r} and {keepdims!r}; "
            "give the rest by keyword"
        )
    return more.pop("dim", axis), more.pop("keepdim", keepdims)


def _is_pytorch(more: dict[str, Any]) -> bool:
    return not more.keys().isdisjoint(("dim", "keepdim", "unbiased"))


def _reduced(ours: Any, numpys: Any, x: Numeric, axis: Any, keepdims: bool, more: Any) -> Numeric:
    axis, keepdims = _spelled(axis, keepdims, more)
    if numpys is not None and (more or ours is None):
        return numpys(x, axis, keepdims=keepdims, **more)
    return ours(x, axis, keepdims, **more)


def _extreme(largest: bool, x: Numeric, axis: Any, keepdims: bool, more: Any) -> Numeric:
    if not _is_pytorch(more):
        return _reduced(None, np.max if largest else np.min, x, axis, keepdims, more)
    axis, keepdims = _spelled(axis, keepdims, more)
    if not isinstance(axis, int | np.integer):
        raise TypeError("with PyTorch's keywords, max and min need one `dim`; or write axis=...")
    places = (np.argmax if largest else np.argmin)(x, axis, keepdims=True, **more)
    pair = np.take_along_axis(x, places, int(axis)), places
    return Extremes(*(part if keepdims else np.squeeze(part, axis) for part in pair))


def _spread(numpys: Any, x: Numeric, axis: Any, keepdims: bool, ddof: Any, more: Any) -> Numeric:
    usual = int(more.pop("unbiased", True)) if _is_pytorch(more) else 0
    axis, keepdims = _spelled(axis, keepdims, more)
    return numpys(x, axis, keepdims=keepdims, ddof=usual if ddof is None else ddof, **more)


def _one_axis(axis: Any, dim: Any) -> Any:
    return axis if dim is None else dim


def sizes_of(sizes: tuple[Any, ...]) -> Any:
    """From `(2, 3)` or from `2, 3`."""
    return sizes[0] if len(sizes) == 1 else sizes


class At:
    """JAX's way to change entries, `x.at[key].set(v)`. It gives a new array."""

    def __init__(self, x: Numeric, key: Any = ...) -> None:
        self.x, self.key = x, key

    def __getitem__(self, key: Any) -> At:
        return At(self.x, key)

    def get(self) -> Numeric:
        return self.x[self.key]

    def set(self, values: Any) -> Numeric:
        result = self.x.copy()
        result[self.key] = values
        return result

    def add(self, values: Any) -> Numeric:
        result = self.x.copy()
        np.add.at(result, self.key, values)
        return result


class ArrayMethods:
    """Every method but the elementwise rows and the operators."""

    __slots__ = ()
    shape: tuple[int, ...]

    # Along axes

    def sum(self, axis: Any = None, keepdims: bool = False, **more: Any) -> Numeric:
        """Σ x along `axis`, or over everything."""
        return _reduced(reductions.sum, np.sum, self, axis, keepdims, more)

    def mean(self, axis: Any = None, keepdims: bool = False, **more: Any) -> Numeric:
        """Σ x / n along `axis`, or over everything."""
        return _reduced(reductions.mean, np.mean, self, axis, keepdims, more)

    def prod(self, axis: Any = None, keepdims: bool = False, **more: Any) -> Numeric:
        """Π x along `axis`, or over everything."""
        return _reduced(reductions.prod, np.prod, self, axis, keepdims, more)

    def max(self, axis: Any = None, keepdims: bool = False, **more: Any) -> Numeric:
        """The largest entries; ties share the gradient. With `dim=`, also their places."""
        return _extreme(True, self, axis, keepdims, more)

    def min(self, axis: Any = None, keepdims: bool = False, **more: Any) -> Numeric:
        """The smallest entries; ties share the gradient. With `dim=`, also their places."""
        return _extreme(False, self, axis, keepdims, more)

    def var(self, axis: Any = None, keepdims: bool = False, ddof: Any = None, **more: Any) -> Any:
        """Σ (x − mean)² / (n − ddof), where ddof is 0, or 1 with `dim=` or `keepdim=`."""
        return _spread(np.var, self, axis, keepdims, ddof, more)

    def std(self, axis: Any = None, keepdims: bool = False, ddof: Any = None, **more: Any) -> Any:
        """√var, with gradient 0 where all entries are equal."""
        return _spread(np.std, self, axis, keepdims, ddof, more)

    def norm(
        self: Any, *either: Any, axis: Any = None, keepdims: bool = False, **more: Any
    ) -> Numeric:
        """√Σ x² along `axis=`, or over everything. PyTorch's `p=` gives another order."""
        if either and axis is None and not _is_pytorch(more):
            raise TypeError(
                f"x.norm({either[0]}) has two readings. For the lengths along an axis, write "
                f"x.norm(axis={either[0]}); for PyTorch's order, x.norm(p={either[0]})"
            )
        (order,) = either or [more.pop("p", 2)]
        axis, keepdims = _spelled(axis, keepdims, more)
        order = 2 if order == "fro" else order
        return np.linalg.vector_norm(self, axis=axis, keepdims=keepdims, ord=order, **more)

    def logsumexp(self, axis: Any = None, keepdims: bool = False, **more: Any) -> Numeric:
        """log Σ eˣ without overflow."""
        return _reduced(reductions.logsumexp, None, self, axis, keepdims, more)

    def any(self, axis: Any = None, keepdims: bool = False, **more: Any) -> Numeric:
        """Whether any entry is not zero."""
        return _reduced(None, np.any, self, axis, keepdims, more)

    def all(self, axis: Any = None, keepdims: bool = False, **more: Any) -> Numeric:
        """Whether no entry is zero."""
        return _reduced(None, np.all, self, axis, keepdims, more)

    def argmax(self, axis: Any = None, keepdims: bool = False, **more: Any) -> Numeric:
        """The position of the largest entry, as plain integers."""
        return _reduced(None, np.argmax, self, axis, keepdims, more)

    def argmin(self, axis: Any = None, keepdims: bool = False, **more: Any) -> Numeric:
        """The position of the smallest entry, as plain integers."""
        return _reduced(None, np.argmin, self, axis, keepdims, more)

    def argsort(self: Any, axis: Any = -1, *, dim: Any = None, kind: Any = None) -> Numeric:
        """The positions that sort it, as plain integers."""
        return np.argsort(self, _one_axis(axis, dim), kind)

    def cumsum(self: Any, axis: Any = None, dtype: Any = None, *, dim: Any = None) -> Numeric:
        """The running sum along `axis`, or of the flattened array."""
        return np.cumsum(self, _one_axis(axis, dim), dtype)

    def cumprod(self: Any, axis: Any = None, dtype: Any = None, *, dim: Any = None) -> Numeric:
        """The running product along `axis`, or of the flattened array."""
        return np.cumprod(self, _one_axis(axis, dim), dtype)

    def softmax(self, axis: Any = -1, *, dim: Any = None) -> Numeric:
        """eˣ / Σ eˣ along `axis`: positive numbers that add up to 1."""
        return reductions.softmax(self, _one_axis(axis, dim))

    def log_softmax(self, axis: Any = -1, *, dim: Any = None) -> Numeric:
        """x − logsumexp(x) along `axis`: the logarithm of the softmax, without underflow."""
        return reductions.log_softmax(self, _one_axis(axis, dim))

    # Shapes

    @property
    def T(self) -> Numeric:
        """The transpose."""
        return shapes.transpose(self)

    @property
    def mT(self) -> Numeric:
        """The transpose of each matrix in the last two axes."""
        return shapes.swapaxes(self, -1, -2)

    def transpose(self, *axes: Any) -> Numeric:
        """The axes in the given order, or else reversed. Of three or more, two given ones swap."""
        if len(axes) != 2:
            whole = len(axes) == 1 and (axes[0] is None or np.ndim(axes[0]) > 0)
            return shapes.transpose(self, axes[0] if whole else axes or None)
        first, second = (normalize_axis_index(axis, len(self.shape)) for axis in axes)
        if len(self.shape) == 2 and first < second:
            raise ValueError(
                f"on a matrix, x.transpose{axes} has two readings. NumPy's leaves the axes in "
                f"that order: write x.transpose({axes}). PyTorch's swaps them: write x.mT or "
                f"x.swapaxes{axes}"
            )
        return shapes.swapaxes(self, first, second)

    def reshape(self, *shape: Any, order: Any = "C") -> Numeric:
        """The same numbers in a new shape, given as `(2, 3)` or as `2, 3`."""
        return arranging.reshape(self, sizes_of(shape), order)

    def ravel(self, order: Any = "C") -> Numeric:
        """The numbers as one flat vector."""
        return arranging.ravel(self, order)

    def flatten(self: Any, start_dim: Any = 0, end_dim: int = -1, *, order: Any = "C") -> Numeric:
        """A flat copy. Given axes, as in PyTorch, it merges only those from one to the other."""
        if isinstance(start_dim, str) or order != "C":
            return np.copy(np.ravel(self, start_dim or order))
        shape = self.shape or (1,)
        start, end = (normalize_axis_index(axis, len(shape)) for axis in (start_dim, end_dim))
        if start > end:
            raise ValueError(f"flatten needs start_dim ≤ end_dim, but got {start_dim}, {end_dim}")
        merged = (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :])
        flat = shapes.reshape(self, merged)
        return flat if len(merged) > 1 else ops.identity(flat)  # PyTorch's view, NumPy's copy

    def squeeze(self, axis: Any = None, *, dim: Any = None) -> Numeric:
        """Without the given axes of length 1, or without all of them."""
        if dim is not None:  # PyTorch passes over a longer axis
            axis = [one for one in np.ravel(dim) if self.shape[one] == 1]
        return shapes.squeeze(self, axis)

    def repeat(self: Any, *counts: Any, axis: int | None = None) -> Numeric:
        """Each entry repeated along `axis=`, as by `np.repeat`."""
        if axis is None or len(counts) != 1:
            raise TypeError(
                "x.repeat(n) has two readings. For NumPy's, which repeats each entry, write "
                "np.repeat(x, n); for PyTorch's, which repeats the whole, np.tile(x, n)"
            )
        return np.repeat(self, counts[0], axis)

    def take(self: Any, indices: Any, axis: int | None = None, *, mode: Any = "raise") -> Numeric:
        """The entries at these places along `axis`, or in the flattened array."""
        return np.take(self, indices, axis, mode=mode)

    def diagonal(self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Numeric:
        """The entries x[i, i + offset]."""
        return np.diagonal(self, offset, axis1, axis2)

    def trace(self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Numeric:
        """The sum of the diagonal."""
        return np.trace(self, offset, axis1, axis2)

    expand_dims, swapaxes = shapes.expand_dims, shapes.swapaxes
    broadcast_to, astype = shapes.broadcast_to, shapes.astype

    # The rest

    def dot(self, other: Numeric) -> Numeric:
        """The product, as by `np.dot`."""
        return products.dot(self, other)

    def matmul(self, other: Numeric) -> Numeric:
        """The matrix product `self @ other`."""
        return products.matmul(self, other)

    def copy(self) -> Numeric:
        """A new node with the same numbers, through which the gradient flows."""
        return ops.identity(self)

    def conj(self) -> Numeric:
        """Itself, since every entry is real."""
        return self

    real = property(conj)

    @property
    def at(self) -> At:
        """For `x.at[key].set(v)` and `.add(v)`, which give a changed copy, as in JAX."""
        return At(self)
