"""A user's function as the solvers see it: with exact derivatives, or else with differences."""

from __future__ import annotations

import math
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from autograd.base.inputs import as_array
from autograd.base.mode import changed_mode
from autograd.base.primitive import shape_of
from autograd.base.tree import tree_map
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.per_sample import Graph, parameter_jacobian
from optim.numerics.box import Box
from optim.numerics.convergence import Status, patternless
from optim.numerics.differences import Differences
from optim.numerics.linear_algebra import EPS, Array, Mask
from optim.parameters import Parameters
from optim.second_order import derivatives
from optim.second_order.derivatives import Derive, joined, numbers_of
from optim.second_order.evaluator import Evaluator, agree, compiled
from optim.solvers.layout import Layout

OURS = tuple(
    str(Path(__file__).parents[2] / name / "_")[:-1] for name in ("autograd", "optim", "nn")
)
ROUGH = 1e-9  # the share of the loss that steps on forward differences stop short by
MOST_CALIBRATIONS = 3
# Differentiating an op on a few numbers costs as much as some fifty plain ones. So a long loop of
# them is fitted sooner by differences, if the parameters are few.
LONG, FEW_ENTRIES, FEW_PARAMETERS = 2000, 200, 12


class _TooLong(BaseException):
    """Ends the recording of a long loop."""


def _recorded(
    f: Callable[..., Any], layout: Layout, pieces: Sequence[Any], args: Any, is_wide: bool
) -> tuple[Any, list[Any]]:
    """The result with its graph, and the leaves. A `Value` gives way to float32; a Tensor not."""
    leaves = [Tensor(x) if is_wide or shape_of(x) else Value(x) for x in pieces]
    with changed_mode(recording=True):
        return joined(f(layout.built(leaves), *args)), leaves


def _derived(derive: Derive, call: tuple[Any, ...], extra: tuple[Any, ...]) -> Any:
    return derive(*_recorded(*call), *extra)


def widened(data: Any) -> Any:
    """float32 arrays as float64, so that a fit is as precise as its data allow."""
    return data.astype(float) if getattr(data, "dtype", None) == np.float32 else data


def numbers_from(result: Any) -> Array:
    """What a plain call returned, as an array of floats. Masked entries are left out."""
    if type(result) is np.ndarray and result.dtype == float:
        return result.copy()  # the function may write to it again
    if isinstance(result, np.ma.MaskedArray):
        return result.compressed().astype(float)
    if result is not None and not isinstance(result, list | tuple):
        return as_array(numbers_of(result)).astype(float)
    return np.asarray(numbers_of(joined(result)), float)


def place_of(error: BaseException) -> str:
    """The line of the user's code at which an error was raised, or from which a library was."""
    frames = [
        x for x in traceback.extract_tb(error.__traceback__) if not x.filename.startswith(OURS)
    ]
    own = [x for x in frames if "-packages" not in x.filename] or frames
    return f"{own[-1].filename}, line {own[-1].lineno}: {own[-1].line}".rstrip(": ") if own else ""


