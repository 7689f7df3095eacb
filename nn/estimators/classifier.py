"""`Classifier`: class probabilities from a table of features."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from autograd.base.primitive import Numeric
from autograd.ops.reductions import softmax
from nn.data import Array, as_finite, is_missing
from nn.estimators import adam
from nn.estimators.base import Estimator, new_network, output_of, size_of_network
from nn.estimators.checks import unmasked
from nn.layers.linear import Sequential
from nn.losses import cross_entropy
from nn.penalties import l2_penalty, weights_of
from optim.second_order.quasi_newton import LBFGS

Rows = tuple[Array, Array, Array]  # x, labels, weights

_STRENGTHS = (2.0, 0.3, 0.04, 0.004)  # of the penalty, beside the summed cross-entropy
_SHARP_STRENGTHS = (0.3, 0.04, 0.01)  # tried in turn on a fine pattern
_SIGMAS = 3  # standard deviations that make a difference clear
_FOLDS = 3
_SMALL = 5e6  # rows times weights


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Tells classes apart, from features in any units and labels of any type.

    It averages the probabilities of a few tanh networks. Small problems get L-BFGS with an L2
    penalty, whose strength `alpha_` is chosen by cross-validation (`method="lbfgs"`). Large ones
    get Adam with early stopping (`method="adam"`). A setting left at None follows from the
    problem's size. `max_iter` counts steps for "lbfgs", and epochs for "adam".

    >>> x = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> Classifier(random_state=0).fit(x, ["same", "differ", "differ", "same"]).predict(x).tolist()
    ['same', 'differ', 'differ', 'same']
    """

    _methods = ("lbfgs", "adam")
    _saved_as = "Classifier"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the labels y of the rows of X.

        `sample_weight` says how much each row counts beside the others. If all are whole numbers,
        they are repeats: 2 is the same as that row twice.
        """
        return self._fit_or_keep(X, y, sample_weight)

    def _fit(self, *data: Any) -> None:
        rows, random = self._standardized(*data), self._random()
        ends = self.n_features_in_, len(self.classes_)
        hidden = self._hidden((16, 16) if ends[0] <= 8 else (32,))
        is_small = len(rows[0]) * size_of_network((ends[0], *hidden, ends[1])) <= _SMALL
        by_size = "lbfgs" if is_small else "adam"
        self.method_ = by_size if self.method == "auto" else self.method
        self.hidden_layer_sizes_ = hidden if self.method_ == "lbfgs" else self._hidden(adam.HIDDEN)
        sizes = (ends[0], *self.hidden_layer_sizes_, ends[1])
        networks = [new_network(sizes, random) for _ in range(self.n_networks or adam.NETWORKS)]
        if self.method_ == "adam":
            self.alpha_ = 0.0
            steps = [
                adam.train_by_adam(network, cross_entropy, rows, self.max_iter, random)[0]
                for network in networks
            ]
            self.networks_, self.n_iter_ = [networks], max(steps)
        else:
            limit = self.max_iter or 400
            self.alpha_ = _best_strength(sizes, rows, max(limit // 2, 1), random)
            steps = [_train(network, rows, self.alpha_, limit) for network in networks]
            self.networks_, self.n_iter_ = [networks], max(steps)
            self._sharpen(sizes, rows, random)

    def _sharpen(self, sizes: Sequence[int], rows: Rows, random: np.random.Generator) -> None:
        """While the networks miss a pattern that is plainly there, start again from steep units.

        A fine pattern, such as a tight spiral, has no coarse trend for nearly linear units to set
        out along. Held-out rows then favour the strongest penalty, which predicts nothing.
        """
        (networks,), weights = self.networks_, rows[2]
        wrong = _mistakes(networks, rows)
        for strength in _SHARP_STRENGTHS:
            if not _neighbours_do_better(rows, wrong):
                return
            networks = [_steep(new_network(sizes, random), random) for _ in networks]
            steps = [_train(net, rows, strength, self.max_iter or 1200) for net in networks]
            if weights @ (now_wrong := _mistakes(networks, rows)) < weights @ wrong:
                self.networks_, self.alpha_, self.n_iter_ = [networks], strength, max(steps)
                wrong = now_wrong

    def _standardized(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        x, weights = self._training_rows(X, y, sample_weight)
        y = column_or_1d(unmasked(y, "y"), warn=True)
        if y.dtype.kind == "f":
            as_finite(y, "y")
        elif y.dtype.kind in "OMm":
            for row, label in enumerate(y):
                if is_missing(label) or label != label:  # as NaT is
                    raise ValueError(f"y has no label in row {row}; drop that row or fill it in")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]}; there must be at least 2")
        x, labels, weights = (part[weights > 0] for part in (x, labels, weights))
        # Each distinct row once, in sorted order. So a weight of 2 and a repeated row give the
        # very same fit, and so does any order of the rows.
        table = np.column_stack([self._fit_scaling(x, weights), labels])
        table, places = np.unique(table, axis=0, return_inverse=True)
        return table[:, :-1].copy(), table[:, -1:].copy(), np.bincount(places.ravel(), weights)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row."""
        x, (networks,) = self._scaled(X), self.networks_
        return _probabilities(networks, x)

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are classified rightly."""
        return float(super().score(X, unmasked(y, "y"), unmasked(sample_weight, "sample_weight")))


def _probabilities(networks: list[Sequential], x: Array) -> Array:
    return np.asarray(sum(softmax(output_of(net, x)) for net in networks) / len(networks))


def _mistakes(networks: list[Sequential], rows: Rows) -> Array:
    """For each row, whether its most probable class is the wrong one."""
    return np.asarray(_probabilities(networks, rows[0]).argmax(axis=1) != rows[1][:, 0])


def _neighbours_do_better(rows: Rows, wrong: Array) -> bool:
    """Whether copying the nearest other row's label clearly beats a fit that has seen the labels.

    Noise cannot bring that about, since it misleads the neighbour more than it does the fit.
    """
    x, labels, weights = rows
    if wrong.sum() <= _SIGMAS**2:
        return False  # too few for the test below to pass
    asked = np.arange(0, len(x), len(x) // 1000 + 1)
    pairs = KDTree(x).query(x[asked], k=2)[1]
    nearest = np.where(pairs[:, 0] == asked, pairs[:, 1], pairs[:, 0])
    gains = weights[asked] * (1.0 * wrong[asked] - (labels[nearest, 0] != labels[asked, 0]))
    return bool(gains.sum() > _SIGMAS * np.linalg.norm(gains))  # McNemar's test


def _steep(network: Sequential, random: np.random.Generator) -> Sequential:
    """Give the first layer narrow steps that are spread all over the data."""
    first = network[0]
    first.weight.data = 4 * first.weight.data
    first.bias.data = random.normal(0, 2.4, first.bias.shape)
    return network


def _train(network: Sequential, rows: Rows, strength: float, max_steps: int) -> int:
    """Minimise the penalised cross-entropy, and return the number of steps made."""
    losses: list[float] = []
    connections = tuple(weights_of(network))

    def loss(x: Numeric, labels: Numeric, weights: Numeric, strength: Numeric) -> Numeric:
        misfit = cross_entropy(network(x), labels, sample_weight=weights, reduction="sum")
        return misfit + strength * l2_penalty(connections)

    optimizer = LBFGS(network.parameters())
    for value in itertools.islice(optimizer.iterate(loss, *rows, strength), max_steps):
        losses.append(value)
        if len(losses) > 10 and losses[-11] - value <= 2e-3 * value:
            break
    return len(losses)


def _best_strength(
    sizes: Sequence[int], rows: Rows, max_steps: int, random: np.random.Generator
) -> float:
    """The strength of the penalty under which held-out rows are the most probable."""
    count = len(rows[0])
    if count < 20:  # too few to hold any out
        return _STRENGTHS[2]
    order = random.permutation(count)
    order = order[np.argsort(rows[1][order, 0], kind="stable")]  # each class reaches every fold
    surprise = np.zeros(len(_STRENGTHS))
    for fold in range(_FOLDS if count < 1000 else 1):
        held = order[fold::_FOLDS]
        weights = rows[2].copy()
        weights[held] = 0  # rather than fewer rows, which would need another trace
        network = new_network(sizes, random)
        start = network.state_dict()
        for i, strength in enumerate(_STRENGTHS):
            network.load_state_dict(start)
            _train(network, (*rows[:2], weights), strength, max_steps)
            logits = output_of(network, rows[0][held])
            surprise[i] += cross_entropy(
                logits, rows[1][held], sample_weight=rows[2][held], reduction="sum"
            )
    return _STRENGTHS[int(surprise.argmin())]
