"""The one cache of traces, which outlives any function, model or optimizer.

It holds each trace without its variables, so it keeps none of those alive. A trace serves whatever
has the structure that it was made from; see capture/guards.py.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autograd.jit.replay import Replay

MAX_KEPT, MAX_BYTES = 128, 1 << 27  # of working memory and constants

# The most recently used first. Replaced as a whole, so that threads need no lock.
_kept: list[tuple[Hashable, Replay]] = []


def traces_of(family: Hashable) -> list[Replay]:
    return [trace for key, trace in _kept if key == family]


def keep(family: Hashable, trace: Replay) -> None:
    """Put an unbound trace first, and drop those that no longer fit."""
    global _kept
    if trace.bytes > MAX_BYTES or (_kept and _kept[0][1] is trace):
        return
    kept = [(family, trace), *(entry for entry in _kept if entry[1] is not trace)][:MAX_KEPT]
    while sum([each.bytes for _, each in kept]) > MAX_BYTES:
        kept.pop()
    _kept = kept


def clear() -> None:
    _kept.clear()
