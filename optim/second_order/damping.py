"""One trial of Levenberg-Marquardt, and the short way to tell that it has arrived.

Nothing here branches on a number unless it is a plain one. So the same code is the step of the
optimizer, of a compiled fit, and of ten thousand fits along a last axis.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from optim.numerics.box import Box, without
from optim.numerics.curvature import patternless, rounding_of
from optim.numerics.linear_algebra import EPS, Array, Mask

# How the one-call solvers damp. Few parameters each have their own units; many are of one kind.
FEW, FIRST, FASTEST = 30, 1e-3, 1 / 30
PINNED = 1e24  # a damping this many times a column's square leaves the parameter no freedom
SMALL_JUMP = 1e-3  # the share of the loss up to which Σ jump² is let pass


def choose(condition: Any, first: Any, second: Any) -> Any:
    """`np.where`, without its cost for a plain truth value."""
    if type(condition) is bool or type(condition) is np.bool_:
        return first if condition else second
    return np.where(condition, first, second)


def may_be(condition: Any) -> bool:
    """False if it is known to hold nowhere."""
    if type(condition) is np.ndarray:
        return bool(condition.any())
    return condition is not False and condition is not np.False_


class LinearModel:
    """The residuals near `point`, as r + Jv. `total` is the loss, with any penalty in it."""

    point: Array
    total: Any
    slope: Array  # half the gradient of `total`
    columns: Array  # the squared length of each column of J
    eps, precision, noise, size = EPS, EPS, 0.0, 0  # `size` residuals have that `noise`

    @staticmethod
    def dot(first: Any, second: Any) -> Any:
        """The sum of products over the parameters."""
        return float(first.dot(second))

    def weigh_rounding(self) -> None:
        """Set `grain`, the squared error of the residuals from the last bit of each parameter,
        `blur`, which adds their noise, and `rounding`, the uncertainty of `total`.
        """
        self.grain = self.blur = self.eps**2 * self.dot(self.columns, self.point * self.point)
        self.rounding = rounding_of(self.total, self.grain, self.eps)
        if self.noise:
            self.blur = self.grain + self.size * self.noise**2
            self.rounding += self.noise * (2 * self.total**0.5 + self.size * self.noise)

    def solve(self, shift: Any, pull: Array | None) -> Array:
        """The v with (JᵀJ + diag(shift)) v = −(slope + pull)."""
        raise NotImplementedError

    def correction(self, near: Array) -> Array:
        """The last system again, for what the residuals at `near` differ from the model by."""
        raise NotImplementedError

    def stretch(self, step: Array) -> Any:
        """stepᵀ JᵀJ step."""
        raise NotImplementedError

    def total_at(self, point: Array) -> Any:
        raise NotImplementedError

    def jump(self, step: Array) -> Any:
        """`squared_jump` of the residuals over this step to either side."""
        raise NotImplementedError

    def pins(self, held: Mask) -> Array:
        """The shift that keeps the held parameters where they are."""
        return np.where(held, PINNED * self.columns + 1e-100, 0.0)


class Damping(NamedTuple):
    """μ, the factor by which a failure raises it, and the gain that the last step aimed at."""

    mu: Any
    growth: Any = 2.0
    aimed: Any = np.inf


class Attempt(NamedTuple):
    point: Array
    is_taken: Any
    is_last: Any  # whatever is left to gain at this damping is lost in rounding
    damping: Damping


def relative_units(model: LinearModel, sizes: Array) -> Array:
    """What each parameter's squared change is damped by: 1 / size², so that units drop out.

    A size may be mostly offset, as in a date. So none counts as larger than ten times the change
    that would move the residuals by their whole length.
    """
    by_size = np.where(sizes > 1e-100, model.total / np.maximum(sizes, 1e-100) ** 2, model.columns)
    units = np.maximum(by_size, model.columns / 100)
    return np.where((units > 0) & (units < np.inf), units, 1.0)


def _within(model: LinearModel, box: Box, shift: Any, held: Mask | None) -> tuple[Array, Any]:
    """The damped step within the bounds, and the gain that the model predicts for it."""
    if held is not None:
        shift = shift + model.pins(held)
    step = without(held, model.solve(shift, None))
    if box.lower is None:
        return step, model.dot(step, shift * step - model.slope)
    allowed = box.trial(model.point, step)
    blocked = allowed != model.point + step
    if may_be(blocked):
        # A bound is often where a model degenerates, as with a height of 0. So a parameter stops
        # short of it until little is at stake, and the others make up for what it cannot do.
        room = allowed - model.point
        is_close = abs(room) * (abs(model.slope) + model.columns * abs(room)) < 1e-3 * model.total
        room = np.where(is_close, 2 * room, 0.9 * room)
        pins = model.pins(blocked)
        goal = np.where(blocked, box.trial(model.point, room) - model.point, 0.0)
        step = np.where(blocked, room, without(held, model.solve(shift + pins, -pins * goal)))
    taken = box.trial(model.point, step) - model.point
    return step, -2 * model.dot(taken, model.slope) - model.stretch(taken)


def attempt(
    model: LinearModel,
    box: Box,
    damping: Damping,
    units: Any,
    held: Mask | None,
    geodesic: bool,
    fastest: float,
) -> Attempt:
    """Try the step for this damping, and adapt μ by Nielsen's rule, down to `fastest` times."""
    mu, growth, aimed = damping
    start, before = model.point, model.total
    step, predicted = _within(model, box, mu * units, held)
    is_tiny = abs(predicted) <= model.precision * before + 0.01 * model.grain
    is_sound = (predicted > 0) | is_tiny
    is_bent = predicted > 1e10 * model.blur + 1e-6 * before
    if geodesic and may_be(is_bent):
        h = 0.02
        bend = without(held, model.correction(box.trial(start, h * step))) * (2 / h**2)
        is_gentle = model.dot(bend, units * bend) <= 0.75**2 * model.dot(step, units * step)
        step = choose(is_bent, step + bend / 2, step)
        is_sound = choose(is_bent, is_gentle, is_sound)
    point = box.trial(start, step)
    gain = before - model.total_at(point) if may_be(is_sound) else -np.inf
    gain = choose(is_sound, gain, -np.inf)

    # A gain too small to measure still adds digits, for as long as the steps keep shrinking.
    is_faint = is_sound & (predicted <= 4 * model.rounding)
    is_trusted = (is_tiny | (is_faint & (predicted < aimed / 2))) & (gain >= -4 * model.rounding)
    is_taken = is_trusted | (gain > 0)
    ratio = choose(is_trusted | (gain >= predicted), 1.0, gain / choose(is_tiny, 1.0, predicted))
    excess = 2 * choose(is_taken, ratio, 0.0) - 1
    factor = 1 - excess * excess * excess
    mu = mu * choose(is_taken, choose(factor > fastest, factor, fastest), growth)
    return Attempt(
        choose(is_taken, point, start),
        is_taken,
        is_tiny | choose(is_taken, False, is_faint) | (mu > 1e300),
        Damping(mu + 1e-300, choose(is_taken, 2.0, 2 * growth), choose(is_taken, predicted, aimed)),
    )


