"""The table that NumPy's functions are looked up in, and what its entries share.

An entry has NumPy's own parameters, in NumPy's order, as far as it supports them. It gives
NumPy's value, shape and dtype. Under `jit` a node may hold integers or booleans, so that goes for
those too.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from autograd.base.inputs import as_array, as_operand
from autograd.base.symbolic import Numeric, Symbolic
from autograd.ops import shapes

Function: TypeAlias = Callable[..., Numeric]
F = TypeVar("F", bound=Function)

FUNCTIONS: dict[Any, Function] = {}  # by NumPy's function or ufunc
SPECIAL: dict[str, Function] = {}  # by the ufunc's name in scipy.special, which is slow to import


def implements(*theirs: Any) -> Callable[[F], F]:
    """Enter the decorated function in the table."""

    def enter(ours: F) -> F:
        FUNCTIONS.update(dict.fromkeys(theirs, ours))
        return ours

    return enter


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
        copy = np.array(x._numbers("a NumPy function that does not compile"))
        copy.flags.writeable = False
        return copy
    return type(x)(map(numbers, x)) if type(x) in (list, tuple) else x


def on_axis(axis: int, x: Numeric, item: Any) -> Numeric:
    """`x` indexed with `item` along one axis."""
    return x[shapes.along(shapes.from_end(axis, x)[0], item)]


def no_rule(name: str) -> TypeError:
    return TypeError(
        f"{name} has no derivative rule. To keep the gradient, write it with other ops or "
        "give it a rule with autograd.primitive. To drop the gradient, pass x.data."
    )


def not_real(
    name: str, remedy: str = "Keep the real and imaginary parts in two arrays"
) -> TypeError:
    return TypeError(
        f"{name} needs complex numbers, and a node holds only real ones. {remedy}. "
        "To drop the gradient, pass x.data."
    )
