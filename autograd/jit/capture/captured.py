"""Everything that a traced function can reach besides its arguments.

Starting from the function, we follow closures, the items of containers, and the names that its code
looks up. Each link is noted before that code runs, and becomes a guard. An object of a kind that is
not listed here ends the trace.
"""

from __future__ import annotations

import enum
import functools
import gc
import operator
import random
import sys
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.primitive import Primitive
from autograd.graph.assignment.assignable import Assignable
from autograd.graph.node import Node
from autograd.jit.capture import known
from autograd.jit.capture.changes import ABSENT, Changes, attribute_of
from autograd.jit.capture.guards import Guards, is_value
from autograd.jit.program.terms import Untraceable

CONTAINERS = (tuple, frozenset, list, set, deque, dict, OrderedDict, defaultdict)
C_METHODS = (types.BuiltinMethodType, types.MethodWrapperType)
# What a wrapper holds, as expressions in it. None of these can be reassigned.
PARTS: dict[Any, tuple[str, ...]] = {
    types.MethodType: ("{}.__func__", "{}.__self__"),
    functools.partial: ("{}.func", "{}.args", "{}.keywords"),
    functools.cached_property: ("{}.func",),
    property: ("{}.fget", "{}.fset", "{}.fdel"),
    operator.itemgetter: ("{}.__reduce__()[1]",),
    **dict.fromkeys((staticmethod, classmethod), ("{}.__func__",)),
    **dict.fromkeys(C_METHODS, ("{}.__self__", "{}.__name__")),
    **dict.fromkeys(map(type, ({}.keys(), {}.values(), {}.items(), vars(int))), ("held({})[0]",)),
}
UNROLLED = 32  # the items of a longer container are compared in a loop


