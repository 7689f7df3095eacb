"""Each epoch's batches, in stacks that a compiled loop can run through."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from autograd.random import generator
from nn.data import Array, as_finite
from nn.data.sampling import chunks
from nn.training.evaluation import CHUNK_ROWS

Rows: TypeAlias = tuple[Array, ...]  # x and y, and the sample weights if there are any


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
        # How many epochs may share their stacks, whose copies of the rows stay under a megabyte.
        room = sys.maxsize if self.unchanging else 2**20 // sum(part.nbytes for part in rows)
        self.most_epochs = room if augment is None else 1

    def epochs(self, count: int) -> list[Rows]:
        """Stacks of equal batches, shaped (batches, rows, ...): the whole ones, then the last."""
        rows = self.rows
        if self.unchanging:
            return [tuple([np.broadcast_to(part, (count, *part.shape)) for part in rows])]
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
        dtype = x.dtype if x.dtype.kind == "f" else np.float64
        pieces = [augment(x[part].astype(dtype)) for part in chunks(len(x), CHUNK_ROWS)]
        changed = np.concatenate([as_finite(piece, "augment(x)", dtype) for piece in pieces])
        if changed.shape != x.shape:
            raise ValueError(f"augment must keep the shape {x.shape}, but gave {changed.shape}")
        are_ids = x.dtype != dtype and (changed == np.rint(changed)).all()
        return changed.astype(x.dtype) if are_ids else changed
