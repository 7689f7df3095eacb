"""Decide which nodes share a box, so that a graph of any size fits on a page.

A folding gives every node a key, and nodes with equal keys share a box. The key of a node that
stays in view is the node itself, and that of a folded module its `ModuleGroup`. Ever coarser
foldings are tried until one is small enough.
"""

from __future__ import annotations

import functools
import graphlib
import math
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any, NamedTuple

from autograd.graph.node import Node
from autograd.show.pictures.graph import NamedGraph
from autograd.show.pictures.modules import ModuleGroup

Keys = dict[Any, Hashable]
Rule = Callable[[Node, Keys], Hashable]
ARROWS_PER_BOX = 2
_MOST_STRETCHES = 6  # as each may have an arrow to every later one


class Folding(NamedTuple):
    keys: Keys
    links: dict[tuple[Hashable, Hashable], None]  # (from, to), as an ordered set
    how: str  # in words; empty if nothing was folded beyond what was asked


def fold(
    graph: NamedGraph, depth: int | None, limit: float, kept: Collection[Node] = ()
) -> Folding:
    """The finest folding with at most `limit` boxes. It leaves the nodes in `kept` in view."""
    for level, rule, how in _candidates(graph, depth, limit):
        closed = _closed(graph, level)
        turns = graph.loop[1:]
        if (
            sum(home in turns for home in graph.homes.values()) > limit / 3
            and turns[0] not in closed
        ):
            closed |= {turn: turn for turn in turns}
            how = " and ".join(filter(None, (how, "each step of a loop is one box")))
        keys = _assign(graph, closed, rule, limit, kept if how else ())
        untried = {group for group in closed.values() if group.owner is not None}
        while keys is not None and len(set(keys.values())) <= limit:
            links = _links(graph, keys)
            if not (cycle := _cycle(links)) and len(links) <= ARROWS_PER_BOX * limit:
                return Folding(keys, links, how)
            if not (modules := [key for key in cycle if key in untried]):
                break
            untried.remove(modules[0])
            keys |= _unrolled(graph, keys, modules[0])
    keys = _stretches(graph, min(max(int(limit) // 5, 1), _MOST_STRETCHES), kept)
    return Folding(keys, _links(graph, keys), "ops that ran one after another share a box")


def _cycle(links: Collection[tuple[Hashable, Hashable]]) -> list[Any]:
    """The keys on some cycle, if there is one."""
    order = graphlib.TopologicalSorter[int]()
    places: dict[Hashable, int] = {}  # since == on nodes compares their numbers
    for link in links:
        order.add(*(places.setdefault(key, len(places)) for key in link))
    try:
        order.prepare()
    except graphlib.CycleError as error:
        return [key for key, place in places.items() if place in error.args[1]]
    return []


def _unrolled(graph: NamedGraph, keys: Keys, group: ModuleGroup) -> Keys:
    """New keys for a closed module that reads its own results: a box for each pass through it.

    Its parameters stand apart, or an arrow from the first pass would seem to carry its result.
    """
    passes: dict[Node, int] = {}  # the most times that a path to the node has entered the module
    members: dict[int, dict[Node, None]] = {}
    unrolled: Keys = {}
    for node in graph.nodes:
        is_in, sources = keys[node] is group, (x for x in node.sources if x is not None)
        entered = (passes[x] + (is_in and keys[x] is not group) for x in sources)
        passes[node] = max([is_in, *entered])
        if is_in and node.op is None:
            unrolled[node] = Merged((None, *group.outer)[-1], graph.kind(node))
        elif is_in:
            members.setdefault(passes[node], {})[node] = None
    for count, nodes in members.items():
        results = [x for x in group.results if x in nodes]
        calls = math.ceil(group.calls * len(results) / len(group.results)) or 1
        path, results = f"{group.path or group.kind}#{count:d}", results or [*nodes][-1:]
        unrolled |= dict.fromkeys(
            nodes, ModuleGroup(group.owner, group.outer, path, calls, results)
        )
    return unrolled if len(members) > 1 else {}


def _stretches(graph: NamedGraph, count: int, kept: Collection[Node]) -> Keys:
    """The last `count` ops, and before them as many stretches of time. No arrow can lead back."""
    shown, cuts = {*graph.inner[-count:], *kept}, 0
    keys: Keys = {x: x if x in shown else Merged(None, graph.kind(x)) for x in graph.leaves}
    for place, node in enumerate(graph.inner):
        cuts += node in shown
        keys[node] = node if node in shown else (cuts, place * count // len(graph.inner))
    return keys


def _candidates(
    graph: NamedGraph, depth: int | None, limit: float
) -> Iterator[tuple[int | None, Rule, str]]:
    deepest = max((len(group.outer) for group in graph.groups), default=-1)
    first = deepest if depth is None else min(deepest, depth - 1)
    # Depth 0 hides a whole model in one box, so it comes only after merging has been tried.
    rounds: list[list[int | None]] = [[depth, *range(first, 0, -1)], [0] if first >= 0 else []]
    named = [leaf for leaf in graph.leaves if leaf in graph.names and leaf not in graph.homes]
    own = set(named if len(named) <= limit / 5 else ())
    rules: list[tuple[Rule, str]] = [
        (lambda node, keys: node, ""),
        (functools.partial(_alike, graph, own), "repeated ops share a box"),
        (functools.partial(_same_op, graph, own), "ops of one kind share a box"),
    ]
    for levels in rounds:
        for rule, merged in rules:
            for level in levels:
                closed = "" if level == depth else f"modules are closed at depth {level}"
                yield level, rule, " and ".join(filter(None, (closed, merged)))


def _closed(graph: NamedGraph, depth: int | None) -> dict[ModuleGroup | None, ModuleGroup]:
    """For each group that is out of view, the one whose box stands for it."""
    groups = () if depth is None else graph.groups + graph.loop
    return {group: group.chain[depth or 0] for group in groups if len(group.outer) >= (depth or 0)}


def _assign(
    graph: NamedGraph,
    closed: dict[Any, ModuleGroup],
    rule: Rule,
    limit: float,
    kept: Collection[Node],
) -> Keys | None:
    """The key of every node, or None as soon as there are too many different ones."""
    keys: Keys = {}
    distinct: set[Hashable] = set()
    outputs = set(graph.roots if len(graph.roots) <= limit / 2 else ())
    for node in graph.nodes:
        key: Hashable = node if node in kept else closed.get(graph.homes.get(node))
        if key is None:
            key = node if node in outputs else rule(node, keys)
        keys[node] = key
        distinct.add(key)
        if len(distinct) > limit:
            return None
    return keys


class Merged(NamedTuple):
    """The key of nodes that do the same job."""

    home: ModuleGroup | None
    job: Any  # an op, or a kind of leaf
    inputs: frozenset[Hashable] = frozenset()


def _same_op(graph: NamedGraph, own: Collection[Node], node: Node, keys: Keys) -> Hashable:
    return node if node in own else Merged(graph.homes.get(node), node.op or graph.kind(node))


def _alike(graph: NamedGraph, own: Collection[Node], node: Node, keys: Keys) -> Hashable:
    """The same op on the same boxes, as for each sample of a loss. A running total is one box."""
    if node.op is None:
        return _same_op(graph, own, node, keys)
    home, inputs = graph.homes.get(node), frozenset(map(keys.get, node.sources))
    for key in inputs:
        if type(key) is Merged and key.job is node.op and key.home is home:
            return key
    return Merged(home, node.op, frozenset(map(hash, inputs)))


def _links(graph: NamedGraph, keys: Keys) -> dict[tuple[Hashable, Hashable], None]:
    feeding: dict[Hashable, dict[Hashable, None]] = {}
    first: dict[Hashable, Hashable] = {}  # of equal keys, so that `is` can compare them
    keys = {node: first.setdefault(key, key) for node, key in keys.items()}
    for node in graph.inner:
        feeding.setdefault(keys[node], {}).update(dict.fromkeys(map(keys.get, node.sources)))
    return {
        (tail, head): None
        for head, tails in feeding.items()
        for tail in tails
        if tail is not None and tail is not head
    }
