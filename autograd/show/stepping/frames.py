"""What the picture shows after each step. Saved frames and the HTML page both come from here."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.text import number
from autograd.show import colors
from autograd.show.formulas.notation import TEXT
from autograd.show.pictures.cards import Look
from autograd.show.pictures.grids import longest_number
from autograd.show.pictures.scene import Cell, Scene
from autograd.show.stepping import wording
from autograd.show.stepping.steps import Step

CAPTION_WIDTH = 100
_CAPTION_LINES = 5


class Frame(NamedTuple):
    changes: dict[str, Cell]  # from the frame before
    lit: list[str]


class Frames:
    """A frame for each step. The first one sets every cell."""

    def __init__(self, scene: Scene, steps: Sequence[Step]) -> None:
        self.scene, self.steps = scene, steps
        self._arrows = {(arrow.head.id, arrow.position): arrow for arrow in scene.arrows}
        self._shares: dict[Any, list[Any]] = {}
        self._summed = {x.receiver for x in steps if x.before is not None and not np.ndim(x.before)}
        self.frames = [self._frame(step) for step in steps]
        self.frames[0] = Frame(self._blank() | self.frames[0].changes, self.frames[0].lit)
        self.widths: dict[str, int] = {}
        for frame in self.frames:
            for id, cell in frame.changes.items():
                self.widths[id] = max(self.widths.get(id, 0), len(cell.text))
                if cell.shape and cell.array is not None:
                    longest = max(self.widths.get(f"{id}-grid", 0), longest_number(cell.array))
                    self.widths[f"{id}-grid"] = longest

    def cells(self, index: int) -> dict[str, Cell]:
        """Every cell after the step at `index`."""
        return {
            id: cell for frame in self.frames[: index + 1] for id, cell in frame.changes.items()
        }

    def look(self, index: int) -> Look:
        """The picture after a step, with a caption that takes the same room at every step."""
        captions = self._captions
        padding = [""] * (max(map(len, captions)) - len(captions[index]))
        widest = max(len(line) for caption in captions for line in caption)
        backward = self.steps[index].goes_back
        return Look(
            self.cells(index),
            self.widths | {"caption": widest},
            self.frames[index].lit,
            colors.BACKWARD if backward else colors.FORWARD,
            backward,
            captions[index] + padding,
            legend=False,
        )

    @functools.cached_property
    def _captions(self) -> list[list[str]]:
        return [self._caption(index) for index in range(len(self.steps))]

    def _caption(self, index: int) -> list[str]:
        step = self.steps[index]
        text = wording.as_text(step, TEXT)
        lines = [f"{index + 1}/{len(self.steps)}  {step.title}", *text.splitlines()]
        lines = [part for line in lines for part in textwrap.wrap(line, CAPTION_WIDTH)]
        too_long = len(lines) > _CAPTION_LINES and step.receiver is None
        return [*lines[: _CAPTION_LINES - 1], "…"] if too_long else lines

    def _blank(self) -> dict[str, Cell]:
        cells = {f"{arrow.id}-slope": Cell() for arrow in self.scene.arrows if arrow.slope}
        for box in self.scene.boxes:
            if box.grad is not None:
                cells[f"{box.id}-grad"] = box.grad.emptied(colors.BLANK)
            if box.nodes and box.nodes[0] in self._summed:
                cells[f"{box.id}-sum"] = Cell()
            if box.value is not None:
                is_later = box.nodes and box.nodes[0].op and self.steps[0].phase == "inputs"
                cells[f"{box.id}-value"] = box.value.emptied() if is_later else box.value
        return cells

    def _frame(self, step: Step) -> Frame:
        box_of = self.scene.box_of
        box = box_of[step.node]
        if step.phase == "inputs":
            return Frame({}, [box_of[leaf].id for leaf in step.graph.leaves])
        if step.phase == "forward":
            arrows = [arrow.id for arrow in self.scene.arrows if arrow.head is box]
            return Frame({f"{box.id}-value": box.value} if box.value else {}, [box.id, *arrows])
        if step.phase == "seed":
            return Frame({f"{box.id}-grad": self._gradient(step.total)}, [box.id])
        if step.phase == "result":
            cells = {f"{box_of[x].id}-grad": self._gradient(g) for x, g in step.grads.items()}
            return Frame(cells, [box_of[leaf].id for leaf in step.grads])
        arrow = self._arrows[box.id, step.position]
        receiver = box_of[step.receiver].id
        changes = {f"{receiver}-grad": self._gradient(step.total)}
        if arrow.slope is not None:
            changes[f"{arrow.id}-slope"] = Cell(arrow.slope)
        if step.receiver in self._summed:
            changes[f"{receiver}-sum"] = Cell(self._terms(step))
        ends = [receiver, arrow.id, box.id, *(box_of[x].id for x in step.senders)]
        return Frame(changes, list(dict.fromkeys(ends)))

    def _gradient(self, g: Any) -> Cell:
        return Cell.of(g, self.scene.scale)

    def _terms(self, step: Step) -> str:
        """The shares that have arrived: `3 + 4 − 1`."""
        shares = self._shares.setdefault(step.receiver, [])
        shares.append(step.share)
        terms = shares if len(shares) <= 3 else [step.before, step.share]
        return " + ".join(number(term, 3) for term in terms).replace("+ −", "− ")
