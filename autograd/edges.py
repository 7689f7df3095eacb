"""One step of the backward walk: from a node's gradient to a share for each of its inputs."""

from __future__ import annotations

import functools
from collections.abc import Container, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd import logic
from autograd.primitive import Numeric, Symbolic, shape_of
from autograd.reductions import summed
from autograd.selection import Selected
from autograd.shapes import Shape, cast, leading, reshaped, to_scalar

if TYPE_CHECKING:
    from autograd.node import Node


class Edges:
    """Runs a node's rules and fits each result to its input. Made anew for every pass.

    In a `careful` pass every gradient is a `Selected`.
    """

    def __init__(self, wanted: Container[Node] | None, as_nodes: bool, careful: bool) -> None:
        self.wanted, self.as_nodes, self.careful = wanted, as_nodes, careful

    def send(self, node: Any, g: Numeric) -> Iterable[tuple[Node | None, Numeric]]:
        """(input, share of g) for the inputs that need a gradient."""
        op = node.op
        sources, values, params = node.record
        arguments = [node, *map(_unchanged, sources, values[1:])] if self.as_nodes else values
        lead = leading(g, values[0])
        shares = op.rules[0](g, *arguments, **params) if op.variadic else None
        pairs, wanted = [], self.wanted
        for position, source in enumerate(sources):
            if source is None or not source.requires_grad or (wanted and source not in wanted):
                continue
            if shares is not None:
                share = shares[position]
            elif position < len(op.rules) and op.rules[position]:
                share = self.share(node, position, g, arguments, params)
            else:
                continue
            pairs.append((source, self.fit(share, values[position + 1], lead)))
        return pairs

    def share(
        self, node: Any, position: int, g: Numeric, arguments: Sequence[Any], params: dict[str, Any]
    ) -> Numeric:
        """What the rule for one input returns: g · ∂out/∂input, still in broadcast shape."""
        if self.careful and not self.as_nodes and type(arguments[0]) is float:
            arguments = [np.float64(x) for x in arguments]  # 1 / 0 is inf for these
        return node.op.rules[position](g, *arguments, **params)

    def fit(self, share: Numeric, value: Any, lead: Shape) -> Numeric:
        """Give a share the shape and precision of the input `value` that it is for."""
        if type(share) is type(value) is np.ndarray and share.dtype is value.dtype and not lead:
            return share if share.shape == value.shape else unbroadcast(share, value.shape)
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
        return summed(share, axis=axes, keepdims=False)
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


def has_nan(grads: Sequence[Numeric]) -> bool:
    """Whether any of the gradients holds a NaN. Under `jit` the answer becomes one guard."""
    found: Numeric = False
    for g in grads:
        if type(g) is float:
            if g != g:
                return True
        elif isinstance(g, Symbolic):
            nan = logic.isnan(g)
            found = found | (logic.any_true(nan) if shape_of(g) else nan)
        elif np.isnan(g).any():
            return True
    return bool(found)
