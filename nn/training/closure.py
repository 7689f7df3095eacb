"""Run the optimizers that evaluate the loss themselves, such as BFGS and Levenberg-Marquardt."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from autograd.base.inputs import private
from autograd.base.primitive import Numeric
from nn.layers.module import is_built_in
from nn.losses.modules import loss_name, settings_of
from nn.training.batches import Batches, Rows
from nn.training.history import Ending
from nn.training.problem import TrainingLoss
from optim.numerics.convergence import Status
from optim.parameters import NonFiniteError


class ClosureRun:
    """Drives an optimizer whose `step` takes a function. These compile that function themselves."""

    def __init__(self, objective: TrainingLoss, optimizer: Any, batches: Batches) -> None:
        self.objective, self.optimizer, self.batches = objective, optimizer, batches
        self.on_residuals = optimizer.needs == "residuals"
        self.closure: Callable[..., Numeric] = objective.__call__
        self.averaged = False
        self.mean_weight = float(batches.rows[2].mean()) if batches.rows[2:] else 1.0
        # With nothing between the epochs, the optimizer need not look at the loss afresh in each.
        self.steps: Iterator[float] | None = None
        if self.on_residuals:
            model = objective.model
            self.closure = lambda x, y: model(private(x)) - y
            # This spares the trial of whether its rows can be taken apart; see residuals.py.
            vars(self.closure)["is_built_in"] = all(
                is_built_in(part) and not getattr(part, "recurrent", False)
                for part in model.modules()
            )
            self.averaged = _is_mean_of_squares(objective, type(optimizer).__name__)

    def advance(self, most: int, losses: list[float]) -> Ending | None:
        """Train for an epoch, and append its loss. Says so when the optimizer can gain no more."""
        optimizer, batches = self.optimizer, self.batches
        if self.steps is None and batches.unchanging and most > 1:
            self.steps = self._call(optimizer.iterate, batches.rows)
        if self.steps is not None:
            losses += [self._reported(loss, batches.rows) for loss in islice(self.steps, 1)]
        else:
            loss = 0.0
            for stack in batches.epochs(1):
                for batch in zip(*stack, strict=True):
                    self._call(optimizer.step, batch)
                    loss += self._reported(optimizer.loss, batch) * len(batch[0]) / batches.count
            losses.append(loss)
        if optimizer.status is None or not batches.unchanging:
            return None
        return "converged" if optimizer.status.success else "stalled", optimizer.status.value

    def _call(self, method: Callable[..., Any], batch: Rows) -> Any:
        if self.on_residuals and len(batch) == 3:
            return method(self.closure, *batch[:2], weights=batch[2])
        return method(self.closure, *batch)

    def _reported(self, loss: float, batch: Rows) -> float:
        """The optimizer's loss in the user's terms: a least-squares method always takes the sum."""
        if self.optimizer.status is Status.NOT_FINITE:
            raise NonFiniteError(self.objective.overflow(*batch) or Status.NOT_FINITE.value)
        if not self.averaged:
            return loss
        return loss / (batch[1].size * self.mean_weight)


def _is_mean_of_squares(objective: TrainingLoss, method: str) -> bool:
    """Whether the loss is the mean of squared errors and not their sum. Refuses all others."""
    name, settings = loss_name(objective.loss), settings_of(objective.loss)
    if not settings or name not in ("mse_loss", "sse_loss"):
        raise ValueError(
            f"{name or objective.loss} is not known to be a sum of squares; "
            "use nn.mse_loss or nn.sse_loss, or an optimizer for any loss, such as optim.LBFGS"
        )
    if objective.penalty is not None:
        raise ValueError(
            f"{method} minimises a sum of squares, so it takes no penalty; "
            "give it weight_decay=... or bayesian=True, or use optim.LBFGS"
        )
    if "sample_weight" in getattr(objective.loss, "keywords", ()):
        raise ValueError(f"{method} needs the weights as fit(..., sample_weight=...)")
    return settings.get("reduction") == "mean"
