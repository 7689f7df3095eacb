"""The kernel for matrix products that are too small to repay a call to BLAS."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autograd.jit.emit import Code, Lanes
from autograd.jit.loops import Axis
from autograd.jit.machine import processor
from autograd.jit.simplify import DType


@dataclass(frozen=True)
class Product:
    """C = A B for operands A (m × k), B (k × n) and C, whose rows are contiguous in B and C.

    A tile of C stays in registers while k runs. Each turn loads a piece of one row of B, and adds
    a multiple of it to every row of the tile.
    """

    dtype: DType
    batches: tuple[Axis, ...]
    m: int
    k: int
    n: int
    a_steps: tuple[int, int]  # in bytes, from row to row and from column to column
    b_step: int

    def write(self, code: Code) -> None:
        self._batch(code, self.batches, [code.operand(position) for position in range(3)])

    def _batch(self, code: Code, axes: tuple[Axis, ...], addresses: list[str]) -> None:
        if not axes:
            return self._matrix(code, *addresses)
        length, steps = axes[0]

        def turn(index: Any, _: Any) -> None:
            moved = [code.at(a, index, step) for a, step in zip(addresses, steps, strict=True)]
            self._batch(code, axes[1:], moved)

        code.loop(length, turn)
        return None

    def _matrix(self, code: Code, a: str, b: str, c: str) -> None:
        host, size = processor(), self.dtype.itemsize
        lanes = min(host.vector_bytes // size, 1 << (self.n - 1).bit_length())
        width = min(host.registers // 8 * lanes, self.n)

        def panel(column: Any, columns: int) -> None:
            vectors = -(-columns // lanes)
            tallest = min(8, (host.registers - vectors - 2) // vectors)
            # A height that divides m saves compiling a second tile.
            height = next((h for h in range(tallest, tallest // 2, -1) if self.m % h == 0), tallest)
            b_panel, c_panel = code.at(b, column, width * size), code.at(c, column, width * size)

            def tile(row: Any, rows: int) -> None:
                a_tile = code.at(a, row, height * self.a_steps[0])
                c_tile = code.at(c_panel, row, height * self.n * size)
                self._tile(code, a_tile, b_panel, c_tile, rows, columns, lanes)

            _in_pieces(code, self.m, height, tile)

        _in_pieces(code, self.n, width, panel)

    def _tile(
        self, code: Code, a: str, b: str, c: str, rows: int, columns: int, lanes: int
    ) -> None:
        size = self.dtype.itemsize
        pieces = [(start * size, min(lanes, columns - start)) for start in range(0, columns, lanes)]
        load = functools.partial(code.load, dtype=self.dtype, count=lanes)

        def turn(index: Any, sums: list[Lanes]) -> list[Lanes]:
            a_column, b_row = code.at(a, index, self.a_steps[1]), code.at(b, index, self.b_step)
            right = [load(code.at(b_row, start), step=size, used=used) for start, used in pieces]
            new: list[Lanes] = []
            for row in range(rows):
                left = load(code.at(a_column, row, self.a_steps[0]))
                for piece in right:
                    new.append(left.times_plus(piece, sums[len(new)]))
            return new

        zero = code.constant([0] * lanes, self.dtype)
        sums = iter(code.loop(self.k, turn, [zero] * (rows * len(pieces))))
        for row in range(rows):
            for start, used in pieces:
                code.store(next(sums), code.at(c, row * self.n * size + start), size, used)


def _in_pieces(code: Code, total: int, piece: int, write: Callable[[Any, int], None]) -> None:
    """Call `write(index, length)` in a loop over the whole pieces, and once more for the rest."""
    code.loop(total // piece, lambda index, _: write(index, piece))
    if total % piece:
        write(total // piece, total % piece)
