"""Two ways to send signals through a topology, which give the same numbers.

`NeuronPlan` goes neuron by neuron in plain floats, which is fastest for a small network and a few
rows. `GroupPlan` goes a group of neurons at a time with array operations, so it also takes nodes.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.base.primitive import Numeric
from autograd.ops.indexing import ARRAY, scatter
from autograd.ops.products import matmul
from autograd.ops.shapes import broadcast_to, concatenate, reshaped, stack
from nn.layers.activations import Activation
from nn.topology.activations import on_floats
from nn.topology.wiring import Topology

SPARSEST_MATRIX = 16  # entries for each synapse; any emptier, and the synapses go one by one


class NeuronPlan:
    """For each neuron in firing order, where to find its weights and the values that they scale."""

    def __init__(self, topology: Topology) -> None:
        n_in, size, stages = topology.n_in, topology.size, topology.stages
        incoming: list[list[tuple[int, int]]] = [[] for _ in range(size)]
        pairs = zip(topology.sources.tolist(), topology.targets.tolist(), strict=True)
        for synapse, (source, target) in enumerate(pairs):
            delayed = stages[source] >= stages[target]
            incoming[target].append((synapse, source + size * delayed))
        functions = list(map(on_floats, topology.activations))
        self.neurons = [
            (neuron, neuron - n_in, incoming[neuron], functions[neuron - n_in])
            for neuron in sorted(range(n_in, size), key=stages.__getitem__)
        ]

    def fire(
        self, row: list[float], weights: list[float], biases: list[float], before: list[float]
    ) -> list[float]:
        """Every neuron's value, given the inputs and every neuron's value a step before."""
        values = row + biases + before  # each bias gives way to its neuron's value
        for neuron, bias, incoming, activation in self.neurons:
            total = biases[bias]
            for synapse, source in incoming:
                total += weights[synapse] * values[source]
            values[neuron] = activation(total)
        return values[: len(row) + len(biases)]


class Bundle(NamedTuple):
    """The synapses from one group to another, with their ends counted within the groups."""

    source: int
    delayed: bool
    shape: tuple[int, int]
    synapses: NDArray[Any]
    starts: NDArray[Any]
    ends: NDArray[Any]

    def gather(self, weight: Numeric) -> Numeric:
        """The bundle's weights: as a matrix, unless nearly all of that would be zeros."""
        entries = self.shape[0] * self.shape[1]
        if entries > SPARSEST_MATRIX * len(self.synapses):
            return weight[self.synapses]
        places = self.starts * self.shape[1] + self.ends
        if entries == len(self.synapses):  # no gaps to fill with zeros
            return weight[self.synapses[np.argsort(places, kind="stable")].reshape(self.shape)]
        flat = scatter(weight[self.synapses], places, key=(ARRAY,), shape=(entries,))
        return reshaped(flat, shape=self.shape)

    def carry(self, values: Numeric, weights: Numeric) -> Numeric:
        """What each neuron of the target group receives."""
        if weights.ndim == 2:
            return matmul(values, weights)
        shape = (*values.shape[:-1], self.shape[1])
        return scatter(values[..., self.starts] * weights, self.ends, key=(..., ARRAY), shape=shape)


class NeuronGroup(NamedTuple):
    """The neurons of one stage that share an activation. `members` are their places in `bias`."""

    members: NDArray[Any]
    activation: Activation
    bundles: list[Bundle]


class GroupPlan:
    """The groups in firing order. The inputs are group 0, and are left out of `groups`."""

    def __init__(self, topology: Topology) -> None:
        n_in, stages = topology.n_in, topology.stages
        kinds: dict[tuple[int, Activation], list[int]] = {}
        for neuron in sorted(range(n_in, topology.size), key=stages.__getitem__):
            kind = stages[neuron], topology.activations[neuron - n_in]
            kinds.setdefault(kind, []).append(neuron)
        members = [np.arange(n_in), *map(np.array, kinds.values())]
        group_of, place_of = np.empty((2, topology.size), np.intp)
        for number, neurons in enumerate(members):
            group_of[neurons], place_of[neurons] = number, np.arange(len(neurons))
        self.groups = [NeuronGroup(np.array(each) - n_in, f, []) for (_, f), each in kinds.items()]

        routes = group_of[topology.targets] * len(members) + group_of[topology.sources]
        order = np.argsort(routes, kind="stable")
        for synapses in np.split(order, np.flatnonzero(np.diff(routes[order], prepend=-1)))[1:]:
            target, source = divmod(int(routes[synapses[0]]), len(members))
            sources, targets = topology.sources[synapses], topology.targets[synapses]
            delayed = stages[sources[0]] >= stages[targets[0]]
            shape = len(members[source]), len(members[target])
            bundle = Bundle(source, delayed, shape, synapses, place_of[sources], place_of[targets])
            self.groups[target - 1].bundles.append(bundle)

        self.output_groups = sorted(set(group_of[list(topology.outputs)].tolist()))
        joined = [neuron for number in self.output_groups for neuron in members[number].tolist()]
        position = {neuron: i for i, neuron in enumerate(joined)}
        picks = [position[neuron] for neuron in topology.outputs]
        self.output_picks = None if picks == list(range(len(joined))) else np.array(picks)
        self.recurrent = topology.recurrent

    def run(self, x: Numeric, weight: Numeric, bias: Numeric) -> Numeric:
        """The outputs for rows, or for sequences that run along the last axis but one."""
        parts = [
            (bias[group.members], [bundle.gather(weight) for bundle in group.bundles])
            for group in self.groups
        ]
        if not self.recurrent or not x.shape[-2]:
            return self._outputs(self._fire(x, parts, None))
        values, outputs = None, []
        for step in range(x.shape[-2]):
            values = self._fire(x[..., step, :], parts, values)
            outputs.append(self._outputs(values))
        return stack(outputs, axis=-2)

    def _fire(self, x: Numeric, parts: list[Any], before: list[Numeric] | None) -> list[Numeric]:
        values = [x]
        for group, (total, weights) in zip(self.groups, parts, strict=True):
            for bundle, bundle_weights in zip(group.bundles, weights, strict=True):
                senders = before if bundle.delayed else values
                if senders is not None:
                    total = bundle.carry(senders[bundle.source], bundle_weights) + total
            if total.ndim < x.ndim:  # nothing but the bias has arrived
                total = broadcast_to(total, (*x.shape[:-1], len(group.members)))
            values.append(group.activation.function(total))
        return values

    def _outputs(self, values: list[Numeric]) -> Numeric:
        parts = [values[number] for number in self.output_groups]
        joined = parts[0] if len(parts) == 1 else concatenate(parts, axis=-1)
        return joined if self.output_picks is None else joined[..., self.output_picks]
