"""The arguments of a traced call: which become run-time inputs, and which choose the trace."""

from __future__ import annotations

import types
from collections.abc import Container
from typing import Any

import numpy as np

from autograd.graph.node import Node
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit.capture.captured import Captured
from autograd.jit.capture.contents import ABSENT
from autograd.jit.capture.guards import Guards
from autograd.jit.capture.trace import Trace
from autograd.jit.program.terms import Term


def is_input_array(x: Any) -> bool:
    is_array = type(x) in (np.ndarray, np.float32)
    return is_array and x.dtype.isnative and (x.dtype.kind in "biu" or x.dtype.char in "fd")


class Arguments:
    """Replaces arguments for the trace, and writes the guards that find them in a later call.

    A node is replaced by a double, so that the trace serves any node of its shape. A `pinned` one
    is also reached in another way, and has to be that very node.
    """

    def __init__(self, trace: Trace, captured: Captured, pinned: Container[Node]) -> None:
        self.trace, self.captured, self.pinned = trace, captured, pinned
        self.guards: Guards = captured.guards
        self.inputs: list[tuple[Term, str, bool]] = []  # term, its local, whether it is a float
        self.locals: dict[int, str] = {}  # for each replacement, the local that holds the original
        self.doubles: dict[Node, Node] = {}
        self.arrays: dict[str, Any] = {}  # the inputs that are arrays, by their locals

    def replace_all(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        guards = self.guards
        guards.require(f"len(args) == {len(args)}")
        guards.require(f"list(kwargs) == {list(kwargs)}" if kwargs else "not kwargs")
        return (
            [self.replace(x, f"args[{i}]", f"argument {i}") for i, x in enumerate(args)],
            {key: self.replace(x, f"kwargs[{key!r}]", key) for key, x in kwargs.items()},
        )

    def replace(self, x: Any, path: str, name: str) -> Any:
        guards, trace = self.guards, self.trace
        local = guards.local(path)
        guards.require(f"type({local}) is {guards.name(type(x))}")
        if isinstance(x, float) or is_input_array(x):
            is_float = isinstance(x, float)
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
            new = self.doubles[x] = x._result(x._data)
            new._grad, new._serial = x._grad, x._serial
            new.label, new.requires_grad = x.label, x.requires_grad
            if isinstance(new, Tensor):
                new._lent_data, new._lent_grad = x._lent_data, x._lent_grad
            trace.outside[new] = None
            self.captured.watch_flags(new, name)
        elif type(x) in (list, tuple, dict) or (isinstance(x, tuple) and hasattr(x, "_fields")):
            new = self._container(x, local, name)
        else:
            self._fix(x, local, name)
            return x
        self.locals[id(new)] = local
        return new

    def _container(self, x: Any, local: str, name: str) -> Any:
        guards = self.guards
        new: Any
        if type(x) is dict:
            guards.require(f"same_items({local}, {guards.name(tuple(x))})" if x else f"not {local}")
            new = {k: self.replace(x[k], f"{local}[{guards.name(k)}]", f"{name}[{k!r}]") for k in x}
        else:
            guards.require(f"len({local}) == {len(x)}")
            items = [
                self.replace(item, f"{local}[{i}]", f"{name}[{i}]") for i, item in enumerate(x)
            ]
            new = type(x)._make(items) if hasattr(x, "_fields") else type(x)(items)
        self.captured.add_container(new, name, guarded=False)
        return new

    def _fix(self, x: Any, path: str, name: str, depth: int = 0) -> None:
        """Guard an argument that chooses the trace.

        `opt.step(lambda: loss)` makes a new function each time, and `model.loss` a new method.
        They count as the same if they have the same code and hold the same things.
        """
        guards = self.guards
        if isinstance(x, types.MethodType):
            guards.require(f"{path}.__func__ is {guards.name(x.__func__)}")
            guards.require(f"{path}.__self__ is {guards.name(x.__self__)}")
        elif isinstance(x, types.FunctionType) and not (x.__kwdefaults__ or vars(x) or depth > 3):
            guards.require(f"{path}.__code__ is {guards.name(x.__code__)}")
            guards.require(f"{path}.__globals__ is {guards.name(x.__globals__)}")
            self._fix(x.__defaults__, f"{path}.__defaults__", name)
            for i, cell in enumerate(x.__closure__ or ()):
                variable = x.__code__.co_freevars[i]
                contents = self.captured.watch_cell(cell, variable)
                if contents is not ABSENT:
                    self._fix(
                        contents, f"{path}.__closure__[{i}].cell_contents", variable, depth + 1
                    )
            return
        else:
            guards.require_same(path, x)
        self.captured.add(x, name)

    def require_distinct_nodes(self) -> None:
        """Two names for one node would make the order of the program's writes matter."""
        if self.doubles:
            doubles = set(self.doubles.values())
            names = ", ".join(self.locals[id(double)] for double in doubles)
            others = self.guards.name(self.captured.nodes | self.trace.outside.keys() - doubles)
            self.guards.require(f"len({{{names}}} - {others}) == {len(doubles)}")
