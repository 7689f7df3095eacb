"""After GNARL (Angeline, Saunders and Pollack, 1994): evolve recurrent networks by mutation.

A parent's temperature, from 0 to 1, says how far it is from done. A hot parent's child differs a
lot, in weights and in structure, and a cool parent's child very little.
"""

from __future__ import annotations

import itertools
import math
import random
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nn.evolve.loop import Fitness, Method, new_random, ranking, run
from nn.evolve.result import Result
from nn.layers.activations import Activation
from nn.topology.activations import neuron_activation
from nn.topology.network import Network
from nn.topology.wiring import Topology
from optim.checks import number, whole_number

if TYPE_CHECKING:
    from concurrent.futures import Executor

MOST_NEURONS_CHANGED = 3
MOST_LINKS_CHANGED = 5
STUCK = 0.1  # a population that covers less of its way to the target, in the time allowed
MORE_PATIENCE = 1.25  # after each fresh start, in case the task is slow and not stuck
OUTER_END = 0.2  # the chance that a new link's end is an input or an output, and not hidden


def gnarl(
    fitness: Fitness,
    n_in: int,
    n_out: int,
    *,
    target: float | None = None,
    generations: int = 300,
    seed: int | None = 0,
    population: int = 50,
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
    weight_power · √(U(0, 1) · temperature). With a `target`, the temperature is the share of the
    way from the first generation's median fitness to the target that the parent has yet to go.
    Without one, it follows the parent's rank. A population that gets hardly any nearer to the
    target in `stagnation` generations gives way to a new one.

    >>> def fitness(net):  # the same input twice, and a different answer the second time
    ...     return -abs(net.predict([1.0, 1.0])[:, 0] - [0.3, 0.7]).max()
    >>> gnarl(fitness, n_in=1, n_out=1, target=-0.1, progress=False).solved
    True
    """
    whole_number("n_in", n_in)
    whole_number("n_out", n_out)
    whole_number("hidden", hidden)
    whole_number("stagnation", stagnation)
    whole_number("population", population, least=2)
    number("weight_power", weight_power, 0)
    activations = neuron_activation(activation), neuron_activation(output_activation)
    rng = new_random(seed)

    def each_generation() -> Method:
        for attempt in itertools.count():
            yield from until_stuck(round(stagnation * MORE_PATIENCE**attempt))

    def until_stuck(patience: int) -> Method:
        children = [_random_wiring(n_in, n_out, hidden, rng) for _ in range(population)]
        parents: list[Wiring] = []
        parent_scores: list[float] = []
        baseline = -math.inf
        records: list[float] = []
        while not _is_stuck(records, patience, target):
            scores = yield [child.network(*activations) for child in children]
            if baseline == -math.inf:
                baseline = sorted(scores)[len(scores) // 2]
            # Children come first and so win ties: neutral changes of structure can build up.
            everyone, scores = children + parents, scores + parent_scores
            survivors = ranking(scores)[: (population + 1) // 2]
            parents, parent_scores = (
                [everyone[i] for i in survivors],
                [scores[i] for i in survivors],
            )
            records.append(parent_scores[0])
            heats = _temperatures(parent_scores, baseline, target)
            children = [
                parents[i].child(heats[i], weight_power, rng) for i in range(population // 2)
            ]

    return run("GNARL", each_generation(), fitness, target, generations, executor, progress)


def _is_stuck(records: list[float], patience: int, target: float | None) -> bool:
    if target is None or len(records) <= patience:
        return False
    return target - records[-1] >= (1 - STUCK) * (target - records[-1 - patience])


def _temperatures(scores: list[float], baseline: float, target: float | None) -> list[float]:
    """For scores from best to worst. With a baseline of 0 this is GNARL's 1 − fitness / target."""
    if target is None or baseline == -math.inf:
        return [(rank + 1) / len(scores) for rank in range(len(scores))]
    return [min(1.0, (target - score) / (target - baseline)) for score in scores]


@dataclass
class Wiring:
    """Inputs are neurons 0 to n_in − 1. The outputs follow, and come first in `biases`."""

    n_in: int
    n_out: int
    biases: dict[int, float]
    weights: dict[tuple[int, int], float]

    def network(self, activation: Activation, output_activation: Activation) -> Network:
        """The network, without the neurons that have no path to an output yet."""
        outputs = range(self.n_in, self.n_in + self.n_out)
        heard = set(outputs)
        while more := {source for source, target in self.weights if target in heard} - heard:
            heard |= more
        neurons = [neuron for neuron in self.biases if neuron in heard]
        links = [link for link in self.weights if link[1] in heard]
        place = {neuron: self.n_in + i for i, neuron in enumerate(neurons)}
        sources, targets = ([place.get(link[end], link[end]) for link in links] for end in (0, 1))
        activations = [output_activation if n in outputs else activation for n in neurons]
        topology = Topology(self.n_in, outputs, activations, sources, targets, stages=None)
        weights = [self.weights[link] for link in links]
        return Network.of(topology, weights, [self.biases[neuron] for neuron in neurons])

    def hidden(self) -> list[int]:
        return list(self.biases)[self.n_out :]

    def child(self, temperature: float, weight_power: float, rng: random.Random) -> Wiring:
        """A mutated copy. What is added has weight 0, and so changes no behaviour yet."""

        def count(most: int) -> int:
            return int(rng.random() * rng.random() * temperature * (most + 1))

        spread = weight_power * math.sqrt(rng.random() * temperature)
        biases = {neuron: rng.gauss(bias, spread) for neuron, bias in self.biases.items()}
        weights = {link: rng.gauss(weight, spread) for link, weight in self.weights.items()}
        child = Wiring(self.n_in, self.n_out, biases, weights)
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

    def random_link(self, rng: random.Random) -> tuple[int, int]:
        """No link enters an input or leaves an output. Loops among hidden neurons are allowed."""
        hidden = self.hidden()
        inputs, outputs = range(self.n_in), range(self.n_in, self.n_in + self.n_out)
        source = rng.choice(hidden if hidden and rng.random() >= OUTER_END else inputs)
        target = rng.choice(hidden if hidden and rng.random() >= OUTER_END else outputs)
        return source, target


def _random_wiring(n_in: int, n_out: int, most_hidden: int, rng: random.Random) -> Wiring:
    count = n_out + rng.randint(1, most_hidden)
    wiring = Wiring(n_in, n_out, {n_in + i: rng.uniform(-1, 1) for i in range(count)}, {})
    for _ in range(rng.randint(n_in + count, 4 * (n_in + count))):
        wiring.weights[wiring.random_link(rng)] = rng.uniform(-1, 1)
    return wiring
