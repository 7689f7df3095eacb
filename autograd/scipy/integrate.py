"""`scipy.integrate`: the rules for sampled curves, Gauss's quadrature, and `odeint`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate as _integrate

from autograd.base.symbolic import Numeric
from autograd.interop.sampled import trapezoids
from autograd.interop.table import array, inexact
from autograd.numpy.passing import for_nodes, passing_to
from autograd.transforms.loops.ode import odeint as odeint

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
    total = np.sum(h * (y[..., 1:] + y[..., :-1]) / 2, -1)
    if y.shape[-1] < 3:
        return total
    # Over a width h, a parabola with leading coefficient c has c·h³/6 less than its trapezoid.
    c, cubes = np.diff(np.diff(y) / h) / (h[..., 1:] + h[..., :-1]), h * h * h / 6
    total = total - np.sum(c[..., ::2] * (cubes[..., :-1:2] + cubes[..., 1::2]), -1)
    return total if y.shape[-1] % 2 else total - c[..., -1] * cubes[..., -1]


def fixed_quad(
    func: Callable[..., Any], a: Any, b: Any, args: tuple[Any, ...] = (), n: int = 5
) -> tuple[Numeric, None]:
    """∫ func(x, *args) dx from a to b, by Gauss's rule on n points. `func` gets them all at once.

    >>> from autograd import grad
    >>> round(float(grad(lambda k: fixed_quad(lambda x: np.sin(k * x), 0, 1)[0])(0.0)), 12)
    0.5
    """
    if np.isinf(a) or np.isinf(b):
        raise ValueError("Gauss's rule needs finite limits; substitute, say, x = t / (1 − t)")
    points, weights = np.polynomial.legendre.leggauss(n)
    return (b - a) / 2 * np.sum(weights * func((b - a) * (points + 1) / 2 + a, *args), -1), None
