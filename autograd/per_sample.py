"""The Jacobian of a result in a model's parameters, with a row for each of its entries.

An ordinary backward pass sums over the samples wherever they meet a parameter. Leaving out that
sum gives every sample's gradient in one pass. Where samples interact, an identity is seeded.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd.base.mode import changed_mode
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.edges import Edges
from autograd.graph.node import Node
from autograd.graph.selection import Selected
from autograd.graph.state import is_tracked
from autograd.graph.tensor import Tensor
from autograd.ops import products
from autograd.ops.shapes import (
    Shape,
    concatenate,
    joined,
    leading,
    permute,
    reshaped,
    size_of,
    stack,
    stacked,
    swapaxes,
)
from autograd.transforms.functional import Recording, as_output
from autograd.transforms.jacobian import CHUNK, jacobian_blocks
from autograd.transforms.sample_axes import SHARED, SamplesInteract, input_axis, sample_axes


class Graph(Recording):
    """The graph behind some results, ready to be differentiated in leaves that exist already."""

    def __init__(self, outputs: Sequence[Numeric], variables: Sequence[Node]) -> None:
        self.start, self.variables = 0, list(variables)
        self.prepare(outputs)
        self.as_nodes = False

    def gradient(self, output: Numeric, seed: Numeric = None) -> list[Numeric]:
        """One ordinary backward pass that leaves every `.grad` alone."""
        return self.pull_back({output: output.seed(seed)} if is_tracked(output) else {})

    @property
    def has_custom_ops(self) -> bool:
        return any(node.op and node.op.custom for node in self.order)


def side_by_side(blocks: Sequence[Numeric], lead: Shape = ()) -> Numeric:
    """The gradients of several variables, flattened and joined along the last axis."""
    if not lead and not any(map(shape_of, blocks)):
        return stack(blocks)
    width = math.prod(lead)
    flat = [reshaped(block, shape=(*lead, size_of(block) // width)) for block in blocks]
    return flat[0] if len(flat) == 1 else concatenate(flat, -1)


class SampleEdges(Edges):
    """Keeps the samples apart where they meet a shared node.

    The gradient of a node with samples has the leading axes `columns`: one entry for each output
    of a sample. That of a shared node has the samples in front of these.
    """

    def __init__(self, axes: dict[Node, int], samples: int, columns: Shape, *walk: Any) -> None:
        super().__init__(*walk)
        self.axes, self.samples, self.columns = axes, samples, columns

    def share(
        self, node: Any, position: int, g: Numeric, arguments: Sequence[Any], params: dict[str, Any]
    ) -> Numeric:
        axis = self.axes[node]
        if axis == SHARED or self.axes[node.record[0][position]] != SHARED:
            return self._rule(node, position, g, arguments, params)
        lead = (self.samples, *self.columns)
        value = node.record[1][position + 1]
        is_weight = node.op is products.affine and position == 1
        if is_weight or (node.op is products.matmul and len(shape_of(arguments[2])) <= 2):
            share = self._outer(node, position, g, arguments)
            return _Fitted(reshaped(share, shape=lead + shape_of(value)))
        share = self._rule(node, position, g, arguments, params)
        shape = list(shape_of(share))
        shape[axis] = 1
        share = reshaped(_to_front(share, axis), shape=(self.samples, *shape))
        return _Fitted(super().fit(share, value, lead))

    def fit(self, share: Numeric, value: Any, lead: Shape) -> Numeric:
        return share.share if type(share) is _Fitted else super().fit(share, value, lead)

    def _rule(
        self, node: Any, position: int, g: Numeric, arguments: Sequence[Any], params: dict[str, Any]
    ) -> Numeric:
        if node.op.custom and leading(g, node):  # a user's rule takes one gradient at a time
            return stack([self._rule(node, position, g[i], arguments, params) for i in _rows(g)])
        return super().share(node, position, g, arguments, params)

    def _outer(self, node: Any, position: int, g: Numeric, arguments: Sequence[Any]) -> Numeric:
        """A product's share for its shared factor: per sample, g times the other factor."""
        axis, other = self.axes[node], 0 if position else 1
        factor = _to_front(arguments[other + 1], input_axis(node, other, axis))
        is_matrix = len(shape_of(arguments[position + 1])) == 2
        g = _to_front(g, axis)
        n, columns = self.samples, math.prod(self.columns)
        # The axes are sample, column, use (the steps of a sequence share a weight), and feature.
        g = reshaped(g, shape=(n, columns, -1, g.shape[-1] if is_matrix else 1))
        factor = reshaped(factor, shape=(n, 1, -1, factor.shape[-1]))
        left, right = (factor, g) if node.op is products.matmul and position else (g, factor)
        left = swapaxes(left, -1, -2)
        return left * right if g.shape[2] == 1 else products.matmul(left, right)


class _Fitted:
    """A share that has its final shape already."""

    def __init__(self, share: Numeric) -> None:
        self.share = share


def _rows(x: Numeric) -> Iterable[int]:
    return range(x.shape[0])


def _to_front(x: Numeric, axis: int) -> Numeric:
    order = list(range(len(shape_of(x))))
    first = order.pop(axis)
    return permute(x, axes=(first, *order)) if first else x


