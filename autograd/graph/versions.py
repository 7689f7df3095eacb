"""Earlier versions of an array that was assigned to.

After `y[i] = v` the object y is a new node, but the nodes computed from the old one still point to
it. Such an edge shows, since its source is younger than its consumer. Before a graph is sorted,
it is led to the version that the consumer saw.
"""

from __future__ import annotations

import bisect
import weakref
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from autograd.base.hooks import next_serial

# The living nodes that have earlier versions. While there is none, nothing here runs.
REASSIGNED: dict[int, weakref.ref[Any]] = {}


def keep_version(node: Any, old: Any) -> None:
    if (key := id(node)) not in REASSIGNED:
        REASSIGNED[key] = weakref.ref(node, lambda _: REASSIGNED.pop(key))
    node._ties.versions.append(old)
    node._serial = next_serial()


def first_version(node: Any) -> Any:
    return node._ties.versions[0] if id(node) in REASSIGNED else node


def seen_by(consumer: Any, source: Any) -> Any:
    if source is None or source._serial < consumer._serial:
        return source
    versions = source._ties.versions
    return versions[bisect.bisect(versions, consumer._serial, key=attrgetter("_serial")) - 1]


def mend_edges(roots: Sequence[Any], since: int) -> None:
    found, seen = list(roots), {None, *roots}
    for node in found:
        if node.op is not None and node._serial >= since:
            node.sources = tuple([seen_by(node, source) for source in node.sources])
            found += [source for source in dict.fromkeys(node.sources) if source not in seen]
            seen.update(node.sources)
