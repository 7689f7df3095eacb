"""The backward walk: the chain rule, applied from the output back to the leaves.

Every node has a serial number, and is younger than its inputs. So going from the youngest node to
the oldest visits each one only after all its consumers have sent it their share of the gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from autograd.edges import Edges, has_nan
from autograd.mode import current_mode, quiet
from autograd.primitive import Numeric
from autograd.selection import Selected

if TYPE_CHECKING:
    from autograd.node import Node

NOTHING = float("0")  # the gradient of a node that has received no share yet, told by identity
Send = Callable[["Node", Numeric], Iterable[tuple["Node | None", Numeric]]]
_serial = attrgetter("_serial")
_selects = attrgetter("op.selects")


def sort(roots: Iterable[Node], since: int = 0) -> tuple[list[Node], list[Node]]:
    """The graph behind `roots`: its inner nodes, youngest first, and its leaves.

    A node older than the serial number `since` counts as a leaf.
    """
    found = list(roots)
    seen = {None, *found}  # None stands for a constant input
    inner, leaves = [], []
    for node in found:  # the list grows as we go
        if node.op is None or node._serial < since:
            leaves.append(node)
            continue
        inner.append(node)
        first = node._first
        if type(first) is not tuple:
            first = first, node._second
        elif seen.issuperset(first):
            continue  # as for most neurons, which share their weights and inputs with others
        for source in first:
            if source not in seen:
                seen.add(source)
                found.append(source)
    inner.sort(key=_serial, reverse=True)
    return inner, leaves


def walk(order: list[Node], grads: dict[Any, Numeric], send: Send, shortcut: bool) -> None:
    """Pass each node's gradient on to its inputs. `send(node, g)` yields (input, share) pairs."""
    node: Any
    for node in order:
        g = grads[node]
        if shortcut and type(g) is float and type(node._first) is not tuple:
            # The same step for one or two floats, without building a list of pairs.
            rules, first, second, x, y = node.op.rules, node._first, node._second, node._x, node._y
            if y is None:
                grads[first] += rules[0](g, node._data, x)
                continue
            if first is not None:
                grads[first] += rules[0](g, node._data, x, y)
            if second is not None:
                grads[second] += rules[1](g, node._data, x, y)
        elif g is NOTHING:
            continue
        elif shortcut and type(g) is float and node.op.variadic and node.op.scalar:
            # And for many floats, as in a neuron's dot product. `strict` would cost a tenth.
            for source, share in zip(node._first, node.op.rules[0](g, *node._x)):  # noqa: B905
                grads[source] += share
        else:
            for source, share in send(node, g):
                so_far = grads[source]
                grads[source] = share if so_far is NOTHING else so_far + share


def gradients(
    seeds: dict[Node, Numeric],
    order: list[Node],
    leaves: list[Node],
    *,
    wanted: Container[Node] | None = None,
    as_nodes: bool = False,
    edges: type[Edges] = Edges,
) -> dict[Any, Numeric]:
    """The gradient of every node in a sorted graph, given those of its roots in `seeds`.

    With `as_nodes` the rules run on nodes, so the result can be differentiated again. `wanted`
    limits the nodes that need a gradient. A subclass of `Edges` can watch or change each step.

    The first pass is the plain chain rule. Only if it ends in a NaN does a careful pass follow,
    in which unselected entries stay zero. A graph that is built for a higher derivative is careful
    from the start, since its NaN might only appear at the next order.
    """
    mode = current_mode()
    builds_graph = as_nodes and mode.recording
    if mode.tracer is None:
        return _passes(seeds, order, leaves, wanted, as_nodes, builds_graph, edges)
    with mode.tracer.backward(order):
        return _passes(seeds, order, leaves, wanted, True, builds_graph, edges)


def _passes(
    seeds: dict[Node, Numeric],
    order: list[Node],
    leaves: list[Node],
    wanted: Container[Node] | None,
    as_nodes: bool,
    builds_graph: bool,
    edges: type[Edges],
) -> dict[Any, Numeric]:
    blank = dict.fromkeys([None, *order, *leaves], NOTHING)
    masked = Selected in map(type, seeds.values())

    def run(start: dict[Node, Numeric], careful: bool) -> dict[Any, Numeric]:
        grads = blank | start
        send = edges(wanted, as_nodes, careful).send
        if as_nodes:
            walk(order, grads, send, False)
        else:
            quiet().run(walk, order, grads, send, edges is Edges and not careful)
        return grads

    try:
        plain = {root: _value(seed) for root, seed in seeds.items()} if masked else seeds
        if not (masked or any(map(_selects, order))):
            return run(plain, False)
        if not builds_graph:
            grads = run(plain, False)
            if not has_nan([grads[leaf] for leaf in leaves]):
                return grads
    except ZeroDivisionError:  # Python's floats raise where IEEE has an answer
        pass
    marked = {root: s if type(s) is Selected else Selected(s) for root, s in seeds.items()}
    return {node: _value(g) for node, g in run(marked, True).items()}


def _value(g: Numeric) -> Numeric:
    return g.value if type(g) is Selected else g
