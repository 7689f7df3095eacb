"""What a picture says: its boxes and arrows, and the text in each."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograd.base.text import counted, extent, number, shape_text, summary
from autograd.graph.node import Node
from autograd.graph.sources import source_of
from autograd.show import colors
from autograd.show.formulas.notation import TEXT
from autograd.show.pictures.folding import Folding, Merged, fold
from autograd.show.pictures.graph import Graph, is_scalar_edge, sent
from autograd.show.pictures.modules import ModuleGroup

_LONGEST_DEFINITION = 32
_WORDS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power", "@": "matmul"}
_MOST_CONSTANTS = 8  # on one op; more than these share a box


@dataclass
class Box:
    id: str
    kind: str  # input, parameter, constant, op, output or folded
    name: str
    detail: str = ""  # follows the name
    remarks: list[str] = field(default_factory=list)  # small lines under it
    value: str | None = None
    grad: str | None = None
    tint: str = colors.BLANK
    group: ModuleGroup | None = None
    nodes: Sequence[Node] = ()
    path: str = ""  # of a scalar parameter in its module, which takes a single line


@dataclass
class Arrow:
    id: str
    tail: Box
    head: Box
    position: int | None = None  # which input of the head it is, unless either end is folded
    slope: str | None = None


class Scene:
    """A graph as boxes and arrows, folded to `depth` and to at most `limit` boxes."""

    def __init__(
        self,
        graph: Graph,
        grads: Mapping[Node, Any],
        depth: int | None = None,
        limit: float = math.inf,
        kept: Collection[Node] = (),
    ) -> None:
        self.graph, self.grads = graph, grads
        self.boxes: list[Box] = []
        self.arrows: list[Arrow] = []
        self._shared: dict[Hashable, Box] = {}
        self._gradients: dict[str, Any] = {}

        folding = fold(graph, depth, limit, kept)
        members: dict[Hashable, list[Node]] = {}
        for node, key in folding.keys.items():
            members.setdefault(key, []).append(node)
        self._in_view = {
            nodes[0]
            for key, nodes in members.items()
            if len(nodes) == 1 and not isinstance(key, ModuleGroup)
        }
        by_key = {key: self._box(key, nodes) for key, nodes in members.items()}
        self.box_of = {node: by_key[key] for node, key in folding.keys.items()}
        self._connect(folding, by_key)

        # The output's gradient is 1 whatever the graph, and would wash out all smaller ones.
        others = (box.id for box in self.boxes if box.grad and box.kind != "output")
        self.scale = colors.scale_of(map(self._gradients.get, others))
        for box in self.boxes:
            if box.id in self._gradients:
                box.tint = colors.tint(self._gradients[box.id], self.scale)
        self.folded = folding.how and (
            f"{len(graph.nodes):,} nodes folded into {len(by_key)}: {folding.how}"
        )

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

    def _new_box(self, kind: str, name: str, **fields: Any) -> Box:
        self.boxes.append(Box(f"n{len(self.boxes)}", kind, name, **fields))
        return self.boxes[-1]

    def _box(self, key: Hashable, nodes: list[Node]) -> Box:
        if isinstance(key, ModuleGroup):
            box, shown = self._module_box(key, nodes), key.results
        elif len(nodes) == 1:
            box, shown = self._node_box(nodes[0]), nodes
        else:
            box, shown = self._merged_box(key, nodes), nodes
        box.nodes = nodes
        describe = summary if len(shown) == 1 else extent
        box.value = describe(_gathered([self.graph.value(node) for node in shown]))
        if grads := [self.grads[node] for node in shown if node in self.grads]:
            self._gradients[box.id] = _gathered(grads)
            box.grad = (summary if len(grads) == 1 else extent)(self._gradients[box.id])
        return box

    def _node_box(self, node: Node) -> Box:
        graph = self.graph
        box = self._new_box(graph.kind(node), graph.name(node), group=graph.homes.get(node))
        if box.kind == "parameter" and box.group and not np.ndim(node._data):
            box.name, box.path = graph.short_name(node), graph.parameters[node]
        if node.op is not None:
            box.detail = " = " + self._definition(node)
        if shape := np.shape(node._data):
            box.remarks.append(f"shape {shape_text(shape)}")
        if source := source_of(node):
            box.remarks.append(source.place)
        return box

    def _definition(self, node: Any) -> str:
        """`x + y`, or just the op if that is too long or names something that is out of view."""
        if all(source is None or source in self._in_view for source in node.record[0]):
            text = TEXT.write(self.graph.definition(node, short=True))
            if len(text) <= _LONGEST_DEFINITION:
                return text
        return f"{_op_name(node.op)}(…)"

    def _module_box(self, group: ModuleGroup, nodes: list[Node]) -> Box:
        kind = "folded" if set(self.graph.roots).isdisjoint(group.results) else "output"
        box = self._new_box(kind, group.path or group.kind, group=(None, *group.outer)[-1])
        box.detail = f": {group.kind}" if group.path else ""
        ops = counted(sum(node.op is not None for node in nodes), "op")
        box.remarks.append(ops if group.calls == 1 else f"{ops} in {group.calls:,} calls")
        if weights := sum(np.size(node._data) for node in nodes if node in self.graph.parameters):
            box.remarks.append(counted(weights, "parameter"))
        if shape := np.shape(group.results[0]._data):
            box.remarks.append(f"result {shape_text(shape)}")
        return box

    def _merged_box(self, key: Hashable, nodes: list[Node]) -> Box:
        if not isinstance(key, Merged):
            ops = Counter(_op_name(node.op) for node in nodes if node.op).most_common(3)
            remarks = [f"{name} ×{count:,}" for name, count in ops]
            return self._new_box("folded", f"{len(nodes):,} earlier nodes", remarks=remarks)
        is_leaf = isinstance(key.job, str)
        name = f"{key.job}s" if is_leaf else _op_name(key.job)
        kind = key.job if is_leaf else "folded"
        return self._new_box(kind, name, detail=f"  ×{len(nodes):,}", group=key.home)

    def _connect(self, folding: Folding, by_key: dict[Hashable, Box]) -> None:
        """An op in view gets an arrow for each input. Folded boxes get one for each pair."""
        single = {self.box_of[node].id for node in self._in_view}
        for tail, head in folding.links:
            if by_key[head].id not in single or by_key[tail].id not in single:
                self._new_arrow(by_key[tail], by_key[head])
        for box in by_key.values():
            if box.id in single:
                self._connect_op(box, single)
            else:  # of the constants that go in, only the caller's data is worth showing
                first = next((node for node in box.nodes if node.op is not None), None)
                for x in first.inputs if first is not None else ():
                    if type(x) is np.ndarray and x.ndim and self.graph.variable_holding(x):
                        self._new_arrow(self._constant(x, None, box), box)

    def _connect_op(self, box: Box, single: set[str]) -> None:
        node: Any = box.nodes[0]
        sources, values, _ = node.record
        constants = [values[i + 1] for i, source in enumerate(sources) if source is None]
        crowded = len(constants) > _MOST_CONSTANTS
        if crowded:
            name, value = counted(len(constants), "constant"), extent(_gathered(constants))
            self._new_arrow(self._new_box("constant", name, value=value, group=box.group), box)
        for position, source in enumerate(sources):
            if source is not None:
                if self.box_of[source].id in single:
                    self._new_arrow(self.box_of[source], box, position)
            elif not crowded:
                # The neurons of a layer all read the same inputs.
                shared = (position, number(values[position + 1])) if node.op.name == "dot" else None
                self._new_arrow(self._constant(values[position + 1], shared, box), box, position)

    def _constant(self, x: Any, shared: Hashable, user: Box) -> Box:
        if np.ndim(x):
            shared = self.graph.array_name(x)
        if shared in self._shared:
            return self._shared[shared]
        if np.ndim(x):
            remarks = [f"shape {shape_text(x.shape)}"]
            box = self._new_box("constant", str(shared), remarks=remarks, value=summary(x))
            box.group = None if self.graph.variable_holding(x) else user.group
        else:
            name = str(bool(x)) if isinstance(x, bool | np.bool_) else number(x)
            box = self._new_box("constant", name, group=user.group if shared is None else None)
        if shared is not None:
            self._shared[shared] = box
        return box

    def _new_arrow(self, tail: Box, head: Box, position: int | None = None) -> None:
        self.arrows.append(Arrow(f"e{len(self.arrows)}", tail, head, position))


def _op_name(op: Any) -> str:
    return str(_WORDS.get(op.name, op.name))


def _gathered(values: list[Any]) -> Any:
    """One value as it is, or all the entries of several."""
    if len(values) == 1:
        return values[0]
    if all(type(x) is float for x in values):
        return np.array(values)
    return np.concatenate([np.ravel(x) for x in values])
