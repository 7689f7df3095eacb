"""A scene as a TikZ picture, at the places that Graphviz chose for it."""

from __future__ import annotations

import copy
import re
from dataclasses import replace
from typing import Any

import numpy as np

from autograd.show.formulas.latex import BREAKABLE, LATEX, bracketed
from autograd.show.pictures.cards import STYLES, Look
from autograd.show.pictures.dot import DotLayout
from autograd.show.pictures.grids import Grid
from autograd.show.pictures.scene import Cell, Scene, SceneBox
from autograd.show.render import Picture

_PAGE = 600  # points either way, from which a picture shrinks to a page and stays legible
_MOST_SHRINKING = 1.25
_LIT = "purple, very thick"
_OVER = "fill=white, inner sep=1pt"  # or its arrow may strike a number through
BLANK = r"\underline{\hspace{3em}}"
# \shrunk{width}{height}{content} sets the content no larger than that.
_OPENING = r"""% Needs \usepackage{amsmath, tikz}.
\begingroup
\def\shrunk#1#2#3{\resizebox{\ifdim\width>#1 #1\else\width\fi}{!}{%
  \resizebox*{!}{\ifdim\totalheight>#2 #2\else\totalheight\fi}{#3}}}
\begin{center}\shrunk{\linewidth}{0.8\textheight}{%"""


def tikz(layout: DotLayout, look: Look, font_size: float | None) -> str:
    """A picture and its caption, to input. It shrinks if the page has no room for its font."""
    scale = (font_size or 10) / 12
    scene, placed = _on_paper(layout, replace(look, caption=(), legend=False), _PAGE / scale)
    boxes = {box.id: box for box in scene.boxes}
    slopes = {arrow.id: Cell(arrow.slope) for arrow in scene.arrows if arrow.slope}
    commands = []
    for item in placed["objects"]:
        if item["name"].startswith("cluster"):
            corners = "({},{}) rectangle ({},{})".format(*item["bb"].split(","))
            commands.append(rf"\draw[gray!50, rounded corners] {corners};")
            commands.append(rf"\node[black!70] at ({item['lp']}) {{{_title(item)}}};")
        elif item["name"] in boxes:
            commands.append(_node(scene, boxes[item["name"]], item, look))
        elif "pos" in item:  # a lane
            half = float(item["width"]) * 36
            commands.append(rf"\draw[gray] ({item['pos']}) +(-{half},0) -- +({half},0);")
    for edge in placed.get("edges", ()):
        if edge.get("style") != "invis":
            commands.append(_curve(edge["pos"], _LIT if edge["id"] in look.lit else "gray"))
            if edge["id"] in slopes:
                slope = look.cells.get(f"{edge['id']}-slope", slopes[edge["id"]]).text
                commands.append(rf"\node[{_OVER}] at ({edge['lp']}) {{${LATEX.numeral(slope)}$}};")
    options = f"x=1bp, y=1bp, scale={scale:.3f}, transform shape, >=latex"
    picture = [rf"\begin{{tikzpicture}}[{options}, font=\fontsize{{12}}{{16}}\selectfont]"]
    picture += [*(f"  {command}" for command in commands), r"\end{tikzpicture}}\end{center}"]
    text = [rf"\noindent${BREAKABLE.words(x)}$\par" for x in (scene.folded, *look.caption) if x]
    return "\n".join([_OPENING, *picture, *([look.latex] if look.latex else text), "\\endgroup\n"])


def _on_paper(layout: DotLayout, look: Look, room: float) -> tuple[Scene, dict[str, Any]]:
    """Graphviz's places for a scene. A page cannot scroll, so a large one is packed tighter."""
    import json

    def place(scene: Scene, direction: str | None, rows: int | None) -> tuple[float, Scene, Any]:
        digraph = DotLayout(scene, direction, rows, room).digraph(look)
        placed = json.loads(Picture(digraph).render("json0"), strict=False)
        return max(map(float, placed["bb"].split(","))), scene, placed

    tried = [place(layout.scene, *layout.asked)]
    if tried[0][0] > _MOST_SHRINKING * room and not any(x.into for x in layout.scene.arrows):
        plain = copy.copy(layout.scene)  # with no frames round modules, and narrow parameters
        boxes = {box.id: replace(box, group=None, path="") for box in plain.boxes}
        plain.boxes = list(boxes.values())
        plain.arrows = [
            replace(x, tail=boxes[x.tail.id], head=boxes[x.head.id]) for x in plain.arrows
        ]
        shapes = [layout.asked] if any(layout.asked) else [("TB", 1), ("LR", 2), ("LR", 3)]
        tried += [place(plain, *shape) for shape in shapes]
    return min(tried, key=lambda found: found[0])[1:]