class Captured:
    """What there is to each kind of object. `Lookups` adds what is found by name."""

    def __init__(self) -> None:
        self.guards, self.changes = Guards(), Changes()
        self.guards.constants["held"] = gc.get_referents
        self.nodes: dict[Node, None] = {}
        self.arrays: list[Any] = []
        self.ops: list[Primitive] = []  # the user's own
        # The code and the globals, by their ids, of each function that we have followed.
        self.codes: dict[tuple[int, int], tuple[types.CodeType, dict[str, Any]]] = {}
        self.seen: dict[int, Any] = {}
        self._pending: deque[Callable[[], None]] = deque()
        self.changes.watch_generator(np.random, "np.random")
        if special := sys.modules.get("scipy.special"):
            self.changes.watch("seterr", special.geterr, lambda x: special.seterr(**x), operator.eq)

    def add_object(self, thing: Any, name: str) -> None:
        """Follow the attributes of an instance, a class or a module."""
        raise NotImplementedError

    def holds(self, thing: Any) -> bool:
        return id(thing) in self.seen

    def add(self, thing: Any, path: str, name: str, live: bool = True, fixed: bool = False) -> None:
        """Guard that the expression `path` gives `thing`, which `settle` then looks into.

        A container that is `fixed` belongs to an object that never changes it.
        """
        guards = self.guards
        if is_value(thing) or self.holds(thing):
            guards.require_same(path, thing, live)
            return
        if (explore := self.explorer(thing)) is None:
            reason = f"it can reach '{name}', a {type(thing).__name__} that cannot be guarded"
            raise Untraceable(reason, self.changes.places.get(name))
        self.seen[id(thing)] = thing
        if known.is_constant(thing):
            guards.require_same(path, thing, live)
        else:
            variable = guards.variable(thing, path)
            guards.require(f"type({variable}) is {guards.name(type(thing))}", live=False)
            guards.lines += [f"if {path} is not {variable}: return MISS"] * live
        if fixed and type(thing) in CONTAINERS:
            explore = functools.partial(self._add_container, fixed=True)
        self._pending.append(functools.partial(explore, thing, name))

    def settle(self) -> None:
        while self._pending:
            self._pending.popleft()()

    def explorer(self, thing: Any) -> Callable[[Any, str], None] | None:
        """The method that looks into a thing of this kind, or None if the kind is not known."""
        kind = type(thing)
        if isinstance(thing, Node):
            return self._add_node
        if kind is np.ndarray:
            return self._add_array if thing.dtype == object or not thing.dtype.hasobject else None
        if kind is Assignable:  # its list of views is no part of its value
            return lambda x, name: self.add_attribute(x, self.guards.name(x), "_content", name)
        if isinstance(thing, Primitive):
            return self._add_rules
        if known.is_inert(thing):
            return lambda *_: None
        if kind is types.FunctionType:
            return self._add_function
        if kind in (np.random.Generator, np.random.RandomState, random.Random):
            return self.changes.watch_generator
        if kind is types.MethodType and not self.explorer(thing.__func__):
            return None
        if kind in PARTS or kind is weakref.ref:
            return self._add_parts if kind not in C_METHODS or known.is_pure_c(thing) else None
        if isinstance(thing, CONTAINERS):
            return self._add_container if known.is_plain_class(kind, *CONTAINERS) else None
        if isinstance(thing, type):
            is_known = issubclass(thing, enum.Enum | BaseException) or known.is_pure_c(thing)
            is_known = is_known or known.is_plain_class(thing, *CONTAINERS)
        else:
            is_known = isinstance(thing, types.ModuleType | enum.Enum) or kind in known.GETTERS
            is_known = is_known or known.is_plain_class(kind)
        return self.add_object if is_known else None

    def _add_node(self, node: Node, name: str) -> None:
        self.nodes[node] = None
        self.changes.watch_flags(node, name)
        if node.op is None:
            self.guards.require(f"{self.guards.name(node)}.op is None", live=False)
        else:
            self.guards.can_rebind = False
        if hasattr(node, "__dict__"):
            self.add_object(node, name)  # a subclass with attributes of its own

    def _add_array(self, array: Any, name: str) -> None:
        # NumPy may have computed anything from it outside the graph, so the contents are guarded.
        guards, before = self.guards, array.copy()
        self.arrays.append(array)
        self.changes.watch_array(array, before, name)
        itself = guards.name(array)
        if array.dtype == object:
            guards.require(f"{itself}.shape == {array.shape} and {itself}.dtype == object")
            self.add_items(list(array.flat), f"{itself}.ravel()", name)
        else:
            guards.require(f"same_array({itself}, {guards.name(before)})")

    def _add_container(self, container: Any, name: str, fixed: bool = False) -> None:
        itself, kind = self.guards.name(container), type(container)
        base: Any = next(base for base in kind.__mro__ if base in CONTAINERS)
        can_change = base not in (tuple, frozenset)
        live, keys = can_change and not fixed, list(base.__iter__(container))
        prefix = self.guards.name(base)  # a subclass may have methods of its own
        self.add_items(
            keys, itself if kind is base else f"[*{prefix}.__iter__({itself})]", name, live
        )
        if kind is dict and len(keys) <= UNROLLED:
            for key in keys:
                self.add(container[key], f"{itself}[{self.guards.name(key)}]", name, live)
        elif issubclass(base, dict):
            self.add_items(list(base.values(container)), f"{prefix}.values({itself})", name, live)
        if can_change:
            self.changes.watch_container(container, base, name)
        if base is defaultdict:
            self.add_attribute(container, itself, "default_factory", name)
        if kind is not base:
            self.add_object(container, name)

    def add_items(self, items: list[Any], path: str, name: str, live: bool = True) -> None:
        guards, is_short = self.guards, len(items) <= UNROLLED
        if not is_short and all(map(is_value, items)):
            guards.require(f"same_items({path}, {guards.name(items)})", live)
            return
        locals_ = guards.unpack(path, len(items), "i", live and is_short)
        for item, local in zip(items, locals_, strict=True):
            self.add(item, local, name, live and is_short)
        if live and not is_short:
            before = guards.variable(items, f"[*{path}]", has_identity=False)
            guards.lines.append(f"if not same_items({path}, {before}): return MISS")

    def _add_rules(self, op: Primitive, name: str) -> None:
        if op.custom:
            self.ops.append(op)
            self.add_attribute(op, self.guards.name(op), "given_rules", name)

    def add_kernels(self) -> None:
        """The program calls the kernel of a user's op, unless the op was given constants alone."""
        for op in list(self.ops):
            self.add_attribute(op, self.guards.name(op), "forward", op.name)
        self.settle()

    def _add_parts(self, thing: Any, name: str) -> None:
        for part in PARTS.get(type(thing), ("{}()",)):
            value = eval(part.format("it"), {"it": thing, "held": gc.get_referents})
            self.add(value, part.format(self.guards.name(thing)), name, type(thing) is weakref.ref)
        if type(thing) is functools.partial:
            self.add_object(thing, name)

    def _add_function(self, function: types.FunctionType, name: str) -> None:
        itself, is_users = self.guards.name(function), not known.is_pure_function(function)
        self.add_code_of(function, itself, live=is_users)  # %autoreload changes it
        self.guards.require_same(f"{itself}.__globals__", function.__globals__, live=False)
        for i, cell in enumerate(function.__closure__ or ()):
            path = f"{itself}.__closure__[{i}]"
            if self.holds(cell):
                self.guards.require_same(path, cell, live=False)
            else:
                self.seen[id(cell)] = cell
                variable = function.__code__.co_freevars[i]
                self.add_attribute(
                    cell, self.guards.variable(cell, path), "cell_contents", variable
                )
        for attribute in ("__defaults__", "__kwdefaults__"):
            self.changes.watch_attribute(function, attribute, name)
            value = getattr(function, attribute)
            self.add(value, f"{itself}.{attribute}", name, is_users and value is not None)
        self.add_object(function, name)

    def add_code_of(self, function: types.FunctionType, path: str, live: bool = True) -> None:
        self.guards.require_same(f"{path}.__code__", function.__code__, live)
        if not known.is_pure_function(function):
            self.add_body(function.__code__, function.__globals__)

    def add_body(self, code: types.CodeType, scope: dict[str, Any]) -> None:
        self.codes[id(code), id(scope)] = code, scope

    def add_attribute(self, owner: Any, path: str, attribute: str, name: str) -> None:
        """Guard a slot or a closure's cell, which may be empty."""
        self.changes.watch_attribute(owner, attribute, name)
        if (value := attribute_of(owner, attribute)) is ABSENT:
            self.guards.require_same(
                f"{self.guards.name(attribute_of)}({path}, {attribute!r})", value
            )
        else:
            self.add(value, f"{path}.{attribute}", name)
