"""NEAT's genome: how it mutates, mates, and is compared with another.

A gene's historical marking is the pair of neurons that it joins. A new neuron is numbered after
the link that it splits, alike in every genome of a run, so equal pairs have the same origin.
"""

from __future__ import annotations

import itertools
import random
from dataclasses import dataclass
from typing import TypeAlias

from nn.layers.activations import Activation, Sigmoid
from nn.topology.network import Network
from nn.topology.wiring import Topology, depths

Link: TypeAlias = tuple[int, int]

BIAS = -1  # the source of the genes that become biases
STEEPNESS = 4.9  # NEAT's sigmoid is σ(4.9 x); a Network has the factor in its weights
WEIGHT_LIMIT = 8.0
REDRAW = 0.1  # of mutated weights; the others are nudged
STAY_DISABLED = 0.75
AVERAGE = 0.4  # of crossovers, which average shared weights and do not pick one
LINK_TRIES = 20


@dataclass
class Genome:
    """Inputs are neurons 0 to n_in − 1. The outputs follow, and come first in `activations`."""

    n_in: int
    n_out: int
    recurrent: bool
    activations: dict[int, Activation]
    weights: dict[Link, float]
    disabled: set[Link]

    def copy(self) -> Genome:
        genes = dict(self.activations), dict(self.weights), set(self.disabled)
        return Genome(self.n_in, self.n_out, self.recurrent, *genes)

    def network(self) -> Network:
        """The network that the enabled genes describe."""
        weights = {
            link: weight * STEEPNESS if type(self.activations[link[1]]) is Sigmoid else weight
            for link, weight in self.weights.items()
            if link not in self.disabled
        }
        biases = [weights.pop((BIAS, neuron), 0.0) for neuron in self.activations]
        return phenotype(self.n_in, self.n_out, self.recurrent, self.activations, biases, weights)

    def distance(self, other: Genome, weight_importance: float) -> float:
        """The number of unshared genes + `weight_importance` · the mean gap of shared weights."""
        mine, theirs = self.weights, other.weights
        gaps = [abs(weight - theirs[link]) for link, weight in mine.items() if link in theirs]
        return len(mine) + len(theirs) - 2 * len(gaps) + weight_importance * sum(gaps) / len(gaps)

    def cross(self, weaker: Genome, rng: random.Random) -> Genome:
        """A child with this parent's structure, and each shared gene from either parent."""
        child = self.copy()
        average = rng.random() < AVERAGE
        for link, mine in self.weights.items():
            theirs = weaker.weights.get(link)
            if theirs is None:
                continue
            child.weights[link] = (mine + theirs) / 2 if average else rng.choice((mine, theirs))
            if link in self.disabled or link in weaker.disabled:
                if rng.random() < STAY_DISABLED:
                    child.disabled.add(link)
                else:
                    child.disabled.discard(link)
        return child

    def mutate_weights(self, power: float, share: float, rng: random.Random) -> None:
        """Nudge a share of the weights, or now and then draw one anew."""
        chosen = [link for link in self.weights if share == 1 or rng.random() < share]
        for link in chosen or [rng.choice(list(self.weights))]:
            weight = self.weights[link]
            if rng.random() < REDRAW:
                weight = rng.uniform(-power, power)
            else:
                weight += rng.uniform(-power, power)
            self.weights[link] = max(-WEIGHT_LIMIT, min(WEIGHT_LIMIT, weight))

    def add_link(self, rng: random.Random) -> None:
        """Join two neurons that are not joined yet, if a few tries find such a pair."""
        targets = list(self.activations)
        sources = [*range(BIAS, self.n_in), *targets[0 if self.recurrent else self.n_out :]]
        for _ in range(LINK_TRIES):
            source, target = link = rng.choice(sources), rng.choice(targets)
            if link in self.weights and link not in self.disabled:
                continue
            if self.recurrent or not self._reaches(target, source):
                self.weights[link] = rng.uniform(-1, 1)
                self.disabled.discard(link)
                return

    def add_neuron(
        self, activation: Activation, numbers: dict[tuple[Link, int], int], rng: random.Random
    ) -> None:
        """Put a neuron in the middle of a link. `numbers` is the run's record of such splits."""
        links = [link for link in self.weights if link[0] != BIAS and link not in self.disabled]
        if not links:
            return
        source, target = link = rng.choice(links)
        for repeat in itertools.count():  # a link that was enabled again can be split again
            neuron = numbers.setdefault((link, repeat), self.n_in + self.n_out + len(numbers))
            if neuron not in self.activations:
                break
        self.activations[neuron] = activation
        self.disabled.add(link)
        self.weights[source, neuron] = 1.0
        self.weights[neuron, target] = self.weights[link]

    def _reaches(self, start: int, goal: int) -> bool:
        """Whether a path leads from start to goal. Disabled genes count: they can come back."""
        following: dict[int, list[int]] = {}
        for source, target in self.weights:
            following.setdefault(source, []).append(target)
        waiting = [start]
        while waiting:
            if (neuron := waiting.pop()) == goal:
                return True
            waiting += following.pop(neuron, ())
        return False


def minimal_genome(
    n_in: int, n_out: int, activation: Activation, recurrent: bool, rng: random.Random
) -> Genome:
    """Every input and the bias wired to every output, and no hidden neuron."""
    outputs = range(n_in, n_in + n_out)
    weights = {link: rng.uniform(-1, 1) for link in itertools.product(range(BIAS, n_in), outputs)}
    return Genome(n_in, n_out, recurrent, dict.fromkeys(outputs, activation), weights, set())


def phenotype(
    n_in: int,
    n_out: int,
    recurrent: bool,
    activations: dict[int, Activation],
    biases: list[float],
    weights: dict[Link, float],
) -> Network:
    """The network of these genes. Their neurons, outputs first, are renumbered without gaps."""
    place = {neuron: i for i, neuron in enumerate(activations, n_in)}
    sources = [place.get(source, source) for source, _ in weights]
    targets = [place[target] for _, target in weights]
    stages = None if recurrent else depths(n_in, len(place), sources, targets)
    outputs = range(n_in, n_in + n_out)
    topology = Topology(n_in, outputs, [*activations.values()], sources, targets, stages)
    return Network.of(topology, [*weights.values()], biases)
