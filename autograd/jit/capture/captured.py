"""Everything that a traced function can reach besides its arguments.

Starting from the function, we follow closures, the globals that its code loads, the items of
containers, and the attributes whose names occur in code that ran. Each link is noted before that
code runs. It becomes a guard, and it shows afterwards whether the function changed anything.
"""

from __future__ import annotations

import enum
import functools
import operator
import os
import random
import types
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from autograd.graph.node import Node
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit.capture.contents import (
    ABSENT,
    attribute_of,
    imported_modules,
    is_plain_object,
    mentions,
    parts_of,
    slots_of,
)
from autograd.jit.capture.disguise import BUILT_INS, is_replacement
from autograd.jit.capture.guards import (
    VALUE_TYPES,
    Guards,
    same_array,
    same_items,
    same_state,
    same_value,
)
from autograd.jit.capture.origin import Origin, is_users, origin_of
from autograd.jit.program.terms import Untraceable

Place = tuple[str, int] | None
MAX_LINKS = 1_000_000
ANY_NAME = frozenset({"getattr", "setattr", "vars", "__dict__", "attrgetter", "__getattribute__"})
CONSTANT = (*VALUE_TYPES, types.NoneType, types.EllipsisType, slice, enum.Enum, os.PathLike)


class Link(NamedTuple):
    """Something that the function could change, and how to tell and to put it back."""

    name: str
    unchanged: Callable[[], bool]
    restore: Callable[[], object]


