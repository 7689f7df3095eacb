"""Between parameters as users write them, and the flat vector of those that a solver may move."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.inputs import as_array
from autograd.base.primitive import shape_of
from autograd.base.text import subscript
from autograd.base.tree import leaves_of, rebuilt, tree_map, with_items, with_paths
from optim.numerics.box import Box
from optim.numerics.linear_algebra import Array, Mask
from optim.second_order.derivatives import numbers_of


class Layout(NamedTuple):
    """`start` has floats and arrays in the structure of x0, and `free` says which entries move.

    `plans` has an item for each leaf: True if it moves, False if it is fixed, and else the order
    in which its moving entries, followed by all its starting ones, make it up.
    """

    start: Any
    free: Mask
    plans: tuple[Any, ...]

    def pieces(self, vector: Any) -> list[Any]:
        """The vector, cut up for the leaves that move."""
        pieces, at = [], 0
        for leaf, plan in zip(leaves_of(self.start), self.plans, strict=True):
            if plan is True and not shape_of(leaf):
                pieces.append(vector[at])
                at += 1
            elif plan is not False:
                size = leaf.size if plan is True else len(plan[0])
                piece = vector[at : at + size]
                pieces.append(piece.reshape(leaf.shape) if plan is True else piece)
                at += size
        return pieces

    def built(self, pieces: Sequence[Any]) -> Any:
        """The parameters as the function takes them. The pieces may be nodes."""
        remaining, leaves = iter(pieces), []
        for leaf, plan in zip(leaves_of(self.start), self.plans, strict=True):
            if plan is True or plan is False:
                leaves.append(next(remaining) if plan else leaf)
            else:
                leaves.append(np.concatenate([next(remaining), leaf.ravel()])[plan[1]])
        return rebuilt(self.start, leaves)

    def widened(self, vector: Array, fixed: Any = 0) -> Array:
        """An entry for every parameter, with `fixed` for those that do not move."""
        whole = np.zeros(len(self.free), vector.dtype)
        whole[:], whole[self.free] = fixed, vector
        return whole

    def shaped(self, whole: Array) -> Any:
        """An entry for every parameter, in the structure of x0."""
        leaves, at = [], 0
        for leaf in leaves_of(self.start):
            part = whole[at : (at := at + np.size(leaf))]
            leaves.append(part.reshape(leaf.shape) if shape_of(leaf) else part.item())
        return rebuilt(self.start, leaves)

    def placed(self, vector: Array) -> Any:
        """The parameters at a point, for the user to keep."""
        return self.shaped(self.widened(vector, flattened(self.start)))

    @property
    def vector(self) -> Array:
        return flattened(self.start)[self.free]

    @property
    def names(self) -> list[str]:
        """A name for each entry, such as `tau` or `w[0, 1]`."""
        return _names(self.start)


def flattened(tree: Any) -> Array:
    return np.concatenate(leaves_of(tree), axis=None, dtype=float)


def _names(tree: Any) -> list[str]:
    named = with_paths(tree, "", dotted=True)
    return [path + subscript(index) for path, x in named for index in np.ndindex(shape_of(x))]


def starting_values(x0: Any) -> Any:
    """Floats and arrays in the structure of `x0`. A list of numbers, or of lists, is one array."""
    if isinstance(x0, dict):
        return {name: starting_values(item) for name, item in x0.items()}
    if isinstance(x0, list | tuple) and (hasattr(x0, "_fields") or not _is_table(x0)):
        return with_items(x0, [starting_values(item) for item in x0])
    start = as_array(tree_map(numbers_of, x0)).astype(float)
    if not (start.size and np.isfinite(start).all()):
        raise ValueError(f"x0 must hold at least one number and no inf or NaN, but got {x0!r:.60}")
    return start if start.ndim else float(start)


def _is_table(items: Sequence[Any]) -> bool:
    if all(isinstance(item, list | tuple) for item in items):
        return len(set(map(len, items))) <= 1 and all(map(_is_table, items))
    return not any(isinstance(item, list | tuple | dict) or shape_of(item) for item in items)


def _chosen(names: list[str], key: Any, setting: str) -> Mask:
    """The entries that a name, such as `w` or `w[2]`, or a position stands for."""
    if isinstance(key, str):
        found = [name == key or name.startswith((f"{key}[", f"{key}.")) for name in names]
    elif isinstance(key, int | np.integer) and not isinstance(key, bool):
        found = [key in (place, place - len(names)) for place in range(len(names))]
    else:
        raise TypeError(f"{setting} takes names or positions of parameters, but got {key!r}")
    if not any(found):
        known = ", ".join(names[:12]) + ", …" * (len(names) > 12)
        raise ValueError(f"{setting} names {key!r}, but the parameters are {known}")
    return np.array(found)


def _limit(given: Any, size: int, unlimited: float) -> Array:
    """One side's bounds for `size` entries, where None stands for no bound."""
    limits = flattened(tree_map(lambda x: unlimited if x is None else x, given))
    if limits.size not in (1, size) or np.isnan(limits).any():
        raise ValueError(
            f"bounds must be (lower, upper), each one number or {size} of them and no NaN, or a "
            f"dict of such pairs by name, but one side is {given!r:.60}"
        )
    return limits * np.ones(size)


