"""Read and replace a node's numbers without the copies that `.data` and `.grad` make.

For optimizers and layers with running statistics. The arrays are shared with the graph, so they
must never be written to. Under `jit` they are stand-ins, which take the same operators and NumPy
functions: one update rule serves the eager and the compiled step.
"""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter

from autograd.base.mode import current_mode
from autograd.base.primitive import Numeric
from autograd.base.tracer import Field
from autograd.graph.node import Node

_GETTERS = {field: attrgetter(field) for field in ("_data", "_grad")}


def data_of(node: Node) -> Numeric:
    """The node's data, read-only."""
    tracer = current_mode().tracer
    return node._data if tracer is None else tracer.read(node, "_data")


def grad_of(node: Node) -> Numeric:
    """The node's gradient, read-only, or None if it has received none since it was cleared."""
    tracer = current_mode().tracer
    return node._grad if tracer is None else tracer.read(node, "_grad")


def assign(node: Node, data: Numeric) -> None:
    """Give a leaf new data: a float for a `Value`, a never-changing array for a `Tensor`."""
    mode = current_mode()
    if mode.on_write is not None:
        mode.on_write(node)
    if mode.tracer is None:
        node._data = data
    else:
        mode.tracer.write(node, "_data", data)


def assign_all(writes: Iterable[tuple[Node, Numeric]]) -> None:
    """`assign` for many (leaf, data) pairs."""
    mode = current_mode()
    is_watched = mode.on_write is not None or mode.tracer is not None
    for node, data in writes:
        if is_watched:
            assign(node, data)
        else:
            node._data = data


def fields_of(nodes: Iterable[Node], field: Field) -> list[Numeric]:
    """`data_of` or `grad_of` for many nodes."""
    tracer = current_mode().tracer
    if tracer is None:
        return list(map(_GETTERS[field], nodes))
    return [tracer.read(node, field) for node in nodes]


def is_tracked(x: Numeric) -> bool:
    """Whether `x` is a node through which a gradient flows."""
    return isinstance(x, Node) and x.requires_grad


def is_node(x: Numeric) -> bool:
    """Whether `x` is a node, and not just standing in for a plain number under `jit`."""
    tracer = current_mode().tracer
    return isinstance(x, Node) and (tracer is None or not tracer.is_stand_in(x))
