"""What a user reads and sets on a node: `.data`, `.grad` and `.label`, each checked."""

from __future__ import annotations

from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy import ndarray

from autograd.base.hooks import Field, lend, read, write
from autograd.base.inputs import as_float_array, as_operand
from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric, Symbolic, has_derivative, is_float, shape_of
from autograd.graph.assignment.writable import Augmented, Operator
from autograd.graph.notes import noted
from autograd.graph.operators import Operators
from autograd.graph.updates import is_an_update, refuse_former_weight
from autograd.ops.shapes import to_scalar

NO_PARAMS: dict[str, Any] = {}


class Fields(Augmented, Operators):
    """The fine print of a `Node`, as it is for a single number. arrays.py has that for arrays."""

    __slots__ = (
        *("op", "sources", "values", "params", "requires_grad", "label", "_current", "_grad"),
        *("_serial", "_lent_grad", "_call", "_origin", "_notes", "_receipt", "__weakref__"),
    )
    _for_floats: ClassVar[Any]  # Value
    _for_arrays: ClassVar[Any]  # Tensor
    op: Any
    sources: tuple[Any, ...]
    values: tuple[Numeric, ...]
    params: dict[str, Any]
    out: Numeric
    label: str
    _current: Numeric
    _grad: Numeric  # None until a gradient arrives
    _serial: int
    _lent_current: Numeric = None  # the array that `.data` has handed out
    _lent_grad: Numeric  # the gradient that the user last asked for
    _consumers: Any = None  # see versions.py
    _call: Any  # the module call that returned this node; see calls.py
    _origin: int | None  # inside no_grad(), the tracked node that it comes from; see updates.py
    _notes: dict[str, Any]  # what few nodes have, such as a source line; unset on the rest
    _receipt: tuple[int, Numeric, str] | None  # on parameters and losses; see hooks.py

    def _new(self, out: Numeric) -> Any:
        """An empty node of this one's graph, of the class that holds such a number."""
        is_array = type(out) is ndarray or not is_float(out)
        return object.__new__(self._for_arrays if is_array else self._for_floats)

    def _leaf_data(self, data: Any, label: Any) -> Numeric:
        """What a user gives for a new leaf, as its numbers."""
        if type(label) is not str and isinstance(label, tuple | list | set):
            raise TypeError(
                f"{type(self).__name__}(data, children, op) is micrograd's way to write an op, and "
                "would give the children no gradient. Write it with autograd.primitive: "
                "square = primitive('square', lambda x: x * x, lambda g, out, x: g * 2 * x)"
            )
        if has_derivative(data):
            raise TypeError(
                f"{type(self).__name__}(x) would cut the gradient of the node x. "
                "Use x itself to keep it, or x.data to start a new leaf."
            )
        return self._accepted(_own_numbers(data))

    def _like(self, numbers: Numeric) -> Numeric:
        """Numbers of this node's shape, as a float or an array of its precision."""
        if type(numbers) is float or is_float(numbers):
            return numbers
        if np.size(numbers) != 1:
            raise ValueError(f"a Value holds one number, not shape {np.shape(numbers)}; use Tensor")
        return to_scalar(numbers)

    def _accepted(self, numbers: Numeric) -> Numeric:
        """Numbers of any shape, as new data."""
        return self._like(numbers)

    def _lend(self, field: Field) -> Any:
        """The data or gradient, for the user to keep or change. A gradient starts as 0."""
        if field == "_current":
            return self._current
        grad = self._lent_grad = self._grad
        return 0.0 if grad is None else grad

    def _inner(self) -> Numeric:
        return read(self, "_current")

    _detached = _inner

    def _augment(self, compute: Operator, sign: str, other: Numeric) -> Numeric:
        """A single number gives a new node, as a float gives a new float, unless it is a weight."""
        if self.op is not None or not is_an_update(self, sign, other):
            return compute(self, other)
        self.data = compute(self, other)._detached()
        return self

    def __xor__(self, other: object) -> NoReturn:
        raise TypeError("in Python ^ is the exclusive or, and a power is written **, as in x ** 2")

    __rxor__ = __xor__

    @property
    def inputs(self) -> tuple[Numeric, ...]:
        """The op's inputs, in order: nodes, and plain numbers or arrays for constants."""
        pairs = zip(self.sources, self.values, strict=True)
        return tuple(value if source is None else source for source, value in pairs)

    @property
    def data(self) -> Any:
        """The number or array. Assign to it, or change it in place, to move a parameter."""
        return lend(self, "_current")

    @data.setter
    def data(self, data: Any) -> None:
        if self.op is not None and self._is_float:
            raise AttributeError(
                f"this node is the result of '{self.op.name}', so its data cannot be set; "
                "change the leaves and compute it again"
            )
        if self.op is not None and noted(self, "was_weight"):
            self._current = self.out  # `p.data -= step` has changed a copy by now
            refuse_former_weight(self)
        if type(data) is float and self._is_float:
            write(self, "_current", data)
        elif not self._is_lent("_current", data):
            before, data = self._current, self._accepted(_own_numbers(data))
            write(self, "_current", data)
            if not self._is_float and (data.shape, data.dtype) != (before.shape, before.dtype):
                write(self, "_grad", None)

    @property
    def grad(self) -> Any:
        """∂output/∂node: on a leaf summed over all passes, elsewhere from the latest one."""
        return lend(self, "_grad")

    @grad.setter
    def grad(self, grad: Any) -> None:
        self._receipt = None
        if grad is None:
            write(self, "_grad", None)
        elif not self._is_lent("_grad", grad):
            grad = _own_numbers(grad)
            if shape_of(grad) not in ((), self.shape) and not self._is_float:
                raise ValueError(f"a gradient of shape {grad.shape} does not fit {self.shape}")
            write(self, "_grad", self._like(grad))

    def _is_lent(self, field: Field, numbers: Any) -> bool:
        """Whether this is the end of `x.data -= step`, which has changed the array already."""
        if self._is_float:
            return False
        return numbers is getattr(self, field) or getattr(numbers, "lender", 0) == (id(self), field)

    def seed(self, seed: Any = None) -> Numeric:
        """The gradient that a backward pass from this node starts with: 1, or `seed` checked."""
        if seed is None:
            if self._is_float:
                return 1.0
            if not self.shape:
                return self.dtype.type(1)
            if self.size != 1:
                raise ValueError(
                    f"a gradient needs a single number to start from, but this result has shape "
                    f"{self.shape}; reduce it first, as with .sum(), or pass a seed of that shape"
                )
            return np.ones(self.shape, self.dtype)
        seed = as_operand(seed)
        if shape_of(seed) != self.shape:
            raise ValueError(
                f"the seed has shape {shape_of(seed)}, but the result has {self.shape}"
            )
        return self._like(_own_numbers(seed))

    def named(self, label: str) -> Self:
        """Set the label that pictures and messages use, and return the node."""
        self.label = label
        return self

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._numbers('printing')}, grad={self._grad or 0.0}{label})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves can be pickled and copied, with their gradient."""
        if self.op is not None or self._level or noted(self, "variable"):
            what = f"the result of '{self.op.name}'" if self.op else "an argument of grad"
            raise TypeError(
                f"only leaves can be copied or pickled, and this is {what}; use x.detach() for "
                "its number, or np.copy(x) to keep the gradient"
            )
        grad = self._grad if self._grad is None or self._is_float else np.array(self._grad)
        arguments = (self._numbers("a copy"), self.label, self.requires_grad)
        return type(self), arguments, (None, {"_grad": grad})


def _own_numbers(data: Any) -> Numeric:
    """The numbers in whatever a user gives, as an array or stand-in that nobody else has."""
    if not current_mode().plain:
        data = as_operand(data)  # a list may hold stand-ins
    while isinstance(data, Symbolic) and data._level >= 0:
        data = data._without_level()
    return data._frozen(weak=False) if isinstance(data, Symbolic) else as_float_array(data)
