"""Jacobians and Hessians: many rows in one backward pass, by seeding it with an identity matrix."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric, shape_of
from autograd.base.tree import leaves_of, rebuilt, tree_map
from autograd.graph.selection import Selected
from autograd.graph.state import is_tracked
from autograd.ops.shapes import concatenate, reshape, size_of, stack
from autograd.transforms.functional import ArgNums, Recording, as_output, grad, zeros_like

CHUNK = 1 << 22  # the most numbers that the gradients of one pass may hold together


def jacobian_blocks(call: Recording, output: Numeric) -> list[Numeric]:
    """∂output/∂variable for each variable of a prepared call, shaped (*output, *variable)."""
    shape, count = shape_of(output), size_of(output)
    if not is_tracked(output) or count == 0:
        return [zeros_like(x, shape) for x in call.variables]
    if not shape:
        return call.pull_back({output: output.seed()})

    def seeded(rows: Any, lead: tuple[int, ...]) -> list[Numeric]:
        chosen = (np.arange(count) == np.reshape(rows, (-1, 1))).reshape(lead + shape)
        return call.pull_back({output: Selected(chosen.astype(output.dtype), chosen)}, lead)

    if any(node.op and node.op.custom for node in call.order):
        # A user's rule has not promised to accept leading axes.
        join: Any = stack
        parts = [seeded(row, ()) for row in range(count)]
    else:
        join = concatenate
        step = max(1, CHUNK // sum(map(size_of, [*call.order, *call.variables, output])))
        chunks = [range(start, min(start + step, count)) for start in range(0, count, step)]
        parts = [seeded(rows, (len(rows),)) for rows in chunks]
    return [
        reshape(pieces[0] if len(pieces) == 1 else join(pieces), shape + shape_of(x))
        for x, pieces in zip(call.variables, zip(*parts, strict=True), strict=True)
    ]


def jacobian(f: Callable[..., Any], argnums: ArgNums = 0) -> Callable[..., Any]:
    """The function that gives ∂f/∂x, with the axes of f(x) first and those of x after them.

    With containers, the structure of f(x) is outside and that of x inside, as in JAX.

    >>> jacobian(lambda x: [x[0] * x[1], x[1]])(np.array([2.0, 3.0]))
    array([[3., 2.],
           [0., 1.]])
    """

    @functools.wraps(f, updated=())
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        call = Recording(f, args, argnums, **kwargs)
        outputs = call.output
        one_variable = not isinstance(call.structure, list | tuple | dict)
        if isinstance(outputs, list) and one_variable and _same_shape(outputs):
            outputs = as_output(outputs)
        outputs = tree_map(as_output, outputs)
        call.prepare(leaves_of(outputs))

        def blocks(output: Numeric) -> Any:
            return rebuilt(call.structure, map(call.result, jacobian_blocks(call, output)))

        return tree_map(blocks, outputs)

    return derivatives


def _same_shape(items: list[Any]) -> bool:
    plain_list = not any(isinstance(item, dict | tuple) for item in items)
    return plain_list and len(set(map(shape_of, leaves_of(items)))) == 1


def hessian(f: Callable[..., Any], argnums: ArgNums = 0) -> Callable[..., Any]:
    """The function that gives the second derivatives ∂²f/∂xᵢ∂xⱼ of an `f` with one result.

    >>> hessian(lambda x: x[0] ** 2 * x[1])(np.array([2.0, 3.0]))
    array([[6., 4.],
           [4., 0.]])
    """
    return jacobian(grad(f, argnums), argnums)
