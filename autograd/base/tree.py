"""Nested lists, tuples and dicts, treated as a flat list of their leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any


def tree_map(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same structure with `function` applied to every leaf, in order."""
    if isinstance(tree, dict):
        return {key: tree_map(function, item) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        items = [tree_map(function, item) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return function(tree)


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
