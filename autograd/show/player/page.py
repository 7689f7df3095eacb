"""The stepper as a page that needs no kernel and no network, and as notebook output."""

from __future__ import annotations

import html
import json
import math
import re
from importlib import resources
from string import Template
from typing import Any

from autograd.show import colors
from autograd.show.pictures.cards import Look
from autograd.show.pictures.dot import Layout
from autograd.show.render import Picture, as_base64
from autograd.show.stepping.frames import TITLES, Frame, Frames
from autograd.show.stepping.steps import Step

_TALLEST_STAGE = 640  # pixels
_CONTROLS = 120
_LINE = 26


def page(layout: Layout, frames: Frames, quiz: bool) -> tuple[str, int]:
    """The HTML document, and the height in pixels that it needs."""
    finished = Look(frames.cells(len(frames.steps)), frames.widths, addressable=True)
    svg = Picture(layout.digraph(finished)).svg()
    width, height = (float(x) for x in re.findall(r'"([\d.]+)pt"', svg)[:2])
    steps = [_describe(*pair) for pair in zip(frames.steps, frames.frames, strict=True)]
    lines = max(3, min(5, max(step["text"].count("\n") + 1 for step in steps)))
    files = resources.files(__package__)
    document = Template(files.joinpath("stepper.html").read_text("utf-8")).substitute(
        style=files.joinpath("stepper.css").read_text("utf-8"),
        script=files.joinpath("stepper.js").read_text("utf-8"),
        settings=f"--forward:{colors.FORWARD}; --backward:{colors.BACKWARD}; "
        f"--width:{width}px; --height:{height}px; --lines:{lines}",
        graph=svg,
        quiz="checked" if quiz else "",
        steps=json.dumps(steps).replace("<", "\\u003c"),  # so that no label can end the script
    )
    stage = min(height * min(4 / 3, 1000 / width), _TALLEST_STAGE)
    return document, math.ceil(
        max(stage, min(0.9 * height, _TALLEST_STAGE))
    ) + _CONTROLS + _LINE * lines


def _describe(step: Step, frame: Frame) -> dict[str, Any]:
    described: dict[str, Any] = {
        "phase": step.phase,
        "title": TITLES[step.phase],
        "text": step.text,
        "changes": frame.changes,
        "lit": frame.lit,
    }
    if question := step.question:
        is_shape = isinstance(question.answer, tuple)
        described["question"] = {
            "prompt": question.prompt,
            "answer": question.answer if is_shape else repr(question.answer),  # JSON has no NaN
            "tolerance": question.tolerance,
        }
    return described


def notebook_html(document: str, height: int, png: bytes, text: str, summary: str) -> str:
    """A picture, the page in a frame that removes the picture once it loads, and the steps as text.

    An untrusted notebook, and GitHub, drop the frame and keep the other two.
    """
    return (
        f'<div><img src="data:image/png;base64,{as_base64(png)}" alt="The graph of the steps">'
        f'<iframe sandbox="allow-scripts" title="Backpropagation, step by step" '
        f'style="width:100%; height:{height}px; border:1px solid #c5ceda; border-radius:8px; '
        f'box-sizing:border-box" onload="this.parentNode.querySelector(\'img\')?.remove()" '
        f'srcdoc="{html.escape(document)}"></iframe>'
        f"<details><summary>{summary}</summary><pre>{html.escape(text)}</pre></details></div>"
    )
