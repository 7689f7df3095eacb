"""A fitted curve: it unpacks as SciPy's result does, predicts with errors, and plots itself."""

from __future__ import annotations

import inspect
import pickle
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from optim.numerics.convergence import Status
from optim.numerics.linear_algebra import Array
from optim.solvers.curves.measurements import Measurements, inputs
from optim.solvers.report import Uncertain
from optim.solvers.result import Fit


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
        """The curve at `x`, and its standard error from those of the parameters."""
        if (model := self.model) is None:
            raise AttributeError("the model could not be pickled with this fit; set fit.model")
        x = inputs(x)[0]
        return super().propagate(lambda p: model(x, *p.values()))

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
