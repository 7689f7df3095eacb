"""Derivatives as functions: `grad`, `value_and_grad`, `vjp`, `jvp` and `hvp`. They nest."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.mode import changed_mode, current_mode
from autograd.base.primitive import Numeric, shape_of
from autograd.base.tree import leaves_of, rebuilt, tree_map
from autograd.graph.backward import NOTHING, gradients, sort
from autograd.graph.edges import Edges
from autograd.graph.node import Node, next_serial
from autograd.graph.state import data_of, is_node, is_tracked
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.ops.elementwise import identity
from autograd.ops.shapes import to_scalar

ArgNums = int | Sequence[int]


class Recording:
    """One call of `f` on fresh variables, ready to be differentiated with respect to them."""

    def __init__(
        self, f: Callable[..., Any], args: Sequence[Any], argnums: ArgNums = 0, /, **kwargs: Any
    ) -> None:
        places = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-len(args) <= place < len(args) for place in places):
            raise TypeError(f"argnums={argnums} does not fit a call with {len(args)} arguments")
        places = [place % len(args) for place in places]
        chosen = {place: args[place] for place in places}
        self.start = next_serial()
        with changed_mode(recording=True, differentiating=True):
            fresh = tree_map(_variable, chosen)
            self.output = f(*(fresh.get(place, arg) for place, arg in enumerate(args)), **kwargs)
        self.structure = (
            fresh[places[0]] if isinstance(argnums, int) else tuple(map(fresh.get, places))
        )
        self.variables: list[Node] = leaves_of(self.structure)
        self.given_nodes = any(map(is_node, leaves_of(chosen)))
        self.prepare([])

    def prepare(self, outputs: Sequence[Numeric], seeds: Sequence[Numeric] = ()) -> None:
        """Sort the graph behind `outputs`, and see whether it reaches a tracked node outside."""
        roots = dict.fromkeys(filter(is_tracked, outputs))
        order, self.leaves = sort(roots, self.start)
        outside = any(leaf.requires_grad and leaf._serial < self.start for leaf in self.leaves)
        # Plain numbers would cut the gradient of whatever encloses this call.
        self.as_nodes = current_mode().recording and (outside or any(map(is_tracked, seeds)))
        self.wanted = set(self.variables)
        self.order = []
        for node in reversed(order):
            if node in self.wanted:
                self.leaves.append(node)
            elif not self.wanted.isdisjoint(node.record[0]):
                self.wanted.add(node)
                self.order.append(node)
        self.order.reverse()

    def pull_back(
        self, seeds: dict[Node, Numeric], lead: tuple[int, ...] = (), edges: type[Edges] = Edges
    ) -> list[Numeric]:
        """The gradient of each variable, given those of the outputs, which may have `lead` axes."""
        with changed_mode(recording=self.as_nodes):
            # A root that is outside the sorted graph does not depend on the variables.
            grads = gradients(
                seeds,
                self.order,
                self.leaves,
                wanted=self.wanted,
                as_nodes=self.as_nodes,
                edges=edges,
            )
        found = [grads.get(variable, NOTHING) for variable in self.variables]
        return [
            zeros_like(x, lead) if g is NOTHING else g
            for g, x in zip(found, self.variables, strict=True)
        ]

    def result(self, x: Numeric) -> Numeric:
        """A number for the caller: a node if that is needed or was given, and otherwise plain."""
        if self.as_nodes and isinstance(x, Node):
            return x
        if isinstance(x, Node):
            x = data_of(x)
        if self.as_nodes or self.given_nodes:
            return (Value if _is_float(x) else Tensor)(x, requires_grad=False)
        return x if isinstance(x, float | Node) else np.array(x)


def _is_float(x: Numeric) -> bool:
    return type(x) is float or isinstance(x, Value)


def zeros_like(x: Numeric, lead: tuple[int, ...] = ()) -> Numeric:
    if _is_float(x) and not lead:
        return 0.0
    return np.zeros(lead + shape_of(x), getattr(x, "dtype", float))


def _variable(x: Any) -> Node:
    """A node of its own for one argument, so that nested derivatives are never confused."""
    if is_tracked(x):
        return identity(x)  # type: ignore[no-any-return]
    x = as_operand(x)
    return Value(x) if _is_float(x) or isinstance(x, np.number) else Tensor(x)


def as_output(output: Any) -> Numeric:
    """What a function returned, as one number or array. A list of nodes is stacked."""
    if output is None:
        raise TypeError("the function returned None; it must return what is to be differentiated")
    with changed_mode(recording=True):
        return as_operand(output)


def value_and_grad(f: Callable[..., Any], argnums: ArgNums = 0) -> Callable[..., tuple[Any, Any]]:
    """The function that returns f(x) and ∇f(x) from one pass. See `grad`.

    >>> value_and_grad(lambda x: x**3)(2.0)
    (8.0, 12.0)
    """

    @functools.wraps(f, updated=())
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        call = Recording(f, args, argnums, **kwargs)
        output = as_output(call.output)
        if np.size(output) != 1:
            raise ValueError(
                f"grad needs a function that returns one number, but this one returns shape "
                f"{shape_of(output)}; sum the result, or use jacobian"
            )
        call.prepare([output])
        grads = call.pull_back({output: output.seed()} if is_tracked(output) else {})
        value = output if _is_float(output) else to_scalar(output)
        return call.result(value), rebuilt(call.structure, map(call.result, grads))

    return value_and_gradient


def grad(f: Callable[..., Any], argnums: ArgNums = 0) -> Callable[..., Any]:
    """The function ∇f, for an `f` that returns one number. It leaves every `.grad` alone.

    The argument at `argnums` is a float, an array, or nested lists, tuples and dicts of them, and
    the gradient has the same structure. It holds plain numbers, unless the argument held nodes or
    `f` uses a tracked node from outside: then it holds nodes, and can be differentiated again.

    >>> grad(lambda x: x**3)(2.0), grad(grad(lambda x: x**3))(2.0)
    (12.0, 12.0)
    >>> grad(lambda p: p["a"] * p["b"])({"a": 2.0, "b": 5.0})
    {'a': 5.0, 'b': 2.0}
    """
    both = value_and_grad(f, argnums)

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        return both(*args, **kwargs)[1]

    return gradient


def _weighted_sum(outputs: Any, weights: Any) -> Numeric:
    """Σ output · weight over matching structures."""
    total: Numeric = 0.0
    for output, weight in zip(leaves_of(outputs), leaves_of(weights, outputs), strict=True):
        output, weight = as_output(output), as_operand(weight)
        if shape_of(weight) != shape_of(output):
            raise ValueError(f"v has shape {shape_of(weight)} where {shape_of(output)} is needed")
        product = output * weight
        total = total + (product.sum() if shape_of(product) else product)
    return total


def vjp(f: Callable[[Any], Any], x: Any, v: Any) -> Any:
    """vᵀJ, where J is the Jacobian of `f` at `x`. `v` is shaped like f(x), the result like `x`.

    >>> vjp(lambda x: x**2, np.array([1.0, 2.0]), [1.0, 10.0])
    array([ 2., 40.])
    """
    return grad(lambda x: _weighted_sum(f(x), v))(x)


def jvp(f: Callable[[Any], Any], x: Any, v: Any) -> Any:
    """Jv, the derivative of `f` at `x` along `v`. `v` is shaped like `x`, the result like f(x).

    uᵀJv is linear in u, and its gradient in u is Jv: two backward passes make a forward one.

    >>> jvp(lambda x: x**2, np.array([1.0, 2.0]), [1.0, 10.0])
    array([ 2., 40.])
    """
    call = Recording(f, (x,))
    outputs = [as_output(output) for output in leaves_of(call.output)]
    with changed_mode(recording=True):
        u = [_variable(zeros_like(output) + 1.0) for output in outputs]
        paired = _weighted_sum(outputs, u)
        call.prepare([paired], leaves_of(v))
        returns_nodes, call.as_nodes = call.as_nodes, True
        pulled = call.pull_back({paired: paired.seed()} if is_tracked(paired) else {})
        along_v = _weighted_sum(rebuilt(call.structure, pulled), v)
    call.variables = u
    call.prepare([along_v])
    call.as_nodes = returns_nodes and current_mode().recording
    tangents = call.pull_back({along_v: along_v.seed()} if is_tracked(along_v) else {})
    return rebuilt(call.output, map(call.result, tangents))


def hvp(f: Callable[[Any], Any], x: Any, v: Any) -> Any:
    """Hv, where H is the Hessian of `f` at `x`, at the cost of a few gradients and without H.

    >>> hvp(lambda x: (x**3).sum(), np.array([1.0, 2.0]), [1.0, 0.0])
    array([6., 0.])
    """
    return vjp(grad(f), x, v)
