"""Use a trained model: its outputs as plain arrays, and how often they are right."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand, private
from autograd.base.mode import changed_mode
from autograd.graph.state import data_of
from nn.data import Array, as_table, as_weights, one_hot
from nn.data.columns import columns_of, in_order
from nn.data.tables import as_inputs
from nn.inputs import require
from nn.layers.module import Module
from nn.losses.categorical import class_axis

CHUNK_ROWS = 8192  # so that the hidden layers' memory does not grow with the data
CHUNK_ENTRIES = 2**18  # of x, for images: their hidden layers are many times their size


def predict(model: Module, x: Any) -> Array:
    """The model's outputs for the rows of x: without dropout, batch statistics or a graph.

    >>> from nn import Linear
    >>> predict(Linear(2, 1, init="zeros"), [[1, 2], [3, 4]]).tolist()
    [[0.0], [0.0]]
    """
    if not isinstance(model, Module):
        raise TypeError(f"predict takes an nn.Module and then x, but got {type(model).__name__}")
    rows = inputs_for(model, x)
    try:
        with evaluating(model):
            return outputs(model, rows)
    except ValueError as error:
        error.add_note("predict takes a row for each sample, so give a single sample as [x].")
        raise


@contextmanager
def evaluating(model: Module) -> Iterator[Module]:
    """A block that starts in `eval()` mode, and gives each module its own mode back."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        yield model.eval()
    finally:
        for module, training in modes:
            module.training = training


def named_inputs(model: Module, x: Any) -> Any:
    """A DataFrame with its columns in the order that the model, or a scaler in it, knows."""
    if not (given := columns_of(x)):
        return x
    inner = (m._columns for m in model.modules() if set(m._columns) == set(given))
    return in_order(x, model._input_columns() or next(inner, ()))


def inputs_for(model: Module, x: Any) -> Array:
    """x as a clean table, which means to the model what x itself does."""
    return as_inputs(named_inputs(model, x), "x", model.dtype)


def outputs(model: Callable[[Array], Any], x: Array) -> Array:
    """`model(x)` as a new array, for clean rows and in the mode that the model is in."""
    with changed_mode(recording=False):
        rows = min(CHUNK_ROWS, max(64, CHUNK_ENTRIES // x[0].size))
        parts = []
        for start in range(0, len(x), rows):
            if (part := model(private(x[start : start + rows]))) is None:
                raise TypeError("the model returned None; end its forward with a return")
            parts.append(plain(part))
        return np.concatenate(parts)


def plain(numbers: Any) -> Array:
    """A node, a list of nodes or any numbers as an array, which must not be written to."""
    return np.asarray(data_of(as_operand(numbers)))


def cut_for(loss: str, labels: Array) -> float | None:
    """Where a single output changes class, if the name of the loss that trains it says so."""
    if loss in ("mse_loss", "sse_loss", "l1_loss", "huber_loss"):  # halfway between the labels
        return 0.0 if labels.min() < 0 else 0.5
    cuts = {"binary_cross_entropy": 0.5, "binary_cross_entropy_with_logits": 0.0, "hinge_loss": 0.0}
    return cuts.get(loss)


def accuracy(
    output: Any,
    target: Any,
    threshold: float | None = None,
    *,
    sample_weight: Any = None,
    ignore_index: int = -100,
    axis: int | None = None,
) -> float:
    """The share of rows whose largest output is at their label, or at their row's largest target.

    A single output says class 1 when it is above `threshold`, and the other class is labelled 0
    or −1. The default is 0, for logits and scores, or 0.5 for probabilities: outputs that all lie
    from 0 to 1, with no label of −1. As a metric of `fit`, it goes by the loss. Outputs that are
    all labels themselves, as from `argmax`, are compared as they are. Sequences, `ignore_index`
    and `axis` are as for `cross_entropy`, and in `fit` they are those of the loss.

    >>> accuracy([[2.0, 1.0], [0.0, 3.0]], [0, 0]), accuracy([0.4, -2.0], [1, -1])
    (0.5, 1.0)
    """
    scores, labels = as_table(plain(output), "output"), as_table(target, "target")
    rows = len(scores)
    weights = np.ones(rows) if sample_weight is None else as_weights(sample_weight, rows)
    if scores.shape[1:] == (1,) and labels.shape == scores.shape:
        if threshold is None:
            if (scores % 1 == 0).all() and min(scores.min(), labels.min()) >= 0:
                return float(np.average(scores[:, 0] == labels[:, 0], weights=weights))
            are_probabilities = scores.min() >= 0 and scores.max() <= 1 and labels.min() >= 0
            threshold = 0.5 if are_probabilities else 0.0
        truth = one_hot(np.where(labels == -1, 0, labels), 2).argmax(1)
        return float(np.average((scores[:, 0] > threshold) == truth, weights=weights))
    axis = class_axis(scores.shape, labels.shape, axis)
    guesses, classes = scores.argmax(axis), scores.shape[axis]
    labels = labels.argmax(axis) if labels.shape == scores.shape else labels.reshape(guesses.shape)
    kept = labels != ignore_index
    rule = f"a label is a whole number from 0 to {classes - 1}"
    require(np.isin(labels, np.arange(classes)) | ~kept, labels, rule)
    return float(np.average((guesses == labels).T, weights=kept.T * weights))
