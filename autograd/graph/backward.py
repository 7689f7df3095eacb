"""The backward walk: the chain rule, applied from the result back to the leaves.

If a node x is an input of y, then y sends it a *share*, ∂root/∂y · ∂y/∂x, and the gradient of x is
the sum of all the shares that it receives. A node is younger than its inputs. So a walk from the
youngest node to the oldest reaches each one only after all its shares have arrived.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, TypeAlias

from autograd.base.symbolic import Numeric
from autograd.graph.versions import REASSIGNED, mend_edges
from autograd.ops.unbroadcast import fitted

Nodes: TypeAlias = list[Any]
Grads: TypeAlias = dict[Any, Numeric]  # each node that needs a gradient; None until a share arrives
Send: TypeAlias = Callable[[Any, Numeric, Grads], None]
serial = attrgetter("_serial")


def youngest_first(roots: Iterable[Any], since: int = 0) -> tuple[Nodes, Nodes]:
    """The graph behind `roots`: its inner nodes, youngest first, and its leaves.

    `backward()` needs no `since`. `grad` uses it to stop at nodes that were made before its call.
    """
    found = list(roots)
    if REASSIGNED:  # only after a `y[i] = v`; skip this on a first reading
        mend_edges(found, since)
    seen = {None, *found}  # None stands for a constant input
    inner, leaves = [], []
    for node in found:  # the list grows as we go
        if node.op is None or not node.requires_grad or node._serial < since:
            leaves.append(node)
            continue
        inner.append(node)
        for source in node.sources:
            if source not in seen:
                seen.add(source)
                found.append(source)
    inner.sort(key=serial, reverse=True)
    return inner, leaves


def chain_rule(node: Any, g: Numeric, grads: Grads) -> None:
    """Send each input of the node its share of `g`, the node's own gradient.

    For speed, a plain pass runs a twin of this on floats: see fast/floats.py.
    """
    op, numbers, params = node.op, (g, node.out, *node.values), node.params
    # An op with any number of inputs, such as a sum, has one rule that gives all the shares.
    shares = op.rules[0](*numbers, **params) if op.variadic else None
    for position, source in enumerate(node.sources):
        if source in grads:  # constants and frozen leaves are not
            share = shares[position] if shares else op.rules[position](*numbers, **params)
            if type(share) is not float:  # for arrays, undo any broadcasting
                share = fitted(share, node.values[position])
            so_far = grads[source]
            grads[source] = share if so_far is None else so_far + share


def walk(inner: Nodes, grads: Grads, send: Send = chain_rule) -> None:
    """Fill in `grads`, given that of the root. The stepper passes a `send` that takes notes."""
    for node in inner:
        if (g := grads[node]) is not None:
            send(node, g, grads)
