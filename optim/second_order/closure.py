"""The base of the methods that try several points in a step, and so need a closure."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from autograd.base.inputs import as_operand
from optim.numerics.convergence import Outcome, Status
from optim.numerics.curvature import Curvature, Ground, rounding_of
from optim.numerics.linear_algebra import Array, Mask
from optim.optimizer import Optimizer, matching_state
from optim.parameters import Parameters
from optim.second_order.evaluator import Evaluator
from optim.second_order.gauss_newton import Linearization
from optim.second_order.objective import Closure, Objective


def as_data(data: tuple[Any, ...]) -> tuple[Any, ...]:
    """Lists and DataFrames as arrays. A tuple goes to the closure as it is."""
    return tuple([item if isinstance(item, tuple) else as_operand(item) for item in data])


class ClosureOptimizer(Optimizer):
    """`step(closure)` makes one iteration. The closure returns the loss, and calls no `backward()`.

    After a step, `loss` is the loss at the new parameters, and `status` is None unless further
    steps on the same closure are pointless. A step never raises the loss beyond rounding, never
    writes inf or NaN, and is undone if the closure raises.
    """

    needs: ClassVar[Literal["gradient", "loss", "residuals"]] = "loss"
    full_batch = True
    max_weights: float = math.inf
    is_on_trial = False  # a restart that stops where its steps end, without a test of convergence
    model: Linearization | None = None  # for residuals: that of the step that set `status`
    weight_decay = 0.0

    def __init__(self, params: Any) -> None:
        super().__init__(params)
        self.loss = self.loss_before = math.nan
        self.status: Status | None = None
        self.outcome: Outcome | None = None  # if the last step asked the test of convergence
        self._adopt(self.parameters.trainable())

    def _adopt(self, free: Parameters) -> None:
        """Start afresh on the parameters that are not frozen."""
        if free.size > self.max_weights:
            raise ValueError(
                f"{type(self).__name__} keeps a dense matrix and takes at most "
                f"{self.max_weights:,} weights, but got {free.size:,}; use LBFGS"
            )
        self._free = free
        self._tracked = [node.requires_grad for node in self.parameters.nodes]
        self._objective: Evaluator = Objective(free)
        self._reach = np.zeros(free.size)  # how far from zero each parameter has been
        self._highest = 0.0
        self.reset()

    def use(self, function: Evaluator) -> None:
        """Evaluate this function of the flat parameters, in place of a closure."""
        self._objective = function

    @property
    def is_scale_free(self) -> bool:
        """Whether the steps are the same for any multiple of the closure's result."""
        return True

    def reset(self) -> None:
        """Forget what earlier steps have learnt about the loss."""
        raise NotImplementedError

    def _advance(self, objective: Evaluator, resumed: bool) -> tuple[float, Array]:
        """The loss at `objective.start`, and the next point. Sets `loss`, and perhaps `status`.

        If `resumed`, the last step ended here on the same function, so its numbers still hold.
        """
        raise NotImplementedError

    def step(self, closure: Closure | None = None, *data: Any) -> float:
        """Make one iteration on `closure(*data)`, and return the loss from before it."""
        return self._step(closure, as_data(data), False)

    def iterate(self, closure: Closure, *data: Any) -> Iterator[float]:
        """Step until `status` is set, and yield the loss after each step.

        The closure has to stay the same function meanwhile, which saves an evaluation a step.
        """
        data, resumed = as_data(data), False
        while True:
            self._step(closure, data, resumed)
            yield self.loss
            if self.status is not None:
                return
            resumed = self._objective.is_steady and not self._has_restarted

    def _begin(self, closure: Closure | None, data: tuple[Any, ...]) -> Evaluator:
        if not callable(closure):
            raise TypeError(
                f"{type(self).__name__} tries several points in a step, so it needs a function: "
                f"opt.step(lambda: {self.needs})"
            )
        if self._tracked != [node.requires_grad for node in self.parameters.nodes]:
            self._adopt(self.parameters.trainable())
        self._objective.begin(closure, data)
        return self._objective

    def _step(self, closure: Closure | None, data: tuple[Any, ...], resumed: bool) -> float:
        objective = self._begin(closure, data)
        self.status, self.outcome, self._has_restarted = None, None, False
        np.maximum(self._reach, abs(objective.start), out=self._reach)
        try:
            with np.errstate(all="ignore"):  # trial points overflow and leave the domain
                self.loss_before, point = self._advance(objective, resumed)
                if self.status is not None and objective.reconsider(point):
                    self.status, self._has_restarted = None, True
                    self.reset()
            if self.status is None and self._is_running_off(point):
                self.status = Status.UNBOUNDED
            if self._eps > 1e-10 and abs(point).max() > np.finfo(np.float32).max:
                self.status, self.loss, point = Status.UNBOUNDED, self.loss_before, objective.start
            if self.status is Status.NOT_FINITE:
                objective.abandon()  # the running statistics may have taken in the NaN
            else:
                objective.end(point)
        except BaseException:
            objective.abandon()
            raise
        return self.loss_before

    @property
    def evaluations(self) -> int:
        """How often the closure has been evaluated."""
        return self._objective.evaluations

    @property
    def _eps(self) -> float:
        return self._objective.eps

    def _is_running_off(self, point: Array) -> bool:
        """Whether the loss fades away as e⁻ˣ does. Its underflow to 0 would pass for a minimum."""
        self._highest = max(self._highest, self.loss_before)
        has_faded = 0 < self.loss < min(1e-200, 1e-100 * self._highest)
        return has_faded and bool((abs(point) > 1.0001 * self._reach).any())

    @property
    def has_vanished(self) -> bool:
        """Whether the loss is as good as zero. If so, a parameter that heads for zero has arrived
        once it is lost in the rounding of its earlier size. Otherwise it may really be that small.
        """
        unit = self._objective.unit
        one = unit if self.needs == "loss" else unit * unit
        return abs(self.loss) <= 1e4 * self._eps**2 * min(self._highest, one)

    def _is_visible(self, step: Array, point: Array, gain: float) -> bool:
        """Whether a step moves some parameter by more than rounding."""
        if step.dot(step) > 1e-10 * self._reach.dot(self._reach):
            return True
        share = 0.0 if gain > self._eps**0.5 * abs(self.loss) and not self.has_vanished else 1e-3
        return bool((abs(step) > self._eps * (share * self._reach + 16 * abs(point))).any())

    def _sizes(self, point: Array, share: float = 1.0) -> Array:
        """Each parameter's size, plus a `share` of the largest that it has had. Never zero."""
        size = abs(point) + share * self._reach
        if np.count_nonzero(size > 0) == size.size:
            return size
        return np.where(size > 0, size, share * (self._reach.max() or 1.0))

    def inert(self, point: Array, loss: float, gradient: Array, curvatures: Array) -> Mask | None:
        """The parameters whose derivatives are only rounding, as for a bias before BatchNorm.

        Dividing one rounding error by another would move them anywhere.
        """
        spans = self._sizes(point)
        grain = self._eps**2 * float(curvatures.dot(point * point))
        effects = (abs(gradient) + curvatures * spans) * spans
        inert = effects <= 100 * rounding_of(loss, grain, self._eps)
        return inert if np.count_nonzero(inert) else None

    def curvature(self, ground: Ground, noise: float, axes: Sequence[int] = ()) -> Curvature:
        """The model for the test of convergence."""
        resolution = self._eps * self._sizes(ground.point, 1e-3 if self.has_vanished else 1e-120)
        return Curvature(ground, resolution, self._sizes(ground.point), noise, axes)

    def _remembered(self) -> list[str]:
        """The attributes that later steps depend on."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, NDArray[Any]]:
        names = ["_reach", *self._remembered()]
        return {name.lstrip("_"): np.array(getattr(self, name)) for name in names}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        loaded = matching_state(self, state, self.state_dict())
        for name in ["_reach", *self._remembered()]:
            array = loaded[name.lstrip("_")]
            setattr(self, name, array if array.ndim else array.item())

    def __getstate__(self) -> dict[str, Any]:
        """A copy has neither the last closure nor its machine code."""
        return vars(self) | {"_objective": Objective(self._free), "outcome": None, "model": None}
