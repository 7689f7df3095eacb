"""The ways to get a function's derivatives: from its graph, from a compiled loop, by differences.

Each is called as strategy(derive, point, extra), and gives what `derive` would make of the graph.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import IntegrationError
from autograd.diagnose.differences import Measurement
from autograd.jit import policy
from optim.numerics.box import Box
from optim.numerics.differences import Differences
from optim.numerics.linear_algebra import Array
from optim.second_order import derivatives
from optim.second_order.derivatives import Derive
from optim.second_order.evaluator import EXACT, Accuracy, Programs
from optim.solvers.calls import Calls

ROUGH = 1e-9  # the share of the loss that steps on forward differences stop short by
MOST_CALIBRATIONS = 3
MANY_FITS = 50  # these lose about as much time to needless Jacobians as compiling takes


class ByGraph:
    """Exact derivatives. The `graph` that was recorded at the start serves once more."""

    accuracy, reason = EXACT, None

    def __init__(self, calls: Calls, programs: Programs, graph: Any = None) -> None:
        self.calls, self.programs, self._graph = calls, programs, graph

    def __call__(self, derive: Derive, point: Array, extra: tuple[Any, ...]) -> Any:
        graph, self._graph = self._graph, None
        if graph is not None and np.array_equal(point, self.calls.layout.vector):
            return derive(*graph, *extra)
        return self.programs(derive, self.calls.at(point), extra)


class ByLoop(ByGraph):
    """For a long `scan` or an `odeint`. One program gives the values and the usual derivatives, so
    those of a trial point are there already if the step is taken.

    But most trials and probes need no Jacobian. So code that is fitted often gets a second program
    for all of its values: an integrator takes other steps in each, and values must be comparable.
    """

    def __init__(self, calls: Calls, programs: Programs, usual: Derive) -> None:
        super().__init__(calls, programs)
        self._usual = usual
        self._latest: tuple[bytes, Any] = b"", None
        fits = policy.pooled_budget((usual, policy.family_of([calls.f, *calls.args])), MANY_FITS)
        fits.earn(1)
        is_worth_two = fits.traces >= 1 and usual is derivatives.with_jacobian
        self.values = calls.compiled if is_worth_two else self._along_with_slopes

    def __call__(self, derive: Derive, point: Array, extra: tuple[Any, ...]) -> Any:
        if derive is not self._usual:
            return super().__call__(derive, point, extra)
        if self._latest[0] != point.tobytes():
            self._latest = point.tobytes(), super().__call__(derive, point, extra)
        return self._latest[1]

    def _along_with_slopes(self, point: Array) -> Array:
        try:
            return np.array(self(self._usual, point, ())[0], float)
        except IntegrationError:  # of the solution, or only of its derivative
            return self.calls.compiled(point)


class ByDifferences:
    """Forward differences while `accuracy.is_rough`, and central ones after `refine`."""

    def __init__(
        self, values_at: Callable[[Array], Array], box: Box, reason: str, accuracy: Accuracy
    ) -> None:
        self._values_at, self._box, self.reason, self.accuracy = values_at, box, reason, accuracy
        self._columns: dict[int, Measurement] = {}  # each has the step that suits its parameter
        self._calibrated: list[Array] = []

    def __call__(self, derive: Derive, point: Array, extra: tuple[Any, ...]) -> Any:
        if derive in (derivatives.hessian, derivatives.hessian_times):
            hessian = self._hessian(point)
            return hessian @ extra[0] if extra else hessian
        here = self._values_at(point)
        if derive is not derivatives.loss_and_gradient:
            return here, self._jacobian(point)
        derivatives.require_one_number(here)
        return here.ravel()[0], self._jacobian(point)[0]

    def _jacobian(self, point: Array) -> Array:
        if not np.isfinite(here := self._values_at(point)).any():
            return np.zeros((here.size, point.size))
        if self._calibrated and np.array_equal(point, self._calibrated[-1]):
            return np.column_stack([self._columns[i].slope for i in range(point.size)])
        differences = Differences(self._values_at, self._box, point, here)
        return np.column_stack([self._column(differences, i) for i in range(point.size)])

    def _column(self, differences: Differences, i: int) -> Array:
        """By the cheapest way that serves: one call, two calls, or a ladder."""
        earlier = self._columns.get(i)
        is_level = earlier is not None and not earlier.step
        if self.accuracy.is_rough or is_level:
            rough = differences.forward(i)
            if self.accuracy.is_rough if rough.any() else is_level:
                return rough
        if earlier and earlier.step and (column := differences.central(i, earlier)) is not None:
            return column
        found = differences.measured(i, 1e-6)
        if not self._calibrated:
            self._columns[i] = found
            self._weigh(self.accuracy.is_rough)
        return found.slope

    def _weigh(self, is_rough: bool) -> None:
        error = max(column.error for column in self._columns.values())
        noise = max(column.noise for column in self._columns.values())
        precision = ROUGH if is_rough else max(1e-14, error**2)
        self.accuracy = Accuracy(noise, error, precision, is_rough, self.accuracy.may_stand)

    def _hessian(self, point: Array) -> Array:
        """Differences of the gradient, over longer steps than its own."""
        here = self._jacobian(point)[0]
        second = Differences(lambda near: self._jacobian(near)[0], self._box, point, here)
        hessian = np.zeros((point.size, point.size))
        for i, column in self._columns.items():
            hessian[i] = second.across(i, 6 * column.step) if column.step else 0.0
        return np.asarray((hessian + hessian.T) / 2)

    def refine(self, point: Array) -> bool:
        """Measure the noise where the steps have ended, and size the differences by it."""
        earlier = self._calibrated
        if self.accuracy.may_stand or len(earlier) >= MOST_CALIBRATIONS:
            return False
        steps = [column.step or np.inf for column in self._columns.values()]
        if earlier and (abs(point - earlier[-1]) <= steps).all():
            return False
        differences = Differences(self._values_at, self._box, point, self._values_at(point))
        self._columns = {i: differences.measured(i) for i in range(point.size)}
        earlier.append(point)
        self._weigh(is_rough=False)
        return True
