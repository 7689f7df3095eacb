"""Read and replace a node's numbers without the copies that `.data` and `.grad` make.

For optimizers and layers with running statistics. The arrays are shared with the graph, so they
must never be written to. They take the same operators and NumPy functions when they are stand-ins,
so one update rule serves the eager and the compiled step.
"""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from autograd.base.hooks import Field, read, write
from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric, Symbolic, has_derivative
from autograd.graph.node import Node

_GETTERS = {field: attrgetter(field) for field in ("_current", "_grad")}


def data_of(x: Numeric) -> Numeric:
    """The numbers of a node, read-only and with no derivative. Plain numbers stay as they are."""
    return x._settled()._detached() if isinstance(x, Symbolic) else x


def grad_of(node: Node) -> Numeric:
    """The node's gradient, read-only, or None if it has received none since it was cleared."""
    return read(node, "_grad")


def assign(node: Node, data: Numeric) -> None:
    """Give a leaf new data: a float for a `Value`, a never-changing array for a `Tensor`."""
    while isinstance(data, Symbolic) and data._level >= 0:
        data = data._without_level()
    write(node, "_current", data)


def assign_all(writes: Iterable[tuple[Node, Numeric]]) -> None:
    """`assign` for many (leaf, data) pairs."""
    mode = current_mode()
    is_watched = mode.on_write is not None or not mode.plain
    for node, data in writes:
        if is_watched:
            assign(node, data)
        else:
            node._current = data


def fields_of(nodes: Iterable[Node], field: Field) -> list[Numeric]:
    """`data_of` or `grad_of` for many nodes."""
    if current_mode().plain:
        return list(map(_GETTERS[field], nodes))
    return [read(node, field) for node in nodes]


def is_tracked(x: Any) -> bool:
    """Whether `x` is a node through which a gradient flows."""
    return isinstance(x, Node) and has_derivative(x)
