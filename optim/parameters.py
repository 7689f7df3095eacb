"""A model's parameters as one flat vector, whether they are `Value`s or `Tensor`s."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.primitive import Numeric
from autograd.base.tree import slices_of
from autograd.graph.node import Node
from autograd.graph.state import assign_all, fields_of
from autograd.graph.updates import mark_as_parameter, refuse_former_weight
from autograd.graph.value import Value
from autograd.ops.kernels import sum_of_squares
from autograd.ops.shapes import astype, to_scalar

# From this size on, copying a tensor into a shared vector costs more than the calls that it saves.
LARGE = 4096


class NonFiniteError(FloatingPointError):
    """A step would have made a parameter inf or NaN, so it was not taken."""


def all_finite(x: Numeric) -> bool:
    """Whether no entry is inf or NaN. Under `jit` the answer becomes a guard."""
    if type(x) is np.ndarray and math.isfinite(sum_of_squares(x)):
        return True  # one pass and no temporary; only an overflow of the squares needs the rest
    return bool(np.isfinite(x).all())


def distinct_leaves(params: Any) -> list[Any]:
    """The leaves in a model, an iterable or a single node, in order and each once."""
    if isinstance(params, Node):
        params = [params]
    elif callable(getattr(params, "parameters", None)):
        params = params.parameters()
    if not isinstance(params, Iterable) or isinstance(params, set | frozenset):
        raise TypeError(
            f"expected parameters in a fixed order, such as model.parameters(), but got "
            f"{type(params).__name__}"
        )
    nodes = list(params.values() if isinstance(params, dict) else params)
    if not nodes:
        raise ValueError("there are no parameters to optimize; pass model.parameters()")
    for place, node in enumerate(nodes):
        if isinstance(node, dict):
            raise TypeError("parameter groups are for optimizers like SGD and Adam, in a list")
        if not isinstance(node, Node):
            raise TypeError(
                f"parameter {place} is a {type(node).__name__}; wrap it in a Value or a Tensor"
            )
        if node.op is not None:
            refuse_former_weight(node)
            raise ValueError(
                f"parameter {place} is the result of '{node.op.name}', and only leaves can be "
                "optimized; pass the Value or Tensor that it was computed from"
            )
    return list({id(node): node for node in nodes}.values())


class Parameters:
    """Leaves laid end to end, each once. Every method works under `jit` too.

    >>> from autograd import Tensor
    >>> a, w = Value(1.0), Tensor([[2.0, 3.0]])
    >>> flat = Parameters([a, w, a])
    >>> flat.assign(10 * flat.vector())
    >>> a.data, w.data
    (10.0, array([[20., 30.]]))
    """

    _fixed = True  # nothing here changes once it is made, so `jit` need not check on every call

    def __init__(self, params: Any) -> None:
        self.nodes: list[Any] = distinct_leaves(params)
        for node in self.nodes:
            mark_as_parameter(node)
        self.shapes = [node.shape for node in self.nodes]
        self.sizes = [node.size for node in self.nodes]
        self.slices = slices_of(self.sizes)
        self.size: int = sum(self.sizes)
        self.only_values = all(type(node) is Value for node in self.nodes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    def trainable(self) -> Parameters:
        """The parameters that are not frozen right now."""
        nodes = [node for node in self.nodes if node.requires_grad]
        if not nodes:
            raise ValueError("every parameter is frozen; set requires_grad=True on at least one")
        return self if len(nodes) == len(self.nodes) else Parameters(nodes)

    def join(self, parts: Sequence[Numeric]) -> Numeric:
        """One number or array for each parameter, as a vector in the widest of their dtypes."""
        if self.only_values:
            return np.array(parts) if current_mode().tracer is None else np.stack(parts)
        vector = np.concatenate(parts, axis=None)
        if vector.size != self.size:
            raise ValueError("a parameter has changed its shape; make a new optimizer")
        return vector

    def split(self, vector: Numeric, converted: list[Numeric] | None = None) -> list[Numeric]:
        """The vector in pieces with each parameter's shape and dtype.

        They are views, except for those that need another dtype, which `converted` collects.
        """
        if self.only_values and type(vector) is np.ndarray:
            return vector.tolist()  # type: ignore[no-any-return]
        pieces, dtype = [], vector.dtype
        for node, place, shape in zip(self.nodes, self.slices, self.shapes, strict=True):
            if type(node) is Value:
                pieces.append(to_scalar(vector[place.start]))
            else:
                piece = vector[place] if len(shape) == 1 else vector[place].reshape(shape)
                if node._current.dtype != dtype:
                    piece = astype(piece, node.dtype)
                    if converted is not None:
                        converted.append(piece)
                pieces.append(piece)
        return pieces

    def spread(self, numbers: Any) -> Any:
        """One plain number for each parameter, repeated over its entries."""
        return np.repeat(numbers, self.sizes)

    def vector(self) -> Numeric:
        """The parameters' data."""
        return self.join(fields_of(self.nodes, "_current"))

    def gradient(self) -> Numeric:
        """The parameters' gradients, with zeros for those that have none."""
        return self.join_gradients(fields_of(self.nodes, "_grad"))

    def join_gradients(self, grads: Sequence[Numeric]) -> Numeric:
        """Like `join`, where None stands for zeros."""
        return self.join(
            [_zeros(node) if g is None else g for node, g in zip(self.nodes, grads, strict=True)]
        )

    def assign(self, vector: Numeric) -> None:
        """Move the parameters to `vector`, which they then share: never write to it again."""
        assign_all(zip(self.nodes, self.split(vector), strict=True))

    def packs(self) -> list[Parameters]:
        """A partition for fast updates: the Values, each dtype's small Tensors, each large one."""
        kinds: dict[Any, list[Node]] = {}
        for node in self.nodes:
            kind = id(node) if node.size >= LARGE else (type(node), node.dtype)
            kinds.setdefault(kind, []).append(node)
        return [(Lone if n[0].size >= LARGE else Parameters)(n) for n in kinds.values()]


class Lone(Parameters):
    """A single tensor that keeps its shape, so that nothing is copied."""

    def join(self, parts: Sequence[Numeric]) -> Numeric:
        if parts[0].shape != self.shapes[0]:
            raise ValueError("a parameter has changed its shape; make a new optimizer")
        return parts[0]

    def split(self, vector: Numeric, converted: list[Numeric] | None = None) -> list[Numeric]:
        return [vector]


def _zeros(node: Any) -> Numeric:
    return 0.0 if type(node) is Value else np.zeros(node.shape, node.dtype)
