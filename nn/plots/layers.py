"""Pictures of a network's inside: how the signal and the gradient change from layer to layer."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.base.primitive import Numeric
from autograd.graph.state import grad_of
from autograd.ops.reductions import norm
from autograd.random import rewound
from nn.data import Array
from nn.layers.activations import Activation
from nn.layers.module import Module
from nn.layers.neuron import Layer
from nn.losses import mse_loss
from nn.penalties import weights_of
from nn.plots.training import COLOURS, axes_or_new, colour, literal
from nn.training.evaluation import inputs_for, plain
from nn.training.problem import TrainingLoss

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@contextmanager
def _stand_in(model: Module) -> Iterator[Module]:
    """A copy to run, so that a look changes no gradient, running statistic or later random draw."""
    twin = copy.deepcopy(model)
    twin.zero_grad()
    with rewound():
        yield twin


def layer_activations(model: Module, x: Any) -> dict[str, Array]:
    """The output of each activation, or of each scalar `Layer`, by name and in the order of use.

    >>> from nn import Linear, Sequential, Tanh
    >>> model = Sequential(Linear(1, 3), Tanh(), Linear(3, 1))
    >>> {name: out.shape for name, out in layer_activations(model, [1, 2]).items()}
    {'1 Tanh': (2, 3)}
    """
    found: dict[str, Array] = {}

    def watch(name: str, module: Module) -> None:
        forward = module.forward

        def tapped(*args: Any) -> Any:
            out = forward(*args)
            label = f"{name} {type(module).__name__}".strip()
            while label in found:  # one module, used again
                label += "′"
            found[label] = plain(out)
            return out

        module.forward = tapped  # type: ignore[method-assign]

    with _stand_in(model) as twin:
        named = twin.named_modules()
        chosen = [(name, m) for name, m in named if isinstance(m, Activation | Layer)]
        for name, module in chosen or twin.named_children() or named:
            watch(name, module)
        twin(inputs_for(twin, x))
    return found


def layer_gradients(
    model: Module, x: Any, y: Any, loss: Callable[..., Numeric] = mse_loss
) -> dict[str, float]:
    """The root mean square of the gradient of each layer's weights, biases aside.

    >>> from nn import Linear, Sequential
    >>> layer_gradients(Sequential(Linear(1, 1, init="zeros")), [3], [1])
    {'0': 6.0}
    """
    with _stand_in(model) as twin:
        objective = TrainingLoss(twin.unfreeze(), loss, None)
        rows = objective.rows(x, y)
        objective(*rows).backward()
    by_layer: dict[str, list[Any]] = {}
    weights = set(weights_of(twin))
    for name, p in twin.named_parameters():
        if p in weights:
            g = grad_of(p)
            by_layer.setdefault(layer_of(name) or type(model).__name__, []).append(
                np.zeros(np.shape(p)) if g is None else g
            )
    joined = {name: np.concatenate(parts, axis=None) for name, parts in by_layer.items()}
    return {name: float(norm(g)) / g.size**0.5 for name, g in joined.items()}


def layer_of(parameter: str) -> str:
    """The name of the layer that holds the parameter with this dotted name."""
    return re.sub(r"\.?(neurons\.\d+\.)?(w\.\d+|[^.]+)$", "", parameter)


def plot_activations(model: Module, x: Any, *, ax: Axes | None = None) -> Axes:
    """How each layer's activations are spread: their histogram, sideways, and mean ± deviation."""
    layers = layer_activations(model, x)
    ax = axes_or_new(ax, min(12.0, max(5.6, 0.5 * len(layers))))
    finite = [out[np.isfinite(out)] for out in layers.values()]
    edges = np.histogram_bin_edges(np.concatenate(finite), 60)
    for place, numbers in enumerate(finite):
        if numbers.size:
            # The square root keeps the rest visible beside a spike, such as ReLU's at zero.
            widths = np.sqrt(np.histogram(numbers, edges)[0])
            widths *= 0.85 / widths.max()
            bars: Any = {"left": place - widths / 2, "align": "edge", "color": COLOURS[5]}
            ax.barh(edges[:-1], widths, np.diff(edges), linewidth=0, **bars)
            ax.errorbar(place, numbers.mean(), numbers.std(), fmt="o", color="black", markersize=3)
    _name_layers(ax, list(layers))
    ax.set(ylabel="activation (dot and bar: mean ± sd)", xlim=(-0.6, len(layers) - 0.4))
    return ax


def plot_gradients(
    model: Module | Mapping[str, Module],
    x: Any,
    y: Any,
    loss: Callable[..., Numeric] = mse_loss,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The size of the gradient at each layer, on a log scale, for one model or several by name."""
    models = model if isinstance(model, Mapping) else {"": model}
    sizes = {label: layer_gradients(one, x, y, loss) for label, one in models.items()}
    ax = axes_or_new(ax)
    for i, (label, layers) in enumerate(sizes.items()):
        ax.plot(list(layers.values()), "o-", color=colour(i), markersize=4, label=literal(label))
    if any(size > 0 for layers in sizes.values() for size in layers.values()):
        ax.set_yscale("log")
    longest = max([list(layers) for layers in sizes.values()], key=len)
    if isinstance(model, Mapping):
        longest = [str(depth + 1) for depth in range(len(longest))]
        ax.legend(frameon=False)
    _name_layers(ax, longest)
    ax.set_ylabel("gradient of the weights (rms)")
    ax.grid(alpha=0.25)
    return ax


def _name_layers(ax: Axes, names: list[str]) -> None:
    every = -(-len(names) // 20)
    shown = [literal(name) for name in names[::every]]
    slant: Any = {"rotation": 45, "ha": "right"} if sum(map(len, shown)) > 45 else {}
    ax.set_xticks(range(0, len(names), every), shown, **slant)
    ax.set_xlabel("layer, from input to output")