def is_clear_minimum(model: LinearModel, box: Box, ways: Any) -> Any:
    """The test of convergence where JᵀJ is a fair model of the curvature, with few probes.

    The rows of `ways` have wᵀ JᵀJ w = 1 and are conjugate. The model must predict no gain, and the
    loss must rise along each as the model says, which it does not at a saddle or on a plateau.
    And no residual may jump within the range over which the loss doubles.
    """
    each = [ways[i] for i in range(len(model.point))]
    gain = sum(model.dot(way, model.slope) ** 2 for way in each)
    is_clear = gain <= 1e3 * model.precision * model.total + 4 * model.blur
    length = (1e-6 * model.total + 100 * model.rounding) ** 0.5
    mixed = sum(share * way for share, way in zip(patternless(len(each)), each, strict=True))
    for way in [*each, mixed] if len(each) > 1 else each:
        if not may_be(is_clear):
            break
        near = box.trial(model.point, length * way)
        step = near - model.point
        expected = 2 * model.dot(step, model.slope) + model.stretch(step)
        rise, slack = model.total_at(near) - model.total, 4 * model.rounding
        is_clear = is_clear & (rise >= expected / 2 - slack) & (rise <= 4 * expected + slack)
    if not may_be(is_clear):
        return is_clear
    shares = patternless(len(each)) * min(1.0, 2 / len(each) ** 0.5)
    reach = np.sqrt(model.total / (model.columns + 1e-300))
    jump = model.jump(np.stack([share * reach[i] for i, share in enumerate(shares)]))
    return is_clear & np.logical_not(jump > SMALL_JUMP * model.total + 1e5 * model.blur)
