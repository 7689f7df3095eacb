"""Residuals and their Jacobian from a closure: checked, weighted, and in chunks of rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from autograd import random
from autograd.base.inputs import as_array
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.node import Node
from autograd.graph.rehearsal import rehearsal
from autograd.graph.state import is_tracked
from autograd.ops import elementwise as ops
from autograd.ops import reductions, scalar_lists, shapes
from autograd.per_sample import parameter_jacobian
from autograd.transforms.jacobian import CHUNK
from autograd.transforms.sample_axes import is_elementwise
from optim.second_order.linear_algebra import Array
from optim.second_order.objective import Objective, many_seeds, numbers_of, values

LARGEST_SYSTEM = 5000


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
        elif is_elementwise(node.op) and node.shape == (n, n):
            if {(n,), (n, 1)} <= set(map(shape_of, inputs)):
                raise ValueError(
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
        if op in (reductions.summed, reductions.averaged, reductions.mean_squared_error):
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
        raise ValueError(
            "Levenberg-Marquardt minimises a sum of squares and needs the residuals themselves, "
            "such as model(x) - y, but this looks like a loss. For any other loss use LBFGS. "
            "If it really is a single residual, return it in a list."
        )


@many_seeds
def with_jacobian(output: Numeric, parameters: Sequence[Node]) -> tuple[Numeric, Numeric]:
    reject_loss(output)
    reject_broadcast(output)
    rows, weights = shapes.size_of(output), sum(map(shapes.size_of, parameters))
    if rows == 0:
        raise ValueError("there are no residuals to fit")
    refuse_if_too_large(rows, weights)
    return numbers_of(output), numbers_of(parameter_jacobian(output, parameters))


def refuse_if_too_large(residuals: int, weights: int) -> None:
    if weights > LARGEST_SYSTEM and residuals * weights > LARGEST_SYSTEM**2:
        raise ValueError(
            f"LevenbergMarquardt takes more than {LARGEST_SYSTEM:,} weights only with few "
            f"residuals, but got {weights:,} weights and {residuals:,} residuals; use LBFGS"
        )


def checked_weights(weights: Any) -> Array | None:
    if weights is None:
        return None
    array = as_array(weights).astype(float)
    if not (array.ndim and np.isfinite(array).all() and (array >= 0).all() and array.any()):
        raise ValueError("weights must be an array of finite numbers, none negative, not all zero")
    return array


class Residuals:
    """One step's residuals, each multiplied by the root of its weight."""

    def __init__(self, objective: Objective, weights: Array | None) -> None:
        self.objective, self.weights = objective, weights
        self.count = 0.0  # how many residuals the last pass had, a weight counting as repeats
        self.chunks = self._split(objective.data)

    def at(self, point: Array) -> Array:
        """All the residuals at a trial point."""
        self.objective.move(point)
        parts = [
            self._weighted(self.objective.evaluate(values, data), None, weights)[0]
            for data, weights in self.chunks
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def blocks(self, point: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """Each chunk's residuals and Jacobian. Without a point, as the step's first evaluation."""
        if point is not None:
            self.objective.move(point)
        count = 0.0
        for data, weights in self.chunks:
            found, jacobian = self.objective.evaluate(with_jacobian, data)
            block = self._weighted(found, np.asarray(jacobian, float), weights)
            size = len(jacobian)
            count += size if weights is None else weights.sum() * (size // weights.size)
            yield block
        self.count = count

    def _weighted(self, found: Any, jacobian: Any, weights: Array | None) -> tuple[Array, Array]:
        flat = np.asarray(found, float).ravel()
        if weights is None:
            return flat, jacobian
        shape = np.shape(found)
        if shape[:1] != weights.shape[:1] or weights.size not in (shape[0], flat.size):
            raise ValueError(
                f"weights of shape {weights.shape} do not fit residuals of shape {shape}; "
                "give one for each row, or one for each residual"
            )
        roots = np.repeat(np.sqrt(weights), flat.size // weights.size)
        used = slice(None) if roots.all() else roots > 0  # a row that is left out may be NaN
        roots = roots[used]
        return flat[used] * roots, None if jacobian is None else jacobian[used] * roots[:, None]  # type: ignore[return-value]

    def _split(self, data: tuple[Any, ...]) -> list[tuple[tuple[Any, ...], Array | None]]:
        """Chunks whose Jacobians have a bounded size, if the rows can be taken apart."""
        whole = [(data, self.weights)]
        if not data or not shape_of(data[0]):
            return whole
        rows, weights = len(data[0]), self.objective.parameters.size
        if rows <= 256 or max(rows, shapes.size_of(data[-1])) * weights <= CHUNK:
            return whole
        given = data if self.weights is None else (*data, self.weights)
        if any(shape_of(array)[:1] != (rows,) for array in given):
            return whole
        if not (width := self._residuals_per_row(data)):
            return whole
        refuse_if_too_large(rows * width, weights)
        size = max(64, weights // width, CHUNK // 4 // (width * weights))
        return [
            (tuple(x[part] for x in data), None if self.weights is None else self.weights[part])
            for part in (slice(start, start + size) for start in range(0, rows, size))
        ]

    def _residuals_per_row(self, data: tuple[Any, ...]) -> int:
        """0 if a row's residuals depend on the other rows, as they do with BatchNorm."""
        objective = self.objective
        state = random.get_state()

        def first(rows: int) -> tuple[Array, bool, bool]:
            with rehearsal():
                output = objective.output(tuple(x[:rows] for x in data))
                reject_loss(output)
                reject_broadcast(output)
                is_random = random.get_state() != state
                return np.ravel(numbers_of(output)), is_random, objective.has_moved_statistics()

        (many, is_random, has_statistics), (few, _, _) = first(64), first(32)
        if has_statistics or many.size != 2 * few.size or few.size % 32:
            return 0
        same = np.allclose(many[: few.size], few, rtol=0, atol=1e-5 * abs(few).max())
        return few.size // 32 if same or is_random else 0
