"""Follow the names that running code looks up: its globals, and attributes of what it can reach."""

from __future__ import annotations

import builtins
import importlib.util
import inspect
import keyword
import sys
import types
from contextlib import ContextDecorator
from typing import Any

from autograd.graph.node import Node
from autograd.jit.capture import known
from autograd.jit.capture.captured import Captured
from autograd.jit.capture.changes import ABSENT
from autograd.jit.capture.guards import is_value, members, version_of
from autograd.jit.capture.reading import Operation, Reading
from autograd.jit.program.terms import Untraceable

# Safe only where they are called by name, so that `Reading` sees what they are asked.
ASKING = {f.__name__: f for f in (type, id, isinstance, hasattr, getattr, setattr, delattr, vars)}


class Lookups(Captured):
    def __init__(self) -> None:
        super().__init__()
        self.names = {"__array_interface__"}  # the attributes that the code so far mentions
        self.users_names: set[str] = set()
        self._optional: set[str] = set()
        self._reads_any = False
        self.bodies: list[Lookups] = []  # the walks from the loops' bodies that are running
        self._objects: dict[int, tuple[Any, str]] = {}  # each with the name of its dict
        self._only: dict[int, set[str]] = {}  # for those whose other attributes cannot matter
        self._inherited: dict[type, dict[str, Any]] = {}
        self._followed: set[tuple[str, str]] = set()
        self._imports: list[str] = []

    def add_code(self, code: types.CodeType, scope: Any, reading: Reading) -> list[Operation]:
        """This code is about to run. Returns the places where it would load something unsafe."""
        unsafe, new = [], reading.attributes - self.names | reading.optional - self._optional
        is_users = (id(code), id(scope)) in self.codes
        if is_users:
            for inner in filter(inspect.iscode, code.co_consts):
                self.add_body(inner, scope)
            self.changes.note_places(code, reading)
            new |= reading.attributes - self.users_names
            self.users_names |= reading.attributes
            for each in reading.operations:
                is_global = each.kind in ("global", "STORE_GLOBAL", "DELETE_GLOBAL")
                if is_global and not self._follow_global(scope, each):
                    unsafe.append(each)
            for module in reading.imports:
                module = importlib.util.resolve_name(module, scope.get("__package__"))
                self._imports += module, module.partition(".")[0]
            self.add_imported()
        self._optional |= reading.optional
        # What `__getattr__` makes up, an attribute of any name could come to hide.
        self.mention(new, reading.reads_any or (is_users and code.co_name == "__getattr__"))
        return unsafe

    def add_imported(self) -> None:
        """Note the modules that the code imports. Called again whenever one has been loaded."""
        for name in filter(sys.modules.__contains__, self._imports):
            self._follow(sys.modules, self.guards.name(sys.modules), name)
        self.settle()

    def mention(self, names: set[str], reads_any: bool) -> None:
        every = reads_any and not self._reads_any
        self._reads_any |= reads_any
        self.names |= names
        for thing, scope in list(self._objects.values()) if names or every else ():
            self._follow_attributes(thing, scope, names, every)
        self.settle()
        for body in self.bodies:
            body.mention(self.names - body.names, self._reads_any)

    def _follow_global(self, scope: dict[str, Any], load: Operation) -> bool:
        """Follow a name through modules, as in `np.linalg.norm`. False if it is not safe."""
        guards, name, rest = self.guards, load.argument, list(load.attributes)
        owner = sys.modules.get(scope.get("__name__", ""))
        if name not in scope:
            self._follow(scope, guards.name(scope), name)
            scope, owner = (
                getattr(scope["__builtins__"], "__dict__", scope["__builtins__"]),
                builtins,
            )
        while True:
            found, is_module = scope.get(name), getattr(owner, "__dict__", None) is scope
            path = (
                f"{guards.name(owner)}.{name}" if is_module else f"{guards.name(scope)}[{name!r}]"
            )
            if not (isinstance(found, types.ModuleType) and rest):
                break
            if known.is_pure_module(found.__name__):
                getattr(found, rest[0], None)  # it may load its parts on demand
            if rest[0] not in vars(found):
                break
            self._require_once(scope, name, path)
            owner, scope, name = found, vars(found), rest.pop(0)
        if load.is_called and not load.attributes and found is ASKING.get(name, ABSENT):
            self._require_once(scope, name, path)
        elif is_value(found) or self.explorer(found):
            self._follow(scope, guards.name(scope), name, path)
        else:
            return False
        return True

    def _require_once(self, scope: dict[str, Any], name: str, path: str) -> None:
        if self._is_new("", path):
            self.changes.watch_entry(scope, name)
            self.guards.require_same(path, scope[name])

    def _is_new(self, owner: str, name: str) -> bool:
        count = len(self._followed)
        self._followed.add((owner, name))
        return len(self._followed) > count

    def _follow(
        self, scope: Any, its_name: str, name: str, path: str = "", fixed: bool = False
    ) -> None:
        """Guard one entry of a namespace, or its absence."""
        if self._is_new(its_name, name):
            self.changes.watch_entry(scope, name)
            if name in scope:
                self.add(scope[name], path or f"{its_name}[{name!r}]", name, not fixed, fixed)
            else:
                self.guards.require(f"{name!r} not in {its_name}", not fixed)

    def add_object(self, thing: Any, name: str) -> None:
        guards, kind, scope = self.guards, type(thing), ""
        if (thing if kind is type else kind) in known.GETTERS:
            self.mention(set(), reads_any=True)
        if id(thing) in self._objects or (isinstance(thing, type) and not known.can_change(thing)):
            return
        if isinstance(thing, type):
            self.changes.watch_class(thing)
        elif hasattr(thing, "__dict__"):
            scope = guards.variable(vars(thing), f"{guards.name(thing)}.__dict__", False)
            self.changes.watch_new_entries(vars(thing), name, self._is_mentioned)
        self._objects[id(thing)] = thing, scope
        if kind.__module__.startswith("autograd.jit."):
            self._only[id(thing)] = {"__wrapped__"}
        elif (
            isinstance(thing, ContextDecorator)
            and kind.__module__ == "contextlib"
            and name == "self"
        ):
            self._only[id(thing)] = {"func", "args", "kwds"}  # `@no_grad()` starts anew from these
        if known.can_change(kind) and not (isinstance(thing, type) and known.is_pure(kind)):
            guards.require(
                f"type({guards.name(thing)}) is {guards.name(kind)}", not known.is_fixed(kind)
            )
            self.changes.watch_attribute(thing, "__class__", name)
            self.add_object(kind, name)
        # We do not read the engine's code, so we take it to use all that its own objects hold.
        is_engines = kind.__module__.partition(".")[0] == "autograd"
        self._follow_attributes(thing, scope, self.names, self._reads_any or is_engines)

    def _is_mentioned(self, name: str) -> bool:
        return name in self.names or (self._reads_any and not name.startswith("__"))

    def _follow_attributes(self, thing: Any, its_dict: str, names: set[str], every: bool) -> None:
        if isinstance(thing, type):
            self._follow_members(thing, names, every)
            return
        guards, kind, itself = self.guards, type(thing), self.guards.name(thing)
        scope, fixed = vars(thing) if its_dict else {}, known.is_fixed(kind)
        if kind not in self._inherited:
            bases = [base for base in kind.__mro__ if known.can_change(base)]
            self._inherited[kind] = {k: v for base in bases[::-1] for k, v in vars(base).items()}
        inherited = self._inherited[kind]
        if id(thing) in self._only:
            names = self._only[id(thing)] | {n for n in names & self.users_names if n[0] != "_"}
        elif isinstance(thing, types.ModuleType) and known.is_pure_module(thing.__name__):
            names = names & self.users_names
            if every:
                guards.require(f"same_items({its_dict}.values(), {guards.name([*scope.values()])})")
        elif every:
            names = names | {name for name in (*scope, *inherited) if not name.startswith("__")}
            if its_dict:
                guards.require(f"len({its_dict}) == {len(scope)}", not fixed)
        for name in sorted(n for n in names if n in scope or n in inherited or n in self._optional):
            member = inherited.get(name, ABSENT)
            if name in scope:
                is_plain = name not in inherited and "__getattribute__" not in inherited
                is_plain = is_plain and name.isidentifier() and not keyword.iskeyword(name)
                self._follow(scope, its_dict, name, f"{itself}.{name}" * is_plain, fixed)
            elif isinstance(member, types.MemberDescriptorType):
                is_nodes = isinstance(thing, Node) and known.is_pure(member.__objclass__)
                if not is_nodes and self._is_new(itself, name):
                    self.add_attribute(thing, itself, name, name)
            elif its_dict and not (self._reads_any or inspect.isdatadescriptor(member)):
                is_private = name.startswith("_") and known.is_pure(kind)
                if not is_private:
                    self._follow(scope, its_dict, name, fixed=fixed)  # it would hide the class's

    def _follow_members(self, cls: type, names: set[str], every: bool) -> None:
        """What a class's members hold. That they stay its members is for `guard_classes`."""
        is_first = self._is_new(self.guards.name(cls), "")
        for base in filter(known.can_change, cls.__mro__):
            own, is_pure = vars(base), known.is_pure(base)
            for name in list(own) if every or is_first else sorted(names & own.keys()):
                member = own[name]
                # No code mentions `__mul__` or `__iter__`, but they have closures and defaults too.
                is_special = name.startswith(("__", "_abc_"))
                is_used = callable(member) or hasattr(member, "__get__") if is_special else every
                function = getattr(member, "fget", getattr(member, "__func__", member))
                if is_pure and type(function) is types.FunctionType:
                    is_used = not known.is_pure_function(function)
                elif type(member) in known.SLOTS or name.startswith("__annot"):
                    is_used = False
                elif name in names:
                    is_used = True
                if is_used and not is_value(member) and self._is_new(self.guards.name(base), name):
                    path = f"{self.guards.name(base)}.__dict__[{name!r}]"
                    self.add(member, path, name, live=False)

    def guard_classes(self, unused: type | None) -> None:
        """One number for each class shows whether any member of it or of a base has changed."""
        guards = self.guards
        for cls, _ in self._objects.values():
            if isinstance(cls, type):
                if not (view := version_of(cls))[0]:
                    raise Untraceable(f"the class {cls.__name__} keeps changing")
                itself, now, before = guards.name(cls), guards.name(view), guards.name(members(cls))
                same = f"{now}[0] == {view[0]} or same_items(members({itself}), {before})"
                guards.require(same, live=False)
                tag = guards.variable(view[0], f"{now}[0] or version_of({itself})[0] or -1", False)
                if not (cls is unused or known.is_fixed(cls)):
                    guards.lines.append(f"if {now}[0] != {tag}: return MISS")
