"""NEAT (Stanley and Miikkulainen, 2002): grow networks from the smallest, in competing species."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from nn.evolve.genome import Genome, Link, minimal_genome
from nn.evolve.judge import Fitness, Judge
from nn.evolve.loop import Method, new_random, ranking, run
from nn.evolve.result import Result
from nn.layers.activations import Activation
from nn.topology.activations import neuron_activation
from optim.checks import number, whole_number

if TYPE_CHECKING:
    from concurrent.futures import Executor

MUTATE_WEIGHTS = 0.8
MUTATION_ONLY = 0.25  # of children, which have one parent
FOREIGN_MATE = 0.001
WEIGHT_IMPORTANCE = 0.4  # in the distance between genomes, where an unshared gene counts 1
FIRST_THRESHOLD = 3.0
THRESHOLD_STEP = 1.1
SMALL_SPECIES = 5  # a species with more children than this keeps its champion unchanged


def neat(
    fitness: Fitness,
    n_in: int,
    n_out: int,
    *,
    target: float | None = None,
    generations: int = 300,
    seed: int | None = 0,
    population: int = 150,
    activation: Any = "sigmoid",
    output_activation: Any = "sigmoid",
    recurrent: bool = False,
    add_neuron: float = 0.03,
    add_link: float = 0.3,
    weight_power: float = 2.5,
    weight_share: float = 1.0,
    species: int = 10,
    survival: float = 0.2,
    stagnation: int = 15,
    executor: Executor | None = None,
    progress: bool = True,
) -> Result:
    """Evolve the topology and weights of a network, to make `fitness(network)` high.

    A new hidden neuron takes `activation`, or a random one of several. `add_neuron` and `add_link`
    are a child's chances of such a mutation, and `weight_power` is the largest nudge of a weight.
    A mutation of the weights changes about `weight_share` of them, and at least one.
    The population is kept in about `species` species. The best `survival` share of each breeds,
    unless the species has not improved for `stagnation` generations.

    >>> def fitness(net):
    ...     return -abs(net.predict([[0.0], [1.0]])[:, 0] - [0.2, 0.9]).max()
    >>> neat(fitness, n_in=1, n_out=1, target=-0.05, progress=False).solved
    True
    """
    n_in, n_out = whole_number("n_in", n_in), whole_number("n_out", n_out)
    species, stagnation = whole_number("species", species), whole_number("stagnation", stagnation)
    population = whole_number("population", population, least=2)
    number("add_neuron", add_neuron, 0, 1)
    number("add_link", add_link, 0, 1)
    number("weight_share", weight_share, 0, 1)
    number("survival", survival, 0, 1)
    number("weight_power", weight_power, 0)
    rng = new_random(seed)
    several = isinstance(activation, list | tuple) and len(activation) > 0
    choices = [neuron_activation(choice) for choice in (activation if several else [activation])]
    last = neuron_activation(output_activation)
    breeder = Breeder(rng, choices, add_neuron, add_link, weight_power, weight_share, survival)
    first = [minimal_genome(n_in, n_out, last, recurrent, rng) for _ in range(population)]
    wanted = min(species, math.ceil(population / SMALL_SPECIES))
    method = _generations(first, breeder, wanted, stagnation)
    return run("NEAT", method, Judge(fitness, executor), target, generations, progress)


@dataclass
class Species:
    """Similar genomes. They compete with each other, so a new structure has time to be tuned."""

    representative: Genome
    members: list[Genome] = field(default_factory=list)  # from best to worst
    scores: list[float] = field(default_factory=list)
    record: float = -math.inf
    stale: int = 0  # generations since the record


@dataclass
class Breeder:
    """Makes the children of a species."""

    rng: random.Random
    activations: list[Activation]
    add_neuron: float
    add_link: float
    weight_power: float
    weight_share: float
    survival: float
    neuron_numbers: dict[tuple[Link, int], int] = field(default_factory=dict)

    def child(self, family: Species, everyone: list[Species]) -> Genome:
        rng = self.rng
        parents = min(int(self.survival * len(family.members)) + 1, len(family.members))
        better, worse = sorted((rng.randrange(parents), rng.randrange(parents)))
        if rng.random() < MUTATION_ONLY:
            child = family.members[rng.choice((better, worse))].copy()
        elif rng.random() < FOREIGN_MATE:
            child = family.members[better].cross(rng.choice(everyone).members[0], rng)
        else:
            child = family.members[better].cross(family.members[worse], rng)
        if rng.random() < self.add_neuron:
            child.add_neuron(rng.choice(self.activations), self.neuron_numbers, rng)
        elif rng.random() < self.add_link:
            child.add_link(rng)
        elif better == worse or rng.random() < MUTATE_WEIGHTS:
            child.mutate_weights(self.weight_power, self.weight_share, rng)
        return child


def _generations(genomes: list[Genome], breeder: Breeder, wanted: int, stagnation: int) -> Method:
    everyone: list[Species] = []
    threshold = FIRST_THRESHOLD
    while True:
        scores = yield [genome.network() for genome in genomes]
        everyone = _speciate(everyone, genomes, scores, threshold, breeder.rng)
        if len(everyone) != wanted:
            threshold *= THRESHOLD_STEP if len(everyone) > wanted else 1 / THRESHOLD_STEP
        leader = max(everyone, key=lambda family: family.scores[0])
        everyone = [family for family in everyone if family.stale < stagnation or family is leader]
        counts = _apportion(_shares(everyone), len(genomes) - 1)
        genomes = [leader.members[0]]
        for family, count in zip(everyone, counts, strict=True):
            kept = family.members[:1] if count > SMALL_SPECIES and family is not leader else []
            genomes += kept + [breeder.child(family, everyone) for _ in range(count - len(kept))]


def _speciate(
    old: list[Species],
    genomes: list[Genome],
    scores: list[float],
    threshold: float,
    rng: random.Random,
) -> list[Species]:
    """Put each genome in the first species whose representative is near, or else in a new one."""
    new = [Species(rng.choice(f.members), record=f.record, stale=f.stale + 1) for f in old]
    for i in ranking(scores):
        for family in new:
            if genomes[i].distance(family.representative, WEIGHT_IMPORTANCE) < threshold:
                break
        else:
            new.append(family := Species(genomes[i]))
        family.members.append(genomes[i])
        family.scores.append(scores[i])
        if scores[i] > family.record:
            family.record, family.stale = scores[i], 0
    return [family for family in new if family.members]


def _shares(everyone: list[Species]) -> list[float]:
    """Fitness sharing: a species earns its members' mean, so size alone wins nothing.

    Ranks stand in for the scores. Then their sign, scale and outliers do not matter.
    """
    distinct = sorted({score for family in everyone for score in family.scores})
    rank = {score: i + 1 for i, score in enumerate(distinct)}
    return [sum(rank[s] for s in family.scores) / len(family.scores) for family in everyone]


def _apportion(shares: list[float], total: int) -> list[int]:
    """Whole numbers in proportion to the shares, which add up to `total`."""
    whole = sum(shares)
    exact = [total * share / whole for share in shares]
    counts = [int(amount) for amount in exact]
    for i in ranking([amount % 1 for amount in exact])[: total - sum(counts)]:
        counts[i] += 1
    return counts
