"""Let a module of ours stand for one of NumPy's or SciPy's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand, holds_nodes
from autograd.graph.assignment.assignable import Assignable, unwrapped
from autograd.interop.dispatch import call_function
from autograd.interop.table import FUNCTIONS, Function

# Their first argument is a list of arrays, and not one array written as a list.
# fmt: off
_JOINING: tuple[Any, ...] = (
    np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack, np.block,
    np.select, np.linalg.multi_dot,
)
# fmt: on


def passing_to(theirs: ModuleType, ours: dict[str, Any]) -> Callable[[str], Any]:
    """A module's `__getattr__`, which fetches the names that it lacks from `theirs`."""

    def fetch(name: str) -> Any:
        if name.startswith("__") and name not in theirs.__all__:  # such as their __path__
            raise AttributeError(f"module {ours['__name__']!r} has no attribute {name!r}")
        thing = getattr(theirs, name)
        if callable(thing) and not isinstance(thing, np.ufunc) and thing in FUNCTIONS:
            thing = _taking_lists(thing)
            thing.__module__, thing.__qualname__ = ours["__name__"], name  # for pickle
        ours[name] = thing
        return thing

    return fetch


def _taking_lists(function: Function) -> Function:
    """NumPy does not look for nodes inside a list."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values())
        if not any(map(holds_nodes, given)) or (args and function is np.fill_diagonal):
            return function(*args, **kwargs)
        if args and type(args[0]) is Assignable:  # its views are to follow it
            return args[0]._with_views(lambda x: call(x, *args[1:], **kwargs))
        if args and function not in _JOINING and isinstance(args[0], list | tuple | np.ndarray):
            args = (as_operand(args[0]), *args[1:])
        args = tuple(map(unwrapped, args))
        return call_function(None, function, (), args, kwargs)

    return call


def for_nodes(theirs: Function) -> Callable[[Function], Function]:
    """Use the decorated function where there are nodes, and SciPy's own everywhere else."""

    def decorate(ours: Function) -> Function:
        @functools.wraps(ours)
        def call(*args: Any, **kwargs: Any) -> Any:
            return (ours if holds_nodes([*args, *kwargs.values()]) else theirs)(*args, **kwargs)

        return call

    return decorate