class Captured:
    def __init__(self, guards: Guards) -> None:
        self.guards = guards
        self.nodes: set[Node] = set()
        self.arrays: list[Any] = []
        self._seen: dict[int, Any] = {}
        self._followed: set[tuple[int, str]] = set()
        self._objects: list[Any] = []
        self._attributes: set[str] = set()
        self._every_attribute = False
        self._places: dict[str, Place] = {}
        self._links: list[Link] = []
        self._importers: list[tuple[types.CodeType, dict[str, Any]]] = []
        self._pending: deque[tuple[Any, str]] = deque()
        self._add_generator(np.random, "np.random")

    def holds(self, thing: Any) -> bool:
        return id(thing) in self._seen

    def add(self, thing: Any, name: str) -> None:
        """Note everything that can be reached from `thing`."""
        self._pending.append((thing, name))
        while self._pending:
            thing, name = self._pending.popleft()
            if isinstance(thing, Node):
                self._add_node(thing, name)
            elif not isinstance(thing, CONSTANT) and id(thing) not in self._seen:
                self._seen[id(thing)] = thing
                self._explore(thing, name)

    def add_code(self, code: types.CodeType, scope: dict[str, Any], origin: Origin) -> None:
        """This code is about to run for the first time."""
        if origin is Origin.ENGINE:
            return
        # No code mentions `__mul__` or `__iter__`, but they have closures and defaults too.
        new = {code.co_name} if origin is Origin.USER and code.co_name.startswith("__") else set()
        for instruction, name, line in mentions(code):
            if origin is Origin.USER and (name not in self._places or "STORE" in instruction):
                self._places[name] = (code.co_filename, line)
            if name in ANY_NAME or instruction == "MATCH_CLASS":
                self._follow_every_attribute()
            if instruction.endswith(("_ATTR", "_METHOD", "_FROM")):
                new.add(name)
            elif origin is Origin.USER and instruction.endswith(("_GLOBAL", "LOAD_NAME")):
                for key in list(scope) if name == "globals" else [name]:
                    self._follow_global(scope, key)
            elif origin is Origin.USER and instruction == "IMPORT_NAME":
                self._importers.append((code, scope))
        self.add_imported()
        if new := new - self._attributes:
            self._attributes |= new
            for thing in self._objects:
                self._follow_attributes(thing, new)
        self.add(None, "")

    def add_imported(self) -> None:
        """Note the modules that the code imports. Called again whenever one has been loaded."""
        for importer in self._importers:
            for module in imported_modules(*importer):
                self.add(module, "a module")

    def watch_flags(self, node: Node, name: str) -> None:
        """Freezing or renaming a node is an effect that no program has."""
        flags = node.requires_grad, node.label

        def restore() -> None:
            node.requires_grad, node.label = flags

        self._link(name, lambda: (node.requires_grad, node.label) == flags, restore)

    def undo_changes(self) -> Untraceable | None:
        """Put back whatever the function changed. If there was anything, it cannot be replayed."""
        changed = [link for link in self._links if not link.unchanged()]
        for link in changed:
            link.restore()
        if not changed:
            return None
        name = changed[-1].name
        place = self._places.get(name.rpartition(".")[2])
        return Untraceable(f"it changes the state of '{name}', which cannot be replayed", place)

    def _explore(self, thing: Any, name: str) -> None:
        if isinstance(thing, types.CodeType):
            return
        if isinstance(thing, operator.attrgetter):
            self._follow_every_attribute()
        elif isinstance(thing, np.random.Generator | np.random.RandomState | random.Random):
            self._add_generator(thing, name)
        elif isinstance(thing, np.ndarray):
            self._add_array(thing, name)
        elif isinstance(thing, tuple | frozenset | list | deque | set | dict):
            self.add_container(thing, name)
            if hasattr(thing, "__dict__"):
                self._add_object(thing)
        elif isinstance(thing, types.FunctionType):
            self._add_function(thing)
        elif isinstance(thing, types.ModuleType | type):
            if is_users(thing):
                self._add_object(thing)
        elif (parts := parts_of(thing)) is not None:
            self._pending.extend((part, name) for part in parts)
        elif not isinstance(thing, Iterator) and is_plain_object(thing):
            self._add_object(thing)
        elif not (callable(thing) and not is_users(type(thing))):
            kind = type(thing).__name__
            reason = f"it can reach '{name}', a {kind} whose state cannot be guarded"
            raise Untraceable(reason, self._places.get(name))

    def _link(
        self, name: str, unchanged: Callable[[], bool], restore: Callable[[], object]
    ) -> None:
        if len(self._links) > MAX_LINKS:
            raise Untraceable(f"it can reach more than {MAX_LINKS:,} Python objects")
        self._links.append(Link(name, unchanged, restore))

    def _follow_every_attribute(self) -> None:
        if not self._every_attribute:
            self._every_attribute = True
            for thing in self._objects:
                self._follow_attributes(thing, set())

    def _add_node(self, node: Node, name: str) -> None:
        if node not in self.nodes:
            self.nodes.add(node)
            self.watch_flags(node, name)
            if type(node) not in (Value, Tensor) and hasattr(node, "__dict__"):
                self._add_object(node)  # a subclass with attributes of its own

    def _add_generator(self, generator: Any, name: str) -> None:
        """Only a generator that was really used stands in the way, and its state tells."""
        read: Callable[[], Any]
        write: Callable[[Any], object]
        if isinstance(generator, random.SystemRandom):
            return  # it has no state, and the watch sees each draw
        if isinstance(generator, random.Random):
            read, write = generator.getstate, generator.setstate
        elif isinstance(generator, np.random.Generator):
            read = functools.partial(getattr, generator.bit_generator, "state")
            write = functools.partial(setattr, generator.bit_generator, "state")
        else:
            read, write = functools.partial(generator.get_state, legacy=False), generator.set_state
        state = read()
        self._link(name, lambda: same_state(read(), state), lambda: write(state))

    def _add_array(self, array: Any, name: str) -> None:
        # NumPy may have computed anything from it outside the graph, so the contents are guarded.
        before, guards = array.copy(), self.guards
        self.arrays.append(array)
        guards.require(f"same_array({guards.name(array)}, {guards.name(before)})")
        self._link(name, lambda: same_array(array, before), lambda: np.copyto(array, before))
        if array.dtype == object:
            self._pending.extend((item, name) for item in array.flat)

    def add_container(self, container: Any, name: str, guarded: bool = True) -> None:
        is_dict = isinstance(container, dict)
        keys, values = tuple(container), tuple(container.values()) if is_dict else ()
        self._seen[id(container)] = container
        if guarded:
            self._pending.extend((item, name) for item in keys + values if type(item) is not float)
        if isinstance(container, tuple | frozenset):
            return

        def restore() -> None:
            container.clear()
            add = container.update if isinstance(container, set | dict) else container.extend
            add(dict(zip(keys, values, strict=True)) if is_dict else keys)

        def unchanged() -> bool:
            return same_items(container, keys) and (
                not is_dict or same_items(container.values(), values)
            )

        self._link(name, unchanged, restore)
        if guarded:
            self.guards.require_items(container)

    def _add_function(self, function: types.FunctionType) -> None:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._follow(cell, "cell_contents", name)
        if origin_of(code.co_filename) is Origin.USER:
            for attribute in ("__defaults__", "__kwdefaults__"):
                if getattr(function, attribute):
                    self._follow(function, attribute, function.__name__)
            self._objects.append(function)
            if not {"<locals>", "<lambda>"} & set(code.co_qualname.split(".")):
                self._follow(function, "__code__", function.__name__)  # as %autoreload changes it
            self._follow_attributes(function, self._attributes)

    def watch_cell(self, cell: types.CellType, name: str) -> Any:
        """What a closure's cell holds. The caller guards it; we only notice if it is rebound."""
        value = attribute_of(cell, "cell_contents")
        self._link(
            name,
            lambda: same_value(attribute_of(cell, "cell_contents"), value),
            lambda: setattr(cell, "cell_contents", value),
        )
        return value

    def _add_object(self, thing: Any) -> None:
        self._objects.append(thing)
        if not isinstance(thing, types.ModuleType | type):
            if is_users(type(thing)):
                self._pending.append((type(thing), type(thing).__name__))
            if hasattr(thing, "__dict__"):  # a new attribute could hide one of the class
                self.guards.require(f"len({self.guards.name(vars(thing))}) == {len(vars(thing))}")
                self._note_new_attributes(thing)
        self._follow_attributes(thing, self._attributes)

    def _note_new_attributes(self, thing: Any) -> None:
        attributes, known = vars(thing), set(vars(thing))
        self._link(
            type(thing).__name__,
            lambda: attributes.keys() <= known,
            lambda: [attributes.pop(name) for name in attributes.keys() - known],
        )

    def _follow_attributes(self, thing: Any, names: set[str]) -> None:
        if isinstance(thing, type):
            self._pending.extend((base, base.__name__) for base in thing.__bases__)
        own = set(getattr(thing, "__dict__", ())) | slots_of(type(thing))
        is_scope = isinstance(thing, types.ModuleType | type | types.FunctionType)
        if isinstance(thing, type):  # a class could come to hide what it inherits from the user's
            inherited = {
                name for base in thing.__mro__[1:] if is_users(base) for name in vars(base)
            }
            for name in sorted(inherited & names - own):
                if (id(thing), name) not in self._followed:
                    self._followed.add((id(thing), name))
                    self.guards.require(f"{name!r} not in {self.guards.name(vars(thing))}")
        if self._every_attribute and isinstance(thing, types.ModuleType):
            size = sum(not is_replacement(value) for value in vars(thing).values())
            self.guards.require(f"len({self.guards.name(vars(thing))}) == {size}")
        if self._every_attribute:
            # `getattr(config, name)` could read anything but, in a module or class, its machinery.
            names = {name for name in own if not (is_scope and name.startswith(("__", "_abc_")))}
        elif isinstance(thing, type):
            names = names | {"__call__", "__getitem__"}
        for name in sorted(own & names - {"__dict__", "__weakref__"}):
            self._follow(thing, name, name)

    def _follow(self, owner: Any, attribute: str, name: str) -> None:
        if (id(owner), attribute) in self._followed:
            return
        self._followed.add((id(owner), attribute))
        guards = self.guards
        scope = getattr(owner, "__dict__", {})
        if attribute in scope:
            read = functools.partial(scope.get, attribute, ABSENT)
            direct = attribute.isidentifier() and not isinstance(owner, type)
            direct = direct and not hasattr(type(owner), attribute)
        else:
            read, direct = functools.partial(attribute_of, owner, attribute), True
        value = read()
        if is_replacement(value):
            return

        def restore() -> None:
            if value is ABSENT:
                delattr(owner, attribute)
            elif attribute in scope and type(scope) is dict:
                scope[attribute] = value
            else:
                setattr(owner, attribute, value)

        self._link(name, lambda: same_value(read(), value), restore)
        if value is not ABSENT:
            path = (
                f"{guards.name(owner)}.{attribute}"
                if direct
                else f"{guards.name(scope)}[{attribute!r}]"
            )
            guards.require_same(path, value)
            self._pending.append((value, name))

    def _follow_global(self, scope: dict[str, Any], name: str) -> None:
        if (id(scope), name) in self._followed:
            return
        self._followed.add((id(scope), name))
        value = scope.get(name, ABSENT)
        if name in BUILT_INS and (value is ABSENT or is_replacement(value)):
            return
        self._link(
            name,
            lambda: same_value(scope.get(name, ABSENT), value),
            lambda: scope.pop(name) if value is ABSENT else scope.update({name: value}),
        )
        if value is not ABSENT:
            self.guards.require_same(f"{self.guards.name(scope)}[{name!r}]", value)
            self._pending.append((value, name))
