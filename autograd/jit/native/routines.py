"""Kernels that take their sizes from the tape, so that one copy serves every program."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from autograd.jit.native.driver import GENERATOR, TABLE
from autograd.jit.native.emit import Code, Lanes
from autograd.jit.native.lowering import lower
from autograd.jit.program.simplify import DType
from autograd.jit.program.terms import INT

REGISTER = 8  # bytes for each scalar, whatever its dtype
GUARD_FAILED = -1


@dataclass(frozen=True)
class ScalarBatch:
    """One op on many scalars that do not depend on each other.

    After its one operand, where the results go, come their count and then, as 32-bit offsets into
    the workspace, the arguments of each. LLVM is slow on long code, and this keeps it short.
    """

    op: str
    inputs: tuple[DType, ...]
    dtype: DType

    def write(self, code: Code) -> None:
        workspace, out = code.read("ptr", "%table"), code.operand(0)

        def turn(index: Any, _: Any) -> None:
            offsets = code.at(code.at("%words", 3, 8), index, 4 * len(self.inputs))
            self.write_one(code, workspace, offsets, code.at(out, index, REGISTER))

        code.loop(code.read("i64", "%words", 2), turn)

    def write_one(self, code: Code, workspace: str, offsets: str, out: str) -> None:
        args = [
            code.load(_scalar_at(code, workspace, offsets, position), dtype, 1)
            for position, dtype in enumerate(self.inputs)
        ]
        if self.op in ("is True", "is False"):
            holds = args[0] == (self.op == "is True")
            code.return_unless(holds.lane(0).split()[1], GUARD_FAILED)
        else:
            code.store(lower(self.op, args, self.dtype), out)


@dataclass(frozen=True)
class ScalarRun:
    """Single ops in a row. Its words are 32-bit offsets: each op's arguments, then its result."""

    ops: tuple[ScalarBatch, ...]

    def write(self, code: Code) -> None:
        workspace, offsets = code.read("ptr", "%table"), "%words"
        for op in self.ops:
            count = len(op.inputs)
            op.write_one(code, workspace, offsets, _scalar_at(code, workspace, offsets, count))
            offsets = code.at(offsets, count + 1, 4)


def _scalar_at(code: Code, workspace: str, offsets: str, position: int) -> str:
    offset = code.put(f"zext i32 {code.read('i32', offsets, position, 4)} to i64")
    return code.at(workspace, offset)


@dataclass(frozen=True)
class Copy:
    """From the first operand to the second; then comes the number of bytes."""

    def write(self, code: Code) -> None:
        size = code.read("i64", "%words", 4)
        code.call(
            "ptr", "memcpy", f"ptr {code.operand(1)}", f"ptr {code.operand(0)}", f"i64 {size}"
        )


@dataclass(frozen=True)
class Clear:
    """Zeros into its operand; then comes the number of bytes."""

    def write(self, code: Code) -> None:
        code.call(
            "ptr",
            "memset",
            f"ptr {code.operand(0)}",
            "i32 0",
            f"i64 {code.read('i64', '%words', 2)}",
        )


@dataclass(frozen=True)
class Indexed:
    """out[i] = x[positions[i]], or with `adds`, out[positions[i]] += x[i]. Then comes the count."""

    dtype: DType
    adds: bool

    def write(self, code: Code) -> None:
        x, positions, out = map(code.operand, range(3))
        size = self.dtype.itemsize

        def turn(index: Any, _: Any) -> None:
            position = code.read("i64", positions, index, INT.itemsize)
            value = code.load(code.at(x, index if self.adds else position, size), self.dtype, 1)
            target = code.at(out, position if self.adds else index, size)
            code.store(value + code.load(target, self.dtype, 1) if self.adds else value, target)

        code.loop(code.read("i64", "%words", 6), turn)


@dataclass(frozen=True)
class Uniform:
    """Fill its operand with draws. Then come their count, and NumPy's `next_double`."""

    def write(self, code: Code) -> None:
        out = code.operand(0)
        function = code.read("ptr", "%words", 3)
        state = code.read("ptr", "%table", GENERATOR - TABLE)

        def turn(index: Any, _: Any) -> None:
            number = code.put(f"call double {function}(ptr {state})")
            code.lines.append(f"store double {number}, ptr {code.at(out, index, 8)}")

        code.loop(code.read("i64", "%words", 2), turn)


@dataclass(frozen=True)
class RunningSum:
    """cumsum along the middle axis of a contiguous (outer, length, inner) array."""

    dtype: DType
    outer: int
    length: int
    inner: int

    def write(self, code: Code) -> None:
        addresses, size = (code.operand(0), code.operand(1)), self.dtype.itemsize
        step = self.inner * size

        def line(block: Any, column: Any) -> None:
            x, out = (
                code.at(code.at(a, block, self.length * step), column, size) for a in addresses
            )

            def turn(index: Any, totals: list[Lanes]) -> list[Lanes]:
                total = totals[0] + code.load(code.at(x, index, step), self.dtype, 1)
                code.store(total, code.at(out, index, step))
                return [total]

            code.loop(self.length, turn, [code.constant([-0.0], self.dtype)])

        code.loop(
            self.outer,
            lambda block, _: code.loop(self.inner, lambda column, _: line(block, column)),
        )
