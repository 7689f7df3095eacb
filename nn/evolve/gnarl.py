"""After GNARL (Angeline, Saunders and Pollack, 1994): evolve recurrent networks by mutation.

A parent's temperature, from 0 to 1, says how poorly it ranks. A hot parent's child differs a
lot, in weights and in structure, and a cool parent's child very little.
"""

from __future__ import annotations

import itertools
import math
import random
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.base.primitive import Numeric
from autograd.graph.state import data_of
from nn.evolve.genome import Link, phenotype
from nn.evolve.judge import Fitness, Judge
from nn.evolve.loop import Method, new_random, ranking, run
from nn.evolve.result import Result
from nn.layers.activations import Activation
from nn.topology.activations import neuron_activation
from nn.topology.network import Network
from nn.training.fit import TrainingWarning
from optim.checks import number, whole_number

if TYPE_CHECKING:
    from concurrent.futures import Executor

MOST_NEURONS_CHANGED = 3
MOST_LINKS_CHANGED = 5
STUCK = 0.1  # a population that covers less of its way to the target, in the time allowed
MORE_PATIENCE = 1.25  # after each fresh start, in case the task is slow and not stuck
OUTER_END = 0.2  # the chance that a new link's end is an input or an output, and not hidden
READS_A_SEQUENCE = (
    "gnarl's networks are recurrent, so they read the fitness's table as one sequence, and can "
    "learn the order of its rows. For separate cases pass recurrent=False, and else recurrent=True"
)


