"""NumPy's products. Each becomes matrix products, which are fast and have rules."""

from __future__ import annotations

import functools
import math
import string
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd.base.symbolic import Numeric
from autograd.interop.operands import array, cast, common_dtype, outline
from autograd.interop.table import FUNCTIONS, implements
from autograd.ops import products

Labelled = tuple[Numeric, str]  # an array, and a letter for each of its axes


@implements(np.einsum)
def einsum(*operands: Any, out: None = None, optimize: Any = False, dtype: Any = None) -> Numeric:
    formula, arrays = (
        (operands[0], operands[1:]) if type(operands[0]) is str else _spelled(operands)
    )
    dtype = dtype or common_dtype(*map(array, arrays))
    arrays = [cast(x, dtype) for x in arrays]
    inputs, output, path = _plan(formula.replace(" ", ""), *(x.shape for x in arrays))
    terms = list(zip(arrays, inputs, strict=True))
    for places in path:
        term, *others = (terms.pop(place) for place in sorted(places, reverse=True))
        while others:
            other = others.pop()
            needed = output + "".join(letters for _, letters in terms + others)
            term = _contracted(other, term, needed)
        terms.append(term)
    result, letters = _reduced(terms[0], output)
    return cast(_ordered(result, letters, output), dtype)


def _spelled(operands: Any) -> tuple[str, Any]:
    """From `einsum(a, [0, 1], b, [1], [0])` to a formula and its arrays."""
    alphabet = sorted(string.ascii_letters)

    def letters(axes: Any) -> str:
        return "".join("..." if axis is ... else alphabet[axis] for axis in axes)

    formula = ",".join(map(letters, operands[1::2]))
    return formula + ("->" + letters(operands[-1]) if len(operands) % 2 else ""), operands[:-1:2]


@functools.lru_cache(maxsize=256)
def _plan(formula: str, *shapes: tuple[int, ...]) -> tuple[list[str], str, list[Any]]:
    """The letters of each input and of the output, and a cheap order for the products."""
    np.einsum(formula, *(np.zeros((1,) * len(shape)) for shape in shapes))  # NumPy checks it
    outlines = [np.broadcast_to(0.0, shape) for shape in shapes]
    path = np.einsum_path(formula, *outlines, optimize=("greedy", 2**62))[0][1:]
    left, arrow, output = formula.partition("->")
    if not arrow:
        output = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    inputs = left.split(",")
    hidden = [
        len(shape) - len(s.replace("...", "")) for s, shape in zip(inputs, shapes, strict=True)
    ]
    spare = "".join(chr(ord("α") + i) for i in range(max(hidden)))
    inputs = [
        s.replace("...", spare[len(spare) - n :]) for s, n in zip(inputs, hidden, strict=True)
    ]
    return inputs, output.replace("...", spare), path


def _reduced(term: Labelled, needed: str) -> Labelled:
    """Take the diagonal where a letter repeats, and sum over the letters that are not needed."""
    x, letters = term
    for letter in dict.fromkeys(letters):
        while letters.count(letter) > 1:
            first, last = letters.index(letter), letters.rindex(letter)
            if x.shape[first] != x.shape[last]:
                raise ValueError(f"np.einsum: shape {x.shape} has no diagonal '{letters}'")
            x = np.diagonal(x, 0, first, last)
            letters = letters[:first] + letters[first + 1 : last] + letters[last + 1 :] + letter
    if idle := tuple(axis for axis, letter in enumerate(letters) if letter not in needed):
        x = np.sum(x, idle)
    return x, "".join(letter for letter in letters if letter in needed)


def _ordered(x: Numeric, letters: str, wanted: str) -> Numeric:
    return x if letters == wanted else np.transpose(x, [letters.index(c) for c in wanted])


