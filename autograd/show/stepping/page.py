"""The stepper as a page that needs no kernel and no network."""

from __future__ import annotations

import re
from typing import Any

from autograd.show.pictures.cards import Look
from autograd.show.pictures.dot import Layout
from autograd.show.player.shell import asset, document
from autograd.show.render import Picture
from autograd.show.stepping.frames import TITLES, Frame, Frames
from autograd.show.stepping.steps import Step

TITLE = "Backpropagation, step by step"
_SCRIPTS = ("camera.js", "picture.js", "quiz.js", "stepper.js")
_QUIZ_SWITCH = '<label><input id="quiz" type="checkbox"> Quiz</label>'
_TALLEST_STAGE = 640  # pixels
_BAR_AND_PANEL = 200


class StepperPage:
    """The player, apart from Graphviz: `dot` goes out, and the SVG made of it comes back in.

    A player in a frame's `srcdoc` takes other `data` from `postMessage({load: data})`, and stays at
    its step. It tells its parent `{step, quiz}` whenever it moves.
    """

    def __init__(self, layout: Layout, frames: Frames, quiz: bool, position: int) -> None:
        self._frames, self._start = frames, {"quiz": bool(quiz), "position": position}
        finished = Look(frames.cells(len(frames.steps)), frames.widths, addressable=True)
        self.picture = Picture(layout.digraph(finished))
        self.dot = str(self.picture.digraph.source)

    def data(self, svg: str) -> dict[str, Any]:
        """All that the player shows, fit for JSON."""
        pairs = zip(self._frames.steps, self._frames.frames, strict=True)
        steps = [_describe(*pair) for pair in pairs]
        return {"svg": svg[svg.index("<svg") :], "steps": steps, **self._start}

    def html(self, svg: str) -> str:
        styles, scripts = [asset("stepper.css")], [asset(name) for name in _SCRIPTS]
        return document(TITLE, asset("stepper.html"), self.data(svg), styles, scripts, _QUIZ_SWITCH)


def frame_height(svg: str) -> int:
    """The pixels that the player of this picture needs in a notebook."""
    width, height = (float(x) for x in re.findall(r'"([\d.]+)pt"', svg)[:2])
    zoom = max(0.9, min(4 / 3, 1000 / width))
    return round(min(height * zoom, _TALLEST_STAGE)) + _BAR_AND_PANEL


def _describe(step: Step, frame: Frame) -> dict[str, Any]:
    described: dict[str, Any] = {
        "phase": step.phase,
        "title": TITLES[step.phase],
        "text": step.text,
        "changes": frame.changes,
        "lit": frame.lit,
    }
    if question := step.question:
        described["question"] = {
            "prompt": question.prompt,
            "answer": repr(question.answer),  # JSON has no NaN
            "tolerance": question.tolerance,
        }
    return described
