"""Losses for a choice among classes, in each row or at each step of a sequence."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric, shape_of
from autograd.base.symbolic import has_derivative
from autograd.ops import elementwise as ops
from autograd.ops import entropy, reductions
from autograd.ops.shapes import astype, reshape, transpose
from nn.inputs import in_precision, require
from nn.losses.reduction import as_numbers, check_reduction, like_prediction, row_weights
from optim.checks import number, whole_number


def cross_entropy(
    logits: Any,
    target: Any,
    *,
    sample_weight: Any = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    weight: Any = None,
    ignore_index: int = -100,
    axis: int | None = None,
) -> Numeric:
    """The mean of −log softmax(logits)[label], for logits with a column for each class.

    `target` holds labels from 0 to classes − 1, or probabilities in the shape of the logits.
    Labels equal to `ignore_index` do not count, and `weight` says how much each class does.
    Sequences are (rows, steps, classes) or, as in PyTorch, (rows, classes, steps). Where the
    labels would fit both, `axis` has to name that of the classes.

    >>> round(float(cross_entropy([[0.0, 0.0, 0.0]], [2])), 4)
    1.0986
    """
    z, y, n = _table(logits, target, sample_weight, label_smoothing, weight, ignore_index, axis)
    if check_reduction(reduction) == "none":
        return like_prediction(entropy.surprise(reductions.log_softmax(z), y), logits)
    if type(y) is np.ndarray and (y.sum(-1) == 1).all() and np.array_equal(y, y == 1):
        y = y.astype(np.int8)  # plain labels, for which the rule reads as in the textbook
    loss = entropy.cross_entropy(z, y, n if reduction == "mean" else 1.0)
    return like_prediction(loss, logits)


def nll_loss(
    log_probabilities: Any,
    target: Any,
    *,
    sample_weight: Any = None,
    reduction: str = "mean",
    weight: Any = None,
    ignore_index: int = -100,
    axis: int | None = None,
) -> Numeric:
    """The mean of −log_probabilities[label]: `cross_entropy` for a model that ends in `LogSoftmax`.

    >>> float(nll_loss([[-0.1, -2.0]], [1]))
    2.0
    """
    log_p, y, n = _table(log_probabilities, target, sample_weight, 0.0, weight, ignore_index, axis)
    loss = entropy.surprise(log_p, y)
    if check_reduction(reduction) != "none":
        loss = reductions.sum(loss) / (n if reduction == "mean" else 1.0)
    return like_prediction(loss, log_probabilities)


def class_axis(scores: tuple[int, ...], target: tuple[int, ...], axis: int | None = None) -> int:
    """The axis of the classes: the last or PyTorch's 1, whichever the labels lack.

    Where both would fit, `axis` has to say. Probabilities have their classes along axis 1.
    """
    last = len(scores) - 1
    if axis is not None and whole_number("axis", axis, -len(scores)) > last:
        raise ValueError(f"logits of shape {scores} have no axis {axis}")
    choices = sorted({min(1, last), last}) if axis is None else [int(axis) % len(scores)]
    if target == scores:
        return next((a for a in choices if scores[a] > 1), choices[0])
    lengths = [n for n in target if n != 1]
    fits = [
        a
        for a in choices
        if scores[a] > 1 and lengths == [n for i, n in enumerate(scores) if i != a and n != 1]
    ]
    if len(fits) > 1:
        raise ValueError(
            f"logits of shape {scores} could have their classes last, or along axis 1 as in "
            "PyTorch; say which with axis=-1 or axis=1"
        )
    if not fits:
        labels = " or ".join(str(scores[:a] + scores[a + 1 :]) for a in choices)
        raise ValueError(
            f"logits of shape {scores} need labels of shape {labels}, or probabilities of "
            f"shape {scores}, but the target has shape {target}"
        )
    return fits[0]


def _table(
    scores: Any,
    target: Any,
    sample_weight: Any,
    smoothing: float,
    weight: Any,
    ignore_index: int,
    axis: int | None,
) -> tuple[Numeric, Numeric, Numeric]:
    """The scores with their classes last, how much each counts, and what a mean divides by."""
    z, t = in_precision(as_numbers(scores), None), as_numbers(target)
    # One-hot rows against a model's probabilities would run, and give a loss that means nothing.
    is_one_hot = type(z) is np.ndarray and has_derivative(t) and np.array_equal(z, z == 1)
    is_too_small = np.ndim(t) >= z.ndim and np.size(t) > z.size and not has_derivative(z)
    if is_too_small or (is_one_hot and np.all(z.sum(-1) == 1)):
        raise ValueError("the arguments seem swapped: the logits come first, and then the labels")
    if max(z.shape[1:] or z.shape, default=0) < 2:
        raise ValueError(
            f"logits must have the shape (rows, classes) with at least 2 classes, but got "
            f"{z.shape}; for a single logit a row use binary_cross_entropy_with_logits"
        )
    if not z.size:
        raise ValueError(f"a loss needs at least one row, but the prediction has shape {z.shape}")
    are_labels, axis = shape_of(t) != z.shape, class_axis(z.shape, shape_of(t), axis)
    order = (*range(axis), *range(axis + 1, z.ndim), axis)
    if axis != z.ndim - 1:
        z, t = transpose(z, order), t if are_labels else transpose(t, order)
    classes, each = z.shape[-1], (*z.shape[:-1], 1)
    if are_labels:
        labels = reshape(t, each)
        kept = labels != whole_number("ignore_index", ignore_index, -(2**63))
        chosen = (labels == np.arange(classes)) & kept
        rule = f"with {classes} classes a label is a whole number from 0 to {classes - 1}"
        require(chosen.any(-1, keepdims=True) | ~kept, labels, rule)
        y = astype(chosen, z.dtype)
        counts = live = astype(kept, z.dtype)
    else:
        y, counts, live = in_precision(t, z.dtype), np.ones(each, z.dtype), 1.0
        require(y >= 0, y, "class probabilities cannot be negative")
        total, where = reductions.sum(y, -1), f" along axis={axis}" * (z.ndim > 2)
        rule = f"each row of class probabilities{where} must add up to 1"
        require(abs(total - 1) < 1e-3, total, rule)
    if weight is not None:
        weight = in_precision(weight, z.dtype)
        if weight.shape != (classes,):
            raise ValueError(f"weight needs one number for each of {classes} classes")
        require((weight >= 0) & (weight < math.inf), weight, "weight must be finite and ≥ 0")
        counts = reductions.sum(y * weight, -1, keepdims=True) if are_labels else counts
    if smoothing:
        share = number("label_smoothing", smoothing, 0, 1)
        y = (1 - share) * y + share / classes * live
    if weight is not None:
        y = y * weight
    if sample_weight is not None:
        rows = row_weights(sample_weight, counts, averaged=False)
        y, counts = y * rows, counts * rows
    total = reductions.sum(counts)
    return z, y, ops.where(total > 0, total, 1.0)  # a batch in which nothing counts teaches nothing
