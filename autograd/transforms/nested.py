"""A graph at a level of its own, for a backward pass inside `vmap` or forward mode.

Its nodes have the usual layout and take the usual walk. But their numbers may be batches, dual
numbers or lower nodes, so the rules are themselves batched or differentiated as they run.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd.base.mode import changed_mode, current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic, dtype_of, is_float, shape_of, zeros_like
from autograd.graph.arrays import ArrayNode
from autograd.graph.assignment.versions import Pinned
from autograd.graph.backward import Grads, walk, youngest_first
from autograd.graph.state import data_of
from autograd.ops.unbroadcast import fitted


class Nested(ArrayNode):
    """What a function under `grad` gets, in place of a `Value` or `Tensor`, inside a transform."""

    __slots__ = ("_level",)

    def __init__(self, numbers: Numeric, level: float) -> None:
        self._fill(numbers)
        self._level, self.requires_grad = level, True

    shape = property(lambda self: shape_of(self._as_it_was()._current))
    dtype = property(lambda self: dtype_of(self._as_it_was()._current))
    _is_float = property(lambda self: is_float(self._current))
    data = property(data_of)

    def _new(self, out: Numeric) -> Nested:
        node = object.__new__(Nested)
        node._level = self._level
        return node

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        result = self._record(op, operands, params)
        return tuple(map(self._kept, result)) if type(result) is tuple else self._kept(result)

    def _kept(self, x: Numeric) -> Numeric:
        """A result that is constant at this level must not hide a lower derivative."""
        is_constant = type(x) is Nested and x._level == self._level and not x.requires_grad
        return x.out if is_constant and isinstance(x.out, Symbolic) else x

    def _detached(self) -> Numeric:
        return data_of(self._current)

    def _like(self, numbers: Numeric) -> Numeric:
        return fitted(numbers, self._current)

    def backward(self, seed: Any = None) -> None:
        raise RuntimeError("backward() cannot run inside vmap or forward mode; use grad there")

    def __repr__(self) -> str:
        return f"<{self._current!r} under grad>"


def level_above(*numbers: Numeric) -> int:
    """A level above these numbers and all running transforms, for a transform inside a rule."""
    levels = [x._level for x in numbers if isinstance(x, Symbolic)]
    return math.floor(max([current_mode().level, *levels])) + 1


def pull_through(
    function: Callable[..., Any], inputs: Sequence[Numeric], g: Any, *captured: Numeric
) -> list[Numeric]:
    """g · ∂function/∂input for each input, in one plain walk that a rule can take.

    For several results, `g` is a sequence, and may hold None. `captured` are any other numbers
    that the function uses. An input that gets nothing has None.
    """
    seeds = list(g) if isinstance(g, tuple | list) else [g]
    level = level_above(*inputs, *seeds, *captured)
    variables = [Nested(x, level) if dtype_of(x).kind == "f" else x for x in inputs]
    given = Pinned(x if type(x) is Nested else None for x in variables)
    with changed_mode(level=level, recording=True, differentiating=True):
        results = function(*variables)
    roots = roots_at(level, results if isinstance(g, tuple | list) else [results], seeds)
    with np.errstate(all="ignore"):
        return list(map(walk(roots, *youngest_first(roots)).get, given.sources))


def roots_at(level: int, outputs: Sequence[Numeric], seeds: Iterable[Numeric]) -> Grads:
    """The outputs that are tracked at this level and have a seed, each with its seeds summed."""
    roots: Grads = {}
    for y, seed in zip(outputs, seeds, strict=True):
        if seed is not None and type(y) is Nested and y._level == level and y.requires_grad:
            roots[y] = roots[y] + seed if y in roots else seed
    return roots


def _through_kernel(op: Primitive, g: Numeric, inputs: Any, params: Any) -> list[Numeric]:
    shares = pull_through(lambda *variables: op.array(*variables, **params), inputs, g)
    return [
        zeros_like(x) if share is None else share for x, share in zip(inputs, shares, strict=True)
    ]


Primitive.through_kernel = _through_kernel
