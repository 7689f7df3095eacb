"""A plain function and its start, as variables and a closure that an optimizer can work on."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.base.inputs import as_float_array
from autograd.base.primitive import shape_of
from autograd.base.tree import leaves_of, rebuilt, tree_map
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from optim.parameters import Parameters
from optim.second_order.closure import ClosureOptimizer
from optim.second_order.convergence import Status
from optim.second_order.linear_algebra import Array
from optim.second_order.objective import Closure, Objective, joined, numbers_of, values
from optim.solvers.result import History, Result

COMPILE_AFTER = 100  # most one-call problems are solved before compiling would pay
KEPT = 4  # this many recent problems keep their machine code for another call

_recent: dict[Any, Problem] = {}


def _variables(x0: Any) -> Any:
    """Leaves in the structure of `x0`. A list of numbers, or of lists of them, is one array."""
    if isinstance(x0, dict):
        return {name: _variables(item) for name, item in x0.items()}
    if isinstance(x0, list | tuple) and (hasattr(x0, "_fields") or not _is_table(x0)):
        items = [_variables(item) for item in x0]
        return type(x0)(*items) if hasattr(x0, "_fields") else type(x0)(items)
    start = as_float_array(tree_map(numbers_of, x0)).astype(float)
    if not (start.size and np.isfinite(start).all()):
        raise ValueError(f"x0 must hold at least one number and no inf or NaN, but got {x0!r:.60}")
    return Tensor(start) if start.ndim else Value(float(start))


def _is_table(items: Sequence[Any]) -> bool:
    if all(isinstance(item, list | tuple) for item in items):
        return len(set(map(len, items))) <= 1 and all(map(_is_table, items))
    return not any(isinstance(item, list | tuple | dict) or shape_of(item) for item in items)


@contextlib.contextmanager
def problem_for(f: Callable[..., Any], x0: Any, args: Any) -> Iterator[Problem]:
    """The problem, on the variables and compiled programs of an earlier call with the same `f`."""
    if not callable(f):
        raise TypeError(f"f must be a function of x, but got {type(f).__name__}")
    variables = _variables(x0)
    key = id(f), repr(tree_map(shape_of, variables))
    problem = _recent.pop(key, None) or Problem(f, variables)  # popped, so no thread shares it
    problem.parameters.assign(Parameters(leaves_of(variables)).vector())
    problem.data = (args if isinstance(args, tuple) else (args,),)
    yield problem
    problem.data = ()
    problem.objective.release()
    _recent[key] = problem
    for oldest in list(_recent)[:-KEPT]:
        _recent.pop(oldest, None)


class Problem:
    """`closure(*data)` is f(variables, *args). Arrays in `args` are inputs of its machine code."""

    def __init__(self, f: Callable[..., Any], variables: Any) -> None:
        self.variables, self.parameters = variables, Parameters(leaves_of(variables))
        self.objective = Objective(self.parameters)
        self.closure: Closure = lambda args: f(variables, *args)
        self.data: tuple[Any, ...] = ()

    def structured(self, vector: Array) -> Any:
        """A flat vector in the structure of `x0`."""
        return rebuilt(self.variables, self.parameters.split(vector.copy()))

    def evaluate(self, closure: Closure, derive: Callable[..., Any]) -> Any:
        """What `derive` makes of the closure's result where the variables are."""
        self.objective.begin(closure, self.data, COMPILE_AFTER)
        with np.errstate(all="ignore"):
            return self.objective.evaluate(derive, self.data)

    def solve(
        self,
        opt: ClosureOptimizer,
        closure: Closure,
        history: History,
        max_iter: int,
        callback: Callable[[Any], Any] | None,
        **how: Any,
    ) -> Result:
        """Iterate to the end, and leave the variables at the best point."""
        opt.share(self.objective, COMPILE_AFTER)
        best, lowest, spent = self.parameters.vector(), math.nan, opt.evaluations
        try:
            for before, loss in self._steps(opt, closure, how):
                if not history:
                    history.record(lowest := before, best)
                point = self.parameters.vector()
                history.record(loss, point)
                if loss <= lowest or opt.status is Status.CONVERGED:
                    best, lowest = point, loss
                if callback is not None:
                    callback(self.structured(point))
                if len(history) > max_iter:
                    break
            status = opt.status or Status.MAX_ITER
        except (KeyboardInterrupt, StopIteration):
            status = Status.INTERRUPTED
        except Exception as error:
            if history:
                error.add_note(f"The best point before this error was x = {self.structured(best)}")
            raise
        self.parameters.assign(best)
        nit, nfev = max(len(history) - 1, 0), opt.evaluations - spent
        return Result(self.structured(best), lowest, status, nit, nfev, history)

    def _steps(
        self, opt: ClosureOptimizer, closure: Closure, how: dict[str, Any]
    ) -> Iterator[tuple[float, float]]:
        """The loss before and after each step: f itself, or ½ Σ r²."""
        while True:
            scaled, unit = self.near_one(closure) if opt.is_scale_free else (closure, 1.0)
            twice = 2 * unit if opt.needs == "residuals" else 1.0
            for after in opt.iterate(scaled, *self.data, **how):
                if is_fading := (unit < 1 and abs(after) < 1e-120):
                    opt.status = None  # scaled down for a huge start, it is about to underflow
                yield opt.loss_before / unit / twice, after / unit / twice
                if is_fading:
                    break
            else:
                return
            opt.reset()

    def near_one(self, closure: Closure) -> tuple[Closure, float]:
        """A function of extreme size times a power of two, so that its squares exist."""
        largest = float(np.max(np.abs(self.evaluate(closure, values)), initial=0.0))
        if not (0 < largest < 1e-60 or 1e60 < largest < math.inf):
            return closure, 1.0
        unit = 2.0 ** -max(math.frexp(largest)[1], -1000)
        return lambda args: joined(closure(args)) * unit, unit
