"""HyperNEAT (Stanley, D'Ambrosio and Gauci, 2009): evolve the pattern of a large network's weights.

NEAT evolves a small network, the CPPN, that maps the places of two neurons to the weight between
them. The large network, the substrate, does the task.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd.base.inputs import as_float_array
from nn.evolve.judge import Fitness
from nn.evolve.neat import neat
from nn.evolve.result import Result
from nn.topology.activations import neuron_activation
from nn.topology.network import Network
from nn.topology.wiring import Topology
from optim.checks import number, whole_number

CPPN_ACTIVATIONS = ("tanh", "sin", "gaussian", "linear")
MOST_SYNAPSES = 10_000_000
QUERY_ROWS = 2**14  # put to the CPPN at once, so that its memory does not grow with the substrate


def grid(*sides: int) -> NDArray[np.float64]:
    """The places of an even grid over [−1, 1], a row each, in the order of `image.ravel()`.

    >>> grid(2, 3)[:4].tolist()
    [[-1.0, -1.0], [-1.0, 0.0], [-1.0, 1.0], [1.0, -1.0]]
    """
    sides = tuple(whole_number("side", side) for side in sides)
    axes = [np.linspace(-1, 1, side) if side > 1 else [0.0] for side in sides]
    return np.array(list(itertools.product(*axes)))


class Substrate:
    """Layers of neurons with places, from inputs to outputs. Each layer may feed the next.

    For a synapse from p to q the CPPN is given (p, q, q − p). Its output o sets the weight:

        sign(o) · max_weight · (|o| − threshold) / (1 − threshold),  or none if |o| ≤ threshold

    The CPPN has an output for each pair of layers. With `biases` it has as many again, which give
    the bias at q when asked about (0, q, q).

    >>> Substrate(grid(5, 5), grid(3, 3), [[0.0, 0.0]]).cppn_shape
    (6, 2)
    """

    def __init__(
        self,
        *layers: ArrayLike,
        activation: Any = "tanh",
        output_activation: Any = "linear",
        biases: bool = False,
        threshold: float = 0.2,
        max_weight: float = 3.0,
    ) -> None:
        self.biases, self.threshold = biases, number("threshold", threshold, 0, 0.999)
        self.max_weight = number("max_weight", max_weight, 0)
        self.layers = [_as_places(layer) for layer in layers]
        if len(layers) < 2 or len({layer.shape[1] for layer in self.layers}) > 1:
            raise ValueError(
                "a substrate needs two or more layers with equally many coordinates, "
                f"but got the shapes {[layer.shape for layer in self.layers]}"
            )
        synapses = sum(len(a) * len(b) for a, b in itertools.pairwise(self.layers))
        if synapses > MOST_SYNAPSES:
            raise ValueError(
                f"this substrate has {synapses:,} possible synapses, and the limit is "
                f"{MOST_SYNAPSES:,}; use smaller layers"
            )
        self.activation = neuron_activation(activation)
        self.output_activation = neuron_activation(output_activation)
        self.cppn_shape = 3 * self.layers[0].shape[1], (len(layers) - 1) * (2 if biases else 1)

    def network(self, cppn: Network) -> Network:
        """The network that `cppn` paints on this substrate, whichever one it evolved on."""
        if (shape := (len(cppn.inputs), len(cppn.outputs))) != self.cppn_shape:
            raise ValueError(
                f"this substrate needs a CPPN with (inputs, outputs) = {self.cppn_shape}, "
                f"not {shape}; pass result.cppn, from a substrate with as many layers"
            )
        starts = [0, *itertools.accumulate(map(len, self.layers))]
        sources, targets, weights, biases, stages = [], [], [], [], []
        for i, (before, after) in enumerate(itertools.pairwise(self.layers)):
            matrix = self._paint(cppn, before, after, i)
            present = np.flatnonzero(matrix != 0)
            rows = present // len(after)
            sources.append(starts[i] + rows)
            targets.append(starts[i + 1] + present - rows * len(after))
            weights.append(matrix.ravel()[present])
            if self.biases:
                origin = np.zeros_like(before[:1])
                biases.append(self._paint(cppn, origin, after, len(self.layers) - 1 + i)[0])
            else:
                biases.append(np.zeros(len(after)))
            stages += [i + 1] * len(after)
        outputs = range(starts[-2], starts[-1])
        activations = [self.activation] * (starts[-2] - starts[1])
        activations += [self.output_activation] * len(outputs)
        wiring = np.concatenate(sources), np.concatenate(targets)
        topology = Topology(starts[1], outputs, activations, *wiring, stages)
        return Network.of(topology, np.concatenate(weights), np.concatenate(biases))

    def _paint(
        self, cppn: Network, before: NDArray[Any], after: NDArray[Any], output: int
    ) -> NDArray[Any]:
        """The weights from every place in `before` (rows) to every place in `after` (columns)."""
        parts, step = [], max(1, QUERY_ROWS // len(after))
        for start in range(0, len(before), step):
            some = before[start : start + step]
            p, q = np.repeat(some.T, len(after), axis=1), np.tile(after.T, len(some))
            parts.append(cppn.predict(np.concatenate([p, q, q - p]).T)[:, output])
        pattern = np.concatenate(parts).reshape(len(before), len(after))
        beyond = pattern - np.clip(pattern, -self.threshold, self.threshold)
        return np.asarray(beyond * (self.max_weight / (1 - self.threshold)))


def _as_places(layer: ArrayLike) -> NDArray[Any]:
    places = as_float_array(layer)
    if places.ndim not in (1, 2) or not places.size or not np.isfinite(places).all():
        raise ValueError(
            f"a layer must be a row of finite coordinates for each neuron, such as grid(5, 5), "
            f"but got {layer!r:.60}"
        )
    return places.reshape(len(places), -1)


def hyperneat(
    fitness: Fitness,
    substrate: Substrate,
    *,
    population: int = 100,
    activation: Any = CPPN_ACTIVATIONS,
    add_neuron: float = 0.15,
    weight_share: float = 0.1,
    species: int = 4,
    **settings: Any,
) -> Result:
    """Evolve a CPPN, to make `fitness(substrate.network(cppn))` high.

    `activation` is for the CPPN's hidden neurons. The other settings, such as `target`,
    `generations`, `seed` and `executor`, are those of `neat`. The result's `best` is the painted
    network, and its `cppn` can paint a finer substrate with no further evolution.

    >>> def mirrors(net):
    ...     return float((net.predict(np.eye(5)).argmax(axis=1) == [4, 3, 2, 1, 0]).sum())
    >>> result = hyperneat(mirrors, Substrate(grid(5), grid(5)), generations=2, progress=False)
    >>> len(result.best.outputs), len(result.cppn.outputs)
    (5, 1)
    """
    if not isinstance(substrate, Substrate):
        raise TypeError(
            f"hyperneat needs a substrate such as Substrate(grid(5, 5), grid(5, 5)), "
            f"not {substrate!r:.60}"
        )
    if settings.get("recurrent"):
        raise ValueError(
            "a substrate's layers feed forward, so hyperneat has no recurrent networks; "
            "for sequences use gnarl, or neat with recurrent=True"
        )
    if "output_activation" in settings:
        raise TypeError("the outputs belong to the substrate; give output_activation to Substrate")
    try:
        result = neat(
            functools.partial(_score_painted, fitness, substrate),
            *substrate.cppn_shape,
            population=population,
            activation=activation,
            add_neuron=add_neuron,
            weight_share=weight_share,
            species=species,
            output_activation="tanh",
            **settings,
        )
    except BaseException as error:
        if isinstance(so_far := vars(error).get("result"), Result):
            vars(error)["result"] = _painted(so_far, substrate)
        raise
    return _painted(result, substrate)


def _painted(result: Result, substrate: Substrate) -> Result:
    return dataclasses.replace(result, best=substrate.network(result.best), cppn=result.best)


def _score_painted(fitness: Fitness, substrate: Substrate, cppn: Network) -> Any:
    return fitness(substrate.network(cppn))
