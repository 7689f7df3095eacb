"""A node of the graph: a number, the op that made it, and that op's inputs.

`x * y` and `x.tanh()` are written once, in operators.py, as calls of the table's rows. A row hands
a call on nodes to `Node._apply`, below. That is where the graph grows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from autograd.base.hooks import next_serial as next_serial
from autograd.base.hooks import read, write_grads
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, is_float
from autograd.graph.backward import youngest_first
from autograd.graph.fields import Fields
from autograd.graph.passes import gradients
from autograd.graph.recording import evaluate, finish, needs_gradient, sources_among
from autograd.graph.versions import seen_by


class Node(Fields):
    """What `Value` and `Tensor` share. `__init__`, `.data` and `.grad` are in fields.py.

    A node refers only to its inputs, never to its consumers, so a graph is freed as soon as its
    result is dropped. It keeps the numbers that its op saw: changing an input afterwards does not
    change the gradient.
    """

    __slots__ = ("op", "params", "requires_grad", "sources", "values")
    op: Primitive | None  # the row of the table that made it; None for a leaf
    sources: Sequence[Any]  # for each input of the op, its node, or None for a constant
    values: Sequence[Any]  # for each input, its number
    params: dict[str, Any]  # the op's settings, such as an axis
    out: Any  # the op's result
    _for_floats: ClassVar[type[Node]]  # Value
    _for_arrays: ClassVar[type[Node]]  # Tensor

    def _fill(
        self, out: Any, op: Any = None, sources: Any = (), values: Any = (), params: Any = None
    ) -> None:
        self.op, self.sources, self.values, self.params = op, sources, values, params or {}
        self.out = self._current = out  # `_current` is `.data`, which a user may replace
        self.requires_grad = op is not None
        self._serial = next_serial()  # counts up, so a node is younger than its inputs
        self._grad, self._call, self.label = None, None, ""

    def _result(self, out: Any, *how: Any) -> Node:
        """A new node for the number `out`. `how` is (op, sources, values, params), if tracked."""
        node = object.__new__(self._for_floats if is_float(out) else self._for_arrays)
        node._fill(out, *how)
        return node

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        """Compute the op on the operands' numbers, and make a node that remembers how."""
        sources = sources_among(operands, self)  # for x * 3: x and None
        tracked = needs_gradient(op, sources)
        out, values = evaluate(op, operands, sources, params, tracked)  # out = kernel(*values)
        if op.discrete:  # a comparison gives a plain True or False
            return out
        how = (op, tuple(sources), values, params) if tracked else ()
        return finish(self._result(out, *how), op, sources)  # the node, once watchers have seen it

    @property
    def inputs(self) -> tuple[Numeric, ...]:
        """The op's inputs, in order: nodes, and plain numbers or arrays for constants."""
        pairs = zip(self.sources, self.values, strict=True)
        return tuple(value if source is None else seen_by(self, source) for source, value in pairs)

    def backward(self, seed: Any = None) -> None:
        """Add ∂self/∂leaf to the `.grad` of every leaf, and set `.grad` on the nodes between.

        A result with several entries needs a `seed`: the gradient that arrives at each of them.

        >>> from autograd import Value
        >>> x = Value(3.0)
        >>> (x * x).backward()
        >>> x.grad
        6.0
        """
        if not self.requires_grad:
            raise RuntimeError(
                "backward() needs a tracked result, but this one was computed inside no_grad(), "
                "after detach(), or only from constants and leaves with requires_grad=False"
            )
        inner, leaves = youngest_first([self])
        grads = gradients({self: self.seed(seed)}, inner, leaves)  # runs `walk` of backward.py
        # Only now is `.grad` read and written, so an error leaves it as it was.
        for leaf in leaves:
            if (g := grads.get(leaf)) is not None:
                so_far = read(leaf, "_grad")
                grads[leaf] = leaf._like(g if so_far is None else so_far + g)
        write_grads(grads)  # node.grad = grads[node], for each node
