"""A gradient as a sum over the paths from a node to the output."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

from autograd.base.primitive import Numeric
from autograd.base.text import for_print
from autograd.graph.node import Node
from autograd.graph.zeros.masks import Selected
from autograd.show.formulas.notation import TEXT
from autograd.show.pictures.cards import Look
from autograd.show.pictures.dot import DotLayout
from autograd.show.pictures.drawing import Drawing
from autograd.show.pictures.graph import plain, sent
from autograd.show.stepping.steps import Step

MAX_PATHS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """One way from a node to the output, and the `share` of the gradient that comes along it."""

    steps: tuple[Step, ...]  # from the output backwards
    nodes: tuple[Node, ...]  # from the node to the output
    share: Numeric
    layout: DotLayout

    def __repr__(self) -> str:
        return for_print(self.text)

    @property
    def text(self) -> str:
        route = " → ".join(TEXT.name(self.layout.scene.graph.name(node)) for node in self.nodes)
        slopes = [step.slope for step in reversed(self.steps)]
        if len(slopes) < 2 or None in slopes or self.steps[0].upstream != 1:
            return f"{route}:  {TEXT.value(self.share)}"
        factors = (TEXT.value(slope) for slope in slopes)
        product = " · ".join(f"({x})" if x.startswith("−") else x for x in factors)
        return f"{route}:  {product} = {TEXT.value(self.share)}"

    def draw(self) -> Drawing:
        """The graph with this path lit."""
        scene = self.layout.scene
        edges = {(scene.box_of[step.node].id, step.position) for step in self.steps}
        lit = {arrow.id for arrow in scene.arrows if (arrow.head.id, arrow.position) in edges}
        lit |= {scene.box_of[node].id for node in self.nodes}
        return Drawing(self.layout, Look(lit=lit, caption=[self.text], legend=False))


class Paths(Sequence[Path]):
    """Every path from `node` to the output. Their shares add up to the gradient, `total`."""

    def __init__(
        self, node: Node, steps: Sequence[Step], total: Numeric, layout: DotLayout
    ) -> None:
        self.node, self.total = node, total
        self._name = TEXT.name((steps[0].top, layout.scene.graph.name(node)))
        self._paths = list(_follow(node, steps, layout))

    @overload
    def __getitem__(self, index: int) -> Path: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Path]: ...
    def __getitem__(self, index: int | slice) -> Path | Sequence[Path]:
        return self._paths[index]

    def __len__(self) -> int:
        return len(self._paths)

    def __repr__(self) -> str:
        heading = f"{self._name} = {TEXT.value(self.total)}"
        heading += ", along one path" if len(self) == 1 else f", the sum over {len(self)} paths"
        return for_print("\n    ".join([heading, *(path.text for path in self)]))


def _follow(target: Node, steps: Sequence[Step], layout: DotLayout) -> Iterator[Path]:
    """Send the seed down each path by itself, through the ops' own rules."""
    counts: Counter[Any] = Counter([target])
    leading: dict[Node, list[Step]] = {}  # the steps from each node that lead on to the target
    for step in reversed(steps):
        if step.phase == "backward" and counts[step.receiver]:
            for sender in step.senders:
                counts[sender] += counts[step.receiver]
                leading.setdefault(sender, []).append(step)
    start = next(step for step in steps if step.phase == "seed")
    if counts[start.node] > MAX_PATHS:
        raise ValueError(
            f"there are {counts[start.node]:,} paths, and at most {MAX_PATHS:,} can be listed; "
            "choose a node nearer the output"
        )
    waiting: list[tuple[Any, Selected, tuple[Step, ...], tuple[Node, ...]]] = [
        (start.node, Selected(start.total), (), ())
    ]
    while waiting:
        node, g, taken, passed = waiting.pop()
        if node is target:
            yield Path(taken, (node, *passed), plain(g), layout)
        elif node in leading:
            shares = sent(node, g)
            waiting += [
                (s.receiver, shares[s.position], (*taken, s), (node, *passed))
                for s in leading[node]
            ]
