"""One curve fit: by the optimizer, or by its compiled step once a model has often been fitted."""

from __future__ import annotations

import functools
import inspect
import math
import types
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from autograd import jacfwd
from autograd.base.primitive import Symbolic
from autograd.jit import jit, policy
from autograd.jit.compiled import Compiled
from optim.numerics.box import Box
from optim.numerics.convergence import Status
from optim.numerics.robust import Robust
from optim.second_order.derivatives import with_jacobian
from optim.second_order.gauss_newton import Spread
from optim.solvers.curves import lockstep
from optim.solvers.curves.lockstep import IS_OVER, IS_TAKEN, TOTAL, Task
from optim.solvers.curves.measurements import (
    UNIT,
    Measurements,
    TooFewPoints,
    cleaned,
    holds_times,
    points_of,
    residuals,
)
from optim.solvers.curves.result import CurveFit
from optim.solvers.function import Function
from optim.solvers.layout import Layout, flattened, laid_out, limits_of, starting_values
from optim.solvers.result import Trajectory
from optim.solvers.solve import fitted

TRIALS_A_FIT = 8
NO_DEFAULT = inspect.Parameter.empty


class Request(NamedTuple):
    """All that `curve_fit` was asked for, but the data and the start."""

    model: Callable[..., Any]
    bounds: Any
    fixed: Any
    robust: Robust | None
    is_absolute: bool
    nan_policy: str | None
    check_finite: bool
    max_iter: int
    method: str | None

    def require_enough(self, points: int, layout: Layout, box: Box) -> None:
        """As in SciPy, only bounds or another method than "lm" allow for too few points."""
        size = np.count_nonzero(layout.free)
        is_plain = self.method in (None, "lm") and box.lower is None
        if points < size and is_plain:
            raise TooFewPoints(
                f"{size} parameters cannot be fitted to {points} points; fix some, or give bounds"
            )

    def fit(
        self, x: Any, y: Any, p0: Any, sigma: Any, clip: bool = False, may_compile: bool = True
    ) -> CurveFit:
        layout, box = parameters_of(self, p0, clip)

        def curve(x: Any) -> Any:
            return self.model(x, *map(np.float64, layout.start.values()))

        data = cleaned(x, y, sigma, self.nan_policy, self.check_finite, curve)
        self.require_enough(data.measured.size, layout, box)
        family = getattr(self.model, "__code__", None), policy.family_of([self.model])
        programs = _programs(family, data.y.shape, data.kept is None, layout.plans)
        fit = _compiled(self, data, layout, box, *programs) if programs and may_compile else None
        if fit is None:
            fit = _optimized(self, data, layout, box)
            if not programs and fit.success and lockstep.suits(fit) and not fit.has_loop:
                size = data.y.size * fit.ops * (3 + len(fit.x))
                fits = math.ceil(policy.patience(400 + 30 * fit.ops, size) / TRIALS_A_FIT)
                programs[:] = (
                    Compiled(_advanced, True, patience=fits),
                    jit(_arrived, quiet=True),
                )
        fit.model, fit.data = self.model, data
        fit.has_sigma, fit.is_absolute = data.sigma is not None, self.is_absolute
        if data.cut is not None and fit.status is not Status.NOT_FINITE:
            with np.errstate(all="ignore"):
                fit._curve(self.model).require_indifference(data.cut)
        return fit


def _optimized(request: Request, data: Measurements, layout: Layout, box: Box) -> CurveFit:
    args = request.model, data.x, data.y, data.whitener, data.kept
    noise = 1.0 if request.is_absolute else None
    try:
        function = Function(residuals, layout, args, box, with_jacobian)
        fit = fitted(CurveFit, function, request.max_iter, None, request.robust, noise=noise)
    except Exception as error:
        if isinstance(error, TypeError) and holds_times(data.x):
            error.add_note(f"The model gets x as dates or durations. {UNIT.format(name='x')}")
        if data.kept is not None and _runs_on_the_rest(request.model, data, layout):
            raise ValueError(
                f"the model raised {error!r}. It gets every x, also where y or sigma is missing; "
                "if it cannot take those rows, cut them from x and y"
            ) from error
        raise
    if fit.status is Status.INTERRUPTED:
        raise KeyboardInterrupt  # or a loop over many fits could not be stopped
    fit.x, fit.ops, fit.has_loop = flattened(fit.x), function.ops, function.has_loop
    return fit


def _runs_on_the_rest(model: Callable[..., Any], data: Measurements, layout: Layout) -> bool:
    """Whether the model takes x without the rows whose y is missing."""
    kept = np.isin(np.arange(data.y.size), data.kept).reshape(data.y.shape)  # type: ignore[arg-type]
    try:
        residuals(layout.start, model, points_of(data.x, kept), data.measured, None)
    except Exception:
        return False
    return True


@functools.lru_cache(maxsize=16)
def _programs(*kind: Any) -> list[Compiled]:
    """Filled once a model's derivatives have proved right on data of one shape."""
    return []


