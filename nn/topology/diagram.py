"""A network as textbooks draw it: a circle for each neuron, an arrow for each synapse."""

from __future__ import annotations

import itertools
import math
from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any

from autograd.base.text import number
from autograd.show import colors
from autograd.show.render import FONT, Picture, escape

MOST_NEURONS, MOST_SYNAPSES = 150, 600  # beyond these, layout is slow and the result unreadable
MOST_LABELS = 30


def diagram(
    inputs: Sequence[Hashable],
    neurons: Mapping[Any, tuple[str, float | None]],
    outputs: Container[Hashable],
    synapses: Sequence[tuple[Hashable, Hashable, float]],
    late: Container[int] = (),
    layers: Sequence[Sequence[Hashable]] = (),
) -> Picture:
    """Orange is positive, blue negative, and thick strong. A dashed synapse is a step `late`.

    A neuron has an activation and a bias, and a synapse is (source, target, weight).
    """
    import graphviz

    ids = {name: str(place) for place, name in enumerate([*inputs, *neurons])}
    if len(ids) > MOST_NEURONS or len(synapses) > MOST_SYNAPSES:
        raise ValueError(
            f"a diagram holds at most {MOST_NEURONS} neurons and {MOST_SYNAPSES} synapses, but "
            f"this network has {len(ids):,} and {len(synapses):,}; plot its weights"
        )
    graph = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "ranksep": "0.6", "nodesep": "0.3", "bgcolor": colors.PAPER},
        node_attr={"fontname": FONT, "fontsize": "12", "style": "filled", "margin": "0.02"},
        edge_attr={"fontname": FONT, "fontsize": "10", "arrowsize": "0.6"},
    )
    graph.node_attr.update(shape="circle", color=colors.LINE, fontcolor=colors.INK)
    with graph.subgraph(graph_attr={"rank": "source"}) as first:
        for name in inputs:
            first.node(ids[name], f"<{escape(name)}>", fillcolor=colors.BLANK)
    for name, (activation, bias) in neurons.items():
        notes = escape(activation if bias is None else f"{activation}\nbias {number(bias, 3)}")
        label = f'<{escape(name)}<br/><font point-size="9" color="{colors.FAINT}">{notes}</font>>'
        rings = "2" if name in outputs else "1"
        graph.node(ids[name], label, fillcolor=colors.PAPER, peripheries=rings)
    for layer in layers:  # in their order, which Graphviz would trade for fewer crossings
        with graph.subgraph(graph_attr={"rank": "same"}) as column:
            for above, below in itertools.pairwise(layer):
                column.edge(ids[above], ids[below], style="invis")
    if layers and len(synapses) > MOST_LABELS:  # straight wires would run through labels
        graph.attr(splines="line", ranksep="1.2", nodesep="0.15")

    scale = colors.scale_of(weight for _, _, weight in synapses)
    for place, (source, target, weight) in enumerate(synapses):
        color = colors.POSITIVE if weight > 0 else colors.NEGATIVE if weight < 0 else colors.LINE
        graph.edge(
            ids[source],
            ids[target],
            label=number(weight, 3) if len(synapses) <= MOST_LABELS else None,
            color=color if math.isfinite(weight) else colors.NOT_FINITE,
            penwidth=f"{0.7 + 2.8 * min(1.0, abs(weight) / scale):.2f}",
            style="dashed" if place in late else "solid",
        )
    return Picture(graph)
