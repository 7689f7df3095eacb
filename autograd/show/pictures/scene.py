"""What a picture says: its boxes and arrows, and the text in each."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from autograd.base.text import counted, extent, number, shape_text, summary
from autograd.graph.node import Node
from autograd.graph.sources import source_of
from autograd.show import colors
from autograd.show.formulas.formula import Formula, Name
from autograd.show.formulas.notation import TEXT
from autograd.show.pictures.folding import Folding, Merged, fold
from autograd.show.pictures.graph import NamedGraph, has_parts, is_scalar_edge, sent
from autograd.show.pictures.grids import Grid
from autograd.show.pictures.modules import ModuleGroup

_LONGEST_DEFINITION = 40
_MOST_WEIGHTS = 9  # that a closed neuron lists
_WEIGHTS_PER_BOX = 1.5  # of the limit; a network with more lists none
_MOST_CONSTANTS = 8  # on one op; more than these share a box


class Cell(NamedTuple):
    """What a place for numbers holds. A place for an array has a `shape`, even while empty."""

    text: str = ""
    fill: str | None = None
    shape: tuple[int, ...] = ()
    array: Any = None

    @classmethod
    def of(cls, x: Any, scale: float | None = None) -> Cell:
        """A number or an array. A gradient has a `scale` for its colour."""
        fill = None if scale is None else colors.tint(x, scale)
        return cls(extent(x), fill, x.shape, x) if np.ndim(x) and x.size else cls(summary(x), fill)

    def emptied(self, fill: str | None = None) -> Cell:
        return Cell("", fill, self.shape)


@dataclass
class SceneBox:
    id: str
    kind: str  # input, parameter, constant, op, output or folded
    name: str
    detail: str = ""  # follows the name
    definition: Formula | None = None  # the detail, if that is the whole formula
    remarks: list[str] = field(default_factory=list)  # small lines under it
    value: Cell | None = None
    grad: Cell | None = None
    group: ModuleGroup | None = None
    nodes: Sequence[Node] = ()
    path: str = ""  # of a scalar parameter in its module, which takes a single line
    is_neuron: bool = False  # a closed module whose parameters are scalars of its own
    weights: list[SceneBox] = field(default_factory=list)  # the lines of a closed neuron


@dataclass
class Arrow:
    id: str
    tail: SceneBox
    head: SceneBox
    position: int | None = None  # which input of the head it is, unless either end is folded
    slope: str | None = None
    into: ModuleGroup | None = None  # a loop, if it ends there and not at its head


class Scene:
    """A graph as boxes and arrows, folded to `depth` and to at most `limit` boxes."""

    def __init__(
        self,
        graph: NamedGraph,
        grads: Mapping[Node, Any],
        depth: int | None = None,
        limit: float = math.inf,
        kept: Collection[Node] = (),
        word: str = "grad",
        derivative: Callable[[str], Name] | None = None,
    ) -> None:
        self.graph, self.grads, self.word = graph, grads, word  # which is what a box calls those
        self.derivative = derivative  # what a textbook calls the one at a node: ∂f/∂x
        self.boxes: list[SceneBox] = []
        self.arrows: list[Arrow] = []
        self._shared: dict[Hashable, SceneBox] = {}
        self._gradients: list[tuple[SceneBox, Any, int]] = []  # and of how many nodes

        folding = fold(graph, depth, limit, kept)
        members: dict[Hashable, list[Node]] = {}
        for node, key in folding.keys.items():
            members.setdefault(key, []).append(node)
        self._in_view = {
            nodes[0]
            for key, nodes in members.items()
            if len(nodes) == 1 and not isinstance(key, ModuleGroup)
        }
        # A closed module with one result lends it its name, for the formulas that read it.
        self._closed = {
            key.results[0]: key.path
            for key in members
            if isinstance(key, ModuleGroup)
            and key.owner is not None
            and key.path[:1].isalpha()
            and not key.results[1:]
        }
        self._lists_weights = len(graph.parameters) <= _WEIGHTS_PER_BOX * limit
        by_key = {key: self._box(key, nodes) for key, nodes in members.items()}
        self.box_of = {node: by_key[key] for node, key in folding.keys.items()}
        self._connect(folding, by_key)
        for node in graph.inlined & self._in_view:
            self.omit(self.box_of[node], heir := self.box_of[graph.behind(node)])
            self.box_of[node] = heir

        # The output's gradient is 1 whatever the graph, and would wash out all smaller ones.
        self.scale = colors.scale_of(g for box, g, _ in self._gradients if box.kind != "output")
        for box, g, count in self._gradients:
            box.grad = _cell(g, count, self.scale)
        self.folded = folding.how and (
            f"{len(graph.nodes):,} nodes folded into {len(by_key)}: {folding.how}"
        )

    def omit(self, box: SceneBox, heir: SceneBox | None = None) -> None:
        """Take a box out. Its arrows then start at the `heir`, or go with it."""
        self.boxes = [x for x in self.boxes if x is not box]
        for arrow in self.arrows:
            arrow.tail = heir if heir and arrow.tail is box else arrow.tail
        self.arrows = [x for x in self.arrows if x.head is not box and x.tail is not box]

    def add_slopes(self) -> None:
        """Write the local derivative on each arrow where it is a single number."""
        slopes: dict[Node, Any] = {}
        for arrow in self.arrows:
            if arrow.position is not None and is_scalar_edge(arrow.head.nodes[0], arrow.position):
                node = arrow.head.nodes[0]
                if node not in slopes:
                    slopes[node] = sent(node)
                if arrow.position in slopes[node]:
                    arrow.slope = number(slopes[node][arrow.position].value)

    def hide_entries(self) -> None:
        """Leave each array its range, in place of a grid."""
        for box in self.boxes:
            box.value, box.grad = (x and Cell(x.text, x.fill) for x in (box.value, box.grad))
            box.remarks = [re.sub(r", [\d,]+ of .* planes$", "", remark) for remark in box.remarks]

    def _new_box(self, kind: str, name: str, **fields: Any) -> SceneBox:
        self.boxes.append(SceneBox(f"n{len(self.boxes)}", kind, name, **fields))
        return self.boxes[-1]

    def _box(self, key: Hashable, nodes: list[Node]) -> SceneBox:
        shown = nodes
        if isinstance(key, ModuleGroup):
            box = self._module_box(key, nodes)
            homes = self.graph.homes  # a loop may have taken the module's ops for its own
            shown = [x for x in key.results if any(g.owner is key.owner for g in homes[x].chain)]
        elif len(nodes) == 1:
            box = self._node_box(nodes[0])
        else:
            box = self._merged_box(key, nodes)
        box.nodes = nodes
        return self._filled(box, shown or ([] if box.weights else nodes))

    def _filled(self, box: SceneBox, shown: list[Node]) -> SceneBox:
        if shown := [node for node in shown if not has_parts(node)]:
            box.value = _cell(_gathered([self.graph.value(node) for node in shown]), len(shown))
        if grads := [self.grads[node] for node in shown if node in self.grads]:
            self._gradients.append((box, _gathered(grads), len(shown)))
        return box

    def _node_box(self, node: Node) -> SceneBox:
        graph = self.graph
        box = self._new_box(graph.kind(node), graph.name(node), group=graph.homes.get(node))
        if box.kind == "parameter" and box.group and not np.ndim(node._current):
            box.path = graph.parameters[node]
        if node.op is not None:
            box.definition = self._definition(node)
            short = f"{_op_name(node.op)}(…)"
            box.detail = f" = {short if box.definition is None else TEXT.write(box.definition)}"
        box.remarks += _shape_remarks(np.shape(node._current)) * (not has_parts(node))
        if source := source_of(node):
            box.remarks.append(source.place)
        return box

    def _definition(self, node: Any) -> Formula | None:
        """`x + y`, unless that is too long or names something that is out of view."""
        if all(x is None or x in self._in_view or x in self._closed for x in node.sources):
            definition = self.graph.definition(node)
            for source, arg in zip(node.sources, definition.args, strict=True):
                arg.name = self._closed.get(source, arg.name)
            if len(TEXT.write(definition)) <= _LONGEST_DEFINITION:
                return definition
        return None

    def _module_box(self, group: ModuleGroup, nodes: list[Node]) -> SceneBox:
        kind = "folded" if set(self.graph.roots).isdisjoint(group.results) else "output"
        box = self._new_box(kind, group.path or group.kind, group=(None, *group.outer)[-1])
        graph, result = self.graph, group.results[0]
        box.detail = f": {group.kind or _op_name(result.op) + '(…)'}" if group.path else ""
        weights = [node for node in nodes if node in graph.parameters]
        box.is_neuron = bool(weights) and all(
            graph.homes[node].owner is group.owner and not np.ndim(node._current)
            for node in weights
        )
        if box.is_neuron and self._lists_weights and len(weights) <= _MOST_WEIGHTS:
            for count, node in enumerate(weights):
                line = SceneBox(f"{box.id}w{count}", "parameter", graph.name(node))
                box.weights.append(self._filled(line, [node]))
            return box
        if count := sum(node.op is not None for node in nodes):
            calls = "" if group.calls == 1 else f" in {group.calls:,} calls"
            shape = np.shape(result._current)
            box.remarks.append(
                counted(count, "op") + calls + f", shape {shape_text(shape)}" * bool(shape)
            )
        if weights:
            box.remarks.append(
                counted(sum(np.size(node._current) for node in weights), "parameter")
            )
        return box

    def _merged_box(self, key: Hashable, nodes: list[Node]) -> SceneBox:
        if not isinstance(key, Merged):
            ops = Counter(_op_name(node.op) for node in nodes if node.op).most_common(3)
            remarks = [f"{name} ×{count:,}" for name, count in ops]
            return self._new_box("folded", f"{len(nodes):,} ops", remarks=remarks)
        is_leaf = isinstance(key.job, str)
        name = f"{key.job}s" if is_leaf else _op_name(key.job)
        kind = key.job if is_leaf else "folded"
        return self._new_box(kind, name, detail=f"  ×{len(nodes):,}", group=key.home)

    def _connect(self, folding: Folding, by_key: dict[Hashable, SceneBox]) -> None:
        """An op in view gets an arrow for each input. Folded boxes get one for each pair."""
        single = {self.box_of[node].id for node in self._in_view}
        turns = [by_key[turn] for turn in self.graph.loop[1:] if turn in by_key]
        readers = Counter(
            tail for tail, head in folding.links if by_key[head].id in {x.id for x in turns}
        )
        for tail, head in folding.links:
            if readers[tail] == len(turns) > 1 and any(by_key[head] is turn for turn in turns):
                if by_key[head] is turns[0]:  # one arrow to the loop says that each step reads it
                    self._new_arrow(by_key[tail], turns[0]).into = self.graph.loop[0]
            elif by_key[head].id not in single or by_key[tail].id not in single:
                self._new_arrow(by_key[tail], by_key[head])
        for key, box in by_key.items():
            first = next((node for node in box.nodes if node.op is not None), None)
            if box.id in single:
                self._connect_op(box, single)
            elif first is not None and key not in self.graph.loop:
                # Of the constants that go in, only the data is worth showing.
                shows_inputs = box.weights and getattr(key, "calls", 0) == 1
                for position, x in enumerate(first.values):
                    if first.sources[position] is not None:
                        continue
                    if type(x) is np.ndarray and x.ndim and self.graph.variable_holding(x):
                        self._new_arrow(self._constant(first, position, box), box)
                    elif shows_inputs and type(x) is float:
                        self._new_arrow(self._constant(first, position, box, True), box)

    def _connect_op(self, box: SceneBox, single: set[str]) -> None:
        node: Any = box.nodes[0]
        sources, values = node.sources, node.values
        constants = [values[i] for i, source in enumerate(sources) if source is None]
        crowded = len(constants) > _MOST_CONSTANTS
        if crowded:
            name, value = counted(len(constants), "constant"), Cell(extent(_gathered(constants)))
            self._new_arrow(self._new_box("constant", name, value=value, group=box.group), box)
        for position, source in enumerate(sources):
            if source is not None:
                if self.box_of[source].id in single:
                    self._new_arrow(self.box_of[source], box, position)
            elif not crowded:
                # The neurons of a layer all read the same inputs.
                is_input = bool(node.op.variadic and box.group)
                self._new_arrow(self._constant(node, position, box, is_input), box, position)

    def _constant(
        self, node: Node, position: int, user: SceneBox, is_shared: bool = False
    ) -> SceneBox:
        x, shared = node.values[position], cast(Hashable, None)
        if np.ndim(x):
            shared = self.graph.constant_name(node, position)
        elif is_shared:
            shared = (position, number(x))
        if shared in self._shared:
            return self._shared[shared]
        if np.ndim(x):
            remarks = _shape_remarks(x.shape)
            box = self._new_box("constant", str(shared), remarks=remarks, value=Cell.of(x))
            box.group = None if self.graph.variable_holding(x) else user.group
        else:
            name = str(bool(x)) if isinstance(x, bool | np.bool_) else number(x)
            box = self._new_box("constant", name, group=user.group if shared is None else None)
        if shared is not None:
            self._shared[shared] = box
        return box

    def _new_arrow(self, tail: SceneBox, head: SceneBox, position: int | None = None) -> Arrow:
        self.arrows.append(Arrow(f"e{len(self.arrows)}", tail, head, position))
        return self.arrows[-1]


def _cell(x: Any, nodes: int, scale: float | None = None) -> Cell:
    """The entries of several nodes together make no array, so only their range is shown."""
    cell = Cell.of(x, scale)
    return cell if nodes == 1 else Cell(cell.text, cell.fill)


def _shape_remarks(shape: tuple[int, ...]) -> list[str]:
    if not shape or 0 in shape:
        return [f"shape {shape_text(shape)}"] * bool(shape)
    grid = Grid.of(shape)
    in_view = grid.down * grid.across
    cut = f", {in_view} of {grid.planes:,} planes" if in_view < grid.planes else ""
    return [f"shape {shape_text(shape)}{cut}"]


def _op_name(op: Any) -> str:
    return str(op.numpy[0] if op.sign and op.numpy else op.name)


def _gathered(values: list[Any]) -> Any:
    """One value as it is, or all the entries of several."""
    if len(values) == 1:
        return values[0]
    if all(type(x) is float for x in values):
        return np.array(values)
    return np.concatenate([np.ravel(x) for x in values])
