"""`Stepper`: backpropagation one step at a time."""

from __future__ import annotations

import copy
import io
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, overload

from autograd.base.symbolic import zeros_like
from autograd.base.text import for_print, in_digits
from autograd.graph.backward import youngest_first
from autograd.graph.node import Node
from autograd.show.formulas import latex
from autograd.show.pictures.cards import Look
from autograd.show.pictures.dot import DotLayout
from autograd.show.pictures.drawing import Drawing
from autograd.show.pictures.graph import NamedGraph, as_node, has_parts, plain
from autograd.show.pictures.scene import Scene
from autograd.show.player.shell import Playable, notebook_bundle
from autograd.show.render import FORMATS, FilePath, format_of, write
from autograd.show.stepping import wording
from autograd.show.stepping.frames import Frames
from autograd.show.stepping.page import TITLE, StepperPage, frame_height
from autograd.show.stepping.passes import backward_steps, forward_steps
from autograd.show.stepping.paths import Paths
from autograd.show.stepping.steps import Step
from autograd.show.stepping.worksheet import Worksheet, for_students

STEPPER_FORMATS = ("html", "gif", "tex", "txt", *FORMATS)
MAX_EDGES = 400
MAX_GIF_STEPS = 150
_ROOM = 1900  # points across: screens are wide, and the player follows the step
_GIF_SIZE = 1400  # pixels on the longer side, at most


