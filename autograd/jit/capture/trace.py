"""Run a function once on stand-ins, and note what it computes, branches on and changes.

A trace is a rehearsal. What it writes to nodes from outside is only noted, and its draws from the
generator are undone. Both then happen for real in the compiled program, or in a plain call.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from autograd import random
from autograd.base.hooks import Field
from autograd.base.kinds import Elementwise
from autograd.base.mode import current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, dtype_of, shape_of, zeros_like
from autograd.graph.node import Node, next_serial
from autograd.jit.capture import floats
from autograd.jit.capture.loops import loop_terms, run_loop
from autograd.jit.capture.stand_in import STAND_INS, ArrayStandIn, StandIn, concrete
from autograd.jit.program.simplify import Builder
from autograd.jit.program.terms import Term, Untraceable
from autograd.jit.program.translate import form_of, translate
from autograd.ops import logic, shapes
from autograd.ops.elementwise import add
from autograd.ops.special import FromSciPy
from autograd.transforms.loops.body import DEPARTS, Stage, agrees_with_python
from autograd.transforms.loops.row import repeat

Slot = tuple[Node, Field]


class Trace:
    """The mode's `tracer` under `jit`. It stands in the doors of `base/hooks.py`."""

    computed, record, record_floats = floats.computed, floats.record, floats.record_floats
    run_loop = run_loop

    def __init__(self, watch: Any) -> None:
        self.watch = watch
        self.build = Builder()
        self.start = next_serial()
        self.outside: dict[Node, None] = {}  # the nodes that exist before and after the call
        self.fields: dict[Slot, Numeric] = {}  # what their fields hold now
        self.reads: dict[Slot, Term | None] = {}  # their fields as the call finds them
        self.writes: dict[Slot, None] = {}  # their fields that the call changes
        self.in_place: set[Slot] = set()  # of those, the ones that keep their array
        self.written: dict[Slot, None] = {}  # their arrays that the call changes in place
        self.reshaped: dict[Node, Any] = {}  # the old data of those that get another shape
        self.draws = False
        self.refusal = watch.refusal
        self.stage: Stage | None = None  # the loop's body that is being written down
        self._lent: dict[tuple[int, Field], tuple[Node, ArrayStandIn]] = {}
        self._generator = self._generator_before = random.get_state()

    def input(self, data: Any, name: str) -> Term:
        return self.build.unique("input", (), *form_of(data), name)

    def stand_in(self, data: Any, term: Term) -> Any:
        return STAND_INS.get(type(data), ArrayStandIn)(data, term, self)

    def term(self, x: Numeric) -> Term:
        """The term for a stand-in or a constant."""
        if not isinstance(x, StandIn):
            return self.build.constant(x)
        if x.tracer is not self:
            raise self.watch.refusal("it uses a number that an earlier trace left behind")
        return x.term

    def apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        """Evaluate an op on stand-ins and constants, or a random draw, and remember it."""
        with self.watch.unwatched:
            result = floats.computed(self, op, *operands) if 0 < len(operands) < 3 else None
            if result is not None:
                return result
            if not operands:
                return self.stage.draw(op, params) if self.stage else self._draw(op, params)
            values = [x.value if isinstance(x, StandIn) else x for x in operands]
            if int in map(type, values):
                values = _without_ints(op, values)
            if op is logic.invert and type(values[0]) is bool:
                raise self.watch.refusal("~ on a Python bool gives -1 or -2; use np.logical_not")
            if op is add and current_mode().numpy_scalars and set(map(type, values)) == {bool}:
                raise self.watch.refusal("it adds two comparisons; to count, write 1 * a + b")
            if isinstance(op.array, FromSciPy):
                self.watch.guard_scipys_errors()
            out = op.compute(values, params)
            if not agrees_with_python(op, operands, out, self.watch.has_handlers):
                raise self.refusal(DEPARTS)
            args = [
                self.term(x if isinstance(x, StandIn) else value)
                for x, value in zip(operands, values, strict=True)
            ]
            if op.composite:
                term = self._inside(op, values, args, params, out)
            elif op is repeat:
                term = loop_terms(self, params["loop"], args, values)
            else:
                term = translate(self.build, op, args, values, params, out)
            if type(out) is tuple:
                return tuple(map(self.stand_in, out, term))
            return self.stand_in(out, term)

    def _inside(self, op: Primitive, values: Any, args: Any, params: Any, out: Any) -> Any:
        """Trace the op's own kernel. Its constants stay floats, since it may ask about those."""
        inputs = [
            x if type(x) is float and term.op == "constant" else self.stand_in(x, term)
            for x, term in zip(values, args, strict=True)
        ]
        inner = op.array(*inputs, **params)
        if type(out) is tuple:
            return [
                self.build.cast(self.term(x), dtype_of(y)) for x, y in zip(inner, out, strict=True)
            ]
        return self.build.cast(self.term(inner), dtype_of(out))

    def _draw(self, op: Primitive, params: dict[str, Any]) -> Numeric:
        self.check_generator()
        numbers = op.array(**params)
        self.draws, self._generator = True, random.get_state()
        return self.stand_in(numbers, translate(self.build, op, (), (), params, numbers))

    def check_generator(self) -> None:
        if random.get_state() != self._generator:
            raise self.watch.refusal(
                "it uses the generator directly; draw with autograd.random.uniform or normal"
            )

    def read(self, node: Node, field: Field) -> Numeric:
        """The node's data or gradient, as a stand-in if it could differ in another call."""
        if node._serial > self.start:
            return getattr(node, field)
        if (slot := (node, field)) not in self.fields:
            self.outside[node] = self.fields[slot] = self.reads[slot] = None
            if (numbers := getattr(node, field)) is not None:
                name = "grad" if field == "_grad" else "data"
                term = self.input(numbers, f"{node.label or type(node).__name__}.{name}")
                self.fields[slot], self.reads[slot] = self.stand_in(numbers, term), term
        return self.fields[slot]

    def lend(self, node: Node, field: Field) -> Numeric:
        """The same for the user, whose changes in place then reach the node."""
        if (key := (id(node), field)) in self._lent:
            return self._lent[key][1]
        if (numbers := self.read(node, field)) is None:
            self.write(node, field, numbers := zeros_like(node))
        if node._is_float:
            return self.stand_in(concrete(numbers), self.term(numbers))
        numbers = node._like(numbers) if field == "_grad" else numbers
        lent = self.stand_in(np.asarray(concrete(numbers)), self.term(numbers))
        self._lent[key], lent.lender = (node, lent), key
        return lent

    def write(self, node: Node, field: Field, value: Numeric) -> None:
        if lent := self._lent.pop((id(node), field), None):
            lent[1].lender = None
        self.in_place.discard((node, field))
        self._store(node, field, value._frozen(weak=False) if isinstance(value, StandIn) else value)

    def _store(self, node: Node, field: Field, value: Numeric) -> None:
        if self.stage and node._serial < self.stage.start:
            raise self.refusal("a loop's body changes a node from outside; put that in the carry")
        if node._serial > self.start:
            return setattr(node, field, value)
        if field == "_current" and (shape_of(value), dtype_of(value)) != (node.shape, node.dtype):
            self.reshaped.setdefault(node, node._current)  # `node.shape` does not ask us
            node._current = concrete(value)
        self.outside[node] = self.writes[node, field] = None
        self.fields[node, field] = value
        return None

    def is_from_outside(self, x: Any) -> bool:
        return (
            x.is_aliased
            if isinstance(x, ArrayStandIn)
            else getattr(x, "_serial", self.start) < self.start
        )

    def changed_in_place(self, array: Any) -> None:
        """After `p.data -= step`, or an assignment to its entries."""
        slot = self._lent[array.lender][0], array.lender[1]
        self.written[slot] = None
        if slot not in self.writes:
            self.in_place.add(slot)
        self._store(*slot, array._frozen(weak=False))

    def check_sharing(self, arrays: Sequence[Any]) -> None:
        """After `a = p.data`, `p.data -= step` changes `a` too, which the program would not see."""
        lent = [getattr(node, "_lent" + field, None) for node, field in self.written]
        if any(np.may_share_memory(a, b) for a in lent if a is not None for b in arrays):
            raise Untraceable("it changes a node's array in place, and reads it by another name")

    def escape(self, x: StandIn, how: str) -> Any:
        """The number is about to leave the graph. Return it, or raise."""
        if x.term.op == "constant":
            return x.value
        if how == "item()" and self.watch.is_returning():
            return shapes.to_scalar(x)
        raise self.watch.refusal(f"a number leaves the graph through {how}")

    def is_error_final(self) -> bool:
        """Whether an error at this point would be all that the plain call does."""
        return not (self.writes or self.draws or self.watch.has_handlers())

    def running_rules(self, ops: Iterable[object]) -> AbstractContextManager[None]:
        """The block in which these ops are differentiated or batched."""
        # Only a user's rule can read anything that needs a guard.
        is_users = any(getattr(op, "custom", False) for op in ops)
        return nullcontext() if is_users else self.watch.unwatched

    def roll_back(self) -> None:
        for node, data in self.reshaped.items():
            node._current = data
        random.set_state(self._generator_before)


def _without_ints(op: Primitive, values: list[Any]) -> list[Any]:
    """An op takes an int as a float. But as in NumPy, `labels + 1` stays whole."""
    arrays = [x for x in values if isinstance(x, np.ndarray | np.generic)]
    if not (isinstance(op, Elementwise) and arrays):
        return [float(x) if type(x) is int else x for x in values]
    return [np.asarray(x, np.result_type(*values)) if type(x) is int else x for x in values]
