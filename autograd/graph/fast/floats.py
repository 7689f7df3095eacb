"""`chain_rule`, written out for a node of floats, which has no settings and no broadcasting."""

from __future__ import annotations

from typing import Any

from autograd.base.symbolic import Numeric
from autograd.graph.backward import Grads, chain_rule

FLOATS: set[type] = {float}  # `jit` adds its stand-in


def quick_chain_rule(node: Any, g: Numeric, grads: Grads) -> None:
    op, out, values = node.op, node.out, node.values
    if type(g) not in FLOATS or type(out) not in FLOATS or op.scalar is None:
        chain_rule(node, g, grads)
    elif op.variadic:
        for source, share in zip(node.sources, op.rules[0](g, out, *values)):  # noqa: B905
            if source in grads:
                so_far = grads[source]
                grads[source] = share if so_far is None else so_far + share
    elif len(values) == 2:
        (first, second), (x, y) = node.sources, values
        if first in grads:
            share, so_far = op.rules[0](g, out, x, y), grads[first]
            grads[first] = share if so_far is None else so_far + share
        if second in grads:
            share, so_far = op.rules[1](g, out, x, y), grads[second]
            grads[second] = share if so_far is None else so_far + share
    elif len(values) == 1 and (source := node.sources[0]) in grads:
        share, so_far = op.rules[0](g, out, values[0]), grads[source]
        grads[source] = share if so_far is None else so_far + share
    else:
        chain_rule(node, g, grads)
