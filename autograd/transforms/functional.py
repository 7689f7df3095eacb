"""Derivatives in reverse mode, as functions: `grad`, `value_and_grad`, `vjp` and `hvp`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.base.inputs import as_float_array, as_operand, private
from autograd.base.mode import changed_mode, current_mode
from autograd.base.private import Copies
from autograd.base.symbolic import (
    Numeric,
    Symbolic,
    is_float,
    settled,
    shape_of,
    zeros_like,
)
from autograd.base.tree import leaves_of, rebuilt, tree_map
from autograd.base.truth import Truth, types_of
from autograd.graph.assignment.versions import Pinned
from autograd.graph.backward import Grads, Step, chain_rule, youngest_first
from autograd.graph.node import Node, next_serial
from autograd.graph.notes import note
from autograd.graph.passes import gradients
from autograd.graph.state import data_of, is_tracked
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.ops.elementwise import identity
from autograd.ops.shapes import astype, reshape, to_scalar
from autograd.ops.unbroadcast import fitted
from autograd.transforms.nested import Nested

ArgNums = int | Sequence[int]
MOST_COPIED = 1 << 20  # entries; a whole data set is not copied for every step


def chosen_arguments(
    f: Callable[..., Any], args: Sequence[Any], argnums: ArgNums, kwargs: dict[str, Any]
) -> tuple[Callable[[Any], Any], Any]:
    """`f` as a function of its argument at `argnums`, or of a tuple of them; and that argument."""
    places = [argnums] if isinstance(argnums, int) else list(argnums)
    if not all(-len(args) <= place < len(args) for place in places):
        raise TypeError(f"argnums={argnums} does not fit a call with {len(args)} arguments")
    places = [place % len(args) for place in places]
    if len(set(places)) < len(places):
        raise ValueError(f"argnums={argnums} names an argument twice")

    def of_chosen(chosen: Any) -> Any:
        given = dict(zip(places, [chosen] if isinstance(argnums, int) else chosen, strict=True))
        with Copies(MOST_COPIED) as copies:
            positional = (given[i] if i in given else copies.of(x) for i, x in enumerate(args))
            return f(*positional, **{name: copies.of(x) for name, x in kwargs.items()})

    return of_chosen, args[argnums] if isinstance(argnums, int) else tuple(args[i] for i in places)


class Recording:
    """One call of `f` on fresh variables, ready to be differentiated with respect to them.

    It is recorded in the one graph of `Value`s and `Tensor`s, where serial numbers keep nested
    calls apart. Only inside another kind of transform does it need a level of its own.
    """

    def __init__(self, f: Callable[[Any], Any], x: Any) -> None:
        self.start, self.level = next_serial(), current_mode().level and current_mode().level + 1
        with changed_mode(recording=True, differentiating=True, level=self.level, **types_of(x)):
            self.structure = tree_map(self._variable, x)
            given = Pinned(leaves_of(self.structure))
            self.output = f(tree_map(lambda variable: variable, self.structure))
        self.variables: list[Node] = list(given.sources)  # whatever `f` has assigned to them
        self.given_nodes = any(isinstance(leaf, Node) for leaf in leaves_of(x))

    def _variable(self, x: Any) -> Node:
        """A node of its own for one argument, so that nested derivatives are never confused."""
        if self.level:
            return Nested(as_real(x), self.level)
        if is_tracked(x):
            return identity(x)  # type: ignore[no-any-return]
        leaf = Value(x) if is_float(x := as_real(x)) else Tensor(x)
        note(leaf, variable=True)  # it is no weight, and no_grad() does not change it in place
        return leaf

    def is_own(self, x: Numeric) -> bool:
        return is_tracked(x) and bool(x._level == self.level)

    def prepare(self, outputs: Sequence[Numeric]) -> None:
        """Sort the part of the graph that leads from the variables to `outputs`."""
        inner, leaves = youngest_first(dict.fromkeys(filter(self.is_own, outputs)), self.start)
        # Plain numbers would cut the gradient of a tracked node from outside.
        outside = any(leaf.requires_grad and leaf._serial < self.start for leaf in leaves)
        self.as_nodes = outside and current_mode().recording
        self.wanted, self.order = set(self.variables), []
        for node in reversed(inner):
            if node not in self.wanted and not self.wanted.isdisjoint(node.sources):
                self.wanted.add(node)
                self.order.append(node)
        self.order.reverse()

    def pull_back(self, seeds: Grads, step: Step = chain_rule) -> list[Numeric]:
        """The gradient of each variable, given those of the outputs."""
        grads = gradients(seeds, self.order, self.variables, step, self.as_nodes)
        return [
            zeros_like(x) if (g := grads.get(x)) is None else fitted(g, x) for x in self.variables
        ]

    def gradient(self, output: Numeric, seed: Numeric = None) -> list[Numeric]:
        """One backward pass that leaves every `.grad` alone."""
        return self.pull_back({output: output.seed(seed)} if self.is_own(output) else {})

    def result(self, x: Numeric) -> Numeric:
        if self.level and getattr(x, "_level", 0) == self.level:
            x = x.out
        return as_result(x, self.as_nodes or bool(self.level), self.as_nodes or self.given_nodes)

    def aside(self, x: object) -> object:
        """A part of the second result under `has_aux`, which may be anything."""
        return self.result(x) if isinstance(x, Node) else bool(x) if type(x) is Truth else x


def as_real(x: Any) -> Numeric:
    """An argument to differentiate in: a float, or floats in an array that nobody else has."""
    x = as_operand(x)
    if not isinstance(x, Symbolic):
        return float(x) if isinstance(x, float | bool | np.generic) else as_float_array(x)
    x = x._frozen()
    return x if is_float(x) or x.dtype.kind == "f" else astype(x, np.float64)


def as_result(x: Numeric, keeps_derivative: bool, wants_node: bool) -> Numeric:
    """A number for the caller: a node if that is needed or was given, and otherwise plain."""
    if not (keeps_derivative and current_mode().recording and getattr(x, "requires_grad", False)):
        x = data_of(x)
    if isinstance(x, Symbolic) and x._level >= 0:
        return private(x)  # two results may be the same array
    if wants_node:
        return (Value if is_float(x) else Tensor)(x, requires_grad=False)
    if isinstance(x, Symbolic):
        return x._frozen(weak=False) if is_float(x) or shape_of(x) else reshape(x, ())
    return x if type(x) is float else np.array(x)


def as_output(output: Any) -> Numeric:
    """What a function returned, as one number or array. A list of nodes is stacked."""
    if output is None:
        raise TypeError("the function returned None; it must return what is to be differentiated")
    if isinstance(output, Symbolic):
        return as_operand(output)
    with changed_mode(recording=True):
        return as_operand(output)


def value_and_grad(
    f: Callable[..., Any], argnums: ArgNums = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """The function that returns f(x) and ∇f(x) from one pass. See `grad`.

    >>> value_and_grad(lambda x: x**3)(2.0)
    (8.0, 12.0)
    """

    @functools.wraps(f, updated=())
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        call = Recording(*chosen_arguments(f, args, argnums, kwargs))
        if has_aux and not (isinstance(call.output, tuple | list) and len(call.output) == 2):
            raise TypeError("with has_aux=True the function must return a pair: (number, anything)")
        output = as_output(call.output[0] if has_aux else call.output)
        if np.size(output) != 1:
            raise ValueError(
                f"grad needs a function that returns one number, but this one returns shape "
                f"{shape_of(output)}; sum the result, or use jacobian"
            )
        call.prepare([output])
        value = output if call.as_nodes or call.level else data_of(output)
        value = call.result(value if is_float(value) else to_scalar(value))
        slopes = rebuilt(call.structure, map(call.result, call.gradient(output)))
        if has_aux:
            aux = tree_map(settled, call.output[1])
            call.prepare(leaves_of(aux))
            value = value, tree_map(call.aside, aux)
        return value, slopes

    return value_and_gradient


def grad(f: Callable[..., Any], argnums: ArgNums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The function ∇f, for an `f` that returns one number. It leaves every `.grad` alone.

    The argument at `argnums` is a float, an array, or nested lists, tuples and dicts of them, and
    the gradient has the same structure. It holds plain numbers, unless the argument held nodes or
    `f` uses a tracked node from outside: then it holds nodes, and can be differentiated again.
    With `has_aux`, `f` returns a pair, whose second part comes back beside the gradient.

    >>> grad(lambda x: x**3)(2.0), grad(grad(lambda x: x**3))(2.0)
    (12.0, 12.0)
    >>> grad(lambda p: p["a"] * p["b"])({"a": 2.0, "b": 5.0})
    {'a': 5.0, 'b': 2.0}
    """
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, slopes = both(*args, **kwargs)
        return (slopes, value[1]) if has_aux else slopes

    return gradient


