"""Drive an optimizer to the end, and decide whether that is a success.

Success means that no ordinary further effort lowers the loss noticeably. The method has probed
around its answer (`numerics/convergence.py`). Here it also starts afresh from there, as a careful
user would, and goes on if that gains.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from optim.numerics.convergence import Status
from optim.numerics.linear_algebra import Array
from optim.second_order.closure import ClosureOptimizer
from optim.solvers.function import Function
from optim.solvers.plateau import is_plateau
from optim.solvers.result import MOST_RECORDED, Trajectory
from optim.solvers.stepwise import Stepwise

Method = TypeVar("Method", bound=ClosureOptimizer)

SLOW = 50  # iterations; a run that takes this long may be following wrong derivatives
NOTICEABLE = 1e-9  # the share of the loss that a restart has to gain
PATIENCE = 200  # iterations in which it has to


class Ending(NamedTuple):
    point: Array
    loss: float
    status: Status
    history: Trajectory


class Descent(Generic[Method]):
    """A method's steps from the function's origin, restarts included. `opt` is at work."""

    def __init__(self, make: Callable[[], Method], function: Function, how: dict[str, Any]) -> None:
        self.make, self.function, self.how = make, function, how
        self.opt = self._fresh(function.origin)

    def _fresh(self, point: Array) -> Method:
        self.function.parameters.assign(point)
        opt = self.make()
        opt.use(self.function)
        return opt

    def __iter__(self) -> Iterator[tuple[float, float]]:
        """The loss before and after each step: f itself, or ½ Σ r²."""
        while True:
            opt = self.opt
            if opt.is_scale_free:
                self.function.rescale()
            unit = self.function.unit
            twice = 2 * unit if opt.needs == "residuals" else 1.0
            for _ in opt.iterate(self.function.calls.f, **self.how):
                before = opt.loss_before
                if unit < 1 and abs(opt.loss) < 1e-120:
                    opt.status = None  # scaled down for a huge start, it is about to underflow
                    opt.reset()
                elif not (opt.status is Status.CONVERGED and self._restart_gains()):
                    yield before / unit / twice, opt.loss / unit / twice
                    continue
                yield before / unit / twice, self.opt.loss / unit / twice
                break
            else:
                return

    def _restart_gains(self) -> bool:
        """Let a new optimizer try from the answer. If it lowers the loss, it takes over."""
        opt, parameters = self.opt, self.function.parameters
        if opt.outcome is None or opt.has_vanished or isinstance(opt, Stepwise):
            return False  # JᵀJ has shown that it would not move; or `tol` says where to stop
        answer = parameters.vector()
        goal = opt.loss - NOTICEABLE * abs(opt.loss) - opt.outcome.model.target
        again = self._fresh(answer)
        again.is_on_trial = True
        losses = itertools.islice(again.iterate(self.function.calls.f, **self.how), PATIENCE)
        if not any(-math.inf < loss < goal for loss in losses):
            parameters.assign(answer)
            return False
        self.opt, again.is_on_trial, again.status = again, False, None
        return True


def run(
    make: Callable[[], Method],
    function: Function,
    max_iter: int,
    callback: Callable[[Any], Any] | None,
    **how: Any,
) -> tuple[Method, Ending]:
    """Solve, and start over with safer derivatives if plain calls do not bear the answer out."""
    ending = None
    while ending is None:
        ending = _follow(descent := Descent(make, function, how), max_iter, callback)
    opt = descent.opt
    is_judged = ending.point.size <= MOST_RECORDED and not getattr(opt, "weight_decay", 0)
    with np.errstate(all="ignore"):
        if ending.status.success and is_judged and is_plateau(opt, function, ending.history.x):
            ending = ending._replace(status=Status.FLAT)
    return opt, ending


def _follow(
    descent: Descent[Any], max_iter: int, callback: Callable[[Any], Any] | None
) -> Ending | None:
    """None if the derivatives turn out to be wrong."""
    function, method = descent.function, getattr(descent.opt, "inner", descent.opt)
    layout, history = function.layout, Trajectory(type(method).__name__)
    best, lowest = function.origin, math.nan
    try:
        for before, loss in descent:
            if not history:
                history.record(lowest := before, best)
            point, status = function.parameters.vector(), descent.opt.status
            history.record(loss, point)
            if loss <= lowest or status is Status.CONVERGED:
                best, lowest = point, loss
            if callback is not None:
                callback(layout.placed(point))
            is_over = status is not None or len(history) > max_iter
            if is_over or len(history) == SLOW:
                with np.errstate(all="ignore"):
                    if function.was_misleading(best, status):
                        return None
            if len(history) == SLOW and function.accuracy.is_rough:
                function.reconsider(point)
            if is_over:
                break
        status = descent.opt.status or Status.MAX_ITER
        if status in (Status.STALLED, Status.NOT_FINITE) and function.calls.escape is not None:
            raise function.calls.escape  # it may be what bars the way
    except (KeyboardInterrupt, StopIteration):
        status = Status.INTERRUPTED
    except Exception as error:
        if history:
            error.add_note(f"The best point before this error was x = {layout.placed(best)}")
        raise
    return Ending(best, lowest, status, history)
