"""Losses: how far predictions are from their targets, as one number to minimise.

A prediction is a `Tensor`, a `Value`, or a list of `Value`s (or of lists, one for each row).
`reduction` is "mean", "sum" or "none". `sample_weight` has a number for each row, and a weight of
2 counts as that row twice. Shapes (n,) and (n, 1) are the same thing; no other pair is broadcast.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.ops import elementwise as ops
from autograd.ops import reductions
from autograd.ops.shapes import reshape, size_of, to_scalar
from nn.inputs import in_precision
from optim.checks import number, positive


def mse_loss(
    prediction: Any, target: Any, *, sample_weight: Any = None, reduction: str = "mean"
) -> Numeric:
    """The mean of (prediction − target)².

    >>> mse_loss([Value(1.0), Value(4.0)], [1, 2]).data
    2.0
    """
    p, t = _paired(prediction, target)
    if type(prediction) is Tensor and p.size and sample_weight is None and reduction == "mean":
        return reductions.mean_squared_error(p, t)  # the usual case, as one node
    return _reduced((p - t) ** 2.0, prediction, sample_weight, reduction)


def sse_loss(prediction: Any, target: Any, *, sample_weight: Any = None) -> Numeric:
    """The sum of (prediction − target)²: twice the textbook's E = ½ Σ error²."""
    return mse_loss(prediction, target, sample_weight=sample_weight, reduction="sum")


def l1_loss(
    prediction: Any, target: Any, *, sample_weight: Any = None, reduction: str = "mean"
) -> Numeric:
    """The mean of |prediction − target|, which outliers pull on less than on a square."""
    p, t = _paired(prediction, target)
    return _reduced(ops.absolute(p - t), prediction, sample_weight, reduction)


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
    delta = delta if isinstance(delta, Value) else positive("delta", delta)
    p, t = _paired(prediction, target)
    error = p - t
    capped = ops.clip(error, -delta, delta)
    return _reduced(capped * (error - 0.5 * capped), prediction, sample_weight, reduction)


def hinge_loss(
    score: Any, target: Any, *, sample_weight: Any = None, reduction: str = "mean"
) -> Numeric:
    """The mean of max(0, 1 − y · score), for labels y of −1 and 1. A label of 0 means −1.

    >>> hinge_loss(0.25, -1)
    1.25
    """
    s, t = _paired(score, target)
    _require((t == 1) | (t == -1) | (t == 0), t, "hinge_loss takes labels −1 and 1, or 0 and 1")
    return _reduced(ops.relu(1 - ops.where(t > 0, s, -s)), score, sample_weight, reduction)


def binary_cross_entropy_with_logits(
    logits: Any, target: Any, *, sample_weight: Any = None, reduction: str = "mean"
) -> Numeric:
    """The mean of −y log p − (1 − y) log(1 − p), where p = sigmoid(logit) and y is from 0 to 1.

    >>> round(binary_cross_entropy_with_logits(0.0, 1), 4)
    0.6931
    """
    z, t = _paired(logits, target)
    _require((t >= 0) & (t <= 1), t, "binary cross-entropy takes targets from 0 to 1")
    losses = t * ops.softplus(-z) + (1 - t) * ops.softplus(z)  # two positive terms: none cancels
    return _reduced(losses, logits, sample_weight, reduction)