def parameter_jacobian(output: Numeric, parameters: Iterable[Node]) -> Numeric:
    """∂output/∂parameters: a row for each entry of `output`, a column for each weight.

    It is exact for any graph, and takes a single backward pass if the samples are independent.

    >>> w, b = Tensor([2.0, 3.0]), Tensor(1.0)
    >>> parameter_jacobian(np.array([[1.0, 2.0], [3.0, 4.0]]) @ w + b, [w, b])
    array([[1., 2., 1.],
           [3., 4., 1.]])
    """
    output, parameters = as_output(output), list(parameters)
    with changed_mode(recording=False):
        parts = [_jacobian(part, parameters) for part in _parts(output) if size_of(part)]
        if not parts:
            return np.zeros((0, sum(map(size_of, parameters))))
        return parts[0] if len(parts) == 1 else concatenate(parts)


def _parts(output: Numeric) -> list[Numeric]:
    """The groups that the result was joined from, such as an equation and its boundary values."""
    parts, pending = [], [output]
    while pending:
        part = pending.pop()
        op = part.op if is_tracked(part) else None
        if op is reshaped or (op is joined and part.record[2]["axis"] == -part.ndim):
            pending.extend(reversed(part.inputs))
        else:
            parts.append(part)
    return parts


def _jacobian(output: Numeric, parameters: list[Node]) -> Numeric:
    graph, rows = Graph([output], parameters), size_of(output)
    weights = sum(map(size_of, parameters))
    if not is_tracked(output) or output not in graph.wanted:
        return np.zeros((rows, weights))
    if output.op is stacked and output.ndim == 1 and (found := _row_by_row(output, graph)):
        return stack(found)
    shape = shape_of(output)
    for axis in sorted(range(-len(shape), 0), key=lambda axis: -shape[axis]):
        if shape[axis] > 1:
            try:
                return _in_one_pass(output, axis, graph, weights)
            except SamplesInteract:
                continue
    is_large = rows * sum(map(size_of, graph.order)) > CHUNK // 8
    if is_large and rows > 2 * weights and not graph.has_custom_ops:
        return _column_by_column(output, graph)
    return _flattened(jacobian_blocks(graph, output), rows)


def _flattened(blocks: Sequence[Numeric], rows: int) -> Numeric:
    return side_by_side(blocks, (rows,))


def _in_one_pass(output: Any, axis: int, graph: Graph, weights: int) -> Numeric:
    if output.op is None:
        raise SamplesInteract
    axes = sample_axes(output, axis, graph.order, graph.wanted)
    shape, rows = output.shape, output.size
    samples, count = shape[axis], rows // shape[axis]
    shared = sum(size_of(node) for node, found in axes.items() if found == SHARED)
    if shared > max(CHUNK // rows, 32 * weights):
        raise SamplesInteract  # a shared node is made from all the samples, and as large as they
    others = tuple(1 if a == axis else shape[a] for a in range(-len(shape), 0))
    columns = (count,) if count > 1 else ()
    chosen = np.broadcast_to(np.eye(count, dtype=bool).reshape(columns + others), columns + shape)
    seed = chosen.astype(output.dtype)
    edges: Any = functools.partial(SampleEdges, axes, samples, columns)
    blocks = graph.pull_back(
        {output: Selected(seed, chosen.copy()) if columns else seed},
        (samples, *columns),
        edges,
    )
    jacobian = _flattened(blocks, rows)
    if (before := math.prod(shape[:axis])) > 1:  # put the rows back in the result's order
        apart = reshaped(jacobian, shape=(samples, before, -1))
        jacobian = reshaped(swapaxes(apart, 0, 1), shape=(rows, weights))
    if graph.has_custom_ops and not _agrees(jacobian, output, graph):
        raise SamplesInteract
    return jacobian


def _agrees(jacobian: Numeric, output: Any, graph: Graph) -> bool:
    """Whether vᵀJ is what a backward pass gives. v is random: all ones would miss a batch mean."""
    v = np.random.default_rng(0).standard_normal(output.size)
    expected = side_by_side(graph.gradient(output, v.reshape(output.shape)))
    rounding = 1000 * float(np.finfo(output.dtype).eps) * (abs(v) @ abs(jacobian))
    return bool((abs(v @ jacobian - expected) <= rounding).all())


def _row_by_row(output: Any, graph: Graph) -> list[Numeric]:
    """A pass for each entry of a list of `Value`s, or nothing if they share most of their graph."""
    budget, graphs = 4 * len(graph.order), []
    for entry in output.inputs:
        graphs.append((entry, Graph([entry], graph.variables)))
        budget -= len(graphs[-1][1].order)
        if budget < 0:
            return []
    return [side_by_side(own.gradient(entry)) for entry, own in graphs]


def _column_by_column(output: Any, graph: Graph) -> Numeric:
    """Jᵀu is linear in u, with the Jacobian Jᵀ. That takes a seed per weight, not per row."""
    u = Tensor(np.ones(output.shape, output.dtype))
    graph.as_nodes = True
    with changed_mode(recording=True):
        pulled = side_by_side(graph.pull_back({output: u}))
    (transposed,) = jacobian_blocks(Graph([pulled], [u]), pulled)
    return swapaxes(_flattened([transposed], size_of(pulled)), 0, 1)
