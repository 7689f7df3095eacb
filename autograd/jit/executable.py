"""A plan laid out in memory, with its machine code: ready to be called."""

from __future__ import annotations

import ctypes
import functools
import operator
import struct
import sys
from array import array
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd import random
from autograd.base.mode import quiet
from autograd.jit.native import driver
from autograd.jit.native.machine import Kernel, machine_code
from autograd.jit.native.routines import GUARD_FAILED
from autograd.jit.native.threads import with_helpers
from autograd.jit.program.plan import Plan
from autograd.jit.program.scalars import TOO_FAR, workspace_offsets
from autograd.jit.program.simplify import DType
from autograd.jit.program.step import TapeStep, minor_kernels
from autograd.jit.program.terms import Program, Term, Untraceable
from autograd.jit.program.translate import PythonCall
from autograd.jit.program.views import Buffer, Region
from autograd.ops.products import matmul
from autograd.ops.shapes import Shape

ALIGNMENT = 64
# Both release the interpreter lock themselves, and raise what a signal handler raised meanwhile.
RUN = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object)
REPEAT = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)


def lay_out(
    steps: Sequence[TapeStep], kept: Sequence[Buffer], end: int
) -> tuple[int, list[Buffer]]:
    """Place the buffers in the workspace, from `end` on. Returns its size, and the buffers.

    When a buffer has been read for the last time, the next one of its size takes its place, while
    that memory is still in the cache.
    """
    touched = [
        dict.fromkeys([view.buffer.host or view.buffer for view in step.views()]) for step in steps
    ]
    last_use = {buffer: i for i, buffers in enumerate(touched) for buffer in buffers}
    free: dict[int, list[int]] = {}
    placed: dict[Buffer, int] = {}
    for i, buffers in enumerate([dict.fromkeys(kept), *touched], -1):
        for buffer in buffers:
            if not buffer.slot and buffer not in placed:
                size = placed[buffer] = -(-buffer.size // ALIGNMENT) * ALIGNMENT
                if free.get(size) and not buffer.lasting:
                    buffer.start = free[size].pop()
                else:
                    buffer.start, end = end, end + size
        for buffer in buffers:
            if buffer in placed and not buffer.lasting and last_use[buffer] == i:
                free.setdefault(placed[buffer], []).append(buffer.start)
    for step in steps:
        for view in step.views():
            view.buffer.start = (view.buffer.host or view.buffer).start
    return end, list(placed)


class Recycled:
    """A source of large output arrays that takes back those that nothing refers to any more.

    Fresh memory from the system costs a page fault for every 4 KB, on every call.
    """

    def __init__(self, shape: Shape, dtype: DType) -> None:
        self.shape, self.dtype = shape, dtype
        self.made: deque[Any] = deque(maxlen=3)

    def __call__(self) -> Any:
        for _ in range(len(self.made)):
            # Taken out, so that no other thread has it, and counted beside an object that is
            # certainly unused. Neither has a name, of which a debugger would hold a copy.
            try:
                pair: list[Any] = [self.made.popleft(), object()]
            except IndexError:
                break
            is_free = operator.eq(*map(sys.getrefcount, pair))
            self.made.append(pair[0])
            if is_free and pair[0].flags.writeable and pair[0].shape == self.shape:
                return pair[0]
        self.made.append(fresh := np.empty(self.shape, self.dtype))
        return fresh


class Executable:
    """Calls may overlap, as each takes a workspace of its own from `idle`."""

    def __init__(self, plan: Plan, inputs: int) -> None:
        self.arrays, self.inputs = plan.arrays, inputs
        self.floats_in, self.floats_out = plan.floats_in, plan.floats_out
        header = -(-8 * (driver.TABLE + 1 + len(plan.arrays)) // ALIGNMENT) * ALIGNMENT
        self.size, buffers = lay_out(
            plan.steps, [plan.floats_in.buffer, plan.floats_out.buffer], header
        )
        self.constants = [buffer for buffer in buffers if buffer.contents is not None]
        entry_points: list[Kernel] = [driver.run_once, driver.bind_arrays, driver.stop]
        steps = [part for step in plan.steps for part in (step, *step.pieces)]
        kernels = [step.kernel for step in steps if not isinstance(step.kernel, PythonCall)]
        kernels += [kernel for step in steps if step.chain for kernel in step.chain.kernels()]
        self.code = machine_code([*entry_points, *kernels], minor_kernels(plan.steps))
        self.run: Callable[..., int] = RUN(self.code[driver.run_once].address)
        self._is_shared = any(step.pieces for step in steps)
        if self._is_shared:
            self.run = with_helpers(self.run)
        self.uniform_draws = plan.uniform_draws
        # Each with the place on the tape that follows it.
        self.calls: list[tuple[TapeStep, int]] = []
        self.tape = array("q")
        self._write_tape(plan.steps)
        self.draws = self.uniform_draws or any(not step.kernel.floats for step, _ in self.calls)
        self.idle: list[tuple[Any, memoryview]] = []

    @functools.cached_property
    def repeat(self) -> Callable[..., int]:
        self.code |= machine_code([driver.repeat])
        native = REPEAT(self.code[driver.repeat].address)
        return with_helpers(native) if self._is_shared else native

    def _write_tape(self, steps: Sequence[TapeStep]) -> None:
        def put(kernel: Any, words: Sequence[int], rest: bytes = b"") -> None:
            rest += bytes(-len(rest) % 8)
            self.tape.extend([self.code[kernel].address, 2 + len(words) + len(rest) // 8, *words])
            self.tape.frombytes(rest)

        if self.arrays:
            specs: list[int] = []
            lengths: list[int] = []
            for view in self.arrays:
                specs += [
                    id(_canonical(view)),
                    len(view.shape),
                    1 + 3 * len(self.arrays) + len(lengths),
                ]
                lengths += view.shape
            put(driver.bind_arrays, [len(self.arrays), *specs, *lengths, 0])
        starts = []
        for step in steps:
            starts.append(start := len(self.tape))
            if isinstance(step.kernel, PythonCall):
                put(driver.stop, [len(self.calls) + 1, 0])
                self.calls.append((step, len(self.tape)))
                continue
            rest = step.chain.words(self.code) if step.chain else b""
            if step.scalars:
                if (offsets := workspace_offsets(step.scalars)).max() >> 32:
                    raise Untraceable(TOO_FAR)
                rest = offsets.astype(np.uint32).tobytes()
            put(step.kernel, [*_addresses(step), *step.numbers, *[0] * bool(step.jump)], rest)
            for piece in step.pieces:
                put(piece.kernel, [*_addresses(piece), *piece.numbers])
            self.tape[start + 1] = len(self.tape) - start  # its pieces count as part of it
        starts.append(len(self.tape))
        for i, step in enumerate(steps):
            if step.jump:
                self.tape[starts[i + 1] - 1] = starts[i + step.jump] - starts[i]
        put(driver.stop, [driver.FINISHED, sum(step.work for step in steps)])

    def new_workspace(self) -> tuple[Any, memoryview]:
        memory = np.empty(self.size + ALIGNMENT, np.uint8)
        workspace = memory[-memory.ctypes.data % ALIGNMENT :][: self.size]
        raw = workspace.data
        struct.pack_into("4q", raw, 0, self.tape.buffer_info()[0], 0, 0, driver.POLL_INTERVAL)
        for buffer in self.constants:
            raw[buffer.start : buffer.start + buffer.size] = buffer.contents
        return workspace, raw

    def finish(self, status: int, arrays: tuple[Any, ...]) -> int:
        """Go on with a run that stopped early. Returns 0 if it then succeeds."""
        if status == driver.WRONG_ARRAY:
            given = list(zip(arrays[1:], self.arrays, strict=True))
            if any((x.shape, x.dtype) != (view.shape, view.dtype) for x, view in given):
                return status
            arrays = (
                arrays[0],
                *(
                    np.require(x, requirements=["C", "A", "E"]).view(_canonical(v))
                    for x, v in given
                ),
            )
            status = self.run(arrays)
        while status > 0:
            step, following = self.calls[status - 1]
            if not _run_call(step.kernel, [view.array(arrays) for view in step.operands]):
                break
            struct.pack_into("q", arrays[0], 8 * driver.RESUME_AT, following)
            status = self.run(arrays)
        return status

    def run_drawing(self, arrays: tuple[Any, ...]) -> int:
        """A whole run of a program that draws numbers. If it fails, they are put back."""
        generator = bind_generator(arrays[0])
        before, status = generator.state, GUARD_FAILED
        try:
            status = self.finish(self.run(arrays), arrays)
        finally:
            if status:
                generator.state = before
        return status and GUARD_FAILED


def bind_generator(workspace: Any) -> np.random.BitGenerator:
    """Have the program draw from this thread's generator."""
    generator = random.generator().bit_generator
    struct.pack_into("P", workspace, 8 * driver.GENERATOR, generator.ctypes.state_address)
    return generator


def _addresses(step: TapeStep) -> list[int]:
    return [word for v in step.operands for word in (v.buffer.slot, v.buffer.start + v.offset)]


def _canonical(view: Region) -> np.dtype[Any]:
    """NumPy's own object for a dtype, which lives for ever. Unpickled arrays have an equal one."""
    return np.dtype(view.dtype.char)


def _run_call(call: PythonCall, operands: list[Any]) -> bool:
    """Run an op in Python. A result of a new shape, as `x[mask]` may give, fails like a guard."""
    args, outputs = operands[: len(call.floats)], operands[len(call.floats) :]
    if call.op is matmul:
        quiet().run(lambda: np.matmul(args[0], args[1], out=outputs[0]))
        return True
    values = [x.item() if is_float else x for x, is_float in zip(args, call.floats, strict=True)]
    try:
        result = call.op.compute(values, call.params)
    except Exception:
        if call.op.checks and call.params["is_final"]:
            raise
        return False  # the plain call will raise it, from the user's own line
    for x, out in zip(result if type(result) is tuple else [result], outputs, strict=True):
        if np.shape(x) != out.shape or np.result_type(x) != out.dtype:
            return False
        out[...] = x
    return True


def evaluate(program: Program, inputs: dict[Term, Any]) -> list[Any] | None:
    """Compile a program and run it once, on arrays. Gives None if one of its guards fails."""
    executable = Executable(Plan(program, list(inputs), (), program.outputs, ()), len(inputs))
    outputs = [np.zeros(term.shape, term.dtype.char) for term in program.outputs]
    given = [np.asarray(x, term.dtype) for term, x in inputs.items()]
    failed = executable.run_drawing((executable.new_workspace()[0], *given, *outputs))
    return None if failed else outputs
