"""The arguments of a function under examination, as named leaves."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

from autograd.base.inputs import as_array, private
from autograd.base.tree import leaves_of, rebuilt, with_paths
from autograd.graph.assignment.versions import Pinned, redirect
from autograd.graph.node import Node
from autograd.graph.state import is_tracked
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value


def is_module(x: Any) -> bool:
    """Whether `x` has parameters, as the modules of `nn` do."""
    return hasattr(type(x), "named_parameters")


def named_leaves(f: Callable[..., Any], args: Sequence[Any]) -> list[tuple[str, Any]]:
    """What is in the arguments, under names such as `x` and `params['w']`."""
    target: Any = getattr(f, "forward", f)  # modules and a user's ops have one
    code = getattr(inspect.unwrap(target), "__code__", None)
    names = code.co_varnames[inspect.ismethod(target) : code.co_argcount] if code else ()
    unnamed = "x" if len(args) == 1 else "args[{}]"
    return [
        pair
        for i, tree in enumerate(args)
        for pair in with_paths(tree, names[i] if i < len(names) else unnamed.format(i))
    ]


def captured(f: Callable[..., Any]) -> list[tuple[str, Any]]:
    """The variables that a plain function reads from outside, by name."""
    if not inspect.isfunction(f):
        return []
    found = inspect.getclosurevars(f)
    return list({**found.globals, **found.nonlocals}.items())


def as_variables(f: Callable[..., Any], args: Sequence[Any]) -> list[Any]:
    """The arguments, with each float and float array as a labelled leaf.

    Integers are taken for labels, sizes and axes, unless there is nothing else to differentiate.
    """
    args = [_as_floats(x) for x in args]
    given = named_leaves(f, args)
    others = [f, *(x for _, x in given + captured(f))]
    has_floats = any(map(is_module, others)) or any(_kind(x) == "f" for _, x in given)
    kinds = "f" if has_floats else "iu"
    leaves = [_leaf(x, name) if _kind(x) in kinds else x for name, x in given]
    return list(rebuilt(list(args), leaves))


def call_on_copies(f: Callable[..., Any], args: Sequence[Any]) -> Any:
    """`f(*args)`, which may change its arrays in place. Its graph starts at the given leaves."""
    given = leaves_of(list(args))
    copies = list(map(private, given))
    pairs = [(a, b) for a, b in zip(copies, given, strict=True) if a is not b and is_tracked(a)]
    untouched = Pinned(copy for copy, _ in pairs)
    result = f(*rebuilt(list(args), copies))
    for copy, (_, leaf) in zip(untouched.sources, pairs, strict=True):
        redirect(copy, leaf)
    return result


def _as_floats(x: Any) -> Any:
    """In a list such as [1, 2.5], the integers are floats that were typed without a point."""
    if type(x) is list and set(map(type, x)) == {int, float}:
        return list(map(float, x))
    return x


def _kind(x: Any) -> str:
    """NumPy's letter for the kind of number that `x` holds, or "?" for anything else."""
    if isinstance(x, Node):
        return "f"
    is_data = isinstance(x, Real | complex) or hasattr(x, "__array__")
    return as_array(x).dtype.kind if is_data else "?"


def _leaf(x: Any, name: str) -> Node:
    if isinstance(x, Node):
        return x  # itself, since the function may also reach it by another way
    return Value(x, name) if isinstance(x, Real) else Tensor(x, name)
