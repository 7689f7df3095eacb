"""QuickProp: treat the loss as a parabola in each weight, and jump to its vertex."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric
from optim.checks import number
from optim.first_order.groups import is_grouped
from optim.first_order.rule import FirstOrder, State, Update
from optim.parameters import distinct_leaves


class QuickProp(FirstOrder):
    """Fahlman's (1988) full-batch method. With the last step d and the last gradient p:

        step = d · g / (p − g)     the vertex of the parabola through both slopes, or
        step = mu · d              if that is further, or if the slope has grown steeper
        and − lr · g is added      unless g has changed sign: at the start, and while going downhill

    `lr` is Fahlman's ε. `weight_decay` adds that multiple of w to g; he used 1e-4 on a summed
    error. `split=True` divides ε by the number of weights that enter each unit, its bias included;
    for a model that is not made of `Linear` layers or `Neuron`s, list that number per parameter.

    >>> from autograd import Value
    >>> x = Value(0.0)
    >>> opt = QuickProp([x], lr=0.75)
    >>> losses = [opt.step(lambda: (x - 2) ** 2) for _ in range(2)]
    >>> x.data
    2.0
    """

    full_batch = True
    settings = ("mu", "weight_decay")

    def __init__(
        self,
        params: Any,
        lr: float = 0.1,
        mu: float = 1.75,
        weight_decay: float = 0.0,
        split: bool | Sequence[float] = False,
    ) -> None:
        self.mu = number("mu", mu, above=0)
        self.weight_decay = number("weight_decay", weight_decay, at_least=0)
        divisors = {}
        if split is not False and not is_grouped(params):
            params = distinct_leaves(params)
            divisors = {"fan_in": _fan_ins(params, split)}
        super().__init__(params, lr, last_step=0.0, last_grad=0.0, **divisors)

    def update(self, w: Numeric, g: Numeric, state: State, lr: Numeric, t: Numeric) -> Update:
        if self.weight_decay:
            g = g + self.weight_decay * w
        if "fan_in" in state:
            lr = lr / state["fan_in"]
        d, p = state["last_step"], state["last_grad"]
        along = np.sign(d)  # times a gradient: the slope along the last step, negative if downhill
        # One test for both: the vertex lies beyond mu · d, or the parabola opens downwards.
        capped = along * g < self.mu / (1.0 + self.mu) * (along * p)
        change = p - g
        vertex = d * (g / np.where(change == 0.0, np.inf, change))
        step = np.where(capped, self.mu * d, vertex)
        step = np.where(along * g <= 0.0, step - lr * g, step)
        return w + step, {"last_step": step, "last_grad": g}


def _fan_ins(nodes: list[Any], split: bool | Sequence[float]) -> list[float]:
    """For each parameter, how many weights enter its unit. Layers list weights, then the bias."""
    if split is not True:
        if np.shape(split) != (len(nodes),):
            raise ValueError(f"split must be True, False or {len(nodes)} numbers, one a parameter")
        return [number("each number in split", count, above=0) for count in np.asarray(split)]
    counts: list[float] = []
    while (first := len(counts)) < len(nodes):
        node = nodes[first]
        if node.ndim == 2:
            biased = first + 1 < len(nodes) and nodes[first + 1].shape == node.shape[:1]
            counts += [node.shape[1] + biased] * (1 + biased)
            continue
        end = first
        while end < len(nodes) and nodes[end].label == f"w{end - first}":
            end += 1
        if end in (first, len(nodes)) or nodes[end].label != "b":
            raise ValueError(
                f"split=True cannot tell which unit parameter {first} belongs to; "
                "pass split=[...] with each parameter's number of incoming weights"
            )
        counts += [end + 1 - first] * (end + 1 - first)
    return counts
