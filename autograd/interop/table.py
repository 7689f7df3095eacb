"""The table that NumPy's functions are looked up in, and the errors for what it lacks.

An entry has NumPy's own parameters, in NumPy's order, as far as it supports them. It gives
NumPy's value, shape and dtype. Under `jit` a node may hold integers or booleans, so that goes for
those too.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from autograd.base.symbolic import Numeric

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
