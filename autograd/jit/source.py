"""The Python around a traced program: its inputs, its effects on nodes, and its result."""

from __future__ import annotations

import enum
from collections import Counter
from typing import Any

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.primitive import Primitive
from autograd.base.tree import leaves_of
from autograd.graph.assignment.views import owner_of
from autograd.graph.assignment.writable import Writable
from autograd.graph.node import Node
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit.capture.arguments import Arguments, is_named_tuple
from autograd.jit.capture.guards import is_value
from autograd.jit.capture.stand_in import StandIn, concrete
from autograd.jit.capture.trace import Slot
from autograd.jit.program.terms import FLOAT, Program, Term, Untraceable


class _Sealed(Primitive):
    """The op of a tracked result, whose graph existed only inside the compiled program."""

    custom = True

    def __init__(self) -> None:
        super().__init__("jit", self._refuse, self._refuse, variadic=True)

    @staticmethod
    def _refuse(*args: Any) -> None:
        raise RuntimeError(
            "this result came out of a compiled function, and has no graph to go back through. "
            "Call backward() inside the function, or compile its gradient: jit(grad(f))."
        )


def _result_node(data: Any, op: Primitive | None, tracked: bool, label: str, grad: Any) -> Node:
    node: Node = object.__new__(Value if type(data) is float else Tensor)
    node._fill(data, op)
    node.requires_grad, node.label, node._grad = tracked, label, grad
    return node


def _store_in_place(node: Tensor, field: str, array: Any) -> None:
    """`p.data -= step` also changes the array that the user got from `p.data` earlier."""
    lent = getattr(node, "_lent" + field)
    if lent is not None and lent is getattr(node, field):
        lent[...] = array
    else:
        setattr(node, field, array)
    if node._aliasing is not None:
        node._outdate_views()


def _memory_of(x: Any) -> Any:
    owner = owner_of(x)[0]
    return owner if owner._aliasing.key is None else _memory_of(owner._aliasing.base)


SEALED = _Sealed()
HELPERS = {
    "current_mode": current_mode,
    "result_node": _result_node, "store_in_place": _store_in_place,
}  # fmt: skip


