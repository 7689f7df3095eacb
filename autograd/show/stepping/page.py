"""The stepper as a page that needs no kernel and no network."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np

from autograd.show import colors
from autograd.show.formulas.entries import Slot, slots
from autograd.show.formulas.formula import Formula, Name, Tangent
from autograd.show.formulas.notation import ATOM, SUMS, TEXT, Notation, Piece
from autograd.show.pictures.cards import Look
from autograd.show.pictures.dot import DotLayout
from autograd.show.pictures.grids import GAP, Grid
from autograd.show.pictures.scene import Cell
from autograd.show.player.shell import asset, document
from autograd.show.render import Picture, as_base64
from autograd.show.stepping import wording
from autograd.show.stepping.frames import Frame, Frames
from autograd.show.stepping.steps import Step

TITLE = "Backpropagation, step by step"
MAX_ENTRIES = 250_000  # of one array; the page holds no more than its first ones
_ALL_ENTRIES = 2_000_000  # of all arrays together
_TERMS = 12_000  # written out for the entries of one step, where they follow no pattern
_ALL_TERMS = 60_000
_SCRIPTS = ("camera.js", "arrays.js", "picture.js", "entries.js", "quiz.js", "stepper.js")
_QUIZ_SWITCH = '<label><input id="quiz" type="checkbox"> Quiz</label>'
_TALLEST_STAGE = 640  # pixels
_BAR_AND_PANEL = 180


class StepperPage:
    """The player, apart from Graphviz: `dot` goes out, and the SVG made of it comes back in.

    A player in a frame's `srcdoc` takes other `data` from `postMessage({load: data})`, and stays at
    its step. It tells its parent `{step, quiz}` whenever it moves.
    """

    def __init__(self, layout: DotLayout, frames: Frames, quiz: bool, position: int) -> None:
        self._frames, self._start = frames, {"quiz": bool(quiz), "position": position}
        finished = Look(frames.cells(len(frames.steps)), frames.widths, addressable=True)
        self.picture = Picture(layout.digraph(finished))
        self.dot = str(self.picture.digraph.source)

    def data(self, svg: str) -> dict[str, Any]:
        """All that the player shows, fit for JSON."""
        return {"svg": svg[svg.index("<svg") :], **_Script(self._frames).data(), **self._start}

    def html(self, svg: str) -> str:
        styles, scripts = [asset("stepper.css")], [asset(name) for name in _SCRIPTS]
        return document(TITLE, asset("stepper.html"), self.data(svg), styles, scripts, _QUIZ_SWITCH)


def frame_height(svg: str) -> int:
    """The pixels that the player of this picture needs in a notebook."""
    width, height = (float(x) for x in re.findall(r'"([\d.]+)pt"', svg)[:2])
    zoom = max(0.95, min(4 / 3, 1000 / width))
    return round(min(max(height * zoom, 200), _TALLEST_STAGE)) + _BAR_AND_PANEL


class _Script:
    """The steps for the page. They refer to arrays by number, so that each is sent once."""

    def __init__(self, frames: Frames) -> None:
        self.frames, self.scene = frames, frames.scene
        self._arrays: dict[int, tuple[int, Any]] = {}
        self._terms_left = _ALL_TERMS

    def data(self) -> dict[str, Any]:
        steps = [*map(self._step, self.frames.steps, self.frames.frames)]
        arrays = [np.asarray(x) for _, x in self._arrays.values()]
        room = MAX_ENTRIES
        while sum(min(x.size, room) for x in arrays) > _ALL_ENTRIES:
            room //= 2
        palette = {
            name: getattr(colors, name)
            for name in ("POSITIVE", "NEGATIVE", "NOT_FINITE", "BLANK", "RULED")
        }
        return {
            "steps": steps,
            "places": self._places(),
            "arrays": [_packed(x, room) for x in arrays],
            "look": {**palette, "scale": self.scene.scale, "gap": GAP},
        }

    def _number(self, array: Any) -> int:
        return self._arrays.setdefault(id(array), (len(self._arrays), array))[0]

    def _places(self) -> dict[str, Any]:
        """The name and the layout of each array in the picture."""
        step, places = self.frames.steps[0], {}
        for box in self.scene.boxes:
            for row, name in (("value", box.name), ("grad", step.derivative(box.name))):
                if (cell := getattr(box, row)) and cell.shape:
                    about = {"name": _around_index(name), "shape": cell.shape}
                    places[f"{box.id}-{row}"] = about | Grid.of(cell.shape)._asdict()
        return places

    def _cell(self, cell: Cell) -> list[Any]:
        return [cell.text, cell.fill, None if cell.array is None else self._number(cell.array)]

    def _step(self, step: Step, frame: Frame) -> dict[str, Any]:
        box = (
            self.scene.box_of[step.node]
            if step.phase in ("forward", "backward", "tangent")
            else None
        )
        described: dict[str, Any] = {
            "phase": step.phase,
            "title": step.title,
            "back": step.goes_back,
            "text": wording.as_text(step, TEXT),
            "changes": {id: self._cell(cell) for id, cell in frame.changes.items()},
            "lit": frame.lit,
            "near": [x.tail.id for x in self.scene.arrows if x.head is box],
        }
        if question := step.question:
            shape = np.shape(step.total)
            described["question"] = {
                "prompt": question.prompt,
                "answer": repr(question.answer),  # JSON has no NaN
                "asShown": repr(question.as_shown),
                "tolerance": question.tolerance,
                "place": f"{frame.lit[0]}-grad",
                "index": int(np.ravel_multi_index(question.index, shape)) if shape else 0,
            }
            if shape:
                described["sums"] = self._sums(step, f"{frame.lit[0]}-grad")
        return described

    def _sums(self, step: Step, place: str) -> dict[str, Any]:
        """A sum is a template, and the slots that fill it: [which input, flat index, *strides]."""
        sums, templates = step.sums, dict[str, int]()
        inputs: dict[int, tuple[int, Formula]] = {}

        def described(formula: Formula, strides: Any = ()) -> list[Any]:
            found = list(slots(formula))
            template = _Template(found).write(formula)
            rows = [
                [inputs.setdefault(id(slot.array), (len(inputs), slot.array))[0], slot.index]
                for slot in found
            ]
            for row, stride in zip(rows, strides, strict=False):
                row += stride
            return [templates.setdefault(template, len(templates)), rows]

        entries: list[Any] = []
        if pattern := sums.pattern():
            entries.append(described(*pattern))
        else:
            spent, size = 0, math.prod(sums.shape)
            while len(entries) < size and spent < min(_TERMS, self._terms_left):
                entries.append(described(sums[len(entries)].formula))
                spent += 1 + len(entries[-1][1])
            self._terms_left -= spent
        places = self._input_places(step)
        return {
            "place": place,
            "share": self._number(step.share),
            "repeats": pattern is not None,
            "entries": entries,
            "templates": list(templates),
            "inputs": [
                {"name": _name(x), "array": self._number(x.value), "place": places.get(x.name)}
                for _, x in inputs.values()
            ],
        }

    def _input_places(self, step: Step) -> dict[Any, str]:
        """Where the picture shows each symbol of a step's rule."""
        box_of = self.scene.box_of
        box = box_of[step.node]
        args = step.graph.definition(step.node).args
        arrows = [x for x in self.scene.arrows if x.head is box and x.position is not None]
        places: dict[Any, str] = {args[x.position or 0].name: f"{x.tail.id}-value" for x in arrows}
        places.pop(None, None)
        for result in step.graph.parts.get(step.node, {0: step.node}).values():
            places[step.name(result)] = f"{box_of[result].id}-value"
        return places | {x.name: f"{box_of[node].id}-grad" for node, x in step.arriving.items()}


