"""What a run of evolution returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nn.topology.network import Network
from nn.training.history import History

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Generations(History):
    """Curves by name, such as `history["best"]`, with a number for each generation.

    "best" and "median" are of the fitness of the networks scored in that generation, "hidden" and
    "synapses" give the size of the best of them, and "evaluations" is the total so far.
    """

    def __init__(self) -> None:
        super().__init__()
        self.curves = {name: [] for name in ("best", "median", "hidden", "synapses", "evaluations")}

    @property
    def epochs(self) -> int:
        """How many generations were scored."""
        return len(self["best"])

    def record(self, networks: list[Network], scores: list[float], evaluations: int) -> None:
        champion = networks[scores.index(max(scores))]
        self.add(
            best=max(scores),
            median=sorted(scores)[len(scores) // 2],
            hidden=len(champion.hidden),
            synapses=champion.weight.size,
            evaluations=evaluations,
        )

    def plot(self, *names: str, ax: Axes | None = None) -> Axes:
        """Draw the named curves, or else the best and the median fitness."""
        ax = super().plot(*names or ("best", "median"), ax=ax)
        ax.set(xlabel="generation", ylabel=", ".join(names) or "fitness")
        return ax


@dataclass
class Result:
    """`best` is the fittest network seen, and `fitness` its score, or with noise their mean.

    `evaluations` counts the scores taken, `solved` says whether one reached the target, and
    `message` why the run ended. HyperNEAT also sets `cppn`, the network that painted `best`.
    """

    best: Network
    fitness: float
    evaluations: int
    solved: bool
    message: str
    history: Generations = field(repr=False)
    cppn: Network | None = field(default=None, repr=False)
