"""Limit the gradient between `backward()` and `step()`, so that no one batch wrecks a run."""

from __future__ import annotations

import math
from typing import Any

from autograd.base.primitive import Numeric
from autograd.graph.state import grad_of
from autograd.ops import reductions
from autograd.ops.elementwise import absolute, clip, minimum, multiply
from autograd.ops.shapes import to_scalar
from optim.checks import number
from optim.first_order.slips import replace_gradient
from optim.parameters import Parameters, distinct_leaves


def clip_grad_norm_(params: Any, max_norm: float, norm_type: float = 2.0) -> Numeric:
    """Shorten the whole gradient to `max_norm`, keeping its direction. Returns the norm it had.

        g ← g · min(1, max_norm / (‖g‖ + 10⁻⁶))

    >>> from autograd import Tensor
    >>> w = Tensor([3.0, 4.0])
    >>> (w * w / 2).sum().backward()
    >>> clip_grad_norm_([w], max_norm=1.0), w.grad.round(3)
    (5.0, array([0.6, 0.8]))
    """
    max_norm = number("max_norm", max_norm, above=0)
    if norm_type not in (1, 2, math.inf):
        raise ValueError(f"norm_type must be 1, 2 or math.inf, but got {norm_type!r}")
    nodes = _with_gradient(params)
    if not nodes:
        return 0.0
    g = Parameters(nodes).gradient()
    if norm_type == 2:
        norm = to_scalar(reductions.norm(g))
    else:
        norm = to_scalar((reductions.sum if norm_type == 1 else reductions.max)(absolute(g)))
    factor = minimum(1.0, max_norm / (norm + 1e-6))
    for node in nodes:
        replace_gradient(node, multiply(grad_of(node), factor))
    return norm


def clip_grad_value_(params: Any, clip_value: float) -> None:
    """Cut each entry of the gradient to within ±`clip_value`.

    >>> from autograd import Tensor
    >>> w = Tensor([0.5, -4.0])
    >>> (w * w / 2).sum().backward()
    >>> clip_grad_value_([w], 1.0); w.grad
    array([ 0.5, -1. ])
    """
    limit = number("clip_value", clip_value, above=0)
    for node in _with_gradient(params):
        replace_gradient(node, clip(grad_of(node), -limit, limit))


def _with_gradient(params: Any) -> list[Any]:
    return [p for p in distinct_leaves(params) if p.requires_grad and grad_of(p) is not None]