class Stepper(Playable, Sequence[Step]):
    """The steps that compute a node and then its gradients. No `.grad` is changed.

    In a notebook it is a player. It is also a sequence of `Step`s, with a `position` that
    `forward()` and `back()` move. `grads` maps each node to its final gradient.

    - `seed`: as for `backward`, the gradient at a result with several numbers.
    - `wrt`: a node, or its name. The steps are then those of forward mode, and `grads` holds each
      node's derivative by it. If it has several numbers, `seed` is the direction in which it moves.
    - `quiz`: the player hides each gradient until it is answered.
    - `forward_pass`: False leaves out the steps that compute values.

    The graph may have up to 400 edges.

    >>> from autograd import Value
    >>> x, y, z = Value(-2.0), Value(5.0), Value(-4.0)
    >>> q = x + y
    >>> f = q * z
    >>> Stepper(f)[6]
    ∂f/∂x += ∂f/∂q · ∂q/∂x = −4 · 1 = −4
        ∂q/∂x = 1,  since q = x + y
    >>> Stepper(f, wrt=x)[5]
    df/dx += ∂f/∂q · dq/dx = −4 · 1 = −4
        ∂f/∂q = z = −4,  since f = q · z
    """

    def __init__(
        self,
        node: Node,
        seed: Any = None,
        *,
        wrt: Node | str | None = None,
        quiz: bool = False,
        forward_pass: bool = True,
        direction: Literal["LR", "TB"] | None = None,
    ) -> None:
        _check(as_node(node, "Stepper"))
        self._graph = graph = NamedGraph([node], [wrt] if isinstance(wrt, Node) else [])
        for each in graph.nodes:  # numbers the nameless ones, and the data, in the order made
            graph.name(each)
            each.op and graph.definition(each)
        self._seed, self._direction = copy.copy(seed), direction
        self._wrt = None if wrt is None else self._find(wrt)
        steps, scene = self._walk(graph)
        grads = scene.grads
        self.steps = [s for s in steps if forward_pass or s.phase not in ("inputs", "forward")]
        self.grads = {x: plain(grads[x] if x in grads else zeros_like(x)) for x in self._tracked()}
        self.quiz, self.position = quiz, 0
        self._layout = DotLayout(scene, direction, rows=1, room=_ROOM)
        self._frames = Frames(scene, self.steps)

    def _walk(self, graph: NamedGraph) -> tuple[list[Step], Scene]:
        if self._wrt is None:
            steps, grads = backward_steps(graph, self._seed)
        else:
            steps, grads = forward_steps(graph, self._wrt, self._seed)
        word = "grad" if self._wrt is None else f"d/d{steps[0].top}"
        scene = Scene(graph, grads, word=word, derivative=steps[0].derivative)
        scene.add_slopes()
        return steps, scene

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | Sequence[Step]:
        return self.steps[index if isinstance(index, slice) else self._index(index)]

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def _index(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no step {index}: they run from 0 to {len(self) - 1}")
        return index % len(self)

    @property
    def current(self) -> Step:
        return self[self.position]

    def forward(self) -> Step:
        """Move on by one step, unless this is the last, and return the step."""
        self.position = min(self._index(self.position) + 1, len(self) - 1)
        return self.current

    def back(self) -> Step:
        """Move back by one step, unless this is the first, and return the step."""
        self.position = max(self._index(self.position) - 1, 0)
        return self.current

    def draw(self, step: int | Step | None = None) -> Drawing:
        """The picture after a step, by default the current one. All have the same layout."""
        index = self.steps.index(step) if isinstance(step, Step) else step
        look = self._frames.look(self._index(self.position if index is None else index))
        return Drawing(self._layout, look)

    def paths(self, node: Node | str) -> Paths:
        """The gradient of a node, given as itself or by name, broken down path by path.

        >>> from autograd import Value
        >>> x = Value(3.0)
        >>> u = 2 * x
        >>> y = u * x
        >>> Stepper(y).paths(x)
        ∂y/∂x = 12, the sum over 2 paths
            x → u → y:  2 · 3 = 6
            x → y:  6
        """
        if self[0].is_forward_mode:
            raise ValueError("paths are those of the backward pass: make the stepper without wrt=")
        found = self._find(node)
        return Paths(found, self.steps, self.grads[found], self._layout)

    def _tracked(self) -> list[Node]:
        return [x for x in self._graph.nodes if x.requires_grad and not has_parts(x)]

    def _find(self, node: Node | str) -> Node:
        if isinstance(node, list | tuple):
            raise TypeError("pass one node at a time, not a list of them")
        names = {each: self._graph.name(each) for each in self._tracked()}
        if isinstance(node, str):
            shown = (x for x in names if x not in self._graph.inlined)
            found = [x for x in shown if node in (names[x], self._graph.parameters.get(x), x.label)]
        else:
            found = [x for x in names if x is node]
        if len(found) != 1:
            problem = "names several nodes" if found else "has no gradient in this graph"
            known = ", ".join(list(names.values())[:20])
            raise ValueError(f"{node!r} {problem}; pass one of the nodes {known}")
        return found[0]

    def worksheet(
        self,
        key: bool = False,
        values: bool = True,
        rules: bool = False,
        ask: Node | str | Iterable[Node | str] | None = None,
        *,
        rows: int | None = None,
        font_size: float | None = None,
        digits: int | None = None,
    ) -> Drawing:
        """The graph with its gradients left blank, and lines to write them on; or the `key`.

        - `values`: False leaves the forward pass to the student too.
        - `rules`: True prints the rule of each step.
        - `ask`: the nodes whose gradients are wanted, or their names. By default, all.
        - `rows`, `font_size` and `digits` are as for `draw`.
        """
        wanted = [ask] if isinstance(ask, Node | str) else ask
        asked = None if wanted is None else [*map(self._find, wanted)]
        graph = for_students(self._graph, {self._graph.root, self._wrt, *(asked or ())})
        with in_digits(digits):
            sheet = Worksheet(*self._walk(graph), asked)
            look = sheet.look(key, values, rules)
            return Drawing(DotLayout(sheet.scene, self._direction, rows), look, font_size)

    def latex(self) -> str:
        """All the steps as an `align*` environment. `save("steps.tex")` adds the graph in TikZ."""
        return latex.aligned(wording.lines(step, latex.LATEX) for step in self)

    def html(self) -> str:
        """The player as one HTML document that works offline."""
        page = self.player()
        return page.html(page.picture.svg())

    def player(self) -> StepperPage:
        """The player before its layout, for a page that has a Graphviz of its own."""
        return StepperPage(self._layout, self._frames, self.quiz, self._index(self.position))

    def save(self, path: FilePath, seconds: float = 1.5) -> None:
        """Write the player (.html), an animation with `seconds` a step (.gif), LaTeX (.tex), the
        steps as text (.txt), or the finished picture (.svg, .png, .pdf, .dot)."""
        format = format_of(path, STEPPER_FORMATS)
        if format == "gif":
            write(path, self._gif(seconds))
        elif format == "tex":
            steps = latex.paragraphs(wording.lines(step, latex.BREAKABLE) for step in self)
            body = Drawing(self._layout, Look(latex=steps)).render("tex").decode()
            write(path, latex.document(body).encode())
        elif format in FORMATS:
            self._finished().save(path)
        else:
            write(path, (self.html() if format == "html" else f"{self.text}\n").encode())

    def _finished(self) -> Drawing:
        return Drawing(self._layout, Look(self._frames.cells(len(self)), self._frames.widths))

    def _gif(self, seconds: float) -> bytes:
        if len(self) > MAX_GIF_STEPS:
            raise ValueError(
                f"a GIF can have {MAX_GIF_STEPS} steps, and this has {len(self)}; save it as .html"
            )
        if not 0.02 <= seconds <= 200:
            raise ValueError(f"a step of a GIF lasts from 0.02 to 200 seconds, not {seconds}")

        first, *others = (self.draw(index).image(120, _GIF_SIZE) for index in range(len(self)))
        durations = [1000 * seconds] * len(others) + [3000 * seconds]  # it rests at the end
        file = io.BytesIO()
        first.save(file, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
        return file.getvalue()

    def __str__(self) -> str:
        return for_print(self.text)

    @property
    def text(self) -> str:
        """All the steps, written out."""
        lines, title = [], None
        for step in self:
            heading = step.title.partition(":")[0]
            if heading != title:
                lines += ["", title := heading]
            lines += [f"  {line}" for line in step.text.splitlines()]
        return "\n".join(lines[1:])

    def __repr__(self) -> str:
        return f"<Stepper of {len(self)} steps: print it, show it in a notebook, or .save() it>"

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        png = (self.worksheet() if self.quiz else self._finished()).preview()
        summary = "The answers" if self.quiz else "The steps as text"
        page = self.player()
        svg = page.picture.svg()
        return notebook_bundle(page.html(svg), TITLE, frame_height(svg), png, summary, self.text)


def _check(node: Node) -> None:
    if not node.requires_grad:
        raise ValueError(
            "Stepper needs a tracked result, but this one was computed inside no_grad(), after "
            "detach(), or only from constants"
        )
    edges = sum(len(each.sources) for each in youngest_first([node])[0])
    if edges > MAX_EDGES:
        raise ValueError(
            f"the stepper's limit is {MAX_EDGES} edges, and this graph has {edges:,}. Step through "
            "a part of it, such as one sample, or use draw(), which folds a graph of any size"
        )