def _contracted(one: Labelled, other: Labelled, needed: str) -> Labelled:
    """The product of two terms, as a batch of matrices times a batch of matrices."""
    (a, left), (b, right) = _reduced(one, needed + other[1]), _reduced(other, needed + one[1])
    batch = "".join(c for c in left if c in right and c in needed)
    inner = "".join(c for c in left if c in right and c not in needed)
    rows = "".join(c for c in left if c not in right)
    columns = "".join(c for c in right if c not in left)
    lengths = dict(zip(left, a.shape, strict=True))
    lengths |= {c: n for c, n in zip(right, b.shape, strict=True) if lengths.get(c, 1) == 1}

    def matrices(x: Numeric, letters: str, down: str, across: str) -> Numeric:
        x = _ordered(x, letters, batch + down + across)
        front = x.shape[: len(batch)]
        if x.shape != (shape := front + tuple(lengths[c] for c in down + across)):
            x = np.broadcast_to(x, shape)
        return np.reshape(x, (*front, *(math.prod(lengths[c] for c in s) for s in (down, across))))

    product = matrices(a, left, rows, inner) @ matrices(b, right, inner, columns)
    return np.reshape(product, [lengths[c] for c in batch + rows + columns]), batch + rows + columns


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Numeric:
    a, b = array(a), array(b)
    pair = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    of_a, of_b = (normalize_axis_tuple(some, x.ndim) for some, x in zip(pair, (a, b), strict=True))
    if [a.shape[axis] for axis in of_a] != [b.shape[axis] for axis in of_b]:
        raise ValueError(f"shapes {a.shape} and {b.shape} do not fit np.tensordot with axes={axes}")
    right = [of_a[of_b.index(axis)] if axis in of_b else a.ndim + axis for axis in range(b.ndim)]
    return einsum(a, range(a.ndim), b, right)


@implements(np.inner)
def inner(a: Any, b: Any) -> Numeric:
    return tensordot(a, b, (-1, -1) if array(a).ndim and array(b).ndim else 0)


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, *, axis: int = -1) -> Numeric:
    x1, x2 = (np.moveaxis(array(x), axis, -1) for x in (x1, x2))
    return (x1[..., None, :] @ x2[..., None])[..., 0, 0]


@implements(np.kron)
def kron(a: Any, b: Any) -> Numeric:
    a, b = array(a), array(b)
    outer, within = ((1,) * (max(a.ndim, b.ndim) - x.ndim) + x.shape for x in (a, b))
    a = np.reshape(a, [n for length in outer for n in (length, 1)])
    b = np.reshape(b, [n for length in within for n in (1, length)])
    return np.reshape(a * b, [m * n for m, n in zip(outer, within, strict=True)])


@implements(np.cross)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Numeric:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(array(a), axisa, -1), np.moveaxis(array(b), axisb, -1)

    def minor(i: int, j: int) -> Numeric:
        return a[..., i] * b[..., j] - a[..., j] * b[..., i]

    if a.shape[-1] == b.shape[-1] == 2:
        return minor(0, 1)
    if not a.shape[-1] == b.shape[-1] == 3:
        raise ValueError(f"np.cross takes vectors of length 3, not shapes {a.shape} and {b.shape}")
    return np.stack([minor(1, 2), minor(2, 0), minor(0, 1)], axisc)


@implements(np.trace)
def trace(a: Numeric, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Numeric:
    np.linalg.multi_dot([np.zeros((1,) * outline(x).ndim) for x in arrays])  # NumPy checks it
    return functools.reduce(np.dot, map(array, arrays))


# fmt: off
FUNCTIONS.update({
    np.dot: lambda a, b: products.dot(array(a), array(b)),
    np.vdot: lambda a, b: np.ravel(array(a)) @ np.ravel(array(b)),
    np.outer: lambda a, b: np.ravel(array(a))[:, None] * np.ravel(array(b)),
    np.linalg.trace: lambda x, *, offset=0, dtype=None: trace(x, offset, -2, -1, dtype),
})
# fmt: on
