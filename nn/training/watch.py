"""What happens between epochs: validation, metrics, early stopping, callbacks and the bar."""

from __future__ import annotations

import copy
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from autograd.base.mode import changed_mode
from autograd.graph.node import Node
from autograd.graph.state import assign_all, data_of
from autograd.graph.tensor import Tensor
from autograd.jit import when_it_pays
from nn.losses.modules import loss_name, settings_of
from nn.training.batches import Rows
from nn.training.evaluation import accuracy, cut_for, outputs, plain
from nn.training.history import History
from nn.training.layout import best_layout
from nn.training.problem import TrainingLoss
from nn.training.trainable import start_training
from optim.first_order.schedules import Schedule


@dataclass
class Watcher:
    """Fills in the history after each epoch, and decides whether to go on."""

    objective: TrainingLoss
    history: History
    training: Rows
    validation: Rows | None
    metrics: Mapping[str, Callable[[Any, Any], Any]]
    patience: int | None
    schedule: Schedule | None
    callbacks: Sequence[Callable[[History], Any]]
    compile: bool
    best_loss: float = math.inf
    best_numbers: list[tuple[Node, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        model = self.objective.model
        self.nodes = model.state_nodes().values() if self.patience else ()  # to go back to
        self.uses_model = bool(self.validation or self.metrics or self.callbacks)
        self.needs_every_epoch = self.uses_model or self.schedule is not None
        self.run_model: Callable[..., Any] = model
        if self.compile and self.uses_model:
            products = len((self.validation or self.training)[0]) * model.num_parameters()
            self.run_model = when_it_pays(model, len(model.modules()), products, expected=0)
        if self.metrics:  # one that does not fit the data says so before any weight has moved
            output, y = outputs(model, self.training[0]), self.training[1]
            self.layouts = {
                name: best_layout(metric, output, y, self.objective.layouts)
                for name, metric in self.metrics.items()
            }
            self._scores(output, self.training)

    def after_epoch(self) -> None:
        """Look at the model. To end the run, set the history's status."""
        if self.schedule is not None:
            rates = enumerate(self.schedule.get_last_lr())
            self.history.add(**{f"lr_{i}" if i else "lr": rate for i, rate in rates})
            self.schedule.step()
        if not self.uses_model:
            return
        self.objective.model.eval()
        if self.metrics:
            self._measure("", self.training)
        if self.validation is not None:
            self._validate(self.validation)
        for callback in self.callbacks:
            answer = callback(self.history)
            if answer is True or answer is np.True_:
                self.history._end("stopped", "a callback asked for it")
        start_training(self.objective.model)

    def _measure(self, prefix: str, rows: Rows) -> Any:
        output = outputs(self.run_model, rows[0])
        for name, number in self._scores(output, rows).items():
            self.history.add(**{prefix + name: number})
        return output

    def _scores(self, output: Any, rows: Rows) -> dict[str, float]:
        scores = {}
        for name, metric in self.metrics.items():
            told: dict[str, Any] = {}
            if rows[2:] and _takes_weights(metric):
                told["sample_weight"] = rows[2]
            if metric is accuracy:
                told["threshold"] = cut_for(loss_name(self.objective.loss), self.training[1])
                settings = settings_of(self.objective.loss)
                told |= {key: settings[key] for key in ("ignore_index", "axis") if key in settings}
            y, layout = rows[1], self.layouts[name]
            if y[0].size == math.prod(layout):  # validation may have longer sequences
                y = y.reshape(len(y), *layout)
            score = scores[name] = plain(metric(output, y, **told))
            if score.size != 1:
                raise ValueError(f"a metric must give one number, but {name} gave {score.shape}")
        return {name: score.item() for name, score in scores.items()}

    def _validate(self, rows: Rows) -> None:
        history, output = self.history, Tensor(self._measure("val_", rows), requires_grad=False)
        with changed_mode(recording=False):
            loss = plain(self.objective.compare(output, *rows[1:])).item()
        history.add(val_loss=loss)
        if loss < self.best_loss:
            self.best_loss, history.best_epoch = loss, history.epochs
            self.best_numbers = [(node, copy.copy(data_of(node))) for node in self.nodes]
        elif self.patience and history.epochs - (history.best_epoch or 0) >= self.patience:
            history._end(
                "stopped", f"the validation loss had not improved for {self.patience} epochs"
            )

    def restore_best(self) -> None:
        """With early stopping, go back to the weights that had the lowest validation loss."""
        assign_all(self.best_numbers)
        if self.best_numbers:
            self.history.message += (
                f"; the model has the weights of epoch {self.history.best_epoch}"
            )


def _takes_weights(metric: Callable[..., Any]) -> bool:
    try:
        return "sample_weight" in inspect.signature(metric).parameters
    except ValueError:  # written in C
        return False


class ProgressBar:
    """A line of text that redraws itself, which terminals and notebooks both can show."""

    def __init__(self, history: History, epochs: int) -> None:
        from tqdm import tqdm

        self.history, self.due = history, 0.0
        self.bar = tqdm(total=epochs, unit="epoch", mininterval=0, miniters=1, dynamic_ncols=True)

    def update(self) -> None:
        """Redraw, unless that was done a moment ago."""
        if (now := perf_counter()) >= self.due:
            self.due = now + 0.2
            self.bar.set_postfix_str(self.history.latest(), refresh=False)
            self.bar.update(self.history.epochs - self.bar.n)

    def close(self) -> None:
        """Leave the final state on the screen."""
        self.due = 0.0
        self.update()
        self.bar.close()
