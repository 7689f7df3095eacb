"""One call from a NumPy-style function and a start to a minimum, with exact derivatives."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from autograd.base.inputs import as_array
from autograd.base.primitive import Numeric, shape_of
from optim.checks import number, whole_number
from optim.first_order.adaptive import Adagrad, Adam, AdamW, RMSprop
from optim.first_order.local_rates import DeltaBarDelta, Rprop
from optim.first_order.quickprop import QuickProp
from optim.first_order.sgd import SGD
from optim.numerics.convergence import Status
from optim.numerics.linear_algebra import Array
from optim.numerics.robust import Robust, robust_loss
from optim.optimizer import Optimizer
from optim.second_order.closure import ClosureOptimizer
from optim.second_order.damping import FASTEST, FEW, FIRST
from optim.second_order.derivatives import (
    LARGEST_SYSTEM,
    joined,
    loss_and_gradient,
    reject_broadcast,
    reject_loss,
    with_jacobian,
)
from optim.second_order.gauss_newton import Linearization, Spread
from optim.second_order.levenberg_marquardt import LevenbergMarquardt
from optim.second_order.newton import Newton
from optim.second_order.quasi_newton import BFGS, DFP, LBFGS
from optim.second_order.residuals import Residuals, checked_weights, per_residual
from optim.solvers.calls import first_gap
from optim.solvers.covariance import covariance_at
from optim.solvers.function import Function
from optim.solvers.layout import laid_out, limits_of, starting_values
from optim.solvers.result import Fit, Minimum, Solution
from optim.solvers.run import Ending, run
from optim.solvers.stepwise import Stepwise

Kind = TypeVar("Kind", bound=Solution)
FitKind = TypeVar("FitKind", bound=Fit)

METHODS: dict[str, type[Optimizer]] = {
    method.__name__.lower(): method
    for method in (
        *(SGD, Adagrad, RMSprop, Adam, AdamW, QuickProp, DeltaBarDelta, Rprop),
        *(Newton, DFP, BFGS, LBFGS, LevenbergMarquardt),
    )
} | {"lm": LevenbergMarquardt, "lbfgsb": LBFGS, "newtoncg": Newton}

# What users of SciPy pass, and what to do instead.
NOT_TAKEN = {
    **dict.fromkeys(["jac", "hess", "hessp"], "the derivatives are exact, so leave it out"),
    "constraints": "give bounds, or build it into f, as with a softmax for shares that sum to 1",
    **dict.fromkeys(
        ["ftol", "xtol", "gtol"], "the second-order methods run to full precision, so leave it out"
    ),
    **dict.fromkeys(["max_nfev", "maxfev", "maxfun"], "use max_iter"),
    "method": "least_squares always uses Levenberg-Marquardt, so leave it out",
    **dict.fromkeys(["disp", "verbose"], "print the result, or use callback"),
}


def _reject_scipy_settings(settings: dict[str, Any]) -> None:
    for name in settings:
        if name in NOT_TAKEN:
            raise TypeError(f"there is no setting '{name}': {NOT_TAKEN[name]}")


def _method(method: Any) -> type[Optimizer]:
    if isinstance(method, type) and issubclass(method, Optimizer):
        return method
    name = str(method).lower().replace("-", "").replace("_", "")
    if name not in METHODS:
        raise ValueError(
            f"unknown method {method!r}; leave it out, since the default also takes bounds and "
            f"functions without derivatives, or choose one of {', '.join(METHODS)}"
        )
    return METHODS[name]


def minimize(
    f: Callable[..., Any],
    x0: Any,
    method: str | type[Optimizer] = "bfgs",
    *,
    args: Any = (),
    bounds: Any = None,
    fixed: Any = (),
    max_iter: int = 10_000,
    tol: float = 1e-6,
    callback: Callable[[Any], Any] | None = None,
    options: dict[str, Any] | None = None,
    **settings: Any,
) -> Any:
    """Find a local minimum of `f(x, *args)`, starting from `x0`.

    `x0` is a number, an array, or a dict or list of them. `method` names any optimizer, and
    `settings` (or `options`) go to it. `bounds` has a (lower, upper) pair for each parameter, or is
    a dict of pairs by name, and `fixed` names those that stay at their start. Second-order methods
    run to full precision, and first-order ones to within `tol` of the way that they have come.
    `callback(x)` is called after each iteration. Ctrl-C returns the best point so far.

    >>> result = minimize(lambda x: (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2, [-1.2, 1])
    >>> result.x.round(8), result.success
    (array([1., 1.]), True)
    >>> minimize(lambda x: (x + 1) ** 2, 3.0, bounds=[(0, None)]).on_bounds
    {'x': 'lower'}
    """
    kind, settings = _method(method), settings | (options or {})
    max_iter = whole_number("max_iter", settings.pop("maxiter", max_iter))  # as SciPy spells it
    tol = number("tol", tol, above=0, below=0.1)
    _reject_scipy_settings(settings)
    start = starting_values(x0)
    layout, box = laid_out(start, limits_of(start, bounds, as_pairs=True), fixed, clip=True)
    if issubclass(kind, LevenbergMarquardt):
        function = Function(f, layout, args, box, with_jacobian)
        return fitted(Fit, function, max_iter, callback, **settings)
    function = Function(f, layout, args, box, loss_and_gradient)

    def make() -> ClosureOptimizer:
        inner = kind(function.parameters.nodes, **settings)
        return inner if isinstance(inner, ClosureOptimizer) else Stepwise(inner, tol)

    _, ending = run(make, function, max_iter, callback)
    result = _result(Minimum, function, ending)
    if ending.status is not Status.INTERRUPTED:
        function.move(ending.point)
        with np.errstate(all="ignore"):
            there, gradient = function.values(()), function.gradient()[1]
        result.jac = layout.shaped(layout.widened(gradient / function.unit))
        result._inverse = functools.partial(covariance_at, function, ending.point, there)
    return result


def least_squares(
    f: Callable[..., Any],
    x0: Any,
    *,
    args: Any = (),
    bounds: Any = None,
    loss: Any = "linear",
    f_scale: float = 1.0,
    fixed: Any = (),
    sigma: Any = None,
    weights: Any = None,
    max_iter: int = 10_000,
    callback: Callable[[Any], Any] | None = None,
    **settings: Any,
) -> Fit:
    """Minimise ½ Σ r² for the residuals r = `f(x, *args)`, by Levenberg-Marquardt.

    `bounds` is (lower, upper), or a dict of such pairs by name. A robust `loss` ρ, one of soft_l1,
    huber, cauchy and arctan, puts s² ρ(r² / s²) in the place of r², with s = `f_scale`. `sigma` has
    each measurement's standard deviation. Without it, the standard errors come from the scatter of
    the residuals. `weights` says how much each row counts beside the others. The rest is as in
    `minimize`.

    >>> t, y = np.array([0.0, 1, 2, 3]), np.array([2.0, 1.1, 0.5, 0.3])
    >>> fit = least_squares(lambda p: p[0] * np.exp(-p[1] * t) - y, [1, 1])
    >>> fit.x.round(3), fit.stderr.round(3)
    (array([2.011, 0.646]), array([0.049, 0.033]))
    """
    _reject_scipy_settings(settings)
    max_iter, robust = whole_number("max_iter", max_iter), robust_loss(loss, f_scale)
    start, weights = starting_values(x0), checked_weights(weights)
    layout, box = laid_out(start, limits_of(start, bounds), fixed)
    if sigma is not None:
        sigma = as_array(sigma).astype(float)
        if not (np.isfinite(sigma) & (sigma > 0)).all():
            raise ValueError("sigma must be finite and above 0; leave out a row to ignore it")
        args = (f, sigma, *(args if isinstance(args, tuple) else (args,)))
        f, settings = _in_sigmas, {"noise": 1.0, **settings}
    function = Function(f, layout, args, box, with_jacobian)
    fit = fitted(Fit, function, max_iter, callback, robust, weights, **settings)
    fit.has_sigma = fit.is_absolute = sigma is not None
    return fit


def _in_sigmas(x: Any, f: Callable[..., Any], sigma: Array, *args: Any) -> Numeric:
    residuals = f(x, *args)
    if not isinstance(residuals, np.ma.MaskedArray):
        residuals = joined(residuals)
    reject_loss(residuals)
    reject_broadcast(residuals)
    if sigma.size == 1:
        return residuals / sigma.reshape(())
    return residuals / per_residual("sigma", sigma, shape_of(residuals))


def _result(kind: type[Kind], function: Function, ending: Ending) -> Kind:
    point, loss, status, history = ending
    counts, layout = (max(len(history) - 1, 0), function.evaluations), function.layout
    result = kind(layout.placed(point), loss, status, *counts, history, layout, function.box)
    result.finite_differences = reason = function.reason
    if status is Status.NOT_FINITE:
        function.move(point)
        result.cause = first_gap(function.calls, point, function.values(()), reason is None)
    return result


def fitted(
    kind: type[FitKind],
    function: Function,
    max_iter: int,
    callback: Callable[[Any], Any] | None = None,
    robust: Robust | None = None,
    weights: Array | None = None,
    **settings: Any,
) -> FitKind:
    """Run Levenberg-Marquardt on a function of residuals, and work out the errors."""
    size, mean = function.origin.size, 1.0
    settings = {"damping": FIRST, "geodesic": True, "relative": size <= FEW, **settings}
    if weights is not None:  # only their ratios count
        mean, weights = float(weights[weights > 0].mean()), function.calls.unmasked(weights)
        weights = weights / mean
        if "weight_decay" in settings:
            settings["weight_decay"] = number("weight_decay", settings["weight_decay"], 0) / mean

    def make() -> LevenbergMarquardt:
        opt = LevenbergMarquardt(function.parameters.nodes, **settings)
        opt.robust, opt.fastest = robust, FASTEST if opt.relative else opt.fastest
        return opt

    opt, ending = run(make, function, max_iter, callback, weights=weights)
    ending.history[:] = [mean * cost for cost in ending.history]
    fit = _result(kind, function, ending)
    fit.cost, fit.fun = mean * ending.loss, None
    if size > LARGEST_SYSTEM:
        return fit  # the covariance would be a matrix that the method itself has avoided
    fit.spread = Spread.unknown(size)
    if fit.status is Status.INTERRUPTED:
        return fit
    with np.errstate(all="ignore"):
        # The last step changes no digit of the errors, so its linearization serves for them.
        residuals = Residuals(function, weights, robust)
        model = opt.model or Linearization(residuals, ending.point, first=False)
        function.move(ending.point)
        fit.fun = np.array(function.values(()), ndmin=1) / function.unit
        fit.jac = model.given[1] / function.unit
        if robust is not None:
            model = model.stiffened()
        fit.spread, fit.dof = opt.spread(model, opt.loss if opt.model else None)
    return fit
