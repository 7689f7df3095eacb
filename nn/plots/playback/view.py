"""How to picture a model's answers beside its data: a boundary, a surface, a curve or a score."""

from __future__ import annotations

from typing import Any

import numpy as np

from nn.data import Array
from nn.layers.module import Module
from nn.plots.training import best_cut, padded
from nn.training.evaluation import cut_for, outputs

MOST_POINTS = 600
MOST_CLASSES = 10
MOST_CURVES = 4
SAMPLE_ROWS = 16  # for which a neuron shows its value, if it has no plane or line to show it on


class Viewpoint:
    """The inputs at which to run the model, and what to keep of its outputs.

    | `kind`    | inputs | targets | `measure` gives                               |
    |-----------|--------|---------|-----------------------------------------------|
    | boundary  | 2      | classes | each class's lead over the others, on a grid  |
    | surface   | 2      | numbers | the first output, on a grid                   |
    | curve     | 1      | any     | the outputs or probabilities, along a line    |
    | confusion | more   | classes | how often each class is taken for each other  |
    | scatter   | more   | numbers | the outputs, for some of the rows             |
    """

    def __init__(self, model: Module, x: Array, y: Array, loss: str, coarse: bool) -> None:
        self.model, self.x, self.loss = model, x, loss
        given = outputs(model, x)
        self.width = given.shape[-1] if given.ndim > 1 else 1
        self.targets = y.reshape(given.shape) if y.size == given.size and given.ndim > 1 else y
        self.cut = 0.0
        self.classes, self.labels = self._classes(given, y)
        inputs = x.shape[1] if x.ndim == 2 and _takes_fractions(model, x) else 0
        many = len(self.classes) > MOST_CLASSES
        if inputs == 1:
            self.kind = "curve"
        elif inputs == 2 and not many:
            self.kind = "boundary" if self.classes else "surface"
        else:
            self.kind = "none" if many else "confusion" if self.classes else "scatter"
        # The model's answer is drawn large, and a neuron's small.
        fine, small = {1: (160, 40), 2: (56, 20)}.get(inputs * (self.kind != "none"), (0, 0))
        self.sides = (fine // 2, small // 2) if coarse else (fine, small)
        self.inputs = inputs if fine else 0
        self.samples, self.sample_labels = self._samples()
        self.grid, self.neuron_grid = (self._grid(side) for side in self.sides)
        self.shown = np.arange(len(x))
        if len(x) > MOST_POINTS:  # at random, since even steps could skip every other class
            self.shown = np.random.default_rng(0).choice(len(x), MOST_POINTS, replace=False)

    def _classes(self, given: Array, y: Array) -> tuple[list[str], Array | None]:
        """The names of the classes and each row's number among them, if the targets are classes."""
        values = set(np.unique(y).tolist())
        if self.width == 1 and y.size == given.size and values in ({0, 1}, {-1, 1}):
            cut = cut_for(self.loss, y)
            self.cut = best_cut(given.ravel(), y.ravel()) if cut is None else cut
            return [f"{value:g}" for value in sorted(values)], (y.ravel() > 0).astype(int)
        names = [str(k) for k in range(self.width)]
        if self.width > 1 and y.size * self.width == given.size and values <= {*range(self.width)}:
            return names, y.ravel().astype(int)
        if self.width > 1 and y.shape == given.shape:
            is_one_hot = len(values) == 2 and ((y == max(values)).sum(-1) == 1).all()
            if is_one_hot or self.loss == "cross_entropy":
                return names, y.argmax(-1).ravel()
        return [], None

    def _samples(self) -> tuple[Array, list[int] | None]:
        """Some rows of every class, with their classes; or else rows by rising target."""
        if self.labels is None or len(self.labels) != len(self.x):  # a sequence has many labels
            order = np.argsort(self._paired(self.targets)[:, 0])
            return order[np.unique(np.linspace(0, len(order) - 1, SAMPLE_ROWS).astype(int))], None
        present = np.unique(self.labels)[: 2 * SAMPLE_ROWS]
        each = max(SAMPLE_ROWS // len(present), 1)
        rows = np.concatenate([np.flatnonzero(self.labels == k)[:each] for k in present])
        return rows, self.labels[rows].tolist()

    def _grid(self, side: int) -> Array:
        if not side:
            return self.x[self.samples]
        axes = np.meshgrid(*(padded(column, side) for column in self.x.T))
        return np.stack(axes, -1).reshape(-1, self.inputs)

    def _scores(self, x: Array) -> Array:
        """A column for each class, of which the largest wins."""
        scores = outputs(self.model, x).reshape(-1, self.width)
        return np.hstack([np.full_like(scores, self.cut), scores]) if self.width == 1 else scores

    def _paired(self, table: Array) -> Array:
        """Of outputs or targets, the columns that both have: of a sequence, at its last step."""
        table = table.reshape(len(table), -1, table.shape[-1] if table.ndim > 1 else 1)[:, -1]
        return table[:, : min(self.targets.shape[-1], self.width, MOST_CURVES)]

    @property
    def _as_probabilities(self) -> bool:
        """Whether the outputs are scores, which are not on the scale of the targets."""
        if self.width == 1:
            return self.loss == "binary_cross_entropy_with_logits" and self.labels is not None
        return self.labels is not None and (self.targets.shape[1] == 1 or "entropy" in self.loss)

    def accuracy(self) -> float:
        """The share of the rows that get their class."""
        if self.labels is None:
            return np.nan
        scores = self._scores(self.x)
        return float(np.mean((scores.argmax(1) == self.labels) & ~np.isnan(scores).any(1)))

    def measure(self) -> Array:
        """The model's present answers, as rows of numbers for the player."""
        if self.kind == "boundary":
            scores = self._scores(self.grid)
            leads = [scores[:, k] - np.delete(scores, k, 1).max(1) for k in range(scores.shape[1])]
            return np.array(leads[1:] if len(leads) == 2 else leads)
        if self.kind == "confusion":
            count, scores = len(self.classes), self._scores(self.x)
            pairs = (count * np.asarray(self.labels) + scores.argmax(1))[~np.isnan(scores).any(1)]
            return np.bincount(pairs, minlength=count**2).reshape(count, count)
        if self.kind == "curve" and self._as_probabilities:
            scores = self._scores(self.grid)
            odds = np.exp(scores - scores.max(1, keepdims=True))
            shares: Array = (odds / odds.sum(1, keepdims=True)).T
            return shares[1:] if len(shares) == 2 else shares[:MOST_CLASSES]
        if self.kind == "none":
            return np.zeros((0, 1))
        rows = self.x[self.shown] if self.kind == "scatter" else self.grid
        return self._paired(outputs(self.model, rows)).T[: 1 if self.kind == "surface" else None]

    def describe(self) -> dict[str, Any]:
        """What stays the same in every frame."""
        targets = self._paired(self.targets).T
        is_probability = self.kind == "curve" and self._as_probabilities
        if is_probability:
            count = min(len(self.classes), MOST_CLASSES)
            targets = np.array([self.labels == k for k in range(count == 2, count)], float)
        series = self.classes or [f"output[{k}]" for k in range(len(targets))]
        return {
            "kind": self.kind,
            "inputs": self.inputs,
            "sides": self.sides,
            "limits": [padded(column, 2).tolist() for column in self.x.T[: self.inputs]],
            "points": self.x[self.shown].T[: self.inputs].tolist(),
            "targets": targets[:, self.shown].tolist(),
            "classes": self.classes[:MOST_CLASSES],
            "labels": None if self.labels is None else self.labels[self.shown].tolist(),
            "series": series[: len(targets)] if len(targets) > 1 else [],
            "rows": len(self.x),
            "sampleLabels": self.sample_labels,
            "probability": is_probability,
        }


def _takes_fractions(model: Module, x: Array) -> bool:
    """Whether there is anything between the rows. There is not if they are ids, such as tokens."""
    try:
        outputs(model, x[:2] + 0.5)
    except (TypeError, ValueError, IndexError):
        return False
    return True
