"""Score networks, and tell a good network from a lucky one if the fitness is noisy."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from autograd import Node
from nn.topology.network import Network

if TYPE_CHECKING:
    from concurrent.futures import Executor

Fitness: TypeAlias = Callable[[Network], Any]

BATCHES = 32  # of a generation, for a process pool: one message per network would cost too much
REPEATS = 4  # a score that comes this many times again is taken to be exact
FEWEST, MOST = 20, 200  # noisy scores for a verdict on one network
MARGIN = 3.5  # standard errors. It is wide, since a run may put thousands of networks to the test


class Judge:
    """Calls the fitness function, counts the calls, and notes whether a score has ever varied."""

    def __init__(self, fitness: Fitness, executor: Executor | None) -> None:
        if not callable(fitness):
            raise TypeError(
                f"fitness must be a function from a network to a number, not {fitness!r}"
            )
        self.fitness, self.executor = fitness, executor
        self.generation, self.evaluations, self.is_noisy = 1, 0, False

    def scores(self, networks: list[Network]) -> Iterator[float]:
        """In order, so that a run stops at the same network with or without an executor."""
        if self.executor is None:
            results = (self.fitness(network) for network in networks)
        else:
            size = math.ceil(len(networks) / BATCHES)
            results = self.executor.map(self.fitness, networks, chunksize=size)  # type: ignore[assignment]
        for raw in results:
            score = _as_score(raw, self.generation)
            self.evaluations += 1
            yield score

    def mean(self, network: Network, count: int = FEWEST) -> float:
        """Of fresh scores. The one for which a network was picked is too high, by its luck."""
        return sum(self.scores([network] * count)) / count

    def varies(self, network: Network, score: float) -> bool:
        """Whether the fitness is noisy, for which this network is scored again if need be."""
        again = (self.mean(network, 1) for _ in range(REPEATS))
        self.is_noisy = self.is_noisy or not all(math.isclose(x, score) for x in again)
        return self.is_noisy

    def verdict(self, network: Network, score: float, target: float) -> tuple[float, bool]:
        """For a score that reached the target: the true fitness, and whether that clearly does."""
        if not self.varies(network, score):
            return score, True
        gains: list[float] = []
        while len(gains) < MOST and sum(gains) >= 0:
            gains.append(self.mean(network, 1) - target)
            count, gain = len(gains), sum(gains) / len(gains)
            if count >= FEWEST and (
                min(gains) >= 0 or gain > MARGIN * np.std(gains, ddof=1) / math.sqrt(count)
            ):
                return target + gain, True
        return target + gain, False


def _as_score(raw: Any, generation: int) -> float:
    if type(raw) is not float:
        array = np.asarray(raw.data if isinstance(raw, Node) else raw)
        if array.size != 1 or array.dtype.kind not in "biuf":
            raise TypeError(f"the fitness function must return one number, not {raw!r:.80}")
        raw = array.item()
    if math.isnan(raw):
        raise ValueError(
            f"the fitness function returned NaN in generation {generation}; "
            "give a network that fails a low score instead, such as -math.inf"
        )
    return float(raw)
