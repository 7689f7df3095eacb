"""Activation functions as modules. Each works on a `Value`, a list of them, or a `Tensor`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.primitive import Numeric, Primitive
from autograd.graph.value import Value
from autograd.ops import elementwise as ops
from autograd.ops.reductions import log_softmax, softmax
from nn.layers.module import Module
from optim.checks import number, whole_number


class Activation(Module):
    """A function applied to each number by itself."""

    def function(self, x: Numeric) -> Numeric:
        """The formula, for a number, an array or a node."""
        raise NotImplementedError

    def forward(self, x: Any) -> Numeric:
        if type(x) is list and x and type(x[0]) is Value:
            return [self.function(item) for item in x]
        return self.function(x)


class Identity(Activation):
    """x itself: the activation of a linear neuron."""

    def function(self, x: Numeric) -> Numeric:
        return x


class Threshold(Activation):
    """1 where x ≥ threshold, and 0 elsewhere. Its slope is 0, so no gradient passes.

    >>> Threshold(0.5)([0.0, 0.5])
    array([0., 1.])
    """

    def __init__(self, threshold: float = 0.0) -> None:
        self.threshold = number("threshold", threshold)

    def function(self, x: Numeric) -> Numeric:
        return ops.step(x, self.threshold)


class Sigmoid(Activation):
    """1 / (1 + e⁻ˣ), from 0 to 1. Its slope is at most 1/4."""

    def function(self, x: Numeric) -> Numeric:
        return x.sigmoid() if type(x) is Value else ops.sigmoid(x)


class Tanh(Activation):
    """tanh x, from −1 to 1."""

    def function(self, x: Numeric) -> Numeric:
        return x.tanh() if type(x) is Value else ops.tanh(x)


class ReLU(Activation):
    """max(x, 0)."""

    def function(self, x: Numeric) -> Numeric:
        return x.relu() if type(x) is Value else ops.relu(x)


class LeakyReLU(Activation):
    """x where x > 0, and negative_slope · x elsewhere, so that no unit goes dead."""

    def __init__(self, negative_slope: float = 0.01) -> None:
        self.negative_slope = number("negative_slope", negative_slope)

    def function(self, x: Numeric) -> Numeric:
        return ops.leaky_relu(x, self.negative_slope)


class Softplus(Activation):
    """log(1 + eˣ): a smooth ReLU."""

    def function(self, x: Numeric) -> Numeric:
        return ops.softplus(x)


class GELU(Activation):
    """x Φ(x), where Φ is the normal distribution function, or its approximation by "tanh".

    >>> round(GELU()(1.0), 4)
    0.8413
    """

    def __init__(self, approximate: str = "none") -> None:
        if approximate not in ("none", "tanh"):
            raise ValueError(f"approximate must be 'none' or 'tanh', but got {approximate!r}")
        self.approximate = approximate

    def function(self, x: Numeric) -> Numeric:
        x = as_operand(x)
        if self.approximate == "tanh":
            return 0.5 * x * (1 + ops.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))))
        return ops.gelu(x)


class Softmax(Module):
    """eˣ / Σ eˣ along `dim`. Leave it out before `cross_entropy`, which takes logits.

    >>> Softmax()([0.0, 0.0])
    array([0.5, 0.5])
    """

    def __init__(self, dim: int = -1) -> None:
        self.dim = whole_number("dim", dim, least=-64)

    def forward(self, x: Any) -> Numeric:
        return softmax(x, self.dim)


class LogSoftmax(Softmax):
    """The logarithm of the softmax, without underflow."""

    def forward(self, x: Any) -> Numeric:
        return log_softmax(x, self.dim)


class Lambda(Activation, built_in=False):
    """Any function without parameters, as a module.

    >>> Lambda(np.sin)(0.0)
    np.float64(0.0)
    """

    def __init__(self, function: Callable[[Numeric], Numeric]) -> None:
        if not callable(function):
            raise TypeError(f"Lambda takes a function, but got {function!r}")
        self.wrapped = function

    def function(self, x: Numeric) -> Numeric:
        return self.wrapped(x)

    def extra_repr(self) -> str:
        return getattr(self.wrapped, "__name__", "function")


BY_NAME: dict[str, type[Activation]] = {
    "linear": Identity,
    "identity": Identity,
    "threshold": Threshold,
    "sigmoid": Sigmoid,
    "tanh": Tanh,
    "relu": ReLU,
    "leaky_relu": LeakyReLU,
    "softplus": Softplus,
    "gelu": GELU,
}


def as_activation(choice: Any) -> Activation:
    """The module for a name such as "tanh", for a function, or for None, which means linear."""
    if isinstance(choice, Activation):
        return choice
    if isinstance(choice, type) and issubclass(choice, Activation):
        return choice()
    if isinstance(choice, Primitive | np.ufunc) and not getattr(choice, "custom", False):
        choice = choice.__name__ if choice.__name__ in BY_NAME else choice
    if choice is None or (isinstance(choice, str) and choice.lower() in BY_NAME):
        return BY_NAME[(choice or "linear").lower()]()
    if callable(choice) and not isinstance(choice, Module | type):
        return Lambda(choice)
    raise ValueError(
        f"activation must be a function of one number, or one of {', '.join(BY_NAME)}; "
        f"got {choice!r}"
    )
