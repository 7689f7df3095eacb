"""The one way to intercept an op.

A node records the ops that are applied to it, a dual number carries a tangent through them, a
batch runs them on many examples, and `jit`'s stand-in writes them down. Each is a `Symbolic` with
a *level*. An op goes to its operand of the highest level, which unwraps the operands of that level,
does its own part, and calls the op again on what was inside. So any of them nests in any other.

Stand-ins have level −1, and `Value` and `Tensor` 0. Each call of a transform takes the next one up.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

# A float, an array or a `Symbolic`. Rules use only operators and ops, so they run on all three.
Numeric: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
FLOAT = np.dtype(np.float64)
# The types of the single numbers that mix with a `Value` as a float does.
NUMBERS = frozenset(
    {float, int, *(np.dtype(code).type for code in "efd" + np.typecodes["AllInteger"])}
)
MARKS, FORMULAS = 1e5, 1e6  # the levels of two analyses, which run above all transforms


class Symbolic:
    """Anything that takes over the ops applied to it."""

    __slots__ = ()
    _level: float = 0
    _is_float = False  # it stands for a Python float, and not for an array
    _aliasing: Any = None  # what an array with views or assignments keeps; see graph/assignment
    requires_grad = False  # a derivative flows through it, at its own level or below

    def _apply(self, op: Any, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        """The result of the op on operands of this level or lower ones."""
        raise NotImplementedError

    def _inner(self) -> Numeric:
        """The numbers that it wraps, one level down."""
        raise TypeError(f"a {type(self).__name__} cannot be used as plain numbers")

    def _without_level(self) -> Numeric:
        """`_inner()`, for one who means to keep it: that is wrong for a batch."""
        return self._inner()

    def _numbers(self, how: str) -> Any:
        """The plain numbers, on their way out of the engine through `how`."""
        inner = self._settled()._without_level()
        return inner._numbers(how) if isinstance(inner, Symbolic) else inner

    def _mirrored(self, entries: Any) -> Any:
        """A copy of the entries that NumPy takes for the array itself. A write would be lost."""
        entries.flags.writeable = False
        return entries

    def _settled(self) -> Numeric:
        """See `settled`."""
        return self

    def _detached(self) -> Numeric:
        """Its numbers with no derivative at any level."""
        return self

    def _frozen(self, weak: bool = True) -> Numeric:
        """Itself, safe from later changes in place. If `weak`, a NumPy scalar becomes a float."""
        return self

    def _stack(self, items: Sequence[Any]) -> Numeric:
        """Nested lists that hold this one, as a single array."""
        raise NotImplementedError


def settled(x: Numeric) -> Numeric:
    """`x` with any assignments to it completed, or the array that it has come to stand for."""
    return x._settled() if isinstance(x, Symbolic) else x


def shape_of(x: Numeric) -> Shape:
    """The shape of a float, an array or a node."""
    return getattr(x, "shape", ())


def dtype_of(x: Numeric) -> np.dtype[Any]:
    return getattr(x, "dtype", FLOAT)


def is_float(x: Numeric) -> bool:
    """Whether `x` is a Python float or stands for one, as a `Value` does."""
    return type(x) is float or getattr(x, "_is_float", False)


def has_derivative(x: Numeric) -> bool:
    """Whether a derivative flows through `x`, in either mode and at any level."""
    return isinstance(x, Symbolic) and x.requires_grad


def innermost(x: Numeric) -> Numeric:
    """The array, stand-in or loop's number under all levels. A batch's holds every example."""
    while isinstance(x, Symbolic) and x._level >= 0 and (inner := x._inner()) is not x:
        x = inner
    return x


def zeros_like(x: Numeric) -> Numeric:
    return 0.0 if is_float(x) else np.zeros(shape_of(x), dtype_of(x))
