"""Starting weights.

An initialiser takes the shape (fan_out, fan_in) and returns the weights, or the weights and the
biases. Biases that it does not return start at zero. A layer takes an initialiser or its name:
`Linear(3, 4, init="xavier_normal")`, `Linear(3, 4, init=uniform(0.5))`.

A sum of n independent inputs times zero-mean weights has n · Var(w) times their mean square. The
rules below pick Var(w) so that the signal neither dies nor explodes from layer to layer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd.base.foreign import missing
from autograd.random import generator
from optim.checks import number, positive

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, int]
Initialiser: TypeAlias = Callable[[Shape], Any]


def _normal(shape: Shape, variance: float) -> Array:
    return generator().normal(0.0, math.sqrt(variance), shape)


def _uniform(shape: Shape, variance: float) -> Array:
    limit = math.sqrt(3 * variance)  # U(−r, r) has variance r² / 3
    return generator().uniform(-limit, limit, shape)


def zeros(shape: Shape) -> Array:
    """All zero. The neurons of a hidden layer then never come to differ."""
    return np.zeros(shape)


def constant(value: float) -> Initialiser:
    """An initialiser that sets every weight to `value`.

    >>> constant(0.5)((1, 2))
    array([[0.5, 0.5]])
    """
    value = number("value", value)
    return lambda shape: np.full(shape, value)


def uniform(r: float = 1.0) -> Initialiser:
    """An initialiser that draws weights and biases from U(−r, r)."""
    r = positive("r", r)
    return lambda shape: (generator().uniform(-r, r, shape), generator().uniform(-r, r, shape[0]))


def lecun_normal(shape: Shape) -> Array:
    """Variance 1 / fan_in, which keeps the variance of the signal through a linear layer."""
    return _normal(shape, 1 / shape[1])


def lecun_uniform(shape: Shape) -> Array:
    """Variance 1 / fan_in, drawn evenly."""
    return _uniform(shape, 1 / shape[1])


def xavier_normal(shape: Shape) -> Array:
    """Variance 2 / (fan_in + fan_out): between what the signal and the gradient need."""
    return _normal(shape, 2 / sum(shape))


def xavier_uniform(shape: Shape) -> Array:
    """Variance 2 / (fan_in + fan_out), drawn evenly."""
    return _uniform(shape, 2 / sum(shape))


def he_normal(shape: Shape) -> Array:
    """Variance 2 / fan_in, which makes up for the half of the signal that a ReLU drops."""
    return _normal(shape, 2 / shape[1])


def he_uniform(shape: Shape) -> Array:
    """Variance 2 / fan_in, drawn evenly."""
    return _uniform(shape, 2 / shape[1])


def default(shape: Shape) -> tuple[Array, Array]:
    """He's weights, and biases from U(−1, 1) / √fan_in, so that units bend at different places.

    tanh also shrinks its input, so the same factor of 2 serves deep stacks of either kind.
    """
    return he_uniform(shape), generator().uniform(-1, 1, shape[0]) / math.sqrt(shape[1])


def nguyen_widrow(
    shape: Shape, low: ArrayLike = -1.0, high: ArrayLike = 1.0, active: float = 2.0
) -> tuple[Array, Array]:
    """Spread the steep parts of H units evenly over n inputs that lie from `low` to `high`.

    Each unit points in a random direction, with length 0.7 · H^(1/n) · `active`. The activation is
    steep from −`active` to `active`: 2 for tanh, and 4 for the sigmoid.

    >>> weight, bias = nguyen_widrow((5, 1))
    >>> abs(weight).ravel(), abs(bias)
    (array([7., 7., 7., 7., 7.]), array([7. , 3.5, 0. , 3.5, 7. ]))
    """
    units, inputs = shape
    low, high = (np.broadcast_to(np.asarray(end, float), inputs) for end in (low, high))
    if not (np.isfinite(high - low).all() and (low <= high).all()):
        raise ValueError(f"low and high must be finite and in order, but got {low} and {high}")
    varies = low < high
    weight = np.zeros(shape)
    if not varies.any():
        return weight, np.zeros(units)
    length = 0.7 * units ** (1 / varies.sum()) * positive("active", active)
    directions = generator().standard_normal((units, int(varies.sum())))
    directions *= length / np.linalg.norm(directions, axis=1, keepdims=True)
    places = np.linspace(-length, length, units) if units > 1 else np.zeros(1)
    weight[:, varies] = directions * 2 / (high - low)[varies]
    return weight, places * np.sign(directions[:, 0]) - weight @ ((low + high) / 2)


_FACTORIES: tuple[object, ...] = (constant, uniform)
BY_NAME: dict[str, Initialiser] = {
    "default": default,
    "zeros": zeros,
    "uniform": uniform(),
    "lecun_normal": lecun_normal,
    "lecun_uniform": lecun_uniform,
    "xavier_normal": xavier_normal,
    "xavier_uniform": xavier_uniform,
    "he_normal": he_normal,
    "he_uniform": he_uniform,
    "nguyen_widrow": nguyen_widrow,
}


def draw(init: str | Initialiser, fan_in: int, fan_out: int) -> tuple[Array, Array]:
    """The starting weights, of shape (fan_out, fan_in), and biases of a layer."""
    if any(init is factory for factory in _FACTORIES):
        raise ValueError("this initialiser needs its number, as in constant(0.5) or uniform(0.5)")
    if not callable(init) and not (isinstance(init, str) and init in BY_NAME):
        raise ValueError(f"init must be a function or one of {', '.join(BY_NAME)}; got {init!r}")
    drawn = (init if callable(init) else BY_NAME[init])((fan_out, fan_in))
    parts = drawn if isinstance(drawn, tuple) else (drawn, np.zeros(fan_out))
    weight, bias = (np.array(part, float) for part in parts)
    if (weight.shape, bias.shape) != ((fan_out, fan_in), (fan_out,)):
        raise ValueError(
            f"the initialiser must give weights of shape {(fan_out, fan_in)} and biases of shape "
            f"{(fan_out,)}, but gave {weight.shape} and {bias.shape}"
        )
    return weight, bias


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> None:
        raise missing("nn.init", name)
