"""What is kept of a run: the weights at some epochs, what was reported at all, and a way back."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autograd import random
from autograd.base.inputs import as_operand
from autograd.base.mode import changed_mode
from autograd.base.primitive import Numeric
from autograd.graph.backward import youngest_first
from autograd.graph.node import Node
from autograd.graph.state import assign, data_of, grad_of
from nn.data import Array
from nn.layers.module import Module
from nn.training.evaluation import outputs

MOST_BYTES = 2**28  # of remembered weights; a large model gets fewer frames
MOST_ROWS = 2**22  # that all frames together measure; a large table gets fewer frames
FEWEST_FRAMES = 8
CURVE_FRAMES, CURVE_BYTES = 201, 2**22  # a small model keeps more frames, for its loss curve alone
FRAMES_BY_ROW = 41  # each frame of such a model takes a thousand calls to measure


def spaced(last: int, count: int) -> list[int]:
    """At most `count` epochs below `last`, and then `last`: close together early, and sparse late.

    They are the numbers with few significant bits, like floats of low precision. So runs of any
    length keep the same epochs, and a longer run only ever drops some.

    >>> spaced(100, 15)
    [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 100]
    """
    bits = count.bit_length()
    while True:
        epochs, epoch = [], 0
        while epoch < last:
            epochs.append(epoch)
            epoch += _gap(epoch, bits)
        if len(epochs) <= count or bits == 1:
            return [*epochs[:: math.ceil(len(epochs) / count) or 1], last]
        bits -= 1


def _gap(epoch: int, bits: int) -> int:
    return 1 << max(epoch.bit_length() - bits, 0)


class Snapshot(NamedTuple):
    """The state of each parameter and buffer."""

    data: list[Any]
    trainable: list[bool]
    grads: list[Any]


class RowByRow(Module):
    """Lets a model in micrograd's style, which takes one row as a list, take a table."""

    def __init__(self, model: Module) -> None:
        self.model = model

    def forward(self, x: Array) -> Numeric:
        return as_operand([self.model(row) for row in x.tolist()]).reshape(len(x), -1)


