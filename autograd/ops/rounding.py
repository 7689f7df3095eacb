"""The table of roundings and remainders. A rounding is flat almost everywhere."""

from __future__ import annotations

import numpy as np

from autograd.base.kinds import Elementwise
from autograd.base.symbolic import Numeric
from autograd.ops.elementwise import where
from autograd.ops.special import from_ufunc


def _flat(g: Numeric, out: Numeric, *inputs: Numeric) -> Numeric:
    return where(False, g, 0.0)


def _divides(x: Numeric, y: Numeric) -> Numeric:
    return np.fmod(x, y) == 0


def _round(x: float, digits: float) -> float:
    """Python's own, which goes by the exact value: 2.675 is a little less, and gives 2.67."""
    return round(float(x), int(digits)) if abs(digits) < 400 else float(x)


# fmt: off
rint = from_ufunc("rint", _flat, kink=lambda x: np.remainder(x, 1) == 0.5,
    doc="The nearest whole number, or the even one of two; slope 0 everywhere")
ceil = from_ufunc("ceil", _flat, kink=lambda x: x == np.ceil(x),
    doc="x rounded up; slope 0 everywhere")
trunc = from_ufunc("trunc", _flat, kink=lambda x: (x == np.trunc(x)) & (x != 0),
    doc="x rounded toward 0; slope 0 everywhere")
decimal = Elementwise("round", _round, np.vectorize(_round, [float]), _flat, None)
floor_divide = from_ufunc("floor_divide", _flat, _flat, kink=_divides)
remainder = from_ufunc("remainder",
    lambda g, out, x, y: g,
    lambda g, out, x, y: -g * floor_divide(x, y), kink=_divides)
fmod = from_ufunc("fmod",
    lambda g, out, x, y: g,
    lambda g, out, x, y: -g * rint((x - out) / y), kink=_divides)
signbit = Elementwise("signbit", lambda x: bool(np.signbit(x)), np.signbit, discrete=True)
# fmt: on
