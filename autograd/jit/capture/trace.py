"""Run a function once on stand-ins, and note what it computes, branches on and changes.

A trace is a rehearsal. Whatever it writes to nodes or draws from the generator is undone
afterwards, and then happens for real in the compiled program, or in a plain call.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd import random
from autograd.base.mode import current_mode, no_grad
from autograd.base.primitive import Primitive
from autograd.base.tracer import Field
from autograd.graph.evaluate import evaluate
from autograd.graph.node import Node, next_serial
from autograd.graph.tensor import new_tensor
from autograd.graph.value import new_value
from autograd.jit.capture.watch import Watch
from autograd.jit.program.simplify import Builder
from autograd.jit.program.terms import FLOAT, VIEWS, Term, Untraceable
from autograd.jit.program.translate import COMPOSITE, translate
from autograd.ops import logic, shapes

Slot = tuple[Node, Field]


def bare_node(data: Any) -> Node:
    """An untracked node around `data`, which may also hold booleans or integers."""
    if type(data) in (float, bool):
        return new_value(data, None, None, None, None, None)
    return new_tensor(data, None, None, None, None)


class Trace:
    """The engine's `Tracer` for `jit`."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.build = Builder()
        self.start = next_serial()
        self.terms: dict[Field, dict[Node, Any]] = {"_data": {}, "_grad": {}}  # what is there now
        self.stand_ins: set[Node] = set()
        self.outside: dict[Node, None] = {}  # the nodes that exist before and after the call
        self.reads: dict[Slot, Term | None] = {}  # their fields as the call finds them
        self.undo: dict[Slot, Any] = {}  # their fields that the call changes
        self.in_place: set[Slot] = set()
        self.aliased: set[Node] = set()  # stand-ins whose array shares memory with another
        self.float64s: set[Node] = set()  # stand-ins for np.float64, which widens a float32
        self.written: dict[Slot, None] = {}  # their arrays that the call changes in place
        self.draws = False
        self._lent: dict[Field, dict[Node, Node]] = {"_data": {}, "_grad": {}}
        self._lender: dict[Node, Slot] = {}
        self._overwritten: dict[Node, int] = {}
        self._generator = self._generator_before = random.get_state()

    def input(self, data: Any, name: str) -> Term:
        dtype = FLOAT if type(data) is float else np.result_type(data)
        return self.build.unique("input", (), np.shape(data), dtype, name)

    def stand_in(self, data: Any, term: Term) -> Node:
        node = bare_node(data)
        self.terms["_data"][node] = term
        self.stand_ins.add(node)
        return node

    def is_stand_in(self, node: Node) -> bool:
        return node in self.stand_ins

    def term(self, node: Node, field: Field = "_data") -> Any:
        """The term in a node's field, or None for an unset gradient."""
        terms = self.terms[field]
        if node not in terms:
            terms[node] = None
            if node._serial < self.start:
                self.outside[node] = None
                if (numbers := getattr(node, field)) is not None:
                    name = f"{node.label or type(node).__name__}.{field[1:]}"
                    terms[node] = self.input(numbers, name)
                self.reads[node, field] = terms[node]
            elif field == "_data":
                raise self.watch.refusal("it uses a node that was made outside the trace")
        return terms[node]

    def apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        with self.watch.unwatched if op.custom else self.watch.unheeded:
            nodes = [x for x in operands if isinstance(x, Node)]
            plain = op.discrete or self.stand_ins.issuperset(nodes)
            # The engine's own rules, which run unwatched, take an np.float64 as a float.
            wide = plain and not (self.float64s.isdisjoint(nodes) or self.watch.unwatched.hooks)
            if wide and op.scalar is not None:
                operands = [self._widened(x) for x in operands]
            if plain and op.scalar is not None:
                operands = _as_numpy_would(operands, nodes)
            if op is logic.invert and type(nodes[0]._data) is bool:
                raise self.watch.refusal("~ on a Python bool gives -1 or -2; use np.logical_not")
            if not operands:
                return self._draw(op, params)
            node = evaluate(op, operands, params, always_node=True)
            if op.name in COMPOSITE and not op.custom:
                term = self._inside(op, operands, params, node._data)
            else:
                values = [x._data if isinstance(x, Node) else _weak(x) for x in operands]
                args = [
                    self.term(x) if isinstance(x, Node) else self.build.constant(value)
                    for x, value in zip(operands, values, strict=True)
                ]
                term = translate(self.build, op, args, values, params, node._data)
            self.terms["_data"][node] = term
            if plain:
                self.stand_ins.add(node)
                if wide and type(node._data) is float:
                    self.float64s.add(node)
                if op.name in VIEWS:
                    self.aliased.update((node, nodes[0]))
            return node

    def _widened(self, x: Any) -> Any:
        narrow = x in self.stand_ins if isinstance(x, Node) else isinstance(x, np.ndarray)
        return x.astype(FLOAT) if narrow and x.dtype == np.float32 else x

    def _inside(
        self, op: Primitive, operands: Sequence[Any], params: dict[str, Any], result: Any
    ) -> Term:
        """Trace the op's own kernel."""
        nodes = [
            x
            if isinstance(x, Node) or type(_weak(x)) is float
            else self.stand_in(x, self.build.constant(x))
            for x in operands
        ]
        with no_grad():
            inner = op.array(*map(_weak, nodes), **params)
        term = self.term(inner) if isinstance(inner, Node) else self.build.constant(inner)
        return self.build.cast(term, np.result_type(result))

    def _draw(self, op: Primitive, params: dict[str, Any]) -> Node:
        self.check_generator()
        numbers = op.array(**params)
        self.draws, self._generator = True, random.get_state()
        return self.stand_in(numbers, translate(self.build, op, (), (), params, numbers))

    def check_generator(self) -> None:
        if random.get_state() != self._generator:
            raise self.watch.refusal(
                "it uses the generator directly; draw with autograd.random.uniform or normal"
            )

    def read(self, node: Node, field: Field) -> Any:
        if node not in self._lent[field]:
            term = self.term(node, field)
            if term is None:
                return None
            numbers = getattr(node, field)
            lent = self.stand_in(
                np.asarray(numbers) if type(numbers) not in (float, bool) else numbers, term
            )
            self._lent[field][node], self._lender[lent] = lent, (node, field)
        return self._lent[field][node]

    def write(self, node: Node, field: Field, value: Any) -> None:
        if (lent := self._lent[field].get(node)) is not None:
            if lent is value:
                return  # the end of `p.data -= step`
            del self._lent[field][node], self._lender[lent]
        self.in_place.discard((node, field))
        self._store(node, field, value)

    def _store(self, node: Node, field: Field, value: Any) -> None:
        is_node = isinstance(value, Node)
        term = (
            self.term(value) if is_node else None if value is None else self.build.constant(value)
        )
        if node._serial < self.start:
            self.outside[node] = None
            self.undo.setdefault((node, field), getattr(node, field))
        if field == "_data" and node in self.terms[field]:
            self._overwritten[node] = next_serial()
        self.terms[field][node] = term
        setattr(node, field, value._data if is_node else value)

    def update_in_place(self, node: Node, result: Node) -> Node:
        if node not in self.stand_ins or not isinstance(node._data, np.ndarray):
            return result
        same_kind = np.can_cast(result._data.dtype, node._data.dtype, "same_kind")
        fits = result in self.stand_ins and result._data.shape == node._data.shape and same_kind
        if node in self.aliased or not fits:
            raise self.watch.refusal("it changes an argument or a view of an array in place")
        result = shapes.astype(result, node._data.dtype)
        self._store(node, "_data", result)
        if node in self._lender:
            self.written[self._lender[node]] = None
            if self._lender[node] not in self.undo:
                self.in_place.add(self._lender[node])
            self._store(*self._lender[node], result)
        return node

    def check_sharing(self, arrays: Sequence[Any]) -> None:
        """After `a = p.data`, `p.data -= step` changes `a` too, which the program would not see."""
        lent = [getattr(node, "_lent" + field, None) for node, field in self.written]
        if any(np.may_share_memory(a, b) for a in lent if a is not None for b in arrays):
            raise Untraceable("it changes a node's array in place, and reads it by another name")

    def decide(self, node: Node) -> bool:
        truth = bool(node._data)
        self.build.guard(self.term(node), truth)
        return truth

    def escape(self, node: Node, how: str) -> Any:
        term = self.term(node)
        if term.op == "constant":
            return node._data
        if how == "item()" and self.watch.is_returning():
            return self.read(shapes.to_scalar(node), "_data")
        raise self.watch.refusal(f"a number leaves the graph through {how}")

    def _check_graph(self, order: Sequence[Node]) -> None:
        if order and order[-1]._serial < self.start:
            raise self.watch.refusal("it differentiates a graph that was built before the call")
        for node in order if self._overwritten else ():
            sources: Any = (node, *node.record[0])
            if any(self._overwritten.get(source, 0) > node._serial for source in sources):
                raise self.watch.refusal("it changes data between the forward and backward pass")

    @contextmanager
    def backward(self, order: Sequence[Node]) -> Iterator[None]:
        self._check_graph(order)
        # Only a user's rule, run to build a graph, can read anything that needs a guard.
        runs_user_code = current_mode().recording and any(n.op and n.op.custom for n in order)
        if runs_user_code:
            yield
        else:
            with self.watch.unwatched:
                yield

    def roll_back(self) -> None:
        for (node, field), numbers in self.undo.items():
            setattr(node, field, numbers)
        random.set_state(self._generator_before)


def _weak(x: Any) -> Any:
    """A constant as the engine takes it: any single number counts as a float."""
    return float(x) if type(x) is int or isinstance(x, np.number) else x


def _as_numpy_would(operands: Sequence[Any], nodes: Sequence[Node]) -> Sequence[Any]:
    """Among stand-ins alone, integers stay integers and NumPy's scalars keep their precision."""
    arrays = [node._data for node in nodes if type(node._data) not in (float, bool)]
    if not arrays:
        return operands
    values = [x._data if isinstance(x, Node) else x for x in operands]
    return [
        np.asarray(x) if isinstance(x, np.number)
        else np.asarray(x, np.result_type(*values)) if type(x) is int
        else x
        for x in operands
    ]  # fmt: skip
