"""The activations of a `Network`: those of the layers, and two that draw patterns for HyperNEAT."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from autograd.base.primitive import Numeric
from autograd.ops import elementwise as ops
from autograd.ops import kernels
from nn.layers.activations import BY_NAME, Activation, ReLU, Sigmoid, Tanh, as_activation


class Sine(Activation):
    """sin x, which repeats."""

    def function(self, x: Numeric) -> Numeric:
        return ops.sin(x)


class Gaussian(Activation):
    """exp(−x²), a symmetric bump."""

    def function(self, x: Numeric) -> Numeric:
        return ops.exp(-x * x)


# One object for each name, because neurons that share an activation are computed together.
NAMED = {name: kind() for name, kind in (BY_NAME | {"sin": Sine, "gaussian": Gaussian}).items()}

# These never raise, so a float can skip the engine's dispatch.
_ON_FLOATS: dict[type, Callable[[float], float]] = {
    Tanh: math.tanh,
    Sigmoid: kernels.scalar_sigmoid,
    ReLU: kernels.scalar_relu,
}


def neuron_activation(choice: Any) -> Activation:
    """The activation for a name, a module or a function."""
    if isinstance(choice, str):
        if choice.lower() not in NAMED:
            raise ValueError(f"there is no activation {choice!r}; use one of {', '.join(NAMED)}")
        return NAMED[choice.lower()]
    activation = as_activation(choice)
    if activation.parameters():
        raise ValueError(f"a neuron's activation cannot have parameters, but {choice!r} has")
    return NAMED.get(name_of(activation), activation)


def name_of(activation: Activation) -> str:
    """The name that stands for this very function, or else its description."""
    for name, known in NAMED.items():
        if type(known) is type(activation) and known.config() == activation.config():
            return name
    return repr(activation)


def on_floats(activation: Activation) -> Callable[[float], float]:
    """The cheapest way to apply the activation to one float."""
    return _ON_FLOATS.get(type(activation), activation.function)
