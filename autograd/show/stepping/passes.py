"""Take notes of the engine's real walks, backward and in forward mode, and make steps of them."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.base.mode import quiet
from autograd.base.primitive import Numeric, Primitive
from autograd.base.text import number
from autograd.graph.node import Node
from autograd.graph.recording import part
from autograd.graph.zeros.masks import Selected
from autograd.show.formulas.formula import Formula, as_formula, derive
from autograd.show.formulas.textbook import BY_NAME, textbook
from autograd.show.pictures.graph import NamedGraph, has_parts, is_scalar_edge, plain, sent
from autograd.show.stepping.steps import Step
from autograd.transforms.tangents import push_forward, tangent

Derivatives = dict[Node, Numeric]


def backward_steps(graph: NamedGraph, seed: Any) -> tuple[list[Step], Derivatives]:
    """All the steps of backpropagation, and the gradient of every node."""
    root, sends = graph.root, list[tuple[Node, Numeric, dict[int, Numeric]]]()
    top = graph.name(root) if seed is None else graph.free_letter("LJE")

    def watched(node: Node, g: Numeric, shares: dict[int, Numeric]) -> None:
        if node is root:
            sends.clear()  # a pass that ends in a NaN is done again, and only the last one counts
        sends.append((node, g, shares))

    grads = graph.gradients(seed, watched)
    steps = [Step("inputs", graph, top, root)]
    steps += [Step("forward", graph, top, x) for x in graph.inner if x not in graph.inlined]
    steps.append(Step("seed", graph, top, root, total=grads[root]))
    totals: Derivatives = {}
    for node, g, shares in sends:
        if node.op is part or node in graph.inlined:
            continue
        for position, share in shares.items():
            step = Step("backward", graph, top, node, node.sources[position], position)
            step.receiver, step.share = step.source, plain(share)
            while (via := step.receiver) in graph.inlined:
                step.receiver, step.share = via.sources[0], plain(sent(via, step.share)[0])
            if has_parts(node):
                results = graph.parts[node].items()
                step.senders = {x: plain(g[place]) for place, x in results if g[place] is not None}
                step.upstream = tuple(step.senders.values())
            else:
                step.senders = {node: plain(grads[node])}  # `g` is what it passes on of that
                step.upstream = step.senders[node]
            steps.append(_completed(step, totals))
            step.notes += _selections(step, g, share)
    leaves = {leaf: grads[leaf] for leaf in graph.leaves if leaf in grads}
    return [*steps, Step("result", graph, top, root, grads=leaves)], grads


def forward_steps(graph: NamedGraph, wrt: Node, seed: Any) -> tuple[list[Step], Derivatives]:
    """All the steps of forward mode, and the derivative of each node that depends on `wrt`."""
    root, top = graph.root, graph.name(wrt) if seed is None else graph.free_letter("tsτ")
    if seed is None and np.size(wrt._current) != 1:
        raise ValueError(
            f"forward mode follows one direction at a time, and {graph.name(wrt)} has "
            f"{wrt.size} numbers: pass seed=, an array of shape {wrt.shape}"
        )
    arrivals: dict[Node, Any] = {}
    later = [node for node in graph.order if node._serial > wrt._serial]
    found = push_forward(
        {wrt: wrt.seed(seed)}, later, [root], watch=lambda x, given, _: arrivals.update({x: given})
    )
    tangents = {x: plain(t) for x, t in found.items() if t is not None and not has_parts(x)}
    if root not in tangents:
        raise ValueError(f"no derivative flows from {graph.name(wrt)} to {graph.name(root)}")

    def new(phase: Any, node: Node, **fields: Any) -> Step:
        return Step(phase, graph, top, node, is_forward_mode=True, **fields)

    steps, totals = [new("inputs", root)], dict[Node, Numeric]()
    for receiver in (x for x in graph.nodes if x not in graph.inlined):
        steps += [new("forward", receiver)] * (receiver.op is not None)
        if receiver is wrt:
            steps.append(new("seed", wrt, total=tangents[wrt]))
        elif receiver in tangents:
            node = receiver.sources[0] if receiver.op is part else receiver
            edges = [(i, t) for i, t in enumerate(arrivals[node]) if t is not None]
            for position, t in edges:
                source = node.sources[position]
                step = new("tangent", node, source=source, position=position, receiver=receiver)
                step.upstream = step.senders[source] = tangents[source]
                alone = (
                    _pushed(step, node.op, t, node.out, node.values)
                    if edges[1:]
                    else found[receiver]
                )
                step.share = plain(alone)
                steps.append(_completed(step, totals))
            steps[-1].total = tangents[receiver]
    return [*steps, new("result", root, grads={root: tangents[root]})], tangents


def _pushed(step: Step, op: Any, t: Numeric, out: Any, values: Any) -> Numeric:
    """The receiver's tangent if only the step's input had one, which is `t`."""
    node: Any = step.node
    given = [t if position == step.position else None for position in range(len(values))]
    with np.errstate(all="ignore"):
        found = tangent(op, given, out, values, node.params)
    if has_parts(node):
        found = found[step.receiver.params["place"]]
    return np.zeros_like(step.receiver._current) if found is None else found


def _completed(step: Step, totals: Derivatives) -> Step:
    """Add the running total, the formula, and the conventions that it follows."""
    node: Any = step.node
    step.before = totals.get(step.receiver)
    added = (
        step.share if step.before is None else plain(quiet().run(np.add, step.before, step.share))
    )
    step.total = totals[step.receiver] = added
    if is_scalar_edge(node, step.position):
        step.slope = float(sent(node)[step.position].value)
    step.rule = quiet().run(_rule, step)
    step.notes = list(_conventions(step))
    return step


def _rule(step: Step) -> Formula:
    """A textbook's rule if that gives the engine's number, else the row's own, else its name."""
    op: Any = step.node.op
    is_tangent = step.is_forward_mode and step.slope is None
    written = _forward_rule if is_tangent else _backward_rule
    # A rule may call a library that is absent or, if it is a user's, that runs on numbers only.
    with contextlib.suppress(Exception):
        familiar = textbook(step.graph.definition(step.node), step.position, is_tangent)
        if familiar and _agrees(rule := written(step, familiar), step):
            return rule
    with contextlib.suppress(Exception):
        if op.custom or op.name not in BY_NAME:
            return written(step, op)
    return step.named_rule()


