"""What is known to be safe in a trace. A function that can reach anything else runs uncompiled."""

from __future__ import annotations

import dis
import enum
import functools
import operator
import os
import re
import sys
import types
import typing
from typing import Any

import numpy as np

from autograd.base.primitive import Primitive
from autograd.base.symbolic import Symbolic


class Author(enum.Enum):
    ENGINE = enum.auto()  # `autograd`, which reports to the tracer itself
    LAYERS = enum.auto()  # `nn` and `optim`, which are written for stand-ins
    LIBRARY = enum.auto()  # NumPy, SciPy and the standard library
    USER = enum.auto()


OURS = (Author.ENGINE, Author.LAYERS)
GENERATED = "<stepgrad jit>"  # the file name of the source that `jit` writes
_ROOT = os.path.abspath(os.path.join(__file__, *[os.pardir] * 4))
_FOLDERS = {
    Author.ENGINE: (os.path.join(_ROOT, "autograd", ""), GENERATED),
    Author.LAYERS: (os.path.join(_ROOT, "nn", ""), os.path.join(_ROOT, "optim", "")),
    Author.LIBRARY: (np.__path__[0] + os.sep, np.__path__[0][:-5] + "scipy" + os.sep, "<frozen "),
}

# Their functions depend on nothing but their arguments, or else call something that is not listed.
PURE_MODULES = frozenset(
    """autograd nn optim numpy scipy abc array bisect builtins cmath collections contextlib copy
    copyreg dataclasses enum fractions functools heapq itertools math numbers operator re sre
    statistics string struct types typing weakref""".split()  # noqa: SIM905
)
PURE_BUILT_INS = frozenset(
    """abs all any ascii bin callable chr divmod format hex issubclass iter len max min next oct
    ord pow repr round sorted sum __build_class__ __import__""".split()  # noqa: SIM905
)
FILES = frozenset({"tofile", "fromfile", "dump"})  # what NumPy's C code does beyond arrays
GETTERS = (operator.attrgetter, operator.methodcaller)  # they hold the name of any attribute
_NUMPYS_FUNCTIONS = (np.ufunc, type(np.sum))
_C_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
SLOTS = (
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
    type(vars(dis.Positions)["lineno"]),
)
_INERT = (object, types.CodeType, types.GenericAlias, types.UnionType, types.NotImplementedType)
_TRANSPARENT = (tuple, list, dict, set, frozenset, np.ndarray, types.CellType, functools.partial)
# The parts of NumPy and of the engine in which every function does nothing but compute.
_COMPUTING = re.compile(
    r"numpy\.(_core|linalg|lib\._\w+_base_impl)"
    r"|autograd\.(graph|ops|interop|transforms|numpy|scipy)"
)
_STATELESS = (object, types.SimpleNamespace, typing.Generic)
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


@functools.cache
def author_of(filename: str) -> Author:
    for author, folders in _FOLDERS.items():
        if filename.startswith(folders):
            return author
    is_standard = filename.startswith(os.path.dirname(os.__file__)) and "-packages" not in filename
    return Author.LIBRARY if is_standard else Author.USER


def author_of_code(code: types.CodeType, scope: dict[str, Any]) -> Author:
    """The methods that a dataclass or a named tuple writes have no file of their own."""
    if code.co_filename != "<string>":
        return author_of(code.co_filename)
    return Author.LIBRARY if "_tuple_new" in scope else author_of(str(scope.get("__file__")))


@functools.cache
def is_pure_module(name: str | None) -> bool:
    """Whether we take this module's inner workings as constant. What it exports is guarded."""
    package = (name or "").partition(".")[0]
    if package.lstrip("_") not in PURE_MODULES or f"{name}.".startswith("numpy.random."):
        return False
    filename = getattr(sys.modules.get(package), "__file__", None)
    return filename is None or author_of(filename) is not Author.USER


def is_pure_function(function: types.FunctionType) -> bool:
    scope = function.__globals__
    return "_tuple_new" in scope or (
        author_of_code(function.__code__, scope) is not Author.USER
        and is_pure_module(scope.get("__name__"))
    )


