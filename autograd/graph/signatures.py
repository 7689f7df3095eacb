"""The rows of the tables under their public names.

A row is an object, so an editor cannot see its signature or docstring. It reads them from the
generated `signatures.pyi` instead, which also lists the methods that `operators.py` sets in a loop.
"""

from typing import Any

from autograd.base.primitive import Symbolic
from autograd.ops import elementwise, products

_NAMES = vars(elementwise) | {
    "abs": elementwise.absolute,
    "matmul": products.matmul,
    "Methods": Symbolic,
}


def __getattr__(name: str) -> Any:
    if name.startswith("_") or name not in _NAMES:
        raise AttributeError(name)
    return _NAMES[name]
