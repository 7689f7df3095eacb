"""The kernel for matrix products."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autograd.jit.native.emit import Code, Lanes
from autograd.jit.native.loops import Axis
from autograd.jit.native.machine import processor
from autograd.jit.program.simplify import DType

BLOCK_BYTES = 1 << 15  # of B at a time, so that it stays in the nearest cache


@dataclass(frozen=True)
class MatrixProduct:
    """C = A B for operands A (m × k), B (k × n) and C. B is contiguous along one axis.

    C is cut into panels of columns, and those into tiles. A tile stays in registers while k runs:
    each turn loads a piece of one row of B, and adds a multiple of it to every row of the tile.
    After the operands come the first tile and how many to compute, and the same for the panels.
    """

    dtype: DType
    batches: tuple[Axis, ...]
    m: int
    k: int
    n: int
    a_steps: tuple[int, ...]  # in bytes, from row to row and from column to column
    b_steps: tuple[int, ...]

    @property
    def lanes(self) -> int:
        return min(processor().vector_bytes // self.dtype.itemsize, 1 << (self.n - 1).bit_length())

    @property
    def width(self) -> int:
        """The columns in a panel."""
        return min(max(processor().registers // 8, 2), -(-self.n // self.lanes)) * self.lanes

    @property
    def height(self) -> int:
        """The rows in a tile. A height that divides m saves compiling a second tile."""
        vectors = self.width // self.lanes
        tallest = min(8, (processor().registers - vectors - 2) // vectors)
        return next((h for h in range(tallest, tallest * 3 // 5, -1) if self.m % h == 0), tallest)

    def __call__(self, code: Code) -> None:
        _ProductWriter(self, code).write(self.batches, [code.operand(i) for i in range(3)])


class _ProductWriter:
    def __init__(self, product: MatrixProduct, code: Code) -> None:
        self.product, self.code, self.size = product, code, product.dtype.itemsize
        self.load = functools.partial(code.load, dtype=product.dtype, count=product.lanes)
        self.row_bytes = product.width * self.size
        self.blocks = -(-product.k * self.row_bytes // BLOCK_BYTES)
        self.depth = -(-product.k // self.blocks)  # the rows of B in a block
        # A block of B is copied if its rows are not contiguous, or lie far apart and are reused.
        self.transposes = product.b_steps[1] != self.size
        spread_out = self.depth * abs(product.b_steps[0]) > BLOCK_BYTES and product.m > 24
        self.packed = ""
        if self.transposes or spread_out:
            self.packed = code.put(f"alloca [{self.depth * self.row_bytes} x i8], align 64")

    def write(self, batches: tuple[Axis, ...], addresses: list[str]) -> None:
        code = self.code
        if not batches:
            code.loop(self.blocks, lambda block, _: self._block(block, *addresses))
            return
        length, steps = batches[0]

        def turn(index: Any, _: Any) -> None:
            moved = [code.at(a, index, step) for a, step in zip(addresses, steps, strict=True)]
            self.write(batches[1:], moved)

        code.loop(length, turn)

    def _block(self, block: Any, a: str, b: str, c: str) -> None:
        """Add to C what one block of rows of B contributes. The blocks differ by a row at most."""
        code, product = self.code, self.product
        start: Any = 0
        depth: Any = product.k
        if self.blocks > 1:
            before = code.put(f"mul i64 {block}, {product.k}")
            after = code.put(f"add i64 {before}, {product.k}")
            start, end = (code.put(f"udiv i64 {x}, {self.blocks}") for x in (before, after))
            depth = code.put(f"sub i64 {end}, {start}")
        a, b = code.at(a, start, product.a_steps[1]), code.at(b, start, product.b_steps[0])

        def panel(column: Any, columns: int) -> None:
            b_panel = code.at(b, column, product.width * product.b_steps[1])
            c_panel = code.at(c, column, self.row_bytes)
            if self.packed:
                (self._transpose if self.transposes else self._copy)(b_panel, depth, columns)

            def tile(row: Any, rows: int) -> None:
                a_tile = code.at(a, row, product.height * product.a_steps[0])
                sums = self._tile(a_tile, self.packed or b_panel, depth, rows, columns)
                c_tile = code.at(c_panel, row, product.height * product.n * self.size)
                self._store(sums, c_tile, block, rows, columns)

            self._in_pieces(6, product.m, product.height, tile)

        self._in_pieces(8, product.n, product.width, panel)

    def _in_pieces(self, word: int, total: int, piece: int, write: Callable[..., None]) -> None:
        """`write(index, length)` for the pieces that the tape names. The last may be shorter."""
        code, (whole, rest) = self.code, divmod(total, piece)
        first, count = (code.word(word + i) for i in range(2))

        def turn(index: Any, _: Any) -> None:
            index = code.put(f"add i64 {first}, {index}")
            if whole and rest:
                is_whole = code.put(f"icmp slt i64 {index}, {whole}")
                code.branch(is_whole, lambda: write(index, piece), lambda: write(index, rest))
            else:
                write(index, rest or piece)

        code.loop(count if total > piece else 1, turn)

    def _vectors(self, columns: int) -> list[tuple[int, int]]:
        """For each vector across a panel, its offset in bytes and how many lanes it uses."""
        lanes = self.product.lanes
        return [(at * self.size, min(lanes, columns - at)) for at in range(0, columns, lanes)]

    def _prefetch(self, address: str) -> None:
        """The processor does not foresee long strides. Any address is harmless here."""
        self.code.call("void", "llvm.prefetch.p0", f"ptr {address}", "i32 0", "i32 2", "i32 1")

    def _copy(self, b: str, depth: Any, columns: int) -> None:
        code = self.code

        def turn(index: Any, _: Any) -> None:
            source = code.at(b, index, self.product.b_steps[0])
            target = code.at(self.packed, index, self.row_bytes)
            for offset, used in self._vectors(columns):
                x = self.load(code.at(source, offset), step=self.size, used=used)
                code.store(x, code.at(target, offset), self.size)
                self._prefetch(code.at(source, offset + self.row_bytes))  # for the next panel

        code.loop(depth, turn)

    def _transpose(self, b: str, depth: Any, columns: int) -> None:
        """Copy in squares, each turned in registers. At an edge, numbers are taken twice."""
        code, lanes = self.code, self.product.lanes
        side = min(lanes, self.product.k)

        def at_most(x: str, limit: Any) -> str:
            return code.call("i64", "llvm.smin.i64", f"i64 {x}", f"i64 {limit}")

        def strip(vector: Any, _: Any) -> None:
            first = code.put(f"mul i64 {vector}, {lanes}")
            chosen = [at_most(code.put(f"add i64 {first}, {i}"), columns - 1) for i in range(lanes)]
            sources = [code.at(b, column, self.product.b_steps[1]) for column in chosen]
            last = code.put(f"sub i64 {depth}, {side}")

            def square(index: Any, _: Any) -> None:
                top = at_most(code.put(f"mul i64 {index}, {side}"), last)
                target = code.at(code.at(self.packed, first, self.size), top, self.row_bytes)
                places = [code.at(source, top, self.size) for source in sources]
                rows = _transposed([self.load(at, step=self.size, used=side) for at in places])
                for number, row in enumerate(rows[:side]):
                    code.store(row, code.at(target, number, self.row_bytes), self.size)

            code.loop(-(-self.depth // side), square)

        code.loop(-(-columns // lanes), strip)

    def _tile(self, a: str, b: str, depth: Any, rows: int, columns: int) -> list[Lanes]:
        code, product, vectors = self.code, self.product, self._vectors(columns)
        b_step = self.row_bytes if self.packed else product.b_steps[0]

        def turn(index: Any, sums: list[Lanes]) -> list[Lanes]:
            a_column, b_row = code.at(a, index, product.a_steps[1]), code.at(b, index, b_step)
            right = [
                self.load(code.at(b_row, offset), step=self.size, used=0 if self.packed else used)
                for offset, used in vectors
            ]
            if product.a_steps[1] > BLOCK_BYTES // self.depth:
                self._prefetch(code.at(a_column, 128))  # for later tiles
            new: list[Lanes] = []
            for row in range(rows):
                left = self.load(code.at(a_column, row, product.a_steps[0]))
                for piece in right:
                    new.append(left.times_plus(piece, sums[len(new)]))
            return new

        zero = code.constant([0] * product.lanes, product.dtype)
        return code.loop(depth, turn, [zero] * (rows * len(vectors)))

    def _store(self, sums: list[Lanes], c: str, block: Any, rows: int, columns: int) -> None:
        code, remaining = self.code, iter(sums)
        is_first = code.put(f"icmp eq i64 {block}, 0")
        for row in range(rows):
            for offset, used in self._vectors(columns):
                x, place = next(remaining), code.at(c, row * self.product.n * self.size + offset)
                if self.blocks > 1:
                    total = x + self.load(place, step=self.size, used=used)
                    x = x.new(f"select i1 {is_first}, {x}, {total}")
                code.store(x, place, self.size, used)


def _transposed(rows: list[Lanes]) -> list[Lanes]:
    """Riffling the top half of a square into its bottom half, log₂ n times, transposes it."""
    n = len(rows)
    riffle = [lane + side for lane in range(n) for side in (0, n)]
    for _ in range(n.bit_length() - 1):
        pairs = zip(rows[: n // 2], rows[n // 2 :], strict=True)
        rows = [x.shuffled(half, y) for x, y in pairs for half in (riffle[:n], riffle[n:])]
    return rows
