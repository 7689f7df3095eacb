"""Which module made which nodes, so that a picture can put a box around them.

Serial numbers make this nearly free: a call made all the nodes from its first serial number up to
its result, so only the result needs a note.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from autograd.graph.node import Node


class Call(NamedTuple):
    """One call of `owner`, which made the nodes with serial numbers from `start` onwards."""

    owner: Any
    start: int


def note_call(owner: Any, start: int, result: Any) -> None:
    """Note on the result, or on each node of a list, that `owner` computed it since `start`."""
    if isinstance(result, Node):
        if result._serial > start and result.op is not None:
            result._call = (owner, start, result._call)
    elif type(result) is list:
        for item in result:
            note_call(owner, start, item)


def calls_of(node: Node) -> list[Call]:
    """The calls that returned this node, outermost first."""
    calls, note = [], node._call
    while note is not None:
        calls.append(Call(*note[:2]))
        note = note[2]
    return calls
