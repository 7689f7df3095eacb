"""What the methods read from the graph behind a closure's result, and the mistakes it shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from autograd.base.kinds import Elementwise
from autograd.base.mode import changed_mode
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.node import Node
from autograd.graph.state import data_of, is_tracked
from autograd.ops import elementwise as ops
from autograd.ops import entropy, reductions, scalar_lists, shapes
from autograd.ops.shapes import size_of, to_scalar
from autograd.per_sample import Graph, parameter_jacobian, side_by_side
from autograd.transforms.functional import as_output
from autograd.transforms.jacobian import jacobian_blocks

# derive(output, parameters, *extra) gives the numbers that a method wants of the closure's result.
Derive: TypeAlias = Callable[..., Any]

LARGEST_SYSTEM = 5000
TOTALS = (
    reductions.summed,
    reductions.averaged,
    reductions.mean_squared_error,
    entropy.cross_entropy,
)


class Misuse(ValueError):
    """The function's result is not what the method needs."""


def joined(result: Any) -> Numeric:
    """A result as one node. Blocks of different shapes, as of residuals, are laid end to end."""
    if isinstance(result, list | tuple):
        blocks = [as_output(block) for block in result]
        if len({shape_of(block) for block in blocks}) > 1:
            return np.concatenate([np.ravel(block) for block in blocks])
    return as_output(result)


def values(output: Numeric, parameters: list[Node]) -> Numeric:
    """The closure's result alone."""
    return numbers_of(output)


def numbers_of(x: Numeric) -> Numeric:
    """A node's data, and anything else as it is."""
    return data_of(x)


def require_one_number(output: Numeric) -> None:
    if size_of(output) != 1:
        raise Misuse(
            f"the loss must be one number, but it has shape {shape_of(output)}; sum it, or give "
            "residuals to least_squares or LevenbergMarquardt"
        )


def loss_and_gradient(output: Numeric, parameters: Sequence[Node]) -> tuple[Numeric, Numeric]:
    require_one_number(output)
    gradient = side_by_side(Graph([output], parameters).gradient(output))
    return to_scalar(numbers_of(output)), numbers_of(gradient)


def _gradient_graph(loss: Numeric, parameters: Sequence[Node]) -> tuple[Numeric, Graph]:
    graph = Graph([loss], parameters)
    graph.as_nodes = True
    with changed_mode(recording=True):
        gradient = side_by_side(graph.gradient(loss))
    return gradient, Graph([gradient], parameters)


def hessian(loss: Numeric, parameters: Sequence[Node]) -> Numeric:
    gradient, graph = _gradient_graph(loss, parameters)
    return side_by_side(jacobian_blocks(graph, gradient), (size_of(gradient),))


def hessian_times(loss: Numeric, parameters: Sequence[Node], vector: Numeric) -> Numeric:
    gradient, graph = _gradient_graph(loss, parameters)
    return side_by_side(graph.gradient(gradient, vector))


def any_jacobian(output: Numeric, parameters: Sequence[Node]) -> tuple[Numeric, Numeric]:
    return numbers_of(output), numbers_of(parameter_jacobian(output, parameters))


def with_jacobian(output: Numeric, parameters: Sequence[Node]) -> tuple[Numeric, Numeric]:
    require_residuals(output, parameters)
    return any_jacobian(output, parameters)


def require_residuals(output: Numeric, parameters: Sequence[Node]) -> None:
    reject_loss(output)
    reject_broadcast(output)
    rows, weights = shapes.size_of(output), sum(map(shapes.size_of, parameters))
    if rows == 0:
        raise Misuse("there are no residuals to fit")
    refuse_if_too_large(rows, weights)


def refuse_if_too_large(residuals: int, weights: int) -> None:
    if weights > LARGEST_SYSTEM and residuals * weights > LARGEST_SYSTEM**2:
        raise Misuse(
            f"LevenbergMarquardt takes more than {LARGEST_SYSTEM:,} weights only with few "
            f"residuals, but got {weights:,} weights and {residuals:,} residuals; use LBFGS"
        )


def reject_broadcast(residuals: Numeric) -> None:
    """Raise if a column met a flat array on the way: every output would be fitted to the mean."""
    pending, seen = [residuals], set()
    while pending:
        node = pending.pop()
        if not is_tracked(node) or node.op is None or node in seen or shapes.size_of(node) < 4:
            continue
        seen.add(node)
        n, inputs = node.shape[0], node.inputs
        if node.op in (shapes.reshaped, shapes.joined):
            pending.extend(inputs)
        elif isinstance(node.op, Elementwise) and node.shape == (n, n):
            if {(n,), (n, 1)} <= set(map(shape_of, inputs)):
                raise Misuse(
                    f"shapes ({n}, 1) and ({n},) were broadcast to ({n}, {n}) residuals in "
                    f"'{node.op.name}'; give both the same shape, as with y.reshape(-1, 1), or "
                    "write y[None, :] if every pair is meant"
                )
            if not any(shape_of(x) == (n, n) and not is_tracked(x) for x in inputs):
                pending.extend(inputs)  # unless the data itself is a square table


def reject_loss(residuals: Numeric) -> None:
    """Raise if the result is a loss that has been summed up already."""
    if shape_of(residuals):
        return
    pending, seen, squares, is_total = [residuals], set(), 0, False
    while pending:
        node = pending.pop()
        if not is_tracked(node) or node in seen:
            continue
        seen.add(node)
        op, inputs = node.op, node.inputs
        tracked = list(filter(is_tracked, inputs))
        if op in TOTALS:
            is_total = is_total or shapes.size_of(inputs[0]) > 1
        elif op is ops.power or (op is ops.multiply and inputs[0] is inputs[1]):
            squares += 1
        elif op in (ops.relu, ops.absolute, ops.softplus, ops.log, scalar_lists.log_total_exp):
            squares += 1  # the terms of the other usual losses
        elif op is ops.subtract and len(tracked) == 2:
            pending.append(inputs[0])
        elif op in (ops.add, ops.negative, shapes.to_scalar, scalar_lists.total) or (
            op in (ops.multiply, ops.divide) and len(tracked) == 1
        ):
            pending.extend(tracked)
    if is_total or squares > 1:
        raise Misuse(
            "Levenberg-Marquardt minimises a sum of squares and needs the residuals themselves, "
            "such as model(x) - y, but this looks like a loss. For any other loss use LBFGS. "
            "If it really is a single residual, return it in a list."
        )
