"""Which module each node belongs to, from the notes that module calls leave on their results."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from autograd.graph.calls import calls_of
from autograd.graph.node import Node


@dataclass(eq=False)
class ModuleGroup:
    """A module in the picture. All its calls share one group, as they share its parameters.

    A loop and its turns are groups with no owner.
    """

    owner: Any
    outer: tuple[ModuleGroup, ...]  # the groups around this one, outermost first
    path: str = ""
    calls: int = 0
    results: list[Node] = field(default_factory=list)

    @property
    def chain(self) -> tuple[ModuleGroup, ...]:
        return (*self.outer, self)

    @property
    def kind(self) -> str:
        return "" if self.owner is None else type(self.owner).__name__


def find_homes(inner: Sequence[Node]) -> tuple[dict[Node, ModuleGroup], list[ModuleGroup]]:
    """The innermost group of each node that has one, and all groups. `inner` is oldest first."""
    calls: dict[tuple[int, int], tuple[Any, list[Node]]] = {}
    for node in inner:
        if node._call is not None:
            for owner, start in calls_of(node):
                calls.setdefault((start, id(owner)), (owner, []))[1].append(node)
    waiting = sorted(calls, reverse=True)

    groups: dict[tuple[Any, ...], ModuleGroup] = {}
    parameters: dict[int, list[Node]] = {}
    homes: dict[Node, ModuleGroup] = {}
    # The calls under way: last serial number, group, and how often it has called each module.
    stack: list[tuple[float, ModuleGroup | None, Counter[int]]] = [(math.inf, None, Counter())]
    for node in inner if calls else ():
        while stack[-1][0] < node._serial:
            stack.pop()
        while waiting and waiting[-1][0] < node._serial:
            owner, results = calls[waiting.pop()]
            _, parent, called = stack[-1]
            if id(owner) not in parameters:
                parameters[id(owner)] = [p for _, p in owner.named_parameters()]
            # One Tanh used after each layer is a new box each time, or the picture would loop.
            called[id(owner)] += parent is not None and not parameters[id(owner)]
            key = (parent, id(owner), called[id(owner)])
            if key not in groups:
                groups[key] = ModuleGroup(owner, parent.chain if parent else ())
            groups[key].calls += 1
            groups[key].results += results
            stack.append((results[-1]._serial, groups[key], Counter()))
        if (home := stack[-1][1]) is not None:
            homes[node] = home
    for group in sorted(groups.values(), key=lambda group: len(group.outer)):
        homes.update((p, group) for p in parameters[id(group.owner)] if p.op is None)
    return homes, list(groups.values())
