"""What the table's entries do to their arguments, which may be nodes, arrays, lists or numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.inputs import as_array, as_operand
from autograd.base.symbolic import Numeric, Symbolic
from autograd.ops import shapes


def array(x: Any) -> Numeric:
    """`np.asarray` that lets nodes through, and stacks a list of them."""
    return as_array(x) if isinstance(x, int | float) else as_operand(x)


def cast(x: Any, dtype: Any) -> Numeric:
    """`x` as an array of the dtype, or of its own for None."""
    x = array(x)
    return x if dtype is None or x.dtype == dtype else shapes.astype(x, dtype)


def inexact(x: Any) -> Numeric:
    """`x` in floats. Integers would overflow or wrap around where NumPy converts them first."""
    x = array(x)
    return x if x.dtype.kind == "f" else cast(x, np.float64)


def common_dtype(*operands: Any) -> np.dtype[Any]:
    """The dtype of arithmetic on these. A Python number takes that of the arrays."""
    return np.result_type(*(x if type(x) in (int, float) else array(x).dtype for x in operands))


def outline(x: Any) -> Any:
    """Zeros like `x` that take no memory, to let NumPy check a call or work out a shape."""
    x = array(x)
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


def numbers(x: Any) -> Any:
    """`x` with plain arrays for its nodes. They are copies, so writing to one must fail."""
    if isinstance(x, Symbolic):
        return x._mirrored(np.array(x._numbers("a NumPy function that does not compile")))
    return type(x)(map(numbers, x)) if type(x) in (list, tuple) else x


def on_axis(axis: int, x: Numeric, item: Any) -> Numeric:
    """`x` indexed with `item` along one axis."""
    return x[shapes.along(shapes.from_end(axis, x)[0], item)]


def on_numbers(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """NumPy's own answer, which has no gradient and does not compile."""
    return function(*numbers(args), **{name: numbers(x) for name, x in kwargs.items()})
