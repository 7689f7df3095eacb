"""The arguments of a traced call: which become run-time inputs, and which choose the trace."""

from __future__ import annotations

import types
from collections.abc import Collection, Container, Iterable
from typing import Any

import numpy as np

from autograd.graph.node import Node
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit.capture import known
from autograd.jit.capture.changes import ABSENT, attribute_of
from autograd.jit.capture.lookups import Lookups
from autograd.jit.capture.trace import Trace
from autograd.jit.program.terms import Term


def is_input_array(x: Any) -> bool:
    is_array = type(x) in (np.ndarray, np.float32)
    return is_array and x.dtype.isnative and (x.dtype.kind in "biu" or x.dtype.char in "fd")


def is_named_tuple(x: Any) -> bool:
    return isinstance(x, tuple) and hasattr(x, "_fields") and not getattr(x, "__dict__", None)


class Arguments:
    """Replaces arguments for the trace, and writes the guards that find them in a later call.

    A node is replaced by a double, so that the trace serves any node of its shape. A `pinned` one
    is also reached in another way, and has to be that very node.
    """

    def __init__(self, trace: Trace, captured: Lookups, pinned: Container[Node]) -> None:
        self.trace, self.captured, self.pinned = trace, captured, pinned
        self.guards = captured.guards
        self.inputs: list[tuple[Term, str, bool]] = []  # term, its local, whether it is a float
        self.locals: dict[int, str] = {}  # for each replacement, the local that holds the original
        self.doubles: dict[Node, Node] = {}
        self.arrays: dict[str, Any] = {}  # the inputs that are arrays, by their locals

    def replace_all(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        guards = self.guards
        guards.require(f"list(kwargs) == {list(kwargs)}" if kwargs else "not kwargs")
        positional = self._replace_each(args, "args", map("argument {}".format, range(len(args))))
        named = self._replace_each(kwargs.values(), "kwargs.values()", kwargs) if kwargs else []
        self.captured.settle()
        return positional, dict(zip(kwargs, named, strict=True))

    def _replace_each(self, items: Collection[Any], path: str, names: Iterable[str]) -> list[Any]:
        return list(map(self._replace, items, self.guards.unpack(path, len(items)), names))

    def _replace(self, x: Any, local: str, name: str) -> Any:
        guards, trace = self.guards, self.trace
        guards.require(f"type({local}) is {guards.name(type(x))}")
        is_float = type(x) in (float, np.float64)
        if is_float or is_input_array(x):
            if not is_float:
                guards.require(f"{local}.shape == {x.shape}")
                self.arrays[local] = x
            term = trace.input(x, name)
            self.inputs.append((term, local, is_float))
            new = trace.stand_in(x, term)
            if type(x) is np.ndarray:
                new.is_aliased = True
        elif type(x) in (Value, Tensor) and x not in self.pinned:
            if x in self.doubles:
                guards.require(f"{local} is {self.locals[id(self.doubles[x])]}")
                return self.doubles[x]
            guards.require(f"{local}.op is None and {local}.shape == {np.shape(x)}")
            new = self.doubles[x] = x._new(x._current)
            new._fill(x._current)
            new._grad, new._serial = x._grad, x._serial
            new.label, new.requires_grad = x.label, x.requires_grad
            if isinstance(new, Tensor):
                new._lent_current, new._lent_grad = x._lent_current, x._lent_grad
            trace.outside[new] = None
            self.captured.changes.watch_flags(new, name)
        elif type(x) in (list, tuple, dict) or is_named_tuple(x):
            new = self._container(x, local, name)
        else:
            self._fix(x, local, name)
            return x
        self.locals[id(new)] = local
        return new

    def _container(self, x: Any, local: str, name: str) -> Any:
        captured, new = self.captured, x
        if type(x) is dict:
            captured.add_items(list(x), local, name)
            items = self._replace_each(
                x.values(), f"{local}.values()", (f"{name}[{k!r}]" for k in x)
            )
            new = dict(zip(x, items, strict=True))
        else:
            items = self._replace_each(x, local, (f"{name}[{i}]" for i in range(len(x))))
            new = items if type(x) is list else tuple.__new__(type(x), items)
            captured.add_object(type(x), name)
        if not isinstance(new, tuple):
            captured.changes.watch_container(new, type(new), name)
        return new

    def _fix(self, x: Any, path: str, name: str, depth: int = 0) -> None:
        """Guard an argument that chooses the trace.

        `opt.step(lambda: loss)` makes a new function each time, and `model.loss` a new method.
        They count as the same if they have the same code and hold the same things.
        """
        captured = self.captured
        is_function = type(x) is types.FunctionType and not known.is_constant(x)
        if type(x) is types.MethodType:
            captured.add(x.__func__, f"{path}.__func__", name)
            captured.add(x.__self__, f"{path}.__self__", name)
        elif is_function and not (x.__kwdefaults__ or vars(x) or depth > 3):
            captured.add_code_of(x, path)
            self.guards.require_same(f"{path}.__globals__", x.__globals__)
            captured.add(x.__defaults__, f"{path}.__defaults__", name)
            for i, cell in enumerate(x.__closure__ or ()):
                variable = x.__code__.co_freevars[i]
                captured.changes.watch_attribute(cell, "cell_contents", variable)
                if (held := attribute_of(cell, "cell_contents")) is not ABSENT:
                    self._fix(held, f"{path}.__closure__[{i}].cell_contents", variable, depth + 1)
        else:
            captured.add(x, path, name)

    def require_distinct_nodes(self) -> None:
        """Two names for one node would make the order of the program's writes matter."""
        if self.doubles:
            guards, nodes = self.guards, self.captured.nodes
            names = ", ".join(self.locals[id(double)] for double in self.doubles.values())
            others = guards.variable(
                set(nodes), f"set([{', '.join(map(guards.name, nodes))}])", False
            )
            guards.require(f"len({{{names}}} - {others}) == {len(self.doubles)}")
