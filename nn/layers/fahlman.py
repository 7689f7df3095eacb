"""Two devices with which Fahlman (1988) kept saturated sigmoid units learning under QuickProp."""

from __future__ import annotations

from typing import Any

from autograd.base.primitive import Numeric
from autograd.ops import elementwise as ops
from nn.layers.activations import Activation
from nn.losses.reduction import paired, reduced
from optim.checks import number

_LARGEST_ERROR = 0.9999999  # where the slope of the arctanh error has reached about 17


class OffsetSigmoid(Activation):
    """The sigmoid o, with `offset` added to its slope o (1 − o) so that no unit gets stuck.

    The value is the plain sigmoid's, so the gradient is on purpose not the true one. It fails
    `gradcheck`, and does not suit optimizers that search along a line.

    >>> from autograd import grad
    >>> grad(OffsetSigmoid())(0.0)
    0.35
    """

    _incidental = ("offset",)

    def __init__(self, offset: float = 0.1) -> None:
        self.offset = number("offset", offset, at_least=0)

    def function(self, x: Numeric) -> Numeric:
        zero_with_slope_one = ops.subtract(x, ops.detach(x))
        return ops.sigmoid(x) + self.offset * zero_with_slope_one


def arctanh_loss(
    prediction: Any, target: Any, *, sample_weight: Any = None, reduction: str = "sum"
) -> Numeric:
    """The sum of (1 + e) log(1 + e) + (1 − e) log(1 − e), for errors e between −1 and 1.

    Its slope is 2 arctanh e: like the squared error's for small e, and up to 17 for an output that
    is wholly wrong. Beyond that it goes on as a straight line.

    >>> from autograd import grad
    >>> round(grad(arctanh_loss)(0.5, 0.0), 4)  # log 3
    1.0986
    """
    p, t = paired(prediction, target)
    error = p - t
    inside = ops.clip(error, -_LARGEST_ERROR, _LARGEST_ERROR)
    losses = (1 + error) * ops.log1p(inside) + (1 - error) * ops.log1p(-inside)
    return reduced(losses, prediction, sample_weight, reduction)
