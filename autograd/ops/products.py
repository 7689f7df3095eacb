"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from autograd.base.kinds import Product, Shaped, aligned, lined_up
from autograd.base.primitive import Followed
from autograd.base.symbolic import Numeric, Shape, shape_of
from autograd.ops.elementwise import add, multiply
from autograd.ops.scalar_lists import is_scalar_list, weighted_total
from autograd.ops.shapes import operand, reshaped, size_of, swapaxes


def _matmul_left(g: Numeric, out: Numeric, a: Numeric, b: Numeric) -> Numeric:
    """g bᵀ. A vector counts as one row on the left, and as one column on the right."""
    if b.ndim == 1:
        return reshaped(g, shape=(*shape_of(g), 1)) * b
    if a.ndim == 1:
        return matmul(g[..., None, :], swapaxes(b, -1, -2))[..., 0, :]
    return matmul(g, swapaxes(b, -1, -2))


def _matmul_right(g: Numeric, out: Numeric, a: Numeric, b: Numeric) -> Numeric:
    """aᵀ g."""
    if b.ndim == 1:
        return _matmul_left(g, out, b, a if a.ndim == 1 else swapaxes(a, -1, -2))
    if a.ndim == 1:
        return a[:, None] * g[..., None, :]
    return matmul(swapaxes(a, -1, -2), g)


def _matmul(a: Any, b: Any) -> Any:
    if type(a) is type(b) is ndarray and a.ndim == b.ndim == 2:
        return a.dot(b)  # the same product, at half the overhead
    return np.matmul(a, b)


def _affine(x: Any, weight: Any, bias: Any) -> Any:
    out = _matmul(x, weight.T)
    is_plain = type(out) is type(bias) is ndarray and out.dtype is bias.dtype
    if is_plain and bias.shape == out.shape[-1:]:
        out += bias  # a second large array would cost more than the product
        return out
    return out + bias


def _affine_weight(g: Numeric, out: Numeric, x: Numeric, weight: Numeric, bias: Numeric) -> Numeric:
    """gᵀ x, with all the axes in front of the features taken as rows."""
    if x.ndim != 2:
        rows = size_of(x, tuple(range(x.ndim - 1)))
        g = reshaped(g, shape=(rows, weight.shape[0]))
        x = reshaped(x, shape=(rows, weight.shape[1]))
    return _matmul(g.T if g.ndim == 2 and type(g) is ndarray else swapaxes(g, -1, -2), x)


def _matmul_batch(operands: Sequence[Any], batched: Sequence[bool]) -> Numeric:
    a, b = operands
    left, right = (len(shape_of(x)) - is_batched for x, is_batched in zip(operands, batched))  # noqa: B905
    if not left or not right:
        raise ValueError("a matrix product needs vectors or matrices; multiply numbers with *")
    if not batched[1] and right <= 2:
        return matmul(a, b)  # the examples are more rows
    if not batched[0] and right == 1 and left <= 2:
        return matmul(b, a if left == 1 else swapaxes(a, -1, -2))
    a, b = aligned(
        [a[..., None, :] if left == 1 else a, b[..., None] if right == 1 else b], batched
    )
    out = a * b if a.shape[-1] == b.shape[-2] == 1 else matmul(a, b)
    rows, columns = out.shape[-2:-1] * (left > 1), out.shape[-1:] * (right > 1)
    return reshaped(out, shape=out.shape[:-2] + rows + columns)


def _matmul_follow(axis: int, out: Shape, a: Any, b: Any) -> Followed | None:
    """An axis of the result is the columns of b, the rows of a, or a batch of both."""
    rows, columns = a.ndim > 1, b.ndim > 1
    if columns and axis == -1:
        return None, -1
    if rows and axis == -1 - columns:
        return -2, None
    return [lined_up(x, axis + rows + columns - 2, out[axis]) for x in (a, b)]


# fmt: off
matmul: Product = Product("@", _matmul, _matmul_left, _matmul_right,
    batch=_matmul_batch, follow=_matmul_follow, numpy="matmul", sign="@",
    doc="The matrix product x @ y, of vectors and of batches of matrices too")
affine = Shaped("linear", _affine,
    lambda g, out, x, weight, bias: _matmul(g, weight),
    _affine_weight,
    lambda g, out, x, weight, bias: g,
    written=lambda x, weight, bias: "{0} @ {1}ᵀ" + (" + {2}" if shape_of(bias) or bias else ""),
    composite=True, follow=lambda axis, out, *inputs: None if axis == -1 else (axis, None, None))
# fmt: on


def linear(x: Numeric, weight: Numeric, bias: Numeric = None) -> Numeric:
    """x Wᵀ + b as one node. `weight` has a row for each output, and `bias` an entry.

    >>> linear([[1.0, 2.0]], [[3.0, 4.0]], [0.5])
    array([[11.5]])
    """
    shape = np.shape(weight) if isinstance(weight, list) else shape_of(weight)
    bias_shape = np.shape(bias) if isinstance(bias, list) else shape_of(bias)
    if len(shape) != 2 or bias_shape not in ((), shape[:1]):
        raise ValueError(
            f"linear needs a weight of shape (outputs, inputs) and a bias of shape (outputs,), "
            f"but got {shape} and {bias_shape}"
        )
    return affine(x, weight, 0.0 if bias is None else bias)


def dot(a: Numeric, b: Numeric, bias: Numeric = None) -> Numeric:
    """Σ aᵢ bᵢ + bias. Two lists of `Value`s give a single node; arrays follow `np.dot`.

    >>> from autograd import Value
    >>> dot([Value(1.0), Value(2.0)], [3.0, 4.0], bias=0.5).data
    11.5
    """
    if is_scalar_list(a) and is_scalar_list(b) and (bias is None or is_scalar_list([bias])):
        if len(a) != len(b):
            raise ValueError(f"shapes ({len(a)},) and ({len(b)},) do not fit the op 'dot'")
        return weighted_total(*a, *b) if bias is None else weighted_total(*a, *b, bias)
    a, b = operand(a), operand(b)
    if len(shape_of(b)) > 2 and len(shape_of(a)) > 1:
        # NumPy pairs every row of a with every matrix of b, where matmul would broadcast.
        rows = reshaped(a, shape=(*a.shape[:-1], *[1] * (b.ndim - 1), a.shape[-1]))
        result = matmul(rows, b)[..., 0, :]
    else:
        result = matmul(a, b) if shape_of(a) and shape_of(b) else multiply(a, b)
    return result if bias is None else add(result, bias)
