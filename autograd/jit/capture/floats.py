"""A faster way to trace arithmetic on single floats, of which a Python loop has very many.

Each function gives what `Trace.apply` and `Node._record` would, or None to leave the op to them.
Nothing here is needed for a right result, and a test holds the two ways equal.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.primitive import PRIMITIVES, Primitive
from autograd.base.symbolic import FLOAT, Numeric
from autograd.graph.node import Node, Sources
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit.capture.stand_in import ArrayStandIn, FloatStandIn
from autograd.jit.native.lowering import can_lower
from autograd.jit.program.simplify import RECENT
from autograd.jit.program.terms import Term

# A call through `partial` is not reported to the watch, and a report costs as much as an op.
_hook, _set_hook = functools.partial(sys.getprofile), functools.partial(sys.setprofile)
_new = object.__new__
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


def record(
    trace: Any, leader: Node, op: Primitive, operands: Sequence[Any], params: Any
) -> Numeric:
    """The node for an op, made where the watch does not look."""
    hook = _hook()
    _set_hook(None)
    try:
        mode = current_mode()
        is_simple = len(operands) < 3 and mode.recording and mode.on_node is None
        node = _on_floats(trace, op, operands) if is_simple else None
        return leader._record(op, operands, params) if node is None else node
    finally:
        _set_hook(hook)


def record_floats(trace: Any, op: Primitive, sources: Sources, values: Sequence[float]) -> Numeric:
    """`record`, for an op that a `Value` has taken apart."""
    operands: list[Numeric] = list(values)
    for position, source in enumerate(sources):
        if source is not None:
            leader = operands[position] = source
    return record(trace, leader, op, operands, {})


def _on_floats(trace: Any, op: Primitive, operands: Sequence[Any]) -> Numeric:
    """The node for a tracked op on `Value`s, entries of a `Tensor`, and constants."""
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
    node = _new(Tensor if is_entry else Value)
    node._fill(out, op, sources, values)
    if is_entry:
        node._current = ArrayStandIn(np.float64(out.value), out.term, trace)
    return node
