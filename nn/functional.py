"""Layers and losses as functions, for code that says `import torch.nn.functional as F`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.base.foreign import missing
from autograd.base.primitive import Numeric
from autograd.ops import reductions
from autograd.ops.elementwise import leaky_relu, relu, sigmoid, softplus, tanh
from autograd.ops.products import linear
from nn import data
from nn.layers.activations import GELU
from nn.layers.dropout import Dropout
from nn.layers.images import AvgPool2d, MaxPool2d, conv2d
from nn.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    l1_loss,
    mse_loss,
    nll_loss,
)

# fmt: off
__all__ = [
    "avg_pool2d", "binary_cross_entropy", "binary_cross_entropy_with_logits", "conv2d",
    "cross_entropy", "dropout", "gelu", "huber_loss", "l1_loss", "leaky_relu", "linear",
    "log_softmax", "max_pool2d", "mse_loss", "nll_loss", "one_hot", "relu", "sigmoid", "softmax",
    "softplus", "tanh",
]
# fmt: on


def softmax(input: Any, dim: int) -> Numeric:
    """eˣ / Σ eˣ along `dim`."""
    return reductions.softmax(input, dim)


def log_softmax(input: Any, dim: int) -> Numeric:
    """The logarithm of the softmax along `dim`."""
    return reductions.log_softmax(input, dim)


def gelu(input: Any, approximate: str = "none") -> Numeric:
    """`GELU` as a function."""
    return GELU(approximate).forward(input)


def dropout(input: Any, p: float = 0.5, training: bool = True) -> Numeric:
    """`Dropout` as a function. In a module, pass `training=self.training`."""
    return Dropout(p).forward(input) if training else input


def max_pool2d(
    input: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Numeric:
    """`MaxPool2d` as a function."""
    return MaxPool2d(kernel_size, stride, padding, dilation, ceil_mode=ceil_mode).forward(input)


def avg_pool2d(input: Any, kernel_size: Any, *args: Any, **settings: Any) -> Numeric:
    """`AvgPool2d` as a function, with the same further arguments."""
    return AvgPool2d(kernel_size, *args, **settings).forward(input)


def one_hot(tensor: Any, num_classes: int = -1) -> data.Array:
    """Labels of any shape with a further axis, along which only the label's entry is 1.

    >>> one_hot([[0, 2]]).tolist()
    [[[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]]
    """
    table = data.one_hot(np.ravel(tensor), None if num_classes == -1 else num_classes)
    return table.reshape(*np.shape(tensor), -1)


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> None:
        raise missing("nn.functional", name)
