"""A faster way to trace arithmetic on single floats, of which a Python loop has very many.

Each function gives what `Trace.apply` and `Node._apply` would, or None to leave the op to them.
Nothing here is needed for a right result, and a test holds the two ways equal.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.primitive import PRIMITIVES, Primitive
from autograd.base.symbolic import FLOAT, Numeric
from autograd.graph.fast.floats import FLOATS
from autograd.graph.fast.shortcuts import new_tensor, new_value
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit.capture.stand_in import ArrayStandIn, FloatStandIn
from autograd.jit.native.lowering import can_lower
from autograd.jit.program.simplify import RECENT
from autograd.jit.program.terms import Term
from autograd.ops import elementwise

# A call through `partial` is not reported to the watch, and a report costs as much as an op.
_hook, _set_hook = functools.partial(sys.getprofile), functools.partial(sys.setprofile)
_new = object.__new__
_NO_SETTINGS: dict[str, Any] = {}
_DIRECT = frozenset(
    op
    for op in PRIMITIVES.values()
    if op.scalar and can_lower(op.name, FLOAT) and not (op.discrete or op.composite)
)


def computed(trace: Any, op: Any, x: Any, y: Any = None) -> FloatStandIn | None:
    """`op(x)` or `op(x, y)`, for floats and their stand-ins."""
    if op not in _DIRECT:
        return None
    args: tuple[Term, ...]
    values: tuple[float, ...]
    is_plain = True  # nothing can be simplified
    if type(x) is FloatStandIn and x.tracer is trace and (a := x.term).op != "constant":
        x = x.value
    elif type(x) is float and type(y) is FloatStandIn:
        a, is_plain = trace.build.number(x), x != 1
    else:
        return None
    if y is None:
        args, values = (a,), (x,)
    elif type(y) is FloatStandIn and y.tracer is trace and y.term.op != "constant":
        args, values = (a, y.term), (x, y.value)
    elif type(y) is float:
        args, values = (a, trace.build.number(y)), (x, y)
        is_plain = y != 1 and op.name in "+-*"
    else:
        return None
    result, build = _new(FloatStandIn), trace.build
    try:
        result.value = op.scalar(*values)
    except (ArithmeticError, ValueError):
        return None
    if is_plain:
        new = _new(Term)
        term = build.recent.setdefault((op.name, args), new)
        if term is new:
            term.op, term.args, term.shape = op.name, args, ()
            term.dtype, term.param = FLOAT, None
            build.terms.append(term)
            if len(build.recent) > RECENT:
                build.recent.clear()
    else:
        term = build.elementwise(op.name, *args)
    result.term, result.tracer = term, trace
    return result


def recorded(trace: Any, op: Primitive, *operands: Any) -> Numeric:
    """The node for a tracked op on `Value`s, entries of a `Tensor`, and constants."""
    hook = _hook()
    _set_hook(None)
    try:
        sources: Any = ()
        values: Any = ()
        is_entry = is_tracked = False
        for x in operands:
            kind, source = type(x), None
            if kind is Value or kind is Tensor:
                source, is_tracked = x, is_tracked or x.requires_grad
                x = x._current if x._serial > trace.start else trace.read(x, "_current")
                if kind is Tensor:
                    if type(x) is not ArrayStandIn or type(x.value) is not np.float64:
                        return None
                    is_entry, out = True, source.out
                    is_same = type(out) is FloatStandIn and out.term is x.term
                    x = out if is_same else FloatStandIn(float(x.value), x.term, x.tracer)
            elif kind is int or kind is np.float64:
                x = float(x)
            elif kind is ArrayStandIn and type(x.value) is np.float64:
                x = FloatStandIn(float(x.value), x.term, x.tracer)
            sources += (source,)
            values += (x,)
        if not is_tracked or (out := computed(trace, op, *values)) is None:
            return None
        if not is_entry:
            return new_value(out, op, sources, values)
        data = ArrayStandIn(np.float64(out.value), out.term, trace)
        return new_tensor(data, out, op, sources, values, _NO_SETTINGS)
    finally:
        _set_hook(hook)


def _operator(op: Primitive, swapped: bool) -> Callable[..., Numeric]:
    def method(self: FloatStandIn, other: Numeric) -> Numeric:
        x, y = (other, self) if swapped else (self, other)
        result = None if other is None else computed(self.tracer, op, x, y)
        return op(x, y) if result is None else result

    return method


def _negated(self: FloatStandIn) -> Numeric:
    result = computed(self.tracer, elementwise.negative, self)
    return elementwise.negative(self) if result is None else result


FLOATS.add(FloatStandIn)
FloatStandIn.__neg__ = _negated
for _name, _op in (
    ("add", elementwise.add),
    ("sub", elementwise.subtract),
    ("mul", elementwise.multiply),
):
    setattr(FloatStandIn, f"__{_name}__", _operator(_op, swapped=False))
    setattr(FloatStandIn, f"__r{_name}__", _operator(_op, swapped=True))
