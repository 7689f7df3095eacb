"""The table of elementwise operations. Each is one row:

    multiply = Elementwise("*",           its name
        operator.mul, np.multiply,        its kernels: how to compute it on floats, and on arrays
        lambda g, out, x, y: g * y,       the rule for x
        lambda g, out, x, y: g * x)       the rule for y

A rule is the chain rule for one input. It gets `g`, the gradient of the result, then the result
`out` and the inputs, and returns g · ∂out/∂input: that input's *share* of the gradient. Calling a
row, as in `cos(x)`, works on floats, arrays and nodes alike, so one rule serves them all.

On a first reading, skip the keywords, which `base/primitive.py` explains, and the rows made by
`Cone` and `Corner`. `Numeric` is a float, an array or a node.
"""

from __future__ import annotations

import math
import operator

import numpy as np

from autograd.base.kinds import Elementwise
from autograd.base.symbolic import Numeric
from autograd.ops import kernels
from autograd.ops.cusps import Cone, Corner, cone_share, with_corner

TIE = "a tie shares the gradient"

# Rows that a rule uses before they are defined.
cos: Elementwise
cosh: Elementwise
hypot: Elementwise
log: Elementwise
sign: Elementwise
where: Elementwise

# fmt: off
add = Elementwise("+", operator.add, np.add,
    lambda g, out, x, y: g,
    lambda g, out, x, y: g, overflows=True, sign="+", doc="x + y")
subtract = Elementwise("-", operator.sub, np.subtract,
    lambda g, out, x, y: g,
    lambda g, out, x, y: -g, overflows=True, sign="−", doc="x − y")
multiply = Elementwise("*", operator.mul, np.multiply,
    lambda g, out, x, y: g * y,
    lambda g, out, x, y: g * x, overflows=True, annulled_by=(0, 1), sign="·", doc="x · y")
divide = Elementwise("/", operator.truediv, np.divide,
    lambda g, out, x, y: g / y,
    lambda g, out, x, y: -g * out / y, overflows=True,
    annulled_by=(0,), sign="/", doc="x / y")
power = Elementwise("**", math.pow, kernels.power,
    lambda g, out, x, y: g * _power_slope(x, y),
    lambda g, out, x, y: g * out * log(where(out == 0, 1.0, x)),  # 0ʸ is flat for y > 0
    overflows=True, annulled_by=(0,), numpy="power", sign="^", doc="xʸ; NaN where that is not real")
negative = Elementwise("neg", operator.neg, np.negative, lambda g, out, x: -g, sign="−", doc="−x")

exp = Elementwise("exp", math.exp, np.exp, lambda g, out, x: g * out, overflows=True, doc="eˣ")
expm1 = Elementwise("expm1", math.expm1, np.expm1, lambda g, out, x: g * exp(x),
    overflows=True, doc="eˣ − 1, accurate for small x")
log = Elementwise("log", math.log, np.log, lambda g, out, x: g / x, doc="The natural logarithm")
log1p = Elementwise("log1p", math.log1p, np.log1p, lambda g, out, x: g / (1 + x),
    doc="log(1 + x), accurate for small x")
sqrt = Elementwise("sqrt", math.sqrt, np.sqrt, lambda g, out, x: g / (2 * out), doc="√x")

sin = Elementwise("sin", math.sin, np.sin, lambda g, out, x: g * cos(x), doc="The sine")
cos = Elementwise("cos", math.cos, np.cos, lambda g, out, x: -g * sin(x), doc="The cosine")
tan = Elementwise("tan", math.tan, np.tan, lambda g, out, x: g * (1 + out * out), doc="The tangent")
arcsin = Elementwise("arcsin", math.asin, np.arcsin,
    lambda g, out, x: g / sqrt((1 - x) * (1 + x)), doc="The inverse of sin")
arccos = Elementwise("arccos", math.acos, np.arccos,
    lambda g, out, x: -g / sqrt((1 - x) * (1 + x)), doc="The inverse of cos")
