"""A user's function as the solvers see it: with exact derivatives, or else with differences."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograd import IntegrationError
from autograd.base.mode import changed_mode
from autograd.base.tree import tree_map
from autograd.graph.tensor import Tensor
from autograd.jit import jit
from autograd.transforms.loops.scan import before_plain_loop
from optim.numerics.box import Box
from optim.numerics.convergence import Status
from optim.numerics.differences import Differences
from optim.numerics.linear_algebra import EPS, Array
from optim.parameters import Parameters
from optim.second_order import derivatives
from optim.second_order.derivatives import Derive, Misuse, numbers_of
from optim.second_order.evaluator import Evaluator, agree, compiled
from optim.solvers import audit
from optim.solvers.calls import Calls, derived, derived_forward, place_of, recorded
from optim.solvers.layout import Layout

ROUGH = 1e-9  # the share of the loss that steps on forward differences stop short by
MOST_CALIBRATIONS = 3
# Differentiating an op on a few numbers costs as much as some fifty plain ones. So a long loop of
# them is fitted sooner by differences, if the parameters are few.
LONG, FEW_ENTRIES, FEW_PARAMETERS = 2000, 200, 12
MANY_TURNS = 30  # a `scan` of this many, or an `odeint`, is compiled at once


class _TooLong(BaseException):
    """Ends the recording of a long Python loop."""


class _HasLoop(BaseException):
    """Ends a call that has come to a long `scan` or an `odeint`."""


def _stop_long_loop(turns: int) -> None:
    if turns >= MANY_TURNS:
        raise _HasLoop


@contextlib.contextmanager
def _until_long_loop() -> Iterator[None]:
    """A block that is left as soon as a long loop is about to run in Python."""
    token = before_plain_loop.set(_stop_long_loop)
    try:
        with contextlib.suppress(_HasLoop):
            yield
    finally:
        before_plain_loop.reset(token)


class Function(Evaluator):
    """`derive` is what the method will mostly ask for. `reason` says why differences serve."""

    def __init__(
        self, f: Callable[..., Any], layout: Layout, args: Any, box: Box, derive: Derive
    ) -> None:
        super().__init__(Parameters([Tensor(layout.vector)]))
        self.calls, self.layout, self.box, self.derive = Calls(f, layout, args), layout, box, derive
        self.unit = 1.0  # multiplies a function of extreme size, so that its squares exist
        self.reason: str | None = None
        self.ops = self._entries = 0  # in one evaluation
        self.has_loop, self._may_compile = False, True
        self._programs: dict[Derive, Callable[..., Any]] = {}
        self._differences = Differences(self._flat, box, int(layout.free.sum()))
        self._calibrated: list[Array] = []
        self._first: tuple[Any, list[Any]] | None = None  # the graph at the start
        self._latest: tuple[Any, ...] | None = None  # where the last step started
        self._spare: tuple[bytes, Any] | None = None  # a trial point, and its unused derivatives
        self.begin(f, ())
        self.origin = self.start
        with np.errstate(all="ignore"):
            self._meet()

    def _meet(self) -> None:
        """Call the function at the start, to see which way suits it."""
        with _until_long_loop():
            return self._try_both()
        if (refusal := self._compile_now()) is not None:
            self._try_both()
            if self.is_long:  # exact derivatives would take minutes, so they are no way out
                self.is_long = False
                self._take_differences(f"its loop cannot be compiled: {refusal}")
        return None

    def _start_from(self, first: Array) -> None:
        self.evaluations, self.is_steady = 1, not self.has_drawn()
        self._remember(self.origin, first)

    def _try_both(self) -> None:
        self._start_from(self.calls.first(self.origin))
        is_small = self.origin.size <= FEW_PARAMETERS and not self.calls.needs_nodes
        self._record(may_stop=is_small and self.derive is derivatives.with_jacobian)

    def _compile_now(self) -> str | None:
        """Loops are slow in Python and quick to compile. One program gives values and slopes.

        Returns why there is none.
        """
        is_tall = self.derive is derivatives.with_jacobian and self.origin.size <= FEW_PARAMETERS
        calls, program = self.calls, jit(derived_forward if is_tall else derived, quiet=True)
        calls.is_wide, found = True, None
        args = self.derive, calls.at(self.origin), ()
        try:
            with _until_long_loop():  # a call that `jit` leaves to Python could take minutes
                found = program(*args)
            if found is None:
                program.program(*args)  # raises the cause, unless that lies only in this point
                found = program(*args)
        except Exception as error:  # a plain call will show whether it is a mistake
            cause: BaseException | None = error
            while cause is not None and not isinstance(cause, Misuse):
                cause = cause.__context__
            if cause is not None:
                raise cause from None
            return str(error).removeprefix("there is no program, because ")
        if program.eager_reason is None:
            first, self._spare = np.array(found[0], float), (self.origin.tobytes(), found)
            calls.shape, self._programs[self.derive] = first.shape, program
            self.has_loop, self.ops = True, LONG
            self._start_from(first)
        return program.eager_reason

    def _record(self, may_stop: bool) -> None:
        """Record the graph at the start, or find out that differences have to serve."""
        self.ops = self._entries = 0
        calls, plain, has_float32 = self.calls, self._plain(self.origin), False

        def note(node: Any) -> None:
            nonlocal has_float32
            self.ops, self._entries = (
                self.ops + 1,
                self._entries + getattr(node._current, "size", 1),
            )
            has_float32 = has_float32 or getattr(node._current, "dtype", None) == np.float32
            if may_stop and self.ops == LONG and self._entries < FEW_ENTRIES * LONG:
                raise _TooLong

        try:
            self.move(self.origin)
            with changed_mode(on_node=note):
                self._first = recorded(*calls.at(self.origin))
            if has_float32:
                calls.is_wide = True
                self._first = recorded(*calls.at(self.origin))
        except _TooLong:
            self.reason = f"{calls.place} (they are quicker for thousands of small operations)"
            self.precision, self.is_rough, self.is_long = ROUGH, True, True
        except Exception as error:  # the plain call has shown that the code itself is sound
            self._take_differences(error)
        else:
            is_comparable = self.is_steady and plain.size > 1
            if is_comparable and not agree(plain, numbers_of(self._first[0]), 1e-6):
                self._take_differences("differentiating changes its values")

    def _take_differences(self, cause: Exception | str) -> None:
        place = (isinstance(cause, Exception) and place_of(cause)) or self.calls.place
        first_clause = re.split(r"[.;] |\n", str(cause))[0]
        self.reason = f"{place} ({first_clause})"
        self.precision, self._first = ROUGH, None
        here = self._flat(self.origin)
        self.is_rough = here.size > 1 and self._differences.is_smooth(self.origin, here)

    def _remember(self, point: Array, values: Array) -> Array:
        known = self.calls.known
        if self.is_steady:
            if len(known) > min(point.size, FEW_PARAMETERS) + 2:
                del known[next(iter(known))]
            known[point.tobytes()] = values
        return values

    def _plain(self, point: Array) -> Array:
        if (found := self.calls.known.get(key := point.tobytes())) is not None:
            return found
        self.evaluations += 1
        self.move(self.at)  # for its random numbers
        if not self.has_loop:
            return self._remember(point, self.calls.plain(point))
        try:
            found = self._programs[self.derive](self.derive, self.calls.at(point), ())
        except IntegrationError:
            return self._remember(point, np.full(self.calls.shape or (), np.nan))
        self._spare = key, found
        return self._remember(point, np.array(found[0], float))

    def _flat(self, point: Array) -> Array:
        return self._plain(point).ravel() * self.unit

    def evaluate(self, derive: Derive, data: tuple[Any, ...], *extra: Any) -> Any:
        if derive is derivatives.values:
            return self._plain(self.at) * self.unit
        if self.reason is None:
            try:
                return self._exactly(derive, extra)
            except Misuse:
                raise
            except Exception as error:  # of a branch that the start did not take, or of a rule
                if np.isfinite(self._plain(self.at)).any():
                    self.has_loop = False
                    self._take_differences(error)
        return self._by_differences(derive, *extra)

    def _exactly(self, derive: Derive, extra: tuple[Any, ...]) -> Any:
        self.evaluations += 1
        first, spare, self._first, self._spare = self._first, self._spare, None, None
        may_reuse = self.is_steady and self._may_compile and derive is self.derive
        if first is not None and self.is_steady and np.array_equal(self.at, self.origin):
            found = derive(*first, *extra)
        elif may_reuse and spare is not None and spare[0] == self.at.tobytes():
            found = spare[1]
        else:
            if derive not in self._programs:
                size, soon = self.at.size, math.inf if self.has_loop else None
                self._programs[derive] = compiled(
                    derived, derive, self.ops, self._entries, size, soon
                )
            program = self._programs[derive] if self._may_compile else derived
            found = program(derive, self.calls.at(self.at), extra)
        if self.unit != 1:
            found = tree_map(lambda x: x * self.unit, found)
        if derive is derivatives.with_jacobian and self.at is self.start:
            self._latest = self.at, *found
        return found

    def _by_differences(self, derive: Derive, *extra: Array) -> Any:
        point, differences = self.at, self._differences
        if derive in (derivatives.hessian, derivatives.hessian_times):
            hessian = self._hessian(point)
            return hessian @ extra[0] if extra else hessian
        here = self._flat(point)
        if derive is derivatives.loss_and_gradient:
            derivatives.require_one_number(here.reshape(self.calls.shape or ()))
        if not np.isfinite(here).any():
            jacobian: Any = np.zeros((here.size, point.size))
        elif not self.is_rough or (jacobian := differences.forward(point, here)) is None:
            jacobian = differences.central(point, here)
            self.noise, self.error = differences.noise, differences.error
            self.precision = ROUGH if self.is_rough else max(1e-14, self.error**2)
        if derive is not derivatives.loss_and_gradient:
            return here.reshape(self.calls.shape or ()), jacobian
        return here[0], jacobian[0]

    def _hessian(self, point: Array) -> Array:
        """Differences of the gradient, over longer steps than its own."""

        def gradient_at(near: Array) -> Array:
            return self._differences.central(near, self._flat(near)).ravel()

        here, second = gradient_at(point), Differences(gradient_at, self.box, point.size)
        found = [
            second.parabola(point, here, i, 6 * h) for i, h in enumerate(self._differences.steps)
        ]
        hessian = np.array([0 * here if row is None else row.slope for row in found])
        return np.asarray((hessian + hessian.T) / 2)

    def reconsider(self, point: Array) -> bool:
        """Measure the noise where the steps have ended, and size the differences by it."""
        earlier = self._calibrated
        if self.reason is None or self.is_long or len(earlier) >= MOST_CALIBRATIONS:
            return False
        if earlier and (abs(point - earlier[-1]) <= self._differences.steps).all():
            return False
        self.is_rough = False
        earlier.append(point)
        self._differences.calibrated(point, self._flat(point))
        return True

    def was_misleading(self, point: Array, status: Status | None) -> bool:
        """Check values and derivatives against plain calls. Safer ones replace those that fail."""
        if self.is_long and status is not Status.CONVERGED:
            self.reason, self.precision, self.noise, self.error = None, EPS, 0.0, 0.0
            self.is_long = self.is_rough = False
            self._record(may_stop=False)
            return True
        if self.reason is not None or not self.is_steady:
            return False
        found = [self._latest] if self._latest else []
        # At a scalar's minimum alone, a gradient that is off by a factor would pass.
        for near in () if found else (point, self.origin):
            self.move(near)
            found.append((near, *self.evaluate(self.derive, ())))
        for near, values, slopes in found:
            values, slopes = np.ravel(values), np.reshape(slopes, (-1, near.size))
            if self._may_compile and audit.is_stale(self._flat(near), near, values, slopes):
                self._may_compile = False
                return True
            way = abs(point - self.origin)
            if not audit.is_borne_out(self._flat, self.box, near, values, slopes, way):
                self._take_differences(
                    "its derivatives do not match its values, as after .item(), .data or "
                    "detach(), or where a parameter moves a jump"
                )
                return True
        return False

    def has_changed(self, point: Array, values: Array) -> bool:
        """Whether the function no longer gives the values that it gave here."""
        self.calls.known.clear()
        return not agree(self._flat(point), np.ravel(values))

    def first_gap(self, point: Array) -> str | None:
        return audit.first_gap(self.calls, point, self._plain(point), self.reason is None)

    def rescale(self) -> None:
        """Bring a function of extreme size near 1, by a power of two."""
        with np.errstate(all="ignore"):
            largest = float(abs(self._plain(self.parameters.vector())).max(initial=0.0))
        is_extreme = 0 < largest < 1e-60 or 1e60 < largest < math.inf
        self.unit = 2.0 ** -max(math.frexp(largest)[1], -1000) if is_extreme else 1.0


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