def limits_of(start: Any, bounds: Any, as_pairs: bool = False) -> Box:
    """A bound for every entry. SciPy gives `minimize` a pair for each, and the fits two sides."""
    if bounds is None:
        return Box()
    size = flattened(start).size
    lower, upper = np.full(size, -np.inf), np.full(size, np.inf)
    if isinstance(bounds, Mapping):
        names = _names(start)
        parts = [(_chosen(names, key, "bounds"), pair) for key, pair in bounds.items()]
    elif hasattr(bounds, "lb"):  # SciPy's Bounds
        parts = [(lower < upper, (bounds.lb, bounds.ub))]
    elif as_pairs:
        if not all(np.shape(pair) == (2,) for pair in bounds) or len(bounds) not in (1, size):
            raise ValueError(
                f"bounds must be a (lower, upper) pair for each of the {size} parameters, or a "
                f"dict of pairs by name, but got {bounds!r:.60}"
            )
        parts = [(lower < upper, list(zip(*bounds, strict=True)))]
    else:
        parts = [(lower < upper, bounds)]
    for chosen, pair in parts:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"bounds must be (lower, upper), but got {pair!r:.60}")
        sides = (leaves_of(x, start) if isinstance(x, dict) else x for x in pair)
        lower[chosen] = _limit(next(sides), chosen.sum(), -np.inf)
        upper[chosen] = _limit(next(sides), chosen.sum(), np.inf)
    if (lower > upper).any():
        name = _names(start)[place := int(np.argmax(lower > upper))]
        raise ValueError(
            f"the lower bound of {name}, {lower[place]:g}, is above its upper one, {upper[place]:g}"
        )
    return Box(lower, upper) if np.isfinite([lower, upper]).any() else Box()


def laid_out(start: Any, limits: Box, fixed: Any = (), clip: bool = False) -> tuple[Layout, Box]:
    """The layout, and the bounds of the entries that move. Equal bounds fix an entry too."""
    whole = flattened(start)
    layout = Layout(start, np.ones(whole.size, bool), (True,) * len(leaves_of(start)))
    if isinstance(fixed, Mapping):
        for key, value in fixed.items():
            whole[_chosen(layout.names, key, "fixed")] = flattened(starting_values(value))
    for key in [fixed] if isinstance(fixed, str | int) else fixed:
        layout.free[_chosen(layout.names, key, "fixed")] = False
    free = layout.free
    if limits.lower is not None:
        inside = limits.trial(whole, 0 * whole)
        if not clip and (outside := free & (inside != whole)).any():
            place = int(np.argmax(outside))
            raise ValueError(
                f"{layout.names[place]} starts at {whole[place]:g}, beyond its bound of "
                f"{inside[place]:g}; start it within its bounds"
            )
        whole = np.where(free, inside, whole)
        free &= limits.lower != limits.upper
        limits = Box(*(side[free] for side in limits))  # type: ignore[index]
    elif free.all():
        return layout, limits
    if not free.any():
        raise ValueError("every parameter is fixed, so there is nothing to solve for")
    plans = tuple(map(_plan, leaves_of(layout.shaped(free))))  # type: ignore[arg-type]
    return Layout(layout.shaped(whole), free, plans), limits


def _plan(free: Any) -> Any:
    if np.all(free) or not np.any(free):
        return bool(np.all(free))
    moving = np.flatnonzero(free)
    order = len(moving) + np.arange(free.size)
    order[moving] = range(len(moving))
    return moving, order.reshape(free.shape)
