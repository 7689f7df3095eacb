"""Write LLVM's assembly language from Python, with operators on vectors of numbers."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from autograd.jit.program.simplify import DType
from autograd.jit.program.terms import BOOL

T = TypeVar("T")
RARELY = '!prof !{!"branch_weights", i32 1, i32 1000}'  # so that registers are saved only then


def element(dtype: DType) -> str:
    """LLVM's name for a dtype. A boolean is one bit in a register and one byte in memory."""
    if dtype.kind == "f":
        return "double" if dtype.itemsize == 8 else "float"
    return "i1" if dtype == BOOL else f"i{8 * dtype.itemsize}"


def _arithmetic(on_floats: str, on_integers: str, swapped: bool = False) -> Any:
    def method(self: Lanes, other: Any) -> Lanes:
        a, b = (self.like(other), self) if swapped else (self, self.like(other))
        return self.new(f"{on_floats if self.dtype.kind == 'f' else on_integers} {a}, {b.name}")

    return method


def _comparison(on_floats: str, relation: str) -> Any:
    def method(self: Lanes, other: Any) -> Lanes:
        sign = "" if relation in ("eq", "ne") else "s" if self.dtype.kind == "i" else "u"
        test = f"fcmp {on_floats}" if self.dtype.kind == "f" else f"icmp {sign}{relation}"
        return self.new(f"{test} {self}, {self.like(other).name}", BOOL)

    return method


class Lanes:
    """A vector register. Each operator on it writes an instruction."""

    def __init__(self, code: Code, name: str, dtype: DType, count: int) -> None:
        self.code, self.name, self.dtype, self.count = code, name, dtype, count
        self.type = f"<{count} x {element(dtype)}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def new(self, instruction: str, dtype: DType | None = None) -> Lanes:
        return Lanes(self.code, self.code.put(instruction), dtype or self.dtype, self.count)

    def like(self, value: Any) -> Lanes:
        return (
            value
            if isinstance(value, Lanes)
            else self.code.constant([value] * self.count, self.dtype)
        )

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swapped=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", swapped=True)
    __and__, __or__, __xor__ = _arithmetic("", "and"), _arithmetic("", "or"), _arithmetic("", "xor")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __lt__, __le__ = _comparison("olt", "lt"), _comparison("ole", "le")
    __gt__, __ge__ = _comparison("ogt", "gt"), _comparison("oge", "ge")
    __eq__, __ne__ = _comparison("oeq", "eq"), _comparison("une", "ne")

    def __neg__(self) -> Lanes:
        return self.new(f"fneg {self}") if self.dtype.kind == "f" else self.like(0) - self

    def __abs__(self) -> Lanes:
        return self.intrinsic("fabs") if self.dtype.kind == "f" else (self < 0).select(-self, self)

    def select(self, if_true: Any, if_false: Any) -> Lanes:
        model = if_true if isinstance(if_true, Lanes) else if_false
        return model.new(f"select {self}, {model.like(if_true)}, {model.like(if_false)}")

    def intrinsic(self, name: str, *others: Any) -> Lanes:
        args = [str(self.like(x)) for x in (self, *others)]
        function = f"llvm.{name}.v{self.count}f{8 * self.dtype.itemsize}"
        return Lanes(self.code, self.code.call(self.type, function, *args), self.dtype, self.count)

    def times_plus(self, factor: Any, term: Any) -> Lanes:
        """self · factor + term, in one instruction where the processor has it."""
        return self.intrinsic("fmuladd", factor, term)

    def bits_as(self, dtype: DType) -> Lanes:
        return self.new(f"bitcast {self} to <{self.count} x {element(dtype)}>", dtype)

    def astype(self, dtype: DType) -> Lanes:
        if dtype == BOOL and self.dtype != BOOL:
            return self != 0  # type: ignore[no-any-return]
        if element(dtype) == element(self.dtype):
            return Lanes(self.code, self.name, dtype, self.count)
        wider, signed = dtype.itemsize >= self.dtype.itemsize, self.dtype.kind == "i"
        target = f"<{self.count} x {element(dtype)}>"
        # Out of range, the plain cast is undefined.
        if self.dtype.kind == "f" and dtype.kind != "f":
            how = "fptosi" if dtype.kind == "i" else "fptoui"
            return self.new(f"freeze {self.new(f'{how} {self} to {target}', dtype)}", dtype)
        if self.dtype.kind == "f":
            how = "fpext" if wider else "fptrunc"
        elif dtype.kind == "f":
            how = "sitofp" if signed else "uitofp"
        else:
            how = "trunc" if not wider else "sext" if signed else "zext"
        return self.new(f"{how} {self} to {target}", dtype)

    def shuffled(self, order: Sequence[int], then: Lanes | None = None) -> Lanes:
        """The lanes at the given positions, which count on into `then`."""
        pattern = self.code.constant(order, np.dtype(np.int32))
        name = self.code.put(f"shufflevector {self}, {then or self.type + ' poison'}, {pattern}")
        return Lanes(self.code, name, self.dtype, len(order))

    def lane(self, position: int) -> str:
        return f"{element(self.dtype)} " + self.code.put(f"extractelement {self}, i32 {position}")

    def with_lane(self, position: int, number: str) -> Lanes:
        return self.new(f"insertelement {self}, {number}, i32 {position}")


