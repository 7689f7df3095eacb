"""One call from a NumPy-style function and a start to a minimum, with exact derivatives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.inputs import as_float_array
from autograd.base.primitive import Numeric, shape_of
from autograd.ops.shapes import size_of
from optim.checks import number, whole_number
from optim.first_order.adaptive import Adagrad, Adam, AdamW, RMSprop
from optim.first_order.local_rates import DeltaBarDelta, Rprop
from optim.first_order.quickprop import QuickProp
from optim.first_order.sgd import SGD
from optim.optimizer import Optimizer
from optim.second_order.closure import ClosureOptimizer
from optim.second_order.convergence import Status
from optim.second_order.descent import loss_and_gradient
from optim.second_order.levenberg_marquardt import LevenbergMarquardt
from optim.second_order.newton import Newton
from optim.second_order.objective import Closure, joined
from optim.second_order.quasi_newton import BFGS, DFP, LBFGS
from optim.second_order.residuals import (
    LARGEST_SYSTEM,
    Residuals,
    checked_weights,
    reject_broadcast,
    reject_loss,
    with_jacobian,
)
from optim.solvers.plateau import is_plateau
from optim.solvers.problem import COMPILE_AFTER, Problem, problem_for
from optim.solvers.result import MOST_RECORDED, Fit, History, Result
from optim.solvers.stepwise import Stepwise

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
    **dict.fromkeys(
        ["bounds", "constraints"], "build it into f, as with np.exp(p) for a positive parameter"
    ),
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
        raise ValueError(f"unknown method {method!r}; choose one of {', '.join(METHODS)}")
    return METHODS[name]


def minimize(
    f: Callable[..., Any],
    x0: Any,
    method: str | type[Optimizer] = "bfgs",
    *,
    args: Any = (),
    max_iter: int = 10_000,
    tol: float = 1e-6,
    callback: Callable[[Any], Any] | None = None,
    options: dict[str, Any] | None = None,
    **settings: Any,
) -> Result:
    """Find a local minimum of `f(x, *args)`, starting from `x0`.

    `x0` is a number, an array, or a dict or list of them. `method` names any optimizer, and
    `settings` (or `options`) go to it. Success means that moving x by the share `tol` of its size
    could account for the gradient; second-order methods go on to full precision before they test
    that. `callback(x)` is called after each iteration. Ctrl-C returns the best point so far.

    >>> result = minimize(lambda x: (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2, [-1.2, 1])
    >>> result.x.round(8), result.success
    (array([1., 1.]), True)
    """
    kind, settings = _method(method), settings | (options or {})
    max_iter = settings.pop("maxiter", max_iter)  # as SciPy spells it
    _reject_scipy_settings(settings)
    if issubclass(kind, LevenbergMarquardt):
        return least_squares(f, x0, args=args, max_iter=max_iter, callback=callback, **settings)
    max_iter, tol = whole_number("max_iter", max_iter), number("tol", tol, above=0, below=0.1)
    with problem_for(f, x0, args) as problem:
        inner = kind(problem.parameters.nodes, **settings)
        opt = inner if isinstance(inner, ClosureOptimizer) else Stepwise(inner)
        opt.tolerance = tol
        result = problem.solve(opt, problem.closure, History(kind.__name__), max_iter, callback)
        if result.status is not Status.INTERRUPTED:
            result.jac = problem.structured(problem.evaluate(problem.closure, loss_and_gradient)[1])
        return result


def least_squares(
    f: Callable[..., Any],
    x0: Any,
    *,
    args: Any = (),
    sigma: Any = None,
    weights: Any = None,
    max_iter: int = 10_000,
    callback: Callable[[Any], Any] | None = None,
    **settings: Any,
) -> Fit:
    """Minimise ½ Σ r² for the residuals r = `f(x, *args)`, by Levenberg-Marquardt.

    `sigma` has each measurement's standard deviation. Without it, the standard errors come from the
    scatter of the residuals. `weights` counts rows as repeated. The rest is as in `minimize`.

    >>> t, y = np.array([0.0, 1, 2, 3]), np.array([2.0, 1.1, 0.5, 0.3])
    >>> fit = least_squares(lambda p: p[0] * np.exp(-p[1] * t) - y, [1, 1])
    >>> fit.x.round(3), fit.stderr.round(3)
    (array([2.011, 0.646]), array([0.049, 0.033]))
    """
    _reject_scipy_settings(settings)
    max_iter, history = whole_number("max_iter", max_iter), History("LevenbergMarquardt")
    with problem_for(f, x0, args) as problem:
        closure, size = problem.closure, problem.parameters.size
        if sigma is not None:
            closure, settings = _in_sigmas(closure, sigma), {"noise": 1.0, **settings}
        # A few parameters each have their own units; many are more likely weights of one kind.
        settings = {"geodesic": True, "relative": size <= 30, **settings}
        opt = LevenbergMarquardt(problem.parameters.nodes, **settings)
        found = problem.solve(opt, closure, history, max_iter, callback, weights=weights)
        fit = Fit(**vars(found), cost=found.fun)
        fit.fun = None
        if size > LARGEST_SYSTEM:
            return fit  # the covariance would be a matrix that the method itself has avoided
        fit.cov = np.full((size, size), np.nan)
        if fit.status is not Status.INTERRUPTED:
            residuals, jacobian = problem.evaluate(closure, with_jacobian)
            fit.fun, fit.jac = np.array(residuals, ndmin=1), np.array(jacobian)
            scaled = problem.near_one(closure)[0] if opt.is_scale_free else closure
            fit.cov = opt.covariance(scaled, *problem.data, weights=weights)
            if fit.success and size <= MOST_RECORDED and not opt.weight_decay:
                fit.status = _verdict(problem, scaled, history, weights)
        fit.stderr = problem.structured(np.sqrt(fit.cov.diagonal()))
        return fit


def _verdict(problem: Problem, closure: Closure, history: History, weights: Any) -> Status:
    """Whether the point where the steps have ended is a minimum or a plateau."""
    objective = problem.objective
    objective.begin(closure, problem.data, COMPILE_AFTER)
    try:
        with np.errstate(all="ignore"):
            residuals = Residuals(objective, checked_weights(weights))
            is_flat = is_plateau(residuals, objective.start, history.x)
    finally:
        objective.abandon()
    return Status.FLAT if is_flat else Status.CONVERGED


def _in_sigmas(f: Callable[..., Any], sigma: Any) -> Callable[..., Any]:
    spread = as_float_array(sigma)
    if not (np.isfinite(spread) & (spread > 0)).all():
        raise ValueError("sigma must be finite and above 0; leave out a row to ignore it")

    def in_sigmas(*args: Any) -> Numeric:
        residuals = joined(f(*args))
        reject_loss(residuals)
        reject_broadcast(residuals)
        shape = shape_of(residuals)
        if spread.size == 1:
            return residuals / spread.item()
        if spread.shape[:1] != shape[:1] or spread.size not in (shape[0], size_of(residuals)):
            raise ValueError(
                f"sigma of shape {spread.shape} does not fit residuals of shape {shape}; "
                "give one for each row, or one for each residual"
            )
        per_row = shape[:1] + (1,) * (len(shape) - 1)
        return residuals / spread.reshape(per_row if spread.size == shape[0] else shape)

    return in_sigmas
