"""What is kept of a run: the weights at some epochs, the loss at all, and a way back to them."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autograd import random
from autograd.base.inputs import as_operand
from autograd.base.mode import changed_mode
from autograd.base.primitive import Numeric
from autograd.graph.node import Node
from autograd.graph.state import assign, data_of, grad_of
from nn.data import Array
from nn.layers.module import Module
from nn.training.evaluation import outputs

MOST_BYTES = 2**28  # of remembered weights; a large model gets fewer frames
FEWEST_FRAMES = 8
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
        self.frames = {0: self._snapshot(with_grads=False)}
        self.curves = {"loss": [math.nan]}  # an entry for each epoch, from 0
        self.last, self._bits = 0, self.most_frames.bit_length()

    def add(self, numbers: dict[str, float], with_grads: bool) -> None:
        """Note another epoch: its point on each curve, and the model as it is now."""
        if self.last % _gap(self.last, self._bits):
            self.frames.pop(self.last, None)  # it was kept only in case it would be the last
        self.last += 1
        for name in self.curves | numbers:
            if name not in self.curves:
                self.curves[name] = [math.nan] * self.last
            self.curves[name].append(numbers.get(name, math.nan))
        self.frames[self.last] = self._snapshot(with_grads)
        if len(self.frames) > self.most_frames:
            self._bits = max(self._bits - 1, 1)
            kept = spaced(self.last, self.most_frames - 1)
            self.frames = {epoch: self.frames[epoch] for epoch in kept if epoch in self.frames}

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
