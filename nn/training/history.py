"""The record of a training run."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Status: TypeAlias = Literal[
    "running", "finished", "converged", "stalled", "stopped", "interrupted", "diverged"
]
Ending: TypeAlias = tuple[Status, str]  # why a run cannot go on, in a word and in a phrase


class History:
    """What `fit` saw: a curve by name, such as `history["loss"]`, with a number for each epoch.

    `status` says in a word why the run ended, and `message` in a sentence. `best_epoch`, counted
    from 1, has the lowest validation loss. In a notebook, a history shows itself as a plot.

    >>> history = History()
    >>> history.add(loss=0.5, val_loss=0.75)
    >>> history.epochs, history.loss, history["val_loss"]
    (1, [0.5], [0.75])
    """

    def __init__(self) -> None:
        self.curves: dict[str, list[float]] = {"loss": []}
        self.status: Status = "running"
        self.message = "still running"
        self.best_epoch: int | None = None
        self.seconds = 0.0

    @property
    def loss(self) -> list[float]:
        """The training loss, with its penalty: the mean over each epoch's batches."""
        return self.curves["loss"]

    @property
    def val_loss(self) -> list[float]:
        """The loss on the validation rows after each epoch. Empty if there were none."""
        return self.curves.get("val_loss", [])

    @property
    def epochs(self) -> int:
        """How many epochs were completed."""
        return len(self.loss)

    def add(self, **numbers: float) -> None:
        """Append a number to each named curve. A callback may keep curves of its own this way."""
        for name, number in numbers.items():
            self.curves.setdefault(name, []).append(float(number))

    def _end(self, status: Status, reason: str = "") -> None:
        self.status = status
        self.message = f"{status} after {self.epochs} epochs" + f": {reason}" * bool(reason)

    def __getitem__(self, name: str) -> list[float]:
        if name not in self.curves:
            raise KeyError(f"there is no curve {name!r}, only {', '.join(self.curves)}")
        return self.curves[name]

    def __contains__(self, name: str) -> bool:
        return name in self.curves

    def latest(self) -> str:
        """The last number of each curve, as text."""
        return ", ".join(f"{name} {curve[-1]:.4g}" for name, curve in self.curves.items() if curve)

    def plot(self, *names: str, ax: Axes | None = None) -> Axes:
        """Draw the named curves, or else the training and validation loss."""
        from nn.plots.training import plot_history

        return plot_history(self, *names, ax=ax)

    def _repr_png_(self) -> bytes:
        from matplotlib.figure import Figure

        figure, picture = Figure(figsize=(5.6, 3.4), layout="constrained"), io.BytesIO()
        self.plot(ax=figure.subplots())
        figure.savefig(picture, format="png", dpi=90)
        return picture.getvalue()

    def __repr__(self) -> str:
        return f"<History: {'; '.join(filter(None, (self.message, self.latest())))}>"
