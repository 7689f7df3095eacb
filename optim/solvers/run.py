"""Drive an optimizer from the start to the end, and judge where it has arrived."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from optim.numerics.convergence import Status
from optim.numerics.linear_algebra import Array
from optim.second_order.closure import ClosureOptimizer
from optim.solvers.function import Function
from optim.solvers.plateau import is_plateau
from optim.solvers.result import MOST_RECORDED, Trajectory

Method = TypeVar("Method", bound=ClosureOptimizer)

SLOW = 50  # iterations; a run that takes this long may be following wrong derivatives


class Ending(NamedTuple):
    point: Array
    loss: float
    status: Status
    history: Trajectory


def run(
    make: Callable[[], Method],
    function: Function,
    max_iter: int,
    callback: Callable[[Any], Any] | None,
    **how: Any,
) -> tuple[Method, Ending]:
    """Solve, and start over with safer derivatives if plain calls do not bear the answer out."""
    while True:
        function.parameters.assign(function.origin)
        opt = make()
        opt.use(function)
        ending = _iterate(opt, function, max_iter, callback, how)
        if ending is None:
            continue
        is_judged = ending.point.size <= MOST_RECORDED and not getattr(opt, "weight_decay", 0)
        with np.errstate(all="ignore"):
            if ending.status.success and is_judged and is_plateau(opt, function, ending.history.x):
                ending = ending._replace(status=Status.FLAT)
        return opt, ending


def _iterate(
    opt: ClosureOptimizer,
    function: Function,
    max_iter: int,
    callback: Callable[[Any], Any] | None,
    how: dict[str, Any],
) -> Ending | None:
    """None if the derivatives turn out to be wrong."""
    layout, history = function.layout, Trajectory(type(getattr(opt, "inner", opt)).__name__)
    best, lowest = function.origin, math.nan
    try:
        for before, loss in _steps(opt, function, how):
            if not history:
                history.record(lowest := before, best)
            point = function.parameters.vector()
            history.record(loss, point)
            if loss <= lowest or opt.status is Status.CONVERGED:
                best, lowest = point, loss
            if callback is not None:
                callback(layout.placed(point))
            is_over = opt.status is not None or len(history) > max_iter
            if is_over or len(history) == SLOW:
                with np.errstate(all="ignore"):
                    if function.was_misleading(best, opt.status):
                        return None
            if is_over:
                break
        status = opt.status or Status.MAX_ITER
        if status in (Status.STALLED, Status.NOT_FINITE) and function.calls.escape is not None:
            raise function.calls.escape  # it may be what bars the way
    except (KeyboardInterrupt, StopIteration):
        status = Status.INTERRUPTED
    except Exception as error:
        if history:
            error.add_note(f"The best point before this error was x = {layout.placed(best)}")
        raise
    return Ending(best, lowest, status, history)


def _steps(
    opt: ClosureOptimizer, function: Function, how: dict[str, Any]
) -> Iterator[tuple[float, float]]:
    """The loss before and after each step: f itself, or ½ Σ r²."""
    while True:
        if opt.is_scale_free:
            function.rescale()
        unit = function.unit
        twice = 2 * unit if opt.needs == "residuals" else 1.0
        for after in opt.iterate(function.calls.f, **how):
            if is_fading := (unit < 1 and abs(after) < 1e-120):
                opt.status = None  # scaled down for a huge start, it is about to underflow
            yield opt.loss_before / unit / twice, after / unit / twice
            if is_fading:
                break
        else:
            return
        opt.reset()
