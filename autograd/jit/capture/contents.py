"""Look inside code and objects, without running either."""

from __future__ import annotations

import dis
import functools
import gc
import importlib.util
import inspect
import sys
import types
import weakref
from collections.abc import MappingView
from typing import Any

from autograd.base.primitive import Primitive
from autograd.jit.capture.origin import is_users

ABSENT = object()
WRAPPERS = (staticmethod, classmethod, type(functools.cache(abs)))


@functools.lru_cache(maxsize=1024)
def mentions(code: types.CodeType) -> list[tuple[str, str, int]]:
    """(instruction, name, line) for each name that the code uses."""
    return [
        (
            step.opname,
            step.argval,
            (step.positions and step.positions.lineno) or code.co_firstlineno,
        )
        for step in dis.get_instructions(code)
        if step.opcode in dis.hasname or step.opcode in dis.hasfree or step.opname == "MATCH_CLASS"
    ]


def imported_modules(code: types.CodeType, scope: dict[str, Any]) -> list[Any]:
    """The modules that the code's own import statements name. None for one not loaded yet."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    names = []
    for level, step in zip(steps, steps[2:], strict=False):  # then the names, then the import
        if step.opname == "IMPORT_NAME":
            name = "." * level.argval + step.argval
            name = importlib.util.resolve_name(name, scope.get("__package__"))
            names += [name, name.partition(".")[0]]
    return [sys.modules.get(name) for name in names]


@functools.lru_cache(maxsize=1024)
def handles_errors(code: types.CodeType) -> bool:
    """Whether the code has an `except` or a `finally`, as opposed to just `with` blocks."""
    steps = [step.opname for step in dis.get_instructions(code)]
    handlers = steps.count("PUSH_EXC_INFO") - steps.count("WITH_EXCEPT_START")
    return handlers > 0 or "suppress" in code.co_names


def attribute_of(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except (AttributeError, ValueError):  # an unset slot, or an empty cell
        return ABSENT


def parts_of(thing: Any) -> list[Any] | None:
    """What an unchanging wrapper holds, or None if `thing` is not one."""
    if isinstance(thing, types.MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, types.BuiltinMethodType | types.MethodWrapperType):
        return [thing.__self__]
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, MappingView) and not hasattr(thing, "_mapping"):
        return gc.get_referents(thing)  # the dict behind `d.values()`
    if isinstance(thing, weakref.ref):
        return [thing()]
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    if isinstance(thing, Primitive):
        return list(getattr(thing, "given_rules", ()))
    if isinstance(thing, WRAPPERS) or type(thing).__module__.startswith("autograd.jit"):
        return [getattr(thing, "__wrapped__", None)]
    return [] if inspect.isdatadescriptor(thing) and not is_users(type(thing)) else None


def slots_of(cls: type) -> set[str]:
    return {
        name
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }


def is_plain_object(thing: Any) -> bool:
    """Whether all of its state is in attributes, and none in the C code of a base class."""
    return not any(
        isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
        for base in type(thing).__mro__
        if base not in (object, types.SimpleNamespace)
    )