class Reel:
    """The frames of one run, and a `twin` that shows what the model was at each of them.

    The twin shares the model's parameters, so a loss or penalty that refers to the model itself
    sees the frame's weights too. Changing the model's layers later leaves the twin as it was.
    """

    def __init__(self, model: Module, x: Array, most_frames: int) -> None:
        self.nodes: list[Node] = model.parameters() + model.buffers()
        self.twin = _on_tables(twin_of(model).eval(), x)
        size = sum(np.asarray(data_of(node)).nbytes for node in self.nodes)
        self.most_frames = min(most_frames, max(FEWEST_FRAMES, MOST_BYTES // (2 * size or 1)))
        if isinstance(self.twin, RowByRow):
            self.most_frames = min(self.most_frames, FRAMES_BY_ROW)
        self.most_kept = max(self.most_frames, min(CURVE_FRAMES, CURVE_BYTES // (size or 1)))
        self.allow_for(len(x))
        self.frames = {0: self._snapshot(with_grads=False)}
        self.curves: dict[str, dict[int, float]] = {"loss": {}}  # as reported, by epoch
        self.last, self._bits = 0, self.most_kept.bit_length()
        self.best: int | None = None  # the epoch whose weights `fit` goes back to

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "best" not in state:  # the release a156d98 had a list for each curve, with NaN for none
            self.best, self.most_kept = None, self.most_frames
            for name, curve in self.curves.items():
                self.curves[name] = {i: x for i, x in enumerate(curve) if not math.isnan(x)}

    def allow_for(self, rows: int) -> None:
        """Keep no more frames than can soon be measured on so many rows."""
        self.most_kept = min(self.most_kept, max(FEWEST_FRAMES, MOST_ROWS // rows))
        self.most_frames = min(self.most_frames, self.most_kept)

    def add(self, is_best: bool = False) -> None:
        """Note another epoch, with the model as it is now."""
        passing = {self.last, self.best or 0}  # kept only in case they would stay last or best
        self.last += 1
        self.best = self.last if is_best else self.best
        self.frames[self.last] = self._snapshot(with_grads=False)
        spare = {epoch for epoch in passing if epoch % _gap(epoch, self._bits)}
        if len(self.frames) - len(spare) > self.most_kept:
            self._bits = max(self._bits - 1, 1)
            spare = self.frames.keys() - spaced(self.last, self.most_kept - 1)
        for epoch in spare - {self.best}:
            self.frames.pop(epoch, None)

    def shown(self, stops: Iterable[int]) -> list[int]:
        """Those of these epochs that are kept, with the last and the best."""
        return sorted(self.frames.keys() & {*stops, self.last, self.best})

    def report(self, loss: float, with_grads: bool) -> None:
        """Give the last epoch its loss, and perhaps the gradients as they stand."""
        self.curves["loss"][self.last] = loss
        if with_grads:
            self.frames[self.last].grads[:] = [copy.copy(grad_of(node)) for node in self.nodes]

    def explains(self, loss: object) -> bool:
        """Whether this is a node that was computed from the weights of the last epoch."""
        kept = dict(zip(self.nodes, self.frames[self.last].data, strict=True))
        inner = youngest_first([loss])[0] if isinstance(loss, Node) else []
        seen = {
            x: data for node in inner for x, data in zip(node.sources, node.values, strict=True)
        }
        weights = [node for node in seen if node in kept and node.requires_grad]
        return bool(weights) and all(np.array_equal(seen[node], kept[node]) for node in weights)

    def _snapshot(self, with_grads: bool) -> Snapshot:
        return Snapshot(
            [copy.copy(data_of(node)) for node in self.nodes],
            [node.requires_grad for node in self.nodes],
            [copy.copy(grad_of(node)) if with_grads else None for node in self.nodes],
        )

    def _load(self, snapshot: Snapshot) -> None:
        for node, data, trainable, grad in zip(self.nodes, *snapshot, strict=True):
            assign(node, data)
            node.requires_grad, node.grad = trainable, grad

    @contextmanager
    def at(self, epoch: int) -> Iterator[None]:
        """Go back to a kept epoch for the length of the block, and leave no trace afterwards."""
        # The very arrays come back, since the user may hold one to write to.
        now = self._snapshot(with_grads=True)._replace(data=list(map(data_of, self.nodes)))
        try:
            self._load(self.frames[epoch])
            with random.rewound(), changed_mode(recording=True), np.errstate(all="ignore"):
                yield
        finally:
            self._load(now)


def twin_of(model: Module) -> Module:
    """A copy of the modules and their containers, which shares their nodes and all else."""
    twins: dict[int, Module] = {}

    def copied(item: Any) -> Any:
        if type(item) in (list, tuple):
            return type(item)(map(copied, item))
        if isinstance(item, dict):
            mapping = copy.copy(item)
            mapping.update({key: copied(member) for key, member in item.items()})
            return mapping
        if not isinstance(item, Module):
            return item
        if id(item) not in twins:
            twins[id(item)] = twin = copy.copy(item)
            vars(twin).update(copied(vars(item)))
        return twins[id(item)]

    copied(model)
    return twins[id(model)]


def _on_tables(model: Module, x: Array) -> Module:
    """The model, wrapped if it takes only one row at a time."""
    # Two sizes, so that neither the columns nor a layer's neurons can pass for the rows.
    tables = [x[np.arange(count) % len(x)] for count in (2, 3)]
    failures = []
    with random.rewound(), np.errstate(all="ignore"):
        for candidate in (model, RowByRow(model)):
            try:
                for rows in tables:
                    if len(given := outputs(candidate, rows)) != len(rows):
                        raise ValueError(
                            "the model must give one row of outputs for each row of x, but it "
                            f"turned shape {rows.shape} into {given.shape}"
                        )
                return candidate
            except (TypeError, ValueError, IndexError, AttributeError) as error:
                failures.append(error)
    raise failures[0]
