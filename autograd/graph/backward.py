"""The backward walk: the chain rule, applied from the result back to the leaves.

If a node x is an input of y, then y sends it a *share*, ∂root/∂y · ∂y/∂x, and the gradient of x is
the sum of all the shares that it receives. A node is younger than its inputs. So a walk from the
youngest node to the oldest reaches each one only after all its shares have arrived.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, TypeAlias

from autograd.base.hooks import runs_rules
from autograd.base.symbolic import Numeric
from autograd.graph.zeros.nans import has_nan
from autograd.ops.pieces import Pieces, whole
from autograd.ops.unbroadcast import fitted

Nodes: TypeAlias = list[Any]
Grads: TypeAlias = dict[Any, Numeric]  # each node that needs a gradient; None until a share arrives
Step: TypeAlias = Callable[[Any, Numeric, Grads], None]
serial = attrgetter("_serial")


def youngest_first(roots: Iterable[Any], since: int = 0) -> tuple[Nodes, Nodes]:
    """The graph behind `roots`: its inner nodes, youngest first, and its leaves.

    `backward()` needs no `since`. `grad` uses it to stop at nodes that were made before its call.
    """
    found = list(roots)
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
    """Send each input of the node its share of `g`, the node's own gradient."""
    op, values, params = node.op, node.values, node.params
    numbers = (g, node.out) + values  # noqa: RUF005 - it is quicker than unpacking
    # An op with any number of inputs, such as a sum, has one rule that gives all the shares.
    shares = op.rules[0](*numbers, **params) if op.variadic else None
    for position, source in enumerate(node.sources):
        if source in grads:  # constants and frozen leaves are not
            if shares:
                share = shares[position]
            else:
                rule = op.rules[position]
                share = rule(*numbers, **params) if params else rule(*numbers)
            if type(share) is not float:  # for arrays, undo any broadcasting
                share = fitted(share, values[position])
            so_far = grads[source]
            grads[source] = share if so_far is None else so_far + share


def walk(seeds: Grads, inner: Nodes, leaves: Nodes, step: Step = chain_rule) -> Grads:
    """The gradient of every node, given those of the roots. The stepper's `step` takes notes."""
    tracked = [leaf for leaf in leaves if leaf.requires_grad]
    grads = dict.fromkeys(inner + tracked)
    grads |= seeds
    for node in inner:
        g = grads[node]
        if type(g) is Pieces:  # the shares of x[i], which are put in their places all at once
            g = grads[node] = whole(g)
        if g is not None:
            step(node, g, grads)
    for leaf in tracked:
        if type(grads[leaf]) is Pieces:
            grads[leaf] = whole(grads[leaf])
    return grads


@runs_rules  # with NumPy's warnings off
def plain_pass(seeds: Grads, inner: Nodes, leaves: Nodes, step: Step = chain_rule) -> Grads | None:
    """What `walk` gives, or None if the gradient of a leaf is NaN, or a root has overflowed."""
    try:
        grads = walk(seeds, inner, leaves, step)
    except (ZeroDivisionError, OverflowError):  # Python's floats raise where arrays give ∞ or NaN
        return None
    return None if has_nan(map(grads.get, leaves), seeds) else grads
