"""Residuals and their Jacobian from a closure: checked, weighted, and in chunks of rows."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.base.inputs import as_array
from autograd.base.mode import changed_mode
from autograd.base.primitive import shape_of
from autograd.graph.rehearsal import rehearsal
from autograd.ops import shapes
from autograd.transforms.jacobian import CHUNK
from optim.numerics.curvature import patternless
from optim.numerics.linear_algebra import Array
from optim.numerics.robust import Robust
from optim.second_order import derivatives
from optim.second_order.evaluator import Evaluator, agree
from optim.second_order.objective import Objective


def checked_weights(weights: Any) -> Array | None:
    if weights is None:
        return None
    array = as_array(weights).astype(float)
    if not (array.ndim and np.isfinite(array).all() and (array >= 0).all() and array.any()):
        raise ValueError("weights must be an array of finite numbers, none negative, not all zero")
    return array


def per_residual(name: str, given: Array, shape: tuple[int, ...]) -> Array:
    """Numbers for each row or for each residual, in the shape of the residuals."""
    if given.shape[:1] != shape[:1] or given.size not in (shape[0], math.prod(shape)):
        raise ValueError(
            f"{name} of shape {given.shape} cannot go with residuals of shape {shape}; "
            "give one for each row, or one for each residual"
        )
    return np.repeat(given, math.prod(shape) // given.size).reshape(shape)


class Residuals:
    """One step's residuals, each softened by a robust loss and times the root of its weight."""

    def __init__(
        self, objective: Evaluator, weights: Array | None, robust: Robust | None = None
    ) -> None:
        self.objective, self.weights, self.robust = objective, weights, robust
        self.is_stiff = False  # whether J is to give the curvature of a robust loss, not its slope
        self.size = 0  # how many residuals the last pass had
        self.latest: tuple[Any, Array]  # its last chunk, as the function gave it
        self.chunks = self._split(objective.data)

    def at(self, point: Array) -> Array:
        """All the residuals at a trial point."""
        self.objective.move(point)
        parts = [
            self._weighted(self.objective.values(data), None, weights)[0]
            for data, weights in self.chunks
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def blocks(
        self, point: Array | None = None, given: Any = None
    ) -> Iterator[tuple[Array, Array]]:
        """Each chunk's residuals and Jacobian. Without a point, as the step's first evaluation."""
        if point is not None:
            self.objective.move(point)
        size = 0
        for data, weights in self.chunks:
            self.latest = given or self.objective.jacobian(data)
            block = self._weighted(self.latest[0], self.latest[1], weights)
            size += len(block[0])
            yield block
        self.size = size

    def counted(self) -> tuple[float, float]:
        """How many measurements there are, and what one weighs. Whole weights are repeats."""
        if self.weights is None:
            return self.size, 1.0
        mean = float(self.weights[self.weights > 0].mean())
        return (self.size, mean) if (self.weights % 1).any() else (self.size * mean, 1.0)

    def _weighted(self, found: Any, jacobian: Any, weights: Array | None) -> tuple[Array, Array]:
        flat = np.asarray(found, float).ravel()
        if self.robust is not None:
            plain, (flat, slopes) = flat, self.robust.softened(flat)
            slopes = self.robust.stiffness(plain) if self.is_stiff else slopes
            jacobian = None if jacobian is None else jacobian * slopes[:, None]
        if weights is None:
            return flat, jacobian
        roots = np.sqrt(per_residual("weights", weights, np.shape(found))).ravel()
        used = slice(None) if roots.all() else roots > 0  # a row that is left out may be NaN
        roots = roots[used]
        return flat[used] * roots, None if jacobian is None else jacobian[used] * roots[:, None]  # type: ignore[return-value]

    def _split(self, data: tuple[Any, ...]) -> list[tuple[tuple[Any, ...], Array | None]]:
        """Chunks whose Jacobians have a bounded size, if the rows can be taken apart."""
        whole = [(data, self.weights)]
        if not (isinstance(self.objective, Objective) and data and shape_of(data[0])):
            return whole
        rows, weights = len(data[0]), self.objective.parameters.size
        if rows <= 256 or max(rows, shapes.size_of(data[-1])) * weights <= CHUNK:
            return whole
        given = data if self.weights is None else (*data, self.weights)
        if any(shape_of(array)[:1] != (rows,) for array in given):
            return whole
        with _nudged(self.objective):
            if not (size := _chunk_size(self.objective, data)):
                return whole
        return [
            (tuple(x[part] for x in data), None if self.weights is None else self.weights[part])
            for part in _parts(rows, size)
        ]


def _parts(rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


@contextlib.contextmanager
def _nudged(objective: Objective) -> Iterator[None]:
    """Move the weights off zero, where each would hide the term that it multiplies."""
    point = objective.parameters.vector()
    objective.parameters.assign(np.where(point, point, 1e-2 * abs(patternless(point.size))))
    try:
        yield
    finally:
        objective.parameters.assign(point)


def _chunk_size(objective: Objective, data: tuple[Any, ...]) -> int:
    """0 if chunks give other residuals than their whole, as with BatchNorm, a delay or `cumsum`."""

    def numbers(part: Any) -> Array:
        with rehearsal(), changed_mode(recording=False):  # a graph of all the rows would be large
            found = derivatives.joined(objective.closure(*(x[part] for x in data)))
            is_moved = objective.has_moved_statistics()
            return np.ravel([] if is_moved else derivatives.numbers_of(found))

    rows, weights = len(data[0]), objective.parameters.size
    try:
        with rehearsal():
            first = objective.output(tuple(x[:64] for x in data))
    except (ValueError, IndexError):  # it reads further rows by itself
        return 0
    derivatives.reject_loss(first)
    derivatives.reject_broadcast(first)
    # A width of `rows` comes from a column that has met a flat array of all the data.
    width, rest = divmod(shapes.size_of(first), 64)
    if rest or not width % rows:
        return 0
    size = max(64, weights // width, CHUNK // 4 // (width * weights))
    derivatives.refuse_if_too_large(rows * width, weights)
    # Any row may depend on any other, so all are tried, once for a closure and its data. Later
    # steps try a few, for a new mode. A few also show all that our own layers do to rows.
    key = objective.code, rows, *map(id, data)
    is_known = objective.separable == key or getattr(objective.closure, "is_built_in", False)
    parts = _parts(64, 32) if is_known else _parts(rows, size)
    with contextlib.suppress(ValueError, IndexError):
        apart = np.concatenate([*map(numbers, parts)])
        together = numbers(slice(parts[-1].stop))
        if apart.size == parts[-1].stop * width and agree(together, apart, 1e-10):
            objective.separable = key
            return size
    return 0
