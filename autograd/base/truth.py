"""What a comparison of single numbers gives inside `grad` and its kin.

The function may be written for Python's floats, where True + True is 2, or for NumPy's, where
~True is False. A node stands for both, so neither `bool` nor `np.bool_` would serve.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric
from autograd.base.tree import leaves_of


def as_truth(answer: Numeric) -> Numeric:
    return Truth(answer) if type(answer) is bool and current_mode().differentiating else answer


def types_of(argument: Any) -> dict[str, bool]:
    """The change of mode for a derivative in this argument, whose nodes will not tell its types."""
    numbers = (getattr(x, "value", x) for x in leaves_of(argument))  # of a stand-in too
    return {"numpy_scalars": True} if any(isinstance(x, np.generic) for x in numbers) else {}


def _as_on_bools(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """An operator's method, and its reflection."""
    return (
        lambda truth, *other: as_truth(function(truth.holds, *other)),
        lambda truth, other: as_truth(function(other, truth.holds)),
    )


class Truth:
    """Python's bool, except that `~` negates it. It is no int, or NumPy would see no mask in it."""

    def __init__(self, holds: bool) -> None:
        self.holds = holds

    def __invert__(self) -> Truth:
        return Truth(not self.holds)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.holds, dtype)

    def __bool__(self) -> bool:
        return self.holds

    def __add__(self, other: Numeric) -> Numeric:
        if type(other) is Truth and self and other and current_mode().numpy_scalars:
            raise TypeError(
                "the sum of two true comparisons is 2 for Python's floats but True for NumPy's, "
                "such as this argument. To count, write 1 * a + b; for either, a | b."
            )
        return as_truth(self.holds + other)

    __radd__ = _as_on_bools(operator.add)[1]
    __sub__, __rsub__ = _as_on_bools(operator.sub)
    __mul__, __rmul__ = _as_on_bools(operator.mul)
    __truediv__, __rtruediv__ = _as_on_bools(operator.truediv)
    __pow__, __rpow__ = _as_on_bools(operator.pow)
    __and__, __rand__ = _as_on_bools(operator.and_)
    __or__, __ror__ = _as_on_bools(operator.or_)
    __xor__, __rxor__ = _as_on_bools(operator.xor)
    __lt__, __gt__ = _as_on_bools(operator.lt)
    __le__, __ge__ = _as_on_bools(operator.le)
    __eq__, __ne__ = _as_on_bools(operator.eq)[0], _as_on_bools(operator.ne)[0]
    __neg__, __index__ = _as_on_bools(operator.neg)[0], _as_on_bools(int)[0]
    __hash__, __repr__ = __index__, _as_on_bools(repr)[0]
