"""The fully connected layer on arrays, and the containers that chain layers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

from numpy import ndarray

from autograd.base.inputs import as_operand
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.tensor import Tensor
from autograd.ops.products import affine
from nn.data.columns import Columns
from nn.init import Initialiser, draw
from nn.inputs import in_precision, wrong_width
from nn.layers.module import Module
from optim.checks import precision, whole_number

if TYPE_CHECKING:
    from autograd.show.render import Picture


class Linear(Module):
    """y = x Wᵀ + b. `weight` has a row for each output, as in PyTorch.

    >>> Linear(3, 2)([[1, 2, 3]]).shape
    (1, 2)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        init: str | Initialiser = "default",
        dtype: Any = "float64",
    ) -> None:
        self.in_features = whole_number("in_features", in_features)
        self.out_features = whole_number("out_features", out_features)
        dtype = precision(dtype)
        weights, biases = draw(init, self.in_features, self.out_features)
        self.weight = Tensor(weights.astype(dtype), label="weight")
        self.bias = Tensor(biases.astype(dtype), label="bias") if bias else None

    def forward(self, x: Any) -> Numeric:
        weight, bias = self.weight, self.bias
        numbers = x._current if type(x) is Tensor else x
        if type(numbers) is not ndarray or numbers.dtype is not weight._current.dtype:
            numbers = x = in_precision(x, weight.dtype)
        if numbers.shape[-1:] != (self.in_features,):
            raise wrong_width(self, self.in_features, x)
        return affine(x, weight, 0.0 if bias is None else bias)

    def config(self) -> dict[str, Any]:
        return super().config() | {"bias": self.bias is not None}

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}" + ", bias=False" * (self.bias is None)


class ModuleList(Module):
    """A list of modules, named "0", "1", …. A plain list does as well, and saves the same keys.

    >>> len(ModuleList(Linear(2, 2) for _ in range(3)))
    3
    """

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.layers: list[Module] = []
        self.extend(() if modules is None else modules)

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add layers at the end."""
        self.layers.extend([self._checked(layer) for layer in modules])
        return self

    def insert(self, index: int, layer: Module) -> Self:
        """Add a layer before the one at `index`."""
        self.layers.insert(index, self._checked(layer))
        return self

    def append(self, layer: Module) -> Self:
        """Add a layer at the end."""
        return self.extend([layer])

    def _checked(self, layer: Any) -> Module:
        if isinstance(layer, Module):
            return layer
        if isinstance(layer, type):
            remedy = f"write {layer.__name__}() with its brackets"
        elif callable(layer):
            remedy = "wrap a function as nn.Lambda(function)"
        else:
            remedy = f"pass them one by one, as in {type(self).__name__}(*layers)"
        raise TypeError(f"{type(self).__name__} takes modules, but got {layer!r:.60}; {remedy}")

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self.layers[index]
        kind = Sequential if isinstance(self, Sequential) else ModuleList
        return kind().extend(self.layers[index])

    def __setitem__(self, index: int, layer: Module) -> None:
        self.layers[index] = self._checked(layer)

    def __len__(self) -> int:
        return len(self.layers)

    def __iter__(self) -> Iterator[Module]:
        return iter(self.layers)

    def _members(self) -> Iterable[tuple[str, Any]]:
        others = [(name, item) for name, item in super()._members() if name != "layers"]
        return [(str(i), layer) for i, layer in enumerate(self.layers)] + others

    def config(self) -> dict[str, Any]:
        return {"layers": self.layers}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls().extend(config["layers"])

    def extra_repr(self) -> str:
        return ""


class Sequential(ModuleList):
    """Layers applied one after another. They are named "0", "1", … and can be indexed.

    >>> from nn import Tanh
    >>> Sequential(Linear(2, 16), Tanh(), Linear(16, 1))
    Sequential(
      (0): Linear(2, 16)  # 48 parameters
      (1): Tanh()
      (2): Linear(16, 1)  # 17 parameters
    )  # 65 parameters
    """

    def __init__(self, *layers: Module) -> None:
        super().__init__(layers)

    def forward(self, x: Any) -> Numeric:
        for layer in self.layers:
            x = layer(x)
        return x

    def diagram(self) -> Picture:
        """A picture of the neurons and weights. For the operations, use `autograd.draw`."""
        from nn.topology.diagram import diagram

        layers = _dense_layers(self, [])
        names = [[f"x{i}" for i in range(layers[0][0].in_features)]] if layers else [[]]
        neurons, synapses = {}, []
        for depth, (linear, after) in enumerate(layers):
            pattern = "y{}" if depth == len(layers) - 1 else f"h[{depth},{{}}]"
            names.append([pattern.format(i) for i in range(linear.out_features)])
            for i, (name, row) in enumerate(zip(names[-1], linear.weight._current, strict=True)):
                bias = None if linear.bias is None else linear.bias._current[i]
                neurons[name] = (", ".join(after) or "linear", bias)
                synapses += [(source, name, w) for source, w in zip(names[-2], row, strict=True)]
        return diagram(names[0], neurons, names[-1], synapses, layers=names)

    def _input_columns(self) -> Columns:
        return self._columns or (self.layers[0]._input_columns() if self.layers else ())


def _dense_layers(
    module: Any, found: list[tuple[Linear, list[str]]]
) -> list[tuple[Linear, list[str]]]:
    """Adds each `Linear` to those `found`, with the names of the functions that follow it."""
    if isinstance(module, Linear) and (
        not found or found[-1][0].out_features == module.in_features
    ):
        found.append((module, []))
    elif type(module).forward is Sequential.forward or hasattr(module, "vectorized"):
        for layer in module if isinstance(module, Sequential) else module.vectorized():
            _dense_layers(layer, found)
    elif module.parameters():
        raise ValueError(
            f"a diagram shows a chain of fully connected layers, and this {type(module).__name__} "
            "is no link in one; use autograd.draw(model(x), depth=1)"
        )
    elif found:
        found[-1][1].append(type(module).__name__.lower())
    return found


class Residual(Sequential):
    """y = x + f(x), where f is the given layers in turn. The gradient has a way around f.

    >>> Residual(Linear(2, 2, init="zeros"))([1.0, 2.0])
    Tensor([1., 2.])
    """

    def forward(self, x: Any) -> Numeric:
        x = as_operand(x)
        change = as_operand(super().forward(x))
        if shape_of(change) != shape_of(x):
            raise ValueError(
                f"Residual adds its input to its layers' output, so they must keep the shape, "
                f"but they turned {shape_of(x)} into {shape_of(change)}"
            )
        return (in_precision(x, change.dtype) if shape_of(x) else x) + change
