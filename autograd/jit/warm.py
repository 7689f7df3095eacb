"""Machine code for the large ops of an eager training loop, one op or backward step at a time.

NumPy makes a pass over memory for every operator in a formula, and on one core. An optimizer hands
its parameters a `WarmKernels`, and every tracked result that depends on them inherits it. The graph
is recorded as ever. Counting starts anew with each optimizer, so a run repeats to the last bit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd.base.mode import quiet
from autograd.base.primitive import Numeric, Primitive
from autograd.graph.edges import Edges
from autograd.graph.state import is_tracked
from autograd.graph.tensor import Tensor
from autograd.jit.compiled import Compiled
from autograd.ops.products import affine

# Work is counted in what NumPy needs to add two entries. These ops cost so much for each entry:
_COSTS = {
    1: "+ - * / ** neg abs sqrt",
    8: "linear @ sum mean mse exp expm1 log log1p sin cos tanh sigmoid",
    16: "softplus relu leaky_relu where maximum minimum clip var softmax log_softmax logsumexp",
    64: "erf gelu normalize",
}
COST = {name: cost for cost, names in _COSTS.items() for name in names.split()}
LARGE = 1 << 15  # below this, calling machine code costs more than it saves
COMPILING = 1 << 24
MAX_KERNELS = 256
_ARRAY = np.ndarray
_fit = Edges(None, as_nodes=False, careful=False).fit


class WarmKernels:
    """Compiles an op once it has come up often enough with the same shapes and constants."""

    def __init__(self) -> None:
        self._known: dict[Any, Compiled] = {}
        self.patience = 1000  # after so many ops without a large one, looking is a waste of time

    def attach(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            if isinstance(node, Tensor):
                node._warm = self

    def compute(self, op: Primitive, values: Sequence[Any], params: dict[str, Any]) -> Any:
        """As `op.compute`."""
        if work := _work(op, values):
            return self._run(op, None, values, params, work)
        if not self._known:
            self.patience = max(self.patience - 1, 0)
        return op.compute(values, params)

    def send(self, node: Any, g: Numeric, wanted: Any) -> Iterable[tuple[Any, Numeric]] | None:
        """As `Edges.send`, or None if the step is left to that."""
        if not (work := _work(node.op, node._x[1:])) or wanted is not None:
            return None
        op, (sources, values, params) = node.op, node.record
        used = tuple([i for i, x in enumerate(sources) if is_tracked(x) and op.rules[i]])
        if any(type(values[i + 1]) is float for i in used):
            return None
        shares = self._run(op, used, (g, *values), params, work)
        return zip([sources[i] for i in used], shares, strict=True)

    def call(self, function: Callable[..., Any], x: Any, cost: int, **params: Any) -> Any:
        """`function(x, **params)`, for a traceable function that costs so much for each entry."""
        work = x.size * cost
        if work < LARGE or not x.flags.c_contiguous:
            return function(x, **params)
        return self._run(function, None, (x,), params, work)

    def _run(self, op: Any, used: Any, values: Sequence[Any], params: Any, work: int) -> Any:
        key, arrays = [op, used, *params.items()], []
        for x in values:
            if type(x) is float:
                key.append(x.hex())
            else:
                key.append((x.shape, x.dtype))
                arrays.append(np.asarray(x))
        if (kernel := self._known.get(tuple(key))) is None:
            if len(self._known) >= MAX_KERNELS:
                self._known.clear()
            floats = tuple(x if type(x) is float else None for x in values)
            kernel = Compiled(_on_arrays(op, used, floats, params), True, 10 + COMPILING // work)
            self._known[tuple(key)] = kernel
        return quiet().run(kernel, *arrays)


def _work(op: Primitive, values: Sequence[Any]) -> int:
    """What an op costs, or 0 if it is better left to NumPy."""
    size = 0
    for x in values:
        if type(x) is _ARRAY and x.size > size:
            size = x.size
    if op is affine and type(x := values[0]) is _ARRAY and x.ndim == 2:
        size = max(size, len(x) * len(values[1]))  # its result may be the largest array
    work = size * COST.get(op.name, 0)
    if work < LARGE or op.custom:
        return 0
    if op.name == "**" and not (type(values[1]) is float and values[1] == 2):
        return 0
    for x in values:
        if type(x) is not float and (type(x) is bool or not x.flags.c_contiguous):
            return 0
    return work


def _on_arrays(
    op: Any, used: Any, floats: tuple[float | None, ...], params: dict[str, Any]
) -> Callable[..., Any]:
    """The op, or its rules for the `used` inputs, as a function of the values that are arrays."""

    def function(*arrays: Numeric) -> Any:
        given = iter(arrays)
        values = [next(given) if x is None else x for x in floats]
        if used is None:
            return op(*values, **params)
        return [_fit(op.rules[i](*values, **params), values[i + 2], ()) for i in used]

    return function
