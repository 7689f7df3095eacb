"""A question on paper, and its key."""

from __future__ import annotations

import copy
from collections.abc import Collection, Container, Iterator, Sequence

import numpy as np

from autograd.base.text import shape_text
from autograd.graph.node import Node
from autograd.ops import elementwise as ops
from autograd.ops import shapes
from autograd.show import colors
from autograd.show.formulas.latex import BREAKABLE, paragraphs
from autograd.show.formulas.notation import MATRICES, Notation
from autograd.show.pictures.cards import Look
from autograd.show.pictures.graph import NamedGraph
from autograd.show.pictures.scene import Scene
from autograd.show.stepping import wording
from autograd.show.stepping.steps import Step
from autograd.show.stepping.wording import Equation


def for_students(graph: NamedGraph, kept: Container[object]) -> NamedGraph:
    """The graph with each reshape and broadcast written into the formula that reads it."""
    graph = copy.copy(graph)
    graph.names, graph.inlined = dict(graph.names), set(graph.inlined)
    for node in graph.inner:
        is_plumbing = node.op in (shapes.reshaped, shapes.broadcast) and np.ndim(node._current)
        if node.op and is_plumbing and node not in kept and node.sources[0] is not None:
            source, shape = graph.name(node.sources[0]), shape_text(node.shape)
            graph.names[node] = f"{node.op.name}({source}, {shape})"
            graph.inlined.add(node)
    return graph


class Worksheet:
    """Of the `steps`, those that lead to the derivatives at the nodes in `ask`."""

    def __init__(self, steps: Sequence[Step], scene: Scene, ask: Collection[Node] | None) -> None:
        self.scene, self.forward = scene, [step for step in steps if step.phase == "forward"]
        edges = [step for step in steps if step.receiver is not None]
        self.asked = dict.fromkeys([step.receiver for step in edges] if ask is None else ask)
        self.seed = next(step for step in steps if step.phase == "seed")
        needed = set(self.asked)
        for step in reversed(edges):
            needed.update(map(scene.graph.behind, step.senders) if step.receiver in needed else ())
        self.edges = [step for step in edges if step.receiver in needed]
        for arrow in scene.arrows:
            is_exponent = arrow.position == 1 and arrow.head.nodes[0].op is ops.power
            if is_exponent and arrow.tail.value is None and arrow.head.definition is not None:
                scene.omit(arrow.tail)

    def look(self, key: bool, values: bool, rules: bool) -> Look:
        """The lines under the graph. Unless this is the key, it also erases the answers."""
        if not key:
            self._erase(values)
        text, latex = (
            list(self._working(x, values) if key else self._questions(x, blank, values, rules))
            for x, blank in ((MATRICES, "_" * 24), (BREAKABLE, r"\underline{\hspace{12em}}"))
        )
        lines = [line for block in text for line in wording.joined(block, "    ").splitlines()]
        return Look(caption=lines, latex=paragraphs(latex), legend=key)

    def _erase(self, values: bool) -> None:
        for box in self.scene.boxes:
            if box.grad and box.nodes[0] is not self.seed.node:
                box.grad = box.grad.emptied(colors.BLANK) if box.nodes[0] in self.asked else None
            if box.value and box.detail and not values:
                box.value = box.value.emptied(colors.BLANK)
        for arrow in self.scene.arrows:
            arrow.slope = arrow.slope and " " * 6  # the same room for each, or it would be a hint

    def _derivative(self, node: Node, notation: Notation) -> str:
        return notation.name(self.seed.derivative(self.seed.name(node)))

    def _questions(
        self, notation: Notation, blank: str, values: bool, rules: bool
    ) -> Iterator[list[Equation]]:
        for step in self.forward:
            if not values or self.scene.box_of[step.node].definition is None:
                left, right = wording.origin(step, notation)
                yield [Equation(left, right if values else f"{right} = {blank}")]
        for step in self.edges if rules else ():
            yield wording.rule_lines(step, notation)
        for node in self.asked:
            yield [Equation(self._derivative(node, notation), f"= {blank}")]

    def _working(self, notation: Notation, values: bool) -> Iterator[list[Equation]]:
        for step in self.edges if values else self.forward + self.edges:
            yield wording.lines(step, notation)
        for node in self.asked:
            answer = notation.value(self.scene.grads.get(node, 0.0))
            yield [Equation(self._derivative(node, notation), f"= {answer}")]
