"""`curve_fit`, with SciPy's arguments and meanings."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from optim.checks import whole_number
from optim.numerics.box import Box
from optim.numerics.convergence import Status
from optim.numerics.robust import Robust, robust_loss
from optim.solvers.curve import CurveFit
from optim.solvers.function import Function
from optim.solvers.layout import Layout, flattened, laid_out, limits_of, starting_values
from optim.solvers.measurements import UNIT, Measurements, cleaned, holds_times, residuals
from optim.solvers.solve import fitted

# How SciPy's solvers are tuned. Ours needs none of it, and always runs to full precision.
NEEDLESS = {
    *("ftol", "xtol", "gtol", "x_scale", "diff_step", "epsfcn", "factor", "diag", "col_deriv"),
    *("tr_solver", "tr_options", "jac_sparsity", "verbose", "workers"),
}


def _signature(f: Callable[..., Any]) -> tuple[dict[str, Any], str | None]:
    """The names of the model's parameters with their defaults, and that of its *args."""
    if not callable(f):
        raise TypeError(f"f must be a function f(x, *parameters), but got {type(f).__name__}")
    try:
        slots = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):  # written in C
        return {}, "p"
    named = [x for x in slots if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)][1:]
    rest = next((x.name for x in slots if x.kind is x.VAR_POSITIONAL), None)
    return {x.name: x.default if isinstance(x.default, int | float) else None for x in named}, rest


def _parameters(f: Callable[..., Any], p0: Any, bounds: Any, fixed: Any) -> tuple[Layout, Box]:
    """A missing start is 1, or within the bounds as in SciPy."""
    defaults, rest = _signature(f)
    names = list(defaults)
    if p0 is not None and not isinstance(p0, Mapping):
        values = flattened(starting_values(p0)).tolist()
        if len(values) > len(names) and rest is None:
            raise TypeError(
                f"p0 has {len(values)} numbers, but the model takes only {', '.join(names)}"
            )
        names = [*names, *(f"{rest}[{i}]" for i in range(len(values) - len(names)))][: len(values)]
        p0 = dict(zip(names, values, strict=True))
    elif not names:
        raise ValueError("the model's signature names no parameters after x; give p0 as a list")
    given = dict(p0 or {})
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"p0 names {unknown[0]!r}, but the parameters are {', '.join(names)}")
    start = dict.fromkeys(names, 1.0)
    limits = limits_of(start, bounds)
    if limits.lower is not None and limits.upper is not None:
        for name, low, high in zip(names, limits.lower, limits.upper, strict=True):
            sides = [x for x in (low + 1, high - 1) if np.isfinite(x)]
            start[name] = float((low + high) / 2 if len(sides) == 2 else sides[0] if sides else 1)
    for name in () if isinstance(fixed, Mapping) else [fixed] if isinstance(fixed, str) else fixed:
        if name in names and name not in given:
            if defaults[name] is None:
                raise ValueError(
                    f"{name} is fixed but has no value; give p0, or fixed={{{name!r}: ...}}"
                )
            given[name] = defaults[name]
    return laid_out(
        start | {name: float(starting_values(x)) for name, x in given.items()}, limits, fixed
    )


def curve_fit(
    f: Callable[..., Any],
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = None,
    method: str | None = None,
    jac: Any = None,
    *,
    full_output: bool = False,
    nan_policy: str | None = None,
    loss: Any = "linear",
    f_scale: float = 1.0,
    fixed: Any = (),
    batched: bool = False,
    **settings: Any,
) -> Any:
    """Fit y ≈ `f(x, *parameters)` by least squares. It takes the place of SciPy's `curve_fit`.

    `sigma` is one error, one for each y, or their covariance matrix. Only its ratios count, unless
    `absolute_sigma`. `p0`, `bounds` and `fixed` may name the parameters as the model does. With
    `batched`, each row of y is fitted by itself. `method` and `jac` are accepted and not needed.

    >>> def decay(t, height, rate):
    ...     return height * np.exp(-rate * t)
    >>> fit = curve_fit(decay, [0, 1, 2, 3], [2.0, 1.1, 0.5, 0.3])
    >>> fit
    converged: no further step would lower the loss noticeably
      height = 2.011 ± 0.049
      rate   = 0.646 ± 0.033
    χ² = Σ r² = 0.005094 with 2 degrees of freedom, scatter = 0.0505
    >>> popt, pcov = fit
    """
    if method not in (None, "lm", "trf", "dogbox"):
        raise ValueError(f"method must be 'lm', 'trf' or 'dogbox', but got {method!r}")
    if nan_policy not in (None, "raise", "omit"):
        raise ValueError(f"nan_policy must be 'raise' or 'omit', but got {nan_policy!r}")
    max_iter = 10_000
    for name, value in settings.items():
        if name in ("max_iter", "maxfev", "max_nfev"):
            max_iter = whole_number(name, value) if value else max_iter
        elif name not in NEEDLESS:
            raise TypeError(f"curve_fit has no setting '{name}'")
    robust = robust_loss(loss, f_scale)
    data = cleaned(xdata, ydata, sigma, nan_policy, check_finite is not False)
    layout, box = _parameters(f, p0, bounds, fixed)
    fit = _fit_one(f, data, layout, box, robust, bool(absolute_sigma), max_iter)
    if fit.status is Status.INTERRUPTED:
        raise KeyboardInterrupt  # or a loop over many fits could not be stopped
    fit.full_output = full_output
    return fit


def _fit_one(
    f: Callable[..., Any],
    data: Measurements,
    layout: Layout,
    box: Box,
    robust: Robust | None,
    is_absolute: bool,
    max_iter: int,
) -> CurveFit:
    try:
        function = Function(residuals, layout, (f, data.x, data.y, data.whitener), box)
    except TypeError as error:
        if holds_times(data.x):
            error.add_note(f"The model gets x as dates or durations. {UNIT.format(name='x')}")
        raise
    fit = fitted(CurveFit, function, max_iter, None, robust, noise=1.0 if is_absolute else None)
    fit.x, fit.model, fit.data = flattened(fit.x), f, data
    fit.has_sigma, fit.is_absolute = data.sigma is not None, is_absolute
    return fit