arctan = Elementwise("arctan", math.atan, np.arctan,
    lambda g, out, x: g / (1 + x * x), doc="The inverse of tan")
arctan2 = Elementwise("arctan2", math.atan2, np.arctan2,
    lambda g, out, y, x: g * (x / hypot(x, y) / hypot(x, y)),
    lambda g, out, y, x: -g * (y / hypot(x, y) / hypot(x, y)),
    doc="arctan2(y, x): the angle of the point (x, y), from −π to π")
hypot = Cone("hypot", math.hypot, np.hypot,
    lambda g, out, x, y: cone_share(g, out, x),
    lambda g, out, x, y: cone_share(g, out, y),
    kink=lambda x, y: (x == 0) & (y == 0), doc="√(x² + y²) without overflow; gradient 0 at 0")

sinh = Elementwise("sinh", math.sinh, np.sinh, lambda g, out, x: g * cosh(x),
    overflows=True, doc="(eˣ − e⁻ˣ) / 2")
cosh = Elementwise("cosh", math.cosh, np.cosh, lambda g, out, x: g * sinh(x),
    overflows=True, doc="(eˣ + e⁻ˣ) / 2")
tanh = Elementwise("tanh", math.tanh, np.tanh, lambda g, out, x: g * (1.0 - out * out),
    doc="sinh(x) / cosh(x), from −1 to 1")
arcsinh = Elementwise("arcsinh", math.asinh, np.arcsinh,
    lambda g, out, x: g / hypot(x, 1.0), doc="The inverse of sinh")
arccosh = Elementwise("arccosh", math.acosh, np.arccosh,
    lambda g, out, x: g / (sqrt(x - 1) * sqrt(x + 1)), doc="The inverse of cosh")
arctanh = Elementwise("arctanh", math.atanh, np.arctanh,
    lambda g, out, x: g / ((1 - x) * (1 + x)), doc="The inverse of tanh")

erf = Elementwise("erf", math.erf, kernels.erf,
    lambda g, out, x: g * (2 / math.sqrt(math.pi) * exp(-x * x)),
    numpy="erf", doc="The error function, (2/√π) ∫₀ˣ exp(−t²) dt")
sigmoid = Elementwise("sigmoid", kernels.scalar_sigmoid, kernels.sigmoid,
    lambda g, out, x: g * (out * (1 - out)),
    composite=True, numpy="expit", doc="1 / (1 + e⁻ˣ), from 0 to 1")
softplus = Elementwise("softplus", kernels.scalar_softplus, kernels.softplus,
    lambda g, out, x: g * sigmoid(x),
    composite=True, doc="log(1 + eˣ) without overflow: a smooth relu")
gelu = Elementwise("gelu", kernels.scalar_gelu, kernels.gelu,
    lambda g, out, x: g * (0.5 + 0.5 * erf(x * math.sqrt(0.5))
                           + x * exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))),
    composite=True, doc="x Φ(x), where Φ is the normal distribution function")

# Kinks and choices. These rules pick with `where` and never multiply by a mask: 0 · NaN is NaN.
# An input whose rule is None, such as a condition, gets no gradient.
where = Elementwise("where", kernels.scalar_where, np.where, None,
    lambda g, out, condition, x, y: where(condition, g, 0.0),
    lambda g, out, condition, x, y: where(condition, 0.0, g),
    doc="where(condition, x, y): x where the condition holds, and y elsewhere")
relu = Elementwise("relu", kernels.scalar_relu, kernels.relu,
    lambda g, out, x: _unless(out == 0, g),
    composite=True, kink=lambda x: x == 0, doc="max(x, 0); slope 0 at 0")
leaky = Elementwise("leaky_relu", kernels.scalar_leaky_relu, kernels.leaky_relu,
    lambda g, out, x, slope: where(x > 0, g, g * slope),
    lambda g, out, x, slope: where(x > 0, 0.0, g * x),
    composite=True, kink=lambda x, slope: x == 0)
