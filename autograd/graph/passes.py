"""A whole backward pass: the walk, and if it ends in a NaN, a careful one with masks."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.hooks import read, run_rules
from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric, Symbolic, has_derivative, innermost, shape_of
from autograd.graph.backward import Grads, Nodes, Send, chain_rule, walk
from autograd.graph.fast.floats import quick_chain_rule
from autograd.graph.fast.pieces import Pieces, whole
from autograd.graph.recording import parts_of
from autograd.graph.zeros.marks import Marked, all_of, ieee, marks_of
from autograd.graph.zeros.masks import Selected, any_of, unmasked
from autograd.ops import linalg, logic
from autograd.ops.elementwise import where
from autograd.ops.kernels import sum_of_squares


class Record(NamedTuple):
    """What `chain_rule` reads of a node, so that it can be given other numbers. `node` is that."""

    op: Any
    sources: Sequence[Any]
    out: Any
    values: Sequence[Any]
    params: dict[str, Any]
    node: Any


def record_of(node: Any, as_nodes: bool = False, careful: bool = False) -> Record:
    """With `as_nodes` its numbers are nodes, so that its rules build a graph."""
    out, values = node.out, node.values
    if as_nodes:
        out = parts_of(node) if type(out) is tuple else node
        values = list(map(_unchanged, node.sources, values))
    elif careful and type(out) is float:
        out, values = ieee(out), list(map(ieee, values))
    return Record(node.op, node.sources, out, values, node.params, getattr(node, "node", node))


def _unchanged(source: Any, value: Any) -> Numeric:
    """An input as a node. It must still hold what was recorded."""
    if source is None:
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
    """What `chain_rule` sends along each edge of a node or a `Record`, by the input's position."""
    shares: Grads = dict.fromkeys(receivers(node) if positions is None else positions)
    record = record_of(node, careful=type(g) is Selected)
    with np.errstate(all="ignore"):
        chain_rule(record._replace(sources=range(len(node.sources))), whole(g), shares)
        return {position: whole(share) for position, share in shares.items()}


def add_share(grads: Grads, source: Any, share: Numeric) -> None:
    grads[source] = share if grads[source] is None else grads[source] + share


def gradients(
    seeds: Grads, inner: Nodes, leaves: Nodes, as_nodes: bool = False, send: Send | None = None
) -> Grads:
    """The gradient of every node in a sorted graph, given those of its roots in `seeds`.

    With `as_nodes` the rules run on nodes, so the result can be differentiated again. Another
    `send` can watch or change each step, and gets a `Record` unless the pass is a plain one.
    With `chain_rule` itself, only the leaves' gradients are wanted; see `with_constants`.
    """
    grads = dict.fromkeys(inner)
    for leaf in leaves:
        if leaf.requires_grad:
            grads[leaf] = None
    return run_rules(_passes, inner, as_nodes, grads, seeds, leaves, as_nodes, send)  # type: ignore[no-any-return]


def _passes(
    inner: Nodes, grads: Grads, seeds: Grads, leaves: Nodes, as_nodes: bool, send: Send | None
) -> Grads:
    for root, seed in seeds.items():
        grads[root] = seed.value if type(seed) is Selected else seed
    try:
        if as_nodes:
            step = send or chain_rule
            walk(inner, grads, lambda node, g, grads: step(record_of(node, True), g, grads))
        else:
            walk(inner, grads, quick_chain_rule if send is None or send is chain_rule else send)
        if Pieces in map(type, grads.values()):
            grads = {node: whole(g) for node, g in grads.items()}
        if not has_nan(map(grads.get, leaves)):
            return grads
    except (ZeroDivisionError, OverflowError):  # Python's floats raise where IEEE has an answer
        pass
    grads = dict.fromkeys(grads)
    grads |= {root: g if type(g) is Selected else Selected(g) for root, g in seeds.items()}
    send = send or (chain_rule if as_nodes else with_constants(seeds))
    walk(inner, grads, careful(seeds, as_nodes, send))
    grads = {node: unmasked(whole(g)) for node, g in grads.items()}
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
    roots: Iterable[Any], as_nodes: bool = False, send: Send = chain_rule, known: Any = ()
) -> Send:
    """The step of a walk on `Selected` gradients, in which the zeros of `zeros/` stay zero."""
    marks = marks_of(roots, known)

    def step(node: Any, g: Numeric, grads: Grads) -> None:
        if type(node.out) is not tuple:
            g = whole(g)
            g = g if type(g) is Selected else Selected(g)  # a user's rule may ignore its g
            saturated = all_of(marks[node].tame, logic.equal(g.value, 0.0))
            passes_on = all_of(marks[node].varies, logic.equal(saturated, False))
            g = g if passes_on is True else where(passes_on, g, 0.0)
        send(record_of(node, as_nodes, careful=True), g, grads)

    return step


def with_constants(roots: Iterable[Any], watch: Callable[..., None] | None = None) -> Send:
    """`chain_rule`, that also serves the inner nodes that cannot vary in a careful pass.

    No leaf needs their gradients, but `.grad` and pictures show them: in 3 · √relu(−1), that of the
    square root is 3. `watch(node, g, its shares by position)` is told of each step.
    """
    marks = functools.cache(lambda: marks_of(roots))

    def send(record: Any, g: Numeric, grads: Grads) -> None:
        node, shares = getattr(record, "node", record), shares_of(record, g := whole(g))
        if type(g) is Selected and (arrived := whole(grads[node])) is not g:
            constant = [i for i in shares if type(marks().get(node.sources[i])) is Marked]
            for position, full in shares_of(record, arrived, constant).items():
                kept = any_of([marks()[node.sources[position]].varies, logic.isnan(unmasked(full))])
                shares[position] = where(kept, shares[position], full)
        if watch is not None:
            watch(node, g, shares)
        for position, share in shares.items():
            add_share(grads, node.sources[position], share)

    return send


def has_nan(numbers: Iterable[Numeric]) -> bool:
    """Whether there is a NaN, in any example of a batch. Under `jit` the answer is one guard."""
    unknown = []
    for x in numbers:
        if type(x) is float:
            if x != x:
                return True
        elif isinstance(x := innermost(x), Symbolic):
            unknown.append(logic.any_true(logic.isnan(x)) if shape_of(x) else logic.isnan(x))
        elif x is not None and math.isnan(x if type(x) is float else sum_of_squares(x)):
            return True  # a sum of squares is NaN only if an entry is, and takes one pass
    return bool(unknown and any_of(unknown))
