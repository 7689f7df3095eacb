"""The wiring of a `Network`: which neuron feeds which, and in what order they fire."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from nn.layers.activations import Activation

Name: TypeAlias = str | int


class Topology:
    """Neurons by number, inputs first, and synapse k running from `sources[k]` to `targets[k]`.

    `activations` and `stages` have an entry for each neuron that is not an input. Neurons fire
    stage by stage, after the inputs at stage 0. A synapse from an earlier stage carries this step's
    value, and any other the previous step's. Without `stages` the network is recurrent: the hidden
    neurons fire together, and then the outputs. Nothing is checked here; `wire` does that.
    """

    def __init__(
        self,
        n_in: int,
        outputs: Iterable[int],
        activations: Sequence[Activation],
        sources: Any,
        targets: Any,
        stages: Sequence[int] | None,
        names: Sequence[Name] | None = None,
    ) -> None:
        self.n_in, self.size = n_in, n_in + len(activations)
        self.outputs = tuple(outputs)
        self.activations = tuple(activations)
        self.sources, self.targets = np.asarray(sources, np.intp), np.asarray(targets, np.intp)
        self.names = range(self.size) if names is None else tuple(names)
        self.recurrent = stages is None
        if stages is None:
            last = set(self.outputs)
            stages = [2 if neuron in last else 1 for neuron in range(n_in, self.size)]
        self.stages = (0,) * n_in + tuple(stages)


def depths(n_in: int, count: int, sources: Sequence[int], targets: Sequence[int]) -> list[int]:
    """The longest path to each of the `count` neurons after the inputs; 0 on or after a cycle."""
    following: list[list[int]] = [[] for _ in range(count)]
    waits_for = [0] * count
    for source, target in zip(sources, targets, strict=True):
        if source >= n_in:
            following[source - n_in].append(target - n_in)
            waits_for[target - n_in] += 1
    depth = [0 if waits else 1 for waits in waits_for]
    ready = [neuron for neuron in range(count) if depth[neuron]]
    for neuron in ready:  # grows on the way, in order of depth
        for target in following[neuron]:
            waits_for[target] -= 1
            if not waits_for[target]:
                depth[target] = depth[neuron] + 1
                ready.append(target)
    return depth


def wire(
    neurons: dict[Name, Activation],
    inputs: Sequence[Name],
    outputs: Sequence[Name],
    pairs: Sequence[tuple[Name, Name]],
    recurrent: bool,
) -> Topology:
    """Number the named neurons, and refuse wiring that makes no sense."""
    _check_names(neurons, inputs, outputs)
    names = [name if isinstance(name, str) else int(name) for name in (*inputs, *neurons)]
    n_in = len(inputs)
    number = {name: i for i, name in enumerate(names)}
    for source, target in pairs:
        for end in (source, target):
            if end not in number:
                raise ValueError(
                    f"the synapse {source!r} -> {target!r} dangles: there is no neuron {end!r}; "
                    "add it to neurons or inputs"
                )
        if number[target] < n_in:
            raise ValueError(
                f"the synapse {source!r} -> {target!r} ends at an input, which only sends"
            )
    for source, target in _repeated(pairs):
        raise ValueError(
            f"the synapse {source!r} -> {target!r} is a duplicate; keep one, with the summed weight"
        )
    sources, targets = [number[pair[0]] for pair in pairs], [number[pair[1]] for pair in pairs]
    stages = None if recurrent else depths(n_in, len(neurons), sources, targets)
    if stages is not None and 0 in stages:
        stuck = {name for name, depth in zip(neurons, stages, strict=True) if not depth}
        raise ValueError(
            f"the synapses {' -> '.join(map(repr, _cycle(stuck, pairs)))} form a cycle; "
            "remove one of them, or pass recurrent=True"
        )
    last = [number[name] for name in outputs]
    return Topology(n_in, last, [*neurons.values()], sources, targets, stages, names)


def _check_names(
    neurons: dict[Name, Activation], inputs: Sequence[Name], outputs: Sequence[Name]
) -> None:
    if not inputs or not outputs:
        raise ValueError("a network needs at least one input and one output")
    for name in (*inputs, *neurons):
        if not isinstance(name, str | int | np.integer):
            raise TypeError(f"a neuron's name must be a string or a whole number, not {name!r}")
    for name in _repeated([*inputs, *neurons]) + _repeated(outputs):
        raise ValueError(
            f"the neuron {name!r} is a duplicate; name each once, and leave inputs out of neurons"
        )
    for name in outputs:
        if name not in neurons:
            raise ValueError(f"the output {name!r} has no activation; add it to neurons")


def _repeated(items: Iterable[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]


def _cycle(stuck: set[Name], pairs: Sequence[tuple[Name, Name]]) -> list[Name]:
    """Each stuck neuron waits for another, so walking backwards must come round."""
    before = {target: source for source, target in pairs if source in stuck}
    neuron = next(iter(before))
    position: dict[Name, int] = {}
    while neuron not in position:
        position[neuron] = len(position)
        neuron = before[neuron]
    return [neuron, *reversed(list(position)[position[neuron] :])]
