"""The fine print of recording an op: which numbers a node may keep, and ops with several results.

The graph shares arrays freely and never writes to them. So it takes a snapshot of any array that
the user can reach, and changing data after the forward pass cannot change a gradient.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from autograd.base.inputs import as_array
from autograd.base.mode import Mode, current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import FLOAT, Numeric, Symbolic, dtype_of
from autograd.graph.assignment.versions import enlist
from autograd.graph.fields import Fields
from autograd.graph.notes import note
from autograd.ops.elementwise import detach

MANY = -1  # in place of a serial number: several tracked nodes
EMPTY = np.empty(0)
_snapshots: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def snapshot(array: Any) -> Any:
    """A copy for the graph to keep. A large array that is used again, unchanged, shares one."""
    if array.size <= 2048:
        return array.copy()
    copy = _snapshots.get(id(array))
    bits = f"u{array.itemsize}"  # compared as bits, so that NaN equals NaN and 0 is not −0
    if (
        copy is None
        or copy.dtype != array.dtype
        or not np.array_equal(copy.view(bits), array.view(bits))
    ):
        copy = _snapshots[id(array)] = array.copy()
    return copy


def as_constant(x: Any) -> Numeric:
    """An operand that is no node of the graph, as the number that the op sees."""
    if type(x) is ndarray:
        return x if x.dtype is FLOAT else as_array(x)
    if isinstance(x, Symbolic):
        return x._frozen()
    if type(x) is bool or type(x) is np.bool_:
        return bool(x)
    # Like a float, an int or a NumPy scalar does not change a Tensor's precision.
    return float(x if type(x) is int else as_array(x))


def unshared(
    op: Primitive, out: Numeric, values: list[Any], lent: list[int], keep: bool
) -> Numeric:
    """The op's result, safe from writes to its `lent` inputs. To `keep` those, snapshot them."""
    if type(out) is ndarray and (out.base is not None or out is values[lent[0]]):
        out = out.copy("K")  # it may be a view
    for position in lent if keep else ():
        # x[i] in a loop must not copy all of x each time, and its rule needs only the shape.
        if position or not (op.moves and np.size(out) * 16 < values[0].size):
            values[position] = snapshot(values[position])
    return out


def origin_of(operands: Iterable[Any]) -> int | None:
    """The serial number of the tracked node that these come from inside `no_grad()`, if any."""
    found = None
    for x in operands:
        if x is not None and (origin := x._serial if x.requires_grad else x._origin):
            found = origin if found is None or found == origin else MANY
    return found


def finish(node: Any, op: Primitive, operands: Sequence[Numeric], mode: Mode) -> Numeric:
    """Tell its inputs and any watcher about a new result, and split it if it is several."""
    if node.requires_grad:
        enlist(node)
    elif op is detach:
        if operands[0].op is None and operands[0].requires_grad:
            note(node, detached=True)
    elif not mode.recording and op.rules:
        node._origin = origin_of(x for x in operands if isinstance(x, Fields))
    if is_several := type(node.out) is tuple:
        node._current = EMPTY
    if mode.on_node is not None and not node._level:
        mode.on_node(node)
    return parts_of(node) if is_several else node


class Parts(tuple[Any, ...]):
    """The gradient of an op's several results, with None for one that has received nothing."""

    shape, dtype = EMPTY.shape, EMPTY.dtype

    def __add__(self, other: Any) -> Parts:
        pairs = zip(self, other, strict=True)
        return Parts(a if b is None else b if a is None else a + b for a, b in pairs)


def _part_rule(g: Numeric, out: Numeric, whole: Any, place: int, count: int) -> Parts:
    return Parts(g if i == place else None for i in range(count))


# An op with several results is one node with no data, and each result a `part` of that node.
part = Primitive(
    "part", NotImplemented, _part_rule, written=lambda _, place, count: f"{{0}}[{place}]"
)


def parts_of(whole: Any) -> tuple[Numeric, ...]:
    def one(place: int, out: Numeric) -> Numeric:
        if dtype_of(out).kind != "f" or type(out) in (bool, int):
            return out
        record = (part, (whole,), (EMPTY,), {"place": place, "count": len(whole.out)})
        node = whole._new(out)
        node._fill(out, *(record if whole.requires_grad else ()))
        return finish(node, part, (), current_mode())

    return tuple(one(place, out) for place, out in enumerate(whole.out))
