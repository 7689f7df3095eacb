"""The kernel for fused elementwise work: one pass over arrays, with at most one reduction."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.jit.native.emit import Code, Lanes
from autograd.jit.native.lowering import COSTS, IN_C_LIBRARY, lower
from autograd.jit.native.machine import processor
from autograd.jit.program.simplify import DType
from autograd.jit.program.terms import FLOAT, INT, REDUCTIONS
from autograd.ops.shapes import Shape

Axis = tuple[int, Shape]  # a length, and each operand's step in bytes
Statement = tuple[str, DType, tuple[int, ...]]  # op, result dtype, which earlier values it takes


def merged_axes(shape: Shape, strides: Sequence[Shape]) -> tuple[Axis, ...]:
    """As few axes as possible: neighbours become one wherever every operand allows it."""
    axes: list[Axis] = []
    for length, steps in zip(shape, zip(*strides, strict=True), strict=True):
        if axes and axes[-1][1] == tuple(step * length for step in steps):
            axes[-1] = (axes[-1][0] * length, steps)
        elif length != 1:
            axes.append((length, steps))
    return tuple(axes)


@dataclass(frozen=True)
class Loop:
    """The operands are the inputs, then one for each stored value, then the reduction's result.

    Values are numbered: first the inputs, then the statements.
    """

    axes: tuple[Axis, ...]
    inputs: tuple[DType, ...]
    body: tuple[Statement, ...]
    stored: tuple[int, ...]
    reduction: tuple[str, int] | None = None  # its op and its value

    @property
    def cost(self) -> int:
        """Roughly the instructions for one turn."""
        operands = len(self.inputs) + len(self.stored) + bool(self.reduction)
        return operands + sum(COSTS.get(op, 1) for op, _, _ in self.body)

    @property
    def repeats_entries(self) -> bool:
        """Whether its last vector overlaps the one before, so that a long body is written once."""
        return sum(COSTS.get(op, 1) for op, _, _ in self.body) >= 20

    def __call__(self, code: Code) -> None:
        _LoopWriter(self, code).write()


class _LoopWriter:
    """Kept axes go outside and reduced ones inside, so that the running total stays in a register.

    One axis is taken a vector at a time, with a last, partly filled vector if need be.
    """

    def __init__(self, loop: Loop, code: Code) -> None:
        self.loop, self.code = loop, code
        self.fresh: Lanes | None = None  # the lanes that no earlier vector has counted
        self.dtypes = [*loop.inputs, *(dtype for _, dtype, _ in loop.body)]
        outputs = [*loop.stored, *(loop.reduction[1:] if loop.reduction else ())]
        self.sizes = [
            dtype.itemsize for dtype in (*loop.inputs, *(self.dtypes[i] for i in outputs))
        ]
        axes = list(loop.axes) or [(1, tuple(self.sizes))]
        widest = processor().vector_bytes // max(4, *(dtype.itemsize for dtype in self.dtypes))
        self.vector = min(reversed(axes), key=lambda axis: self._cost(axis, widest))
        self.lanes = min(widest, 1 << max(self.vector[0] - 1, 0).bit_length())
        if any(op in IN_C_LIBRARY for op, _, _ in loop.body):
            self.lanes = min(self.lanes, 4)  # registers are saved around every call
        axes.sort(key=lambda axis: (self._is_reduced(axis), axis is self.vector))
        self.kept = [axis for axis in axes if not self._is_reduced(axis)]
        self.reduced = axes[len(self.kept) :]

    def _is_reduced(self, axis: Axis) -> bool:
        return self.loop.reduction is not None and axis[1][-1] == 0

    def _cost(self, axis: Axis, lanes: int) -> float:
        """Roughly the instructions for each number, if this is the vector axis."""
        length, steps = max(axis[0], 1), axis[1]
        scattered = sum(step not in (0, size) for step, size in zip(steps, self.sizes, strict=True))
        turns = math.ceil(length / lanes)
        return (turns * self.loop.cost + 6 * self._is_reduced(axis)) / length + 2 * scattered

    def write(self) -> None:
        code, loop = self.code, self.loop
        addresses = [code.operand(position) for position in range(len(self.sizes))]
        self.unchanging = {
            i: code.load(addresses[i], dtype, self.lanes)
            for i, dtype in enumerate(loop.inputs)
            if not any(steps[i] for _, steps in loop.axes) and all(n for n, _ in loop.axes)
        }
        self._nest(
            self.kept, addresses, self.lanes, [], self._reduce if loop.reduction else self._body
        )

    def _nest(
        self, axes: list[Axis], addresses: list[str], used: int, totals: list[Lanes], inner: Any
    ) -> list[Lanes]:
        if not axes:
            return inner(addresses, used, totals)  # type: ignore[no-any-return]
        (length, steps), code = axes[0], self.code
        stride = self.lanes if axes[0] is self.vector else 1

        def turn(index: Any, totals: list[Lanes], used: int = used) -> list[Lanes]:
            moved = [
                code.at(a, index, step * stride) for a, step in zip(addresses, steps, strict=True)
            ]
            return self._nest(axes[1:], moved, used, totals, inner)

        def overlapping_turn(index: Any, totals: list[Lanes]) -> list[Lanes]:
            wanted = code.put(f"mul i64 {index}, {stride}")
            first = code.call("i64", "llvm.smin.i64", f"i64 {wanted}", f"i64 {length - stride}")
            if self._is_reduced(self.vector):
                repeated = code.put(f"sub i64 {wanted}, {first}")
                positions = code.constant(range(stride), INT)
                self.fresh = positions >= positions.with_lane(0, f"i64 {repeated}").shuffled(
                    [0] * stride
                )
            moved = [code.at(a, first, step) for a, step in zip(addresses, steps, strict=True)]
            return self._nest(axes[1:], moved, used, totals, inner)

        if length > stride and length % stride and self.loop.repeats_entries:
            return code.loop(length // stride + 1, overlapping_turn, totals)
        totals = code.loop(length // stride, turn, totals)
        return turn(length // stride, totals, length % stride) if length % stride else totals

    def _body(self, addresses: list[str], used: int, totals: list[Lanes]) -> list[Lanes]:
        code, loop, steps = self.code, self.loop, self.vector[1]
        values = [
            self.unchanging.get(i) or code.load(addresses[i], dtype, self.lanes, steps[i], used)
            for i, dtype in enumerate(loop.inputs)
        ]
        for op, dtype, args in loop.body:
            values.append(lower(op, [values[i] for i in args], dtype))
        for position, value in enumerate(loop.stored, len(loop.inputs)):
            code.store(values[value], addresses[position], steps[position], used)
        if loop.reduction is None:
            return []
        op, value = loop.reduction
        (total,) = totals
        new = lower(REDUCTIONS[op], [total, values[value].astype(total.dtype)], total.dtype)
        if self.fresh is not None:
            return [self.fresh.select(new, total)]
        return [new if used == self.lanes else code.first(used, self.lanes).select(new, total)]

    def _reduce(self, addresses: list[str], used: int, _: list[Lanes]) -> list[Lanes]:
        assert self.loop.reduction is not None
        op, dtype = self.loop.reduction[0], self.dtypes[self.loop.reduction[1]]
        # A long float32 sum, added up in order, would be far less accurate than NumPy's.
        long_sum = op == "sum" and dtype.kind == "f" and math.prod(n for n, _ in self.reduced) > 256
        wide = FLOAT if long_sum else dtype
        start = self.code.constant([_neutral(op, wide)] * self.lanes, wide)
        (total,) = self._nest(self.reduced, addresses, used, [start], self._body)
        if self._is_reduced(self.vector):
            while (half := total.count // 2) > 0:
                halves = [total.shuffled(range(first, first + half)) for first in (0, half)]
                total, used = lower(REDUCTIONS[op], halves, wide), 1
        self.code.store(
            total.astype(dtype), addresses[-1], self.vector[1][-1], min(used, total.count)
        )
        return []


def _neutral(op: str, dtype: DType) -> float:
    if op not in ("max", "min"):
        return op in ("prod", "all")
    low, high = (
        (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return low if op == "max" else high
