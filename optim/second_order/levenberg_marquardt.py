"""Levenberg-Marquardt: Gauss-Newton steps, damped as far as the linear model can be trusted."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from optim.checks import number
from optim.numerics.box import either, without
from optim.numerics.convergence import Status, judge
from optim.numerics.curvature import Ground
from optim.numerics.linear_algebra import Array
from optim.numerics.robust import Robust
from optim.second_order.closure import ClosureOptimizer, as_data
from optim.second_order.damping import Damping, attempt, is_clear_minimum, relative_units
from optim.second_order.evaluator import Evaluator
from optim.second_order.gauss_newton import Linearization, Spread
from optim.second_order.objective import Closure
from optim.second_order.residuals import Residuals, checked_weights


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
    fastest = 1 / 3  # a good step multiplies μ by this
    robust: Robust | None = None
    _creeps = 0  # how many steps in a row have gained next to nothing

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
        self._unit = 1.0  # the weight of one measurement
        super().__init__(params)

    def reset(self) -> None:
        self.mu = 0.0  # set by the next step
        self._units = np.ones(self._free.size)  # μI is really μ · diag(units)
        self._rescaled, self._creeps = False, 0
        self._aimed = 1e300

    def _remembered(self) -> list[str]:
        return ["mu", "_units", "_rescaled", "weight_decay", "beta", "effective_parameters"]

    @property
    def is_scale_free(self) -> bool:
        return not (self.weight_decay or self.bayesian or self.noise or self.robust)

    @property
    def alpha(self) -> float:
        """The prior's precision: each weight is expected to have the variance 1 / (2 alpha)."""
        return self.weight_decay * self.beta

    def step(self, closure: Closure | None = None, *data: Any, weights: Any = None) -> float:
        """Make one iteration on the residuals `closure(*data)`. Returns Σ weight · r² before it.

        Arrays given as `data` are cut into chunks of rows, so that J is never held whole.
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
                return self.spread(Linearization(residuals, objective.start))[0].covariance()
        finally:
            objective.abandon()

    def spread(self, model: Linearization, loss: float | None = None) -> tuple[Spread, float]:
        """The covariance in factors, and the degrees of freedom."""
        if not math.isfinite(model.loss + model.largest):
            return Spread.unknown(self._free.size), math.nan
        spread, fixed = model.spread(self.weight_decay)
        count, self._unit = model.residuals.counted()
        variance = self._variance(model.loss if loss is None else loss, count - fixed)
        return spread.times(variance), count - fixed

    def _variance(self, loss: float, freedom: float) -> float:
        if self.noise is not None:
            return self.noise**2 * self._unit
        return loss / freedom if freedom > 0 else math.inf

    def _advance(self, objective: Evaluator, resumed: bool) -> tuple[float, Array]:
        start, self.model = objective.start, None
        residuals = Residuals(objective, self._weights, self.robust)
        model = Linearization(residuals, start)
        self.loss, (self.count, self._unit) = model.loss, residuals.counted()
        if model.loss == 0 and not self.weight_decay:
            self.status, point = Status.CONVERGED, start
        elif not math.isfinite(model.loss + model.largest):
            self.status, point = Status.NOT_FINITE, start
        else:
            point = self._descend(model, residuals)
        if self.status is not None:
            self.model = model
        return model.loss, point

    def _descend(self, model: Linearization, residuals: Residuals) -> Array:
        settled = not self.bayesian or self._weigh_evidence(model, model.point)
        model.penalise(self.weight_decay)
        if self._rescaled:
            np.maximum(self._units, model.columns, out=self._units)
        elif not self.mu:
            if self.relative:
                self._units = relative_units(model, self._reach)
            self.mu = self.damping * (float((model.columns / self._units).max()) or 1.0)
        point, moved = self._search(model, self.geodesic)
        if moved:
            return point
        if settled and (accuracy := self._objective.accuracy).is_rough:
            model.miss = 0.0
            is_sure = accuracy.may_stand and self._is_clear(model) and model.miss < 5e-3
            self.status = Status.CONVERGED if is_sure else Status.STALLED  # for better derivatives
        elif settled and self._is_clear(model):
            self.status = Status.CONVERGED
        else:
            # The damping may hide a direction with a small column. So try once more, starting from
            # none, and with each parameter measured in the units of its own column.
            self._units = np.where(model.columns > 0, model.columns, model.largest or 1.0)
            self.mu, self._rescaled = 1e-24, True
            point, moved = self._search(model, False)
            if moved:
                return point
            if self.is_on_trial:
                self.status = Status.STALLED
            elif settled:
                point = self._conclude(model, residuals, point)
        self.reset()
        return point

    def _search(self, model: Linearization, geodesic: bool) -> tuple[Array, bool]:
        """Raise μ until a step lowers the loss. False if the gain has shrunk to rounding first."""
        box, start = self._objective.box, model.point
        units: Array | float = 1.0
        held = box.held(start, -model.slope)
        if self._rescaled or self.relative:
            inert = self.inert(start, model.total, model.slope, model.columns + model.decay)
            units, held = self._units, either(held, inert)
        damping = Damping(self.mu, 2.0, self._aimed)
        while True:
            point, is_taken, is_last, damping = attempt(
                model, box, damping, units, held, geodesic, self.fastest
            )
            if is_taken or is_last:
                break
        self.mu, self._aimed = float(min(damping.mu, 1e300)), float(damping.aimed)
        self.loss = model.tried if is_taken else model.loss
        gain = model.loss - self.loss
        # Against a cliff, steps can creep for ever, though one parameter alone would gain far more.
        is_slow = not model.decay and gain < 1e-4 * model.loss
        is_creep = is_slow and (without(held, model.slope) ** 2 > 30 * gain * model.columns).any()
        self._creeps = self._creeps + 1 if is_creep else 0
        goes_on = not is_last and self._creeps < 10
        return point, goes_on and self._is_visible(point - start, point, gain)

    def _is_clear(self, model: Linearization) -> bool:
        box = self._objective.box
        ways = model.ways(box.held(model.point, -model.slope))
        try:
            return ways is not None and bool(is_clear_minimum(model, box, ways))
        except (ArithmeticError, ValueError):  # a probe may leave the function's domain
            return False

    def _conclude(self, model: Linearization, residuals: Residuals, point: Array) -> Array:
        """No step helps, and JᵀJ does not show why. So measure the true curvature."""

        def evaluate(near: Array) -> tuple[float, Array]:
            total, slope = model.decay * float(near @ near), model.decay * near
            for r, jacobian in residuals.blocks(near):
                total, slope = total + float(r @ r), slope + r @ jacobian
            return total, 2 * slope

        here = model.point, model.total, 2 * model.slope
        ground = Ground(*here, model.total_at, evaluate, self._objective.box, self._eps)
        self.outcome = judge(self.curvature(ground, model.rounding if model.noise else 0.0))
        self.status, lower = self.outcome.status, self.outcome.lower
        if lower is None:
            return point
        self.loss = float(np.sum(residuals.at(lower) ** 2))
        return lower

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
