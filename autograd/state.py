"""Read and replace a node's numbers without the copies that `.data` and `.grad` make.

For optimizers and layers with running statistics. The arrays are shared with the graph, so they
must never be written to. Under `jit` they are stand-ins, which take the same operators and NumPy
functions: one update rule serves the eager and the compiled step.
"""

from __future__ import annotations

from autograd.mode import current_mode
from autograd.node import Node
from autograd.primitive import Numeric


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


def is_tracked(x: Numeric) -> bool:
    """Whether `x` is a node through which a gradient flows."""
    return isinstance(x, Node) and x.requires_grad


def is_node(x: Numeric) -> bool:
    """Whether `x` is a node, and not just standing in for a plain number under `jit`."""
    tracer = current_mode().tracer
    return isinstance(x, Node) and (tracer is None or not tracer.is_stand_in(x))
