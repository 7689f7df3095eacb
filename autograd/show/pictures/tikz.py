"""A scene as a TikZ picture, at the places that Graphviz chose for it."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from autograd.show.formulas.latex import LATEX
from autograd.show.pictures.cards import STYLES, Look
from autograd.show.pictures.dot import DotLayout
from autograd.show.pictures.grids import Grid
from autograd.show.pictures.scene import Scene, SceneBox
from autograd.show.render import Picture

_PAGE = np.array([490.0, 560.0])  # the most room that the picture may take, in points


def tikz(layout: DotLayout) -> str:
    import json

    scene = layout.scene
    placed = json.loads(Picture(layout.digraph(Look(legend=False))).render("json0"), strict=False)
    scale = min(0.8, *(_PAGE / np.array(placed["bb"].split(",")[2:], float)))
    boxes = {box.id: box for box in scene.boxes}
    slopes = {arrow.id: arrow.slope for arrow in scene.arrows}
    commands = []
    for item in placed["objects"]:
        if item["name"].startswith("cluster"):
            corners = "({},{}) rectangle ({},{})".format(*item["bb"].split(","))
            commands.append(rf"\draw[gray!50, rounded corners] {corners};")
            commands.append(rf"\node[gray, font=\large] at ({item['lp']}) {{{_title(item)}}};")
        elif item["name"] in boxes:
            commands.append(_node(scene, boxes[item["name"]], item))
        elif "pos" in item:  # a lane
            half = float(item["width"]) * 36
            commands.append(rf"\draw[gray] ({item['pos']}) +(-{half},0) -- +({half},0);")
    for edge in placed.get("edges", ()):
        if edge.get("style") != "invis":
            commands.append(_curve(edge["pos"]))
            if slope := slopes.get(edge["id"]):
                commands.append(rf"\node at ({edge['lp']}) {{${LATEX.words(slope)}$}};")
    options = rf"x=1pt, y=1pt, scale={scale:.3f}, transform shape, >=latex, font=\Large"
    body = "".join(f"  {command}\n" for command in commands)
    return f"\\begin{{tikzpicture}}[{options}]\n{body}\\end{{tikzpicture}}"


def _title(cluster: dict[str, Any]) -> str:
    """A module's name, taken back out of its label."""
    import html

    text = html.unescape(re.sub("<[^>]*>", "", cluster["label"])).replace("\\\\", "\\")
    return f"${LATEX.words(text)}$"


def _node(scene: Scene, box: SceneBox, item: dict[str, Any]) -> str:
    rows = [LATEX.name(box.name) if box.nodes else LATEX.words(box.name)]
    if box.detail:
        node: Any = box.nodes[0]
        shortened = box.detail.endswith("(…)")
        definition = LATEX.write(scene.graph.definition(node))
        rows[0] += LATEX.words(box.detail) if shortened else f" = {definition}"
    numbers = [("value ", box.value), (f"{scene.word} ", box.grad)]
    shown = [("" if box.path else word, cell) for word, cell in numbers if cell]
    for word, cell in shown:
        is_grid = cell.shape and Grid.of(cell.shape).numbers
        rows.append(
            LATEX.words(word) + LATEX.value(cell.array)
            if is_grid
            else LATEX.words(word + cell.text)
        )
    content = (r"\quad " if box.path else r" \\ ").join(f"${row}$" for row in rows)
    red, green, blue = bytes.fromhex(STYLES[box.kind]["fillcolor"][1:])
    options = [
        {"constant": "draw, dashed", "output": "draw, double"}.get(box.kind, "draw"),
        "sharp corners" if box.kind == "parameter" else "rounded corners",
        f"fill={{rgb,255:red,{red};green,{green};blue,{blue}}}, align=center, inner sep=1pt",
        f"minimum width={item['width']}in, minimum height={item['height']}in",
    ]
    return rf"\node[{', '.join(options)}] at ({item['pos']}) {{{content}}};"


def _curve(spline: str) -> str:
    """Graphviz gives the arrow's tip as `e,x,y`, then the control points of cubic curves."""
    points = spline.split()
    tip = points.pop(0)[2:] if points[0].startswith("e") else None
    path = f"({points[0]})"
    for first, second, end in zip(points[1::3], points[2::3], points[3::3], strict=True):
        path += f" .. controls ({first}) and ({second}) .. ({end})"
    return rf"\draw[gray, ->] {path} -- ({tip});" if tip else rf"\draw[gray] {path};"
