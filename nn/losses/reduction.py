"""What all losses share: pairing predictions with targets, row weights, and the mean or sum."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import ndarray

from autograd.base.inputs import as_operand
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.ops import elementwise as ops
from autograd.ops import reductions
from autograd.ops.shapes import reshape, size_of, to_scalar
from nn.inputs import in_precision, require


def as_numbers(x: Any) -> Numeric:
    """A node or an array, with lists of `Value`s stacked."""
    return x if type(x) is Tensor or type(x) is ndarray else as_operand(x)


def paired(prediction: Any, target: Any) -> tuple[Numeric, Numeric]:
    """Both in the prediction's shape and precision."""
    p, t = as_numbers(prediction), as_numbers(target)
    shape, given = shape_of(p), shape_of(t)
    if shape != given:
        if (*shape, 1) != given and shape != (*given, 1) and not size_of(p) == size_of(t) == 1:
            one_a_row = len(shape) == 2 and given in (shape[:1], (shape[0], 1))
            raise ValueError(
                f"the prediction has shape {shape}, but the target has shape {given}; "
                "a loss needs one target for each predicted number"
                + ". For class labels, use nn.cross_entropy"
                * one_a_row
            )
        t = reshape(t, shape)
    if not shape and type(p) is not Tensor:
        return p, t if type(t) is float or type(t) is Value else to_scalar(t)
    if (dtype := p.dtype).kind != "f":
        p = in_precision(p, dtype := Value.dtype)
    return p, in_precision(t, dtype)


def row_weights(sample_weight: Any, losses: Numeric, averaged: bool) -> Numeric:
    """The factor for each row of `losses`, shaped to multiply them."""
    weights, shape = as_numbers(sample_weight), shape_of(losses)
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
    require((weights >= 0) & (weights < np.inf), weights, "sample_weight must be finite and ≥ 0")
    if not averaged:
        return weights
    total = reductions.sum(weights) if shape else weights
    # A batch may happen to hold only rows of weight zero. It then has nothing to teach.
    return weights / (ops.where(total > 0, total, 1.0) * (size_of(losses) // rows))


def check_reduction(reduction: str) -> str:
    """The name, if it is one of the three."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', but got {reduction!r}")
    return reduction


def reduced(losses: Numeric, prediction: Any, sample_weight: Any, reduction: str) -> Numeric:
    """The mean or sum of the losses: a `Value` if the prediction was made of `Value`s."""
    check_reduction(reduction)
    shape = shape_of(losses)
    if 0 in shape:
        raise ValueError(f"a loss needs at least one row, but the prediction has shape {shape}")
    averaged = reduction == "mean"
    if sample_weight is not None:
        losses, averaged = losses * row_weights(sample_weight, losses, averaged), False
    if shape and reduction == "none":
        return losses
    if shape:
        reduce = reductions.averaged if averaged else reductions.summed
        losses = reduce(losses, axis=tuple(range(-len(shape), 0)), keepdims=False)
    return like_prediction(losses, prediction)


def like_prediction(loss: Numeric, prediction: Any) -> Numeric:
    """The loss as a `Value`, if it is one number and the prediction was made of `Value`s."""
    while isinstance(prediction, list | tuple):
        prediction = prediction[0]
    is_boxed = type(prediction) is Value and type(loss) is Tensor and not loss.shape
    return to_scalar(loss) if is_boxed else loss
