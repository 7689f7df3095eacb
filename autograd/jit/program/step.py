"""One entry of a plan, cut into pieces for threads if it is large."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from autograd.jit.native import routines
from autograd.jit.native.loops import Loop
from autograd.jit.native.product import MatrixProduct
from autograd.jit.native.registers import RegisterLoop
from autograd.jit.native.routines import Indexed, ScalarBatch
from autograd.jit.native.threads import share, thread_count
from autograd.jit.program.scalars import Chain
from autograd.jit.program.translate import PythonCall
from autograd.jit.program.views import Buffer, Region, dense

# The least work that is worth handing to another core: some microseconds.
LOOP_PIECE = 1 << 18  # operations on bytes
PRODUCT_PIECE = 1 << 21  # multiplications of bytes
MAX_PIECES = 256
# The kernels, and the classes of kernels, whose `work` is more than a guess.
KNOWN_WORK = (routines.scalars, routines.copy, routines.clear, routines.collect)
KNOWN_KINDS = (Loop, ScalarBatch, Indexed)
MAX_ROWS = 400  # of a piece of a product, so that its part of A stays in the cache


class TapeStep(NamedTuple):
    kernel: Any  # or a `PythonCall`, for Python to run
    operands: Sequence[Region]
    numbers: Sequence[int] = ()
    scalars: Sequence[Region] = ()
    pieces: Sequence[TapeStep] = ()  # which do not depend on each other
    chain: Chain | None = None
    keeps: Sequence[Region] = ()  # memory that must last until this step, though it is no operand
    times: int = 1  # how often it runs in a call, or a guess
    jump: int = 0  # how many steps ahead it may go on

    def views(self) -> list[Region]:
        return [v for s in self.pieces or [self] for v in (*s.operands, *s.scalars, *s.keeps)]

    @property
    def work(self) -> int:
        """Roughly its instructions, to within a factor of ten or so."""
        kernel = self.kernel
        if self.pieces:
            # Each piece of a product names the whole.
            is_product = isinstance(self.pieces[0].kernel, MatrixProduct)
            return sum(piece.work for piece in self.pieces[: 1 if is_product else None])
        if isinstance(kernel, RegisterLoop):
            return 30 + kernel.work
        if kernel in (routines.copy, routines.copy_row, routines.clear):
            return 20 + self.numbers[0] // 8
        if self.chain:
            return 10 * self.chain.size
        if isinstance(kernel, Loop):
            return 30 + math.prod(length for length, _ in kernel.axes) * kernel.cost // 2
        if isinstance(kernel, MatrixProduct):
            return 30 + self.operands[-1].bytes * kernel.k // 32
        return 30 + 8 * len(self.scalars) + sum(view.bytes for view in self.operands)


def minor_kernels(steps: Sequence[TapeStep]) -> set[Any]:
    """The kernels that together do a hundredth of the work, and so are not worth optimising."""
    work: Counter[Any] = Counter()
    for step in steps:
        kernels = step.chain.kernels() if step.chain else [x.kernel for x in step.pieces]
        if type(step.kernel) is not PythonCall:
            work.update(dict.fromkeys([step.kernel, *kernels], step.work * step.times))
    allowance, minor = work.total() // 100, set()
    for kernel, amount in reversed(work.most_common()):
        is_known = kernel in KNOWN_WORK or isinstance(kernel, KNOWN_KINDS)
        if is_known and (allowance := allowance - amount) >= 0:
            minor.add(kernel)
    return minor


def _shared(pieces: list[TapeStep]) -> TapeStep:
    return pieces[0] if len(pieces) == 1 else TapeStep(share, (), [len(pieces)], (), pieces)


def loop_steps(loop: Loop, operands: Sequence[Region]) -> list[TapeStep]:
    """A loop in pieces along an outer axis. If that is a reduced one, a second loop joins them.

    The cuts depend on the shapes alone, so that any number of threads rounds alike.
    """
    lengths = [length for length, _ in loop.axes]
    work = math.prod(lengths) * loop.cost * max(view.dtype.itemsize for view in operands)
    count = min(MAX_PIECES, work // LOOP_PIECE)
    long_axes = [i for i, length in enumerate(lengths) if length >= 8]
    if count < 4 or not long_axes:
        return [TapeStep(loop, operands)]
    axis = max(long_axes, key=lambda i: max(map(abs, loop.axes[i][1])))
    (length, steps), result = loop.axes[axis], operands[-1]
    is_reduced = loop.reduction is not None and steps[-1] == 0
    is_dense = length >= 1024 and max(map(abs, steps)) < 64
    unit = 64 if is_dense else 8 if is_reduced else 1  # whole vectors, and few partial sums
    size = -(-length // (count * unit)) * unit
    starts = range(0, length, size)
    partial = Buffer(len(starts) * result.buffer.size)
    pieces = []
    for number, start in enumerate(starts):
        axes = list(loop.axes)
        axes[axis] = (min(size, length - start), steps)
        views = [
            view._replace(offset=view.offset + start * step)
            for view, step in zip(operands, steps, strict=True)
        ]
        if is_reduced:
            views[-1] = result._replace(buffer=partial, offset=number * result.buffer.size)
        pieces.append(TapeStep(dataclasses.replace(loop, axes=tuple(axes)), views))
    if not (is_reduced and loop.reduction):
        return [_shared(pieces)]
    whole, item = result.buffer.size, result.dtype.itemsize
    join = ((len(pieces), (whole, 0)), (whole // item, (item, item)))
    kernel = Loop(join[: 1 + (whole > item)], (result.dtype,), (), (), (loop.reduction[0], 0))
    return [
        _shared(pieces),
        TapeStep(kernel, [dense((), result.dtype)._replace(buffer=partial), result]),
    ]


def product_step(product: MatrixProduct, operands: Sequence[Region]) -> TapeStep:
    """A product in blocks of C. How it is cut has no effect on the result."""
    m, k, n = product.m, product.k, product.n
    tiles, panels = -(-m // product.height), -(-n // product.width)
    # Fetching B costs as much as some more rows would.
    work = (m + 12) * k * max(n, 16) * product.dtype.itemsize
    work *= math.prod(length for length, _ in product.batches)
    wanted = max(1, min(6 * thread_count(), work // PRODUCT_PIECE // 2 * 2))
    # Every block of rows fetches B again, so these are cut small only as a last resort.
    down = max(-(-m // MAX_ROWS), min(wanted, m // 128), min(tiles, wanted // 2 // panels))
    across = min(panels, -(-wanted // down))
    if k <= 32 and n > 4 * product.width:  # writing C is most of the work, and goes best by rows
        down, across = min(MAX_PIECES, -(-tiles // 4), 4 * wanted - 3), 1
    blocks = itertools.product(_ranges(tiles, down), _ranges(panels, across))
    return _shared([TapeStep(product, operands, [*rows, *columns]) for rows, columns in blocks])


def _ranges(total: int, count: int) -> list[tuple[int, int]]:
    """The start and length of `count` nearly equal parts."""
    edges = [total * i // count for i in range(count + 1)]
    return [(start, end - start) for start, end in itertools.pairwise(edges)]
