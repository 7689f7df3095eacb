"""Gradient descent, with momentum."""

from __future__ import annotations

from typing import Any

from autograd.base.primitive import Numeric
from autograd.ops.elementwise import where
from optim.checks import number
from optim.first_order.rule import FirstOrder, State, Update


class SGD(FirstOrder):
    """Stochastic gradient descent, with momentum (Polyak 1964) or Nesterov's look-ahead (1983).

        g ← g + weight_decay · w
        b ← momentum · b + (1 − dampening) · g       (b = g at the first step)
        w ← w − lr · b                               (Nesterov: w − lr · (g + momentum · b))

    >>> from autograd import Value
    >>> x = Value(1.0)
    >>> opt = SGD([x], lr=0.25)
    >>> (x * x).backward()
    >>> opt.step()
    >>> x.data
    0.5
    """

    settings = ("momentum", "dampening", "weight_decay", "nesterov")

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        self.momentum = number("momentum", momentum, at_least=0, below=1)
        self.dampening = number("dampening", dampening, at_least=0, at_most=1)
        self.weight_decay = number("weight_decay", weight_decay, at_least=0)
        self.nesterov = bool(nesterov)
        if nesterov and (not momentum or dampening):
            raise ValueError(
                "nesterov=True needs a momentum above 0, such as 0.9, and no dampening"
            )
        super().__init__(params, lr, momentum_buffer=0.0)

    def update(self, w: Numeric, g: Numeric, state: State, lr: Numeric, t: Numeric) -> Update:
        if self.weight_decay:
            g = g + self.weight_decay * w
        if not self.momentum:
            return w - lr * g, {}
        push = where(t == 1.0, 1.0, 1.0 - self.dampening) * g if self.dampening else g
        b = self.momentum * state["momentum_buffer"] + push
        direction = g + self.momentum * b if self.nesterov else b
        return w - lr * direction, {"momentum_buffer": b}
