"""exp, log and their relatives on whole vectors, to within a few units in the last place.

The C library takes one number at a time, which would dominate a training step. Each function here
reduces its argument to a small range and sums a Taylor series there.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.jit.native.emit import Lanes
from autograd.jit.program.terms import FLOAT

# A constant in parts whose products with a small integer are exact, so subtracting loses nothing.
LN2_PARTS = {8: (0.6931471803691238, 1.9082149292705877e-10), 4: (0.693359375, -2.1219444e-4)}
HALF_PI_PARTS = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)


def from_c(name: str, *args: Lanes) -> Any:
    """A function of the C library, lane by lane."""
    wide = [x.astype(FLOAT) for x in args]
    out = wide[0]
    for lane in range(out.count):
        number = out.code.call("double", name, *(x.lane(lane) for x in wide))
        out = out.with_lane(lane, f"double {number}")
    return out.astype(args[0].dtype)


def _polynomial(x: Lanes, coefficients: Sequence[float]) -> Any:
    """c₀ + c₁x + c₂x² + …, as even and odd halves that the processor can work on side by side."""
    square = x * x
    halves = []
    for half in (coefficients[0::2], coefficients[1::2]):
        total = x.like(half[-1])
        for coefficient in reversed(half[:-1]):
            total = total.times_plus(square, coefficient)
        halves.append(total)
    return halves[1].times_plus(x, halves[0])


def _terms(x: Lanes, double: int, single: int) -> range:
    return range(double if x.dtype == FLOAT else single)


def _integers(x: Lanes) -> np.dtype[Any]:
    return np.dtype(f"i{x.dtype.itemsize}")


def _rounded(x: Lanes, factor: float) -> tuple[Any, Any]:
    """The integer nearest to x · factor, as a float and as an integer.

    Adding a number with no room for fractions does the rounding, and leaves it in the low bits.
    """
    huge = x.like(1.5 * 2.0 ** np.finfo(x.dtype).nmant)
    shifted = x.times_plus(factor, huge)
    return shifted - huge, shifted.bits_as(_integers(x)) - huge.bits_as(_integers(x))


def _two_to_the(n: Any, dtype: np.dtype[Any]) -> Any:
    info = np.finfo(dtype)
    return ((n + (info.maxexp - 1)) << info.nmant).bits_as(dtype)


def _clamped(x: Any, low: float, high: float) -> Any:
    x = (x < low).select(low, x)  # both comparisons are false for NaN, which so stays
    return (x > high).select(high, x)


def _split_exp(x: Lanes) -> tuple[Any, Any]:
    """q and n such that eˣ = (1 + q) · 2ⁿ."""
    whole, n = _rounded(x, 1 / math.log(2))
    for part in LN2_PARTS[x.dtype.itemsize]:
        x = whole.times_plus(-part, x)
    series = _polynomial(x, [1 / math.factorial(k + 2) for k in _terms(x, 12, 6)])
    return (x * x).times_plus(series, x), n


def exp(x: Lanes) -> Any:
    limit = 1.1 * math.log(2) * np.finfo(x.dtype).maxexp + 10
    q, n = _split_exp(_clamped(x, -limit, limit))
    half = n >> 1  # in two factors, 2ⁿ can overflow to inf and fade through the subnormals
    return (1 + q) * _two_to_the(half, x.dtype) * _two_to_the(n - half, x.dtype)


def _small_expm1(x: Lanes) -> Any:
    q, n = _split_exp(x)
    scale = _two_to_the(n, x.dtype)
    return scale.times_plus(q, scale - 1)


def expm1(x: Lanes) -> Any:
    return (x > 40).select(exp(x), (x == 0).select(x, _small_expm1(_clamped(x, -40, 40))))


def tanh(x: Lanes) -> Any:
    size: Any = abs(x)
    t = _small_expm1((size > 20).select(40, size + size))
    return (t / (t + 2)).intrinsic("copysign", x)


def log(x: Any) -> Any:
    info, integers = np.finfo(x.dtype), _integers(x)
    tiny = x < info.smallest_normal
    bits = tiny.select(x * 2.0**60, x).bits_as(integers)
    # x = m · 2ⁿ, with m between √½ and √2
    n = (bits - x.like(math.sqrt(0.5)).bits_as(integers)) >> info.nmant
    f = (bits - (n << info.nmant)).bits_as(x.dtype) - 1
    whole = n.astype(np.dtype(np.int32)).astype(x.dtype)
    whole = tiny.select(whole - 60, whole)
    # log(1 + f) = 2 artanh(s), where s = f / (2 + f)
    s = f / (2 + f)
    series = s * s * _polynomial(s * s, [2 / (2 * k + 3) for k in _terms(x, 10, 4)])
    high, low = LN2_PARTS[x.dtype.itemsize]
    result = whole.times_plus(high, f + whole.times_plus(low, s * (series - f)))
    edge = (x == 0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(result, edge)


def log1p(x: Any) -> Any:
    u = 1 + x
    lost = (x - (u - 1)) / u  # what rounding took from 1 + x
    return (x == 0).select(x, log(u) + ((u > 0) & (u < math.inf)).select(lost, 0))


def _sine(x: Lanes, name: str, quarter_turns: int) -> Any:
    wide = x.astype(FLOAT)
    whole, n = _rounded(wide, 2 / math.pi)
    r: Any = wide
    for part in HALF_PI_PARTS:
        r = whole.times_plus(-part, r)
    n, square = n + quarter_turns, r * r
    odd = [(-1) ** (k + 1) / math.factorial(2 * k + 3) for k in _terms(x, 8, 4)]
    even = [(-1) ** k / math.factorial(2 * k) for k in _terms(x, 9, 6)]
    sine = (r == 0).select(r, (r * square).times_plus(_polynomial(square, odd), r))
    value = ((n & 1) == 0).select(sine, _polynomial(square, even))
    value = ((n & 2) == 0).select(value, -value).astype(x.dtype)
    return x.code.either(abs(x) > 1e5, lambda: from_c(name, x), value)  # past the exact products


def _shallow_polynomial(x: Any, terms: Sequence[Any]) -> Any:
    """By Estrin's scheme, in log₂ n rounds: for a single number, waiting is all that costs."""
    while len(terms) > 1:
        pairs = zip(terms[0::2], terms[1::2], strict=False)
        terms = [x.times_plus(high, low) for low, high in pairs] + [*terms[len(terms) // 2 * 2 :]]
        x = x * x
    return terms[0]


def sin(x: Any) -> Any:
    def anywhere() -> Any:
        return (x == 0).select(x, _sine(x, "sin", 0))

    def near_zero() -> Any:
        odd = [(-1) ** (k + 1) / math.factorial(2 * k + 3) for k in range(10)]
        return (x * x * x).times_plus(_shallow_polynomial(x * x, odd), x)

    if x.count > 1 or x.dtype != FLOAT:
        return anywhere()
    return x.code.choose((abs(x) < math.pi / 2) & (x != 0), near_zero, anywhere)


def cos(x: Any) -> Any:
    if x.count > 1 or x.dtype != FLOAT:
        return _sine(x, "cos", 1)
    even = [(-1) ** (k + 1) / math.factorial(2 * k + 2) for k in range(9)]
    return x.code.choose(
        abs(x) < 1,
        lambda: (x * x).times_plus(_shallow_polynomial(x * x, even), 1),
        lambda: _sine(x, "cos", 1),
    )


def erf(x: Lanes) -> Any:
    """Near 0, x · P(x²). Further out, 1 − exp(−x²) · Q(1/x), where Q varies slowly."""
    size = _clamped(abs(x), 0, 6)  # erfc(6) is below the last digit of 1
    near = size * _fitted(
        size * size, lambda u: math.erf(math.sqrt(u)) / math.sqrt(u), 0, 1, (12, 6)
    )
    scaled_tail = _fitted(
        1 / (size + 2),
        lambda u: math.erfc(1 / u - 2) * math.exp((1 / u - 2) ** 2),
        1 / 8,
        1 / 3,
        (15, 7),
    )
    far = 1 - exp(-size * size) * scaled_tail
    return (size < 1).select(near, far).intrinsic("copysign", x)


def _fitted(
    x: Any, f: Callable[[float], float], low: float, high: float, terms: tuple[int, int]
) -> Any:
    """A polynomial for f between `low` and `high`, by least squares at Chebyshev's points."""
    count = len(_terms(x, *terms))
    t = np.cos(np.pi * (np.arange(4 * count) + 0.5) / (4 * count))
    values = np.array([f(u) for u in (low + high + t * (high - low)) / 2])
    powers = np.vander(t, count, increasing=True)
    coefficients = np.zeros(count)
    for _ in range(3):  # each round fits what rounding left of the one before
        left = [
            math.fsum([v, *(-row * coefficients)]) for v, row in zip(values, powers, strict=True)
        ]
        coefficients += np.linalg.lstsq(powers, left)[0]
    return _polynomial(
        x.times_plus(2 / (high - low), -(high + low) / (high - low)), list(coefficients)
    )
