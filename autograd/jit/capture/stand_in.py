"""What a traced function gets in place of a float or an array that could differ in another call.

A stand-in is the lowest level of all. A node holds one as it would hold the plain number, so the
graph and its rules run unchanged, and whatever they compute is written down by the trace.
"""

from __future__ import annotations

import itertools
import sys
from abc import ABCMeta
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.base.mode import next_serial
from autograd.base.primitive import Primitive
from autograd.base.symbolic import FLOAT, Numeric
from autograd.graph.assignment.views import Path
from autograd.graph.assignment.writable import Writable
from autograd.graph.operators import ArrayOperators, Operators
from autograd.jit.capture.known import OURS, author_of
from autograd.jit.program.terms import BOOL, Term
from autograd.ops.elementwise import add, multiply, negative, subtract
from autograd.ops.shapes import astype, to_scalar
from autograd.transforms.loops.body import Staged

_ABSTRACT_CHECK = ABCMeta.__instancecheck__.__code__


class StandIn(Operators):
    """`value` is the number in this call, and `term` computes it in any other."""

    __slots__ = ("term", "tracer", "value")
    _level: float = -1

    def __init__(self, value: Any, term: Term, trace: Any) -> None:
        self.value, self.term, self.tracer = value, term, trace

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        return self.tracer.apply(op, operands, params)

    def _numbers(self, how: str) -> Any:
        return self.tracer.escape(self, how)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this. To all code but ours, it is the number that it stands for."""
        caller: Any = sys._getframe(1)
        caller = caller.f_back if caller.f_code.co_name == "__getattribute__" else caller
        asked = caller.f_locals["cls"] if caller.f_code is _ABSTRACT_CHECK else None
        if _is_ours(caller.f_back if asked else caller):
            return type(self)
        if asked and issubclass(type(self), asked) and not isinstance(self.value, asked):
            raise self.tracer.watch.refusal(f"it asks whether a number is {asked.__name__}")
        return type(self.value)

    def __array_ufunc__(self, *call: Any, **options: Any) -> Numeric:
        return self._as_numpy_gives(super().__array_ufunc__(*call, **options))

    def __array_function__(self, *call: Any) -> Numeric:
        return self._as_numpy_gives(super().__array_function__(*call))

    def _as_numpy_gives(self, x: Any) -> Numeric:
        """np.exp(0.5) is NumPy's float64 and not Python's float, and so widens a float32 array."""
        if type(x) not in (FloatStandIn, BoolStandIn):
            return x
        if type(self) is FloatStandIn and (type(x) is BoolStandIn or _is_ours(sys._getframe(2))):
            return x
        return ArrayStandIn(x.dtype.type(x.value), x.term, x.tracer)

    @property
    def _stays_inside(self) -> bool:
        """Among objects NumPy knows no NaN or ∞: `max` and `nan_to_num` would pass them by."""
        is_small = self.size <= 256 and self.dtype == FLOAT and self.term.op != "constant"
        return is_small and bool(np.all(np.isfinite(self)))

    @property
    def data(self) -> Numeric:
        return self

    def _truth(self) -> bool:
        truth = bool(self.value)
        self.tracer.build.guard(self.term, truth)
        return truth

    def __hash__(self) -> int:
        return hash(self._numbers("a set or a dict key"))

    def __repr__(self) -> str:
        return repr(self._numbers("printing"))


def _direct(op: Primitive, swapped: bool = False) -> Callable[..., Numeric]:
    """An operator that tries the quick way of floats.py first."""

    def method(self: FloatStandIn, other: Numeric) -> Numeric:
        x, y = (other, self) if swapped else (self, other)
        result = None if other is None else self.tracer.computed(op, x, y)
        return op(x, y) if result is None else result

    return method


class FloatStandIn(StandIn):
    __slots__ = ()
    shape, ndim, size, dtype, _is_float = (), 0, 1, FLOAT, True
    __add__, __radd__ = _direct(add), _direct(add, swapped=True)
    __sub__, __rsub__ = _direct(subtract), _direct(subtract, swapped=True)
    __mul__, __rmul__ = _direct(multiply), _direct(multiply, swapped=True)

    def __neg__(self) -> Numeric:
        result = self.tracer.computed(negative, self)
        return negative(self) if result is None else result


class BoolStandIn(StandIn):
    __slots__ = ()
    shape, ndim, size, dtype = (), 0, 1, BOOL

    def _repeated(self, items: list[Any] | tuple[Any, ...]) -> Numeric:
        return items * bool(self)


class ArrayStandIn(Writable, ArrayOperators, StandIn):
    """For an array, or for one of NumPy's scalars.

    `is_aliased` says that it is the caller's array. `lender` is the (id of the node,
    field) whose `.data` or `.grad` it is.
    """

    __slots__ = ("__weakref__", "_aliasing", "_serial", "is_aliased", "lender")
    shape = property(lambda self: self._as_it_was().value.shape)
    dtype = property(lambda self: self._as_it_was().value.dtype)

    def __init__(self, value: Any, term: Term, trace: Any) -> None:
        self.value, self.term, self.tracer = value, term, trace
        self.is_aliased, self.lender = False, None
        self._aliasing, self._serial = None, next_serial()

    def _frozen(self, weak: bool = True) -> Numeric:
        if weak and isinstance(self.value, np.number):
            return to_scalar(self)
        return ArrayStandIn(self.value, self.term, self.tracer)

    @property
    def _is_number(self) -> bool:
        return type(self.value) is not np.ndarray

    def _become(self, other: Numeric) -> None:
        self.value, self.term = concrete(other), self.tracer.term(other)
        if self.lender is not None:
            self.tracer.changed_in_place(self)

    def _entries(self, found: Numeric) -> Numeric:
        found = astype(found, self.dtype)
        if getattr(found, "_level", -1) >= 0:
            return found
        found = found if found.shape else found[()]
        return self.tracer.stand_in(concrete(found), self.tracer.term(found))

    def _write(self, path: Path, key: Any, value: Numeric, is_whole: bool = False) -> None:
        is_lent = self._as_it_was().lender is not None
        super()._write(path, key, value, is_whole)
        if is_lent and self._settled() is not self:  # its node must know at once
            raise self.tracer.refusal("it stores a node in the .data or .grad of another")


def _as_in_python(name: str, swapped: bool) -> Callable[[StandIn, Numeric], Numeric]:
    """On floats, Python raises where machine code gives inf or NaN. That takes a guard."""
    compute = getattr(Operators, f"__{'r' * swapped}{name}__")

    def method(self: StandIn, other: Numeric) -> Numeric:
        result = compute(self, other)
        if type(result) is FloatStandIn and not _is_ours(sys._getframe(1)):
            if name == "pow":
                fails = not np.isfinite(result) and np.isfinite(self) and np.isfinite(other)
            else:
                fails = (self if swapped else other) == 0
            if fails:
                raise self.tracer.watch.refusal("it divides a float by zero, or a power fails")
        return result

    return method


for _name, _swapped in itertools.product(("truediv", "floordiv", "mod", "pow"), (False, True)):
    for _kind in (FloatStandIn, BoolStandIn):
        setattr(_kind, f"__{'r' * _swapped}{_name}__", _as_in_python(_name, _swapped))


def _is_ours(frame: Any) -> bool:
    return author_of(frame.f_code.co_filename) in OURS


STAND_INS: dict[type, type[StandIn]] = {float: FloatStandIn, bool: BoolStandIn}


def concrete(x: Any) -> Any:
    """The number in this call."""
    return x.value if isinstance(x, StandIn) else x


def is_stand_in(x: Any) -> bool:
    """Whether the plain call would have a number here."""
    return isinstance(x, StandIn | Staged)


def answers_alike(x: Any, name: str) -> bool:
    """Whether `hasattr` says the same of this stand-in as of its number, or else of any one."""
    pairs = [*STAND_INS.items(), (np.ndarray, ArrayStandIn), (np.float64, ArrayStandIn)]
    found: Any = [(x.value, x)] if isinstance(x, StandIn) else pairs
    return type(x) is not Staged and all(hasattr(a, name) == hasattr(b, name) for a, b in found)
