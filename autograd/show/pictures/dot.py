"""Arrange a scene for Graphviz: boxes in their modules, arrows, and which way it all runs."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import TYPE_CHECKING, Any

from autograd.show import colors
from autograd.show.pictures.cards import CHARACTER, STYLES, Look, arrow_label, card, footer
from autograd.show.pictures.modules import ModuleGroup
from autograd.show.pictures.scene import Arrow, Box, Scene
from autograd.show.render import FONT, escape

if TYPE_CHECKING:
    import graphviz

_PAGE_WIDTH = 1550  # points; any wider, and text gets too small on a slide or in a notebook


class Layout:
    """What every state of a scene has in common."""

    def __init__(self, scene: Scene, direction: str | None = None) -> None:
        if direction not in (None, "LR", "TB"):
            raise ValueError(
                f"direction must be 'LR' (rightward) or 'TB' (down), not {direction!r}"
            )
        self.scene = scene
        self.crossing = _crossing(scene)
        self.direction = direction or self._best_direction()
        if self.direction == "TB":
            self.crossing = set()  # there, modules in steps save height
        self._title_side = "r" if self.direction == "LR" else "l"  # away from incoming arrows
        self._with_rows = {box.group for box in scene.boxes if box.path}
        # Graphviz stacks the clusters of a rightward graph, and all in them, from the bottom up.
        self._upward = -1 if self.direction == "LR" and self._with_rows else 1
        self._fan_in = Counter(a.head.id for a in scene.arrows if a.tail.kind == "folded")

    def digraph(self, look: Look) -> graphviz.Digraph:
        import graphviz

        text = {"fontname": FONT, "fontcolor": colors.INK, "fontsize": "13"}
        digraph = graphviz.Digraph(
            graph_attr=text | {"rankdir": self.direction, "nodesep": "0.13", "ranksep": "0.36"},
            node_attr=text
            | {"shape": "box", "margin": "0.07,0.05", "width": "0.3", "height": "0.3"},
            edge_attr=text | {"color": colors.LINE, "arrowsize": "0.7", "penwidth": "1.2"},
        )
        digraph.attr(bgcolor=colors.PAPER, pad="0.2", labeljust="l", labelloc="b")
        self._add_group(digraph, None, look)
        for arrow in self.scene.arrows[:: self._upward]:
            self._add_arrow(digraph, arrow, look)
        if below := footer(self.scene, look):
            digraph.attr(label=f"<{below}>")  # last, or each cluster would inherit it
        return digraph

    def _has_lane(self, arrow: Arrow) -> bool:
        """Graphviz would lead an arrow all round a module, so it gets a lane past the weights."""
        return arrow.id in self.crossing and arrow.head.group in self._with_rows

    def _add_group(self, parent: Any, group: ModuleGroup | None, look: Look) -> None:
        depth = 0 if group is None else len(group.chain)
        inside: dict[ModuleGroup, str] = {}
        for box in self.scene.boxes:
            if box.group is group:
                parent.node(box.id, f"<{card(box, look)}>", id=box.id, **_box_style(box, look))
            elif box.group is not None and (group is None or group in box.group.outer):
                inside.setdefault(box.group.chain[depth], box.id)
        self._add_lanes(parent, group, look)
        for child, first in inside.items():
            with parent.subgraph(name=f"cluster_{depth}_{first}") as cluster:
                cluster.attr(**_cluster_style(child), labeljust=self._title_side)
                self._add_group(cluster, child, look)

    def _add_lanes(self, parent: Any, group: ModuleGroup | None, look: Look) -> None:
        """A lane is a node drawn as a piece of line. Each goes just before the weight it meets."""
        arrows = [arrow for arrow in self.scene.arrows if arrow.head.group is group]
        lanes = [arrow for arrow in arrows if self._has_lane(arrow)]
        rows = [box for box in self.scene.boxes if box.group is group and box.path]
        for arrow in lanes:
            lit, name = arrow.id in look.lit, f"{arrow.id}-lane"
            paint = {"color": look.color if lit else colors.LINE, "penwidth": "1.6" if lit else "0"}
            size = {"width": "2.2", "height": "0.02", "fixedsize": "true"}
            parent.node(name, "", id=name, style="filled", **size, **paint)
        pairs = itertools.zip_longest([f"{a.id}-lane" for a in lanes], [box.id for box in rows])
        column = [name for pair in pairs for name in pair if name is not None]
        if rows and len({arrow.head.id for arrow in arrows if arrow.tail.path}) == 1:
            with parent.subgraph() as ordered:
                ordered.attr(rank="same")
                for pair in itertools.pairwise(column[:: self._upward]):
                    ordered.edge(*pair, style="invis")

    def _add_arrow(self, digraph: Any, arrow: Arrow, look: Look) -> None:
        tail, head = arrow.tail.id, arrow.head.id
        style = {"style": "dashed"} if arrow.tail.kind == "constant" else {}
        lit = arrow.id in look.lit
        if lit:
            style |= {"color": look.color, "fontcolor": look.color, "penwidth": "2.8"}
        backward = lit and look.backward
        if self._has_lane(arrow):
            lane = f"{arrow.id}-lane"
            start = {"dir": "back" if backward else "none", "minlen": "3"}
            digraph.edge(f"{tail}:e", f"{lane}:w", id=f"{arrow.id}-start", **start, **style)
            tail = f"{lane}:e"
            style["dir"] = "none" if backward else "forward"
        else:
            style |= {"dir": "back"} if backward else {}
            if arrow.tail.kind == "folded" and self._fan_in[head] > 1:
                style["minlen"] = "3"  # room for the wires between two layers
            elif arrow.id in self.crossing:
                style["minlen"] = "2"
        if arrow.tail.path and self.direction == "LR":
            style["tailport"] = "e"
        if arrow.slope is not None:
            style["label"] = f"<{arrow_label(arrow, look)}>"
        digraph.edge(tail, head, id=arrow.id, **style)

    def _best_direction(self) -> str:
        """Rightward, unless that is too wide for a page and downward is narrower."""
        columns: Counter[str] = Counter()  # counted from the output
        for arrow in sorted(self.scene.arrows, key=lambda arrow: -arrow.head.nodes[-1]._serial):
            reach = columns[arrow.head.id] + 1 + (arrow.id in self.crossing)
            columns[arrow.tail.id] = max(columns[arrow.tail.id], reach)
        widths: dict[int, list[float]] = {}
        for box in self.scene.boxes:
            numbers = 6 + max(len(box.value), len(box.grad or "")) if box.value else 0
            characters = max(0.8 * len(box.name + box.detail), numbers)
            widths.setdefault(columns[box.id], []).append(characters * 13 * CHARACTER + 40)
        rightward, downward = sum(map(max, widths.values())), max(map(sum, widths.values()))
        return "LR" if rightward <= max(_PAGE_WIDTH, downward) else "TB"


def _crossing(scene: Scene) -> set[str]:
    """The arrows from another module that must skip the column of their head's own parameters.

    The modules then stand in a row, where they would otherwise overlap in steps.
    """
    fed = {arrow.head.id for arrow in scene.arrows}
    local = {arrow.id for arrow in scene.arrows if arrow.tail.group is arrow.head.group}
    heads = {a.head.id for a in scene.arrows if a.id in local and a.tail.id not in fed}
    return {a.id for a in scene.arrows if a.id not in local and a.head.id in heads}


def _cluster_style(group: ModuleGroup) -> dict[str, str]:
    kind = escape(f": {group.kind}") if group.path else ""
    return {
        "label": f"<<b>{escape(group.path or group.kind)}</b>{kind}>",
        "labelloc": "t",
        "fontsize": "12",
        "fontcolor": colors.FAINT,
        "style": "rounded,filled",
        "color": "#c5ceda",
        "fillcolor": ("#f8fafc", "#eef2f7")[len(group.outer) % 2],
    }


def _box_style(box: Box, look: Look) -> dict[str, str]:
    style = dict(STYLES[box.kind])
    if box.path:
        style |= {"margin": "0.04,0.02", "tooltip": escape(box.path).replace("<br/>", " ")}
    if box.id in look.lit:
        style |= {"color": look.color, "penwidth": "3"}
    return style
