"""Drive an optimizer to the end: through restarts, and from the start again if it was misled."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple

import numpy as np

from optim.numerics.convergence import Status
from optim.numerics.linear_algebra import Array
from optim.solvers.function import Function
from optim.solvers.result import Trajectory
from optim.solvers.success import Method, after_restart, is_plateau

SLOW = 50  # iterations; a run that takes this long may be following wrong derivatives


class Ending(NamedTuple):
    point: Array
    loss: float
    status: Status
    history: Trajectory


class Descent(Generic[Method]):
    """A method's steps from the function's origin, restarts included. `opt` is at work."""

    def __init__(self, make: Callable[[], Method], function: Function, how: dict[str, Any]) -> None:
        function.parameters.assign(function.origin)
        self.make, self.function, self.how, self.opt = make, function, how, make()

    def _steps(self, opt: Method) -> Iterator[float]:
        opt.use(self.function)
        return opt.iterate(self.function.calls.f, **self.how)

    def __iter__(self) -> Iterator[tuple[float, float]]:
        """The loss before and after each step: f itself, or ½ Σ r²."""
        while (opt := self.opt).status is None:
            if opt.is_scale_free:
                self.function.rescale()
            unit = self.function.unit
            twice = 2 * unit if opt.needs == "residuals" else 1.0
            for _ in self._steps(opt):
                if is_fading := unit < 1 and abs(opt.loss) < 1e-120:
                    opt.status = None  # scaled down for a huge start, it is about to underflow
                    opt.reset()
                elif opt.status is Status.CONVERGED:
                    self.opt = after_restart(opt, self.make, self._steps)
                yield opt.loss_before / unit / twice, self.opt.loss / unit / twice
                if is_fading or self.opt is not opt:
                    break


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
    if ending.status.success and is_plateau(descent.opt, function, ending.history):
        ending = ending._replace(status=Status.FLAT)
    return descent.opt, ending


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
