"""Follow the axis of samples from a result back through its graph.

Where every op keeps the samples apart, one backward pass gives a gradient for each of them. This
is decided from the ops and shapes alone, so it holds for any data and costs nothing under `jit`.
"""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from autograd.base.primitive import Primitive, shape_of
from autograd.graph.node import Node
from autograd.ops import indexing, products, reductions, shapes
from autograd.ops.shapes import Shape

SHARED = 0  # in place of an axis, which is negative: all the samples use the whole node


class SamplesInteract(Exception):
    """An op mixes samples, as BatchNorm does, or is not known to keep them apart."""


def sample_axes(
    output: Node, axis: int, order: Sequence[Node], wanted: Container[Node]
) -> dict[Node, int]:
    """For each wanted node, the axis that runs over the samples on `axis` of the output."""
    axes = {output: axis}
    for node in order:
        own = axes.get(node)
        for position, source in enumerate(node.record[0]):
            if own is None or source is None or source not in wanted:
                continue
            found = SHARED if own == SHARED else input_axis(node, position, own)
            if axes.setdefault(source, found) != found or (found != SHARED and source.op is None):
                raise SamplesInteract
    return axes


def is_elementwise(op: Primitive) -> bool:
    """Whether each entry of the result depends only on the entries broadcast to its place."""
    return (op.scalar is not None and not op.variadic) or op in (shapes.broadcast, shapes.cast)


def input_axis(node: Any, position: int, axis: int) -> int:
    """Where the samples on `axis` of a node lie in one of its inputs."""
    op, (_, values, params) = node.op, node.record
    out, shape = shape_of(values[0]), shape_of(values[position + 1])
    if is_elementwise(op) or op.custom:  # about a user's op this is a guess, to be checked
        return _aligned(shape, out, axis)
    if op is reductions.normalized and axis not in params["axis"]:
        return _aligned(shape, out, axis)
    if op is products.affine and axis != -1:
        return axis if position == 0 else SHARED
    if op is products.matmul:
        return _factor_axes(shape_of(values[1]), shape_of(values[2]), out, axis)[position]
    if op is shapes.permute:
        return int(params["axes"][axis]) - len(shape)
    if op is shapes.reshaped:
        for candidate in range(-len(shape), 0):
            if (shape[candidate], math.prod(shape[:candidate])) == (
                out[axis],
                math.prod(out[:axis]),
            ):
                return candidate
    elif op is indexing.take and len(values) == 2:
        for candidate in range(-len(shape), 0):
            if _after_indexing(shape, params["key"], candidate) == axis:
                return candidate
    elif op is indexing.scatter and len(values) == 2:
        if found := _after_indexing(out, params["key"], axis):
            return found
    elif "keepdims" in params:
        kept = [a for a in range(-len(shape), 0) if params["keepdims"] or a not in params["axis"]]
        return kept[axis]
    elif "axis" in params and axis not in np.atleast_1d(params["axis"]):
        return axis + 1 if op is shapes.stacked and axis < params["axis"] else axis
    raise SamplesInteract


def _aligned(shape: Shape, out: Shape, axis: int) -> int:
    return axis if len(shape) >= -axis and shape[axis] == out[axis] else SHARED


def _factor_axes(left: Shape, right: Shape, out: Shape, axis: int) -> tuple[int, int]:
    """The samples are rows of the left factor, columns of the right one, or a batch of both."""
    if len(right) == 1:
        return axis - 1, SHARED
    if len(right) == 2 and axis != -1:
        return axis, SHARED
    if len(right) == 2 and len(left) <= 2:
        return SHARED, -1
    if axis < -2 and len(left) > 1:
        return _aligned(left, out, axis), _aligned(right, out, axis)
    raise SamplesInteract


def _after_indexing(shape: Shape, key: Any, axis: int) -> int | None:
    """Where `x[key]` puts an axis of `x`, if it keeps all of it in order."""
    samples = np.arange(shape[axis]).reshape((-1,) + (1,) * (-axis - 1))
    view = np.asarray(np.broadcast_to(samples, shape)[key])
    for place in range(-view.ndim, 0):  # only the samples' own axis has a stride
        if view.shape[place] == shape[axis] > 1 and view.strides[place] > 0:
            return place
    return None
