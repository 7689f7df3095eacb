"""The Jacobian of a result in a model's parameters, with a row for each of its entries.

An ordinary backward pass sums over the samples wherever they meet a parameter. Leaving out that
sum gives every sample's gradient in one pass. Where samples interact, it is an ordinary Jacobian.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd.base.kinds import lined_up
from autograd.base.mode import changed_mode, current_mode
from autograd.base.primitive import Followed, Primitive
from autograd.base.symbolic import Numeric, Shape, shape_of
from autograd.graph.backward import Grads, chain_rule
from autograd.graph.node import Node
from autograd.graph.passes import application_of
from autograd.graph.recording import part
from autograd.graph.state import is_tracked
from autograd.graph.zeros.masks import Selected
from autograd.ops.shapes import (
    broadcast,
    concatenate,
    joined,
    reshape,
    reshaped,
    size_of,
    stack,
    stacked,
    swapaxes,
)
from autograd.transforms.batching import Batched, examples_of, move_axis
from autograd.transforms.functional import Recording, as_output
from autograd.transforms.jacobian import CHUNK, jacobian_blocks


class Graph(Recording):
    """The graph behind some results, ready to be differentiated in leaves that exist already."""

    def __init__(self, outputs: Sequence[Numeric], variables: Sequence[Node]) -> None:
        self.start, self.level, self.variables = 0, 0, list(variables)
        self.prepare(outputs)


def side_by_side(blocks: Sequence[Numeric], lead: Shape = ()) -> Numeric:
    """The gradients of several variables, flattened and joined along the last axis."""
    if not lead and not any(map(shape_of, blocks)):
        return stack(blocks)
    width = math.prod(lead)
    flat = [reshaped(block, shape=(*lead, size_of(block) // width)) for block in blocks]
    return flat[0] if len(flat) == 1 else concatenate(flat, -1)


class SamplesInteract(Exception):
    """An op mixes samples, as BatchNorm does, or is not known to keep them apart."""


class Samples:
    """Where an axis of a result lies in each node behind it, as the rows' kinds say.

    That holds for any data, and costs nothing under `jit`. An opaque row says nothing, so there the
    axis `is_guessed` from the shapes, and the Jacobian has to be checked.
    """

    def __init__(self, output: Node, axis: int, graph: Graph) -> None:
        self.axes: dict[Node, int | None] = {output: axis}  # None if all samples share the node
        self.followed: dict[Node, Followed] = {}
        self.is_guessed, self.level = False, current_mode().level + 2
        for node in graph.order:
            if (own := self.axes[node]) is not None:
                self.followed[node] = self._follow(node, own)
            for position, source in enumerate(node.sources):
                if source in graph.wanted:
                    found = None if own is None else self.followed[node][position]
                    if self.axes.setdefault(source, found) != found or (
                        found and source.op is None
                    ):
                        raise SamplesInteract

    def _follow(self, node: Any, axis: int) -> Followed:
        if type(node.op).follow is Primitive.follow and node.op is not part:
            self.is_guessed = True
            return [lined_up(x, axis, node.shape[axis]) for x in node.values]
        if (found := node.op.follow(axis, node.shape, *node.values, **node.params)) is None:
            raise SamplesInteract
        return found  # type: ignore[no-any-return]

    def step(self, applied: Any, g: Numeric, grads: Grads) -> None:
        """The chain rule. Towards a shared input it runs as a batch, which leaves out the sum."""
        applied = application_of(applied)
        if (followed := self.followed.get(applied.node)) is None:
            return chain_rule(applied, g, grads)
        pairs = list(zip(applied.sources, followed, strict=True))
        chain_rule(applied._replace(sources=[x if axis else None for x, axis in pairs]), g, grads)
        shared = [None if axis else x for x, axis in pairs]
        if any(source in grads for source in shared):
            own = self.axes[applied.node]
            values = tuple(map(self._each, applied.values, followed))
            one = applied._replace(sources=shared, out=self._each(applied.out, own), values=values)
            chain_rule(one, self._each(g, own), grads)
        return None

    def _each(self, x: Numeric, axis: int | None) -> Numeric:
        """A batch of the samples of `x`, each of which keeps that axis at length 1."""
        if axis is None:
            return x
        if type(x) is Selected:
            live = x.live is True or self._each(broadcast(x.live, shape=x.shape), axis)
            return Selected(self._each(x.value, axis), live, x._level)
        shape = list(x.shape)
        count, shape[axis] = shape[axis], 1
        return Batched(reshaped(move_axis(x, axis, 0), shape=(count, *shape)), self.level)


def parameter_jacobian(output: Numeric, parameters: Iterable[Node]) -> Numeric:
    """∂output/∂parameters: a row for each entry of `output`, a column for each weight.

    It is exact for any graph, and takes a single backward pass if the samples are independent.

    >>> from autograd import Tensor
    >>> w, b = Tensor([2.0, 3.0]), Tensor(1.0)
    >>> parameter_jacobian(np.array([[1.0, 2.0], [3.0, 4.0]]) @ w + b, [w, b])
    array([[1., 2., 1.],
           [3., 4., 1.]])
    """
    output, parameters = as_output(output), list(parameters)
    with changed_mode(recording=False):
        parts = [_jacobian(group, parameters) for group in _groups(output) if size_of(group)]
        if not parts:
            return np.zeros((0, sum(map(size_of, parameters))))
        return parts[0] if len(parts) == 1 else concatenate(parts)


def _groups(output: Numeric) -> list[Numeric]:
    """The groups that the result was joined from, such as an equation and its boundary values."""
    groups, pending = [], [output]
    while pending:
        group = pending.pop()
        op = group.op if is_tracked(group) else None
        if op is reshaped or (op is joined and group.params["axis"] == -group.ndim):
            pending.extend(reversed(group.inputs))
        else:
            groups.append(group)
    return groups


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
    return side_by_side(jacobian_blocks(graph, output), (rows,))


def _in_one_pass(output: Any, axis: int, graph: Graph, weights: int) -> Numeric:
    """Two batches share the pass: the samples, and the outputs that each of them has."""
    if output.op is None:
        raise SamplesInteract
    samples = Samples(output, axis, graph)
    shape, rows, count = output.shape, output.size, output.shape[axis]
    shared = sum(size_of(node) for node, found in samples.axes.items() if found is None)
    if shared > max(CHUNK // rows, 32 * weights):
        raise SamplesInteract  # a shared node is made from all the samples, and as large as they
    each, level = rows // count, samples.level - 1
    others = tuple(1 if a == axis else shape[a] for a in range(-len(shape), 0))
    chosen = np.broadcast_to(np.eye(each, dtype=bool).reshape(each, *others), (each, *shape))
    with changed_mode(level=samples.level):
        seed: Any = np.ones(shape, output.dtype)
        if each > 1:
            seed = Selected(
                Batched(chosen.astype(output.dtype), level), Batched(chosen.copy(), level)
            )
        try:
            found = graph.pull_back({output: seed}, samples.step)
        except Exception:
            if samples.is_guessed:
                raise SamplesInteract from None
            raise
    blocks = [examples_of(g, samples.level, count) for g in found]
    if each > 1:  # put the rows in the result's order
        before = math.prod(shape[:axis])
        blocks = [examples_of(block, level, each) for block in blocks]
        blocks = [swapaxes(reshape(x, (before, each // before, count, -1)), 1, 2) for x in blocks]
        jacobian = reshaped(concatenate(blocks, -1), shape=(rows, weights))
    else:
        jacobian = side_by_side(blocks, (rows,))
    if samples.is_guessed and not _agrees(jacobian, output, graph):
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
