"""`fit`: the training loop."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from time import perf_counter
from typing import Any, Literal

import numpy as np

from autograd import random
from autograd.base.mode import current_mode
from autograd.base.primitive import Numeric
from nn.data.columns import columns_of
from nn.layers.module import Module
from nn.losses import mse_loss
from nn.training.batches import Batches
from nn.training.closure import ClosureRun
from nn.training.evaluation import evaluating, named_inputs
from nn.training.gradient import GradientRun, TrainingStep
from nn.training.history import History
from nn.training.pieces import PiecewiseLoss, needs_pieces
from nn.training.problem import TrainingLoss
from nn.training.trainable import Audit, start_training
from nn.training.watch import ProgressBar, Watcher
from optim.checks import positive, whole_number
from optim.first_order.adaptive import Adam
from optim.first_order.schedules import Schedule
from optim.optimizer import Optimizer
from optim.parameters import NonFiniteError
from optim.second_order.newton import Newton

Callback = Callable[[History], Any]
Metric = Callable[[Any, Any], Any]

BIASED = (
    "the loss divides by numbers that differ from batch to batch, and not by one sum of weights, "
    "so small batches lead to another minimum than all rows do; divide by constants, or pass "
    "batch_size='full'"
)
_EXAMPLES = {
    "loss": "nn.mse_loss or nn.MSELoss()",
    "penalty": "lambda model: nn.l2_penalty(model, 1e-4)",
    "augment": "nn.augment.noise(0.1)",
    "metrics": "nn.accuracy",
    "callbacks": "lambda history: history.loss[-1] < 1e-3",
}


class TrainingWarning(UserWarning):
    """`fit` ended early, by Ctrl-C or an overflow, or the model is not being trained as meant."""


def fit(
    model: Module,
    x: Any,
    y: Any,
    optimizer: Optimizer | None = None,
    loss: Callable[..., Numeric] = mse_loss,
    epochs: int = 100,
    batch_size: int | Literal["full"] | None = None,
    shuffle: bool = True,
    validation: Any = None,
    progress: bool = True,
    *,
    sample_weight: Any = None,
    patience: int | None = None,
    penalty: Callable[[Module], Numeric] | None = None,
    augment: Callable[[Any], Any] | None = None,
    schedule: Schedule | None = None,
    max_grad_norm: float | None = None,
    metrics: Metric | Iterable[Metric] | Mapping[str, Metric] = (),
    callbacks: Callback | Iterable[Callback] = (),
    seed: int | None = None,
    compile: bool = True,
) -> History:
    """Train the model to give y for the rows of x, and leave it in `eval()` mode, ready to use.

    - `optimizer`: any of `optim`'s. The default is Adam with a learning rate of 0.01.
    - `batch_size`: rows a step; 1 is online learning. None means 32, or "full" for the optimizers
      that need the same loss at every step.
    - `validation`: `(x, y)`, or the share of the rows to hold out. With `patience`, training stops
      after that many epochs without a new lowest validation loss, and the best weights come back.
    - `penalty(model)` is added to the loss. `augment(x)` gives each epoch its own inputs.
    - `schedule` is stepped, `metrics(output, y)` are measured and `callbacks(history)` are called
      after each epoch. A callback that returns True ends the run.
    - `seed` fixes the shuffling, dropout and augmentation of this call.
    - `compile=False` runs a gradient method's steps one by one in Python, for a debugger.

    Ctrl-C, or a loss that overflows, ends the run with a `TrainingWarning` and finite weights.

    >>> from nn import Linear
    >>> model = Linear(1, 1, init="zeros")
    >>> history = fit(model, [0, 1, 2], [1, 3, 5], epochs=2000, progress=False)
    >>> model.weight.data.round(2), model.bias.data.round(2)
    (array([[2.]]), array([1.]))
    """
    optimizer = _checked_optimizer(model, optimizer, schedule, max_grad_norm)
    epochs = whole_number("epochs", epochs, least=0)
    watchers = [_function("callbacks", callback) for callback in _one_or_several(callbacks)]
    rates = [group["lr"] for group in getattr(optimizer, "param_groups", ())]
    if rates and not (any(rates) or schedule or watchers):
        raise ValueError(
            "the learning rate is 0, as after a schedule has ended, so no weight would move; "
            "set optimizer.lr"
        )
    loss, measures = _function("loss", loss), _named(metrics)
    penalty = None if penalty is None else _function("penalty", penalty)
    augment = None if augment is None else _function("augment", augment)
    if patience is not None:
        patience = whole_number("patience", patience)
        if validation is None:
            raise ValueError("patience watches the validation loss; pass validation=0.2 or (x, y)")

    objective, history = TrainingLoss(model, loss, penalty), History()
    draws = nullcontext() if seed is None else random.seeded(whole_number("seed", seed, least=0))
    with draws, evaluating(model), np.errstate(all="ignore"):
        x = named_inputs(model, x)
        rows = objective.rows(x, y, sample_weight)
        rows, held_out = objective.held_out(rows, validation, (columns_of(x), columns_of(y)))
        batches = Batches(rows, _batch_size(batch_size, optimizer, len(rows[0])), shuffle, augment)
        watcher = Watcher(
            objective, history, rows, held_out, measures, patience, schedule, watchers, compile
        )
        audit = Audit(objective, optimizer, rows)
        for callback in watchers:
            if hasattr(callback, "before_training"):
                callback.before_training(watcher, optimizer)
        for finding in filter(None, (audit.left_out, audit.mismatch)):
            warnings.warn(finding, TrainingWarning, stacklevel=2)
        run = _run(objective, optimizer, batches, max_grad_norm, bool(watchers), compile)
        _train(run, watcher, epochs, progress)
        if history.epochs and (unused := audit.unused()):
            warnings.warn(unused, TrainingWarning, stacklevel=2)
        if columns_of(x):
            model._columns = columns_of(x)
        watcher.restore_best()
        model.zero_grad()
    model.eval()  # after an error it keeps the mode that it came in
    if history.status in ("interrupted", "diverged"):
        warnings.warn(history.message, TrainingWarning, stacklevel=2)
    return history


def _run(
    objective: TrainingLoss,
    optimizer: Optimizer,
    batches: Batches,
    max_grad_norm: float | None,
    keep_gradients: bool,
    compile: bool,
) -> GradientRun | ClosureRun:
    """What drives this optimizer over these batches. Switches the model to training."""
    model = start_training(objective.model)
    # Newton's method needs second derivatives, and least squares has pieces of its own.
    slopes_suffice = optimizer.needs != "residuals" and not isinstance(optimizer, Newton)
    if slopes_suffice and needs_pieces(model, batches.rows[0], batches.size):
        objective, compile = PiecewiseLoss(model, objective.loss, objective.penalty), False
    if batches.size < batches.count and optimizer.needs != "residuals":
        batches.rows = objective.balanced(batches.rows)
        if objective.is_biased:
            warnings.warn(BIASED, TrainingWarning, stacklevel=3)
    if optimizer.needs != "gradient":
        return ClosureRun(objective, optimizer, batches)
    step = TrainingStep(objective, optimizer, max_grad_norm, keep_gradients)
    return GradientRun(step, batches, compile)


def _train(run: GradientRun | ClosureRun, watcher: Watcher, epochs: int, progress: bool) -> None:
    """Run the epochs, and note in the history how that ended."""
    history, start = watcher.history, perf_counter()
    bar = ProgressBar(history, epochs) if progress and sys.stderr is not None else None
    try:
        while history.status == "running" and history.epochs < epochs:
            most = 1 if watcher.needs_every_epoch else epochs - history.epochs
            ending = run.advance(most, history.loss)
            watcher.after_epoch()
            if ending is not None and history.status == "running":
                history._end(*ending)
            if bar is not None:
                bar.update()
        if history.status == "running":
            history.status, history.message = "finished", f"finished {epochs} epochs"
    except KeyboardInterrupt:
        history._end("interrupted")
    except NonFiniteError as error:
        history.status = "diverged"
        history.message = (
            f"training diverged in epoch {history.epochs + 1}, and stopped at the last finite "
            f"weights. A lower learning rate, scaled data or max_grad_norm may help.\n{error}"
        )
    finally:
        history.seconds = perf_counter() - start
        if bar is not None:
            bar.close()


def _checked_optimizer(model: Any, optimizer: Any, schedule: Any, max_grad_norm: Any) -> Optimizer:
    """The optimizer, once it is sure that its steps will move this model."""
    if not isinstance(model, Module):
        given = type(model).__name__
        if isinstance(model, type):
            given = f"the class itself; write {model.__name__}(...) with its brackets"
        raise TypeError(f"fit trains an nn.Module, but got {given}")
    if not current_mode().recording:
        raise RuntimeError("fit needs gradients, so it cannot run inside no_grad()")
    if optimizer is None:
        optimizer = Adam(model.parameters(), lr=0.01)
    if not isinstance(optimizer, Optimizer):
        raise TypeError(
            f"optimizer must be an object such as optim.Adam(model.parameters()), not {optimizer!r}"
        )
    if set(model.parameters()).isdisjoint(optimizer.parameters.trainable()):
        raise ValueError(
            "the optimizer holds no trainable parameter of this model; "
            "make it from this model's parameters(), and unfreeze at least one"
        )
    if schedule is not None and getattr(schedule, "optimizer", None) is not optimizer:
        raise ValueError("the schedule must be made from the optimizer that is passed to fit")
    if max_grad_norm is not None:
        positive("max_grad_norm", max_grad_norm)
        if optimizer.needs != "gradient":
            raise ValueError(f"{type(optimizer).__name__} sizes its own steps; drop max_grad_norm")
    return optimizer


def _batch_size(batch_size: Any, optimizer: Optimizer, rows: int) -> int:
    if batch_size is None:
        return rows if optimizer.full_batch else 32
    return rows if batch_size == "full" else whole_number("batch_size", batch_size)


def _one_or_several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _named(metrics: Any) -> dict[str, Metric]:
    if isinstance(metrics, Mapping):
        pairs = list(metrics.items())
    else:
        pairs = [(getattr(f, "__name__", "<lambda>"), f) for f in _one_or_several(metrics)]
    named = {name: _function("metrics", metric) for name, metric in pairs}
    if len(named) < len(pairs):
        raise ValueError("two metrics have the same name; pass a dict of name: function")
    if "loss" in named or "lr" in named:
        raise ValueError("the history has curves named 'loss' and 'lr' already; rename the metric")
    return named


def _function(argument: str, given: Any) -> Any:
    """What was given for one of `fit`'s arguments, if it is a function."""
    if not callable(given) or (argument == "loss" and isinstance(given, type)):
        raise TypeError(f"{argument} takes a function such as {_EXAMPLES[argument]}, not {given!r}")
    return given
