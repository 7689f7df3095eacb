"""One call from a NumPy-style function and a start to a minimum, with exact derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.functional import as_output
from autograd.inputs import as_float_array
from autograd.per_sample import parameter_jacobian
from autograd.primitive import Numeric, shape_of
from autograd.shapes import size_of
from autograd.tensor import Tensor
from autograd.tree import leaves_of, rebuilt
from autograd.value import Value
from optim.adaptive import Adagrad, Adam, AdamW, RMSprop
from optim.closure import ClosureOptimizer
from optim.convergence import Status
from optim.descent import loss_and_gradient
from optim.levenberg_marquardt import LevenbergMarquardt
from optim.linear_algebra import Array
from optim.local_rates import DeltaBarDelta, Rprop
from optim.newton import Newton
from optim.objective import numbers_of, recorded
from optim.optimizer import Optimizer, checked, checked_count
from optim.parameters import Parameters
from optim.quasi_newton import BFGS, DFP, LBFGS
from optim.quickprop import QuickProp
from optim.residuals import reject_broadcast, reject_loss
from optim.result import Fit, History, Result
from optim.sgd import SGD
from optim.stepwise import Stepwise

METHODS: dict[str, type[Optimizer]] = {
    method.__name__.lower(): method
    for method in (
        *(SGD, Adagrad, RMSprop, Adam, AdamW, QuickProp, DeltaBarDelta, Rprop),
        *(Newton, DFP, BFGS, LBFGS, LevenbergMarquardt),
    )
} | {"lm": LevenbergMarquardt}
COMPILE_AFTER = 100  # most one-call problems are solved before compiling would pay


def _variables(x0: Any) -> Any:
    """Leaves in the structure of `x0`. A list of numbers, or of lists of them, is one array."""
    if isinstance(x0, dict):
        return {name: _variables(item) for name, item in x0.items()}
    if isinstance(x0, list | tuple) and (hasattr(x0, "_fields") or not _is_table(x0)):
        items = [_variables(item) for item in x0]
        return type(x0)(*items) if hasattr(x0, "_fields") else type(x0)(items)
    start = as_float_array(rebuilt(x0, map(numbers_of, leaves_of(x0)))).astype(float)
    if not (start.size and np.isfinite(start).all()):
        raise ValueError(f"x0 must hold at least one number and no inf or NaN, but got {x0!r:.60}")
    return Tensor(start) if start.ndim else Value(float(start))


def _is_table(items: Sequence[Any]) -> bool:
    if all(isinstance(item, list | tuple) for item in items):
        return len(set(map(len, items))) <= 1 and all(map(_is_table, items))
    return not any(isinstance(item, list | tuple | dict) or shape_of(item) for item in items)


class _Run:
    """One function, its variables, and the best point that an optimizer has found so far."""

    def __init__(self, f: Callable[..., Any], x0: Any, args: Any, max_iter: int) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of x, but got {type(f).__name__}")
        self.variables = variables = _variables(x0)
        self.parameters = Parameters(leaves_of(variables))
        self.max_iter = checked_count("max_iter", max_iter, at_least=0)
        extra = args if isinstance(args, tuple) else (args,)
        self.closure = lambda: f(variables, *extra)

    def structured(self, vector: Array) -> Any:
        return rebuilt(self.variables, self.parameters.split(vector.copy()))

    def output(self) -> Numeric:
        with np.errstate(all="ignore"):
            return recorded(self.closure, ())

    def unit(self) -> float:
        """A power of two that brings a function of extreme size near 1, where squares exist."""
        largest = float(np.max(np.abs(numbers_of(self.output())), initial=0.0))
        is_extreme = 0 < largest < 1e-60 or 1e60 < largest < math.inf
        return 2.0 ** -max(math.frexp(largest)[1], -1000) if is_extreme else 1.0

    def scaled(self, unit: float) -> Callable[[], Any]:
        closure = self.closure
        return closure if unit == 1 else lambda: as_output(closure()) * unit

    def solve(
        self, opt: ClosureOptimizer, name: str, callback: Any, may_scale: bool, **how: Any
    ) -> Result:
        """Iterate to the end, and leave the variables at the best point."""
        history, best = History(name), self.parameters.vector()
        opt.compile_after = COMPILE_AFTER
        status, lowest = Status.MAX_ITER, math.inf
        try:
            while len(history) <= self.max_iter:
                unit = self.unit() if may_scale else 1.0
                steps = opt.iterate(self.scaled(unit), **how)
                for _, after in zip(range(max(len(history), 1), self.max_iter + 1), steps):  # noqa: B905
                    if not history:
                        lowest = self.loss_of(opt.loss_before, unit)
                        history.record(lowest, best)
                    loss, point = self.loss_of(after, unit), self.parameters.vector()
                    history.record(loss, point)
                    if loss <= lowest or opt.status is Status.CONVERGED:
                        best, lowest = point, loss
                    if callback is not None:
                        callback(self.structured(point))
                status = opt.status or Status.MAX_ITER
                if unit >= 1 or not status.success:
                    break
                opt.reset()  # scaled down for a huge start, the rest may have underflowed
                status = Status.MAX_ITER
        except (KeyboardInterrupt, StopIteration):
            status = Status.INTERRUPTED
        except Exception as error:
            if history:
                error.add_note(f"The best point before this error was x = {self.structured(best)}")
            raise
        self.parameters.assign(best)
        nit = max(len(history) - 1, 0)
        return Result(self.structured(best), lowest, status, nit, opt.evaluations, history)

    def loss_of(self, reported: float, unit: float) -> float:
        return reported / unit


class _SquaresRun(_Run):
    def loss_of(self, reported: float, unit: float) -> float:
        return reported / unit / unit / 2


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
    **settings: Any,
) -> Result:
    """Find a local minimum of `f(x, *args)`, starting from `x0`.

    `x0` is a number, an array, or a dict or list of them. `method` names any optimizer, and
    `settings` such as `lr` go to it. Success means that moving x by the share `tol` of its size
    could account for the gradient; second-order methods go on to full precision before they test
    that. `callback(x)` is called after each iteration. Ctrl-C returns the best point so far.

    >>> result = minimize(lambda x: (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2, [-1.2, 1])
    >>> result.x.round(8), result.success
    (array([1., 1.]), True)
    """
    kind = _method(method)
    if issubclass(kind, LevenbergMarquardt):
        return least_squares(f, x0, args=args, max_iter=max_iter, callback=callback, **settings)
    run = _Run(f, x0, args, max_iter)
    inner = kind(run.parameters.nodes, **settings)
    opt = inner if isinstance(inner, ClosureOptimizer) else Stepwise(inner)
    opt.tolerance = checked("tol", tol, above=0, below=0.1)
    result = run.solve(opt, kind.__name__, callback, may_scale=opt is inner)
    if result.status is not Status.INTERRUPTED:
        result.fun, gradient = loss_and_gradient(run.output(), run.parameters.nodes)
        result.jac = run.structured(gradient)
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
    geodesic: bool = True,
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
    if sigma is not None and callable(f):
        f, settings = _in_sigmas(f, sigma), {"noise": 1.0, **settings}
    run = _SquaresRun(f, x0, args, max_iter)
    opt = LevenbergMarquardt(run.parameters.nodes, geodesic=geodesic, **settings)
    may_scale = not (opt.weight_decay or opt.bayesian or opt.noise)
    fit = Fit(**vars(run.solve(opt, "LevenbergMarquardt", callback, may_scale, weights=weights)))
    fit.cost, fit.fun = fit.fun, None
    fit.cov = np.full((run.parameters.size,) * 2, np.nan)
    if fit.status is not Status.INTERRUPTED:
        output = run.output()
        fit.fun = np.array(numbers_of(output), ndmin=1)
        fit.jac = parameter_jacobian(output, run.parameters.nodes)
        fit.cov = opt.covariance(run.scaled(run.unit() if may_scale else 1.0), weights=weights)
    fit.stderr = run.structured(np.sqrt(fit.cov.diagonal()))
    return fit


def _in_sigmas(f: Callable[..., Any], sigma: Any) -> Callable[..., Any]:
    spread = as_float_array(sigma)
    if not (np.isfinite(spread) & (spread > 0)).all():
        raise ValueError("sigma must be finite and above 0; leave out a row to ignore it")

    def in_sigmas(*args: Any) -> Numeric:
        residuals = as_output(f(*args))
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
