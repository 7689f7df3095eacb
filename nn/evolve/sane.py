"""SANE (Moriarty and Miikkulainen, 1997): evolve hidden neurons, and the teams that they work in.

A neuron is a list of (label, weight) pairs, where a label names an input, the bias or an output.
A blueprint is a list of places in the population of neurons, and makes one network.
"""

from __future__ import annotations

import math
import random
from collections import defaultdict
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from nn.evolve.judge import Fitness, Judge
from nn.evolve.loop import Method, new_random, ranking, run
from nn.evolve.result import Result
from nn.layers.activations import Activation
from nn.topology.activations import neuron_activation
from nn.topology.network import Network
from nn.topology.wiring import Topology
from optim.checks import whole_number

if TYPE_CHECKING:
    from concurrent.futures import Executor

Neuron: TypeAlias = list[tuple[int, float]]
Blueprint: TypeAlias = list[int]
Gene = TypeVar("Gene")

BREEDING = 0.2  # of both populations
BEST_TEAMS = 5  # that count towards a neuron's fitness
WEIGHT_SPREAD = 2.0
NEW_LABEL = 0.02
NEW_WEIGHT = 0.04
FLIP_SIGN = 1 / 21  # of weight mutations
FOLLOW_CHILD = 0.5
NEW_MEMBER = 0.002
LARGE_TEAM = 10  # with more neurons than this, each child gets one random member


def sane(
    fitness: Fitness,
    n_in: int,
    n_out: int,
    *,
    target: float | None = None,
    generations: int = 300,
    seed: int | None = 0,
    population: int = 100,
    neurons: int = 1000,
    hidden: int = 12,
    connections: int | None = None,
    activation: Any = "sigmoid",
    output_activation: Any = "sigmoid",
    executor: Executor | None = None,
    progress: bool = True,
) -> Result:
    """Evolve a network with one hidden layer, to make `fitness(network)` high.

    Each of `population` blueprints picks `hidden` out of `neurons` neurons. A neuron has
    `connections` genes: by default one and a half for each input, bias and output.

    >>> def fitness(net):
    ...     return -abs(net.predict([[0.0], [1.0]])[:, 0] - [0.2, 0.9]).max()
    >>> sane(fitness, n_in=1, n_out=1, target=-0.05, progress=False).solved
    True
    """
    n_in, n_out = whole_number("n_in", n_in), whole_number("n_out", n_out)
    hidden = whole_number("hidden", hidden)
    population = whole_number("population", population, least=5)
    neurons = whole_number("neurons", neurons, least=5)
    labels = n_in + 1 + n_out
    connections = math.ceil(1.5 * labels) if connections is None else connections
    connections = whole_number("connections", connections, least=2)
    rng = new_random(seed)
    pool = [
        [(rng.randrange(labels), rng.gauss(0, WEIGHT_SPREAD)) for _ in range(connections)]
        for _ in range(neurons)
    ]
    blueprints = [rng.choices(range(neurons), k=hidden) for _ in range(population)]
    activations = [neuron_activation(activation)] * hidden
    activations += [neuron_activation(output_activation)] * n_out

    def each_generation() -> Method:
        while True:
            teams = ([pool[place] for place in blueprint] for blueprint in blueprints)
            scores = yield [_network(team, n_in, n_out, activations) for team in teams]
            children = _breed_neurons(pool, _rank_neurons(neurons, blueprints, scores), labels, rng)
            _breed_blueprints(blueprints, ranking(scores), children, neurons, rng)

    return run("SANE", each_generation(), Judge(fitness, executor), target, generations, progress)


def _network(team: list[Neuron], n_in: int, n_out: int, activations: list[Activation]) -> Network:
    """Labels count through the inputs, the bias and the outputs. Repeated labels add up."""
    first_output = n_in + len(team)
    weights: defaultdict[tuple[int, int], float] = defaultdict(float)
    biases = [0.0] * len(activations)
    for hidden, neuron in enumerate(team, n_in):
        for label, weight in neuron:
            if label < n_in:
                weights[label, hidden] += weight
            elif label == n_in:
                biases[hidden - n_in] += weight
            else:
                weights[hidden, first_output + label - n_in - 1] += weight
    sources, targets = [link[0] for link in weights], [link[1] for link in weights]
    outputs, stages = range(first_output, first_output + n_out), [1] * len(team) + [2] * n_out
    topology = Topology(n_in, outputs, activations, sources, targets, stages)
    return Network.of(topology, [*weights.values()], biases)


def _rank_neurons(count: int, blueprints: list[Blueprint], scores: list[float]) -> list[int]:
    """By the best networks that each was part of. Summing their ranks puts unused neurons last."""
    merits: list[list[int]] = [[] for _ in range(count)]
    for rank, i in enumerate(ranking(scores)):
        for place in set(blueprints[i]):
            merits[place].append(len(scores) - rank)
    return ranking([sum(merit[:BEST_TEAMS]) for merit in merits])


def _breed_neurons(
    pool: list[Neuron], order: list[int], labels: int, rng: random.Random
) -> dict[int, tuple[int, int]]:
    """Overwrite the worst neurons with children, and return where each breeder's two went."""
    breeders = int(BREEDING * len(pool))
    children = {}
    for rank, parent in enumerate(order[:breeders]):
        mate = order[rng.randrange(rank or breeders)]
        crossed, copied = children[parent] = order[-2 * rank - 1], order[-2 * rank - 2]
        pool[crossed], pool[copied] = _cross(pool[parent], pool[mate], rng)[0], pool[parent]
    for place in order[breeders:]:
        pool[place] = [_mutate(label, weight, labels, rng) for label, weight in pool[place]]
    return children


def _mutate(label: int, weight: float, labels: int, rng: random.Random) -> tuple[int, float]:
    if rng.random() < NEW_LABEL:
        label = rng.randrange(labels)
    if rng.random() < NEW_WEIGHT:
        weight = -weight if rng.random() < FLIP_SIGN else weight + rng.gauss(0, 1)
    return label, weight


def _breed_blueprints(
    blueprints: list[Blueprint],
    order: list[int],
    children: dict[int, tuple[int, int]],
    neurons: int,
    rng: random.Random,
) -> None:
    """Overwrite the worst blueprints with children, which try out their neurons' children."""
    breeders = int(BREEDING * len(blueprints))
    for rank, parent in enumerate(order[:breeders]):
        mate = order[rng.randrange(rank or breeders)]
        for i, team in enumerate(_cross(blueprints[parent], blueprints[mate], rng)):
            child = blueprints[order[-2 * rank - 1 - i]] = [
                rng.choice(children[place])
                if place in children and rng.random() < FOLLOW_CHILD
                else place
                for place in team
            ]
            if len(child) > LARGE_TEAM:
                child[rng.randrange(len(child))] = rng.randrange(neurons)
    for i in order[breeders:]:
        blueprints[i] = [
            rng.randrange(neurons) if rng.random() < NEW_MEMBER else place
            for place in blueprints[i]
        ]


def _cross(a: list[Gene], b: list[Gene], rng: random.Random) -> tuple[list[Gene], list[Gene]]:
    """One-point crossover."""
    cut = rng.randint(1, max(1, len(a) - 1))
    return a[:cut] + b[cut:], b[:cut] + a[cut:]
