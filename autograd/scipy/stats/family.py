"""What distributions share: SciPy's ways to pass parameters, and shifting and scaling."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.symbolic import Numeric
from autograd.interop.operands import cast

LOG_2PI = math.log(2 * math.pi)


def from_scipy(name: str) -> Any:
    if name.startswith("_"):  # tools probe for these, and importing scipy.stats is slow
        raise AttributeError(name)
    from scipy import stats

    return getattr(stats, name)


class Family:
    """A family of distributions. A method not written here is SciPy's, for plain numbers."""

    _fixed = True  # for jit, which then need not guard it

    def __init__(self, name: str, *shapes: str) -> None:
        self.name, self.shapes = name, shapes

    def __call__(self, *args: Any, **kwargs: Any) -> Frozen:
        return Frozen(self, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(from_scipy(self.name), name)


class Frozen:
    """A distribution with its parameters filled in, as in `norm(0, 2).logpdf(x)`."""

    def __init__(self, family: Family, args: Any, kwargs: Any) -> None:
        self.family, self.args, self.kwargs = family, args, kwargs

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if hasattr(type(self.family), name):
            return lambda *x: getattr(self.family, name)(*x, *self.args, **self.kwargs)
        return getattr(from_scipy(self.family.name)(*self.args, **self.kwargs), name)


def quietly(method: Callable[..., Any]) -> Callable[..., Any]:
    """As in SciPy: no warnings, and a single number in place of an array without axes."""

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        with np.errstate(all="ignore"):
            result = method(*args, **kwargs)
        return result[()] if type(result) is np.ndarray else result

    return call


def _all_positive(self: Any, *shapes: Numeric) -> Numeric:
    return functools.reduce(np.logical_and, [shape > 0 for shape in shapes], np.True_)


def _log_tail(log_p: Numeric, rest: Numeric) -> Numeric:
    """A probability near 1 has lost the digits of its logarithm, but the other tail has them."""
    return np.where(rest < 0.5, np.log1p(-np.minimum(rest, 0.75)), log_p)


class Univariate(Family):
    """The methods that start with `_` are the standard form's, for z within `bounds`.

    `_log_left` and `_log_right` are the logarithms of `_cdf` and `_sf`, where those are up to ½.
    The right tail mirrors the left one, unless a family has its own.
    """

    placing: tuple[str, ...] = ("loc", "scale")
    bounds = (-math.inf, math.inf)
    _cdf: Callable[..., Numeric]
    _log_density: Callable[..., Numeric]
    _valid: Callable[..., Numeric] = _all_positive
    _sf: Callable[..., Numeric] = lambda self, z, *shapes: self._cdf(-z, *shapes)
    _log_left: Callable[..., Numeric] = lambda self, *args: np.log(self._cdf(*args))
    _log_right: Callable[..., Numeric] = lambda self, z, *shapes: self._log_left(-z, *shapes)

    def _logcdf(self, z: Numeric, *shapes: Numeric) -> Numeric:
        return _log_tail(self._log_left(z, *shapes), self._sf(z, *shapes))

    def _logsf(self, z: Numeric, *shapes: Numeric) -> Numeric:
        return _log_tail(self._log_right(z, *shapes), self._cdf(z, *shapes))

    def _parameters(self, args: Any, kwargs: dict[str, Any]) -> list[Numeric]:
        """The shapes, the location and the scale."""
        names = (*self.shapes, *self.placing)
        given = dict(zip(names, args, strict=False))
        unknown = len(args) > len(names) or set(kwargs) - set(names[len(args) :])
        if unknown or not {*self.shapes} <= {*given, *kwargs}:
            raise TypeError(f"{self.name} has the parameters {', '.join(names)}")
        given = {"loc": 0.0, "scale": 1.0} | given | kwargs
        return [number(given[name]) for name in (*self.shapes, "loc", "scale")]

    def _tail(self, form: Any, below: float, above: float, x: Any, args: Any, kwargs: Any) -> Any:
        *shapes, loc, scale = self._parameters(args, kwargs)
        z, (low, high) = self._level((number(x) - loc) / scale), self.bounds
        is_below = z <= low if "scale" in self.placing else z < low
        result = np.where(is_below, below, np.where(z >= high, above, form(z, *shapes)))
        return np.where(self._valid(*shapes) & (scale > 0), result, np.nan)

    def _level(self, z: Numeric) -> Numeric:
        return z

    @quietly
    def cdf(self, x: Any, *args: Any, **kwargs: Any) -> Numeric:
        """P(X ≤ x)"""
        return self._tail(self._cdf, 0.0, 1.0, x, args, kwargs)

    @quietly
    def sf(self, x: Any, *args: Any, **kwargs: Any) -> Numeric:
        """P(X > x)"""
        return self._tail(self._sf, 1.0, 0.0, x, args, kwargs)

    @quietly
    def logcdf(self, x: Any, *args: Any, **kwargs: Any) -> Numeric:
        """log P(X ≤ x)"""
        return self._tail(self._logcdf, -math.inf, 0.0, x, args, kwargs)

    @quietly
    def logsf(self, x: Any, *args: Any, **kwargs: Any) -> Numeric:
        """log P(X > x)"""
        return self._tail(self._logsf, 0.0, -math.inf, x, args, kwargs)


def number(x: Any) -> Numeric:
    return np.float64(x) if type(x) in (int, float) else cast(x, np.float64)


class Continuous(Univariate):
    @quietly
    def logpdf(self, x: Any, *args: Any, **kwargs: Any) -> Numeric:
        """The logarithm of the density."""
        *shapes, loc, scale = self._parameters(args, kwargs)
        z = (number(x) - loc) / scale
        result = self._log_density(z, *shapes) - np.log(scale)
        if self.bounds[0] > -math.inf:
            result = np.where((z < self.bounds[0]) | (z > self.bounds[1]), -math.inf, result)
        return np.where(self._valid(*shapes) & (scale > 0), result, np.nan)

    def pdf(self, x: Any, *args: Any, **kwargs: Any) -> Numeric:
        """The density."""
        return np.exp(self.logpdf(x, *args, **kwargs))


class Discrete(Univariate):
    placing, bounds = ("loc",), (0, math.inf)

    def _level(self, z: Numeric) -> Numeric:
        return np.floor(z)

    @quietly
    def logpmf(self, k: Any, *args: Any, **kwargs: Any) -> Numeric:
        """The logarithm of the probability of k."""
        *shapes, loc, _ = self._parameters(args, kwargs)
        z = number(k) - loc
        result = np.where((z < 0) | (np.floor(z) < z), -math.inf, self._log_density(z, *shapes))
        return np.where(self._valid(*shapes), result, np.nan)

    def pmf(self, k: Any, *args: Any, **kwargs: Any) -> Numeric:
        """The probability of k."""
        return np.exp(self.logpmf(k, *args, **kwargs))
