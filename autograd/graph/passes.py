"""A whole backward pass: the walk, and if it ends in a NaN, a careful one with masks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.hooks import read, runs_rules
from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric, Symbolic, has_derivative
from autograd.graph.backward import Grads, Nodes, Step, chain_rule, plain_pass, walk
from autograd.graph.recording import parts_of
from autograd.graph.zeros.marks import Marked, all_of, ieee, marks_of
from autograd.graph.zeros.masks import Selected, any_of, unmasked
from autograd.graph.zeros.nans import has_nan
from autograd.ops import linalg, logic
from autograd.ops.elementwise import where
from autograd.ops.pieces import whole


class Application(NamedTuple):
    """An op applied to inputs: what `chain_rule` reads of `node`, open to other numbers."""

    op: Any
    sources: Sequence[Any]
    out: Any
    values: tuple[Numeric, ...]
    params: dict[str, Any]
    node: Any


def application_of(node: Any, as_nodes: bool = False, careful: bool = False) -> Application:
    """With `as_nodes` its numbers are nodes, so that its rules build a graph."""
    out, values = node.out, node.values
    if as_nodes:
        out = parts_of(node) if type(out) is tuple else node
        values = tuple(map(_unchanged, node.sources, values))
    elif careful and type(out) is float:
        out, values = ieee(out), tuple(map(ieee, values))
    return Application(node.op, node.sources, out, values, node.params, getattr(node, "node", node))


def _unchanged(source: Any, value: Any) -> Numeric:
    """An input as a node. It must still hold what was recorded."""
    if source is None or not source.requires_grad:
        return value
    now = read(source, "_current")
    if getattr(now, "term", now) is not getattr(value, "term", value) and (
        isinstance(now, Symbolic) or not np.array_equal(now, value, equal_nan=True)
    ):
        raise RuntimeError(
            f"{source!r} changed after it was used, so a graph of its derivative would be wrong; "
            "compute the result again from the new data"
        )
    return source


def receivers(node: Any) -> list[int]:
    """The positions of the inputs to which a node sends a share."""
    return [position for position, source in enumerate(node.sources) if has_derivative(source)]


def shares_of(node: Any, g: Numeric, positions: Iterable[int] | None = None) -> dict[int, Numeric]:
    """What `chain_rule` sends along each edge of a node or an `Application`, by position."""
    shares: Grads = dict.fromkeys(receivers(node) if positions is None else positions)
    applied = application_of(node, careful=type(g) is Selected)
    with np.errstate(all="ignore"):
        chain_rule(applied._replace(sources=range(len(node.sources))), g, shares)
        return {position: whole(share) for position, share in shares.items()}


def add_share(grads: Grads, source: Any, share: Numeric) -> None:
    grads[source] = share if grads[source] is None else grads[source] + share


def gradients(
    seeds: Grads,
    inner: Nodes,
    leaves: Nodes,
    step: Step = chain_rule,
    as_nodes: bool = False,
    every_node: bool = False,
) -> Grads:
    """The gradients in a sorted graph, given those of its roots in `seeds`, which may be masked.

    Another `step` can watch or change the walk. It gets an `Application`, except in a plain pass.
    With `as_nodes` the rules run on nodes, so the result can be differentiated again.
    """

    def on_nodes(node: Any, g: Numeric, grads: Grads) -> None:
        step(application_of(node, as_nodes=True), g, grads)

    bare = {root: unmasked(seed) for root, seed in seeds.items()}
    grads = plain_pass(bare, inner, leaves, on_nodes if as_nodes else step)
    return (
        careful_pass(seeds, inner, leaves, step, as_nodes, every_node) if grads is None else grads
    )


@runs_rules
def careful_pass(
    seeds: Grads,
    inner: Nodes,
    leaves: Nodes,
    step: Step = chain_rule,
    as_nodes: bool = False,
    every_node: bool = False,
) -> Grads:
    """The walk with masks. It serves the leaves, or `every_node`, as `with_constants` explains."""
    masked = {root: g if type(g) is Selected else Selected(g) for root, g in seeds.items()}
    step = careful(seeds, as_nodes, with_constants(seeds) if every_node else step)
    grads = {node: unmasked(g) for node, g in walk(masked, inner, leaves, step).items()}
    confirm_nans(inner, map(grads.get, leaves))
    return grads


def confirm_nans(inner: Nodes, numbers: Iterable[Numeric]) -> None:
    """Raise if a NaN comes from a compiled loop, and may be false, or from a degenerate matrix."""
    suspects = [node for node in inner if node.op.hides_zeros or node.op in linalg.DECOMPOSITIONS]
    for node in suspects if suspects and has_nan(numbers) else ():
        if node.op.hides_zeros:  # an uncompiled call will tell
            raise current_mode().tracer.refusal("a derivative through a loop has a NaN")
        linalg.refuse_degenerate(node.op, node.out)


def careful(
    roots: Iterable[Any], as_nodes: bool = False, step: Step = chain_rule, known: Any = ()
) -> Step:
    """The step of a walk on `Selected` gradients, in which the zeros of `zeros/` stay zero."""
    marks = marks_of(roots, known)

    def masking(node: Any, g: Numeric, grads: Grads) -> None:
        if type(node.out) is not tuple:
            g = g if type(g) is Selected else Selected(g)  # a user's rule may ignore its g
            saturated = all_of(marks[node].overflowed, logic.equal(g.value, 0.0))
            g = marks[node].passing(g, all_of(marks[node].varies, logic.equal(saturated, False)))
        step(application_of(node, as_nodes, careful=True), g, grads)

    return masking


def with_constants(roots: Iterable[Any], watch: Callable[..., None] | None = None) -> Step:
    """`chain_rule`, that also serves the inner nodes that cannot vary in a careful pass.

    No leaf needs their gradients, but `.grad` and pictures show them: in 3 · √relu(−1), that of the
    square root is 3. `watch(node, g, its shares by position)` is told of each step.
    """
    marks = functools.cache(lambda: marks_of(roots))

    def step(applied: Any, g: Numeric, grads: Grads) -> None:
        node, shares = getattr(applied, "node", applied), shares_of(applied, g)
        if type(g) is Selected and (arrived := grads[node]) is not g:
            constant = [i for i in shares if type(marks().get(node.sources[i])) is Marked]
            for position, full in shares_of(applied, arrived, constant).items():
                kept = any_of([marks()[node.sources[position]].varies, logic.isnan(unmasked(full))])
                shares[position] = where(kept, shares[position], full)
        if watch is not None:
            watch(node, g, shares)
        for position, share in shares.items():
            add_share(grads, node.sources[position], share)

    return step
