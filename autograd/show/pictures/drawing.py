"""`draw`: a picture of the graph behind a result."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from autograd.base.primitive import shape_of
from autograd.base.text import DIGITS, in_digits
from autograd.graph.node import Node
from autograd.show.pictures.cards import Look
from autograd.show.pictures.dot import PAGE_WIDTH, DotLayout
from autograd.show.pictures.graph import NamedGraph, as_node
from autograd.show.pictures.scene import Scene
from autograd.show.pictures.tikz import tikz
from autograd.show.render import FORMATS, Picture

MAX_BOXES = 1000  # Graphviz needs seconds for this many, and minutes soon after
FONT_SIZE = 13  # points, at which every picture is laid out
_FEW_ARROWS = 16


class Drawing(Picture):
    """A picture of a graph. `folded` says what was folded to make it fit, or is empty."""

    formats = (*FORMATS, "tex")

    def __init__(self, layout: DotLayout, look: Look, font_size: float | None = None) -> None:
        if font_size is not None and not 0 < font_size < math.inf:
            raise ValueError(f"font_size must be a positive number of points, not {font_size!r}")
        zoom = (font_size or FONT_SIZE) / FONT_SIZE
        if font_size:  # in larger letters, less fits across a slide
            layout = DotLayout(layout.scene, *layout.asked, PAGE_WIDTH / zoom)
        super().__init__(layout.digraph(look), zoom)
        self.folded = layout.scene.folded
        self._tikz, self._digits = functools.partial(tikz, layout, look, font_size), DIGITS.get()

    def render(self, format: str, dpi: float = 144, pixels: int = 10_000) -> bytes:
        """The picture in one of Graphviz's formats, or as "tex": TikZ for a document to input."""
        with in_digits(self._digits):
            return self._tikz().encode() if format == "tex" else super().render(format, dpi, pixels)


def draw(
    node: Node | Sequence[Node],
    *,
    depth: int | None = None,
    grads: bool | Literal["stored"] = True,
    arrays: bool = True,
    slopes: bool | None = None,
    highlight: Node | Iterable[Node] = (),
    max_nodes: int = 40,
    direction: Literal["LR", "TB"] | None = None,
    rows: int | None = None,
    font_size: float | None = None,
    digits: int | None = None,
    legend: bool = True,
    caption: str = "",
) -> Drawing:
    """Draw the graph behind a node, or behind a list of nodes.

    - `depth`: how many levels of modules to open. At 0 a model is one box, at 1 each of its parts.
    - `grads`: True shows ∂node/∂each, with no need for `backward()` and no change to `.grad`.
      "stored" shows what `.grad` holds, as is also done for a result with several numbers.
    - `arrays`: False shows only an array's shape and range, which makes a much smaller picture.
    - `slopes`: the local derivative on each scalar edge. By default, small graphs have it.
    - `highlight`: nodes to light up, with the edges between them.
    - `max_nodes`: a graph with more folds by itself, and says how.
    - `direction`: rightward ("LR") or downward ("TB"). By default, long graphs run downward.
    - `rows`: fold a chain into so many rows. By default, one that is too long for a slide folds.
    - `font_size`, in points, and `digits`, the significant ones of each number.

    >>> from autograd import Value
    >>> x, y = Value(2.0), Value(3.0)
    >>> picture = draw(x * y)
    >>> "x · y" in picture.svg()
    True
    """
    roots = [as_node(x, "draw") for x in (node if isinstance(node, list | tuple) else [node])]
    lit = [highlight] if isinstance(highlight, Node) else list(highlight)
    if not roots:
        raise ValueError("there is nothing to draw: the list of nodes is empty")
    if depth is not None and not (isinstance(depth, int | np.integer) and depth >= 0):
        raise ValueError(f"depth must be None or a whole number from 0 up, not {depth!r}")
    if not 1 <= max_nodes <= MAX_BOXES:
        raise ValueError(f"max_nodes must be from 1 to {MAX_BOXES}, not {max_nodes!r}")
    if grads not in (True, False, "stored"):
        raise ValueError(f"grads must be True, False or 'stored', not {grads!r}")

    graph = NamedGraph(roots)
    lit = [as_node(x, "highlight") for x in lit]
    kept = {*lit[:6], *lit[-3:]}  # a long path folds in the middle
    root = graph.root
    is_own = grads != "stored" and len(graph.roots) == 1 and root.requires_grad
    if grads and is_own and math.prod(shape_of(root)) == 1:
        found, derivative = graph.gradients(), lambda name: (graph.name(root), name)
    else:
        found, derivative = {x: x._grad for x in graph.nodes if grads and x._grad is not None}, None
    with in_digits(digits):
        scene = Scene(graph, found, depth, max_nodes, kept, derivative=derivative)
        if not arrays:
            scene.hide_entries()
        if slopes or (slopes is None and grads and len(scene.arrows) <= _FEW_ARROWS):
            scene.add_slopes()
        boxes = {scene.box_of[x].id for x in lit if x in scene.box_of}
        arrows = {arrow.id for arrow in scene.arrows if {arrow.tail.id, arrow.head.id} <= boxes}
        look = Look(lit=boxes | arrows, legend=legend, caption=caption.splitlines())
        return Drawing(DotLayout(scene, direction, rows), look, font_size)
