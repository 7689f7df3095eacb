"""Run the optimizers that evaluate the loss themselves, such as BFGS and Levenberg-Marquardt."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric
from nn.losses import residuals_of
from nn.training.history import Status
from nn.training.problem import Batches, Objective, Rows
from optim.parameters import NonFiniteError
from optim.second_order.convergence import Status as Ending


class ClosureRun:
    """Drives an optimizer whose `step` takes a function. These compile that function themselves."""

    def __init__(self, objective: Objective, optimizer: Any, batches: Batches) -> None:
        self.objective, self.optimizer, self.batches = objective, optimizer, batches
        self.on_residuals = optimizer.needs == "residuals"
        self.closure: Callable[..., Numeric] = objective.__call__
        self.averaged = False
        if self.on_residuals:
            model = objective.model
            self.closure = lambda x, y: model(x) - y
            self.averaged = _is_mean_of_squares(objective, type(optimizer).__name__)

    def epochs(self, count: int, one_by_one: bool) -> Iterator[list[float]]:
        """Train, and yield each epoch's loss. Ends early when the optimizer can gain no more."""
        optimizer, batches = self.optimizer, self.batches
        if batches.unchanging and not one_by_one:
            losses = self._call(optimizer.iterate, batches.rows)
            for loss in itertools.islice(losses, count):
                yield [self._reported(loss, batches.rows)]
            return
        for _ in range(count):
            loss = 0.0
            for stack in batches.epochs(1):
                for batch in zip(*stack, strict=True):
                    self._call(optimizer.step, batch)
                    loss += self._reported(optimizer.loss, batch) * len(batch[0]) / batches.count
            yield [loss]
            if batches.unchanging and optimizer.status is not None:
                return

    def outcome(self, epochs: int) -> tuple[Status, str]:
        """How a run ended that nothing cut short."""
        status = self.optimizer.status
        if status is None or not self.batches.unchanging:
            return "finished", f"finished {epochs} epochs"
        word: Status = "converged" if status.success else "stalled"
        return word, f"{word} after {epochs} epochs: {status.value}"

    def _call(self, method: Callable[..., Any], batch: Rows) -> Any:
        if self.on_residuals and len(batch) == 3:
            return method(self.closure, *batch[:2], weights=batch[2])
        return method(self.closure, *batch)

    def _reported(self, loss: float, batch: Rows) -> float:
        """The optimizer's loss in the user's terms: a least-squares method always takes the sum."""
        if self.optimizer.status is Ending.NOT_FINITE:
            raise NonFiniteError(self.objective.overflow(*batch) or Ending.NOT_FINITE.value)
        if not self.averaged:
            return loss
        rows = float(batch[2].sum()) if len(batch) == 3 else len(batch[1])
        return loss / ((rows or 1) * batch[1][0].size)  # type: ignore[no-any-return]


def _is_mean_of_squares(objective: Objective, method: str) -> bool:
    """Whether the loss is the mean of squared errors and not their sum. Refuses all others."""
    residuals = residuals_of(objective.loss)
    if objective.penalty is not None:
        raise ValueError(
            f"{method} minimises a sum of squares, so it takes no penalty; "
            "give it weight_decay=... or bayesian=True, or use optim.LBFGS"
        )
    if "sample_weight" in getattr(objective.loss, "keywords", ()):
        raise ValueError(f"{method} needs the weights as fit(..., sample_weight=...)")
    return bool(residuals(np.ones(2), np.zeros(2))[0] < 1)
