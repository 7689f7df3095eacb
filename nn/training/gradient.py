"""Run a gradient method over the batches: many compiled steps a call, and a way back from inf."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from autograd import random
from autograd.base.primitive import Numeric
from autograd.graph.node import Node
from autograd.graph.state import assign_all, data_of
from autograd.jit import jit
from nn.training.batches import Batches, Rows
from nn.training.history import Ending
from nn.training.problem import TrainingLoss
from optim.first_order.clipping import clip_grad_norm_
from optim.first_order.rule import FirstOrder
from optim.optimizer import Optimizer, clear_gradients
from optim.parameters import NonFiniteError, distinct_leaves

STRETCH_SECONDS = 0.1  # short epochs share a call for this long, so that the bar still moves


class TrainingStep:
    """Forward, backward and update on one batch: the function that is compiled."""

    def __init__(
        self,
        objective: TrainingLoss,
        optimizer: Optimizer,
        max_grad_norm: float | None,
        keep_gradients: bool,
    ) -> None:
        self.objective, self.optimizer, self.max_grad_norm = objective, optimizer, max_grad_norm
        self.keep_gradients = keep_gradients
        self.parameters = distinct_leaves([*objective.model.parameters(), *optimizer.parameters])

    def take(self, *batch: Numeric) -> Numeric:
        clear_gradients(self.parameters)
        loss = self.objective(*batch)
        number = data_of(loss)
        if not np.isfinite(number).all():
            raise NonFiniteError("the loss is not finite")
        loss.backward()
        if self.max_grad_norm is not None:
            clip_grad_norm_(self.optimizer.parameters.nodes, self.max_grad_norm)
        self.optimizer.step()  # type: ignore[call-arg]
        if not self.keep_gradients:
            clear_gradients(self.parameters)  # the compiled step then has less to hand back
        return number


class Checkpoint(NamedTuple):
    """All that steps change. None of them writes in place, so nothing is copied."""

    numbers: list[tuple[Node, Any]]
    random_state: Any

    def restore(self) -> None:
        assign_all(self.numbers)
        random.set_state(self.random_state)


class Stretch(NamedTuple):
    """Some epochs, as the stacks of `Batches.epochs`, and the state before them."""

    stacks: list[Rows]
    epochs: int
    start: Checkpoint

    def batches(self) -> Iterator[tuple[int, Rows]]:
        """Each batch in its turn, with the number of its stack."""
        for epoch in range(self.epochs):
            for number, stack in enumerate(self.stacks):
                each = len(stack[0]) // self.epochs
                for i in range(epoch * each, (epoch + 1) * each):
                    yield number, tuple([part[i] for part in stack])


class GradientRun:
    """Drives an optimizer whose `step()` reads `.grad`."""

    def __init__(self, step: TrainingStep, batches: Batches, compile: bool) -> None:
        self.step, self.batches = step, batches
        self.compiled = jit(step.take, quiet=True) if compile else None
        self.nodes: list[Node] = [*step.parameters, *step.objective.model.buffers()]
        if isinstance(step.optimizer, FirstOrder):
            self.nodes += step.optimizer.state_nodes()
        self.pace = 1  # epochs in a stretch: learnt from the clock, with no effect on the results
        self.previous: Stretch | None = None

    def advance(self, most: int, losses: list[float]) -> Ending | None:
        """Train for at least one epoch and at most `most`, and append the loss of each."""
        began, epochs = perf_counter(), min(most, self.pace)
        now = Stretch(self.batches.epochs(epochs), epochs, self._snapshot())
        results = self._at_once(now)
        try:
            if results is None:
                results = [[] for _ in now.stacks]
                self._step_by_step(now, results)
        finally:
            losses += self._means(now, results)
        self.previous, self.pace = now, 1
        # Epochs can be shuffled ahead of time only if the steps draw no numbers in between.
        if most > 1 and not (self.batches.shuffle and random.get_state() != now.start.random_state):
            fit_in = STRETCH_SECONDS * epochs / (perf_counter() - began + 1e-6)
            self.pace = max(1, min(int(fit_in), self.batches.most_epochs))
        return None

    def _snapshot(self) -> Checkpoint:
        return Checkpoint([(node, data_of(node)) for node in self.nodes], random.get_state())

    def _at_once(self, stretch: Stretch) -> Any:
        """Each stack's losses, from a native loop. None, with nothing changed, if that fails."""
        results = None
        if self.compiled is not None:
            with contextlib.suppress(NonFiniteError):
                if stretch.epochs == 1 or len(stretch.stacks) == 1:
                    results = [self.compiled.scan(*stack) for stack in stretch.stacks]
                else:
                    results = self.compiled.scan_in_turns(stretch.stacks, stretch.epochs)
            if results is None:
                stretch.start.restore()
        return results

    def _step_by_step(self, stretch: Stretch, results: list[list[float]]) -> None:
        """Fill in each stack's losses. At an overflow, go back to the last finite one and raise."""
        last_good = None
        for number, batch in stretch.batches():
            before = self._snapshot()
            try:
                results[number].append(np.ravel(self._take(batch))[0])
            except NonFiniteError as error:
                before.restore()
                cause = self.step.objective.overflow(*batch)
                if not np.isfinite(data_of(self.step.objective(*batch))).all():
                    before = last_good or self._before_last_step(self.previous) or before
                before.restore()
                raise NonFiniteError(cause or str(error)) from None
            last_good = before

    def _take(self, batch: Rows) -> Numeric:
        return (self.compiled or self.step.take)(*batch)

    def _before_last_step(self, stretch: Stretch | None) -> Checkpoint | None:
        if stretch is None:
            return None
        stretch.start.restore()
        for (_, batch), _ in itertools.pairwise(stretch.batches()):
            self._take(batch)
        return self._snapshot()

    def _means(self, stretch: Stretch, results: Any) -> list[float]:
        """The mean loss of each epoch that was completed."""
        eaches = [len(stack[0]) // stretch.epochs for stack in stretch.stacks]
        means = np.zeros(done := len(results[-1]) // eaches[-1])
        for stack, each, losses in zip(stretch.stacks, eaches, results, strict=True):
            share = stack[0].shape[1] / self.batches.count
            means += np.asarray(losses[: done * each], float).reshape(done, each).sum(1) * share
        return means.tolist()
