"""How a scene looks, in Graphviz's language."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from autograd.show import colors
from autograd.show.modules import Group
from autograd.show.render import FONT, escape
from autograd.show.scene import Arrow, Box, Scene

if TYPE_CHECKING:
    import graphviz

# Each kind differs in outline as well as in colour.
STYLES = {
    "input": {"style": "rounded,filled", "color": "#2c8a63", "fillcolor": "#e9f6ef", "penwidth": "2"},
    "parameter": {"style": "filled", "color": "#7456b8", "fillcolor": "#f3effc", "penwidth": "2"},
    "constant": {"style": "rounded,filled,dashed", "color": colors.LINE, "fillcolor": colors.PAPER},
    "op": {"style": "rounded,filled", "color": colors.LINE, "fillcolor": colors.PAPER},
    "output": {"style": "rounded,filled", "color": colors.INK, "fillcolor": "#fffbea", "peripheries": "2"},
    "folded": {"style": "filled", "shape": "box3d", "color": colors.FAINT, "fillcolor": "#f7f9fc"},
}  # fmt: skip
_MOST_COLUMNS = 7  # a longer graph runs down the page, where its text stays large
_TABLE = '<table border="0" cellborder="0" cellspacing="{}" cellpadding="{}">{}</table>'


@dataclass
class Look:
    """One state of a scene. The places for numbers are called `n3-value`, `n3-grad`, `e5-slope`."""

    cells: Mapping[str, tuple[str, str | None]] = field(default_factory=dict)  # text and fill
    widths: Mapping[str, int] = field(default_factory=dict)  # in characters, so that nothing moves
    lit: Collection[str] = ()
    color: str = colors.BACKWARD
    backward: bool = False  # lit arrows point the other way
    caption: Sequence[str] = ()
    legend: bool = True
    addressable: bool = False  # give each place an id in the SVG


def to_digraph(scene: Scene, look: Look, direction: str | None = None) -> graphviz.Digraph:
    import graphviz

    if direction not in (None, "LR", "TB"):
        raise ValueError(
            f"direction must be 'LR' (rightward) or 'TB' (downward), not {direction!r}"
        )
    direction = direction or ("LR" if _columns(scene) <= _MOST_COLUMNS else "TB")
    text = {"fontname": FONT, "fontcolor": colors.INK, "fontsize": "13"}
    digraph = graphviz.Digraph(
        graph_attr=text | {"rankdir": direction, "nodesep": "0.2", "ranksep": "0.36", "pad": "0.2"},
        node_attr=text | {"shape": "box", "margin": "0.06,0.04", "width": "0.3", "height": "0.3"},
        edge_attr=text | {"color": colors.LINE, "arrowsize": "0.7", "penwidth": "1.2"},
    )
    digraph.attr(bgcolor=colors.PAPER, tooltip=" ", labeljust="l", labelloc="b")
    _add_group(digraph, None, scene, look)
    for arrow in scene.arrows:
        digraph.edge(arrow.tail.id, arrow.head.id, id=arrow.id, **_arrow_style(arrow, look))
    if footer := _footer(scene, look):
        digraph.attr(label=f"<{footer}>")  # last, or each cluster would inherit it
    return digraph


def _add_group(parent: Any, group: Group | None, scene: Scene, look: Look) -> None:
    import graphviz

    depth = 0 if group is None else len(group.chain)
    inside: dict[Group, str] = {}
    for box in scene.boxes:
        if box.group is group:
            style = STYLES[box.kind]
            if box.id in look.lit:
                style = style | {"color": look.color, "penwidth": "3"}
            parent.node(box.id, f"<{_card(box, look)}>", id=box.id, **style)
        elif box.group is not None and (group is None or group in box.group.outer):
            inside.setdefault(box.group.chain[depth], box.id)
    for child, first in inside.items():
        cluster = graphviz.Digraph(f"cluster_{depth}_{first}")
        title = f"<b>{escape(child.path)}</b>{escape(': ' + child.kind)}" if child.path else ""
        cluster.attr(
            label=f"<{title or f'<b>{escape(child.kind)}</b>'}>",
            labelloc="t",
            fontsize="12",
            fontcolor=colors.FAINT,
            style="rounded,filled",
            color="#c5ceda",
            fillcolor=("#f8fafc", "#eef2f7")[depth % 2],
        )
        _add_group(cluster, child, scene, look)
        parent.subgraph(cluster)


def _card(box: Box, look: Look) -> str:
    title = f"<b>{escape(box.name)}</b>{escape(box.detail) if box.detail else ''}"
    rows = [f'<td colspan="2">{title}</td>']
    if box.remarks:
        rows.append(f'<td colspan="2">{_small(chr(10).join(box.remarks))}</td>')
    if box.value is not None:
        rows.append(_word("value") + _place(f"{box.id}-value", box.value, None, look))
    if box.grad is not None:
        rows.append(_word("grad") + _place(f"{box.id}-grad", box.grad, box.tint, look))
    return _TABLE.format(0, 2, "".join(f"<tr>{row}</tr>" for row in rows))


def _place(id: str, text: str, fill: str | None, look: Look, size: int = 13) -> str:
    """A table cell for a number, wide enough for whatever it will hold."""
    text, fill = look.cells.get(id, (text, fill))
    width = round(look.widths[id] * size * 0.6) + 10 if id in look.widths else 16
    attributes = f'width="{width if id.endswith("slope") else max(width, 44)}" height="{size + 8}"'
    if fill is not None:
        attributes += f' bgcolor="{fill}" style="rounded"'
    if look.addressable:
        attributes += f' id="{id}" href="#"'
    return f'<td {attributes}><font point-size="{size}">{escape(text)}</font></td>'


def _arrow_style(arrow: Arrow, look: Look) -> dict[str, str]:
    style = {"style": "dashed"} if arrow.tail.kind == "constant" else {}
    if arrow.slope is not None:
        cell = _place(f"{arrow.id}-slope", arrow.slope, None, look, size=12)
        style["label"] = f"<{_TABLE.format(0, 0, f'<tr>{cell}</tr>')}>"
    if arrow.id in look.lit:
        style |= {"color": look.color, "fontcolor": look.color, "penwidth": "2.8"}
        style["dir"] = "back" if look.backward else "forward"
    return style


def _small(text: str) -> str:
    return f'<font point-size="11" color="{colors.FAINT}">{escape(text)}</font>'


def _word(text: str) -> str:
    return f'<td align="left">{_small(text)}</td>'


def _footer(scene: Scene, look: Look) -> str:
    rows = ['<td height="6"></td>']
    if look.legend and (legend := _legend(scene)):
        rows.append(f'<td align="left">{legend}</td>')
    if scene.folded:
        rows.append(_word(scene.folded))
    width = round(look.widths.get("caption", 0) * 7.6)
    for line in look.caption:
        text = f'<font point-size="14">{escape(line)}</font>'
        rows.append(f'<td align="left" width="{width}" height="24">{text}</td>')
    return _TABLE.format(0, 2, "".join(f"<tr>{row}</tr>" for row in rows)) if rows[1:] else ""


def _legend(scene: Scene) -> str:
    cells = []
    kinds = {box.kind for box in scene.boxes}
    for kind in ("input", "parameter", "constant", "output"):
        if kind in kinds:
            style = STYLES[kind]
            outline = style["style"].replace("filled", "solid").replace("rounded,solid,", "")
            cells.append(
                f'<td border="1" color="{style["color"]}" bgcolor="{style["fillcolor"]}" '
                f'style="{outline}">{_small(f" {kind} ")}</td>'
            )
    if any(box.grad is not None for box in scene.boxes):
        swatches = {"negative": colors.NEGATIVE, "positive": colors.POSITIVE}
        swatches |= {"both signs": colors.MIXED} if scene.mixed_signs else {}
        cells.append(_word("   grad:"))
        cells += [
            f'<td bgcolor="{fill}" style="rounded"><font point-size="11"> {word} </font></td>'
            for word, fill in swatches.items()
        ]
    if any(arrow.slope is not None for arrow in scene.arrows):
        cells.append(_word("   on arrows: local derivative"))
    if not cells:
        return ""
    # The empty last cell takes up the slack, which would otherwise stretch the swatches.
    table = _TABLE.format(3, 2, f"<tr>{''.join(cells)}</tr>")
    return table.replace("<table", '<table align="left" fixedsize="true" width="1" height="1"', 0)


def _columns(scene: Scene) -> int:
    """The number of boxes on the longest chain. Boxes are made inputs first."""
    columns: dict[str, int] = {}
    rank = {box.id: index if box.nodes else -1 for index, box in enumerate(scene.boxes)}
    for arrow in sorted(scene.arrows, key=lambda arrow: rank[arrow.head.id]):
        behind = columns.get(arrow.tail.id, 1)
        columns[arrow.head.id] = max(columns.get(arrow.head.id, 1), behind + 1)
    return max(columns.values(), default=1)
