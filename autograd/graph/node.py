"""A node of the graph: a number, the op that made it, and that op's inputs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

import autograd.graph.evaluate as evaluation  # makes nodes, so it cannot be imported by name yet
from autograd.base.inputs import as_float_array, as_operand
from autograd.base.mode import current_mode, no_grad
from autograd.base.primitive import Numeric, Primitive, shape_of
from autograd.graph.backward import NOTHING, backpropagate, gradients, sort
from autograd.graph.operators import Operators

next_serial = itertools.count(1).__next__


class Node(Operators):
    """What `Value` and `Tensor` share.

    A node refers only to its inputs, never to its consumers, so a graph has no cycles and is freed
    as soon as its output is dropped. It also keeps the numbers that its op saw: changing an input
    afterwards does not change the gradient.
    """

    # An op on one or two floats keeps its input nodes in _first and _second, and their numbers in
    # _x and _y. Any other op keeps a tuple of nodes in _first, a tuple of numbers in _x, and its
    # settings in _y. None stands for a constant. `record` reads both forms.
    __slots__ = (
        *("_data", "_grad", "label", "requires_grad"),
        *("op", "_first", "_second", "_x", "_y", "_serial", "_call", "_source"),
    )
    _data: Any
    _grad: Any  # None until a gradient arrives
    _first: Any
    _second: Any
    _x: Any
    _y: Any
    _call: Any  # the module call that returned this node; see calls.py
    _source: Any  # set only on request; see sources.py
    op: Primitive | None
    _holds_arrays = False
    _warm: Any = None  # a Tensor in a training loop has faster kernels; see jit/warm.py

    def __init__(self, data: Any, label: str = "", requires_grad: bool = True) -> None:
        self._grad = self.op = self._first = self._second = self._x = self._y = self._call = None
        self.label, self.requires_grad, self._serial = label, requires_grad, next_serial()
        if type(data) is float and not self._holds_arrays and current_mode().tracer is None:
            self._data = data
            return
        if isinstance(data, Node) and data.requires_grad:
            raise TypeError(
                f"{type(self).__name__}(x) would cut the gradient of the node x. "
                "Use x itself to keep it, or x.data to start a new leaf."
            )
        self._set("_data", data)

    @property
    def data(self) -> Any:
        """The number or array. Assign to it, or change it in place, to move a parameter."""
        tracer = current_mode().tracer
        return self._lend("_data") if tracer is None else tracer.read(self, "_data")

    @data.setter
    def data(self, data: Any) -> None:
        if self.op is not None and type(self._first) is not tuple:
            raise AttributeError(
                f"this node is the result of '{self.op.name}', so its data cannot be set; "
                "change the leaves and compute it again"
            )
        if (on_write := current_mode().on_write) is not None:
            on_write(self)
        self._set("_data", data)

    @property
    def grad(self) -> Any:
        """∂output/∂node: on a leaf summed over all passes, elsewhere from the latest one."""
        tracer = current_mode().tracer
        if tracer is None:
            return (
                self._grad if type(self._grad) is type(self._data) is float else self._lend("_grad")
            )
        if (grad := tracer.read(self, "_grad")) is None:
            self._set("_grad", 0.0)
            grad = tracer.read(self, "_grad")
        return grad

    @grad.setter
    def grad(self, grad: Any) -> None:
        if grad is None and current_mode().tracer is None:
            self._grad = None  # as zero_grad() does for every parameter, on every step
        else:
            self._set("_grad", grad)

    def _lend(self, field: Any) -> Any:
        """The data or gradient, for the user to keep or change."""
        raise NotImplementedError

    def _accept(self, field: Any, value: Any) -> Any:
        """A user's value or an untracked node, checked and in the form that the field holds."""
        raise NotImplementedError

    def _set(self, field: Any, value: Any) -> None:
        tracer = current_mode().tracer
        if isinstance(value, Node) and (tracer is None or value.requires_grad):
            value = value.data
        if value is not None or field == "_data":
            value = self._accept(field, value)
        if tracer is None:
            setattr(self, field, value)
        else:
            tracer.write(self, field, value)

    @property
    def record(self) -> tuple[Sequence[Node | None], Sequence[Any], dict[str, Any]]:
        """The op's input nodes (None for a constant), its (out, *inputs) numbers, its settings."""
        if type(self._first) is tuple:
            return self._first, self._x, self._y
        if self.op is None:
            return (), (self._data,), {}
        if self._y is None:
            return (self._first,), (self._data, self._x), {}
        return (self._first, self._second), (self._data, self._x, self._y), {}

    @property
    def inputs(self) -> tuple[Numeric, ...]:
        """The op's inputs, in order: nodes, and plain numbers or arrays for constants."""
        sources, values, _ = self.record
        return tuple(
            x if node is None else node for node, x in zip(sources, values[1:], strict=True)
        )

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        tracer = current_mode().tracer
        if tracer is None:
            return evaluation.evaluate(op, operands, params)
        return tracer.apply(op, operands, params)

    def backward(self, seed: Any = None) -> None:
        """Add ∂self/∂leaf to the `.grad` of every leaf, and set `.grad` on the nodes between.

        A result with several entries needs a `seed`: the gradient that arrives at each of them.

        >>> from autograd import Value
        >>> x = Value(3.0)
        >>> (x * x).backward()
        >>> x.grad
        6.0
        """
        if not self.requires_grad:
            raise RuntimeError(
                "backward() needs a tracked result, but this one was computed inside no_grad(), "
                "after detach(), or only from constants and leaves with requires_grad=False"
            )
        seed = 1.0 if seed is None and type(self._data) is float else self.seed(seed)
        if (tracer := current_mode().tracer) is not None:
            order, leaves = sort([self])
            with no_grad():
                grads = gradients({self: seed}, order, leaves)
                for node in order + leaves:
                    if node.requires_grad and (g := grads[node]) is not NOTHING:
                        so_far = None if node.op else tracer.read(node, "_grad")
                        tracer.write(node, "_grad", g if so_far is None else so_far + g)
            return
        order, leaves, grads = backpropagate(self, seed)
        # Nothing is stored until the whole pass has succeeded.
        for node in order:
            node._grad = grads[node]
        for node in leaves:
            if node.requires_grad and (g := grads[node]) is not NOTHING:
                node._grad = g if node._grad is None else node._grad + g

    def seed(self, seed: Any = None) -> Numeric:
        """The gradient that a backward pass from this node starts with: 1, or `seed` checked."""
        shape = shape_of(self)
        if seed is None:
            if not shape:
                return 1.0 if type(self._data) is float else self._data.dtype.type(1)
            if self._data.size != 1:
                raise ValueError(
                    f"a gradient needs a single number to start from, but this result has shape "
                    f"{shape}; reduce it first, as with .sum(), or pass a seed of that shape"
                )
            return np.ones(shape, self._data.dtype)
        seed = as_operand(seed)
        if shape_of(seed) != shape:
            raise ValueError(f"the seed has shape {shape_of(seed)}, but the result has {shape}")
        if isinstance(seed, Node):
            return self._like(seed.data if current_mode().tracer is None else seed.detach())
        return self._like(as_float_array(seed))

    def _like(self, numbers: Numeric) -> Numeric:
        """Numbers of this node's shape, as a float or an array of its precision."""
        raise NotImplementedError

    def _numbers(self, how: str) -> Any:
        """The data, on its way out of the graph."""
        tracer = current_mode().tracer
        return self._data if tracer is None else tracer.escape(self, how)

    def item(self) -> float:
        """The single number in this node, as a float with no gradient."""
        if np.size(self._data) != 1:
            raise ValueError(f"item() needs a single number, but the shape is {shape_of(self)}")
        data = self._numbers("item()")
        number: Any = data if type(data) is float or isinstance(data, Node) else data.item()
        return number  # type: ignore[no-any-return]

    def _refuse_to_cut(self, how: str, keep: str) -> None:
        if self.requires_grad:
            raise TypeError(
                f"{how} would cut the gradient of a tracked {type(self).__name__}. To keep it, use "
                f"{keep}. To drop it, use x.item() or x.data."
            )

    def __float__(self) -> float:
        self._refuse_to_cut("float(x) or math.exp(x)", "np.exp(x) or x.exp(), and so on")
        self._numbers("float()")
        return float(self.item())

    def __int__(self) -> int:
        return int(self.__float__())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        self._refuse_to_cut("np.asarray(x) or np.array([x, y])", "x itself, or np.stack([x, y])")
        return np.array(self._numbers("conversion to a NumPy array"), dtype)

    def __bool__(self) -> bool:
        tracer = current_mode().tracer
        return bool(self._data) if tracer is None else tracer.decide(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves can be pickled and copied, with their gradient."""
        if self.op is not None:
            raise TypeError(
                f"only leaves can be copied or pickled, and this is the result of '{self.op.name}'"
                "; use x.detach() for its number, or copy the leaves and compute it again"
            )
        state = {"_grad": self._grad if type(self._grad) is float else _copy(self._grad)}
        return type(self), (self._numbers("a copy"), self.label, self.requires_grad), (None, state)

    def named(self, label: str) -> Self:
        """Set the label that pictures and messages use, and return the node."""
        self.label = label
        return self


def _copy(array: Any) -> Any:
    return None if array is None else np.array(array)