def _agrees(rule: Formula, step: Step) -> bool:
    if step.slope is not None:
        return bool(np.isclose(rule.value, step.slope, 1e-4, 0))
    noise = 1e-6 * max(np.max(np.abs(x), initial=0) for x in (step.share, step.upstream))
    return bool(np.isfinite(noise)) and np.allclose(rule.value, step.share, 1e-4, noise)


def _backward_rule(step: Any, op: Primitive) -> Formula:
    graph, node, via = step.graph, step.node, step.source
    if has_parts(node):
        parts = [graph.parts[node].get(place) for place in range(len(node.out))]
        g: Any = tuple(step.arriving.get(x) for x in parts)
    else:
        g = step.arriving[node] if step.slope is None else Formula(1.0)
    definition = graph.definition(node)
    definition.op = op
    (rule,) = derive(definition, graph.symbol(node), g, [step.position])
    while via in graph.inlined:
        rule, via = derive(graph.definition(via), None, rule, [0])[0], via.sources[0]
    return rule


def _forward_rule(step: Step, op: Primitive) -> Formula:
    (t,) = step.arriving.values()
    args = [x.value if x.is_constant else x for x in step.graph.definition(step.node).args]
    op = copy.copy(op)
    op.composite = op.is_derived  # a row's own rule reads better than the inside of its kernel
    return as_formula(_pushed(step, op, t, step.graph.symbol(step.node), args))


def _kinks(node: Any) -> Any:
    return np.asarray(node.op.kink(*node.values, **node.params) if node.op.kink else False)


def _conventions(step: Any) -> Iterator[str]:
    """Say so wherever the share is more than a plain derivative."""
    node, op = step.node, step.node.op
    if (uses := sum(x is step.source for x in node.sources)) > 1:
        times = "twice" if uses == 2 else f"{uses} times"
        name, source = step.name(node), step.name(step.source)
        yield f"{name} takes {source} {times}, and each edge sends a share of its own."
    if op.custom and step.slope is not None:
        product = float(step.upstream) * step.slope
        if step.share and abs(product - step.share) > 1e-5 * abs(product):
            yield f"The rule of {op.name} does not return g times a slope, so this is no product."
    if (kinks := _kinks(node)).any():
        place = f"at {kinks.sum()} of {kinks.size} entries" if kinks.size > 1 else "here"
        slope = (
            "its rule picks a slope" if step.slope is None else f"the slope is {number(step.slope)}"
        )
        choice = op.convention or slope
        yield f"A kink: {op.name} has no derivative {place}. By convention, {choice}."


def _selections(step: Any, g: Numeric, share: Numeric) -> list[str]:
    """Say where a backward step sends an exact 0 because something was not selected."""
    node, op = step.node, step.node.op
    name, source = step.name(node), step.name(step.source)
    if type(g) is Selected and np.any(np.where(g.live, 0.0, step.upstream)):
        lost_infinity = np.isfinite(step.share).all() and not np.isfinite(step.upstream).all()
        if np.all(getattr(share, "live", True)) and not lost_infinity:
            return []
        which = f"Where {name}" if np.ndim(step.upstream) else f"Since {name}"
        return [f"{which} stays the same when the inputs move, it sends 0, whatever its slope."]
    if type(g) is Selected and not np.any(g.live):
        return [f"{name} is on a branch that was not selected: it sends 0, whatever its slope."]
    if type(g) is Selected and not np.all(g.live):
        return [f"The entries of {name} that were not selected send 0, whatever their slope."]
    live = True if has_parts(node) else getattr(sent(node)[step.position], "live", True)
    if np.all(live) or _kinks(node).all():
        return []
    if np.any(live):
        return [f"The entries of {source} that were not selected by {op.name} get exactly 0."]
    if step.rule.is_constant and not step.rule.reasons and op.has_rule(0):
        return [f"{op.name} is flat here, so {source} gets exactly 0."]
    return [f"{source} was not selected by {op.name}, so it gets exactly 0."]
