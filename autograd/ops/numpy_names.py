"""NumPy's names for our operations, so that ordinary NumPy code can be differentiated.

NumPy hands `np.tanh(node)` and `np.sum(node)` to the node (its `__array_ufunc__` and
`__array_function__` protocols), and the node looks the function up here.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric, shape_of
from autograd.ops import elementwise as ops
from autograd.ops import logic, products, reductions, shapes
from autograd.ops.indexing import index
from autograd.ops.shapes import along, from_end, operand, size_of


def _logaddexp(x: Numeric, y: Numeric) -> Numeric:
    if not shape_of(x) and not shape_of(y):
        return reductions.logsumexp([x, y])
    shape = np.broadcast_shapes(shape_of(x), shape_of(y))
    return reductions.logsumexp(shapes.stack([shapes.broadcast_to(z, shape) for z in (x, y)]), 0)


def _norm(x: Numeric, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Numeric:
    of_vectors = len(from_end(axis, x)) == 1
    if ord is None or ord == (2 if of_vectors else "fro"):
        return reductions.norm(x, axis, keepdims)
    if of_vectors and ord in (1, math.inf):
        return (reductions.sum if ord == 1 else reductions.max)(abs(x), axis, keepdims)
    raise TypeError(f"np.linalg.norm has no derivative rule for ord={ord!r}; write out its formula")


def _diff(x: Numeric, n: int = 1, axis: int = -1) -> Numeric:
    (last,) = from_end(axis, x)
    for _ in range(n):
        x = x[along(last, slice(1, None))] - x[along(last, slice(-1))]
    return x


def _flip(x: Numeric, axis: Any = None) -> Numeric:
    for one in from_end(axis, x):
        x = x[along(one, slice(None, None, -1))]
    return x


def _rearranged(function: Callable[..., Any]) -> Callable[..., Numeric]:
    """A NumPy function that only moves or repeats entries: run it on their positions, and index."""

    def rearrange(x: Numeric, *args: Any, **kwargs: Any) -> Numeric:
        positions = np.arange(size_of(x)).reshape(shape_of(x))
        return shapes.ravel(x)[function(positions, *args, **kwargs)]

    return rearrange


def _take_along_axis(x: Numeric, indices: Numeric, axis: int | None = -1) -> Numeric:
    if axis is None:
        x, axis = shapes.ravel(x), 0
    key = list(np.indices(x.shape, sparse=True))
    key[axis] = indices
    return index(x, tuple(key))


def _sort(x: Numeric, axis: int | None = -1) -> Numeric:
    return _take_along_axis(x, logic.argsort(x, axis=axis), axis)


def _average(x: Numeric, axis: Any = None, weights: Numeric = None) -> Numeric:
    if weights is None:
        return reductions.mean(x, axis)
    x, weights = operand(x), operand(weights)
    if shape_of(weights) != shape_of(x):
        if not isinstance(axis, int) or shape_of(weights) != (x.shape[axis],):
            raise ValueError(
                f"shapes {shape_of(x)} and {shape_of(weights)} do not fit np.average: "
                "give a weight for each entry, or for each place along `axis`"
            )
        column = shapes.reshape(weights, (-1,) + (1,) * (-from_end(axis, x)[0] - 1))
        weights = shapes.broadcast_to(column, x.shape)
    return reductions.sum(x * weights, axis) / reductions.sum(weights, axis)


def _split(x: Numeric, indices_or_sections: Any, axis: int = 0) -> list[Numeric]:
    (last,) = from_end(axis, x)
    return [
        x[along(last, part)] for part in np.split(np.arange(x.shape[last]), indices_or_sections)
    ]


def _isclose(a: Numeric, b: Numeric, rtol: float = 1e-5, atol: float = 1e-8) -> Numeric:
    is_near = ops.absolute(ops.subtract(a, b)) <= atol + rtol * ops.absolute(b)
    return (is_near & logic.isfinite(b)) | logic.equal(a, b)


def _at_least(ndim: int) -> Callable[[Any], Numeric]:
    def padded(x: Any) -> Numeric:
        x = operand(x)
        missing = ndim - len(shape_of(x))
        return shapes.reshape(x, (1,) * missing + shape_of(x)) if missing > 0 else x

    return padded


def _hstack(parts: Iterable[Any]) -> Numeric:
    arrays = list(map(_at_least(1), parts))
    return shapes.concatenate(arrays, 0 if arrays[0].ndim == 1 else 1)


def _column_stack(parts: Iterable[Any]) -> Numeric:
    arrays = map(_at_least(1), parts)
    return shapes.concatenate([x[:, None] if x.ndim == 1 else x for x in arrays], 1)


def _polyval(coefficients: Any, x: Numeric) -> Numeric:
    value = np.zeros(shape_of(x))
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


def _diag(x: Numeric) -> Numeric:
    if x.ndim == 2:
        return _rearranged(np.diagonal)(x)
    return ops.where(np.eye(len(x), dtype=bool), x, 0.0)


def _filled(x: Numeric, value: Any, dtype: Any = None) -> Numeric:
    return np.full(shape_of(x), value, dtype or x.dtype)


def _as_bool(x: Numeric) -> Numeric:
    return logic.not_equal(x, 0.0)


def _along_axis(op: Callable[..., Numeric]) -> Callable[..., Numeric]:
    return lambda x, axis=None, keepdims=False: op(x, axis=axis, keepdims=keepdims)


# fmt: off
_SAME_NAME = {
    ops: (
        "add", "subtract", "multiply", "divide", "power", "negative", "exp", "expm1", "log",
        "log1p", "sqrt", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "hypot",
        "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "erf", "absolute", "maximum",
        "minimum", "sign", "floor",
    ),
    logic: (
        "less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "isnan",
        "isfinite", "invert",
    ),
}
_REARRANGING: tuple[Any, ...] = (
    np.roll, np.tile, np.repeat, np.take, np.diagonal, np.moveaxis,
)

# Ufuncs go by name, so that SciPy's are found without importing SciPy.
UFUNCS: dict[str, Callable[..., Numeric]] = {
    **{name: getattr(table, name) for table, names in _SAME_NAME.items() for name in names},
    "matmul": products.matmul, "expit": ops.sigmoid, "fabs": ops.absolute,
    "float_power": ops.power, "positive": ops.identity, "conjugate": ops.identity,
    "bitwise_and": logic.both, "bitwise_or": logic.either, "logaddexp": _logaddexp,
    "square": lambda x: ops.power(x, 2.0) if x.dtype.kind == "f" else x * x,
    "reciprocal": lambda x: ops.divide(1.0, x),
    "exp2": lambda x: ops.power(2.0, x),
    "log2": lambda x: ops.log(x) / math.log(2),
    "log10": lambda x: ops.log(x) / math.log(10),
    "deg2rad": lambda x: x * (math.pi / 180), "radians": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi), "degrees": lambda x: x * (180 / math.pi),
    "ceil": lambda x: -ops.floor(-x),
    "heaviside": lambda x, at_zero: ops.where(x == 0, at_zero, ops.step(x)),
    "isinf": lambda x: abs(x) == math.inf,
    "logical_and": lambda x, y: _as_bool(x) & _as_bool(y),
    "logical_or": lambda x, y: _as_bool(x) | _as_bool(y),
    "logical_not": lambda x: logic.equal(x, 0.0),
}

FUNCTIONS: dict[Any, Callable[..., Numeric]] = {
    np.sum: reductions.sum, np.mean: reductions.mean, np.prod: reductions.prod,
    np.max: reductions.max, np.amax: reductions.max, np.min: reductions.min,
    np.amin: reductions.min, np.var: reductions.var, np.std: reductions.std,
    np.cumsum: reductions.cumsum, np.linalg.norm: _norm,
    np.where: lambda condition, x, y: ops.where(condition, x, y),
    np.clip: lambda x, a_min=None, a_max=None, min=None, max=None:
        ops.clip(x, min if a_min is None else a_min, max if a_max is None else a_max),
    np.dot: lambda a, b: products.dot(a, b),
    np.outer: lambda a, b: shapes.ravel(a)[:, None] * shapes.ravel(b),
    np.reshape: shapes.reshape, np.ravel: shapes.ravel, np.transpose: shapes.transpose,
    np.swapaxes: shapes.swapaxes, np.squeeze: shapes.squeeze, np.expand_dims: shapes.expand_dims,
    np.broadcast_to: shapes.broadcast_to, np.concatenate: shapes.concatenate,
    np.stack: shapes.stack, np.hstack: _hstack, np.column_stack: _column_stack,
    np.vstack: lambda parts: shapes.concatenate(map(_at_least(2), parts)),
    np.append: lambda x, more, axis=None: shapes.concatenate([x, more], axis),
    np.atleast_1d: _at_least(1), np.atleast_2d: _at_least(2),
    np.diff: _diff, np.flip: _flip, np.polyval: _polyval, np.diag: _diag,
    np.copy: lambda x: ops.identity(x),
    np.take_along_axis: _take_along_axis, np.sort: _sort, np.average: _average,
    np.split: _split, np.isclose: _isclose,
    np.allclose: lambda a, b, rtol=1e-5, atol=1e-8: logic.all_true(_isclose(a, b, rtol, atol)),
    np.trace: lambda x: reductions.sum(_rearranged(np.diagonal)(x), -1),
    np.shape: shape_of, np.ndim: lambda x: x.ndim, np.size: lambda x: x.size,
    np.zeros_like: lambda x, dtype=None: _filled(x, 0, dtype),
    np.ones_like: lambda x, dtype=None: _filled(x, 1, dtype),
    np.full_like: lambda x, fill_value: fill_value * _filled(x, 1),
    np.any: _along_axis(logic.any_true), np.all: _along_axis(logic.all_true),
    np.argmax: _along_axis(logic.argmax), np.argmin: _along_axis(logic.argmin),
    np.argsort: lambda x, axis=-1: logic.argsort(x, axis=axis),
    **{function: _rearranged(function) for function in _REARRANGING},
}
# fmt: on


def call_ufunc(node: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Numeric:
    name = ufunc.__name__
    if "out" in kwargs:
        raise TypeError(
            f"np.{name} cannot store a node in a NumPy array, as `array += node` would. "
            "Write `array = array + node` to keep the gradient, or use node.data to drop it."
        )
    if method != "__call__" or kwargs or name not in UFUNCS:
        options = f" with {', '.join(kwargs)}" if kwargs else ""
        raise _no_rule((name if method == "__call__" else f"{name}.{method}") + options)
    return UFUNCS[name](*inputs)


def call_function(node: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Numeric:
    if function not in FUNCTIONS:
        raise _no_rule(function.__name__)
    if len(args) > 2 and function in (np.sum, np.mean, np.prod, np.max, np.min, np.var, np.std):
        raise TypeError(f"on a node, np.{function.__name__} takes only `axis` by position")
    ours = FUNCTIONS[function]
    if kwargs and function not in _REARRANGING:
        known = ours.__code__.co_varnames[: ours.__code__.co_argcount]
        if unknown := [name for name in kwargs if name not in known]:
            raise _no_rule(f"{function.__name__} with {', '.join(unknown)}")
    return ours(*args, **kwargs)


def _no_rule(name: str) -> TypeError:
    return TypeError(
        f"NumPy's {name} has no derivative rule. To keep the gradient, write it with other ops or "
        "give it a rule with autograd.primitive. To drop the gradient, pass x.data."
    )