class _Template(Notation):
    """Writes each slot as its number in braces, and marks the terms that may be left out."""

    def __init__(self, found: list[Slot]) -> None:
        self._numbers = {id(slot): number for number, slot in enumerate(found)}

    def piece(self, formula: Formula, numbers: bool) -> Piece:
        if id(formula) in self._numbers:
            return f"{{{self._numbers[id(formula)]}}}", ATOM
        return super().piece(formula, numbers)

    def shortened(self, parts: list[str]) -> list[str]:
        if len(parts) <= SUMS.most_terms:
            return parts
        return [*parts[:2], f"⟦{parts[2]}", *parts[3:-2], f"{parts[-2]}⟧", parts[-1]]


def _name(x: Formula) -> list[str] | None:
    name = x.name if x.op is None else TEXT.write(x, at_least=ATOM)
    return _around_index(name) if name else None


def _around_index(name: Name) -> list[str]:
    """The name, cut where the index of an entry goes."""
    head = "d" + TEXT.name(name[0]) if isinstance(name, Tangent) else TEXT.name(name)
    return [head, TEXT.name(name).removeprefix(head)]


def _packed(x: Any, room: int) -> dict[str, Any]:
    """In single precision, which is more than is shown, unless an entry is out of its range."""
    entries = x.ravel()[:room].astype("<f8")
    sizes = np.abs(entries[np.isfinite(entries) & (entries != 0)])
    fits = sizes.min(initial=1) > 1e-37 and sizes.max(initial=1) < 1e38
    packed = entries.astype("<f4") if fits else entries
    about = {"shape": x.shape, "bytes": packed.itemsize, "logical": bool(x.dtype == bool)}
    return about | {"data": as_base64(packed.tobytes())}
