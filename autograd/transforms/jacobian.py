"""Jacobians and Hessians: a batch of passes over one recorded graph, seeded with an identity.

Backward, each pass gives a row. Forward, each gives a column. The shorter way is taken.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograd.base.mode import current_mode, new_level
from autograd.base.symbolic import Numeric, dtype_of, shape_of
from autograd.base.tree import leaves_of, rebuilt, slices_of, tree_map
from autograd.graph.zeros.masks import Selected
from autograd.ops.shapes import astype, concatenate, reshape, size_of
from autograd.ops.unbroadcast import fitted
from autograd.transforms.batching import Batched, examples_of, move_axis
from autograd.transforms.functional import ArgNums, Recording, as_output, chosen_arguments, grad
from autograd.transforms.tangents import push_forward

CHUNK = 1 << 22  # the most numbers that the derivatives of one pass may hold together
MOST_ENTRIES = 1 << 32


def refuse_if_too_large(rows: int, columns: int) -> None:
    try:
        if rows * columns > MOST_ENTRIES:
            raise MemoryError
        np.empty(2 * rows * columns)  # it is never touched; the parts and the whole both need room
    except MemoryError:
        raise MemoryError(
            f"a Jacobian or Hessian of {rows:,} × {columns:,} entries takes "
            f"{8e-9 * rows * columns:,.1f} GB, and twice that to build. Multiply by it with jvp, "
            "vjp or hvp, or get a diagonal with elementwise_grad or vmap(grad(f))."
        ) from None


def unit_seeds(rows: range, like: Numeric, offset: int = 0) -> Selected:
    """These rows of an identity matrix as a batch, cut to the entries of `like` from `offset`."""
    chosen = np.arange(offset, offset + size_of(like)) == np.array(rows)[:, None]
    chosen, level = chosen.reshape(len(rows), *shape_of(like)), current_mode().level
    return Selected(Batched(chosen.astype(dtype_of(like)), level), Batched(chosen, level))


def _chunks(count: int, call: Recording) -> Iterator[range]:
    step = max(1, CHUNK // (1 + sum(map(size_of, [*call.order, *call.variables]))))
    return (range(start, min(start + step, count)) for start in range(0, count, step))


def _joined(parts: Any) -> Numeric:
    return parts[0] if len(parts) == 1 else concatenate(parts)


def _by_rows(call: Recording, output: Numeric) -> list[Numeric]:
    if not shape_of(output):
        return call.gradient(output)
    with new_level():
        level = current_mode().level
        parts = [
            [
                examples_of(g, level, len(rows))
                for g in call.pull_back({output: unit_seeds(rows, output)})
            ]
            for rows in _chunks(size_of(output), call)
        ]
    return [
        reshape(_joined(rows), shape_of(output) + shape_of(x))
        for x, rows in zip(call.variables, zip(*parts, strict=True), strict=True)
    ]


def _by_columns(call: Recording, outputs: list[Numeric]) -> list[list[Numeric]]:
    sizes = list(map(size_of, call.variables))
    spans = list(zip(call.variables, slices_of(sizes), strict=True))
    parts: list[list[Numeric]] = [[] for _ in outputs]
    with new_level():
        level = current_mode().level
        for columns in _chunks(sum(sizes), call):
            seeds = {
                x: unit_seeds(columns, x, span.start)
                for x, span in spans
                if span.start < columns.stop and span.stop > columns.start
            }
            tangents = push_forward(seeds, call.order, outputs, call.as_nodes)
            for y, found in zip(outputs, parts, strict=True):
                t = np.zeros(y.shape, y.dtype) if tangents.get(y) is None else tangents[y]
                found.append(examples_of(t, level, len(columns)))

    def block(columns: Numeric, x: Numeric) -> Numeric:
        shaped = reshape(move_axis(columns, 0, -1), columns.shape[1:] + x.shape)
        return astype(shaped, x.dtype) if shaped.shape else fitted(shaped, x)

    return [[block(all_[span], x) for x, span in spans] for all_ in map(_joined, parts)]


def jacobians(
    call: Recording, outputs: list[Numeric], forward: bool = False
) -> list[list[Numeric]]:
    """For each output and variable of a prepared call, their block, shaped (*output, *variable)."""
    rows, columns = sum(map(size_of, outputs)), sum(map(size_of, call.variables))
    refuse_if_too_large(rows, columns)
    moving = [y for y in outputs if call.is_own(y) and size_of(y) and columns]
    forward = forward or columns < rows or any(n.params.get("forward_only") for n in call.order)
    found = _by_columns(call, moving) if forward and moving else [_by_rows(call, y) for y in moving]
    blocks = dict(zip(map(id, moving), found, strict=True))

    def zeros(y: Numeric, x: Numeric) -> Numeric:
        block = np.zeros(shape_of(y) + x.shape, x.dtype)
        return block if block.shape else fitted(block, x)

    return [blocks.get(id(y)) or [zeros(y, x) for x in call.variables] for y in outputs]


def jacobian_blocks(call: Recording, output: Numeric) -> list[Numeric]:
    """`jacobians` for one output."""
    return jacobians(call, [output])[0]


def as_outputs(outputs: Any, x: Any) -> Any:
    """What f(x) returned, as arrays. For a single variable, a list of equal shapes is one array."""
    if isinstance(outputs, list) and not isinstance(x, list | tuple | dict):
        is_plain_list = not any(isinstance(item, dict | tuple) for item in outputs)
        if is_plain_list and len(set(map(shape_of, leaves_of(outputs)))) == 1:
            return as_output(outputs)
    return tree_map(as_output, outputs)


def jacobian_of(call: Recording, forward: bool = False) -> Any:
    outputs = as_outputs(call.output, call.structure)
    call.prepare(leaves_of(outputs))
    found = jacobians(call, leaves_of(outputs), forward)
    return rebuilt(outputs, [rebuilt(call.structure, map(call.result, row)) for row in found])


def jacobian(f: Callable[..., Any], argnums: ArgNums = 0) -> Callable[..., Any]:
    """The function that gives ∂f/∂x, with the axes of f(x) first and those of x after them.

    It goes forward if f(x) has more entries than x, and otherwise backward. With containers, the
    structure of f(x) is outside and that of x inside, as in JAX.

    >>> jacobian(lambda x: [x[0] * x[1], x[1]])(np.array([2.0, 3.0]))
    array([[3., 2.],
           [0., 1.]])
    """

    @functools.wraps(f, updated=())
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        return jacobian_of(Recording(*chosen_arguments(f, args, argnums, kwargs)))

    return derivatives


def hessian(f: Callable[..., Any], argnums: ArgNums = 0) -> Callable[..., Any]:
    """The function that gives the second derivatives ∂²f/∂xᵢ∂xⱼ of an `f` with one result.

    >>> hessian(lambda x: x[0] ** 2 * x[1])(np.array([2.0, 3.0]))
    array([[6., 4.],
           [4., 0.]])
    """
    return jacobian(grad(f, argnums), argnums)
