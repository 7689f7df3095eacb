"""Full-batch methods in which each weight adapts its own rate, by the signs of its gradients."""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd.base.primitive import Numeric
from optim.checks import number, pair
from optim.first_order.rule import FirstOrder, State, Update


class DeltaBarDelta(FirstOrder):
    """A rate for each weight, which grows while the gradient keeps its sign (Jacobs 1988).

        η ← min(η + kappa, max_lr)   if ḡ · g > 0
        η ← (1 − phi) · η            if ḡ · g < 0
        w ← w − η · g
        ḡ ← (1 − theta) · g + theta · ḡ

    Every η starts at `lr`. `kappa` has the units of a rate, and is `lr` / 10 unless given.

    >>> from autograd import Value
    >>> x = Value(0.0)
    >>> opt = DeltaBarDelta([x], lr=1.0, kappa=0.5)
    >>> losses = [opt.step(lambda: -x) for _ in range(3)]  # steps of 1, 1.5 and 2
    >>> x.data
    4.5
    """

    full_batch = True
    settings = ("kappa", "phi", "theta", "max_lr")

    def __init__(
        self,
        params: Any,
        lr: float = 0.05,
        kappa: float | None = None,
        phi: float = 0.2,
        theta: float = 0.7,
        max_lr: float | None = None,
    ) -> None:
        super().__init__(params, lr, rate=0.0, average=0.0)
        self.kappa = number("kappa", lr / 10 if kappa is None else kappa, at_least=0)
        self.phi = number("phi", phi, at_least=0, below=1)
        self.theta = number("theta", theta, at_least=0, below=1)
        no_limit = float(np.finfo(np.float32).max)
        self.max_lr = number("max_lr", no_limit if max_lr is None else max_lr, at_least=lr)

    def update(self, w: Numeric, g: Numeric, state: State, lr: Numeric, t: Numeric) -> Update:
        rate: Numeric = np.where(t == 1.0, lr, state["rate"])
        agreement = np.sign(state["average"]) * g
        rate = np.where(agreement > 0.0, np.minimum(rate + self.kappa, self.max_lr), rate)
        rate = np.where(agreement < 0.0, (1.0 - self.phi) * rate, rate)
        average = (1.0 - self.theta) * g + self.theta * state["average"]
        return w - rate * g, {"rate": rate, "average": average}


class Rprop(FirstOrder):
    """A step size for each weight; only the gradient's sign counts (Riedmiller and Braun 1993).

        Δ ← η⁺ · Δ                   if g has the sign that it had
        Δ ← η⁻ · Δ,  and g ← 0       if it changed: the weight rests for one step
        w ← w − sign(g) · Δ

    Every Δ starts at `lr` and stays within `step_sizes`. `etas` is (η⁻, η⁺). Like PyTorch's, this
    is the variant called iRprop⁻.

    >>> from autograd import Value
    >>> x = Value(0.0)
    >>> opt = Rprop([x], lr=1.0)
    >>> losses = [opt.step(lambda: -1e-9 * x) for _ in range(2)]  # steps of 1 and 1.2
    >>> x.data
    2.2
    """

    full_batch = True
    settings = ("etas", "step_sizes")

    def __init__(
        self,
        params: Any,
        lr: float = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50.0),
    ) -> None:
        shrink, grow = pair("etas", etas)
        self.etas = number("etas[0]", shrink, above=0, below=1), number("etas[1]", grow, above=1)
        least, most = pair("step_sizes", step_sizes, at_least=0)
        self.step_sizes = least, number("step_sizes[1]", most, at_least=least)
        super().__init__(params, lr, step_size=0.0, prev=0.0)

    def update(self, w: Numeric, g: Numeric, state: State, lr: Numeric, t: Numeric) -> Update:
        shrink, grow = self.etas
        size: Numeric = np.where(t == 1.0, lr, state["step_size"])
        agreement = np.sign(state["prev"]) * g
        size = np.where(
            agreement > 0.0, grow * size, np.where(agreement < 0.0, shrink * size, size)
        )
        size = np.clip(size, *self.step_sizes)
        g = np.where(agreement < 0.0, 0.0 * g, g)  # 0 · g, so that an infinite g is still noticed
        return w - np.sign(g) * size, {"step_size": size, "prev": g}
