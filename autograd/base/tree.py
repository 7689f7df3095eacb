"""Nested lists, tuples and dicts: their leaves, the leaves' names, and their places in a vector."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def tree_map(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same structure with `function` applied to every leaf, in order."""
    if isinstance(tree, dict):
        return {key: tree_map(function, item) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        return with_items(tree, [tree_map(function, item) for item in tree])
    return function(tree)


def with_items(branch: Any, items: list[Any]) -> Any:
    """A list, tuple or named tuple of the same class as `branch`."""
    return type(branch)(*items) if hasattr(branch, "_fields") else type(branch)(items)


def items_of(branch: Any) -> Iterable[tuple[Any, Any]]:
    """Each item with its key, or with its place in a sequence."""
    return branch.items() if isinstance(branch, dict) else enumerate(branch)


def leaves_of(tree: Any, like: Any = None) -> list[Any]:
    """The leaves in order. With `like`, the parts of `tree` that stand where its leaves do."""
    like = tree if like is None else like
    if isinstance(like, dict):
        if not isinstance(tree, dict) or tree.keys() != like.keys():
            raise ValueError(f"expected a dict with the keys {list(like)}, but got {tree!r:.60}")
        return [leaf for key in like for leaf in leaves_of(tree[key], like[key])]
    if isinstance(like, list | tuple):
        if not hasattr(tree, "__len__") or len(tree) != len(like):
            raise ValueError(f"expected {len(like)} items, but got {tree!r:.60}")
        return [leaf for pair in zip(tree, like, strict=True) for leaf in leaves_of(*pair)]
    return [tree]


def rebuilt(tree: Any, leaves: Iterable[Any]) -> Any:
    """The structure of `tree` with other leaves."""
    remaining = iter(leaves)
    return tree_map(lambda _: next(remaining), tree)


def with_paths(tree: Any, path: str, dotted: bool = False) -> Iterator[tuple[str, Any]]:
    """Each leaf with the way to it. Without a `path`, a sequence or a single leaf is called x.

    >>> tree = {"w": [1.0, 2.0]}
    >>> dict(with_paths(tree, "p")), dict(with_paths(tree, "", dotted=True))
    ({"p['w'][0]": 1.0, "p['w'][1]": 2.0}, {'w[0]': 1.0, 'w[1]': 2.0})
    """
    if dotted and (isinstance(tree, dict) or hasattr(tree, "_fields")):
        for key, item in items_of(tree if isinstance(tree, dict) else tree._asdict()):
            yield from with_paths(item, f"{path}.{key}" if path else str(key), dotted)
    elif isinstance(tree, dict | list | tuple):
        for key, item in items_of(tree):
            yield from with_paths(item, f"{path or 'x'}[{key!r}]", dotted)
    else:
        yield path or "x", tree


def slices_of(sizes: Iterable[int]) -> list[slice]:
    """Where parts of these sizes lie in the vector that has them end to end.

    >>> slices_of([2, 3])
    [slice(0, 2, None), slice(2, 5, None)]
    """
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
