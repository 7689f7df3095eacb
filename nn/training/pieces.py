"""The gradient of a very large batch, in memory that does not grow with its hidden layers."""

from __future__ import annotations

import numpy as np

from autograd.base.inputs import private
from autograd.base.primitive import Numeric
from autograd.graph.backward import youngest_first
from autograd.graph.node import Node
from autograd.graph.passes import gradients
from autograd.graph.rehearsal import rehearsal
from autograd.graph.tensor import Tensor
from autograd.ops.elementwise import detach
from autograd.ops.shapes import concatenate, to_scalar
from nn.data import Array
from nn.data.sampling import chunks
from nn.layers.module import Module
from nn.training.evaluation import CHUNK_ROWS, outputs
from nn.training.problem import TrainingLoss
from optim.parameters import Parameters

LARGE_BATCH = 5e7  # rows times weights: beyond this a step takes hundreds of megabytes


def needs_pieces(model: Module, x: Array, batch_size: int) -> bool:
    """Whether a batch is too large to take at once, and its rows do not affect each other."""
    if batch_size <= 2 * CHUNK_ROWS or batch_size * model.num_parameters() <= LARGE_BATCH:
        return False
    sample = x[:: len(x) // 32]
    with rehearsal():  # batch statistics and dropout both fail this test
        together = outputs(model, sample)
        apart = np.concatenate([outputs(model, half) for half in (sample[:9], sample[9:])])
    rounding = 1e3 * np.finfo(model.dtype).eps * np.abs(together).max()
    return not model.buffers() and bool(np.abs(together - apart).max() <= rounding)


class PiecewiseLoss(TrainingLoss):
    """`TrainingLoss` with the same value and slope, for any loss, a piece of rows at a time.

    A first pass keeps only the model's outputs, and the loss says which gradient arrives at each.
    A second pass computes each piece again, and sends its share back to the weights.
    """

    def data_loss(self, x: Numeric, y: Numeric, weights: Numeric = None) -> Numeric:
        output = Tensor(outputs(self.model, x))
        loss = self.compare(private(output), private(y), weights)
        (arriving,) = _gradients(loss, None, [output])
        free = Parameters(self.model).trainable()
        slope = np.zeros(free.size)
        for piece in chunks(len(x), CHUNK_ROWS):
            shares = _gradients(self.model(private(x[piece])), arriving[piece], free.nodes)
            slope += free.join_gradients(shares)
        w = concatenate(free.nodes, None)
        return loss + to_scalar((w - detach(w)) @ slope)  # adds nothing but the slope

    def overflow(self, x: Array, y: Array, *extras: Array) -> str | None:
        whole = TrainingLoss(self.model, self.loss, self.penalty)
        whole.is_balanced = self.is_balanced
        pieces = ([part[at] for part in (x, y, *extras)] for at in chunks(len(x), CHUNK_ROWS))
        return next(filter(None, (whole.overflow(*piece) for piece in pieces)), None)


def _gradients(root: Node, seed: Array | None, leaves: list[Node]) -> list[Numeric]:
    """The gradient of each leaf, or None, without touching any `.grad`."""
    found = gradients({root: root.seed(seed)}, *youngest_first([root]))
    return list(map(found.get, leaves))
