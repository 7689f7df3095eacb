"""A user's function as the solvers see it. It chooses a strategy for the derivatives, checks that
against plain calls, and falls back on a safer one.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.tree import tree_map
from autograd.graph.tensor import Tensor
from optim.numerics.box import Box
from optim.numerics.convergence import Status
from optim.numerics.differences import Differences
from optim.numerics.linear_algebra import EPS, Array
from optim.parameters import Parameters
from optim.second_order import derivatives
from optim.second_order.derivatives import Derive, Misuse, numbers_of
from optim.second_order.evaluator import Accuracy, Evaluator, Programs, agree
from optim.solvers.calls import Calls, derived, derived_forward, place_of
from optim.solvers.layout import Layout
from optim.solvers.sizing import LONG, recorded_unless_long, runs_without_long_loop
from optim.solvers.strategies import ROUGH, ByDifferences, ByGraph, ByLoop

FEW_PARAMETERS = 12  # up to here, forward mode and differences are cheap
MISMATCH = (
    "its derivatives do not match its values, as after .item(), .data or detach(), or where a "
    "parameter moves a jump"
)


class Function(Evaluator):
    """`derive` is what the method will mostly ask for."""

    strategy: ByGraph | ByDifferences
    has_loop = False  # a long `scan`, or an `odeint`

    def __init__(
        self, f: Callable[..., Any], layout: Layout, args: Any, box: Box, derive: Derive
    ) -> None:
        super().__init__(Parameters([Tensor(layout.vector)]))
        self.calls, self.layout, self.box, self.derive = Calls(f, layout, args), layout, box, derive
        self.ops = 0  # in one evaluation
        self._known: dict[bytes, Array] = {}  # the latest values
        self._latest: tuple[Array, Any] | None = None  # where the last step started, with r and J
        self._values_at: Callable[[Array], Array] = self.calls.plain
        self.begin(f, ())
        self.origin = self.start
        why = "they are quicker for thousands of small operations"
        with np.errstate(all="ignore"):
            self.has_loop = not runs_without_long_loop(lambda: self._record(why))
            if self.has_loop:
                self._compile_loop()

    @property
    def reason(self) -> str | None:
        """Why differences serve, if they do."""
        return self.strategy.reason

    @property
    def accuracy(self) -> Accuracy:
        accuracy = self.strategy.accuracy
        return accuracy if self.unit == 1 else accuracy._replace(noise=accuracy.noise * self.unit)

    # Choosing a strategy

    @property
    def _is_tall(self) -> bool:
        """Whether the method wants a Jacobian of few columns."""
        return self.derive is derivatives.with_jacobian and self.origin.size <= FEW_PARAMETERS

    def _start_from(self, first: Array) -> Array:
        self.evaluations, self.is_steady = self.evaluations + 1, not self.has_drawn()
        return self._remember(self.origin, first)

    def _record(self, if_long: str | None) -> None:
        """Record the graph at the start. Given a reason `if_long`, a long one is not finished."""
        calls, first = self.calls, self._start_from(self.calls.first(self.origin))
        self.move(self.origin)
        try:
            may_stop = self._is_tall and if_long is not None and not calls.needs_nodes
            graph, self.ops, entries = recorded_unless_long(calls, self.origin, may_stop)
        except Exception as error:  # the plain call has shown that the code itself is sound
            return self._take_differences(error)
        if graph is None:  # through a loop that cannot be compiled, exact ones would take minutes
            return self._take_differences(str(if_long), may_stand=not self.has_loop)
        if self.is_steady and first.size > 1 and not agree(first, numbers_of(graph[0]), 1e-6):
            return self._take_differences("differentiating changes its values")
        programs = Programs(derived, self.ops, entries, self.origin.size)
        self.strategy = ByGraph(calls, programs, graph if self.is_steady else None)
        return None

    def _compile_loop(self) -> None:
        """Loops are slow in Python and quick to compile, so they are compiled at once."""
        calls, run = self.calls, derived_forward if self._is_tall else derived
        loop = ByLoop(calls, Programs(run, LONG, 0, self.origin.size, math.inf), self.derive)
        program, calls.is_wide = loop.programs.of(self.derive), True
        try:
            if not runs_without_long_loop(lambda: loop(self.derive, self.origin, ())):
                # `jit` left it to Python. This raises the cause, unless that lies in this point.
                program.program(self.derive, calls.at(self.origin), ())
            first, refusal = loop.values(self.origin), program.eager_reason
        except Exception as error:  # a plain call will show whether it is a mistake
            _raise_misuse_behind(error)
            refusal = str(error).removeprefix("there is no program, because ")
        if refusal is not None:
            return self._record(f"its loop cannot be compiled: {refusal}")
        self.strategy, self._values_at = loop, loop.values
        self.ops, calls.shape = LONG, self._start_from(first).shape
        return None

    def _take_differences(self, cause: Exception | str, may_stand: bool = False) -> None:
        place = (isinstance(cause, Exception) and place_of(cause)) or self.calls.place
        first_clause = re.split(r"[.;] |\n", str(cause))[0]
        if self.has_loop:  # an integrator takes other steps when it is not differentiated
            self._values_at, self._known = self.calls.compiled, {}
        here = self._values(self.origin)
        around = Differences(self._values, self.box, self.origin, here)
        is_rough = may_stand or (here.size > 1 and around.is_smooth())
        accuracy = Accuracy(precision=ROUGH, is_rough=is_rough, may_stand=may_stand)
        self.strategy = ByDifferences(self._values, self.box, f"{place} ({first_clause})", accuracy)

    # Evaluating

    def _remember(self, point: Array, values: Array) -> Array:
        if self.is_steady:
            if (
                len(self._known) > min(point.size, FEW_PARAMETERS) + 6
            ):  # the answer outlasts its probes
                del self._known[next(iter(self._known))]
            self._known[point.tobytes()] = values
        return values

    def _values(self, point: Array) -> Array:
        if (found := self._known.get(point.tobytes())) is not None:
            return found
        self.evaluations += 1
        self.move(self.at)  # for its random numbers
        return self._remember(point, self._values_at(point))

    def evaluate(self, derive: Derive, data: tuple[Any, ...], *extra: Any) -> Any:
        point = self.at
        if derive is derivatives.values:
            return self._values(point) * self.unit
        try:
            self.evaluations += self.reason is None
            found = self.strategy(derive, point, extra)
        except Exception as error:  # of a branch that the start did not take, or of a rule
            if self.reason is not None or isinstance(error, Misuse):
                raise
            if not np.isfinite(self._values(point)).any():  # no fault of the derivatives
                return ByDifferences(self._values, self.box, "", Accuracy())(derive, point, extra)
            self._take_differences(error)
            found = self.strategy(derive, point, extra)
        if derive is derivatives.with_jacobian:
            if self.has_loop:  # its values may come from another program
                found = self._values(point), found[1]
            self._latest = (point, found) if point is self.start else self._latest
        return found if self.unit == 1 else tree_map(lambda x: x * self.unit, found)

    def rescale(self) -> None:
        """Bring a function of extreme size near 1, by a power of two."""
        with np.errstate(all="ignore"):
            largest = float(abs(self._values(self.parameters.vector())).max(initial=0.0))
        is_extreme = 0 < largest < 1e-60 or 1e60 < largest < math.inf
        self.unit = 2.0 ** -max(math.frexp(largest)[1], -1000) if is_extreme else 1.0

    # Checking

    def reconsider(self, point: Array) -> bool:
        return isinstance(self.strategy, ByDifferences) and self.strategy.refine(point)

    def was_misleading(self, point: Array, status: Status | None) -> bool:
        """Check values and derivatives against plain calls. Safer ones replace those that fail."""
        if self.accuracy.may_stand and status is not Status.CONVERGED:
            self._record(if_long=None)
            return True
        if not (self.is_steady and isinstance(graph := self.strategy, ByGraph)):
            return False
        # At a scalar's minimum alone, a gradient that is off by a factor would pass.
        ends = ((x, graph(self.derive, x, ())) for x in (point, self.origin))
        for near, (values, slopes) in [self._latest] if self._latest else ends:
            slopes = np.reshape(slopes, (-1, near.size))
            last_bits = 1e3 * EPS * np.fmax.reduce(abs(slopes).dot(abs(near)), initial=0.0)
            if graph.programs.prove_stale(values, self._values(near), slack=last_bits):
                return True
            around = Differences(self._values, self.box, near, values)
            if not around.confirm(slopes, abs(point - self.origin)):
                self._take_differences(MISMATCH)
                return True
        return False

    def has_changed(self, point: Array, values: Array) -> bool:
        """Whether the function no longer gives the values that it gave here."""
        self._known.clear()
        return not agree(self._values(point).ravel() * self.unit, np.ravel(values))


def _raise_misuse_behind(error: BaseException | None) -> None:
    while error is not None:
        if isinstance(error, Misuse):
            raise error from None
        error = error.__context__


def sensitivity(f: Callable[..., Any], layout: Layout, box: Box) -> tuple[Array, Array]:
    """The value of any function at the layout's start, and its Jacobian."""
    function = Function(f, layout, (), box, derivatives.any_jacobian)
    point = function.origin
    with np.errstate(all="ignore"):
        while function.was_misleading(point, None):
            pass
        function.reconsider(point)
        function.move(point)
        value, slopes = function.evaluate(function.derive, ())
        return np.asarray(value, float), function.mended(value, np.asarray(slopes, float), ())
