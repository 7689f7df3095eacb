"""Kernels that take their sizes from the tape, so that one copy serves every program."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from autograd.jit.native.driver import GENERATOR, JUMP, TABLE, spend
from autograd.jit.native.emit import Code, Lanes
from autograd.jit.native.lowering import lower
from autograd.jit.program.simplify import DType
from autograd.jit.program.terms import FLOAT, INT

REGISTER = 8  # bytes for each scalar, whatever its dtype
GUARD_FAILED = -1


def scalars(code: Code) -> None:
    """Run the chain of batches in its words. LLVM is slow on long code, and this keeps it short."""
    _go_on(code, code.read("ptr", "%table"), "%words")


@dataclass(frozen=True)
class ScalarBatch:
    """One op on scalars that do not depend on each other. It jumps straight to the next batch.

    Its first parameter is the workspace. Its words have 32 bits: the count, and as offsets into the
    workspace, where the results go and the arguments of each.
    """

    op: str
    inputs: tuple[DType, ...]
    dtype: DType

    def __call__(self, code: Code) -> None:
        count = code.put(f"zext i32 {code.read('i32', '%words')} to i64")
        out, offsets = _scalar_at(code, "%table", "%words", 1), code.at("%words", 8)

        def turn(index: Any, _: Any) -> None:
            own = code.at(offsets, index, 4 * len(self.inputs))
            args = [
                code.load(_scalar_at(code, "%table", own, position), dtype, 1)
                for position, dtype in enumerate(self.inputs)
            ]
            if self.op in ("is True", "is False"):
                holds = args[0] == (self.op == "is True")
                code.return_unless(holds.lane(0).split()[1], GUARD_FAILED)
            else:
                code.store(lower(self.op, args, self.dtype), code.at(out, index, REGISTER))

        code.loop(count, turn)
        _go_on(code, "%table", code.at(offsets, count, 4 * len(self.inputs)))


def _go_on(code: Code, workspace: str, batch: str) -> None:
    kernel, words = code.put(f"load ptr, ptr {batch}, align 4"), code.at(batch, 8)
    status = code.put(f"musttail call i32 {kernel}(ptr {workspace}, ptr {words})")
    code.lines += [f"ret i32 {status}", "unreached:"]


def leave(code: Code) -> None:
    """The end of a chain."""


def collect(code: Code) -> None:
    """Floats into its operand. Then come their count, and their 32-bit offsets in the workspace."""
    workspace, out = code.read("ptr", "%table"), code.operand(0)

    def turn(index: Any, _: Any) -> None:
        source = _scalar_at(code, workspace, code.at("%words", 3, 8), index)
        code.store(code.load(source, FLOAT, 1), code.at(out, index, REGISTER))

    code.loop(code.word(2), turn)


def _scalar_at(code: Code, workspace: str, offsets: str, position: Any) -> str:
    offset = code.put(f"zext i32 {code.read('i32', offsets, position, 4)} to i64")
    return code.at(workspace, offset)


def copy(code: Code) -> None:
    """From the first operand to the second; then comes the number of bytes."""
    code.copy(code.operand(0), code.operand(1), code.word(4))


def clear(code: Code) -> None:
    """Zeros into its operand; then comes the number of bytes."""
    code.call("ptr", "memset", f"ptr {code.operand(0)}", "i32 0", f"i64 {code.word(2)}")


@dataclass(frozen=True)
class Begin:
    """Start a turn of a loop, or jump behind it. Then comes the work of one turn.

    Its operands are the number of turns, the first carry, and two counters: the turns begun, and
    the row of this one.
    """

    reverse: bool
    conditional: bool

    def __call__(self, code: Code) -> None:
        turns, counters = code.read("i64", code.operand(0)), code.operand(2)
        done = code.read("i64", counters)
        code.return_unless(code.put(f"icmp slt i64 {done}, {turns}"), JUMP)
        if self.conditional:
            code.return_unless(code.put(f"icmp ne i8 {code.read('i8', code.operand(1))}, 0"), JUMP)
        begun = code.put(f"add i64 {done}, 1")
        row = code.put(f"sub i64 {turns}, {begun}") if self.reverse else done
        code.lines.append(f"store i64 {begun}, ptr {counters}")
        code.lines.append(f"store i64 {row}, ptr {code.at(counters, 8)}")
        spend(code, code.word(6))


def copy_row(code: Code) -> None:
    """`copy` for the row that a loop's counters, the third operand, name.

    Then come the number of bytes, and the step from row to row in the source and in the target.
    """
    row = code.read("i64", code.operand(2), 1)
    size, *steps = (code.word(i) for i in (6, 7, 8))
    offsets = [code.put(f"mul i64 {row}, {step}") for step in steps]
    source, target = (code.at(code.operand(i), offsets[i]) for i in (0, 1))
    code.copy(source, target, size)


def jump(code: Code) -> None:
    code.return_unless("false", JUMP)


@dataclass(frozen=True)
class Indexed:
    """out[i] = x[positions[i]], or with `adds`, out[positions[i]] += x[i]. Then comes the count."""

    dtype: DType
    adds: bool

    def __call__(self, code: Code) -> None:
        x, positions, out = map(code.operand, range(3))
        size = self.dtype.itemsize

        def turn(index: Any, _: Any) -> None:
            position = code.read("i64", positions, index, INT.itemsize)
            value = code.load(code.at(x, index if self.adds else position, size), self.dtype, 1)
            target = code.at(out, position if self.adds else index, size)
            code.store(value + code.load(target, self.dtype, 1) if self.adds else value, target)

        code.loop(code.word(6), turn)


def uniform_draws(code: Code) -> None:
    """Fill its operand with draws. Then come their count, and NumPy's `next_double`."""
    out = code.operand(0)
    function = code.read("ptr", "%words", 3)
    state = code.read("ptr", "%table", GENERATOR - TABLE)

    def turn(index: Any, _: Any) -> None:
        number = code.put(f"call double {function}(ptr {state})")
        code.lines.append(f"store double {number}, ptr {code.at(out, index, 8)}")

    code.loop(code.word(2), turn)


@dataclass(frozen=True)
class RunningSum:
    """cumsum along the middle axis of a contiguous (outer, length, inner) array."""

    dtype: DType
    outer: int
    length: int
    inner: int

    def __call__(self, code: Code) -> None:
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
