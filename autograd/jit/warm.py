"""Machine code for the large ops of an eager training loop, one op or backward step at a time.

NumPy makes a pass over memory for every operator in a formula, and on one core. An optimizer hands
its parameters a `WarmKernels`, and every result that depends on them inherits it. The graph is
recorded as ever. Counting starts anew with each optimizer, so a run repeats to the last bit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd.edges import Edges
from autograd.jit.compiled import Compiled
from autograd.mode import quiet
from autograd.primitive import PRIMITIVES, Numeric, Primitive
from autograd.state import is_tracked
from autograd.tensor import Tensor

LARGE = 1 << 12  # entries
REPAID_AFTER = 4_000_000  # entries that NumPy gets through in the time that compiling takes
MAX_KERNELS = 256
_NAMES = (
    "+ - * / ** neg abs exp expm1 log log1p sqrt sin cos tanh erf sigmoid softplus relu leaky_relu "
    "where maximum minimum clip linear @ sum mean mse var softmax log_softmax logsumexp"
)
_WORTH_IT = frozenset(PRIMITIVES[name] for name in _NAMES.split())
_fit = Edges(None, as_nodes=False, careful=False).fit


class WarmKernels:
    """Compiles an op once it has come up often enough with the same shapes and constants."""

    def __init__(self) -> None:
        self._known: dict[Any, Compiled] = {}

    def attach(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            if isinstance(node, Tensor):
                node._warm = self

    def compute(self, op: Primitive, values: Sequence[Any], params: dict[str, Any]) -> Any:
        """As `op.compute`."""
        size = _size(op, values)
        if size < LARGE:
            return op.compute(values, params)
        return self._run(op, None, values, params, size)

    def send(self, node: Any, g: Numeric, wanted: Any) -> Iterable[tuple[Any, Numeric]] | None:
        """As `Edges.send`, or None if the step is left to that."""
        op, (sources, values, params) = node.op, node.record
        size = _size(op, values[1:])
        if size < LARGE or wanted is not None:
            return None
        used = tuple([i for i, x in enumerate(sources) if is_tracked(x) and op.rules[i]])
        if any(type(values[i + 1]) is float for i in used):
            return None
        shares = self._run(op, used, (g, *values), params, size)
        return zip([sources[i] for i in used], shares, strict=True)

    def _run(
        self, op: Primitive, positions: Any, values: Sequence[Any], params: Any, size: int
    ) -> Any:
        forms = [x.hex() if type(x) is float else (x.shape, x.dtype) for x in values]
        key = (op, positions, *params.items(), *forms)
        if (kernel := self._known.get(key)) is None:
            if len(self._known) >= MAX_KERNELS:
                self._known.clear()
            floats = tuple(x if type(x) is float else None for x in values)
            function = _on_arrays(op, positions, floats, params)
            kernel = self._known[key] = Compiled(function, True, after=10 + REPAID_AFTER // size)
        return quiet().run(kernel, *[np.asarray(x) for x in values if type(x) is not float])


def _size(op: Primitive, values: Sequence[Any]) -> int:
    """The entries of the largest array in an op, or 0 if NumPy is the better choice."""
    size = 0
    for x in values:
        if type(x) is np.ndarray and x.size > size:
            size = x.size
    if op.name == "linear" and size:
        x, weight, _ = values
        size = max(size, np.size(x) // max(weight.shape[1], 1) * len(weight))
    if size < LARGE or op not in _WORTH_IT:
        return 0
    if op.name == "**" and not (type(values[1]) is float and values[1] == 2):
        return 0
    usual = all(type(x) is float or (type(x) is not bool and x.flags.c_contiguous) for x in values)
    return size * usual


def _on_arrays(
    op: Primitive, positions: Any, floats: tuple[float | None, ...], params: dict[str, Any]
) -> Callable[..., Any]:
    """The op, or with `positions` its rules, as a function of the values that are not floats."""

    def function(*arrays: Numeric) -> Any:
        given = iter(arrays)
        values = [next(given) if x is None else x for x in floats]
        if positions is None:
            return op(*values, **params)
        return [_fit(op.rules[i](*values, **params), values[i + 2], ()) for i in positions]

    return function
