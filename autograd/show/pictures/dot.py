"""Arrange a scene for Graphviz: boxes in their modules, arrows, and which way it all runs."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from typing import TYPE_CHECKING, Any

from autograd.show import colors
from autograd.show.pictures.cards import CHARACTER, STYLES, Look, arrow_label, card, footer
from autograd.show.pictures.grids import Grid, longest_number
from autograd.show.pictures.modules import ModuleGroup
from autograd.show.pictures.scene import Arrow, Scene, SceneBox
from autograd.show.render import FONT, escape

if TYPE_CHECKING:
    import graphviz

_MOST_SKIPS = 800  # of columns, by all arrows; with more, a careful layout takes seconds to minutes
_WIDEST_BESIDE = 260  # points
PAGE_WIDTH = 1100  # points; any wider, and text gets too small on a slide or in a notebook
_MOST_ROWS = 4  # into which a chain folds by itself


class DotLayout:
    """What every state of a scene has in common."""

    def __init__(
        self,
        scene: Scene,
        direction: str | None = None,
        rows: int | None = None,
        room: float = PAGE_WIDTH,
    ) -> None:
        if direction not in (None, "LR", "TB"):
            raise ValueError(
                f"direction must be 'LR' (rightward) or 'TB' (down), not {direction!r}"
            )
        if rows is not None and (rows not in range(1, 100) or (rows > 1 and direction == "TB")):
            raise ValueError(f"rows is from 1 to 99, and rows run rightward: got {rows!r}")
        self.scene, self.asked = scene, (direction, rows)
        self.crossing = _crossing(scene)
        self._columns = _columns(scene, self.crossing)
        self.direction, count = (direction, 1) if direction else self._best_shape(room, rows)
        self._rows = _rows(scene, self._columns, rows or count)
        if self.direction == "TB":
            self.crossing = set()  # there, modules in steps save height
        self._title_side = "r" if self.direction == "LR" else "l"  # away from incoming arrows
        self._with_rows = {box.group for box in scene.boxes if box.path}
        self._wired = any(box.is_neuron for box in scene.boxes) and not self._with_rows
        # Graphviz stacks the clusters of a rightward graph, and all in them, from the bottom up.
        self._upward = -1 if self.direction == "LR" and (self._with_rows or self._wired) else 1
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
        digraph.attr(bgcolor=colors.PAPER, pad="0.2", labeljust="l", labelloc="b", compound="true")
        if self._wired and not self.scene.graph.loop:
            # Straight wires, as textbooks draw them, and no last pass that would reorder neurons.
            digraph.attr(splines="line", remincross="false")
        if (
            sum(self._columns[x.tail.id] - self._columns[x.head.id] - 1 for x in self.scene.arrows)
            > _MOST_SKIPS
        ):
            digraph.attr(splines="line", nslimit="1", mclimit="0.1")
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
        inside: dict[ModuleGroup, None] = {}
        for box in self.scene.boxes:
            if box.group is group:
                table = card(box, look, self.scene, self._is_wide(box))
                parent.node(box.id, f"<{table}>", id=box.id, **_box_style(box, look))
            elif box.group is not None and (group is None or group in box.group.outer):
                inside[box.group.chain[depth]] = None
        self._add_lanes(parent, group, look)
        self._keep_order(parent, group)
        for child in inside:
            with parent.subgraph(name=self._cluster(child)) as cluster:
                cluster.attr(**_cluster_style(child), labeljust=self._title_side)
                self._add_group(cluster, child, look)

    def _cluster(self, group: ModuleGroup) -> str:
        graph = self.scene.graph
        return f"cluster_{(graph.groups + graph.loop).index(group)}"

    def _is_wide(self, box: SceneBox) -> bool:
        """Downward, or if they are tall, a value and its gradient stand side by side."""
        is_op = bool(box.nodes) and box.nodes[-1].op is not None  # the leaves stand in a row
        width, height = Grid.of(box.value.shape if box.value else ()).size(6)
        is_dear = (self.direction == "TB" and is_op) or height > width
        return is_dear and _width(box) <= _WIDEST_BESIDE

    def _keep_order(self, parent: Any, group: ModuleGroup | None) -> None:
        """The neurons of a layer stand in their order, which Graphviz would trade for crossings."""
        ids = [box.id for box in self.scene.boxes if box.group is group and box.kind != "constant"]
        closed = all(box.kind in ("folded", "output") for box in self.scene.boxes if box.id in ids)
        wired = any(x.tail.id in ids and x.head.id in ids for x in self.scene.arrows)
        if group is not None and closed and not wired:
            self._line_up(parent, ids)

    def _line_up(self, parent: Any, names: list[str]) -> None:
        with parent.subgraph() as ordered:
            ordered.attr(rank="same")
            for pair in itertools.pairwise(names[:: self._upward]):
                ordered.edge(*pair, style="invis")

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
            self._line_up(parent, column)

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
            if arrow.head.is_neuron and self.direction == "LR":
                style |= {"minlen": "3", "tailport": "e", "headport": "w", "arrowhead": "none"}
            elif arrow.tail.kind == "folded" and self._fan_in[head] > 1:
                style["minlen"] = "3"  # room for the wires between two layers
            elif arrow.id in self.crossing:
                style["minlen"] = "2"
        if arrow.tail.path and self.direction == "LR":
            style["tailport"] = "e"
        if arrow.into is not None:
            style |= {"lhead": self._cluster(arrow.into), "minlen": "2"}
        if arrow.slope is not None:
            style["label"] = f"<{arrow_label(arrow, look)}>"
        if (row := self._rows[arrow.tail.id]) != self._rows[head]:
            is_turn = self._columns[arrow.tail.id] == self._columns[head] + 1
            style |= {"minlen": "0", "weight": "9"} if is_turn else {"constraint": "false"}
        elif row % 2:  # every other row runs back, as an ox ploughs
            tail, head, style["dir"] = head, tail, "forward" if backward else "back"
        digraph.edge(tail, head, id=arrow.id, **style)

    def _best_shape(self, room: float, rows: int | None) -> tuple[str, int]:
        """Rightward. What is wider than the `room` folds if it is a chain, or else runs down."""
        widths: dict[int, list[float]] = {}
        is_flat = all(box.group is None for box in self.scene.boxes)
        gap = 55 if is_flat and any(arrow.slope for arrow in self.scene.arrows) else 40
        for box in self.scene.boxes:
            widths.setdefault(self._columns[box.id], []).append(_width(box) + gap)
        rightward, downward = sum(map(max, widths.values())), max(map(sum, widths.values()))
        if rightward <= max(room, downward) or (rows or 1) > 1:
            return "LR", 1
        count = math.ceil(rightward / room)
        row = _rows(self.scene, self._columns, count)
        is_chain = sum(row[x.tail.id] != row[x.head.id] for x in self.scene.arrows) < count
        folds = is_chain and is_flat and count <= _MOST_ROWS and not rows
        return ("LR", count) if folds else ("TB", 1)


def _rows(scene: Scene, columns: Counter[str], count: int) -> dict[str, int]:
    """The row of each box, if the columns are dealt into `count`. A leaf stays with its reader."""
    last, fed = max(columns.values(), default=0), {arrow.head.id for arrow in scene.arrows}
    length = math.ceil((last + 1) / count)
    return {x.id: (last - columns[x.id] + (x.id not in fed)) // length for x in scene.boxes}


def _columns(scene: Scene, crossing: set[str]) -> Counter[str]:
    """About which column each box is in, counted from the output."""
    columns: Counter[str] = Counter()
    for arrow in sorted(scene.arrows, key=lambda arrow: -arrow.head.nodes[-1]._serial):
        reach = columns[arrow.head.id] + 1 + (arrow.id in crossing)
        columns[arrow.tail.id] = max(columns[arrow.tail.id], reach)
    return columns


def _width(box: SceneBox) -> float:
    """About how many points wide a box is."""
    widths = [
        0.8 * len(box.name + box.detail) * 13 * CHARACTER,
        170 * bool(box.weights or box.path),
    ]
    for cell in filter(None, (box.value, box.grad)):
        grid = Grid.of(cell.shape) if cell.shape else None
        if grid is not None:
            widths.append(40 + grid.size(longest_number(cell.array))[0])
        if grid is None or not grid.numbers:
            widths.append((6 + len(cell.text)) * 13 * CHARACTER)
    return max(widths)


def _crossing(scene: Scene) -> set[str]:
    """The arrows from another module that must skip the column of their head's own parameters.

    The modules then stand in a row, where they would otherwise overlap in steps.
    """
    fed = {arrow.head.id for arrow in scene.arrows}
    local = {arrow.id for arrow in scene.arrows if arrow.tail.group is arrow.head.group}
    heads = {a.head.id for a in scene.arrows if a.id in local and a.tail.id not in fed}
    return {a.id for a in scene.arrows if a.id not in local and a.head.id in heads}


def _cluster_style(group: ModuleGroup) -> dict[str, str]:
    kind = escape(f": {group.kind}") if group.path and group.kind else ""
    return {
        "label": f"<<b>{escape(group.path or group.kind)}</b>{kind}>",
        "labelloc": "t",
        "fontsize": "12",
        "fontcolor": colors.FAINT,
        "style": "rounded,filled",
        "color": colors.RULED,
        "fillcolor": ("#f8fafc", "#eef2f7")[len(group.outer) % 2],
    }


def _box_style(box: SceneBox, look: Look) -> dict[str, str]:
    style = dict(STYLES[box.kind])
    if box.path:
        style |= {"margin": "0.04,0.02", "tooltip": escape(box.path).replace("<br/>", " ")}
    if box.group is not None and box.group.owner is None and box.kind != "constant":
        style["group"] = "loop"  # in a straight line
    if box.id in look.lit:
        style |= {"color": look.color, "penwidth": "3"}
    return style