class ReplaySource:
    """Pieces of source code, in which the program's outputs are the locals o0, o1, ..."""

    def __init__(self, arguments: Arguments, result: Any) -> None:
        self._arguments, self._trace = arguments, arguments.trace
        self.guards = arguments.guards
        self._outputs: dict[tuple[Term, Any], str] = {}  # (term, "float" or who owns it): local
        self._made: dict[int, str] = {}
        self.commit: list[str] = []
        results = {id(x): x for x in leaves_of(result) if isinstance(x, Writable)}
        self._owners = Counter(id(_memory_of(x)) for x in results.values())
        self.result = self._expression(result)
        # What `scan` needs: the result as a float, and which output is the next call's input.
        self.number = self._number(result)
        writes = {slot: self._write(*slot) for slot in self._trace.writes}
        self.carried = {self._trace.reads.get(slot): value for slot, value in writes.items()}
        self.written = [
            (self._node(node), field, x == "None") for (node, field), x in writes.items()
        ]
        self.carried.pop(None, None)
        self.arguments = [term for term, _, _ in arguments.inputs]
        self.inputs = self._inputs()
        self.outputs = [(term, x, owner == "float") for (term, owner), x in self._outputs.items()]
        self.program = Program(self._trace.build.terms, [term for term, _ in self._outputs])
        calls = [term.param for term in self.program.terms if term.op == "call"]
        # An op that this call made, or an op's settings, could hold on to this call's objects.
        for call in (call for call in calls if call.op.custom):
            is_known = any(call.name in (op.name, f"∂{op.name}") for op in arguments.captured.ops)
            self.guards.can_rebind &= is_known and is_value(tuple(call.params.values()))

    def _node(self, node: Node) -> str:
        if not (id(node) in self._arguments.locals or self._arguments.captured.holds(node)):
            raise Untraceable("it comes to a node in a way that has no guard")
        return self._arguments.locals.get(id(node)) or self.guards.name(node)

    def _inputs(self) -> list[tuple[Term, str, bool]]:
        """The program's inputs with their expressions. Adds the guards on the mode and on nodes."""
        guards, trace = self.guards, self._trace
        now, then = "current_mode().settings", guards.name(current_mode().settings)
        guards.require(f"{now} is {then} or {now} == {then}")
        for node in {**trace.outside, **dict.fromkeys(self._arguments.captured.nodes)}:
            guards.require(
                f"{'' if node.requires_grad else 'not '}{self._node(node)}.requires_grad"
            )
            if "label" in self._arguments.captured.users_names:
                guards.require_same(f"{self._node(node)}.label", node.label)
            if isinstance(node, Tensor) and trace.reads.get((node, "_current")) is None:
                data: Any = trace.reshaped.get(node, node._current)  # its shape may be used
                guards.require(f"{self._node(node)}._current.shape == {data.shape}")
                guards.require(f"{self._node(node)}._current.dtype == {guards.name(data.dtype)}")
        self._arguments.require_distinct_nodes()
        self._require_no_sharing()
        inputs = list(self._arguments.inputs)
        for (node, field), term in trace.reads.items():
            path = f"{self._node(node)}.{field}"
            if field == "_grad":
                guards.require(f"{path} is {'None' if term is None else 'not None'}")
            if term is not None:
                inputs.append((term, path, not isinstance(node, Tensor)))
        return inputs

    def _require_no_sharing(self) -> None:
        """What `Trace.check_sharing` found must also hold for the arrays of later calls."""
        guards, arguments = self.guards, self._arguments
        overlap = guards.name(np.may_share_memory)
        for node, field in self._trace.written:
            if isinstance(node, Tensor) and node in self._trace.outside:
                arrays = [*arguments.arrays, *map(guards.name, arguments.captured.arrays)]
                lent = f"{self._node(node)}._lent{field}"
                if shared := " or ".join(f"{overlap}({lent}, {x})" for x in arrays):
                    private = f"{lent} is None or {lent} is not {self._node(node)}.{field}"
                    guards.require(f"{private} or not ({shared})")

    def _output(self, term: Term, owner: Any) -> str:
        if owner == "float":
            term = self._trace.build.cast(term, FLOAT)
        return self._outputs.setdefault((term, owner), f"o{len(self._outputs)}")

    def _number(self, result: Any) -> str | None:
        if isinstance(result, Node | StandIn) and not result.shape:
            numbers = self._trace.read(result, "_current") if isinstance(result, Node) else result
            return self._output(self._trace.term(numbers), "float")
        return None

    def _numbers(self, x: Any, owner: Any) -> str:
        """An expression for a stand-in or a constant, of the same type as in the trace."""
        if x is None:
            return "None"
        term, numbers = self._trace.term(x), concrete(x)
        if term.op == "constant" and isinstance(numbers, float | bool | np.generic):
            return self.guards.name(numbers)
        if type(numbers) in (float, bool) or (
            not term.shape and term.dtype.kind == "f" and owner != "state"
        ):
            number = self._output(term, "float")
            if isinstance(numbers, np.ndarray):
                return f"{self.guards.name(np.array)}({number}, {self.guards.name(term.dtype)})"
            return (
                number if type(numbers) is float else f"{self.guards.name(type(numbers))}({number})"
            )
        array = self._output(term, owner)
        return f"{array}[()]" if isinstance(numbers, np.generic) and owner != "state" else array

    def _write(self, node: Node, field: Any) -> str:
        slot: Slot = (node, field)
        # Nodes never write to their arrays, so they can share one.
        value = self._numbers(self._trace.fields[slot], "state")
        if slot in self._trace.in_place:
            self.commit.append(f"store_in_place({self._node(node)}, {field!r}, {value})")
        else:
            self.commit.append(f"{self._node(node)}.{field} = {value}")
        return value

    def _new_result(self, node: Node | StandIn) -> str:
        if isinstance(node, StandIn):
            return self._numbers(node, id(node))
        name, data = self.guards.name, self._numbers(node._current, id(node))
        grad = self._numbers(node._grad, id(node))
        op, label = name(node.op and SEALED), name(node.label)
        return f"result_node({data}, {op}, {node.requires_grad}, {label}, {grad})"

    def _is_shared_view(self, x: Any) -> bool:
        """Whether it is a view of an array from outside, or of one that another result shares."""
        if x._aliasing is None or (owner := _memory_of(x)) is x:
            return False
        if isinstance(owner, Node):  # taking the view again must give the same node
            is_same = x._grad is None and x._aliasing.is_recorded == current_mode().recording
            if not is_same or (owner, "_current") in self._trace.writes:
                return False
        return self._trace.is_from_outside(owner) or self._owners[id(owner)] > 1

    def _expression(self, x: Any) -> str:
        """An expression that builds what the plain call would return in place of `x`."""
        name, trace = self.guards.name, self._trace
        if id(x) in self._arguments.locals:
            return self._arguments.locals[id(x)]
        if isinstance(x, Node | StandIn):
            if isinstance(x, Node) and x._serial < trace.start:
                return self._node(x)
            if self._is_shared_view(x):
                base, key = self._expression(x._aliasing.base), x._aliasing.key
                if key is not None:
                    return f"{base}[{self._expression(key)}]"
                return f"{name(x._aliasing.take)}({base})"
            if id(x) not in self._made:
                self._made[id(x)] = f"r{len(self._made)}"
                self.commit.append(f"{self._made[id(x)]} = {self._new_result(x)}")
            return self._made[id(x)]
        if is_value(x) or isinstance(x, enum.Enum) or self._arguments.captured.holds(x):
            return name(x)
        if type(x) is np.ndarray and x.dtype != object:
            return f"{name(x.copy())}.copy()"
        if type(x) is dict:
            pairs = (f"{self._expression(k)}: {self._expression(v)}" for k, v in x.items())
            return "{" + ", ".join(pairs) + "}"
        if type(x) in (list, tuple) or is_named_tuple(x):
            items = "".join(f"{self._expression(item)}, " for item in x)
            if is_named_tuple(x):
                return f"{name(type(x))}._make(({items}))"
            return f"[{items}]" if type(x) is list else f"({items})"
        raise Untraceable(f"it returns a {type(x).__name__}, not numbers in lists, tuples or dicts")
