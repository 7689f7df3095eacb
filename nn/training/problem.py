"""What `fit` minimises, and the rows that it minimises it on."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from autograd import random
from autograd.base.inputs import private
from autograd.base.mode import changed_mode
from autograd.base.primitive import Numeric
from autograd.base.symbolic import Shape
from autograd.graph.state import is_tracked
from autograd.graph.tensor import Tensor
from autograd.show.explanation import explain
from nn.data import Array, as_finite, as_weights, split
from nn.data.columns import Columns, in_order
from nn.data.tables import as_inputs, paired
from nn.layers.module import Module
from nn.losses.modules import settings_of
from nn.training.batches import Rows
from nn.training.denominator import SeveralDenominators, denominators
from nn.training.evaluation import CHUNK_ENTRIES, inputs_for, outputs, predict
from nn.training.layout import ROWS, best_layout


class TrainingLoss:
    """The loss of a model on a batch, plus its penalty."""

    def __init__(
        self,
        model: Module,
        loss: Callable[..., Numeric],
        penalty: Callable[[Module], Numeric] | None,
    ) -> None:
        self.model, self.loss, self.penalty = model, loss, penalty
        self.is_balanced = False  # whether each batch ends with the shares that `balanced` adds
        self.is_biased = False  # whether no such shares make the batches add up to the whole
        self.layouts: list[Shape] = []  # of a row of y: like the output, as it was given, and flat

    def __call__(self, x: Numeric, y: Numeric, *extras: Numeric) -> Numeric:
        if self.is_balanced:
            loss = self.data_loss(x, y, *extras[:-1]) * np.mean(extras[-1])
        else:
            loss = self.data_loss(x, y, *extras)
        return loss if self.penalty is None else loss + self.penalty(self.model)

    def data_loss(self, x: Numeric, y: Numeric, weights: Numeric = None) -> Numeric:
        """The loss without the penalty."""
        return self.compare(self.model(private(x)), private(y), weights)

    def overflow(self, x: Array, y: Array, *extras: Array) -> str | None:
        """Where the loss or its gradient first becomes inf or NaN, if it does. Changes nothing."""
        # With x as a node, the ops that act on the data alone are in the graph too.
        finding = explain(lambda: self(Tensor(x, "x") if x.dtype.kind == "f" else x, y, *extras))
        if finding.phase == "backward":  # but the gradient of x is no concern of ours
            finding = explain(lambda: self(x, y, *extras))
        return None if finding.phase is None else str(finding)

    def compare(self, output: Numeric, y: Numeric, weights: Numeric = None) -> Numeric:
        """The loss of outputs that are already there, without the penalty."""
        if weights is None:
            return self.loss(output, y)
        return self.loss(output, y, sample_weight=weights)

    def rows(self, x: Any, y: Any, sample_weight: Any = None) -> Rows:
        """The data as clean arrays. Whatever the model or the loss objects to, it does so here."""
        inputs, targets = paired(inputs_for(self.model, x), as_inputs(y, "y"))
        if inputs.ndim < 3 and any(getattr(m, "recurrent", False) for m in self.model.modules()):
            raise ValueError(
                "a recurrent network trains on x of shape (sequences, steps, inputs); "
                "for a single sequence pass x[None] and y[None]"
            )
        try:
            first = outputs(self.model, inputs[:2])
        except ValueError as error:
            error.add_note(f"fit tried the model on the first rows of x, of shape {inputs.shape}.")
            raise
        if len(first) != len(inputs[:2]):
            raise ValueError(
                f"the model must give one row of outputs for each row of x, but it turned shape "
                f"{inputs[:2].shape} into {first.shape}"
            )
        dtype = first.dtype if first.dtype.kind == "f" else self.model.dtype
        if targets.dtype.kind == "f":  # integers stay, since a loss may use its labels as indices
            targets = as_finite(targets, "y", dtype)
        # Shapes that differ only by axes of length 1 are made equal, so no loss can broadcast them.
        if first[0].squeeze().shape == targets[0].squeeze().shape:
            targets = targets.reshape(len(targets), *first.shape[1:])
        elif targets.shape[1:] == (1,):
            targets = targets[:, 0]  # labels
        layouts = [targets.shape[1:], np.shape(y)[1:], ()]
        self.layouts = self.layouts or layouts
        if not settings_of(self.loss):  # ours take either
            ones = None if sample_weight is None else np.ones(ROWS)
            layout = best_layout(
                lambda output, y: self.compare(Tensor(output), y, ones), first, targets, layouts
            )
            targets = targets.reshape(len(targets), *layout)
        rows: Rows = (inputs, targets)
        if sample_weight is not None:
            rows = (*rows, as_weights(sample_weight, len(inputs), dtype))
        # Showing the loss every target now finds a bad label before any weight has moved.
        size = max(2, 16 * CHUNK_ENTRIES // first[0].size)
        for start in range(0, len(inputs), size):
            try:
                self._try_loss(first[0], *(part[start : start + size] for part in rows[1:]))
            except ValueError as error:
                if start:
                    raise ValueError(f"counting from row {start}: {error}") from None
                raise
        return rows

    def _try_loss(self, output: Array, y: Array, *weights: Array) -> None:
        with changed_mode(recording=True):
            repeated = Tensor(np.broadcast_to(output, (len(y), *output.shape)))
            loss = self.compare(repeated, y, *weights)
        if not is_tracked(loss):
            raise ValueError(
                "the loss does not depend on the model's output; compute it from the output "
                "itself, without .data or .item()"
            )
        if loss.size != 1:
            raise ValueError(
                f"the loss must be one number, but has shape {loss.shape}; take its mean"
            )

    def balanced(self, rows: Rows) -> Rows:
        """The rows with their shares of the loss's denominator, if batches would differ in it."""
        if settings := settings_of(self.loss):
            ignores = "ignore_index" in settings and (rows[1] == settings["ignore_index"]).any()
            if len(rows) == 2 and settings.get("weight") is None and not ignores:
                return rows
        try:
            with random.rewound():
                shares = denominators(self.compare, predict(self.model, rows[0][:2])[0], rows[1:])
        except SeveralDenominators:
            shares, self.is_biased = None, True
        except Exception:  # a loss that takes only batches of some sizes is no sum over rows
            shares = None
        if shares is not None:
            self.is_balanced, rows = True, (*rows, shares.astype(self.model.dtype))
        return rows

    def held_out(
        self, rows: Rows, validation: Any, columns: tuple[Columns, Columns]
    ) -> tuple[Rows, Rows | None]:
        """The rows to train on, and those to validate on. `columns` are those of x and y."""
        if validation is None:
            return rows, None
        if isinstance(validation, Real) and 0 < float(validation) < 1:
            parts = split(*rows, test_size=float(validation))
            if len(rows) == 3 and not (parts[4].any() and parts[5].any()):
                raise ValueError(
                    "the training or the held-out rows all have a sample_weight of zero; "
                    "drop such rows, or pass validation=(x, y)"
                )
            return tuple(parts[::2]), tuple(parts[1::2])
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            raise ValueError(
                "validation must be a share between 0 and 1, (x, y) or (x, y, sample_weight), "
                f"but got {validation!r:.60}"
            )
        try:
            x, y = map(in_order, validation, columns, "xy")
            return rows, self.rows(x, y, *validation[2:])
        except ValueError as error:
            raise ValueError(f"in the validation data: {error}") from None
