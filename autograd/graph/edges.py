"""One step of the backward walk: from a node's gradient to a share for each of its inputs."""

from __future__ import annotations

import functools
import math
from collections.abc import Container, Iterable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.base.primitive import Numeric, Symbolic, shape_of
from autograd.graph.pieces import Piece, is_small_piece
from autograd.graph.selection import Selected
from autograd.ops import logic
from autograd.ops.indexing import take
from autograd.ops.kernels import sum_of_squares, total
from autograd.ops.reductions import summed
from autograd.ops.shapes import Shape, cast, leading, reshaped, to_scalar

if TYPE_CHECKING:
    from autograd.graph.node import Node

_selects = attrgetter("op.selects")


class Edges:
    """Runs a node's rules and fits each result to its input. Made anew for every pass.

    In a `careful` pass every gradient is a `Selected`.
    """

    __slots__ = ("as_nodes", "careful", "direct", "is_plain", "wanted")

    def __init__(self, wanted: Container[Node] | None, as_nodes: bool, careful: bool) -> None:
        self.wanted, self.as_nodes, self.careful = wanted, as_nodes, careful
        self.is_plain = type(self) is Edges and not careful  # nothing else has a say
        self.direct = self.is_plain and not as_nodes

    def send(self, node: Any, g: Numeric) -> Iterable[tuple[Node | None, Numeric]]:
        """(input, share of g) for the inputs that need a gradient."""
        op, wanted = node.op, self.wanted
        sources, values, params = node.record
        if op is take and self.is_plain and len(values) == 2 and is_small_piece(*values):
            is_needed = sources[0].requires_grad and (wanted is None or sources[0] in wanted)
            if is_needed and shape_of(g) == shape_of(values[0]):
                return [(sources[0], Piece(g, params["key"], values[1].shape))]
        if (
            self.direct
            and not op.variadic
            and getattr(g, "shape", 0) == getattr(values[0], "shape", 1)
        ):
            if node._warm and (compiled := node._warm.send(node, g, wanted)) is not None:
                return compiled  # type: ignore[no-any-return]
            # The lines below, for an array's own gradient: most shares fit as they are.
            pairs: list[tuple[Node | None, Numeric]] = []
            for source, rule, value in zip(sources, op.rules, values[1:]):  # noqa: B905
                if source is None or rule is None or not source.requires_grad:
                    continue
                if wanted is None or source in wanted:
                    share = rule(g, *values, **params) if params else rule(g, *values)
                    fits = type(share) is type(value) is np.ndarray and share.dtype is value.dtype
                    if not fits:
                        share = self.fit(share, value, ())
                    elif share.shape != value.shape:
                        share = unbroadcast(share, value.shape)
                    pairs.append((source, share))
            return pairs
        arguments = [node, *map(_unchanged, sources, values[1:])] if self.as_nodes else values
        lead = leading(g, values[0])
        # A variadic op gives all its shares at once. Any other has a rule, or None, for each.
        shares = op.rules[0](g, *arguments, **params) if op.variadic else op.rules
        pairs = []
        for position, share in enumerate(shares):
            source = sources[position]
            if source is None or share is None or not source.requires_grad:
                continue
            if wanted is None or source in wanted:
                if not op.variadic:
                    share = self.share(node, position, g, arguments, params)
                pairs.append((source, self.fit(share, values[position + 1], lead)))
        return pairs

    def share(
        self, node: Any, position: int, g: Numeric, arguments: Sequence[Any], params: dict[str, Any]
    ) -> Numeric:
        """What the rule for one input returns: g · ∂out/∂input, still in broadcast shape."""
        if self.careful and not self.as_nodes and type(arguments[0]) is float:
            # 1 / 0 is inf for NumPy's floats.
            arguments = [x if type(x) is np.ndarray else np.float64(x) for x in arguments]
        return node.op.rules[position](g, *arguments, **params)

    def fit(self, share: Numeric, value: Any, lead: Shape) -> Numeric:
        """Give a share the shape and precision of the input `value` that it is for."""
        shape = lead + shape_of(value)
        if shape_of(share) != shape:
            share = unbroadcast(share, shape, len(lead))
        if type(value) is float and not lead:
            inner = share.value if type(share) is Selected else share
            is_scalar = type(inner._data if isinstance(inner, Symbolic) else inner) is float  # type: ignore[attr-defined]
            return share if is_scalar else to_scalar(share)
        dtype = getattr(value, "dtype", np.float64)
        return (
            share if getattr(share, "dtype", None) == dtype else cast(share, dtype=np.dtype(dtype))
        )


def unbroadcast(share: Numeric, shape: Shape, kept: int = 0) -> Numeric:
    """Sum over the axes that broadcasting added or stretched, behind the first `kept` axes."""
    axes, drops_them = _broadcast_axes(shape_of(share), shape, kept)
    if drops_them:  # the usual case: a bias, or a scalar
        return (total if type(share) is np.ndarray else summed)(share, axis=axes, keepdims=False)
    return reshaped(summed(share, axis=axes, keepdims=True) if axes else share, shape=shape)


@functools.lru_cache(maxsize=1024)
def _broadcast_axes(actual: Shape, shape: Shape, kept: int) -> tuple[Shape, bool]:
    """The axes to sum over, and whether they are just the ones that broadcasting added."""
    added = len(actual) - len(shape)
    padded = shape[:kept] + (1,) * added + shape[kept:]
    axes = tuple([axis for axis in range(-len(actual), 0) if actual[axis] != padded[axis]])
    return axes, axes == tuple(range(kept - len(actual), kept + added - len(actual)))


def _unchanged(source: Any, value: Any) -> Numeric:
    """An input as a node, for a rule that builds a graph. It must still hold what was recorded."""
    if source is None:
        return value
    if source._data is not value and not np.array_equal(source._data, value, equal_nan=True):
        raise RuntimeError(
            f"{source!r} changed after it was used, so a graph of its derivative would be wrong; "
            "compute the result again from the new data"
        )
    return source


def chooses(seeds: dict[Node, Numeric], order: list[Node]) -> bool:
    """Whether anything in a pass can be left unselected."""
    return Selected in map(type, seeds.values()) or any(map(_selects, order))


def needs_care(
    grads: dict[Any, Numeric], leaves: list[Node], seeds: dict[Node, Numeric], order: list[Node]
) -> bool:
    """Whether a leaf got a NaN in a graph that chooses. Under `jit` the answer becomes a guard."""
    others = []
    for leaf in leaves:
        if type(g := grads[leaf]) is not float:
            others.append((g, leaf._warm))
        elif g != g:
            return chooses(seeds, order)
    if not (others and chooses(seeds, order)):  # looking through arrays costs more than asking
        return False
    found: Numeric = False
    for g, warm in others:
        if isinstance(g, Symbolic):
            found = found | _has_nan(g)
        elif warm.call(_has_nan, g, 1) if warm else _has_nan(g):
            return True
    return bool(found)


def _has_nan(x: Numeric) -> Numeric:
    if isinstance(x, Symbolic):
        return logic.any_true(logic.isnan(x)) if shape_of(x) else logic.isnan(x)
    return math.isnan(sum_of_squares(x))  # NaN only if an entry is, and in one pass
