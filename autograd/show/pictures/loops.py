"""Find a loop that carries a state, as a recurrent network does, and give each turn a group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.primitive import shape_of
from autograd.graph.node import Node
from autograd.show.pictures.modules import ModuleGroup

_FEWEST_TURNS = 4
_MOST_TURNS = 12  # beyond which those in the middle share a group
_PERIODS_TRIED = 100


def group_turns(inner: Sequence[Node], homes: dict[Node, ModuleGroup]) -> list[ModuleGroup]:
    """Move the ops of a loop into new groups in `homes`. Returns the loop's, then the turns'.

    A module that each turn calls keeps only its parameters, or time would run through it in rings.
    """
    turns = _repeats(inner, homes)
    state = _state(*turns[1:3]) if len(turns) >= _FEWEST_TURNS else None
    if state is None:
        return []
    chains = [homes[node].chain if node in homes else () for node in (turns[0][0], turns[-1][-1])]
    outer = tuple(group for group in chains[0] if group in chains[1] and group.calls == 1)
    loop = ModuleGroup(None, outer, f"{len(turns):,} steps", 1, [turns[-1][state]])
    spans = [(count, count) for count in range(1, len(turns) + 1)]
    if len(turns) > _MOST_TURNS:
        spans[3:-3] = [(4, len(turns) - 3)]
    groups = [loop]
    for first, last in spans:
        title = f"step {first:,}" if first == last else f"steps {first:,} to {last:,}"
        groups.append(ModuleGroup(None, loop.chain, title, 1, [turns[last - 1][state]]))
        homes.update((node, groups[-1]) for turn in turns[first - 1 : last] for node in turn)
    return groups


def _repeats(inner: Sequence[Node], homes: dict[Node, ModuleGroup]) -> list[Sequence[Node]]:
    """The longest stretch around the middle in which the same ops repeat, cut into its turns."""
    codes: dict[Any, int] = {}
    jobs = ((x.op, id(homes[x].owner) if x in homes else 0, shape_of(x)) for x in inner)
    ops = np.array([codes.setdefault(job, len(codes)) for job in jobs])
    middle, best = len(ops) // 2, (0, 0, 0)
    for period in (np.flatnonzero(ops[middle + 1 :] == ops[middle : middle + 1]) + 1)[
        :_PERIODS_TRIED
    ]:
        breaks = np.flatnonzero(ops[period:] != ops[:-period])
        start = breaks[breaks < middle].max(initial=-1) + 1
        end = breaks[breaks > middle].min(initial=len(ops) - period) + period
        if end - start > best[1] - best[0] and end - start >= _FEWEST_TURNS * period:
            best = (start, end, period)
    start, end, period = best
    if not period:
        return []
    # Ops around the loop may look like a part of a turn. The fewest results cross a true cut.
    cuts = [start + (end - start) % period, start]
    start = min(
        cuts, key=lambda cut: len(_carried(*(inner[cut + n * period :][:period] for n in (0, 1))))
    )
    return [inner[at : at + period] for at in range(start, end - period + 1, period)]


def _carried(turn: Sequence[Node], following: Sequence[Node]) -> list[int]:
    read = {source for node in following for source in node.sources}
    return [place for place, node in enumerate(turn) if node in read]


def _state(turn: Sequence[Node], following: Sequence[Node]) -> int | None:
    """The place of a result that the next turn works on. A running total is only added to."""
    for place in reversed(_carried(turn, following)):
        reached = {turn[place]}
        for node in following:
            if not reached.isdisjoint(node.sources):
                reached.add(node)
        if following[place] in reached and len({node.op for node in reached}) > 1:
            return place
    return None
