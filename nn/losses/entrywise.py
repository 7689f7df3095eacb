"""Losses that compare each predicted number with its own target."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric, shape_of
from autograd.base.symbolic import Symbolic
from autograd.graph.tensor import Tensor
from autograd.ops import elementwise as ops
from autograd.ops import reductions
from autograd.ops.shapes import to_scalar
from nn.inputs import in_precision, require
from nn.losses.reduction import paired, reduced
from optim.checks import positive


def mse_loss(
    prediction: Any, target: Any, *, sample_weight: Any = None, reduction: str = "mean"
) -> Numeric:
    """The mean of (prediction − target)².

    >>> from autograd import Value
    >>> mse_loss([Value(1.0), Value(4.0)], [1, 2]).data
    2.0
    """
    p, t = paired(prediction, target)
    if type(prediction) is Tensor and t.size and sample_weight is None and reduction == "mean":
        return reductions.mean_squared_error(p, t)  # the usual case, as one node
    return reduced((p - t) ** 2.0, prediction, sample_weight, reduction)


def sse_loss(prediction: Any, target: Any, *, sample_weight: Any = None) -> Numeric:
    """The sum of (prediction − target)²: twice the textbook's E = ½ Σ error²."""
    return mse_loss(prediction, target, sample_weight=sample_weight, reduction="sum")


def l1_loss(
    prediction: Any, target: Any, *, sample_weight: Any = None, reduction: str = "mean"
) -> Numeric:
    """The mean of |prediction − target|, which outliers pull on less than on a square."""
    p, t = paired(prediction, target)
    return reduced(ops.absolute(p - t), prediction, sample_weight, reduction)


def huber_loss(
    prediction: Any,
    target: Any,
    *,
    delta: float = 1.0,
    sample_weight: Any = None,
    reduction: str = "mean",
) -> Numeric:
    """The mean of e²/2 for errors e up to `delta`, and of delta · (|e| − delta/2) beyond.

    >>> huber_loss(3.0, 0.0)
    2.5
    """
    if not isinstance(delta, Symbolic) or shape_of(delta):
        delta = positive("delta", delta)
    p, t = paired(prediction, target)
    error = p - t
    capped = ops.clip(error, -delta, delta)
    return reduced(capped * (error - 0.5 * capped), prediction, sample_weight, reduction)


def hinge_loss(
    score: Any, target: Any, *, sample_weight: Any = None, reduction: str = "mean"
) -> Numeric:
    """The mean of max(0, 1 − y · score), for labels y of −1 and 1. A label of 0 means −1.

    >>> hinge_loss(0.25, -1)
    1.25
    """
    s, t = paired(score, target)
    require((t == 1) | (t == -1) | (t == 0), t, "hinge_loss takes labels −1 and 1, or 0 and 1")
    return reduced(ops.relu(1 - ops.where(t > 0, s, -s)), score, sample_weight, reduction)


def binary_cross_entropy_with_logits(
    logits: Any,
    target: Any,
    *,
    sample_weight: Any = None,
    reduction: str = "mean",
    weight: Any = None,
    pos_weight: Any = None,
) -> Numeric:
    """The mean of −y log p − (1 − y) log(1 − p), where p = sigmoid(logit) and y is from 0 to 1.

    `pos_weight` multiplies the first term, and `weight` both. They broadcast, as in PyTorch.

    >>> round(binary_cross_entropy_with_logits(0.0, 1), 4)
    0.6931
    """
    z, t = paired(logits, target)
    require((t >= 0) & (t <= 1), t, "binary cross-entropy takes targets from 0 to 1")
    # Two positive terms, so none cancels.
    losses = _times(t * ops.softplus(-z), pos_weight) + (1 - t) * ops.softplus(z)
    return reduced(_times(losses, weight), logits, sample_weight, reduction)


def binary_cross_entropy(
    probability: Any,
    target: Any,
    *,
    sample_weight: Any = None,
    reduction: str = "mean",
    weight: Any = None,
) -> Numeric:
    """The mean of −y log p − (1 − y) log(1 − p), with no logarithm below −100, as in PyTorch.

    A saturated sigmoid passes no gradient, so prefer `binary_cross_entropy_with_logits`.

    >>> round(binary_cross_entropy(0.5, 1), 4)
    0.6931
    """
    p, t = paired(probability, target)
    require((t >= 0) & (t <= 1), t, "binary cross-entropy takes targets from 0 to 1")
    require(((p >= 0) & (p <= 1)) | (p != p), p, "this loss takes probabilities, not logits")
    least = math.exp(-100)
    log_p = ops.where(p < least, -100.0, ops.log(ops.where(p < least, 1.0, p)))
    log_q = ops.where(p == 1, -100.0, ops.log1p(-ops.where(p == 1, 0.0, p)))
    losses = -(t * log_p + (1 - t) * log_q)
    return reduced(_times(losses, weight), probability, sample_weight, reduction)


def _times(losses: Numeric, weight: Any) -> Numeric:
    if weight is None:
        return losses
    weight, shape = in_precision(weight, getattr(losses, "dtype", None)), shape_of(losses)
    if np.broadcast_shapes(weight.shape, shape or (1,)) != (shape or (1,)):
        raise ValueError(f"weights of shape {weight.shape} do not fit predictions of shape {shape}")
    return losses * (weight if shape else to_scalar(weight))
