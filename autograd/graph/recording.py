"""The fine print of recording an op: which numbers a node may keep, and ops with several results.

The graph shares arrays freely and never writes to them. So it takes a snapshot of any array that
the user can reach, and changing data after the forward pass cannot change a gradient.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.hooks import read
from autograd.base.inputs import as_array, keeping_integers
from autograd.base.mode import current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import FLOAT, Numeric, Symbolic, dtype_of
from autograd.graph.fields import Fields, note, noted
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


def sources_among(operands: Sequence[Any], node: Any) -> list[Any]:
    """The operands that are nodes of the same graph as this one, with None for the others."""
    return [x if isinstance(x, Fields) and x._level == node._level else None for x in operands]


def needs_gradient(op: Primitive, sources: Sequence[Any]) -> bool:
    """Whether a gradient can flow back from the op's result. Inside `no_grad` none does."""
    return current_mode().recording and any(
        source is not None and source.requires_grad and op.has_rule(position)
        for position, source in enumerate(sources)
    )


def evaluate(
    op: Primitive, operands: Sequence[Any], sources: list[Any], params: Any, tracked: bool
) -> tuple[Numeric, tuple[Any, ...]]:
    """The op's result, and the numbers of its inputs. Only a `tracked` result keeps those."""
    values: list[Any] = []
    borrowed = []  # the places of arrays that the user could still write to
    # x.astype(int) gives an untracked node of integers, to which 1 is an integer too.
    for place, x in enumerate(operands if tracked else keeping_integers(operands)):
        if (source := sources[place]) is not None:
            x = read(source, "_current")
            if type(x) is np.ndarray and x is source._lent_current:
                borrowed.append(place)
            if tracked and not op.has_rule(place):
                sources[place] = None
        elif type(x) is np.ndarray:
            x = x if x.dtype is FLOAT else as_array(x)
            borrowed.append(place)
        elif isinstance(x, Symbolic):
            x = x._frozen()
        elif type(x) is not float and type(x) is not bool:
            # Like a float, an int or a NumPy scalar does not change a Tensor's precision.
            x = x.item() if type(x) is np.bool_ else float(x if type(x) is int else as_array(x))
        values.append(x)
    out = op(*values, **params)
    if (
        borrowed
        and type(out) is np.ndarray
        and (out.base is not None or out is values[borrowed[0]])
    ):
        out = out.copy()  # it may be a view
    for place in borrowed if tracked else ():
        # x[i] in a loop must not copy all of x each time, and its rule needs only the shape.
        if place or not (op.moves and np.size(out) * 16 < values[0].size):
            values[place] = snapshot(values[place])
    return out, tuple(values)


def finish(node: Any, op: Primitive, sources: Sequence[Any]) -> Numeric:
    """Tell the watchers about a new result, and split it if it is several."""
    mode = current_mode()
    if type(node.out) is tuple:
        node._current = EMPTY
        if mode.on_node is not None and not node._level:
            mode.on_node(node)
        return parts_of(node)
    if op is detach and sources[0].op is None and sources[0].requires_grad:
        note(node, detached=True)
    elif not mode.recording and op.rules:  # for updates.py: the tracked node that it comes from
        origins = {
            x._serial if x.requires_grad else noted(x, "origin") for x in sources if x is not None
        } - {None}
        if origins:
            note(node, origin=origins.pop() if len(origins) == 1 else MANY)
    if mode.on_node is not None and not node._level:
        mode.on_node(node)
    return node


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
        return finish(whole._result(out, *record[: 4 * whole.requires_grad]), part, ())

    return tuple(one(place, out) for place, out in enumerate(whole.out))
