"""`x[key]` and its transpose, which adds a gradient back into the places that were read.

The index arrays of a key are inputs of the op, like any others. That way they are copied when the
op is recorded, and are run-time inputs under `jit`. `ARRAY` marks their places in the key.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric, Primitive, Symbolic, shape_of
from autograd.ops.shapes import Shape, leading, permute

ARRAY = "array"
Key = tuple[Any, ...]


def filled(key: Key, arrays: tuple[Any, ...]) -> Key:
    """The key with its index arrays put back."""
    if not arrays:
        return key
    remaining = iter(arrays)
    return tuple(next(remaining) if item is ARRAY else item for item in key)


def _take(x: Any, *arrays: Any, key: Key) -> Any:
    return np.asarray(x)[filled(key, arrays)]


def _scatter(g: Any, *arrays: Any, key: Key, shape: Shape) -> Any:
    out = np.zeros(shape, np.asarray(g).dtype)
    if arrays:
        np.add.at(out, filled(key, arrays), g)  # an index may repeat
    else:
        out[key] = g
    return out


def _transposed(op: Primitive, g: Numeric, out: Numeric, *arrays: Any, **params: Any) -> Numeric:
    """Apply `take` or `scatter` to each leading entry of `g`.

    NumPy moves indexed axes to the front in some cases but never disturbs the last ones, so the
    leading axes wait at the back.
    """
    extra = leading(g, out)
    if not extra:
        return op(g, *arrays, **params)
    params["key"] += (slice(None),) * len(extra)
    if "shape" in params:
        params["shape"] += extra
    return _rotate(op(_rotate(g, len(extra)), *arrays, **params), -len(extra))


def _rotate(x: Numeric, count: int) -> Numeric:
    axes = tuple(range(len(shape_of(x))))
    return permute(x, axes=axes[count:] + axes[:count])


# fmt: off
take = Primitive("index", None, _take,
    lambda g, out, x, *arrays, key:
        _transposed(scatter, g, out, *arrays, key=key, shape=shape_of(x)),
    selects=True)
scatter: Primitive = Primitive("scatter", None, _scatter,
    lambda g, out, x, *arrays, key, shape: _transposed(take, g, out, *arrays, key=key),
    selects=True)
# fmt: on


def index(x: Numeric, key: Any) -> Numeric:
    """`x[key]` for basic, integer and boolean indexing, exactly as in NumPy."""
    items: list[Any] = []
    arrays = []
    for item in key if isinstance(key, tuple) else (key,):
        if type(item) is int or item is None or item is ...:
            items.append(item)
        elif isinstance(item, slice):
            bounds = (item.start, item.stop, item.step)
            items.append(slice(*(b if b is None else operator.index(b) for b in bounds)))
        elif isinstance(item, np.integer):
            items.append(int(item))
        else:
            items.append(ARRAY)
            arrays.append(_index_array(item))
    return take(x, *arrays, key=tuple(items))


def _index_array(item: Any) -> Any:
    array: Any = item if isinstance(item, Symbolic) else np.asarray(item)
    if isinstance(item, list | tuple) and array.size == 0:
        return array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError(f"an index must hold integers or booleans, but this is {array.dtype}")
    return array
