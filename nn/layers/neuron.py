"""Networks of single numbers, in which every weight is a `Value` that can be drawn and watched."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.calls import note_call
from autograd.graph.node import next_serial
from autograd.graph.value import Value
from autograd.ops.products import affine
from autograd.ops.scalar_lists import weighted_total
from autograd.ops.shapes import stack, to_scalar
from nn.init import Initialiser, draw
from nn.inputs import in_precision, wrong_width
from nn.layers.activations import Identity, as_activation
from nn.layers.linear import Linear, Sequential
from nn.layers.module import Module
from optim.checks import whole_number

if TYPE_CHECKING:
    from autograd.show.render import Picture

_SCALARS = frozenset((float, Value))


def _inputs(owner: Module, x: Any, count: int) -> Any:
    """One row as a list of `count` floats and `Value`s, or many rows as an array or `Tensor`."""
    if type(x) is list and len(x) == count and _SCALARS.issuperset(map(type, x)):
        return x
    if isinstance(x, list | tuple) and all(np.ndim(item) == 0 for item in x):
        row = [item if type(item) is Value else to_scalar(as_operand(item)) for item in x]
    elif not shape_of(x := as_operand(x)):
        row = [x if type(x) is Value else to_scalar(x)]
    elif x.ndim == 1:
        row = x.astype(float).tolist() if type(x) is np.ndarray else list(map(to_scalar, x))
    elif x.shape[-1] == count:
        return in_precision(x, Value.dtype)
    else:
        raise wrong_width(owner, count, x)
    if len(row) != count:
        raise wrong_width(owner, count, np.empty(len(row)))
    return row


class Neuron(Module):
    """activation(w · x + b). The activation is ReLU, or none with `nonlin=False`, unless given.

    >>> neuron = Neuron(2, activation="tanh", init="zeros")
    >>> neuron([1.0, 2.0]).data
    0.0
    """

    _shows_children = False

    def __init__(
        self,
        nin: int,
        nonlin: bool = True,
        *,
        activation: Any = None,
        init: str | Initialiser = "default",
    ) -> None:
        if isinstance(nonlin, str) or callable(nonlin):
            raise TypeError(f"nonlin is True or False; write activation={nonlin!r}")
        self.activation = as_activation("relu" if activation is None and nonlin else activation)
        weights, bias = draw(init, whole_number("nin", nin), 1)
        self.w = [Value(weight, label=f"w{i}") for i, weight in enumerate(weights[0].tolist())]
        self.b = Value(bias[0], label="b")

    @property
    def nonlin(self) -> bool:
        """Whether there is an activation."""
        return not isinstance(self.activation, Identity)

    def forward(self, x: Any) -> Numeric:
        x = _inputs(self, x, len(self.w))
        if type(x) is list:
            return self.activation.function(weighted_total(*self.w, *x, self.b))
        return self.activation.function(x @ stack(self.w) + self.b)

    def config(self) -> dict[str, Any]:
        return {"nin": len(self.w), "activation": self.activation}

    def extra_repr(self) -> str:
        return f"{len(self.w)}, {self.activation}"


class Layer(Module):
    """`nout` neurons that read the same inputs.

    One row gives a list of `Value`s, or a single one if `nout` is 1. A table of rows gives a
    `Tensor` with a column for each neuron, whose gradient flows back to the same weights.

    >>> len(Layer(3, 4)([1.0, 2.0, 3.0]))
    4
    """

    _shows_children = False

    def __init__(
        self,
        nin: int,
        nout: int,
        nonlin: bool = True,
        *,
        activation: Any = None,
        init: str | Initialiser = "default",
    ) -> None:
        # Drawn for the layer as a whole: Xavier's and Nguyen-Widrow's rules depend on its width.
        weights, biases = draw(init, whole_number("nin", nin), whole_number("nout", nout))
        self.neurons = [
            Neuron(nin, nonlin, activation=activation, init=_given(w[None], b[None]))
            for w, b in zip(weights, biases, strict=True)
        ]

    def forward(self, x: Any) -> Numeric:
        x = _inputs(self, x, len(self.neurons[0].w))
        if type(x) is not list:
            weight = stack([stack(neuron.w) for neuron in self.neurons])
            bias = stack([neuron.b for neuron in self.neurons])
            return self._activation().function(affine(x, weight, bias))
        outputs = self._fire_all(x)
        return outputs[0] if len(outputs) == 1 else outputs

    def _fire_all(self, row: list[Any]) -> list[Numeric]:
        """`[neuron(row) for neuron in self.neurons]`, checking the row only once for them all."""
        outputs = []
        for neuron in self.neurons:
            if type(neuron) is not Neuron or len(neuron.w) != len(row):
                outputs.append(neuron(row))
                continue
            start = next_serial()
            outputs.append(neuron.activation.function(weighted_total(*neuron.w, *row, neuron.b)))
            note_call(neuron, start, outputs[-1])
        return outputs

    def _activation(self) -> Any:
        first, *others = (neuron.activation for neuron in self.neurons)
        if any(
            type(other) is not type(first) or other.config() != first.config() for other in others
        ):
            raise ValueError("this layer's neurons differ in activation; call it row by row")
        return first

    def vectorized(self) -> Sequential:
        """The same function as a `Linear` and its activation, with a copy of the weights."""
        weights = [[w.data for w in neuron.w] for neuron in self.neurons]
        biases = [neuron.b.data for neuron in self.neurons]
        linear = Linear(len(weights[0]), len(weights), init=_given(weights, biases))
        if not self.num_parameters(trainable=True):
            linear.freeze()
        activation = copy.copy(self._activation())
        return Sequential(linear, *[activation] * self.neurons[0].nonlin).train(self.training)

    def config(self) -> dict[str, Any]:
        return {"neurons": self.neurons}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        layer = cls(1, 1)
        layer.neurons = config["neurons"]
        return layer

    def extra_repr(self) -> str:
        first = self.neurons[0]
        return f"{len(first.w)}, {len(self.neurons)}, {first.activation}"


class MLP(Module):
    """Layers of the sizes in `nouts`. The last is linear unless it gets an `output_activation`.

    >>> MLP(2, [16, 16, 1], activation="tanh")
    MLP(
      (layers.0): Layer(2, 16, Tanh())  # 48 parameters
      (layers.1): Layer(16, 16, Tanh())  # 272 parameters
      (layers.2): Layer(16, 1, Identity())  # 17 parameters
    )  # 337 parameters
    """

    def __init__(
        self,
        nin: int,
        nouts: Sequence[int],
        *,
        activation: Any = "relu",
        output_activation: Any = None,
        init: str | Initialiser = "default",
    ) -> None:
        if np.ndim(nouts) != 1 or len(nouts) == 0:
            raise ValueError(f"nouts must list the layers' sizes, as in [16, 1], but got {nouts!r}")
        hidden, last = as_activation(activation), as_activation(output_activation)
        sizes = [nin, *nouts]
        self.layers = [
            Layer(sizes[i], sizes[i + 1], activation=chosen, init=init)
            for i, chosen in enumerate([hidden] * (len(nouts) - 1) + [last])
        ]

    def forward(self, x: Any) -> Numeric:
        for layer in self.layers:
            x = layer(x)
        return x

    def vectorized(self) -> Sequential:
        """The same function as a `Sequential` of `Linear` layers, with a copy of the weights."""
        parts = [part for layer in self.layers for part in layer.vectorized()]
        return Sequential(*parts).train(self.training)

    def diagram(self) -> Picture:
        """A picture of the neurons and weights. For the operations, use `autograd.draw`."""
        return self.vectorized().diagram()

    def config(self) -> dict[str, Any]:
        return {"layers": self.layers}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        mlp = cls(1, [1])
        mlp.layers = config["layers"]
        return mlp


def _given(weights: Any, biases: Any) -> Initialiser:
    return lambda shape: (weights, biases)
