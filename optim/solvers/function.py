"""A user's function as the solvers see it. It chooses a strategy for the derivatives, checks that
against plain calls, and falls back on a safer one.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from autograd import IntegrationError
from autograd.base.tree import tree_map
from autograd.diagnose.differences import length
from autograd.graph.tensor import Tensor
from autograd.jit import jit, policy
from optim.numerics.box import Box
from optim.numerics.convergence import Status
from optim.numerics.differences import Differences
from optim.numerics.linear_algebra import EPS, Array
from optim.parameters import Parameters
from optim.second_order import derivatives
from optim.second_order.derivatives import Derive, Misuse, numbers_of
from optim.second_order.evaluator import Accuracy, Evaluator, agree, compiled
from optim.solvers.calls import Calls, derived, derived_forward, place_of
from optim.solvers.layout import Layout
from optim.solvers.sizing import LONG, recorded_unless_long, runs_without_long_loop
from optim.solvers.strategies import ROUGH, ByDifferences, ByGraph, ByLoop

FEW_PARAMETERS = 12  # up to here, forward mode and differences are cheap


@functools.lru_cache(maxsize=64)
def _confirmations(family: Hashable) -> list[bool]:
    """For each fit of this code's compiled loop, whether a call in Python bore it out."""
    return []


class Function(Evaluator):
    """`derive` is what the method will mostly ask for."""

    strategy: ByGraph | ByDifferences

    def __init__(
        self, f: Callable[..., Any], layout: Layout, args: Any, box: Box, derive: Derive
    ) -> None:
        super().__init__(Parameters([Tensor(layout.vector)]))
        self.calls, self.layout, self.box, self.derive = Calls(f, layout, args), layout, box, derive
        self.ops, self.has_loop = 0, False  # in one evaluation
        self._known: dict[bytes, Array] = {}  # the latest values
        self._latest: tuple[Any, ...] | None = None  # where the last step started, with r and J
        self._values_at: Callable[[Array], Array] = self.calls.plain
        self.begin(f, ())
        self.origin = self.start
        why = "they are quicker for thousands of small operations"
        with np.errstate(all="ignore"):
            if not runs_without_long_loop(lambda: self._record(self.calls.first(self.origin), why)):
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

    def _start_from(self, first: Array) -> None:
        self.evaluations, self.is_steady = self.evaluations + 1, not self.has_drawn()
        self._first_length = length(first) if first.size else 0.0
        self._remember(self.origin, first)

    def _record(self, first: Array, if_long: str | None) -> None:
        """Record the graph at the start. Given a reason `if_long`, a long one is not finished."""
        calls, size = self.calls, self.origin.size
        self._start_from(first)
        is_tall = self.derive is derivatives.with_jacobian and size <= FEW_PARAMETERS
        self.move(self.origin)
        try:
            may_stop = is_tall and if_long is not None and not calls.needs_nodes
            graph, self.ops, entries = recorded_unless_long(calls, self.origin, may_stop)
        except Exception as error:  # the plain call has shown that the code itself is sound
            return self._take_differences(error)
        if graph is None and self.has_loop:  # exact derivatives would take minutes
            self._take_differences(str(if_long))
        elif graph is None:
            accuracy = Accuracy(precision=ROUGH, is_rough=True, may_stand=True)
            reason = f"{calls.place} ({if_long})"
            self.strategy = ByDifferences(self._values, self.box, reason, accuracy)
        elif self.is_steady and first.size > 1 and not agree(first, numbers_of(graph[0]), 1e-6):
            self._take_differences("differentiating changes its values")
        else:
            self.strategy = ByGraph(
                calls,
                lambda derive: compiled(derived, derive, self.ops, entries, size),
                graph if self.is_steady else None,
            )
        return None

    def _compile_loop(self) -> None:
        """Loops are slow in Python and quick to compile, so they are compiled at once."""
        calls, size = self.calls, self.origin.size
        is_tall = self.derive is derivatives.with_jacobian and size <= FEW_PARAMETERS
        self.has_loop = calls.is_wide = True
        program = jit(derived_forward if is_tall else derived, quiet=True)
        loop = ByLoop(calls, lambda derive: jit(derived, quiet=True), self.derive, program)
        try:
            if not runs_without_long_loop(lambda: loop.values(self.origin)):
                # `jit` left it to Python. This raises the cause, unless that lies in this point.
                program.program(self.derive, calls.at(self.origin), ())
                loop.values(self.origin)
            refusal = program.eager_reason
        except Exception as error:  # a plain call will show whether it is a mistake
            _raise_misuse_behind(error)
            refusal = str(error).removeprefix("there is no program, because ")
        if refusal is not None:
            self._record(calls.first(self.origin), f"its loop cannot be compiled: {refusal}")
        else:
            first = loop.values(self.origin)
            self.strategy, self._values_at = loop, loop.values
            self.ops, calls.shape = LONG, first.shape
            self._start_from(first)

    def _take_differences(self, cause: Exception | str, may_compile: bool = True) -> None:
        place = (isinstance(cause, Exception) and place_of(cause)) or self.calls.place
        first_clause = re.split(r"[.;] |\n", str(cause))[0]
        if self.has_loop:
            self._values_at = self.calls.compiled if may_compile else self.calls.plain
            self._known.clear()
        here = self._values(self.origin).ravel()
        is_rough = here.size > 1 and self._around(self.origin, here).is_smooth()
        accuracy = Accuracy(precision=ROUGH, is_rough=is_rough)
        self.strategy = ByDifferences(self._values, self.box, f"{place} ({first_clause})", accuracy)

    # Evaluating

    def _remember(self, point: Array, values: Array) -> Array:
        if self.is_steady:
            if len(self._known) > min(point.size, FEW_PARAMETERS) + 8:
                del self._known[next(iter(self._known))]
            self._known[point.tobytes()] = values
        return values

    def _values(self, point: Array) -> Array:
        if (found := self._known.get(point.tobytes())) is not None:
            return found
        self.evaluations += 1
        self.move(self.at)  # for its random numbers
        try:
            found = self._values_at(point)
        except IntegrationError:  # of the solution, or only of its derivative
            found = self.calls.compiled(point)
        return self._remember(point, found)

    def _around(self, point: Array, here: Array) -> Differences:
        return Differences(lambda x: self._values(x).ravel(), self.box, point, here)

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
            if np.isfinite(self._values(point)).any():
                self._take_differences(error)
                strategy = self.strategy
            else:  # the point is outside the domain, which is no fault of the derivatives
                strategy = ByDifferences(self._values, self.box, "", Accuracy())
            found = strategy(derive, point, extra)
        if derive is derivatives.with_jacobian and point is self.start:
            self._latest = point, *found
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
            self._record(self._values(self.origin), if_long=None)
            return True
        if not self.is_steady:
            return False
        if self.has_loop and not self._loop_holds(point):
            self._take_differences("compiling its loop changes its values", may_compile=False)
            return True
        return isinstance(self.strategy, ByGraph) and not self._graph_holds(self.strategy, point)

    def _loop_holds(self, point: Array) -> bool:
        """Whether a plain call gives what the compiled loop gave. Its values then take their place.

        It can outlast a whole fit, so once it has agreed, later fits may compile it too.
        """
        calls, found = self.calls, self._values(point)
        if self._values_at == calls.plain:
            return True
        earlier = _confirmations(policy.family_of([calls.f, *calls.args]))
        may_compile = earlier == [True] and self.reason is None
        plain = calls.compiled(point) if may_compile else calls.plain(point)
        # An integrator takes other steps when it is differentiated.
        slack = 1e-3 * length(found) + 1e-5 * self._first_length
        holds = agree(plain, found) or length(plain - found) <= slack
        if not holds or not earlier:
            earlier[:] = [holds]
        self._known[point.tobytes()] = plain
        return holds

    def _graph_holds(self, graph: ByGraph, point: Array) -> bool:
        # At a scalar's minimum alone, a gradient that is off by a factor would pass.
        found = [self._latest] if self._latest else []
        found = found or [(x, *graph(self.derive, x, ())) for x in (point, self.origin)]
        for near, values, slopes in found:
            values, slopes = np.ravel(values), np.reshape(slopes, (-1, near.size))
            may_be_stale = graph.compile is not None and not isinstance(graph, ByLoop)
            if may_be_stale and _differ(self._values(near).ravel(), values, slopes, near):
                self.strategy = ByGraph(self.calls, compile=None)
                return False
            if not self._around(near, values).confirm(slopes, abs(point - self.origin)):
                self._take_differences(
                    "its derivatives do not match its values, as after .item(), .data or "
                    "detach(), or where a parameter moves a jump"
                )
                return False
        return True

    def has_changed(self, point: Array, values: Array) -> bool:
        """Whether the function no longer gives the values that it gave here."""
        self._known.clear()
        return not agree(self._values(point).ravel() * self.unit, np.ravel(values))


def _differ(plain: Array, values: Array, jacobian: Array, point: Array) -> bool:
    """Whether values differ by more than the last bits of the parameters account for."""
    if agree(plain, values):
        return False
    rounding = 1e3 * EPS * abs(np.nan_to_num(jacobian)) @ abs(point)
    return plain.shape != values.shape or not abs(plain - values).max() <= rounding.max()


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
