"""From one evaluated primitive to the terms that compute it in a compiled program.

The result is already known from the trace, so shapes and dtypes are read off it, not inferred.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd.base.kinds import Elementwise
from autograd.base.primitive import Primitive
from autograd.jit.native.lowering import can_lower
from autograd.jit.program.library import from_library
from autograd.jit.program.simplify import Builder, DType
from autograd.jit.program.terms import BOOL, FLOAT, INT, REDUCTIONS, Form, Term
from autograd.ops.indexing import ARRAY, Key, filled
from autograd.ops.shapes import Shape


class PythonCall(NamedTuple):
    """An op that the compiled program hands back to Python. `floats` marks the `Value` inputs."""

    op: Primitive
    params: dict[str, Any]
    floats: tuple[bool, ...]
    forms: Sequence[Form] = ()

    @property
    def name(self) -> str:
        return self.op.name


def translate(
    build: Builder,
    op: Primitive,
    args: Sequence[Term],
    values: Sequence[Any],
    params: dict[str, Any],
    result: Any,
) -> Any:
    """The term for `result`, which is `op` applied to `values`. For a tuple, a list of terms."""
    if type(result) is tuple:
        terms = from_library(build, op, args, params, result)
        return terms or _called(build, op, args, values, params, result)
    shape, dtype = form_of(result)
    term = None
    if args and not op.custom:
        if all(arg.op == "constant" for arg in args) and op.name != "broadcast_to":
            return build.constant(result)
        term = _lowered(build, op, args, values, params, shape, dtype)
        if term is None and (terms := from_library(build, op, args, params, result)):
            (term,) = terms
    return term or _called(build, op, args, values, params, (result,))[0]


def form_of(x: Any) -> Form:
    return ((), FLOAT) if type(x) is float else (np.shape(x), np.result_type(x))


def _called(
    build: Builder, op: Primitive, args: Sequence[Term], values: Any, params: Any, results: Any
) -> list[Term]:
    floats = tuple(type(value) in (float, bool) for value in values)
    return build.several("call", args, PythonCall(op, params, floats, [*map(form_of, results)]))


def _lowered(
    build: Builder,
    op: Primitive,
    args: Sequence[Term],
    values: Sequence[Any],
    params: dict[str, Any],
    shape: Shape,
    dtype: DType,
) -> Term | None:
    name, x = op.name, args[0]
    if dtype.kind not in "biuf" or dtype == np.float16:
        return None
    if name in ("identity", "detach", "astype", "scalar", "reshape"):
        return build.reshape(build.cast(x, dtype), shape)
    if name in ("Σ", "dot"):
        return _scalar_sum(build, name, [build.cast(arg, dtype) for arg in args])
    if isinstance(op, Elementwise):
        common = np.result_type(*values) if op.discrete else dtype
        if not can_lower(name, common):
            return None
        kinds = [BOOL, common, common] if name == "where" else [common] * len(args)
        return build.elementwise(name, *map(build.cast, args, kinds), dtype=dtype)
    if name == "broadcast_to":
        return build.broadcast(x, shape)
    if name == "transpose":
        return build.transpose(x, params["axes"])
    if name in REDUCTIONS and can_lower(REDUCTIONS[name], dtype):
        ndim, axis = len(x.shape), params.get("axis")
        axes = range(ndim) if axis is None else sorted(normalize_axis_tuple(axis, ndim))
        return build.reduce(name, build.cast(x, dtype), tuple(axes), shape)
    if name in ("stack", "concatenate"):
        return _joined(build, name, [build.cast(arg, dtype) for arg in args], params["axis"], shape)
    if (name in ("index", "scatter") and dtype != BOOL) or name == "index":
        return _indexed(build, name, x, args[1:], params["key"], shape)
    if dtype.kind == "f" and name == "@":
        return _product(build, build.cast(x, dtype), build.cast(args[1], dtype), shape)
    if dtype.kind == "f" and name == "cumsum":
        return build.shared(name, (x,), shape, dtype, params["axis"] % len(shape))
    return None


def _scalar_sum(build: Builder, name: str, terms: list[Term]) -> Term:
    if name == "dot":
        n = len(terms) // 2
        products = [
            build.elementwise("*", *pair) for pair in zip(terms[:n], terms[n:], strict=False)
        ]
        terms = terms[2 * n :] + products
    total = terms[0]
    for term in terms[1:]:
        total = build.elementwise("+", total, term)
    return total


def _joined(build: Builder, name: str, parts: list[Term], axis: int, shape: Shape) -> Term:
    dtype, axis = parts[0].dtype, axis % len(shape)
    if name == "stack":
        if len(shape) == 1 and dtype == FLOAT:
            return build.shared("stack", tuple(parts), shape, dtype)
        parts = [build.reshape(part, (*shape[:axis], 1, *shape[axis + 1 :])) for part in parts]
    return (
        parts[0]
        if len(parts) == 1
        else build.shared("concatenate", tuple(parts), shape, dtype, axis)
    )


def _product(build: Builder, a: Term, b: Term, shape: Shape) -> Term:
    """A matrix product. With a length of 1 anywhere it is better done as a fused loop."""
    a = a if len(a.shape) > 1 else build.reshape(a, (1, *a.shape))
    b = b if len(b.shape) > 1 else build.reshape(b, (*b.shape, 1))
    (m, k), n = a.shape[-2:], b.shape[-1]
    if len(a.shape) > 2 and len(b.shape) == 2:  # a batch that shares b is one tall matrix
        m = math.prod(a.shape[:-1])
        return build.reshape(_product(build, build.reshape(a, (m, k)), b, (m, n)), shape)
    if min(m, k, n) > 1:
        return build.shared("@", (a, b), shape, a.dtype)
    rows = build.reshape(a, (*a.shape, 1))
    columns = build.reshape(b, (*b.shape[:-2], 1, k, n))
    if k == 1:
        return build.reshape(build.elementwise("*", a, b), shape)
    pairs = build.elementwise("*", rows, columns)
    return build.reduce("sum", pairs, (len(pairs.shape) - 2,), shape)


def _indexed(
    build: Builder, name: str, x: Term, arrays: Sequence[Term], key: Key, shape: Shape
) -> Term | None:
    if not arrays:
        if name == "index" and x.op == "stack" and not shape:
            return x.args[next(item for item in key if type(item) is int)]
        return build.shared(name, (x,), shape, x.dtype, key)
    whole, part = (x.shape, shape) if name == "index" else (shape, x.shape)
    positions = _positions(build, whole, part, key, arrays)
    if positions is None:
        return None
    return build.shared(
        "gather" if name == "index" else "scatter_add", (x, positions), shape, x.dtype
    )


def _positions(
    build: Builder, whole: Shape, part: Shape, key: Key, arrays: Sequence[Term]
) -> Term | None:
    """Where each entry of `x[key]` lies in the flattened `x`, with guards on the index arrays."""
    grid = np.arange(math.prod(whole)).reshape(whole)
    if all(array.op == "constant" for array in arrays):
        return build.constant(grid[filled(key, tuple(array.param for array in arrays))])
    if not math.prod(part) or any(array.dtype.kind == "b" for array in arrays):
        return None  # a mask decides the result's shape, which only NumPy can tell us

    # Start from the positions for indices of zero, and add each index times its axis's stride.
    total = build.constant(grid[filled(key, tuple(np.zeros(a.shape, int) for a in arrays))])
    probe = grid[filled(key, (np.zeros(0, int),) * len(arrays))].shape
    behind = (1,) * (len(probe) - probe.index(0) - 1)  # the result's axes after the indexed ones
    consuming = [item for item in key if item is not None]
    skipped = len(whole) - len(consuming)
    axes = [
        i + skipped * (... in consuming[:i]) for i, item in enumerate(consuming) if item == ARRAY
    ]
    for axis, array in zip(axes, arrays, strict=True):
        index, length = build.cast(array, INT), build.constant(whole[axis], INT)
        zero = build.constant(0, INT)
        from_end = build.elementwise("<", index, zero, dtype=BOOL)
        index = build.elementwise("where", from_end, build.elementwise("+", index, length), index)
        above = build.elementwise(">=", index, zero, dtype=BOOL)
        inside = build.elementwise("&", above, build.elementwise("<", index, length, dtype=BOOL))
        build.guard(build.reduce("all", inside, tuple(range(len(inside.shape))), ()), True)
        stride = build.constant(math.prod(whole[axis + 1 :]), INT)
        step = build.elementwise("*", build.reshape(index, index.shape + behind), stride)
        total = build.elementwise("+", total, step)
    return total