absolute = Corner("abs", math.fabs, np.absolute,
    lambda g, out, x: with_corner(g * sign(x), g, x),
    kink=lambda x: x == 0, written="|{0}|", doc="|x|; slope 0 at 0")
maximum = Elementwise("maximum", kernels.scalar_maximum, np.maximum,
    lambda g, out, x, y: where(x < y, 0.0, where(x == y, g / 2, g)),
    lambda g, out, x, y: where(x > y, 0.0, where(x == y, g / 2, g)),
    kink=lambda x, y: x == y, convention=TIE, doc=f"The larger of x and y; {TIE}")
minimum = Elementwise("minimum", kernels.scalar_minimum, np.minimum,
    lambda g, out, x, y: where(x > y, 0.0, where(x == y, g / 2, g)),
    lambda g, out, x, y: where(x < y, 0.0, where(x == y, g / 2, g)),
    kink=lambda x, y: x == y, convention=TIE, doc=f"The smaller of x and y; {TIE}")
clamp = Elementwise("clip", kernels.scalar_clip, kernels.clip,
    lambda g, out, x, low, high: where((x < low) | (x > high), 0.0, g),
    lambda g, out, x, low, high: where((x < low) & (low <= high), g, 0.0),
    lambda g, out, x, low, high: where((x > high) | (low > high), g, 0.0),
    composite=True, kink=lambda x, low, high: (x == low) | (x == high))

# Flat almost everywhere. `where(False, g, 0.0)` is a zero of g's shape, even if g is infinite.
sign = Elementwise("sign", kernels.scalar_sign, np.sign, lambda g, out, x: where(False, g, 0.0),
    kink=lambda x: x == 0, doc="−1, 0 or 1; slope 0 everywhere")
heaviside = Elementwise("step", kernels.scalar_step, kernels.step,
    lambda g, out, x, threshold: where(False, g, 0.0),
    lambda g, out, x, threshold: where(False, g, 0.0),
    composite=True, kink=lambda x, threshold: x == threshold)
floor = Elementwise("floor", lambda x: float(math.floor(x)), np.floor,
    lambda g, out, x: where(False, g, 0.0),
    kink=lambda x: x == np.floor(x), doc="x rounded down; slope 0 everywhere")

identity = Elementwise("identity", kernels.same, kernels.same, lambda g, out, x: g,
    written="{0}", doc="x itself")
detach = Elementwise("detach", kernels.same, kernels.same, doc="x as a constant: no gradient flows")
# fmt: on


def _unless(condition: Numeric, g: Numeric) -> Numeric:
    """`where(condition, 0.0, g)`, without the detour when it is all plain floats."""
    if type(g) is float and type(condition) is bool:
        return 0.0 if condition else g
    return where(condition, 0.0, g)


def _power_slope(x: Numeric, y: Numeric) -> Numeric:
    """y · xʸ⁻¹, except that x⁰ is flat even at x = 0, where the formula reads 0 · ∞."""
    if type(y) is float:
        return 0.0 if y == 0 else 2 * x if y == 2 else y * power(x, y - 1)
    return y * power(x + ((x == 0) & (y == 0)), y - 1.0)


def leaky_relu(x: Numeric, negative_slope: Numeric = 0.01) -> Numeric:
    """x where x > 0, and negative_slope · x elsewhere.

    >>> leaky_relu(-2.0, 0.25)
    -0.5
    """
    return leaky(x, negative_slope)


def step(x: Numeric, threshold: Numeric = 0.0) -> Numeric:
    """1 where x ≥ threshold and 0 elsewhere, with slope 0 everywhere.

    >>> step(0.5, threshold=0.5)
    1.0
    """
    return heaviside(x, threshold)


def clip(x: Numeric, min: Numeric = None, max: Numeric = None) -> Numeric:
    """x limited to the range from `min` to `max`. At a bound, x still gets the gradient.

    >>> clip(3.0, 0, 1)
    1.0
    """
    return clamp(x, -math.inf if min is None else min, math.inf if max is None else max)
