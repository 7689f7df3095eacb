"""What `minimize` and `least_squares` return."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograd.base.text import for_print
from optim.numerics.box import Box
from optim.numerics.convergence import Status
from optim.numerics.linear_algebra import Array
from optim.second_order.gauss_newton import Spread
from optim.solvers import report
from optim.solvers.function import sensitivity
from optim.solvers.layout import Layout, flattened
from optim.solvers.report import Uncertain

MOST_RECORDED = 100  # with more parameters than this, the path is not kept


class Trajectory(list[float]):
    """The loss at the start and after each iteration. `x` has the points, one in each row."""

    def __init__(self, method: str = "") -> None:
        super().__init__()
        self.method = method
        self._points: list[Array] = []

    def record(self, loss: float, point: Array) -> None:
        self.append(loss)
        if point.size <= MOST_RECORDED:
            self._points.append(point)

    @property
    def loss(self) -> Array:
        """The losses as an array."""
        return np.array(self)

    @property
    def x(self) -> Array:
        """The path of the flattened parameters."""
        if not self._points:
            raise AttributeError(
                f"the path is kept for up to {MOST_RECORDED} parameters; use a callback for more"
            )
        return np.array(self._points)

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw the loss against the iteration, and return the Matplotlib axes."""
        from matplotlib import pyplot, ticker

        ax = ax or pyplot.subplots(layout="constrained")[1]
        ax.plot(self.loss, **{"label": self.method, **style})
        if min(self) >= 0 and max(self) > 0:
            ax.set_yscale("log")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        ax.set(xlabel="iteration", ylabel="loss")
        ax.legend()
        return ax


@dataclass(repr=False, eq=False)
class Solution:
    """The best point `x`, in the structure of `x0`, with the function's value `fun` there.

    `nit` counts the iterations and `nfev` the evaluations. `finite_differences` is None if the
    derivatives were exact, and else names the line that could not be differentiated.
    """

    x: Any
    fun: Any
    status: Status
    nit: int
    nfev: int
    history: Trajectory
    layout: Layout
    box: Box
    finite_differences: str | None = None
    jac: Any = None
    cause: str | None = None  # of a failure, where more is known than `status` says

    @property
    def success(self) -> bool:
        """Whether the method converged."""
        return self.status.success

    @property
    def message(self) -> str:
        """Why it stopped, which bounds hold, and whether it took finite differences."""
        parts = [self.cause or self.status.value]
        if held := self.on_bounds:
            parts += [f"{name} is on its {side} bound" for name, side in list(held.items())[:8]]
        if self.finite_differences:
            parts.append(f"it took finite differences because of {self.finite_differences}")
        return "; ".join(parts)

    @property
    def names(self) -> list[str]:
        """A name for each of the flattened parameters."""
        return self.layout.names

    @property
    def _point(self) -> Array:
        return flattened(self.x)[self.layout.free]

    def _sides(self) -> Array:
        point, (lower, upper) = self._point, self.box
        if lower is None or upper is None:
            return np.zeros(len(self.layout.free), int)
        return self.layout.widened((point >= upper) * 1 - (point <= lower))

    @property
    def active_mask(self) -> Any:
        """In the structure of `x`: −1 on the lower bound, 1 on the upper one, else 0."""
        return self._like_x(self._sides())

    @property
    def on_bounds(self) -> dict[str, str]:
        """The names of the parameters that are on a bound, each with "lower" or "upper"."""
        sides = self._sides()
        names = self.names if sides.any() else []
        return {names[i]: "lower" if sides[i] < 0 else "upper" for i in np.flatnonzero(sides)}

    def _like_x(self, whole: Array) -> Any:
        return self.layout.shaped(whole)

    def _widened(self, matrix: Array) -> Array:
        """A matrix over the free parameters, with zeros for the fixed ones."""
        if (free := self.layout.free).all():
            return matrix
        whole = np.zeros((len(free),) * 2)
        whole[np.ix_(free, free)] = matrix
        return whole

    def _listed(self, *names: str) -> str:
        with np.printoptions(threshold=20):
            return "\n".join(f"{name:>8}: {getattr(self, name)}" for name in names)


