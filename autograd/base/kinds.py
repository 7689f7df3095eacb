"""The kinds of row. A kind says how the entries of the result depend on those of the inputs.

Batching, forward mode, masks and per-sample Jacobians all go by the kind, and never by a name.
Axes count from the end, so that an op is not disturbed by a batch axis in front.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.base.primitive import Followed, Primitive, Rule
from autograd.base.symbolic import Numeric, Shape, shape_of


def aligned(operands: Sequence[Any], batched: Sequence[bool], cores: Sequence[int] = ()) -> Any:
    """Operands whose batch axis lies in front of all axes that broadcast. `cores` axes do not."""
    cores = cores or [0] * len(operands)
    ranks = [len(shape_of(x)) - b - n for x, b, n in zip(operands, batched, cores, strict=True)]
    most = max(ranks)
    return [
        x.reshape(x.shape[:1] + (1,) * (most - rank) + x.shape[1:]) if b and rank < most else x
        for x, b, rank in zip(operands, batched, ranks, strict=True)
    ]


def lined_up(x: Numeric, axis: int, length: int) -> int | None:
    """`axis` if `x` has that axis at full length, and None if it is broadcast along it."""
    shape = shape_of(x)
    return axis if len(shape) >= -axis and shape[axis] == length else None


class Elementwise(Primitive):
    """Each entry of the result depends on the entries that broadcast to its place.

    It has a kernel on floats too. A rule is `g` times a slope, so it also serves forward mode.
    """

    def __init__(
        self,
        name: str,
        scalar: Callable[..., Any] | None,
        array: Callable[..., Any],
        *rules: Rule | None,
        **facts: Any,
    ) -> None:
        super().__init__(name, array, *rules, **facts)
        self.scalar = scalar
        self.is_arithmetic = scalar is not None and bool(rules) and None not in rules

    def batch(self, operands: Sequence[Any], batched: Sequence[bool], **params: Any) -> Numeric:
        return self(*aligned(operands, batched), **params)

    def follow(self, axis: int, out: Shape, /, *inputs: Any, **params: Any) -> Followed | None:
        return [lined_up(x, axis, out[axis]) for x in inputs]


class AlongAxes(Primitive):
    """It works along the setting `axis`, a negative number or a tuple of them, and keeps it."""

    def batch(self, operands: Sequence[Any], batched: Sequence[bool], **params: Any) -> Numeric:
        return self(*aligned(operands, batched), **params)

    def follow(self, axis: int, out: Shape, /, *inputs: Any, **params: Any) -> Followed | None:
        if axis in np.atleast_1d(params["axis"]):
            return None
        return [lined_up(x, axis, out[axis]) for x in inputs]


class Reduction(AlongAxes):
    """It turns the axes in the setting `axis` into one number, and drops them unless `keepdims`."""

    def follow(self, axis: int, out: Shape, /, *inputs: Any, **params: Any) -> Followed | None:
        if params["keepdims"]:
            return super().follow(axis, out, *inputs, **params)
        reduced = np.atleast_1d(params["axis"])
        return [[a for a in range(-len(shape_of(inputs[0])), 0) if a not in reduced][axis]]


class Stacked(Primitive):
    """It works on the last `cores` axes of each input, and broadcasts over those in front."""

    def __init__(self, *row: Any, cores: Sequence[int], **facts: Any) -> None:
        super().__init__(*row, **facts)
        self.cores = cores

    def batch(self, operands: Sequence[Any], batched: Sequence[bool], **params: Any) -> Numeric:
        return self(*aligned(operands, batched, self.cores), **params)

    def follow(self, axis: int, out: Shape, /, *inputs: Any, **params: Any) -> Followed | None:
        pairs = list(zip(inputs, self.cores, strict=True))
        behind = len(out) - max(len(shape_of(x)) - core for x, core in pairs)
        if axis >= -behind:
            return None
        return [lined_up(x, axis + behind - core, out[axis]) for x, core in pairs]


class Shaped(Primitive):
    """A row that brings its own `batch` and `follow`. Without them it is opaque to both."""

    def __init__(self, *row: Any, batch: Any = None, follow: Any = None, **facts: Any) -> None:
        super().__init__(*row, **facts)
        self._batch, self._follow = batch, follow

    def batch(self, operands: Sequence[Any], batched: Sequence[bool], **params: Any) -> Numeric:
        return self._batch(operands, batched, **params) if self._batch else NotImplemented

    def follow(self, axis: int, out: Shape, /, *inputs: Any, **params: Any) -> Followed | None:
        return self._follow(axis, out, *inputs, **params) if self._follow else None


class Moves(Shaped):
    """It only moves, repeats and adds up entries. Masks and tangents go through the op itself."""

    moves = True


class View(Moves):
    """With a single input, NumPy's result would share its memory, so that a write reaches both."""

    def __call__(self, *operands: Numeric, **params: Any) -> Numeric:
        result = super().__call__(*operands, **params)
        if len(operands) == 1 and hasattr(type(operands[0]), "_viewed") and result.shape:
            return operands[0]._viewed(result, partial(self, **params))
        return result


class Product(Shaped):
    """A sum of products with a factor from each input: it is linear in each of them."""