def elementwise_grad(f: Callable[..., Any], argnums: ArgNums = 0) -> Callable[..., Any]:
    """The slope of an elementwise `f` at each entry: the gradient of Σ f(x).

    >>> elementwise_grad(lambda x: x**3)(np.array([1.0, 2.0]))
    array([ 3., 12.])
    """

    @functools.wraps(f, updated=())
    def total(*args: Any, **kwargs: Any) -> Numeric:
        return _total(as_output(f(*args, **kwargs)))

    return grad(total, argnums)


def _total(x: Numeric) -> Numeric:
    return x.sum() if shape_of(x) else x


def matching(v: Any, like: Numeric) -> Numeric:
    """The vector `v` of a product with a Jacobian, checked against the array that it goes with."""
    if shape_of(v := as_operand(v)) != shape_of(like):
        raise ValueError(f"v has shape {shape_of(v)} where {shape_of(like)} is needed")
    return v


def vjp(f: Callable[[Any], Any], x: Any, v: Any) -> Any:
    """vᵀJ, where J is the Jacobian of `f` at `x`. `v` is shaped like f(x), the result like `x`.

    >>> vjp(lambda x: x**2, np.array([1.0, 2.0]), [1.0, 10.0])
    array([ 2., 40.])
    """

    def weighted_sum(x: Any) -> Numeric:
        outputs = f(x)
        pairs = zip(map(as_output, leaves_of(outputs)), leaves_of(v, outputs), strict=True)
        return sum(_total(output * matching(weight, output)) for output, weight in pairs)

    return grad(weighted_sum)(x)


def hvp(f: Callable[[Any], Any], x: Any, v: Any) -> Any:
    """Hv, where H is the Hessian of `f` at `x`, at the cost of a few gradients and without H.

    >>> hvp(lambda x: (x**3).sum(), np.array([1.0, 2.0]), [1.0, 0.0])
    array([6., 0.])
    """
    return vjp(grad(f), x, v)
