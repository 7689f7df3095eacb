"""`curve_fit`, with SciPy's arguments and meanings."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from optim.checks import whole_number
from optim.numerics.linear_algebra import Array
from optim.numerics.robust import robust_loss
from optim.solvers.curves.batch import fit_rows
from optim.solvers.curves.single import Request

# How SciPy's solvers are tuned. Ours needs none of it, and always runs to full precision.
NEEDLESS = {
    *("ftol", "xtol", "gtol", "x_scale", "diff_step", "epsfcn", "factor", "diag", "col_deriv"),
    *("tr_solver", "tr_options", "jac_sparsity", "verbose", "workers"),
}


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
    request = Request(
        f,
        bounds,
        fixed,
        robust,
        bool(absolute_sigma),
        nan_policy,
        check_finite is not False,
        max_iter,
        method,
    )
    if batched:
        if full_output:
            raise TypeError("full_output is for one fit; a batched result has status and nit")
        fits = fit_rows(request, xdata, ydata, p0, sigma)
        _warn_if_open(fits.names, fits.stderr[fits.success])
        return fits
    fit = request.fit(xdata, ydata, p0, sigma)
    fit.full_output = full_output
    if fit.spread is not None and fit.spread.loose is not None:
        _warn_if_open(fit.names, fit.stderr[None])
    return fit


def _warn_if_open(names: list[str], errors: Array) -> None:
    """SciPy's own warning, which its users filter or catch. `errors` has a row for each fit."""
    if (is_open := np.isinf(errors).any(axis=0)).any():
        from scipy.optimize import OptimizeWarning

        message = "Covariance of the parameters could not be estimated: the data do not determine"
        warnings.warn(f"{message} {', '.join(np.array(names)[is_open])}", OptimizeWarning, 3)