def module_of(callee: Any) -> str | None:
    """The module of a function written in C, or of the class that defines such a method."""
    if isinstance(callee, types.BuiltinMethodType | types.MethodWrapperType):
        owner, name = callee.__self__, callee.__name__
        if owner is not None and not isinstance(owner, types.ModuleType):
            classes = (*(owner.__mro__ if isinstance(owner, type) else ()), *type(owner).__mro__)
            written_in_c = (c for c in classes if name in vars(c) and not _is_python(vars(c)[name]))
            return next(written_in_c, type(owner)).__module__
    module: str | None = getattr(getattr(callee, "__objclass__", callee), "__module__", None)
    return module


def _is_python(member: Any) -> bool:
    return isinstance(getattr(member, "__func__", member), types.FunctionType)


def is_pure_c(callee: Any) -> bool:
    """Whether a function or a class that is written in C does nothing but compute."""
    name = getattr(callee, "__name__", None)
    if isinstance(callee, types.BuiltinFunctionType) and callee.__module__ == "builtins":
        return name in PURE_BUILT_INS
    return callee is not type and name not in FILES and is_pure_module(module_of(callee))


def can_change(cls: type) -> bool:
    return cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE


def is_plain_class(cls: type, *but: type) -> bool:
    """Whether an instance has all its state in attributes, and none in the C code of a base."""
    in_c = (types.BuiltinFunctionType, types.WrapperDescriptorType)
    return all(
        can_change(base)
        and not any(isinstance(vars(base).get(name), in_c) for name in ("__new__", "__init__"))
        for base in cls.__mro__
        if base not in _STATELESS and base not in but
    )


def is_pure(cls: type) -> bool:
    return is_pure_module(cls.__module__)


def is_fixed(cls: type) -> bool:
    """Whether one of our own classes says that its instances never change once they are made."""
    return getattr(cls, "_fixed", False) is True and is_pure(cls)


def is_inert(thing: Any) -> bool:
    """Whether there is nothing in it to guard: `np.sin`, `len`, `nn.mse_loss`, `list[int]`."""
    kind = type(thing)
    if thing is np.random.default_rng:  # without a seed it asks the system, which the watch sees
        return True
    if kind is types.FunctionType:
        return thing.__closure__ is None and is_pure_function(thing)
    if kind is types.BuiltinFunctionType:
        return isinstance(thing.__self__, types.ModuleType | None) and is_pure_c(thing)
    if kind in _NUMPYS_FUNCTIONS or kind.__name__ == "cython_function_or_method":
        return kind is np.ufunc or is_pure_c(thing)
    return kind in _INERT + SLOTS or (kind in _C_METHODS and is_pure_c(thing))


def is_constant(thing: Any) -> bool:
    """Whether a trace needs this very object, and not just one that is built like it."""
    kinds = (type, types.ModuleType, enum.Enum, Primitive, *GETTERS)
    return isinstance(thing, kinds) or is_inert(thing)


def is_transparent(thing: Any) -> bool:
    """Whether using it runs nothing but arithmetic, and code of the user's that we follow."""
    kind = type(thing)
    if kind is type(np.sum):
        return is_transparent(thing.__wrapped__)
    if kind is types.FunctionType:
        is_users = author_of_code(thing.__code__, thing.__globals__) is Author.USER
        return is_users or bool(_COMPUTING.match(thing.__globals__.get("__name__", "")))
    if kind is np.ufunc:
        return not thing.__name__.endswith("(vectorized)")  # which calls a function in Python
    if isinstance(thing, type):
        return not can_change(thing) or issubclass(thing, Symbolic)
    is_ours = isinstance(thing, Symbolic | Primitive) and is_pure(kind)
    return (
        is_ours
        or kind in _TRANSPARENT
        or (kind in (types.BuiltinFunctionType, *_C_METHODS) and is_pure_c(thing))
    )
