"""Keep the graph true when an array is assigned to.

After `y[i] = v` the object y is a new node. The node that it was moves to an object of its own, and
the *consumers* that were computed from it are pointed there. So an array knows its consumers,
without keeping them alive, and the walk never meets an assignment.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from functools import partial
from typing import Any


def enlist(consumer: Any) -> None:
    """Tell those of its `sources` that could be assigned to about this consumer."""
    key = id(consumer)
    for source in consumer.sources:
        if source is not None and (consumers := source._consumers) is not None:
            # A consumer that dies is forgotten. Most arrays have just one, which need not be.
            forget = partial(consumers.pop, key) if consumers else None
            consumers[key] = weakref.ref(consumer, forget)


def hand_over(node: Any, successor: Any) -> None:
    """Put `successor` in the place that `node` has in the graph."""
    for source in node.sources:
        if source is not None and source._consumers:
            source._consumers.pop(id(node), None)
    enlist(successor)
    redirect(node, successor)
    successor._consumers, node._consumers = node._consumers, {}


def redirect(node: Any, successor: Any) -> None:
    """Have what was computed from `node` count as computed from `successor`."""
    for reference in list(node._consumers.values()):
        if (consumer := reference()) is not None:
            consumer.sources = tuple([successor if x is node else x for x in consumer.sources])


class Pinned:
    """Holds nodes as they are now, in `sources`, whatever is later assigned to them."""

    def __init__(self, nodes: Iterable[Any]) -> None:
        self.sources = tuple(nodes)
        enlist(self)
