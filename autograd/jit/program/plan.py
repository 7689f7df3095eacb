"""From a program to a list of steps, each a kernel and the memory that it works on."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator, Sequence
from typing import Any

from autograd import random
from autograd.jit.native import routines
from autograd.jit.native.loops import Loop, merged_axes
from autograd.jit.native.lowering import LOWERING, is_elementwise
from autograd.jit.native.product import MatrixProduct
from autograd.jit.native.routines import REGISTER, Indexed, RunningSum
from autograd.jit.program.fuse import Group, fuse_pairs, loop_groups
from autograd.jit.program.scalars import Chain, Waiting
from autograd.jit.program.step import TapeStep, loop_steps, product_step
from autograd.jit.program.terms import (
    FLOAT,
    NEED_GUARDS,
    REDUCTIONS,
    SEVERAL,
    VIEWS,
    Program,
    Term,
)
from autograd.jit.program.translate import PythonCall
from autograd.jit.program.turns import plan_loop
from autograd.jit.program.views import Buffer, Region, dense
from autograd.ops.products import matmul
from autograd.ops.shapes import along

BLAS_FROM = 1 << 32  # multiplications in one product, from which BLAS wins
SCALAR_OPS = frozenset({*LOWERING, "astype", "guard"})
COPY_WHOLE = 1 << 15  # bytes up to which an array is brought into the workspace to read scalars


class Plan:
    """The arrays of a call are numbered: the workspace is 0, then come inputs, then outputs."""

    def __init__(
        self,
        program: Program,
        arrays_in: Sequence[Term],
        floats_in: Sequence[Term],
        arrays_out: Sequence[Term],
        floats_out: Sequence[Term],
    ) -> None:
        self.floats_in = dense((len(floats_in),), FLOAT, lasting=True)
        self.floats_out = dense((len(floats_out),), FLOAT, lasting=True)
        self.arrays = [
            dense(t.shape, t.dtype, i) for i, t in enumerate([*arrays_in, *arrays_out], 1)
        ]
        views = dict(zip(arrays_in, self.arrays, strict=False))
        for place, term in enumerate(floats_in):
            views[term] = Region(self.floats_in.buffer, place * REGISTER, (), (), FLOAT)
        outputs = list(zip(arrays_out, self.arrays[len(arrays_in) :], strict=True))
        fuse_pairs(program)
        planner = Planner(program, views, outputs, runs=1)
        planner.collect(floats_out, self.floats_out)
        self.steps, self.uniform_draws = planner.steps, planner.uniform_draws


class Planner:
    """Makes the steps of a program, or of a loop's body, that `runs` so often (None: unknown)."""

    def __init__(
        self,
        program: Program,
        inputs: dict[Term, Region],
        outputs: Sequence[tuple[Term, Region]],
        runs: int | None,
    ) -> None:
        self.steps: list[TapeStep] = []
        self.uniform_draws = 0
        self._views, self.runs = inputs, runs
        # A result is computed straight into its output array where it can be.
        self._targets = {t.args[0] if t.op == "reshape" else t: view for t, view in outputs}
        self._groups = loop_groups(program)
        self._waiting = Waiting()
        self._nearby: dict[Buffer, Buffer] = {}
        self._numbers = Buffer(0, lasting=True)  # all scalar constants
        self._numbers.contents = bytearray()
        self._places: dict[Term, Region] = {}  # of results whose memory is chosen ahead
        self.results: dict[Term, dict[int, Term]] = {}
        for term in [term for term in program.terms if term.op not in LOWERING]:
            if term.op == "concatenate":
                self._reserve_parts(term)
            elif term.op == "result":
                self.results.setdefault(term.args[0], {})[term.param] = term

        wait = self._waiting.add
        for term in program.terms:
            if term.op in SCALAR_OPS and not term.shape:
                wait(term)
            else:
                self._add(term)
        self._flush()
        for term, view in outputs:
            if self.view(term).buffer is not view.buffer:
                self.copy(self.view(term), view)

    def _add(self, term: Term) -> None:
        op = term.op
        if op == "constant":
            self._constant(term)
        elif op in VIEWS:
            # A view of something that is not computed yet waits until a step needs it.
            if term.args[0] in self._views or not term.shape:
                self.view(term)
        elif term in self._groups:
            if self._groups[term].terms[0] is term:
                self._loop(self._groups[term])
        elif op not in ("input", "result"):
            if op in NEED_GUARDS:
                self._flush()
            if op == "stack":
                self.collect(term.args, self.result(term))
                return
            args = [self.view(arg) for arg in term.args]
            write = getattr(self, "_product" if op == "@" else f"_{op}")
            write(term, *(args if op in SEVERAL else [self.result(term), *args]))

    def _constant(self, term: Term) -> None:
        if term.shape:
            view = dense(term.shape, term.dtype, lasting=True)
            view.buffer.contents = term.param.tobytes()
        else:
            view = Region(self._numbers, self._numbers.size, (), (), term.dtype)
            self._numbers.contents += term.param.tobytes().ljust(REGISTER, b"\0")
            self._numbers.size += REGISTER
        self._views[term] = view

    def _place(self, term: Term) -> Region:
        if term not in self._places:
            view = dense(term.shape, term.dtype)
            self._places[term] = view._replace(buffer=self._targets.get(term, view).buffer)
        return self._places[term]

    def result(self, term: Term) -> Region:
        view = self._views[term] = self._place(term)
        return view

    def _outputs(self, term: Term) -> list[Region]:
        """Room for all results of a call or routine, whether they are used or not."""
        used = self.results.get(term, {})
        forms = enumerate(term.param.forms)
        return [self.result(used[i]) if i in used else dense(*form) for i, form in forms]

    def _reserve_parts(self, whole: Term) -> None:
        """Let loops write the parts of a concatenation straight into it."""
        for part, place in zip(whole.args, _parts(whole, self._place(whole)), strict=True):
            source = part.args[0] if part.op == "reshape" else part
            is_loop = source.shape and is_elementwise(source.op) and source not in self._targets
            if is_loop and source.uses == part.uses == 1:
                self._places[source] = place.reshaped(source.shape) or self._place(source)

    def view(self, term: Term) -> Region:
        if term.rank:
            self._flush()
        if term.chain:
            return term.chain.view(term)  # type: ignore[no-any-return]
        if term not in self._views:
            source = self.view(term.args[0])
            if term.op == "reshape":
                view = source.reshaped(term.shape) or self.contiguous(source).reshaped(term.shape)
            elif term.op == "broadcast_to":
                view = source.broadcast(term.shape)
            else:
                view = (source.transposed if term.op == "transpose" else source.indexed)(term.param)
            assert view is not None and view.shape == term.shape
            self._views[term] = view
        return self._views[term]

    # Scalars

    def _flush(self) -> None:
        """Turn the waiting scalars into a step."""
        if self._waiting.terms:
            first, chain = self._waiting.terms[0], Chain(self._waiting, self._scalar)
            keeps = [chain.view(first), *chain.inputs]
            self.steps.append(TapeStep(routines.scalars, (), chain=chain, keeps=keeps))

    def _scalar(self, term: Term) -> Region:
        """A scalar's place in the workspace, which is all that a batch can address."""
        view = self._views.get(term) or self.view(term)
        buffer = view.buffer
        if not buffer.slot:
            return view
        if buffer.size > COPY_WHOLE:
            return self.copy(view, dense((), view.dtype))
        if buffer not in self._nearby:
            self._nearby[buffer] = Buffer(buffer.size)
            ends = [view._replace(buffer=b, offset=0) for b in (buffer, self._nearby[buffer])]
            self.steps.append(TapeStep(routines.copy, ends, [buffer.size]))
        return view._replace(buffer=self._nearby[buffer])

    def collect(self, terms: Sequence[Term], out: Region) -> None:
        if terms:
            args = [self._scalar(term) for term in terms]
            self.steps.append(TapeStep(routines.collect, [out], [len(terms)], args))

    # Arrays

    def _loop(self, group: Group) -> None:
        root, terms = group.terms[0], group.terms[::-1]
        members = [term for term in terms if term.op not in REDUCTIONS]
        inner_uses = dict.fromkeys(members, 0)
        inputs: dict[Term, None] = {}
        for term in terms:
            for arg in term.args:
                if arg in inner_uses:
                    inner_uses[arg] += 1
                else:
                    inputs[arg] = None
        number = {term: i for i, term in enumerate([*inputs, *members])}
        stored = [term for term in members if term.uses > inner_uses[term]]
        views = [self.view(term).broadcast(group.shape) for term in inputs]
        views += map(self.result, stored)
        reduction = None
        if root.op in REDUCTIONS:
            kept = tuple(1 if axis in root.param else n for axis, n in enumerate(group.shape))
            views.append(
                dense(kept, root.dtype)
                ._replace(buffer=self.result(root).buffer)
                .broadcast(group.shape)
            )
            reduction = (root.op, number[root.args[0]])
        body = tuple((t.op, t.dtype, tuple(number[arg] for arg in t.args)) for t in members)
        self._run_loop(views, len(inputs), body, tuple(number[t] for t in stored), reduction)

    def _run_loop(self, views: Sequence[Region], inputs: int, *work: Any) -> None:
        if any(view.buffer.size for view in views[inputs:]):
            axes = merged_axes(views[0].shape, [view.strides for view in views])
            self.steps += loop_steps(
                Loop(axes, tuple(v.dtype for v in views[:inputs]), *work), views
            )

    def copy(self, source: Region, target: Region) -> Region:
        if source.is_contiguous and target.is_contiguous:
            self.steps.append(TapeStep(routines.copy, [source, target], [source.bytes]))
        else:
            self._run_loop([source, target], 1, (), (0,))
        return target

    def contiguous(self, view: Region) -> Region:
        return view if view.is_contiguous else self.copy(view, dense(view.shape, view.dtype))

    def _concatenate(self, term: Term, out: Region, *parts: Region) -> None:
        for part, place in zip(parts, _parts(term, out), strict=True):
            if part.buffer is not out.buffer:
                self.copy(part, place)

    def _assemble(self, term: Term, out: Region, *pieces: Region) -> None:
        self.steps.append(TapeStep(routines.clear, [out], [out.bytes]))
        entries: set[Any] | None = set()  # the keys so far, as long as none can overlap another
        for piece, key in zip(pieces, term.param, strict=True):
            place = out.indexed(key)
            piece, is_entry = piece.broadcast(place.shape), _is_entry(key, term.param[0])
            if entries is not None and (not entries or (is_entry and key not in entries)):
                self.copy(piece, place)
                entries = {*entries, key} if is_entry and len(entries) < 64 else None
            else:
                self._run_loop([piece, place, place], 2, (("+", out.dtype, (0, 1)),), (2,))
                entries = None

    def _gather(self, term: Term, out: Region, x: Region, positions: Region) -> None:
        if count := math.prod(positions.shape):
            operands = [self.contiguous(x), self.contiguous(positions), out]
            self.steps.append(TapeStep(Indexed(out.dtype, term.op != "gather"), operands, [count]))

    def _scatter_add(self, term: Term, out: Region, x: Region, positions: Region) -> None:
        self.steps.append(TapeStep(routines.clear, [out], [out.bytes]))
        self._gather(term, out, x.broadcast(positions.shape), positions)

    def _cumsum(self, term: Term, out: Region, x: Region) -> None:
        shape, axis = term.shape, term.param
        kernel = RunningSum(
            out.dtype, math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
        )
        self.steps.append(TapeStep(kernel, [self.contiguous(x), out]))

    def _call(self, term: Term, *args: Region) -> None:
        outputs = self._outputs(term)
        if term.param.op is random.draw_uniform and outputs[0].bytes and self.runs is not None:
            source = random.generator().bit_generator.ctypes
            function = ctypes.cast(source.next_double, ctypes.c_void_p).value or 0
            count = math.prod(outputs[0].shape)
            self.uniform_draws += count * self.runs
            self.steps.append(TapeStep(routines.uniform_draws, outputs, [count, function]))
        else:
            self.steps.append(TapeStep(term.param, [*args, *outputs]))

    def _routine(self, term: Term, *args: Region) -> None:
        operands = [*map(self.contiguous, args), *self._outputs(term)]
        self.steps.append(TapeStep(term.param.kernel, operands))

    def _product(self, term: Term, out: Region, a: Region, b: Region) -> None:
        (m, k), n, size = a.shape[-2:], b.shape[-1], out.dtype.itemsize
        if m * k * n >= BLAS_FROM:
            # Through NumPy, so that it shares one pool of BLAS threads with the user's own code.
            a, b = (
                x if size in x.strides[-2:] and min(x.strides[-2:]) > 0 else self.contiguous(x)
                for x in (a, b)
            )
            self.steps.append(
                TapeStep(
                    PythonCall(matmul, {}, (False, False), [(out.shape, out.dtype)]), [a, b, out]
                )
            )
            return
        if size not in b.strides[-2:]:
            b = self.contiguous(b)
        batch = out.shape[:-2]
        views = [x.broadcast(batch + x.shape[-2:]) for x in (a, b, out)]
        batches = merged_axes(batch, [view.strides[:-2] for view in views])
        kernel = MatrixProduct(out.dtype, batches, m, k, n, a.strides[-2:], b.strides[-2:])
        self.steps.append(product_step(kernel, views))

    def _scan(self, term: Term, turns: Region, *args: Region) -> None:
        plan_loop(self, term, turns, args)


def _is_entry(key: Any, first: Any) -> bool:
    return len(key) == len(first) and all(type(i) is int and i >= 0 for i in key)


def _parts(concatenation: Term, whole: Region) -> Iterator[Region]:
    start, axis = 0, concatenation.param - len(whole.shape)
    for part in concatenation.args:
        yield whole.indexed(along(axis, slice(start, start + part.shape[axis])))
        start += part.shape[axis]