def gnarl(
    fitness: Fitness,
    n_in: int,
    n_out: int,
    *,
    target: float | None = None,
    generations: int = 300,
    seed: int | None = 0,
    population: int = 50,
    recurrent: bool | None = None,
    hidden: int = 5,
    weight_power: float = 1.0,
    stagnation: int = 40,
    activation: Any = "tanh",
    output_activation: Any = "sigmoid",
    executor: Executor | None = None,
    progress: bool = True,
) -> Result:
    """Evolve a recurrent network, to make `fitness(network)` high.

    The first networks have from 1 to `hidden` hidden neurons. Each generation the better half
    survives, and each survivor has one child, whose weights get noise of standard deviation
    weight_power · √(U(0, 1) · temperature). The temperature is the parent's rank over the number of
    parents. A population that gets hardly any nearer to the `target` in `stagnation` generations
    gives way to a new one. The networks read a table as one sequence, unless `recurrent` is False.

    >>> def fitness(net):  # the same input twice, and a different answer the second time
    ...     return -abs(net.predict([1.0, 1.0])[:, 0] - [0.3, 0.7]).max()
    >>> gnarl(fitness, n_in=1, n_out=1, target=-0.1, progress=False).solved
    True
    """
    n_in, n_out = whole_number("n_in", n_in), whole_number("n_out", n_out)
    hidden, stagnation = whole_number("hidden", hidden), whole_number("stagnation", stagnation)
    population = whole_number("population", population, least=2)
    number("weight_power", weight_power, 0)
    activations = neuron_activation(activation), neuron_activation(output_activation)
    rng, judge = new_random(seed), Judge(fitness, executor)

    scouts: list[_Scout] = []

    def each_generation() -> Method:
        for attempt in itertools.count():
            yield from until_stuck(round(stagnation * MORE_PATIENCE**attempt))

    def until_stuck(patience: int) -> Method:
        children = [
            _random_wiring(n_in, n_out, hidden, rng, recurrent is not False)
            for _ in range(population)
        ]
        if recurrent is None and not scouts:
            first = children[0].network(*activations)
            scouts.append(_Scout.of(first.topology, first.weight.data, first.bias.data))
            judge.mean(scouts[0], 1)
        parents: list[Wiring] = []
        parent_scores: list[float] = []
        records: list[float] = []
        while not _is_stuck(records, patience, target):
            if judge.is_noisy:  # or one lucky score would keep a parent alive for good
                children, parents, parent_scores = children + parents, [], []
            scores = yield [child.network(*activations) for child in children]
            # Children come first and so win ties: neutral changes of structure can build up.
            everyone, scores = children + parents, scores + parent_scores
            survivors = ranking(scores)[: (population + 1) // 2]
            parents = [everyone[i] for i in survivors]
            parent_scores = [scores[i] for i in survivors]
            records.append(parent_scores[0])
            children = [
                parents[rank].child((rank + 1) / len(parents), weight_power, rng)
                for rank in range(population // 2)
            ]

    result = run("GNARL", each_generation(), judge, target, generations, progress)
    result.message += f"; but {READS_A_SEQUENCE}" * any(x.has_read_a_table for x in scouts)
    return result


class _Scout(Network):
    """A recurrent network that warns if it is given what looks like a table of separate cases."""

    has_read_a_table = False

    def _as_rows(self, x: Any) -> Numeric:
        rows = super()._as_rows(x)
        # In a sequence that tests memory, the same input mostly comes again.
        if rows.ndim == 2 and 2 * len(np.unique(data_of(rows), axis=0)) > max(len(rows), 2):
            self.has_read_a_table = True
            warnings.warn(READS_A_SEQUENCE, TrainingWarning, stacklevel=3)
        return rows


def _is_stuck(records: list[float], patience: int, target: float | None) -> bool:
    if target is None or len(records) <= patience:
        return False
    return target - records[-1] >= (1 - STUCK) * (target - records[-1 - patience])


@dataclass
class Wiring:
    """Inputs are neurons 0 to n_in − 1. The outputs follow, and come first in `biases`."""

    n_in: int
    n_out: int
    recurrent: bool
    biases: dict[int, float]
    weights: dict[Link, float]

    def network(self, activation: Activation, output_activation: Activation) -> Network:
        """The network, without the neurons that have no path to an output yet."""
        outputs = range(self.n_in, self.n_in + self.n_out)
        heard = set(outputs)
        while more := {source for source, target in self.weights if target in heard} - heard:
            heard |= more
        neurons = [neuron for neuron in self.biases if neuron in heard]
        activations = {n: output_activation if n in outputs else activation for n in neurons}
        biases = [self.biases[neuron] for neuron in neurons]
        weights = {link: weight for link, weight in self.weights.items() if link[1] in heard}
        return phenotype(self.n_in, self.n_out, self.recurrent, activations, biases, weights)

    def hidden(self) -> list[int]:
        return list(self.biases)[self.n_out :]

    def child(self, temperature: float, weight_power: float, rng: random.Random) -> Wiring:
        """A mutated copy. What is added has weight 0, and so changes no behaviour yet."""

        def count(most: int) -> int:
            return int(rng.random() * rng.random() * temperature * (most + 1))

        spread = weight_power * math.sqrt(rng.random() * temperature)
        biases = {neuron: rng.gauss(bias, spread) for neuron, bias in self.biases.items()}
        weights = {link: rng.gauss(weight, spread) for link, weight in self.weights.items()}
        child = Wiring(self.n_in, self.n_out, self.recurrent, biases, weights)
        hidden = self.hidden()
        for neuron in rng.sample(hidden, min(count(MOST_NEURONS_CHANGED), len(hidden))):
            del biases[neuron]
            for link in [link for link in weights if neuron in link]:
                del weights[link]
        for link in rng.sample(list(weights), min(count(MOST_LINKS_CHANGED), len(weights))):
            del weights[link]
        for _ in range(count(MOST_NEURONS_CHANGED)):
            biases[max(biases) + 1] = 0.0
        for _ in range(count(MOST_LINKS_CHANGED)):
            weights.setdefault(child.random_link(rng), 0.0)
        return child

    def random_link(self, rng: random.Random) -> Link:
        """No link enters an input or leaves an output. Without loops, old neurons feed newer."""
        hidden = self.hidden()
        inputs, outputs = range(self.n_in), range(self.n_in, self.n_in + self.n_out)
        source = rng.choice(hidden if hidden and rng.random() >= OUTER_END else inputs)
        hidden = [neuron for neuron in hidden if self.recurrent or neuron > source]
        target = rng.choice(hidden if hidden and rng.random() >= OUTER_END else outputs)
        return source, target


def _random_wiring(
    n_in: int, n_out: int, most_hidden: int, rng: random.Random, recurrent: bool = True
) -> Wiring:
    count = n_out + rng.randint(1, most_hidden)
    biases = {n_in + i: rng.uniform(-1, 1) for i in range(count)}
    wiring = Wiring(n_in, n_out, recurrent, biases, {})
    for _ in range(rng.randint(n_in + count, 4 * (n_in + count))):
        wiring.weights[wiring.random_link(rng)] = rng.uniform(-1, 1)
    return wiring
