"""Run a gradient method over the batches: many compiled steps a call, and a way back from inf."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from autograd import random
from autograd.base.primitive import Numeric
from autograd.graph.node import Node
from autograd.graph.state import assign, data_of
from autograd.jit import jit
from nn.data import Array
from nn.training.history import Status
from nn.training.problem import Batches, Objective, Rows
from optim.first_order.clipping import clip_grad_norm_
from optim.first_order.rule import FirstOrder
from optim.optimizer import Optimizer
from optim.parameters import NonFiniteError

SLICE_SECONDS = 0.1  # machine code cannot hear Ctrl-C, so it comes back this often


class Step:
    """Forward, backward and update on one batch: the function that is compiled."""

    def __init__(
        self,
        objective: Objective,
        optimizer: Optimizer,
        max_grad_norm: float | None,
        keep_gradients: bool,
    ) -> None:
        self.objective, self.optimizer, self.max_grad_norm = objective, optimizer, max_grad_norm
        self.keep_gradients = keep_gradients
        self.parameters = list(
            dict.fromkeys([*objective.model.parameters(), *optimizer.parameters])
        )

    def take(self, *batch: Numeric) -> Numeric:
        self.zero_grad()
        loss = self.objective(*batch)
        number = data_of(loss)
        if not np.isfinite(number).all():
            raise NonFiniteError("the loss is not finite")
        loss.backward()
        if self.max_grad_norm is not None:
            clip_grad_norm_(self.optimizer.parameters.nodes, self.max_grad_norm)
        self.optimizer.step()  # type: ignore[call-arg]
        if not self.keep_gradients:
            self.zero_grad()  # the compiled step then has less to hand back
        return number

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None


class Slice(NamedTuple):
    """Some batches and the state before them. No step writes in place, so nothing is copied."""

    stack: Rows
    numbers: list[Any]
    random_state: Any


class GradientRun:
    """Drives an optimizer whose `step()` reads `.grad`."""

    def __init__(self, step: Step, batches: Batches, compile: bool) -> None:
        self.step, self.batches = step, batches
        self.compiled = jit(step.take, quiet=True) if compile else None
        self.nodes: list[Node] = [*step.parameters, *step.objective.model.buffers()]
        if isinstance(step.optimizer, FirstOrder):
            self.nodes += step.optimizer.state_nodes()
        self.rows_per_slice = 0.0  # learnt from the clock; it has no effect on the results
        self.last_good: Slice | None = None

    def epochs(self, count: int, one_by_one: bool) -> Iterator[list[float]]:
        """Train, and yield the losses of the epochs as they end."""
        batches = self.batches
        if batches.unchanging and not one_by_one:
            stack = tuple(np.broadcast_to(part, (count, *part.shape)) for part in batches.rows)
            yield from self._slices(stack)
            return
        while count:
            stacks = batches.epochs(1)
            before = random.get_state()
            count -= 1
            yield [self._epoch(stacks)]
            # Later epochs can be shuffled ahead of time if the steps draw no numbers in between.
            if batches.chainable and not one_by_one and random.get_state() == before:
                is_ragged = batches.last and batches.whole
                yield from (self._ragged_epochs if is_ragged else self._chained_epochs)(count)
                return

    def _epoch(self, stacks: list[Rows]) -> float:
        return self._mean(stacks, (itertools.chain(*self._slices(stack)) for stack in stacks))

    def _mean(self, stacks: list[Rows], losses: Iterable[Iterable[float]]) -> float:
        """One sum over all of a stack's slices, so that not even rounding depends on the clock."""
        mean = 0.0
        for stack, own in zip(stacks, losses, strict=True):
            mean += sum(own) * (stack[0].shape[1] / self.batches.count)
        return mean

    def _ragged_epochs(self, count: int) -> Iterator[list[float]]:
        """Short epochs that end in a smaller batch, many to a call."""
        batches, compiled = self.batches, self.compiled
        while count:
            fits = min(batches.chainable, count, 1 + int(self.rows_per_slice / batches.count))
            (whole, last), each, start = batches.epochs(fits), batches.whole, 0
            # The final epoch takes the usual way, which notes the state to go back to from inf.
            if compiled is not None and (ahead := fits - 1):
                stacks = [_part(whole, 0, ahead * each), _part(last, 0, ahead)]
                now = self._slice(whole)
                if (losses := compiled.scan_in_turns(stacks, ahead)) is None:
                    self._rewind(now, 0)
                else:
                    rows = (x.reshape(ahead, -1).tolist() for x in losses)
                    yield [self._mean(stacks, pair) for pair in zip(*rows, strict=True)]
                    start = ahead
            for i in range(start, fits):
                yield [self._epoch([_part(whole, i * each, (i + 1) * each), _part(last, i, i + 1)])]
            count -= fits

    def _chained_epochs(self, count: int) -> Iterator[list[float]]:
        """Short epochs of equal batches, many to a call."""
        batches, losses = self.batches, []
        for done in range(0, count, batches.chainable):
            (stack,) = batches.epochs(min(batches.chainable, count - done))
            size = stack[0].shape[1]
            each, share = batches.count // size, size / batches.count
            for more in self._slices(stack):
                losses += more
                ended = len(losses) // each * each
                yield [sum(losses[i : i + each]) * share for i in range(0, ended, each)]
                del losses[:ended]

    def outcome(self, epochs: int) -> tuple[Status, str]:
        """How a run ended that nothing cut short."""
        return "finished", f"finished {epochs} epochs"

    def _slices(self, stack: Rows) -> Iterator[list[float]]:
        """Take a step on each batch of the stack, and yield their losses a slice at a time."""
        done, (steps, size) = 0, stack[0].shape[:2]
        while done < steps:
            end = min(steps, done + max(1, int(self.rows_per_slice / size)))
            now = self._slice(stack if end - done == steps else _part(stack, done, end))
            start = perf_counter()
            try:
                losses = self._scan(now.stack).tolist()
            except NonFiniteError:
                losses, failure = self._step_by_step(now)
                if failure is not None:
                    yield losses
                    raise failure from None
            self.rows_per_slice = SLICE_SECONDS * (end - done) * size / (perf_counter() - start)
            self.last_good, done = now, end
            yield losses

    def _slice(self, stack: Rows) -> Slice:
        numbers = [data_of(node) for node in self.nodes]
        return Slice(stack, numbers, random.get_state())

    def _scan(self, stack: Rows) -> Array:
        if self.compiled is not None:
            return self.compiled.scan(*stack).ravel()  # type: ignore[no-any-return]
        return np.ravel([self.step.take(*batch) for batch in zip(*stack, strict=True)])

    def _step_by_step(self, failed: Slice) -> tuple[list[float], NonFiniteError | None]:
        """Repeat a slice that overflowed: the losses up to the bad step, and what went wrong."""
        losses: list[float] = []
        self._rewind(failed, 0)
        for i in range(len(failed.stack[0])):
            try:
                losses += self._scan(_part(failed.stack, i, i + 1)).tolist()
            except NonFiniteError as error:
                return losses, NonFiniteError(self._recover(failed, i) or str(error))
        return losses, None  # the loss draws on something of its own, and this time went well

    def _rewind(self, to: Slice, steps: int) -> None:
        """Go back to the state after the first `steps` batches of a slice."""
        for node, numbers in zip(self.nodes, to.numbers, strict=True):
            assign(node, numbers)
        random.set_state(to.random_state)
        if steps:
            self._scan(_part(to.stack, 0, steps))

    def _recover(self, failed: Slice, at: int) -> str | None:
        """Go back to the last weights with a finite loss, and name the op that overflowed."""
        self._rewind(failed, at)
        batch = [part[at] for part in failed.stack]
        cause = self.step.objective.overflow(*batch)
        if np.isfinite(data_of(self.step.objective(*batch))).all():
            self._rewind(failed, at)
        elif at == 0 and self.last_good is not None:
            self._rewind(self.last_good, len(self.last_good.stack[0]) - 1)
        else:
            self._rewind(failed, max(at - 1, 0))
        return cause


def _part(stack: Rows, start: int, end: int) -> Rows:
    return tuple([part[start:end] for part in stack])
