"""Warn of the three slips that let a training loop run, and not learn.

A step leaves a *receipt* on each parameter: the time, and the gradient that it used. Clearing or
assigning `.grad` drops that, and a `backward()` that still finds it notes a slip on it.
"""

import warnings
from typing import Any
from weakref import WeakKeyDictionary

from autograd.base.hooks import is_untouched, next_serial
from optim.parameters import Parameters

REMEDIES = {
    "no gradient": "has nothing to do, as none of its parameters has a gradient. The order is "
    "zero_grad(), loss.backward(), step(), and the loss must come from these parameters.",
    "not cleared": "uses the gradient of the previous step again, as backward() adds to .grad. "
    "Call zero_grad() between a step and the next backward().",
    "old loss": "follows the same loss as before the previous step, and a loss keeps the weights "
    "that it was computed from. Compute it anew inside the loop.",
}
# The time of each optimizer's last step, or None once it has warned. On the optimizer itself,
# `jit` would take this for state that a trace depends on.
_last_steps: WeakKeyDictionary[Parameters, int | None] = WeakKeyDictionary()


class StepWarning(UserWarning):
    """`step()` found no gradient, one that was not cleared, or that of an old loss."""


def replace_gradient(node: Any, gradient: Any) -> None:
    """Assign `.grad`, and keep a slip that was noted: clipping a gradient does not clear it."""
    time, _, slip = getattr(node, "_receipt", None) or (0, None, "")
    is_kept = slip and is_untouched(node)
    node.grad = gradient
    node._receipt = (time, node._grad, slip) if is_kept else None


def check_step(parameters: Parameters, has_closure: bool) -> None:
    """Look at the gradients that a step is about to use, and leave a receipt for each."""
    if (last := _last_steps.get(parameters, 0)) is None:
        return
    now = _last_steps[parameters] = next_serial()
    found, has_gradient = "", False
    for node in parameters.nodes:
        if (gradient := node._grad) is None or not node.requires_grad:
            continue
        if receipt := getattr(node, "_receipt", None):
            time, _, slip = receipt
            is_ours = time < last if slip == "old loss" else time == last
            found = slip if slip and is_ours and is_untouched(node) else found
        node._receipt, has_gradient = (now, gradient, ""), True
    if not has_gradient and any(node.requires_grad for node in parameters):
        found = "no gradient"
    if found and not has_closure:
        _last_steps[parameters] = None
        warnings.warn(f"This step() {REMEDIES[found]}", StepWarning, stacklevel=3)
