"""A node of the graph: a number, the op that made it, and that op's inputs.

Read value.py first: it makes a node from floats. `_record`, below, does the same for any numbers.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy import ndarray

from autograd.base.hooks import next_serial as next_serial
from autograd.base.hooks import read, write_grads
from autograd.base.inputs import keeping_integers
from autograd.base.mode import current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric
from autograd.graph.backward import plain_pass, youngest_first
from autograd.graph.fields import NO_PARAMS, Fields
from autograd.graph.passes import careful_pass
from autograd.graph.recording import as_constant, finish, unshared

Sources: TypeAlias = "tuple[Node | None, ...]"


class Node(Fields):
    """What `Value` and `Tensor` share. `.data` and `.grad` give `_current` and `_grad`, checked.

    A node keeps only its inputs alive, so a graph is freed as soon as its result is dropped. It
    keeps the numbers that its op saw: changing an input afterwards does not change the gradient.
    """

    __slots__ = ()

    def _fill(
        self,
        out: Numeric,
        op: Primitive | None = None,
        sources: Sources = (),
        values: tuple[Numeric, ...] = (),
        params: dict[str, Any] = NO_PARAMS,
    ) -> None:
        """Set up a new node. With no more than `out` it is a leaf."""
        self.out = self._current = out  # the op's result; the user may replace `_current`
        self.op = op  # the row of the table that made it
        self.sources = sources  # for each input of the op, its node, or None for a constant
        self.values = values  # for each input, its number
        self.params = params  # the op's settings, such as an axis
        self.requires_grad = op is not None
        self._serial = next_serial()  # counts up, so a node is younger than its inputs
        self._grad = self._call = self._origin = None
        self.label = ""

    def _apply(self, op: Primitive, operands: Sequence[Numeric], params: dict[str, Any]) -> Numeric:
        if (tracer := current_mode().tracer) is not None:  # `jit` is writing the ops down
            return tracer.record(self, op, operands, params)
        return self._record(op, operands, params)

    def _record(self, op: Primitive, operands: Sequence[Numeric], params: Any) -> Numeric:
        """Compute the op on the operands' numbers, and make the node that remembers how."""
        mode, level = current_mode(), self._level  # 0, except inside `vmap` or forward mode
        sources, values, tracked = [], [], False
        lent = []  # the positions of the arrays that the user can write to
        if not self.requires_grad:  # as in NumPy, x.astype(int) + 1 holds integers
            operands = keeping_integers(operands)
        for position, x in enumerate(operands):
            if x is self or (isinstance(x, Node) and x._level == level):
                value = x._current if mode.tracer is None else read(x, "_current")
                # An index or a condition has no rule, and so counts as a constant.
                source = x if position in op.with_rules else None
                tracked = tracked or (source is not None and x.requires_grad)
                if value is x._lent_current:  # `x.data` has handed it out
                    lent.append(position)
            else:
                source, value = None, x if type(x) is float else as_constant(x)
                if type(value) is ndarray:
                    lent.append(position)
            sources.append(source)
            values.append(value)
        is_plain = mode.plain and not level  # or else the row hands the values a level down
        out = op.compute(values, params) if is_plain else op(*values, **params)
        if op.discrete:  # a comparison gives plain booleans
            return out
        tracked = tracked and mode.recording
        if lent:  # keep copies of those, so that a later write cannot change the gradient
            out = unshared(op, out, values, lent, tracked)
        node = self._new(out)  # a Value for a Python float, and otherwise a Tensor
        if tracked:
            node._fill(out, op, tuple(sources), tuple(values), params)
        else:
            node._fill(out)
        return finish(node, op, operands, mode)  # the node, once its sources know of it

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
        seeds = {self: self.seed(seed)}  # ∂self/∂self = 1
        grads = plain_pass(seeds, inner, leaves)
        if grads is None:  # a NaN came out, perhaps from a branch that `where` did not select
            grads = careful_pass(seeds, inner, leaves, every_node=True)
        # Only now is `.grad` read and written, so an error leaves it as it was.
        for leaf in leaves:  # `_like` gives the sum the leaf's shape and precision
            if (g := grads.get(leaf)) is not None:
                so_far = read(leaf, "_grad")  # leaf._grad, in a way that `jit` can follow
                grads[leaf] = leaf._like(g if so_far is None else so_far + g)
        write_grads(grads)  # node._grad = grads[node], for each node
