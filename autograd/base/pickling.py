"""Pickles name our classes and functions without their folders, so that files may move.

Left alone, pickle would write `nn.layers.linear.Linear`. Ours have a call of
`autograd.unpickled("nn.Linear")` in that place. No two classes share a name, so that finds the
class wherever it is defined. One that is renamed needs a line in `RENAMED`. The pickles of the
release a156d98 do name modules, so a module that loses a class of theirs needs a `redirect`.
"""

from __future__ import annotations

import copyreg
import enum
import functools
import importlib
import sys
from types import FunctionType, ModuleType
from typing import Any

from autograd.base.primitive import Primitive

PACKAGES = ("autograd", "optim", "nn")
RENAMED: dict[str, str] = {}  # from a name in pickles to today's
_DEPTH = 4  # of the containers in an attribute, in which functions are looked for


@functools.cache
def unpickled(name: str) -> Any:
    """The class, function or op that a pickle calls by this name.

    >>> unpickled("autograd.Value")(2.0).data
    2.0
    """
    package, first, *rest = RENAMED.get(name, name).split(".")
    found = getattr(importlib.import_module(package), first, None)
    if found is None or isinstance(found, ModuleType):
        homes = [m for m in _modules(package) if _is_defined_in(m, vars(m).get(first))]
        if len(homes) != 1:
            raise AttributeError(f"this stepgrad has no {name}; is the pickle from a newer one?")
        found = getattr(homes[0], first)
    return functools.reduce(getattr, rest, found)


unpickled.__module__ = "autograd"


def register(package: str) -> None:
    """Have pickle and copy take the instances of every class of the package apart by `_reduced`."""
    for module in _modules(package):
        for kind in vars(module).values():
            is_class = isinstance(kind, type) and not issubclass(kind, type)
            if is_class and _is_defined_in(module, kind):
                copyreg.pickle(kind, _reduced)


def redirect(module: str) -> None:
    """Let a module of an earlier release, gone or not, give the names that have left it."""

    def moved(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return unpickled(RENAMED.get(f"{module}.{name}", f"{module.partition('.')[0]}.{name}"))

    vars(sys.modules.setdefault(module, ModuleType(module)))["__getattr__"] = moved


def _modules(package: str) -> list[ModuleType]:
    """Those that are loaded. The distributions of `autograd.scipy.stats` only pose as modules."""
    inside = (x for name, x in sys.modules.copy().items() if name.startswith(f"{package}."))
    return [x for x in inside if isinstance(x, ModuleType)]


def _is_defined_in(module: ModuleType, thing: object) -> bool:
    return getattr(thing, "__module__", None) == module.__name__


class Named:
    """Stands for a class or function in a pickle. `copy.copy` calls it in place of that."""

    def __init__(self, thing: Any, name: str) -> None:
        self.thing, self.name = thing, name

    def __call__(self, *arguments: Any) -> Any:
        return self.thing(*(x.thing if type(x) is Named else x for x in arguments))

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickled, (self.name,)


class Attributes(dict[str, Any]):
    """An object's state. `copy.copy` takes it as it is, and a pickle gets `Named`s in it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, ((key, _with_names(x, _DEPTH)) for key, x in self.items())


def _reduced(thing: Any) -> Any:
    """The object's own recipe, with a `Named` for each class and function of ours."""
    if isinstance(thing, enum.Enum):  # by its name, since the value is a sentence that may change
        return _named(type(thing), f".{thing.name}").__reduce__()
    recipe: list[Any] = [*thing.__reduce_ex__(4), None]
    make, arguments, state, *items = recipe
    if make.__name__ == "__newobj__":  # which takes nothing but a real class
        make = _named(thing.__class__, ".__new__")
    state = Attributes(state) if type(state) is dict else state
    return _with_names(make), tuple(map(_with_names, arguments)), state, *items[:-1]


def _with_names(item: Any, depth: int = 0) -> Any:
    """A container that holds no function of ours stays the same object, as others may share it."""
    kind = type(item)
    if kind in (list, tuple, dict) and depth:
        old = list(item.values()) if kind is dict else item
        new = [_with_names(x, depth - 1) for x in old]
        if any(x is not y for x, y in zip(old, new, strict=True)):
            return kind(zip(item, new, strict=True) if kind is dict else new)
    elif issubclass(kind, (type, FunctionType, Primitive)):
        is_local = "<" in getattr(item, "__qualname__", "")
        if not is_local and str(item.__module__).partition(".")[0] in PACKAGES:
            return _named(item)
    return item


@functools.lru_cache(1024)
def _named(thing: Any, member: str = "") -> Any:
    """By its public name if it has one. What `unpickled` would not find is left to pickle."""
    package = thing.__module__.partition(".")[0]
    public = [name for name, x in vars(sys.modules[package]).items() if x is thing]
    name = f"{package}.{public[0] if public else getattr(thing, '__qualname__', '')}"
    try:
        is_found = unpickled(name) is thing
    except AttributeError:
        is_found = False
    return Named(unpickled(name + member), name + member) if is_found else thing
