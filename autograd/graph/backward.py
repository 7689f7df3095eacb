"""The backward walk: the chain rule, applied from the output back to the leaves.

Every node has a serial number, and is younger than its inputs. So going from the youngest node to
the oldest visits each one only after all its consumers have sent it their share of the gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from autograd.base.mode import current_mode, quiet
from autograd.base.primitive import Numeric
from autograd.graph.edges import Edges, chooses, needs_care
from autograd.graph.pieces import Piece, gathered
from autograd.graph.selection import Selected

if TYPE_CHECKING:
    from autograd.graph.node import Node

NOTHING = float("0")  # the gradient of a node that has received no share yet, told by identity
Send = Callable[["Node", Numeric], Iterable[tuple["Node | None", Numeric]]]
_serial = attrgetter("_serial")
_PLAIN = Edges(None, as_nodes=False, careful=False)


def sort(
    roots: Iterable[Node], since: int = 0, blank: dict[Any, Numeric] | None = None
) -> tuple[list[Node], list[Node]]:
    """The graph behind `roots`: its inner nodes, youngest first, and its leaves.

    A node older than the serial number `since` counts as a leaf. `blank` receives an entry for
    each node, ready for its gradient.
    """
    found = list(roots)
    blank = {} if blank is None else blank
    blank[None] = NOTHING  # None stands for a constant input
    for root in found:
        blank[root] = NOTHING
    inner, leaves = [], []
    for node in found:  # the list grows as we go
        if node.op is None or (since and node._serial < since):
            leaves.append(node)
            continue
        inner.append(node)
        if type(first := node._first) is tuple:
            for source in first:
                if source not in blank:
                    blank[source] = NOTHING
                    found.append(source)
            continue
        if first not in blank:
            blank[first] = NOTHING
            found.append(first)
        if (second := node._second) not in blank:
            blank[second] = NOTHING
            found.append(second)
    inner.sort(key=_serial, reverse=True)
    return inner, leaves


def walk(order: list[Node], grads: dict[Any, Numeric], send: Send, shortcut: bool) -> None:
    """Pass each node's gradient on to its inputs. `send(node, g)` yields (input, share) pairs."""
    node: Any
    pieces: dict[Any, list[Piece]] = {}
    for node in order:
        g, y = grads[node], node._y
        if shortcut and type(g) is float and type(y) is not dict:
            # The same step for one or two floats, without building a list of pairs.
            rules = node.op.rules
            if y is None:
                grads[node._first] += rules[0](g, node._data, node._x)
                continue
            if node._first is not None:
                grads[node._first] += rules[0](g, node._data, node._x, y)
            if node._second is not None:
                grads[node._second] += rules[1](g, node._data, node._x, y)
            continue
        if node in pieces:
            g = grads[node] = g + gathered(pieces.pop(node))
        if g is NOTHING:
            continue
        if shortcut and type(g) is float and node.op.variadic and node.op.scalar:
            # And for many floats, as in a neuron's dot product. `strict` would cost a tenth.
            for source, share in zip(node._first, node.op.rules[0](g, *node._x)):  # noqa: B905
                grads[source] += share
        else:
            for source, share in send(node, g):
                if type(share) is Piece:
                    pieces.setdefault(source, []).append(share)
                else:
                    so_far = grads[source]
                    grads[source] = share if so_far is NOTHING else so_far + share
    for leaf in pieces:
        grads[leaf] = grads[leaf] + gathered(pieces[leaf])


def backpropagate(root: Node, seed: Numeric) -> tuple[list[Node], list[Node], dict[Any, Numeric]]:
    """Sort and walk from one root, outside any trace. Gives inner nodes, leaves and gradients."""
    grads: dict[Any, Numeric] = {}
    seeds = {root: seed}
    order, leaves = sort(seeds, 0, grads)
    grads[root] = seed
    try:
        quiet().run(walk, order, grads, _PLAIN.send, True)
        if not needs_care(grads, leaves, seeds, order):
            return order, leaves, grads
    except ZeroDivisionError:
        pass
    return order, leaves, _careful_pass(seeds, order, leaves, Edges(None, False, True))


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
        return _passes(seeds, order, leaves, edges, wanted, as_nodes, builds_graph)
    with mode.tracer.backward(order):
        return _passes(seeds, order, leaves, edges, wanted, True, builds_graph)


def _passes(
    seeds: dict[Node, Numeric],
    order: list[Node],
    leaves: list[Node],
    edges: type[Edges],
    wanted: Container[Node] | None,
    as_nodes: bool,
    builds_graph: bool,
) -> dict[Any, Numeric]:
    if not (builds_graph and chooses(seeds, order)):
        grads = dict.fromkeys(order + leaves, NOTHING)
        for root, seed in seeds.items():
            grads[root] = seed.value if type(seed) is Selected else seed
        try:
            _run(order, grads, edges(wanted, as_nodes, False))
            if not needs_care(grads, leaves, seeds, order):
                return grads
        except ZeroDivisionError:  # Python's floats raise where IEEE has an answer
            pass
    return _careful_pass(seeds, order, leaves, edges(wanted, as_nodes, True))


def _careful_pass(
    seeds: dict[Node, Numeric], order: list[Node], leaves: list[Node], edges: Edges
) -> dict[Any, Numeric]:
    grads: dict[Any, Numeric] = dict.fromkeys(order + leaves, NOTHING)
    grads |= {root: s if type(s) is Selected else Selected(s) for root, s in seeds.items()}
    _run(order, grads, edges)
    return {node: g.value if type(g) is Selected else g for node, g in grads.items()}


def _run(order: list[Node], grads: dict[Any, Numeric], edges: Edges) -> None:
    grads[None] = NOTHING  # where the shares of a variadic op's constants go
    if edges.as_nodes:
        walk(order, grads, edges.send, False)
    else:
        quiet().run(walk, order, grads, edges.send, edges.direct)
