"""The steps of a forward and a backward pass. The backward ones are noted from the real walk."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from autograd.base.mode import quiet
from autograd.base.primitive import Numeric
from autograd.base.text import for_print, number
from autograd.graph.fast.pieces import whole
from autograd.graph.node import Node
from autograd.graph.passes import add_share, shares_of
from autograd.graph.zeros.masks import Selected
from autograd.show.formulas.formula import Formula
from autograd.show.formulas.latex import LATEX, aligned
from autograd.show.formulas.notation import MATRICES
from autograd.show.pictures.graph import Graph, is_scalar_edge, sent
from autograd.show.stepping import wording
from autograd.show.stepping.quiz import Question, question_for
from autograd.show.stepping.sums import EntrySum, Sums


@dataclass(eq=False, repr=False)
class Step:
    """One step. It prints as the chain rule in symbols and numbers.

    In a backward step `node` sends `share` to `source`, its input number `position`. The share is
    `upstream`, the node's own gradient, times `slope` (None unless both are scalars). `total` is
    the source's gradient so far. In a forward step `node` is computed.
    """

    phase: Literal["inputs", "forward", "seed", "backward", "result"]
    graph: Graph
    top: str  # what the gradients are gradients of
    node: Node
    source: Node | None = None
    position: int = 0
    upstream: Numeric = None
    slope: float | None = None
    share: Numeric = None
    before: Numeric = None  # the source's gradient from earlier steps, if it had any
    total: Numeric = None
    rule: Formula | None = None  # of the slope if there is one, and otherwise of the share
    notes: list[str] = field(default_factory=list)
    grads: dict[Node, Numeric] = field(default_factory=dict)  # of the leaves, in the last step

    @functools.cached_property
    def text(self) -> str:
        return wording.as_text(self, MATRICES)

    def __repr__(self) -> str:
        return for_print(self.text)

    def latex(self) -> str:
        """The step as an `align*` environment."""
        return aligned([wording.lines(self, LATEX)])

    def entry(self, *index: Any) -> EntrySum:
        """The sum behind one entry of the share of a backward step between arrays.

        >>> from autograd import Stepper, Tensor
        >>> w, x = Tensor([[1.0, 2.0], [3.0, 4.0]]), Tensor([5.0, 6.0])
        >>> y = w @ x
        >>> Stepper(y, seed=[1.0, 10.0])[-2].entry(0)
        ∂L/∂x[0] += ∂L/∂y[0] · w[0, 0] + ∂L/∂y[1] · w[1, 0]
            = 1 · 1 + 10 · 3 = 31
        """
        if self.phase != "backward" or self.slope is not None:
            raise ValueError("only a backward step between arrays has entries; print this step")
        shape = np.shape(self.share)
        index = tuple(index[0]) if len(index) == 1 and np.ndim(index[0]) else index
        if len(index) != len(shape) or not all(
            -n <= i < n for i, n in zip(index, shape, strict=True)
        ):
            raise IndexError(f"a gradient of shape {shape} has no entry {list(index)}")
        return self.sums[int(np.ravel_multi_index(index, shape, mode="wrap")) if shape else 0]

    @functools.cached_property
    def sums(self) -> Sums:
        return Sums(self)

    @property
    def question(self) -> Question | None:
        """What a quiz asks at this step, if it is a backward one. Try `question.check(answer)`."""
        return question_for(self) if self.phase == "backward" else None


def record(graph: Graph, top: str, seed: Any) -> tuple[list[Step], dict[Node, Numeric]]:
    """All the steps, and the gradient of every node."""
    sends: list[tuple[Node, Numeric, dict[int, Numeric]]] = []

    def watched(record: Any, g: Numeric, grads: dict[Node, Numeric]) -> None:
        node, shares = getattr(record, "node", record), shares_of(record, g := whole(g))
        if node is root:
            sends.clear()  # a pass that ends in a NaN is done again, and only the last one counts
        sends.append((node, g, shares))
        for position, share in shares.items():
            add_share(grads, node.sources[position], share)

    root = graph.root
    grads = graph.gradients(seed, watched)
    steps = [Step("inputs", graph, top, root)]
    steps += [Step("forward", graph, top, node) for node in graph.inner]
    steps.append(Step("seed", graph, top, root, total=grads[root]))
    totals: dict[Node | None, Numeric] = {}
    for node, g, shares in sends:
        for step in _backward_steps(graph, top, node, g, shares):
            step.before = totals.get(step.source)
            first = step.before is None
            total = step.share if first else quiet().run(np.add, step.before, step.share)
            step.total = totals[step.source] = total if first else plain(total)
            steps.append(step)
    leaves = {leaf: grads[leaf] for leaf in graph.leaves if leaf in grads}
    return [*steps, Step("result", graph, top, root, grads=leaves)], grads


def _backward_steps(
    graph: Graph, top: str, node: Node, g: Numeric, shares: dict[int, Numeric]
) -> Iterator[Step]:
    sources, local = node.sources, sent(node)
    scalar = all(is_scalar_edge(node, position) for position in shares)
    symbol = Formula(1.0) if scalar else Formula(plain(g), (top, graph.name(node)))
    rules = graph.rules(node, symbol)
    for position, share in shares.items():
        step = Step("backward", graph, top, node, sources[position], position)
        step.upstream, step.share, step.rule = plain(g), plain(share), rules[position]
        step.slope = float(local[position].value) if scalar else None
        step.notes = list(_conventions(step, g, local[position], sources))
        yield step


def _conventions(step: Step, g: Numeric, local: Selected, sources: Sequence[Any]) -> Iterator[str]:
    """Say so wherever the share is more than a plain derivative."""
    node: Any = step.node
    op, rule = node.op, step.rule
    name, source = step.graph.name(node), wording.source_name(step)
    if (uses := sum(x is step.source for x in sources)) > 1:
        times = "twice" if uses == 2 else f"{uses} times"
        yield f"{name} takes {source} {times}, and each edge sends a share of its own."

    if op.custom and step.slope is not None:
        product = float(step.upstream) * step.slope
        if abs(product - step.share) > 1e-5 * abs(product):
            yield f"The rule of {op.name} does not return g times a slope, so this is no product."

    kinks = np.asarray(op.kink(*node.values, **node.params) if op.kink else False)
    if kinks.any():
        place = f"at {kinks.sum()} of {kinks.size} entries" if kinks.size > 1 else "here"
        choice = (
            "its rule picks a slope" if step.slope is None else f"the slope is {number(step.slope)}"
        )
        choice = op.convention or choice
        yield f"A kink: {op.name} has no derivative {place}. By convention, {choice}."

    if type(g) is Selected and not np.any(g.live):
        yield f"{name} is on a branch that was not selected: it sends 0, whatever its slope."
    elif type(g) is Selected and not np.all(g.live):
        yield f"The entries of {name} that were not selected send 0, whatever their slope."
    elif not np.any(local.live) and not kinks.all():
        if rule is not None and rule.is_constant and not rule.reasons and op.has_rule(0):
            yield f"{op.name} is flat here, so {source} gets exactly 0."
        else:
            yield f"{source} was not selected by {op.name}, so it gets exactly 0."
    elif not np.all(local.live) and not kinks.all():
        yield f"The entries of {source} that were not selected by {op.name} get exactly 0."


def plain(g: Numeric) -> Numeric:
    """A gradient without its mask, and of its own: the engine shares arrays freely."""
    value = g.value if type(g) is Selected else g
    return float(value) if isinstance(value, float) else np.array(value)
