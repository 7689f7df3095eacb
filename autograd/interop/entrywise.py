"""NumPy's and SciPy's functions that go entry by entry, and are not rows themselves."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand, keeping_integers
from autograd.base.primitive import PRIMITIVES, Primitive
from autograd.base.symbolic import Numeric, Symbolic, dtype_of, has_derivative
from autograd.interop.operands import array, cast, common_dtype, inexact, numbers
from autograd.interop.table import FUNCTIONS, SPECIAL, Function, implements
from autograd.ops import elementwise as ops
from autograd.ops import logic, rounding, special

LOG_2 = math.log(2)


def _in_floats(function: Function, like: Any) -> Function:
    """Convert the inputs first, to the precision that the ufunc `like` would choose."""

    def converted(*inputs: Any) -> Numeric:
        kinds = [type(x) if type(x) in (int, float) else array(x).dtype for x in inputs]
        if all(isinstance(kind, type) or kind.kind == "f" for kind in kinds):
            return function(*inputs)
        dtype = like.resolve_dtypes((*kinds, None))[-1]
        return function(*(x if type(x) in (int, float) else cast(x, dtype) for x in inputs))

    return converted


def _truth(x: Any) -> Numeric:
    return logic.not_equal(x, 0.0)


def _near_zero(x: Numeric, formula: Function, series: list[float], variable: Numeric) -> Numeric:
    """A formula that is 0 / 0 at 0, and whose derivatives cancel nearby: there, its series."""
    is_near, total = abs(x) < 0.25, 0.0
    variable = ops.where(is_near, variable, 0.0)
    for coefficient in reversed(series):
        total = total * variable + coefficient
    return ops.where(is_near, total, formula(ops.where(is_near, 1.0, x)))


@implements(np.sinc)
def sinc(x: Numeric) -> Numeric:
    y, series = math.pi * inexact(x), [(-1) ** k / math.factorial(2 * k + 1) for k in range(8)]
    return _near_zero(y, lambda y: ops.sin(y) / y, series, y * y)


def _exprel(x: Numeric) -> Numeric:
    series = [1 / math.factorial(k + 1) for k in range(14)]
    return ops.where(x == math.inf, x, _near_zero(x, lambda x: ops.expm1(x) / x, series, x))


def _voigt_profile(x: Any, sigma: Any, gamma: Any) -> Numeric:
    """Far from the centre, Faddeeva's derivatives cancel. There it is a blurred Lorentzian."""
    dtype = common_dtype(x, sigma, gamma, 1.0)
    x, sigma, gamma = (cast(z, np.float64) for z in (x, sigma, gamma))
    x2, g2, s2 = x * x, gamma * gamma, sigma * sigma
    is_far = x2 + g2 > 1e5 * s2
    width, r2 = ops.where(is_far, 1.0, sigma) * math.sqrt(2), ops.where(is_far, x2 + g2, 1.0)
    near = special.faddeeva_real(x / width, gamma / width) / (width * math.sqrt(math.pi))
    c, blur = x2 / r2, s2 / r2
    series = 1 + blur * (4 * c - 1 + 3 * blur * (16 * c * c - 12 * c + 1))
    profile = ops.where(is_far, gamma / (math.pi * r2) * series, near)
    return cast(ops.where(x2 + g2 + s2 == 0, math.inf, profile), dtype)


@implements(np.heaviside)
def heaviside(x: Any, at_zero: Any) -> Numeric:
    dtype = common_dtype(x, at_zero, 1.0)
    return ops.where(logic.equal(x, 0.0), cast(at_zero, dtype), ops.step(cast(x, dtype)))


@implements(np.round, np.around)
def round(a: Numeric, decimals: int = 0) -> Numeric:
    np.round(np.zeros(1, a.dtype), decimals)  # NumPy checks the call
    if a.dtype.kind in "iu":
        return ops.identity(a) if decimals >= 0 else cast(round(inexact(a), decimals), a.dtype)
    scale = 10.0 ** abs(decimals)
    if decimals == 0:
        return rounding.rint(a)
    return rounding.rint(a * scale) / scale if decimals > 0 else rounding.rint(a / scale) * scale


@implements(np.where)
def where(condition: Any, *choices: Any) -> Numeric:
    if not choices:
        return np.nonzero(numbers(condition))
    x, y = choices
    if type(x) is int and type(y) is int:
        x, y = array(x), array(y)
    return ops.where(condition, *keeping_integers((x, y)))


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Numeric:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


def _constant(value: Any, dtype: Any) -> Numeric:
    return np.asarray(value, dtype) if type(value) is int else value  # which checks the range


