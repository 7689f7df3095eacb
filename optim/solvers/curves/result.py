"""A fitted curve: it unpacks as SciPy's result does, predicts with errors, and plots itself."""

from __future__ import annotations

import inspect
import math
import pickle
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.base.inputs import private
from optim.numerics.convergence import Status
from optim.numerics.linear_algebra import Array
from optim.solvers.calls import Calls
from optim.solvers.curves.measurements import Measurements, inputs, residuals
from optim.solvers.curves.prediction import FittedCurve
from optim.solvers.report import Uncertain
from optim.solvers.result import Fit

CHANGED = (
    "the model or its data have changed since the fit, as when it reads a variable that is set "
    "anew, or draws random numbers; put that back or fit again. To see the effect, use propagate"
)


class FitWarning(UserWarning):
    """Parameters were unpacked from a fit that did not end at a minimum."""


def by_name(function: Callable[..., Any], names: list[str]) -> Callable[[dict[str, Any]], Any]:
    """Call it with the parameters that it names, or else with all of them in order."""
    try:
        slots = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return lambda p: function(*p.values())
    wanted = [slot.name for slot in slots if slot.name in names]
    needed = [x.name for x in slots if x.default is x.empty and x.kind is x.POSITIONAL_OR_KEYWORD]
    if wanted and set(needed) <= set(wanted):
        return lambda p: function(**{name: p[name] for name in wanted})
    if len(needed) == len(names) or any(slot.kind is slot.VAR_POSITIONAL for slot in slots):
        return lambda p: function(*p.values())
    raise TypeError(
        f"the function takes {', '.join(needed) or 'nothing'}, but the parameters are "
        f"{', '.join(names)}; give its arguments those names"
    )


@dataclass(repr=False, eq=False)
class CurveFit(Fit):
    """What `curve_fit` returns: `popt, pcov = fit`. `params` and `errors` have them by name."""

    model: Callable[..., Any] | None = None
    data: Measurements | None = None
    full_output: bool = False
    has_loop: bool = False  # a `scan` or an `odeint`, for which it was compiled at once
    ops: int = 0  # in one evaluation of the model, if that has been recorded

    def _like_x(self, whole: Array) -> Any:
        return whole

    @property
    def params(self) -> dict[str, float]:
        return dict(zip(self.names, self.x.tolist(), strict=True))

    @property
    def errors(self) -> dict[str, float]:
        return dict(zip(self.names, self.stderr.tolist(), strict=True))

    def _unpacked(self) -> tuple[Any, ...]:
        """Whoever unpacks never looks at `success`, so a failure speaks up as it does in SciPy."""
        if self.status in (Status.FLAT, Status.STALLED):
            warnings.warn(f"the fit found no minimum: {self.message}", FitWarning, stacklevel=3)
        elif not self.success:
            raise RuntimeError(f"the fit found no minimum: {self.message}")
        if not self.full_output:
            return self.x, self.cov
        details = {"nfev": self.nfev, "fvec": self.fun}
        return self.x, self.cov, details, self.message, 1 if self.success else 5

    def __iter__(self) -> Iterator[Any]:
        return iter(self._unpacked())

    def __getitem__(self, index: Any) -> Any:
        return self._unpacked()[index]

    def __len__(self) -> int:
        return 5 if self.full_output else 2

    def propagate(self, function: Callable[..., Any]) -> Uncertain:
        """A function of the parameters that it names, with its standard error.

        >>> from optim import curve_fit
        >>> t, y = [0, 1, 2, 3], [2.0, 1.1, 0.5, 0.3]
        >>> fit = curve_fit(lambda t, a, rate: a * np.exp(-rate * t), t, y)
        >>> fit.propagate(lambda rate: np.log(2) / rate)
        1.073 ± 0.054
        """
        return super().propagate(by_name(function, self.names))

    def predict(self, x: Any) -> Uncertain:
        """The curve at `x`, and its standard error from those of the parameters.

        It is the curve that was fitted, also if the model's time starts at x[0], or else an error.
        """
        if (model := self.model) is None:
            raise AttributeError("the model could not be pickled with this fit; set fit.model")
        with np.errstate(all="ignore"):
            curve = self._curve(model).model_at(model, inputs(x)[0])
        return super().propagate(lambda p: curve(*p.values()))

    def _curve(self, model: Callable[..., Any]) -> FittedCurve:
        """The model with the fitted parameters, if it still gives the residuals that it gave."""
        data, point = self.data, self._point
        assert data is not None

        def at(x: Any) -> Array:
            return Calls(lambda p: model(private(x), *p.values()), self.layout, ()).first(point)

        def misfit(whitener: Array | None) -> Any:
            return residuals({}, lambda _: values, None, data.y, whitener, data.kept)

        values, y = at(data.x), np.nan_to_num(data.measured)
        # A fifth of the curve's standard error does not matter, nor does an integrator's own error.
        scatter = np.median(abs(np.nan_to_num(misfit(None))))
        tolerance = 0.3 * scatter * math.sqrt(point.size / y.size)
        tolerance += 1e-6 * np.ptp(y) + 1e-12 * abs(y).max()
        whitener = data.whitener
        weights = np.abs(1.0 if whitener is None else whitener)
        allowed = tolerance * (weights.sum(axis=1) if data.is_correlated else weights)
        if self.fun is not None and (abs(misfit(whitener) - self.fun) > allowed).any():
            raise RuntimeError(CHANGED)
        tolerance += 2e-3 * np.ptp(y) if self.finite_differences else 0.0
        return FittedCurve(at, data.x, values, tolerance)

    def plot(self, ax: Any = None, level: float = 0.95) -> Any:
        """Draw the data, the curve with its confidence band, and below them the residuals.

        Returns the two Matplotlib axes. `ax` is a pair of axes to draw on, or one to divide.
        """
        from optim.solvers.curves.plot import plot_fit

        assert self.data is not None
        freedom = np.inf if self.is_absolute else self.dof
        return plot_fit(self.data, self.predict, freedom, level, ax)

    def __getstate__(self) -> dict[str, Any]:
        try:
            pickle.dumps(self.model)
        except (pickle.PicklingError, AttributeError, TypeError):  # a lambda, from a worker
            return vars(self) | {"model": None}
        return vars(self)
