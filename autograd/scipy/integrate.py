"""`scipy.integrate`: the rules for sampled curves, Gauss's quadrature, and `odeint`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate as _integrate

from autograd.base.symbolic import Numeric
from autograd.interop.operands import array, inexact
from autograd.interop.sampled import trapezoids
from autograd.jit.ode import odeint as odeint
from autograd.numpy.passing import for_nodes, passing_to
from autograd.ops.logic import everywhere

__getattr__ = passing_to(_integrate, globals())


@for_nodes(_integrate.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Numeric:
    """Σ Δx · (yᵢ + yᵢ₊₁) / 2"""
    return np.sum(trapezoids(y, x, dx, axis), axis)


@for_nodes(_integrate.cumulative_trapezoid)
def cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: float | None = None
) -> Numeric:
    """The running sum of the trapezoids. With `initial=0` it is as long as `y`."""
    if initial not in (None, 0):
        raise ValueError(f"initial is None or 0, but got {initial!r}")
    areas = np.cumsum(trapezoids(y, x, dx, axis), axis)
    front = [(int(a == axis % areas.ndim), 0) for a in range(areas.ndim)]
    return areas if initial is None else np.pad(areas, front)


@for_nodes(_integrate.simpson)
def simpson(y: Any, x: Any = None, *, dx: Any = 1.0, axis: int = -1) -> Numeric:
    """The area under a parabola through each three points. An odd last interval uses the last."""
    y = np.moveaxis(inexact(y), axis, -1)
    if x is None:
        h = dx * np.ones(y.shape[-1] - 1, y.dtype)
    else:
        h = np.diff(inexact(x) if array(x).ndim == 1 else np.moveaxis(inexact(x), axis, -1))
    if h.shape[-1] != y.shape[-1] - 1:
        raise ValueError(f"x has {h.shape[-1] + 1} points along the axis, but y {y.shape[-1]}")
    if y.shape[-1] < 3:
        return np.sum(h * (y[..., 1:] + y[..., :-1]) / 2, -1)
    a, b = h[..., :-1:2], h[..., 1::2]
    ends = y[..., :-2:2] * (2 - _over(b, a)) + y[..., 2::2] * (2 - _over(a, b))
    total = np.sum((a + b) / 6 * (ends + y[..., 1:-1:2] * _over(a + b, a) * _over(a + b, b)), -1)
    if y.shape[-1] % 2:
        return total
    a, b = h[..., -2], h[..., -1]
    last = y[..., -1] * _over(2 * b + 3 * a, a + b) + y[..., -2] * _over(b + 3 * a, a)
    return total + b / 6 * (last - y[..., -3] * _over(b, a) * _over(b, a + b))


def _over(length: Numeric, width: Numeric) -> Numeric:
    """As in SciPy, a quotient counts as 0 where a repeated x leaves no width to divide by."""
    return np.where(width == 0, 0.0, length / (width + (width == 0)))


def fixed_quad(
    func: Callable[..., Any], a: Any, b: Any, args: tuple[Any, ...] = (), n: int = 5
) -> tuple[Numeric, None]:
    """∫ func(x, *args) dx from a to b, by Gauss's rule on n points. `func` gets them all at once.

    >>> from autograd import grad
    >>> round(float(grad(lambda k: fixed_quad(lambda x: np.sin(k * x), 0, 1)[0])(0.0)), 12)
    0.5
    """
    if not everywhere(np.logical_not(np.isinf(a) | np.isinf(b))):
        raise ValueError("Gauss's rule needs finite limits; substitute, say, x = t / (1 − t)")
    points, weights = np.polynomial.legendre.leggauss(n)
    return (b - a) / 2 * np.sum(weights * func((b - a) * (points + 1) / 2 + a, *args), -1), None
