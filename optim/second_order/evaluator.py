"""What the methods ask of the function that they minimise."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from autograd import random
from autograd.base.mode import quiet
from autograd.jit import when_it_pays
from autograd.jit.compiled import Compiled
from autograd.ops.kernels import sum_of_squares
from optim.numerics.box import Box
from optim.numerics.differences import Differences
from optim.numerics.linear_algebra import EPS, Array
from optim.parameters import Parameters
from optim.second_order import derivatives
from optim.second_order.derivatives import Derive

MOST_MENDED = 100  # entries of a gradient; each costs about ten evaluations
MATRICES = derivatives.with_jacobian, derivatives.any_jacobian, derivatives.hessian


class Accuracy(NamedTuple):
    """How good a function's values and derivatives are. By default, exact but for rounding."""

    noise: float = 0.0  # the root mean square of the error in each value
    error: float = 0.0  # the relative error of the derivatives
    precision: float = EPS  # the share of the loss that they can still lead a step to gain
    is_rough: bool = False  # whether better ones can be had for the last steps
    may_stand: bool = False  # whether those cost so much that these stand, if probes bear them out


EXACT = Accuracy()


class Evaluator:
    """A function of the flat parameter vector. `move` chooses the point, and the rest is there."""

    box = Box()
    unit = 1.0  # multiplies a function of extreme size, so that its squares exist
    is_steady = True  # whether the next step sees the same function as this one
    start: Array
    at: Array
    data: tuple[Any, ...] = ()

    def __init__(self, parameters: Parameters) -> None:
        self.parameters, self.evaluations = parameters, 0
        self.eps = EPS  # the rounding error of the coarsest parameter

    @property
    def accuracy(self) -> Accuracy:
        return EXACT

    def begin(self, closure: Any, data: tuple[Any, ...]) -> None:
        """Start a step from where the parameters are."""
        self.start = self.at = np.asarray(self.parameters.vector(), float)
        self._random = random.get_state()

    def has_drawn(self) -> bool:
        """Whether the function has drawn random numbers since `begin`."""
        return bool(random.get_state() != self._random)

    def move(self, point: Array) -> None:
        """Prepare a further evaluation, at `point`."""
        if not self.is_steady:  # it draws the same numbers all through a step
            random.set_state(self._random)
        self.at = point

    def end(self, point: Array) -> None:
        """Leave the parameters at `point`."""
        self.parameters.assign(point)

    def abandon(self) -> None:
        """Put everything back as it was at `begin`."""
        self.parameters.assign(self.start)
        random.set_state(self._random)

    def reconsider(self, point: Array) -> bool:
        """Check the shortcuts taken so far, such as compiling. True if the steps must go on."""
        raise NotImplementedError

    def evaluate(self, derive: Derive, data: tuple[Any, ...], *extra: Any) -> Any:
        """What `derive` makes of the function's result and its graph."""
        raise NotImplementedError

    def values(self, data: tuple[Any, ...]) -> Any:
        return self.evaluate(derivatives.values, data)

    def gradient(self) -> tuple[float, Array]:
        loss, found = self.evaluate(derivatives.loss_and_gradient, self.data)
        loss, gradient = float(loss), np.asarray(found, float)
        is_sound = math.isfinite(gradient.dot(gradient))
        if not is_sound and np.sum(~np.isfinite(gradient)) <= MOST_MENDED:
            gradient = self.mended(loss, gradient[None], self.data)[0]
        return loss, gradient

    def jacobian(self, data: tuple[Any, ...]) -> tuple[Any, Array]:
        residuals, found = self.evaluate(derivatives.with_jacobian, data)
        jacobian = np.asarray(found, float)
        if not math.isfinite(quiet().run(sum_of_squares, jacobian)):
            jacobian = self.mended(residuals, jacobian, data)
        return residuals, jacobian

    def hessian(self) -> Array:
        return np.asarray(self.evaluate(derivatives.hessian, self.data), float)

    def hessian_times(self, vector: Array) -> Array:
        return np.asarray(self.evaluate(derivatives.hessian_times, self.data, vector), float)

    def mended(self, found: Any, jacobian: Array, data: tuple[Any, ...]) -> Array:
        """Differences for the derivatives that are inf or NaN although their values are finite."""
        point, values = self.at, np.ravel(found)
        usable = np.isfinite(values)
        broken = ~np.isfinite(jacobian) & usable[:, None]
        if not broken.any():
            return jacobian

        def values_at(near: Array) -> Array:
            self.move(near)
            return np.ravel(self.values(data))[usable]

        mended, around = jacobian.copy(), Differences(values_at, self.box, point, values[usable])
        for i in np.flatnonzero(broken.any(axis=0)).tolist():
            mended[broken[:, i], i] = around.measured(i).slope[broken[usable, i]]
        self.move(point)
        return mended


@dataclass
class Programs:
    """`run(derive, *args)` as machine code, once that pays and while plain calls bear it out.

    One call makes a graph of so many `ops`, with so many `entries`, from `size` parameters.
    """

    run: Callable[..., Any]
    ops: int
    entries: int
    size: int
    expected_calls: float | None = None
    are_trusted: bool = True
    _compiled: dict[Derive, Compiled] = field(default_factory=dict)

    def __call__(self, derive: Derive, *args: Any) -> Any:
        return (self.of(derive) if self.are_trusted else self.run)(derive, *args)

    def of(self, derive: Derive) -> Compiled:
        if derive not in self._compiled:
            work = 30 + 3 * self.ops, 3 * self.entries * (self.size if derive in MATRICES else 1)
            self._compiled[derive] = when_it_pays(self.run, *work, self.expected_calls)
        return self._compiled[derive]

    def prove_stale(self, found: Any, plain: Any, eps: float = EPS, slack: float = 0.0) -> bool:
        """Whether values that they gave differ from a plain call's. If so, that is their end."""
        if not self.are_trusted or agree(np.ravel(plain), np.ravel(found), eps, slack):
            return False
        self.are_trusted = False
        return True


def agree(first: Any, second: Any, eps: float = EPS, slack: float = 0.0) -> bool:
    """Whether two results are the same but for rounding, which cancellation may have enlarged."""
    if np.shape(first) != np.shape(second):
        return False
    if np.array_equal(first, second):
        return True
    first, second = (np.nan_to_num(np.ravel(x)) for x in (first, second))
    return bool(abs(first - second).max() <= eps**0.5 * abs(first).max() + slack)
