"""Methods that divide each weight's step by the size of its past gradients."""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd.base.primitive import Numeric
from optim.checks import number, pair
from optim.first_order.rule import FirstOrder, State, Update


class Adagrad(FirstOrder):
    """Steps that shrink with all the gradients seen so far (Duchi, Hazan and Singer 2011).

        s ← s + g²
        w ← w − lr / (1 + (t − 1) · lr_decay) · g / (√s + eps)

    >>> from autograd import Value
    >>> x = Value(1.0)
    >>> loss = Adagrad([x], lr=0.1).step(lambda: 1000 * x)
    >>> round(x.data, 6)
    0.9
    """

    settings = ("lr_decay", "weight_decay", "eps")

    def __init__(
        self,
        params: Any,
        lr: float = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
    ) -> None:
        self.lr_decay = number("lr_decay", lr_decay, at_least=0)
        self.weight_decay = number("weight_decay", weight_decay, at_least=0)
        self.eps = number("eps", eps, at_least=0)
        start = number("initial_accumulator_value", initial_accumulator_value, at_least=0)
        super().__init__(params, lr, sum=start)

    def update(self, w: Numeric, g: Numeric, state: State, lr: Numeric, t: Numeric) -> Update:
        if self.weight_decay:
            g = g + self.weight_decay * w
        if self.lr_decay:
            lr = lr / (1.0 + (t - 1.0) * self.lr_decay)
        s = state["sum"] + g * g
        return w - lr * g / (np.sqrt(s) + self.eps), {"sum": s}


class RMSprop(FirstOrder):
    """Adagrad with a fading memory, so that steps need not shrink for ever (Hinton 2012).

        s ← alpha · s + (1 − alpha) · g²
        w ← w − lr · g / (√s + eps)

    `centered` takes the squared running mean of g off s. `momentum` acts on the divided gradient.

    >>> from autograd import Value
    >>> x = Value(1.0)
    >>> loss = RMSprop([x], lr=0.01).step(lambda: 1000 * x)
    >>> round(x.data, 6)
    0.9
    """

    settings = ("alpha", "eps", "weight_decay", "momentum")

    def __init__(
        self,
        params: Any,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
    ) -> None:
        self.alpha = number("alpha", alpha, at_least=0, below=1)
        self.eps = number("eps", eps, at_least=0)
        self.weight_decay = number("weight_decay", weight_decay, at_least=0)
        self.momentum = number("momentum", momentum, at_least=0, below=1)
        mean = {"grad_avg": 0.0} if centered else {}
        super().__init__(params, lr, square_avg=0.0, momentum_buffer=0.0, **mean)

    def update(self, w: Numeric, g: Numeric, state: State, lr: Numeric, t: Numeric) -> Update:
        if self.weight_decay:
            g = g + self.weight_decay * w
        s = self.alpha * state["square_avg"] + (1.0 - self.alpha) * (g * g)
        new = {"square_avg": s}
        if "grad_avg" in state:
            mean = new["grad_avg"] = self.alpha * state["grad_avg"] + (1.0 - self.alpha) * g
            s = np.maximum(s - mean * mean, 0.0)  # rounding can take a steady gradient's below 0
        direction = g / (np.sqrt(s) + self.eps)
        if self.momentum:
            direction = self.momentum * state["momentum_buffer"] + direction
            new["momentum_buffer"] = direction
        return w - lr * direction, new


class Adam(FirstOrder):
    """Momentum and RMSprop together, corrected for starting at zero (Kingma and Ba 2015).

        m ← β₁ m + (1 − β₁) g
        v ← β₂ v + (1 − β₂) g²
        w ← w − lr · m̂ / (√v̂ + eps),  where m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ)

    `weight_decay` adds that multiple of w to g. `amsgrad` divides by the largest v so far.

    >>> from autograd import Value
    >>> x = Value(1.0)
    >>> loss = Adam([x], lr=0.1).step(lambda: 1000 * x)
    >>> round(x.data, 6)
    0.9
    """

    settings = ("betas", "eps", "weight_decay")
    decoupled_weight_decay = False

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
    ) -> None:
        self.betas = pair("betas", betas, at_least=0, below=1)
        self.eps = number("eps", eps, at_least=0)
        self.weight_decay = number("weight_decay", weight_decay, at_least=0)
        peak = {"max_exp_avg_sq": 0.0} if amsgrad else {}
        super().__init__(params, lr, exp_avg=0.0, exp_avg_sq=0.0, **peak)

    def update(self, w: Numeric, g: Numeric, state: State, lr: Numeric, t: Numeric) -> Update:
        if self.weight_decay and self.decoupled_weight_decay:
            w = w * (1.0 - lr * self.weight_decay)
        elif self.weight_decay:
            g = g + self.weight_decay * w
        beta1, beta2 = self.betas
        m = beta1 * state["exp_avg"] + (1.0 - beta1) * g
        v = beta2 * state["exp_avg_sq"] + (1.0 - beta2) * (g * g)
        new = {"exp_avg": m, "exp_avg_sq": v}
        if "max_exp_avg_sq" in state:
            v = new["max_exp_avg_sq"] = np.maximum(state["max_exp_avg_sq"], v)
        # Both corrections are single numbers, so they go into lr and eps and not over the arrays.
        root = (1.0 - beta2**t) ** 0.5
        return w - (lr * root / (1.0 - beta1**t)) * m / (np.sqrt(v) + self.eps * root), new


class AdamW(Adam):
    """Adam whose decay shrinks the weights directly (Loshchilov and Hutter 2019).

        w ← (1 − lr · weight_decay) · w,  then Adam's step

    >>> from autograd import Value
    >>> x = Value(1.0)
    >>> loss = AdamW([x], lr=0.1, weight_decay=0.5).step(lambda: 0 * x)
    >>> x.data
    0.95
    """

    decoupled_weight_decay = True

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad)
