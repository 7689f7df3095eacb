"""Learning rates that change as training goes on. Call `step()` once an epoch, or once a batch."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from autograd.base.foreign import missing
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.state import assign, data_of
from autograd.graph.value import Value
from autograd.ops.elementwise import cos, floor, where
from autograd.ops.shapes import stack, to_scalar
from optim.checks import number, whole_number
from optim.first_order.rule import FirstOrder
from optim.optimizer import matching_state


class Schedule:
    """Sets `optimizer.lr` at every `step()`, inside or outside a compiled function."""

    def __init__(self, optimizer: FirstOrder) -> None:
        if not isinstance(optimizer, FirstOrder):
            raise TypeError(
                f"a schedule needs an optimizer with a learning rate, such as Adam, but got "
                f"{type(optimizer).__name__}"
            )
        if (
            not any(group["lr"] for group in optimizer.param_groups)
            and type(self).__module__ == __name__
        ):
            raise ValueError(
                f"{type(self).__name__} starts from the optimizer's learning rate, which is 0, as "
                "after an earlier schedule has ended; set optimizer.lr first"
            )
        self.optimizer = optimizer
        self.base_lr = self._rates()
        self.steps = Value(0.0, requires_grad=False)

    def next_lr(self, lr: Numeric, n: Numeric) -> Numeric:
        """The rate after n = 1, 2, ... steps of the schedule, given the rate so far.

        With several parameter groups, `lr` and `base_lr` are arrays with a rate for each.
        """
        raise NotImplementedError

    def step(self) -> None:
        """Move on to the next learning rate."""
        n = data_of(self.steps) + 1.0
        rules, rates = self.optimizer._rules, self._rates()
        if shape_of(rates) != shape_of(self.base_lr):
            raise ValueError("the optimizer has gained a group; make a new schedule for it")
        rates = self.next_lr(rates, n)
        for i, rule in enumerate(rules):
            rule.lr = to_scalar(rates[i]) if shape_of(rates) else rates
        assign(self.steps, n)

    def _rates(self) -> Numeric:
        rates = self.get_last_lr()
        return stack(rates) if rates[1:] else rates[0]

    def get_last_lr(self) -> list[float]:
        """The current rate of each parameter group."""
        return [rule.lr for rule in self.optimizer._rules]

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """How far the schedule has come. The current rate is part of the optimizer's state."""
        return {"last_epoch": np.array(data_of(self.steps)), "base_lr": np.array(self.base_lr)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from a `state_dict`."""
        state = matching_state(self, state, self.state_dict())
        self.steps.data, base = state["last_epoch"], state["base_lr"]
        self.base_lr = base if base.ndim else float(base)


class StepLR(Schedule):
    """Multiply the rate by `gamma` at every `step_size`-th step.

    >>> from optim import SGD
    >>> schedule = StepLR(SGD([Value(0.0)], lr=1.0), step_size=2, gamma=0.5)
    >>> [schedule.step() or schedule.optimizer.lr for _ in range(4)]
    [1.0, 0.5, 0.5, 0.25]
    """

    def __init__(self, optimizer: FirstOrder, step_size: int, gamma: float = 0.1) -> None:
        super().__init__(optimizer)
        self.step_size = whole_number("step_size", step_size)
        self.gamma = number("gamma", gamma, above=0)

    def next_lr(self, lr: Numeric, n: Numeric) -> Numeric:
        periods = n / self.step_size
        return where(floor(periods) == periods, self.gamma * lr, lr)


class ExponentialLR(StepLR):
    """Multiply the rate by `gamma` at every step.

    >>> from optim import SGD
    >>> schedule = ExponentialLR(SGD([Value(0.0)], lr=1.0), gamma=0.5)
    >>> [schedule.step() or schedule.optimizer.lr for _ in range(3)]
    [0.5, 0.25, 0.125]
    """

    def __init__(self, optimizer: FirstOrder, gamma: float) -> None:
        super().__init__(optimizer, 1, gamma)


class CosineAnnealingLR(Schedule):
    """Half a cosine wave, from the starting rate down to `eta_min` in `T_max` steps.

        lr = eta_min + (start − eta_min) · (1 + cos(π n / T_max)) / 2

    As in PyTorch, the rate rises again after `T_max` steps, and each step scales the rate so far,
    so that it combines with other schedules.

    >>> from optim import SGD
    >>> schedule = CosineAnnealingLR(SGD([Value(0.0)], lr=1.0), T_max=2)
    >>> [schedule.step() or schedule.optimizer.lr for _ in range(2)]
    [0.5, 0.0]
    """

    def __init__(self, optimizer: FirstOrder, T_max: int, eta_min: float = 0.0) -> None:
        super().__init__(optimizer)
        self.T_max = whole_number("T_max", T_max)
        self.eta_min = number("eta_min", eta_min, at_least=0)
        if np.all(self.base_lr <= self.eta_min * (1 + 1e-9)):
            raise ValueError(
                f"the learning rate is at eta_min={eta_min:g} or below, as after an earlier "
                "schedule has ended, so it cannot fall; set optimizer.lr first"
            )

    def next_lr(self, lr: Numeric, n: Numeric) -> Numeric:
        now, before = (1.0 + cos(math.pi * k / self.T_max) for k in (n, n - 1.0))
        at_bottom = before == 0.0  # where there is nothing left to scale
        scaled = self.eta_min + (lr - self.eta_min) * (now / where(at_bottom, 1.0, before))
        return where(at_bottom, lr + (self.base_lr - self.eta_min) * (now / 2.0), scaled)


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> None:
        raise missing("optim.lr_scheduler", name)
