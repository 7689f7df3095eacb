"""The rows of the tables under their public names, and as methods.

A row is an object, so an editor cannot see its signature or docstring. It reads them from the
generated `signatures.pyi` instead.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic
from autograd.ops import elementwise as ops
from autograd.ops import products, rounding, special

_NAMES = vars(ops) | {"abs": ops.absolute, "matmul": products.matmul}


def __getattr__(name: str) -> Any:
    if name.startswith("_") or name not in _NAMES:
        raise AttributeError(name)
    return _NAMES[name]


def method(op: Primitive, swapped: bool = False) -> Callable[..., Numeric]:
    """A method that calls the row, with the object first or, if `swapped`, last."""

    def unary(self: Any) -> Numeric:
        return op(self)

    def binary(self: Any, other: Numeric) -> Numeric:
        return op(other, self) if swapped else op(self, other)

    chosen: Any = unary if getattr(op.array, "nin", len(op.rules)) < 2 else binary
    chosen.__name__, chosen.__doc__, chosen.op = op.name, op.__doc__, op
    return chosen  # type: ignore[no-any-return]


class RowMethods(Symbolic):
    """The rows that are also methods, as in `x.tanh()` and `x.maximum(y)`."""

    __slots__ = ()
    neg, abs, sign = map(method, [ops.negative, ops.absolute, ops.sign])
    exp, expm1, log, log1p, sqrt = map(method, [ops.exp, ops.expm1, ops.log, ops.log1p, ops.sqrt])
    log2, log10, cbrt = map(method, [special.log2, special.log10, special.cbrt])
    sin, cos, tan = map(method, [ops.sin, ops.cos, ops.tan])
    arcsin, arccos, arctan = map(method, [ops.arcsin, ops.arccos, ops.arctan])
    sinh, cosh, tanh = map(method, [ops.sinh, ops.cosh, ops.tanh])
    arcsinh, arccosh, arctanh = map(method, [ops.arcsinh, ops.arccosh, ops.arctanh])
    arctan2, hypot = map(method, [ops.arctan2, ops.hypot])
    erf, sigmoid, softplus = map(method, [ops.erf, ops.sigmoid, ops.softplus])
    relu, gelu, maximum, minimum = map(method, [ops.relu, ops.gelu, ops.maximum, ops.minimum])
    floor, ceil, trunc, rint = map(
        method, [ops.floor, rounding.ceil, rounding.trunc, rounding.rint]
    )
    identity, detach = map(method, [ops.identity, ops.detach])


_NAMES["Methods"] = RowMethods  # under this name an editor finds only the stub, with the docstrings