@dataclass(repr=False, eq=False)
class Minimum(Solution):
    """What `minimize` returns. `jac` is the gradient at `x`."""

    _inverse: Callable[[], Array] | None = field(default=None, repr=False)

    @functools.cached_property
    def hess_inv(self) -> Array:
        """The inverse of the exact Hessian at `x`, computed when it is first read.

        For a negative log-likelihood it is the covariance of the flattened parameters. One in
        which the loss does not curve upwards gets inf, and a fixed one 0.
        """
        if self._inverse is None:
            raise AttributeError("hess_inv needs the function; read it before pickling the result")
        return self._widened(self._inverse())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inverse": None}

    def __repr__(self) -> str:
        return self._listed("message", "success", "fun", "x", "nit", "nfev")


@dataclass(repr=False, eq=False)
class Fit(Solution):
    """A least-squares result, which prints as a report.

    `fun` has the residuals, `jac` their Jacobian, `cost` is ½ Σ r², and `dof` counts the residuals
    less the parameters that they fix. Above 5,000 parameters, `fun`, `cov` and `stderr` are None.
    """

    cost: float = np.nan
    dof: float = np.nan
    spread: Spread | None = None
    has_sigma: bool = False
    is_absolute: bool = False  # whether the errors come from `sigma` alone, not from the scatter

    @property
    def chi2(self) -> float:
        """Twice the cost: χ² if `sigma` was given, and else the sum of the squared residuals."""
        return 2 * self.cost

    @functools.cached_property
    def cov(self) -> Any:
        """The covariance of the flattened parameters: 0 if fixed, and inf if not determined."""
        return None if self.spread is None else self._widened(self.spread.covariance())

    @property
    def stderr(self) -> Any:
        """The standard errors, in the structure of `x`."""
        return None if self.spread is None else self._like_x(np.sqrt(self.cov.diagonal()))

    @property
    def correlation(self) -> Array:
        """`cov` divided by the standard errors of its row and its column."""
        with np.errstate(all="ignore"):
            errors = np.sqrt(self.cov.diagonal())
            return np.asarray(self.cov / errors / errors[:, None])

    def propagate(self, function: Callable[..., Any]) -> Uncertain:
        """`function(x)` with its standard error, to first order and with all correlations.

        >>> from optim import least_squares
        >>> t, y = np.array([0.0, 1, 2, 3]), np.array([2.0, 1.1, 0.5, 0.3])
        >>> fit = least_squares(lambda p: p[0] * np.exp(-p[1] * t) - y, [1, 1])
        >>> fit.propagate(lambda p: np.log(2) / p[1])
        1.073 ± 0.054
        """
        if self.spread is None:
            raise ValueError("there is no covariance above 5,000 parameters")
        layout = self.layout._replace(start=self.layout.placed(self._point))
        value, jacobian = sensitivity(function, layout, self.box)
        errors = self.spread.errors(jacobian).reshape(value.shape)
        return Uncertain(value, errors) if value.ndim else Uncertain(float(value), float(errors))

    def __repr__(self) -> str:
        if self.spread is None or len(self.layout.free) > MOST_RECORDED:
            return self._listed("message", "success", "cost", "x", "stderr", "nit", "nfev")
        notes = {name: f"on its {side} bound" for name, side in self.on_bounds.items()}
        names, errors = self.names, np.sqrt(self.cov.diagonal())
        notes |= {
            name: "fixed" for name, free in zip(names, self.layout.free, strict=True) if not free
        }
        if self.dof == 0 and not self.is_absolute:
            notes = dict.fromkeys(names, "no scatter is left to give an error") | notes
        lines = [self.cause or self.status.value]
        lines += report.table(names, flattened(self.x), errors, notes)
        lines += report.goodness(self.chi2, self.dof, self.has_sigma)
        lines += report.correlations(names, self.correlation)
        if self.finite_differences:
            lines.append(f"It took finite differences because of {self.finite_differences}")
        return for_print("\n".join(lines))
