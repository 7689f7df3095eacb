"""Terms for the rows whose kernels are loops in NumPy or SciPy: special functions and LAPACK."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.linalg import _umath_linalg as lapack

from autograd.base.primitive import Primitive
from autograd.base.symbolic import Shape
from autograd.jit.native.ufunc_loop import UfuncLoop, loop_of
from autograd.jit.program.simplify import Builder
from autograd.jit.program.terms import BOOL, FLOAT, Term
from autograd.jit.program.views import dense_strides
from autograd.ops import linalg


def from_library(
    build: Builder, op: Primitive, args: Sequence[Term], params: dict[str, Any], result: Any
) -> list[Term] | None:
    """A term for each of the op's results, or None if no library's loop computes them."""
    results = list(result) if isinstance(result, tuple) else [result]
    if not all(math.prod(np.shape(x)) for x in (*args, *results)):
        return None
    if op in _FACTORISATIONS:
        terms = _factorised(build, op, args, params, results)
    else:
        terms = _entry_by_entry(build, getattr(op.array, "ufunc", op.array), args, results[0])
    if terms is None:
        return None
    return [build.cast(term, np.result_type(x)) for term, x in zip(terms, results, strict=True)]


def _entry_by_entry(
    build: Builder, ufunc: Any, args: Sequence[Term], result: Any
) -> list[Term] | None:
    dtype, shape = np.result_type(result), np.shape(result)
    if not isinstance(ufunc, np.ufunc) or ufunc.signature or dtype == np.float16:
        return None
    # A question, such as signbit, takes its input as it is. Any other loop has a single dtype.
    inputs = [x if dtype == BOOL else build.cast(x, dtype) for x in args]
    loop = loop_of(ufunc, "".join(x.dtype.char for x in inputs) + "->" + dtype.char)
    if loop is None:
        return None
    inputs = [build.broadcast(x, shape) if x.shape else x for x in inputs]
    strides = (*(x.dtype.itemsize if x.shape else 0 for x in inputs), dtype.itemsize)
    kernel = UfuncLoop(*loop, len(strides), (math.prod(shape),), strides)
    return build.routine(kernel, inputs, [(shape, dtype)])


def _factorised(
    build: Builder, op: Primitive, args: Sequence[Term], params: dict[str, Any], results: list[Any]
) -> list[Term] | None:
    """Where NumPy would raise, its loop gives NaN. A guard then leaves the call to NumPy."""
    if np.isnan(results[0]).any():
        return None
    args = [build.cast(x, FLOAT) for x in args]  # as NumPy does
    if op in (linalg.svd, linalg.eig):  # which may never return from an infinity
        _require(build, build.elementwise("isfinite", args[0], dtype=BOOL))
    terms = _FACTORISATIONS[op](build, args, [np.shape(x) for x in results], **params)
    _require(build, build.elementwise("==", terms[0], terms[0], dtype=BOOL))
    return terms


def _require(build: Builder, holds: Term) -> None:
    build.guard(build.reduce("all", holds, tuple(range(len(holds.shape))), ()), True)


def _lapack(
    build: Builder, name: str, args: Sequence[Term], shapes: Sequence[Shape], kind: str = "d"
) -> list[Term]:
    """Results of the given shapes. Complex ones, of kind "D", get a last axis for their parts."""
    ufunc = getattr(lapack, name)
    cores = [re.findall(r"\w+", part) for part in re.findall(r"\((.*?)\)", ufunc.signature)]
    batch = shapes[0][: len(shapes[0]) - len(cores[len(args)])]
    inputs = [
        build.broadcast(x, batch + x.shape[-len(core) :])
        for x, core in zip(args, cores, strict=False)
    ]
    blocks = [x.shape[len(batch) :] for x in inputs] + [shape[len(batch) :] for shape in shapes]
    dtypes = [FLOAT] * len(args) + [np.dtype(kind)] * len(shapes)
    lengths = {
        letter: length
        for core, block in zip(cores, blocks, strict=True)
        for letter, length in zip(core, block, strict=True)
    }
    each = [dense_strides((1, *block), dtype) for block, dtype in zip(blocks, dtypes, strict=True)]
    strides = (*(some[0] for some in each), *(step for some in each for step in some[1:]))
    forms = [(shape + (2,) * (kind == "D"), FLOAT) for shape in shapes]
    overwritten = math.prod(inputs[0].shape) * FLOAT.itemsize * (name == "qr_r_raw")
    loop = loop_of(ufunc, "d" * len(args) + "->" + kind * len(shapes))
    assert loop is not None
    kernel = UfuncLoop(
        *loop, len(each), (math.prod(batch), *lengths.values()), strides, overwritten
    )
    return build.routine(kernel, inputs, forms + [(inputs[0].shape, FLOAT)] * bool(overwritten))


def _qr(build: Builder, args: Sequence[Term], shapes: Sequence[Shape]) -> list[Term]:
    """LAPACK leaves R in the upper triangle, and the reflections that make Q below it."""
    n = shapes[1][-1]
    scales, packed = _lapack(build, "qr_r_raw", args, [shapes[1][:-1]])
    (q,) = _lapack(build, "qr_reduced", [packed, scales], shapes[:1])
    top = build.shared("index", (packed,), shapes[1], FLOAT, (..., slice(n), slice(None)))
    upper = build.constant(np.tri(n, dtype=bool).T)
    return [q, build.elementwise("where", upper, top, build.constant(0.0))]


def _eig(build: Builder, args: Sequence[Term], shapes: Sequence[Shape]) -> list[Term]:
    def part(x: Term, which: int) -> Term:
        return build.shared("index", (x,), x.shape[:-1], FLOAT, (..., which))

    w, v = _lapack(build, "eig", args, shapes, "D")
    _require(build, build.elementwise("==", part(w, 1), build.constant(0.0), dtype=BOOL))
    return [part(w, 0), part(v, 0)]


def _named(name: Callable[..., str]) -> Callable[..., list[Term]]:
    return lambda build, args, shapes, **params: _lapack(build, name(**params), args, shapes)


_FACTORISATIONS: dict[Primitive, Callable[..., list[Term]]] = {
    linalg.solve: _named(lambda: "solve"),
    linalg.inv: _named(lambda: "inv"),
    linalg.det: _named(lambda: "det"),
    linalg.slogdet: _named(lambda: "slogdet"),
    linalg.cholesky: _named(lambda: "cholesky_lo"),
    linalg.eigh: _named(lambda UPLO: "eigh_lo" if UPLO == "L" else "eigh_up"),
    linalg.eigvalsh: _named(lambda UPLO: "eigvalsh_lo" if UPLO == "L" else "eigvalsh_up"),
    linalg.svdvals: _named(lambda: "svd"),
    linalg.svd: _named(lambda full_matrices: "svd_f" if full_matrices else "svd_s"),
    linalg.qr: _qr,
    linalg.eig: _eig,
}