def _title(cluster: dict[str, Any]) -> str:
    """A module's name, taken back out of its label."""
    import html

    text = html.unescape(re.sub("<[^>]*>", "", cluster["label"])).replace("\\\\", "\\")
    return f"${LATEX.words(text)}$"


def _node(scene: Scene, box: SceneBox, item: dict[str, Any], look: Look) -> str:
    """q = x + y, and under it q = 3 and ∂f/∂q = −4. A leaf needs no heading."""
    is_leaf = box.value is not None and not box.detail
    heading = LATEX.name(box.name) if box.nodes else LATEX.numeral(box.name)
    if box.definition is None:
        heading += LATEX.words(box.detail) if box.detail else ""
    else:
        heading += f" = {LATEX.write(box.definition)}"
    weights = [r",\quad ".join(_numbers(scene, line, look)) for line in box.weights]
    rows = [heading] * (not is_leaf) + weights + _numbers(scene, box, look)
    lines = (r",\quad " if box.path else r" \\ ").join(rows)
    width, height = (float(item[side]) * 72 for side in ("width", "height"))
    text = rf"$\begin{{gathered}}{{}}{lines}\end{{gathered}}$"
    content = rf"\shrunk{{{width - 8:.0f}bp}}{{{height - 4:.0f}bp}}{{{text}}}"
    red, green, blue = bytes.fromhex(STYLES[box.kind]["fillcolor"][1:])
    options = [
        {"constant": "draw, dashed", "output": "draw, double"}.get(box.kind, "draw"),
        *[_LIT] * (box.id in look.lit),
        "sharp corners" if box.kind == "parameter" else "rounded corners",
        f"fill={{rgb,255:red,{red};green,{green};blue,{blue}}}, inner sep=0pt",
        f"minimum width={item['width']}in, minimum height={item['height']}in",
    ]
    return rf"\node[{', '.join(options)}] at ({item['pos']}) {{{content}}};"


def _numbers(scene: Scene, box: SceneBox, look: Look) -> list[str]:
    """A box's value and its derivative, as equations. Several nodes together have no name."""
    is_one = len(box.nodes) < 2
    name = scene.derivative(box.name) if scene.derivative and is_one else scene.word
    sides = {
        "value": LATEX.name(box.name if is_one else "value"),
        "grad": LATEX.name(name, "{}/{}"),
    }
    cells = {row: look.cells.get(f"{box.id}-{row}", getattr(box, row)) for row in sides}
    return [f"{sides[row]} = {_content(cell)}" for row, cell in cells.items() if cell]


def _content(cell: Cell) -> str:
    is_grid = 0 < len(cell.shape) < 3 and Grid.of(cell.shape).numbers
    if is_grid and cell.array is None:
        return bracketed(np.full(cell.shape, BLANK))
    if cell.array is not None:
        return LATEX.value(cell.array)
    return LATEX.numeral(cell.text) if cell.text else BLANK


def _curve(spline: str, style: str) -> str:
    """Graphviz gives a tip at the start or the end, `s,x,y` or `e,x,y`, then cubic curves."""
    tip, *points = spline.split() if spline[0] in "se" else ["", *spline.split()]
    if tip.startswith("s"):
        points.reverse()
    path = f"({points[0]})"
    for first, second, end in zip(points[1::3], points[2::3], points[3::3], strict=True):
        path += f" .. controls ({first}) and ({second}) .. ({end})"
    return rf"\draw[{style}, ->] {path} -- ({tip[2:]});" if tip else rf"\draw[{style}] {path};"
