"""Levenberg-Marquardt: Gauss-Newton steps, damped as far as the linear model can be trusted."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from optim.checks import number
from optim.second_order.closure import ClosureOptimizer, as_data
from optim.second_order.convergence import NEARBY, Status, curvatures, is_stationary, lower_nearby
from optim.second_order.gauss_newton import Linearization
from optim.second_order.linear_algebra import Array
from optim.second_order.objective import Closure, Objective
from optim.second_order.residuals import Residuals, checked_weights


def _relative_units(sizes: Array, model: Linearization) -> Array:
    """1 / size². A parameter at zero has no size, and is damped like the most influential one."""
    influence = max(float((model.columns * sizes**2).max()), model.loss) or 1.0
    units = np.where(sizes > 1e-100, 1 / sizes**2, model.columns / influence)
    return np.where((units > 0) & np.isfinite(units), units, 1.0)


def _one_parameter_step(model: Linearization, point: Array, decay: float) -> Array | None:
    """Gauss-Newton in the most promising parameter alone, which no choice of units can hinder."""
    gradient = model.gradient + decay * point
    steps = np.nan_to_num(-gradient / (model.columns + decay), posinf=0, neginf=0)
    best = np.argmin(steps * gradient)
    if -steps[best] * gradient[best] <= 1e-6 * model.loss:
        return None
    return np.where(np.arange(point.size) == best, point + steps, point)


class LevenbergMarquardt(ClosureOptimizer):
    """Minimises Σ weight · r² + weight_decay · Σ w², where the closure returns the residuals r.

    A step solves (JᵀJ + μI) v = −Jᵀr. The damping μ starts at `damping` times the largest diagonal
    entry of JᵀJ, and follows Nielsen's rule: it falls when the loss drops as predicted, and rises
    until a step succeeds.

    - `geodesic` adds Transtrum and Sethna's correction for the bend of a narrow valley.
    - `relative` damps each parameter's change relative to its size at the start, so that the steps
      do not depend on its units. That suits physical constants, but not a network's weights.
    - `bayesian` sets the weight decay by MacKay's evidence rule, for the objective
      `beta` · Σ r² + `alpha` · Σ w². It also gives `effective_parameters`.
    - `noise` is the residuals' standard deviation, if that is known.

    >>> from autograd import Value
    >>> rate, t = Value(1.0), np.arange(4.0)
    >>> opt = LevenbergMarquardt([rate])
    >>> for _ in range(10):
    ...     loss = opt.step(lambda: np.exp(-rate * t) - 0.5**t)
    >>> round(rate.data, 6)
    0.693147
    """

    needs = "residuals"
    max_weights = 100_000  # above 5,000 only with few residuals

    def __init__(
        self,
        params: Any,
        damping: float = 1e-3,
        *,
        geodesic: bool = False,
        relative: bool = False,
        weight_decay: float = 0.0,
        bayesian: bool = False,
        noise: float | None = None,
    ) -> None:
        self.damping = number("damping", damping, above=0)
        self.weight_decay = number("weight_decay", weight_decay, at_least=0)
        self.noise = None if noise is None else number("noise", noise, above=0)
        self.geodesic, self.relative, self.bayesian = geodesic, relative, bayesian
        self.count = 0.0  # the number of residuals, a weight counting as repeats
        self.effective_parameters = self.beta = 0.0
        self._weights: Array | None = None
        super().__init__(params)

    def reset(self) -> None:
        self.mu = 0.0  # set by the next step
        self._units = np.ones(self._free.size)  # μI is really μ · diag(units)
        self._rescaled = False

    def _remembered(self) -> list[str]:
        return ["mu", "_units", "_rescaled", "weight_decay", "beta", "effective_parameters"]

    @property
    def is_scale_free(self) -> bool:
        return not (self.weight_decay or self.bayesian or self.noise)

    @property
    def alpha(self) -> float:
        """The prior's precision: each weight is expected to have the variance 1 / (2 alpha)."""
        return self.weight_decay * self.beta

    def step(self, closure: Closure | None = None, *data: Any, weights: Any = None) -> float:
        """Make one iteration on the residuals `closure(*data)`. Returns Σ weight · r² before it.

        Arrays given as `data` are cut into chunks of rows, so that memory does not grow with them.
        `weights` has a number for each row or each residual: 2 counts it twice.
        """
        self._weights = checked_weights(weights)
        return super().step(closure, *data)

    def iterate(self, closure: Closure, *data: Any, weights: Any = None) -> Iterator[float]:
        """Step until `status` is set, and yield Σ weight · r² after each step."""
        self._weights = checked_weights(weights)
        return super().iterate(closure, *data)

    def covariance(self, closure: Closure, *data: Any, weights: Any = None) -> Array:
        """The covariance of the trainable weights here: noise² · (JᵀJ + weight_decay · I)⁻¹.

        Unless it was given, noise² is Σ r² over the degrees of freedom. What the data cannot
        determine is inf.
        """
        objective = self._begin(closure, as_data(data))
        try:
            with np.errstate(all="ignore"):
                residuals = Residuals(objective, checked_weights(weights))
                model = Linearization(residuals, objective.start)
                if not math.isfinite(model.loss + model.largest):
                    return np.full((self._free.size,) * 2, np.nan)
                inverse, fixed = model.inverse(self.weight_decay)
                variance = self._variance(model.loss, residuals.count - fixed)
                known = np.isfinite(inverse) & math.isfinite(variance)
                return np.where(known, variance * inverse, np.inf)
        finally:
            objective.abandon()

    def _variance(self, loss: float, freedom: float) -> float:
        if self.noise is not None:
            return self.noise**2
        return loss / freedom if freedom > 0 else math.inf

    def _advance(self, objective: Objective, resumed: bool) -> tuple[float, Array]:
        start = objective.start
        residuals = Residuals(objective, self._weights)
        model = Linearization(residuals, start)
        self.loss, self.count = model.loss, residuals.count
        if model.loss == 0 and not self.weight_decay:
            self.status = Status.CONVERGED
            return model.loss, start
        if not math.isfinite(model.loss + model.largest):
            self.status = Status.NOT_FINITE
            return model.loss, start
        settled = not self.bayesian or self._weigh_evidence(model, start)

        if self._rescaled:
            np.maximum(self._units, model.columns, out=self._units)
        elif not self.mu:
            if self.relative:
                self._units = _relative_units(self._reach, model)
            self.mu = self.damping * (float((model.columns / self._units).max()) or 1.0)
        point, moved = self._search(model, residuals, start, self.geodesic)
        if not moved:
            # The damping may hide a direction with a small column. So try once more, starting from
            # none, and with each parameter measured in the units of its own column.
            self._units = np.where(model.columns > 0, model.columns, model.largest or 1.0)
            self.mu, self._rescaled = 1e-24, True
            point, moved = self._search(model, residuals, start, False)
        if not moved:
            self.reset()
            if settled:
                point = self._conclude(model, residuals, start, point)
        return model.loss, point

    def _conclude(
        self, model: Linearization, residuals: Residuals, start: Array, point: Array
    ) -> Array:
        """No step helps. Say whether this is a minimum, or go on if it is a top or a saddle."""

        decay, spans, here = self.weight_decay, self._spans(point), residuals.at(point)
        loss = float(here @ here + (decay * point) @ point)
        responses: list[bool] = []

        def penalised(near: Array) -> float:
            r = residuals.at(near)
            if not any(responses) and (abs(near - point) <= 1.5 * NEARBY * spans).all():
                responses.append(not np.array_equal(r, here))
            return float(r @ r + (decay * near) @ near)

        lower = _one_parameter_step(model, point, decay)
        if lower is None or not penalised(lower) < loss * (1 - self._tolerance):
            if not self._is_stationary(model, residuals, start):
                self.status = Status.STALLED
                return point
            hints = []
            if not self.bayesian:  # a saddle does not show in JᵀJ, so measure the true curvature
                values, ways = curvatures(self._gradient_of(residuals), point, spans, self._eps)
                if len(values) == point.size and values[0] > max(loss, 1e-4 * values[-1]):
                    self.status = Status.CONVERGED  # it curves up steeply in every direction
                    return point
                hints = list(ways[values < 0][:1])
            lower = lower_nearby(penalised, point, loss, spans, self._eps, hints)
        if lower is None:
            self.status = Status.CONVERGED if decay or any(responses) else Status.FLAT
            return point
        self.loss = float(np.sum(residuals.at(lower) ** 2))
        return lower

    def _search(
        self, model: Linearization, residuals: Residuals, start: Array, geodesic: bool
    ) -> tuple[Array, bool]:
        """Raise μ until a step lowers the loss. False if the gain has shrunk to rounding first."""
        decay = self.weight_decay
        pull = decay * start if decay else None
        gradient = model.gradient if pull is None else model.gradient + pull
        before = model.loss + (float(pull @ start) if pull is not None else 0.0)
        units = self._units if self._rescaled or self.relative else 1.0
        growth = 2.0
        while self.mu < 1e300:
            damping = self.mu * units
            step = velocity = model.solve(damping + decay, pull)
            predicted = float(velocity @ (damping * velocity - gradient))
            is_last = predicted <= 2e-16 * before
            if (
                geodesic and not is_last and predicted > 1e-20 * (model.columns @ start**2)
            ):  # not mere rounding
                bend = model.acceleration(velocity)
                gentle = bend @ (units * bend) <= 0.75**2 * (velocity @ (units * velocity))
                step = velocity + bend / 2 if gentle else np.full_like(step, np.nan)
            point = start + step
            size = float(point @ point)
            if math.isfinite(size) or np.isfinite(point).all():
                r = residuals.at(point)
                loss = float(r @ r)
                gain = before - loss - (decay * size if decay else 0.0)
                if is_last:  # too small a gain to measure, but the step still adds digits
                    if gain < -1e-14 * before or not math.isfinite(gain):
                        break
                    self.loss = loss
                    return point, False
                if gain > 0:
                    ratio = min(gain / predicted, 1.0)
                    self.mu = max(self.mu * max(1 / 3, 1 - (2 * ratio - 1) ** 3), 1e-300)
                    self.loss = loss
                    return point, self._is_visible(step, point)
            self.mu *= growth
            growth *= 2
        self.loss = model.loss
        return start, False

    def _gradient_of(self, residuals: Residuals) -> Callable[[Array], Array]:
        return lambda at: self.weight_decay * at + sum(r @ j for r, j in residuals.blocks(at))

    def _is_stationary(self, model: Linearization, residuals: Residuals, point: Array) -> bool:
        """Whether r is at right angles to every column of J, or the gradient is mere rounding."""
        decay, tolerance = self.weight_decay, self._tolerance
        lengths = np.sqrt(model.columns + decay) * math.sqrt(model.loss + (decay * point) @ point)
        gradient = model.gradient + decay * point
        sizes, gradient_at = self._spans(point), self._gradient_of(residuals)
        return is_stationary(gradient_at, point, gradient, sizes, tolerance, tolerance * lengths)

    def _weigh_evidence(self, model: Linearization, weights: Array) -> bool:
        """Update alpha = γ / (2 Σw²) and beta = (n − γ) / (2 Σr²). True once they have settled."""
        largest = model.largest or 1.0
        decay = self.weight_decay or 1e-6 * float(model.columns.mean()) or 1.0
        fixed = self.effective_parameters = model.effective_parameters(decay)
        variance = self._variance(model.loss, max(self.count - fixed, 1e-9 * self.count))
        self.beta = 0.5 / max(variance, 1e-300)
        size = float(weights @ weights)
        wanted = fixed * variance / size if size else decay
        # Early residuals are misfit, not noise. Believing them at once would flatten the network.
        wanted = min(max(wanted, decay / 10), 2 * decay)
        self.weight_decay = min(max(wanted, 1e-16 * largest), 1e12 * largest)
        return abs(self.weight_decay - decay) <= 1e-8 * decay
