"""What `fit` minimises, and the rows that it minimises it on."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from autograd.base.mode import changed_mode
from autograd.base.primitive import Numeric
from autograd.graph.state import is_tracked
from autograd.graph.tensor import Tensor
from autograd.random import generator
from autograd.show.explanation import explain
from nn.data import Array, as_finite, as_samples, as_weights, split
from nn.layers.module import Module
from nn.training.evaluation import CHUNK_ROWS, outputs, plain, predict

Rows: TypeAlias = tuple[Array, ...]  # x and y, and the sample weights if there are any


class Objective:
    """The loss of a model on a batch, plus its penalty."""

    def __init__(
        self,
        model: Module,
        loss: Callable[..., Numeric],
        penalty: Callable[[Module], Numeric] | None,
    ) -> None:
        self.model, self.loss, self.penalty = model, loss, penalty
        self.mean_weight: float | None = None  # see `balance`

    def __call__(self, x: Numeric, y: Numeric, weights: Numeric = None) -> Numeric:
        loss = self.data_loss(x, y, weights)
        if self.mean_weight is not None:
            loss = loss * (np.mean(weights) / self.mean_weight)
        return loss if self.penalty is None else loss + self.penalty(self.model)

    def data_loss(self, x: Numeric, y: Numeric, weights: Numeric = None) -> Numeric:
        """The loss without the penalty."""
        return self.compare(self.model(x), y, weights)

    def overflow(self, x: Array, y: Array, weights: Array | None = None) -> str | None:
        """Where the loss or its gradient first becomes inf or NaN, if it does. Changes nothing."""
        # With x as a node, the ops that act on the data alone are in the graph too.
        finding = explain(lambda: self(Tensor(x, "x"), y, weights))
        if finding.phase == "backward":  # but the gradient of x is no concern of ours
            finding = explain(lambda: self(x, y, weights))
        return None if finding.phase is None else str(finding)

    def compare(self, output: Numeric, y: Numeric, weights: Numeric = None) -> Numeric:
        """The loss of outputs that are already there, without the penalty."""
        if weights is None:
            return self.loss(output, y)
        return self.loss(output, y, sample_weight=weights)

    def rows(self, x: Any, y: Any, sample_weight: Any = None) -> Rows:
        """The data as clean arrays. Whatever the model or the loss objects to, it does so here."""
        dtype = self.model.dtype
        inputs, targets = as_samples(x, y, dtype)
        if (
            not isinstance(y, Tensor) and np.asarray(y).dtype.kind in "iu"
        ):  # a loss may use its labels as indices
            targets = np.array(y, np.int64).reshape(targets.shape)
        if inputs.ndim < 3 and any(getattr(m, "recurrent", False) for m in self.model.modules()):
            raise ValueError(
                "a recurrent network trains on x of shape (sequences, steps, inputs); "
                "for a single sequence pass x[None] and y[None]"
            )
        first = outputs(self.model, inputs[:2])
        if len(first) != len(inputs[:2]):
            raise ValueError(
                f"the model must give one row of outputs for each row of x, but it turned shape "
                f"{inputs[:2].shape} into {first.shape}"
            )
        # Shapes that differ only by axes of length 1 are made equal, so no loss can broadcast them.
        if first[0].squeeze().shape == targets[0].squeeze().shape:
            targets = targets.reshape(len(targets), *first.shape[1:])
        elif targets.shape[1:] == (1,):
            targets = targets[:, 0]  # labels
        rows: Rows = (inputs, targets)
        if sample_weight is not None:
            rows = (*rows, as_weights(sample_weight, len(inputs), dtype))
        # Showing the loss every target now finds a bad label before any weight has moved.
        any_outputs = Tensor(np.broadcast_to(first[0], (len(inputs), *first.shape[1:])))
        with changed_mode(recording=True):
            loss = self.compare(any_outputs, *rows[1:])
        if not is_tracked(loss):
            raise ValueError(
                "the loss does not depend on the model's output; compute it from the output "
                "itself, without .data or .item()"
            )
        if loss.size != 1:
            raise ValueError(
                f"the loss must be one number, but has shape {loss.shape}; take its mean"
            )
        return rows

    def balance(self, rows: Rows) -> None:
        """Make each mini-batch count in proportion to its sample weights.

        A weighted mean divides by the batch's own weights, and for a single row that cancels them.
        Such a loss shows itself by not changing when all weights are doubled.
        """
        x, y, weights = rows
        output = Tensor(predict(self.model, x))
        once, twice = (plain(self.compare(output, y, k * weights)) for k in (1, 2))
        if np.allclose(once, twice, rtol=1e-4, atol=0):
            self.mean_weight = float(weights.mean())

    def held_out(self, rows: Rows, validation: Any) -> tuple[Rows, Rows | None]:
        """The rows to train on, and those to validate on."""
        if validation is None:
            return rows, None
        if isinstance(validation, Real) and 0 < float(validation) < 1:
            parts = split(*rows, test_size=float(validation))
            return tuple(parts[::2]), tuple(parts[1::2])
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            raise ValueError(
                "validation must be a share between 0 and 1, (x, y) or (x, y, sample_weight), "
                f"but got {validation!r:.60}"
            )
        try:
            return rows, self.rows(*validation)
        except ValueError as error:
            raise ValueError(f"in the validation data: {error}") from None


class Batches:
    """Cuts the training rows into each epoch's batches."""

    def __init__(
        self, rows: Rows, size: int, shuffle: bool, augment: Callable[[Array], Any] | None
    ) -> None:
        self.rows, self.count, self.augment = rows, len(rows[0]), augment
        self.size = min(size, self.count)
        self.shuffle = shuffle and self.size < self.count
        self.unchanging = self.size == self.count and augment is None  # every step sees the same
        whole, rest = divmod(self.count, self.size)
        # A single row left over joins the batch before it, since one row has no batch statistics.
        self.whole = whole - (rest == 1)
        self.last = self.count - self.whole * self.size
        # How many epochs fit into one stack of about a megabyte; 0 if they cannot share one.
        self.chainable = 2**20 // sum(part.nbytes for part in rows) if augment is None else 0

    def epochs(self, count: int) -> list[Rows]:
        """Stacks of equal batches, shaped (batches, rows, ...): the whole ones, then the last.

        A `count` above 1 is for batches that are `chainable`.
        """
        rows = self.rows
        if self.shuffle or count > 1:
            order = np.arange(self.count)[None].repeat(count, 0)
            if self.shuffle:
                generator().permuted(order, axis=1, out=order)
            rows = tuple([part.take(order.ravel(), 0) for part in rows])
        if self.augment is not None:
            rows = (self._augmented(self.augment, rows[0]), *rows[1:])
        by_epoch = [part.reshape(count, self.count, *part.shape[1:]) for part in rows]
        cut, stacks = self.count - self.last, []
        if self.whole:
            lead = (count * self.whole, self.size)
            stacks.append(tuple([x[:, :cut].reshape(lead + x.shape[2:]) for x in by_epoch]))
        if self.last:
            stacks.append(tuple([x[:, cut:] for x in by_epoch]))
        return stacks

    def _augmented(self, augment: Callable[[Array], Any], x: Array) -> Array:
        # It gets copies, which it may change in place, and pieces, which keep it responsive.
        pieces = [augment(x[i : i + CHUNK_ROWS].copy()) for i in range(0, len(x), CHUNK_ROWS)]
        changed = np.concatenate([as_finite(piece, "augment(x)", x.dtype) for piece in pieces])
        if changed.shape != x.shape:
            raise ValueError(f"augment must keep the shape {x.shape}, but gave {changed.shape}")
        return changed
