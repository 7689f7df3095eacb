"""Dropout: train a different random part of the network at each step."""

from __future__ import annotations

from typing import Any

from autograd import random
from autograd.base.inputs import as_operand
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.value import Value
from autograd.ops.elementwise import where
from nn.layers.module import Module
from optim.checks import number


class Dropout(Module):
    """In training, zero each number with probability `p` and divide the others by 1 − p.

    The division keeps the mean, so after `eval()` the layer does nothing at all.

    >>> sorted(set(Dropout(0.5)([1.0] * 100).tolist()))
    [0.0, 2.0]
    """

    _incidental = ("p",)

    def __init__(self, p: float = 0.5) -> None:
        self.p = number("p, the share to drop,", p, 0, 1)

    def forward(self, x: Any) -> Numeric:
        if not self.training or self.p == 0:
            return x
        if type(x) is list and x and type(x[0]) is Value:
            return [self.forward(item) for item in x]
        x = as_operand(x)
        kept = random.uniform(shape_of(x) or None) >= self.p
        return where(kept, x * (1 / (1 - self.p) if self.p < 1 else 1.0), 0.0)
