"""The derivative of one turn of a loop, in either direction, by the usual walks over its body.

A turn never looks for a NaN. If the whole pass ends in one, the loop gets masked seeds, and then
carries their masks along.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.mode import changed_mode
from autograd.base.symbolic import Numeric, shape_of, zeros_like
from autograd.graph.backward import chain_rule, walk, youngest_first
from autograd.graph.passes import careful
from autograd.graph.zeros.marks import Marked, marks_of
from autograd.graph.zeros.masks import Selected
from autograd.ops import logic
from autograd.ops.shapes import broadcast
from autograd.ops.unbroadcast import fitted
from autograd.transforms.loops.body import Body, like
from autograd.transforms.nested import Nested, level_above, roots_at
from autograd.transforms.tangents import push_through, walk_forward


class Packing:
    """How a gradient or tangent goes through a loop: by itself, or as a pair with its mask."""

    def __init__(self, seeds: Sequence[Numeric]) -> None:
        self.is_masked = Selected in map(type, seeds)

    def pack(self, seed: Numeric, x: Numeric) -> Any:
        """A seed for `x`, where None is zero."""
        value, live = (
            (seed.value, seed.live) if type(seed) is Selected else (seed, seed is not None)
        )
        value = zeros_like(x) if seed is None else fitted(value, x)
        if not self.is_masked:
            return value
        return value, broadcast(like(live, np.True_), shape=shape_of(x))

    def unpack(self, packed: Any) -> Numeric:
        return Selected(*packed) if self.is_masked and packed is not None else packed

    def add(self, a: Any, b: Any) -> Any:
        if a is None:
            return None
        return (a[0] + b[0], logic.either(a[1], b[1])) if self.is_masked else a + b


def _marks(variables: Sequence[Numeric], level: int) -> dict[Any, Marked]:
    """Nothing is known of an infinity that comes from outside the turn, so it may be a pole."""
    marks = {x: Marked(x.out, True) for x in variables if _is_at(x, level)}
    for mark in marks.values():
        mark.pole = mark.infinite
    return marks


def _is_at(x: Numeric, level: int) -> bool:
    return type(x) is Nested and x._level == level


def pull_back(
    body: Body, inputs: Sequence[Numeric], flags: Sequence[bool], seeds: Any, packing: Packing
) -> list[Numeric]:
    """The share of each flagged input, or None, given the packed gradients of the outputs."""
    level = level_above()
    with changed_mode(level=level, recording=True, differentiating=True):
        variables = [Nested(x, level) if on else x for x, on in zip(inputs, flags, strict=True)]
        roots = roots_at(level, body.run(variables), map(packing.unpack, seeds))
        step = careful(roots, known=_marks(variables, level)) if packing.is_masked else chain_rule
        grads = walk(roots, *youngest_first(roots), step)
        return [grads.get(x) if on else None for x, on in zip(variables, flags, strict=True)]


def push_on(body: Body, inputs: Sequence[Numeric], seeds: Any, packing: Packing) -> Any:
    """The outputs and their tangents, or None, given the packed tangents of the inputs."""
    if not packing.is_masked:
        return [*map(list, push_through(lambda *duals: body.run(duals), inputs, seeds))]
    level = level_above()
    with changed_mode(level=level, recording=True, differentiating=True):
        variables = [
            x if t is None else Nested(x, level) for x, t in zip(inputs, seeds, strict=True)
        ]
        outputs = body.run(variables)
        roots = {y: None for y in outputs if _is_at(y, level)}
        given = {
            x: packing.unpack(t) for x, t in zip(variables, seeds, strict=True) if t is not None
        }
        marks = marks_of(roots, _marks(variables, level))
        found = walk_forward(given, youngest_first(roots)[0], marks)
    primals = [y.out if _is_at(y, level) else y for y in outputs]
    return primals, [found.get(y) if _is_at(y, level) else None for y in outputs]
