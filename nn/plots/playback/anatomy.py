"""A model as neurons and synapses, found by watching which layers it calls on what."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.mode import changed_mode
from autograd.base.text import subscript
from autograd.graph.node import Node
from autograd.graph.state import grad_of, is_tracked
from autograd.ops import reductions
from nn.data import Array
from nn.layers.activations import Identity
from nn.layers.dropout import Dropout
from nn.layers.linear import Linear, Residual
from nn.layers.module import Module
from nn.layers.neuron import Layer, Neuron
from nn.layers.scaling import Scaler
from nn.penalties import weights_of
from nn.plots.layers import layer_of
from nn.plots.playback.recording import RowByRow, twin_of
from nn.topology.network import Network
from nn.training.evaluation import plain

WIDEST = 16  # neurons shown of one layer
MOST_NEURONS = 100  # shown in all
MOST_SYNAPSES = 1000  # of a `Network`
MOST_LISTED = 16  # a model without layers shows its parameters, if it has no more than this

Entry = tuple[Node, Any]  # a parameter, and an index into it
Unit = tuple[list[Entry], Entry | None]  # a neuron's weights and its bias


class Tap(NamedTuple):
    """One call of a module."""

    module: Module
    received: Any
    given: Any


class Column(NamedTuple):
    """Some neurons side by side. Their values are on one `side` of the taps with these numbers."""

    title: str
    kinds: list[str]
    taps: list[int]
    side: Literal["received", "given"]
    names: list[str]
    units: Sequence[Unit] = ()


class Anatomy:
    """What the player draws of a model.

    `neurons` and `synapses` are those that are shown. `weights` and `biases` say where each finds
    its number, and `layers` groups all the weights of the model. Without neurons, `weights` holds
    the parameters that `listed` names. Make it inside `Reel.at`, which undoes its probing.
    """

    def __init__(self, model: Module, x: Array, input_names: list[str]) -> None:
        self.by_row, self.input_names = isinstance(model, RowByRow), input_names
        inner = model.model if isinstance(model, RowByRow) else model
        self.model, self.taps = twin_of(inner), list[Tap]()
        self._tap_modules()
        self.columns: list[dict[str, Any]] = []
        self.neurons: list[dict[str, Any]] = []
        self.synapses: list[tuple[int, int]] = []
        self.weights: list[Entry] = []
        self.biases: list[Entry | None] = []
        self.layers: dict[str, list[Entry]] = {}
        self.listed: list[str] = []
        self._read: Callable[[list[Tap]], list[Array]] | None = None

        self.model.unfreeze()  # so that the graph shows what depends on a frozen layer too
        taps = self._run(x[0].tolist() if self.by_row else x[:2])
        dense = [tap.module for tap in taps[:-1] if isinstance(tap.module, _DENSE)]
        if len(dense) == 1 and isinstance(dense[0], Network):
            self._add_network(dense[0], [tap.module for tap in taps].index(dense[0]))
        elif dense and not any(isinstance(module, Network) for module in dense):
            self._add_layers(taps, x[0] if self.by_row else x[:2])
        self._add_other_parameters()

    def responses(self, x: Array) -> Array | None:
        """The value of each shown neuron at each row: (neurons, rows)."""
        if self._read is None:
            return None
        with changed_mode(recording=False):
            parts = [self._read(self._run(rows)) for rows in (x.tolist() if self.by_row else [x])]
        return np.concatenate([np.concatenate(part, 1) for part in parts]).T

    # Watching the model.

    def _tap_modules(self) -> None:
        def tapped(module: Module) -> Callable[..., Any]:
            forward = module.forward

            def call(*args: Any, **kwargs: Any) -> Any:
                before, given = len(self.taps), forward(*args, **kwargs)
                if isinstance(module, _DENSE):
                    del self.taps[before:]  # a layer speaks for its neurons
                self.taps.append(Tap(module, (*args, *kwargs.values(), None)[0], given))
                return given

            return call

        for module in self.model.modules():
            if isinstance(module, (*_DENSE, Residual)) or not module.children():
                module.forward = tapped(module)  # type: ignore[method-assign]

    def _run(self, x: Any) -> list[Tap]:
        """The calls in order, and last a tap that receives the model's output."""
        self.taps = []
        given = self.model(x)
        return [*self.taps, Tap(Identity(), given, given)]

    def _table(self, numbers: Any) -> Array:
        table = plain(numbers)
        return table.reshape(1 if self.by_row else len(table), -1)

    # Fully connected layers.

    def _add_layers(self, taps: list[Tap], x: Array) -> None:
        layers = self._side_by_side(taps)
        if any(plain(taps[layer[0]].received).ndim > 2 for layer in layers):
            return  # the layer runs at every position, so a neuron has no one value for a row
        columns: list[Column] = []
        for number, layer in enumerate(layers, 1):
            if not columns or (columns[-1].taps, columns[-1].side) != (layer[:1], "received"):
                columns.append(self._source(taps, layer[0], x))
            following = layers[number][0] if number < len(layers) else len(taps) - 1
            columns.append(column := self._layer(taps, layer, following, number))
            nodes = dict.fromkeys(node for row, _ in column.units for node, _ in row)
            self.layers[column.title] = [(node, ...) for node in nodes]
        for cap in range(WIDEST, 1, -1):
            if sum(min(len(column.names), cap) for column in columns) <= MOST_NEURONS:
                return self._add_columns(columns, cap)

    def _source(self, taps: list[Tap], tap: int, x: Array) -> Column:
        """What a layer reads, where that is not simply the layer before."""
        received, names = self._table(taps[tap].received), self.input_names
        if np.array_equal(received.ravel(), x.ravel()) and received.shape[1] == len(names):
            return Column("inputs", [], [tap], "received", names)
        if tap and all(isinstance(before.module, Scaler) for before in taps[:tap]):
            return Column("inputs", ["scaled"], [tap], "received", names)
        names = [f"feature[{i}]" for i in range(received.shape[1])]
        return Column("features", [], [tap], "received", names)

    def _layer(self, taps: list[Tap], layer: list[int], following: int, number: int) -> Column:
        """A layer's neurons. What follows it, such as its activation, counts as a part of them:
        they are measured where the next layer takes them in, if it does."""
        units = [unit for i in layer for unit in _units(taps[i].module)]
        stem = "output" if following == len(taps) - 1 else f"h{number}"
        names = [stem + f"[{i}]" * (len(units) > 1) for i in range(len(units))]
        steps = [getattr(_neurons(taps[layer[0]].module)[0], "activation", Identity())]
        after, (first_weight, _) = taps[following].received, units[0][0][0]
        if self._table(after).shape[1] != len(units) or not _feeds(first_weight, after):
            return Column(f"layer {number}", _kinds(steps), layer, "given", names, units)
        steps += [tap.module for tap in taps[layer[-1] + 1 : following]]
        kinds, given = _kinds(steps), np.hstack([self._table(taps[i].given) for i in layer])
        if not _kinds(steps[1:]) and not np.array_equal(given, self._table(after), equal_nan=True):
            kinds.append("f")  # a function that `forward` applies by itself, and that has no name
        return Column(f"layer {number}", kinds, [following], "received", names, units)

    def _add_columns(self, columns: list[Column], cap: int) -> None:
        """The first `cap` neurons of each column, and the synapses among them."""
        sources = range(0)
        for place, column in enumerate(columns):
            names, start = column.names[:cap], len(self.neurons)
            more = len(column.names) - len(names)
            self.columns.append(
                {"title": column.title, "kind": ", ".join(column.kinds), "more": more}
            )
            for i, name in enumerate(names):
                row, bias = column.units[i] if column.units else ([], None)
                self._add_neuron(name, place, bias)
                for source, weight in zip(sources, row, strict=False):
                    self.synapses.append((source, start + i))
                    self.weights.append(weight)
            sources = range(start, len(self.neurons))
        self._read = lambda taps: [
            np.hstack([self._table(getattr(taps[i], column.side)) for i in column.taps])[:, :cap]
            for column in columns
        ]

    def _side_by_side(self, taps: list[Tap]) -> list[list[int]]:
        """The taps of fully connected modules. Those in a row that read one input are a layer."""
        layers: list[list[int]] = []
        for i, tap in enumerate(taps):
            if isinstance(tap.module, _DENSE):
                if layers and taps[layers[-1][-1]].received is tap.received:
                    layers[-1].append(i)
                else:
                    layers.append([i])
        return layers

    def _add_neuron(self, name: str, column: int, bias: Entry | None, **more: Any) -> None:
        self.neurons.append({"name": name, "column": column, **more})
        self.biases.append(bias)

    # Any wiring.

    def _add_network(self, network: Network, tap: int) -> None:
        topology = network.topology
        if network is self.model and all(isinstance(name, str) for name in network.inputs):
            self.input_names = list(map(str, network.inputs))
        stages = np.array(topology.stages)
        ends = np.setdiff1d(topology.outputs, topology.sources)
        stages[ends] = stages.max()  # an output that feeds nothing goes in the last column
        places = np.unique(stages, return_inverse=True)[1]
        for place in range(1, places.max() + 1):
            if (entering := np.flatnonzero(places[topology.targets] == place)).size:
                self.layers[f"layer {place}"] = [(network.weight, entering)]
        if topology.size > MOST_NEURONS or len(topology.sources) > MOST_SYNAPSES:
            return
        self.columns = [
            {"title": f"layer {place}" if place else "inputs", "kind": "", "more": 0}
            for place in range(places.max() + 1)
        ]
        for name in network.inputs:
            self._add_neuron(str(name), 0, None)
        for i, (name, kind) in enumerate(network.neurons.items()):
            place = int(places[topology.n_in + i])
            self._add_neuron(str(name), place, (network.bias, i), kind=str(kind), labelled=True)
        self.synapses = list(zip(topology.sources.tolist(), topology.targets.tolist(), strict=True))
        self.weights = [(network.weight, i) for i in range(len(self.synapses))]
        if not network.recurrent:
            every = Network.from_config(network.config() | {"outputs": list(network.neurons)})
            every.weight, every.bias = network.weight, network.bias
            self._read = lambda taps: [
                x := self._table(taps[tap].received),
                self._table(every(x)),
            ]

    # The rest.

    def _add_other_parameters(self) -> None:
        known = {node for entries in self.layers.values() for node, _ in entries}
        weights, named = set(weights_of(self.model)), self.model.named_parameters()
        is_small = not self.neurons and self.model.num_parameters() <= MOST_LISTED
        modules, others = dict(self.model.named_modules()), dict[str, list[Entry]]()
        for name, node in named:
            if node not in known and (node in weights or is_small):
                layer = layer_of(name) or name
                if layer.isdigit():  # a place in a `Sequential`
                    layer += f" {type(modules.get(layer)).__name__}"
                others.setdefault(layer, []).append((node, ...))
            for index in np.ndindex(np.shape(node)) if is_small else ():
                self.listed.append(name + subscript(index))
                self.weights.append((node, index))
        order = {node: i for i, (_, node) in enumerate(named)}
        layers = self.layers | others
        if others:  # such as convolutions, which come before the layers that are drawn
            self.layers = dict(sorted(layers.items(), key=lambda item: order[item[1][0][0]]))


_DENSE = (Linear, Layer, Neuron, Network)


def _neurons(module: Module) -> list[Any]:
    return module.neurons if isinstance(module, Layer) else [module]


def _units(module: Module) -> list[Unit]:
    if isinstance(module, Linear):
        columns = range(min(module.in_features, WIDEST))
        return [
            (
                [(module.weight, (i, j)) for j in columns],
                None if module.bias is None else (module.bias, i),
            )
            for i in range(module.out_features)
        ]
    return [([(w, ()) for w in neuron.w], (neuron.b, ())) for neuron in _neurons(module)]


def _kinds(modules: list[Module]) -> list[str]:
    """The names of the modules that change what passes through them."""
    modules = [module for module in modules if not isinstance(module, Identity | Dropout)]
    return ["+ skip" if isinstance(m, Residual) else type(m).__name__ for m in modules]


def _feeds(parameter: Node, numbers: Any) -> bool:
    """Whether the numbers were computed from the parameter."""
    numbers, parameter.grad = as_operand(numbers), None
    if is_tracked(numbers):
        reductions.sum(numbers).backward()
    return grad_of(parameter) is not None
