"""The kernel for a loop whose body is small: every number of a turn has a register of its own.

An array is a NumPy array of registers here, so NumPy itself does whatever only moves entries.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograd.jit.native.driver import spend
from autograd.jit.native.emit import Code, Lanes
from autograd.jit.native.lowering import COSTS, is_elementwise, lower
from autograd.jit.native.routines import GUARD_FAILED
from autograd.jit.program.loop import Scan
from autograd.jit.program.terms import REDUCTIONS, Term
from autograd.ops.shapes import Shape

MAX_WORK = 3000  # instructions in a turn; LLVM's time grows faster than their number
STEP = 12  # what it costs to run a term as a kernel of its own, in instructions

MOVES: dict[str, Any] = {
    "reshape": lambda term, x: x.reshape(term.shape),
    "broadcast_to": lambda term, x: np.broadcast_to(x, term.shape),
    "transpose": lambda term, x: x.transpose(term.param),
    "index": lambda term, x: x[term.param],
    "stack": lambda term, *parts: np.stack(parts),
    "concatenate": lambda term, *parts: np.concatenate(parts, term.param),
}
OTHERS = {"input", "constant", "guard", "@", "assemble", "gather", *REDUCTIONS}


def register_loop(scan: Scan) -> RegisterLoop | None:
    """The kernel, if the body is quicker one number at a time than as kernels on vectors."""
    fixed = set(scan.inputs[scan.carries + scan.sliced :])
    work = budget = 0
    for term in scan.body.terms:
        if not (term.op in MOVES or term.op in OTHERS or is_elementwise(term.op)):
            return None
        args = term.args
        if term.op == "gather":  # it reads its table from memory
            if args[0] not in fixed:
                return None
            args = args[1:]
        sizes = [math.prod(x.shape) for x in ((term, *args) if term not in fixed else ())]
        if not all(0 < size <= MAX_WORK for size in sizes):
            return None
        if term.op not in MOVES and term not in fixed:
            count = sizes[0] * 2 * args[0].shape[-1] if term.op == "@" else max(sizes)
            work += count * COSTS.get(term.op, 1)
            budget += 2 * COSTS.get(term.op, 1)
        budget += STEP
    work += sum(math.prod(term.shape) for term in scan.body.outputs)
    if work > min(MAX_WORK, budget + 4 * STEP):
        return None
    number = {term: i for i, term in enumerate(dict.fromkeys([*scan.inputs, *scan.body.terms]))}
    text = tuple(
        (t.op, t.shape, t.dtype, _spelled(t), tuple([number[arg] for arg in t.args]))
        for t in number
    )
    outputs = tuple([number[term] for term in scan.body.outputs])
    return RegisterLoop((text, outputs, scan[2:6]), work, scan)


def _spelled(term: Term) -> Any:
    return term.param.tobytes() if term.op == "constant" else repr(term.param)


@dataclass(frozen=True)
class RegisterLoop:
    """The operands are the term's arguments and then its results, all contiguous but for the step
    from row to row of a sliced one. Then come those steps."""

    text: Any  # the body, in a form that can be compared
    work: int
    scan: Scan = field(compare=False)

    def __call__(self, code: Code) -> None:
        _TurnWriter(self, code).write()


class _TurnWriter:
    def __init__(self, kernel: RegisterLoop, code: Code) -> None:
        self.kernel, self.scan, self.code = kernel, kernel.scan, code
        count = len(self.scan.inputs)
        self.turns, *places = map(code.operand, range(1 + count + len(self.scan.forms)))
        self.turns = code.read("i64", self.turns)
        self.places, self.results = (
            dict(zip(self.scan.inputs, places, strict=False)),
            places[count:],
        )
        self.steps = [
            code.read("i64", "%words", 2 + 2 * len(places) + i) for i in range(self.scan.sliced)
        ]
        self.values: dict[Term, Any] = {}

    def write(self) -> None:
        code, scan, count = self.code, self.scan, self.scan.carries
        carries, rows = scan.inputs[:count], scan.inputs[count : count + scan.sliced]
        read = {x for t in scan.body.terms for x in t.args[t.op == "gather" :]}
        for term in scan.inputs:
            if term in carries or (term not in rows and term in {*read, *scan.body.outputs}):
                self.values[term] = self._load(term, self.places[term])

        def take(state: Sequence[Lanes]) -> None:
            numbers = iter(state)
            for term in carries:
                entries = itertools.islice(numbers, math.prod(term.shape))
                self.values[term] = _array(list(entries), term.shape)

        def goes_on(done: str, state: Sequence[Lanes]) -> str:
            more = code.put(f"icmp slt i64 {done}, {self.turns}")
            return code.put(f"and {state[0].lane(0)}, {more}") if scan.conditional else more

        def turn(index: str, state: Sequence[Lanes]) -> list[Lanes]:
            spend(code, 50 + self.kernel.work)
            take(state)
            if scan.reverse:
                index = code.put(f"add i64 {self.turns}, {code.put(f'xor i64 {index}, -1')}")
            for term, step in zip(rows, self.steps, strict=True):
                row = code.at(self.places[term], code.put(f"mul i64 {index}, {step}"))
                self.values[term] = self._load(term, row)
            for term in scan.body.terms:
                if term.op != "input":
                    self.values[term] = self._compute(term)
            outputs = [self.values[term] for term in scan.body.outputs]
            for row, address in zip(outputs[count:], self.results[count:], strict=True):
                self._store(row, code.at(address, index, row.size * row.flat[0].dtype.itemsize))
            return [x for value in outputs[:count] for x in value.flat]

        take(code.loop_while(goes_on, turn, [x for t in carries for x in self.values[t].flat]))
        for term, place in zip(carries, self.results, strict=False):
            self._store(self.values[term], place)

    def _load(self, term: Term, address: str) -> Any:
        places = [
            self.code.at(address, i, term.dtype.itemsize) for i in range(math.prod(term.shape))
        ]
        return _array([self.code.load(at, term.dtype, 1) for at in places], term.shape)

    def _store(self, value: Any, address: str) -> None:
        for i, x in enumerate(value.flat):
            self.code.store(x, self.code.at(address, i, x.dtype.itemsize))

    def _compute(self, term: Term) -> Any:
        code, op, dtype = self.code, term.op, term.dtype
        args: list[Any] = [self.values.get(arg) for arg in term.args]
        if op == "guard":
            return code.return_unless((args[0][()] == term.param).lane(0)[3:], GUARD_FAILED)
        if op in MOVES:
            return np.asarray(MOVES[op](term, *args), object)
        if op == "@":
            return args[0] @ args[1]
        if op == "constant":
            entries = [code.constant([term.param.item()], dtype)]
        elif op == "gather":
            table = self.places[term.args[0]]
            addresses = [code.at(table, i.lane(0)[4:], dtype.itemsize) for i in args[1].flat]
            entries = [code.load(at, dtype, 1) for at in addresses]
        elif op == "assemble":
            numbers = np.arange(math.prod(term.shape)).reshape(term.shape)
            parts: list[list[Lanes]] = [[] for _ in numbers.flat]
            for piece, key in zip(args, term.param, strict=True):
                for number, x in np.broadcast(numbers[key], piece):
                    parts[number].append(x)
            entries = [self._folded("+", xs or [code.constant([0], dtype)]) for xs in parts]
        elif op in REDUCTIONS:
            lines = np.moveaxis(args[0], term.param, range(-len(term.param), 0))
            lines = lines.reshape(math.prod(term.shape), -1)
            entries = [self._folded(REDUCTIONS[op], line) for line in lines]
        else:
            columns = [np.broadcast_to(x, term.shape).flat for x in args]
            entries = [lower(op, xs, dtype) for xs in zip(*columns, strict=True)]
        return _array(entries, term.shape)

    def _folded(self, op: str, xs: Sequence[Lanes]) -> Lanes:
        return functools.reduce(lambda a, b: lower(op, [a, b], a.dtype), xs)


def _array(entries: Sequence[Lanes], shape: Shape) -> Any:
    return np.fromiter(entries, object, len(entries)).reshape(shape)