def _advanced(task: Task, state: Any) -> Any:
    """None unless it is being compiled: until then the optimizer is as quick."""
    is_traced: Any = isinstance(state, Symbolic)
    return lockstep.advanced(task, state) if is_traced else None


def _arrived(task: Task, state: Any) -> tuple[Any, ...]:
    point = state[: sum(task.free)]
    return *lockstep.arrived(task, state), task.misfit(point), jacfwd(task.misfit)(point)


def _compiled(
    request: Request, data: Measurements, layout: Layout, box: Box, step: Compiled, end: Compiled
) -> CurveFit | None:
    """The fit by compiled steps, if there are any, and if they end at a clear minimum."""
    start, free = np.array([*layout.start.values()]), layout.free
    model, moving, robust = request.model, tuple(free.tolist()), request.robust
    task = Task(model, moving, box, robust, start, data.x, data.y, data.whitener, data.kept)
    state, history = lockstep.begun(start[free]), Trajectory("LevenbergMarquardt")
    size, is_new, trials = sum(task.free), True, 0
    while not state[IS_OVER]:
        point, state, trials = state[:size], step(task, state), trials + 1
        if state is None or trials > min(lockstep.MOST_TRIALS, request.max_iter):
            return None
        if is_new:
            history.record(float(state[TOTAL]) / 2, point)
        is_new = state[IS_TAKEN]
    point, dof = state[:size], data.measured.size - size
    with np.errstate(all="ignore"):
        is_clear, total, ways, fun, jacobian = end(task, state)
        if not (is_clear and dof > 0 and lockstep.confirms(task, point, float(total))):
            return None
    start[free], cost = point, float(total) / 2
    history.record(cost, point)
    spread = Spread(ways.T if request.is_absolute else ways.T * math.sqrt(2 * cost / dof))
    fun = fun.reshape(data.measured.shape)
    counts = len(history) - 1, 3 * trials + len(start) + 3
    return CurveFit(
        start,
        fun,
        Status.CONVERGED,
        *counts,
        history,
        layout,
        box,
        jac=jacobian,
        cost=cost,
        dof=dof,
        spread=spread,
    )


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
    return {x.name: x.default for x in named}, rest


def _is_plain(f: Any) -> bool:
    return type(f) is types.FunctionType and all(type(x) is float for x in f.__defaults__ or ())


@functools.lru_cache(maxsize=1)
def _known_signature(f: Any, defaults: Any) -> tuple[dict[str, Any], str | None]:
    """Reading a signature takes a fifth of a compiled fit's time."""
    return _signature(f)


def parameters_of(request: Request, p0: Any, clip: bool = False) -> tuple[Layout, Box]:
    """A missing start is 1, or within the bounds as in SciPy."""
    f, bounds, fixed = request.model, request.bounds, request.fixed
    defaults, rest = _known_signature(f, f.__defaults__) if _is_plain(f) else _signature(f)
    names = list(defaults)
    if p0 is not None and not isinstance(p0, Mapping):
        values = np.ravel(starting_values(np.ravel(p0))).tolist()
        if len(values) > len(names) and rest is None:
            raise TypeError(
                f"p0 has {len(values)} numbers, but the model takes only {', '.join(names)}"
            )
        names = [*names, *(f"{rest}[{i}]" for i in range(len(values) - len(names)))][: len(values)]
        p0 = dict(zip(names, values, strict=True))
        if bounds is None and isinstance(fixed, tuple) and not fixed:
            return Layout(p0, np.ones(len(p0), bool), (True,) * len(p0)), Box()
    elif not names:
        raise ValueError("the model's signature names no parameters after x; give p0 as a list")
    given = dict(p0 or {})
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"p0 names {unknown[0]!r}, but the parameters are {', '.join(names)}")
    held = [] if isinstance(fixed, Mapping) else [fixed] if isinstance(fixed, str) else [*fixed]
    if p0 is not None:  # a default that no setting names stays, and as with a list is no parameter
        named = {*given, *held, *(k for x in (fixed, bounds) if isinstance(x, Mapping) for k in x)}
        idle = [name for name in names if name not in named and defaults[name] is not NO_DEFAULT]
        while idle and idle[-1] == names[-1] and len(names) > 1:
            del idle[-1], names[-1]
        held += idle
    start = dict.fromkeys(names, 1.0)
    limits = limits_of(start, bounds)
    if limits.lower is not None and limits.upper is not None:
        for name, low, high in zip(names, limits.lower, limits.upper, strict=True):
            sides = [x for x in (low + 1, high - 1) if np.isfinite(x)]
            start[name] = float((low + high) / 2 if len(sides) == 2 else sides[0] if sides else 1)
    for name in held:
        if name in names and name not in given:
            if not isinstance(defaults[name], Real):
                raise ValueError(
                    f"{name} is fixed but has no value; give p0, or fixed={{{name!r}: ...}}"
                )
            given[name] = defaults[name]
    start |= {name: float(starting_values(x)) for name, x in given.items()}
    if isinstance(fixed, Mapping):
        return laid_out(start, limits, {name: start[name] for name in held} | {**fixed}, clip)
    return laid_out(start, limits, held, clip)