@implements(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Numeric:
    """Each function gets only the entries that meet its condition, and a later one wins."""
    x, is_single = array(x), not isinstance(condlist, list | tuple)
    masks = [cast(condition, bool) for condition in ([condlist] if is_single else condlist)]
    if len(funclist) == len(masks) + 1:
        masks.append(np.logical_not(functools.reduce(np.logical_or, masks)))
    result = np.zeros_like(x)
    for mask, f in zip(masks, funclist, strict=True):
        result[mask] = f(x[mask], *args, **kw) if callable(f) else _constant(f, x.dtype)
    return as_operand(result)


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: None = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Numeric:
    a = array(a)
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if common_dtype(a, *(x for x in (low, high) if x is not None)).kind == "f":
        return ops.clip(a, low, high)
    a = ops.identity(a) if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@implements(np.nan_to_num)
def nan_to_num(
    x: Numeric, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Numeric:
    if not copy:
        raise TypeError("np.nan_to_num cannot change a node in place; write x = np.nan_to_num(x)")
    if x.dtype.kind != "f":
        return ops.identity(x)
    most = float(np.finfo(x.dtype).max)
    finite = ops.where(x == math.inf, most if posinf is None else posinf, x)
    finite = ops.where(x == -math.inf, -most if neginf is None else neginf, finite)
    return ops.where(x != x, nan, finite)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    b = float(b) if type(b) in (int, float) else inexact(b)
    is_near = ops.absolute(ops.subtract(a, b)) <= atol + rtol * ops.absolute(b)
    is_close = (is_near & logic.isfinite(b)) | logic.equal(a, b)
    return is_close | (logic.isnan(a) & logic.isnan(b)) if equal_nan else is_close


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    return np.shape(a1) == np.shape(a2) and allclose(a1, a2, 0.0, 0.0, equal_nan)


def _reciprocal(x: Numeric) -> Numeric:
    if x.dtype.kind == "f":
        return 1.0 / x
    return np.reciprocal(numbers(x))  # whole numbers, by C's rules


def _square(x: Numeric) -> Numeric:
    if x.dtype.kind == "f":
        return ops.power(x, 2.0)
    return cast(x * x, np.int8 if x.dtype.kind == "b" else None)


def _checked(row: Primitive) -> Function:
    """The row, refusing to drop the gradient of an input for which it has no rule."""

    def call(*inputs: Any) -> Numeric:
        for place, (rule, x) in enumerate(zip(row.rules, map(array, inputs), strict=True)):
            if rule is None and has_derivative(x):
                raise TypeError(
                    f"{row.name} has a derivative rule for its last argument, but none for "
                    f"argument {place + 1}. To hold that one fixed, pass a number or x.detach()."
                )
        return row(*inputs)

    return call


# A row names the ufuncs that mean it.
for _row in PRIMITIVES.values():
    for _name in _row.numpy:
        if isinstance(vars(np).get(_name), np.ufunc):
            FUNCTIONS[getattr(np, _name)] = _row
        else:
            SPECIAL[_name] = _checked(_row) if None in _row.rules else _row

# fmt: off
_IN_FLOATS: dict[Any, Function] = {
    np.fabs: ops.absolute, np.exp2: lambda x: ops.power(2.0, x),
    np.deg2rad: lambda x: x * (math.pi / 180), np.radians: lambda x: x * (math.pi / 180),
    np.rad2deg: lambda x: x * (180 / math.pi), np.degrees: lambda x: x * (180 / math.pi),
    np.copysign: lambda x, y:
        ops.where(rounding.signbit(x) == rounding.signbit(y), x, ops.negative(x)),
    np.heaviside: heaviside,
    np.logaddexp2: lambda x, y:
        special.logaddexp(ops.multiply(x, LOG_2), ops.multiply(y, LOG_2)) / LOG_2,
}
FUNCTIONS.update({ufunc: _in_floats(function, ufunc) for ufunc, function in _IN_FLOATS.items()})
FUNCTIONS.update({
    np.float_power: lambda x, y: ops.power(cast(x, np.float64), cast(y, np.float64)),
    np.positive: lambda x: ops.identity(x) if x.dtype.kind != "b" else np.positive(numbers(x)),
    np.square: _square, np.reciprocal: _reciprocal,
    np.conjugate: lambda x: ops.identity(cast(x, np.int8) if x.dtype.kind == "b" else x),
    np.real: lambda val: val, np.imag: lambda val: np.zeros(val.shape, val.dtype),
    np.iscomplexobj: lambda x: False, np.isrealobj: lambda x: True,
    np.divmod: lambda x, y: (rounding.floor_divide(x, y), rounding.remainder(x, y)),
    np.fmax: lambda x, y: where(logic.isnan(x), y, where(logic.isnan(y), x, ops.maximum(x, y))),
    np.fmin: lambda x, y: where(logic.isnan(x), y, where(logic.isnan(y), x, ops.minimum(x, y))),
    np.fix: lambda x: rounding.trunc(x),
    np.result_type: lambda *arrays_and_dtypes:
        np.result_type(*(dtype_of(x) if isinstance(x, Symbolic) else x for x in arrays_and_dtypes)),
    np.i0: lambda x: special.i0(inexact(x)),
    np.isinf: lambda x: abs(x) == math.inf,
    np.logical_and: lambda x, y: _truth(x) & _truth(y),
    np.logical_or: lambda x, y: _truth(x) | _truth(y),
    np.logical_xor: lambda x, y: _truth(x) != _truth(y),
    np.logical_not: lambda x: logic.equal(x, 0.0),
})

SPECIAL.update({
    "expit": lambda x: ops.sigmoid(inexact(x)),
    "log_expit": lambda x: -ops.softplus(-inexact(x)),
    "expm1": lambda x: ops.expm1(inexact(x)), "log1p": lambda x: ops.log1p(inexact(x)),
    "cbrt": lambda x: special.cbrt(inexact(x)),
    "entr": lambda x: ops.where(x < 0, -math.inf, -special.xlogy(x, x)),
    "exprel": lambda x: _exprel(inexact(x)), "voigt_profile": _voigt_profile,
})
# fmt: on
