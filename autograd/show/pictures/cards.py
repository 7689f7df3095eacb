"""The tables inside the boxes, on the arrows and under the picture."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from autograd.show import colors
from autograd.show.pictures import grids
from autograd.show.pictures.scene import Arrow, Cell, Scene, SceneBox
from autograd.show.render import escape

# Each kind differs in outline as well as in colour.
_ROUND = {"style": "rounded,filled", "color": colors.LINE, "fillcolor": colors.PAPER}
STYLES = {
    "op": _ROUND,
    "input": _ROUND | {"color": "#2c8a63", "fillcolor": "#e9f6ef", "penwidth": "2"},
    "parameter": {"style": "filled", "color": "#7456b8", "fillcolor": "#f3effc", "penwidth": "1.6"},
    "constant": _ROUND | {"style": "rounded,filled,dashed"},
    "output": _ROUND | {"color": colors.INK, "fillcolor": "#fffbea", "peripheries": "2"},
    "folded": _ROUND
    | {"style": "filled", "shape": "box3d", "color": colors.FAINT, "margin": "0.12,0.08"},
}
CHARACTER = 0.6  # a generous width for one, relative to the font's size
_CLEAR = "#ffffff01"  # Graphviz leaves out a shape that is wholly transparent


@dataclass
class Look:
    """One state of a scene. Its cells are called `n3-value`, `n3-grad`, `n3-sum` and `e5-slope`."""

    cells: Mapping[str, Cell] = field(default_factory=dict)  # in place of the scene's own
    widths: Mapping[str, int] = field(default_factory=dict)  # in characters, so that nothing moves
    lit: Collection[str] = ()
    color: str = colors.BACKWARD
    backward: bool = False  # lit arrows point the other way
    caption: Sequence[str] = ()
    latex: str = ""  # the caption as mathematics, for TikZ
    legend: bool = True
    addressable: bool = False  # give each cell an id and a shape in the SVG, and leave grids empty


def card(box: SceneBox, look: Look, scene: Scene, wide: bool = False) -> str:
    """A box's table. In a `wide` one, an array's gradient stands beside its value."""
    title = f"<b>{escape(box.name)}</b>{escape(box.detail) if box.detail else ''}"
    cells = {}
    if box.value is not None:
        cells["value"] = _numbers(f"{box.id}-value", box.value, look, None)
    if f"{box.id}-sum" in look.cells:
        cells["sum"] = _cell(f"{box.id}-sum", Cell(), look, 62, size=12)
    if box.grad is not None:
        cells[scene.word] = _numbers(f"{box.id}-grad", box.grad, look, scene.scale)
    if box.path:
        return _table(
            [f'<td width="{_name_width(box)}">{title}</td>' + "".join(cells.values())], padding=1
        )
    rows = [_word(word) + cell for word, cell in cells.items()]
    if wide and box.value and box.value.shape and "sum" not in cells:
        rows = ["".join(rows)]
    across = f'<td colspan="{4 if len(rows) < len(cells) else 2}">'
    lines = [_weight(line, look) for line in box.weights]
    heading = [
        title,
        *[_small("\n".join(box.remarks))] * bool(box.remarks),
        *[_table(lines, 0)] * bool(lines),
    ]
    return _table([f"{across}{part}</td>" for part in heading] + rows)


def _weight(line: SceneBox, look: Look) -> str:
    color = STYLES["parameter"]["color"]
    name = f'<td width="26"><font color="{color}"><b>{escape(line.name)}</b></font></td>'
    return name + "".join(_cell("", x, look, 62, size=12) for x in (line.value, line.grad) if x)


def _name_width(box: SceneBox) -> int:
    """The same for w[0,1,2] as for b[0,1], so that their numbers line up."""
    return 62 if "," in box.name else 26


def _numbers(id: str, own: Cell, look: Look, scale: float | None) -> str:
    """A number, a grid of numbers, or a heat map with its range under it."""
    cell = look.cells.get(id, own)
    if not cell.shape:
        return _cell(id, own, look, 62)
    grid = grids.Grid.of(cell.shape)
    characters = look.widths.get(f"{id}-grid") or grids.longest_number(own.array)
    if look.addressable:
        size = 'fixedsize="true" width="{}" height="{}"'.format(*grid.size(characters))
        rows = [f'<td id="{id}-grid" href="#" bgcolor="{_CLEAR}" {size}></td>']
    else:
        rows = [f"<td>{grids.table(cell.shape, cell.array, characters, scale, cell.fill)}</td>"]
    return f"<td>{_table(rows if grid.numbers else [*rows, _cell(id, own, look, 62, 12)], 0)}</td>"


def arrow_label(arrow: Arrow, look: Look) -> str:
    return _table([_cell(f"{arrow.id}-slope", Cell(arrow.slope or ""), look, 0, size=12)], 0)


def footer(scene: Scene, look: Look) -> str:
    """The legend, what was folded, and the caption."""
    rows = []
    if look.legend and (legend := _legend(scene)):
        rows.append(f"<td>{legend}</td>")
    if scene.folded:
        rows.append(_word(scene.folded))
    width = round(look.widths.get("caption", 0) * 14 * CHARACTER)
    for line in look.caption:
        text = f'<font point-size="14">{escape(line)}</font>'
        rows.append(f'<td align="left" width="{width}" height="24">{text}</td>')
    return _table(['<td height="4"></td>', *rows]) if rows else ""


def _cell(id: str, own: Cell, look: Look, least: int, size: int = 13) -> str:
    """A place for a number, wide enough for whatever it will hold."""
    text, fill, *_ = look.cells.get(id, own)
    width = max(least, round(look.widths.get(id, len(text)) * size * CHARACTER) + 6)
    attributes = f'width="{width}" height="{size + 7}"'
    if look.addressable:
        attributes += f' id="{id}" href="#"'
        fill = fill or _CLEAR
    if fill is not None:
        attributes += f' bgcolor="{fill}" style="rounded"'
    return f'<td {attributes}><font point-size="{size}">{escape(text)}</font></td>'


def _legend(scene: Scene) -> str:
    entries = []  # text and attributes
    for kind in ("input", "parameter", "constant", "output"):
        if any(box.kind == kind for box in scene.boxes):
            style = STYLES[kind]
            outline = {"constant": "dashed", "parameter": "solid"}.get(kind, "rounded")
            paint = f'color="{style["color"]}" bgcolor="{style["fillcolor"]}"'
            entries.append((kind, f'border="1" style="{outline}" {paint}'))
    if any(box.grad is not None for box in scene.boxes):
        entries.append((f"{scene.word} < 0", f'style="rounded" bgcolor="{colors.NEGATIVE}"'))
        entries.append((f"{scene.word} > 0", f'style="rounded" bgcolor="{colors.POSITIVE}"'))
    if any(box.grad and box.grad.fill == colors.NOT_FINITE for box in scene.boxes):
        entries.append(("NaN or ∞", f'style="rounded" bgcolor="{colors.NOT_FINITE}"'))
    if any(arrow.slope is not None for arrow in scene.arrows):
        entries.append(("on arrows: local derivative", ""))
    if not entries:
        return ""
    cells = "".join(
        f'<td {attributes}><font point-size="11">{escape(text)}</font></td>'
        for text, attributes in entries
    )
    # Without a fixed size, a long caption would stretch the entries.
    width = sum(round(len(text) * 11 * CHARACTER) + 20 for text, _ in entries)
    return (
        f'<table border="0" cellspacing="4" align="left" fixedsize="true" width="{width}" '
        f'height="28"><tr>{cells}</tr></table>'
    )


def _table(rows: Iterable[str], padding: int = 2) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>'


def _small(text: str) -> str:
    return f'<font point-size="11" color="{colors.FAINT}">{escape(text)}</font>'


def _word(text: str) -> str:
    return f'<td align="left">{_small(text)}</td>'