def cross_entropy(
    logits: Any,
    target: Any,
    *,
    sample_weight: Any = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Numeric:
    """The mean of −log softmax(logits)[label], for logits with a column for each class.

    `target` holds labels from 0 to classes − 1, or a row of probabilities for each sample.

    >>> round(float(cross_entropy([[0.0, 0.0, 0.0]], [2])), 4)
    1.0986
    """
    z, t = _numbers(logits), _numbers(target)
    shape = shape_of(z)
    if len(shape) not in (1, 2) or shape[-1] < 2:
        raise ValueError(
            f"cross_entropy takes logits of shape (rows, classes) with at least 2 classes, but "
            f"got {shape}; for a single logit a row use binary_cross_entropy_with_logits"
        )
    log_p = reductions.log_softmaxed(z, axis=(-1,))
    if shape_of(t) == shape:
        t = in_precision(t, log_p.dtype)
        _require(t >= 0, t, "class probabilities cannot be negative")
        total = reductions.sum(t, -1)
        _require(abs(total - 1) < 1e-3, total, "each row of class probabilities must add up to 1")
        picked = t * ops.where((t == 0) & (log_p == -np.inf), 0.0, log_p)
    elif shape_of(t) in (shape[:-1], (*shape[:-1], 1)):
        chosen = reshape(t, (*shape[:-1], 1)) == np.arange(shape[-1])
        rule = f"with {shape[-1]} classes a label is a whole number from 0 to {shape[-1] - 1}"
        _require(chosen.any(-1), t, rule)
        picked = ops.where(chosen, log_p, 0.0)
    else:
        raise ValueError(
            f"logits of shape {shape} need labels of shape {shape[:-1]}, or probabilities of "
            f"shape {shape}, but the target has shape {shape_of(t)}"
        )
    if label_smoothing:
        share = number("label_smoothing", label_smoothing, 0, 1)
        picked = (1 - share) * picked + share / shape[-1] * log_p
    return _reduced(-reductions.sum(picked, -1), logits, sample_weight, reduction)


def residuals_of(loss: Callable[..., Numeric]) -> Callable[..., Numeric]:
    """For a loss that is a sum of squares, the function that gives the numbers being squared.

    It takes `(prediction, target, sample_weight=None)`, and the squares of its result add up to
    the loss. This is what Levenberg-Marquardt works on. Any other loss raises a `ValueError`.

    >>> residuals_of(sse_loss)([3.0, 1.0], [1.0, 1.0], sample_weight=[4, 1])
    array([4., 0.])
    """
    settings: dict[str, Any] = {}
    if isinstance(loss, functools.partial) and not loss.args:
        settings, loss = loss.keywords, loss.func
    if loss not in (mse_loss, sse_loss) or settings.get("reduction") == "none":
        raise ValueError(
            f"{getattr(loss, '__name__', loss)} is not known to be a sum of squares; "
            "use nn.mse_loss or nn.sse_loss, or an optimizer for any loss, such as optim.LBFGS"
        )
    averaged = loss is mse_loss and settings.get("reduction", "mean") == "mean"
    return functools.partial(_residuals, averaged, sample_weight=settings.get("sample_weight"))


def _residuals(averaged: bool, prediction: Any, target: Any, sample_weight: Any = None) -> Numeric:
    p, t = _paired(prediction, target)
    error = p - t
    if sample_weight is None:
        return error * size_of(error) ** -0.5 if averaged else error
    return error * ops.sqrt(_row_weights(sample_weight, error, averaged))


def _numbers(x: Any) -> Numeric:
    return x if type(x) is Tensor or type(x) is np.ndarray else as_operand(x)


def _paired(prediction: Any, target: Any) -> tuple[Numeric, Numeric]:
    """Both in the prediction's shape and precision."""
    p, t = _numbers(prediction), _numbers(target)
    shape, given = shape_of(p), shape_of(t)
    if shape != given:
        if (*shape, 1) != given and shape != (*given, 1) and not size_of(p) == size_of(t) == 1:
            raise ValueError(
                f"the prediction has shape {shape}, but the target has shape {given}; "
                "a loss needs one target for each predicted number"
            )
        t = reshape(t, shape)
    if not shape and type(p) is not Tensor:
        return p, t if type(t) is float or type(t) is Value else to_scalar(t)
    if p.dtype.kind != "f":
        p = in_precision(p, Value.dtype)
    return p, in_precision(t, p.dtype)


def _require(valid: Any, values: Any, rule: str) -> None:
    """Raise unless all of `valid` holds, naming the first of `values` for which it does not."""
    if not (valid.all() if shape_of(valid) else valid):
        at = int(np.argmin(np.asarray(valid)))
        found = np.ravel(values.data if isinstance(values, Value | Tensor) else values)[at]
        row = f" in row {np.unravel_index(at, valid.shape)[0]}" if shape_of(valid) else ""
        raise ValueError(f"{rule}, but got {float(found):g}{row}")


def _row_weights(sample_weight: Any, losses: Numeric, averaged: bool) -> Numeric:
    """The factor for each row of `losses`, shaped to multiply them."""
    weights, shape = _numbers(sample_weight), shape_of(losses)
    rows = shape[0] if shape else 1
    if shape_of(weights) not in ((rows,), (rows, 1), shape[:1]):
        raise ValueError(
            f"sample_weight needs one number for each of {rows} rows, "
            f"but has shape {shape_of(weights)}"
        )
    if shape:
        weights = reshape(in_precision(weights, losses.dtype), (rows,) + (1,) * (len(shape) - 1))
    else:
        weights = to_scalar(weights)
    _require((weights >= 0) & (weights < np.inf), weights, "sample_weight must be finite and ≥ 0")
    if not averaged:
        return weights
    total = reductions.sum(weights) if shape else weights
    # A batch may happen to hold only rows of weight zero. It then has nothing to teach.
    return weights / (ops.where(total > 0, total, 1.0) * (size_of(losses) // rows))


def _reduced(losses: Numeric, prediction: Any, sample_weight: Any, reduction: str) -> Numeric:
    """The mean or sum of the losses: a `Value` if the prediction was made of `Value`s."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', but got {reduction!r}")
    shape = shape_of(losses)
    if 0 in shape:
        raise ValueError(f"a loss needs at least one row, but the prediction has shape {shape}")
    averaged = reduction == "mean"
    if sample_weight is not None:
        losses, averaged = losses * _row_weights(sample_weight, losses, averaged), False
    if shape and reduction == "none":
        return losses
    if shape:
        reduce = reductions.averaged if averaged else reductions.summed
        losses = reduce(losses, axis=tuple(range(-len(shape), 0)), keepdims=False)
    while isinstance(prediction, list | tuple):
        prediction = prediction[0]
    return to_scalar(losses) if type(prediction) is Value and type(losses) is Tensor else losses
