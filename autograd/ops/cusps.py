"""Higher derivatives at the tip of a cone, such as ‖x‖ at 0.

There the slope is 0 by convention. That is right for a smooth function of ‖x‖, but differentiating
the convention is not: it would give ‖x‖² a Hessian of 0. So the share gets an unknown slope, NaN.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autograd.base.kinds import Elementwise
from autograd.base.symbolic import Numeric, has_derivative


def with_cusp(
    share: Numeric, g: Numeric, size: Numeric, x: Numeric, is_tangent: bool = False
) -> Numeric:
    """The share that x gets of g, with an unknown slope in x where `size` is 0."""
    return share + cusp(g, x, _is_zero(size), is_tangent) if has_derivative(x) else share


def cone_share(g: Numeric, size: Numeric, x: Numeric, is_tangent: bool = False) -> Numeric:
    """g · x / size, the rule of a length, and 0 where the size is 0."""
    return with_cusp(g * (x / (size + (size == 0))), g, size, x, is_tangent)


def with_corner(share: Numeric, g: Numeric, x: Numeric) -> Numeric:
    """The share for |x|, whose curvature is 0 on both sides. Only a g of 0 can hide a smooth x²."""
    is_needed = has_derivative(g) and has_derivative(x)
    return share + cusp(g, x, _is_zero(x) & _is_zero(g), False) if is_needed else share


class Corner(Elementwise):
    """|x|. A tangent cannot tell what will be made of it, so its slope at 0 is always unknown."""

    def push_forward(self, tangents: Any, out: Numeric, values: Any, params: Any) -> Numeric:
        (t,), (x,) = tangents, values
        return with_cusp(self.rules[0](t, out, x), t, out, x, True)


def _is_zero(x: Numeric) -> Numeric:
    """Asked of the bare numbers, so that `odeint` does not take it for a switch of f."""
    return (x._detached() if has_derivative(x) else x) == 0


class Cone(Elementwise):
    """A length whose rules are `cone_share`, which must know when it is given a tangent."""

    def push_forward(self, tangents: Any, out: Numeric, values: Any, params: Any) -> Numeric:
        pairs = zip(tangents, values, strict=True)
        return sum(cone_share(t, out, x, True) for t, x in pairs if t is not None)


def _unknown_slope(
    g: Numeric, out: Numeric, factor: Numeric, x: Numeric, at_tip: Numeric, is_tangent: bool
) -> Numeric:
    """A direction that leaves x alone gives 0, as for the distance from a point to itself."""
    direction: Numeric = np.where(is_tangent, factor, g)
    return np.where(at_tip & (direction != 0), g * math.nan, 0.0)


# `factor` times a zero whose slope in x is unknown. Transposing turns a gradient into a tangent.
# fmt: off
cusp: Elementwise = Elementwise("cusp",
    lambda *inputs: 0.0, lambda factor, x, at_tip, is_tangent: np.where(False, factor + x, 0.0),
    lambda g, out, factor, x, at_tip, is_tangent: cusp(g, x, at_tip, True),
    _unknown_slope, None, None, composite=True, annulled_by=(0,))
# fmt: on
