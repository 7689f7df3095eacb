"""`Network`: any set of neurons and synapses, with an activation for each neuron."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import random
from autograd.base.mode import changed_mode, current_mode
from autograd.base.primitive import Numeric
from autograd.graph.state import data_of
from autograd.graph.tensor import Tensor
from nn.data.columns import in_order
from nn.inputs import in_precision, wrong_width
from nn.layers.module import Module
from nn.topology.activations import NAMED, name_of, neuron_activation
from nn.topology.signals import GroupPlan, NeuronPlan
from nn.topology.wiring import Name, Topology, wire
from optim.checks import number

if TYPE_CHECKING:
    from autograd.show.render import Picture

FEW_OPERATIONS = 600  # up to here, a Python loop over floats beats the overhead of arrays


class Network(Module):
    """Each neuron computes activation(bias + Σ weight · source) over the synapses that enter it.

    `neurons` maps the name of every hidden and output neuron to its activation. A synapse is
    (source, target, weight), or (source, target) for a random weight. Biases are 0 unless given.
    The parameters are `weight`, in the order of the synapses, and `bias`, in that of `neurons`.

    >>> xor = Network(
    ...     {"both": "threshold", "y": "threshold"},
    ...     inputs=["a", "b"],
    ...     outputs=["y"],
    ...     synapses=[("a", "both", 1), ("b", "both", 1), ("a", "y", 1), ("b", "y", 1),
    ...               ("both", "y", -2)],
    ...     biases={"both": -1.5, "y": -0.5},
    ... )
    >>> xor.predict([[0, 0], [0, 1], [1, 0], [1, 1]]).ravel()
    array([0., 1., 1., 0.])

    A `recurrent` network may have cycles. It takes a sequence (steps, inputs), or a batch of them,
    and starts each from zeros. At each step the hidden neurons fire together, from the inputs and
    the previous values. Then the outputs do, and see the new hidden values.

    >>> loop = [("x", "y", 1), ("y", "y", 1)]
    >>> total = Network({"y": "linear"}, ["x"], ["y"], loop, recurrent=True)
    >>> total.predict([1, 2, 3]).ravel()
    array([1., 3., 6.])
    """

    def __init__(
        self,
        neurons: Mapping[Name, Any],
        inputs: Iterable[Name],
        outputs: Iterable[Name],
        synapses: Iterable[Sequence[Any]],
        biases: Mapping[Name, float] | None = None,
        *,
        recurrent: bool = False,
    ) -> None:
        if not isinstance(neurons, Mapping):
            raise TypeError(
                f"neurons must map names to activations, such as dict.fromkeys(names, 'tanh'), "
                f"but got {neurons!r:.60}"
            )
        synapses, biases = list(synapses), biases or {}
        for synapse in synapses:
            if not isinstance(synapse, tuple | list) or len(synapse) not in (2, 3):
                raise ValueError(
                    f"a synapse is (source, target) or (source, target, weight), not {synapse!r}"
                )
        for name in biases:
            if name not in neurons:
                raise ValueError(f"{name!r} has a bias, but is not among the neurons")
        activations = {name: neuron_activation(choice) for name, choice in neurons.items()}
        pairs = [(synapse[0], synapse[1]) for synapse in synapses]
        ends = _name_list("inputs", inputs), _name_list("outputs", outputs)
        topology = wire(activations, *ends, pairs, recurrent)
        offsets = [number(f"the bias of {name!r}", biases.get(name, 0)) for name in neurons]
        self._adopt(topology, _first_weights(synapses), offsets)

    @classmethod
    def of(cls, topology: Topology, weights: ArrayLike, biases: ArrayLike) -> Self:
        """A network on wiring that is known to be sound. Evolution builds thousands this way."""
        network = cls.__new__(cls)
        network._adopt(topology, weights, biases)
        return network

    def _adopt(self, topology: Topology, weights: ArrayLike, biases: ArrayLike) -> None:
        self.topology = topology
        self.weight = Tensor(weights, label="weight")
        self.bias = Tensor(biases, label="bias")

    # Running it.

    def forward(self, x: Any) -> Numeric:
        return self._group_plan().run(self._as_rows(x), self.weight, self.bias)

    def predict(self, rows: Any) -> NDArray[Any]:
        """The outputs as a plain array, with nothing recorded: a row for each row of inputs."""
        topology, weight, bias = self.topology, data_of(self.weight), data_of(self.bias)
        plain = type(weight) is np.ndarray  # under jit, a stand-in
        cost = weight.size + 4 * bias.size
        if plain and cost <= FEW_OPERATIONS and not topology.recurrent and self._is_row(rows):
            values = self._neuron_plan.fire(rows, weight.tolist(), bias.tolist(), [])
            return np.array([values[neuron] for neuron in topology.outputs], weight.dtype)
        x = self._as_rows(data_of(rows))
        at_once = x.shape[: -2 if topology.recurrent else -1]
        if type(x) is np.ndarray and plain and 0 < math.prod(at_once) * cost <= FEW_OPERATIONS:
            return self._predict_in_floats(x, weight.tolist(), bias.tolist())
        with changed_mode(recording=False), np.errstate(all="ignore"):
            outputs = self._group_plan().run(x, weight, bias)
        return data_of(outputs)  # type: ignore[no-any-return]

    def step(self, row: Any, state: list[float] | None = None) -> tuple[NDArray[Any], list[float]]:
        """One step of `predict`, for a controller whose next input depends on this output.

        Returns the outputs and the state to pass in next time: the values of all the neurons.
        """
        topology, weight = self.topology, data_of(self.weight)
        if not self._is_row(row):
            x = in_precision(row, weight.dtype)
            if x.size != topology.n_in:
                raise wrong_width(self, topology.n_in, x)
            row = x.ravel().tolist()
        before = [0.0] * topology.size if state is None else list(state)
        if len(before) != topology.size:
            raise ValueError("state must be None, or what this network's last step returned")
        values = self._neuron_plan.fire(row, weight.tolist(), data_of(self.bias).tolist(), before)
        return np.array([values[neuron] for neuron in topology.outputs], weight.dtype), values

    def _is_row(self, row: Any) -> bool:
        """Whether `row` is one row that needs no conversion, as a simulation would pass it."""
        return type(row) is list and len(row) == self.topology.n_in and {*map(type, row)} == {float}

    def _as_rows(self, x: Any) -> Numeric:
        x = in_order(x, self._columns)
        x, n_in, recurrent = in_precision(x, self.weight.dtype), self.topology.n_in, self.recurrent
        if n_in == 1 and x.ndim == 1 and (recurrent or x.size != 1):
            x = x.reshape(x.size, 1)
        if x.shape[-1:] != (n_in,):
            raise wrong_width(self, n_in, x)
        if recurrent and x.ndim < 2:
            raise ValueError(
                f"a recurrent network takes a sequence of shape (steps, {n_in}), but got one row; "
                "to go step by step, use outputs, state = network.step(row, state)"
            )
        return x

    def _predict_in_floats(
        self, x: NDArray[Any], weights: list[float], biases: list[float]
    ) -> NDArray[Any]:
        topology, fire = self.topology, self._neuron_plan.fire
        steps = x.shape[-2] if topology.recurrent else 1
        values = at_rest = [0.0] * topology.size
        outputs = []
        for i, row in enumerate(x.reshape(-1, topology.n_in).tolist()):
            values = fire(row, weights, biases, values if i % steps else at_rest)
            outputs += [values[neuron] for neuron in topology.outputs]
        return np.array(outputs, x.dtype).reshape(*x.shape[:-1], len(topology.outputs))

    # Plans are made on first use, since most networks of a population need only one of them.

    @cached_property
    def _neuron_plan(self) -> NeuronPlan:
        return NeuronPlan(self.topology)

    @cached_property
    def _kept_group_plan(self) -> GroupPlan:
        return GroupPlan(self.topology)

    def _group_plan(self) -> GroupPlan:
        # Filling a cache is a side effect, which `jit` would refuse to compile.
        return self._kept_group_plan if current_mode().tracer is None else GroupPlan(self.topology)

    # Looking at it.

    @property
    def recurrent(self) -> bool:
        """Whether the network runs over sequences."""
        return self.topology.recurrent

    @property
    def inputs(self) -> list[Name]:
        """The names of the inputs, in the order of a row."""
        return list(self.topology.names[: self.topology.n_in])

    @property
    def outputs(self) -> list[Name]:
        """The names of the outputs, in the order of a row."""
        return [self.topology.names[neuron] for neuron in self.topology.outputs]

    @property
    def hidden(self) -> list[Name]:
        """The names of the neurons that are neither inputs nor outputs."""
        outputs = set(self.outputs)
        return [name for name in self.topology.names[self.topology.n_in :] if name not in outputs]

    @property
    def neurons(self) -> dict[Name, Any]:
        """The activation of each hidden and output neuron, by its name if it has one."""
        topology = self.topology
        names = {activation: name_of(activation) for activation in set(topology.activations)}
        shown = [names[a] if names[a] in NAMED else a for a in topology.activations]
        return dict(zip(topology.names[topology.n_in :], shown, strict=True))

    @property
    def biases(self) -> dict[Name, float]:
        """The present bias of each hidden and output neuron."""
        return dict(zip(self.neurons, data_of(self.bias).tolist(), strict=True))

    @property
    def synapses(self) -> list[tuple[Name, Name, float]]:
        """Each synapse as (source, target, present weight)."""
        topology, names = self.topology, self.topology.names
        rows = zip(topology.sources, topology.targets, data_of(self.weight).tolist(), strict=True)
        return [(names[source], names[target], weight) for source, target, weight in rows]

    def diagram(self) -> Picture:
        """A picture of the neurons and synapses. For the operations, use `autograd.draw`."""
        from nn.topology.diagram import diagram

        stages = np.array(self.topology.stages)
        late = np.flatnonzero(stages[self.topology.sources] >= stages[self.topology.targets])
        biases = self.biases
        neurons = {name: (str(kind), biases[name]) for name, kind in self.neurons.items()}
        return diagram(self.inputs, neurons, self.outputs, self.synapses, late.tolist())

    def config(self) -> dict[str, Any]:
        topology = self.topology
        return {
            "names": list(topology.names),
            "activations": list(self.neurons.values()),
            "outputs": self.outputs,
            "sources": topology.sources.tolist(),
            "targets": topology.targets.tolist(),
            "recurrent": topology.recurrent,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        names, n_in = config["names"], len(config["names"]) - len(config["activations"])
        neurons = dict(zip(names[n_in:], config["activations"], strict=True))
        pairs = zip(config["sources"], config["targets"], strict=True)
        synapses = [(names[source], names[target], 0.0) for source, target in pairs]
        return cls(
            neurons, names[:n_in], config["outputs"], synapses, recurrent=config["recurrent"]
        )

    def kind(self) -> str:
        """Weights mean nothing on other wiring, so `nn.load(path, into=...)` compares this."""
        import zlib

        return f"Network with wiring {zlib.crc32(repr(self.config()).encode()):08x}"

    def extra_repr(self) -> str:
        sizes = f"inputs={len(self.inputs)}, hidden={len(self.hidden)}, outputs={len(self.outputs)}"
        return f"{sizes}, synapses={self.weight.size}" + ", recurrent=True" * self.recurrent


def _name_list(role: str, names: Iterable[Name]) -> list[Name]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"{role} must be a list of names, such as ['a', 'b'], not {names!r}")
    return list(names)


def _first_weights(synapses: list[Sequence[Any]]) -> list[float]:
    """The weights that were given, and the others from N(0, 1 / the target's number of inputs)."""
    fan_in = Counter(synapse[1] for synapse in synapses)
    return [
        number(f"the weight of {source!r} -> {target!r}", given[0])
        if given
        else random.normal() / math.sqrt(fan_in[target])
        for source, target, *given in synapses
    ]