class Function(Evaluator):
    """f(x, *args) of the free entries of x. `reason` says why it needs differences, if it does."""

    def __init__(
        self,
        f: Callable[..., Any],
        layout: Layout,
        args: Any,
        box: Box,
        is_fit: bool = False,
    ) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of x, but got {type(f).__name__}")
        super().__init__(Parameters([Tensor(layout.vector)]))
        self.f, self.layout, self.box = f, layout, box
        self.args = tuple(map(widened, args if isinstance(args, tuple) else (args,)))
        self.unit = 1.0  # multiplies a function of extreme size, so that its squares exist
        self.reason: str | None = None
        self._differences = Differences(self._flat, box, int(layout.free.sum()))
        self._calibrated: list[Array] = []
        self._programs: dict[Derive, Callable[..., Any]] = {}
        self._may_compile = True
        self.ops = self._entries = 0  # in one evaluation
        self._needs_nodes = self._is_wide = False
        self._known: dict[bytes, Array] = {}  # the latest plain results, by point
        self._shape: tuple[int, ...] | None = None
        self._latest: tuple[Array, Any, Any] | None = None  # where the last step started
        self._mask: Mask | None = None
        self._first: tuple[Any, list[Any]] | None = None
        self.begin(f, ())
        self.origin = self.start
        with np.errstate(all="ignore"):
            self._meet(is_fit)

    def _meet(self, is_fit: bool) -> None:
        """Call the function on plain numbers and on nodes, to see which it takes."""
        try:
            plain = self._plain(self.at)
        except (AttributeError, TypeError) as error:
            self._needs_nodes = True  # it may call `x.tanh()`, say
            try:
                plain = self._plain(self.at)
            except Exception:
                raise error from None
        self._shape = plain.shape
        if self.has_drawn():
            self.is_steady = False
            self._known.clear()
        self._record(may_stop=is_fit and self.at.size <= FEW_PARAMETERS and not self._needs_nodes)

    def _record(self, may_stop: bool) -> None:
        """Record the graph at the start, or find out that differences have to serve."""
        self.ops = self._entries = 0
        has_float32 = False

        def note(node: Any) -> None:
            nonlocal has_float32
            self.ops, self._entries = self.ops + 1, self._entries + np.size(node._data)
            has_float32 = has_float32 or getattr(node._data, "dtype", None) == np.float32
            if may_stop and self.ops == LONG and self._entries < FEW_ENTRIES * LONG:
                raise _TooLong

        plain = self._plain(self.at)
        try:
            self.move(self.at)
            with changed_mode(on_node=note):
                self._first = _recorded(*self._call())
            if has_float32:
                self._is_wide = True
                self._first = _recorded(*self._call())
        except _TooLong:
            self.reason = f"{self._place()} (they are quicker for thousands of small operations)"
            self.precision, self.is_rough, self.is_long = ROUGH, True, True
        except Exception as error:  # the plain call has shown that the code itself is sound
            cause = str(error).split(". ")[0].split("; ")[0]
            self._take_differences(f"{place_of(error) or self._place()} ({cause})")
        else:
            if (
                self.is_steady
                and plain.size > 1
                and not agree(plain, numbers_of(self._first[0]), 1e-6)
            ):
                self._take_differences(f"{self._place()} (differentiating changes its values)")

    def _place(self) -> str:
        functions = [x for x in (self.f, *self.args) if hasattr(x, "__code__")]
        own = [x.__code__ for x in functions if not x.__code__.co_filename.startswith(OURS)]
        return f"{own[0].co_filename}, line {own[0].co_firstlineno}" if own else "the function"

    def _take_differences(self, reason: str) -> None:
        self.reason, self.precision, self._first = reason, ROUGH, None
        here = self._flat(self.origin)
        self.is_rough = here.size > 1 and self._differences.is_smooth(self.origin, here)

    def _call(self) -> tuple[Any, ...]:
        return self.f, self.layout, self.layout.pieces(self.at), self.args, self._is_wide

    def _plain(self, point: Array) -> Array:
        if (key := point.tobytes()) in self._known:
            return self._known[key]
        self.evaluations += 1
        self.move(point)
        pieces = self.layout.pieces(point.copy())
        if self._needs_nodes:
            pieces = [Tensor(x, requires_grad=False) for x in pieces]
        result = self.f(self.layout.built(pieces), *self.args)
        if self._shape is None and isinstance(result, np.ma.MaskedArray):
            self._mask = np.ma.getmaskarray(result)
        found = numbers_from(result)
        if self._shape is not None and found.shape != self._shape:
            found = np.full(self._shape, np.nan)  # np.ma has masked what left the domain
        if self.is_steady:
            if len(self._known) > min(point.size, FEW_PARAMETERS) + 2:
                del self._known[next(iter(self._known))]
            self._known[key] = found
        return found

    def _flat(self, point: Array) -> Array:
        at, values = self.at, self._plain(point).ravel()
        self.at = at
        return values * self.unit

    def evaluate(self, derive: Derive, data: tuple[Any, ...], *extra: Any) -> Any:
        if derive is derivatives.values:
            return self._plain(self.at) * self.unit
        if self.reason is not None:
            return self._by_differences(derive, *extra)
        self.evaluations += 1
        first, self._first = self._first, None
        if first is not None and self.is_steady and np.array_equal(self.at, self.origin):
            found = derive(*first, *extra)
        else:
            found = self._program(derive)(derive, self._call(), extra)
        if self.unit != 1:
            found = tree_map(lambda x: x * self.unit, found)
        if derive is derivatives.with_jacobian and self.at is self.start:
            self._latest = self.at, *found
        return found

    def _program(self, derive: Derive) -> Callable[..., Any]:
        if derive not in self._programs:
            self._programs[derive] = compiled(
                _derived, derive, self.ops, self._entries, self.at.size
            )
        return self._programs[derive] if self._may_compile else _derived

    def has_changed(self, point: Array, values: Array) -> bool:
        """Whether the function no longer gives the values that it gave here."""
        self._known.clear()
        return not agree(self._flat(point), np.ravel(values))

    def _by_differences(self, derive: Derive, *extra: Array) -> Any:
        point, differences = self.at, self._differences
        if derive in (derivatives.hessian, derivatives.hessian_times):
            hessian = self._hessian(point)
            return hessian @ extra[0] if extra else hessian
        here = self._flat(point)
        if derive is derivatives.loss_and_gradient:
            derivatives.require_one_number(here.reshape(self._shape or ()))
        if not np.isfinite(here).any():
            jacobian = np.zeros((here.size, point.size))
        elif not self.is_rough or (jacobian := differences.forward(point, here)) is None:
            jacobian = differences.central(point, here)
            self.noise, self.error = differences.noise, differences.error
            self.precision = ROUGH if self.is_rough else max(1e-14, self.error**2)
        if derive is derivatives.with_jacobian:
            return here.reshape(self._shape or ()), jacobian
        return here[0], jacobian[0]

    def _hessian(self, point: Array) -> Array:
        """Differences of the gradient, over longer steps than its own."""

        def gradient_at(near: Array) -> Array:
            return self._differences.central(near, self._flat(near))[0]

        here, second = gradient_at(point), Differences(gradient_at, self.box, point.size)
        found = [
            second.parabola(point, here, i, 6 * h) for i, h in enumerate(self._differences.steps)
        ]
        hessian = np.array([0 * here if row is None else row.slope for row in found])
        return (hessian + hessian.T) / 2

    def calibrate(self, point: Array) -> None:
        """Measure the noise here, and size the steps of the differences by it."""
        self.is_rough = False
        self._calibrated.append(point)
        self._differences.calibrated(point, self._flat(point))

    def reconsider(self, point: Array) -> bool:
        if self.reason is None or self.is_long or len(self._calibrated) >= MOST_CALIBRATIONS:
            return False
        if (
            self._calibrated
            and (abs(point - self._calibrated[-1]) <= self._differences.steps).all()
        ):
            return False
        self.calibrate(point)
        return True

    def was_misleading(self, point: Array, derive: Derive, status: Status | None) -> bool:
        """Check values and derivatives against plain calls. Safer ones replace those that fail."""
        if self.is_long and status is not Status.CONVERGED:
            self.reason, self.precision, self.noise, self.error = None, EPS, 0.0, 0.0
            self.is_long = self.is_rough = False
            self.move(self.origin)
            self._record(may_stop=False)
            return True
        if self.reason is not None or not self.is_steady:
            return False
        found = [self._latest] if derive is derivatives.with_jacobian and self._latest else []
        for near in () if found else (point, self.origin):
            # At a scalar's minimum alone, a gradient that is off by a factor would pass.
            self.move(near)
            found.append((near, *self.evaluate(derive, ())))
        for near, values, slopes in found:
            values, slopes = np.ravel(values), np.reshape(slopes, (-1, near.size))
            if self._may_compile and self._is_stale(near, values, slopes):
                self._may_compile = False
                return True
            if not self._fits(near, values, slopes, abs(point - self.origin)):
                self._take_differences(
                    f"{self._place()} (its derivatives do not match its values, as after .item(), "
                    ".data or detach())"
                )
                return True
        return False

    def _is_stale(self, point: Array, values: Array, jacobian: Array) -> bool:
        """Whether what may have come from compiled code differs from a plain call's result."""
        plain = self._flat(point)
        if agree(plain, values):
            return False
        rounding = 1e3 * EPS * abs(np.nan_to_num(jacobian)) @ abs(point)
        return plain.shape != values.shape or not abs(plain - values).max() <= rounding.max()

    def _fits(self, point: Array, values: Array, jacobian: Array, sizes: Array) -> bool:
        """Whether plain calls change along one direction as the Jacobian says."""
        usable = np.isfinite(values) & np.isfinite(jacobian).all(axis=1)
        if not usable.any():
            return True
        values, jacobian = values[usable], jacobian[usable]
        sizes = np.where(sizes > 0, sizes, np.where(point, 1e-3 * abs(point), 1.0))
        if len(values) > 1:  # give each parameter the same say, whatever its offset
            effects = np.linalg.norm(jacobian, axis=0) * sizes
            sizes = np.where(effects > 0, sizes * np.median(effects) / effects, sizes).clip(
                0, 1e3 * sizes
            )
        way = patternless(point.size) * np.maximum(1e-4 * sizes, 1e3 * EPS * abs(point))
        rounding = 100 * EPS * np.linalg.norm(abs(values) + abs(jacobian) @ abs(point))
        misses = []
        for step in (way, way / 8):
            ahead, behind = (self.box.trial(point, x) for x in (step, -step))
            try:
                up, down = (self._flat(x)[usable] - values for x in (ahead, behind))
            except (ArithmeticError, ValueError):
                return True
            up, down = up - jacobian @ (ahead - point), down - jacobian @ (behind - point)
            # Curvature, noise and kinks show in the even part too. A wrong slope is only odd.
            odd, even = np.linalg.norm(up - down), np.linalg.norm(up + down)
            expected = np.linalg.norm(jacobian @ (ahead - behind))
            if not math.inf > odd > 3 * even + 1e-4 * expected + rounding:
                return True
            misses.append((odd, even))
        (odd, even), (near_odd, near_even) = misses
        is_local = near_even <= even / 16 + rounding
        return not (is_local and math.isclose(odd, 8 * near_odd, rel_tol=0.2))

    def sensitivity(self) -> tuple[Array, Array]:
        """The value and its Jacobian at the start, for a function that need not give residuals."""
        with np.errstate(all="ignore"):
            point = self.origin
            value = self._plain(point)
            if self._first is not None:
                found = np.asarray(numbers_of(parameter_jacobian(*self._first)), float)
                if np.isfinite(found).all() and self._fits(point, value.ravel(), found, 0 * point):
                    return value, found
            return value, self._differences.calibrated(point, value.ravel())

    def unmasked(self, weights: Array) -> Array:
        """The weights of the residuals that are left, if the function returns a masked array."""
        if self._mask is None:
            return weights
        per_row = (
            weights.reshape(weights.shape[:1] + (1,) * (self._mask.ndim - 1))
            if weights.size == len(self._mask)
            else weights
        )
        return np.broadcast_to(per_row, self._mask.shape)[~self._mask]

    def first_gap(self, point: Array) -> str | None:
        """Which row is inf or NaN: of the data if the graph shows it, and else of the result."""
        arrays = [("the result", self._plain(point))]
        if self.reason is None:
            self.move(point)
            with np.errstate(all="ignore"):
                output, leaves = _recorded(*self._call())
            inputs = (x for node in Graph([output], leaves).order for x in node.inputs)
            arrays[:0] = [
                ("the data", x) for x in inputs if type(x) is np.ndarray and np.isnan(x).any()
            ]
        for name, array in arrays:
            if array.size > 1 and (gaps := np.argwhere(~np.isfinite(array))).size:
                advice = "leave that row out" + ", or try another start" * (name == "the result")
                return (
                    f"row {gaps[0][0]} of {name} is {array[tuple(gaps[0])]} "
                    f"({len(gaps)} of its {array.size} entries are not finite); {advice}"
                )
        return None

    def rescale(self) -> None:
        """Bring a function of extreme size near 1, by a power of two."""
        with np.errstate(all="ignore"):
            largest = float(abs(self._plain(self.parameters.vector())).max(initial=0.0))
        is_extreme = 0 < largest < 1e-60 or 1e60 < largest < math.inf
        self.unit = 2.0 ** -max(math.frexp(largest)[1], -1000) if is_extreme else 1.0