class Code:
    """The body of one kernel: `i32 (ptr table, ptr words)`, which returns 0 to go on.

    The words are the kernel's part of the tape. An operand takes two: which address in the table
    it starts from, and how many bytes to add.
    """

    def __init__(self) -> None:
        self.lines = ["b0:"]
        self.block = "b0"
        self.declarations: set[str] = set()
        self.on_return = ""  # an instruction that every way out runs
        self._count = 0

    def _fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def put(self, instruction: str) -> str:
        name = self._fresh("%v")
        self.lines.append(f"{name} = {instruction}")
        return name

    def call(self, result: str, function: str, *args: str) -> str:
        types = ", ".join(
            arg[: arg.index(">") + 1] if arg[0] == "<" else arg.split()[0] for arg in args
        )
        self.declarations.add(f"declare {result} @{function}({types})")
        instruction = f"call {result} @{function}({', '.join(args)})"
        if result != "void":
            return self.put(instruction)
        self.lines.append(instruction)
        return ""

    def constant(self, values: Sequence[Any], dtype: DType) -> Lanes:
        if dtype.kind == "f":  # LLVM spells both precisions as the bits of a double
            numbers = ["0x" + struct.pack(">d", dtype.type(x)).hex() for x in values]
        else:
            numbers = [str(int(x)) for x in values]
        items = ", ".join(f"{element(dtype)} {number}" for number in numbers)
        return Lanes(self, f"<{items}>", dtype, len(values))

    def at(self, address: str, index: int | str, size: int = 1) -> str:
        """address + index · size"""
        if not index or not size:
            return address
        offset = (
            index * size if isinstance(index, int) else self.put(f"mul nsw i64 {index}, {size}")
        )
        return self.put(f"getelementptr i8, ptr {address}, i64 {offset}")

    def read(self, kind: str, address: str, index: int | str = 0, size: int = 8) -> str:
        return self.put(f"load {kind}, ptr {self.at(address, index, size)}")

    def word(self, position: int) -> str:
        """One of the kernel's own numbers on the tape."""
        return self.read("i64", "%words", position)

    def operand(self, position: int) -> str:
        """The address of an operand."""
        base = self.read("ptr", "%table", self.word(2 * position))
        return self.at(base, self.word(2 * position + 1))

    def copy(self, source: str, target: str, size: int | str) -> None:
        """So many bytes, from one address to another."""
        self.call("ptr", "memcpy", f"ptr {target}", f"ptr {source}", f"i64 {size}")

    def load(self, address: str, dtype: DType, count: int, step: int = 0, used: int = 0) -> Lanes:
        """`count` lanes that lie `step` bytes apart. Only the first `used` touch memory."""
        stored, used = _stored(dtype), used or count
        x = self.constant([0] * count, stored)
        if step == 0 or used == 1:
            x = x.with_lane(0, f"{element(stored)} " + self.read(element(stored), address))
            x = x.shuffled([0] * count)
        elif step != dtype.itemsize:
            for lane in range(used):
                x = x.with_lane(
                    lane, f"{element(stored)} " + self.read(element(stored), address, lane, step)
                )
        elif used == count:
            x = x.new(f"load {x.type}, ptr {address}, align {step}")
        else:
            args = (f"ptr {address}", f"i32 {step}", str(self.first(used, count)), str(x))
            x = Lanes(self, self.call(x.type, _masked("load", x), *args), stored, count)
        return x.astype(dtype) if dtype == BOOL else x

    def store(self, x: Lanes, address: str, step: int = 0, used: int = 0) -> None:
        x, used = x.astype(_stored(x.dtype)), used or x.count
        if step != x.dtype.itemsize or used == 1:
            for lane in range(used):
                self.lines.append(f"store {x.lane(lane)}, ptr {self.at(address, lane, step)}")
        elif used == x.count:
            self.lines.append(f"store {x}, ptr {address}, align {step}")
        else:
            mask = self.first(used, x.count)
            self.call(
                "void", _masked("store", x), str(x), f"ptr {address}", f"i32 {step}", str(mask)
            )

    def first(self, used: int, count: int) -> Lanes:
        return self.constant([lane < used for lane in range(count)], BOOL)

    def loop(
        self,
        count: int | str,
        body: Callable[[Any, list[Lanes]], list[Lanes] | None],
        carried: Sequence[Lanes] = (),
    ) -> list[Lanes]:
        """Run `carried = body(i, carried)` for i below `count`, which if unknown is at least 1."""
        if count in (0, 1):
            return body(0, list(carried)) or [] if count else list(carried)
        before, head, index = self.block, self._start_block(), self._fresh("%v")
        inside = [Lanes(self, self._fresh("%v"), x.dtype, x.count) for x in carried]
        place = len(self.lines)
        after = body(index, inside) or []
        following = self._close_loop(place, before, index, zip(inside, carried, after, strict=True))
        again = self.put(f"icmp slt i64 {following}, {count}")
        self._start_block(f"br i1 {again}, label %{head}, label %{{}}")
        return after

    def loop_while(
        self,
        goes_on: Callable[[str, list[Lanes]], str],
        body: Callable[[str, list[Lanes]], list[Lanes]],
        carried: Sequence[Lanes],
    ) -> list[Lanes]:
        """Run `carried = body(i, carried)` for i = 0, 1, ... as long as `goes_on(i, carried)`."""
        before, head, index, end = self.block, self._start_block(), *map(self._fresh, ("%v", "b"))
        inside = [Lanes(self, self._fresh("%v"), x.dtype, x.count) for x in carried]
        place = len(self.lines)
        self._start_block(f"br i1 {goes_on(index, inside)}, label %{{}}, label %{end}")
        after = body(index, inside)
        self._close_loop(place, before, index, zip(inside, carried, after, strict=True))
        self._end_block(head, end)
        return inside

    def _close_loop(self, place: int, before: str, index: str, carried: Any) -> str:
        """Tell the head of a loop where its values come from. Returns the next index."""
        following = self.put(f"add nsw i64 {index}, 1")
        self.lines[place:place] = [
            f"{index} = phi i64 [0, %{before}], [{following}, %{self.block}]",
            *(
                f"{x.name} = phi {x.type} [{start.name}, %{before}], [{end.name}, %{self.block}]"
                for x, start, end in carried
            ),
        ]
        return following

    def either(self, condition: Lanes, rare: Callable[[], Lanes], usual: Lanes) -> Lanes:
        """`usual`, with `rare()` in the lanes where the condition holds. Skips it if none does."""
        mask = self.put(f"bitcast {condition} to i{condition.count}")
        needed = self.put(f"icmp ne i{condition.count} {mask}, 0")
        before = self.block
        mixed, last = self.rarely(needed, lambda: (condition.select(rare(), usual), self.block))
        return usual.new(f"phi {usual.type} [{usual.name}, %{before}], [{mixed.name}, %{last}]")

    def choose(
        self, condition: Lanes, then: Callable[[], Lanes], otherwise: Callable[[], Lanes]
    ) -> Lanes:
        """One of two single numbers, by a branch. The processor need not wait to see which."""
        ways = (lambda: (then(), self.block)), (lambda: (otherwise(), self.block))
        (a, first), (b, second) = self.branch(condition.lane(0).removeprefix("i1 "), *ways)
        return a.new(f"phi {a.type} [{a.name}, %{first}], [{b.name}, %{second}]")

    def rarely(self, condition: str, then: Callable[[], T]) -> T:
        end = self._fresh("b")
        self._start_block(f"br i1 {condition}, label %{{}}, label %{end}, {RARELY}")
        written = then()
        self._end_block(end, end)
        return written

    def branch(self, condition: str, then: Callable[[], T], otherwise: Callable[[], T]) -> list[T]:
        other, end = self._fresh("b"), self._fresh("b")
        self._start_block(f"br i1 {condition}, label %{{}}, label %{other}")
        written = []
        for write, following in ((then, other), (otherwise, end)):
            written.append(write())
            self._end_block(end, following)
        return written

    def return_unless(self, condition: str, status: int | str) -> None:
        failed = self._fresh("b")
        leave = f"{failed}:\n{self.on_return}\nret i32 {status}"
        self._start_block(f"br i1 {condition}, label %{{}}, label %{failed}\n{leave}")

    def _start_block(self, jump: str = "br label %{}") -> str:
        self.block = self._fresh("b")
        self.lines += [jump.replace("{}", self.block), f"{self.block}:"]
        return self.block

    def _end_block(self, target: str, following: str) -> None:
        self.lines += [f"br label %{target}", f"{following}:"]
        self.block = following

    def function(self, name: str) -> str:
        body = "\n".join([*self.lines, self.on_return])
        return f"define i32 @{name}(ptr %table, ptr %words) nounwind {{\n{body}\nret i32 0\n}}"


def _stored(dtype: DType) -> DType:
    return np.dtype(np.uint8) if dtype == BOOL else dtype


def _masked(action: str, x: Lanes) -> str:
    kind = "f" if x.dtype.kind == "f" else "i"
    return f"llvm.masked.{action}.v{x.count}{kind}{8 * x.dtype.itemsize}.p0"
