"""A `Network` as textbooks draw it: a circle for each neuron, an arrow for each synapse."""

from __future__ import annotations

import math
from typing import Any

from autograd.base.text import number
from autograd.show import colors
from autograd.show.render import FONT, Picture, escape

MOST_NEURONS, MOST_SYNAPSES = 150, 600  # beyond these, layout is slow and the result unreadable
MOST_LABELS = 30


def diagram(network: Any) -> Picture:
    """Orange is positive, blue negative, and thick strong. A dashed synapse is a step late."""
    import graphviz

    topology = network.topology
    if topology.size > MOST_NEURONS or network.weight.size > MOST_SYNAPSES:
        raise ValueError(
            f"a diagram holds at most {MOST_NEURONS} neurons and {MOST_SYNAPSES} synapses, but "
            f"this network has {topology.size:,} and {network.weight.size:,}; plot its weights"
        )
    graph = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "ranksep": "0.6", "nodesep": "0.3", "bgcolor": colors.PAPER},
        node_attr={"fontname": FONT, "fontsize": "12", "style": "filled", "margin": "0.02"},
        edge_attr={"fontname": FONT, "fontsize": "10", "arrowsize": "0.6"},
    )
    graph.node_attr.update(shape="circle", color=colors.LINE, fontcolor=colors.INK)
    with graph.subgraph(graph_attr={"rank": "source"}) as first:
        for neuron, name in enumerate(network.inputs):
            first.node(str(neuron), f"<{escape(name)}>", fillcolor=colors.BLANK)
    biases = network.biases
    for neuron, (name, activation) in enumerate(network.neurons.items(), topology.n_in):
        notes = f"{escape(activation)}<br/>bias {number(biases[name], 3)}"
        label = f'<{escape(name)}<br/><font point-size="9" color="{colors.FAINT}">{notes}</font>>'
        rings = "2" if neuron in topology.outputs else "1"
        graph.node(str(neuron), label, fillcolor=colors.PAPER, peripheries=rings)

    weights = [weight for _, _, weight in network.synapses]
    scale = colors.scale_of(weights)
    for source, target, weight in zip(topology.sources, topology.targets, weights, strict=True):
        delayed = topology.stages[source] >= topology.stages[target]
        color = colors.POSITIVE if weight > 0 else colors.NEGATIVE if weight < 0 else colors.LINE
        graph.edge(
            str(source),
            str(target),
            label=number(weight, 3) if len(weights) <= MOST_LABELS else None,
            color=color if math.isfinite(weight) else colors.NOT_FINITE,
            penwidth=f"{0.7 + 2.8 * min(1.0, abs(weight) / scale):.2f}",
            style="dashed" if delayed else "solid",
        )
    return Picture(graph)
